/* Tests the conversion of a frame's obstacles to primitives, and the search for all parts (primitives,
 * planes, heightfields and triangles) that overlap a box. */
#include <stdlib.h>

#include "daemon/engine/physics/geometry/parts.h"
#include "daemon/engine/physics/geometry/static_geometry.h"
#include "shm/validate/ranges.h"
#include "tests/support/physics/random_geometry.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { CAPACITY = 1024, TIME_SAMPLES = 12 };

struct box {
    double low[3], high[3];
};

/* The bounds of a part's motion during the frame, in the game's axes. The solver's own bounds must contain
 * `inner`, and may be as large as `outer`. */
struct swept_bounds {
    struct box inner, outer;
};

static struct swept_bounds swept_bounds_of(const struct oracle_part *part) {
    struct swept_bounds swept = {0};
    for (int axis = 0; axis < 3; axis++) {
        double *low = &swept.inner.low[axis], *high = &swept.inner.high[axis], a, b;
        part_extent(part, 0.0, axis, low, high);
        for (int i = 1; i <= TIME_SAMPLES; i++) {
            part_extent(part, (double)RANDOM_GEOMETRY_DT_S * i / TIME_SAMPLES, axis, &a, &b);
            *low = fmin(*low, a);
            *high = fmax(*high, b);
        }
        const float *spin = part->obstacle ? part->obstacle->angular_velocity : (const float[3]){0};
        const bool rotates = spin[(axis + 1) % 3] != 0.0f || spin[(axis + 2) % 3] != 0.0f;
        swept.outer.low[axis] = *low - (rotates ? part_radius(part) : 0.0);
        swept.outer.high[axis] = *high + (rotates ? part_radius(part) : 0.0);
    }
    return swept;
}

static bool boxes_overlap(const struct box *a, const struct box *b, double margin) {
    for (int i = 0; i < 3; i++)
        if (a->low[i] > b->high[i] + margin || b->low[i] > a->high[i] + margin) return false;
    return true;
}

static double deepest_corner(const struct oracle_part *plane, const struct box *box) {
    double deepest = HUGE_VAL;
    for (int i = 0; i < 8; i++) {
        const double corner[3] = {(i & 1 ? box->low : box->high)[0], (i & 2 ? box->low : box->high)[1],
                                  (i & 4 ? box->low : box->high)[2]};
        deepest = fmin(deepest, part_distance(plane, corner));
    }
    return deepest;
}

static uint32_t id_of(const struct static_geometry *geometry, uint32_t part) {
    const uint32_t kind = part >> PART_KIND_SHIFT, index = part & PART_INDEX_MASK;
    const struct level_set *levels = geometry->levels;
    if (kind == PART_OBSTACLE || kind == PART_PRIMITIVE) return primitive_at(geometry, part)->id;
    if (kind == PART_PLANE) return levels->planes[index].id;
    return kind == PART_HEIGHTFIELD ? levels->heightfields[index].id : level_triangle(levels, index).mesh->id;
}

static struct bounds bounds_for(const struct random_geometry *fixture, const struct box *box) {
    const double coarse_per_unit = fixture->built.params.coarse_per_unit;
    struct bounds bounds;
    for (int i = 0; i < 3; i++) {
        bounds.low[i] = (int32_t)floor(box->low[game_axis(fixture, i)] * coarse_per_unit);
        bounds.high[i] = (int32_t)ceil(box->high[game_axis(fixture, i)] * coarse_per_unit);
    }
    return bounds;
}

/* The minimum and maximum number of parts that a search may find for each id. */
struct expectation {
    uint32_t min[RANDOM_GEOMETRY_IDS], max[RANDOM_GEOMETRY_IDS];
};

