/* Generates seeded random geometry, and measures distances to its parts by brute force. */
#include "tests/support/physics/random_geometry.h"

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

struct whole_geometry {
    struct random_geometry fixture; /* first */
    jostle_obstacle obstacles[FRAME_OBSTACLES + LEVEL_OBSTACLES];
    jostle_plane planes[PLANES];
    jostle_heightfield fields[FIELDS];
    jostle_mesh meshes[MESHES];
    float heights[FIELDS][MAX_SIDE * MAX_SIDE];
    uint8_t holes[FIELDS][MAX_SIDE * MAX_SIDE];
    float vertices[MESHES][9 * MESH_TRIANGLES];
    uint32_t indices[3 * MESH_TRIANGLES];
    struct oracle_part parts[MAX_PARTS];
};

const struct geometry_setting geometry_settings[GEOMETRY_SETTINGS] = {
    {1.0f, JOSTLE_UP_Z, {0.0, 0.0, 0.0}},         {1.0f, JOSTLE_UP_Y, {0.0, 0.0, 0.0}},
    {100.0f, JOSTLE_UP_Z, {-9e5, 1e6, 3e3}},      {3.28084f, JOSTLE_UP_Y, {1e6, -1e6, -5e5}},
    {0.001f, JOSTLE_UP_Y, {1.9e6, 1.9e6, 1.9e6}}, {1.0f, JOSTLE_UP_Z, {-1.99e6, -1.99e6, 0.0}},
};

struct built_geometry static_geometry_from(const jostle_geometry *geometry, const jostle_obstacle *obstacles,
                                           uint32_t obstacle_count, float metre, uint32_t up_axis) {
    const struct world_settings settings = {.substeps = 4,
                                            .solver = JOSTLE_SOLVER_PBD,
                                            .units_per_metre = metre,
                                            .up_axis = up_axis,
                                            .flags = JOSTLE_WORLD_NO_FLOOR};
    struct built_geometry built = {.params = params_for_frame(&settings, RANDOM_GEOMETRY_DT_S)};
    struct error error;
    if (geometry) built.level = level_build(geometry, metre, up_axis, &error);
    if (geometry && !built.level) fail_msg("%s", error.text);

    const size_t size_bytes = static_geometry_bytes(obstacle_count);
    assert_int_equal(posix_memalign(&built.memory, 64, size_bytes + 1), 0);
    memset(built.memory, 0xa5 + (int)obstacle_count, size_bytes);
    const struct frame frame = {
        .level = built.level, .obstacles = obstacles, .counts.obstacles = obstacle_count};
    if (!static_geometry_build(&built.geometry, built.memory, &frame, &built.params, &error))
        fail_msg("%s", error.text);
    return built;
}

void static_geometry_release(struct built_geometry *built) {
    level_free(built->level);
    free(built->memory);
}

double random_double(uint64_t *random, double min, double max) {
    return min + (max - min) * (double)(random_next(random) >> 11) * 0x1p-53;
}

int game_axis(const struct random_geometry *fixture, int solver_axis) {
    return fixture->setting.up_axis == JOSTLE_UP_Y && solver_axis > 0 ? 3 - solver_axis : solver_axis;
}

void random_geometry_point(const struct random_geometry *fixture, uint64_t *random, double spot[3]) {
    for (int i = 0; i < 3; i++) {
        const double reach = i == 2 ? RANDOM_GEOMETRY_REACH_M / 4.0 : RANDOM_GEOMETRY_REACH_M;
        const double metres = fixture->setting.centre_m[i] + random_double(random, -reach, reach);
        spot[game_axis(fixture, i)] = metres * fixture->setting.metre;
    }
}

static float any_length(const struct random_geometry *fixture, uint64_t *random, double min_m, double max_m) {
    return (float)(random_double(random, min_m, max_m) * fixture->setting.metre);
}

static uint32_t any_layer(uint64_t *random) { return random_below(random, 8); }

