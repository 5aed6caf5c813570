/* Follows each agent's plan (plan.h) from frame to frame, decides when it must plan again, and stops it on
 * arrival.
 *
 * An agent settles when it reaches the end of its route. It also settles when it is held up behind a blocker:
 * a settled agent with the same place, or anyone who stands on that place. It sets off again once neither
 * holds. */
#include "daemon/engine/navigation/orders.h"

#include "daemon/engine/navigation/navigation.h"
#include "daemon/engine/navigation/plan.h"
#include "daemon/engine/physics/math/state_hash.h"
#include "shm/validate/records.h"

enum { TASK_AGENTS = 1024 };

/* An agent plans again after this fraction of the time to its waypoint, and at the latest after the interval.
 */
#define REPLAN_SHARE 0.5
#define MAX_REPLAN_INTERVAL_S 1.0
#define CROWDED_REPLAN_INTERVAL_S 0.3 /* at rest at a goal that is one of several */

/* A goal's move makes an agent plan again once it exceeds about this fraction of the distance to it. */
#define GOAL_MOVE_SHARE 0.125

#define DETOUR_S 0.6f

/* At a sharp turn beside a drop, an agent goes slowly enough to stop within this distance. */
#define TURN_RADII 0.25f

#define BRAKING_SHARE 0.5f /* of max_acceleration, when it slows down for the end of its route */

/* An agent is held up while it gains on its waypoint at less than this fraction of its desired speed. */
#define STALL_SPEED_SHARE 0.1f
#define SETTLE_AFTER_S 0.8f
#define STUCK_AFTER_S (SETTLE_AFTER_S + 0.2f)

/* A settled agent is reported as arrived once it is this slow, or else after the time that `stall` can count.
 */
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

void orders_stage(struct crowd *crowd, uint32_t first, uint32_t count, uint32_t *valid) {
    for (uint32_t i = first; i < first + count; i++) {
        struct staged_order *staged = &crowd->navigation->orders[i];
        struct staged_agent *agent = &crowd->input.staged[i];
        *staged = (struct staged_order){crowd->frame.orders[i], NULL};
        compiler_barrier();
        if (staged->order.goal == 0 || is_ghost(agent)) continue;
        const struct goal_group *goals = goals_of(crowd, i, staged->order.goal);
        if (!goals || goals->count > MAX_GOALS_PER_ID || !is_in_range(&staged->order, crowd->params.metre)) {
            valid[i - first] = 0;
            continue;
        }
        if (!(agent->agent.flags & JOSTLE_AGENT_KINEMATIC)) staged->goals = goals;
        memcpy(agent->handoff.desired_velocity, (float[3]){staged->order.speed, 0.0f, 0.0f},
               sizeof agent->handoff.desired_velocity);
    }
}

void orders_describe(const struct crowd *crowd, uint32_t index, struct agent_records *records) {
    records->order = crowd->navigation->orders[index].order;
    const struct goal_group *goals = goals_of(crowd, index, records->order.goal);
    records->goal_count = goals ? goals->count : 0;
}

/* ---- One agent's frame */

struct follower {
    struct crowd *crowd;
    struct staged_agent *staged;
    const jostle_order *order;
    const struct goal_group *goals;
    dvec3 position, place; /* the place is the goals' centre plus the offset */
    double cell;
    union order_memory memory;
};

static bool is_stuck(const struct follower *follower) {
    return !follower->memory.is_settled && follower->memory.stall * STALL_UNIT_S >= STUCK_AFTER_S;
}

static struct traveller traveller_of(const struct follower *follower) {
    const jostle_agent *agent = &follower->staged->agent;
    return (struct traveller){&follower->crowd->navigation->profiles[agent->profile],
                              size_class_of(follower->crowd, agent),
                              follower->position,
                              {follower->order->offset[0], follower->order->offset[1], 0.0},
                              agent->radius,
                              agent->carry & CARRY_GROUNDED,
                              is_stuck(follower),
                              follower->goals};
}

