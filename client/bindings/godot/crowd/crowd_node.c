#include "client/bindings/godot/crowd/crowd_node.h"

#include <stdio.h>

#include "client/bindings/godot/crowd/commands.h"
#include "client/bindings/godot/crowd/getters.h"
#include "client/bindings/godot/crowd/requests.h"
#include "client/bindings/godot/crowd/step.h"
#include "client/bindings/godot/crowd/world.h"
#include "client/bindings/godot/scene/moving_bodies.h"
#include "shm/validate/ranges.h"

/* ---- Following the scene tree */

static bool on_node_added(struct call *call) {
    struct crowd *crowd = call->self;
    if (crowd->is_tracking_bodies) bodies_add(&crowd->bodies, call->arguments[0]);
    if (is_in_editor() && is_class(call->arguments[0], "Node3D")) update_warnings(crowd);
    return true;
}

static bool on_node_removed(struct call *call) {
    struct crowd *crowd = call->self;
    bodies_remove(&crowd->bodies, call->arguments[0]);
    if (is_in_editor() && is_class(call->arguments[0], "Node3D")) update_warnings(crowd);
    return true;
}

/* `action` is "connect" or "disconnect". */
static void wire_tree(const struct crowd *crowd, const char *action) {
    const variant node = object_of(crowd), tree = CALL(node, "get_tree");
    CALL(tree, action, from_name("node_added"), CONSTRUCT(TYPE(CALLABLE), node, from_name("_on_node_added")));
    CALL(tree, action, from_name("node_removed"),
         CONSTRUCT(TYPE(CALLABLE), node, from_name("_on_node_removed")));
}

static bool refresh_bodies(struct call *call) {
    struct crowd *crowd = call->self;
    if (!to_object(call->arguments[0])) return error_set(&call->error, "root is null");
    if (crowd->is_tracking_bodies) bodies_add_tree(&crowd->bodies, call->arguments[0]);
    return true;
}

/* ---- Stepping */

static bool step(struct call *call) {
    struct crowd *crowd = call->self;
    const float dt = (float)to_float(call->arguments[0]);
    if (crowd->has_failed)
        return error_set(&call->error, "the crowd has stopped after a failure; call restart");
    if (!is_in_tree(object_of(crowd))) return error_set(&call->error, "the crowd is not in the scene tree");
    if (!check_field("delta", dt, MIN_DT_S, MAX_DT_S, &call->error)) return false;
    crowd_step(crowd, dt);
    return true;
}

/* Engine.time_scale stretches the tick. At 0 nothing moves, and a long tick is divided. */
static bool step_for_tick(struct call *call) {
    const variant node = object_of(call->self);
    const double delta = to_float(CALL(node, "get_physics_process_delta_time"));
    const double count = delta < MIN_DT_S ? 0 : ceil(delta / MAX_DT_S);
    for (int64_t i = 0; (double)i < count; i++) {
        struct crowd *crowd = instance_of(node, &crowd_class);
        if (!crowd || crowd->has_failed || !(crowd->settings.flags & CROWD_AUTO_STEP) || !is_in_tree(node))
            break;
        crowd_step(crowd, (float)(delta / count));
    }
    return true;
}

static void reopen(void *self) {
    struct crowd *crowd = self;
    crowd_close_world(crowd);
    crowd->world.options = (jostle_options){0};
    crowd->has_failed = false;
    update_warnings(crowd);
}

static bool restart(struct call *call) {
    reopen(call->self);
    return true;
}

static void take_default_profile(void *self) {
    struct crowd *crowd = self;
    agents_update_profiles(&crowd->agents, crowd->settings.default_profile);
}

/* ---- The node's life */

static void init(void *self) {
    struct crowd *crowd = self;
    crowd->settings = (struct crowd_settings){.flags = CROWD_AUTO_STEP,
                                              .solver = JOSTLE_SOLVER_PBD,
                                              .reserved_agents = 65536,
                                              .reserved_queries = 32768};
    crowd->physics_frame = -1;
    take_default_profile(crowd);
}

