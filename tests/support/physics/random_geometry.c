/* Generates seeded random geometry, and measures distances to its parts by brute force. */
#include "tests/support/physics/random_geometry.h"

#include <stdlib.h>

#include "tests/support/random.h"
#include "tests/support/test.h"

enum { FRAME_OBSTACLES = 200, LEVEL_OBSTACLES = 100, PLANES = 2, HEIGHTFIELDS = 2, MESHES = 3 };
enum { MAX_SIDE = 24, MESH_TRIANGLES = 150 };
enum { FIRST_PLANE_ID = 380, FIRST_HEIGHTFIELD_ID = 385, FIRST_MESH_ID = 390 };
enum {
    MAX_PARTS = FRAME_OBSTACLES + LEVEL_OBSTACLES + PLANES + HEIGHTFIELDS * 2 * MAX_SIDE * MAX_SIDE +
                MESHES * MESH_TRIANGLES
};

struct geometry_storage {
    struct random_geometry fixture; /* must be first: random_geometry_free frees the storage through it */
    jostle_obstacle obstacles[FRAME_OBSTACLES + LEVEL_OBSTACLES];
    jostle_plane planes[PLANES];
    jostle_heightfield heightfields[HEIGHTFIELDS];
    jostle_mesh meshes[MESHES];
    float heights[HEIGHTFIELDS][MAX_SIDE * MAX_SIDE];
    uint8_t holes[HEIGHTFIELDS][MAX_SIDE * MAX_SIDE];
    float vertices[MESHES][9 * MESH_TRIANGLES];
    uint32_t indices[3 * MESH_TRIANGLES];
    struct oracle_part parts[MAX_PARTS];
};

const struct geometry_space geometry_spaces[GEOMETRY_SPACES] = {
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

    if (geometry) built.levels = level_set_create();
    if (geometry)
        assert_true(level_set_update(built.levels, &(const struct level *){built.level}, 1, &error));

    const size_t size_bytes = static_geometry_bytes(obstacle_count);
    assert_int_equal(posix_memalign(&built.memory, 64, size_bytes + 1), 0);
    memset(built.memory, 0xa5 + (int)obstacle_count, size_bytes);
    static_geometry_init(built.memory, obstacle_count);
    const struct frame frame = {
        .levels = built.levels, .obstacles = obstacles, .counts.obstacles = obstacle_count};
    if (!static_geometry_build(&built.geometry, built.memory, &frame, &built.params, &error))
        fail_msg("%s", error.text);
    return built;
}

void static_geometry_release(struct built_geometry *built) {
    level_set_destroy(built->levels);
    level_free(built->level);
    free(built->memory);
}

double random_double(uint64_t *random, double min, double max) {
    return min + (max - min) * (double)(random_next(random) >> 11) * 0x1p-53;
}

int game_axis(const struct random_geometry *fixture, int solver_axis) {
    return fixture->space.up_axis == JOSTLE_UP_Y && solver_axis > 0 ? 3 - solver_axis : solver_axis;
}

void random_geometry_point(const struct random_geometry *fixture, uint64_t *random, double point[3]) {
    for (int i = 0; i < 3; i++) {
        const double reach = i == 2 ? RANDOM_GEOMETRY_REACH_M / 4.0 : RANDOM_GEOMETRY_REACH_M;
        const double metres = fixture->space.centre_m[i] + random_double(random, -reach, reach);
        point[game_axis(fixture, i)] = metres * fixture->space.metre;
    }
}

static float random_length(const struct random_geometry *fixture, uint64_t *random, double min_m,
                           double max_m) {
    return (float)(random_double(random, min_m, max_m) * fixture->space.metre);
}

static uint32_t random_layer(uint64_t *random) { return random_below(random, 8); }

static struct oracle_part *add_part(struct random_geometry *fixture, uint32_t id, uint32_t layer) {
    struct oracle_part *part = &fixture->parts[fixture->part_count++];
    *part = (struct oracle_part){.id = id, .layer = layer ? layer : 1, .up = game_axis(fixture, 2)};
    return part;
}

/* Picks no rotation, any angle about one axis, a quarter turn about one axis, or an arbitrary rotation. */
static void random_rotation(float rotation[4], uint64_t *random) {
    const uint32_t kind = random_below(random, 5);
    if (kind == 0) return;
    rotation[3] = (float)random_double(random, -3.0, 3.0);
    if (kind == 1) rotation[random_below(random, 3)] = (float)random_double(random, -3.0, 3.0);
    if (kind == 2) rotation[random_below(random, 3)] = rotation[3];
    for (int i = 0; kind > 2 && i < 3; i++) rotation[i] = (float)random_double(random, -3.0, 3.0);
}

