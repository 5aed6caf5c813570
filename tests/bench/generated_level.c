/* Generates the terrain, buildings and clutter of the benchmark's level, one lot at a time. */
#include "tests/bench/generated_level.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "tests/bench/vector.h"
#include "tests/support/random.h"

enum { LOT_SIDE_M = 16, BOX_TRIANGLES = 12, ROCK_TRIANGLES = 48, MAX_PRISM_SIDES = 12 };

enum lot_kind { LOT_HOUSE, LOT_ROCKS, LOT_TERRACE, LOT_KIND_COUNT };

/* A lot that is being generated. Coordinates of its shapes are relative to its origin. */
struct lot {
    enum lot_kind kind;
    struct vector origin; /* the centre of the lot, at the terrain's height */
    float *corners;
    uint32_t triangle_count;
    uint64_t random;
};

static double random_in(struct lot *lot, double min, double max) {
    return random_uniform(&lot->random, min, max);
}

static void add_triangle(struct lot *lot, struct vector a, struct vector b, struct vector c) {
    assert(lot->triangle_count < LOT_TRIANGLES);
    float *out = lot->corners + 9 * (size_t)lot->triangle_count++;
    const struct vector corners[3] = {a, b, c};
    for (int i = 0; i < 3; i++) {
        *out++ = (float)(lot->origin.x + corners[i].x);
        *out++ = (float)(lot->origin.y + corners[i].y);
        *out++ = (float)(lot->origin.z + corners[i].z);
    }
}

static void add_quad(struct lot *lot, struct vector a, struct vector b, struct vector c, struct vector d) {
    add_triangle(lot, a, b, c);
    add_triangle(lot, a, c, d);
}

/* ---- Ground */

static double hills_at(double x, double z) {
    return 1.5 * sin(x / 11) * cos(z / 13) + 0.3 * sin(x / 2.3 + z / 3.1);
}

/* A lot with a building is flat, except for a border 3 m wide that slopes to meet the neighbouring lots. */
static struct vector ground_at(const struct lot *lot, double x, double z) {
    const double world_x = lot->origin.x + x, world_z = lot->origin.z + z;
    uint64_t cell = mix64((uint64_t)llround(world_x)) + (uint64_t)llround(world_z);
    const double natural = hills_at(world_x, world_z) + random_uniform(&cell, -0.08, 0.08) - lot->origin.y;
    const double inset = LOT_SIDE_M / 2.0 - fmax(fabs(x), fabs(z));
    return (struct vector){x, lot->kind == LOT_ROCKS ? natural : natural * fmax(0, 1 - inset / 3), z};
}

static void add_ground(struct lot *lot) {
    for (int z = -LOT_SIDE_M / 2; z < LOT_SIDE_M / 2; z++)
        for (int x = -LOT_SIDE_M / 2; x < LOT_SIDE_M / 2; x++)
            add_quad(lot, ground_at(lot, x, z), ground_at(lot, x, z + 1), ground_at(lot, x + 1, z + 1),
                     ground_at(lot, x + 1, z));
}

static struct vector random_ground_point(struct lot *lot) {
    const double x = random_in(lot, -7, 7), z = random_in(lot, -7, 7);
    return ground_at(lot, x, z);
}

/* ---- Shapes */

/* The top's corners run counter-clockwise as seen from above. The bottom is flat. */
static void add_prism(struct lot *lot, const struct vector *top, int side_count, double bottom_y) {
    struct vector bottom[MAX_PRISM_SIDES];
    for (int i = 0; i < side_count; i++) bottom[i] = (struct vector){top[i].x, bottom_y, top[i].z};
    for (int i = 0; i < side_count; i++) {
        const int next = (i + 1) % side_count;
        add_quad(lot, top[i], bottom[i], bottom[next], top[next]);
    }
    for (int i = 2; i < side_count; i++) {
        add_triangle(lot, top[0], top[i - 1], top[i]);
        add_triangle(lot, bottom[0], bottom[i], bottom[i - 1]);
    }
}

static void add_box(struct lot *lot, struct vector min, struct vector max) {
    const struct vector top[4] = {{min.x, max.y, min.z}, {min.x, max.y, max.z}, max, {max.x, max.y, min.z}};
    add_prism(lot, top, 4, min.y);
}

static struct vector around(struct vector centre, double radius, double angle, double rise) {
    return (struct vector){centre.x + radius * sin(angle), centre.y + rise, centre.z + radius * cos(angle)};
}

