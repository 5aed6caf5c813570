/* Follows each agent's plan (plan.h) from frame to frame, decides when it must plan again, and turns the plan
 * into a desired velocity. */
#include "daemon/engine/navigation/orders.h"

#include "daemon/engine/navigation/navigation.h"
#include "daemon/engine/navigation/plan.h"
#include "daemon/engine/physics/math/state_hash.h"
#include "daemon/engine/physics/resting/resting.h"
#include "shm/validate/records.h"

enum { TASK_AGENTS = 1024, PREFETCH_ORDERS = 64 };

/* An agent plans again after this fraction of the time to its waypoint, and at the latest after
 * the interval. */
#define REPLAN_SHARE 0.5
#define MAX_REPLAN_INTERVAL_S 2.0
#define CROWDED_REPLAN_INTERVAL_S 0.3 /* at rest at a goal that is one of several */

/* A goal's move makes an agent plan again once it exceeds about this fraction of the distance to it. */
#define GOAL_MOVE_SHARE 0.125

#define CHECK_LATER_CELLS 800.0
enum { CHECK_TURN_FRAMES = 4 };

#define DETOUR_S 0.6f

/* At a sharp turn beside a drop, an agent goes slowly enough to stop within this distance. */
#define TURN_RADII 0.25f

#define BRAKING_SHARE 0.5f /* of max_acceleration, when it slows down for the end of its route */

/* While its goal keeps moving this far between plans, an agent does not settle, so the crowd flows evenly
 * around it. */
#define NEW_END_RADII 0.45

/* A settled agent is reported as arrived once it is this slow, or else after the time that `stall`
 * can count. */
#define STOPPED_SPEED 0.1f

/* ---- Staging */

static const struct goal_group *goals_of(const struct crowd *crowd, uint32_t index, uint32_t id) {
    const struct goal_set *goals = &crowd->navigation->goals;
    return goal_group_find(goals, goal_group_key(goals, member_of_agent(goals, index), id));
}

static bool is_in_range(const jostle_order *order, float metre) {
    const float max_offset = MAX_ORDER_OFFSET_M * metre;
    return order->speed >= 0.0f && order->speed <= MAX_SPEED * metre &&
           fabsf(order->offset[0]) <= max_offset && fabsf(order->offset[1]) <= max_offset;
}

/* Returns NULL if the order is invalid. */
static const struct goal_group *valid_goals_of(const struct crowd *crowd, uint32_t index,
                                               const jostle_order *order) {
    const struct goal_group *goals = goals_of(crowd, index, order->goal);
    return goals && goals->count <= MAX_GOALS_PER_ID && is_in_range(order, crowd->params.metre) ? goals
                                                                                                : NULL;
}

void orders_stage(struct crowd *crowd, uint32_t first, uint32_t count, uint32_t *valid) {
    for (uint32_t i = first; i < first + count; i++) {
        struct staged_order *staged = &crowd->navigation->orders[i];
        struct staged_agent *agent = &crowd->input.staged[i];
        PREFETCH(&crowd->frame.orders[i] + PREFETCH_ORDERS);
        PREFETCH_TO_WRITE(staged + PREFETCH_ORDERS);
        *staged =
            (struct staged_order){.order = crowd->frame.orders[i], .id_hash = agent->agent.id * GOLDEN_GAMMA};
        compiler_barrier();
        if (staged->order.goal == 0 || is_ghost(agent)) continue;
        const struct goal_group *goals = valid_goals_of(crowd, i, &staged->order);
        if (!goals) {
            valid[i - first] = 0;
            continue;
        }
        if (!(agent->agent.flags & JOSTLE_AGENT_KINEMATIC)) staged->goals = goals;
        agent->handoff.desired_velocity[0] = staged->order.speed;
        agent->handoff.desired_velocity[1] = agent->handoff.desired_velocity[2] = 0.0f;
    }
}

enum kept_order orders_keep(struct crowd *crowd, uint32_t index) {
    struct staged_order *staged = &crowd->navigation->orders[index];
    PREFETCH(&crowd->frame.orders[index] + PREFETCH_ORDERS);
    PREFETCH_TO_WRITE(staged + PREFETCH_ORDERS);
    const jostle_order order = crowd->frame.orders[index], last = staged->order;
    compiler_barrier();
    staged->order = order;
    if (order.goal == 0 || last.goal == 0) return order.goal == last.goal ? ORDER_KEPT_NONE : ORDER_CHANGED;
    staged->goals = valid_goals_of(crowd, index, &order);
    staged->is_place_hidden = false;
    const bool is_kinematic = crowd->input.staged[index].agent.flags & JOSTLE_AGENT_KINEMATIC;
    return staged->goals && !is_kinematic && float_bits(order.speed) == float_bits(last.speed)
               ? ORDER_KEPT_GOAL
               : ORDER_CHANGED;
}

