/* Runs each store connection's handler on its own thread, and passes it requests from the event loop. */
#include "daemon/store/handler/store_session.h"

#include <stdarg.h>

#include "daemon/engine/port/thread.h"
#include "daemon/os/log.h"
#include "daemon/os/scheduling.h"
#include "daemon/store/store.h"

/* An export or a backup that its client stops reading is abandoned after this long. Its read transaction
 * keeps SQLite from truncating the log, which grows with every save in the meantime. */
#define EXPORT_TIMEOUT_NS (600 * NS_PER_S)
enum { STACK_BYTES = 1 << 20 };

struct store_session {
    struct store_sessions *all;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_request;
    struct store_handler_request request;
    struct work_item *cleanup; /* not NULL once the session is ending */
    struct store_handler *handler;
};

__attribute__((format(printf, 1, 2))) static void warn(const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    log_line(LEVEL_WARNING, "%s", text);
}

void store_sessions_start(struct store_sessions *sessions, const char *state_dir, const char *socket,
                          struct work_queue *cleanup_queue, const cpu_set_t *cpus) {
    *sessions = (struct store_sessions){.cleanup_queue = cleanup_queue,
                                        .cpus = cpus,
                                        .lock = PTHREAD_MUTEX_INITIALIZER,
                                        .changed = PTHREAD_COND_INITIALIZER};
    store_registry_start(&sessions->registry, state_dir ? state_dir : "", socket, warn);
}

bool store_sessions_stop(struct store_sessions *sessions) {
    pthread_mutex_lock(&sessions->lock);
    while (sessions->running_count > 0) pthread_cond_wait(&sessions->changed, &sessions->lock);
    pthread_mutex_unlock(&sessions->lock);
    return store_registry_stop(&sessions->registry);
}

static void count_running(struct store_sessions *sessions, int change) {
    pthread_mutex_lock(&sessions->lock);
    sessions->running_count += (uint32_t)change;
    pthread_cond_signal(&sessions->changed);
    pthread_mutex_unlock(&sessions->lock);
}

/* ---- The session's thread */

enum session_event { EVENT_REQUEST, EVENT_TIMEOUT, EVENT_END };

static enum session_event await_event(struct store_session *session, struct store_handler_request *request) {
    const uint64_t deadline_ns =
        store_handler_is_streaming(session->handler) ? monotonic_ns() + EXPORT_TIMEOUT_NS : UINT64_MAX;
    pthread_mutex_lock(&session->lock);
    while (!session->cleanup && !session->has_request && monotonic_ns() < deadline_ns)
        condition_wait_until(&session->changed, &session->lock, deadline_ns);
    const enum session_event event = session->cleanup       ? EVENT_END
                                     : session->has_request ? EVENT_REQUEST
                                                            : EVENT_TIMEOUT;
    if (event == EVENT_REQUEST) {
        *request = session->request;
        session->has_request = false;
    }
    pthread_mutex_unlock(&session->lock);
    return event;
}

static void *session_main(void *argument) {
    struct store_session *session = argument;
    struct store_sessions *all = session->all;
    /* The thread has inherited the event loop's policy and short time slice, with which it would preempt
     * physics workers. */
    (void)pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    (void)sched_setaffinity(0, sizeof *all->cpus, all->cpus);
    struct store_handler_request request;
    /* The priority is lowered only after the hello, which may start the store's saver thread. That thread
     * inherits the priority, and must meet its deadline even on busy CPUs. */
    if (await_event(session, &request) == EVENT_REQUEST) store_handler_serve(session->handler, &request);
    lower_thread_priority();
    for (enum session_event event; (event = await_event(session, &request)) != EVENT_END;)
        if (event == EVENT_REQUEST)
            store_handler_serve(session->handler, &request);
        else
            store_handler_abandon(session->handler);
    if (session->has_request) segment_release(&session->request.memory);
    store_handler_finish(session->handler);
    work_queue_add(all->cleanup_queue, session->cleanup);
    count_running(all, -1);
    return NULL;
}

/* ---- The event loop's side */

struct store_session *store_session_start(struct store_sessions *sessions, int socket,
                                          const struct credentials *caller,
                                          const struct name_list *shared_names, struct error *error) {
    struct store_session *session = calloc(1, sizeof *session);
    if (session) session->handler = store_handler_create(&sessions->registry, socket, caller, shared_names);
    if (!session || !session->handler) {
        free(session);
        error_set(error, "the daemon is out of memory");
        return NULL;
    }
    session->all = sessions;
    pthread_mutex_init(&session->lock, NULL);
    pthread_cond_init(&session->changed, NULL);
    const int err = thread_start(&session->thread, "store", STACK_BYTES, session_main, session);
    if (!err) {
        count_running(sessions, 1);
        return session;
    }
    error_set(error, "the daemon cannot start a thread: %s", strerror(err));
    free(session->handler);
    free(session);
    return NULL;
}

bool store_session_submit(struct store_session *session, const struct store_handler_request *request) {
    pthread_mutex_lock(&session->lock);
    const bool is_free = !session->has_request;
    if (is_free) session->request = *request;
    session->has_request = true;
    pthread_mutex_unlock(&session->lock);
    pthread_cond_signal(&session->changed);
    return is_free;
}

void store_session_end(struct store_session *session, struct work_item *cleanup) {
    store_handler_cancel(session->handler);
    pthread_mutex_lock(&session->lock);
    session->cleanup = cleanup;
    pthread_cond_signal(&session->changed);
    pthread_mutex_unlock(&session->lock);
}

void store_session_free(struct store_session *session) {
    if (!session) return;
    pthread_join(session->thread, NULL);
    pthread_cond_destroy(&session->changed);
    free(session->handler);
    free(session);
}
