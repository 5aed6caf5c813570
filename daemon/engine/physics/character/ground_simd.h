/* The ground under a block of agents, and the walls that they lean on. These are the SIMD fast paths that
 * spare most agents a call to the character controller. */
#pragma once
#include "daemon/engine/physics/character/contact_cache.h"
#include "daemon/engine/physics/kernels_simd.h"
#include "shm/validate/ranges.h"

/* ---- Cached contacts ---- */

INLINE words stands_on_floor(const struct step_params *params, lanes above_floor, lanes rising) {
    return lanes_under(lanes_abs(above_floor), params->touch_distance) & ~lanes_over(rising, 0.0f);
}

/* On the floor or on geometry, at the start of a substep. */
INLINE words is_grounded(const struct crowd *crowd, uint32_t slot, lanes rising) {
    const lanes moved_z = load3(STATE3(crowd, slot, moved)).z;
    const words on_floor =
        stands_on_floor(&crowd->params, moved_z - lanes_load(STATE(crowd, slot, floor)), rising);
    if (!crowd->has.geometry) return on_floor;
    return on_floor | has_status(crowd, slot, STATUS_ON_GROUND);
}

/* Whether any of the block has one of these STATUS_* bits, which only geometry sets. */
INLINE bool any_with_status(const struct crowd *crowd, uint32_t slot, uint32_t bits) {
    return crowd->has.geometry && mask_any(has_status(crowd, slot, bits));
}

/* One row of the contact_cache of each lane that has a STATUS_* bit, given that row of the first. The others
 * get zeros. Most blocks have few such lanes, so they are loaded one by one. */
INLINE void load_cache_row(const struct crowd *crowd, uint32_t slot, uint32_t status_bit,
                           const void *first_row, lanes out[4]) {
    const words chosen = has_status(crowd, slot, status_bit);
    out[0] = out[1] = out[2] = out[3] = lanes_zero();
    FOR_EACH_BIT (lane, mask_bits(chosen)) {
        const words is_own = words_equal(words_counting(), words_splat(lane));
        lanes own[4];
        splat_row((const char *)first_row + (slot + lane) * sizeof(struct contact_cache), own);
#pragma GCC unroll 4
        for (uint32_t i = 0; i < 4; i++) out[i] = lanes_select(is_own, own[i], out[i]);
    }
}

INLINE lanes3 ground_velocity(const struct crowd *crowd, uint32_t slot) {
    lanes row[4];
    load_cache_row(crowd, slot, STATUS_MOVING_GROUND, &crowd->characters.caches->ground, row);
    return (lanes3){row[2], row[3], lanes_zero()};
}

/* A struct cached_wall in each lane. */
struct wall_lines {
    lanes x, y, offset;
    words has_next;
};

INLINE struct wall_lines load_wall_lines(const struct crowd *crowd, uint32_t slot, uint32_t wall) {
    lanes row[4];
    load_cache_row(crowd, slot, STATUS_AT_WALL, &crowd->characters.caches->walls[wall], row);
    return (struct wall_lines){row[0], row[1], row[2], words_have(lanes_bits(row[3]), UINT32_MAX)};
}

INLINE lanes gap_to_lines(const struct wall_lines *lines, lanes3 place) {
    return lines->x * place.x + lines->y * place.y - lines->offset;
}

INLINE void clip_push_to_wall(const struct step_params *params, const struct wall_lines *lines, lanes3 place,
                              lanes3 *push) {
    const words leans = lanes_under(gap_to_lines(lines, place), FLUSH_SHARE * params->touch_distance);
    const lanes into = lanes_where(leans, lanes_at_most(push->x * lines->x + push->y * lines->y, 0.0f));
    push->x -= lines->x * into;
    push->y -= lines->y * into;
}

/* A push, less what the ground and the walls bear. The first walls are NULL if there are none. */
INLINE lanes3 free_push(const struct crowd *crowd, uint32_t slot, const struct wall_lines *first_walls,
                        words grounded, lanes3 push) {
    push.z = lanes_select(grounded, lanes_positive(push.z), push.z);
    if (!first_walls) return push;
    const lanes3 place = load3(STATE3(crowd, slot, moved));
    clip_push_to_wall(&crowd->params, first_walls, place, &push);
    if (!mask_any(first_walls->has_next)) return push;
    const struct wall_lines second_walls = load_wall_lines(crowd, slot, 1);
    clip_push_to_wall(&crowd->params, &second_walls, place, &push);
    return push;
}

