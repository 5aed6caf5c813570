/* One relaxed Jacobi projection: reads every slot's Pre version, and writes this batch's Current one. */
#include "daemon/physics/ground/stride.h"
#include "daemon/physics/kernels/motion.h"
#include "daemon/physics/kernels/touches.h"

/* Gives the strays among a block a reach that should last the frame. No other task reads these in a substep.
 */
static void widen_reach(struct crowd *crowd, struct batch *batch, uint32_t slot, uint32_t strays,
                        const float *travels, const float *reaches) {
    for (uint32_t lane = 0; lane < LANE_COUNT && slot + lane < batch->end_slot; lane++) {
        if (!(strays >> lane & 1U)) continue;
        const uint32_t stray = slot + lane;
        float *reach = &crowd->footprints.reach[stray], *travel = OWN(crowd, stray, travel);
        if (travels[lane] > *travel) {
            const int32_t growth =
                (int32_t)((travels[lane] - *travel) * crowd->rules.per_coarse_tick * 1.001f) + 1;
            crowd->extents[stray].bottom -= growth;
            crowd->extents[stray].top += growth;
            *travel = travels[lane];
            if (reaches[lane] > *reach) *reach = reaches[lane];
        }
        crowd->stances[stray].lower_at_most = INT32_MAX;
        *OWN(crowd, stray, status) = (*OWN(crowd, stray, status) & ~(uint32_t)STATUS_CALM) | STATUS_STRAYED;
        batch->has_strays = true;
        atomic_store_explicit(&crowd->has_new_strays, true, memory_order_relaxed);
    }
}

/* The lists hold while every agent's next step stays within its reach, and calm agents stay calm. */
INLINE void check_reach(struct crowd *crowd, struct batch *batch, const struct pair_source *source,
                        const struct motion *motion, words status) {
    const struct rules *rules = source->rules;
    const lanes speed = length3(motion->velocity), gone = length3(motion->moved), radius = source->own.radius;
    const words strays = lanes_less(lanes_load(OWN(crowd, source->slot, travel)), gone + speed * rules->h) |
                         (words_have(status, STATUS_CALM) & ~is_calm(rules, speed, radius));
    if (!RARELY(mask_any(strays))) return;

    const float time_left = rules->h * (float)(rules->substeps - crowd->substep - 1);
    const lanes travel = gone + speed * (1.5f * time_left) + jostling_room(rules, radius);
    float travels[LANE_COUNT], reaches[LANE_COUNT];
    lanes_store(travels, travel);
    lanes_store(reaches, reach_of(rules, radius, travel));
    widen_reach(crowd, batch, source->slot, mask_bits(strays), travels, reaches);
}

INLINE words ticks_gained(const struct rules *rules, lanes before, lanes after) {
    return lanes_truncate(after * rules->per_tick) - lanes_truncate(before * rules->per_tick);
}

/* What only the last substep reports. */
INLINE void store_ending(const struct pair_source *source, const struct contacts *sums, words on_floor,
                         words status) {
    const words grounded = on_floor | words_have(status, STATUS_ON_FLOOR | STATUS_ON_GROUND) |
                           words_have(sums->support_count, UINT32_MAX);
    status |= (grounded & JOSTLE_RESULT_GROUNDED) | (on_floor & STATUS_ON_FLOOR) |
              sums->count << STATUS_CONTACTS_SHIFT;
    words_store(OWN(source->crowd, source->slot, status), status);

    const lanes load = words_to_lanes(sums->load) * source->rules->push_part / source->leverage;
    const lanes bearing = words_to_lanes(sums->count) * sums->largest_share * STIFFNESS;
    const lanes squeeze = source->swept_by_avbd ? 0.5f * sums->deepest
                                                : lanes_positive(load) / lanes_at_least(bearing, TINY_LENGTH);
    lanes_store(OWN(source->crowd, source->slot, squeeze), squeeze);
}

/* What the blocks of one task share. */
struct stepper {
    struct crowd *crowd;
    struct batch *batch;
    const struct rules *rules;
    struct surroundings *scratch;
};

/* Keeps agents on open terrain to its surface. Returns which stayed on it. */
INLINE words follow_terrain(const struct stepper *stepper, uint32_t slot, words open, struct motion *motion) {
    struct crowd *crowd = stepper->crowd;
    open &= ~lanes_over(motion->velocity.z, stepper->rules->takeoff_speed);
    if (!mask_any(open)) return open;
    const struct terrain_lanes terrain = sample_terrain(crowd, slot, open, motion->moved);
    motion->moved.z = lanes_select(open, terrain.height, motion->moved.z);
    motion->velocity.z = lanes_where(~open, motion->velocity.z);
    if (crowd->has_events || crowd->substep + 1 == stepper->rules->substeps)
        store_terrain_normal(crowd, slot, open, &terrain);
    return open;
}

/* Takes the chosen lanes through the scenery, one at a time. */
INLINE void walk_among_parts(const struct stepper *stepper, uint32_t slot, words which, bool sliding,
                             lanes3 before, struct motion *motion) {
    const uint32_t chosen = mask_bits(which);
    if (chosen == 0) return;
    float from[3][GROUP_SLOTS], to[3][GROUP_SLOTS], velocity[3][GROUP_SLOTS];
    store3(from[0], before);
    store3(to[0], motion->moved);
    store3(velocity[0], motion->velocity);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        if (!(chosen >> lane & 1U)) continue;
        struct footwork footwork = {lane_of(from, lane), lane_of(to, lane), lane_of(velocity, lane)};
        if (sliding)
            footing_slide(stepper->crowd, slot + lane, &footwork);
        else
            footing_resolve(stepper->crowd, slot + lane, &footwork, stepper->scratch);
        set_lane(to, lane, footwork.to);
        set_lane(velocity, lane, footwork.velocity);
    }
    motion->moved = load3(to[0]);
    motion->velocity = load3(velocity[0]);
}

