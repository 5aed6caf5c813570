#include <errno.h>
#include <windows.h>

#include "client/embedded/system.h"
#include "daemon/world/arena.h"
#include "shm/clock.h"

uint32_t system_cpu_count(void) {
    const int count = pthread_num_processors_np();
    return count > 0 ? (uint32_t)count : 1;
}

void system_without_signals(void (*start)(void *context), void *context) { start(context); }

/* MinGW names a thread by raising an exception, which a game's crash reporter could take for a fault. */
void system_name_thread(pthread_t thread, const char *name) { (void)thread, (void)name; }

bool arena_reserve(struct arena *arena, size_t total_bytes, size_t busy_bytes, struct problem *problem) {
    (void)busy_bytes; /* large pages need a privilege that games do not have */
    void *mapping = VirtualAlloc(NULL, total_bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    if (!mapping) return refuse(problem, "cannot commit %zu MiB", total_bytes >> 20);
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
