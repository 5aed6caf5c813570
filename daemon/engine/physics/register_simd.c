/* The SIMD kernels of the register phase, which bring the game's agents into the solver. validate_chunk
 * copies and checks the records, measure_chunk collects the statistics that shape the grid, and load_batch
 * fills the slots once the agents are sorted. crowd.h defines the terms. */
#include <math.h>

#include "daemon/engine/navigation/orders.h"
#include "daemon/engine/physics/crowd.h"
#include "daemon/engine/physics/impulse/impulses.h"
#include "daemon/engine/physics/kernels_simd.h"
#include "daemon/engine/physics/resting/resting.h"
#include "shm/validate/records.h"

/* ---- Initial motion ----
 *
 * Applies impulses and speed limits, and predicts how far each agent will travel. Validating and loading both
 * compute this, which is cheaper than carrying it through the sort. */

/* One staged_agent in each lane, in the solver's axes, without its id and position. */
struct input_block {
    lanes3 velocity, desired, impulse;
    lanes radius, height, mass, max_acceleration, floor_height;
    words profile, team, flags, carry;
};

struct initial_motion {
    lanes3 velocity, desired;
    lanes speed, steering, travel;
    words traits;
};

INLINE lanes3 from_game_axes(const struct step_params *params, const lanes xyz[3]) {
    return params->z_axis == 2 ? (lanes3){xyz[0], xyz[1], xyz[2]} : (lanes3){xyz[0], xyz[2], xyz[1]};
}

/* Each load reads four adjacent words of the records, so some of these arrays hold several fields. */
INLINE struct input_block load_inputs(const struct step_params *params, const struct staged_agent *staged,
                                      const uint32_t *indices) {
    const char *first = (const char *)staged;
    lanes velocity[4], body[4], handoff[4], impulse[4];
    rows_load4(rows_at(first + offsetof(struct staged_agent, agent.velocity), indices, sizeof *staged),
               velocity);
    rows_load4(rows_at(first + offsetof(struct staged_agent, agent.height), indices, sizeof *staged), body);
    rows_load4(rows_at(first + offsetof(struct staged_agent, handoff), indices, sizeof *staged), handoff);
    rows_load4(rows_at(first + offsetof(struct staged_agent, handoff.impulse), indices, sizeof *staged),
               impulse);
    return (struct input_block){
        .velocity = from_game_axes(params, velocity),
        .desired = from_game_axes(params, handoff),
        .impulse = from_game_axes(params, impulse),
        .radius = velocity[3],
        .height = body[0],
        .mass = body[1],
        .max_acceleration = handoff[3],
        .floor_height = impulse[3],
        .profile = lanes_bits(body[2]) & 0xffffU,
        .team = lanes_bits(body[2]) >> 16,
        .flags = lanes_bits(body[3]) & 0xffffU,
        .carry = lanes_bits(body[3]) >> 16,
    };
}

/* Friction acts as steering toward rest on the ground, in the agents that have no steering of their own. */
NEVER_INLINE static void limit_steering(const struct crowd *crowd, struct initial_motion *motion) {
    lanes row[4];
    load_profile_row(crowd, &crowd->profiles->max_steering_speed, motion->traits, row);
    const words slides = lanes_equal(motion->steering, lanes_zero()) & lanes_over(row[1], 0.0f) &
                         words_lack(motion->traits, TRAIT_KINEMATIC | TRAIT_FLYING);
    motion->desired = where3(~slides, limit3(motion->desired, row[0]));
    motion->steering = lanes_select(slides, -row[1], motion->steering);
}

