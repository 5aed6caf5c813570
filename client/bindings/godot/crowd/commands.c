/* Each method checks all of its arguments before it changes anything. */
#include "client/bindings/godot/crowd/commands.h"

#include <float.h>

#include "client/bindings/godot/crowd/arguments.h"
#include "shm/validate/ranges.h"

static struct agents *agents_of(const struct call *call) { return &((struct crowd *)call->self)->agents; }

static struct agent_cursor given_agents(const struct call *call) {
    return cursor_over(agents_of(call), call->arguments[0]);
}

/* Reads the argument after the ids. */
static bool read_second(struct call *call, const char *name, size_t floats, double max,
                        struct broadcast *values) {
    return read_values(call->arguments[1], size_of(call->arguments[0]),
                       (struct value_rule){name, floats, max, REQUIRED}, values, &call->error);
}

/* ---- Spawning and removing */

static bool spawn(struct call *call) {
    struct agents *agents = agents_of(call);
    const struct packed_items positions = items_of(call->arguments[0]);
    uint16_t profile = 0;
    if (positions.count > MAX_AGENTS - agents->count)
        return error_set(&call->error, "the crowd would have %zu agents; the limit is %d",
                         positions.count + agents->count, MAX_AGENTS);
    if (!check_positions("positions", positions, &call->error) ||
        !check_team(call->arguments[2], 0, &call->error) ||
        !agents_find_profile(agents_of(call), call->arguments[1], &profile, &call->error))
        return false;
    const uint16_t team = (uint16_t)to_int(call->arguments[2]);
    int64_t *ids = new_packed(TYPE(PACKED_INT64_ARRAY), positions.count, &call->result);
    for (size_t i = 0; i < positions.count; i++)
        ids[i] = agents_spawn(agents, ((const vector3 *)positions.items)[i], profile, team);
    return true;
}

static bool despawn(struct call *call) {
    for (struct agent_cursor at = given_agents(call); cursor_next(&at);)
        agents_remove(agents_of(call), at.index);
    return true;
}

/* ---- Orders */

/* `offsets` may be null. */
static bool send(struct call *call, struct destination_request request, variant offsets) {
    struct agents *agents = agents_of(call);
    struct agent_cursor at = given_agents(call);
    const struct value_rule offset_rule = {"offsets", 2, MAX_ORDER_OFFSET_M, MAY_BE_EMPTY};
    struct broadcast places = {0};
    request.radius = (float)to_float(call->arguments[2]);
    if (!check_positions("target", (struct packed_items){request.points, request.point_count},
                         &call->error) ||
        !check_field("radius", request.radius, 0, MAX_GOAL_RADIUS_M, &call->error) ||
        (type_of(offsets) != TYPE(NIL) &&
         !read_values(offsets, at.ids.count, offset_rule, &places, &call->error)))
        return false;
    if (agents->destinations.goal_count + request.point_count > MAX_GOALS)
        return error_set(&call->error, "a crowd can have %d targets at once", MAX_GOALS);
    const uint32_t goal = destinations_acquire(&agents->destinations, &request);
    while (cursor_next(&at))
        agents_set_order(agents, at.index, goal,
                         places.items ? *(const vector2 *)value_at(places, at.item) : (vector2){0},
                         (vector3){0});
    destinations_release(&agents->destinations, goal);
    return true;
}

static bool send_to(struct call *call) {
    const vector3 target = to_vector3(call->arguments[1]);
    return send(call, (struct destination_request){.points = &target, .point_count = 1}, call->arguments[3]);
}

static bool send_to_nearest(struct call *call) {
    const struct packed_items targets = items_of(call->arguments[1]);
    return check_field("the count of targets", (double)targets.count, 1, MAX_GOALS_PER_ID, &call->error) &&
           send(call, (struct destination_request){.points = targets.items, .point_count = targets.count},
                NIL);
}

static bool follow(struct call *call) {
    const variant node = call->arguments[1];
    if (!is_in_tree(node)) return error_set(&call->error, "target is not in the scene tree");
    const vector3 start = to_vector3(CALL(node, "get_global_position"));
    return send(call, (struct destination_request){&start, 1, .followed = to_instance_id(node)},
                call->arguments[3]);
}

static void set_velocity(struct agents *agents, uint32_t index, vector3 velocity) {
    agents_set_order(agents, index, 0, (vector2){0}, velocity);
}

static bool steer(struct call *call) {
    struct broadcast velocities;
    if (!read_second(call, "velocities", 3, MAX_INPUT_SPEED, &velocities)) return false;
    for (struct agent_cursor at = given_agents(call); cursor_next(&at);)
        set_velocity(agents_of(call), at.index, vector3_at(velocities, at.item));
    return true;
}

static bool read_points(struct call *call, struct broadcast *points) {
    return read_values(call->arguments[1], size_of(call->arguments[0]),
                       (struct value_rule){"points", 3, MAX_COORDINATE_M, MAY_BE_NOWHERE}, points,
                       &call->error);
}

/* Returns zero if the agent is there, or if the target is nowhere. */
static point direction_to(const jostle_agent *agent, vector3 target, bool is_horizontal) {
    point offset = point_sub(point_of(target), point_at(agent->position));
    if (!is_in_range(point_of(target))) return (point){{0}};
    if (is_horizontal) offset.at[1] = 0;
    const double distance = point_length(offset);
    return point_scale(offset, distance > MIN_RADIUS_M ? 1 / distance : 0);
}