static void random_motion(const struct random_geometry *fixture, jostle_obstacle *obstacle,
                          uint64_t *random) {
    const uint32_t kind = random_below(random, 5);
    for (int i = 0; i < 3; i++) {
        if (kind == 1 || kind == 2) obstacle->velocity[i] = random_length(fixture, random, -30.0, 30.0);
        if (kind == 2 || kind == 3 || (kind == 4 && i == game_axis(fixture, 2)))
            obstacle->angular_velocity[i] = (float)random_double(random, -1.0, 1.0) * (kind == 2 ? 1 : 18);
    }
}

static void add_obstacle(struct random_geometry *fixture, jostle_obstacle *obstacle, uint64_t *random) {
    static const double sizes_m[] = {0.2, 0.5, 1.0, 2.0, 3.0, 4.0, 15.0};
    obstacle->shape = JOSTLE_SHAPE_SPHERE + random_below(random, 3);
    obstacle->id = 1 + random_below(random, FIRST_PLANE_ID - 1);
    obstacle->layer = random_layer(random);
    random_geometry_point(fixture, random, obstacle->position);
    random_rotation(obstacle->rotation, random);
    for (int i = 0; i < 3; i++)
        obstacle->half_extents[i] =
            random_length(fixture, random, 0.02, sizes_m[random_below(random, COUNT_OF(sizes_m))]);
    add_part(fixture, obstacle->id, obstacle->layer)->obstacle = obstacle;
}

/* Adds a plane near the edge of the geometry, facing the centre. */
static void add_plane(struct random_geometry *fixture, jostle_plane *plane, uint32_t index,
                      uint64_t *random) {
    plane->id = FIRST_PLANE_ID + index;
    plane->layer = random_layer(random);
    for (int i = 0; i < 3; i++) {
        const int axis = game_axis(fixture, i);
        const bool facing = i == (index == 0 ? 0 : 2);
        const double behind_m = !facing ? 0.0 : RANDOM_GEOMETRY_REACH_M / (i == 2 ? 4.0 : 1.0);
        plane->position[axis] = (fixture->space.centre_m[i] - behind_m) * fixture->space.metre;
        plane->normal[axis] = facing ? 7.0f : (float)random_double(random, -0.5, 0.5);
    }
    add_part(fixture, plane->id, plane->layer)->plane = plane;
}

static void add_heightfield_triangle(struct random_geometry *fixture, const jostle_heightfield *field,
                                     const uint32_t samples[3]) {
    struct oracle_part *part = add_part(fixture, field->id, field->layer);
    part->in_heightfield = true;
    for (int i = 0; i < 3; i++) {
        const uint32_t column = samples[i] % field->columns, row = samples[i] / field->columns;
        memcpy(part->corners[i], field->position, sizeof field->position);
        part->corners[i][0] += (double)field->spacing[0] * column;
        part->corners[i][game_axis(fixture, 1)] += (double)field->spacing[1] * row;
        part->corners[i][game_axis(fixture, 2)] += (double)field->heights[samples[i]];
    }
}

static void add_heightfield(struct geometry_storage *storage, uint32_t index, uint64_t *random) {
    struct random_geometry *fixture = &storage->fixture;
    jostle_heightfield *field = &storage->heightfields[index];
    *field = (jostle_heightfield){.heights = storage->heights[index],
                                  .holes = storage->holes[index],
                                  .id = FIRST_HEIGHTFIELD_ID + index};
    field->layer = random_layer(random);
    field->columns = 2 + random_below(random, MAX_SIDE - 1);
    field->rows = MAX_SIDE - random_below(random, MAX_SIDE / 2);
    random_geometry_point(fixture, random, field->position);
    for (int i = 0; i < 2; i++) {
        field->spacing[i] = random_length(fixture, random, 0.3, 3.0);
        field->position[game_axis(fixture, i)] -= (double)field->spacing[i] * MAX_SIDE / 2.0;
    }
    for (uint32_t i = 0; i < field->columns * field->rows; i++)
        storage->heights[index][i] = random_length(fixture, random, -1.0, i % 7 == 0 ? 4.0 : 0.0);

    for (uint32_t cell = 0; cell < (field->columns - 1) * (field->rows - 1); cell++) {
        storage->holes[index][cell] = random_below(random, 6) == 0 ? 2 : 0;
        if (field->holes[cell]) continue;
        const uint32_t first = cell + cell / (field->columns - 1), last = first + field->columns + 1;
        add_heightfield_triangle(fixture, field, (uint32_t[]){first, first + 1, last});
        add_heightfield_triangle(fixture, field, (uint32_t[]){first, last - 1, last});
    }
}