/* ---- Heightfields ---- */

/* Along one axis of a field. */
struct cell_places {
    words cell;
    lanes within;
};

/* A place off the field gets a cell that is off it too. The loops are in a form that the compiler takes in
 * vectors. */
INLINE struct cell_places find_cells(const struct crowd *crowd, uint32_t slot,
                                     const struct heightfield *field, uint32_t axis, lanes moved) {
    const double *feet = START(crowd, slot, feet[axis]);
    const double origin = field->origin[axis], per_spacing = field->per_spacing[axis];
    int32_t cells[LANE_COUNT];
    float offsets[LANE_COUNT], withins[LANE_COUNT];
    lanes_store(offsets, moved);
    double places[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        places[lane] = (feet[lane] - origin + (double)offsets[lane]) * per_spacing;
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) offsets[lane] = (float)places[lane];
    words_store(cells,
                lanes_truncate(lanes_at_most(lanes_at_least(lanes_load(offsets), -1.0f), MAX_FIELD_SIDE)));
    /* A place that has been rounded up into the next cell belongs in the last. */
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) withins[lane] = (float)(places[lane] - cells[lane]);
    const words is_before = lanes_under(lanes_load(withins), 0.0f);
    return (struct cell_places){
        words_load(cells) + is_before,
        lanes_at_most(lanes_positive(lanes_load(withins) + lanes_where(is_before, lanes_one())), 1.0f)};
}

struct heightfield_samples {
    lanes height; /* over the feet at the start of the frame */
    lanes slope[2];
};

/* Lanes that are not chosen get nonsense. */
INLINE struct heightfield_samples sample_cells(const struct crowd *crowd, uint32_t slot,
                                               const struct heightfield *field,
                                               const struct cell_places places[2], words chosen) {
    uint32_t corners[LANE_COUNT];
    store_indices(corners, chosen & (places[1].cell * field->columns + places[0].cell));
    prefetch_along_rows(&field->heights[corners[0] + field->columns], sizeof(float), field->columns);
    lanes south[2], north[2];
    rows_load2(rows_at(field->heights, corners, sizeof(float)), south);
    rows_load2(rows_at(field->heights + field->columns, corners, sizeof(float)), north);
    const lanes across = places[0].within, along = places[1].within;
    const words is_north = lanes_over(field->flips_diagonals ? along + across - 1.0f : along - across, 0.0f);
    const words has_east_side = field->flips_diagonals ? is_north : ~is_north;
    const lanes west = lanes_select(is_north, north[0], south[0]),
                rise_x = lanes_select(is_north, north[1], south[1]) - west,
                rise_y = lanes_select(has_east_side, north[1] - south[1], north[0] - south[0]);

    float heights[LANE_COUNT];
    lanes_store(heights, west);
    const double *feet = START(crowd, slot, feet[2]);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        heights[lane] = (float)(field->origin[2] - feet[lane] + (double)heights[lane]);
    return (struct heightfield_samples){
        lanes_load(heights) + (rise_x * across + rise_y * (along - lanes_where(is_north, lanes_one()))),
        {rise_x * field->per_spacing[0], rise_y * field->per_spacing[1]}};
}

INLINE void store_where(words chosen, void *to, words value) {
    words_store(to, words_select(chosen, value, words_load(to)));
}

INLINE void store_ground_normal(struct crowd *crowd, uint32_t slot, words chosen, lanes3 normal) {
    float *stored = GROUND(crowd, slot, normal[0]);
    store3(stored, select3(chosen, normal, load3(stored)));
}

INLINE lanes3 normal_of_slopes(const lanes slope[2]) {
    const lanes3 normal = {-slope[0], -slope[1], lanes_one()};
    return scale3(normal, 1.0f / length3(normal));
}

/* A change of under a fixed unit is dropped, so that rest is exact. */
INLINE lanes landed_height(const struct step_params *params, words chosen, lanes ground, lanes feet) {
    return lanes_select(chosen & lanes_over(lanes_abs(ground), 0.5f * params->fixed_unit), ground, feet);
}

/* For agents with STATUS_ON_SURFACE. */
INLINE words is_heightfield_surface(const struct crowd *crowd, uint32_t slot) {
    return words_below(words_load(GROUND(crowd, slot, surface)), words_splat(EDGE_SURFACE));
}

