/* Which parts are near an agent. */
#include "daemon/physics/crowd.h"
#include "daemon/physics/ground/terrain.h"
#include "daemon/physics/ground/walker.h"

enum { MOST_CELLS = 16384 };

struct bounds range_bounds(const struct walker *walker, const struct range *range) {
    const struct rules *rules = walker->rules;
    const float side = range->across + walker->radius + rules->touch_distance,
                up = range->up + rules->touch_distance;
    const vec3 centre = range->centre;
    const float low[3] = {centre.x - side, centre.y - side, centre.z - up};
    const float high[3] = {centre.x + side, centre.y + side,
                           centre.z + up + walker->spine + 2.0f * walker->radius};
    struct bounds bounds;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const int32_t origin = to_coarse(to_ticks(rules, walker->origin[axis]));
        bounds.low[axis] = origin + (int32_t)(low[axis] * rules->per_coarse_tick) - 2;
        bounds.high[axis] = origin + (int32_t)(high[axis] * rules->per_coarse_tick) + 2;
    }
    return bounds;
}

struct listing {
    const struct walker *walker;
    const struct range *range;
    struct part_list list;
    uint32_t count;
};

static void add_part(struct listing *listing, struct part_ref ref, struct fence fence) {
    const struct part_list *to = &listing->list;
    if (listing->count < to->room) {
        to->refs[listing->count] = ref;
        if (to->fences) to->fences[listing->count] = fence;
    }
    listing->count += listing->count <= to->room;
}

/* Whether a spine with this gap comes within the distance, when lifted or lowered by up to so much. */
static bool is_near_when_lifted(const struct part *part, struct spine spine, const struct gap *gap,
                                float lift, float distance) {
    /* The part lies behind a plane, which lifting brings only so much nearer. That settles it for a wall. */
    if (gap->distance - fabsf(gap->normal.z) * lift > distance) return false;
    spine.base.z -= lift;
    spine.length += 2.0f * lift;
    return part_gap(part, spine).distance <= distance;
}

static void list_if_in_range(struct listing *listing, struct part_ref ref) {
    const struct walker *walker = listing->walker;
    const struct range *range = listing->range;
    struct part part;
    part_from_ref(&part, walker->scenery, ref, walker->origin);
    const struct spine spine = spine_at(walker, range->centre);
    const float distance = walker->radius + range->across + walker->rules->touch_distance +
                           part_top_speed(&part) * walker->rules->dt;
    if (part_is_beyond(&part, spine, distance, range->up)) return;
    const struct gap gap = part_gap(&part, spine);
    if (gap.distance <= distance || is_near_when_lifted(&part, spine, &gap, range->up, distance))
        add_part(listing, ref, (struct fence){gap.normal, gap.distance - walker->radius});
}

/* An agent that is put inside a field with no caves belongs on top. */
static bool is_over_field(const struct walker *walker, const struct field *field, vec3 feet) {
    const struct terrain_sample sample = terrain_at(field, walker->origin, feet.x, feet.y);
    if (!sample.solid) return feet.z + walker->step >= sample.height;
    return !field->has_caves || feet.z + walker->radius + 0.5f * walker->spine >= sample.height;
}

static float cell_top(const struct field *field, uint32_t column, uint32_t row) {
    const float *near = &field->heights[(size_t)row * field->columns + column], *far = near + field->columns;
    return most(most(near[0], near[1]), most(far[0], far[1]));
}

static float cell_bottom(const struct field *field, uint32_t column, uint32_t row) {
    const float *near = &field->heights[(size_t)row * field->columns + column], *far = near + field->columns;
    return least(least(near[0], near[1]), least(far[0], far[1]));
}

/* Whether a gentle cell tops a steep one that is no higher than a step, so that an agent may climb onto its
 * edge. */
