/* A recording does not hold the desired velocity that an order gave, so this repeats the last step of
 * daemon/engine/navigation/orders.c, and the limits in physics/register_simd.c. Tests compare them. */
#include "client/ctl/view/derived/frame_orders.h"

#include "client/ctl/view/derived/frame_geometry.h"
#include "client/ctl/view/derived/valid_records.h"
#include "daemon/engine/navigation/plan.h"
#include "daemon/engine/port/port.h"
#include "shm/validate/records.h"

bool frame_orders_init(struct frame_orders *orders, const struct world_settings *settings,
                       const struct record_counts *max_counts) {
    *orders = (struct frame_orders){.settings = *settings, .goals.hash_seed = port_random_seed()};
    struct bump_allocator measure = {NULL, 0};
    goal_set_allocate(&orders->goals, &measure, max_counts);
    orders->memory = allocate_aligned(measure.used_bytes);
    goal_set_allocate(&orders->goals, &(struct bump_allocator){orders->memory, 0}, max_counts);
    return orders->memory != NULL;
}

void frame_orders_free(struct frame_orders *orders) { free(orders->memory); }

/* An invalid profile has no limits. */
static void read_limits(struct frame_orders *orders, const struct recording_frame *frame) {
    const float metre = orders->params.metre;
    for (uint32_t i = 0; i < max_u32(frame->head.profile_count, 1); i++) {
        const jostle_profile profile =
            frame->head.profile_count > 0 ? frame->profiles[i] : jostle_default_profile(metre);
        struct error ignored;
        orders->limits[i] = (struct steering_limits){INFINITY, INFINITY, false};
        if (!check_profile(&profile, i, metre, &ignored)) continue;
        const struct profile_params params = params_for_profile(&orders->settings, &orders->params, &profile);
        orders->limits[i] = (struct steering_limits){profile.max_speed, params.max_steering_speed,
                                                     params.ground_braking > 0.0f};
    }
}

void frame_orders_read(struct frame_orders *orders, const struct recording_frame *frame) {
    const struct recorded_frame *head = &frame->head;
    orders->frame = NULL;
    if (head->flags & (FRAME_RESULTS_ONLY | FRAME_REFUSED)) return;
    orders->params = params_for_frame(&orders->settings, head->dt);
    read_limits(orders, frame);
    if (head->goal_count == 0) return;
    struct member_counts members[MAX_MEMBERS];
    for (uint32_t i = 0; i < head->member_count; i++)
        members[i] = (struct member_counts){frame->members[i].agent_count, frame->members[i].goal_count};
    const struct frame input = {.counts = recorded_counts(head),
                                .goals = frame->goals,
                                .areas = frame->areas,
                                .members = members,
                                .member_count = head->member_count};
    struct error ignored;
    if (goal_set_build(&orders->goals, &input, &orders->params, &ignored)) orders->frame = frame;
}

dvec3 find_waypoint(const struct followed_order *order, float metre) {
    const dvec3 from = order->position;
    if (order->agent->flags & JOSTLE_AGENT_FLYING)
        return dvec_add(nearest_goal(order->goals, from)->position, order->offset);
    if (order->memory.mode == ORDER_TO_GOAL)
        return (dvec3){order->goals->centre.x + order->offset.x, order->goals->centre.y + order->offset.y,
                       from.z};
    const double cell = (double)cell_width_m(order->agent->radius / metre) * (double)metre;
    const dvec3 way =
        waypoint_offset(order->memory, from.x / cell + ORIGIN_IN_CELLS, from.y / cell + ORIGIN_IN_CELLS);
    return dvec_add_scaled(from, way, cell);
}

bool find_followed_order(const struct frame_orders *orders, uint32_t index, struct followed_order *order) {
    const struct recording_frame *frame = orders->frame;
    const float metre = orders->params.metre, max_offset = MAX_ORDER_OFFSET_M * metre;
    if (!frame || frame->orders[index].goal == 0 || !is_dynamic_agent(frame, index, metre)) return false;
    const jostle_order *given = &frame->orders[index];
    const struct goal_set *set = &orders->goals;
    const struct goal_group *goals =
        goal_group_find(set, goal_group_key(set, member_of_agent(set, index), given->goal));
    if (!goals || goals->count > MAX_GOALS_PER_ID ||
        !(fabsf(given->offset[0]) <= max_offset && fabsf(given->offset[1]) <= max_offset))
        return false;
    const double *position = frame->agents[index].position;
    *order = (struct followed_order){
        .agent = &frame->agents[index],
        .goals = goals,
        .memory = {frame->next_orders[index].memory},
        .position = {position[0], position[orders->params.y_axis], position[orders->params.z_axis]},
        .offset = {given->offset[0], given->offset[1], 0.0}};
    order->waypoint = find_waypoint(order, metre);
    return true;
}

/* An agent brakes with half of its acceleration: to a stop at the end of its route, and before a sharp turn
 * beside a drop to the speed from which it could stop within a quarter of its radius. */
static double desired_speed(const struct followed_order *order, double speed, double acceleration,
                            double distance, double dt) {
    if (order->memory.is_settled) return 0.0;
    if (order->memory.mode == ORDER_TO_CORNER) return speed;
    if (order->memory.mode == ORDER_TO_TURN)
        return fmin(speed, sqrt(acceleration * (distance + 0.5 * order->agent->radius)));
    return fmin(fmin(speed, distance / dt), sqrt(acceleration * distance));
}

/* Returns what the order or else the handoff asks for, in the solver's axes. */
static dvec3 requested_velocity(const struct frame_orders *orders, const struct recording_frame *frame,
                                uint32_t index) {
    const jostle_handoff *handoff = &frame->handoffs[index];
    const float *given = handoff->desired_velocity;
    struct followed_order order;
    if (!find_followed_order(orders, index, &order))
        return (dvec3){given[0], given[orders->params.y_axis], given[orders->params.z_axis]};
    const dvec3 way = dvec_sub(order.waypoint, order.position);
    const double distance = dvec_length(way);
    const float top_speed =
        fminf(frame->orders[index].speed, orders->limits[order.agent->profile].max_steering_speed);
    const double speed =
        desired_speed(&order, top_speed, handoff->max_acceleration, distance, frame->head.dt);
    return dvec_scale(way, distance > 0.0 ? speed / distance : 0.0);
}

/* Friction steers a walker toward rest if it has no steering of its own. */
static dvec3 limited_velocity(dvec3 desired, const struct steering_limits *limits, const jostle_agent *agent,
                              const jostle_handoff *handoff) {
    if (!(agent->flags & JOSTLE_AGENT_FLYING)) {
        const bool slides = limits->has_friction && handoff->max_acceleration == 0.0f &&
                            !(agent->flags & JOSTLE_AGENT_KINEMATIC);
        if (slides) return (dvec3){0.0, 0.0, 0.0};
        desired.z = 0.0;
    }
    const double speed = dvec_length(desired), limit = fminf(limits->max_speed, limits->max_steering_speed);
    return speed > limit ? dvec_scale(desired, limit / speed) : desired;
}

void find_desired_velocity(const struct frame_orders *orders, const struct recording_frame *frame,
                           uint32_t index, float velocity[3]) {
    const jostle_agent *agent = &frame->agents[index];
    dvec3 desired = requested_velocity(orders, frame, index);
    if (agent->profile < max_u32(frame->head.profile_count, 1))
        desired = limited_velocity(desired, &orders->limits[agent->profile], agent, &frame->handoffs[index]);
    velocity[0] = (float)desired.x;
    velocity[orders->params.y_axis] = (float)desired.y;
    velocity[orders->params.z_axis] = (float)desired.z;
}
