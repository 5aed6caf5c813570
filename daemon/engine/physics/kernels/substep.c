/* One relaxed Jacobi projection: reads every slot's Pre version, and writes this batch's Current one.
 *
 * A block's way through it is one long chain of roots and divisions. Cut into four stages, each run over a
 * few blocks, the chains are short enough for the processor to overlap. */
#include "daemon/engine/physics/kernels/allies.h"
#include "daemon/engine/physics/kernels/character_step.h"
#include "daemon/engine/physics/kernels/prefetch.h"
#include "daemon/engine/physics/kernels/shoulders.h"
#include "daemon/engine/physics/kernels/strays.h"

enum { STRETCH_BLOCKS = 4 };

/* A block between the stages. Only the last changes the crowd, events aside. */
struct passage {
    struct contacts sums;
    struct urges urges;
    struct motion motion;
    words contact_count, supported;
    lanes squeeze;                 /* only in the last substep */
    struct wall_lines first_walls; /* only if it has walls */
    struct block_pairs pairs;
    bool level, has_walls;
};

INLINE struct pair_source source_of(const struct stepper *stepper, const struct passage *passage,
                                    bool level) {
    struct pair_source source =
        pair_source_of(stepper->crowd, stepper->rules, &passage->pairs, stepper->crowd->uses_avbd);
    source.level = level;
    source.first_walls = passage->has_walls ? &passage->first_walls : NULL;
    return source;
}

/* Whether all of a block are walkers on their ground. AVBD's nudges are level only among plain pairs. */
INLINE bool is_level(const struct crowd *crowd, const struct block_pairs *pairs) {
    const words status = words_load(OWN(crowd, pairs->slot, status));
    if (crowd->uses_avbd && pairs->first_plain != pairs->first) return false;
    const bool all_rest = !mask_any(words_lack(status, STATUS_RESTING));
    if (all_rest || !crowd->has_scenery) return all_rest;
    const lanes rising = load_block(&crowd->slots, pairs->slot, crowd->substep & 1U).velocity.z;
    return mask_bits(is_grounded(crowd, pairs->slot, rising) & words_have(status, STATUS_WALKER) &
                     lanes_equal(rising, lanes_zero())) == ALL_LANES;
}

/* ---- Contacts ---- */

INLINE void add_full_pairs(const struct pair_source *source, struct contacts *sums) {
    for (const uint32_t *list = source->pairs->first; list < source->pairs->first_plain; list += LANE_COUNT) {
        if (!source->swept_by_avbd && add_shouldering_pair(source, list, sums)) continue;
        const struct full_pair pair = test_full_pair(source, list);
        const lanes push = add_full_pair(source, list, &pair, sums);
        add_ally_overlap(source, list, pair.soft, sums);
        if (source->crowd->has_events) note_pair(source, list, &pair, push);
    }
}

INLINE void add_plain_pairs_by_solver(struct pair_source source, struct contacts *sums) {
    if (source.level && !source.swept_by_avbd) {
        source.swept_by_avbd = false; /* a constant, for the usual case */
        add_plain_pairs(&source, sums);
    } else {
        add_plain_pairs(&source, sums);
    }
}

INLINE lanes mean_depth(const struct pair_source *source, const struct contacts *sums) {
    if (source->swept_by_avbd) return 0.5f * sums->deepest;
    const lanes load = words_to_lanes(sums->load) * source->rules->push_part / source->leverage;
    const lanes bearing = words_to_lanes(sums->count) * sums->largest_share * STIFFNESS;
    return lanes_positive(load) / lanes_at_least(bearing, TINY_LENGTH);
}

/* On level ground the rest are never read. */
INLINE void keep_level_sums(struct contacts *to, const struct contacts *sums) {
    for (uint32_t axis = 0; axis < 2; axis++) {
        to->push[axis] = sums->push[axis];
        to->closing[axis] = sums->closing[axis];
    }
    to->load = sums->load;
    to->borne = sums->borne;
    to->count = sums->count;
    to->deepest = sums->deepest;
    to->largest_share = sums->largest_share;
}

INLINE void meet_plain_neighbours(const struct stepper *stepper, struct passage *passage) {
    struct contacts sums = {.count = words_splat(0)};
    add_plain_pairs_by_solver(source_of(stepper, passage, true), &sums);
    keep_level_sums(&passage->sums, &sums);
}

