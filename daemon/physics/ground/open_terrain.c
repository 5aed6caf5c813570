/* Keeps the cells of agents that stand on open terrain. */
#include "daemon/physics/ground/slot_walker.h"
#include "daemon/physics/ground/terrain.h"
#include "shm/level_ranges.h"

#define MOST_OPEN_SIDE 8.0f /* in cells, from the agent */

INLINE void load_rises(struct footing_group *group, uint32_t i, const struct field *field, uint32_t corner) {
    const float *near = &field->heights[corner], *far = near + field->columns;
    group->corner[i] = corner;
    group->cells.rises[0][i] = near[1] - near[0];
    group->cells.rises[1][i] = far[0] - near[0];
    group->cells.rises[2][i] = far[1] - near[0];
}

/* Rounds down, without libm. */
INLINE int32_t cells_crossed(float place) {
    return (int32_t)place - (place < 0.0f && (float)(int32_t)place != place);
}

void footing_enter_cell(struct crowd *crowd, uint32_t slot, float x, float y) {
    struct footing_group *group = &crowd->footing_groups[slot / GROUP_SLOTS];
    struct terrain_cells *cells = &group->cells;
    const uint32_t i = slot % GROUP_SLOTS;
    const struct field *field = &crowd->scenery.level->fields[group->field[i]];
    const int32_t columns = cells_crossed(cells->place[0][i] + x * cells->per_spacing[0][i]);
    const int32_t rows = cells_crossed(cells->place[1][i] + y * cells->per_spacing[1][i]);
    const uint32_t corner = group->corner[i] + (uint32_t)rows * field->columns + (uint32_t)columns;
    cells->place[0][i] -= (float)columns;
    cells->place[1][i] -= (float)rows;
    cells->height[i] += field->heights[corner] - field->heights[group->corner[i]];
    load_rises(group, i, field, corner);
}

/* A cell, and a place within it. */
struct cell_place {
    int32_t column, row;
    float across, along;
};

/* Whether every cell within the distance of the place is in the field, and flatter than the bound. */
INLINE bool is_open(const struct field *field, struct cell_place place, float distance,
                    uint32_t steep_flatness) {
    const float side_x = distance * field->per_spacing[0], side_y = distance * field->per_spacing[1];
    if (most(side_x, side_y) > MOST_OPEN_SIDE) return false;
    const int32_t columns = (int32_t)field->columns - 1;
    const int32_t left = place.column - (int32_t)(side_x + 1.0f - place.across),
                  right = place.column + (int32_t)(place.across + side_x);
    const int32_t near = place.row - (int32_t)(side_y + 1.0f - place.along),
                  far = place.row + (int32_t)(place.along + side_y);
    if ((left | near) < 0 || right >= columns || far >= (int32_t)field->rows - 1) return false;

    const uint8_t *first = &field->flatness[near * columns], *last = &field->flatness[far * columns];
    if (right - left <= 2 && far - near <= 2) {
        /* The usual case, without loops whose lengths no branch predictor could learn. */
        const uint8_t *const rows[3] = {first, &field->flatness[place.row * columns], last};
        uint32_t margins = 0; /* one that is negative wraps */
#pragma GCC unroll 3
        for (uint32_t i = 0; i < 3; i++)
            margins |= (rows[i][left] - steep_flatness - 1) | (rows[i][place.column] - steep_flatness - 1) |
                       (rows[i][right] - steep_flatness - 1);
        return margins <= UINT8_MAX;
    }
    for (const uint8_t *row = first; row <= last; row += columns)
        for (int32_t column = left; column <= right; column++)
            if (row[column] <= steep_flatness) return false;
    return true;
}

bool try_open_terrain(struct crowd *crowd, uint32_t slot, uint32_t field_index) {
    const struct rules *rules = &crowd->rules;
    const struct field *field = &crowd->scenery.level->fields[field_index];
    const struct profile_rules *profile = &crowd->profiles[crowd->slots.natures[slot].traits & TRAIT_PROFILE];
    double feet[3];
    start_of(crowd, slot, feet);
    if ((*START(crowd, slot, flags_and_carry) & (JOSTLE_AGENT_FLYING | JOSTLE_AGENT_OWN_FLOOR)) ||
        !(field->layer & profile->body.mask) || profile->motion.fall_speed <= 0.0f ||
        crowd->slots.up[0][slot].vz > rules->takeoff_speed)
        return false;
    const double u = (feet[0] - field->origin[0]) * (double)field->per_spacing[0];
    const double v = (feet[1] - field->origin[1]) * (double)field->per_spacing[1];
    if (!(u >= 0.0 && v >= 0.0 && u < MAX_FIELD_SIDE && v < MAX_FIELD_SIDE)) return false;
    const struct cell_place place = {(int32_t)u, (int32_t)v, (float)(u - (int32_t)u),
                                     (float)(v - (int32_t)v)};
    struct footing_group *group = &crowd->footing_groups[slot / GROUP_SLOTS];
    const uint32_t i = slot % GROUP_SLOTS;
    const float distance = *START(crowd, slot, radius) + group->range[i] + rules->touch_distance;
    if (!is_open(field, place, distance, terrain_steep_flatness(profile->surface.slope_cosine))) return false;

    const uint32_t corner = (uint32_t)place.row * field->columns + (uint32_t)place.column;
    group->cells.place[0][i] = place.across;
    group->cells.place[1][i] = place.along;
    group->cells.per_spacing[0][i] = field->per_spacing[0];
    group->cells.per_spacing[1][i] = field->per_spacing[1];
    group->cells.height[i] =
        (float)(field->origin[2] - feet[2] + (double)field->heights[corner]);
    load_rises(group, i, field, corner);
    if (fabsf(cell_height(&group->cells, i, place.across, place.along)) >= rules->touch_distance)
        return false;

    group->field[i] = (uint16_t)field_index;
    group->ground_id[i] = field->id;
    *OWN(crowd, slot, status) |= STATUS_OPEN_TERRAIN | STATUS_ON_GROUND;
    return true;
}