static void add_mesh(struct geometry_storage *storage, uint32_t index, uint64_t *random) {
    struct random_geometry *fixture = &storage->fixture;
    jostle_mesh *mesh = &storage->meshes[index];
    *mesh = (jostle_mesh){.vertices = storage->vertices[index],
                          .indices = storage->indices,
                          .vertex_count = 3 * MESH_TRIANGLES,
                          .triangle_count = MESH_TRIANGLES,
                          .id = FIRST_MESH_ID + index,
                          .layer = random_layer(random)};
    random_geometry_point(fixture, random, mesh->position);
    for (uint32_t triangle = 0; triangle < MESH_TRIANGLES; triangle++) {
        struct oracle_part *part = add_part(fixture, mesh->id, mesh->layer);
        const double size_m = triangle % 20 == 0 ? 15.0 : 2.0;
        double point[3];
        random_geometry_point(fixture, random, point);
        for (uint32_t i = 0; i < 9; i++) {
            const float offset = (float)(point[i % 3] - mesh->position[i % 3]);
            storage->vertices[index][9 * triangle + i] =
                offset + random_length(fixture, random, -size_m, size_m);
            part->corners[i / 3][i % 3] = mesh->position[i % 3] + (double)mesh->vertices[9 * triangle + i];
        }
    }
}

struct random_geometry *random_geometry_new(const struct geometry_space *space, uint64_t seed) {
    struct geometry_storage *storage = calloc(1, sizeof *storage);
    assert_non_null(storage);
    struct random_geometry *fixture = &storage->fixture;
    *fixture = (struct random_geometry){.space = *space,
                                        .frame_obstacles = storage->obstacles,
                                        .frame_obstacle_count = FRAME_OBSTACLES,
                                        .parts = storage->parts};
    for (uint32_t i = 0; i < COUNT_OF(storage->obstacles); i++)
        add_obstacle(fixture, &storage->obstacles[i], &seed);
    for (uint32_t i = 0; i < FRAME_OBSTACLES; i++) random_motion(fixture, &storage->obstacles[i], &seed);
    for (uint32_t i = 0; i < PLANES; i++) add_plane(fixture, &storage->planes[i], i, &seed);
    for (uint32_t i = 0; i < HEIGHTFIELDS; i++) add_heightfield(storage, i, &seed);
    for (uint32_t i = 0; i < COUNT_OF(storage->indices); i++) storage->indices[i] = i;
    for (uint32_t i = 0; i < MESHES; i++) add_mesh(storage, i, &seed);

    const jostle_geometry geometry = {.size = sizeof geometry,
                                      .obstacle_count = LEVEL_OBSTACLES,
                                      .plane_count = PLANES,
                                      .heightfield_count = HEIGHTFIELDS,
                                      .mesh_count = MESHES,
                                      .obstacles = storage->obstacles + FRAME_OBSTACLES,
                                      .planes = storage->planes,
                                      .heightfields = storage->heightfields,
                                      .meshes = storage->meshes};
    fixture->built =
        static_geometry_from(&geometry, storage->obstacles, FRAME_OBSTACLES, space->metre, space->up_axis);
    return fixture;
}

void random_geometry_free(struct random_geometry *fixture) {
    static_geometry_release(&fixture->built);
    free(fixture);
}

/* ---- Brute force ---- */

struct vector3 {
    double at[3];
};

static struct vector3 from_doubles(const double a[3]) { return (struct vector3){{a[0], a[1], a[2]}}; }
static struct vector3 from_floats(const float a[3]) { return (struct vector3){{a[0], a[1], a[2]}}; }
static double dot(struct vector3 a, struct vector3 b) {
    return a.at[0] * b.at[0] + a.at[1] * b.at[1] + a.at[2] * b.at[2];
}
static double norm(struct vector3 a) { return sqrt(dot(a, a)); }

