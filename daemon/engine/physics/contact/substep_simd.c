/* One substep for one batch, as a relaxed Jacobi projection: it reads the old version of any slot's state,
 * and writes the new version of its own slots. crowd.h defines slot, block, batch and the other terms.
 *
 * The work for one block is a long dependency chain of square roots and divisions. It is split into four
 * stages (sum contacts, find corrections, integrate, collide with geometry), and each stage runs over a few
 * blocks, so that the processor can overlap the shorter chains. The usual block is "planar": all its agents
 * walk on the ground with no vertical velocity, and so it takes a 2D fast path. */
#include "daemon/engine/physics/broadphase/pair_list_simd.h"
#include "daemon/engine/physics/character/ground_simd.h"
#include "daemon/engine/physics/character/move_simd.h"
#include "daemon/engine/physics/contact/integrate_simd.h"
#include "daemon/engine/physics/contact/simple_pairs_simd.h"

/* ---- Prefetching, since a substep reads more streams than the hardware prefetcher can track ---- */

enum { AHEAD_SLOTS = 6 * GROUP_SLOTS, USUAL_ROWS = 9 };

/* Prefetching continues into the next batch's list, since that is likely to be this thread's next task. */
INLINE void prefetch_pairs(const struct batch *batch, const struct block_pairs *pairs) {
    const uint32_t *ahead = pairs->first + (size_t)USUAL_ROWS * AHEAD_SLOTS;
    if (ahead >= batch->pairs_end) ahead += batch->pairs + HOT_PAIR_WORDS - batch->pairs_end;
    prefetch_lines(ahead, sizeof(uint32_t[USUAL_ROWS][LANE_COUNT]));
}

INLINE void prefetch_heights(const struct crowd *crowd, uint32_t slot) {
    prefetch_lines(&crowd->slots.vertical[crowd->substep & 1U][slot],
                   sizeof(struct vertical_state[LANE_COUNT]));
    prefetch_lines(&crowd->slots.spine_traits[slot], sizeof(struct spine_traits[LANE_COUNT]));
}

INLINE void prefetch_slots(const struct crowd *crowd, const struct batch *batch,
                           const struct block_pairs *pairs) {
    const struct slots *slots = &crowd->slots;
    const uint32_t version = crowd->substep & 1U, slot = pairs->slot + AHEAD_SLOTS;
    prefetch_pairs(batch, pairs);
    prefetch_share(slot, &crowd->slots.groups[slot / GROUP_SLOTS], offsetof(struct state_group, mean_depth));
    prefetch_lines(&slots->planar[version ^ 1U][slot], sizeof(struct planar_state[LANE_COUNT]));
    prefetch_lines(&slots->planar[version][slot + batch->slots_per_grid_row],
                   sizeof(struct planar_state[LANE_COUNT]));
    prefetch_lines(&slots->radius_mass[slot + batch->slots_per_grid_row],
                   sizeof(struct radius_mass[LANE_COUNT]));
    if (crowd->has.events || pairs->has_materials) prefetch_heights(crowd, slot);
    if (crowd->has.events)
        prefetch_share(slot, &crowd->events.groups[slot / GROUP_SLOTS],
                       offsetof(struct event_group, ground_normal));
    if (pairs->has_materials)
        prefetch_lines(&slots->materials[slot + batch->slots_per_grid_row],
                       sizeof(struct material[LANE_COUNT]));
}

/* For a block that has full (3D) pairs, which suggests that the following blocks have some too. */
INLINE void prefetch_mixed_pairs(const struct crowd *crowd, const struct batch *batch,
                                 const struct block_pairs *pairs) {
    const struct slots *slots = &crowd->slots;
    const uint32_t version = crowd->substep & 1U;
    prefetch_heights(crowd, pairs->slot + AHEAD_SLOTS);
    prefetch_heights(crowd, pairs->slot + AHEAD_SLOTS + batch->slots_per_grid_row);
    if (!is_minority_tier(crowd, batch)) return;
    for (const uint32_t *other = pairs->first; other < pairs->end; other++) {
        PREFETCH_FAR(&slots->planar[version][*other]);
        PREFETCH_FAR(&slots->radius_mass[*other]);
        if (other >= pairs->first_simple) continue;
        PREFETCH_FAR(&slots->vertical[version][*other]);
        PREFETCH_FAR(&slots->spine_traits[*other]);
    }
}