static struct expectation expected_counts(const struct random_geometry *fixture,
                                          const struct swept_bounds *swept, const struct box *box,
                                          uint32_t mask) {
    const double margin = 0.01 * fixture->space.metre;
    struct expectation expected = {0};
    for (uint32_t i = 0; i < fixture->part_count; i++) {
        const struct oracle_part *part = &fixture->parts[i];
        if (!(part->layer & mask)) continue;
        const double depth = part->plane ? deepest_corner(part, box) : 0.0;
        expected.min[part->id] += part->plane ? depth <= 0.0 : boxes_overlap(box, &swept[i].inner, 0.0);
        expected.max[part->id] += part->plane ? depth <= margin : boxes_overlap(box, &swept[i].outer, margin);
        if (!part->in_heightfield) continue;
        expected.min[part->id] = expected.min[part->id] > 0;
        expected.max[part->id] = 1;
    }
    return expected;
}

/* Checks one random search, and returns the number of parts found. */
static uint32_t check_search(const struct random_geometry *fixture, const struct swept_bounds *swept,
                             uint64_t *random) {
    struct box box = {0};
    random_geometry_point(fixture, random, box.low);
    const double size_m = random_below(random, 8) ? 6.0 : 60.0;
    for (int i = 0; i < 3; i++)
        box.high[i] = box.low[i] + random_double(random, 0.0, size_m) * fixture->space.metre;
    const uint32_t mask = 1 + random_below(random, 7);

    static struct part_proxy found[CAPACITY];
    const struct built_geometry *built = &fixture->built;
    const struct bounds bounds = bounds_for(fixture, &box);
    const uint32_t count =
        static_geometry_find(&built->geometry, &built->params, &bounds, mask, found, CAPACITY);
    assert_in_range(count, 0, CAPACITY);

    uint32_t counts[RANDOM_GEOMETRY_IDS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        assert_true(bounds_overlap(&found[i].bounds, &bounds));
        assert_int_not_equal(found[i].layer & mask, 0);
        for (uint32_t j = 0; j < i; j++) assert_int_not_equal(found[i].ref, found[j].ref);
        counts[id_of(&built->geometry, found[i].ref)]++;
    }
    const struct expectation expected = expected_counts(fixture, swept, &box, mask);
    for (uint32_t id = 0; id < RANDOM_GEOMETRY_IDS; id++)
        assert_in_range(counts[id], expected.min[id], expected.max[id]);

    assert_int_equal(static_geometry_find(&built->geometry, &built->params, &bounds, mask, found, count),
                     count);
    const uint32_t half = count / 2;
    if (count)
        assert_int_equal(static_geometry_find(&built->geometry, &built->params, &bounds, mask, found, half),
                         half + 1);
    return count;
}

static void searches_match_brute_force(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 3 * GEOMETRY_SPACES; seed++) {
        struct random_geometry *fixture = random_geometry_new(&geometry_spaces[seed % GEOMETRY_SPACES], seed);
        struct swept_bounds *swept = calloc(fixture->part_count, sizeof *swept);
        assert_non_null(swept);
        for (uint32_t i = 0; i < fixture->part_count; i++) swept[i] = swept_bounds_of(&fixture->parts[i]);
        uint64_t random = ~seed;
        uint32_t total = 0;
        for (int i = 0; i < 500; i++) total += check_search(fixture, swept, &random);
        assert_true(total > 1000);
        free(swept);
        random_geometry_free(fixture);
    }
}

