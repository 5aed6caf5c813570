#include "shm/ring/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 0x0008U
#endif

enum { ALLOCATION_STEP_BYTES = 1 << 20, STAT_BLOCK_BYTES = 512 };

static const char *role_name(enum segment_role role) {
    static const char *const names[] = {[SEGMENT_INPUT] = "input",
                                        [SEGMENT_OUTPUT] = "output",
                                        [SEGMENT_LEVEL] = "level",
                                        [SEGMENT_REGION] = "region"};
    return names[role];
}

/* Unsealed, a game could shrink the file and kill the daemon with SIGBUS. F_SEAL_FUTURE_WRITE leaves the
 * game's own mapping writable and forbids punching holes, which the daemon would pay to fill. The output
 * segment cannot have that seal, because a restarted daemon must map it for writing. A level is hashed and
 * then built, so it must not change at all. */
static int seals_of(enum segment_role role) {
    const int size_seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
    if (role == SEGMENT_LEVEL) return size_seals | F_SEAL_WRITE;
    return size_seals | (role == SEGMENT_INPUT ? F_SEAL_FUTURE_WRITE : 0);
}

static int open_named_memfd(const char *name) {
    const unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    /* Linux 6.3 and later can be configured to require this flag, and earlier versions reject it. */
    const int fd = memfd_create(name, flags | MFD_NOEXEC_SEAL);
    return fd < 0 && errno == EINVAL ? memfd_create(name, flags) : fd;
}

static int open_memfd(enum segment_role role) {
    char name[16];
    (void)snprintf(name, sizeof name, "jostle-%s", role_name(role));
    return open_named_memfd(name);
}

static bool allocate(int fd, uint64_t size_bytes) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size_bytes > limit.rlim_cur) {
        errno = EFBIG; /* fallocate would raise SIGXFSZ */
        return false;
    }
    /* A signal makes fallocate undo its work, so under a profiler's timer one large call would never finish.
     */
    for (uint64_t done = 0; done < size_bytes;) {
        const uint64_t left = size_bytes - done;
        const uint64_t step = left < ALLOCATION_STEP_BYTES ? left : ALLOCATION_STEP_BYTES;
        if (fallocate(fd, 0, (off_t)done, (off_t)step) == 0)
            done += step;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static bool map(int fd, enum segment_role role, bool writable, uint64_t size_bytes, struct segment *segment) {
    if (size_bytes > (uint64_t)PTRDIFF_MAX) {
        errno = ENOMEM;
        return false;
    }
    /* Linux before 6.7 rejects any shared mapping of a file that is sealed against writing. */
    const int sharing = role == SEGMENT_LEVEL ? MAP_PRIVATE : MAP_SHARED;
    void *base = mmap(NULL, (size_t)size_bytes, PROT_READ | (writable ? PROT_WRITE : 0), sharing, fd, 0);
    if (base == MAP_FAILED) return false;
    *segment = (struct segment){.fd = -1, .base = base, .size_bytes = (size_t)size_bytes};
    return true;
}

bool segment_create(enum segment_role role, uint64_t size_bytes, struct segment *segment,
                    struct error *error) {
    struct segment made = {0};
    const int fd = open_memfd(role);
    if (fd >= 0 && allocate(fd, size_bytes) && map(fd, role, role != SEGMENT_OUTPUT, size_bytes, &made) &&
        fcntl(fd, F_ADD_SEALS, seals_of(role)) == 0) {
        made.fd = fd;
        *segment = made;
        return true;
    }
    error_set(error, "cannot make %" PRIu64 " bytes of shared memory: %s", size_bytes, strerror(errno));
    segment_release(&made);
    if (fd >= 0) close(fd);
    return false;
}

bool segment_create_ring(struct ring *ring, struct segment segments[RING_SEGMENT_COUNT],
                         struct error *error) {
    for (int i = 0; i < RING_SEGMENT_COUNT; i++) {
        if (!segment_create((enum segment_role)i, ring->segment_bytes[i], &segments[i], error)) return false;
        ring->bases[i] = segments[i].base;
    }
    return true;
}

static int close_and_fail(int fd) {
    const int err = errno;
    close(fd);
    errno = err;
    return -1;
}

int segment_open_level(uint64_t size_bytes) {
    const int fd = open_memfd(SEGMENT_LEVEL);
    return fd < 0 || allocate(fd, size_bytes) ? fd : close_and_fail(fd);
}

int open_empty_memfd(const char *name) {
    const int fd = open_named_memfd(name);
    return fd < 0 || segment_seal_level(fd) ? fd : close_and_fail(fd);
}

bool is_empty_memfd(int fd) {
    struct error unused;
    struct stat file;
    return segment_check(fd, SEGMENT_LEVEL, 0, &unused) && fstat(fd, &file) == 0 && file.st_size == 0;
}

bool segment_seal_level(int fd) { return fcntl(fd, F_ADD_SEALS, seals_of(SEGMENT_LEVEL)) == 0; }

bool segment_check(int fd, enum segment_role role, uint64_t size_bytes, struct error *error) {
    const char *name = role_name(role);
    /* This comes first because it calls no file system. fstat could block for ever on a user's FUSE mount. */
    const int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0) return error_set(error, "the %s segment is not a memfd", name);
    if ((seals & seals_of(role)) != seals_of(role))
        return error_set(error, "the %s segment is not sealed as the protocol demands", name);

    struct statfs file_system;
    struct stat file;
    if (fstatfs(fd, &file_system) < 0 || fstat(fd, &file) < 0)
        return error_set(error, "cannot examine the %s segment: %s", name, strerror(errno));
    /* A hole in a hugetlb file raises SIGBUS when there is no huge page to fill it. */
    if (file_system.f_type != TMPFS_MAGIC)
        return error_set(error, "the %s segment is made of hugetlb pages", name);
    if ((uint64_t)file.st_size < size_bytes)
        return error_set(error, "the %s segment has %jd bytes and its layout needs %" PRIu64, name,
                         (intmax_t)file.st_size, size_bytes);
    if (file.st_blocks < file.st_size / STAT_BLOCK_BYTES)
        return error_set(error, "the %s segment has holes; the client must allocate its pages", name);
    return true;
}

bool segment_map(int fd, enum segment_role role, uint64_t size_bytes, struct segment *segment,
                 struct error *error) {
    return map(fd, role, role == SEGMENT_OUTPUT || role == SEGMENT_REGION, size_bytes, segment) ||
           error_set(error, "cannot map the %s segment: %s", role_name(role), strerror(errno));
}

void segment_release(struct segment *segment) {
    if (!segment->base) return;
    munmap(segment->base, segment->size_bytes);
    if (segment->fd >= 0) close(segment->fd);
    *segment = (struct segment){0};
}