/* Prefetches the blocks' cached contacts with geometry, which arrive while the pairs are being summed. */
INLINE void prefetch_caches(const struct crowd *crowd, uint32_t slot, uint32_t end_slot) {
    const bool is_last = crowd->substep + 1 == crowd->params.substeps;
    for (; slot < end_slot; slot += LANE_COUNT) {
        const words wanted = has_status(crowd, slot, is_last ? STATUS_NEAR_GEOMETRY : STATUS_AT_WALL);
        FOR_EACH_BIT (lane, mask_bits(wanted)) {
            const struct contact_cache *cache = &crowd->characters.caches[slot + lane];
            PREFETCH(cache);
            if (is_last) PREFETCH(&cache->off_plane_clearance);
        }
    }
}

/* The last substep needs more data, because it also finds the heights of agents on meshes. */
INLINE void prefetch_ground(const struct crowd *crowd, uint32_t slot) {
    const uint32_t ahead = slot + AHEAD_SLOTS;
    const struct ground_group *group = &crowd->characters.ground[ahead / GROUP_SLOTS];
    if (crowd->substep + 1 < crowd->params.substeps) {
        prefetch_share(slot, group->limit, sizeof group->limit);
        return;
    }
    if (!crowd->geometry.levels ||
        crowd->geometry.levels->heightfield_count + crowd->geometry.levels->plane_count > 0) {
        prefetch_share(slot, group->end_limit, sizeof group->end_limit);
        return;
    }
    prefetch_share(slot, group, sizeof *group);
    prefetch_share(slot, &crowd->slots.starts[ahead / GROUP_SLOTS], offsetof(struct start_group, mass));
    prefetch_lines(&crowd->slots.vertical[0][ahead], sizeof(struct vertical_state[LANE_COUNT]));
    prefetch_lines(&crowd->slots.vertical[1][ahead], sizeof(struct vertical_state[LANE_COUNT]));
    prefetch_lines(&crowd->slots.spine_traits[ahead], sizeof(struct spine_traits[LANE_COUNT]));
}

/* ---- Margin overflow ---- */

/* Enlarges the bounds of the lanes in `overflowed` to last the rest of the frame, and requests a new broad
 * phase for them. No other task reads these bounds during a substep. */
static inline void widen_reach(struct crowd *crowd, struct batch *batch, uint32_t slot, uint32_t overflowed,
                               const float *travels, const float *reaches) {
    for (uint32_t lane = 0; lane < LANE_COUNT && slot + lane < batch->end_slot; lane++) {
        if (!(overflowed >> lane & 1U)) continue;
        const uint32_t own = slot + lane;
        float *reach = &crowd->broad.footprints.reach[own], *travel = STATE(crowd, own, travel);
        if (travels[lane] > *travel) {
            const int32_t growth =
                (int32_t)((travels[lane] - *travel) * crowd->params.coarse_per_unit * 1.001f) + 1;
            crowd->broad.extents[own].bottom -= growth;
            crowd->broad.extents[own].top += growth;
            *travel = travels[lane];
            if (reaches[lane] > *reach) *reach = reaches[lane];
        }
        crowd->broad.pair_filters[own].lower_at_most = INT32_MAX;
        *STATE(crowd, own, status) =
            (*STATE(crowd, own, status) & ~(uint32_t)STATUS_SLOW) | STATUS_MARGIN_OVERFLOW;
        batch->has_margin_overflow = true;
        raise_flag(&crowd->flags.has_new_overflow);
    }
}

/* Detects margin overflow. The pair lists stay valid only while every agent's next substep is within its
 * predicted travel, and every agent that was classified as slow stays slow. */
INLINE void check_reach(struct crowd *crowd, struct batch *batch, const struct block_context *context,
                        const struct motion *motion, words status) {
    const struct step_params *params = context->params;
    const lanes speed = length3(motion->velocity), distance = length3(motion->moved),
                radius = context->own.radius;
    const words overflowed =
        lanes_less(lanes_load(STATE(crowd, context->slot, travel)), distance + speed * params->h) |
        (words_have(status, STATUS_SLOW) & ~is_slow(params, speed, radius));
    if (!RARELY(mask_any(overflowed))) return;

    const float time_left = params->h * (float)(params->substeps - crowd->substep - 1);
    const lanes travel = distance + speed * (1.5f * time_left) + contact_margin(params, radius);
    float travels[LANE_COUNT], reaches[LANE_COUNT];
    lanes_store(travels, travel);
    lanes_store(reaches, reach_of(params, radius, travel));
    widen_reach(crowd, batch, context->slot, mask_bits(overflowed), travels, reaches);
}

