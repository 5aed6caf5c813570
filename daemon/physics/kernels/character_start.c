/* Finds what each agent stands on and touches at the start of a frame. Lanes take the agents in the open, and
 * the controller takes the rest. Which of the two finds that nothing is near changes no bit. */
#include "daemon/physics/geometry/heightfield_surface.h"
#include "daemon/physics/kernels/open_ground.h"
#include "daemon/physics/kernels/part_search.h"

#define MAX_OPEN_SIDE 8.0f /* in cells of a field, from the agent */

/* A block at the start of the frame. */
struct starters {
    uint32_t slot;
    words free;      /* not kinematic */
    words may_stand; /* it would keep to ground that it starts on */
    words mask;
    lanes radius, range, slope_cosine;
    words x, y, bottom, top; /* in coarse ticks: what it could touch, and more */
    words reach;
    uint32_t open_grounds[LANE_COUNT];
    words is_open; /* it stands on such a ground */
};

struct start_task {
    struct crowd *crowd;
    const struct field *last_field;     /* neighbours are likely to share one */
    float max_step, max_slope, max_dip; /* over all profiles */
    struct character character;
};

INLINE void load_starters(const struct start_task *task, uint32_t slot, struct starters *block) {
    const struct crowd *crowd = task->crowd;
    const struct rules *rules = &crowd->rules;
    const struct bodies own = load_block(&crowd->slots, slot, 0);
    lanes body_row[4], walking_row[4], extent[2];
    load_profile_row(crowd, &crowd->profiles->body, own.traits & TRAIT_PROFILE, body_row);
    load_profile_row(crowd, &crowd->profiles->walkable_cosine, own.traits & TRAIT_PROFILE, walking_row);
    rows_load2(rows_at(&crowd->extents[slot], NULL, sizeof(struct extent)), extent);
    block->slot = slot;
    block->free = words_lack(own.traits, TRAIT_KINEMATIC);
    block->may_stand = words_lack(words_load(START(crowd, slot, flags_and_carry)), JOSTLE_AGENT_OWN_FLOOR) &
                       lanes_over(load_mobility(crowd, own.traits, false).fall_speed, 0.0f) &
                       lanes_equal(own.velocity.z, lanes_zero());
    block->mask = lanes_bits(body_row[1]);
    block->radius = lanes_load(START(crowd, slot, radius));
    block->range =
        lanes_at_least(lanes_min(lanes_load(OWN(crowd, slot, travel)), MAX_RANGE_RADII * block->radius),
                       2.0f * rules->touch_distance);
    block->slope_cosine = walking_row[0];
    block->x = words_load(&crowd->footprints.x[slot]);
    block->y = words_load(&crowd->footprints.y[slot]);
    block->reach = lanes_truncate((block->radius + block->range) * rules->per_coarse_tick) + 6U;
    /* The extent leaves out how far the radius has given way. */
    const lanes vertical =
        block->range * task->max_slope + 0.04f * block->radius + 2.0f * rules->touch_distance;
    block->bottom =
        lanes_bits(extent[0]) -
        lanes_truncate((vertical + lanes_at_least(block->radius * task->max_dip, task->max_step)) *
                       rules->per_coarse_tick) -
        4U;
    block->top = lanes_bits(extent[1]) + lanes_truncate(vertical * rules->per_coarse_tick) + 4U;
    words_store(block->open_grounds, words_splat(FLOOR_PIECE));
    block->is_open = words_splat(0);
}

INLINE void stand_on(struct crowd *crowd, struct starters *block, words chosen, uint32_t piece, uint32_t id) {
    store_where(chosen, block->open_grounds, words_splat(piece));
    store_where(chosen, GROUND(crowd, block->slot, id), words_splat(id));
    block->is_open |= chosen;
    const uint32_t bits = STATUS_ON_GROUND | STATUS_FOLLOWS_GROUND | STATUS_RESTING |
                          (piece >> PIECE_KIND_SHIFT == PIECE_FIELD ? STATUS_ON_FIELD : 0U);
    uint32_t *status = OWN(crowd, block->slot, status);
    words_store(status, words_load(status) | (chosen & bits));
}