static struct oracle_part *add_part(struct random_geometry *fixture, uint32_t id, uint32_t layer) {
    struct oracle_part *part = &fixture->parts[fixture->part_count++];
    *part = (struct oracle_part){.id = id, .layer = layer ? layer : 1, .up = game_axis(fixture, 2)};
    return part;
}

/* None, about one axis, a quarter turn about one, or any at all. */
static void turn(float rotation[4], uint64_t *random) {
    const uint32_t kind = random_below(random, 5);
    if (kind == 0) return;
    rotation[3] = (float)random_double(random, -3.0, 3.0);
    if (kind == 1) rotation[random_below(random, 3)] = (float)random_double(random, -3.0, 3.0);
    if (kind == 2) rotation[random_below(random, 3)] = rotation[3];
    for (int i = 0; kind > 2 && i < 3; i++) rotation[i] = (float)random_double(random, -3.0, 3.0);
}

static void set_moving(const struct random_geometry *fixture, jostle_obstacle *obstacle, uint64_t *random) {
    const uint32_t kind = random_below(random, 5);
    for (int i = 0; i < 3; i++) {
        if (kind == 1 || kind == 2) obstacle->velocity[i] = any_length(fixture, random, -30.0, 30.0);
        if (kind == 2 || kind == 3 || (kind == 4 && i == game_axis(fixture, 2)))
            obstacle->angular_velocity[i] = (float)random_double(random, -1.0, 1.0) * (kind == 2 ? 1 : 18);
    }
}

static void add_obstacle(struct random_geometry *fixture, jostle_obstacle *obstacle, uint64_t *random) {
    static const double sizes_m[] = {0.2, 0.5, 1.0, 2.0, 3.0, 4.0, 15.0};
    obstacle->shape = JOSTLE_SHAPE_SPHERE + random_below(random, 3);
    obstacle->id = 1 + random_below(random, FIRST_PLANE_ID - 1);
    obstacle->layer = any_layer(random);
    random_geometry_point(fixture, random, obstacle->position);
    turn(obstacle->rotation, random);
    for (int i = 0; i < 3; i++)
        obstacle->half_extents[i] =
            any_length(fixture, random, 0.02, sizes_m[random_below(random, COUNT_OF(sizes_m))]);
    add_part(fixture, obstacle->id, obstacle->layer)->obstacle = obstacle;
}

/* Near the edge of the geometry, and facing its centre. */
static void add_plane(struct random_geometry *fixture, jostle_plane *plane, uint32_t index,
                      uint64_t *random) {
    plane->id = FIRST_PLANE_ID + index;
    plane->layer = any_layer(random);
    for (int i = 0; i < 3; i++) {
        const int axis = game_axis(fixture, i);
        const bool facing = i == (index == 0 ? 0 : 2);
        const double behind_m = !facing ? 0.0 : RANDOM_GEOMETRY_REACH_M / (i == 2 ? 4.0 : 1.0);
        plane->position[axis] = (fixture->setting.centre_m[i] - behind_m) * fixture->setting.metre;
        plane->normal[axis] = facing ? 7.0f : (float)random_double(random, -0.5, 0.5);
    }
    add_part(fixture, plane->id, plane->layer)->plane = plane;
}

static void add_field_triangle(struct random_geometry *fixture, const jostle_heightfield *field,
                               const uint32_t samples[3]) {
    struct oracle_part *part = add_part(fixture, field->id, field->layer);
    part->of_field = true;
    for (int i = 0; i < 3; i++) {
        const uint32_t column = samples[i] % field->columns, row = samples[i] / field->columns;
        memcpy(part->corners[i], field->position, sizeof field->position);
        part->corners[i][0] += (double)field->spacing[0] * column;
        part->corners[i][game_axis(fixture, 1)] += (double)field->spacing[1] * row;
        part->corners[i][game_axis(fixture, 2)] += (double)field->heights[samples[i]];
    }
}

