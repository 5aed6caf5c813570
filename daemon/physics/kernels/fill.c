/* Turns staged records into slots, in the grid's order. */
#include "daemon/physics/kernels/launch.h"

enum { PREFETCH_SLOTS = 32 };

/* Where a block's feet stand. */
struct places {
    uint32_t ticks[3][LANE_COUNT];
    int32_t coarse_z[LANE_COUNT];
    float floor[LANE_COUNT];
};

/* Lifts an agent that starts under its floor, and keeps a walker on a floor that has stepped down. */
INLINE void settle_on_floor(const struct crowd *crowd, struct staged *staged, double floor, float rising) {
    jostle_agent *agent = &staged->agent;
    double *z = &agent->position[crowd->rules.z_axis];
    const struct profile_rules *profile = &crowd->profiles[agent->profile];
    if (agent->flags & JOSTLE_AGENT_KINEMATIC) return;
    const bool follows = (agent->carry & CARRY_ON_FLOOR) && !(agent->flags & JOSTLE_AGENT_FLYING) &&
                         rising <= 0.0f && profile->motion.fall_speed > 0.0f;
    if (*z < floor || (follows && *z - floor <= (double)profile->body.step_height)) *z = floor;
}

INLINE void find_places(const struct crowd *crowd, uint32_t slot, const uint32_t *indices, lanes rising,
                        struct places *places) {
    const struct rules *rules = &crowd->rules;
    float risings[LANE_COUNT];
    lanes_store(risings, rising);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        struct staged *staged = &crowd->staged[indices[lane]];
        const double *position = staged->agent.position, floor = floor_of(rules, staged);
        /* The inert record is shared between tasks, and is kinematic, so it is never written. */
        if (position[rules->z_axis] != floor) settle_on_floor(crowd, staged, floor, risings[lane]);
        const int64_t x = to_ticks(rules, position[0]), y = to_ticks(rules, position[rules->y_axis]);
        const int64_t z = to_ticks(rules, position[rules->z_axis]);
        places->ticks[0][lane] = (uint32_t)x;
        places->ticks[1][lane] = (uint32_t)y;
        places->ticks[2][lane] = (uint32_t)z;
        crowd->footprints.x[slot + lane] = to_coarse(x);
        crowd->footprints.y[slot + lane] = to_coarse(y);
        places->coarse_z[lane] = to_coarse(z);
        places->floor[lane] = (float)(floor - position[rules->z_axis]);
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

INLINE void fill_block(const struct crowd *crowd, uint32_t slot, const uint32_t *indices) {
    const struct rules *rules = &crowd->rules;
    const struct inputs in = load_inputs(rules, crowd->staged, indices);
    const struct launch launch = launch_from(crowd, &in);
    const struct surface surface = load_surface(crowd, launch.traits);
    lanes body_row[4];
    load_profile_row(crowd, &crowd->profiles->body, in.profile, body_row);
    struct places places;
    find_places(crowd, slot, indices, launch.velocity.z, &places);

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
    rows_store2(&crowd->slots.natures[slot], (lanes[2]){bodies.spine, words_as_lanes(launch.traits)});

    const words plain = free & ~surface.listens & is_calm(rules, launch.speed, bodies.radius) &
                        ~lanes_over(surface.friction, 0.0f) &
                        (~lanes_over(surface.ally_softness, 0.0f) | words_lack(in.team, UINT32_MAX));
    const words walks = words_lack(in.flags, JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_FLYING) &
 ~lanes_under(load_mobility(crowd, launch.traits, true).fall_speed, 0.0f);
    const words rests = walks & lanes_equal(launch.velocity.z, lanes_zero()) & lanes_equal(lanes_load(places.floor), lanes_zero());
    const words lower = words_load(places.coarse_z) + to_coarse_lanes(rules, in.radius);
    fill_stances(crowd, slot, &bodies, lower, launch.travel, plain, body_row);
    lanes_store(&crowd->footprints.reach[slot], reach_of(rules, in.radius, launch.travel));

    store3(OWN3(crowd, slot, moved), (lanes3){lanes_zero(), lanes_zero(), lanes_zero()});
    store3(OWN3(crowd, slot, desired), launch.desired);
    lanes_store(OWN(crowd, slot, pushed), lanes_zero());
    words_store(OWN(crowd, slot, status), (plain & STATUS_CALM) | (walks & STATUS_WALKER) | (rests & STATUS_RESTING));
    lanes_store(OWN(crowd, slot, steering), launch.steering);
    lanes_store(OWN(crowd, slot, floor), lanes_load(places.floor));
    lanes_store(OWN(crowd, slot, travel), launch.travel);
    lanes_store(OWN(crowd, slot, leverage), lanes_at_most(bodies.mass / in.mass, 1e38f));
}

void LANES_NAME(fill_batch)(struct crowd *crowd, uint32_t task) {
    const uint32_t first = crowd->batches[task].first_slot, count = crowd->batches[task].end_slot - first;
    uint32_t indices[TASK_SLOTS + GROUP_SLOTS + PREFETCH_SLOTS];
    for (uint32_t i = 0; i < count; i++) {
        indices[i] = crowd->members[first + i].index;
        atomic_init(&crowd->lookouts[first + i], 0);
    }
    for (uint32_t i = 0; i < GROUP_SLOTS + PREFETCH_SLOTS; i++) indices[count + i] = crowd->frame.agent_count;

    for (uint32_t i = 0; i < count; i += LANE_COUNT) {
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
            const struct staged *coming = &crowd->staged[indices[i + lane + PREFETCH_SLOTS]];
            PREFETCH_FAR(&coming->agent);
            PREFETCH_FAR(&coming->handoff);
        }
        fill_block(crowd, first + i, &indices[i]);
    }
}