INLINE void weigh_contacts(const struct stepper *stepper, struct passage *passage, bool level,
                           struct contacts sums) {
    struct crowd *crowd = stepper->crowd;
    const struct pair_source source = source_of(stepper, passage, level);
    find_urges(&source, &sums, &passage->urges);
    passage->contact_count = sums.count;
    if (is_last_substep(stepper)) {
        passage->supported = words_have(sums.support_count, UINT32_MAX);
        passage->squeeze = mean_depth(&source, &sums);
    }
    if (!crowd->has_events) return;
    const lanes load = words_to_lanes(sums.load) * source.rules->push_part;
    lanes_store(&crowd->felt[source.version][source.slot],
                passage->urges.load / lanes_at_least(load, TINY_LENGTH));
}

/* ---- Movement ---- */

INLINE void move_block(const struct stepper *stepper, struct passage *passage, bool level) {
    const struct pair_source source = source_of(stepper, passage, level);
    passage->motion = move(&source, &passage->urges);
}

/* ---- Ground, and the Current version ---- */

INLINE words ticks_gained(const struct rules *rules, lanes before, lanes after) {
    return lanes_truncate(after * rules->per_tick) - lanes_truncate(before * rules->per_tick);
}

/* What only the last substep reports. */
INLINE void store_ending(const struct pair_source *source, const struct passage *passage, words on_floor,
                         words status) {
    const words grounded = on_floor | words_have(status, STATUS_ON_GROUND) | passage->supported;
    status |= (grounded & JOSTLE_RESULT_GROUNDED) | (on_floor & STATUS_ON_FLOOR) |
              passage->contact_count << STATUS_CONTACTS_SHIFT;
    words_store(OWN(source->crowd, source->slot, status), status);
    lanes_store(OWN(source->crowd, source->slot, squeeze), passage->squeeze);
}

INLINE void settle_block(const struct stepper *stepper, const struct passage *passage, bool keeps_height) {
    struct crowd *crowd = stepper->crowd;
    const struct rules *rules = stepper->rules;
    const struct pair_source source = source_of(stepper, passage, keeps_height);
    const uint32_t slot = source.slot;
    const lanes3 before = load3(OWN3(crowd, slot, moved));
    struct motion motion = passage->motion;
    words on_floor = words_lack(words_load(OWN(crowd, slot, status)), STATUS_ON_GROUND);
    if (keeps_height) {
        motion.moved.z = motion.velocity.z = lanes_zero();
        if (passage->has_walls)
            slide_along_walls(crowd, slot, &passage->first_walls, words_splat(UINT32_MAX), &motion);
    } else {
        on_floor = meet_ground(stepper, &source, before, &motion);
    }
    const struct bodies after = {.x = source.own.x + ticks_gained(rules, before.x, motion.moved.x),
                                 .y = source.own.y + ticks_gained(rules, before.y, motion.moved.y),
                                 .z = source.own.z + ticks_gained(rules, before.z, motion.moved.z),
                                 .velocity = motion.velocity};
    store_across(&crowd->slots, slot, source.version ^ 1U, &after);
    lanes_store(OWN(crowd, slot, moved[0]), motion.moved.x);
    lanes_store(OWN(crowd, slot, moved[1]), motion.moved.y);
    if (!keeps_height) {
        store_up(&crowd->slots, slot, source.version ^ 1U, &after);
        lanes_store(OWN(crowd, slot, moved[2]), motion.moved.z);
    }
    lanes_store(OWN(crowd, slot, pushed), lanes_load(OWN(crowd, slot, pushed)) + passage->urges.load);

    const words status = (words_load(OWN(crowd, slot, status)) & ~(keeps_height ? 0U : STATUS_RESTING)) |
                         (words_have(passage->contact_count, UINT32_MAX) & JOSTLE_RESULT_TOUCHED_AGENT);
    if (is_last_substep(stepper)) {
        store_ending(&source, passage, on_floor, status);
    } else {
        words_store(OWN(crowd, slot, status), status);
        check_reach(crowd, stepper->batch, &source, &motion, status);
    }
}

/* ---- A batch ---- */

/* The usual block takes the short way of each stage, inlined. These are for the rest. */

NEVER_INLINE static void meet_any_neighbours(const struct stepper *stepper, struct passage *passage) {
    const struct pair_source source = source_of(stepper, passage, false);
    struct contacts sums = {.count = words_splat(0)};
    if (passage->pairs.first_plain != passage->pairs.first)
        prefetch_mixed_pairs(stepper->crowd, stepper->batch, &passage->pairs);
    add_full_pairs(&source, &sums);
    add_plain_pairs_by_solver(source, &sums);
    const words upward = sums.push[2] | sums.closing[2] | sums.drag[2] | sums.support_count;
    passage->level &= !mask_any(words_have(upward, UINT32_MAX));
    passage->sums = sums;
}

