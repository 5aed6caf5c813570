/* Turns staged records into slots, in the grid's order. */
#include "daemon/engine/physics/kernels/launch.h"

enum { PREFETCH_SLOTS = 48 };

/* Where a block's feet stand. */
struct places {
    uint32_t ticks[3][LANE_COUNT];
    int32_t coarse[3][LANE_COUNT];
    float floor[LANE_COUNT];
};

/* Lifts an agent that starts under its floor, and keeps a walker on a floor that has stepped down. */
static double settle_on_floor(const struct crowd *crowd, const jostle_agent *agent, double floor,
                              float rising) {
    const double z = agent->position[crowd->rules.z_axis];
    const struct profile_rules *profile = &crowd->profiles[agent->profile];
    if (agent->flags & JOSTLE_AGENT_KINEMATIC) return z;
    const bool follows = (agent->carry & CARRY_ON_FLOOR) && !(agent->flags & JOSTLE_AGENT_FLYING) &&
                         rising <= 0.0f && profile->motion.fall_speed > 0.0f;
    return z < floor || (follows && z - floor <= (double)profile->body.step_height) ? floor : z;
}

INLINE void copy_feet(const struct crowd *crowd, uint32_t slot, const uint32_t *indices) {
    const size_t y_axis = crowd->rules.y_axis, z_axis = crowd->rules.z_axis;
    const struct staged *staged = crowd->staged;
    double *x = START(crowd, slot, feet[0]), *y = START(crowd, slot, feet[1]),
           *z = START(crowd, slot, feet[2]);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        const double *position = staged[indices[lane]].agent.position;
        PREFETCH_FAR(&staged[indices[lane + PREFETCH_SLOTS]].agent);
        PREFETCH_FAR(&staged[indices[lane + PREFETCH_SLOTS]].handoff);
        x[lane] = position[0];
        y[lane] = position[y_axis];
        z[lane] = position[z_axis];
    }
}

/* The loops over all lanes are in a form that the compiler takes in vectors, where it has any for doubles. */
INLINE void find_places(const struct crowd *crowd, uint32_t slot, const uint32_t *indices, lanes floor,
                        lanes rising, struct places *restrict places) {
    double *z = START(crowd, slot, feet[2]);
    float floors[LANE_COUNT], risings[LANE_COUNT];
    uint32_t unsettled[LANE_COUNT];
    lanes_store(floors, floor);
    lanes_store(risings, rising);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        unsettled[lane] =
            (z[lane] != (double)floors[lane]) & (z[lane] - (double)floors[lane] < -0.5 * NO_FLOOR);
    for (uint32_t left = mask_bits(0U - words_load(unsettled)); left; left &= left - 1) {
        const uint32_t lane = lowest_bit(left);
        z[lane] = settle_on_floor(crowd, &crowd->staged[indices[lane]].agent, floors[lane], risings[lane]);
    }
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        places->floor[lane] = (float)((double)floors[lane] - z[lane]);
    for (uint32_t axis = 0; axis < 3; axis++) {
        const double *feet = START(crowd, slot, feet[axis]);
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
            const int64_t ticks = to_ticks(&crowd->rules, feet[lane]);
            places->ticks[axis][lane] = (uint32_t)ticks;
            places->coarse[axis][lane] = to_coarse(ticks);
        }
    }
}

INLINE words to_coarse_lanes(const struct rules *rules, lanes length) {
    return lanes_truncate(length * rules->per_coarse_tick);
}

/* Fills in what gathering reads of heights and layers. */
INLINE void fill_stances(const struct crowd *crowd, uint32_t slot, const struct bodies *bodies, words lower,
                         lanes travel, words plain, const lanes layers[2]) {
    const struct rules *rules = &crowd->rules;
    const words upper = lower + to_coarse_lanes(rules, bodies->spine);
    const words leeway = lanes_truncate(reach_of(rules, lanes_zero(), travel)) + 2U;
    const words radius = to_coarse_lanes(rules, bodies->radius) + 1U;
    const lanes stance[4] = {words_as_lanes(words_select(plain, lower + leeway, words_splat(INT32_MAX))),
                             words_as_lanes(upper - leeway), layers[0], layers[1]};
    const lanes extent[2] = {words_as_lanes(lower - radius - leeway),
                             words_as_lanes(upper + radius + leeway)};
    rows_store4(&crowd->stances[slot], stance);
    rows_store2(&crowd->extents[slot], extent);
}

/* An agent counts as knocked from an impulse until it goes little faster, along its course, than it wants to.
 */
INLINE words start_carry(const struct crowd *crowd, const struct inputs *in, const struct launch *launch) {
    const words rest = in->carry & ~(uint32_t)CARRY_KNOCKED;
    if (!crowd->has_ledge_rules) return rest;
    lanes surface_row[4];
    load_profile_row(crowd, &crowd->profiles->surface, in->profile, surface_row);
    const words struck =
        words_have(in->carry, CARRY_KNOCKED) | lanes_over(dot_of(true, in->impulse, in->impulse), 0.0f);
    const lanes excess = dot_of(true, launch->velocity, sub3(launch->velocity, launch->desired));
    const words knocked = words_have(lanes_bits(surface_row[3]), JOSTLE_PROFILE_STAYS_ON_GROUND) & struck &
                          lanes_less(length_of(true, launch->velocity) * crowd->rules.takeoff_speed, excess);
    return rest | (knocked & CARRY_KNOCKED);
}

