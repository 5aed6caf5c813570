/* The geometry of the scene siege: a terrain, a mesh of the wall and the houses, and 2,000 obstacles.
 * town_layout.h says where they stand. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/bench/scene.h"
#include "client/ctl/bench/town_layout.h"
#include "shm/base/integer_hash.h"

enum { TERRAIN_ID = TOWN_OBSTACLES + 1, MESH_ID };
enum {
    LOTS_PER_SECTOR = 4 * LOT_ROWS,
    OBSTACLES_PER_SECTOR = TOWN_OBSTACLES / SECTOR_COUNT,
    WALL_SEGMENTS = 16
};

#define GATE_HALF_WIDTH_M 3.0
#define GATE_HEIGHT_M 5.0
#define WALL_HALF_THICKNESS_M 1.5
#define WALL_HEIGHT_M 9.0
#define FOUNDATION_DEPTH_M 2.0 /* Walls extend this far below the ground, so that slopes leave no gaps. */
#define SIEGE_ENGINE_SPEED_M_S 0.5
#define SIEGE_ENGINE_DRIVE_S 20.0

struct town {
    jostle_geometry geometry; /* first, so that freeing it frees the whole */
    jostle_heightfield terrain;
    jostle_mesh mesh;
    float heights[TOWN_SAMPLES][TOWN_SAMPLES];
    float vertices[2 * TOWN_TRIANGLES][3];
    uint32_t indices[TOWN_TRIANGLES][3];
};

struct point {
    double x, y, z;
};

/* Returns the k-th of an object's eight random numbers, in [min, max). */
static double random_between(uint32_t object, uint32_t k, double min, double max) {
    const uint64_t bits = mix64(~(8 * (uint64_t)object + k) * GOLDEN_GAMMA);
    return min + (max - min) * (double)(bits >> 40) / (1 << 24);
}

static double gate_x(uint32_t sector) { return SECTOR_WIDTH_M * (sector - (SECTOR_COUNT - 1) / 2.0); }

static struct point on_ground(double x, double y) { return (struct point){x, y, terrain_height(x, y)}; }

/* Lots are numbered outward from the wall, four to a row: two in the suburb, then two in the town. */
static struct point lot_centre(uint32_t sector, uint32_t lot) {
    const uint32_t row = lot / 4;
    const double distance = LOT_WIDTH_M * (row + 0.5);
    return on_ground(gate_x(sector) + LOT_WIDTH_M * (lot % 2 - 0.5),
                     lot & 2 ? TOWN_GAP_M + distance : -SUBURB_GAP_M - distance);
}

/* ---- The mesh */

static struct point lerp(struct point a, struct point b, double fraction) {
    return (struct point){a.x + (b.x - a.x) * fraction, a.y + (b.y - a.y) * fraction,
                          a.z + (b.z - a.z) * fraction};
}

static void add_triangle(struct town *town, uint32_t a, uint32_t b, uint32_t c) {
    assert(town->mesh.triangle_count < TOWN_TRIANGLES);
    memcpy(town->indices[town->mesh.triangle_count++], (uint32_t[]){a, b, c}, sizeof *town->indices);
}

/* Adds the surface between the edges ab and cd, as a grid of quads with two triangles each. */
static void add_face(struct town *town, struct point a, struct point b, struct point c, struct point d,
                     uint32_t columns, uint32_t rows) {
    for (uint32_t row = 0; row <= rows; row++) {
        for (uint32_t column = 0; column <= columns; column++) {
            const double along = (double)column / columns;
            const struct point point = lerp(lerp(a, b, along), lerp(c, d, along), (double)row / rows);
            const uint32_t vertex = town->mesh.vertex_count++, below = vertex - columns - 1;
            memcpy(town->vertices[vertex], (float[]){(float)point.x, (float)point.y, (float)point.z},
                   sizeof *town->vertices);
            if (row == 0 || column == 0) continue;
            add_triangle(town, below - 1, below, vertex);
            add_triangle(town, below - 1, vertex, vertex - 1);
        }
    }
}

/* The corners are in order around the outline. */
struct quad {
    struct point corners[4];
};

/* Returns a horizontal rectangle, `height` above the centre, and rotated by the angle whose sine is given. */
static struct quad rectangle_around(struct point centre, double half_x, double half_y, double height,
                                    double sine) {
    const double cosine = sqrt(1.0 - sine * sine);
    struct quad quad;
    for (int i = 0; i < 4; i++) {
        const double x = i == 1 || i == 2 ? half_x : -half_x, y = i >= 2 ? half_y : -half_y;
        quad.corners[i] = (struct point){centre.x + cosine * x - sine * y, centre.y + sine * x + cosine * y,
                                         centre.z + height};
    }
    return quad;
}