static void add_field(struct whole_geometry *whole, uint32_t index, uint64_t *random) {
    struct random_geometry *fixture = &whole->fixture;
    jostle_heightfield *field = &whole->fields[index];
    *field = (jostle_heightfield){
        .heights = whole->heights[index], .holes = whole->holes[index], .id = FIRST_FIELD_ID + index};
    field->layer = any_layer(random);
    field->columns = 2 + random_below(random, MAX_SIDE - 1);
    field->rows = MAX_SIDE - random_below(random, MAX_SIDE / 2);
    random_geometry_point(fixture, random, field->position);
    for (int i = 0; i < 2; i++) {
        field->spacing[i] = any_length(fixture, random, 0.3, 3.0);
        field->position[game_axis(fixture, i)] -= (double)field->spacing[i] * MAX_SIDE / 2.0;
    }
    for (uint32_t i = 0; i < field->columns * field->rows; i++)
        whole->heights[index][i] = any_length(fixture, random, -1.0, i % 7 == 0 ? 4.0 : 0.0);

    for (uint32_t cell = 0; cell < (field->columns - 1) * (field->rows - 1); cell++) {
        whole->holes[index][cell] = random_below(random, 6) == 0 ? 2 : 0;
        if (field->holes[cell]) continue;
        const uint32_t first = cell + cell / (field->columns - 1), last = first + field->columns + 1;
        add_field_triangle(fixture, field, (uint32_t[]){first, first + 1, last});
        add_field_triangle(fixture, field, (uint32_t[]){first, last - 1, last});
    }
}

static void add_mesh(struct whole_geometry *whole, uint32_t index, uint64_t *random) {
    struct random_geometry *fixture = &whole->fixture;
    jostle_mesh *mesh = &whole->meshes[index];
    *mesh = (jostle_mesh){.vertices = whole->vertices[index],
                          .indices = whole->indices,
                          .vertex_count = 3 * MESH_TRIANGLES,
                          .triangle_count = MESH_TRIANGLES,
                          .id = FIRST_MESH_ID + index,
                          .layer = any_layer(random)};
    random_geometry_point(fixture, random, mesh->position);
    for (uint32_t triangle = 0; triangle < MESH_TRIANGLES; triangle++) {
        struct oracle_part *part = add_part(fixture, mesh->id, mesh->layer);
        const double size_m = triangle % 20 == 0 ? 15.0 : 2.0;
        double spot[3];
        random_geometry_point(fixture, random, spot);
        for (uint32_t i = 0; i < 9; i++) {
            const float offset = (float)(spot[i % 3] - mesh->position[i % 3]);
            whole->vertices[index][9 * triangle + i] = offset + any_length(fixture, random, -size_m, size_m);
            part->corners[i / 3][i % 3] = mesh->position[i % 3] + (double)mesh->vertices[9 * triangle + i];
        }
    }
}

struct random_geometry *random_geometry_new(const struct geometry_setting *setting, uint64_t seed) {
    struct whole_geometry *whole = calloc(1, sizeof *whole);
    assert_non_null(whole);
    struct random_geometry *fixture = &whole->fixture;
    *fixture = (struct random_geometry){.setting = *setting,
                                        .frame_obstacles = whole->obstacles,
                                        .frame_obstacle_count = FRAME_OBSTACLES,
                                        .parts = whole->parts};
    for (uint32_t i = 0; i < COUNT_OF(whole->obstacles); i++)
        add_obstacle(fixture, &whole->obstacles[i], &seed);
    for (uint32_t i = 0; i < FRAME_OBSTACLES; i++) set_moving(fixture, &whole->obstacles[i], &seed);
    for (uint32_t i = 0; i < PLANES; i++) add_plane(fixture, &whole->planes[i], i, &seed);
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
    fixture->built =
        static_geometry_from(&geometry, whole->obstacles, FRAME_OBSTACLES, setting->metre, setting->up_axis);
    return fixture;
}

void random_geometry_free(struct random_geometry *fixture) {
    static_geometry_release(&fixture->built);
    free(fixture);
}

/* ---- Brute force ---- */

struct v {
    double at[3];
};

