/* Tests ray casts and sphere casts against geometry. */
#include "daemon/engine/physics/query/shape_cast.h"

#include <stdlib.h>

#include "shm/validate/ranges.h"
#include "tests/support/physics/random_geometry.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

/* How far float rounding may move a surface or a hit distance, in geometry of this size. */
#define TOLERANCE_M 5e-5

/* One cast. `cast` is in the solver's axes, and `from` and `direction` repeat it in the game's axes. */
struct cast_case {
    struct shape_cast cast;
    double from[3], direction[3], tolerance;
};

static vec3 unit(double x, double y, double z) {
    const double length = sqrt(x * x + y * y + z * z);
    return (vec3){(float)(x / length), (float)(y / length), (float)(z / length)};
}

static void to_game(const struct random_geometry *fixture, double x, double y, double z, double out[3]) {
    out[0] = x;
    out[game_axis(fixture, 1)] = y;
    out[game_axis(fixture, 2)] = z;
}

static vec3 random_direction(uint64_t *random) {
    double components[3];
    for (int i = 0; i < 3; i++) components[i] = random_double(random, -1.0, 1.0) * (i == 2 ? 0.4 : 1.0);
    const uint32_t first_zero = random_below(random, 3), zeros = random_below(random, 6);
    for (uint32_t i = 0; zeros < 3 && i < zeros; i++) components[(first_zero + i) % 3] = 0.0;
    return unit(components[0], components[1], components[2]);
}

static struct cast_case random_cast(const struct random_geometry *fixture, uint64_t *random) {
    static const double radii_m[] = {0.0, 0.0, 0.05, 1.0, 4.0};
    const double metre = fixture->space.metre;
    struct cast_case trial = {.tolerance = TOLERANCE_M * metre};
    random_geometry_point(fixture, random, trial.from);
    for (int i = 0; i < 3; i++) trial.cast.from[i] = trial.from[game_axis(fixture, i)];
    const vec3 direction = trial.cast.direction = random_direction(random);
    const double length = sqrt((double)direction.x * direction.x + (double)direction.y * direction.y +
                               (double)direction.z * direction.z);
    to_game(fixture, direction.x / length, direction.y / length, direction.z / length, trial.direction);

    const double max_distance_m = random_below(random, 3) ? 100.0 : 8.0;
    const double max_radius_m = radii_m[random_below(random, COUNT_OF(radii_m))];
    trial.cast.distance = (float)(random_double(random, 0.1, max_distance_m) * metre);
    trial.cast.radius = (float)(random_double(random, max_radius_m / 4.0, max_radius_m) * metre);
    trial.cast.mask = 1 + random_below(random, 7);
    return trial;
}

static uint32_t cast_all(const struct built_geometry *built, const struct shape_cast *cast,
                         struct shape_cast_hit *hits, uint32_t capacity) {
    bool truncated = true;
    const uint32_t count =
        cast_against_geometry(&built->geometry, &built->params, cast, hits, capacity, &truncated);
    assert_false(truncated);
    return count;
}

/* The hit distance for each id must lie between the brute-force distances for a slightly wider and a slightly
 * narrower cast. */
static void check_distances(const struct random_geometry *fixture, const struct cast_case *trial,
                            const struct shape_cast_hit *hits, uint32_t count) {
    double earliest[RANDOM_GEOMETRY_IDS], latest[RANDOM_GEOMETRY_IDS], actual[RANDOM_GEOMETRY_IDS];
    for (uint32_t id = 0; id < RANDOM_GEOMETRY_IDS; id++) earliest[id] = latest[id] = actual[id] = HUGE_VAL;
    const double distance = trial->cast.distance, radius = trial->cast.radius, tolerance = trial->tolerance;
    for (uint32_t i = 0; i < fixture->part_count; i++) {
        const struct oracle_part *part = &fixture->parts[i];
        if (!(part->layer & trial->cast.mask)) continue;
        const double wide =
            part_cast_distance(part, trial->from, trial->direction, distance + tolerance, radius + tolerance);
        if (wide == HUGE_VAL) continue;
        earliest[part->id] = fmin(earliest[part->id], wide);
        latest[part->id] =
            fmin(latest[part->id], part_cast_distance(part, trial->from, trial->direction,
                                                      distance - tolerance, radius - tolerance));
    }
    for (uint32_t i = 0; i < count; i++) {
        assert_true(actual[hits[i].id] == HUGE_VAL);
        actual[hits[i].id] = hits[i].distance;
    }
    for (uint32_t id = 0; id < RANDOM_GEOMETRY_IDS; id++)
        if (!(actual[id] >= earliest[id] - tolerance && actual[id] <= latest[id] + tolerance))
            fail_msg("id %u is hit at %.9g, outside [%.9g, %.9g]", id, actual[id], earliest[id], latest[id]);
}