static bool steer_toward(struct call *call) {
    struct agents *agents = agents_of(call);
    struct broadcast points;
    if (!read_points(call, &points)) return false;
    for (struct agent_cursor at = given_agents(call); cursor_next(&at);) {
        const jostle_agent *agent = &agents->records[at.index];
        const point direction =
            direction_to(agent, vector3_at(points, at.item), !(agent->flags & JOSTLE_AGENT_FLYING));
        set_velocity(agents, at.index, vector3_of(point_scale(direction, agents->orders[at.index].speed).at));
    }
    return true;
}

static bool stop(struct call *call) {
    for (struct agent_cursor at = given_agents(call); cursor_next(&at);)
        set_velocity(agents_of(call), at.index, (vector3){0});
    return true;
}

static bool face_toward(struct call *call) {
    struct agents *agents = agents_of(call);
    struct broadcast points;
    if (!read_points(call, &points)) return false;
    for (struct agent_cursor at = given_agents(call); cursor_next(&at);) {
        const point direction = direction_to(&agents->records[at.index], vector3_at(points, at.item), true);
        if (point_length(direction) > 0)
            agents->states[at.index].wanted_facing =
                (vector2){(float)direction.at[0], (float)direction.at[2]};
    }
    return true;
}

/* ---- Other changes */

static bool teleport(struct call *call) {
    struct broadcast positions;
    if (!read_second(call, "positions", 3, MAX_COORDINATE_M, &positions)) return false;
    for (struct agent_cursor at = given_agents(call); cursor_next(&at);)
        agents_teleport(agents_of(call), at.index, vector3_at(positions, at.item));
    return true;
}

static bool apply_impulses(struct call *call) {
    struct broadcast impulses;
    if (!read_second(call, "impulses", 3, MAX_IMPULSE, &impulses)) return false;
    for (struct agent_cursor at = given_agents(call); cursor_next(&at);)
        for (int axis = 0; axis < 3; axis++)
            agents_of(call)->handoffs[at.index].impulse[axis] +=
                ((const float *)value_at(impulses, at.item))[axis];
    return true;
}

static bool set_profile(struct call *call) {
    uint16_t profile = 0;
    if (!agents_find_profile(agents_of(call), call->arguments[1], &profile, &call->error)) return false;
    for (struct agent_cursor at = given_agents(call); cursor_next(&at);)
        agents_set_profile(agents_of(call), at.index, profile);
    return true;
}

static bool set_team(struct call *call) {
    if (!check_team(call->arguments[1], 0, &call->error)) return false;
    const uint16_t team = (uint16_t)to_int(call->arguments[1]);
    for (struct agent_cursor at = given_agents(call); cursor_next(&at);)
        agents_of(call)->records[at.index].team = team;
    return true;
}

static bool set_holding(struct call *call) {
    const uint16_t holds = to_bool(call->arguments[1]) ? JOSTLE_AGENT_HOLDS : 0;
    for (struct agent_cursor at = given_agents(call); cursor_next(&at);) {
        jostle_agent *agent = &agents_of(call)->records[at.index];
        agent->flags = (uint16_t)((agent->flags & ~JOSTLE_AGENT_HOLDS) | holds);
    }
    return true;
}

static bool set_colors(struct call *call) {
    struct broadcast colors;
    if (!read_second(call, "colors", 4, FLT_MAX, &colors)) return false;
    for (struct agent_cursor at = given_agents(call); cursor_next(&at);)
        agents_of(call)->colors[at.index].tint = *(const color *)value_at(colors, at.item);
    return true;
}

static bool set_custom_data(struct call *call) {
    struct broadcast data;
    if (!read_second(call, "data", 4, FLT_MAX, &data)) return false;
    for (struct agent_cursor at = given_agents(call); cursor_next(&at);)
        agents_of(call)->colors[at.index].custom_data = *(const color *)value_at(data, at.item);
    return true;
}

#define RADIUS OPTIONAL("radius", FLOAT, 0)
#define OFFSETS OPTIONAL("offsets", PACKED_VECTOR2_ARRAY, 0)

const struct method crowd_commands[] = {
    METHOD(spawn, {PARAMETER("positions", PACKED_VECTOR3_ARRAY), OPTIONAL_PROFILE, OPTIONAL("team", INT, 0)},
           RETURNS(PACKED_INT64_ARRAY)),
    METHOD(despawn, {IDS}),
    METHOD(send_to, {IDS, PARAMETER("target", VECTOR3), RADIUS, OFFSETS}),
    METHOD(send_to_nearest, {IDS, PARAMETER("targets", PACKED_VECTOR3_ARRAY), RADIUS}),
    METHOD(follow, {IDS, OBJECT_PARAMETER("target", "Node3D"), RADIUS, OFFSETS}),
    METHOD(steer, {IDS, PARAMETER("velocities", PACKED_VECTOR3_ARRAY)}),
    METHOD(steer_toward, {IDS, PARAMETER("points", PACKED_VECTOR3_ARRAY)}),
    METHOD(stop, {IDS}),
    METHOD(face_toward, {IDS, PARAMETER("points", PACKED_VECTOR3_ARRAY)}),
    METHOD(teleport, {IDS, PARAMETER("positions", PACKED_VECTOR3_ARRAY)}),
    METHOD(apply_impulses, {IDS, PARAMETER("impulses", PACKED_VECTOR3_ARRAY)}),
    METHOD(set_profile, {IDS, OBJECT_PARAMETER("profile", "JostleProfile")}),
    METHOD(set_team, {IDS, PARAMETER("team", INT)}),
    METHOD(set_holding, {IDS, PARAMETER("holding", BOOL)}),
    METHOD(set_colors, {IDS, PARAMETER("colors", PACKED_COLOR_ARRAY)}),
    METHOD(set_custom_data, {IDS, PARAMETER("data", PACKED_COLOR_ARRAY)}),
    {0}};