/* Returns which lanes had any to meet: those near geometry, and those past the range of their list of it. */
INLINE words meet_scenery(const struct stepper *stepper, const struct pair_source *source, words free,
                          lanes3 before, struct motion *motion) {
    const uint32_t slot = source->slot;
    walk_among_parts(stepper, slot, words_have(words_load(OWN(stepper->crowd, slot, status)), STATUS_SLIDING),
                     true, before, motion);
    const lanes3 moved = motion->moved;
    const lanes range = lanes_load(FOOTING(stepper->crowd, slot, range)), rising = motion->velocity.z;
    const words status = words_load(OWN(stepper->crowd, slot, status));
    const words open = words_have(status, STATUS_OPEN_TERRAIN);
    const lanes fallen = lanes_where(words_lack(status, STATUS_OPEN_TERRAIN | STATUS_SLIDING), moved.z);
    const words beyond = lanes_less(range * range, moved.x * moved.x + moved.y * moved.y + fallen * fallen);
    const words followed = follow_terrain(stepper, slot, open & ~beyond, motion);
    if (stepper->crowd->has_events) note_ground(source, motion->moved, lanes_where(followed, -rising), true);

    const words among = free & ~followed & (beyond | open | words_have(status, STATUS_AMONG_PARTS));
    walk_among_parts(stepper, slot, among, false, before, motion);
    return followed | among;
}

/* Scenery and floor come last, so that no crowd can press an agent through them. */
INLINE void meet_ground(const struct stepper *stepper, const struct pair_source *source,
                        const struct mobility *mobility, lanes3 before, struct motion *motion) {
    struct crowd *crowd = stepper->crowd;
    const words free = words_lack(source->own.traits, TRAIT_KINEMATIC);
    const words among =
        crowd->has_scenery ? meet_scenery(stepper, source, free, before, motion) : words_splat(0);
    const lanes rising = motion->velocity.z;
    land(source->rules, mobility, free & ~among, lanes_load(OWN(crowd, source->slot, floor)), motion);
    motion->on_floor &= ~among;
    if (!crowd->has_events) return;
    lanes_store(&crowd->felt[source->version][source->slot], motion->felt);
    note_ground(source, motion->moved, motion->velocity.z - rising, false);
}

INLINE void add_pairs(const struct pair_source *source, bool plain, struct contacts *sums) {
    if (plain) {
        add_plain_pairs(source, sums);
        return;
    }
    for (const uint32_t *list = source->pairs->first; list < source->pairs->end; list += LANE_COUNT) {
        const struct full_pair pair = test_full_pair(source, list);
        const lanes push = add_full_pair(source, list, &pair, sums);
        if (source->crowd->has_events) note_pair(source, list, &pair, push);
    }
}

INLINE void step_block(const struct stepper *stepper, const struct block_pairs *pairs, bool plain,
                       bool avbd) {
    struct crowd *crowd = stepper->crowd;
    const struct rules *rules = stepper->rules;
    const uint32_t slot = pairs->slot;
    const struct pair_source source = pair_source_of(crowd, rules, pairs, avbd);
    if (crowd->has_scenery) prefetch_footing(crowd, slot);
    struct contacts sums = {.count = words_splat(0)};
    add_pairs(&source, plain, &sums);

    const lanes3 before = load3(OWN3(crowd, slot, moved));
    const struct mobility mobility = load_mobility(crowd, source.own.traits);
    struct motion motion = move(&source, &mobility, &sums, before, plain);
    meet_ground(stepper, &source, &mobility, before, &motion);
    const struct bodies after = {.x = source.own.x + ticks_gained(rules, before.x, motion.moved.x),
                                 .y = source.own.y + ticks_gained(rules, before.y, motion.moved.y),
                                 .z = source.own.z + ticks_gained(rules, before.z, motion.moved.z),
                                 .velocity = motion.velocity};
    store_version(&crowd->slots, slot, source.version ^ 1U, &after);
    store3(OWN3(crowd, slot, moved), motion.moved);
    lanes_store(OWN(crowd, slot, pushed), lanes_load(OWN(crowd, slot, pushed)) + motion.load);

    const words status = words_load(OWN(crowd, slot, status)) |
                         (words_have(sums.count, UINT32_MAX) & JOSTLE_RESULT_TOUCHED_AGENT);
    if (crowd->substep + 1 == rules->substeps) {
        store_ending(&source, &sums, motion.on_floor, status);
    } else {
        words_store(OWN(crowd, slot, status), status);
        check_reach(crowd, stepper->batch, &source, &motion, status);
    }
}

/* Returns the slot before which it stopped. */
INLINE uint32_t step_blocks(const struct stepper *stepper, uint32_t from, bool avbd) {
    struct block_pairs pairs = first_block(stepper->batch);
    while (next_block(stepper->batch, &pairs) && stepper->scratch->work_done < SLICE_WORK) {
        if (pairs.slot < from) continue;
        if (pairs.plain)
            step_block(stepper, &pairs, true, avbd);
        else
            step_block(stepper, &pairs, false, avbd);
    }
    return pairs.slot;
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
    struct surroundings scratch;
    scratch.work_done = 0;
    const struct stepper stepper = {crowd, batch, &rules, &scratch};
    batch_pause(crowd, batch,
                crowd->uses_avbd ? step_blocks(&stepper, from, true) : step_blocks(&stepper, from, false));
}