/* Whether the hit point is on a part with the hit's id, and the normal points directly away from that
 * part. */
static bool is_on_a_surface(const struct random_geometry *fixture, const struct shape_cast_hit *hit,
                            double tolerance) {
    const double step = 100.0 * tolerance;
    double point[3], above[3];
    to_game(fixture, hit->point[0], hit->point[1], hit->point[2], point);
    to_game(fixture, hit->point[0] + step * hit->normal.x, hit->point[1] + step * hit->normal.y,
            hit->point[2] + step * hit->normal.z, above);
    for (uint32_t i = 0; i < fixture->part_count; i++) {
        const struct oracle_part *part = &fixture->parts[i];
        if (part->id != hit->id) continue;
        const double surface_distance = part_distance(part, point);
        if (fabs(surface_distance) <= tolerance &&
            fabs(part_distance(part, above) - surface_distance - step) <= tolerance)
            return true;
    }
    return false;
}

static void check_hit(const struct random_geometry *fixture, const struct cast_case *trial,
                      const struct shape_cast_hit *hit) {
    const struct shape_cast *cast = &trial->cast;
    assert_true(is_on_a_surface(fixture, hit, trial->tolerance));
    assert_true(fabsf(vec_length(hit->normal) - 1.0f) < 1e-5f);
    if (hit->distance == 0.0f) return;
    assert_true(vec_dot(hit->normal, cast->direction) < 1e-3f);
    const vec3 centre = vec_add_scaled(vec_between(cast->from, hit->point), hit->normal, cast->radius);
    assert_true(vec_length(vec_add_scaled(centre, cast->direction, -hit->distance)) <= trial->tolerance);
}

/* Returns the number of hits. */
static uint32_t check_cast(const struct random_geometry *fixture, const struct cast_case *trial) {
    static struct shape_cast_hit hits[RANDOM_GEOMETRY_IDS];
    const uint32_t count = cast_all(&fixture->built, &trial->cast, hits, RANDOM_GEOMETRY_IDS);
    check_distances(fixture, trial, hits, count);
    for (uint32_t i = 0; i < count; i++) check_hit(fixture, trial, &hits[i]);
    for (uint32_t i = 1; i < count; i++) {
        assert_real_in_range(hits[i].distance, hits[i - 1].distance, INFINITY);
        if (hits[i].distance == hits[i - 1].distance)
            assert_in_range(hits[i].id, hits[i - 1].id + 1, UINT32_MAX);
    }

    for (uint32_t capacity = 0; capacity <= 3 && capacity <= count; capacity++) {
        struct shape_cast_hit nearest[3];
        assert_int_equal(cast_all(&fixture->built, &trial->cast, nearest, capacity), capacity);
        for (uint32_t i = 0; i < capacity; i++) {
            assert_int_equal(nearest[i].id, hits[i].id);
            assert_real_in_range(nearest[i].distance, hits[i].distance, hits[i].distance);
        }
    }
    return count;
}

static void casts_match_brute_force(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 2 * GEOMETRY_SPACES; seed++) {
        struct random_geometry *fixture = random_geometry_new(&geometry_spaces[seed % GEOMETRY_SPACES], seed);
        uint64_t random = ~seed;
        uint32_t total = 0;
        for (int i = 0; i < 250; i++) {
            const struct cast_case trial = random_cast(fixture, &random);
            total += check_cast(fixture, &trial);
        }
        assert_true(total > 250);
        random_geometry_free(fixture);
    }
}

static uint64_t digest_of(uint64_t digest, const struct shape_cast_hit *hit) {
    const uint64_t words[] = {hit->id,
                              float_bits(hit->distance),
                              float_bits(hit->normal.x),
                              float_bits(hit->normal.y),
                              float_bits(hit->normal.z),
                              double_bits(hit->point[0]),
                              double_bits(hit->point[1]),
                              double_bits(hit->point[2])};
    for (size_t i = 0; i < COUNT_OF(words); i++) digest = mix64(digest + words[i]);
    return digest;
}

