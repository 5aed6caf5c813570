/* The kernels for resting agents: one compares the game's records with the cached ones, and the other reviews
 * a solved batch for anything that may have reached a skipped agent. resting.h and crowd.h define the terms.
 */
#include "daemon/engine/navigation/orders.h"
#include "daemon/engine/physics/broadphase/pair_list_simd.h"
#include "daemon/engine/physics/impulse/impulses.h"
#include "daemon/engine/physics/resting/resting.h"
#include "shm/validate/records.h"

/* ---- Comparing ---- */

enum { PREFETCH_AGENTS = 32 };

/* The game may be changing its records. Then either answer is right, since only the solver's copy is used. */
INLINE bool is_same_record(const jostle_agent *agent, const jostle_handoff *handoff,
                           const struct staged_agent *staged) {
    _Static_assert(sizeof *staged == 96 && sizeof(words) <= sizeof *agent, "the loops assume these sizes");
    words differs = words_splat(0);
#pragma GCC unroll 16
    for (size_t at = 0; at < sizeof *agent; at += sizeof(words))
        differs |= words_load((const char *)agent + at) ^ words_load((const char *)&staged->agent + at);
    uint64_t given[4], kept[4];
    memcpy(given, handoff, sizeof given);
    memcpy(kept, &staged->handoff, sizeof kept);
    return !(mask_bits(words_have(differs, UINT32_MAX)) | (given[0] ^ kept[0]) | (given[1] ^ kept[1]) |
             (given[2] ^ kept[2]) | (given[3] ^ kept[3]));
}

/* PASS_ORDERS has replaced the cached desired velocity, and added to the cached flags. */
INLINE bool is_same_under_orders(const struct crowd *crowd, uint32_t index) {
    const struct staged_agent *staged = &crowd->input.staged[index];
    jostle_agent agent = crowd->frame.agents[index];
    jostle_handoff handoff = crowd->frame.handoffs[index];
    compiler_barrier();
    if (agent.flags & ~KNOWN_AGENT_FLAGS) return false;
    agent.flags |= (uint16_t)(staged->agent.flags & ~KNOWN_AGENT_FLAGS);
    memcpy(handoff.desired_velocity, staged->handoff.desired_velocity, sizeof handoff.desired_velocity);
    return is_same_record(&agent, &handoff, staged);
}

INLINE bool may_be_blasted(const struct rest_cache *cache, uint32_t index) {
    const uint32_t key = cache->keys[index];
    if (!RARELY(key & REST_LARGE)) return map_has_bit(cache->blasted, key >> REST_FLAG_BITS);
    return map_has_any(&cache->shape, cache->blasted,
                       map_box_around(&cache->shape, cache->x[index], cache->y[index], cache->reach[index]));
}

/* `is_plain` means that the frame has no orders, pushes or blasts. */
INLINE uint32_t list_changed(struct crowd *crowd, uint32_t chunk, bool is_plain, uint32_t *restrict changed) {
    const jostle_agent *agents = crowd->frame.agents;
    const jostle_handoff *handoffs = crowd->frame.handoffs;
    const struct staged_agent *staged = crowd->input.staged;
    const uint32_t *keys = crowd->rest.keys;
    uint32_t count = 0;
    for (uint32_t i = chunk_first(crowd, chunk), end = chunk_end(crowd, chunk); i < end; i++) {
        PREFETCH(agents + i + PREFETCH_AGENTS);
        PREFETCH(handoffs + i + PREFETCH_AGENTS);
        PREFETCH(&staged[i + PREFETCH_AGENTS].agent);
        PREFETCH(&staged[i + PREFETCH_AGENTS].handoff);
        bool rests = is_same_record(&agents[i], &handoffs[i], &staged[i]) & (keys[i] & REST_CACHED);
        if (!is_plain && (keys[i] & REST_CACHED)) {
            const enum kept_order order = crowd->has.orders ? orders_keep(crowd, i) : ORDER_KEPT_NONE;
            if (order != ORDER_KEPT_NONE) rests = order == ORDER_KEPT_GOAL && is_same_under_orders(crowd, i);
            if (crowd->frame.counts.blasts > 0) rests &= !may_be_blasted(&crowd->rest, i);
            if (crowd->frame.counts.pushes > 0) rests &= !impulses_has_push(crowd, crowd->rest.ids[i]);
        }
        changed[count] = i;
        count += !rests;
    }
    return count;
}