/* ---- Heightfields ---- */

/* The cells within an agent's reach along one axis, both ends included. */
struct cell_windows {
    words first, last;
    lanes side;
    words is_inside; /* with a cell to spare, which a neighbouring field may overlap */
};

INLINE struct cell_windows find_windows(const struct field *field, uint32_t axis,
                                        const struct cell_places *places, lanes distance) {
    struct cell_windows windows = {
        .side = lanes_at_most(distance * field->per_spacing[axis], 2.0f * MAX_OPEN_SIDE)};
    windows.first = places->cell - lanes_truncate(windows.side + 1.0f - places->within);
    windows.last = places->cell + lanes_truncate(places->within + windows.side);
    const uint32_t spare = field->has_neighbours;
    windows.is_inside = ~lanes_over(windows.side, MAX_OPEN_SIDE) &
                        ~words_less(windows.first, words_splat(spare)) &
                        words_less(windows.last, words_splat(field_cells(field, axis) - spare));
    return windows;
}

/* Which of the chosen have only walkable cells within reach. Most can tell from their patch. */
INLINE words find_walkable(const struct field *field, const struct cell_places places[2],
                           const struct cell_windows windows[2], words chosen, lanes slope_cosine) {
    const words steep = lanes_truncate(254.0f * slope_cosine) + 1U;
    uint32_t patches[LANE_COUNT], walkable[LANE_COUNT];
    words_store(patches, chosen & ((places[1].cell >> PATCH_SHIFT) * field->patch_columns +
                                   (places[0].cell >> PATCH_SHIFT)));
    lanes bytes[2];
    rows_load2(rows_at(field->patch_flatness, patches, 1), bytes);
    const words sure = chosen & words_less(steep, lanes_bits(bytes[0]) & 0xffU) &
                       lanes_under(lanes_max(windows[0].side, windows[1].side), PATCH_APRON - 1);
    if (!mask_any(chosen & ~sure)) return sure;

    uint32_t firsts[2][LANE_COUNT], lasts[2][LANE_COUNT], steeps[LANE_COUNT];
    for (uint32_t axis = 0; axis < 2; axis++) {
        words_store(firsts[axis], windows[axis].first);
        words_store(lasts[axis], windows[axis].last);
    }
    words_store(steeps, steep);
    words_store(walkable, sure);
    for (uint32_t left = mask_bits(chosen & ~sure); left; left &= left - 1) {
        const uint32_t i = lowest_bit(left);
        walkable[i] = field_min_flatness(field, (uint32_t[2]){firsts[0][i], firsts[1][i]},
                                         (uint32_t[2]){lasts[0][i], lasts[1][i]}) > steeps[i];
    }
    return words_have(words_load(walkable), UINT32_MAX);
}

/* Returns which of the chosen are well within the field, whether they stand on it or not. */
INLINE words try_field(struct crowd *crowd, struct starters *block, const struct field *field, words chosen) {
    const float touch = crowd->rules.touch_distance;
    const lanes distance = block->radius + block->range + touch;
    const struct cell_places places[2] = {find_cells(crowd, block->slot, field, 0, lanes_zero()),
                                          find_cells(crowd, block->slot, field, 1, lanes_zero())};
    const struct cell_windows windows[2] = {find_windows(field, 0, &places[0], distance),
                                            find_windows(field, 1, &places[1], distance)};
    const words inside = chosen & windows[0].is_inside & windows[1].is_inside;
    if (field->is_stacked) return inside;
    chosen = find_walkable(field, places, windows, inside & words_have(block->mask, field->layer),
                           block->slope_cosine);
    const struct field_samples samples = sample_cells(crowd, block->slot, field, places, chosen);
    chosen &= lanes_under(lanes_abs(samples.height), FLUSH_SHARE * touch);

    const uint32_t index = (uint32_t)(field - crowd->scenery.level->fields);
    store_where(chosen, GROUND(crowd, block->slot, field), words_splat(index));
    if (crowd->has_events) store_ground_normal(crowd, block->slot, chosen, samples.slope);
    stand_on(crowd, block, chosen, piece_of(PIECE_FIELD, index), field->id);
    return inside;
}