void orders_describe(const struct crowd *crowd, uint32_t index, struct agent_records *records) {
    records->order = crowd->navigation->orders[index].order;
    const struct goal_group *goals = goals_of(crowd, index, records->order.goal);
    records->goal_count = goals ? goals->count : 0;
}

/* ---- Keeping the plan up to date. Most agents need only the inlined functions in most frames. */

struct follower {
    struct crowd *crowd;
    struct staged_agent *staged;
    const jostle_order *order;
    bool *is_place_hidden;
    const struct goal_group *goals;
    dvec3 position, place; /* the place is the goals' centre plus the offset */
    double cell, per_cell;
    uint32_t random; /* constant for each agent */
    float speed;     /* the order's, within the profile's limit */
};

INLINE vec3 way_ahead(const struct follower *follower, union order_memory memory) {
    const dvec3 to_waypoint =
        dvec_scale(waypoint_offset(memory, follower->position.x * follower->per_cell + ORIGIN_IN_CELLS,
                                   follower->position.y * follower->per_cell + ORIGIN_IN_CELLS),
                   follower->cell);
    return vec_planar(dvec_rounded(
        memory.mode == ORDER_TO_GOAL ? dvec_sub(follower->place, follower->position) : to_waypoint));
}

/* Hashes the cube of a grid that the place is in. The grid is coarser at a distance, and each agent's is
 * shifted, so that a moving goal does not make a whole army plan in the same frame. */
INLINE uint64_t hash_goal_cube(const struct follower *follower) {
    const dvec3 offset = dvec_sub(follower->place, follower->position);
    const double width = dmax(dmax(fabs(offset.x), fabs(offset.y)) * GOAL_MOVE_SHARE, follower->cell);
    const uint64_t inverse_bits = (UINT64_C(0x7fe) << 52) - (double_bits(width) & UINT64_C(0x7ff) << 52);
    double per_width; /* rounded to a power of two */
    memcpy(&per_width, &inverse_bits, sizeof per_width);
    const double shift = 0x1p32 + (follower->random & 0xff) / 256.0; /* also makes the coordinates positive */
    const int64_t cube[3] = {(int64_t)(follower->place.x * per_width + shift),
                             (int64_t)(follower->place.y * per_width + shift),
                             (int64_t)(follower->place.z * per_width + shift)};
    return mix64(((uint64_t)cube[0] << 40) + ((uint64_t)cube[1] << 20) + (uint64_t)cube[2] +
                 double_bits(follower->cell));
}

/* An agent that sees its goal can tell without a plan when it has come within the radius, or left it. */
INLINE bool has_crossed_radius(const struct follower *follower, union order_memory memory) {
    const double own = follower->staged->agent.radius, given = follower->goals->max_radius;
    const double limit =
        arrival_radius(given, own, follower->cell) + (memory.is_at_end ? ARRIVAL_HYSTERESIS * own : 0.0);
    const dvec3 offset = dvec_sub(follower->place, follower->position);
    return follower->goals->count > 1 ||
           (offset.x * offset.x + offset.y * offset.y <= limit * limit) != memory.is_at_end;
}

static uint32_t replan_frames(const struct follower *follower, union order_memory memory, double to_end,
                              bool is_first) {
    const struct step_params *params = &follower->crowd->params;
    if (follower->staged->agent.velocity[params->z_axis] != 0.0f &&
        !(follower->staged->agent.carry & CARRY_GROUNDED))
        return 0;
    const double distance = dmin(vec_length(way_ahead(follower, memory)),
                                 memory.mode == ORDER_TO_GOAL ? INFINITY : to_end),
                 speed = dmax(follower->speed, 1e-9);
    double interval_s =
        follower->goals->count > 1 && to_end < INFINITY ? CROWDED_REPLAN_INTERVAL_S : MAX_REPLAN_INTERVAL_S;
    /* The timer also counts a stall, so it must not be too short for that. */
    if (!memory.is_settled && !memory.is_at_end)
        interval_s =
            dclamp(REPLAN_SHARE * distance / speed, memory.stall > 0 ? 2.0 * STALL_UNIT_S : 0.0, interval_s);
    /* This puts agents that got their orders together out of step, so that frames cost about the same. */
    const double chance = (double)(mix64(memory.bits + follower->random) & 0xff) / 256.0;
    return (uint32_t)(dmin(interval_s / (double)params->dt, MAX_TIMER) *
                      (1.0 - chance * (is_first ? 1.0 : 0.25)));
}