/* ---- Blocks ---- */

enum { PIPELINE_BLOCKS = 4 };

/* A block's state between the stages. Except for events, only the last stage writes to the crowd. */
struct block_state {
    struct contact_sums sums;
    struct corrections corrections;
    struct motion motion;
    words contact_count, supported;
    lanes mean_depth;              /* only in the last substep */
    struct wall_lines first_walls; /* set only if has_walls */
    struct block_pairs pairs;
    bool planar, has_walls, has_events;
    bool has_planar_sums; /* `sums` holds only what copy_planar_sums and copy_material_sums copy */
};

INLINE struct block_context context_of(const struct substep_task *task, const struct block_state *block,
                                       bool planar) {
    struct block_context context =
        block_context_of(task->crowd, task->params, &block->pairs, task->crowd->has.avbd);
    context.planar = planar;
    context.first_walls = block->has_walls ? &block->first_walls : NULL;
    return context;
}

/* True if every lane is a grounded walker with no vertical velocity. Under AVBD every pair must also be
 * simple, since otherwise the displacements may have a vertical component. */
INLINE bool is_planar(const struct crowd *crowd, const struct block_pairs *pairs) {
    const words status = load_status(crowd, pairs->slot);
    if (crowd->has.avbd && pairs->first_simple != pairs->first) return false;
    const bool all_rest = !mask_any(words_lack(status, STATUS_HEIGHT_UNCHANGED));
    if (all_rest || !crowd->has.geometry) return all_rest;
    const lanes rising = load_block(&crowd->slots, pairs->slot, crowd->substep & 1U).velocity.z;
    return mask_bits(is_grounded(crowd, pairs->slot, rising) & words_have(status, STATUS_WALKER) &
                     lanes_equal(rising, lanes_zero())) == ALL_LANES;
}

/* ---- Contacts ---- */

INLINE void add_full_pairs(const struct block_context *context, const uint32_t *row, bool has_events,
                           struct contact_sums *sums) {
    for (; row < context->pairs->first_simple; row += LANE_COUNT) {
        if (!context->uses_avbd && try_side_contact(context, row, sums)) continue;
        const struct full_pair pair = test_full_pair(context, row);
        const lanes push = add_full_pair(context, row, &pair, sums);
        add_ally_overlap(context, row, pair.soft, sums);
        if (has_events) record_full_pair(context, row, &pair, push);
    }
}

/* Estimates the mean penetration. Under PBD, load = count * share * STIFFNESS * depth at rest. */
INLINE lanes mean_contact_depth(const struct block_context *context, const struct contact_sums *sums) {
    if (context->uses_avbd) return 0.5f * sums->deepest;
    const lanes load = words_int_to_float(sums->load) * context->params->push_unit / context->mass_scale;
    const lanes stiffness = words_int_to_float(sums->count) * sums->largest_share * STIFFNESS;
    return lanes_max_zero(load) / lanes_at_least(stiffness, TINY_LENGTH);
}

/* Copies only the sums that a planar block of simple pairs uses. */
INLINE void copy_planar_sums(struct contact_sums *to, const struct contact_sums *sums) {
    for (uint32_t axis = 0; axis < 2; axis++) {
        to->push[axis] = sums->push[axis];
        to->closing[axis] = sums->closing[axis];
    }
    to->load = sums->load;
    to->supported_load = sums->supported_load;
    to->count = sums->count;
    to->deepest = sums->deepest;
    to->largest_share = sums->largest_share;
}

INLINE void copy_material_sums(struct contact_sums *to, const struct contact_sums *sums) {
    for (uint32_t axis = 0; axis < 2; axis++) {
        to->direct_push[axis] = sums->direct_push[axis];
        to->ally_shift[axis] = sums->ally_shift[axis];
    }
    to->direct_push_share = sums->direct_push_share;
}

INLINE struct contact_sums planar_sums_of(const struct block_state *block, bool has_materials) {
    struct contact_sums sums;
    clear_sums(&sums);
    copy_planar_sums(&sums, &block->sums);
    if (has_materials) copy_material_sums(&sums, &block->sums);
    return sums;
}

