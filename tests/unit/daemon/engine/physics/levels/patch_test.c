/* Tests that a patched level is, in every stored value, the level that its heights would build. */
#include "tests/support/physics/tiled_world.h"

enum { KEPT_VERSIONS = 6 };

struct terrain {
    jostle_heightfield field;
    uint32_t flags;
    size_t sample_count;
};

static struct level *build(const struct terrain *terrain, const float *heights) {
    jostle_heightfield fields[2] = {{{-9, -9, 0}, {1, 1}, 2, 2, (float[4]){0}, NULL, 5, 0}, terrain->field};
    fields[1].heights = heights;
    struct error error;
    struct level *level = level_build(
        &(jostle_geometry){.heightfield_count = 2, .heightfields = fields, .flags = terrain->flags}, 1,
        JOSTLE_UP_Z, &error);
    if (!level) fail_msg("%s", error.text);
    return level;
}

static struct level *build_plain(uint32_t columns, uint32_t rows, const float *heights) {
    return build(&(struct terrain){.field = {.spacing = {1, 1}, .columns = columns, .rows = rows}}, heights);
}

static struct heightfield field_of(const struct level *level) {
    struct heightfield field = level->heightfields[1];
    heightfield_set_root(&field, level_root(level, 1), &level->params);
    return field;
}

static void assert_same_tree(const struct field_link *a, const struct field_link *b) {
    assert_int_equal(!a, !b);
    if (!a || !b) return;
    assert_int_equal(a->depth, b->depth);
    if (a->depth == 0) {
        assert_memory_equal(a + 1, b + 1, sizeof(struct field_tile) - sizeof *a);
        return;
    }
    const struct field_node *nodes[2] = {(const void *)a, (const void *)b};
    assert_memory_equal(nodes[0]->ranges, nodes[1]->ranges, sizeof nodes[0]->ranges);
    for (size_t i = 0; i < (size_t)FIELD_SIDE * FIELD_SIDE; i++)
        assert_same_tree(nodes[0]->children[i], nodes[1]->children[i]);
}

static void assert_is_built_from(const struct terrain *terrain, const struct level *level,
                                 const float *heights) {
    struct level *fresh = build(terrain, heights);
    assert_int_equal(level->hash, fresh->hash);
    assert_same_tree(level_root(level, 1), level_root(fresh, 1));
    (void)level_free(fresh);
}

static jostle_patch random_patch(const struct terrain *terrain, float *heights, uint64_t *random) {
    const jostle_heightfield *field = &terrain->field;
    jostle_patch patch = {.heightfield = 1,
                          .row_stride = field->columns,
                          .columns = 1 + random_below(random, min_u32(field->columns, 40)),
                          .rows = 1 + random_below(random, min_u32(field->rows, 40))};
    /* A quarter of the patches reach the far edge, where tiles repeat their last sample. */
    const uint32_t spare[2] = {field->columns - patch.columns, field->rows - patch.rows};
    patch.column = random_below(random, 4) ? random_below(random, spare[0] + 1) : spare[0];
    patch.row = random_below(random, 4) ? random_below(random, spare[1] + 1) : spare[1];
    float *first = heights + (size_t)patch.row * field->columns + patch.column;
    for (uint32_t row = 0; row < patch.rows; row++)
        for (uint32_t column = 0; column < patch.columns; column++)
            if (random_below(random, 3) > 0)
                first[row * field->columns + column] = random_between(random, -3, 3);
    patch.heights = first;
    return patch;
}

static void patch_at_random(const struct terrain *terrain, uint64_t *random) {
    float *heights[KEPT_VERSIONS];
    struct test_version versions[KEPT_VERSIONS];
    struct level *base = build(terrain, terrain->field.heights);
    size_t live_bytes = 0;
    for (uint32_t i = 0; i < KEPT_VERSIONS; i++) {
        versions[i] = patch_version((struct test_version){base, NULL}, NULL, 0);
        live_bytes += versions[i].level->size_bytes;
        heights[i] = malloc(terrain->sample_count * sizeof(float));
        assert_non_null(heights[i]);
        memcpy(heights[i], terrain->field.heights, terrain->sample_count * sizeof(float));
    }
    for (uint32_t step = 0; step < 20; step++) {
        const uint32_t from = random_below(random, KEPT_VERSIONS), to = random_below(random, KEPT_VERSIONS);
        memmove(heights[to], heights[from], terrain->sample_count * sizeof(float));
        const jostle_patch patches[2] = {random_patch(terrain, heights[to], random),
                                         random_patch(terrain, heights[to], random)};
        const struct test_version made = patch_version(versions[from], patches, 2);
        live_bytes += made.level->size_bytes - level_free(versions[to].level);
        (void)edits_release(versions[to].edits);
        versions[to] = made;
    }
    for (uint32_t i = 0; i < KEPT_VERSIONS; i++) {
        assert_is_built_from(terrain, versions[i].level, heights[i]);
        live_bytes -= level_free(versions[i].level);
        (void)edits_release(versions[i].edits);
        free(heights[i]);
    }
    assert_int_equal(live_bytes, 0);
    assert_is_built_from(terrain, base, terrain->field.heights);
    (void)level_free(base);
}

