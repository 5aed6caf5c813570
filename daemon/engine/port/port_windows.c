#include "daemon/engine/port/port.h"

#include <errno.h>
#include <io.h>
#include <pthread.h>
#include <windows.h>

#include "shm/base/clock.h"
#include "shm/base/integer_hash.h"

/* ---- Memory */

bool arena_reserve(struct arena *arena, size_t total_bytes, size_t dense_bytes, struct error *error) {
    (void)dense_bytes; /* large pages need a privilege that games do not have */
    void *mapping = VirtualAlloc(NULL, total_bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    if (!mapping)
        return error_set_status(error, JOSTLE_E_SYSTEM, "cannot commit %zu MiB of memory", total_bytes >> 20);
    *arena = (struct arena){.base = mapping, .mapping = mapping, .mapping_bytes = total_bytes};
    return true;
}

void arena_release(struct arena *arena) {
    if (arena->mapping) VirtualFree(arena->mapping, 0, MEM_RELEASE);
    *arena = (struct arena){0};
}

void arena_drop_pages(const struct arena *arena) {
    VirtualAlloc(arena->mapping, arena->mapping_bytes, MEM_RESET, PAGE_READWRITE);
}

/* ---- Threads */

uint32_t port_cpu_count(void) {
    const int count = pthread_num_processors_np();
    return count > 0 ? (uint32_t)count : 1;
}

uint64_t port_thread_id(void) { return GetCurrentThreadId(); }

void port_run_as_batch(void) { SetThreadPriorityBoost(GetCurrentThread(), TRUE); }

/* Windows has only the embedded library, which shares its tables with no other process. */
uint64_t port_random_seed(void) { return mix64(monotonic_ns()); }

bool event_open(struct event *event) {
    *event = (struct event){.fd = -1, .handle = CreateEventW(NULL, TRUE, FALSE, NULL)};
    if (!event->handle) errno = ENOMEM;
    return event->handle != NULL;
}

void event_close(const struct event *event) { CloseHandle(event->handle); }

void event_signal(const struct event *event) { SetEvent(event->handle); }

void event_clear(const struct event *event) { ResetEvent(event->handle); }

bool event_wait(const struct event *event, int other_fd, uint64_t deadline_ns) {
    (void)other_fd; /* only the daemon passes one */
    const uint64_t now_ns = monotonic_ns();
    if (deadline_ns <= now_ns) return false;
    const uint64_t left_ms = (deadline_ns - now_ns - 1) / NS_PER_MS + 1;
    WaitForSingleObject(event->handle, left_ms < INFINITE ? (DWORD)left_ms : INFINITE);
    return false;
}

/* ---- Output */

bool output_check(struct output *output, struct error *error) {
    output->is_file = GetFileType((HANDLE)_get_osfhandle(output->fd)) == FILE_TYPE_DISK;
    return output->is_file || error_set(error, "a recording must go to a file");
}

struct free_space output_free_space(const struct output *file) {
    enum { PATH_LENGTH = 1024 };
    wchar_t path[PATH_LENGTH], volume[PATH_LENGTH];
    ULARGE_INTEGER free_bytes, total_bytes;
    const DWORD length = GetFinalPathNameByHandleW((HANDLE)_get_osfhandle(file->fd), path, PATH_LENGTH, 0);
    if (length == 0 || length >= PATH_LENGTH || !GetVolumePathNameW(path, volume, PATH_LENGTH) ||
        !GetDiskFreeSpaceExW(volume, &free_bytes, &total_bytes, NULL))
        return (struct free_space){.memory_bytes = UINT64_MAX};
    return (struct free_space){total_bytes.QuadPart, free_bytes.QuadPart, UINT64_MAX};
}

bool output_write(struct output *output, const void *bytes, size_t size_bytes) {
    enum { STEP_BYTES = 1 << 24 };
    for (size_t done = 0; done < size_bytes;) {
        const size_t left = size_bytes - done;
        const int count =
            _write(output->fd, (const char *)bytes + done, left < STEP_BYTES ? (unsigned)left : STEP_BYTES);
        if (count == 0) errno = ENOSPC;
        if (count <= 0) return false;
        done += (size_t)count;
    }
    return true;
}