static dvec3 way_ahead(const struct follower *follower) {
    if (follower->memory.mode == ORDER_TO_GOAL) return dvec_sub(follower->place, follower->position);
    const double per_cell = 1.0 / follower->cell;
    return dvec_scale(
        waypoint_offset(follower->memory, follower->position.x * per_cell, follower->position.y * per_cell),
        follower->cell);
}

static double planar_length(dvec3 a) { return sqrt(a.x * a.x + a.y * a.y); }

/* Hashes the square of a grid that the place is in. The grid is coarser at a distance, and each agent's is
 * shifted, so that a moving goal does not make a whole army plan in the same frame. */
static uint32_t goal_stamp(const struct follower *follower, uint64_t random) {
    const dvec3 offset = dvec_sub(follower->place, follower->position);
    const double distance = dmax(dmax(fabs(offset.x), fabs(offset.y)) * GOAL_MOVE_SHARE, follower->cell);
    const uint64_t inverse_bits = (UINT64_C(0x7fe) << 52) - (double_bits(distance) & UINT64_C(0x7ff) << 52);
    double per_width; /* one over the distance, rounded to a power of two */
    memcpy(&per_width, &inverse_bits, sizeof per_width);
    const double shift = (double)(random & 0xff) / 256.0;
    const uint64_t square = (uint64_t)(uint32_t)cell_of(follower->place.x * per_width + shift) << 32 |
                            (uint32_t)cell_of(follower->place.y * per_width + shift);
    const uint64_t storey = (uint64_t)cell_of(follower->place.z * per_width + shift);
    return (uint32_t)(mix64(hash_word(square, storey + double_bits(follower->cell))) >> 32) & GOAL_STAMP_MASK;
}

static uint32_t replan_frames(const struct follower *follower, double to_end, uint64_t random) {
    const struct step_params *params = &follower->crowd->params;
    if (follower->staged->agent.velocity[params->z_axis] != 0.0f &&
        !(follower->staged->agent.carry & CARRY_GROUNDED))
        return 0;
    const double distance = dmin(planar_length(way_ahead(follower)), to_end),
                 speed = dmax(follower->order->speed, 1e-9);
    double interval_s =
        follower->goals->count > 1 && to_end < INFINITY ? CROWDED_REPLAN_INTERVAL_S : MAX_REPLAN_INTERVAL_S;
    if (!follower->memory.is_settled && !follower->memory.is_at_end)
        interval_s = dclamp(REPLAN_SHARE * distance / speed,
                            follower->memory.stall > 0 ? 2.0 * STALL_UNIT_S : 0.0, interval_s);
    /* Agents that got their orders together drift out of step. */
    return (uint32_t)(dmin(interval_s / (double)params->dt, MAX_TIMER) *
                      (1.0 - (double)(random >> 8 & 0xff) / 768.0));
}

/* Returns false if the plan must wait for the cache. */
static bool update_plan(struct follower *follower, uint64_t *work) {
    struct route_cache *cache = &follower->crowd->navigation->scheduler.cache;
    union order_memory *memory = &follower->memory;
    const uint64_t random = follower->staged->agent.id * GOLDEN_GAMMA >> 40;
    const uint32_t stamp = goal_stamp(follower, random),
                   geometry_stamp = (uint32_t)cache->geometry_hash & GEOMETRY_STAMP_MASK;
    const bool is_due = memory->timer == 0 || is_stuck(follower) || memory->goal_stamp != stamp ||
                        !(follower->staged->agent.carry & CARRY_GROUNDED) ||
                        (memory->mode == ORDER_TO_GOAL && follower->goals->count > 1);
    if (!is_due && memory->geometry_stamp == geometry_stamp) {
        memory->timer--;
        return true;
    }
    const struct traveller traveller = traveller_of(follower);
    const enum plan_check check = is_due ? PLAN_OUTDATED : check_plan(cache, &traveller, *memory, work);
    double to_end = INFINITY;
    if (check == PLAN_UNKNOWN ||
        (check == PLAN_OUTDATED && !plan_route(cache, &traveller, memory, &to_end, work)))
        return false;
    memory->timer =
        (check == PLAN_HOLDS ? memory->timer - 1U : replan_frames(follower, to_end, random)) & MAX_TIMER;
    if (traveller.is_stuck) {
        memory->stall = 0;
        memory->timer = min_u32((uint32_t)(DETOUR_S / follower->crowd->params.dt), MAX_TIMER) & MAX_TIMER;
    }
    memory->goal_stamp = stamp & GOAL_STAMP_MASK;
    memory->geometry_stamp = geometry_stamp & GEOMETRY_STAMP_MASK;
    return true;
}