/* Every lane's profile index must be valid. Other invalid values give meaningless but harmless results. */
INLINE struct initial_motion initial_motion_of(const struct crowd *crowd, const struct input_block *in) {
    const struct step_params *params = &crowd->params;
    const words dynamic = words_lack(in->flags, JOSTLE_AGENT_KINEMATIC);
    struct initial_motion motion;
    motion.traits = in->profile | in->team << TRAIT_TEAM_SHIFT |
                    (in->flags & (JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_FLYING)) << TRAIT_AGENT_FLAG_SHIFT;
    const struct motion_params motion_params = load_motion_params(crowd, motion.traits, false);

    const lanes3 impulse = {in->impulse.x / in->mass, in->impulse.y / in->mass, in->impulse.z / in->mass};
    motion.velocity = limit3(add3(in->velocity, where3(dynamic, impulse)), motion_params.max_speed);
    motion.speed = length3(motion.velocity);
    motion.desired = in->desired;
    motion.desired.z = lanes_where(words_have(in->flags, JOSTLE_AGENT_FLYING), in->desired.z);
    motion.desired = limit3(motion.desired, motion_params.max_speed);
    motion.steering = lanes_where(dynamic, in->max_acceleration * params->h);
    if (crowd->has.steering_limits) {
        struct initial_motion limited = {
            .desired = motion.desired, .steering = motion.steering, .traits = motion.traits};
        limit_steering(crowd, &limited);
        motion.desired = limited.desired;
        motion.steering = limited.steering;
    }

    const lanes substeps = lanes_splat((float)params->substeps);
    const lanes steered = lanes_min(lanes_abs(motion.steering) * substeps,
                                    lanes_max_zero(length3(motion.desired) - motion.speed));
    const lanes fastest = motion.speed + steered + lanes_abs(motion_params.gravity_per_substep) * substeps;
    motion.travel =
        lanes_min(fastest, motion_params.max_speed) * params->dt + contact_margin(params, in->radius);
    return motion;
}

/* ---- Validating, before the sort ----
 *
 * The solver uses only these copies of the game's agent and handoff records. */

/* This many agents are copied before any is checked, since a SIMD load of freshly stored data stalls. */
enum { RUN_AGENTS = 4 * GROUP_SLOTS };

/* Local copies, which the compiler can keep in registers because no store can alias them. */
struct validate_context {
    struct crowd *crowd;
    struct step_params params;
    const jostle_agent *agents;
    const jostle_handoff *handoffs;
    uint64_t *ids;
    struct footprints inputs;
};

/* Copies one agent, and checks its 64-bit fields (id and position). Returns all ones if they are valid. */
INLINE uint32_t stage_agent(const struct validate_context *context, uint32_t index,
                            struct staged_agent *staged) {
    struct crowd *crowd = context->crowd;
    const struct step_params *params = &context->params;
    memcpy(&staged->agent, &context->agents[index], sizeof staged->agent);
    memcpy(&staged->handoff, &context->handoffs[index], sizeof staged->handoff);
    compiler_barrier();
    if (RARELY(is_ghost(staged))) {
        freeze_ghost(staged);
        raise_flag(&crowd->flags.has_ghosts);
    }

    const double *position = staged->agent.position;
    const double edge = MAX_COORDINATE_M * (double)params->metre;
    context->ids[index] = staged->agent.id;
    if (RARELY(!(fabs(position[0]) <= edge && fabs(position[1]) <= edge && fabs(position[2]) <= edge)))
        return 0;
    context->inputs.x[index] = to_coarse(to_fixed(params, position[0]));
    context->inputs.y[index] = to_coarse(to_fixed(params, position[params->y_axis]));
    return staged->agent.id != 0 ? UINT32_MAX : 0;
}

INLINE words components_within(lanes3 vector, lanes max) {
    return lanes_less_equal(lanes_abs(vector.x), max) & lanes_less_equal(lanes_abs(vector.y), max) &
           lanes_less_equal(lanes_abs(vector.z), max);
}

