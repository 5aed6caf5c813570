#include "daemon/engine/port/thread.h"

int thread_start(pthread_t *thread, const char *name, size_t stack_bytes, void *(*run)(void *),
                 void *context) {
    pthread_attr_t attributes;
    int err = pthread_attr_init(&attributes);
    if (err) return err;
    if (stack_bytes) err = pthread_attr_setstacksize(&attributes, stack_bytes);
    if (!err) err = pthread_create(thread, &attributes, run, context);
    pthread_attr_destroy(&attributes);
#ifdef _WIN32
    (void)name; /* MinGW names a thread by raising an exception, which a crash reporter could take for a
                   fault. */
#else
    if (!err) (void)pthread_setname_np(*thread, name);
#endif
    return err;
}