static void leave_scene(struct crowd *crowd) {
    crowd_close_world(crowd);
    bodies_free(&crowd->bodies);
    crowd->is_tracking_bodies = false;
}

static void notify(void *self, int32_t notification) {
    struct crowd *crowd = self;
    if (notification == NOTIFICATION_ENTER_TREE) {
        wire_tree(crowd, "connect");
        CALL(object_of(crowd), "set_physics_process_internal", from_bool(!is_in_editor()));
    } else if (notification == NOTIFICATION_EXIT_TREE) {
        wire_tree(crowd, "disconnect");
        leave_scene(crowd);
    } else if (notification == NOTIFICATION_INTERNAL_PHYSICS_PROCESS) {
        /* A call by name locks the node, so Godot refuses a handler's free(), as it does in any node's own
         * signals. */
        CALL(object_of(crowd), "_step_for_tick");
    } else if (notification == NOTIFICATION_EDITOR_PRE_SAVE) {
        update_warnings(crowd);
    }
}

static void destroy(void *self) {
    struct crowd *crowd = self;
    leave_scene(crowd);
    agents_free(&crowd->agents);
    requests_free(&crowd->requests);
    array_free(&crowd->hostilities);
    array_free(&crowd->areas);
    array_free(&crowd->obstacles);
    array_free(&crowd->characters);
}

/* ---- Configuration warnings */

/* Returns whether any body is solid. */
static bool add_body_warnings(variant node, variant warnings) {
    struct bodies bodies = {.is_quiet = true};
    struct array obstacles = {0}, characters = {0};
    bool has_solid = false;
    bodies_add_tree(&bodies, CALL(node, "get_viewport"));
    bodies_read_new(&bodies, CALL(node, "get_world_3d"));
    collect_moving_bodies(&bodies, MAX_DT_S, &obstacles, &characters);
    for (size_t i = 0; i < bodies.used.bodies.count; i++) {
        SCOPE;
        const struct body *body = body_at(&bodies.used.bodies, i);
        char text[1024];
        has_solid |= (body->role == ROLE_STATIC || body->role == ROLE_OBSTACLE) && body->shapes.count > 0;
        if (!body->warning) continue;
        (void)snprintf(text, sizeof text, "%s %s",
                       to_text(CALL(node, "get_path_to", from_instance_id(body->node))), body->warning);
        CALL(warnings, "append", from_text(text));
    }
    bodies_free(&bodies);
    array_free(&obstacles);
    array_free(&characters);
    return has_solid;
}

static void add_warnings(void *self, variant warnings) {
    const struct crowd *crowd = self;
    const variant node = object_of(crowd);
    if (crowd_uses_daemon(crowd) && !daemon_library)
        CALL(warnings, "append",
             from_text("The daemon runs only on Linux. Solve in process on this platform."));
    if (is_in_tree(node) && !add_body_warnings(node, warnings) &&
        !(crowd->settings.flags & CROWD_ENDLESS_FLOOR))
        CALL(warnings, "append",
             from_text(
                 "Agents have nothing to stand on in this scene. Add a StaticBody3D with a collision shape, "
                 "or turn on Endless Floor."));
}

/* ---- The class */

#define SETTING(name, type, member, ...) \
    { name, type, offsetof(struct crowd, settings.member), __VA_ARGS__ }