static void the_order_of_obstacles_changes_nothing(void **state) {
    (void)state;
    enum { COUNT = 400 };
    struct random_geometry *fixture = random_geometry_new(&geometry_spaces[0], 5);
    static jostle_obstacle obstacles[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) {
        obstacles[i] = fixture->frame_obstacles[i % 3 ? i % fixture->frame_obstacle_count : 0];
        obstacles[i].id %= 2;
        obstacles[i].position[2] += i % 50;
    }
    struct built_geometry first = static_geometry_from(NULL, obstacles, COUNT, 1.0f, JOSTLE_UP_Z);

    uint64_t random = 1;
    for (uint32_t i = COUNT - 1; i > 0; i--) {
        const uint32_t other = random_below(&random, i + 1);
        const jostle_obstacle obstacle = obstacles[i];
        obstacles[i] = obstacles[other];
        obstacles[other] = obstacle;
    }
    struct built_geometry second = static_geometry_from(NULL, obstacles, COUNT, 1.0f, JOSTLE_UP_Z);
    for (uint32_t i = 0; i < COUNT; i++)
        assert_memory_equal(&first.geometry.obstacles[i], &second.geometry.obstacles[i],
                            offsetof(struct primitive, upright));
    assert_memory_equal(first.geometry.grid->proxies, second.geometry.grid->proxies,
                        COUNT * sizeof(struct part_proxy));
    static_geometry_release(&first);
    static_geometry_release(&second);
    random_geometry_free(fixture);
}

static void assert_same_part_grids(const struct part_grid *a, const struct part_grid *b) {
    assert_int_equal(a->tier_count, b->tier_count);
    for (uint32_t i = 0; i < a->tier_count; i++) {
        const uint32_t end = a->tiers[i].bucket_mask + 1;
        assert_int_equal(a->tiers[i].bucket_mask, b->tiers[i].bucket_mask);
        assert_memory_equal(a->tiers[i].buckets, b->tiers[i].buckets, end * sizeof(struct grid_bucket));
        assert_memory_equal(a->entries, b->entries, a->tiers[i].buckets[end].first * sizeof *a->entries);
    }
}

static void assert_same_searches(const struct built_geometry *a, const struct built_geometry *b,
                                 uint32_t around) {
    const struct bounds *bounds = &a->geometry.grid->proxies[around].bounds;
    struct part_proxy found[2][CAPACITY];
    const uint32_t count =
        static_geometry_find(&a->geometry, &a->params, bounds, UINT32_MAX, found[0], CAPACITY);
    assert_in_range(count, 1, CAPACITY);
    assert_int_equal(static_geometry_find(&b->geometry, &b->params, bounds, UINT32_MAX, found[1], CAPACITY),
                     count);
    assert_memory_equal(found[0], found[1], count * sizeof **found);
}

static void a_build_after_any_changes_equals_a_first_build(void **state) {
    (void)state;
    enum { COUNT = 60 };
    jostle_obstacle obstacles[COUNT];
    uint64_t random = 1;
    for (uint32_t i = 0; i < COUNT; i++)
        obstacles[i] = (jostle_obstacle){.position = {3.0 * (i % 8), 0.4 * i},
                                         .half_extents = {0.5f + (float)(i % 7), 1, 1},
                                         .velocity = {(float)(i % 2)},
                                         .shape = JOSTLE_SHAPE_BOX};
    struct built_geometry kept = static_geometry_from(NULL, obstacles, COUNT, 1.0f, JOSTLE_UP_Z);
    struct frame frame = {.obstacles = obstacles, .counts.obstacles = COUNT};
    for (int round = 0; round < 300; round++) {
        jostle_obstacle *changed = &obstacles[random_below(&random, COUNT)];
        const uint32_t change = random_below(&random, 8);
        struct error error;
        if (change < 4) changed->position[0] = random_below(&random, 400) / 10.0;
        if (change == 4) changed->velocity[0] = 1 - changed->velocity[0];
        if (change == 5) frame.counts.obstacles = 1 + random_below(&random, COUNT);
        if (change == 6) {
            obstacles[0].position[1] += 1;
            obstacles[frame.counts.obstacles - 1].shape = 99;
            assert_false(static_geometry_build(&kept.geometry, kept.memory, &frame, &kept.params, &error));
            obstacles[frame.counts.obstacles - 1].shape = JOSTLE_SHAPE_BOX;
        }
        assert_true(static_geometry_build(&kept.geometry, kept.memory, &frame, &kept.params, &error));
        if (change == 7) assert_int_equal(kept.geometry.changed_count, 0);
        struct built_geometry first =
            static_geometry_from(NULL, obstacles, frame.counts.obstacles, 1.0f, JOSTLE_UP_Z);
        assert_memory_equal(&kept.geometry.layout, &first.geometry.layout, sizeof first.geometry.layout);
        for (enum obstacle_set set = 0; set < OBSTACLE_SET_COUNT; set++)
            assert_same_part_grids(&kept.geometry.obstacle_parts[set], &first.geometry.obstacle_parts[set]);
        for (uint32_t i = 0; i < frame.counts.obstacles; i++) {
            assert_int_equal(primitive_compare(&kept.geometry.obstacles[i], &first.geometry.obstacles[i]), 0);
            assert_same_searches(&kept, &first, i);
        }
        static_geometry_release(&first);
    }
    static_geometry_release(&kept);
}

