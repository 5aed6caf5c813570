/* Maps and polls a member's ring, and keeps a world's member list and its pinned snapshot. */
#include "daemon/world/members.h"

#include <stdlib.h>
#include <string.h>

#include "shm/validate/records.h"

/* ---- A member */

struct member *member_create(const struct member *setup, const int segment_fds[RING_SEGMENT_COUNT],
                             struct error *error) {
    struct member *member = malloc(sizeof *member);
    if (!member) {
        error_set(error, "the daemon is out of memory");
        return NULL;
    }
    *member = *setup;
    member->has_had_valid_frame = member->progress.has_results;
    for (int i = 0; i < RING_SEGMENT_COUNT; i++) {
        if (!segment_map(segment_fds[i], (enum segment_role)i, member->ring.segment_bytes[i],
                         &member->segments[i], error)) {
            member_destroy(member);
            return NULL;
        }
        member->ring.bases[i] = member->segments[i].base;
    }
    return member;
}

void member_destroy(struct member *member) {
    if (!member) return;
    for (int i = 0; i < RING_SEGMENT_COUNT; i++) segment_release(&member->segments[i]);
    free(member);
}

enum member_readiness member_poll(struct member *member, struct frame_header *header) {
    if (member->is_corrupt) return MEMBER_IDLE;
    const enum ring_outcome outcome = ring_peek(&member->ring, member->progress.solved, header);
    if (outcome == RING_CORRUPT) {
        member->is_corrupt = true;
        member->listener.corrupt(member->listener.context);
    }
    if (outcome != RING_HAS_FRAME) return MEMBER_IDLE;
    /* After a restart the game uploads its levels again, and the world is woken as each one is built. */
    const volatile uint64_t *ids = ring_level_ids(&member->ring, member->progress.solved + 1);
    for (uint32_t i = 0; i < header->level_count && i < MAX_FRAME_LEVELS; i++) {
        const uint64_t id = ids[i];
        if (id != 0 && id <= member->last_level_id && !client_levels_contain(member->levels, id))
            return MEMBER_AWAITS_LEVEL;
    }
    return MEMBER_READY;
}

bool member_check_header(const struct member *member, const struct frame_header *header,
                         struct error *error) {
    return check_record_counts(&header->counts, &member->ring.capacity, error) &&
           check_dt(header->dt, error) &&
           check_field("level_count", header->level_count, 0, MAX_FRAME_LEVELS, error);
}

void member_advance(struct member *member) {
    member->progress.unpublished_tick = 0;
    if (ring_move_fence(&member->ring, ++member->progress.solved))
        member->listener.solved(member->listener.context);
}

/* ---- The member list */

void member_list_init(struct member_list *list, const struct world_settings *settings, enum isa isa,
                      struct work_queue *cleanup_queue) {
    *list = (struct member_list){.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .settings = *settings,
                                 .isa = isa,
                                 .cleanup_queue = cleanup_queue,
                                 .tokens.fd = -1};
}

void member_list_destroy(struct member_list *list) {
    token_table_close(&list->tokens);
    pthread_mutex_destroy(&list->lock);
}

static uint32_t index_of(const struct member_set *set, const struct member *member) {
    uint32_t index = 0;
    while (index < set->count && set->members[index] != member) index++;
    return index;
}

static void copy_set(struct member_set *to, const struct member_set *from) {
    memcpy(to, from, offsetof(struct member_set, members) + from->count * sizeof(struct member *));
}

/* The caller holds the lock. */
static void change_to(struct member_list *list, struct member_set *next) {
    struct workspace *old = list->current.workspace;
    next->version++;
    copy_set(&list->current, next);
    if (old != next->workspace && old != list->pinned.workspace) workspace_discard(old, list->cleanup_queue);
}

static struct workspace *make_workspace(const struct member_list *list, const struct member_set *set,
                                        struct error *error) {
    struct solver_setup setup = {
        .settings = list->settings, .isa = list->isa, .hash_seed = port_random_seed()};
    for (uint32_t i = 0; i < set->count; i++) {
        const struct member *member = set->members[i];
        workspace_add_capacity(&setup.capacity, &member->ring.capacity);
        if (member->route_cache_mib > setup.route_cache_mib) setup.route_cache_mib = member->route_cache_mib;
    }
    return workspace_create(&setup, set->count > 1, error);
}

bool member_list_add(struct member_list *list, const struct new_member *added, struct error *error) {
    struct member_set next = list->current;
    next.members[next.count++] = added->member;
    if (added->tick > next.tick) next.tick = added->tick;
    next.workspace = make_workspace(list, &next, error);
    if (!next.workspace) return false;
    pthread_mutex_lock(&list->lock);
    change_to(list, &next);
    token_table_mark_present(&list->tokens, added->token_index);
    pthread_mutex_unlock(&list->lock);
    return true;
}

void member_list_remove(struct member_list *list, struct member *member, struct work_item *on_removed) {
    struct member_set next = list->current;
    next.count--;
    for (uint32_t i = index_of(&list->current, member); i < next.count; i++)
        next.members[i] = next.members[i + 1];
    /* Without memory for a smaller workspace, the larger one stays. */
    struct error unused;
    struct workspace *smaller = next.count > 0 ? make_workspace(list, &next, &unused) : NULL;
    if (smaller || next.count == 0) next.workspace = smaller;

    pthread_mutex_lock(&list->lock);
    if (index_of(&list->pinned, member) < list->pinned.count)
        member->on_removed = on_removed;
    else
        work_queue_add(list->cleanup_queue, on_removed);
    change_to(list, &next);
    pthread_mutex_unlock(&list->lock);
}

void member_list_set_tokens(struct member_list *list, const struct token_table *tokens) {
    pthread_mutex_lock(&list->lock);
    token_table_close(&list->tokens);
    list->tokens = *tokens;
    pthread_mutex_unlock(&list->lock);
}

int member_list_issue_token(struct member_list *list, uint32_t pid, uint32_t *index) {
    pthread_mutex_lock(&list->lock);
    const int fd = token_table_issue(&list->tokens, pid, index);
    pthread_mutex_unlock(&list->lock);
    return fd;
}

bool member_list_awaits_rejoin(struct member_list *list) { return member_list_check(list).awaits_rejoin; }

void member_list_pin(struct member_list *list) {
    pthread_mutex_lock(&list->lock);
    copy_set(&list->pinned, &list->current);
    pthread_mutex_unlock(&list->lock);
}

void member_list_unpin(struct member_list *list) {
    struct member_set *pinned = &list->pinned;
    pthread_mutex_lock(&list->lock);
    for (uint32_t i = 0; i < pinned->count; i++)
        if (pinned->members[i]->on_removed)
            work_queue_add(list->cleanup_queue, pinned->members[i]->on_removed);
    if (pinned->workspace != list->current.workspace)
        workspace_discard(pinned->workspace, list->cleanup_queue);
    pinned->count = 0;
    pinned->workspace = NULL;
    pthread_mutex_unlock(&list->lock);
}

struct membership member_list_check(struct member_list *list) {
    struct membership membership = {0};
    pthread_mutex_lock(&list->lock);
    membership.has_changed = list->pinned.version != list->current.version;
    membership.awaits_rejoin = token_table_find_awaited(&list->tokens, &membership.awaited_pid);
    pthread_mutex_unlock(&list->lock);
    return membership;
}