/* A regular prism with a random rotation, for a pillar, a barrel or a crate. Its base is 0.15 m below the
 * ground. */
static void add_column(struct lot *lot, struct vector base, int side_count, double radius, double height) {
    const double turn = random_in(lot, 0, 2 * M_PI);
    struct vector top[MAX_PRISM_SIDES];
    for (int i = 0; i < side_count; i++)
        top[i] = around(base, radius, turn + 2 * M_PI * i / side_count, height);
    add_prism(lot, top, side_count, base.y - 0.15);
}

/* An irregular sphere, half buried. */
static void add_rock(struct lot *lot, struct vector centre, double radius) {
    enum { RINGS = 3, SEGMENTS = ROCK_TRIANGLES / (2 * RINGS) };
    struct vector rings[RINGS][SEGMENTS];
    for (int ring = 0; ring < RINGS; ring++)
        for (int i = 0; i < SEGMENTS; i++) {
            const double distance = radius * random_in(lot, 0.8, 1.1),
                         polar = M_PI * (ring + 1) / (RINGS + 1);
            rings[ring][i] =
                around(centre, distance * sin(polar), 2 * M_PI * i / SEGMENTS, distance * cos(polar));
        }
    for (int i = 0; i < SEGMENTS; i++) {
        const int next = (i + 1) % SEGMENTS;
        add_triangle(lot, around(centre, 0, 0, radius), rings[0][i], rings[0][next]);
        for (int ring = 1; ring < RINGS; ring++)
            add_quad(lot, rings[ring - 1][i], rings[ring][i], rings[ring][next], rings[ring - 1][next]);
        add_triangle(lot, around(centre, 0, 0, -radius), rings[RINGS - 1][next], rings[RINGS - 1][i]);
    }
}

/* A tetrahedron that is low enough to step on. */
static void add_stone(struct lot *lot, struct vector at) {
    struct vector base[3];
    for (int i = 0; i < 3; i++) base[i] = around(at, 0.3, 2 * M_PI * i / 3, -0.1);
    for (int i = 0; i < 3; i++) add_triangle(lot, around(at, 0, 0, 0.15), base[i], base[(i + 1) % 3]);
    add_triangle(lot, base[0], base[2], base[1]);
}

/* The stairs start at the corner (x, z) and climb toward +x. Each step is 0.2 m high and 0.3 m deep. */
static void add_stairs(struct lot *lot, double x, double z, double width, int step_count) {
    for (int i = 0; i < step_count; i++)
        add_box(lot, (struct vector){x + 0.3 * i, -0.2, z},
                (struct vector){x + 0.3 * (i + 1), 0.2 * (i + 1), z + width});
}

static void add_table(struct lot *lot, struct vector at) {
    add_box(lot, (struct vector){at.x - 0.8, at.y + 0.7, at.z - 0.45},
            (struct vector){at.x + 0.8, at.y + 0.76, at.z + 0.45});
    for (int run = 0; run < 4; run++) {
        const double x = at.x + (run & 1 ? 0.7 : -0.7), z = at.z + (run & 2 ? 0.35 : -0.35);
        add_box(lot, (struct vector){x - 0.04, at.y, z - 0.04},
                (struct vector){x + 0.04, at.y + 0.7, z + 0.04});
    }
}

/* ---- Lots */

/* Two furnished rooms with a door in each of the three cross walls, and stairs to the flat roof. */
static void add_house(struct lot *lot) {
    const double floor_y = 0.15, ceiling_y = 2.6;
    add_box(lot, (struct vector){-5, -0.2, -3.5}, (struct vector){5, floor_y, 3});
    add_box(lot, (struct vector){-5, ceiling_y, -3.5}, (struct vector){5, 2.8, 3});
    add_box(lot, (struct vector){-5, floor_y, -3.5}, (struct vector){5, ceiling_y, -3.3});
    add_box(lot, (struct vector){-5, floor_y, 2.8}, (struct vector){5, ceiling_y, 3});
    for (int wall = -1; wall <= 1; wall++) {
        const double x = 4.9 * wall, door_z = random_in(lot, -2.5, 0.8);
        add_box(lot, (struct vector){x - 0.1, floor_y, -3.3}, (struct vector){x + 0.1, ceiling_y, door_z});
        add_box(lot, (struct vector){x - 0.1, floor_y, door_z + 1.2},
                (struct vector){x + 0.1, ceiling_y, 2.8});
    }
    add_stairs(lot, -3, 3, 1.5, 14);

    const struct vector table = {-2.5, floor_y, random_in(lot, -1.5, 1)};
    add_table(lot, table);
    for (int side = -1; side <= 1; side += 2)
        add_column(lot, (struct vector){table.x, floor_y, table.z + 0.9 * side}, 4, 0.28, 0.45);
    add_box(lot, (struct vector){1.5, floor_y, 1.7}, (struct vector){3.5, 0.65, 2.7});
    add_box(lot, (struct vector){1, floor_y, -3.3}, (struct vector){3, 2.1, -2.8});
    add_column(lot, (struct vector){random_in(lot, 1, 4), floor_y, -1}, 8, 0.35, 0.9);
}

