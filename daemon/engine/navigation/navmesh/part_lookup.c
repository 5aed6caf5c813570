/* Searches the geometry for navigation. Unlike the solver's own searches, these have no budget of steps,
 * since the result would then depend on distant obstacles. */
#include "daemon/engine/navigation/navmesh/part_lookup.h"

#include "daemon/engine/physics/math/sort.h"

enum { MAX_PARTS = 512 }; /* at one point */

/* An obstacle's index depends on the other obstacles, so obstacles are ordered by content. */
static uint64_t sort_key(const struct static_geometry *geometry, uint32_t ref) {
    return ref >> PART_KIND_SHIFT == PART_OBSTACLE ? primitive_hash(primitive_at(geometry, ref)) : ref;
}

static bool part_precedes(const void *a, const void *b, const void *geometry) {
    return sort_key(geometry, ((const struct part_proxy *)a)->ref) <
           sort_key(geometry, ((const struct part_proxy *)b)->ref);
}

static uint32_t find_in_box(const struct static_geometry *geometry, const struct step_params *params,
                            struct proxy_search search) {
    search.steps_left = INT64_MAX;
    search.skips_moving = true;
    if (!static_geometry_search(geometry, params, &search)) return search.capacity + 1;
    heap_sort(search.found, search.count, sizeof *search.found, part_precedes, geometry);
    return search.count;
}

uint32_t find_parts_over(const struct walker_class *walker, const struct static_geometry *geometry,
                         const struct step_params *params, struct cell_box cells, struct part_proxy *found,
                         uint32_t capacity) {
    const double low[3] = {world_coordinate(walker, cells.low[0]), world_coordinate(walker, cells.low[1]),
                           -INFINITY},
                 high[3] = {world_coordinate(walker, cells.high[0]), world_coordinate(walker, cells.high[1]),
                            INFINITY};
    return find_in_box(geometry, params,
                       (struct proxy_search){.box = bounds_around(params, low, high),
                                             .mask = relevant_layers(walker),
                                             .found = found,
                                             .capacity = capacity});
}

const struct primitive *find_solid_at(const struct walker_class *walker,
                                      const struct static_geometry *geometry,
                                      const struct step_params *params, dvec3 point) {
    struct part_proxy parts[MAX_PARTS];
    const double at[3] = {point.x, point.y, point.z};
    const uint32_t count = find_in_box(geometry, params,
                                       (struct proxy_search){.box = bounds_around(params, at, at),
                                                             .mask = walker->profile.mask,
                                                             .found = parts,
                                                             .capacity = MAX_PARTS});
    const struct part_proxy *highest = NULL;
    for (uint32_t i = 0; i < count && count <= MAX_PARTS; i++) {
        const uint32_t kind = parts[i].ref >> PART_KIND_SHIFT;
        if ((kind == PART_OBSTACLE || kind == PART_PRIMITIVE) &&
            primitive_contains(primitive_at(geometry, parts[i].ref), point) &&
            (!highest || parts[i].bounds.high[2] > highest->bounds.high[2]))
            highest = &parts[i];
    }
    return highest ? primitive_at(geometry, highest->ref) : NULL;
}

dvec3 primitive_half_box(const struct primitive *primitive) {
    return (dvec3){primitive_extent(primitive, primitive->axes, (vec3){1.0f, 0.0f, 0.0f}),
                   primitive_extent(primitive, primitive->axes, (vec3){0.0f, 1.0f, 0.0f}),
                   primitive_extent(primitive, primitive->axes, VEC_UP)};
}

bool primitive_contains(const struct primitive *primitive, dvec3 point) {
    const vec3 offset = dvec_rounded(dvec_sub(point, dvec_at(primitive->centre)));
    const vec3 local = {vec_dot(offset, primitive->axes[0]), vec_dot(offset, primitive->axes[1]),
                        vec_dot(offset, primitive->axes[2])};
    const vec3 nearest = primitive_nearest(primitive, local);
    return nearest.x == local.x && nearest.y == local.y && nearest.z == local.z;
}

