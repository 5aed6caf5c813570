/* A substep reads more streams than the processor follows by itself. */
#pragma once
#include "daemon/physics/kernels/footing_lanes.h"
#include "daemon/physics/kernels/pairs.h"

enum { AHEAD_SLOTS = 6 * GROUP_SLOTS, USUAL_ROWS = 9 };

/* The next batch is likely to be this thread's next task. */
INLINE void prefetch_pairs(const struct batch *batch, const struct block_pairs *pairs) {
    const uint32_t *coming = pairs->first + (size_t)USUAL_ROWS * AHEAD_SLOTS;
    if (coming >= batch->pairs_end) coming += batch->pairs + BUSY_PAIR_WORDS - batch->pairs_end;
    prefetch_lines(coming, sizeof(uint32_t[USUAL_ROWS][LANE_COUNT]));
}

INLINE void prefetch_slots(const struct crowd *crowd, const struct batch *batch,
                           const struct block_pairs *pairs) {
    const struct slots *slots = &crowd->slots;
    const uint32_t version = crowd->substep & 1U, slot = pairs->slot + AHEAD_SLOTS;
    prefetch_pairs(batch, pairs);
    prefetch_share(slot, &crowd->groups[slot / GROUP_SLOTS], offsetof(struct group, squeeze));
    prefetch_lines(&slots->across[version ^ 1U][slot], sizeof(struct across[LANE_COUNT]));
    prefetch_lines(&slots->across[version][slot + batch->row_slots], sizeof(struct across[LANE_COUNT]));
    prefetch_lines(&slots->builds[slot + batch->row_slots], sizeof(struct build[LANE_COUNT]));
}

INLINE void prefetch_statures(const struct crowd *crowd, uint32_t slot) {
    prefetch_lines(&crowd->slots.up[crowd->substep & 1U][slot], sizeof(struct up[LANE_COUNT]));
    prefetch_lines(&crowd->slots.natures[slot], sizeof(struct nature[LANE_COUNT]));
}

/* For a block with pairs that are not plain. Those that follow it are likely to have some too. */
INLINE void prefetch_mixed_pairs(const struct crowd *crowd, const struct batch *batch,
                                 const struct block_pairs *pairs) {
    const struct slots *slots = &crowd->slots;
    const uint32_t version = crowd->substep & 1U;
    prefetch_statures(crowd, pairs->slot + AHEAD_SLOTS);
    prefetch_statures(crowd, pairs->slot + AHEAD_SLOTS + batch->row_slots);
    if (!is_outnumbered(crowd, batch)) return;
    for (const uint32_t *other = pairs->first; other < pairs->end; other++) {
        PREFETCH_FAR(&slots->across[version][*other]);
        PREFETCH_FAR(&slots->builds[*other]);
        if (other >= pairs->first_plain) continue;
        PREFETCH_FAR(&slots->up[version][*other]);
        PREFETCH_FAR(&slots->natures[*other]);
    }
}

INLINE void prefetch_terrain(const struct crowd *crowd, uint32_t slot) {
    const struct footing_group *group = &crowd->footing_groups[(slot + AHEAD_SLOTS) / GROUP_SLOTS];
    prefetch_share(slot, group->first_part,
                   offsetof(struct footing_group, ground_normal) -
                       offsetof(struct footing_group, first_part));
}

INLINE void prefetch_heights(const struct crowd *crowd, uint32_t slot) {
    const uint32_t ahead = slot + AHEAD_SLOTS;
    prefetch_lines(&crowd->slots.up[0][ahead], sizeof(struct up[LANE_COUNT]));
    prefetch_lines(&crowd->slots.up[1][ahead], sizeof(struct up[LANE_COUNT]));
    prefetch_lines(&crowd->slots.natures[ahead], sizeof(struct nature[LANE_COUNT]));
    if (crowd->substep + 1 == crowd->rules.substeps)
        prefetch_share(slot, crowd->footing_groups[ahead / GROUP_SLOTS].ground_normal,
                       sizeof(float[3][GROUP_SLOTS]));
}

INLINE uint32_t lanes_near_parts(const struct crowd *crowd, uint32_t slot) {
    return mask_bits(words_have(words_load(OWN(crowd, slot, status)), STATUS_AMONG_PARTS | STATUS_SLIDING));
}

INLINE size_t first_listed(const struct crowd *crowd, uint32_t slot) {
    return (size_t)(slot / TASK_SLOTS) * BATCH_PARTS + *FOOTING(crowd, slot, first_part);
}

/* For a block that is about to be begun. */
INLINE void prefetch_footings(const struct crowd *crowd, uint32_t slot) {
    const uint32_t near_parts = lanes_near_parts(crowd, slot);
    if (near_parts == 0) return;
    const struct footing_group *group = &crowd->footing_groups[slot / GROUP_SLOTS];
    prefetch_lines(group, offsetof(struct footing_group, first_part));
    for (uint32_t left = near_parts; left; left &= left - 1) {
        const size_t first = first_listed(crowd, slot + lowest_bit(left));
        PREFETCH(&crowd->footings[slot + lowest_bit(left)]);
        PREFETCH(&crowd->footings[slot + lowest_bit(left)].sole);
        PREFETCH(&crowd->part_refs[first]);
        PREFETCH(&crowd->fences[first]);
        PREFETCH(&crowd->fences[first + 3]);
    }
}

/* Once its lists of them have arrived. */
INLINE void prefetch_parts(const struct crowd *crowd, uint32_t slot) {
    for (uint32_t left = lanes_near_parts(crowd, slot); left; left &= left - 1) {
        const uint32_t count = *FOOTING(crowd, slot + lowest_bit(left), part_count);
        const struct part_ref *refs = &crowd->part_refs[first_listed(crowd, slot + lowest_bit(left))];
        for (uint32_t i = 0; i < count && count != PARTS_UNLISTED; i++)
            prefetch_piece(&crowd->scenery, refs[i].piece);
    }
}