INLINE words are_valid(const struct crowd *crowd, const struct input_block *in) {
    const float metre = crowd->params.metre, edge = (float)MAX_COORDINATE_M * metre;
    const float top_speed = crowd->params.top_speed;
    const lanes speed = lanes_splat(MAX_INPUT_SPEED * metre);
    return words_lack(in->flags, ~(uint32_t)KNOWN_AGENT_FLAGS) &
           words_less(in->profile, words_splat(crowd->profile_count)) &
           lanes_within(in->radius, MIN_RADIUS_M * metre, MAX_RADIUS_M * metre) &
           lanes_within(in->height, 0.0f, MAX_HEIGHT_M * metre) &
           lanes_within(in->mass, MIN_MASS_KG, MAX_MASS_KG) &
           lanes_within(in->max_acceleration, 0.0f, MAX_ACCELERATION * metre) &
           components_within(in->velocity, speed) & components_within(in->desired, speed) &
           components_within(in->impulse, speed * in->mass) &
           (words_lack(in->flags, JOSTLE_AGENT_OWN_FLOOR) | lanes_within(in->floor_height, -edge, edge)) &
           (words_lack(in->flags, JOSTLE_AGENT_KINEMATIC) |
            lanes_within(dot3(in->velocity, in->velocity), 0.0f, top_speed * top_speed));
}

/* Checks `count` agents that have been staged, and returns their reaches. `indices` is as for load_inputs. */
INLINE lanes check_block(const struct validate_context *context, const struct staged_agent *staged,
                         const uint32_t *indices, const uint32_t *scalar_valid, uint32_t count) {
    const struct crowd *crowd = context->crowd;
    struct input_block in = load_inputs(&context->params, staged, indices);
    const words valid = words_load(scalar_valid) & are_valid(crowd, &in);
    in.profile &= valid;
    if (mask_bits(words_have(in.flags, JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_HOLDS)) & first_lanes(count))
        raise_flag(&context->crowd->flags.has_immovable);
    const lanes reach = reach_of(&context->params, in.radius, initial_motion_of(crowd, &in).travel);
    return lanes_select(words_have(in.flags, JOSTLE_AGENT_DISABLED), lanes_splat(REACH_DISABLED),
                        lanes_select(valid, reach, lanes_splat(REACH_REJECTED)));
}

INLINE void add_impulses_and_orders(struct crowd *crowd, uint32_t first, uint32_t count,
                                    uint32_t *scalar_valid) {
    if (crowd->frame.counts.pushes + crowd->frame.counts.blasts > 0)
        impulses_apply(crowd, &crowd->input.staged[first], count);
    if (crowd->has.orders) orders_stage(crowd, first, count, scalar_valid);
}

INLINE void validate_run(const struct validate_context *context, uint32_t first, uint32_t count) {
    struct staged_agent *staged = &context->crowd->input.staged[first];
    uint32_t scalar_valid[RUN_AGENTS] = {0};
    for (uint32_t i = 0; i < count; i++) scalar_valid[i] = stage_agent(context, first + i, &staged[i]);
    add_impulses_and_orders(context->crowd, first, count, scalar_valid);

    for (uint32_t i = 0; i < count; i += LANE_COUNT) {
        /* The copy is bound by memory latency, so prefetch the next runs while checking this one. */
        prefetch_lines(&context->agents[first + i + 2 * RUN_AGENTS], LANE_COUNT * sizeof(jostle_agent));
        prefetch_lines(&context->handoffs[first + i + 2 * RUN_AGENTS], LANE_COUNT * sizeof(jostle_handoff));
        for (size_t offset = 0; offset < LANE_COUNT * sizeof *staged; offset += 64)
            PREFETCH_TO_WRITE((char *)&staged[i + RUN_AGENTS] + offset);
        lanes_store(&context->inputs.reach[first + i],
                    check_block(context, &staged[i], NULL, &scalar_valid[i], count - i));
    }
}

INLINE struct validate_context validate_context_of(struct crowd *crowd) {
    return (struct validate_context){crowd,
                                     crowd->params,
                                     crowd->frame.agents,
                                     crowd->frame.handoffs,
                                     crowd->input.ids,
                                     crowd->input.footprints};
}

void LANES_NAME(validate_chunk)(struct crowd *crowd, uint32_t task) {
    const struct validate_context context = validate_context_of(crowd);
    const uint32_t end = chunk_end(crowd, task);
    for (uint32_t first = chunk_first(crowd, task); first < end; first += RUN_AGENTS)
        validate_run(&context, first, min_u32(end - first, RUN_AGENTS));
}

