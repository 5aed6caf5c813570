/* Loads a triangle of the level for each lane, where each lane is another agent. */
#pragma once
#include "daemon/engine/physics/kernels/triangles.h"

/* Places, in the two parts that a struct mesh has. Whole parts differ exactly. */
struct split_places {
    lanes3 whole, rest;
};

/* The loops are in a form that the compiler takes in vectors. */
INLINE void split_coordinates(const struct rules *rules, const double *coordinates, lanes *whole,
                              lanes *rest) {
    const double cell = (double)part_cell_length(rules), per_cell = 1.0 / cell;
    int32_t cells[LANE_COUNT];
    float rests[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) cells[lane] = (int32_t)(coordinates[lane] * per_cell);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        rests[lane] = (float)(coordinates[lane] - cells[lane] * cell);
    *whole = words_to_lanes(words_load(cells)) * part_cell_length(rules);
    *rest = lanes_load(rests);
}

INLINE struct split_places split_places(const struct rules *rules, const double feet[3][GROUP_SLOTS],
                                        uint32_t first) {
    struct split_places places;
    split_coordinates(rules, &feet[0][first], &places.whole.x, &places.rest.x);
    split_coordinates(rules, &feet[1][first], &places.whole.y, &places.rest.y);
    split_coordinates(rules, &feet[2][first], &places.whole.z, &places.rest.z);
    return places;
}

struct level_triangles {
    struct triangles triangles;
    words id, layer;
};

/* The two rows of each triangle's mesh. */
INLINE void load_mesh_rows(const struct level *level, const uint32_t *triangles, lanes whole[4],
                           lanes rest[4]) {
    if (level->mesh_count == 1) {
        splat_row(&level->meshes->whole, whole);
        splat_row(&level->meshes->rest, rest);
        return;
    }
    uint32_t meshes[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) meshes[lane] = level->triangles[triangles[lane]].mesh;
    rows_load4(rows_at(&level->meshes->whole, meshes, sizeof(struct mesh)), whole);
    rows_load4(rows_at(&level->meshes->rest, meshes, sizeof(struct mesh)), rest);
}

NEVER_INLINE static lanes refine_heights(const struct level *level, const uint32_t *indices,
                                         const struct split_places *feet, uint32_t chosen, lanes heights) {
    for (; chosen; chosen &= chosen - 1) {
        const uint32_t lane = lowest_bit(chosen);
        const struct mesh_triangle *source = &level->triangles[indices[lane]];
        const dvec3 place =
            dvec_add(dvec_from(vector_in(&feet->whole, lane)), dvec_from(vector_in(&feet->rest, lane)));
        set_float_in(&heights, lane,
                     height_over_triangle(&source->triangle,
                                          dvec_sub(dvec_at(level->meshes[source->mesh].origin), place)));
    }
    return heights;
}

/* Every lane's index must be a triangle's. */
INLINE struct level_triangles load_level_triangles(const struct crowd *crowd, words index,
                                                   const struct split_places *feet, words chosen) {
    const struct level *level = crowd->scenery.level;
    uint32_t indices[LANE_COUNT];
    store_indices(indices, index);
    lanes whole[4], rest[4];
    load_mesh_rows(level, indices, whole, rest);
    struct level_triangles loaded = {.id = lanes_bits(whole[3]), .layer = lanes_bits(rest[3])};
    struct triangles *triangles = &loaded.triangles;
    load_shifted_triangles(level, indices, sub3((lanes3){whole[0], whole[1], whole[2]}, feet->whole),
                           sub3((lanes3){rest[0], rest[1], rest[2]}, feet->rest), triangles);
    const uint32_t large = mask_bits(chosen & has_far_corner(&crowd->rules, triangles));
    if (RARELY(large)) triangles->height = refine_heights(level, indices, feet, large, triangles->height);
    return loaded;
}
