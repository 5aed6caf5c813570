/* The SIMD fast path's view of the ground under a block of agents, and of the walls that they touch. It saves
 * most agents a call to the character controller. A block is LANE_COUNT consecutive slots, one per lane, and
 * a `chosen` mask selects the lanes to work on. contact_cache.h defines the other terms. */
#pragma once
#include "daemon/engine/physics/character/contact_cache.h"
#include "daemon/engine/physics/geometry/part_search_simd.h"
#include "shm/validate/ranges.h"

/* ---- Cached contacts ---- */

INLINE words stands_on_floor(const struct step_params *params, lanes above_floor, lanes up_speed) {
    return lanes_under(lanes_abs(above_floor), params->touch_distance) & ~lanes_over(up_speed, 0.0f);
}

/* Which lanes stand on the floor or on geometry, at the start of a substep. */
INLINE words is_grounded(const struct crowd *crowd, uint32_t slot, lanes up_speed) {
    const lanes moved_z = load3(STATE3(crowd, slot, moved)).z;
    const words on_floor =
        stands_on_floor(&crowd->params, moved_z - lanes_load(STATE(crowd, slot, floor)), up_speed);
    if (!crowd->has.geometry) return on_floor;
    return on_floor | has_status(crowd, slot, STATUS_ON_GROUND);
}

/* Returns whether any lane has one of the STATUS_* `bits`, which must be bits that only geometry sets. */
INLINE bool any_with_status(const struct crowd *crowd, uint32_t slot, uint32_t bits) {
    return crowd->has.geometry && mask_any(has_status(crowd, slot, bits));
}

/* Loads four floats from the contact_cache of each lane that has `status_bit`, and zeros for the other lanes.
 * `first_row` is their address in slot 0's cache. Few lanes usually have the bit, so they load one by one. */
INLINE void load_cache_row(const struct crowd *crowd, uint32_t slot, uint32_t status_bit,
                           const void *first_row, lanes out[4]) {
    const words chosen = has_status(crowd, slot, status_bit);
    out[0] = out[1] = out[2] = out[3] = lanes_zero();
    FOR_EACH_BIT (lane, mask_bits(chosen)) {
        const words is_this_lane = words_equal(words_counting(), words_splat(lane));
        lanes row[4];
        splat_row((const char *)first_row + (slot + lane) * sizeof(struct contact_cache), row);
#pragma GCC unroll 4
        for (uint32_t i = 0; i < 4; i++) out[i] = lanes_select(is_this_lane, row[i], out[i]);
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

INLINE lanes gap_to_lines(const struct wall_lines *lines, lanes3 position) {
    return lines->x * position.x + lines->y * position.y - lines->offset;
}

INLINE void clip_push_to_wall(const struct step_params *params, const struct wall_lines *lines,
                              lanes3 position, lanes3 *push) {
    const words touches =
        lanes_under(gap_to_lines(lines, position), COPLANAR_TOUCH_DISTANCES * params->touch_distance);
    const lanes into = lanes_where(touches, lanes_at_most(push->x * lines->x + push->y * lines->y, 0.0f));
    push->x -= lines->x * into;
    push->y -= lines->y * into;
}

/* Removes the components of a push that the ground and the walls absorb. `first_walls` may be NULL. */
INLINE lanes3 clip_push(const struct crowd *crowd, uint32_t slot, const struct wall_lines *first_walls,
                        words grounded, lanes3 push) {
    push.z = lanes_select(grounded, lanes_max_zero(push.z), push.z);
    if (!first_walls) return push;
    const lanes3 position = load3(STATE3(crowd, slot, moved));
    clip_push_to_wall(&crowd->params, first_walls, position, &push);
    if (!mask_any(first_walls->has_next)) return push;
    const struct wall_lines second_walls = load_wall_lines(crowd, slot, 1);
    clip_push_to_wall(&crowd->params, &second_walls, position, &push);
    return push;
}

/* ---- Heightfields ---- */

/* Positions along one axis of a heightfield, as a cell and a fraction of the way across it. */
struct cell_coords {
    words cell;
    lanes fraction;
};

/* A position outside the heightfield gets a cell outside it too. The loops are written to auto-vectorise. */
INLINE struct cell_coords find_cells(const struct crowd *crowd, uint32_t slot,
                                     const struct heightfield *field, uint32_t axis, lanes moved) {
    const double *feet = START(crowd, slot, feet[axis]);
    const double origin = field->origin[axis], per_spacing = field->per_spacing[axis];
    int32_t cells[LANE_COUNT];
    float offsets[LANE_COUNT], fractions[LANE_COUNT];
    lanes_store(offsets, moved);
    double coords[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        coords[lane] = (feet[lane] - origin + (double)offsets[lane]) * per_spacing;
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) offsets[lane] = (float)coords[lane];
    words_store(cells,
                lanes_truncate(lanes_at_most(lanes_at_least(lanes_load(offsets), -1.0f), MAX_FIELD_SIDE)));
    /* Rounding to float may have carried a position into the next cell, so it is moved back. */
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) fractions[lane] = (float)(coords[lane] - cells[lane]);
    const words is_before = lanes_under(lanes_load(fractions), 0.0f);
    return (struct cell_coords){
        words_load(cells) + is_before,
        lanes_at_most(lanes_max_zero(lanes_load(fractions) + lanes_where(is_before, lanes_one())), 1.0f)};
}

struct heightfield_samples {
    lanes height; /* relative to the feet at the start of the frame */
    lanes slope[2];
};

/* The tile under each chosen lane, and its cell within that tile. The other lanes have the first cell. */
struct tile_cells {
    const void *tiles[LANE_COUNT];
    words x, y;
};

INLINE void find_base_tiles(const struct heightfield *field, words column, words row,
                            struct tile_cells *cells) {
    const struct field_tile *first = heightfield_tile(field, 0, 0);
    uint32_t indices[LANE_COUNT];
    store_indices(indices, (row >> FIELD_SHIFT) * heightfield_blocks(field->columns, FIELD_SHIFT) +
                               (column >> FIELD_SHIFT));
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) cells->tiles[lane] = first + indices[lane];
}