/* Returns whether any of them has a new id, or has been enabled or disabled. */
INLINE bool validate_listed(const struct validate_context *context, const uint32_t *listed, uint32_t count) {
    struct crowd *crowd = context->crowd;
    uint32_t indices[RUN_AGENTS], scalar_valid[RUN_AGENTS] = {0};
    bool has_new_ids = false;
    for (uint32_t i = 0; i < RUN_AGENTS; i++) indices[i] = i < count ? listed[i] : crowd->frame.counts.agents;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t last_id = context->ids[indices[i]];
        scalar_valid[i] = stage_agent(context, indices[i], &crowd->input.staged[indices[i]]);
        has_new_ids |= context->ids[indices[i]] != last_id;
        add_impulses_and_orders(crowd, indices[i], 1, &scalar_valid[i]);
    }
    for (uint32_t first = 0; first < count; first += LANE_COUNT) {
        const lanes reaches =
            check_block(context, crowd->input.staged, &indices[first], &scalar_valid[first], count - first);
        for (uint32_t i = first; i < min_u32(first + LANE_COUNT, count); i++) {
            float *reach = &context->inputs.reach[indices[i]];
            has_new_ids |= (*reach == REACH_DISABLED) != (float_in(&reaches, i - first) == REACH_DISABLED);
            *reach = float_in(&reaches, i - first);
        }
    }
    return has_new_ids;
}

void LANES_NAME(validate_changed)(struct crowd *crowd, uint32_t task) {
    const struct validate_context context = validate_context_of(crowd);
    const struct index_list *changed = resting_awake(crowd, task);
    for (uint32_t first = 0; first < changed->count; first += RUN_AGENTS)
        if (validate_listed(&context, changed->indices + first, min_u32(changed->count - first, RUN_AGENTS)))
            raise_flag(&crowd->rest.has_new_ids);
}

/* ---- Measuring, before the sort ---- */

struct lane_grid_stats {
    words low[2], high[2];
    lanes max_reach;
    words rejected_count;
};

static void merge_lanes(const struct lane_grid_stats *sums, struct chunk *chunk) {
    int32_t low[2][LANE_COUNT], high[2][LANE_COUNT];
    float max_reach[LANE_COUNT];
    memcpy(low, sums->low, sizeof low);
    memcpy(high, sums->high, sizeof high);
    lanes_store(max_reach, sums->max_reach);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        grid_stats_include(&chunk->stats, (int32_t[2]){low[0][lane], low[1][lane]},
                           (int32_t[2]){high[0][lane], high[1][lane]}, max_reach[lane]);
    chunk->rejected_count = words_sum(sums->rejected_count);
}

void LANES_NAME(measure_chunk)(struct crowd *crowd, uint32_t task) {
    const struct footprints inputs = crowd->input.footprints;
    const uint32_t first = chunk_first(crowd, task), end = chunk_end(crowd, task);
    const words min = words_splat((uint32_t)INT32_MIN), max = words_splat(INT32_MAX);
    struct lane_grid_stats sums = {.low = {max, max}, .high = {min, min}};
    for (uint32_t i = first; i < end; i += LANE_COUNT) {
        const words live = words_less(words_counting() + i, words_splat(end));
        const lanes reach = lanes_where(live, lanes_load(&inputs.reach[i]));
        const words accepted = lanes_over(reach, REACH_DISABLED), x = words_load(&inputs.x[i]),
                    y = words_load(&inputs.y[i]);
        sums.low[0] = words_select(accepted, words_min(x, sums.low[0]), sums.low[0]);
        sums.low[1] = words_select(accepted, words_min(y, sums.low[1]), sums.low[1]);
        sums.high[0] = words_select(accepted, words_max(x, sums.high[0]), sums.high[0]);
        sums.high[1] = words_select(accepted, words_max(y, sums.high[1]), sums.high[1]);
        sums.max_reach = lanes_max(sums.max_reach, reach);
        sums.rejected_count -= lanes_equal(reach, lanes_splat(REACH_REJECTED));
    }
    struct chunk chunk = {.rejected_count = 0};
    grid_stats_clear(&chunk.stats);
    merge_lanes(&sums, &chunk);
    for (uint32_t i = first; i < end; i++)
        if (inputs.reach[i] > REACH_DISABLED) chunk.stats.bin_counts[reach_bin(inputs.reach[i])]++;
    crowd->input.chunks[task] = chunk;
}

