/* A substep reads more streams than the processor follows by itself. */
#pragma once
#include "daemon/engine/physics/kernels/ground_contact.h"
#include "daemon/engine/physics/kernels/pairs.h"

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

/* For blocks whose contacts are about to be added up, which gives their caches time to arrive. */
INLINE void prefetch_caches(const struct crowd *crowd, uint32_t slot, uint32_t end_slot) {
    const bool is_last = crowd->substep + 1 == crowd->rules.substeps;
    for (; slot < end_slot; slot += LANE_COUNT) {
        const words wanted =
            words_have(words_load(OWN(crowd, slot, status)), is_last ? STATUS_NEAR_GEOMETRY : STATUS_AT_WALL);
        for (uint32_t left = mask_bits(wanted); left; left &= left - 1) {
            const struct contact_cache *cache = &crowd->contact_caches[slot + lowest_bit(left)];
            PREFETCH(cache);
            if (is_last) PREFETCH(&cache->uneven_clearance);
        }
    }
}

/* The last substep also finds the heights of agents on meshes. */
INLINE void prefetch_ground(const struct crowd *crowd, uint32_t slot) {
    const uint32_t ahead = slot + AHEAD_SLOTS;
    const struct ground_group *group = &crowd->ground_groups[ahead / GROUP_SLOTS];
    if (crowd->substep + 1 < crowd->rules.substeps) {
        prefetch_share(slot, group->limit, sizeof group->limit);
        return;
    }
    if (!crowd->scenery.level || crowd->scenery.level->field_count + crowd->scenery.level->plane_count > 0) {
        prefetch_share(slot, group->end_limit, sizeof group->end_limit);
        return;
    }
    prefetch_share(slot, group, sizeof *group);
    prefetch_share(slot, &crowd->starts[ahead / GROUP_SLOTS], offsetof(struct start_group, mass));
    prefetch_lines(&crowd->slots.up[0][ahead], sizeof(struct up[LANE_COUNT]));
    prefetch_lines(&crowd->slots.up[1][ahead], sizeof(struct up[LANE_COUNT]));
    prefetch_lines(&crowd->slots.natures[ahead], sizeof(struct nature[LANE_COUNT]));
}
