/* The server's interface to the stores. Each connection that uses a store gets a session, which is a thread
 * of its own, so that neither the event loop nor another client ever waits for its disk I/O or its claims.
 * The thread runs at a low priority, and avoids the physics workers' CPUs if there are others.
 *
 * Threads: call these on the event loop's. */
#pragma once
#include <sched.h>

#include "daemon/os/work_queue.h"
#include "daemon/store/handler/store_commands.h"

struct store_session;

/* What all of a daemon's sessions share. */
struct store_sessions {
    struct store_registry registry;
    struct work_queue *cleanup_queue;
    const cpu_set_t *cpus;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint32_t running_count;
};

/* Locks the state directory, which may be NULL, and starts reading its stores. */
void store_sessions_start(struct store_sessions *sessions, const char *state_dir, const char *socket,
                          struct work_queue *cleanup_queue, const cpu_set_t *cpus);

/* Call this after store_session_end on every session. Waits until all stores are saved, and returns false if
 * some could not be. */
bool store_sessions_stop(struct store_sessions *sessions);

/* The session borrows the socket, for sending. Returns NULL if it cannot get memory or a thread. */
struct store_session *store_session_start(struct store_sessions *sessions, int socket,
                                          const struct credentials *caller,
                                          const struct name_list *shared_names, struct error *error);

/* Returns false if the thread has not picked up the previous request yet. */
bool store_session_submit(struct store_session *session, const struct store_handler_request *request);

/* Tells the thread to finish, and never blocks. The `cleanup` work is queued once the session has stopped
 * using its store and its socket. */
void store_session_end(struct store_session *session, struct work_item *cleanup);

/* Call this from that cleanup work. Accepts NULL. */
void store_session_free(struct store_session *session);
