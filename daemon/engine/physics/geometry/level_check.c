/* Validates the geometry of a level. Every range check is written so that NaN fails it. */
#include <float.h>

#include "daemon/engine/physics/geometry/level.h"
#include "shm/validate/ranges.h"
#include "shm/validate/records.h"

struct level_check {
    float metre;
    uint32_t up_axis;
    double coordinate_limit;
    uint64_t samples, vertices, triangles; /* running totals */
    struct error *error;
};

static bool check_array(const char *name, const void *array, const char *count_name, uint32_t count,
                        uint32_t limit, struct error *error) {
    if (count <= limit && (array || count == 0)) return true;
    if (count > limit)
        error_set(error, "%s is %u; it must be at most %u", count_name, count, limit);
    else
        error_set(error, "%s is NULL, but %s is %u", name, count_name, count);
    return false;
}

static bool check_arrays(const jostle_geometry *geometry, struct error *error) {
    return check_array("obstacles", geometry->obstacles, "obstacle_count", geometry->obstacle_count,
                       MAX_LEVEL_OBSTACLES, error) &&
           check_array("planes", geometry->planes, "plane_count", geometry->plane_count, MAX_LEVEL_PLANES,
                       error) &&
           check_array("heightfields", geometry->heightfields, "heightfield_count",
                       geometry->heightfield_count, MAX_LEVEL_HEIGHTFIELDS, error) &&
           check_array("meshes", geometry->meshes, "mesh_count", geometry->mesh_count, MAX_LEVEL_MESHES,
                       error);
}

static bool check_position(const struct level_check *check, const char *array, uint32_t index,
                           const double position[3]) {
    const double limit = check->coordinate_limit;
    for (int i = 0; i < 3; i++)
        if (!(fabs(position[i]) <= limit))
            return error_set(check->error, "%s[%u].position[%d] is %g; it must be from %g to %g", array,
                             index, i, position[i], -limit, limit);
    return true;
}

static bool check_zero_motion(const float motion[3], const char *name, uint32_t index, struct error *error) {
    for (int i = 0; i < 3; i++)
        if (motion[i] != 0.0f)
            return error_set(error, "obstacles[%u].%s[%d] is %g; it must be 0, because a level cannot move",
                             index, name, i, (double)motion[i]);
    return true;
}

static bool check_static_obstacle(const struct level_check *check, const jostle_obstacle *obstacle,
                                  uint32_t index) {
    struct error *error = check->error;
    if (obstacle->flags & JOSTLE_OBSTACLE_SENSOR)
        return error_set(error, "obstacles[%u] is a sensor, and only a frame's obstacles can be", index);
    return check_zero_motion(obstacle->velocity, "velocity", index, error) &&
           check_zero_motion(obstacle->angular_velocity, "angular_velocity", index, error) &&
           check_obstacle(obstacle, index, check->metre, check->up_axis, 0.0f, error);
}

static bool check_plane(const struct level_check *check, const jostle_plane *plane, uint32_t index) {
    const float *normal = plane->normal;
    const double size = fabs((double)normal[0]) + fabs((double)normal[1]) + fabs((double)normal[2]);
    if (!(size > 0.0 && size <= DBL_MAX))
        return error_set(check->error, "planes[%u].normal is (%g, %g, %g); it must be finite and not zero",
                         index, (double)normal[0], (double)normal[1], (double)normal[2]);
    if (plane->reserved)
        return error_set(check->error, "planes[%u].reserved is %u; it must be 0", index, plane->reserved);
    return check_position(check, "planes", index, plane->position);
}

/* Side 0 is the columns, along x, and side 1 is the rows. */
static bool check_heightfield_side(const struct level_check *check, const jostle_heightfield *field,
                                   uint32_t index, int side) {
    const char *name = side == 0 ? "columns" : "rows";
    const uint32_t count = side == 0 ? field->columns : field->rows;
    if (count < 2 || count > MAX_FIELD_SIDE)
        return error_set(check->error, "heightfields[%u].%s is %u; it must be from 2 to %d", index, name,
                         count, MAX_FIELD_SIDE);

    const float spacing = field->spacing[side];
    const float min = MIN_FIELD_SPACING_M * check->metre, max = MAX_FIELD_SPACING_M * check->metre;
    if (!(spacing >= min && spacing <= max))
        return error_set(check->error, "heightfields[%u].spacing[%d] is %g; it must be from %g to %g", index,
                         side, (double)spacing, (double)min, (double)max);

    const int axis = side == 0 ? 0 : check->up_axis == JOSTLE_UP_Y ? 2 : 1;
    const double end = field->position[axis] + (double)spacing * (count - 1);
    if (end > check->coordinate_limit)
        return error_set(check->error, "heightfields[%u].%s end at %g; no coordinate may exceed %g", index,
                         name, end, check->coordinate_limit);
    return true;
}