static bool is_tread(const struct field *field, uint32_t column, uint32_t row, uint32_t steepest,
                     float step) {
    const uint32_t columns = field->columns - 1;
    const uint32_t beside[4][2] = {
        {column - 1, row}, {column + 1, row}, {column, row - 1}, {column, row + 1}};
    for (uint32_t i = 0; i < 4; i++) {
        const uint32_t x = beside[i][0], y = beside[i][1];
        if (x >= columns || y >= field->rows - 1) continue;
        const uint8_t flatness = field->flatness[(size_t)y * columns + x];
        if (flatness == 0 || flatness > steepest) continue;
        const float top = cell_top(field, x, y), bottom = cell_bottom(field, x, y);
        if (top - bottom <= step && cell_bottom(field, column, row) > 0.5f * (top + bottom)) return true;
    }
    return false;
}

/* From above, a field is a floor, and only its steep cells and their treads act on the capsule. From below,
 * all of it is. */
static void list_field(struct listing *listing, uint32_t piece) {
    const struct walker *walker = listing->walker;
    const struct field *field = &walker->scenery->level->fields[piece & PIECE_INDEX];
    const vec3 centre = listing->range->centre;
    const bool over = is_over_field(walker, field, centre);
    if (over) add_part(listing, (struct part_ref){piece, WHOLE_FIELD}, no_fence(walker));

    const float side = listing->range->across + walker->radius, places[2] = {centre.x, centre.y};
    const uint32_t cells[2] = {field->columns - 1, field->rows - 1};
    uint32_t first[2], last[2];
    for (uint32_t axis = 0; axis < 2; axis++) {
        first[axis] =
            terrain_cell(terrain_coordinate(field, axis, walker->origin, places[axis] - side), cells[axis]);
        last[axis] =
            terrain_cell(terrain_coordinate(field, axis, walker->origin, places[axis] + side), cells[axis]);
    }
    if ((uint64_t)(last[0] - first[0] + 1) * (last[1] - first[1] + 1) > MOST_CELLS) {
        if (!over)
            listing->count = listing->list.room + 1; /* from above, the floor still holds so large an agent */
        return;
    }
    const uint32_t steepest =
        over ? terrain_steep_flatness(walker->profile->surface.slope_cosine) : UINT8_MAX;
    for (uint32_t row = first[1]; row <= last[1]; row++) {
        for (uint32_t cell = row * cells[0] + first[0]; cell <= row * cells[0] + last[0]; cell++) {
            if (field->flatness[cell] == 0) continue;
            if (field->flatness[cell] > steepest &&
                !is_tread(field, cell - row * cells[0], row, steepest, walker->step))
                continue;
            list_if_in_range(listing, (struct part_ref){piece, 2 * cell});
            list_if_in_range(listing, (struct part_ref){piece, 2 * cell + 1});
        }
    }
}

uint32_t parts_among(const struct walker *walker, const struct range *range, const struct found_piece *pieces,
                     uint32_t piece_count, struct part_list list) {
    const struct bounds box = range_bounds(walker, range);
    struct listing listing = {walker, range, list, 0};
    for (const struct found_piece *found = pieces; found < pieces + piece_count; found++) {
        if (!(bounds_overlap(&found->bounds, &box) && (found->layer & walker->profile->body.mask))) continue;
        if (found->piece >> PIECE_KIND_SHIFT == PIECE_FIELD)
            list_field(&listing, found->piece);
        else
            list_if_in_range(&listing, (struct part_ref){found->piece, 0});
        if (listing.count > list.room) break;
    }
    return listing.count;
}

uint32_t parts_near(const struct walker *walker, const struct range *range, struct part_list list) {
    struct found_piece pieces[2 * MOST_PARTS];
    const struct bounds box = range_bounds(walker, range);
    const uint32_t count = scenery_find(walker->scenery, walker->rules, &box, walker->profile->body.mask,
                                        pieces, 2 * MOST_PARTS);
    return count > 2 * MOST_PARTS ? list.room + 1 : parts_among(walker, range, pieces, count, list);
}