static void add_sides(struct town *town, const struct quad *low, const struct quad *high, uint32_t columns,
                      uint32_t rows) {
    for (int i = 0; i < 4; i++)
        add_face(town, low->corners[i], low->corners[(i + 1) % 4], high->corners[i],
                 high->corners[(i + 1) % 4], columns, rows);
}

static void add_top(struct town *town, const struct quad *quad, uint32_t divisions) {
    add_face(town, quad->corners[0], quad->corners[1], quad->corners[3], quad->corners[2], divisions,
             divisions);
}

static void add_house(struct town *town, struct point centre, uint32_t number) {
    const double half_x = random_between(number, 0, 4.5, 5.5), half_y = random_between(number, 1, 4.5, 5.5);
    const double height = random_between(number, 2, 4.0, 7.0), sine = random_between(number, 3, -0.14, 0.14);
    const struct quad foundation = rectangle_around(centre, half_x, half_y, -FOUNDATION_DEPTH_M, sine);
    const struct quad eaves = rectangle_around(centre, half_x, half_y, height, sine);
    const struct quad ridge = rectangle_around(centre, half_x / 2.0, 0.3, height + 3.5, sine);
    add_sides(town, &foundation, &eaves, 8, 4);
    add_sides(town, &eaves, &ridge, 4, 3);
    add_top(town, &ridge, 2);
}

/* Returns the wall's cross-section at x, from `from_height` above the ground to its top. The corners go up
 * the south face and down the north face. */
static struct quad wall_section(double x, double from_height) {
    const double ground = terrain_height(x, 0.0), low = ground + from_height, high = ground + WALL_HEIGHT_M;
    return (struct quad){{{x, -WALL_HALF_THICKNESS_M, low},
                          {x, -WALL_HALF_THICKNESS_M, high},
                          {x, WALL_HALF_THICKNESS_M, high},
                          {x, WALL_HALF_THICKNESS_M, low}}};
}

static void add_wall_segment(struct town *town, double west_x, double east_x) {
    const struct quad west = wall_section(west_x, -FOUNDATION_DEPTH_M),
                      east = wall_section(east_x, -FOUNDATION_DEPTH_M);
    for (int i = 0; i < 3; i++)
        add_face(town, west.corners[i], east.corners[i], west.corners[i + 1], east.corners[i + 1], 2,
                 i == 1 ? 1 : 4);

    struct point battlement = lerp(west.corners[1], east.corners[1], 0.5);
    battlement.y += 0.3;
    const struct quad base = rectangle_around(battlement, 0.6, 0.3, -0.2, 0.0),
                      top = rectangle_around(battlement, 0.6, 0.3, 1.2, 0.0);
    add_sides(town, &base, &top, 1, 1);
    add_top(town, &top, 1);
}

static void add_gateway(struct town *town, double gate) {
    struct quad lintel[2];
    for (int side = 0; side < 2; side++) {
        const double x = gate + (side ? GATE_HALF_WIDTH_M : -GATE_HALF_WIDTH_M);
        const struct quad jamb = wall_section(x, -FOUNDATION_DEPTH_M);
        add_face(town, jamb.corners[0], jamb.corners[3], jamb.corners[1], jamb.corners[2], 2, 4);
        lintel[side] = wall_section(x, GATE_HEIGHT_M);
    }
    add_sides(town, &lintel[0], &lintel[1], 1, 4);
}

static void add_sector(struct town *town, uint32_t sector) {
    const double gate = gate_x(sector), length = (SECTOR_WIDTH_M - 2.0 * GATE_HALF_WIDTH_M) / WALL_SEGMENTS;
    add_gateway(town, gate);
    for (int i = 0; i < WALL_SEGMENTS / 2; i++) {
        const double near = GATE_HALF_WIDTH_M + length * i, far = near + length;
        add_wall_segment(town, gate + near, gate + far);
        add_wall_segment(town, gate - far, gate - near);
    }
    for (uint32_t lot = 0; lot < LOTS_PER_SECTOR; lot++)
        add_house(town, lot_centre(sector, lot), TOWN_OBSTACLES + sector * LOTS_PER_SECTOR + lot);
}

jostle_geometry *town_build(void) {
    struct town *town = malloc(sizeof *town);
    if (!town) return NULL;
    const double corner = -(TOWN_SAMPLES - 1) / 2.0;
    for (int row = 0; row < TOWN_SAMPLES; row++)
        for (int column = 0; column < TOWN_SAMPLES; column++)
            town->heights[row][column] = (float)terrain_height(corner + column, corner + row);
    town->terrain = (jostle_heightfield){.position = {corner, corner, 0.0},
                                         .spacing = {1.0f, 1.0f},
                                         .columns = TOWN_SAMPLES,
                                         .rows = TOWN_SAMPLES,
                                         .heights = (const float *)town->heights,
                                         .id = TERRAIN_ID};
    town->mesh = (jostle_mesh){
        .vertices = (const float *)town->vertices, .indices = (const uint32_t *)town->indices, .id = MESH_ID};
    for (uint32_t sector = 0; sector < SECTOR_COUNT; sector++) add_sector(town, sector);
    town->geometry = (jostle_geometry){.size = sizeof town->geometry,
                                       .heightfield_count = 1,
                                       .mesh_count = 1,
                                       .heightfields = &town->terrain,
                                       .meshes = &town->mesh};
    return &town->geometry;
}

