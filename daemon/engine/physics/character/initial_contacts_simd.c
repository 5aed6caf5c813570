/* Finds what each agent stands on and touches at the start of a frame. This file handles walkers on plain
 * ground, with an agent in each SIMD lane, and queues those with parts nearby for wall_search_simd.c. The
 * character controller handles the rest. contact_cache.h and ground_simd.h define the terms. */
#include "daemon/engine/physics/character/ground_simd.h"
#include "daemon/engine/physics/geometry/heightfield.h"
#include "daemon/engine/physics/geometry/triangles_simd.h"

enum { PREFETCH_GROUPS = 4 };

/* The records of up to this many agents are still in the CPU cache, and need no prefetch. */
enum { CACHED_RECORDS = 4096 };

#define MAX_WINDOW_CELLS 8.0f /* from an agent; a wider search is left to the controller */

/* A block of agents at the start of the frame. */
struct start_block {
    uint32_t slot;
    words is_dynamic; /* not kinematic */
    words may_stand;  /* falls under gravity, has no vertical speed, and has no floor of its own */
    words mask;
    lanes radius, spine, range, slope_cosine;
    words x, y, bottom, top, reach; /* a cylinder around all that the agent could touch, in coarse units */
    lanes depth;                    /* how far below its feet the agent could find ground */
    uint32_t base_grounds[LANE_COUNT];
    words has_base_ground; /* stands on one of base_grounds, or on gentle triangles */
    words is_on_heightfield;
    words may_stand_on_edge; /* stood on geometry in the last frame, but has no gentle face underfoot */
    words is_clear_of_heightfields; /* is too far above or beside the heightfields to touch them */
    words needs_controller;
    words flatness; /* the least normal.z of the ground within reach, quantised to 1..255 */
    lanes gradient[2];
    struct candidates candidates;
};

struct start_task {
    struct crowd *crowd;
    uint32_t prefetch_end;                      /* records are prefetched only for slots before this one */
    const struct heightfield *last_heightfield; /* neighbouring agents are likely to share one */
    float max_step, max_slope, max_penetration; /* over all profiles */
    struct near_walkers walkers;
    struct character character;
};

INLINE void load_start_block(const struct start_task *task, uint32_t slot, struct start_block *block) {
    const struct crowd *crowd = task->crowd;
    const struct step_params *params = &crowd->params;
    const struct bodies own = load_block(&crowd->slots, slot, 0);
    const struct body_params body = load_body_params(crowd, own.traits);
    lanes extent[2];
    LOAD_ROWS2(&crowd->broad.extents[slot], NULL, extent);
    block->slot = slot;
    block->is_dynamic = words_lack(own.traits, TRAIT_KINEMATIC);
    block->may_stand = words_lack(words_load(START(crowd, slot, flags_and_carry)), JOSTLE_AGENT_OWN_FLOOR) &
                       lanes_over(load_motion_params(crowd, own.traits, false).gravity_per_substep, 0.0f) &
                       lanes_equal(own.velocity.z, lanes_zero());
    block->mask = body.mask;
    block->radius = lanes_load(START(crowd, slot, radius));
    block->range =
        lanes_at_least(lanes_min(lanes_load(STATE(crowd, slot, travel)), MAX_RANGE_RADII * block->radius),
                       2.0f * params->touch_distance);
    block->spine = own.spine;
    block->slope_cosine = body.walkable_cosine;
    block->x = words_load(&crowd->broad.footprints.x[slot]);
    block->y = words_load(&crowd->broad.footprints.y[slot]);
    block->reach = lanes_truncate((block->radius + block->range) * params->coarse_per_unit) + 6U;
    /* The extent omits the compression of the radius, so 4% of the radius is added. */
    const lanes vertical =
        block->range * task->max_slope + 0.04f * block->radius + 2.0f * params->touch_distance;
    block->depth = vertical + lanes_at_least(block->radius * task->max_penetration, task->max_step);
    block->bottom = lanes_bits(extent[0]) - lanes_truncate(block->depth * params->coarse_per_unit) - 4U;
    /* A gentle ceiling may slope down from a part that is well above the head. */
    const lanes over_head =
        vertical + block->range * GENTLE_TANGENT + block->radius * (1.0f / GENTLE_COSINE - 1.0f);
    block->top = lanes_bits(extent[1]) + lanes_truncate(over_head * params->coarse_per_unit) + 4U;
    words_store(block->base_grounds, words_splat(FLOOR_REF));
    block->has_base_ground = block->is_on_heightfield = block->may_stand_on_edge =
        block->is_clear_of_heightfields = block->needs_controller = words_splat(0);
    clear_candidates(&block->candidates);
    block->flatness = words_splat(UINT8_MAX);
    block->gradient[0] = block->gradient[1] = lanes_zero();
}

