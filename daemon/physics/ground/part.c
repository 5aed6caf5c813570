#include "daemon/physics/ground/part.h"

#include "daemon/physics/compiler.h"
#include "daemon/physics/ground/terrain.h"

enum { MOST_GUESSES = 24 };

static const vec3 up = {0.0f, 0.0f, 1.0f};

static void see_solid(struct part *part, const struct solid *solid, const double origin[3]) {
    part->kind = PART_SOLID;
    part->id = solid->id;
    part->solid = solid;
    part->start = part->centre = vec_between(origin, solid->centre);
    memcpy(part->axes, solid->axes, sizeof part->axes);
}

static void see_plane(struct part *part, const struct plane *plane, const double origin[3]) {
    part->kind = PART_PLANE;
    part->id = plane->id;
    part->normal = plane->normal;
    part->offset = (float)((origin[0] - plane->point[0]) * (double)plane->normal.x +
                           (origin[1] - plane->point[1]) * (double)plane->normal.y +
                           (origin[2] - plane->point[2]) * (double)plane->normal.z);
}

/* In doubles, so that a corner that triangles share is the same point in each. */
static void see_triangle(struct part *part, const struct level *level, uint32_t index,
                         const double origin[3]) {
    const struct triangle *triangle = &level->triangles[index].triangle;
    const struct mesh *mesh = &level->meshes[level->triangles[index].mesh];
    const double x = mesh->origin[0] - origin[0], y = mesh->origin[1] - origin[1],
                 z = mesh->origin[2] - origin[2];
    part->kind = PART_TRIANGLE;
    part->id = mesh->id;
    part->triangle.normal = triangle->normal;
    for (uint32_t i = 0; i < 3; i++) {
        const vec3 corner = triangle->corners[i];
        part->triangle.corners[i] = (vec3){(float)(x + (double)corner.x), (float)(y + (double)corner.y),
                                           (float)(z + (double)corner.z)};
    }
}

static void see_field(struct part *part, const struct field *field, uint32_t triangle,
                      const double origin[3]) {
    part->kind = triangle == WHOLE_FIELD ? PART_FIELD : PART_TRIANGLE;
    part->id = field->id;
    if (triangle == WHOLE_FIELD)
        part->field = field;
    else
        part->triangle = terrain_triangle(field, triangle, origin);
}

void part_from_ref(struct part *part, const struct scenery *scenery, struct part_ref ref,
                   const double origin[3]) {
    const uint32_t index = ref.piece & PIECE_INDEX;
    switch ((enum piece_kind)(ref.piece >> PIECE_KIND_SHIFT)) {
    case PIECE_OBSTACLE:
        see_solid(part, &scenery->obstacles[index], origin);
        break;
    case PIECE_SOLID:
        see_solid(part, &scenery->level->solids[index], origin);
        break;
    case PIECE_PLANE:
        see_plane(part, &scenery->level->planes[index], origin);
        break;
    case PIECE_FIELD:
        see_field(part, &scenery->level->fields[index], ref.triangle, origin);
        break;
    default:
        see_triangle(part, scenery->level, index, origin);
    }
}

void part_pose_at(struct part *part, float time) {
    part->centre = vec_add(part->start, solid_pose_after(part->solid, time, part->axes));
}

vec3 part_velocity(const struct part *part, vec3 point, float time) {
    if (!part_moves(part)) return (vec3){0.0f, 0.0f, 0.0f};
    const vec3 turning = vec_cross(part->solid->spin, vec_sub(point, part->centre));
    return vec_add_scaled(vec_add(part->solid->velocity, turning), vec_cross(part->solid->spin, turning),
                          0.5f * time);
}

float part_speed_near(const struct part *part, vec3 place, float distance) {
    if (!part_moves(part)) return 0.0f;
    const float arm =
        least(vec_length(vec_sub(place, part->centre)) + distance, vec_length(part->solid->half));
    return vec_length(part->solid->velocity) + vec_length(part->solid->spin) * arm;
}