INLINE void store_whole_sums(struct block_state *block, const struct contact_sums *sums) {
    const words upward = sums->push[2] | sums->closing[2] | sums->direct_push[2] | sums->support_count;
    block->planar &= !mask_any(words_have(upward, UINT32_MAX));
    block->sums = *sums;
    block->has_planar_sums = false;
}

/* Sums the simple pairs of a planar block under PBD. */
INLINE void sum_planar_contacts(const struct substep_task *task, struct block_state *block,
                                bool has_materials, bool has_events) {
    struct block_context context = context_of(task, block, true);
    context.uses_avbd = false;
    struct contact_sums sums;
    clear_sums(&sums);
    add_simple_pairs(&context, has_materials, has_events, &sums);
    copy_planar_sums(&block->sums, &sums);
    if (has_materials) copy_material_sums(&block->sums, &sums);
}

INLINE void solve_contacts(const struct substep_task *task, struct block_state *block, bool planar,
                           struct contact_sums sums) {
    struct crowd *crowd = task->crowd;
    const struct block_context context = context_of(task, block, planar);
    find_corrections(&context, &sums, &block->corrections);
    block->contact_count = sums.count;
    if (is_last_substep(task)) {
        block->supported = words_have(sums.support_count, UINT32_MAX);
        block->mean_depth = mean_contact_depth(&context, &sums);
    }
    if (crowd->has.events) record_load(&context, &sums, block->corrections.load);
}

INLINE void solve_planar_contacts(const struct substep_task *task, struct block_state *block,
                                  bool has_materials) {
    const struct contact_sums sums = planar_sums_of(block, has_materials);
    solve_contacts(task, block, true, sums);
    const struct block_context context = context_of(task, block, true);
    if (has_materials) separate_allies(&context, &sums, &block->corrections);
}

/* ---- Movement ---- */

INLINE void move_block(const struct substep_task *task, struct block_state *block, bool planar) {
    const struct block_context context = context_of(task, block, planar);
    block->motion = move(&context, &block->corrections);
}

/* ---- Colliding with geometry, and storing the new state ---- */

/* Truncates the totals rather than the step, so that rounding does not accumulate over substeps. */
INLINE words fixed_delta(const struct step_params *params, lanes before, lanes after) {
    return lanes_truncate(after * params->per_fixed) - lanes_truncate(before * params->per_fixed);
}

/* Stores the values that are needed only for the frame's results. */
INLINE void store_final_status(const struct block_context *context, const struct block_state *block,
                               words on_floor, words status) {
    const words grounded = on_floor | words_have(status, STATUS_ON_GROUND) | block->supported;
    status |= (grounded & JOSTLE_RESULT_GROUNDED) | (on_floor & STATUS_ON_FLOOR) |
              block->contact_count << STATUS_CONTACTS_SHIFT;
    words_store(STATE(context->crowd, context->slot, status), status);
    lanes_store(STATE(context->crowd, context->slot, mean_depth), block->mean_depth);
}

INLINE void finish_block(const struct substep_task *task, const struct block_state *block,
                         bool keeps_height) {
    struct crowd *crowd = task->crowd;
    const struct step_params *params = task->params;
    const struct block_context context = context_of(task, block, keeps_height);
    const uint32_t slot = context.slot;
    const lanes3 before = load3(STATE3(crowd, slot, moved));
    struct motion motion = block->motion;
    words on_floor = words_lack(load_status(crowd, slot), STATUS_ON_GROUND);
    if (keeps_height) {
        if (block->has_events)
            record_ground(&context, motion.moved, -motion.velocity.z, words_splat(UINT32_MAX));
        motion.moved.z = motion.velocity.z = lanes_zero();
        if (block->has_walls)
            slide_along_walls(crowd, slot, &block->first_walls, words_splat(UINT32_MAX), &motion);
    } else {
        on_floor = collide_with_ground(task, &context, before, &motion);
    }
    const struct bodies after = {.x = context.own.x + fixed_delta(params, before.x, motion.moved.x),
                                 .y = context.own.y + fixed_delta(params, before.y, motion.moved.y),
                                 .z = context.own.z + fixed_delta(params, before.z, motion.moved.z),
                                 .velocity = motion.velocity};
    store_planar(&crowd->slots, slot, context.version ^ 1U, &after);
    lanes_store(STATE(crowd, slot, moved[0]), motion.moved.x);
    lanes_store(STATE(crowd, slot, moved[1]), motion.moved.y);
    if (!keeps_height) {
        store_vertical(&crowd->slots, slot, context.version ^ 1U, &after);
        lanes_store(STATE(crowd, slot, moved[2]), motion.moved.z);
    }
    lanes_store(STATE(crowd, slot, summed_load),
                lanes_load(STATE(crowd, slot, summed_load)) + block->corrections.load);

    if (crowd->has.resting) {
        uint32_t *activity = &crowd->slots.activity[slot];
        words_store(activity, words_load(activity) | ~(is_zero3(motion.moved) & is_zero3(motion.velocity)));
    }

    const words status = (load_status(crowd, slot) & ~(keeps_height ? 0U : STATUS_HEIGHT_UNCHANGED)) |
                         (words_have(block->contact_count, UINT32_MAX) & JOSTLE_RESULT_TOUCHED_AGENT);
    if (is_last_substep(task)) {
        store_final_status(&context, block, on_floor, status);
    } else {
        words_store(STATE(crowd, slot, status), status);
        check_reach(crowd, task->batch, &context, &motion, status);
    }
}