/* If a change alters this digest on purpose, raise SIMULATION_VERSION too. */
static void hits_have_the_same_bits_on_every_compiler_and_machine(void **state) {
    (void)state;
    uint64_t digest = 0, random = 7;
    for (uint64_t seed = 0; seed < GEOMETRY_SPACES; seed++) {
        struct random_geometry *fixture = random_geometry_new(&geometry_spaces[seed], seed);
        for (int i = 0; i < 1000; i++) {
            const struct cast_case trial = random_cast(fixture, &random);
            struct shape_cast_hit hits[4];
            const uint32_t count = cast_all(&fixture->built, &trial.cast, hits, COUNT_OF(hits));
            for (uint32_t j = 0; j < count; j++) digest = digest_of(digest, &hits[j]);
        }
        random_geometry_free(fixture);
    }
    assert_int_equal(digest, UINT64_C(0xcb4a4fecaee1e1a1));
}

enum { SIDE = 12 };

/* The same rough ground as a heightfield, with id 1, and as a mesh, with id 2. */
struct rough_ground {
    float heights[SIDE * SIDE], vertices[SIDE * SIDE][3];
    uint32_t indices[(SIDE - 1) * (SIDE - 1)][6];
};

static struct built_geometry build_rough_ground(struct rough_ground *ground, double origin,
                                                uint64_t *random) {
    for (uint32_t row = 0; row < SIDE; row++) {
        for (uint32_t column = 0; column < SIDE; column++) {
            const uint32_t i = row * SIDE + column, last = i + SIDE + 1;
            ground->heights[i] = ground->vertices[i][2] = (float)random_double(random, 0.0, 0.2);
            ground->vertices[i][0] = 0.75f * (float)column;
            ground->vertices[i][1] = 0.75f * (float)row;
            if (row + 1 < SIDE && column + 1 < SIDE)
                memcpy(ground->indices[i - row], (uint32_t[]){i, i + 1, last, i, last, last - 1},
                       sizeof *ground->indices);
        }
    }
    const jostle_heightfield field = {{origin, origin, 0.0}, {0.75f, 0.75f}, SIDE, SIDE,
                                      ground->heights,       NULL,           1,    0};
    const jostle_mesh mesh = {{origin, origin, 0.0},
                              ground->vertices[0],
                              ground->indices[0],
                              SIDE * SIDE,
                              2 * COUNT_OF(ground->indices),
                              2,
                              0};
    const jostle_geometry geometry = {
        .heightfield_count = 1, .mesh_count = 1, .heightfields = &field, .meshes = &mesh};
    return static_geometry_from(&geometry, NULL, 0, 1.0f, JOSTLE_UP_Z);
}

static void no_ray_leaks_through_a_shared_edge_or_corner(void **state) {
    (void)state;
    static const uint32_t neighbours[] = {0, 1, SIDE, SIDE + 1};
    static struct rough_ground ground;
    uint64_t random = 3;
    for (int far = 0; far < 2; far++) {
        const double origin = far ? 1e6 + 0.1 : 0.0;
        struct built_geometry built = build_rough_ground(&ground, origin, &random);
        for (uint32_t i = 0; i < 40000; i++) {
            const uint32_t row = 1 + random_below(&random, SIDE - 3);
            const uint32_t first = row * SIDE + 1 + random_below(&random, SIDE - 3);
            const float *a = ground.vertices[first], *b = ground.vertices[first + neighbours[i % 4]];
            const double tilt = i % 3 ? random_double(&random, -1.0, 1.0) : 0.0;
            const vec3 direction = unit(tilt, i % 3 == 1 ? tilt * tilt : 0.0, i % 5 ? -1.0 : 1.0);
            const double components[3] = {direction.x, direction.y, direction.z},
                         fraction = random_double(&random, 0.0, 1.0);

            struct shape_cast ray = {
                .direction = direction, .distance = 5.0f, .radius = i % 7 ? 0.0f : 1e-7f, .mask = 1};
            for (int axis = 0; axis < 3; axis++)
                ray.from[axis] = (axis < 2 ? origin : 0.0) + a[axis] +
                                 fraction * ((double)b[axis] - a[axis]) - 3.0 * components[axis];
            struct shape_cast_hit hits[2];
            assert_int_equal(cast_all(&built, &ray, hits, 2), 2);
            assert_real_in_range(hits[0].distance, 3 - 1e-5, 3 + 1e-5);
            assert_real_in_range(hits[1].distance, 3 - 1e-5, 3 + 1e-5);
        }
        static_geometry_release(&built);
    }
}

