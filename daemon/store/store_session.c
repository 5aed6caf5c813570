#include "daemon/store/store_session.h"

#include <stdarg.h>

#include "daemon/os/log.h"
#include "daemon/os/policy.h"
#include "daemon/store/store_clerk.h"
#include "daemon/store/waiting.h"

/* The view of an export or a backup keeps SQLite from emptying its log, which grows with every save
 * meanwhile. */
#define EXPORT_TIMEOUT_NS (600 * NS_PER_S)
enum { STACK_BYTES = 1 << 20 };

struct store_session {
    struct store_sessions *all;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_post;
    struct store_post post;
    struct chore *farewell; /* not NULL: it is ending */
    struct clerk clerk;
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
                          struct janitor *janitor, const cpu_set_t *cpus) {
    *sessions = (struct store_sessions){.janitor = janitor,
                                        .cpus = cpus,
                                        .lock = PTHREAD_MUTEX_INITIALIZER,
                                        .changed = PTHREAD_COND_INITIALIZER};
    depot_start(&sessions->depot, state_dir ? state_dir : "", socket, warn);
}

bool store_sessions_stop(struct store_sessions *sessions) {
    pthread_mutex_lock(&sessions->lock);
    while (sessions->running_count > 0) pthread_cond_wait(&sessions->changed, &sessions->lock);
    pthread_mutex_unlock(&sessions->lock);
    return depot_stop(&sessions->depot);
}

static void count_running(struct store_sessions *sessions, int change) {
    pthread_mutex_lock(&sessions->lock);
    sessions->running_count += (uint32_t)change;
    pthread_cond_signal(&sessions->changed);
    pthread_mutex_unlock(&sessions->lock);
}

/* ---- The thread */

enum news { NEWS_POST, NEWS_SILENCE, NEWS_END };

static enum news await_news(struct store_session *session, struct store_post *post) {
    const uint64_t deadline_ns =
        session->clerk.export || session->clerk.dump ? monotonic_ns() + EXPORT_TIMEOUT_NS : UINT64_MAX;
    pthread_mutex_lock(&session->lock);
    while (!session->farewell && !session->has_post && monotonic_ns() < deadline_ns)
        wait_until(&session->changed, &session->lock, deadline_ns);
    const enum news news = session->farewell ? NEWS_END : session->has_post ? NEWS_POST : NEWS_SILENCE;
    if (news == NEWS_POST) {
        *post = session->post;
        session->has_post = false;
    }
    pthread_mutex_unlock(&session->lock);
    return news;
}

static void *session_main(void *argument) {
    struct store_session *session = argument;
    struct store_sessions *all = session->all;
    /* It has the event loop's policy and short timeslice, with which it would cut in on a worker. */
    (void)pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    (void)pthread_setname_np(pthread_self(), "store");
    (void)sched_setaffinity(0, sizeof *all->cpus, all->cpus);
    struct store_post post;
    /* A hello may start the store's saver, which must keep its promise even on busy CPUs. */
    if (await_news(session, &post) == NEWS_POST) clerk_serve(&session->clerk, &post);
    give_way_to_frames();
    for (enum news news; (news = await_news(session, &post)) != NEWS_END;)
        if (news == NEWS_POST)
            clerk_serve(&session->clerk, &post);
        else
            clerk_abandon(&session->clerk);
    if (session->has_post) segment_release(&session->post.memory);
    clerk_finish(&session->clerk);
    janitor_add(all->janitor, session->farewell);
    count_running(all, -1);
    return NULL;
}

/* ---- The event loop's side */

static int start_thread(struct store_session *session) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    const int err = pthread_create(&session->thread, &attributes, session_main, session);
    pthread_attr_destroy(&attributes);
    return err;
}

struct store_session *store_session_start(struct store_sessions *sessions, int socket,
                                          const struct credentials *caller,
                                          const struct name_list *shared_names, struct error *error) {
    struct store_session *session = calloc(1, sizeof *session);
    if (!session) {
        error_set(error, "the daemon is out of memory");
        return NULL;
    }
    session->all = sessions;
    pthread_mutex_init(&session->lock, NULL);
    condition_init(&session->changed);
    clerk_init(&session->clerk, &sessions->depot, socket, caller, shared_names);
    const int err = start_thread(session);
    if (!err) {
        count_running(sessions, 1);
        return session;
    }
    error_set(error, "the daemon cannot start a thread: %s", strerror(err));
    free(session);
    return NULL;
}

bool store_session_post(struct store_session *session, const struct store_post *post) {
    pthread_mutex_lock(&session->lock);
    const bool is_free = !session->has_post;
    if (is_free) session->post = *post;
    session->has_post = true;
    pthread_mutex_unlock(&session->lock);
    pthread_cond_signal(&session->changed);
    return is_free;
}

void store_session_end(struct store_session *session, struct chore *farewell) {
    atomic_store(&session->clerk.line.has_ended, true);
    pthread_mutex_lock(&session->lock);
    session->farewell = farewell;
    pthread_cond_signal(&session->changed);
    pthread_mutex_unlock(&session->lock);
}

void store_session_free(struct store_session *session) {
    if (!session) return;
    pthread_join(session->thread, NULL);
    pthread_cond_destroy(&session->changed);
    free(session);
}
