#include "tests/support/physics/landscape.h"

#include <stdlib.h>

#include "tests/support/random.h"
#include "tests/support/test.h"

enum { FRAME_OBSTACLES = 200, LEVEL_OBSTACLES = 100, PLANES = 2, FIELDS = 2, MESHES = 3 };
enum { MAX_SIDE = 24, MESH_TRIANGLES = 150 };
enum { FIRST_PLANE_ID = 380, FIRST_FIELD_ID = 385, FIRST_MESH_ID = 390 };
enum {
    MAX_PARTS = FRAME_OBSTACLES + LEVEL_OBSTACLES + PLANES + FIELDS * 2 * MAX_SIDE * MAX_SIDE +
                 MESHES * MESH_TRIANGLES
};

struct whole_landscape {
    struct landscape landscape; /* first */
    jostle_obstacle obstacles[FRAME_OBSTACLES + LEVEL_OBSTACLES];
    jostle_plane planes[PLANES];
    jostle_heightfield fields[FIELDS];
    jostle_mesh meshes[MESHES];
    float heights[FIELDS][MAX_SIDE * MAX_SIDE];
    uint8_t holes[FIELDS][MAX_SIDE * MAX_SIDE];
    float vertices[MESHES][9 * MESH_TRIANGLES];
    uint32_t indices[3 * MESH_TRIANGLES];
    struct landscape_part parts[MAX_PARTS];
};

const struct landscape_setting landscape_settings[LANDSCAPE_SETTINGS] = {
    {1.0f, JOSTLE_UP_Z, {0.0, 0.0, 0.0}},         {1.0f, JOSTLE_UP_Y, {0.0, 0.0, 0.0}},
    {100.0f, JOSTLE_UP_Z, {-9e5, 1e6, 3e3}},      {3.28084f, JOSTLE_UP_Y, {1e6, -1e6, -5e5}},
    {0.001f, JOSTLE_UP_Y, {1.9e6, 1.9e6, 1.9e6}}, {1.0f, JOSTLE_UP_Z, {-1.99e6, -1.99e6, 0.0}},
};

struct built_static_geometry static_geometry_from(const jostle_geometry *geometry, const jostle_obstacle *obstacles,
                                  uint32_t obstacle_count, float metre, uint32_t up_axis) {
    const struct world_settings settings = {.substeps = 4,
                                            .solver = JOSTLE_SOLVER_PBD,
                                            .units_per_metre = metre,
                                            .up_axis = up_axis,
                                            .flags = JOSTLE_WORLD_NO_FLOOR};
    struct built_static_geometry built = {.params = params_for_frame(&settings, LANDSCAPE_DT_S)};
    struct error error;
    if (geometry) built.level = level_build(geometry, metre, up_axis, &error);
    if (geometry && !built.level) fail_msg("%s", error.text);

    const size_t size_bytes = static_geometry_bytes(obstacle_count);
    assert_int_equal(posix_memalign(&built.memory, 64, size_bytes + 1), 0);
    memset(built.memory, 0xa5 + (int)obstacle_count, size_bytes);
    const struct solver_frame frame = {
        .level = built.level, .obstacles = obstacles, .obstacle_count = obstacle_count};
    if (!static_geometry_build(&built.geometry, built.memory, &frame, &built.params, &error))
        fail_msg("%s", error.text);
    return built;
}

void static_geometry_release(struct built_static_geometry *built) {
    level_free(built->level);
    free(built->memory);
}

double landscape_between(uint64_t *random, double min, double max) {
    return min + (max - min) * (double)(random_next(random) >> 11) * 0x1p-53;
}

int landscape_axis(const struct landscape *landscape, int solver_axis) {
    return landscape->setting.up_axis == JOSTLE_UP_Y && solver_axis > 0 ? 3 - solver_axis : solver_axis;
}

void landscape_spot(const struct landscape *landscape, uint64_t *random, double spot[3]) {
    for (int i = 0; i < 3; i++) {
        const double reach = i == 2 ? LANDSCAPE_REACH_M / 4.0 : LANDSCAPE_REACH_M;
        const double metres = landscape->setting.centre_m[i] + landscape_between(random, -reach, reach);
        spot[landscape_axis(landscape, i)] = metres * landscape->setting.metre;
    }
}

static float any_length(const struct landscape *landscape, uint64_t *random, double min_m, double max_m) {
    return (float)(landscape_between(random, min_m, max_m) * landscape->setting.metre);
}