static bool check_heights(const struct level_check *check, const jostle_heightfield *field, uint32_t index) {
    const float limit = MAX_FIELD_HEIGHT_M * check->metre;
    if (!field->heights) return error_set(check->error, "heightfields[%u].heights is NULL", index);
    for (uint32_t i = 0; i < field->columns * field->rows; i++)
        if (!(fabsf(field->heights[i]) <= limit))
            return error_set(
                check->error,
                "heightfields[%u].heights[%u] is %g, in column %u of row %u; it must be from %g to %g", index,
                i, (double)field->heights[i], i % field->columns, i / field->columns, (double)-limit,
                (double)limit);
    return true;
}

static bool check_heightfield(struct level_check *check, const jostle_heightfield *field, uint32_t index) {
    if (!check_position(check, "heightfields", index, field->position) ||
        !check_heightfield_side(check, field, index, 0) || !check_heightfield_side(check, field, index, 1))
        return false;
    check->samples += (uint64_t)field->columns * field->rows;
    if (check->samples > MAX_LEVEL_SAMPLES)
        return error_set(check->error,
                         "heightfields[%u] has %u by %u samples; a level may have at most %d in all", index,
                         field->columns, field->rows, MAX_LEVEL_SAMPLES);
    return check_heights(check, field, index);
}

static bool check_vertices(struct level_check *check, const jostle_mesh *mesh, uint32_t index) {
    const double limit = check->coordinate_limit;
    check->vertices += mesh->vertex_count;
    if (check->vertices > MAX_LEVEL_VERTICES)
        return error_set(check->error, "meshes[%u].vertex_count is %u; a level may have at most %d in all",
                         index, mesh->vertex_count, MAX_LEVEL_VERTICES);
    if (mesh->vertex_count > 0 && !mesh->vertices)
        return error_set(check->error, "meshes[%u].vertices is NULL", index);
    for (uint32_t i = 0; i < 3 * mesh->vertex_count; i++)
        if (!(fabs(mesh->position[i % 3] + (double)mesh->vertices[i]) <= limit))
            return error_set(
                check->error,
                "meshes[%u].vertices[%u] is %g, in vertex %u; with the mesh's position it must be "
                "from %g to %g",
                index, i, (double)mesh->vertices[i], i / 3, -limit, limit);
    return true;
}

static bool check_indices(struct level_check *check, const jostle_mesh *mesh, uint32_t index) {
    check->triangles += mesh->triangle_count;
    if (check->triangles > MAX_LEVEL_TRIANGLES)
        return error_set(check->error, "meshes[%u].triangle_count is %u; a level may have at most %d in all",
                         index, mesh->triangle_count, MAX_LEVEL_TRIANGLES);
    if (mesh->triangle_count > 0 && !mesh->indices)
        return error_set(check->error, "meshes[%u].indices is NULL", index);
    for (uint32_t i = 0; i < 3 * mesh->triangle_count; i++)
        if (mesh->indices[i] >= mesh->vertex_count)
            return error_set(
                check->error,
                "meshes[%u].indices[%u] is %u, in triangle %u; it must be below vertex_count, %u", index, i,
                mesh->indices[i], i / 3, mesh->vertex_count);
    return true;
}

static bool check_mesh(struct level_check *check, const jostle_mesh *mesh, uint32_t index) {
    return check_position(check, "meshes", index, mesh->position) && check_vertices(check, mesh, index) &&
           check_indices(check, mesh, index);
}

bool check_level_geometry(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis,
                          struct error *error) {
    struct level_check check = {.metre = units_per_metre,
                                .up_axis = up_axis,
                                .coordinate_limit = MAX_COORDINATE_M * (double)units_per_metre,
                                .error = error};
    const uint32_t unknown_flags = geometry->flags & ~(uint32_t)JOSTLE_GEOMETRY_FLIP_DIAGONALS;
    if (unknown_flags) return error_set(error, "geometry.flags has the unknown bits 0x%x", unknown_flags);
    if (!check_arrays(geometry, error)) return false;
    for (uint32_t i = 0; i < geometry->obstacle_count; i++)
        if (!check_static_obstacle(&check, &geometry->obstacles[i], i)) return false;
    for (uint32_t i = 0; i < geometry->plane_count; i++)
        if (!check_plane(&check, &geometry->planes[i], i)) return false;
    for (uint32_t i = 0; i < geometry->heightfield_count; i++)
        if (!check_heightfield(&check, &geometry->heightfields[i], i)) return false;
    for (uint32_t i = 0; i < geometry->mesh_count; i++)
        if (!check_mesh(&check, &geometry->meshes[i], i)) return false;
    return true;
}