/* A platform with pillars, which has stairs at one end and a ramp at the other. */
static void add_terrace(struct lot *lot) {
    const double top_y = 1.2;
    add_box(lot, (struct vector){-3.2, -0.2, -4}, (struct vector){2, top_y, 4});
    add_stairs(lot, -5, -2, 4, 6);
    const struct vector ramp[4] = {{2, top_y, -1.5}, {2, top_y, 1.5}, {5, 0, 1.5}, {5, 0, -1.5}};
    add_prism(lot, ramp, 4, -0.2);
    for (int row = -1; row <= 1; row++) {
        add_column(lot, (struct vector){-2.2, top_y, 3.0 * row}, MAX_PRISM_SIDES, 0.35, 3.5);
        add_column(lot, (struct vector){1, top_y, 3.0 * row}, MAX_PRISM_SIDES, 0.35, 3.5);
    }
}

static bool has_capacity(const struct lot *lot, uint32_t triangle_count) {
    return lot->triangle_count + triangle_count <= LOT_TRIANGLES;
}

/* Every shape has a multiple of four triangles, so the four-triangle stones can fill the lot's quota
 * exactly. */
static void add_clutter(struct lot *lot) {
    while (lot->kind == LOT_ROCKS && has_capacity(lot, ROCK_TRIANGLES + 2 * BOX_TRIANGLES)) {
        const struct vector at = random_ground_point(lot);
        add_rock(lot, at, random_in(lot, 0.25, 1.3));
    }
    while (has_capacity(lot, 2 * BOX_TRIANGLES)) {
        const struct vector at = random_ground_point(lot);
        const double side = random_in(lot, 0.3, 1.1);
        add_column(lot, at, 4, side / M_SQRT2, side);
    }
    while (has_capacity(lot, 4)) add_stone(lot, random_ground_point(lot));
}

bool generate_level(uint32_t triangle_count, struct model *model, struct error *error) {
    const uint32_t lot_count = (triangle_count + LOT_TRIANGLES - 1) / LOT_TRIANGLES;
    float *corners = calloc(lot_count, sizeof(float[LOT_TRIANGLES][9]));
    if (!corners) return error_set(error, "not enough memory for %u triangles", triangle_count);

    const uint32_t side = (uint32_t)ceil(sqrt(lot_count));
    for (uint32_t i = 0; i < lot_count; i++) {
        const uint32_t column = i % side, row = i / side;
        const double x = LOT_SIDE_M * (column - (side - 1) / 2.0), z = LOT_SIDE_M * (row - (side - 1) / 2.0);
        struct lot lot = {.kind = (enum lot_kind)((column + row) % LOT_KIND_COUNT),
                          .origin = {x, hills_at(x, z), z},
                          .corners = corners + (size_t)i * 9 * LOT_TRIANGLES,
                          .random = mix64(i + 1)};
        add_ground(&lot);
        if (lot.kind == LOT_HOUSE) add_house(&lot);
        if (lot.kind == LOT_TERRACE) add_terrace(&lot);
        add_clutter(&lot);
        assert(lot.triangle_count == LOT_TRIANGLES);
    }
    *model = (struct model){.triangle_count = lot_count * LOT_TRIANGLES, .corners = corners};
    return true;
}

uint32_t *mesh_from_model(const struct model *model, jostle_mesh *mesh) {
    const uint32_t corner_count = 3 * model->triangle_count;
    uint32_t *indices = calloc(corner_count, sizeof *indices);
    for (uint32_t i = 0; indices && i < corner_count; i++) indices[i] = i;
    *mesh = (jostle_mesh){.vertices = model->corners,
                          .indices = indices,
                          .vertex_count = corner_count,
                          .triangle_count = model->triangle_count,
                          .id = 1};
    return indices;
}