static uint32_t any_layer(uint64_t *random) { return random_below(random, 8); }

static struct landscape_part *add_part(struct landscape *landscape, uint32_t id, uint32_t layer) {
    struct landscape_part *part = &landscape->parts[landscape->part_count++];
    *part = (struct landscape_part){.id = id, .layer = layer ? layer : 1, .up = landscape_axis(landscape, 2)};
    return part;
}

/* None, about one axis, a quarter turn about one, or any at all. */
static void turn(float rotation[4], uint64_t *random) {
    const uint32_t kind = random_below(random, 5);
    if (kind == 0) return;
    rotation[3] = (float)landscape_between(random, -3.0, 3.0);
    if (kind == 1) rotation[random_below(random, 3)] = (float)landscape_between(random, -3.0, 3.0);
    if (kind == 2) rotation[random_below(random, 3)] = rotation[3];
    for (int i = 0; kind > 2 && i < 3; i++) rotation[i] = (float)landscape_between(random, -3.0, 3.0);
}

static void set_moving(const struct landscape *landscape, jostle_obstacle *obstacle, uint64_t *random) {
    const uint32_t kind = random_below(random, 5);
    for (int i = 0; i < 3; i++) {
        if (kind == 1 || kind == 2) obstacle->velocity[i] = any_length(landscape, random, -30.0, 30.0);
        if (kind == 2 || kind == 3 || (kind == 4 && i == landscape_axis(landscape, 2)))
            obstacle->angular_velocity[i] =
                (float)landscape_between(random, -1.0, 1.0) * (kind == 2 ? 1 : 18);
    }
}

static void add_obstacle(struct landscape *landscape, jostle_obstacle *obstacle, uint64_t *random) {
    static const double sizes_m[] = {0.2, 0.5, 1.0, 2.0, 3.0, 4.0, 15.0};
    obstacle->shape = JOSTLE_SHAPE_SPHERE + random_below(random, 3);
    obstacle->id = 1 + random_below(random, FIRST_PLANE_ID - 1);
    obstacle->layer = any_layer(random);
    landscape_spot(landscape, random, obstacle->position);
    turn(obstacle->rotation, random);
    for (int i = 0; i < 3; i++)
        obstacle->half_extents[i] =
            any_length(landscape, random, 0.02, sizes_m[random_below(random, COUNT_OF(sizes_m))]);
    add_part(landscape, obstacle->id, obstacle->layer)->obstacle = obstacle;
}

/* Near the edge of the landscape, and facing its centre. */
static void add_plane(struct landscape *landscape, jostle_plane *plane, uint32_t index, uint64_t *random) {
    plane->id = FIRST_PLANE_ID + index;
    plane->layer = any_layer(random);
    for (int i = 0; i < 3; i++) {
        const int axis = landscape_axis(landscape, i);
        const bool facing = i == (index == 0 ? 0 : 2);
        const double behind_m = !facing ? 0.0 : LANDSCAPE_REACH_M / (i == 2 ? 4.0 : 1.0);
        plane->position[axis] = (landscape->setting.centre_m[i] - behind_m) * landscape->setting.metre;
        plane->normal[axis] = facing ? 7.0f : (float)landscape_between(random, -0.5, 0.5);
    }
    add_part(landscape, plane->id, plane->layer)->plane = plane;
}

static void add_field_triangle(struct landscape *landscape, const jostle_heightfield *field,
                               const uint32_t samples[3]) {
    struct landscape_part *part = add_part(landscape, field->id, field->layer);
    part->of_field = true;
    for (int i = 0; i < 3; i++) {
        const uint32_t column = samples[i] % field->columns, row = samples[i] / field->columns;
        memcpy(part->corners[i], field->position, sizeof field->position);
        part->corners[i][0] += (double)field->spacing[0] * column;
        part->corners[i][landscape_axis(landscape, 1)] += (double)field->spacing[1] * row;
        part->corners[i][landscape_axis(landscape, 2)] += (double)field->heights[samples[i]];
    }
}