/* Plans again if that is due, or if the geometry has changed in a way that matters. Returns false if it must
 * wait for the cache. */
NEVER_INLINE static bool replan(const struct follower *follower, union order_memory *memory, bool is_due,
                                bool has_same_goal, uint64_t *work) {
    struct navigation *navigation = follower->crowd->navigation;
    const jostle_agent *agent = &follower->staged->agent;
    const struct traveller traveller = {&navigation->profiles[agent->profile],
                                        size_class_of(follower->crowd, agent),
                                        follower->position,
                                        {follower->order->offset[0], follower->order->offset[1], 0.0},
                                        agent->radius,
                                        agent->carry & CARRY_GROUNDED,
                                        is_stuck(*memory),
                                        has_same_goal,
                                        follower->goals,
                                        follower->is_place_hidden};
    const uint32_t frames_left = memory->timer / 2U; /* if the plan holds */
    const float ahead =
        follower->speed * follower->crowd->params.dt * (float)(frames_left + 1) + agent->radius;
    const enum plan_check check =
        is_due ? PLAN_OUTDATED : check_plan(&navigation->scheduler.cache, &traveller, *memory, ahead, work);
    double to_end = INFINITY;
    const bool is_first = memory->bits == 0;
    if (check == PLAN_UNKNOWN || (check == PLAN_OUTDATED && !plan_route(&navigation->scheduler.cache,
                                                                        &traveller, memory, &to_end, work)))
        return false;
    memory->timer =
        (check == PLAN_HOLDS ? frames_left : replan_frames(follower, *memory, to_end, is_first)) & MAX_TIMER;
    if (traveller.is_stuck) {
        memory->stall = 0;
        memory->timer = min_u32((uint32_t)(DETOUR_S / follower->crowd->params.dt), MAX_TIMER) & MAX_TIMER;
    }
    return true;
}

/* Whether an agent is no longer waiting behind the others for the same thing. Its waypoint shows how far the
 * goal moved. */
static bool has_new_end(const struct follower *follower, union order_memory before, union order_memory after,
                        bool has_goal_moved) {
    const double moved = planar_distance(
        waypoint_offset(before, 0.5 * after.waypoint_x, 0.5 * after.waypoint_y), (dvec3){0.0, 0.0, 0.0});
    return before.has_no_route != after.has_no_route ||
           (has_goal_moved &&
            moved * follower->cell > NEW_END_RADII * (double)follower->staged->agent.radius);
}

/* Agents that are very far from their goal take turns to check a change of geometry, which spreads the cost.
 */
INLINE bool may_check_later(const struct follower *follower, union order_memory memory) {
    return memory.timer % CHECK_TURN_FRAMES != 0 && !memory.has_no_route && follower->goals->count == 1 &&
           planar_distance(follower->place, follower->position) > CHECK_LATER_CELLS * follower->cell;
}

INLINE bool update_plan(const struct follower *follower, union order_memory *memory, uint64_t *work) {
    const uint32_t goal_stamp = (uint32_t)hash_goal_cube(follower) & GOAL_STAMP_MASK;
    const uint32_t geometry_stamp =
        (uint32_t)follower->crowd->navigation->scheduler.cache.geometry_hash & GEOMETRY_STAMP_MASK;
    const bool is_due = memory->timer == 0 || memory->goal_stamp != goal_stamp || is_stuck(*memory) ||
                        !(follower->staged->agent.carry & CARRY_GROUNDED) ||
                        (memory->mode == ORDER_TO_GOAL && has_crossed_radius(follower, *memory));
    if (!is_due && (memory->geometry_stamp == geometry_stamp || may_check_later(follower, *memory))) {
        memory->timer--;
        return true;
    }
    const struct follower copy = *follower; /* lets the usual path keep both in registers */
    union order_memory planned = *memory;
    if (!replan(&copy, &planned, is_due, memory->goal_stamp == goal_stamp && memory->bits != 0, work))
        return false;
    if (!sees_end(planned)) planned.setbacks = 0;
    if (!planned.is_at_end && has_new_end(&copy, *memory, planned, memory->goal_stamp != goal_stamp)) {
        settle(&planned, false);
        planned.setbacks = 0;
        if (sees_end(planned)) planned.stall = 0;
    }
    planned.goal_stamp = goal_stamp & GOAL_STAMP_MASK;
    planned.geometry_stamp = geometry_stamp & GEOMETRY_STAMP_MASK;
    *memory = planned;
    return true;
}

