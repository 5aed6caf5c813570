#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <share.h>
#include <sys/stat.h>
#include <windows.h>

#include "client/embedded/system.h"
#include "client/lib/record_file.h"
#include "daemon/engine/port/arena.h"
#include "daemon/engine/record/outlet.h"
#include "shm/base/clock.h"
#include "shm/recording/name.h"

uint32_t system_cpu_count(void) {
    const int count = pthread_num_processors_np();
    return count > 0 ? (uint32_t)count : 1;
}

void system_without_signals(void (*start)(void *context), void *context) { start(context); }

/* MinGW names a thread by raising an exception, which a game's crash reporter could take for a fault. */
void system_name_thread(pthread_t thread, const char *name) { (void)thread, (void)name; }

void system_stay_behind(void) { SetThreadPriorityBoost(GetCurrentThread(), TRUE); }

bool arena_reserve(struct arena *arena, size_t total_bytes, size_t busy_bytes, struct error *error) {
    (void)busy_bytes; /* large pages need a privilege that games do not have */
    void *mapping = VirtualAlloc(NULL, total_bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    if (!mapping) return error_set(error, "cannot commit %zu MiB", total_bytes >> 20);
    *arena = (struct arena){.base = mapping, .mapping = mapping, .mapping_bytes = total_bytes};
    return true;
}

void arena_release(struct arena *arena) {
    if (arena->mapping) VirtualFree(arena->mapping, 0, MEM_RELEASE);
    *arena = (struct arena){0};
}

bool bell_open(struct bell *bell) {
    *bell = (struct bell){.fd = -1, .handle = CreateEventW(NULL, TRUE, FALSE, NULL)};
    if (!bell->handle) errno = ENOMEM;
    return bell->handle != NULL;
}

void bell_close(const struct bell *bell) { CloseHandle(bell->handle); }

void bell_ring(const struct bell *bell) { SetEvent(bell->handle); }

void bell_clear(const struct bell *bell) { ResetEvent(bell->handle); }

void bell_await(const struct bell *bell, uint64_t deadline_ns) {
    const uint64_t now_ns = monotonic_ns();
    if (deadline_ns <= now_ns) return;
    const uint64_t left_ms = (deadline_ns - now_ns - 1) / NS_PER_MS + 1;
    WaitForSingleObject(bell->handle, left_ms < INFINITE ? (DWORD)left_ms : INFINITE);
}

const char *record_variable(void) { return getenv(RECORD_VARIABLE); }

int record_claim(const char *name) {
    const int fd = _sopen(name, _O_WRONLY | _O_CREAT | _O_APPEND | _O_BINARY | _O_NOINHERIT, _SH_DENYWR,
                          _S_IREAD | _S_IWRITE);
    if (fd >= 0 && _filelengthi64(fd) <= 0) return fd;
    const int err = errno;
    const DWORD attributes = GetFileAttributesA(name);
    const bool is_a_file = attributes != INVALID_FILE_ATTRIBUTES && !(attributes & FILE_ATTRIBUTE_DIRECTORY);
    if (fd >= 0) _close(fd);
    errno = fd >= 0 || (err == EACCES && is_a_file) ? EEXIST : err;
    return -1;
}

bool outlet_examine(struct outlet *outlet, struct error *error) {
    outlet->is_file = GetFileType((HANDLE)_get_osfhandle(outlet->fd)) == FILE_TYPE_DISK;
    return outlet->is_file || error_set(error, "a recording must go to a file");
}

struct outlet_space outlet_measure(const struct outlet *outlet) {
    enum { PATH_LENGTH = 1024 };
    wchar_t path[PATH_LENGTH], volume[PATH_LENGTH];
    ULARGE_INTEGER free_bytes, total_bytes;
    const DWORD length = GetFinalPathNameByHandleW((HANDLE)_get_osfhandle(outlet->fd), path, PATH_LENGTH, 0);
    if (length == 0 || length >= PATH_LENGTH || !GetVolumePathNameW(path, volume, PATH_LENGTH) ||
        !GetDiskFreeSpaceExW(volume, &free_bytes, &total_bytes, NULL))
        return (struct outlet_space){.memory_bytes = UINT64_MAX};
    return (struct outlet_space){total_bytes.QuadPart, free_bytes.QuadPart, UINT64_MAX};
}

bool outlet_write(struct outlet *outlet, const void *bytes, size_t size_bytes) {
    enum { STEP_BYTES = 1 << 24 };
    for (size_t done = 0; done < size_bytes;) {
        const size_t left = size_bytes - done;
        const int count =
            _write(outlet->fd, (const char *)bytes + done, left < STEP_BYTES ? (unsigned)left : STEP_BYTES);
        if (count == 0) errno = ENOSPC;
        if (count <= 0) return false;
        done += (size_t)count;
    }
    return true;
}