/* Returns the way straight to the place, in three dimensions. A flyer needs no plan. */
static dvec3 fly_to_goal(struct follower *follower) {
    const struct goal *goal = nearest_goal(follower->goals, follower->position);
    const dvec3 way = dvec_sub(
        dvec_add(goal->position, (dvec3){follower->order->offset[0], follower->order->offset[1], 0.0}),
        follower->position);
    const union order_memory before = follower->memory;
    const float radius = goal->radius > 0.0f ? goal->radius : follower->staged->agent.radius;
    follower->memory = (union order_memory){.mode = ORDER_TO_GOAL,
                                            .is_settled = before.is_settled,
                                            .stall = before.stall,
                                            .timer = (before.timer - 1U) & MAX_TIMER,
                                            .is_at_end = dvec_length(way) <=
                                                         (double)radius * (before.is_at_end ? 1.2 : 1.0)};
    return way;
}

/* Returns how many units of STALL_UNIT_S this frame counts as. Short frames are counted by the timer. */
static uint32_t stall_units(const struct follower *follower) {
    const float units = follower->crowd->params.dt / STALL_UNIT_S;
    return units >= 1.0f ? (uint32_t)(units + 0.5f)
                         : follower->memory.timer % (uint32_t)(1.0f / units + 0.5f) == 0;
}

static void count_stall(struct follower *follower, bool is_stalled) {
    const uint32_t units = stall_units(follower), stall = follower->memory.stall;
    follower->memory.stall =
        (is_stalled ? min_u32(stall + units, MAX_STALL) : stall - min_u32(stall, (uint32_t)2 * units)) &
        MAX_STALL;
}

static void settle(union order_memory *memory, bool is_settled) {
    if (memory->is_settled != is_settled) memory->stall = 0;
    memory->is_settled = is_settled;
}

static float desired_speed(const struct follower *follower, float distance) {
    const float speed = follower->order->speed;
    if (follower->memory.is_settled) return 0.0f;
    if (follower->memory.mode == ORDER_TO_CORNER) return speed;
    if (follower->memory.mode == ORDER_TO_TURN)
        return minf(speed, sqrtf(2.0f * follower->staged->handoff.max_acceleration *
                                 (BRAKING_SHARE * distance + TURN_RADII * follower->staged->agent.radius)));
    return minf(minf(speed, distance / follower->crowd->params.dt),
                sqrtf(2.0f * BRAKING_SHARE * follower->staged->handoff.max_acceleration * distance));
}

