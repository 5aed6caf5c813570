/* The narrow phase of a character against one sphere, box or cylinder. collider.h declares these functions,
 * and describes the character's shape, with its feet and spine. */
#include <string.h>

#include "daemon/engine/physics/geometry/collider.h"

enum { MAX_ROOT_ITERATIONS = 24 };

/* A spine closer to the primitive than this many radii counts as inside, since the normal would be noise. */
#define INSIDE_RADII 0.01f

void pose_primitive(struct posed_primitive *posed, const struct primitive *primitive, const double origin[3],
                    float time) {
    posed->primitive = primitive;
    posed->centre = vec_between(origin, primitive->centre);
    if (primitive->moving)
        posed->centre = vec_add(posed->centre, primitive_pose_after(primitive, time, posed->axes));
    else
        memcpy(posed->axes, primitive->axes, sizeof posed->axes);
}

vec3 primitive_point_velocity(const struct posed_primitive *posed, vec3 point, float time) {
    const struct primitive *primitive = posed->primitive;
    const vec3 tangential = vec_cross(primitive->spin, vec_sub(point, posed->centre));
    return vec_add_scaled(vec_add(primitive->velocity, tangential), vec_cross(primitive->spin, tangential),
                          0.5f * time);
}

INLINE vec3 to_local(const struct posed_primitive *posed, vec3 point) {
    const vec3 offset = vec_sub(point, posed->centre);
    return (vec3){vec_dot(offset, posed->axes[0]), vec_dot(offset, posed->axes[1]),
                  vec_dot(offset, posed->axes[2])};
}

INLINE vec3 from_local(const struct posed_primitive *posed, vec3 vector) {
    return vec_add_scaled(vec_add_scaled(vec_scale(posed->axes[0], vector.x), posed->axes[1], vector.y),
                          posed->axes[2], vector.z);
}

INLINE vec3 local_offset(const struct posed_primitive *posed, vec3 point) {
    const vec3 local = to_local(posed, point);
    return vec_sub(local, primitive_nearest(posed->primitive, local));
}

vec3 offset_from_primitive(const struct posed_primitive *posed, vec3 point) {
    return from_local(posed, local_offset(posed, point));
}

/* ---- The capsule ---- */

/* Returns the height along the spine that is closest to the primitive. The distance to a convex shape is
 * convex along the spine, and its derivative has the sign of offset.z, so this finds the root of offset.z. */
static float nearest_height(const struct posed_primitive *posed, vec3 base, float spine) {
    if (posed->primitive->upright) return clamp(posed->centre.z - base.z, 0.0f, spine);
    float low = 0.0f, low_slope = offset_from_primitive(posed, base).z;
    if (low_slope >= 0.0f) return low;
    float high = spine, high_slope = offset_from_primitive(posed, vec_raised(base, high)).z;
    if (high_slope <= 0.0f) return high;
    /* Regula falsi. As in the Illinois method, the retained end's value is halved so that it cannot stall. */
    float height = low;
    for (uint32_t i = 0; i < MAX_ROOT_ITERATIONS; i++) {
        height = low + (high - low) * (low_slope / (low_slope - high_slope));
        const vec3 offset = offset_from_primitive(posed, vec_raised(base, height));
        if (offset.z * offset.z <= 1e-7f * vec_dot(offset, offset)) break;
        *(offset.z < 0.0f ? &low : &high) = height;
        *(offset.z < 0.0f ? &low_slope : &high_slope) = offset.z;
        if (i > 0) *(offset.z < 0.0f ? &high_slope : &low_slope) *= 0.5f;
    }
    return height;
}

float primitive_planar_distance(const struct posed_primitive *posed, vec3 point) {
    const float reach = vec_length(posed->primitive->half);
    const vec3 base = {point.x, point.y, posed->centre.z - reach};
    return vec_length(
        offset_from_primitive(posed, vec_raised(base, nearest_height(posed, base, 2.0f * reach))));
}