void triangle_in_cells(const struct walker_class *walker, const struct level_set *levels, uint32_t index,
                       dvec3 corners[3]) {
    const struct level_triangle source = level_triangle(levels, index);
    const dvec3 origin = dvec_at(source.mesh->origin);
    for (uint32_t i = 0; i < 3; i++)
        corners[i] = to_cells(walker, dvec_add(origin, dvec_from(source.triangle->corners[i])));
}

static bool is_just_above(const dvec3 corners[3], dvec3 point, double height) {
    const dvec3 normal = dvec_cross(dvec_sub(corners[1], corners[0]), dvec_sub(corners[2], corners[0]));
    for (uint32_t i = 0; i < 3; i++)
        if (dvec_cross(dvec_sub(corners[(i + 1) % 3], corners[i]), dvec_sub(point, corners[i])).z * normal.z <
            0.0)
            return false;
    return fabs(dvec_dot(dvec_sub(point, corners[0]), normal)) < height * fabs(normal.z);
}

bool rests_on_part(const struct walker_class *walker, const struct static_geometry *geometry,
                   const struct step_params *params, dvec3 point) {
    const double reach = 0.25 * walker->height;
    const dvec3 low = to_world(walker, (dvec3){point.x, point.y, point.z - reach}),
                high = to_world(walker, (dvec3){point.x, point.y, point.z + reach});
    struct part_proxy parts[MAX_PARTS];
    const uint32_t count =
        find_in_box(geometry, params,
                    (struct proxy_search){.box = bounds_around(params, (double[3]){low.x, low.y, low.z},
                                                               (double[3]){high.x, high.y, high.z}),
                                          .mask = walker->profile.mask,
                                          .found = parts,
                                          .capacity = MAX_PARTS});
    for (uint32_t i = 0; i < count && count <= MAX_PARTS; i++) {
        /* cppcheck-suppress uninitvar ; find_in_box filled them through the search */
        if (parts[i].ref >> PART_KIND_SHIFT != PART_TRIANGLE) continue;
        dvec3 corners[3];
        triangle_in_cells(walker, geometry->levels, parts[i].ref & PART_INDEX_MASK, corners);
        if (is_just_above(corners, point, reach)) return true;
    }
    return find_solid_at(walker, geometry, params, low) ||
           find_solid_at(walker, geometry, params,
                         to_world(walker, (dvec3){point.x, point.y, point.z - 0.1 * reach}));
}

bool sample_field(const struct walker_class *walker, const struct heightfield *field, double x, double y,
                  struct surface_sample *sample) {
    const double origin[3] = {world_coordinate(walker, x), world_coordinate(walker, y), field->origin[2]};
    const struct heightfield_sample found = sample_heightfield(field, origin, 0.0f, 0.0f);
    *sample = (struct surface_sample){(origin[2] + (double)found.height) * walker->per_cell,
                                      {found.slope[0], found.slope[1]}};
    if (found.has_surface || !field->has_holes) return true;
    const uint32_t column = heightfield_cell(field, 0, heightfield_coordinate(field, 0, origin, 0.0f)),
                   row = heightfield_cell(field, 1, heightfield_coordinate(field, 1, origin, 0.0f));
    return heightfield_flatness(field, column, row) != 0;
}

struct field_range field_cells_under(const struct walker_class *walker, const struct heightfield *field,
                                     struct cell_box cells) {
    const double low[3] = {world_coordinate(walker, cells.low[0]), world_coordinate(walker, cells.low[1])},
                 high[3] = {world_coordinate(walker, cells.high[0]), world_coordinate(walker, cells.high[1])};
    struct field_range range;
    for (uint32_t axis = 0; axis < 2; axis++) {
        range.first[axis] = heightfield_cell(field, axis, heightfield_coordinate(field, axis, low, 0.0f));
        range.last[axis] = heightfield_cell(field, axis, heightfield_coordinate(field, axis, high, 0.0f));
    }
    return range;
}