static void a_ray_along_the_seam_of_two_boxes_hits_both_front_faces(void **state) {
    (void)state;
    const jostle_obstacle boxes[] = {
        {.position = {5.0, 1.0, 0.0}, .half_extents = {1.0f, 1.0f, 1.0f}, .id = 8, .shape = JOSTLE_SHAPE_BOX},
        {.position = {5.0, -1.0, 0.0},
         .half_extents = {1.0f, 1.0f, 1.0f},
         .id = 7,
         .shape = JOSTLE_SHAPE_BOX}};
    struct built_geometry built = static_geometry_from(NULL, boxes, 2, 1.0f, JOSTLE_UP_Z);
    const struct shape_cast ray = {{0.0, 0.0, 1.0}, {1.0f, 0.0f, 0.0f}, .distance = 4.0f, .mask = 1};
    struct shape_cast_hit hits[2];
    assert_int_equal(cast_all(&built, &ray, hits, 2), 2);
    for (uint32_t i = 0; i < 2; i++) {
        assert_int_equal(hits[i].id, 7 + i);
        assert_real_in_range(hits[i].distance, 4, 4);
        assert_real_in_range(hits[i].normal.x, -1, -1);
    }
    static_geometry_release(&built);
}

static void the_endless_floor_has_id_0_and_layer_1(void **state) {
    (void)state;
    struct built_geometry built = static_geometry_from(NULL, NULL, 0, 1.0f, JOSTLE_UP_Y);
    struct shape_cast cast = {
        {1.0, 2.0, 3.0}, {0.0f, 0.0f, -1.0f}, .distance = 9.0f, .radius = 0.5f, .mask = 1};
    struct shape_cast_hit hit;
    assert_int_equal(cast_all(&built, &cast, &hit, 1), 0);
    built.params.has_floor = true;
    assert_int_equal(cast_all(&built, &cast, &hit, 1), 1);
    assert_int_equal(hit.id, 0);
    assert_real_in_range(hit.distance, 2.5, 2.5);
    assert_real_in_range(hit.normal.z, 1, 1);
    assert_real_in_range(hit.point[2], 0, 0);
    cast.mask = 2;
    assert_int_equal(cast_all(&built, &cast, &hit, 1), 0);
    static_geometry_release(&built);
}

/* A cast's work budget is far below a million cells, so these casts succeed only if they cull nearly all of
 * them. */
static void long_rays_and_large_spheres_cull_geometry_off_their_path(void **state) {
    (void)state;
    enum { WIDE = 1025, SPHERES = 1 << 18 };
    static float heights[WIDE * WIDE];
    static jostle_obstacle spheres[SPHERES];
    for (uint32_t i = 0; i < WIDE * WIDE; i++) heights[i] = i % WIDE == WIDE - 1 ? 9.0f : 0.0f;
    for (uint32_t i = 0; i < SPHERES; i++)
        spheres[i] = (jostle_obstacle){.position = {2.0 * (i & 511) + 1.0, 2.0 * (i >> 9), 0.5},
                                       .half_extents = {0.2f},
                                       .shape = JOSTLE_SHAPE_SPHERE,
                                       .layer = 2};
    const jostle_heightfield field = {{0}, {1.0f, 1.0f}, WIDE, WIDE, heights, NULL, 4, 1};
    const jostle_geometry geometry = {
        .obstacle_count = SPHERES, .heightfield_count = 1, .obstacles = spheres, .heightfields = &field};
    struct built_geometry built = static_geometry_from(&geometry, spheres, MAX_OBSTACLES, 1.0f, JOSTLE_UP_Z);

    struct shape_cast_hit hits[2];
    const struct shape_cast ray = {{0.0, 0.0, 0.5}, unit(1.0, 1.0, 0.0), .distance = 1e6f, .mask = 3};
    assert_int_equal(cast_all(&built, &ray, hits, 2), 1);
    assert_true(fabs(hits[0].point[0] - (1023.0 + 0.5 / 9.0)) < 1e-6);

    struct shape_cast ball = {
        {500.3, 500.4, 900.0}, {0.0f, 0.0f, -1.0f}, .distance = 1e6f, .radius = 400.0f, .mask = 1};
    assert_int_equal(cast_all(&built, &ball, hits, 2), 1);
    assert_real_in_range(hits[0].distance, 500, 500);

    bool truncated = false;
    ball.mask = 3;
    ball.radius = 2000.0f;
    cast_against_geometry(&built.geometry, &built.params, &ball, hits, 2, &truncated);
    assert_true(truncated);
    static_geometry_release(&built);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(casts_match_brute_force),
        cmocka_unit_test(hits_have_the_same_bits_on_every_compiler_and_machine),
        cmocka_unit_test(no_ray_leaks_through_a_shared_edge_or_corner),
        cmocka_unit_test(a_ray_along_the_seam_of_two_boxes_hits_both_front_faces),
        cmocka_unit_test(the_endless_floor_has_id_0_and_layer_1),
        cmocka_unit_test(long_rays_and_large_spheres_cull_geometry_off_their_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
