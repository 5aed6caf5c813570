#include "client/ctl/bench/scene_town.h"

#include <assert.h>
#include <stdlib.h>

#include "client/ctl/bench/scene.h"
#include "client/ctl/bench/scene_plan.h"
#include "shm/base/mix.h"

enum { TERRAIN_ID = TOWN_OBSTACLES + 1, MESH_ID };
enum { WARD_LOTS = 4 * LOT_ROWS, WARD_OBSTACLES = TOWN_OBSTACLES / WARDS, WALL_BAYS = 16 };

#define GATE_HALF_M 3.0
#define GATE_HEIGHT_M 5.0
#define WALL_HALF_M 1.5
#define WALL_HEIGHT_M 9.0
#define FOOTING_M 2.0 /* walls go this far under the ground */
#define ENGINE_SPEED 0.5
#define ENGINE_DRIVE_S 20.0

struct town {
    jostle_geometry geometry; /* first */
    jostle_heightfield terrain;
    jostle_mesh mesh;
    float heights[TOWN_SAMPLES][TOWN_SAMPLES];
    float vertices[2 * TOWN_TRIANGLES][3];
    uint32_t indices[TOWN_TRIANGLES][3];
};

struct spot {
    double x, y, z;
};

/* The k-th random number of a thing. */
static double between(uint32_t thing, uint32_t k, double least, double most) {
    const uint64_t bits = mix64(~(8 * (uint64_t)thing + k) * GOLDEN_GAMMA);
    return least + (most - least) * (double)(bits >> 40) / (1 << 24);
}

static double gate_of(uint32_t ward) { return WARD_M * (ward - (WARDS - 1) / 2.0); }

static struct spot on_ground(double x, double y) { return (struct spot){x, y, plan_ground(x, y)}; }

/* Lots are numbered away from the wall. */
static struct spot lot_middle(uint32_t ward, uint32_t lot) {
    const uint32_t row = lot / 4;
    const double out = LOT_M * (row + 0.5);
    return on_ground(gate_of(ward) + LOT_M * (lot % 2 - 0.5), lot & 2 ? TOWN_M + out : -SUBURB_M - out);
}

/* ---- The mesh ---- */

static struct spot mixed(struct spot a, struct spot b, double share) {
    return (struct spot){a.x + (b.x - a.x) * share, a.y + (b.y - a.y) * share, a.z + (b.z - a.z) * share};
}

static void add_triangle(struct town *town, uint32_t a, uint32_t b, uint32_t c) {
    assert(town->mesh.triangle_count < TOWN_TRIANGLES);
    memcpy(town->indices[town->mesh.triangle_count++], (uint32_t[]){a, b, c}, sizeof *town->indices);
}

/* A face from edge ab to edge cd, cut into quads. */
static void add_face(struct town *town, struct spot a, struct spot b, struct spot c, struct spot d,
                     uint32_t columns, uint32_t rows) {
    for (uint32_t row = 0; row <= rows; row++) {
        for (uint32_t column = 0; column <= columns; column++) {
            const double along = (double)column / columns;
            const struct spot at = mixed(mixed(a, b, along), mixed(c, d, along), (double)row / rows);
            const uint32_t vertex = town->mesh.vertex_count++, below = vertex - columns - 1;
            memcpy(town->vertices[vertex], (float[]){(float)at.x, (float)at.y, (float)at.z},
                   sizeof *town->vertices);
            if (row == 0 || column == 0) continue;
            add_triangle(town, below - 1, below, vertex);
            add_triangle(town, below - 1, vertex, vertex - 1);
        }
    }
}

/* The corners of a level rectangle, in order around it. */
struct ring {
    struct spot at[4];
};

/* It is turned by the angle with this sine. */
static struct ring ring_around(struct spot middle, double half_x, double half_y, double height, double sine) {
    const double cosine = sqrt(1.0 - sine * sine);
    struct ring ring;
    for (int i = 0; i < 4; i++) {
        const double x = i == 1 || i == 2 ? half_x : -half_x, y = i >= 2 ? half_y : -half_y;
        ring.at[i] = (struct spot){middle.x + cosine * x - sine * y, middle.y + sine * x + cosine * y,
                                   middle.z + height};
    }
    return ring;
}