/* ---- Loading, after the sort ---- */

enum { PREFETCH_SLOTS = 48 };

/* The positions of a block's feet, and the floor's height relative to them. */
struct block_positions {
    uint32_t fixed[3][LANE_COUNT];
    int32_t coarse[3][LANE_COUNT];
    float floor[LANE_COUNT];
    uint32_t snapped[LANE_COUNT]; /* all ones if snap_to_floor has moved the agent */
};

/* Returns the starting height. An agent under the floor is lifted, and a walker follows a small step down. */
static double snap_to_floor(const struct crowd *crowd, const jostle_agent *agent, double floor,
                            float rising) {
    const double z = agent->position[crowd->params.z_axis];
    const struct profile_params *profile = &crowd->profiles[agent->profile];
    if (agent->flags & JOSTLE_AGENT_KINEMATIC) return z;
    const bool follows = (agent->carry & CARRY_ON_FLOOR) && !(agent->flags & JOSTLE_AGENT_FLYING) &&
                         rising <= 0.0f && profile->motion.gravity_per_substep > 0.0f;
    return z < floor || (follows && z - floor <= (double)profile->body.step_height) ? floor : z;
}

INLINE void copy_feet(const struct crowd *crowd, uint32_t slot, const uint32_t *indices) {
    const size_t y_axis = crowd->params.y_axis, z_axis = crowd->params.z_axis;
    const struct staged_agent *staged = crowd->input.staged;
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

/* The loops over all lanes are written so that the compiler can vectorise them for doubles. */
INLINE void find_positions(const struct crowd *crowd, uint32_t slot, const uint32_t *indices, lanes floor,
                           lanes rising, struct block_positions *restrict positions) {
    double *z = START(crowd, slot, feet[2]);
    float floors[LANE_COUNT], risings[LANE_COUNT];
    uint32_t off_floor[LANE_COUNT];
    lanes_store(floors, floor);
    lanes_store(risings, rising);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        off_floor[lane] =
            (z[lane] != (double)floors[lane]) & (z[lane] - (double)floors[lane] < -0.5 * NO_FLOOR);
    words_store(positions->snapped, words_splat(0));
    FOR_EACH_BIT (lane, mask_bits(0U - words_load(off_floor))) {
        const double given = z[lane];
        z[lane] =
            snap_to_floor(crowd, &crowd->input.staged[indices[lane]].agent, floors[lane], risings[lane]);
        positions->snapped[lane] = z[lane] != given ? UINT32_MAX : 0;
    }
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        positions->floor[lane] = (float)((double)floors[lane] - z[lane]);
    for (uint32_t axis = 0; axis < 3; axis++) {
        const double *feet = START(crowd, slot, feet[axis]);
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
            const int64_t fixed = to_fixed(&crowd->params, feet[lane]);
            positions->fixed[axis][lane] = (uint32_t)fixed;
            positions->coarse[axis][lane] = to_coarse(fixed);
        }
    }
}

INLINE words to_coarse_lanes(const struct step_params *params, lanes length) {
    return lanes_truncate(length * params->coarse_per_unit);
}

