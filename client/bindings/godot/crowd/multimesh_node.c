#include "client/bindings/godot/crowd/multimesh_node.h"

#include "client/bindings/godot/crowd/crowd.h"
#include "client/bindings/godot/crowd/crowd_node.h"

/* Values of Godot's enums. */
enum { MULTIMESH_TRANSFORM_3D = 1, PHYSICS_INTERPOLATION_MODE_OFF = 2 };

enum { TRANSFORM_FLOATS = 12, COLOR_FLOATS = 4 };
enum { USES_MODEL_FRONT = 1 << 0, INTERPOLATES = 1 << 1 };

struct multimesh_node {
    struct instance instance;
    variant crowd_path, profile;
    int32_t team;
    transform3d mesh_transform;
    uint32_t flags;

    variant own_multimesh; /* a copy, since two nodes that shared one would overwrite each other */
    variant buffer;        /* a PackedFloat32Array, kept so that a frame allocates nothing */
};

/* An instance's transform is three of these, each a row of the basis and then a coordinate of the origin. */
typedef float row __attribute__((vector_size(16)));

/* How one frame's instances are written. */
struct layout {
    row mesh[3];
    float fraction; /* of the way from the step before last to the last one */
    bool has_colors, has_custom_data;
    size_t stride;
};

struct aabb {
    float position[3], size[3];
};

/* ---- Writing instances */

static float mix(float from, float to, float fraction) { return from + (to - from) * fraction; }

static vector2 mix_facings(vector2 from, vector2 to, float fraction) {
    const vector2 mixed = {mix(from.x, to.x, fraction), mix(from.y, to.y, fraction)};
    const float length_squared = mixed.x * mixed.x + mixed.y * mixed.y;
    if (length_squared > 0.999f) return mixed;
    if (length_squared < 1e-4f) return to;
    const float scale = 1 / sqrtf(length_squared);
    return (vector2){mixed.x * scale, mixed.y * scale};
}

/* The instance's -z points along the facing. */
static void write_transform(const row mesh[3], const float feet[3], vector2 facing, float *buffer) {
    const float cosine = -facing.y, sine = -facing.x;
    const row x = cosine * mesh[0] + sine * mesh[2] + (row){0, 0, 0, feet[0]};
    const row y = mesh[1] + (row){0, 0, 0, feet[1]};
    const row z = cosine * mesh[2] - sine * mesh[0] + (row){0, 0, 0, feet[2]};
    memcpy(buffer, &x, sizeof x);
    memcpy(buffer + 4, &y, sizeof y);
    memcpy(buffer + 8, &z, sizeof z);
}

/* Returns the bounds of the feet. `filter` is NULL for all agents, which saves reading their records. */
static struct aabb write_instances(const struct agents *agents, const struct agent_filter *filter,
                                   struct layout layout, float *restrict buffer) {
    float min[3] = {INFINITY, INFINITY, INFINITY}, max[3] = {-INFINITY, -INFINITY, -INFINITY};
    for (uint32_t i = 0; i < agents->count; i++) {
        if (filter && !filter_selects(filter, &agents->records[i])) continue;
        const struct agent_state *state = &agents->states[i];
        const vector3 from = state->previous_position, to = state->position;
        const float feet[3] = {mix(from.x, to.x, layout.fraction), mix(from.y, to.y, layout.fraction),
                               mix(from.z, to.z, layout.fraction)};
        write_transform(layout.mesh, feet,
                        mix_facings(state->previous_facing, state->facing, layout.fraction), buffer);
        if (layout.has_colors) memcpy(buffer + TRANSFORM_FLOATS, &agents->colors[i].tint, sizeof(color));
        buffer += layout.stride;
        if (layout.has_custom_data)
            memcpy(buffer - COLOR_FLOATS, &agents->colors[i].custom_data, sizeof(color));
#pragma GCC unroll 3
        for (int axis = 0; axis < 3; axis++) {
            min[axis] = min[axis] < feet[axis] ? min[axis] : feet[axis];
            max[axis] = max[axis] > feet[axis] ? max[axis] : feet[axis];
        }
    }
    return (struct aabb){{min[0], min[1], min[2]}, {max[0] - min[0], max[1] - min[1], max[2] - min[2]}};
}

/* ---- The MultiMesh */

