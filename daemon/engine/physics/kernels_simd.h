/* What every SIMD kernel shares: the declarations of this instruction set's entry points, and loads and
 * stores of a block, which is LANE_COUNT consecutive slots with one in each lane. A row is a small struct
 * that is loaded for each lane and transposed. crowd.h defines the other terms.
 *
 * Every *_simd.c file is compiled once for each instruction set, and LANES_NAME adds the set's suffix. */
#pragma once
#include "daemon/engine/physics/crowd.h"
#include "daemon/engine/physics/geometry/collider.h"
#include "daemon/engine/physics/simd/isa.h"
#include "daemon/engine/physics/simd/lanes.h"

task_function LANES_NAME(validate_chunk), LANES_NAME(measure_chunk), LANES_NAME(load_batch),
    LANES_NAME(find_initial_contacts), LANES_NAME(gather_batch);
task_function LANES_NAME(substep_batch), LANES_NAME(invalidate_batch), LANES_NAME(write_batch);
task_function LANES_NAME(avbd_iterate_batch), LANES_NAME(load_views), LANES_NAME(avoid_batch);
task_function LANES_NAME(begin_events), LANES_NAME(describe_for_events), LANES_NAME(count_events),
    LANES_NAME(write_events);
task_function LANES_NAME(find_changed), LANES_NAME(validate_changed), LANES_NAME(review_batch);
part_grid_find_function LANES_NAME(find_parts);
extern const struct collider_kernels LANES_NAME(collider_kernels);
search_function LANES_NAME(search_agents);
packet_function LANES_NAME(find_nearest);

/* ---- Blocks ---- */

#define STATE3(crowd, slot, field) \
    (&(crowd)->slots.groups[(slot) / GROUP_SLOTS].field[0][(slot) % GROUP_SLOTS])

/* Loads 3D vectors from a group, where the x, y and z arrays are GROUP_SLOTS floats apart. */
INLINE lanes3 load3(const float *x) {
    return (lanes3){lanes_load(x), lanes_load(x + GROUP_SLOTS), lanes_load(x + 2 * GROUP_SLOTS)};
}

INLINE void store3(float *x, lanes3 value) {
    lanes_store(x, value.x);
    lanes_store(x + GROUP_SLOTS, value.y);
    lanes_store(x + 2 * GROUP_SLOTS, value.z);
}

INLINE words load_status(const struct crowd *crowd, uint32_t slot) {
    return words_load(STATE(crowd, slot, status));
}

/* Returns a mask of the lanes that have any of these STATUS_* bits. */
INLINE words has_status(const struct crowd *crowd, uint32_t slot, uint32_t bits) {
    return words_have(load_status(crowd, slot), bits);
}

/* Reads one lane of a lanes3 through memory. */
INLINE vec3 vector_in(const lanes3 *vectors, uint32_t lane) {
    return (vec3){float_in(&vectors->x, lane), float_in(&vectors->y, lane), float_in(&vectors->z, lane)};
}

INLINE void set_vector_in(lanes3 *vectors, uint32_t lane, vec3 value) {
    set_float_in(&vectors->x, lane, value.x);
    set_float_in(&vectors->y, lane, value.y);
    set_float_in(&vectors->z, lane, value.z);
}

/* Prefetches a row-major grid ahead of `cell`, in its own row and the next. Slots are sorted in the same
 * order, so the following blocks will probably read there. Earlier rows are already cached. */
INLINE void prefetch_along_rows(const void *cell, size_t cell_bytes, size_t row_cells) {
    enum { CELLS_AHEAD = 48 };
    prefetch_lines((const char *)cell + CELLS_AHEAD * cell_bytes, LANE_COUNT * cell_bytes);
    prefetch_lines((const char *)cell + (row_cells + CELLS_AHEAD) * cell_bytes, LANE_COUNT * cell_bytes);
}

/* Prefetches this block's fraction of a range that its whole group needs. Splitting the range among the
 * blocks avoids a long burst of prefetches, some of which the processor would drop. */