INLINE struct gap gap_along(vec3 offset, vec3 to) {
    const float distance = vec_length(offset);
    return (struct gap){distance, vec_scale(offset, 1.0f / most(distance, TINY_LENGTH)), vec_sub(to, offset)};
}

INLINE vec3 to_local(const struct part *part, vec3 point) {
    const vec3 offset = vec_sub(point, part->centre);
    return (vec3){vec_dot(offset, part->axes[0]), vec_dot(offset, part->axes[1]),
                  vec_dot(offset, part->axes[2])};
}

/* From the solid's nearest point. */
INLINE vec3 solid_offset(const struct part *part, vec3 point) {
    const vec3 local = to_local(part, point), out = vec_sub(local, solid_nearest(part->solid, local));
    return vec_add_scaled(vec_add_scaled(vec_scale(part->axes[0], out.x), part->axes[1], out.y),
                          part->axes[2], out.z);
}

/* Distance to a convex solid is convex along the spine, and its slope has the sign of the offset's upward
 * part. */
static float nearest_height(const struct part *part, struct spine spine) {
    if (part->solid->upright) return clamp(part->centre.z - spine.base.z, 0.0f, spine.length);
    float low = 0.0f, low_slope = solid_offset(part, spine.base).z;
    if (low_slope >= 0.0f) return low;
    float high = spine.length, high_slope = solid_offset(part, vec_add_scaled(spine.base, up, high)).z;
    if (high_slope <= 0.0f) return high;
    /* False position, halving the end that is kept so that it cannot stick. */
    float height = low;
    for (uint32_t i = 0; i < MOST_GUESSES; i++) {
        height = low + (high - low) * (low_slope / (low_slope - high_slope));
        const vec3 offset = solid_offset(part, vec_add_scaled(spine.base, up, height));
        if (offset.z * offset.z <= 1e-6f * vec_dot(offset, offset)) break;
        *(offset.z < 0.0f ? &low : &high) = height;
        *(offset.z < 0.0f ? &low_slope : &high_slope) = offset.z;
        if (i > 0) *(offset.z < 0.0f ? &high_slope : &low_slope) *= 0.5f;
    }
    return height;
}

INLINE bool lies_over(const struct triangle *triangle, vec3 point) {
    const vec3 *corners = triangle->corners, normal = triangle->normal;
    return vec_dot(vec_cross(vec_sub(corners[1], corners[0]), vec_sub(point, corners[0])), normal) >= 0.0f &&
           vec_dot(vec_cross(vec_sub(corners[2], corners[1]), vec_sub(point, corners[1])), normal) >= 0.0f &&
           vec_dot(vec_cross(vec_sub(corners[0], corners[2]), vec_sub(point, corners[2])), normal) >= 0.0f;
}

/* Takes the edge's nearest point to the spine, if it is nearer than the best so far. */
INLINE void try_edge(vec3 from, vec3 to, struct spine spine, float *best_squared, vec3 *offset, vec3 *point) {
    const vec3 edge = vec_sub(to, from), base = vec_sub(spine.base, from);
    const float flat_squared = edge.x * edge.x + edge.y * edge.y,
                flat_along = edge.x * base.x + edge.y * base.y;
    const float from_above = clamp(flat_along / most(flat_squared, TINY_LENGTH), 0.0f, 1.0f);
    const float z = base.z + clamp(edge.z * from_above - base.z, 0.0f, spine.length);
    const float share =
        clamp((flat_along + edge.z * z) / (flat_squared + edge.z * edge.z + TINY_LENGTH), 0.0f, 1.0f);
    const vec3 along = vec_scale(edge, share);
    const vec3 out = {base.x - along.x, base.y - along.y,
                      base.z - along.z + clamp(along.z - base.z, 0.0f, spine.length)};
    const float squared = vec_dot(out, out);
    if (squared >= *best_squared) return;
    *best_squared = squared;
    *offset = out;
    *point = vec_add(from, along);
}