/* A search gives up after a few thousand steps, so these succeed only if the grid culls most obstacles. */
static void a_full_frame_of_any_sizes_and_places_is_searched_in_few_steps(void **state) {
    (void)state;
    static jostle_obstacle obstacles[MAX_OBSTACLES];
    uint64_t random = 2;
    for (uint32_t i = 0; i < MAX_OBSTACLES; i++) {
        const double reach = i % 2 ? 300.0 : MAX_COORDINATE_M;
        obstacles[i] = (jostle_obstacle){.shape = JOSTLE_SHAPE_SPHERE, .id = i, .half_extents = {0.01f}};
        for (int axis = 0; axis < 2; axis++)
            obstacles[i].position[axis] = random_double(&random, -reach, reach);
        if (i < 16) obstacles[i].half_extents[0] = 1e5f / (float)(1 << i);
    }
    obstacles[0].position[0] = -MAX_COORDINATE_M;
    struct built_geometry built = static_geometry_from(NULL, obstacles, MAX_OBSTACLES, 1.0f, JOSTLE_UP_Z);

    for (uint32_t i = 0; i < MAX_OBSTACLES; i += i < 16 ? 1 : 37) {
        const struct bounds box = bounds_around(&built.params, obstacles[i].position, obstacles[i].position);
        struct part_proxy found[32];
        const uint32_t count =
            static_geometry_find(&built.geometry, &built.params, &box, 1, found, COUNT_OF(found));
        assert_in_range(count, 1, COUNT_OF(found));
        uint32_t occurrences = 0;
        for (uint32_t j = 0; j < count; j++) occurrences += id_of(&built.geometry, found[j].ref) == i;
        assert_int_equal(occurrences, 1);
    }
    static_geometry_release(&built);
}

static void a_search_stops_when_it_exceeds_its_work_budget(void **state) {
    (void)state;
    static jostle_obstacle tower[20000];
    for (uint32_t i = 0; i < COUNT_OF(tower); i++)
        tower[i] = (jostle_obstacle){
            .shape = JOSTLE_SHAPE_SPHERE, .position = {0.0, 0.0, 3.0 * i}, .half_extents = {1.0f}};
    struct built_geometry built = static_geometry_from(NULL, tower, COUNT_OF(tower), 1.0f, JOSTLE_UP_Z);
    static struct part_proxy found[CAPACITY];
    const struct bounds origin = {{0}, {0}};
    assert_int_equal(static_geometry_find(&built.geometry, &built.params, &origin, 1, found, 8), 9);
    assert_int_equal(static_geometry_find(&built.geometry, &built.params, &origin, 1, found, CAPACITY), 1);
    static_geometry_release(&built);
}

static struct primitive primitive_of(jostle_obstacle obstacle, uint32_t up_axis) {
    memcpy(obstacle.half_extents, (const float[3]){1.0f, 2.0f, 3.0f}, sizeof obstacle.half_extents);
    struct built_geometry built = static_geometry_from(NULL, &obstacle, 1, 1.0f, up_axis);
    const struct primitive primitive = built.geometry.obstacles[0];
    static_geometry_release(&built);
    return primitive;
}