INLINE void prefetch_share(uint32_t slot, const void *first, size_t bytes) {
    const size_t step = 64 * (GROUP_SLOTS / LANE_COUNT), own = 64 * (slot % GROUP_SLOTS / LANE_COUNT);
#pragma GCC unroll 16
    for (size_t offset = 0; offset < bytes; offset += step)
        if (offset + step <= bytes || offset + own < bytes) PREFETCH_FAR((const char *)first + offset + own);
}

/* The state of one agent in each lane. */
struct bodies {
    words x, y, z;
    lanes3 velocity;
    lanes radius, mass, spine;
    words traits;
};

/* Loads slot first + indices[lane], or first + lane if `indices` is NULL. Unused loads are optimised away. */
INLINE struct bodies load_bodies(const struct slots *slots, uint32_t first, const uint32_t *indices,
                                 uint32_t version) {
    lanes planar[4], vertical[2], radius_mass[2], spine_traits[2];
    LOAD_ROWS4(&slots->planar[version][first], indices, planar);
    LOAD_ROWS2(&slots->vertical[version][first], indices, vertical);
    LOAD_ROWS2(&slots->radius_mass[first], indices, radius_mass);
    LOAD_ROWS2(&slots->spine_traits[first], indices, spine_traits);
    return (struct bodies){
        .x = lanes_bits(planar[0]),
        .y = lanes_bits(planar[1]),
        .z = lanes_bits(vertical[0]),
        .velocity = {planar[2], planar[3], vertical[1]},
        .radius = radius_mass[0],
        .mass = radius_mass[1],
        .spine = spine_traits[0],
        .traits = lanes_bits(spine_traits[1]),
    };
}

INLINE struct bodies load_block(const struct slots *slots, uint32_t first, uint32_t version) {
    return load_bodies(slots, first, NULL, version);
}

INLINE words load_traits(const struct crowd *crowd, uint32_t slot) {
    return load_block(&crowd->slots, slot, 0).traits;
}

INLINE void store_planar(const struct slots *slots, uint32_t first, uint32_t version,
                         const struct bodies *bodies) {
    const lanes planar[4] = {words_as_lanes(bodies->x), words_as_lanes(bodies->y), bodies->velocity.x,
                             bodies->velocity.y};
    rows_store4(&slots->planar[version][first], planar);
}

INLINE void store_vertical(const struct slots *slots, uint32_t first, uint32_t version,
                           const struct bodies *bodies) {
    rows_store2(&slots->vertical[version][first], (lanes[2]){words_as_lanes(bodies->z), bodies->velocity.z});
}

/* Broadcasts four consecutive words to every lane. */
INLINE void splat_row(const void *first, lanes out[4]) {
    uint32_t row[4];
    memcpy(row, first, sizeof row);
    out[0] = words_as_lanes(words_splat(row[0]));
    out[1] = words_as_lanes(words_splat(row[1]));
    out[2] = words_as_lanes(words_splat(row[2]));
    out[3] = words_as_lanes(words_splat(row[3]));
}

/* Loads four words of each lane's profile_params. `first_row` points at those words in profile 0. */
INLINE void load_profile_row(const struct crowd *crowd, const void *first_row, words traits, lanes out[4]) {
    if (crowd->profile_count == 1) {
        splat_row(first_row, out);
        return;
    }
    uint32_t indices[LANE_COUNT];
    store_indices(indices, traits & TRAIT_PROFILE);
    rows_load4(rows_at(first_row, indices, sizeof(struct profile_params)), out);
}

struct motion_params {
    lanes max_speed, gravity_per_substep, air_control, restitution;
};

/* Applies the kinematic and flying flags to the profile, unless `walkers` says that no lane has either. */
INLINE struct motion_params load_motion_params(const struct crowd *crowd, words traits, bool walkers) {
    lanes row[4];
    load_profile_row(crowd, &crowd->profiles->motion, traits, row);
    if (walkers) return (struct motion_params){row[0], row[1], row[2], row[3]};
    return (struct motion_params){
        .max_speed = lanes_select(words_lack(traits, TRAIT_KINEMATIC), row[0],
                                  lanes_splat(2.0f * crowd->params.top_speed)),
        .gravity_per_substep = lanes_where(words_lack(traits, TRAIT_KINEMATIC | TRAIT_FLYING), row[1]),
        .air_control = row[2],
        .restitution = row[3],
    };
}

