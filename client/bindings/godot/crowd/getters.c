#include "client/bindings/godot/crowd/getters.h"

#include "client/bindings/godot/crowd/arguments.h"

static const struct agents *agents_of(const struct call *call) {
    return &((const struct crowd *)call->self)->agents;
}

static bool return_ids(struct call *call, struct array *ids) {
    call->result = packed_copy(TYPE(PACKED_INT64_ARRAY), ids, sizeof(int64_t));
    array_free(ids);
    return true;
}

/* Reads a team and a profile from two arguments. */
static bool read_filter(struct call *call, size_t first, struct agent_filter *filter) {
    if (!check_team(call->arguments[first], -1, &call->error)) return false;
    *filter =
        agents_filter(agents_of(call), (int32_t)to_int(call->arguments[first]), call->arguments[first + 1]);
    return true;
}

/* ---- Selecting */

static bool get_agent_count(struct call *call) {
    const struct agents *agents = agents_of(call);
    struct agent_filter filter;
    if (!read_filter(call, 0, &filter)) return false;
    call->result = from_int((int64_t)agents_count(agents, &filter));
    return true;
}

static bool get_agents(struct call *call) {
    const struct agents *agents = agents_of(call);
    struct agent_filter filter;
    struct array ids = {0};
    if (!read_filter(call, 0, &filter)) return false;
    for (uint32_t i = 0; i < agents->count; i++)
        if (filter_selects(&filter, &agents->records[i]))
            *APPEND(&ids, int64_t) = (int64_t)agents->records[i].id;
    return return_ids(call, &ids);
}

/* The four planes through the sides of a rectangle on the screen, and the camera's near plane. Normals point
 * inward. */
enum { FRUSTUM_PLANES = 5 };

struct frustum {
    point normals[FRUSTUM_PLANES], points[FRUSTUM_PLANES];
};

static point unproject(variant camera, vector2 pixel, double depth) {
    return point_of(
        to_vector3(CALL(camera, "project_position", from_value(TYPE(VECTOR2), &pixel), from_float(depth))));
}

static struct frustum frustum_of(variant camera, variant given) {
    struct {
        vector2 position, size;
    } rect;
    to_value(TYPE(RECT2), CALL(given, "abs"), &rect);
    /* A click is a rectangle without area, and counts as one pixel. */
    const vector2 min = rect.position, max = {min.x + fmaxf(rect.size.x, 1), min.y + fmaxf(rect.size.y, 1)};
    const vector2 corners[4] = {min, {max.x, min.y}, max, {min.x, max.y}};
    const double near = to_float(CALL(camera, "get_near")), far = to_float(CALL(camera, "get_far"));
    struct frustum frustum;
    for (int side = 0; side < 4; side++) {
        const point start = unproject(camera, corners[side], near),
                    end = unproject(camera, corners[side], far);
        const point along = point_sub(unproject(camera, corners[(side + 1) % 4], far), end);
        const point normal = point_cross(point_sub(end, start), along);
        frustum.normals[side] = point_scale(normal, 1 / point_length(normal));
        frustum.points[side] = start;
    }
    const point backward = affine_of(to_transform(CALL(camera, "get_camera_transform"))).axes[2];
    frustum.normals[4] = point_scale(backward, -1);
    frustum.points[4] = frustum.points[0];
    return frustum;
}

/* Clips the capsule's axis to the frustum, once that has been widened by the radius. */
static bool frustum_touches(const struct frustum *frustum, const jostle_agent *agent) {
    const point feet = point_at(agent->position);
    double low = agent->radius, high = fmax(agent->height - agent->radius, low);
    for (int i = 0; i < FRUSTUM_PLANES; i++) {
        const double at_feet =
            point_dot(frustum->normals[i], point_sub(feet, frustum->points[i])) + agent->radius;
        const double rate = frustum->normals[i].at[1];
        if (rate > 0)
            low = fmax(low, -at_feet / rate);
        else if (rate < 0)
            high = fmin(high, -at_feet / rate);
        else if (!(at_feet >= 0))
            return false;
    }
    return low <= high;
}

static bool get_agents_on_screen(struct call *call) {
    const struct agents *agents = agents_of(call);
    const variant camera = call->arguments[0];
    struct agent_filter filter;
    struct array ids = {0};
    if (!is_in_tree(camera)) return error_set(&call->error, "camera is not in the scene tree");
    if (!read_filter(call, 2, &filter)) return false;
    const struct frustum frustum = frustum_of(camera, call->arguments[1]);
    for (uint32_t i = 0; i < agents->count; i++)
        if (filter_selects(&filter, &agents->records[i]) && frustum_touches(&frustum, &agents->records[i]))
            *APPEND(&ids, int64_t) = (int64_t)agents->records[i].id;
    return return_ids(call, &ids);
}