static void add_sides(struct town *town, const struct ring *low, const struct ring *high, uint32_t columns,
                      uint32_t rows) {
    for (int i = 0; i < 4; i++)
        add_face(town, low->at[i], low->at[(i + 1) % 4], high->at[i], high->at[(i + 1) % 4], columns, rows);
}

static void add_lid(struct town *town, const struct ring *ring, uint32_t cuts) {
    add_face(town, ring->at[0], ring->at[1], ring->at[3], ring->at[2], cuts, cuts);
}

static void add_house(struct town *town, struct spot middle, uint32_t number) {
    const double half_x = between(number, 0, 4.5, 5.5), half_y = between(number, 1, 4.5, 5.5);
    const double height = between(number, 2, 4.0, 7.0), sine = between(number, 3, -0.14, 0.14);
    const struct ring footing = ring_around(middle, half_x, half_y, -FOOTING_M, sine);
    const struct ring eaves = ring_around(middle, half_x, half_y, height, sine);
    const struct ring ridge = ring_around(middle, half_x / 2.0, 0.3, height + 3.5, sine);
    add_sides(town, &footing, &eaves, 8, 4);
    add_sides(town, &eaves, &ridge, 4, 3);
    add_lid(town, &ridge, 2);
}

/* The corners of a cut through the wall, from one height above the ground to its top: south, then north. */
static struct ring wall_section(double x, double from_height) {
    const double ground = plan_ground(x, 0.0), low = ground + from_height, high = ground + WALL_HEIGHT_M;
    return (struct ring){
        {{x, -WALL_HALF_M, low}, {x, -WALL_HALF_M, high}, {x, WALL_HALF_M, high}, {x, WALL_HALF_M, low}}};
}

static void add_bay(struct town *town, double west_x, double east_x) {
    const struct ring west = wall_section(west_x, -FOOTING_M), east = wall_section(east_x, -FOOTING_M);
    for (int i = 0; i < 3; i++)
        add_face(town, west.at[i], east.at[i], west.at[i + 1], east.at[i + 1], 2, i == 1 ? 1 : 4);

    struct spot merlon = mixed(west.at[1], east.at[1], 0.5);
    merlon.y += 0.3;
    const struct ring foot = ring_around(merlon, 0.6, 0.3, -0.2, 0.0),
                      top = ring_around(merlon, 0.6, 0.3, 1.2, 0.0);
    add_sides(town, &foot, &top, 1, 1);
    add_lid(town, &top, 1);
}

static void add_gateway(struct town *town, double gate) {
    struct ring lintel[2];
    for (int side = 0; side < 2; side++) {
        const double x = gate + (side ? GATE_HALF_M : -GATE_HALF_M);
        const struct ring jamb = wall_section(x, -FOOTING_M);
        add_face(town, jamb.at[0], jamb.at[3], jamb.at[1], jamb.at[2], 2, 4);
        lintel[side] = wall_section(x, GATE_HEIGHT_M);
    }
    add_sides(town, &lintel[0], &lintel[1], 1, 4);
}

static void add_ward(struct town *town, uint32_t ward) {
    const double gate = gate_of(ward), bay = (WARD_M - 2.0 * GATE_HALF_M) / WALL_BAYS;
    add_gateway(town, gate);
    for (int i = 0; i < WALL_BAYS / 2; i++) {
        const double near = GATE_HALF_M + bay * i, far = near + bay;
        add_bay(town, gate + near, gate + far);
        add_bay(town, gate - far, gate - near);
    }
    for (uint32_t lot = 0; lot < WARD_LOTS; lot++)
        add_house(town, lot_middle(ward, lot), TOWN_OBSTACLES + ward * WARD_LOTS + lot);
}

jostle_geometry *town_build(void) {
    struct town *town = malloc(sizeof *town);
    if (!town) return NULL;
    const double corner = -(TOWN_SAMPLES - 1) / 2.0;
    for (int row = 0; row < TOWN_SAMPLES; row++)
        for (int column = 0; column < TOWN_SAMPLES; column++)
            town->heights[row][column] = (float)plan_ground(corner + column, corner + row);
    town->terrain = (jostle_heightfield){.position = {corner, corner, 0.0},
                                         .spacing = {1.0f, 1.0f},
                                         .columns = TOWN_SAMPLES,
                                         .rows = TOWN_SAMPLES,
                                         .heights = (const float *)town->heights,
                                         .id = TERRAIN_ID};
    town->mesh = (jostle_mesh){
        .vertices = (const float *)town->vertices, .indices = (const uint32_t *)town->indices, .id = MESH_ID};
    for (uint32_t ward = 0; ward < WARDS; ward++) add_ward(town, ward);
    town->geometry = (jostle_geometry){.size = sizeof town->geometry,
                                       .heightfield_count = 1,
                                       .mesh_count = 1,
                                       .heightfields = &town->terrain,
                                       .meshes = &town->mesh};
    return &town->geometry;
}

