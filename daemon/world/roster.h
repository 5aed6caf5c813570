/* Who is in a world. The event loop changes that at any moment, while the thread that runs the world works on
 * a pinned copy, whose members and workspace stay until it is unpinned.
 *
 * Threads: any. The lock is never held for long. */
#pragma once
#include <pthread.h>

#include "daemon/world/roll.h"
#include "daemon/world/workspace.h"

struct lineup {
    uint64_t edition; /* counts changes */
    uint64_t tick;    /* the latest that any member has brought */
    uint32_t count;
    struct workspace *workspace;         /* has room for them; NULL if there are none */
    struct member *members[MAX_MEMBERS]; /* oldest first */
};

struct roster {
    pthread_mutex_t lock;
    struct world_settings settings;
    enum isa isa;
    struct janitor *janitor;
    struct lineup present; /* the event loop may read it without the lock */
    struct lineup pinned;  /* the pinning thread may */
    struct roll roll;      /* the event loop may read its descriptor without the lock */
};

void roster_init(struct roster *roster, const struct world_settings *settings, enum isa isa,
                 struct janitor *janitor);

/* Once it is empty and unpinned. */
void roster_destroy(struct roster *roster);

/* ---- For the event loop */

struct arrival {
    struct member *member;
    uint64_t tick;
    uint32_t seat; /* of a named world's roll */
};

/* There must be room for its agents within MAX_WORLD_AGENTS, and for itself. */
bool roster_add(struct roster *roster, const struct arrival *arrival, struct error *error);

/* The janitor gets the chore once the member's ring is no longer touched. */
void roster_remove(struct roster *roster, struct member *member, struct chore *farewell);

/* Takes the roll, and closes any that it had. */
void roster_set_roll(struct roster *roster, const struct roll *roll);
int roster_issue_seat(struct roster *roster, uint32_t pid, uint32_t *seat);
bool roster_has_absentee(struct roster *roster);

/* ---- For the thread that runs the world */

void roster_pin(struct roster *roster);
void roster_unpin(struct roster *roster);

struct attendance {
    bool changed; /* since it was pinned */
    bool has_absentee;
    uint32_t absentee_pid;
};
struct attendance roster_attendance(struct roster *roster);
