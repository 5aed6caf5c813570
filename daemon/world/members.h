/* The members of a world, which are the processes that submit its frames, and the list that holds them. */
#pragma once
#include <pthread.h>

#include "daemon/level/client_levels.h"
#include "daemon/world/rejoin_tokens.h"
#include "daemon/world/workspace.h"
#include "shm/ring/segment.h"

/* ---- A member
 *
 * One process's part in a world: its ring and its levels.
 *
 * Threads: the event loop creates it. In a member list, it belongs to the thread that runs the world.
 * Trust:   none in the ring. An invalid frame gets an error in its report, and a corrupt cursor ends the
 *          member. */

/* These are called on whichever thread is running the world, and must not block. */
struct member_listener {
    void (*solved)(void *context);  /* the fence has moved, and the game asked to be woken */
    void (*corrupt)(void *context); /* the cursor was impossible, and no more frames will be read */
    void *context;
};

struct member {
    /* The creator sets these. */
    struct ring ring;
    struct ring_progress progress;
    struct client_levels *levels; /* borrowed */
    uint64_t last_level_id;       /* a frame that names a missing level with an id up to this waits for it */
    uint32_t pid;
    uint32_t wanted_members;  /* that the world's first frame waits for */
    uint32_t route_cache_mib; /* the world's cache has the largest size that a member asks for */
    struct member_listener listener;

    struct segment segments[RING_SEGMENT_COUNT];
    bool has_had_valid_frame; /* it has had a valid frame, so its dt prevails over a new member's */
    bool missed_last_frame;   /* it has missed a frame, and is not waited for until it submits again */
    bool is_corrupt;
    struct work_item *on_removed; /* the member list manages this */
};

/* Copies the setup and maps its ring. The descriptors have passed segment_check, and are borrowed. Returns
 * NULL without memory. */
struct member *member_create(const struct member *setup, const int segment_fds[RING_SEGMENT_COUNT],
                             struct error *error);

/* This is slow for a large ring. Accepts NULL. */
void member_destroy(struct member *member);

enum member_readiness { MEMBER_IDLE, MEMBER_AWAITS_LEVEL, MEMBER_READY };

/* Copies the header of the member's next frame, unless the member is idle. */
enum member_readiness member_poll(struct member *member, struct frame_header *header);

/* Checks dt, and that the counts fit the ring. The records are checked later. */
bool member_check_header(const struct member *member, const struct frame_header *header, struct error *error);

/* Moves the fence past the next frame, whose report has been written. */
void member_advance(struct member *member);

/* ---- The member list
 *
 * The event loop may change the list at any moment. The thread that runs the world
 * works on a pinned snapshot, whose members and workspace stay alive until it is unpinned.
 *
 * Threads: any. The lock is never held for long. */

struct member_set {
    uint64_t version; /* counts changes */
    uint64_t tick;    /* the highest that any member had when it joined */
    uint32_t count;
    struct workspace *workspace;         /* large enough for these members; NULL if there are none */
    struct member *members[MAX_MEMBERS]; /* oldest first */
};

struct member_list {
    pthread_mutex_t lock;
    struct world_settings settings;
    enum isa isa;
    struct work_queue *cleanup_queue;
    struct member_set current; /* the event loop may read it without the lock */
    struct member_set pinned;  /* the thread that pinned it may read it without the lock */
    struct token_table tokens; /* the event loop may read its descriptor without the lock */
};

void member_list_init(struct member_list *list, const struct world_settings *settings, enum isa isa,
                      struct work_queue *cleanup_queue);

/* The list must be empty and unpinned. */
void member_list_destroy(struct member_list *list);

/* ---- Changing the list, on the event loop */

struct new_member {
    struct member *member;
    uint64_t tick;
    uint32_t token_index; /* in a shared world */
};

/* The caller has checked that the world stays within MAX_MEMBERS and MAX_AGENTS. */
bool member_list_add(struct member_list *list, const struct new_member *added, struct error *error);

/* `on_removed` is queued as soon as no frame uses the member's ring. */
void member_list_remove(struct member_list *list, struct member *member, struct work_item *on_removed);

/* Takes ownership of the table, and closes any previous one. */
void member_list_set_tokens(struct member_list *list, const struct token_table *tokens);
int member_list_issue_token(struct member_list *list, uint32_t pid, uint32_t *index);

/* Whether a member from before a restart is alive and has not rejoined yet. */
bool member_list_awaits_rejoin(struct member_list *list);

/* ---- Reading the list, on the thread that runs the world */

void member_list_pin(struct member_list *list);
void member_list_unpin(struct member_list *list);

struct membership {
    bool has_changed; /* since the list was pinned */
    bool awaits_rejoin;
    uint32_t awaited_pid;
};
struct membership member_list_check(struct member_list *list);