/* ---- Obstacles ---- */

static jostle_obstacle standing(uint32_t shape, struct spot foot, double half_width, double half_height) {
    return (jostle_obstacle){.position = {foot.x, foot.y, foot.z + 0.8 * half_height},
                             .half_extents = {(float)half_width, (float)half_width, (float)half_height},
                             .shape = shape};
}

static jostle_obstacle gate_tower(double gate, double side) {
    const double radius = WALL_REACH_M - WALL_HALF_M;
    return standing(JOSTLE_SHAPE_CYLINDER, on_ground(gate + side * (GATE_HALF_M + radius), -WALL_HALF_M),
                    radius, 7.0);
}

static struct spot engine_foot(double gate, double side, uint32_t frame) {
    const double time = (double)frame / SCENE_FRAMES_PER_S;
    return on_ground(gate + side * ENGINE_ASIDE_M,
                     ENGINE_SPEED * (time < ENGINE_DRIVE_S ? time : ENGINE_DRIVE_S) - ENGINE_START_M);
}

/* It rolls through the crowd, and stops short of the wall. */
static jostle_obstacle siege_engine(double gate, double side, uint32_t frame) {
    const struct spot now = engine_foot(gate, side, frame), next = engine_foot(gate, side, frame + 1);
    jostle_obstacle engine = standing(JOSTLE_SHAPE_BOX, now, ENGINE_REACH_M, 5.0);
    engine.velocity[1] = (float)((next.y - now.y) * SCENE_FRAMES_PER_S);
    engine.velocity[2] = (float)((next.z - now.z) * SCENE_FRAMES_PER_S);
    return engine;
}

/* A boulder, a tree, a barrel or a crate. Half of the barrels and crates have been knocked askew. */
static jostle_obstacle prop(struct spot foot, uint32_t number) {
    const double kind = between(number, 0, 0.0, 6.0), size = between(number, 1, 0.7, 1.0) * PROP_REACH_M;
    if (kind < 1.0) return standing(JOSTLE_SHAPE_SPHERE, foot, size, size);
    if (kind < 2.0) return standing(JOSTLE_SHAPE_CYLINDER, foot, 0.5 * size, 3.0);
    jostle_obstacle loose = kind < 4.0 ? standing(JOSTLE_SHAPE_CYLINDER, foot, 0.6 * size, 0.8 * size)
                                       : standing(JOSTLE_SHAPE_BOX, foot, 0.57 * size, 0.57 * size);
    loose.rotation[0] = (int)kind % 2 ? (float)between(number, 2, 0.2, 1.0) : 0.0f;
    loose.rotation[2] = (float)between(number, 3, -1.0, 1.0);
    loose.rotation[3] = 1.0f;
    return loose;
}

static jostle_obstacle obstacle_of(uint32_t number, uint32_t frame) {
    const uint32_t ward = number / WARD_OBSTACLES, place = number % WARD_OBSTACLES;
    const double side = place % 2 ? 1.0 : -1.0;
    if (place >= WARD_OBSTACLES - 2) return gate_tower(gate_of(ward), side);
    if (place >= WARD_OBSTACLES - 4) return siege_engine(gate_of(ward), side, frame);
    const struct spot middle = lot_middle(ward, place / LOT_PROPS);
    const double *offset = prop_spots[place % LOT_PROPS];
    return prop(on_ground(middle.x + offset[0], middle.y + offset[1]), number);
}

void town_place_obstacles(jostle_obstacle obstacles[TOWN_OBSTACLES], uint32_t frame) {
    for (uint32_t i = 0; i < TOWN_OBSTACLES; i++) {
        obstacles[i] = obstacle_of(i, frame);
        obstacles[i].id = i + 1;
    }
}