/* Stores the height bounds, layers and masks with which the broad phase filters and classifies pairs. */
INLINE void fill_pair_filters(const struct crowd *crowd, uint32_t slot, const struct bodies *bodies,
                              words lower, lanes travel, words simple, words flags,
                              const struct body_params *body) {
    const struct step_params *params = &crowd->params;
    const words upper = lower + to_coarse_lanes(params, bodies->spine);
    const words margin = lanes_truncate(reach_of(params, lanes_zero(), travel)) + 2U;
    const words radius = to_coarse_lanes(params, bodies->radius) + 1U;
    const lanes pair_filter[4] = {
        words_as_lanes(words_select(simple, lower + margin, words_splat(INT32_MAX))),
        words_as_lanes(((upper - margin - (uint32_t)FILTER_FLAGS) & ~(uint32_t)FILTER_FLAGS) | flags),
        words_as_lanes(body->layer), words_as_lanes(body->mask)};
    const lanes extent[2] = {words_as_lanes(lower - radius - margin),
                             words_as_lanes(upper + radius + margin)};
    rows_store4(&crowd->broad.pair_filters[slot], pair_filter);
    rows_store2(&crowd->broad.extents[slot], extent);
}

/* Returns the lanes' FILTER_* flags. */
INLINE words fill_materials(const struct crowd *crowd, uint32_t slot, const struct bodies *bodies,
                            const struct surface *surface, words team, words movable) {
    const lanes softness = lanes_where(words_have(team, UINT32_MAX), surface->ally_softness);
    const words passes_allies = lanes_equal(softness, lanes_one());
    if (!crowd->has.materials) return passes_allies & FILTER_PASSES_ALLIES;
    const words team_softness = team << TRAIT_TEAM_SHIFT | lanes_truncate(softness * (1.0f / SOFTNESS_STEP));
    rows_store4(&crowd->slots.materials[slot],
                (lanes[4]){bodies->radius, bodies->mass, surface->friction, words_as_lanes(team_softness)});
    const words has_material =
        ~movable | lanes_over(surface->friction, 0.0f) | (lanes_over(softness, 0.0f) & ~passes_allies);
    return (has_material & FILTER_HAS_MATERIAL) | (passes_allies & FILTER_PASSES_ALLIES);
}

/* Returns the low half of flags_and_carry. An idle agent that avoids is ledge-bound, so that it cannot be
 * shouldered off by those it gives way to. PASS_ORDERS has already flagged the agents that follow a route. */
INLINE words start_flags(const struct crowd *crowd, const struct input_block *in,
                         const struct initial_motion *motion, const struct surface *surface) {
    if (!crowd->has.ledges) return in->flags;
    const words is_idle = lanes_under(length_of(true, motion->desired), IDLE_SPEED * crowd->params.metre);
    return in->flags | ((surface->stays_on_ground | (surface->avoids & is_idle)) & START_LEDGE_BOUND);
}

/* Updates CARRY_KNOCKED_BACK. An impulse sets it, and it stays set while the agent exceeds its desired
 * velocity along its direction of motion: dot(v, v - desired) / |v| > takeoff_speed. */
INLINE words start_carry(const struct crowd *crowd, const struct input_block *in,
                         const struct initial_motion *motion, words flags) {
    const words rest = in->carry & ~(uint32_t)CARRY_KNOCKED_BACK;
    if (!crowd->has.ledges) return rest;
    const words had_impulse =
        words_have(in->carry, CARRY_KNOCKED_BACK) | lanes_over(dot_of(true, in->impulse, in->impulse), 0.0f);
    const lanes excess = dot_of(true, motion->velocity, sub3(motion->velocity, motion->desired));
    const words knocked_back =
        words_have(flags, START_LEDGE_BOUND) & had_impulse &
        lanes_less(length_of(true, motion->velocity) * crowd->params.takeoff_speed, excess);
    return rest | (knocked_back & CARRY_KNOCKED_BACK);
}