INLINE void stand_on(struct crowd *crowd, struct start_block *block, words chosen, words id,
                     uint32_t extra_status) {
    store_where(chosen, GROUND(crowd, block->slot, id), id);
    block->has_base_ground |= chosen;
    const uint32_t bits = STATUS_ON_GROUND | STATUS_FOLLOWS_GROUND | STATUS_HEIGHT_UNCHANGED | extra_status;
    uint32_t *status = STATE(crowd, block->slot, status);
    words_store(status, words_load(status) | (chosen & bits));
}

INLINE void store_slopes(struct start_block *block, words chosen, words flatness, const lanes gradient[2]) {
    block->flatness = words_select(chosen, flatness, block->flatness);
    for (uint32_t axis = 0; axis < 2; axis++)
        block->gradient[axis] = lanes_select(chosen, gradient[axis], block->gradient[axis]);
}

INLINE words is_walkable_flatness(words flatness, lanes slope_cosine) {
    return words_less(lanes_truncate(254.0f * slope_cosine) + 1U, flatness);
}

/* ---- Heightfields ---- */

/* The cells within an agent's reach along one axis, including `first` and `last`. */
struct cell_windows {
    words first, last;
    lanes half_width;
    words is_inside; /* by a margin of one cell, if a neighbouring heightfield may overlap that cell */
};

INLINE struct cell_windows find_windows(const struct heightfield *field, uint32_t axis,
                                        const struct cell_coords *coords, lanes distance) {
    struct cell_windows windows = {
        .half_width = lanes_at_most(distance * field->per_spacing[axis], 2.0f * MAX_WINDOW_CELLS)};
    windows.first = coords->cell - lanes_truncate(windows.half_width + 1.0f - coords->fraction);
    windows.last = coords->cell + lanes_truncate(coords->fraction + windows.half_width);
    const uint32_t margin = field->has_neighbours;
    windows.is_inside = ~lanes_over(windows.half_width, MAX_WINDOW_CELLS) &
                        ~words_less(windows.first, words_splat(margin)) &
                        words_less(windows.last, words_splat(heightfield_cells(field, axis) - margin));
    return windows;
}

/* Returns a lower bound on the flatness within reach. The stored bound for a square usually suffices. */
INLINE words find_flatness(const struct heightfield *field, const struct tile_cells *cells,
                           const struct cell_windows windows[2], words chosen, lanes slope_cosine) {
    lanes bytes[2];
    rows_load2(rows_plus(rows_through(cells->tiles), offsetof(struct field_tile, square_flatness)), bytes);
    const words all = lanes_bits(bytes[0]),
                pair = words_select(words_have(cells->y, 1 << SQUARE_SHIFT), all >> 16, all);
    words flatness = words_select(words_have(cells->x, 1 << SQUARE_SHIFT), pair >> 8, pair) & 0xffU;
    const words is_square_enough =
        is_walkable_flatness(flatness, slope_cosine) &
        lanes_under(lanes_max(windows[0].half_width, windows[1].half_width), SQUARE_CELL_MARGIN - 1);
    FOR_EACH_BIT (i, mask_bits(chosen & ~is_square_enough)) {
        const uint32_t first[2] = {word_in(&windows[0].first, i), word_in(&windows[1].first, i)},
                       last[2] = {word_in(&windows[0].last, i), word_in(&windows[1].last, i)};
        set_word_in(&flatness, i, heightfield_min_flatness(field, first, last));
    }
    return flatness;
}

