/* Finds the gentle mesh triangle under each agent of a block. */
#include "daemon/engine/physics/character/ground_simd.h"

#include "daemon/engine/physics/geometry/part_search_simd.h"
#include "daemon/engine/physics/geometry/triangles_simd.h"

/* Rounds down. */
INLINE words coarse_at(const struct step_params *params, lanes whole, lanes rest) {
    const lanes fixed = rest * params->per_coarse;
    const words truncated = lanes_truncate(fixed);
    return lanes_truncate(whole * params->per_coarse) + truncated +
           lanes_less(fixed, words_to_lanes(truncated));
}

INLINE void list_ground(const struct crowd *crowd, const struct ground_search *search,
                        const struct split_places *feet, struct candidates *candidates) {
    const struct step_params *params = &crowd->params;
    const struct block_search columns = {
        .x = coarse_at(params, feet->whole.x, feet->rest.x),
        .y = coarse_at(params, feet->whole.y, feet->rest.y),
        .bottom = coarse_at(params, feet->whole.z, feet->rest.z - search->tolerance),
        .top = coarse_at(params, feet->whole.z, feet->rest.z + search->headroom),
        .chosen = search->chosen};
    clear_candidates(candidates);
    search_at_points(&crowd->geometry.level->ground, &columns, candidates);
}

/* Takes the highest face within the tolerance. */
INLINE void try_faces(const struct crowd *crowd, const struct ground_search *search,
                      const struct split_places *feet, words refs, words chosen, struct mesh_ground *best) {
    const struct level_triangles loaded =
        load_level_triangles(crowd, refs & PART_INDEX_MASK & chosen, feet, chosen);
    const struct triangles *triangles = &loaded.triangles;
    const lanes height = -triangles->height / lanes_at_least(triangles->normal.z, GENTLE_COSINE);
    chosen &=
        words_have_any(loaded.layer, search->mask) & lies_under_feet(triangles, crack_width(&crowd->params));
    const words is_over = lanes_less(search->tolerance, height);
    const words better = chosen & ~is_over &
                         (lanes_less(best->height, height) |
                          (lanes_equal(best->height, height) & words_below(loaded.id, best->id)));
    *best = (struct mesh_ground){best->is_blocked | (chosen & is_over & lanes_less(height, search->headroom)),
                                 best->is_found | better, lanes_select(better, height, best->height),
                                 select3(better, triangles->normal, best->normal),
                                 words_select(better, loaded.id, best->id)};
}

uint32_t LANES_NAME(find_mesh_ground)(const struct crowd *crowd, const struct ground_search *search,
                                      struct mesh_ground *ground) {
    struct split_places feet = split_places(
        &crowd->params, crowd->slots.starts[search->slot / GROUP_SLOTS].feet, search->slot % GROUP_SLOTS);
    feet.rest.x += lanes_where(search->chosen, search->moved[0]);
    feet.rest.y += lanes_where(search->chosen, search->moved[1]);
    struct candidates candidates;
    list_ground(crowd, search, &feet, &candidates);

    struct mesh_ground best = {.is_blocked = has_too_many(&candidates), .height = -search->tolerance};
    const words counts = words_load(candidates.counts) & ~best.is_blocked;
    lanes refs[4];
    for (uint32_t i = 0; mask_any(words_less(words_splat(i), counts)); i++) {
        if (i % 4 == 0) rows_load4(rows_at(&candidates.refs[0][i], NULL, sizeof *candidates.refs), refs);
        try_faces(crowd, search, &feet, lanes_bits(refs[i % 4]), words_less(words_splat(i), counts), &best);
    }
    best.is_found &= ~best.is_blocked;
    *ground = best;
    return candidates.work + words_sum(counts);
}