/* Returns the way straight to the place, in three dimensions. A flyer needs no plan. */
INLINE vec3 fly_to_goal(const struct follower *follower, union order_memory *memory) {
    const struct goal *goal = nearest_goal(follower->goals, follower->position);
    const dvec3 way = dvec_sub(
        dvec_add(goal->position, (dvec3){follower->order->offset[0], follower->order->offset[1], 0.0}),
        follower->position);
    const double own = follower->staged->agent.radius;
    memory->mode = ORDER_TO_GOAL;
    memory->has_no_route = false;
    memory->timer--;
    memory->is_at_end = dvec_length(way) <= arrival_radius(goal->radius, own, follower->cell) +
                                                (memory->is_at_end ? ARRIVAL_HYSTERESIS * own : 0.0);
    return dvec_rounded(way);
}

/* ---- Steering */

INLINE float desired_speed(const struct follower *follower, union order_memory memory, float distance) {
    const float speed = follower->speed, acceleration = follower->staged->handoff.max_acceleration;
    if (memory.is_settled) return 0.0f;
    if (memory.mode == ORDER_TO_CORNER) return speed;
    if (memory.mode == ORDER_TO_TURN)
        return minf(speed, sqrtf(2.0f * acceleration *
                                 (BRAKING_SHARE * distance + TURN_RADII * follower->staged->agent.radius)));
    return minf(minf(speed, distance / follower->crowd->params.dt),
                sqrtf(2.0f * BRAKING_SHARE * acceleration * distance));
}

INLINE uint32_t intent_flags(const struct follower *follower, union order_memory memory) {
    const uint64_t place =
        hash_word(hash_word(double_bits(follower->place.x), double_bits(follower->place.y) >> 1),
                  double_bits(follower->place.z) >> 2);
    return ((uint32_t)(place * GOLDEN_GAMMA >> 32) % INTENT_PLACE + 1) |
           (memory.is_settled ? INTENT_SETTLED : 0U) | (needs_blocker(memory) ? INTENT_NEEDS_BLOCKER : 0U) |
           (memory.shoulders ? INTENT_SHOULDERS : 0U) | (memory.is_confined ? INTENT_CONFINED : 0U);
}

INLINE uint32_t result_flags_of(union order_memory memory) {
    if (memory.has_no_route) return JOSTLE_RESULT_NO_ROUTE;
    return memory.is_settled && memory.stall == MAX_STALL ? JOSTLE_RESULT_ARRIVED : 0;
}

INLINE struct intent steer(const struct follower *follower, union order_memory *memory, vec3 way) {
    const struct step_params *params = &follower->crowd->params;
    jostle_agent *agent = &follower->staged->agent;
    const vec3 velocity = vec_from_game(params, agent->velocity);
    const float distance = vec_length(way), stopped = STOPPED_SPEED * params->metre;
    const vec3 heading = vec_scale(way, 1.0f / maxf(distance, TINY_LENGTH));
    if (memory->is_at_end) settle(memory, true);
    const float speed = desired_speed(follower, *memory, distance);
    count_stall(&follower->crowd->navigation->stall_clock, memory, vec_dot(velocity, heading), speed);
    if (memory->is_settled && vec_dot(velocity, velocity) < stopped * stopped) memory->stall = MAX_STALL;

    float *desired = follower->staged->handoff.desired_velocity;
    desired[0] = heading.x * speed;
    desired[params->y_axis] = heading.y * speed;
    desired[params->z_axis] = heading.z * speed;
    agent->flags =
        (uint16_t)((agent->flags & KNOWN_AGENT_FLAGS) | result_flags_of(*memory) |
                   (memory->shoulders ? START_SHOULDERS : 0U) | (memory->may_drop ? 0U : START_LEDGE_BOUND));
    return (struct intent){
        {heading.x, heading.y}, sees_end(*memory) ? distance : -distance, intent_flags(follower, *memory)};
}