static void add_field(struct whole_landscape *whole, uint32_t index, uint64_t *random) {
    struct landscape *landscape = &whole->landscape;
    jostle_heightfield *field = &whole->fields[index];
    *field = (jostle_heightfield){
        .heights = whole->heights[index], .holes = whole->holes[index], .id = FIRST_FIELD_ID + index};
    field->layer = any_layer(random);
    field->columns = 2 + random_below(random, MAX_SIDE - 1);
    field->rows = MAX_SIDE - random_below(random, MAX_SIDE / 2);
    landscape_spot(landscape, random, field->position);
    for (int i = 0; i < 2; i++) {
        field->spacing[i] = any_length(landscape, random, 0.3, 3.0);
        field->position[landscape_axis(landscape, i)] -= (double)field->spacing[i] * MAX_SIDE / 2.0;
    }
    for (uint32_t i = 0; i < field->columns * field->rows; i++)
        whole->heights[index][i] = any_length(landscape, random, -1.0, i % 7 == 0 ? 4.0 : 0.0);

    for (uint32_t cell = 0; cell < (field->columns - 1) * (field->rows - 1); cell++) {
        whole->holes[index][cell] = random_below(random, 6) == 0 ? 2 : 0;
        if (field->holes[cell]) continue;
        const uint32_t first = cell + cell / (field->columns - 1), last = first + field->columns + 1;
        add_field_triangle(landscape, field, (uint32_t[]){first, first + 1, last});
        add_field_triangle(landscape, field, (uint32_t[]){first, last - 1, last});
    }
}

static void add_mesh(struct whole_landscape *whole, uint32_t index, uint64_t *random) {
    struct landscape *landscape = &whole->landscape;
    jostle_mesh *mesh = &whole->meshes[index];
    *mesh = (jostle_mesh){.vertices = whole->vertices[index],
                          .indices = whole->indices,
                          .vertex_count = 3 * MESH_TRIANGLES,
                          .triangle_count = MESH_TRIANGLES,
                          .id = FIRST_MESH_ID + index,
                          .layer = any_layer(random)};
    landscape_spot(landscape, random, mesh->position);
    for (uint32_t triangle = 0; triangle < MESH_TRIANGLES; triangle++) {
        struct landscape_part *part = add_part(landscape, mesh->id, mesh->layer);
        const double size_m = triangle % 20 == 0 ? 15.0 : 2.0;
        double spot[3];
        landscape_spot(landscape, random, spot);
        for (uint32_t i = 0; i < 9; i++) {
            const float offset = (float)(spot[i % 3] - mesh->position[i % 3]);
            whole->vertices[index][9 * triangle + i] =
                offset + any_length(landscape, random, -size_m, size_m);
            part->corners[i / 3][i % 3] = mesh->position[i % 3] + (double)mesh->vertices[9 * triangle + i];
        }
    }
}

struct landscape *landscape_new(const struct landscape_setting *setting, uint64_t seed) {
    struct whole_landscape *whole = calloc(1, sizeof *whole);
    assert_non_null(whole);
    struct landscape *landscape = &whole->landscape;
    *landscape = (struct landscape){.setting = *setting,
                                    .frame_obstacles = whole->obstacles,
                                    .frame_obstacle_count = FRAME_OBSTACLES,
                                    .parts = whole->parts};
    for (uint32_t i = 0; i < COUNT_OF(whole->obstacles); i++)
        add_obstacle(landscape, &whole->obstacles[i], &seed);
    for (uint32_t i = 0; i < FRAME_OBSTACLES; i++) set_moving(landscape, &whole->obstacles[i], &seed);
    for (uint32_t i = 0; i < PLANES; i++) add_plane(landscape, &whole->planes[i], i, &seed);
    for (uint32_t i = 0; i < FIELDS; i++) add_field(whole, i, &seed);
    for (uint32_t i = 0; i < COUNT_OF(whole->indices); i++) whole->indices[i] = i;
    for (uint32_t i = 0; i < MESHES; i++) add_mesh(whole, i, &seed);

    const jostle_geometry geometry = {.size = sizeof geometry,
                                      .obstacle_count = LEVEL_OBSTACLES,
                                      .plane_count = PLANES,
                                      .heightfield_count = FIELDS,
                                      .mesh_count = MESHES,
                                      .obstacles = whole->obstacles + FRAME_OBSTACLES,
                                      .planes = whole->planes,
                                      .heightfields = whole->fields,
                                      .meshes = whole->meshes};
    landscape->built =
        static_geometry_from(&geometry, whole->obstacles, FRAME_OBSTACLES, setting->metre, setting->up_axis);
    return landscape;
}

void landscape_free(struct landscape *landscape) {
    static_geometry_release(&landscape->built);
    free(landscape);
}