/* Returns null if the node has none. */
static variant take_multimesh(struct multimesh_node *self, variant node) {
    const variant given = CALL(node, "get_multimesh");
    if (!to_object(given) || to_object(given) == to_object(self->own_multimesh)) return given;
    const variant own = CALL(get_singleton("ClassDB"), "instantiate", from_name("MultiMesh"));
    static const char *const copied[] = {"mesh", "use_colors", "use_custom_data"};
    set_property(own, "transform_format", from_int(MULTIMESH_TRANSFORM_3D));
    for (size_t i = 0; i < sizeof copied / sizeof *copied; i++)
        set_property(own, copied[i], get_property(given, copied[i]));
    retain(&self->own_multimesh, own);
    CALL(node, "set_multimesh", own);
    return own;
}

/* Each change of capacity allocates on the GPU, and each frame uploads all of it. So it has some slack. */
static size_t fit_capacity(variant multimesh, size_t count) {
    const size_t capacity = (size_t)to_int(CALL(multimesh, "get_instance_count")),
                 roomy = count + count / 32 + 64;
    if (capacity >= count && capacity <= roomy + roomy / 4) return capacity;
    CALL(multimesh, "set_visible_instance_count", from_int(0));
    CALL(multimesh, "set_instance_count", from_int((int64_t)roomy));
    return roomy;
}

static float *writable_buffer(struct multimesh_node *self, size_t float_count) {
    if (type_of(self->buffer) == TYPE(NIL)) retain(&self->buffer, CONSTRUCT(TYPE(PACKED_FLOAT32_ARRAY)));
    CALL(self->buffer, "resize", from_int((int64_t)float_count));
    return allocated(godot.packed_float32_array_operator_index(value_inside(&self->buffer), 0));
}

/* Without bounds, Godot would transform the mesh's box for every instance to find them. */
static void set_bounds(variant multimesh, const transform3d *mesh_transform, struct aabb feet) {
    const variant mesh = CALL(multimesh, "get_mesh");
    struct aabb local = {0};
    if (to_object(mesh)) to_value(TYPE(AABB), CALL(mesh, "get_aabb"), &local);
    const struct affine transform = affine_of(*mesh_transform);
    const point half = {{local.size[0] / 2, local.size[1] / 2, local.size[2] / 2}};
    const point centre = point_add((point){{local.position[0], local.position[1], local.position[2]}}, half);
    const float reach = (float)(point_length(affine_point(&transform, centre)) +
                                point_length(affine_half_extents(&transform, half, &world_axes)));
    for (int axis = 0; axis < 3; axis++) {
        feet.position[axis] -= reach;
        feet.size[axis] += 2 * reach;
    }
    CALL(multimesh, "set_custom_aabb", from_value(TYPE(AABB), &feet));
}

/* ---- Drawing */

static const struct crowd *find_crowd(const struct multimesh_node *self, variant node) {
    return instance_of(CALL(node, "get_node_or_null", self->crowd_path), &crowd_class);
}

/* The engine's fraction goes on cycling while the crowd is paused, so it counts only if the last tick
 * stepped. */
static float fraction_of(const struct multimesh_node *self, const struct crowd *crowd) {
    const variant engine = get_singleton("Engine");
    return self->flags & INTERPOLATES && crowd->physics_frame == to_int(CALL(engine, "get_physics_frames"))
               ? (float)to_float(CALL(engine, "get_physics_interpolation_fraction"))
               : 1;
}

static struct layout layout_of(const struct multimesh_node *self, const struct crowd *crowd,
                               variant multimesh) {
    struct layout layout = {.fraction = fraction_of(self, crowd),
                            .has_colors = to_bool(CALL(multimesh, "is_using_colors")),
                            .has_custom_data = to_bool(CALL(multimesh, "is_using_custom_data"))};
    layout.stride = TRANSFORM_FLOATS + COLOR_FLOATS * (size_t)(layout.has_colors + layout.has_custom_data);
    for (int i = 0; i < 3; i++) {
        const float *basis = self->mesh_transform.basis[i],
                    sign = self->flags & USES_MODEL_FRONT && i != 1 ? -1 : 1;
        layout.mesh[i] = sign * (row){basis[0], basis[1], basis[2], self->mesh_transform.origin[i]};
    }
    return layout;
}