INLINE void fill_block(const struct crowd *crowd, uint32_t slot, const uint32_t *indices) {
    const struct rules *rules = &crowd->rules;
    const struct inputs in = load_inputs(rules, crowd->staged, indices);
    const struct launch launch = launch_from(crowd, &in);
    const struct surface surface = load_surface(crowd, launch.traits);
    lanes body_row[4];
    load_profile_row(crowd, &crowd->profiles->body, in.profile, body_row);
    struct places places;
    const lanes floor = lanes_select(words_have(in.flags, JOSTLE_AGENT_OWN_FLOOR), in.floor_height,
                                     lanes_splat(rules->has_floor ? 0.0f : NO_FLOOR));
    find_places(crowd, slot, indices, floor, launch.velocity.z, &places);
    words_store(&crowd->footprints.x[slot], words_load(places.coarse[0]));
    words_store(&crowd->footprints.y[slot], words_load(places.coarse[1]));
    lanes_store(START(crowd, slot, radius), in.radius);
    lanes_store(START(crowd, slot, mass), in.mass);
    words_store(START(crowd, slot, flags_and_carry), in.flags | start_carry(crowd, &in, &launch)
                                                                    << START_CARRY_SHIFT);

    const words free = words_lack(in.flags, JOSTLE_AGENT_KINEMATIC);
    const struct bodies bodies = {
        .x = words_load(places.ticks[0]),
        .y = words_load(places.ticks[1]),
        .z = words_load(places.ticks[2]) + lanes_truncate(in.radius * rules->per_tick),
        .velocity = launch.velocity,
        .radius = in.radius * (1.0f - words_to_lanes(free & (in.carry >> CARRY_GIVE_SHIFT)) * GIVE_STEP),
        .mass = lanes_select(free, in.mass * body_row[2], lanes_splat(KINEMATIC_MASS)),
        .spine = lanes_positive(in.height - 2.0f * in.radius),
    };
    store_across(&crowd->slots, slot, 0, &bodies);
    store_up(&crowd->slots, slot, 0, &bodies);
    store_up(&crowd->slots, slot, 1, &bodies);
    rows_store2(&crowd->slots.builds[slot], (lanes[2]){bodies.radius, bodies.mass});
    const words simple = free & ~surface.listens & ~lanes_over(surface.friction, 0.0f) &
                         (~lanes_over(surface.ally_softness, 0.0f) | words_lack(in.team, UINT32_MAX));
    const words traits = launch.traits | ((~simple | surface.stacks) & TRAIT_ELABORATE);
    rows_store2(&crowd->slots.natures[slot], (lanes[2]){bodies.spine, words_as_lanes(traits)});

    const words plain = simple & is_calm(rules, launch.speed, bodies.radius);
    const words walks = words_lack(in.flags, JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_FLYING) &
                        ~lanes_under(load_mobility(crowd, launch.traits, true).fall_speed, 0.0f);
    const words rests = walks & lanes_equal(launch.velocity.z, lanes_zero()) &
                        lanes_equal(lanes_load(places.floor), lanes_zero());
    const words lower = words_load(places.coarse[2]) + to_coarse_lanes(rules, in.radius);
    fill_stances(crowd, slot, &bodies, lower, launch.travel, plain, body_row);
    lanes_store(&crowd->footprints.reach[slot], reach_of(rules, in.radius, launch.travel));

    store3(OWN3(crowd, slot, moved), (lanes3){lanes_zero(), lanes_zero(), lanes_zero()});
    store3(OWN3(crowd, slot, desired), launch.desired);
    lanes_store(OWN(crowd, slot, pushed), lanes_zero());
    words_store(OWN(crowd, slot, status),
                (plain & STATUS_CALM) | (walks & STATUS_WALKER) | (rests & STATUS_RESTING));
    lanes_store(OWN(crowd, slot, steering), launch.steering);
    lanes_store(OWN(crowd, slot, floor), lanes_load(places.floor));
    lanes_store(OWN(crowd, slot, travel), launch.travel);
    lanes_store(OWN(crowd, slot, leverage), lanes_at_most(bodies.mass / in.mass, 1e38f));
}

void LANES_NAME(fill_batch)(struct crowd *crowd, uint32_t task) {
    const struct batch *batch = &crowd->batches[task];
    const struct tier *tier = &crowd->grid.tiers[batch->tier];
    const uint32_t first = batch->first_slot, count = batch->end_slot - first;
    /* It prefetches on into the next batch, which is likely to be this thread's next task. */
    const uint32_t in_tier = tier->first_slot + tier->count - first;
    const uint32_t known = in_tier < TASK_SLOTS + PREFETCH_SLOTS ? in_tier : TASK_SLOTS + PREFETCH_SLOTS;
    uint32_t indices[TASK_SLOTS + GROUP_SLOTS + PREFETCH_SLOTS];
    for (uint32_t i = 0; i < TASK_SLOTS + GROUP_SLOTS + PREFETCH_SLOTS; i++)
        indices[i] = i < known ? crowd->members[first + i].index : crowd->frame.agent_count;
    memset((void *)&crowd->lookouts[first], 0, count * sizeof *crowd->lookouts);

    for (uint32_t i = 0; i < count; i += LANE_COUNT) {
        prefetch_lines(&crowd->members[first + TASK_SLOTS + PREFETCH_SLOTS + i],
                       sizeof(struct entry[LANE_COUNT]));
        copy_feet(crowd, first + i, &indices[i]);
        fill_block(crowd, first + i, &indices[i]);
    }
}