static struct v of(const double a[3]) { return (struct v){{a[0], a[1], a[2]}}; }
static struct v of_floats(const float a[3]) { return (struct v){{a[0], a[1], a[2]}}; }
static double dot(struct v a, struct v b) {
    return a.at[0] * b.at[0] + a.at[1] * b.at[1] + a.at[2] * b.at[2];
}
static double norm(struct v a) { return sqrt(dot(a, a)); }

static struct v plus(struct v a, double times, struct v b) {
    return (struct v){{a.at[0] + times * b.at[0], a.at[1] + times * b.at[1], a.at[2] + times * b.at[2]}};
}

static struct v cross(struct v a, struct v b) {
    return (struct v){{a.at[1] * b.at[2] - a.at[2] * b.at[1], a.at[2] * b.at[0] - a.at[0] * b.at[2],
                       a.at[0] * b.at[1] - a.at[1] * b.at[0]}};
}

/* By the inverse of the quaternion (axis, w), of any length. */
static struct v turned_back(struct v vector, struct v axis, double w) {
    const double size = dot(axis, axis) + w * w;
    if (size == 0.0) return vector;
    return plus(vector, 2.0 / size, cross(axis, plus(cross(axis, vector), -w, vector)));
}

static struct v in_own_axes(const jostle_obstacle *obstacle, double time, struct v vector) {
    const struct v spin = of_floats(obstacle->angular_velocity);
    const double rate = norm(spin), half_angle = rate * time / 2.0;
    if (rate > 0.0)
        vector = turned_back(vector, plus((struct v){{0}}, sin(half_angle) / rate, spin), cos(half_angle));
    return turned_back(vector, of_floats(obstacle->rotation), obstacle->rotation[3]);
}

static struct v centre_at(const jostle_obstacle *obstacle, double time) {
    return plus(of(obstacle->position), time, of_floats(obstacle->velocity));
}

static double distance_beyond(double a, double b, double c) {
    const double deepest = fmax(a, fmax(b, c));
    return deepest <= 0.0 ? deepest : norm((struct v){{fmax(a, 0.0), fmax(b, 0.0), fmax(c, 0.0)}});
}

static double obstacle_distance(const jostle_obstacle *obstacle, int up, struct v point) {
    const struct v offset = plus(point, -1.0, centre_at(obstacle, RANDOM_GEOMETRY_DT_S));
    const struct v own = in_own_axes(obstacle, RANDOM_GEOMETRY_DT_S, offset),
                   half = of_floats(obstacle->half_extents);
    if (obstacle->shape == JOSTLE_SHAPE_SPHERE) return norm(own) - half.at[0];
    if (obstacle->shape == JOSTLE_SHAPE_BOX)
        return distance_beyond(fabs(own.at[0]) - half.at[0], fabs(own.at[1]) - half.at[1],
                               fabs(own.at[2]) - half.at[2]);
    return distance_beyond(hypot(own.at[0], own.at[3 - up]) - half.at[0], fabs(own.at[up]) - half.at[up],
                           -HUGE_VAL);
}

static double segment_distance(struct v a, struct v b, struct v point) {
    const struct v along = plus(b, -1.0, a), offset = plus(point, -1.0, a);
    return norm(plus(offset, -fmin(fmax(dot(offset, along) / dot(along, along), 0.0), 1.0), along));
}

/* Where a line meets the triangle, by Cramer's rule; NaN if it does not. */
static double line_crossing(const struct oracle_part *part, struct v from, struct v direction) {
    const struct v a = of(part->corners[0]), offset = plus(from, -1.0, a);
    const struct v ab = plus(of(part->corners[1]), -1.0, a), ac = plus(of(part->corners[2]), -1.0, a);
    const double volume = dot(cross(ab, ac), direction);
    const double u = dot(cross(offset, ac), direction) / volume,
                 w = dot(cross(ab, offset), direction) / volume;
    return u >= 0.0 && w >= 0.0 && u + w <= 1.0 ? -dot(cross(ab, ac), offset) / volume : (double)NAN;
}