/* ---- Obstacles */

/* Returns an obstacle that stands at `base`, with a tenth of its height below the ground. */
static jostle_obstacle sunk_obstacle(uint32_t shape, struct point base, double half_width,
                                     double half_height) {
    return (jostle_obstacle){.position = {base.x, base.y, base.z + 0.8 * half_height},
                             .half_extents = {(float)half_width, (float)half_width, (float)half_height},
                             .shape = shape};
}

static jostle_obstacle gate_tower(double gate, double side) {
    const double radius = WALL_EXTENT_M - WALL_HALF_THICKNESS_M;
    return sunk_obstacle(JOSTLE_SHAPE_CYLINDER,
                         on_ground(gate + side * (GATE_HALF_WIDTH_M + radius), -WALL_HALF_THICKNESS_M),
                         radius, 7.0);
}

static struct point siege_engine_base(double gate, double side, uint32_t frame) {
    const double time = (double)frame / SCENE_FRAMES_PER_S;
    return on_ground(gate + side * SIEGE_ENGINE_X_M,
                     SIEGE_ENGINE_SPEED_M_S * (time < SIEGE_ENGINE_DRIVE_S ? time : SIEGE_ENGINE_DRIVE_S) -
                         SIEGE_ENGINE_Y_M);
}

/* A siege engine is a tall box that drives north through the crowd, and stops short of the wall. */
static jostle_obstacle siege_engine(double gate, double side, uint32_t frame) {
    const struct point now = siege_engine_base(gate, side, frame),
                       next = siege_engine_base(gate, side, frame + 1);
    jostle_obstacle engine = sunk_obstacle(JOSTLE_SHAPE_BOX, now, SIEGE_ENGINE_EXTENT_M, 5.0);
    engine.velocity[1] = (float)((next.y - now.y) * SCENE_FRAMES_PER_S);
    engine.velocity[2] = (float)((next.z - now.z) * SCENE_FRAMES_PER_S);
    return engine;
}

/* Returns a boulder, a tree, a barrel or a crate. Half of the barrels and crates are tilted. */
static jostle_obstacle prop(struct point base, uint32_t number) {
    const double kind = random_between(number, 0, 0.0, 6.0),
                 size = random_between(number, 1, 0.7, 1.0) * PROP_RADIUS_M;
    if (kind < 1.0) return sunk_obstacle(JOSTLE_SHAPE_SPHERE, base, size, size);
    if (kind < 2.0) return sunk_obstacle(JOSTLE_SHAPE_CYLINDER, base, 0.5 * size, 3.0);
    jostle_obstacle container = kind < 4.0
                                    ? sunk_obstacle(JOSTLE_SHAPE_CYLINDER, base, 0.6 * size, 0.8 * size)
                                    : sunk_obstacle(JOSTLE_SHAPE_BOX, base, 0.57 * size, 0.57 * size);
    container.rotation[0] = (int)kind % 2 ? (float)random_between(number, 2, 0.2, 1.0) : 0.0f;
    container.rotation[2] = (float)random_between(number, 3, -1.0, 1.0);
    container.rotation[3] = 1.0f;
    return container;
}

/* Each sector has its props, then two siege engines, then two gate towers. */
static jostle_obstacle obstacle_of(uint32_t number, uint32_t frame) {
    const uint32_t sector = number / OBSTACLES_PER_SECTOR, in_sector = number % OBSTACLES_PER_SECTOR;
    const double side = in_sector % 2 ? 1.0 : -1.0;
    if (in_sector >= OBSTACLES_PER_SECTOR - 2) return gate_tower(gate_x(sector), side);
    if (in_sector >= OBSTACLES_PER_SECTOR - 4) return siege_engine(gate_x(sector), side, frame);
    const struct point centre = lot_centre(sector, in_sector / PROPS_PER_LOT);
    const double *offset = prop_offsets[in_sector % PROPS_PER_LOT];
    return prop(on_ground(centre.x + offset[0], centre.y + offset[1]), number);
}

void town_place_obstacles(jostle_obstacle obstacles[TOWN_OBSTACLES], uint32_t frame) {
    for (uint32_t i = 0; i < TOWN_OBSTACLES; i++) {
        obstacles[i] = obstacle_of(i, frame);
        obstacles[i].id = i + 1;
    }
}
