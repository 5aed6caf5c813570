#include "daemon/world/member.h"

#include <stdlib.h>

#include "shm/validate/records.h"

struct member *member_create(const struct member *setup, const int segment_fds[RING_SEGMENT_COUNT],
                             struct error *error) {
    struct member *member = malloc(sizeof *member);
    if (!member) {
        error_set(error, "the daemon is out of memory");
        return NULL;
    }
    *member = *setup;
    member->is_established = member->progress.has_results;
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
    const enum ring_outcome outcome = ring_take(&member->ring, member->progress.solved, header);
    if (outcome == RING_CORRUPT) {
        member->is_corrupt = true;
        member->listener.corrupt(member->listener.context);
    }
    if (outcome != RING_TAKEN) return MEMBER_IDLE;
    /* After a restart the game uploads its levels again, and the world is woken as each one is built. */
    const uint64_t id = header->level_id;
    return id != 0 && id <= member->last_level_id && !client_levels_contain(member->levels, id)
               ? MEMBER_AWAITS_LEVEL
               : MEMBER_READY;
}

bool member_check_header(const struct member *member, const struct frame_header *header,
                         struct error *error) {
    return check_record_counts(&header->counts, &member->ring.capacity, error) && check_dt(header->dt, error);
}

void member_advance(struct member *member) {
    member->progress.pending_tick = 0;
    if (ring_move_fence(&member->ring, ++member->progress.solved))
        member->listener.solved(member->listener.context);
}