/* ---- A batch ---- */

/* Each stage's fast path is inlined into run_pipeline. These out-of-line functions handle any block. */
NEVER_INLINE static void sum_any_contacts(const struct substep_task *task, struct block_state *block) {
    const struct block_context context = context_of(task, block, false);
    struct contact_sums sums;
    clear_sums(&sums);
    add_full_pairs(&context, block->pairs.first, block->has_events, &sums);
    if (block->pairs.has_materials)
        add_simple_pairs(&context, true, block->has_events, &sums);
    else
        add_simple_pairs(&context, false, block->has_events, &sums);
    store_whole_sums(block, &sums);
}

NEVER_INLINE static void sum_material_contacts(const struct substep_task *task, struct block_state *block) {
    sum_planar_contacts(task, block, true, block->has_events);
}

NEVER_INLINE static void sum_reported_contacts(const struct substep_task *task, struct block_state *block) {
    sum_planar_contacts(task, block, false, true);
}

NEVER_INLINE static void solve_material_contacts(const struct substep_task *task, struct block_state *block) {
    solve_planar_contacts(task, block, true);
}

NEVER_INLINE static void solve_any_contacts(const struct substep_task *task, struct block_state *block) {
    if (block->planar)
        solve_contacts(task, block, true, block->sums);
    else
        solve_contacts(task, block, false, block->sums);
    const struct block_context context = context_of(task, block, false);
    separate_allies(&context, &block->sums, &block->corrections);
}

/* Adds the full pairs from `row` on to a block's planar sums, which then become whole ones. */
NEVER_INLINE static void add_remaining_pairs(const struct substep_task *task, struct block_state *block,
                                             const uint32_t *row) {
    struct block_context context = context_of(task, block, false);
    context.uses_avbd = false;
    struct contact_sums sums = planar_sums_of(block, block->pairs.has_materials);
    add_full_pairs(&context, row, false, &sums);
    store_whole_sums(block, &sums);
}

/* Adds the full pairs to a block's planar sums. Most need only a horizontal push. */
NEVER_INLINE static void add_mixed_pairs(const struct substep_task *task, struct block_state *block) {
    struct block_context context = context_of(task, block, true);
    context.uses_avbd = false;
    struct contact_sums sums = planar_sums_of(block, false);
    const uint32_t *row = block->pairs.first;
    while (row < block->pairs.first_simple && try_side_contact(&context, row, &sums)) row += LANE_COUNT;
    copy_planar_sums(&block->sums, &sums);
    if (row < block->pairs.first_simple) add_remaining_pairs(task, block, row);
}

INLINE void sum_contacts(const struct substep_task *task, struct block_state *block) {
    const bool has_full_pairs = block->pairs.first_simple != block->pairs.first;
    if (has_full_pairs) prefetch_mixed_pairs(task->crowd, task->batch, &block->pairs);
    if (!block->planar || task->crowd->has.avbd || (has_full_pairs && block->has_events)) {
        sum_any_contacts(task, block);
        return;
    }
    block->has_planar_sums = true;
    if (block->pairs.has_materials)
        sum_material_contacts(task, block);
    else if (block->has_events)
        sum_reported_contacts(task, block);
    else
        sum_planar_contacts(task, block, false, false);
    if (has_full_pairs) add_mixed_pairs(task, block);
}