/* Every cached agent starts as skipped, including those that had a slot in the last frame. */
static void skip_cached(const struct crowd *crowd, struct rest_chunk *chunk) {
    const struct rest_cache *cache = &crowd->rest;
    for (const uint32_t *i = chunk->awake.indices; i < chunk->awake.indices + chunk->awake.count; i++) {
        if (*i >= crowd->frame.counts.agents || !(cache->keys[*i] & REST_CACHED)) continue;
        cache->keys[*i] |= REST_SKIPPED;
        chunk->skipped_bins[reach_bin(cache->reach[*i])]++;
    }
}

void LANES_NAME(find_changed)(struct crowd *crowd, uint32_t task) {
    struct rest_chunk *chunk = &crowd->rest.chunks[task];
    skip_cached(crowd, chunk);
    chunk->measured_count = UINT32_MAX;
    if (crowd->rest.has_unmarked_blasts) {
        chunk->awake.count = chunk_end(crowd, task) - chunk_first(crowd, task);
        for (uint32_t i = 0; i < chunk->awake.count; i++)
            chunk->awake.indices[i] = chunk_first(crowd, task) + i;
    } else if (crowd->has.orders || crowd->frame.counts.pushes + crowd->frame.counts.blasts > 0) {
        chunk->awake.count = list_changed(crowd, task, false, chunk->awake.indices);
    } else {
        chunk->awake.count = list_changed(crowd, task, true, chunk->awake.indices);
    }
}

/* ---- Reviewing ---- */

/* Returns the chosen lanes that have a neighbour that was resting as the frame began. */
INLINE words find_neighboured(const struct crowd *crowd, const struct block_pairs *pairs, words chosen) {
    words neighboured = words_splat(0);
    FOR_EACH_BIT (lane, mask_bits(chosen))
        for (const uint32_t *other = pairs->first + lane;
             other < pairs->end && *other != crowd->slots.null_slot; other += LANE_COUNT)
            if (*START(crowd, *other, flags_and_carry) & START_WAS_RESTING) {
                set_word_in(&neighboured, lane, UINT32_MAX);
                break;
            }
    return neighboured;
}

/* An agent's first marks cover its footprint, unless it was resting. A resting one with no resting neighbour
 * can reach no skipped agent from within its footprint. */
void LANES_NAME(review_batch)(struct crowd *crowd, uint32_t task) {
    const struct batch *batch = &crowd->batches[task];
    int64_t tiles_left = MAX_TASK_TILES;
    for (struct block_pairs pairs = first_block(batch); next_block(batch, &pairs);) {
        const uint32_t slot = pairs.slot;
        const words live = words_less(words_counting() + slot, words_splat(batch->end_slot));
        const words active =
            words_have(words_load(&crowd->slots.activity[slot]), ~(uint32_t)ACTIVITY_NEIGHBOURED);
        words_store(&crowd->slots.activity[slot],
                    active | (find_neighboured(crowd, &pairs, live & ~active) & ACTIVITY_NEIGHBOURED));
        const uint32_t overflowed = mask_bits(live & has_status(crowd, slot, STATUS_MARGIN_OVERFLOW)),
                       woken = mask_bits(
                           live & active &
                           words_have(words_load(START(crowd, slot, flags_and_carry)), START_WAS_RESTING));
        FOR_EACH_BIT (lane, overflowed | woken) {
            const bool may_reach =
                (overflowed >> lane & 1U) || (crowd->rest.keys[crowd->slots.entries[slot + lane].index] &
                                              (REST_NEIGHBOURED | REST_CACHED));
            if (may_reach && !resting_mark_slot(crowd, slot + lane, &tiles_left)) return;
        }
    }
}
