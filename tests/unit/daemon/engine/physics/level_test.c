/* Tests level_build: which input it rejects, which triangles it skips, and the structure of the result. */
#include <fenv.h>
#include <stdlib.h>

#include "daemon/engine/physics/geometry/bvh.h"
#include "shm/validate/ranges.h"
#include "shm/validate/records.h"
#include "tests/support/physics/random_geometry.h"
#include "tests/support/test.h"

/* A valid level with two of each kind of element, so that an error must name the right index. */
static struct {
    jostle_geometry geometry;
    jostle_obstacle obstacles[2];
    jostle_plane planes[2];
    jostle_heightfield heightfields[2];
    jostle_mesh meshes[2];
    float heights[2][6], vertices[2][12];
    uint32_t indices[2][6];
} sample_level;

static void reset_sample(void) {
    memset(&sample_level, 0, sizeof sample_level);
    for (int i = 0; i < 2; i++) {
        sample_level.obstacles[i] =
            (jostle_obstacle){.half_extents = {1.0f, 1.0f, 1.0f}, .shape = JOSTLE_SHAPE_BOX};
        sample_level.planes[i].normal[2] = 1.0f;
        sample_level.heightfields[i] =
            (jostle_heightfield){{0}, {1.0f, 1.0f}, 3, 2, sample_level.heights[i], NULL, 0, 0};
        sample_level.meshes[i] =
            (jostle_mesh){{0}, sample_level.vertices[i], sample_level.indices[i], 4, 2, 0, 0};
        memcpy(sample_level.vertices[i], (float[]){0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0},
               sizeof sample_level.vertices[i]);
        memcpy(sample_level.indices[i], (uint32_t[]){0, 1, 2, 0, 2, 3}, sizeof sample_level.indices[i]);
    }
    sample_level.geometry = (jostle_geometry){sizeof sample_level.geometry,
                                              2,
                                              2,
                                              2,
                                              2,
                                              0,
                                              sample_level.obstacles,
                                              sample_level.planes,
                                              sample_level.heightfields,
                                              sample_level.meshes};
}

static struct level *build(const jostle_geometry *geometry) {
    struct error error;
    struct level *level = level_build(geometry, 1.0f, JOSTLE_UP_Z, &error);
    if (!level) fail_msg("%s", error.text);
    return level;
}

static void assert_rejected(const char *message) {
    struct error error;
    assert_null(level_build(&sample_level.geometry, 1.0f, JOSTLE_UP_Z, &error));
    assert_contains(error.text, message);
}

#define assert_change_rejected(change, message) \
    (reset_sample(), (void)(sample_level.change), assert_rejected(message))

static void errors_name_the_bad_obstacle_or_plane(void **state) {
    (void)state;
    assert_change_rejected(geometry.flags = 3, "geometry.flags has the unknown bits 0x2");
    assert_change_rejected(geometry.planes = NULL, "planes is NULL, but plane_count is 2");
    assert_change_rejected(geometry.plane_count = MAX_LEVEL_PLANES + 1, "plane_count is 257");
    assert_change_rejected(geometry.obstacle_count = UINT32_MAX, "obstacle_count is 4294967295");
    assert_change_rejected(obstacles[1].shape = 0, "obstacles[1].shape is 0");
    assert_change_rejected(obstacles[1].shape = 4, "obstacles[1].shape is 4");
    assert_change_rejected(obstacles[1].flags = 16, "obstacles[1].flags has the unknown bits 0x10");
    assert_change_rejected(obstacles[1].reserved = 1, "obstacles[1].reserved is 1");
    assert_change_rejected(obstacles[1].position[2] = -3e6, "obstacles[1].position[2] is -3e+06");
    assert_change_rejected(obstacles[1].position[0] = NAN, "obstacles[1].position[0] is nan");
    assert_change_rejected(obstacles[1].rotation[3] = INFINITY, "obstacles[1].rotation[3] is inf");
    assert_change_rejected(obstacles[1].half_extents[1] = 0.0f, "obstacles[1].half_extents[1] is 0");
    assert_change_rejected(obstacles[1].half_extents[0] = 2e5f, "obstacles[1].half_extents[0] is 200000");
    assert_change_rejected(obstacles[1].velocity[1] = 1.0f, "obstacles[1].velocity[1] is 1");
    assert_change_rejected(obstacles[1].angular_velocity[2] = NAN, "obstacles[1].angular_velocity[2] is nan");
    assert_change_rejected(planes[1].normal[2] = 0.0f, "planes[1].normal is (0, 0, 0)");
    assert_change_rejected(planes[1].normal[0] = INFINITY, "planes[1].normal is (inf, 0, 1)");
    assert_change_rejected(planes[1].position[1] = NAN, "planes[1].position[1] is nan");
    assert_change_rejected(planes[1].reserved = 9, "planes[1].reserved is 9");
}

