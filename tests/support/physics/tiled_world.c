#include "tests/support/physics/tiled_world.h"

enum { CELLS = TILE_SAMPLES - 1, TRIANGLES = 2 * CELLS * CELLS };

/* Triangle waves with their bends on samples, so that every kind of tile has exactly this surface. */
double tiled_ground_height(double x, double y) {
    return 0.25 * fabs(fmod(x, 20.0) - 10.0) + 0.125 * fabs(fmod(y, 14.0) - 7.0);
}

static double origin_of(uint32_t tile, uint32_t axis) {
    return (axis == 0 ? tile % TILES_ACROSS : tile / TILES_ACROSS) * (double)TILE_SIDE_M;
}

struct tile_source tile_source_make(uint32_t tile, enum tile_ground ground, uint32_t box_count,
                                    uint64_t *random) {
    struct tile_source source = {.is_mesh = ground == GROUND_MIXED ? random_below(random, 3) == 0
                                                                   : ground == GROUND_MESH,
                                 .box_count = box_count};
    for (uint32_t row = 0; row < TILE_SAMPLES; row++)
        for (uint32_t column = 0; column < TILE_SAMPLES; column++)
            source.heights[row * TILE_SAMPLES + column] =
                (float)tiled_ground_height(origin_of(tile, 0) + column, origin_of(tile, 1) + row);
    for (uint32_t i = 0; i < box_count; i++) {
        const double x = origin_of(tile, 0) + random_between(random, 0, TILE_SIDE_M),
                     y = origin_of(tile, 1) + random_between(random, 0, TILE_SIDE_M);
        source.boxes[i] = (jostle_obstacle){.position = {x, y, tiled_ground_height(x, y)},
                                            .half_extents = {random_between(random, 0.3f, 2.5f), 0.5f, 2.0f},
                                            .shape = JOSTLE_SHAPE_BOX,
                                            .id = 100 + 10 * tile + i};
    }
    return source;
}

/* The arrays that a geometry points to. */
struct tile_geometry {
    jostle_geometry geometry;
    jostle_heightfield fields[TILE_COUNT];
    jostle_mesh meshes[TILE_COUNT];
    jostle_obstacle boxes[3 * TILE_COUNT];
    float vertices[TILE_COUNT][TILE_SAMPLES * TILE_SAMPLES][3];
    uint32_t indices[TRIANGLES][3];
};

static jostle_mesh mesh_of(struct tile_geometry *all, uint32_t tile, const struct tile_source *source) {
    for (uint32_t i = 0; i < TILE_SAMPLES * TILE_SAMPLES; i++) {
        const uint32_t column = i % TILE_SAMPLES, row = i / TILE_SAMPLES, cell = row * CELLS + column;
        memcpy(all->vertices[tile][i], (float[3]){(float)column, (float)row, source->heights[i]},
               sizeof(float[3]));
        if (column == CELLS || row == CELLS) continue;
        const uint32_t pair[2][3] = {{i, i + 1, i + TILE_SAMPLES + 1},
                                     {i, i + TILE_SAMPLES + 1, i + TILE_SAMPLES}};
        memcpy(&all->indices[(size_t)2 * cell], pair, sizeof pair);
    }
    return (jostle_mesh){{origin_of(tile, 0), origin_of(tile, 1)},
                         all->vertices[tile][0],
                         all->indices[0],
                         TILE_SAMPLES * TILE_SAMPLES,
                         TRIANGLES,
                         1 + tile,
                         0};
}

static void add_tile(struct tile_geometry *all, uint32_t tile, const struct tile_source *source) {
    static const jostle_plane bedrock = {.position = {0, 0, -3}, .normal = {0, 0, 1}, .id = 99};
    jostle_geometry *geometry = &all->geometry;
    geometry->heightfields = all->fields;
    geometry->meshes = all->meshes;
    geometry->obstacles = all->boxes;
    geometry->planes = &bedrock;
    geometry->plane_count |= source->has_plane;
    for (uint32_t i = 0; i < source->box_count; i++)
        all->boxes[geometry->obstacle_count++] = source->boxes[i];
    if (source->is_mesh)
        all->meshes[geometry->mesh_count++] = mesh_of(all, tile, source);
    else
        all->fields[geometry->heightfield_count++] =
            (jostle_heightfield){{origin_of(tile, 0), origin_of(tile, 1)},
                                 {1, 1},
                                 TILE_SAMPLES,
                                 TILE_SAMPLES,
                                 source->heights,
                                 NULL,
                                 1 + tile,
                                 0};
}

static struct level *build(uint32_t first, uint32_t count, const struct tile_source *sources) {
    struct tile_geometry *all = calloc(1, sizeof *all);
    assert_non_null(all);
    for (uint32_t i = 0; i < count; i++) add_tile(all, first + i, &sources[i]);
    struct error error;
    struct level *level = level_build(&all->geometry, 1, JOSTLE_UP_Z, &error);
    free(all);
    if (!level) fail_msg("%s", error.text);
    return level;
}

struct level *tile_build_level(uint32_t tile, const struct tile_source *source) {
    return build(tile, 1, source);
}

struct level *tiles_build_one_level(const struct tile_source sources[TILE_COUNT]) {
    return build(0, TILE_COUNT, sources);
}

struct test_version patch_version(struct test_version parent, const jostle_patch *patches, uint32_t count) {
    struct test_version version = {.edits = edits_retain(parent.edits)};
    for (uint32_t i = 0; i < count; i++) assert_true(edits_add_patch(&version.edits, &patches[i]));
    struct array tiles = {0};
    struct error error;
    assert_true(edits_difference(parent.edits, version.edits, &tiles));
    version.level = level_patch(parent.level, tiles.items, tiles.count, &error);
    if (!version.level) fail_msg("%s", error.text);
    array_free(&tiles);
    return version;
}