static void a_box_on_any_face_is_upright_at_any_heading(void **state) {
    (void)state;
    for (int degrees = 0; degrees < 720; degrees += 5) {
        /* A quarter turn about x, then the heading about z. */
        const float s = sinf((float)degrees * (float)M_PI / 360.0f) * sqrtf(0.5f);
        const float c = cosf((float)degrees * (float)M_PI / 360.0f) * sqrtf(0.5f);
        jostle_obstacle box = {
            .shape = JOSTLE_SHAPE_BOX, .rotation = {c, s, s, c}, .angular_velocity = {1e-7f, 0.0f, 2.0f}};
        const struct primitive primitive = primitive_of(box, JOSTLE_UP_Z);
        assert_true(primitive.upright);
        assert_true(primitive.moving);
        assert_real_in_range(primitive.half.z, 2, 2);
        if (degrees % 90 == 0) assert_true(fabsf(primitive.axes[0].x) + fabsf(primitive.axes[0].y) == 1.0f);

        vec3 axes[3];
        primitive_pose_after(&primitive, 1.0f, axes);
        assert_real_in_range(axes[2].x, 0, 0);
        assert_real_in_range(axes[2].y, 0, 0);
        assert_real_in_range(axes[2].z, 1, 1);
        assert_real_in_range(axes[0].z, 0, 0);
        assert_real_in_range(axes[1].z, 0, 0);

        box.shape = JOSTLE_SHAPE_CYLINDER;
        assert_false(primitive_of(box, JOSTLE_UP_Z).upright);
    }
}

static void a_tilted_or_tumbling_obstacle_is_not_upright(void **state) {
    (void)state;
    const jostle_obstacle leaning = {.shape = JOSTLE_SHAPE_BOX, .rotation = {1e-5f, 0.0f, 0.0f, 1.0f}};
    const jostle_obstacle turning = {.shape = JOSTLE_SHAPE_CYLINDER, .angular_velocity = {0.0f, 1.0f, 0.0f}};
    assert_false(primitive_of(leaning, JOSTLE_UP_Z).upright);
    assert_false(primitive_of(leaning, JOSTLE_UP_Z).moving);
    assert_false(primitive_of(turning, JOSTLE_UP_Z).upright);
    assert_true(primitive_of(turning, JOSTLE_UP_Y).upright);
    assert_real_in_range(primitive_of(turning, JOSTLE_UP_Y).half.z, 2, 2);
}

static void the_error_for_a_bad_obstacle_names_the_field(void **state) {
    (void)state;
    jostle_obstacle obstacles[3];
    for (int i = 0; i < 3; i++)
        obstacles[i] = (jostle_obstacle){.shape = JOSTLE_SHAPE_SPHERE, .half_extents = {1.0f}};
    struct built_geometry built = static_geometry_from(NULL, obstacles, 3, 1.0f, JOSTLE_UP_Z);
    obstacles[2].angular_velocity[0] = 32.0f;
    const struct frame frame = {.obstacles = obstacles, .counts.obstacles = 3};
    struct error error;
    assert_false(static_geometry_build(&built.geometry, built.memory, &frame, &built.params, &error));
    assert_contains(error.text,
                    "obstacles[2].angular_velocity is (32, 0, 0); it must make at most half a turn");
    static_geometry_release(&built);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(searches_match_brute_force),
        cmocka_unit_test(the_order_of_obstacles_changes_nothing),
        cmocka_unit_test(a_build_after_any_changes_equals_a_first_build),
        cmocka_unit_test(a_full_frame_of_any_sizes_and_places_is_searched_in_few_steps),
        cmocka_unit_test(a_search_stops_when_it_exceeds_its_work_budget),
        cmocka_unit_test(a_box_on_any_face_is_upright_at_any_heading),
        cmocka_unit_test(a_tilted_or_tumbling_obstacle_is_not_upright),
        cmocka_unit_test(the_error_for_a_bad_obstacle_names_the_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