static void draw_agents(struct multimesh_node *self, const struct crowd *crowd, variant multimesh) {
    const struct agent_filter selection = agents_filter(&crowd->agents, self->team, self->profile);
    const struct agent_filter *filter = self->team >= 0 || to_object(self->profile) ? &selection : NULL;
    const size_t count = filter ? agents_count(&crowd->agents, filter) : crowd->agents.count;
    const size_t capacity = fit_capacity(multimesh, count);
    CALL(multimesh, "set_visible_instance_count", from_int((int64_t)count));
    if (count == 0) return;
    const struct layout layout = layout_of(self, crowd, multimesh);
    float *buffer = writable_buffer(self, capacity * layout.stride);
    set_bounds(multimesh, &self->mesh_transform, write_instances(&crowd->agents, filter, layout, buffer));
    CALL(multimesh, "set_buffer", self->buffer);
}

static void draw(struct multimesh_node *self, variant node) {
    const variant multimesh = take_multimesh(self, node);
    const struct crowd *crowd = find_crowd(self, node);
    if (!to_object(multimesh) || !to_bool(CALL(node, "is_visible_in_tree"))) return;
    if (crowd)
        draw_agents(self, crowd, multimesh);
    else
        CALL(multimesh, "set_visible_instance_count", from_int(0));
}

/* ---- The node */

/* Agents are in world coordinates. Godot's own interpolation would add a second tick of delay. */
static void start_drawing(variant node) {
    const transform3d identity = IDENTITY_TRANSFORM;
    CALL(node, "set_as_top_level", from_bool(true));
    CALL(node, "set_transform", from_value(TYPE(TRANSFORM3D), &identity));
    CALL(node, "set_physics_interpolation_mode", from_int(PHYSICS_INTERPOLATION_MODE_OFF));
    CALL(node, "set_process_internal", from_bool(true));
}

static void notify(void *self, int32_t notification) {
    if (notification == NOTIFICATION_ENTER_TREE && !is_in_editor()) start_drawing(object_of(self));
    if (notification == NOTIFICATION_INTERNAL_PROCESS) draw(self, object_of(self));
    if (notification == NOTIFICATION_EDITOR_PRE_SAVE) update_warnings(self);
}

static void add_warnings(void *self, variant warnings) {
    const variant node = object_of(self), multimesh = CALL(node, "get_multimesh");
    if (!find_crowd(self, node))
        CALL(warnings, "append",
             from_text("Make this node a child of a JostleCrowd, or set Crowd Path to one."));
    if (!to_object(multimesh) || !to_object(CALL(multimesh, "get_mesh")))
        CALL(warnings, "append", from_text("Nothing is drawn until Multimesh has a MultiMesh with a mesh."));
}

static void init(void *instance) {
    struct multimesh_node *self = instance;
    retain(&self->crowd_path, CONSTRUCT(TYPE(NODE_PATH), from_text("..")));
    self->team = -1;
    self->mesh_transform = IDENTITY_TRANSFORM;
    self->flags = INTERPOLATES;
}

static void destroy(void *instance) {
    struct multimesh_node *self = instance;
    retain(&self->own_multimesh, NIL);
    retain(&self->buffer, NIL);
}

#define FIELD(name, type, member, ...) \
    { name, type, offsetof(struct multimesh_node, member), __VA_ARGS__ }
static const struct property properties[] = {
    FIELD("crowd_path", FIELD_NODE_PATH, crowd_path, .hint = HINT_NODE_TYPES, .hint_text = "JostleCrowd",
          .on_change = update_warnings),
    FIELD("profile", FIELD_RESOURCE, profile, .hint = HINT_RESOURCE, .hint_text = "JostleProfile"),
    FIELD("team", FIELD_I32, team, -1, UINT16_MAX, .hint = HINT_RANGE, .hint_text = "-1,65535"),
    FIELD("mesh_transform", FIELD_TRANSFORM, mesh_transform, .hint_text = "suffix:m"),
    FIELD("use_model_front", FIELD_FLAG, flags, .flag = USES_MODEL_FRONT),
    FIELD("interpolate", FIELD_FLAG, flags, .flag = INTERPOLATES),
    {0}};

static const struct method methods[] = {
    METHOD(get_warnings, {{0}}, RETURNS(PACKED_STRING_ARRAY), .is_const = true), {0}};

const struct class_info multimesh_class = {.name = "JostleMultiMeshInstance3D",
                                           .parent = "MultiMeshInstance3D",
                                           .size_bytes = sizeof(struct multimesh_node),
                                           .properties = properties,
                                           .methods = {methods},
                                           .init = init,
                                           .destroy = destroy,
                                           .notify = notify,
                                           .add_warnings = add_warnings};