static void steer(struct follower *follower, vec3 way, struct intent *intent) {
    const struct step_params *params = &follower->crowd->params;
    union order_memory *memory = &follower->memory;
    jostle_agent *agent = &follower->staged->agent;
    const vec3 velocity = vec_from_game(params, agent->velocity);
    const float distance = vec_length(way);
    const vec3 heading = vec_scale(way, 1.0f / maxf(distance, TINY_LENGTH));
    if (memory->is_at_end) settle(memory, true);
    const float speed = desired_speed(follower, distance);
    count_stall(follower, memory->is_settled || vec_dot(velocity, heading) < STALL_SPEED_SHARE * speed);
    if (memory->is_settled && vec_planar_length(velocity) < STOPPED_SPEED * params->metre)
        memory->stall = MAX_STALL;

    float *desired = follower->staged->handoff.desired_velocity;
    desired[0] = heading.x * speed;
    desired[params->y_axis] = heading.y * speed;
    desired[params->z_axis] = heading.z * speed;
    if (memory->has_no_route)
        agent->flags |= JOSTLE_RESULT_NO_ROUTE;
    else if (memory->is_settled && memory->stall == MAX_STALL)
        agent->flags |= JOSTLE_RESULT_ARRIVED;

    const bool needs_blocker =
        memory->is_settled ? !memory->is_at_end : memory->stall * STALL_UNIT_S >= SETTLE_AFTER_S;
    const uint32_t place =
        (uint32_t)(hash_bytes(0, &follower->place, sizeof follower->place) * GOLDEN_GAMMA >> 32) &
        INTENT_PLACE;
    *intent = (struct intent){{heading.x, heading.y},
                              sees_end(*memory) ? distance : -distance,
                              place | INTENT_HAS_ORDER | (memory->is_settled ? INTENT_SETTLED : 0U) |
                                  (needs_blocker ? INTENT_NEEDS_BLOCKER : 0U)};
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
    struct follower follower = {
        crowd,
        &crowd->input.staged[index],
        &staged->order,
        staged->goals,
        {agent->position[0], agent->position[params->y_axis], agent->position[params->z_axis]},
        dvec_add(staged->goals->centre, (dvec3){staged->order.offset[0], staged->order.offset[1], 0.0}),
        (double)cell_width_m(agent->radius / params->metre) * (double)params->metre,
        {staged->order.memory}};
    const bool flies = agent->flags & JOSTLE_AGENT_FLYING;
    if (!flies && !update_plan(&follower, work)) return false;
    steer(&follower,
          flies ? dvec_rounded(fly_to_goal(&follower)) : vec_planar(dvec_rounded(way_ahead(&follower))),
          &crowd->steering.intents[index]);
    staged->order.memory = follower.memory.bits;
    return true;
}

uint32_t orders_plan_stage(struct crowd *crowd) {
    return crowd->has.orders
               ? navigation_plan_stage(crowd, (struct route_items){crowd->frame.counts.agents, TASK_AGENTS,
                                                                   follow_order, crowd})
               : 0;
}

/* ---- After the agents have seen their neighbours */

static bool is_stuck_soon(union order_memory memory) { return memory.stall * STALL_UNIT_S >= SETTLE_AFTER_S; }

void order_set_blocked(struct crowd *crowd, uint32_t index, enum blockage blockage) {
    uint64_t *bits = &crowd->navigation->orders[index].order.memory;
    union order_memory memory = {*bits};
    settle(&memory, blockage == BLOCKED_AT_GOAL);
    if (blockage == BLOCKED_ON_THE_WAY && is_stuck_soon(memory))
        memory.stall = (uint32_t)(SETTLE_AFTER_S / STALL_UNIT_S - 1.0f) & MAX_STALL;
    *bits = memory.bits;
}

void orders_write_chunk(struct crowd *crowd, uint32_t chunk) {
    uint64_t hash = 0;
    for (uint32_t i = chunk_first(crowd, chunk), end = chunk_end(crowd, chunk); i < end; i++) {
        const struct staged_order *staged = &crowd->navigation->orders[i];
        crowd->frame.next_orders[i] = staged->order;
        if (staged->goals && crowd->input.footprints.reach[i] > REACH_DISABLED)
            hash += mix64(hash_word(crowd->input.staged[i].agent.id * GOLDEN_GAMMA, staged->order.memory));
    }
    atomic_fetch_add_explicit(&crowd->navigation->orders_hash, hash, memory_order_relaxed);
}