static struct vector3 add_scaled(struct vector3 a, double scale, struct vector3 b) {
    return (struct vector3){
        {a.at[0] + scale * b.at[0], a.at[1] + scale * b.at[1], a.at[2] + scale * b.at[2]}};
}

static struct vector3 cross(struct vector3 a, struct vector3 b) {
    return (struct vector3){{a.at[1] * b.at[2] - a.at[2] * b.at[1], a.at[2] * b.at[0] - a.at[0] * b.at[2],
                             a.at[0] * b.at[1] - a.at[1] * b.at[0]}};
}

/* Rotates a vector by the inverse of the quaternion (axis, w), which need not be normalised. */
static struct vector3 rotate_inverse(struct vector3 vector, struct vector3 axis, double w) {
    const double size = dot(axis, axis) + w * w;
    if (size == 0.0) return vector;
    return add_scaled(vector, 2.0 / size, cross(axis, add_scaled(cross(axis, vector), -w, vector)));
}

static struct vector3 to_local(const jostle_obstacle *obstacle, double time, struct vector3 vector) {
    const struct vector3 spin = from_floats(obstacle->angular_velocity);
    const double rate = norm(spin), half_angle = rate * time / 2.0;
    if (rate > 0.0)
        vector = rotate_inverse(vector, add_scaled((struct vector3){{0}}, sin(half_angle) / rate, spin),
                                cos(half_angle));
    return rotate_inverse(vector, from_floats(obstacle->rotation), obstacle->rotation[3]);
}

static struct vector3 centre_at(const jostle_obstacle *obstacle, double time) {
    return add_scaled(from_doubles(obstacle->position), time, from_floats(obstacle->velocity));
}

/* The signed distance to a box, given the point's signed distances beyond its three pairs of faces. */
static double box_distance(double a, double b, double c) {
    const double deepest = fmax(a, fmax(b, c));
    return deepest <= 0.0 ? deepest : norm((struct vector3){{fmax(a, 0.0), fmax(b, 0.0), fmax(c, 0.0)}});
}

static double obstacle_distance(const jostle_obstacle *obstacle, int up, struct vector3 point) {
    const struct vector3 offset = add_scaled(point, -1.0, centre_at(obstacle, RANDOM_GEOMETRY_DT_S));
    const struct vector3 local = to_local(obstacle, RANDOM_GEOMETRY_DT_S, offset),
                         half = from_floats(obstacle->half_extents);
    if (obstacle->shape == JOSTLE_SHAPE_SPHERE) return norm(local) - half.at[0];
    if (obstacle->shape == JOSTLE_SHAPE_BOX)
        return box_distance(fabs(local.at[0]) - half.at[0], fabs(local.at[1]) - half.at[1],
                            fabs(local.at[2]) - half.at[2]);
    return box_distance(hypot(local.at[0], local.at[3 - up]) - half.at[0], fabs(local.at[up]) - half.at[up],
                        -HUGE_VAL);
}

static double segment_distance(struct vector3 a, struct vector3 b, struct vector3 point) {
    const struct vector3 along = add_scaled(b, -1.0, a), offset = add_scaled(point, -1.0, a);
    return norm(add_scaled(offset, -fmin(fmax(dot(offset, along) / dot(along, along), 0.0), 1.0), along));
}

/* The parameter t at which the line from + t * direction crosses the triangle, by Cramer's rule. NaN for a
 * miss. */
static double line_crossing(const struct oracle_part *part, struct vector3 from, struct vector3 direction) {
    const struct vector3 a = from_doubles(part->corners[0]), offset = add_scaled(from, -1.0, a);
    const struct vector3 ab = add_scaled(from_doubles(part->corners[1]), -1.0, a),
                         ac = add_scaled(from_doubles(part->corners[2]), -1.0, a);
    const double volume = dot(cross(ab, ac), direction);
    const double u = dot(cross(offset, ac), direction) / volume,
                 w = dot(cross(ab, offset), direction) / volume;
    return u >= 0.0 && w >= 0.0 && u + w <= 1.0 ? -dot(cross(ab, ac), offset) / volume : (double)NAN;
}