INLINE void store_start_flags(const struct crowd *crowd, uint32_t slot, const uint32_t *indices,
                              const struct input_block *in, const struct initial_motion *motion, words flags,
                              words snapped) {
    const words carry = start_carry(crowd, in, motion, flags);
    flags |= is_zero3(in->velocity) & ~snapped & words_equal(carry, in->carry) & START_MOTIONLESS;
    if (crowd->has.resting) {
        lanes keys[2];
        rows_load2(rows_at(crowd->rest.keys, indices, sizeof *crowd->rest.keys), keys);
        flags |= words_have(lanes_bits(keys[0]), REST_UNCHANGED) & START_WAS_RESTING;
        words_store(&crowd->slots.activity[slot],
                    ~(is_zero3(motion->velocity) & is_zero3(in->desired) & is_zero3(in->impulse)));
    }
    words_store(START(crowd, slot, flags_and_carry), flags | carry << START_CARRY_SHIFT);
}

/* Fills every per-slot array for one block. `indices` locates its agents among the staged records. */
INLINE void load_slots(const struct crowd *crowd, uint32_t slot, const uint32_t *indices) {
    const struct step_params *params = &crowd->params;
    const struct input_block in = load_inputs(params, crowd->input.staged, indices);
    const struct initial_motion motion = initial_motion_of(crowd, &in);
    const struct surface surface = load_surface(crowd, motion.traits);
    const struct body_params body = load_body_params(crowd, motion.traits);
    struct block_positions positions;
    const lanes floor = lanes_select(words_have(in.flags, JOSTLE_AGENT_OWN_FLOOR), in.floor_height,
                                     lanes_splat(params->has_floor ? 0.0f : NO_FLOOR));
    find_positions(crowd, slot, indices, floor, motion.velocity.z, &positions);
    words_store(&crowd->broad.footprints.x[slot], words_load(positions.coarse[0]));
    words_store(&crowd->broad.footprints.y[slot], words_load(positions.coarse[1]));
    lanes_store(START(crowd, slot, radius), in.radius);
    lanes_store(START(crowd, slot, mass), in.mass);
    store_start_flags(crowd, slot, indices, &in, &motion, start_flags(crowd, &in, &motion, &surface),
                      words_load(positions.snapped));

    const words dynamic = words_lack(in.flags, JOSTLE_AGENT_KINEMATIC),
                movable = words_lack(in.flags, JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_HOLDS);
    const lanes resistance = lanes_select(words_have(in.flags, START_SHOULDERS),
                                          body.push_resistance * SHOULDER_RESISTANCE, body.push_resistance);
    const struct bodies bodies = {
        .x = words_load(positions.fixed[0]),
        .y = words_load(positions.fixed[1]),
        .z = words_load(positions.fixed[2]) + lanes_truncate(in.radius * params->per_fixed),
        .velocity = motion.velocity,
        .radius = in.radius * (1.0f - words_int_to_float(dynamic & (in.carry >> CARRY_COMPRESSION_SHIFT)) *
                                          COMPRESSION_STEP),
        .mass = lanes_select(movable, in.mass * resistance, lanes_splat(KINEMATIC_MASS)),
        .spine = lanes_max_zero(in.height - 2.0f * in.radius),
    };
    store_planar(&crowd->slots, slot, 0, &bodies);
    store_vertical(&crowd->slots, slot, 0, &bodies);
    store_vertical(&crowd->slots, slot, 1, &bodies);
    rows_store2(&crowd->slots.radius_mass[slot], (lanes[2]){bodies.radius, bodies.mass});
    const words filter_flags = fill_materials(crowd, slot, &bodies, &surface, in.team, movable);
    const words traits =
        motion.traits |
        ((words_have(filter_flags, FILTER_HAS_MATERIAL) | surface.wants_events | surface.stacks) &
         TRAIT_NEEDS_FULL_TEST) |
        (~movable & TRAIT_IMMOVABLE) | (surface.wants_events & TRAIT_EVENTS);
    rows_store2(&crowd->slots.spine_traits[slot], (lanes[2]){bodies.spine, words_as_lanes(traits)});

    const words simple = is_slow(params, motion.speed, bodies.radius);
    const words walks =
        words_lack(in.flags, JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_FLYING) &
        ~lanes_under(load_motion_params(crowd, motion.traits, true).gravity_per_substep, 0.0f);
    const words rests = walks & lanes_equal(motion.velocity.z, lanes_zero()) &
                        lanes_equal(lanes_load(positions.floor), lanes_zero());
    const words lower = words_load(positions.coarse[2]) + to_coarse_lanes(params, in.radius);
    fill_pair_filters(crowd, slot, &bodies, lower, motion.travel, simple, filter_flags, &body);
    lanes_store(&crowd->broad.footprints.reach[slot], reach_of(params, in.radius, motion.travel));

    store3(STATE3(crowd, slot, moved), zero3());
    store3(STATE3(crowd, slot, desired), motion.desired);
    lanes_store(STATE(crowd, slot, summed_load), lanes_zero());
    words_store(STATE(crowd, slot, status),
                (simple & STATUS_SLOW) | (walks & STATUS_WALKER) | (rests & STATUS_HEIGHT_UNCHANGED));
    lanes_store(STATE(crowd, slot, steering), motion.steering);
    lanes_store(STATE(crowd, slot, floor), lanes_load(positions.floor));
    lanes_store(STATE(crowd, slot, travel), motion.travel);
    lanes_store(STATE(crowd, slot, mass_scale), lanes_at_most(bodies.mass / in.mass, 1e38f));
}