/* Sets the chosen on their heightfields, and gives them their normals. */
INLINE void land_on_heightfields(const struct crowd *crowd, uint32_t slot, words chosen, lanes3 *moved,
                                 lanes3 *normal) {
    const uint32_t *indices = GROUND(crowd, slot, surface);
    while (mask_any(chosen)) {
        const uint32_t index = indices[lowest_bit(mask_bits(chosen))];
        const struct heightfield *field = &crowd->geometry.level->heightfields[index];
        const words on_it = chosen & words_equal(words_load(indices), words_splat(index));
        const struct cell_places places[2] = {find_cells(crowd, slot, field, 0, moved->x),
                                              find_cells(crowd, slot, field, 1, moved->y)};
        const struct heightfield_samples samples = sample_cells(crowd, slot, field, places, on_it);
        moved->z = landed_height(&crowd->params, on_it, samples.height, moved->z);
        *normal = select3(on_it, normal_of_slopes(samples.slope), *normal);
        chosen &= ~on_it;
    }
}

/* ---- Meshes ---- */

struct ground_search {
    uint32_t slot;
    words chosen, mask;
    lanes moved[2];  /* from the feet at the start of the frame, as are all heights */
    lanes tolerance; /* the ground is within this of the feet's height */
    lanes headroom;  /* no other gentle triangle may be over the feet and lower than this */
};

struct mesh_ground {
    words is_blocked; /* it has too little headroom, or the triangles were too many */
    words is_found;   /* the rest is nonsense where it is not */
    lanes height;
    lanes3 normal;
    words id;
};

/* Returns the work that it took. */
uint32_t LANES_NAME(find_mesh_ground)(const struct crowd *crowd, const struct ground_search *search,
                                      struct mesh_ground *ground);

/* ---- Edges ----
 *
 * A walker whose lower sphere rests on a straight edge, as on stairs or on the plinth of a wall. Its feet
 * then follow a cylinder around that edge, so its height is known in closed form. */

struct edges {
    lanes3 normal; /* of the contact, at the start of the frame */
    lanes3 across; /* a horizontal unit vector, perpendicular to the edge and on the walker's side */
    lanes radius;
};

/* The walker's place around the edge is the sine of the normal's angle from the top of the cylinder. */
INLINE lanes sine_around(const struct edges *edges) { return dot_of(true, edges->normal, edges->across); }

INLINE lanes cosine_from(lanes sine) { return lanes_sqrt(lanes_positive(1.0f - sine * sine)); }

/* The normal at the top of the cylinder. */
INLINE lanes3 crest_normal(const struct edges *edges) {
    const lanes3 normal = sub3(edges->normal, scale3(edges->across, sine_around(edges)));
    return scale3(normal, 1.0f / lanes_at_least(length3(normal), TINY_LENGTH));
}

INLINE lanes3 normal_around(const struct edges *edges, lanes3 crest, lanes sine) {
    return add3(scale3(edges->across, sine), scale3(crest, cosine_from(sine)));
}

/* Only so gentle a normal raises the feet no faster than the ground of any other walker on a mesh. */
INLINE lanes min_edge_normal(lanes slope_cosine) { return lanes_at_least(slope_cosine, GENTLE_COSINE); }

struct edge_landing {
    words is_found; /* it has neither passed over the top nor rolled too far down */
    lanes height;
    lanes3 normal;
};

/* After a horizontal movement from the start of the frame. Along the crest's normal the sphere's centre lies
 * radius * cosine from the edge, so crest . (moved + height * up) = radius * (cosine - cosine before). */
INLINE struct edge_landing land_on_edges(const struct edges *edges, lanes slope_cosine, lanes3 moved) {
    const lanes3 crest = crest_normal(edges);
    const lanes before = sine_around(edges),
                sine = before + dot_of(true, moved, edges->across) / edges->radius;
    const lanes3 normal = normal_around(edges, crest, sine);
    const lanes rise = edges->radius * (cosine_from(sine) - cosine_from(before)) - dot_of(true, moved, crest);
    return (struct edge_landing){~lanes_under(sine, 0.0f) &
                                     lanes_less(min_edge_normal(slope_cosine), normal.z),
                                 rise / lanes_at_least(crest.z, GENTLE_COSINE), normal};
}
