/* Finds the motionless parts of the geometry that matter to a class of walker, and measures them in its
 * cells. */
#pragma once
#include "daemon/engine/navigation/navmesh/tile.h"
#include "daemon/engine/physics/geometry/static_geometry.h"

enum { FLOOR_LAYER = 1 }; /* of the world's infinite floor */

/* Lists the parts whose bounds overlap the cells at any height. Their order depends only on the parts
 * themselves. Returns the count, or capacity + 1 if there are too many. */
uint32_t find_parts_over(const struct walker_class *walker, const struct static_geometry *geometry,
                         const struct step_params *params, struct cell_box cells, struct part_proxy *found,
                         uint32_t capacity);

/* Returns a motionless solid primitive that contains a point, which is in world units, or NULL. Of several,
 * it is the one with the highest top. */
const struct primitive *find_solid_at(const struct walker_class *walker,
                                      const struct static_geometry *geometry,
                                      const struct step_params *params, dvec3 point);

/* Whether a point, in cells, is on or just above a triangle or a primitive that is solid to the walker. */
bool rests_on_part(const struct walker_class *walker, const struct static_geometry *geometry,
                   const struct step_params *params, dvec3 point);

/* These two are in world units. The first returns the half extents of the bounding box. */
dvec3 primitive_half_box(const struct primitive *primitive);
bool primitive_contains(const struct primitive *primitive, dvec3 point);

void triangle_in_cells(const struct walker_class *walker, const struct level_set *levels, uint32_t index,
                       dvec3 corners[3]);

struct surface_sample {
    double height;
    float gradient[2];
};

/* The plane must not be vertical. */
static inline struct surface_sample sample_plane(dvec3 point, vec3 normal, double x, double y) {
    const float gradient[2] = {-normal.x / normal.z, -normal.y / normal.z};
    return (struct surface_sample){point.z + (double)gradient[0] * (x - point.x) +
                                       (double)gradient[1] * (y - point.y),
                                   {gradient[0], gradient[1]}};
}

/* A position beyond the edge gets the height of the edge. Returns false in a hole. */
bool sample_field(const struct walker_class *walker, const struct heightfield *field, double x, double y,
                  struct surface_sample *sample);

struct field_range field_cells_under(const struct walker_class *walker, const struct heightfield *field,
                                     struct cell_box cells);