INLINE struct gap triangle_gap(const struct triangle *triangle, struct spine spine) {
    const vec3 normal = triangle->normal, *corners = triangle->corners;
    const float low = vec_dot(vec_sub(spine.base, corners[0]), normal), high = low + normal.z * spine.length;
    const bool straddles = (low < 0.0f) != (high < 0.0f);
    if (straddles && lies_over(triangle, vec_add_scaled(spine.base, up, spine.length * low / (low - high))))
        return (struct gap){.distance = 0.0f};

    float best_squared = 1e36f;
    vec3 offset = up, point = spine.base;
    for (uint32_t end = 0; end < 2; end++) {
        const bool upper = (fabsf(high) < fabsf(low)) == (end == 0);
        const vec3 tip = vec_add_scaled(spine.base, up, upper ? spine.length : 0.0f);
        const float height = upper ? high : low;
        if (height * height < best_squared && lies_over(triangle, tip)) {
            best_squared = height * height;
            offset = vec_scale(normal, height);
            point = vec_sub(tip, offset);
            if (!straddles)
                return (struct gap){fabsf(height), height < 0.0f ? vec_scale(normal, -1.0f) : normal, point};
        }
        if (!straddles) break; /* the farther end cannot be nearest */
    }
    try_edge(corners[0], corners[1], spine, &best_squared, &offset, &point);
    try_edge(corners[1], corners[2], spine, &best_squared, &offset, &point);
    try_edge(corners[2], corners[0], spine, &best_squared, &offset, &point);
    return gap_along(offset, vec_add(point, offset));
}

struct gap part_gap(const struct part *part, struct spine spine) {
    if (part->kind == PART_TRIANGLE) return triangle_gap(&part->triangle, spine);
    if (part->kind == PART_SOLID)
        return part_gap_to_point(part, vec_add_scaled(spine.base, up, nearest_height(part, spine)));
    return part_gap_to_point(part,
                             vec_add_scaled(spine.base, up, part->normal.z < 0.0f ? spine.length : 0.0f));
}

struct gap part_gap_to_point(const struct part *part, vec3 point) {
    if (part->kind == PART_TRIANGLE) return triangle_gap(&part->triangle, (struct spine){point, 0.0f});
    if (part->kind == PART_SOLID) return gap_along(solid_offset(part, point), point);
    const float height = vec_dot(point, part->normal) + part->offset;
    return (struct gap){height, part->normal, vec_add_scaled(point, part->normal, -height)};
}

vec3 part_face_at(const struct part *part, const struct gap *gap) {
    if (part->kind == PART_PLANE) return part->normal;
    if (part->kind == PART_TRIANGLE)
        return vec_scale(part->triangle.normal, part->triangle.normal.z < 0.0f ? -1.0f : 1.0f);
    vec3 face = {0.0f, 0.0f, -1.0f};
    const uint32_t shape = part->solid->shape;
    for (uint32_t axis = shape == JOSTLE_SHAPE_BOX        ? 0
                         : shape == JOSTLE_SHAPE_CYLINDER ? 2
                                                          : 3;
         axis < 3; axis++) {
        const float outward = vec_dot(gap->normal, part->axes[axis]);
        const vec3 side = vec_scale(part->axes[axis], outward < 0.0f ? -1.0f : 1.0f);
        if (fabsf(outward) > 1e-3f && side.z > face.z) face = side;
    }
    return face;
}

float part_reach(const struct part *part, vec3 direction) {
    const vec3 half = part->solid->half;
    const float x = vec_dot(direction, part->axes[0]), y = vec_dot(direction, part->axes[1]);
    const float along = fabsf(vec_dot(direction, part->axes[2])) * half.z;
    if (part->solid->shape == JOSTLE_SHAPE_BOX) return fabsf(x) * half.x + fabsf(y) * half.y + along;
    return part->solid->shape == JOSTLE_SHAPE_SPHERE ? half.x : sqrtf(x * x + y * y) * half.x + along;
}