INLINE void solve_summed_contacts(const struct substep_task *task, struct block_state *block) {
    if (block->has_walls) block->first_walls = load_wall_lines(task->crowd, block->pairs.slot, 0);
    if (!block->has_planar_sums)
        solve_any_contacts(task, block);
    else if (block->pairs.has_materials)
        solve_material_contacts(task, block);
    else
        solve_planar_contacts(task, block, false);
}

NEVER_INLINE static void finish_any_block(const struct substep_task *task, const struct block_state *block) {
    finish_block(task, block, false);
}

/* True if the block can skip all vertical state and all collisions but those with its cached walls. */
INLINE bool keeps_its_height(const struct substep_task *task, const struct block_state *block) {
    const struct crowd *crowd = task->crowd;
    const uint32_t slot = block->pairs.slot;
    if (!block->planar) return false;
    return !crowd->has.geometry ||
           (!mask_any(words_lack(load_status(crowd, slot), STATUS_HEIGHT_UNCHANGED)) &&
            stays_within_limits(task, slot, &block->motion));
}

/* Runs the four stages over some blocks, or until the task must yield. Returns the first unfinished slot. */
INLINE uint32_t run_pipeline(const struct substep_task *task, struct block_state *first,
                             const struct block_state *end) {
    const struct crowd *crowd = task->crowd;
    const uint32_t end_slot = end[-1].pairs.slot + LANE_COUNT;
    if (crowd->has.geometry) prefetch_caches(crowd, first->pairs.slot, end_slot);
    for (struct block_state *block = first; block < end; block++) {
        prefetch_slots(crowd, task->batch, &block->pairs);
        sum_contacts(task, block);
    }
    for (struct block_state *block = first; block < end; block++) solve_summed_contacts(task, block);
    for (struct block_state *block = first; block < end; block++) {
        if (crowd->has.geometry) prefetch_ground(crowd, block->pairs.slot);
        if (block->planar)
            move_block(task, block, true);
        else
            move_block(task, block, false);
    }
    for (const struct block_state *block = first; block < end; block++) {
        if (character_work(task->character) >= YIELD_WORK) return block->pairs.slot;
        if (keeps_its_height(task, block))
            finish_block(task, block, true);
        else
            finish_any_block(task, block);
    }
    return end_slot;
}

/* Steps the batch from `from` until it ends or the task must yield. Returns the first unfinished slot. */
INLINE uint32_t step_blocks(const struct substep_task *task, uint32_t from) {
    /* After a yield, a pipeline's unfinished blocks are run again, which would record their events twice. */
    const uint32_t length = task->crowd->has.events && task->crowd->has.geometry ? 1 : PIPELINE_BLOCKS;
    struct block_pairs pairs = first_block(task->batch);
    while (from < task->batch->end_slot && character_work(task->character) < YIELD_WORK) {
        struct block_state blocks[PIPELINE_BLOCKS];
        uint32_t count = 0;
        while (count < length && next_block(task->batch, &pairs)) {
            if (pairs.slot < from) continue;
            copy_block_pairs(&blocks[count].pairs, &pairs);
            blocks[count].has_walls = any_with_status(task->crowd, pairs.slot, STATUS_AT_WALL);
            blocks[count].has_events =
                task->crowd->has.events &&
                mask_any(words_have(load_traits(task->crowd, pairs.slot), TRAIT_EVENTS));
            blocks[count++].planar = is_planar(task->crowd, &pairs);
        }
        from = count > 0 ? run_pipeline(task, blocks, blocks + count) : task->batch->end_slot;
    }
    return from;
}

void LANES_NAME(substep_batch)(struct crowd *crowd, uint32_t batch_index) {
    struct batch *batch = &crowd->batches[batch_index];
    const uint32_t from = batch_resume(batch, RESUME_SUBSTEP + crowd->substep);
    if (from >= batch->end_slot) return;
    if (from == batch->first_slot) {
        batch->pair_count += batch->listed_count;
        if (crowd->has.events && crowd->substep == 0) LANES_NAME(begin_events)(crowd, batch_index);
    }
    const struct step_params params = crowd->params; /* a local copy, which no store can alias */
    struct character character;
    character_for_frame(&character, crowd, &LANES_NAME(collider_kernels));
    const struct substep_task task = {crowd, batch, &params, &character};
    batch_pause(crowd, batch, step_blocks(&task, from));
    batch->part_count += character_work(&character);
}