static const struct property properties[] = {
    SETTING("default_profile", FIELD_RESOURCE, default_profile, .hint = HINT_RESOURCE,
            .hint_text = "JostleProfile", .on_change = take_default_profile),
    SETTING("endless_floor", FIELD_FLAG, flags, .flag = CROWD_ENDLESS_FLOOR, .on_change = update_warnings),
    SETTING("auto_step", FIELD_FLAG, flags, .flag = CROWD_AUTO_STEP),
    SETTING("backend", FIELD_U32, backend, BACKEND_PROJECT_SETTING, BACKEND_DAEMON, HINT_ENUM,
            "Project Setting,In Process,Daemon", .enum_name = "JostleCrowd.Backend", .group = "Solver",
            .on_change = reopen),
    SETTING("solver", FIELD_U32, solver, JOSTLE_SOLVER_PBD, JOSTLE_SOLVER_AVBD, HINT_ENUM, "PBD:1,AVBD",
            .enum_name = "JostleCrowd.Solver", .on_change = reopen),
    SETTING("substeps", FIELD_U32, substeps, 0, MAX_SUBSTEPS, HINT_RANGE, "0,64", .on_change = reopen),
    SETTING("reserved_agents", FIELD_U32, reserved_agents, 1, MAX_AGENTS, HINT_RANGE, "1,16777216,1,exp",
            .on_change = reopen),
    SETTING("reserved_queries", FIELD_U32, reserved_queries, 1, MAX_QUERIES, HINT_RANGE, "1,2097152,1,exp",
            .on_change = reopen),
    {0}};

static const struct method methods[] = {
    METHOD(step, {PARAMETER("delta", FLOAT)}),
    METHOD(restart, {{0}}),
    METHOD(refresh_bodies, {OBJECT_PARAMETER("root", "Node")}),
    METHOD(get_warnings, {{0}}, RETURNS(PACKED_STRING_ARRAY), .is_const = true),
    {.name = "_step_for_tick", step_for_tick},
    {"_on_node_added", on_node_added, .parameters = {OBJECT_PARAMETER("node", "Node")}},
    {"_on_node_removed", on_node_removed, .parameters = {OBJECT_PARAMETER("node", "Node")}},
    {0}};

static const struct signal signals[] = {
    {.name = "stepped"},
    {"arrived", {IDS}},
    {"route_failed", {IDS}},
    {"blasted",
     {IDS, PARAMETER("strengths", PACKED_FLOAT32_ARRAY), OBJECT_PARAMETER("blast", "JostleBlast")}},
    {"collided",
     {IDS, PARAMETER("other_ids", PACKED_INT64_ARRAY), PARAMETER("impulses", PACKED_FLOAT32_ARRAY),
      PARAMETER("points", PACKED_VECTOR3_ARRAY)}},
    {"area_entered", {IDS, OBJECT_PARAMETER("area", "Area3D")}},
    {"area_exited", {IDS, OBJECT_PARAMETER("area", "Area3D")}},
    {"failed", {PARAMETER("message", STRING)}},
    {0}};

#define STATE(name) \
    { "STATE_" #name, "State", JOSTLE_RESULT_##name, true }
static const struct constant constants[] = {
    {"BACKEND_PROJECT_SETTING", "Backend", .value = BACKEND_PROJECT_SETTING},
    {"BACKEND_IN_PROCESS", "Backend", .value = BACKEND_IN_PROCESS},
    {"BACKEND_DAEMON", "Backend", .value = BACKEND_DAEMON},
    {"SOLVER_PBD", "Solver", .value = JOSTLE_SOLVER_PBD},
    {"SOLVER_AVBD", "Solver", .value = JOSTLE_SOLVER_AVBD},
    STATE(GROUNDED),
    STATE(ON_STEEP),
    STATE(TOUCHED_AGENT),
    STATE(TOUCHED_WALL),
    STATE(CRUSHED),
    STATE(OVERCROWDED),
    STATE(REJECTED),
    STATE(ARRIVED),
    STATE(NO_ROUTE),
    {0}};

const struct class_info crowd_class = {.name = "JostleCrowd",
                                       .parent = "Node3D",
                                       .size_bytes = sizeof(struct crowd),
                                       .properties = properties,
                                       .methods = {methods, crowd_commands, crowd_getters, crowd_requests},
                                       .signals = signals,
                                       .constants = constants,
                                       .init = init,
                                       .destroy = destroy,
                                       .notify = notify,
                                       .add_warnings = add_warnings};