static void errors_name_the_bad_heightfield_or_mesh(void **state) {
    (void)state;
    assert_change_rejected(heightfields[1].position[0] = 1e9, "heightfields[1].position[0] is 1e+09");
    assert_change_rejected(heightfields[1].position[1] = 2e6, "heightfields[1].rows end at");
    assert_change_rejected(heightfields[1].columns = 1, "heightfields[1].columns is 1");
    assert_change_rejected(heightfields[1].rows = 1U << 31, "heightfields[1].rows is 2147483648");
    assert_change_rejected(heightfields[1].rows = sample_level.heightfields[1].columns = 20000,
                           "heightfields[1] has 20000 by 20000");
    assert_change_rejected(heightfields[1].spacing[1] = -1.0f, "heightfields[1].spacing[1] is -1");
    assert_change_rejected(heightfields[1].heights = NULL, "heightfields[1].heights is NULL");
    assert_change_rejected(heights[1][5] = NAN, "heightfields[1].heights[5] is nan, in column 2 of row 1");
    assert_change_rejected(meshes[1].position[2] = NAN, "meshes[1].position[2] is nan");
    assert_change_rejected(meshes[1].vertices = NULL, "meshes[1].vertices is NULL");
    assert_change_rejected(meshes[1].indices = NULL, "meshes[1].indices is NULL");
    assert_change_rejected(meshes[1].vertex_count = UINT32_MAX, "meshes[1].vertex_count is 4294967295");
    assert_change_rejected(meshes[1].triangle_count = MAX_LEVEL_TRIANGLES, "meshes[1].triangle_count is");
    assert_change_rejected(vertices[1][10] = INFINITY, "meshes[1].vertices[10] is inf, in vertex 3");
    assert_change_rejected(indices[1][5] = 4, "meshes[1].indices[5] is 4, in triangle 1");
}

static bool is_valid(jostle_obstacle obstacle, float metre, uint32_t up_axis) {
    struct error error;
    return check_obstacle(&obstacle, 0, metre, up_axis, 0.01f, &error);
}

static void obstacle_limits_follow_the_shape_and_the_worlds_units(void **state) {
    (void)state;
    const jostle_obstacle ball = {.half_extents = {2e5f, NAN, -1.0f}, .shape = JOSTLE_SHAPE_SPHERE};
    assert_true(is_valid(ball, 100.0f, JOSTLE_UP_Z));
    assert_false(is_valid(ball, 1.0f, JOSTLE_UP_Z));

    jostle_obstacle post = {.half_extents = {3.0f, NAN, 4.0f}, .shape = JOSTLE_SHAPE_CYLINDER};
    assert_true(is_valid(post, 1.0f, JOSTLE_UP_Z));
    assert_false(is_valid(post, 1.0f, JOSTLE_UP_Y));

    post.velocity[0] = 600.0f;
    post.velocity[1] = 800.0f;
    post.angular_velocity[0] = 200.0f;
    assert_true(is_valid(post, 1.0f, JOSTLE_UP_Z));
    post.velocity[2] = 9.0f;
    assert_false(is_valid(post, 1.0f, JOSTLE_UP_Z));
    post.velocity[2] = 0.0f;
    post.angular_velocity[0] = 201.0f;
    assert_false(is_valid(post, 1.0f, JOSTLE_UP_Z));
    assert_true(is_valid(post, 2.0f, JOSTLE_UP_Z));
}

static void degenerate_triangles_are_skipped_and_counted(void **state) {
    (void)state;
    static const float vertices[][3] = {{0, 0, 0},      {0.1f, 0.2f, 0.3f},  {0.3f, 0.6f, 0.9f},
                                        {0, 0, 0},      {0.0f, 1e-4f, 0.0f}, {10.0f, 0.0f, 0.0f},
                                        {1e-30f, 0, 0}, {0, 1e-30f, 0}};
    static const uint32_t indices[][3] = {{0, 1, 2}, {1, 1, 2}, {0, 3, 1}, {2, 2, 2}, {0, 6, 7}, {0, 5, 4}};
    const jostle_mesh mesh = {{0}, vertices[0], indices[0], COUNT_OF(vertices), COUNT_OF(indices), 0, 0};
    struct level *level = build(&(jostle_geometry){.mesh_count = 1, .meshes = &mesh});
    assert_int_equal(level->skipped_count, 5);
    assert_int_equal(level->triangle_count, 1);
    assert_real_in_range(level->triangles[0].triangle.normal.z, 1, 1);
    level_free(level);
}

