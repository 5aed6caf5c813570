#include "daemon/engine/physics/geometry/outlines.h"

#include "daemon/engine/physics/dvec.h"
#include "daemon/engine/physics/solids.h"

/* Sets the slab's normal at right angles to the level part of a direction. */
static void align_slab(struct part_outline *outline, double x, double y) {
    const double length = sqrt(x * x + y * y);
    outline->normal[0] = length > 0.0 ? -y / length : 1.0;
    outline->normal[1] = length > 0.0 ? x / length : 0.0;
}

/* The offsets are from the origin, along the slab's normal. */
static void bound_slab(struct part_outline *outline, const double origin[3], double low, double high,
                       const struct rules *rules) {
    const double centre = outline->normal[0] * origin[0] + outline->normal[1] * origin[1];
    outline->slab_low = (centre + low) * (double)rules->per_coarse_tick - 1.0;
    outline->slab_high = (centre + high) * (double)rules->per_coarse_tick + 1.0;
}

static float level_length_squared(vec3 vector) { return vector.x * vector.x + vector.y * vector.y; }

static vec3 longer(vec3 a, vec3 b) { return level_length_squared(b) > level_length_squared(a) ? b : a; }

void outline_triangle(struct part_outline *outline, const struct triangle *triangle, const double origin[3],
                      const struct rules *rules) {
    const vec3 *corners = triangle->corners;
    const vec3 edge = longer(longer(vec_sub(corners[1], corners[0]), vec_sub(corners[2], corners[1])),
                             vec_sub(corners[0], corners[2]));
    outline->bounds = triangle_bounds(triangle, origin, rules);
    outline->flatness = 0;
    align_slab(outline, edge.x, edge.y);
    double offsets[3];
    for (int i = 0; i < 3; i++)
        offsets[i] = outline->normal[0] * (double)corners[i].x + outline->normal[1] * (double)corners[i].y;
    bound_slab(outline, origin, dleast(dleast(offsets[0], offsets[1]), offsets[2]),
               dmost(dmost(offsets[0], offsets[1]), offsets[2]), rules);
}

void outline_rim(struct part_outline *outline, const struct triangle *triangle, uint32_t edges,
                 const double origin[3], const struct rules *rules) {
    struct triangle rim = *triangle;
    for (uint32_t i = 0; i < 3; i++)
        if (edges == 1U << i) rim.corners[(i + 2) % 3] = rim.corners[i];
    outline_triangle(outline, &rim, origin, rules);
}

/* The coarse tick that holds a coordinate. glibc's floor cannot be linked statically into a dynamic game. */
static int32_t tick_at(double coarse) {
    const double held = dclamp(coarse, INT32_MIN, INT32_MAX);
    return (int32_t)held - ((int32_t)held > held);
}

void outline_ground(struct part_outline *outline, const struct triangle *triangle, const double origin[3],
                    const struct rules *rules) {
    outline_triangle(outline, triangle, origin, rules);
    double(*corners)[2] = outline->corners;
    for (uint32_t i = 0; i < 3; i++) {
        corners[i][0] = (origin[0] + (double)triangle->corners[i].x) * (double)rules->per_coarse_tick;
        corners[i][1] = (origin[1] + (double)triangle->corners[i].y) * (double)rules->per_coarse_tick;
    }
    for (uint32_t axis = 0; axis < 2; axis++) {
        const double low =
                         dleast(dleast(corners[0][axis], corners[1][axis]), corners[2][axis]) + GROUND_INSET,
                     high = dmost(dmost(corners[0][axis], corners[1][axis]), corners[2][axis]) - GROUND_INSET;
        outline->bounds.low[axis] = tick_at(low);
        outline->bounds.high[axis] = tick_at(dmost(low, high));
    }
}

void outline_solid(struct part_outline *outline, const struct solid *solid, const struct rules *rules) {
    /* The share covers the rounding of axes, which on a long solid comes to more than a tick. */
    const double padding = (double)(solid_top_speed(solid) * rules->dt) +
                           2e-6 * (double)(solid->half.x + solid->half.y + solid->half.z);
    const vec3 axes[3] = {{1.0f, 0.0f, 0.0f}, {0.0f, 1.0f, 0.0f}, {0.0f, 0.0f, 1.0f}};
    double low[3], high[3];
    for (int i = 0; i < 3; i++) {
        const double reach = (double)solid_reach(solid, solid->axes, axes[i]) + padding;
        low[i] = solid->centre[i] - reach;
        high[i] = solid->centre[i] + reach;
    }
    outline->bounds = bounds_around(rules, low, high);
    outline->flatness = 0;

    const vec3 length =
        longer(longer(vec_scale(solid->axes[0], solid->half.x), vec_scale(solid->axes[1], solid->half.y)),
               vec_scale(solid->axes[2], solid->half.z));
    align_slab(outline, length.x, length.y);
    const vec3 normal = {(float)outline->normal[0], (float)outline->normal[1], 0.0f};
    const double reach = (double)solid_reach(solid, solid->axes, normal) + padding;
    bound_slab(outline, solid->centre, -reach, reach, rules);
}

void outline_box(struct part_outline *outline, const struct bounds *bounds) {
    *outline = (struct part_outline){
        .bounds = *bounds, .normal = {1.0, 0.0}, .slab_low = bounds->low[0], .slab_high = bounds->high[0]};
}