static void every_version_equals_a_new_level_with_its_heights(void **state) {
    (void)state;
    const uint32_t sizes[][2] = {{2, 2},    {17, 17},   {18, 16},  {33, 5},
                                 {100, 70}, {257, 258}, {4200, 3}, {3, 4098}};
    for (uint64_t seed = 0; seed < COUNT_OF(sizes) * scaled_count(6); seed++) {
        uint64_t random = seed;
        const uint32_t columns = sizes[seed % COUNT_OF(sizes)][0], rows = sizes[seed % COUNT_OF(sizes)][1];
        struct terrain terrain = {{{3, 4, 5}, {0.5f, 2}, .columns = columns, .rows = rows},
                                  random_below(&random, 2),
                                  (size_t)columns * rows};
        float *heights = calloc(terrain.sample_count, sizeof *heights);
        uint8_t *holes = calloc(terrain.sample_count, 1);
        for (size_t i = 0; i < terrain.sample_count; i++) {
            heights[i] = random_between(&random, 0, 0.2f);
            holes[i] = random_below(&random, 500) == 0;
        }
        terrain.field.heights = heights;
        terrain.field.holes = holes;
        patch_at_random(&terrain, &random);
        free(heights);
        free(holes);
    }
}

static void the_tree_has_the_samples_and_bounds_every_block(void **state) {
    (void)state;
    enum { COLUMNS = 300, ROWS = 41 };
    static float heights[ROWS][COLUMNS];
    uint64_t random = 1;
    for (uint32_t i = 0; i < ROWS * COLUMNS; i++)
        heights[i / COLUMNS][i % COLUMNS] = random_between(&random, -9, 9);
    struct level *level = build_plain(COLUMNS, ROWS, heights[0]);
    const struct heightfield field = field_of(level);
    for (uint32_t mip = FIRST_MIP; mip <= 9; mip++) {
        for (uint32_t i = 0; i < heightfield_blocks(COLUMNS, mip) * heightfield_blocks(ROWS, mip); i++) {
            const uint32_t column = i % heightfield_blocks(COLUMNS, mip),
                           row = i / heightfield_blocks(COLUMNS, mip);
            struct height_range expected = {INFINITY, -INFINITY};
            for (uint32_t y = row << mip; y <= (row + 1) << mip && y < ROWS; y++)
                for (uint32_t x = column << mip; x <= (column + 1) << mip && x < COLUMNS; x++)
                    expected = (struct height_range){minf(expected.low, heights[y][x]),
                                                     maxf(expected.high, heights[y][x])};
            const struct height_range found = heightfield_block_heights(&field, mip, column, row);
            assert_memory_equal(&found, &expected, sizeof found);
        }
    }
    (void)level_free(level);
}

static size_t crater_bytes(uint32_t side) {
    float *heights = calloc((size_t)side * side, sizeof *heights), crater[16 * 16];
    for (size_t i = 0; i < COUNT_OF(crater); i++) crater[i] = -1.0f;
    struct level *base = build_plain(side, side, heights);
    const struct test_version version =
        patch_version((struct test_version){base, NULL}, &(jostle_patch){crater, 0, 1, 40, 40, 16, 16}, 1);
    const size_t size_bytes = version.level->size_bytes + edits_release(version.edits);
    (void)level_free(version.level);
    (void)level_free(base);
    free(heights);
    return size_bytes;
}

static void a_version_takes_memory_only_for_what_changed(void **state) {
    (void)state;
    assert_in_range(crater_bytes(129), 16 * 16 * sizeof(float), 20000);
    assert_in_range(crater_bytes(1025), 16 * 16 * sizeof(float), 20000);
}

static void undoing_the_edits_gives_the_hash_of_the_base(void **state) {
    (void)state;
    struct level *base = build_plain(3, 3, (float[9]){1, 2, 3, 4, 5, 6, 7, 8, 9});
    const struct test_version version =
        patch_version((struct test_version){base, NULL}, &(jostle_patch){(float[]){0}, 0, 1, 2, 2, 1, 1}, 1);
    assert_int_not_equal(version.level->hash, base->hash);
    struct array tiles = {0};
    struct error error;
    assert_true(edits_difference(version.edits, NULL, &tiles));
    struct level *undone = level_patch(version.level, tiles.items, tiles.count, &error);
    assert_int_equal(undone->hash, base->hash);
    (void)level_free(undone);
    (void)level_free(version.level);
    (void)level_free(base);
    (void)edits_release(version.edits);
    array_free(&tiles);
}

static void edits_outside_the_heightfield_or_its_range_are_refused(void **state) {
    (void)state;
    struct level *base = build_plain(3, 3, (float[9]){0});
    const struct edit_tile tiles[] = {{.heightfield = 2},
                                      {.heightfield = 1, .column = 1},
                                      {.heightfield = 1, .masks = {1 << 3}},
                                      {.heightfield = 1, .masks = {[3] = 1}},
                                      {.heightfield = 1, .masks = {1}, .heights = {{NAN}}},
                                      {.heightfield = 1, .masks = {1}, .heights = {{2e5f}}}};
    for (size_t i = 0; i < COUNT_OF(tiles); i++) {
        struct error error;
        assert_null(level_patch(base, &tiles[i], 1, &error));
        assert_contains(error.text, "is out of range");
    }
    (void)level_free(base);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_equals_a_new_level_with_its_heights),
        cmocka_unit_test(the_tree_has_the_samples_and_bounds_every_block),
        cmocka_unit_test(a_version_takes_memory_only_for_what_changed),
        cmocka_unit_test(undoing_the_edits_gives_the_hash_of_the_base),
        cmocka_unit_test(edits_outside_the_heightfield_or_its_range_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