NEVER_INLINE static void weigh_any_contacts(const struct stepper *stepper, struct passage *passage) {
    if (passage->level)
        weigh_contacts(stepper, passage, true, passage->sums);
    else
        weigh_contacts(stepper, passage, false, passage->sums);
    const struct pair_source source = source_of(stepper, passage, false);
    part_allies(&source, &passage->sums, &passage->urges);
}

INLINE bool is_usual(const struct passage *passage) {
    return passage->level && passage->pairs.first_plain == passage->pairs.first;
}

NEVER_INLINE static void settle_any_block(const struct stepper *stepper, const struct passage *passage) {
    settle_block(stepper, passage, false);
}

INLINE bool keeps_its_height(const struct stepper *stepper, const struct passage *passage) {
    const struct crowd *crowd = stepper->crowd;
    const uint32_t slot = passage->pairs.slot;
    if (!passage->level || crowd->has_events) return false;
    return !crowd->has_scenery ||
           (!mask_any(words_lack(words_load(OWN(crowd, slot, status)), STATUS_RESTING)) &&
            stays_within_limits(stepper, slot, &passage->motion));
}

/* Returns the slot before which it stopped. */
INLINE uint32_t step_stretch(const struct stepper *stepper, struct passage *first,
                             const struct passage *end) {
    const struct crowd *crowd = stepper->crowd;
    const uint32_t end_slot = end[-1].pairs.slot + LANE_COUNT;
    if (crowd->has_scenery) prefetch_caches(crowd, first->pairs.slot, end_slot);
    for (struct passage *passage = first; passage < end; passage++) {
        prefetch_slots(crowd, stepper->batch, &passage->pairs);
        if (is_usual(passage))
            meet_plain_neighbours(stepper, passage);
        else
            meet_any_neighbours(stepper, passage);
    }
    for (struct passage *passage = first; passage < end; passage++) {
        if (passage->has_walls) passage->first_walls = load_wall_lines(crowd, passage->pairs.slot, 0);
        if (is_usual(passage)) {
            struct contacts sums = {.count = words_splat(0)};
            keep_level_sums(&sums, &passage->sums);
            weigh_contacts(stepper, passage, true, sums);
        } else {
            weigh_any_contacts(stepper, passage);
        }
    }
    for (struct passage *passage = first; passage < end; passage++) {
        if (crowd->has_scenery) prefetch_ground(crowd, passage->pairs.slot);
        if (passage->level)
            move_block(stepper, passage, true);
        else
            move_block(stepper, passage, false);
    }
    for (const struct passage *passage = first; passage < end; passage++) {
        if (character_work(stepper->character) >= SLICE_WORK) return passage->pairs.slot;
        if (keeps_its_height(stepper, passage))
            settle_block(stepper, passage, true);
        else
            settle_any_block(stepper, passage);
    }
    return end_slot;
}

/* Returns the slot before which it stopped. */
INLINE uint32_t step_blocks(const struct stepper *stepper, uint32_t from) {
    /* A stretch that is cut short is begun again, which would note its events twice. */
    const uint32_t length = stepper->crowd->has_events ? 1 : STRETCH_BLOCKS;
    struct block_pairs pairs = first_block(stepper->batch);
    while (from < stepper->batch->end_slot && character_work(stepper->character) < SLICE_WORK) {
        struct passage passages[STRETCH_BLOCKS];
        uint32_t count = 0;
        while (count < length && next_block(stepper->batch, &pairs)) {
            if (pairs.slot < from) continue;
            copy_block_pairs(&passages[count].pairs, &pairs);
            passages[count].has_walls = any_with_status(stepper->crowd, pairs.slot, STATUS_AT_WALL);
            passages[count++].level = is_level(stepper->crowd, &pairs);
        }
        from = count > 0 ? step_stretch(stepper, passages, passages + count) : stepper->batch->end_slot;
    }
    return from;
}

void LANES_NAME(substep_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    const uint32_t from = batch_resume(batch, 2 + crowd->substep);
    if (from >= batch->end_slot) return;
    if (from == batch->first_slot) {
        batch->pair_count += batch->listed_count;
        if (crowd->has_events) events_begin_substep(crowd, task);
    }
    const struct rules rules = crowd->rules; /* a copy, which the compiler knows that no store changes */
    struct character character;
    character_for_frame(&character, crowd, &LANES_NAME(collider_kernels));
    const struct stepper stepper = {crowd, batch, &rules, &character};
    batch_pause(crowd, batch, step_blocks(&stepper, from));
    batch->part_count += character_work(&character);
}
