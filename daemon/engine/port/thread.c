#include "daemon/engine/port/thread.h"

#include <signal.h>

#ifdef _WIN32
/* MinGW names a thread by raising an exception, which a game's crash reporter could mistake for a fault. */
static int create(pthread_t *thread, const char *name, const pthread_attr_t *attributes, void *(*run)(void *),
                  void *context) {
    (void)name;
    return pthread_create(thread, attributes, run, context);
}
#else
/* A fault must still reach the crash reporter, and a profiler's signal must reach the thread that it samples.
 */
static int create(pthread_t *thread, const char *name, const pthread_attr_t *attributes, void *(*run)(void *),
                  void *context) {
    static const int unblocked[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof unblocked / sizeof *unblocked; i++) sigdelset(&blocked, unblocked[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const int err = pthread_create(thread, attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!err) (void)pthread_setname_np(*thread, name);
    return err;
}
#endif

int thread_start(pthread_t *thread, const char *name, size_t stack_bytes, void *(*run)(void *),
                 void *context) {
    pthread_attr_t attributes;
    int err = pthread_attr_init(&attributes);
    if (err) return err;
    if (stack_bytes) err = pthread_attr_setstacksize(&attributes, stack_bytes);
    if (!err) err = create(thread, name, &attributes, run, context);
    pthread_attr_destroy(&attributes);
    return err;
}
