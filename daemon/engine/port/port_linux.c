#include "daemon/engine/port/port.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "daemon/engine/port/cgroup.h"
#include "shm/base/entropy.h"

/* ---- Memory */

/* Linux has this from 5.18, but glibc has the name only from 2.36. */
#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

enum { HUGE_PAGE_BYTES = 2 << 20 };

bool arena_reserve(struct arena *arena, size_t total_bytes, size_t dense_bytes, struct error *error) {
    const size_t mapping_bytes = total_bytes + HUGE_PAGE_BYTES;
    unsigned char *mapping =
        mmap(NULL, mapping_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return error_set_status(error, JOSTLE_E_SYSTEM, "cannot reserve %zu MiB of memory: %s",
                                mapping_bytes >> 20, strerror(errno));
    unsigned char *base =
        mapping + (HUGE_PAGE_BYTES - (uintptr_t)mapping % HUGE_PAGE_BYTES) % HUGE_PAGE_BYTES;

    /* A kernel without huge pages rejects this advice, which does no harm. In the sparse part, most of a huge
     * page would be wasted. */
    const size_t huge_bytes = dense_bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    (void)madvise(base, huge_bytes, MADV_HUGEPAGE);
    (void)madvise(base + huge_bytes, total_bytes - huge_bytes, MADV_NOHUGEPAGE);
    *arena = (struct arena){.base = base, .mapping = mapping, .mapping_bytes = mapping_bytes};
    return true;
}

void arena_drop_pages(const struct arena *arena) {
    (void)madvise(arena->mapping, arena->mapping_bytes, MADV_DONTNEED_LOCKED);
}

void arena_release(struct arena *arena) {
    if (arena->mapping) munmap(arena->mapping, arena->mapping_bytes);
    *arena = (struct arena){0};
}

/* ---- Threads */

uint32_t port_cpu_count(void) {
    cpu_set_t affinity;
    const long allowed = sched_getaffinity(0, sizeof affinity, &affinity) == 0
                             ? CPU_COUNT(&affinity)
                             : sysconf(_SC_NPROCESSORS_ONLN);
    const uint32_t count = allowed > 0 ? (uint32_t)allowed : 1;
    const uint32_t quota = cgroup_cpu_quota(OWN_CGROUPS, CGROUP_MOUNT);
    return quota != 0 && quota < count ? quota : count;
}

uint64_t port_thread_id(void) { return (uintptr_t)pthread_self(); }

void port_run_as_batch(void) {
    (void)pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
}

uint64_t port_random_seed(void) { return random_number(); }

bool event_open(struct event *event) {
    *event = (struct event){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    return event->fd >= 0;
}

void event_close(const struct event *event) { close(event->fd); }

void event_signal(const struct event *event) { (void)eventfd_write(event->fd, 1); }

void event_clear(const struct event *event) {
    eventfd_t count;
    (void)eventfd_read(event->fd, &count);
}

bool event_wait(const struct event *event, int other_fd, uint64_t deadline_ns) {
    const uint64_t now_ns = monotonic_ns();
    const struct timespec left = timespec_from_ns(deadline_ns > now_ns ? deadline_ns - now_ns : 0);
    struct pollfd watched[] = {{.fd = event->fd, .events = POLLIN}, {.fd = other_fd, .events = POLLIN}};
    return ppoll(watched, 2, deadline_ns == UINT64_MAX ? NULL : &left, NULL) > 0 && watched[1].revents;
}

/* ---- Output */

enum { POLL_INTERVAL_MS = 100 };

bool output_check(struct output *output, struct error *error) {
    struct stat file;
    const int flags = fcntl(output->fd, F_GETFL);
    if (flags < 0 || fstat(output->fd, &file) < 0)
        return error_set(error, "cannot examine the file: %s", strerror(errno));
    output->is_file = S_ISREG(file.st_mode);
    /* A device may act on a write with the daemon's rights rather than the client's. */
    if (!output->is_file && !S_ISFIFO(file.st_mode) && !S_ISSOCK(file.st_mode))
        return error_set(error, "a recording must go to a file, a pipe or a socket");
    return (flags & O_ACCMODE) != O_RDONLY || error_set(error, "the file is not open for writing");
}

struct free_space output_free_space(const struct output *file) {
    struct statfs disk;
    if (fstatfs(file->fd, &disk) < 0) return (struct free_space){.memory_bytes = UINT64_MAX};
    const bool is_in_memory = disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC;
    return (struct free_space){
        .total_bytes = disk.f_blocks * (uint64_t)disk.f_frsize,
        .free_bytes = disk.f_bavail * (uint64_t)disk.f_frsize,
        .memory_bytes = is_in_memory ? cgroup_memory_available(OWN_CGROUPS, CGROUP_MOUNT) : UINT64_MAX};
}

static bool wait_until_writable(const struct output *output) {
    struct pollfd watch = {.fd = output->fd, .events = POLLOUT};
    for (int waited_ms = 0; waited_ms < OUTPUT_TIMEOUT_MS;) {
        if (poll(&watch, 1, POLL_INTERVAL_MS) > 0) return true;
        if (output->is_stopping(output->context)) waited_ms += POLL_INTERVAL_MS;
    }
    errno = ETIMEDOUT;
    return false;
}

/* Setting O_NONBLOCK would change the client's descriptor too. So a pipe gets at most PIPE_BUF bytes after
 * each poll, which cannot block. */
bool output_write(struct output *output, const void *bytes, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes;) {
        const size_t left = size_bytes - done;
        if (!output->is_file && !wait_until_writable(output)) return false;
        const ssize_t count = write(output->fd, (const char *)bytes + done,
                                    output->is_file || left < PIPE_BUF ? left : PIPE_BUF);
        if (count < 0 && (errno == EINTR || (errno == EAGAIN && !output->is_file))) continue;
        if (count == 0) errno = EIO;
        if (count <= 0) return false;
        done += (size_t)count;
        output->written_bytes += (uint64_t)count;
    }
    return true;
}