static bool filter_agents(struct call *call) {
    const struct agents *agents = agents_of(call);
    const int64_t wanted = to_int(call->arguments[1]);
    struct array ids = {0};
    for (struct agent_cursor at = cursor_over(agents, call->arguments[0]); cursor_next(&at);)
        if ((agents->states[at.index].result_flags & wanted) == wanted)
            *APPEND(&ids, int64_t) = (int64_t)agents->records[at.index].id;
    return return_ids(call, &ids);
}

/* ---- Reading */

/* Defines a method that returns `value` for each id, from its agent's `record` and `state`. */
#define DEFINE_GETTER(name, packed_type, item_type, if_absent, value)                    \
    static bool name(struct call *call) {                                                \
        const struct agents *agents = agents_of(call);                                   \
        struct agent_cursor at = cursor_over(agents, call->arguments[0]);                \
        void *items = new_packed(TYPE(packed_type), at.ids.count, &call->result);        \
        for (size_t i = 0; i < at.ids.count; i++) ((item_type *)items)[i] = (if_absent); \
        while (cursor_next(&at)) ((item_type *)items)[at.item] = (value);                \
        return true;                                                                     \
    }
#define RECORD (agents->records[at.index])
#define STATE (agents->states[at.index])
#define NOWHERE ((vector3){INFINITY, INFINITY, INFINITY})

DEFINE_GETTER(get_positions, PACKED_VECTOR3_ARRAY, vector3, NOWHERE, STATE.position)
DEFINE_GETTER(get_velocities, PACKED_VECTOR3_ARRAY, vector3, (vector3){0}, vector3_of_floats(RECORD.velocity))
DEFINE_GETTER(get_facings, PACKED_VECTOR3_ARRAY, vector3, (vector3){0},
              ((vector3){STATE.facing.x, 0, STATE.facing.y}))
DEFINE_GETTER(get_teams, PACKED_INT32_ARRAY, int32_t, -1, RECORD.team)
DEFINE_GETTER(get_states, PACKED_INT32_ARRAY, int32_t, 0, (int32_t)STATE.result_flags)
DEFINE_GETTER(get_pressures, PACKED_FLOAT32_ARRAY, float, 0, STATE.pressure)

static bool get_collider(struct call *call) {
    const int64_t id = to_int(call->arguments[0]);
    const struct bodies *bodies = &((const struct crowd *)call->self)->bodies;
    const struct body *body =
        id < 0 && id >= -(int64_t)UINT32_MAX ? bodies_find(bodies, (uint32_t)-id) : NULL;
    call->result = body ? from_instance_id(body->node) : NIL;
    return true;
}

static bool get_state_hash(struct call *call) {
    call->result = from_int((int64_t)((const struct crowd *)call->self)->hash);
    return true;
}

static bool get_solve_time(struct call *call) {
    call->result = from_float((double)((const struct crowd *)call->self)->solve_ns / 1e9);
    return true;
}

#define GETTER(function, result_type, ...) \
    METHOD(function, {__VA_ARGS__}, RETURNS(result_type), .is_const = true)
#define TEAM_AND_PROFILE OPTIONAL("team", INT, -1), OPTIONAL_PROFILE

const struct method crowd_getters[] = {
    GETTER(get_agent_count, INT, TEAM_AND_PROFILE),
    GETTER(get_agents, PACKED_INT64_ARRAY, TEAM_AND_PROFILE),
    GETTER(get_agents_on_screen, PACKED_INT64_ARRAY, OBJECT_PARAMETER("camera", "Camera3D"),
           PARAMETER("rect", RECT2), TEAM_AND_PROFILE),
    GETTER(filter_agents, PACKED_INT64_ARRAY, IDS, OPTIONAL("states", INT, 0)),
    GETTER(get_positions, PACKED_VECTOR3_ARRAY, IDS),
    GETTER(get_velocities, PACKED_VECTOR3_ARRAY, IDS),
    GETTER(get_facings, PACKED_VECTOR3_ARRAY, IDS),
    GETTER(get_teams, PACKED_INT32_ARRAY, IDS),
    GETTER(get_states, PACKED_INT32_ARRAY, IDS),
    GETTER(get_pressures, PACKED_FLOAT32_ARRAY, IDS),
    GETTER(get_state_hash, INT, {0}),
    GETTER(get_solve_time, FLOAT, {0}),
    METHOD(get_collider, {PARAMETER("id", INT)}, RETURNS(OBJECT), .result.class_name = "Node3D",
           .is_const = true),
    {0}};