struct surface {
    lanes friction, ally_softness, slope_cosine;
    words stacks, wants_events, stays_on_ground, avoids;
};

INLINE struct surface load_surface(const struct crowd *crowd, words traits) {
    lanes row[4];
    load_profile_row(crowd, &crowd->profiles->surface, traits, row);
    const words flags = lanes_bits(row[3]);
    return (struct surface){row[0],
                            row[1],
                            row[2],
                            words_have(flags, JOSTLE_PROFILE_STACKS),
                            words_have(flags, JOSTLE_PROFILE_EVENTS),
                            words_have(flags, JOSTLE_PROFILE_STAYS_ON_GROUND),
                            words_have(flags, JOSTLE_PROFILE_AVOIDS)};
}

struct body_params {
    words layer, mask;
    lanes push_resistance, step_height, walkable_cosine, walkable_tangent;
};

INLINE struct body_params load_body_params(const struct crowd *crowd, words traits) {
    lanes body[4], slope[4];
    load_profile_row(crowd, &crowd->profiles->body, traits, body);
    load_profile_row(crowd, &crowd->profiles->walkable_cosine, traits, slope);
    return (struct body_params){
        lanes_bits(body[0]), lanes_bits(body[1]), body[2], body[3], slope[0], slope[1]};
}

INLINE void to_game_axes(const struct step_params *params, lanes3 vector, lanes out[3]) {
    /* Adding 0 turns -0 into +0, since the fast and general paths may differ in the sign of zero. */
    out[0] = vector.x + 0.0f;
    out[1] = (params->z_axis == 2 ? vector.y : vector.z) + 0.0f;
    out[2] = (params->z_axis == 2 ? vector.z : vector.y) + 0.0f;
}

/* Computes a block's final positions, in double precision and in the solver's axes. */
INLINE void find_final_feet(const struct crowd *crowd, uint32_t slot, double feet[restrict 3][LANE_COUNT]) {
    for (uint32_t axis = 0; axis < 3; axis++) {
        const double *start = START(crowd, slot, feet[axis]);
        const float *moved = STATE(crowd, slot, moved[axis]);
        /* Adding 0 turns -0 into +0, since the fast and general paths may differ in the sign of zero. */
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
            feet[axis][lane] = start[lane] + (double)(moved[lane] + 0.0f);
    }
    /* The displacement is a rounded float, so an agent that has landed gets the floor's exact height. */
    const lanes moved_z = lanes_load(STATE(crowd, slot, moved[2]));
    const words landed =
        lanes_equal(moved_z, lanes_load(STATE(crowd, slot, floor))) & ~lanes_equal(moved_z, lanes_zero());
    for (uint32_t left = mask_bits(landed); left; left &= left - 1)
        feet[2][lowest_bit(left)] = floor_height_of(
            &crowd->params, &crowd->input.staged[crowd->slots.entries[slot + lowest_bit(left)].index]);
}

/* True for lanes that move at most SLOW_STEP radii in a substep. */
INLINE words is_slow(const struct step_params *params, lanes speed, lanes radius) {
    return lanes_less_equal(speed * params->h, radius * SLOW_STEP);
}

/* How far a reach allows contacts to move an agent. Going further only repeats the broad phase. */
INLINE lanes contact_margin(const struct step_params *params, lanes radius) {
    return lanes_at_most(radius * 0.25f, 4.0f * params->metre * params->dt);
}

/* Returns the reach in coarse units, padded for rounding. */
INLINE lanes reach_of(const struct step_params *params, lanes radius, lanes travel) {
    return (radius + travel + params->touch_distance) * (params->coarse_per_unit * 1.001f) + REACH_PADDING;
}