/* Stands the chosen lanes on the heightfield where possible. Returns all that are well inside its outline. */
INLINE words try_heightfield(const struct start_task *task, struct start_block *block,
                             const struct heightfield *field, words chosen) {
    struct crowd *crowd = task->crowd;
    const float touch = crowd->params.touch_distance;
    const lanes distance = block->radius + block->range + touch;
    const struct cell_coords coords[2] = {find_cells(crowd, block->slot, field, 0, lanes_zero()),
                                          find_cells(crowd, block->slot, field, 1, lanes_zero())};
    const struct cell_windows windows[2] = {find_windows(field, 0, &coords[0], distance),
                                            find_windows(field, 1, &coords[1], distance)};
    const words inside = chosen & windows[0].is_inside & windows[1].is_inside;
    if (field->is_stacked) return inside;
    chosen = inside & words_have(block->mask, field->layer);
    struct tile_cells cells;
    find_tiles(field, coords, chosen, &cells);
    const words flatness = find_flatness(field, &cells, windows, chosen, block->slope_cosine);
    chosen &= is_walkable_flatness(flatness, block->slope_cosine);
    const struct heightfield_samples samples = sample_cells(crowd, block->slot, field, coords, &cells);
    block->is_clear_of_heightfields |=
        chosen & lanes_less(samples.height + touch, -block->range * (task->max_slope + GENTLE_TANGENT));
    chosen &= lanes_under(lanes_abs(samples.height), COPLANAR_TOUCH_DISTANCES * touch);

    const uint32_t index = (uint32_t)(field - crowd->geometry.levels->heightfields);
    store_where(chosen, GROUND(crowd, block->slot, surface), words_splat(index));
    if (crowd->has.events) store_ground_normal(crowd, block->slot, chosen, normal_of_slopes(samples.slope));
    store_where(chosen, block->base_grounds, words_splat(part_ref(PART_HEIGHTFIELD, index)));
    stand_on(crowd, block, chosen, words_splat(field->id), STATUS_SAMPLES_GROUND);
    store_slopes(block, chosen, flatness, samples.slope);
    block->is_on_heightfield |= chosen;
    return inside;
}

/* Returns a heightfield that the slot is well inside, or NULL. It is unique unless they are stacked. Its
 * height does not matter, because the field of an earlier slot is tried at any height too. */
static const struct heightfield *heightfield_under(struct start_task *task, uint32_t slot) {
    enum { CAPACITY = 64 };
    const struct crowd *crowd = task->crowd;
    const struct level_set *levels = crowd->geometry.levels;
    const struct part_search search = {crowd->broad.footprints.x[slot], crowd->broad.footprints.y[slot], 2,
                                       INT32_MIN / 2, INT32_MAX / 2};
    uint32_t refs[CAPACITY + GROUP_SLOTS];
    const uint32_t count = LANES_NAME(find_parts)(&levels->heightfield_parts, &search, refs, CAPACITY,
                                                  &task->character.body.work);
    double feet[3];
    start_position(crowd, slot, feet);
    for (uint32_t i = 0; i < count && count <= CAPACITY; i++) {
        const struct heightfield *field = &levels->heightfields[refs[i] & PART_INDEX_MASK];
        const double u = heightfield_coordinate(field, 0, feet, 0.0f),
                     v = heightfield_coordinate(field, 1, feet, 0.0f), margin = field->has_neighbours;
        if (u >= margin && v >= margin && u <= heightfield_cells(field, 0) - margin &&
            v <= heightfield_cells(field, 1) - margin)
            return field;
    }
    return NULL;
}

/* An agent below the bounds is not clear of them, since it may have to be lifted onto a heightfield. */
INLINE words is_clear_of(const struct bounds *bounds, const struct start_block *block) {
    return words_less(block->x + block->reach, words_splat((uint32_t)bounds->low[0])) |
           words_less(words_splat((uint32_t)bounds->high[0]), block->x - block->reach) |
           words_less(block->y + block->reach, words_splat((uint32_t)bounds->low[1])) |
           words_less(words_splat((uint32_t)bounds->high[1]), block->y - block->reach) |
           words_less(words_splat((uint32_t)bounds->high[2]), block->bottom);
}

INLINE void stand_on_heightfields(struct start_task *task, struct start_block *block) {
    const struct level_set *levels = task->crowd->geometry.levels;
    block->is_clear_of_heightfields = is_clear_of(&levels->heightfield_bounds, block);
    words pending = block->may_stand & ~block->is_clear_of_heightfields;
    for (const struct heightfield *field = task->last_heightfield; mask_any(pending);) {
        if (field) pending &= ~try_heightfield(task, block, field, pending);
        if (!mask_any(pending) || levels->heightfield_count == 1) return;
        const uint32_t lane = lowest_bit(mask_bits(pending));
        const struct heightfield *tried = field;
        field = heightfield_under(task, block->slot + lane);
        if (field == tried) field = NULL;
        if (field)
            task->last_heightfield = field;
        else
            pending &= ~words_equal(words_counting(), words_splat(lane));
    }
}

