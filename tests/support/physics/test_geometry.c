/* Builds box obstacles for tests, and converts them to a triangle mesh. */
#include "tests/support/physics/test_geometry.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "shm/base/array.h"

jostle_obstacle *add_box_obstacle(struct sim *sim, const double centre[3], const float half_extents[3]) {
    assert_true(sim->obstacle_count < sim->setup.capacity.obstacles);
    jostle_obstacle *box = &sim->obstacles[sim->obstacle_count++];
    *box = (jostle_obstacle){.id = sim->obstacle_count, .shape = JOSTLE_SHAPE_BOX};
    memcpy(box->position, centre, sizeof box->position);
    memcpy(box->half_extents, half_extents, sizeof box->half_extents);
    return box;
}

jostle_obstacle *add_block_obstacle(struct sim *sim, double x0, double y0, double z0, double x1, double y1,
                                    double z1) {
    return add_box_obstacle(sim, (double[]){(x0 + x1) / 2, (y0 + y1) / 2, (z0 + z1) / 2},
                            (float[]){(float)(x1 - x0) / 2, (float)(y1 - y0) / 2, (float)(z1 - z0) / 2});
}

void rotate_by_obstacle(const jostle_obstacle *obstacle, const double in[3], bool inverse, double out[3]) {
    const float *q = obstacle->rotation;
    const double x = q[0], y = q[1], z = q[2], w = inverse ? -q[3] : q[3],
                 squared = x * x + y * y + z * z + w * w;
    const double scale = squared > 0 ? 2 / squared : 0;
    const double t[3] = {scale * (y * in[2] - z * in[1]), scale * (z * in[0] - x * in[2]),
                         scale * (x * in[1] - y * in[0])};
    const double rotated[3] = {in[0] + w * t[0] + y * t[2] - z * t[1], in[1] + w * t[1] + z * t[0] - x * t[2],
                               in[2] + w * t[2] + x * t[1] - y * t[0]};
    memcpy(out, rotated, sizeof rotated);
}

void rotate_obstacle(jostle_obstacle *obstacle, uint32_t axis, double degrees) {
    obstacle->rotation[axis] = (float)sin(degrees * M_PI / 360);
    obstacle->rotation[3] = (float)cos(degrees * M_PI / 360);
    rotate_by_obstacle(obstacle, obstacle->position, false, obstacle->position);
}

static void add_quad(struct array *vertices, const jostle_obstacle *box, uint32_t face,
                     const uint32_t divisions[2], uint32_t quad) {
    static const uint32_t corners[6][2] = {{0, 0}, {1, 0}, {1, 1}, {0, 0}, {1, 1}, {0, 1}};
    const uint32_t axis = face / 2, cell[2] = {quad % divisions[0], quad / divisions[0]};
    for (uint32_t i = 0; i < 6; i++) {
        double point[3];
        point[axis] = face % 2 ? box->half_extents[axis] : -box->half_extents[axis];
        for (uint32_t side = 0; side < 2; side++) {
            const uint32_t along = (axis + 1 + side) % 3;
            point[along] =
                box->half_extents[along] * (2.0 * (cell[side] + corners[i][side]) / divisions[side] - 1);
        }
        rotate_by_obstacle(box, point, false, point);
        float *vertex = array_add(vertices, sizeof(float[3]));
        if (!vertex) abort();
        for (uint32_t k = 0; k < 3; k++) vertex[k] = (float)(point[k] + box->position[k]);
    }
}

void convert_boxes_to_mesh(struct sim *sim, double side, bool floor) {
    struct array vertices = {0};
    for (const jostle_obstacle *box = sim->obstacles; box < sim->obstacles + sim->obstacle_count; box++) {
        for (uint32_t face = 0; face < 6; face++) {
            const uint32_t divisions[2] = {(uint32_t)ceil(2 * box->half_extents[(face / 2 + 1) % 3] / side),
                                           (uint32_t)ceil(2 * box->half_extents[(face / 2 + 2) % 3] / side)};
            for (uint32_t quad = 0; quad < divisions[0] * divisions[1]; quad++)
                add_quad(&vertices, box, face, divisions, quad);
        }
    }
    const uint32_t vertex_count = (uint32_t)vertices.count;
    uint32_t *indices = calloc(vertex_count + 1, sizeof *indices);
    if (!indices) abort();
    for (uint32_t i = 0; i < vertex_count; i++) indices[i] = i;
    const jostle_mesh mesh = {.vertices = vertices.items,
                              .indices = indices,
                              .vertex_count = vertex_count,
                              .triangle_count = vertex_count / 3,
                              .id = 1};
    const jostle_plane plane = {.normal = {0, 0, 1}};
    sim_set_level(
        sim, (jostle_geometry){.plane_count = floor, .mesh_count = 1, .planes = &plane, .meshes = &mesh});
    sim->obstacle_count = 0;
    array_free(&vertices);
    free(indices);
}

void sim_set_level(struct sim *sim, jostle_geometry geometry) {
    struct error error;
    geometry.size = sizeof geometry;
    sim->level =
        level_build(&geometry, sim->setup.settings.units_per_metre, sim->setup.settings.up_axis, &error);
    if (!sim->level) fail_msg("%s", error.text);
}

void sim_free_with_level(struct sim *sim) {
    if (sim->level) level_free((struct level *)sim->level);
    sim_free(sim);
}