INLINE void find_patched_tiles(const struct heightfield *field, words column, words row,
                               struct tile_cells *cells) {
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) cells->tiles[lane] = field->root;
    for (uint32_t depth = field->depth; depth > 0; depth--) {
        uint32_t children[LANE_COUNT];
        store_indices(children, FIELD_CHILD(column, row, depth));
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
            cells->tiles[lane] = ((const struct field_node *)cells->tiles[lane])->children[children[lane]];
    }
}

/* The tiles of an unpatched heightfield are one array by rows, which saves walking its tree. */
INLINE void find_tiles(const struct heightfield *field, const struct cell_coords coords[2], words chosen,
                       struct tile_cells *cells) {
    const words column = chosen & coords[0].cell, row = chosen & coords[1].cell;
    if (atomic_load_explicit(&field->root->reference_count, memory_order_relaxed) == 0)
        find_base_tiles(field, column, row, cells);
    else
        find_patched_tiles(field, column, row, cells);
    cells->x = column & FIELD_MASK;
    cells->y = row & FIELD_MASK;
}

/* Interpolates on the triangle under each position. The results in lanes that find_tiles was not given are
 * garbage. */
INLINE struct heightfield_samples sample_cells(const struct crowd *crowd, uint32_t slot,
                                               const struct heightfield *field,
                                               const struct cell_coords coords[2],
                                               const struct tile_cells *cells) {
    enum { ROW_BYTES = sizeof(float[FIELD_SIDE + 1]), TILES_AHEAD = 3 };
    uint32_t offsets[LANE_COUNT];
    store_indices(offsets, cells->y * ROW_BYTES + cells->x * (uint32_t)sizeof(float) +
                               (uint32_t)offsetof(struct field_tile, heights));
    const void *corners[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        corners[lane] = (const char *)cells->tiles[lane] + offsets[lane];
    /* Slots are sorted along rows, and the tiles of a row are consecutive unless they were patched. */
    prefetch_lines((const char *)corners[0] + TILES_AHEAD * sizeof(struct field_tile), 2 * ROW_BYTES);
    lanes south[2], north[2];
    rows_load2(rows_through(corners), south);
    rows_load2(rows_plus(rows_through(corners), ROW_BYTES), north);
    const lanes across = coords[0].fraction, along = coords[1].fraction;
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

/* A change of under half a fixed-point unit is dropped, so that an agent at rest stays exactly still. */
INLINE lanes landed_height(const struct step_params *params, words chosen, lanes ground, lanes feet) {
    return lanes_select(chosen & lanes_over(lanes_abs(ground), 0.5f * params->fixed_unit), ground, feet);
}

/* Valid only for lanes with STATUS_SAMPLES_GROUND. */
INLINE words is_heightfield_surface(const struct crowd *crowd, uint32_t slot) {
    return words_less_unsigned(words_load(GROUND(crowd, slot, surface)), words_splat(EDGE_SURFACE));
}

/* Sets the height and the ground normal of the chosen lanes from their heightfields. */
INLINE void land_on_heightfields(const struct crowd *crowd, uint32_t slot, words chosen, lanes3 *moved,
                                 lanes3 *normal) {
    const uint32_t *indices = GROUND(crowd, slot, surface);
    while (mask_any(chosen)) {
        const uint32_t index = indices[lowest_bit(mask_bits(chosen))];
        const struct heightfield *field = &crowd->geometry.levels->heightfields[index];
        const words on_field = chosen & words_equal(words_load(indices), words_splat(index));
        const struct cell_coords coords[2] = {find_cells(crowd, slot, field, 0, moved->x),
                                              find_cells(crowd, slot, field, 1, moved->y)};
        struct tile_cells cells;
        find_tiles(field, coords, on_field, &cells);
        const struct heightfield_samples samples = sample_cells(crowd, slot, field, coords, &cells);
        moved->z = landed_height(&crowd->params, on_field, samples.height, moved->z);
        *normal = select3(on_field, normal_of_slopes(samples.slope), *normal);
        chosen &= ~on_field;
    }
}

/* ---- Meshes ---- */

struct ground_search {
    uint32_t slot;
    words chosen, mask;
    lanes moved[2];  /* relative to the feet at the start of the frame, as are all heights */
    lanes tolerance; /* how far above or below the feet the ground may be */
    lanes headroom;  /* any other gentle triangle above the feet must be at least this high */
};

struct mesh_ground {
    words is_blocked; /* there is too little headroom, or there are too many triangles */
    words is_found;   /* the fields below are valid only in these lanes */
    lanes height;
    lanes3 normal;
    words id;
};

/* Finds the gentle triangle under each chosen lane, and returns the work done (initial_contacts_simd.c). */
uint32_t LANES_NAME(find_mesh_ground)(const struct crowd *crowd, const struct ground_search *search,
                                      struct mesh_ground *ground);

/* ---- Edges ----
 *
 * When a walker's lower sphere rests on a straight edge, as on stairs, its centre moves on a cylinder around
 * that edge. The walker's height therefore has a closed form. */

struct edges {
    lanes3 normal; /* of the contact, at the start of the frame */
    lanes3 across; /* a horizontal unit vector, perpendicular to the edge and on the walker's side */
    lanes radius;
};

/* The sine of the angle between the contact normal and the top of the cylinder, which locates the walker. */
INLINE lanes roll_sine(const struct edges *edges) { return dot_of(true, edges->normal, edges->across); }

INLINE lanes cosine_from(lanes sine) { return lanes_sqrt(lanes_max_zero(1.0f - sine * sine)); }

/* The normal at the top of the cylinder. */
INLINE lanes3 normal_on_top(const struct edges *edges) {
    const lanes3 normal = sub3(edges->normal, scale3(edges->across, roll_sine(edges)));
    return scale3(normal, 1.0f / lanes_at_least(length3(normal), TINY_LENGTH));
}

INLINE lanes3 normal_at_roll(const struct edges *edges, lanes3 crest, lanes sine) {
    return add3(scale3(edges->across, sine), scale3(crest, cosine_from(sine)));
}

/* The limit on normal.z that keeps the feet from rising faster on an edge than on any gentle triangle. */
INLINE lanes min_edge_normal(lanes slope_cosine) { return lanes_at_least(slope_cosine, GENTLE_COSINE); }

struct edge_landing {
    words is_found; /* the walker has neither passed over the top nor rolled too far down */
    lanes height;
    lanes3 normal;
};

/* Finds the height after a planar movement from the start of the frame. Along the crest normal, the sphere's
 * centre is r cos from the edge, so crest . (moved + height * up) = r (cos - old cos), for a radius r. */
INLINE struct edge_landing land_on_edges(const struct edges *edges, lanes slope_cosine, lanes3 moved) {
    const lanes3 crest = normal_on_top(edges);
    const lanes before = roll_sine(edges), sine = before + dot_of(true, moved, edges->across) / edges->radius;
    const lanes3 normal = normal_at_roll(edges, crest, sine);
    const lanes rise = edges->radius * (cosine_from(sine) - cosine_from(before)) - dot_of(true, moved, crest);
    return (struct edge_landing){~lanes_under(sine, 0.0f) &
                                     lanes_less(min_edge_normal(slope_cosine), normal.z),
                                 rise / lanes_at_least(crest.z, GENTLE_COSINE), normal};
}

/* ---- The wall search (wall_search_simd.c) ---- */

struct near_walker {
    uint32_t slot, base_ground;
    uint32_t count; /* of candidate parts, from 1 to MAX_CANDIDATES */
    float slope;    /* the steepest slope of the ground within the range, as a tangent */
    float gradient[2];
    bool may_stand_on_edge; /* the walker stood in the last frame, but has no face under its feet */
    uint32_t refs[MAX_CANDIDATES];
};

/* Walkers are queued from many blocks, so that the search runs with full lanes. */
enum { NEAR_WALKER_CAPACITY = 256 };

struct near_walkers {
    uint32_t count;
    struct near_walker list[NEAR_WALKER_CAPACITY];
};

/* Finds and stores the initial contacts of each queued walker, and empties the queue. */
void LANES_NAME(search_walls)(struct crowd *crowd, struct near_walkers *walkers, struct character *character);