/* ---- Planes ---- */

/* Stands agents on the plane if it is horizontal. Returns the other lanes that are near it. */
INLINE words test_plane(struct crowd *crowd, struct start_block *block, uint32_t index) {
    const struct plane *plane = &crowd->geometry.levels->planes[index];
    float heights[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        double feet[3];
        start_position(crowd, block->slot + lane, feet);
        heights[lane] = plane_height(plane, feet);
    }
    const lanes height = lanes_load(heights);
    const lanes extent =
        words_int_to_float(block->top - block->bottom + block->reach) / crowd->params.coarse_per_unit;
    const words near = words_have(block->mask, plane->layer) &
                       lanes_less(height, points_up(plane->normal) ? block->depth : extent);
    if (!points_up(plane->normal)) return near;
    const words stands =
        near & block->may_stand & ~block->has_base_ground &
        lanes_under(lanes_abs(height), COPLANAR_TOUCH_DISTANCES * crowd->params.touch_distance);
    store_where(stands, block->base_grounds, words_splat(part_ref(PART_PLANE, index)));
    stand_on(crowd, block, stands, words_splat(plane->id), 0);
    store_ground_normal(crowd, block->slot, stands, (lanes3){lanes_zero(), lanes_zero(), lanes_one()});
    return near & ~stands;
}

/* ---- Meshes ---- */

/* Converts whole + rest to coarse units, rounding down. */
INLINE words coarse_at(const struct step_params *params, lanes whole, lanes rest) {
    const lanes coarse = rest * params->coarse_per_unit;
    const words truncated = lanes_truncate(coarse);
    return lanes_truncate(whole * params->coarse_per_unit) + truncated +
           lanes_less(coarse, words_int_to_float(truncated));
}

INLINE void list_ground(const struct crowd *crowd, const struct ground_search *search,
                        const struct split_positions *feet, struct candidates *candidates) {
    const struct step_params *params = &crowd->params;
    const struct block_search columns = {
        .x = coarse_at(params, feet->whole.x, feet->rest.x),
        .y = coarse_at(params, feet->whole.y, feet->rest.y),
        .radius = words_splat(1),
        .bottom = coarse_at(params, feet->whole.z, feet->rest.z - search->tolerance),
        .top = coarse_at(params, feet->whole.z, feet->rest.z + search->headroom),
        .chosen = search->chosen};
    clear_candidates(candidates);
    search_levels(crowd->geometry.levels, &columns, true, candidates);
}

/* Tests one triangle per lane, and keeps the highest that is under the feet and within the tolerance. */
INLINE void try_faces(const struct crowd *crowd, const struct ground_search *search,
                      const struct split_positions *feet, words refs, words chosen,
                      struct mesh_ground *best) {
    const struct level_triangles loaded = load_level_triangles(crowd, refs & PART_INDEX_MASK, feet, chosen);
    const struct triangles *triangles = &loaded.triangles;
    const lanes height = -triangles->height / lanes_at_least(triangles->normal.z, GENTLE_COSINE);
    chosen &= words_have_any(loaded.layer, search->mask) &
              contains_feet_from_above(triangles, crack_width(&crowd->params));
    const words is_over = lanes_less(search->tolerance, height);
    const words better = chosen & ~is_over &
                         (lanes_less(best->height, height) |
                          (lanes_equal(best->height, height) & words_less_unsigned(loaded.id, best->id)));
    *best = (struct mesh_ground){best->is_blocked | (chosen & is_over & lanes_less(height, search->headroom)),
                                 best->is_found | better, lanes_select(better, height, best->height),
                                 select3(better, triangles->normal, best->normal),
                                 words_select(better, loaded.id, best->id)};
}