static void a_level_may_be_empty(void **state) {
    (void)state;
    const jostle_mesh mesh = {.id = 1};
    struct built_geometry built = static_geometry_from(&(jostle_geometry){.mesh_count = 1, .meshes = &mesh},
                                                       NULL, 0, 1.0f, JOSTLE_UP_Z);
    const struct bounds all = {{INT32_MIN, INT32_MIN, INT32_MIN}, {INT32_MAX, INT32_MAX, INT32_MAX}};
    assert_int_equal(static_geometry_find(&built.geometry, &built.params, &all, UINT32_MAX, NULL, 0), 0);
    static_geometry_release(&built);
}

static void cell_flatness_uses_the_steeper_triangle_and_heights_are_copied(void **state) {
    (void)state;
    float heights[] = {0, 0, 0, 0, 0, 0, 1.5f, 0};
    uint8_t holes[] = {0, 0, 7};
    const jostle_heightfield field = {{0}, {1.0f, 2.0f}, 4, 2, heights, holes, 0, 0};
    struct level *level = build(&(jostle_geometry){.heightfield_count = 1, .heightfields = &field});
    heights[6] = 9.0f;
    /* Flatness is normal.z quantised to 1..255, and 0 marks a hole. The second cell's triangles have slopes
     * of 1.5 / 2 and 1.5 / 1. The steeper one gives 254 / sqrt(1 + 1.5^2) = 140.9. */
    assert_memory_equal(heightfield_tile(level->heightfields, 0, 0)->flatness, ((uint8_t[]){255, 141, 0}), 3);
    assert_true(level->heightfields[0].has_holes);
    assert_real_in_range(heightfield_corners(level->heightfields, 2, 0).north[0], 1.5, 1.5);
    level_free(level);
}

static void the_callers_rounding_mode_changes_nothing_and_is_kept(void **state) {
    (void)state;
    reset_sample();
    sample_level.vertices[1][2] = sample_level.planes[1].normal[0] = 0.3f;
    struct level *nearest = build(&sample_level.geometry);
    fesetround(FE_UPWARD);
    struct level *upward = build(&sample_level.geometry);
    const int mode = fegetround();
    fesetround(FE_TONEAREST);
    assert_int_equal(mode, FE_UPWARD);
    assert_memory_equal(nearest->triangles, upward->triangles, 4 * sizeof *nearest->triangles);
    assert_memory_equal(&nearest->planes[1].normal, &upward->planes[1].normal, sizeof(vec3));
    level_free(nearest);
    level_free(upward);
}

/* Returns the depth of a subtree, and adds the number of parts in its leaves to proxy_count. */
static uint32_t subtree_depth(const struct bvh *bvh, uint32_t child, uint32_t *proxy_count) {
    *proxy_count += child >> BVH_COUNT_SHIFT;
    if (child > BVH_INDEX_MASK) return 0;
    uint32_t deepest = 0;
    for (int i = 0; i < BVH_WIDTH && bvh->nodes[child].layers[i]; i++) {
        const uint32_t depth = subtree_depth(bvh, bvh->nodes[child].children[i], proxy_count);
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest + 1;
}

static void the_bvh_has_bounded_depth_for_degenerate_input(void **state) {
    (void)state;
    enum { COUNT = 30000 };
    static struct part_proxy parts[COUNT];
    for (uint32_t kind = 0; kind < 3; kind++) {
        /* The three kinds are identical boxes, nested boxes that share a corner, and identical boxes with
         * outliers at every scale. */
        for (uint32_t i = 0; i < COUNT; i++) {
            parts[i] = (struct part_proxy){.ref = i, .layer = 1};
            const int32_t far = (i / 93 % 2 ? -1 : 1) * (1 << i % 31);
            if (kind == 1) parts[i].bounds.high[i % 3] = (int32_t)pow(1.0007, i);
            if (kind == 2 && i < 186) parts[i].bounds.low[i % 3] = parts[i].bounds.high[i % 3] = far;
        }
        struct bvh *bvh = bvh_build(parts, COUNT);
        assert_non_null(bvh);
        uint32_t proxy_count = 0;
        assert_in_range(subtree_depth(bvh, 0, &proxy_count), 1, BVH_MAX_DEPTH);
        assert_int_equal(proxy_count, COUNT);
        free(bvh);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_name_the_bad_obstacle_or_plane),
        cmocka_unit_test(errors_name_the_bad_heightfield_or_mesh),
        cmocka_unit_test(obstacle_limits_follow_the_shape_and_the_worlds_units),
        cmocka_unit_test(degenerate_triangles_are_skipped_and_counted),
        cmocka_unit_test(a_level_may_be_empty),
        cmocka_unit_test(cell_flatness_uses_the_steeper_triangle_and_heights_are_copied),
        cmocka_unit_test(the_callers_rounding_mode_changes_nothing_and_is_kept),
        cmocka_unit_test(the_bvh_has_bounded_depth_for_degenerate_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
