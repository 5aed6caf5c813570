/* A thread for each connection that holds a store, so that neither the event loop nor another client waits
 * for its disk or its claims. It runs at a low priority, off the workers' CPUs if there are others.
 *
 * Threads: the event loop's. */
#pragma once
#include <sched.h>

#include "config/daemon/config.h"
#include "daemon/os/janitor.h"
#include "daemon/store/depot.h"
#include "shm/protocol/message.h"
#include "shm/ring/segment.h"

struct store_session;

struct store_sessions {
    struct depot depot;
    struct janitor *janitor;
    const cpu_set_t *cpus;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint32_t running_count;
};

/* Locks the state directory, which may be NULL, and starts to read its stores. */
void store_sessions_start(struct store_sessions *sessions, const char *state_dir, const char *socket,
                          struct janitor *janitor, const cpu_set_t *cpus);

/* Once every session has been told to end. Returns when all stores are saved, or false if some cannot be. */
bool store_sessions_stop(struct store_sessions *sessions);

/* The socket is borrowed, for sending. NULL if the system has not the memory or a thread. */
struct store_session *store_session_start(struct store_sessions *sessions, int socket,
                                          const struct credentials *caller,
                                          const struct name_list *shared_names, struct error *error);

struct store_post {
    struct message message;
    struct segment memory; /* that it offers, mapped; the session takes it */
    struct store_config config;
    struct user_capacity per_user;
};

/* False if the last has not been taken up yet. */
bool store_session_post(struct store_session *session, const struct store_post *post);

/* Never blocks. The janitor gets the chore once the session has let go of its store and its socket. */
void store_session_end(struct store_session *session, struct chore *farewell);

/* In that chore. Takes NULL. */
void store_session_free(struct store_session *session);
