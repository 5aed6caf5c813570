#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client/embedded/system.h"
#include "daemon/engine/port/cgroup.h"
#include "shm/base/clock.h"

uint32_t system_cpu_count(void) {
    cpu_set_t affinity;
    const long allowed = sched_getaffinity(0, sizeof affinity, &affinity) == 0
                             ? CPU_COUNT(&affinity)
                             : sysconf(_SC_NPROCESSORS_ONLN);
    const uint32_t count = allowed > 0 ? (uint32_t)allowed : 1;
    const uint32_t quota = cgroup_cpu_quota(OWN_CGROUPS, CGROUP_MOUNT);
    return quota != 0 && quota < count ? quota : count;
}

/* A fault must still reach the game's crash reporter, and a profiler's tick the thread that it samples. */
void system_without_signals(void (*start)(void *context), void *context) {
    static const int kept[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++) sigdelset(&blocked, kept[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    start(context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void system_name_thread(pthread_t thread, const char *name) { (void)pthread_setname_np(thread, name); }

void system_stay_behind(void) {
    (void)pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
}

bool bell_open(struct bell *bell) {
    *bell = (struct bell){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    return bell->fd >= 0;
}

void bell_close(const struct bell *bell) { close(bell->fd); }

void bell_ring(const struct bell *bell) { (void)eventfd_write(bell->fd, 1); }

void bell_clear(const struct bell *bell) {
    eventfd_t rings;
    (void)eventfd_read(bell->fd, &rings);
}

void bell_await(const struct bell *bell, uint64_t deadline_ns) {
    const uint64_t now_ns = monotonic_ns();
    const struct timespec left = timespec_from_ns(deadline_ns > now_ns ? deadline_ns - now_ns : 0);
    struct pollfd watched = {.fd = bell->fd, .events = POLLIN};
    (void)ppoll(&watched, 1, deadline_ns == UINT64_MAX ? NULL : &left, NULL);
}