static struct filter_summary summarise_filters(const struct crowd *crowd, const struct batch *batch) {
    const struct filter_summary empty = EMPTY_FILTER_SUMMARY;
    words lower = words_splat((uint32_t)empty.lower_at_most),
          upper = words_splat((uint32_t)empty.upper_at_least), layer = words_splat(empty.layer), mask = layer,
          flags = layer, any_flags = words_splat(0);
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot += LANE_COUNT) {
        const words live = words_less(words_counting() + slot, words_splat(batch->end_slot));
        lanes row[4];
        LOAD_ROWS4(&crowd->broad.pair_filters[slot], NULL, row);
        lower = words_select(live, words_max(lower, lanes_bits(row[0])), lower);
        upper = words_select(live, words_min(upper, lanes_bits(row[1])), upper);
        layer &= lanes_bits(row[2]) | ~live;
        mask &= lanes_bits(row[3]) | ~live;
        flags &= lanes_bits(row[1]) | ~live;
        any_flags |= lanes_bits(row[1]) & live & (uint32_t)FILTER_FLAGS;
    }
    struct filter_summary all = empty;
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        filter_summary_include(
            &all, &(struct filter_summary){(int32_t)word_in(&lower, lane), (int32_t)word_in(&upper, lane),
                                           word_in(&layer, lane), word_in(&mask, lane), word_in(&flags, lane),
                                           word_in(&any_flags, lane)});
    return all;
}

void LANES_NAME(load_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    const struct tier *tier = &crowd->broad.grid.tiers[batch->tier];
    const uint32_t first = batch->first_slot, count = batch->end_slot - first;
    /* Prefetching continues into the next batch, which is likely to be this thread's next task. */
    const uint32_t in_tier = tier->first_slot + tier->count - first;
    const uint32_t known = min_u32(in_tier, TASK_SLOTS + PREFETCH_SLOTS);
    uint32_t indices[TASK_SLOTS + GROUP_SLOTS + PREFETCH_SLOTS];
    for (uint32_t i = 0; i < TASK_SLOTS + GROUP_SLOTS + PREFETCH_SLOTS; i++)
        indices[i] = i < known ? crowd->slots.entries[first + i].index : crowd->frame.counts.agents;
    memset((void *)&crowd->broad.extra_reaches[first], 0, count * sizeof *crowd->broad.extra_reaches);

    for (uint32_t i = 0; i < count; i += LANE_COUNT) {
        prefetch_lines(&crowd->slots.entries[first + TASK_SLOTS + PREFETCH_SLOTS + i],
                       sizeof(struct sort_entry[LANE_COUNT]));
        copy_feet(crowd, first + i, &indices[i]);
        load_slots(crowd, first + i, &indices[i]);
    }
    batch->filters = summarise_filters(crowd, batch);
}