static bool is_from_face(const struct primitive *primitive, vec3 offset) {
    if (primitive->shape == JOSTLE_SHAPE_BOX)
        return (offset.x != 0.0f) + (offset.y != 0.0f) + (offset.z != 0.0f) == 1;
    return primitive->shape == JOSTLE_SHAPE_CYLINDER && offset.x == 0.0f && offset.y == 0.0f;
}

static struct part_contact capsule_contact(const struct posed_primitive *posed,
                                           const struct character_shape *shape, vec3 feet) {
    const vec3 base = vec_raised(feet, shape->radius),
               nearest = vec_raised(base, nearest_height(posed, base, shape->spine));
    const vec3 local = local_offset(posed, nearest), offset = from_local(posed, local);
    const float distance = vec_length(offset);
    if (distance <= INSIDE_RADII * shape->radius)
        return (struct part_contact){.gap = -shape->radius, .point = feet, .kind = CONTACT_INSIDE};
    return (struct part_contact){.gap = distance - shape->radius,
                                 .normal = vec_scale(offset, 1.0f / distance),
                                 .point = vec_sub(nearest, offset),
                                 .kind = is_from_face(posed->primitive, local) ? CONTACT_FACE : CONTACT_EDGE};
}

/* ---- The feet ---- */

/* A supporting plane on top of a primitive: normal . (x - centre) = offset. */
struct upper_plane {
    vec3 normal;
    float offset;
    bool is_flat;    /* it contains a face, and is not a tangent to a curved surface */
    bool is_clamped; /* it was limited to the steepest walkable slope, so it is not tangent under the feet */
};

struct plane_choice {
    struct upper_plane plane;
    float height; /* the vertical distance from the plane up to the feet */
};

/* Keeps the plane that is lowest at the feet. The primitive is convex, so it is the tightest bound. */
static void try_plane(struct plane_choice *choice, struct upper_plane plane, vec3 from_centre) {
    const float height = (vec_dot(plane.normal, from_centre) - plane.offset) / plane.normal.z;
    if (height > choice->height) *choice = (struct plane_choice){plane, height};
}

static void try_face(struct plane_choice *choice, vec3 axis, float half, float slope_cosine,
                     vec3 from_centre) {
    if (fabsf(axis.z) < slope_cosine) return;
    const vec3 normal = vec_scale(axis, axis.z < 0.0f ? -1.0f : 1.0f);
    try_plane(choice, (struct upper_plane){normal, half, .is_flat = true}, from_centre);
}

/* Tries the walkable tangent to a cross-section of a sphere or cylinder. The circle's plane is spanned by
 * `top`, which points to its highest point, and by the horizontal `side`. */
static void try_tangent(struct plane_choice *choice, vec3 top, vec3 side, float radius, float slope_cosine,
                        vec3 from_centre) {
    if (top.z < slope_cosine) return;
    const float min_cosine = slope_cosine / top.z, max_sine = sqrtf(1.0f - min_cosine * min_cosine);
    const float ideal_sine = vec_dot(from_centre, side) / radius,
                sine = clamp(ideal_sine, -max_sine, max_sine);
    const vec3 normal =
        vec_add_scaled(vec_scale(top, maxf(sqrtf(1.0f - sine * sine), min_cosine)), side, sine);
    try_plane(choice, (struct upper_plane){normal, radius, .is_clamped = sine != ideal_sine}, from_centre);
}