uint32_t LANES_NAME(find_mesh_ground)(const struct crowd *crowd, const struct ground_search *search,
                                      struct mesh_ground *ground) {
    struct split_positions feet = split_positions(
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

/* Excludes agents that ledges stop, since only the controller can tell whether an edge is a ledge. */
INLINE words may_be_on_edge(const struct crowd *crowd, uint32_t slot) {
    const words start = words_load(START(crowd, slot, flags_and_carry));
    return words_have(start, CARRY_ON_GROUND << START_CARRY_SHIFT) & words_lack(start, START_LEDGE_BOUND);
}

/* Only finds the triangles. stand_on_meshes accepts them later, once the surrounding slopes are known. */
INLINE void find_meshes(struct start_task *task, struct start_block *block, words chosen,
                        struct mesh_ground *ground) {
    const struct crowd *crowd = task->crowd;
    const struct ground_search search = {
        .slot = block->slot,
        .chosen = chosen,
        .mask = block->mask,
        .tolerance = lanes_splat(COPLANAR_TOUCH_DISTANCES * crowd->params.touch_distance),
        /* A ceiling may descend as fast as the ground rises. */
        .headroom = block->spine + block->radius * (1.0f + 1.0f / GENTLE_COSINE) +
                    block->range * (2.0f * GENTLE_TANGENT)};
    task->character.body.work += LANES_NAME(find_mesh_ground)(crowd, &search, ground);
    block->needs_controller |= ground->is_blocked;
    block->may_stand_on_edge =
        chosen & ~ground->is_found & ~ground->is_blocked & may_be_on_edge(crowd, block->slot);
}

INLINE void stand_on_meshes(struct crowd *crowd, struct start_block *block, const struct mesh_ground *ground,
                            words steepness) {
    const words flatness = UINT8_MAX - steepness,
                is_walkable = is_walkable_flatness(flatness, block->slope_cosine);
    const words chosen = ground->is_found & is_walkable;
    stand_on(crowd, block, chosen, ground->id, STATUS_SAMPLES_GROUND);
    store_where(chosen, GROUND(crowd, block->slot, surface), words_splat(MESH_SURFACE));
    store_where(chosen, GROUND(crowd, block->slot, end_limit), words_splat(0));
    store_ground_normal(crowd, block->slot, chosen, ground->normal);
    const lanes per_normal_z = -1.0f / lanes_at_least(ground->normal.z, GENTLE_COSINE);
    store_slopes(block, chosen, flatness,
                 (lanes[2]){ground->normal.x * per_normal_z, ground->normal.y * per_normal_z});
    block->flatness &= ~block->may_stand_on_edge;
    block->needs_controller |= (ground->is_found | block->may_stand_on_edge) & ~is_walkable;
}

/* ---- Parts ---- */

INLINE struct block_search search_around(const struct start_block *block) {
    return (struct block_search){.x = block->x,
                                 .y = block->y,
                                 .radius = block->reach,
                                 .bottom = block->bottom,
                                 .top = block->top,
                                 .chosen = block->is_dynamic & ~block->needs_controller};
}

/* The cosine of the steepest ground within reach. */
INLINE lanes min_cosine(const struct start_block *block) {
    return lanes_max(words_int_to_float(block->flatness - 1U) * (1.0f / 254.0f), block->slope_cosine);
}

/* The tangent of the same slope. */
INLINE lanes max_slope(const struct start_block *block) {
    const lanes cosine = min_cosine(block);
    return lanes_sqrt(1.0f - cosine * cosine) / cosine;
}

INLINE void prefetch_triangle(const struct level_set *levels, uint32_t index) {
    const struct part_level *owner = part_level_of(levels, index);
    const struct mesh_triangle *triangle = &owner->level->triangles[index - owner->first_index];
    PREFETCH_FAR(triangle);
    PREFETCH_FAR(&triangle->mesh);
}

NEVER_INLINE static void queue_walkers(struct start_task *task, const struct start_block *block,
                                       uint32_t chosen) {
    const lanes slope = max_slope(block);
    FOR_EACH_BIT (lane, chosen) {
        struct near_walker *walker = &task->walkers.list[task->walkers.count++];
        walker->slot = block->slot + lane;
        walker->base_ground = block->base_grounds[lane];
        walker->may_stand_on_edge = word_in(&block->may_stand_on_edge, lane);
        prefetch_lines(&task->crowd->characters.caches[walker->slot], sizeof(struct contact_cache));
        walker->count = block->candidates.counts[lane];
        walker->slope = float_in(&slope, lane);
        walker->gradient[0] = float_in(&block->gradient[0], lane);
        walker->gradient[1] = float_in(&block->gradient[1], lane);
        memcpy(walker->refs, block->candidates.refs[lane], sizeof walker->refs);
        for (uint32_t i = 0; i < walker->count; i++)
            if (walker->refs[i] >> PART_KIND_SHIFT == PART_TRIANGLE)
                prefetch_triangle(task->crowd->geometry.levels, walker->refs[i] & PART_INDEX_MASK);
        task->character.body.work += walker->count;
    }
}

/* ---- A batch ---- */

/* Finds the block's ground in the levels, and starts the search for their other parts. */
INLINE void test_levels(struct start_task *task, struct start_block *block) {
    const struct level_set *levels = task->crowd->geometry.levels;
    words may_find_mesh = block->may_stand;
    if (levels->heightfield_count > 0) {
        stand_on_heightfields(task, block);
        may_find_mesh &= block->is_clear_of_heightfields;
    }
    for (uint32_t i = 0; i < levels->plane_count; i++)
        block->needs_controller |= test_plane(task->crowd, block, i);
    may_find_mesh &= ~block->has_base_ground & ~block->needs_controller;

    struct mesh_ground ground;
    ground.is_found = words_splat(0);
    if (levels->has_gentle_triangles && mask_any(may_find_mesh))
        find_meshes(task, block, may_find_mesh, &ground);
    const words on_mesh = ground.is_found | block->may_stand_on_edge;
    if (levels->heightfield_count > 0) block->needs_controller |= ~block->is_on_heightfield & ~on_mesh;
    struct block_search search = search_around(block);
    search.skips_gentle = on_mesh;
    search_levels(levels, &search, false, &block->candidates);
    if (mask_any(on_mesh)) stand_on_meshes(task->crowd, block, &ground, block->candidates.steepness);
}

/* The search covers every obstacle that can limit a walker, so any extra ones found have no effect. */
INLINE void test_obstacles(const struct crowd *crowd, struct start_block *block) {
    struct block_search search = search_around(block);
    search.radius +=
        lanes_truncate(block->range * (1.0f / min_cosine(block) - 1.0f) * crowd->params.coarse_per_unit);
    for (enum obstacle_set set = 0; set < OBSTACLE_SET_COUNT; set++) {
        const struct part_grid *grid = &crowd->geometry.obstacle_parts[set];
        struct block_search near = search;
        near.chosen = may_reach_parts(grid, &search);
        if (mask_any(near.chosen)) search_cylinders(grid, &near, &block->candidates);
    }
}

/* Loading a batch is bound by memory latency, and this code is not. So it prefetches the records of the next
 * batch, which this thread is likely to load next, a quarter of a block at a time so as not to stall. */
INLINE void prefetch_next_records(const struct start_task *task, uint32_t slot, uint32_t quarter) {
    const struct crowd *crowd = task->crowd;
    if (slot + TASK_SLOTS + LANE_COUNT > task->prefetch_end) return;
    for (uint32_t lane = quarter * LANE_COUNT / 4; lane < (quarter + 1) * LANE_COUNT / 4; lane++) {
        const struct staged_agent *record =
            &crowd->input.staged[crowd->slots.entries[slot + TASK_SLOTS + lane].index];
        PREFETCH_FAR(&record->agent);
        PREFETCH_FAR(&record->handoff);
    }
}

/* The slots from `end_slot` on belong to another task, which may still be loading them. */
INLINE void prefetch_for_level(const struct crowd *crowd, uint32_t slot, uint32_t end_slot) {
    const struct level_set *levels = crowd->geometry.levels;
    if (levels->plane_count > 0)
        prefetch_share(slot, crowd->characters.ground[slot / GROUP_SLOTS + PREFETCH_GROUPS].normal,
                       sizeof(float[3][GROUP_SLOTS]));
    const uint32_t next = slot + LANE_COUNT;
    if (next < end_slot && levels->part_level_count == 1)
        prefetch_buckets(&levels->part_levels->level->parts, words_load(&crowd->broad.footprints.x[next]),
                         words_load(&crowd->broad.footprints.y[next]));
}

/* Finds a block's ground, and the grid cells to scan for nearby parts. */
INLINE void begin_block(struct start_task *task, uint32_t slot, struct start_block *block) {
    struct crowd *crowd = task->crowd;
    prefetch_share(slot, &crowd->characters.ground[slot / GROUP_SLOTS + PREFETCH_GROUPS],
                   offsetof(struct ground_group, normal));
    prefetch_next_records(task, slot, 0);
    load_start_block(task, slot, block);
    prefetch_next_records(task, slot, 1);
    lanes_store(GROUND(crowd, slot, limit),
                lanes_select(block->is_dynamic, block->range, lanes_splat(1e18f)));
    lanes_store(GROUND(crowd, slot, end_limit), block->range);
    if (crowd->geometry.levels) test_levels(task, block);
    prefetch_next_records(task, slot, 2);
    if (crowd->geometry.obstacle_count > 0) test_obstacles(crowd, block);
    prefetch_next_records(task, slot, 3);
}

/* Passes each agent with something nearby to the wall search, or else to the controller. */
INLINE void end_block(struct start_task *task, struct start_block *block) {
    struct crowd *crowd = task->crowd;
    const uint32_t slot = block->slot;
    finish_scans(&block->candidates);
    task->character.body.work += block->candidates.work;
    const words has_parts = words_have(words_load(block->candidates.counts), UINT32_MAX);
    const words near = block->is_dynamic & (block->needs_controller | block->may_stand_on_edge | has_parts);
    if (!mask_any(near)) return;
    const words on_floor =
        block->may_stand & lanes_equal(lanes_load(STATE(crowd, slot, floor)), lanes_zero());
    const words queued = has_parts & (block->has_base_ground | block->may_stand_on_edge | on_floor) &
                         ~block->needs_controller & ~has_too_many(&block->candidates);
    if (mask_any(queued)) queue_walkers(task, block, mask_bits(queued));
    FOR_EACH_BIT (lane, mask_bits(near & ~queued))
        init_contacts_with_controller(crowd, slot + lane, block->base_grounds[lane], &task->character);
    if (task->walkers.count > NEAR_WALKER_CAPACITY - LANE_COUNT)
        LANES_NAME(search_walls)(crowd, &task->walkers, &task->character);
}

/* Begins each block before ending the previous one, so that its prefetched grid entries have time to arrive.
 * Returns the first slot not done, which is before `end_slot` if the task's work budget ran out. */
INLINE uint32_t start_blocks(struct start_task *task, uint32_t slot, uint32_t end_slot) {
    struct start_block blocks[2], *begun = NULL;
    do {
        struct start_block *next = NULL;
        if (slot < end_slot && character_work(&task->character) < YIELD_WORK) {
            next = &blocks[slot / LANE_COUNT % 2];
            if (task->crowd->geometry.levels) prefetch_for_level(task->crowd, slot, end_slot);
            begin_block(task, slot, next);
            slot += LANE_COUNT;
        }
        if (begun) end_block(task, begun);
        begun = next;
    } while (begun);
    LANES_NAME(search_walls)(task->crowd, &task->walkers, &task->character);
    return slot;
}

void LANES_NAME(find_initial_contacts)(struct crowd *crowd, uint32_t batch_index) {
    struct batch *batch = &crowd->batches[batch_index];
    const struct level_set *levels = crowd->geometry.levels;
    struct start_task task;
    task.crowd = crowd;
    const struct tier *tier = &crowd->broad.grid.tiers[batch->tier];
    task.prefetch_end = tier->count > CACHED_RECORDS ? tier->first_slot + tier->count : 0;
    task.last_heightfield = levels && levels->heightfield_count == 1 ? levels->heightfields : NULL;
    task.max_step = task.max_penetration = 0.0f;
    task.max_slope = 1.0f;
    task.walkers.count = 0;
    for (const struct profile_params *profile = crowd->profiles;
         profile < crowd->profiles + crowd->profile_count; profile++) {
        task.max_step = maxf(task.max_step, profile->body.step_height);
        task.max_penetration =
            maxf(task.max_penetration, slope_penetration(&(struct character_shape){
                                           .radius = 1.0f, .slope_cosine = profile->walkable_cosine}));
        task.max_slope = maxf(task.max_slope, minf(profile->walkable_tangent, MAX_FOLLOWED_TANGENT));
    }
    character_for_frame(&task.character, crowd, &LANES_NAME(collider_kernels));
    const uint32_t slot = start_blocks(&task, batch_resume(batch, RESUME_LOAD), batch->end_slot);
    batch->part_count += character_work(&task.character);
    batch_pause(crowd, batch, slot);
}
