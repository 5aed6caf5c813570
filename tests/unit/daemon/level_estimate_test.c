/* Compares the memory that the daemon reserves before it builds a level with the level's final size. */
#include <stdlib.h>

#include "daemon/engine/level_blob.h"
#include "daemon/engine/physics/geometry/level.h"
#include "tests/support/test.h"

enum { SIDE = 200, PARTS = SIDE * SIDE, SLACK_BYTES = 4 << 20 };

/* Triangles or boxes of one width on a square lattice, in metres. */
static const struct lattice {
    float width, pitch;
} lattices[] = {{0.01f, 0.01f}, {0.25f, 0.25f}, {1, 1}, {3, 3}, {4, 4}, {100, 100}, {1.7f, 500}};

struct budget_state {
    uint64_t limit_bytes, allowed_bytes;
};

static bool allow_up_to_limit(void *context, uint64_t size_bytes, struct error *error) {
    struct budget_state *usage = context;
    if (size_bytes > usage->limit_bytes) return error_set(error, "over the limit");
    usage->allowed_bytes = size_bytes;
    return true;
}

/* The estimate must not exceed the final size, or a level that fits would be rejected. The build must ask its
 * budget for all memory beyond the estimate. */
static void assert_estimate_holds(jostle_geometry geometry) {
    geometry.size = sizeof geometry;
    struct error error;
    struct budget_state usage = {.limit_bytes = UINT64_MAX};
    const struct level_budget budget = {allow_up_to_limit, &usage};
    struct level *level = level_build_within(&geometry, 1, JOSTLE_UP_Z, &budget, &error);
    assert_non_null(level);
    const uint64_t estimate = level_build_estimate(&geometry);
    assert_in_range(level->size_bytes, estimate, 4 * estimate + SLACK_BYTES);
    assert_int_equal(usage.allowed_bytes, level->size_bytes);
    level_free(level);

    usage.limit_bytes = usage.allowed_bytes - 1;
    assert_null(level_build_within(&geometry, 1, JOSTLE_UP_Z, &budget, &error));
    assert_string_equal(error.text, "over the limit");
}

static void meshes_take_one_to_four_times_their_estimate(void **state) {
    (void)state;
    static float vertices[3 * PARTS][3];
    static uint32_t indices[3 * PARTS];
    const jostle_mesh mesh = {
        .vertices = vertices[0], .indices = indices, .vertex_count = 3 * PARTS, .triangle_count = PARTS};
    for (const struct lattice *lattice = lattices; lattice < lattices + COUNT_OF(lattices); lattice++) {
        for (uint32_t i = 0; i < 3 * PARTS; i++) {
            const uint32_t corner = i % 3, column = i / 3 % SIDE, row = i / 3 / SIDE;
            vertices[i][0] = (float)column * lattice->pitch + (corner == 1 ? lattice->width : 0);
            vertices[i][1] = (float)row * lattice->pitch + (corner == 2 ? lattice->width : 0);
            indices[i] = i;
        }
        assert_estimate_holds((jostle_geometry){.mesh_count = 1, .meshes = &mesh});
    }
}

static void solids_take_one_to_four_times_their_estimate(void **state) {
    (void)state;
    static jostle_obstacle boxes[PARTS];
    for (const struct lattice *lattice = lattices; lattice < lattices + COUNT_OF(lattices); lattice++) {
        const float half = lattice->width / 2;
        for (uint32_t i = 0; i < PARTS; i++) {
            const uint32_t column = i % SIDE, row = i / SIDE;
            boxes[i] =
                (jostle_obstacle){.position = {column * (double)lattice->pitch, row * (double)lattice->pitch},
                                  .half_extents = {half, half, half},
                                  .shape = JOSTLE_SHAPE_BOX};
        }
        assert_estimate_holds((jostle_geometry){.obstacle_count = PARTS, .obstacles = boxes});
    }
}

static void a_heightfield_takes_one_to_four_times_its_estimate(void **state) {
    (void)state;
    enum { SAMPLES = 1025 };
    float *heights = calloc((size_t)SAMPLES * SAMPLES, sizeof *heights);
    assert_non_null(heights);
    const jostle_heightfield field = {
        .spacing = {1, 1}, .columns = SAMPLES, .rows = SAMPLES, .heights = heights};
    assert_estimate_holds((jostle_geometry){.heightfield_count = 1, .heightfields = &field});
    free(heights);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(meshes_take_one_to_four_times_their_estimate),
        cmocka_unit_test(solids_take_one_to_four_times_their_estimate),
        cmocka_unit_test(a_heightfield_takes_one_to_four_times_its_estimate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
