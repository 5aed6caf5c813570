#include "tests/support/physics/site.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

jostle_obstacle *site_add_box(struct sim *sim, const double centre[3], const float half_extents[3]) {
    assert_true(sim->obstacle_count < sim->setup.room.obstacles);
    jostle_obstacle *box = &sim->obstacles[sim->obstacle_count++];
    *box = (jostle_obstacle){.id = sim->obstacle_count, .shape = JOSTLE_SHAPE_BOX};
    memcpy(box->position, centre, sizeof box->position);
    memcpy(box->half_extents, half_extents, sizeof box->half_extents);
    return box;
}

jostle_obstacle *site_add_block(struct sim *sim, double x0, double y0, double z0, double x1, double y1,
                                double z1) {
    return site_add_box(sim, (double[]){(x0 + x1) / 2, (y0 + y1) / 2, (z0 + z1) / 2},
                        (float[]){(float)(x1 - x0) / 2, (float)(y1 - y0) / 2, (float)(z1 - z0) / 2});
}

void site_rotate(const jostle_obstacle *obstacle, const double in[3], bool back, double out[3]) {
    const float *q = obstacle->rotation;
    const double x = q[0], y = q[1], z = q[2], w = back ? -q[3] : q[3],
                 squared = x * x + y * y + z * z + w * w;
    const double scale = squared > 0 ? 2 / squared : 0;
    const double t[3] = {scale * (y * in[2] - z * in[1]), scale * (z * in[0] - x * in[2]),
                         scale * (x * in[1] - y * in[0])};
    const double turned[3] = {in[0] + w * t[0] + y * t[2] - z * t[1], in[1] + w * t[1] + z * t[0] - x * t[2],
                              in[2] + w * t[2] + x * t[1] - y * t[0]};
    memcpy(out, turned, sizeof turned);
}

void site_turn(jostle_obstacle *obstacle, uint32_t axis, double degrees) {
    obstacle->rotation[axis] = (float)sin(degrees * M_PI / 360);
    obstacle->rotation[3] = (float)cos(degrees * M_PI / 360);
    site_rotate(obstacle, obstacle->position, false, obstacle->position);
}

struct soup {
    float *vertices;
    uint32_t vertex_count;
};

static void add_square(struct soup *soup, const jostle_obstacle *box, uint32_t face, const uint32_t cuts[2],
                       uint32_t square) {
    static const uint32_t corners[6][2] = {{0, 0}, {1, 0}, {1, 1}, {0, 0}, {1, 1}, {0, 1}};
    const uint32_t axis = face / 2, cell[2] = {square % cuts[0], square / cuts[0]};
    soup->vertices = realloc(soup->vertices, (soup->vertex_count + 6) * sizeof(float[3]));
    if (!soup->vertices) abort();
    for (uint32_t i = 0; i < 6; i++) {
        double point[3];
        point[axis] = face % 2 ? box->half_extents[axis] : -box->half_extents[axis];
        for (uint32_t side = 0; side < 2; side++) {
            const uint32_t along = (axis + 1 + side) % 3;
            point[along] =
                box->half_extents[along] * (2.0 * (cell[side] + corners[i][side]) / cuts[side] - 1);
        }
        site_rotate(box, point, false, point);
        for (uint32_t part = 0; part < 3; part++)
            soup->vertices[3 * soup->vertex_count + part] = (float)(point[part] + box->position[part]);
        soup->vertex_count++;
    }
}

void site_turn_into_mesh(struct sim *sim, double side, bool floor) {
    struct soup soup = {NULL, 0};
    for (const jostle_obstacle *box = sim->obstacles; box < sim->obstacles + sim->obstacle_count; box++) {
        for (uint32_t face = 0; face < 6; face++) {
            const uint32_t cuts[2] = {(uint32_t)ceil(2 * box->half_extents[(face / 2 + 1) % 3] / side),
                                      (uint32_t)ceil(2 * box->half_extents[(face / 2 + 2) % 3] / side)};
            for (uint32_t square = 0; square < cuts[0] * cuts[1]; square++)
                add_square(&soup, box, face, cuts, square);
        }
    }
    uint32_t *indices = calloc(soup.vertex_count + 1, sizeof *indices);
    if (!indices) abort();
    for (uint32_t i = 0; i < soup.vertex_count; i++) indices[i] = i;
    const jostle_mesh mesh = {.vertices = soup.vertices,
                              .indices = indices,
                              .vertex_count = soup.vertex_count,
                              .triangle_count = soup.vertex_count / 3,
                              .id = 1};
    const jostle_plane plane = {.normal = {0, 0, 1}};
    site_set_level(
        sim, (jostle_geometry){.plane_count = floor, .mesh_count = 1, .planes = &plane, .meshes = &mesh});
    sim->obstacle_count = 0;
    free(soup.vertices);
    free(indices);
}

void site_set_level(struct sim *sim, jostle_geometry geometry) {
    struct error error;
    geometry.size = sizeof geometry;
    sim->level =
        level_build(&geometry, sim->setup.settings.units_per_metre, sim->setup.settings.up_axis, &error);
    if (!sim->level) fail_msg("%s", error.text);
}

void site_free(struct sim *sim) {
    if (sim->level) level_free((struct level *)sim->level);
    sim_free(sim);
}