/* Whether the order asks of a resting agent, and shows its neighbours, just what it did in the last frame. */
static bool stays_at_rest(const struct crowd *crowd, uint32_t index, const struct intent *intent,
                          uint32_t last_flags) {
    const struct staged_agent *staged = &crowd->input.staged[index];
    const float *desired = staged->handoff.desired_velocity;
    return desired[0] == 0.0f && desired[1] == 0.0f && desired[2] == 0.0f &&
           staged->agent.flags == last_flags &&
           memcmp((const char *)intent, (const char *)&crowd->steering.intents[index], sizeof *intent) == 0;
}

static bool follow_order(void *context, uint32_t index, uint64_t *work) {
    struct crowd *crowd = context;
    struct staged_order *staged = &crowd->navigation->orders[index];
    if (!staged->goals || crowd->input.footprints.reach[index] <= REACH_DISABLED) {
        staged->goals = NULL;
        crowd->steering.intents[index] = (struct intent){.flags = 0};
        return true;
    }
    const struct step_params *params = &crowd->params;
    const jostle_agent *agent = &crowd->input.staged[index].agent;
    const double cell = (double)cell_width_m(agent->radius / params->metre) * (double)params->metre;
    const struct follower follower = {
        crowd,
        &crowd->input.staged[index],
        &staged->order,
        &staged->is_place_hidden,
        staged->goals,
        {agent->position[0], agent->position[params->y_axis], agent->position[params->z_axis]},
        dvec_add(staged->goals->centre, (dvec3){staged->order.offset[0], staged->order.offset[1], 0.0}),
        cell,
        1.0 / cell,
        (uint32_t)(staged->id_hash >> 40),
        minf(staged->order.speed, crowd->profiles[agent->profile].max_steering_speed)};
    union order_memory memory = {staged->order.memory};
    const bool flies = agent->flags & JOSTLE_AGENT_FLYING;
    if (!flies && !update_plan(&follower, &memory, work)) return false;
    const vec3 way = flies ? fly_to_goal(&follower, &memory) : way_ahead(&follower, memory);
    const uint32_t last_flags = agent->flags;
    const struct intent intent = steer(&follower, &memory, way);
    if (resting_is_cached(crowd, index) && !stays_at_rest(crowd, index, &intent, last_flags))
        crowd->rest.keys[index] |= REST_NEW_INTENT;
    crowd->steering.intents[index] = intent;
    staged->has_new_flags =
        result_flags_of((union order_memory){staged->order.memory}) != result_flags_of(memory);
    staged->order.memory = memory.bits;
    return true;
}

uint32_t orders_plan_stage(struct crowd *crowd) {
    if (!crowd->has.orders) return 0;
    crowd->navigation->stall_clock = stall_clock_for(crowd->params.dt);
    return navigation_plan_stage(
        crowd, (struct route_items){crowd->frame.counts.agents, TASK_AGENTS, follow_order, crowd});
}

/* ---- After the pass */

void order_set_blocked(struct crowd *crowd, uint32_t index, enum blockage blockage) {
    crowd->navigation->orders[index].found_blockage = (uint8_t)blockage;
}

/* Returns the order's part of the frame's hash. */
static uint64_t finish_order(struct crowd *crowd, uint32_t index, struct staged_order *staged) {
    const union order_memory before = {staged->order.memory};
    if (!resting_is_cached(crowd, index)) staged->blockage = staged->found_blockage;
    const union order_memory after =
        needs_blocker(before) ? react_to_blockage(before, staged->blockage) : before;
    staged->order.memory = after.bits;
    const bool has_new_flags = staged->has_new_flags || result_flags_of(before) != result_flags_of(after);
    crowd->input.changes[index] |= CHANGE_OTHER | (has_new_flags ? CHANGE_MOVED : 0);
    return mix64(hash_word(staged->id_hash, after.bits));
}

void orders_write_chunk(struct crowd *crowd, uint32_t chunk) {
    uint64_t hash = 0;
    for (uint32_t i = chunk_first(crowd, chunk), end = chunk_end(crowd, chunk); i < end; i++) {
        struct staged_order *staged = &crowd->navigation->orders[i];
        if (staged->goals) hash += finish_order(crowd, i, staged);
        crowd->frame.next_orders[i] = staged->order;
    }
    atomic_fetch_add_explicit(&crowd->navigation->orders_hash, hash, memory_order_relaxed);
}
