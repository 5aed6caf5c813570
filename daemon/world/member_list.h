/* The members of a world. The event loop may change the list at any moment. The thread that runs the world
 * works on a pinned snapshot, whose members and workspace stay alive until it is unpinned.
 *
 * Threads: any. The lock is never held for long. */
#pragma once
#include <pthread.h>

#include "daemon/world/member.h"
#include "daemon/world/rejoin_tokens.h"
#include "daemon/world/workspace.h"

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

/* ---- For the event loop */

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

/* ---- For the thread that runs the world */

void member_list_pin(struct member_list *list);
void member_list_unpin(struct member_list *list);

struct membership {
    bool has_changed; /* since the list was pinned */
    bool awaits_rejoin;
    uint32_t awaited_pid;
};
struct membership member_list_check(struct member_list *list);