static double triangle_distance(const struct oracle_part *part, struct v point) {
    const struct v a = of(part->corners[0]), b = of(part->corners[1]), c = of(part->corners[2]);
    const struct v normal = cross(plus(b, -1.0, a), plus(c, -1.0, a));
    const double crossing = line_crossing(part, point, normal);
    if (!isnan(crossing)) return fabs(crossing) * norm(normal);
    return fmin(segment_distance(a, b, point),
                fmin(segment_distance(b, c, point), segment_distance(c, a, point)));
}

double part_distance(const struct oracle_part *part, const double point[3]) {
    if (part->obstacle) return obstacle_distance(part->obstacle, part->up, of(point));
    if (!part->plane) return triangle_distance(part, of(point));
    const struct v normal = of_floats(part->plane->normal);
    return dot(plus(of(point), -1.0, of(part->plane->position)), normal) / norm(normal);
}

void part_extent(const struct oracle_part *part, double time, int axis, double *low, double *high) {
    const jostle_obstacle *obstacle = part->obstacle;
    if (!obstacle) {
        *low = fmin(part->corners[0][axis], fmin(part->corners[1][axis], part->corners[2][axis]));
        *high = fmax(part->corners[0][axis], fmax(part->corners[1][axis], part->corners[2][axis]));
        return;
    }
    const struct v way = in_own_axes(obstacle, time, (struct v){{axis == 0, axis == 1, axis == 2}});
    const struct v half = of_floats(obstacle->half_extents);
    double reach = half.at[0];
    if (obstacle->shape == JOSTLE_SHAPE_BOX)
        reach = dot(half, (struct v){{fabs(way.at[0]), fabs(way.at[1]), fabs(way.at[2])}});
    if (obstacle->shape == JOSTLE_SHAPE_CYLINDER)
        reach = reach * hypot(way.at[0], way.at[3 - part->up]) + half.at[part->up] * fabs(way.at[part->up]);
    *low = centre_at(obstacle, time).at[axis] - reach;
    *high = centre_at(obstacle, time).at[axis] + reach;
}

double part_radius(const struct oracle_part *part) { return norm(of_floats(part->obstacle->half_extents)); }

static bool is_far_from(const struct oracle_part *part, struct v from, struct v to, double radius) {
    if (part->plane) return false;
    if (part->obstacle)
        return segment_distance(from, to, centre_at(part->obstacle, RANDOM_GEOMETRY_DT_S)) >
               part_radius(part) + radius;
    const struct v a = of(part->corners[0]);
    const double size =
        fmax(norm(plus(of(part->corners[1]), -1.0, a)), norm(plus(of(part->corners[2]), -1.0, a)));
    return segment_distance(from, to, a) > size + fabs(radius);
}

static double distance_after(const struct oracle_part *part, const double from[3], const double direction[3],
                             double gone) {
    const struct v point = plus(of(from), gone, of(direction));
    return part_distance(part, point.at);
}

/* The distance to a convex part has one minimum along a line, so thirds find it and halves find the touch. */
double part_first_touch(const struct oracle_part *part, const double from[3], const double direction[3],
                        double distance, double radius) {
    if (is_far_from(part, of(from), plus(of(from), distance, of(direction)), radius)) return HUGE_VAL;
    if (!part->obstacle && !part->plane && radius <= 0.0) {
        const double crossing = line_crossing(part, of(from), of(direction));
        return crossing >= 0.0 && crossing <= distance ? crossing : HUGE_VAL;
    }
    if (part_distance(part, from) <= radius) return 0.0;

    double low = 0.0, high = distance;
    for (int step = 0; distance_after(part, from, direction, high) > radius; step++) {
        if (step == 50) return HUGE_VAL;
        const double a = low + (high - low) / 3.0, b = high - (high - low) / 3.0;
        if (distance_after(part, from, direction, a) <= distance_after(part, from, direction, b))
            high = b;
        else
            low = a;
    }
    low = 0.0;
    for (int step = 0; step < 36; step++) {
        const double middle = (low + high) / 2.0;
        *(distance_after(part, from, direction, middle) > radius ? &low : &high) = middle;
    }
    return high;
}