static double triangle_distance(const struct oracle_part *part, struct vector3 point) {
    const struct vector3 a = from_doubles(part->corners[0]), b = from_doubles(part->corners[1]),
                         c = from_doubles(part->corners[2]);
    const struct vector3 normal = cross(add_scaled(b, -1.0, a), add_scaled(c, -1.0, a));
    const double crossing = line_crossing(part, point, normal);
    if (!isnan(crossing)) return fabs(crossing) * norm(normal);
    return fmin(segment_distance(a, b, point),
                fmin(segment_distance(b, c, point), segment_distance(c, a, point)));
}

double part_distance(const struct oracle_part *part, const double point[3]) {
    if (part->obstacle) return obstacle_distance(part->obstacle, part->up, from_doubles(point));
    if (!part->plane) return triangle_distance(part, from_doubles(point));
    const struct vector3 normal = from_floats(part->plane->normal);
    return dot(add_scaled(from_doubles(point), -1.0, from_doubles(part->plane->position)), normal) /
           norm(normal);
}

void part_extent(const struct oracle_part *part, double time, int axis, double *low, double *high) {
    const jostle_obstacle *obstacle = part->obstacle;
    if (!obstacle) {
        *low = fmin(part->corners[0][axis], fmin(part->corners[1][axis], part->corners[2][axis]));
        *high = fmax(part->corners[0][axis], fmax(part->corners[1][axis], part->corners[2][axis]));
        return;
    }
    const struct vector3 direction =
        to_local(obstacle, time, (struct vector3){{axis == 0, axis == 1, axis == 2}});
    const struct vector3 half = from_floats(obstacle->half_extents);
    double reach = half.at[0];
    if (obstacle->shape == JOSTLE_SHAPE_BOX)
        reach = dot(half,
                    (struct vector3){{fabs(direction.at[0]), fabs(direction.at[1]), fabs(direction.at[2])}});
    if (obstacle->shape == JOSTLE_SHAPE_CYLINDER)
        reach = reach * hypot(direction.at[0], direction.at[3 - part->up]) +
                half.at[part->up] * fabs(direction.at[part->up]);
    *low = centre_at(obstacle, time).at[axis] - reach;
    *high = centre_at(obstacle, time).at[axis] + reach;
}

double part_radius(const struct oracle_part *part) { return norm(from_floats(part->obstacle->half_extents)); }

static bool is_far_from(const struct oracle_part *part, struct vector3 from, struct vector3 to,
                        double radius) {
    if (part->plane) return false;
    if (part->obstacle)
        return segment_distance(from, to, centre_at(part->obstacle, RANDOM_GEOMETRY_DT_S)) >
               part_radius(part) + radius;
    const struct vector3 a = from_doubles(part->corners[0]);
    const double size = fmax(norm(add_scaled(from_doubles(part->corners[1]), -1.0, a)),
                             norm(add_scaled(from_doubles(part->corners[2]), -1.0, a)));
    return segment_distance(from, to, a) > size + fabs(radius);
}

static double distance_along_ray(const struct oracle_part *part, const double from[3],
                                 const double direction[3], double travelled) {
    const struct vector3 point = add_scaled(from_doubles(from), travelled, from_doubles(direction));
    return part_distance(part, point.at);
}

/* The distance to a convex part has one minimum along a line. A ternary search toward that minimum finds a
 * point within the radius, and bisection then finds the first contact. */
double part_cast_distance(const struct oracle_part *part, const double from[3], const double direction[3],
                          double distance, double radius) {
    if (is_far_from(part, from_doubles(from),
                    add_scaled(from_doubles(from), distance, from_doubles(direction)), radius))
        return HUGE_VAL;
    if (!part->obstacle && !part->plane && radius <= 0.0) {
        const double crossing = line_crossing(part, from_doubles(from), from_doubles(direction));
        return crossing >= 0.0 && crossing <= distance ? crossing : HUGE_VAL;
    }
    if (part_distance(part, from) <= radius) return 0.0;

    double low = 0.0, high = distance;
    for (int step = 0; distance_along_ray(part, from, direction, high) > radius; step++) {
        if (step == 50) return HUGE_VAL;
        const double a = low + (high - low) / 3.0, b = high - (high - low) / 3.0;
        if (distance_along_ray(part, from, direction, a) <= distance_along_ray(part, from, direction, b))
            high = b;
        else
            low = a;
    }
    low = 0.0;
    for (int step = 0; step < 36; step++) {
        const double middle = (low + high) / 2.0;
        *(distance_along_ray(part, from, direction, middle) > radius ? &low : &high) = middle;
    }
    return high;
}