/* A field that no other lies over is the only one that a place is well within. */
static const struct field *field_under(struct start_task *task, uint32_t slot) {
    enum { CAPACITY = 64 };
    const struct crowd *crowd = task->crowd;
    const struct level *level = crowd->scenery.level;
    const struct part_search search = {crowd->footprints.x[slot], crowd->footprints.y[slot], 2,
                                       crowd->extents[slot].bottom, crowd->extents[slot].top};
    uint32_t pieces[CAPACITY + GROUP_SLOTS];
    const uint32_t count =
        LANES_NAME(find_parts)(&level->field_parts, &search, pieces, CAPACITY, &task->character.body.work);
    double feet[3];
    start_of(crowd, slot, feet);
    for (uint32_t i = 0; i < count && count <= CAPACITY; i++) {
        const struct field *field = &level->fields[pieces[i] & PIECE_INDEX];
        const double u = field_coordinate(field, 0, feet, 0.0f), v = field_coordinate(field, 1, feet, 0.0f),
                     spare = field->has_neighbours;
        if (u >= spare && v >= spare && u <= field_cells(field, 0) - spare &&
            v <= field_cells(field, 1) - spare)
            return field;
    }
    return NULL;
}

INLINE void stand_on_fields(struct start_task *task, struct starters *block) {
    const struct level *level = task->crowd->scenery.level;
    words left = block->may_stand;
    for (const struct field *field = task->last_field; mask_any(left);) {
        if (field) left &= ~try_field(task->crowd, block, field, left);
        if (!mask_any(left) || level->field_count == 1) return;
        const uint32_t lane = lowest_bit(mask_bits(left));
        const struct field *tried = field;
        field = field_under(task, block->slot + lane);
        if (field == tried) field = NULL;
        if (field)
            task->last_field = field;
        else
            left &= ~words_equal(words_counting(), words_splat(lane));
    }
}

/* ---- Planes ---- */

/* Returns which agents are near a plane that they do not simply stand on. */
INLINE words meet_plane(struct crowd *crowd, struct starters *block, uint32_t index) {
    const struct plane *plane = &crowd->scenery.level->planes[index];
    float heights[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        double feet[3];
        start_of(crowd, block->slot + lane, feet);
        heights[lane] = plane_height(plane, feet);
    }
    const lanes height = lanes_load(heights);
    const lanes extent =
        words_to_lanes(block->top - block->bottom + block->reach) / crowd->rules.per_coarse_tick;
    const words near = words_have(block->mask, plane->layer) & lanes_less(height, extent);
    if (!points_up(plane->normal)) return near;
    const words stands = near & block->may_stand & ~block->is_open &
                         lanes_under(lanes_abs(height), FLUSH_SHARE * crowd->rules.touch_distance);
    stand_on(crowd, block, stands, piece_of(PIECE_PLANE, index), plane->id);
    store_ground_normal(crowd, block->slot, stands, (lanes[2]){lanes_zero(), lanes_zero()});
    return near & ~stands;
}

/* ---- Parts ---- */

INLINE words cells_of(words coarse, uint32_t shift) {
    const words negative = words_less(coarse, words_splat(0));
    return shift < 32 ? ((coarse ^ negative) >> shift) ^ negative : negative;
}

INLINE bool has_entry_near(const struct part_grid *grid, const struct part_tier *tier,
                           const struct part_search *search) {
    const int32_t column = part_cell(tier, search->x), row = part_cell(tier, search->y);
    const uint32_t *starts = &tier->starts[part_bucket(tier, column, row)];
    if (starts[1] - starts[0] > 2 * GROUP_SLOTS) return true;
    const struct cell_search in_cell = search_in_cell(search, tier, column, row);
    const struct part_entry *end = grid->entries + starts[1];
    for (const struct part_entry *first = grid->entries + starts[0]; first < end; first += LANE_COUNT)
        if (match_entries(&in_cell, first, end)) return true;
    return false;
}