static struct plane_choice choose_plane(const struct posed_primitive *posed, float slope_cosine,
                                        vec3 from_centre) {
    const struct primitive *primitive = posed->primitive;
    const vec3 up = {0.0f, 0.0f, 1.0f}, axis = posed->axes[2];
    struct plane_choice choice = {.height = -FAR_GAP};
    if (primitive->shape == JOSTLE_SHAPE_SPHERE) {
        try_tangent(&choice, up, vec_planar_direction(from_centre), primitive->half.x, slope_cosine,
                    from_centre);
        return choice;
    }
    try_face(&choice, axis, primitive->half.z, slope_cosine, from_centre);
    if (primitive->upright) return choice;
    if (primitive->shape == JOSTLE_SHAPE_BOX) {
        try_face(&choice, posed->axes[0], primitive->half.x, slope_cosine, from_centre);
        try_face(&choice, posed->axes[1], primitive->half.y, slope_cosine, from_centre);
    } else {
        const vec3 side = vec_planar_direction(vec_cross(axis, up));
        try_tangent(&choice, vec_cross(side, axis), side, primitive->half.x, slope_cosine, from_centre);
    }
    return choice;
}

/* Returns the distance from a point in the plane of a flat face to that face's edge; negative outside. */
static float distance_to_boundary(const struct posed_primitive *posed, vec3 normal, vec3 point) {
    const vec3 local = to_local(posed, point), half = posed->primitive->half;
    if (posed->primitive->shape == JOSTLE_SHAPE_CYLINDER) return half.x - vec_planar_length(local);
    const float insets[3] = {half.x - fabsf(local.x), half.y - fabsf(local.y), half.z - fabsf(local.z)};
    float inset = FAR_GAP;
    for (uint32_t i = 0; i < 3; i++)
        if (fabsf(vec_dot(normal, posed->axes[i])) < 0.5f) inset = minf(inset, insets[i]);
    return inset;
}

struct part_contact primitive_walkable_face(const struct posed_primitive *posed,
                                            const struct character_shape *shape, vec3 feet) {
    const struct plane_choice choice = choose_plane(posed, shape->slope_cosine, vec_sub(feet, posed->centre));
    if (choice.height == -FAR_GAP) return (struct part_contact){.gap = -FAR_GAP};
    const struct upper_plane *plane = &choice.plane;
    const vec3 under = vec_raised(feet, -choice.height), half = posed->primitive->half;
    struct part_contact contact = {choice.height * plane->normal.z, plane->normal, under, CONTACT_FEET, 0.0f};
    if (plane->is_flat) {
        contact.inset = distance_to_boundary(posed, plane->normal, under) * plane->normal.z;
        if (contact.inset >= 0.0f) return contact;
        contact.point = vec_sub(under, offset_from_primitive(posed, under));
    } else {
        const bool is_cylinder = posed->primitive->shape == JOSTLE_SHAPE_CYLINDER;
        const float along = is_cylinder ? to_local(posed, under).z : 0.0f;
        if (!plane->is_clamped && fabsf(along) <= half.z) return contact;
        contact.point = vec_add_scaled(vec_add_scaled(posed->centre, plane->normal, plane->offset),
                                       posed->axes[2], clamp(along, -half.z, half.z));
    }
    contact.kind = CONTACT_FOOT_CONE;
    return contact;
}

/* The shape is a capsule intersected with a cone, so it is separated from the primitive if the capsule is, or
 * if the feet are above one of the primitive's walkable planes. */
struct part_contact primitive_contact(const struct posed_primitive *posed,
                                      const struct character_shape *shape, vec3 feet) {
    const struct primitive *primitive = posed->primitive;
    if (primitive->upright &&
        posed->centre.z + primitive->half.z > feet.z + shape->radius / shape->slope_cosine &&
        primitive->shape != JOSTLE_SHAPE_SPHERE)
        return capsule_contact(posed, shape, feet);
    const struct part_contact face = primitive_walkable_face(posed, shape, feet);
    if (face.kind == CONTACT_FEET && face.gap + shape->radius * face.normal.z > INSIDE_RADII * shape->radius)
        return face;
    const struct part_contact capsule = capsule_contact(posed, shape, feet);
    return face.gap > capsule.gap && face.normal.z < 1.0f ? face : capsule;
}