/* Adds to the bits of those that may have a part near them. */
INLINE uint32_t find_near_parts(const struct part_grid *grid, const struct starters *block, uint32_t near) {
    const words beyond = words_max(block->reach - PART_APRON, words_splat(0));
    for (const struct part_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        const words column = cells_of(block->x - beyond, tier->shift),
                    row = cells_of(block->y - beyond, tier->shift);
        near |= mask_bits(~(words_equal(column, cells_of(block->x + beyond, tier->shift)) &
                            words_equal(row, cells_of(block->y + beyond, tier->shift))));
        uint32_t buckets[LANE_COUNT];
        words_store(buckets, (row * tier->row_pitch + column) & tier->bucket_mask);
        lanes starts[2];
        rows_load2(rows_at(tier->starts, buckets, sizeof(uint32_t)), starts);
        const uint32_t listed = mask_bits(~words_equal(lanes_bits(starts[0]), lanes_bits(starts[1]))) & ~near;
        if (listed == 0) continue;

        int32_t x[LANE_COUNT], y[LANE_COUNT], reach[LANE_COUNT], bottom[LANE_COUNT], top[LANE_COUNT];
        words_store(x, block->x);
        words_store(y, block->y);
        words_store(reach, block->reach);
        words_store(bottom, block->bottom);
        words_store(top, block->top);
        for (uint32_t left = listed; left; left &= left - 1) {
            const uint32_t i = lowest_bit(left);
            const struct part_search search = {x[i], y[i], reach[i], bottom[i], top[i]};
            near |= (uint32_t)has_entry_near(grid, tier, &search) << i;
        }
    }
    return near;
}

/* ---- A batch ---- */

INLINE uint32_t meet_level(struct start_task *task, struct starters *block) {
    const struct level *level = task->crowd->scenery.level;
    words near = words_splat(0);
    if (level->field_count > 0) {
        stand_on_fields(task, block);
        near = ~block->is_open;
    }
    for (uint32_t i = 0; i < level->plane_count; i++) near |= meet_plane(task->crowd, block, i);
    /* The ground of a level with neither is made of parts, so there is little to gain by looking first. */
    if (level->field_count + level->plane_count == 0) return ALL_LANES;
    return find_near_parts(&level->parts, block, mask_bits(near));
}

INLINE void start_block(struct start_task *task, uint32_t slot) {
    struct crowd *crowd = task->crowd;
    struct starters block;
    load_starters(task, slot, &block);
    lanes_store(GROUND(crowd, slot, limit), lanes_select(block.free, block.range, lanes_splat(1e18f)));
    uint32_t near = crowd->scenery.level ? meet_level(task, &block) : 0;
    if (near != ALL_LANES) near = find_near_parts(&crowd->scenery.obstacle_parts, &block, near);
    for (uint32_t left = near & mask_bits(block.free); left; left &= left - 1)
        slot_begin(crowd, slot + lowest_bit(left), block.open_grounds[lowest_bit(left)], &task->character);
}

void LANES_NAME(start_characters)(struct crowd *crowd, uint32_t batch_index) {
    struct batch *batch = &crowd->batches[batch_index];
    const struct level *level = crowd->scenery.level;
    struct start_task task;
    task.crowd = crowd;
    task.last_field = level && level->field_count == 1 ? level->fields : NULL;
    task.max_step = task.max_dip = 0.0f;
    task.max_slope = 1.0f;
    for (const struct profile_rules *profile = crowd->profiles;
         profile < crowd->profiles + crowd->profile_count; profile++) {
        task.max_step = most(task.max_step, profile->body.step_height);
        task.max_dip = most(task.max_dip, shape_dip(&(struct character_shape){
                                              .radius = 1.0f, .slope_cosine = profile->walkable_cosine}));
        task.max_slope = most(task.max_slope, least(profile->walkable_tangent, MAX_FOLLOWED_TANGENT));
    }
    character_for_frame(&task.character, crowd, &LANES_NAME(collider_kernels));
    uint32_t slot = batch_resume(batch, 1);
    for (; slot < batch->end_slot && character_work(&task.character) < SLICE_WORK; slot += LANE_COUNT)
        start_block(&task, slot);
    batch->part_count += character_work(&task.character);
    batch_pause(crowd, batch, slot);
}
