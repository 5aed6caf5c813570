/* Keeps the cells of agents that stand on open terrain. */
#include "daemon/physics/ground/slot_walker.h"
#include "daemon/physics/ground/terrain.h"

enum { MOST_OPEN_CELLS = 256 };

INLINE void load_rises(struct footing_group *group, uint32_t i, const struct field *field, uint32_t corner) {
    const float *near = &field->heights[corner], *far = near + field->columns;
    group->corner[i] = corner;
    group->cells.rises[0][i] = near[1] - near[0];
    group->cells.rises[1][i] = far[0] - near[0];
    group->cells.rises[2][i] = far[1] - near[0];
}

/* The start is the slot's, in cells from the field's first sample. */
INLINE void enter_first_cell(struct crowd *crowd, uint32_t slot, const struct field *field,
                             const double start[2], double start_z) {
    const int32_t column = (int32_t)start[0], row = (int32_t)start[1];
    const uint32_t corner = (uint32_t)row * field->columns + (uint32_t)column, i = slot % GROUP_SLOTS;
    struct footing_group *group = &crowd->footing_groups[slot / GROUP_SLOTS];
    group->cells.place[0][i] = (float)(start[0] - column);
    group->cells.place[1][i] = (float)(start[1] - row);
    group->cells.per_spacing[0][i] = field->per_spacing[0];
    group->cells.per_spacing[1][i] = field->per_spacing[1];
    group->cells.height[i] = (float)(field->origin[2] - start_z + (double)field->heights[corner]);
    load_rises(group, i, field, corner);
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

/* Whether every cell within the distance of the start is in the field, and flatter than the bound. */
INLINE bool is_open(const struct field *field, const double start[2], float distance,
                    uint32_t steep_flatness) {
    const double side_x = (double)(distance * field->per_spacing[0]),
                 side_y = (double)(distance * field->per_spacing[1]);
    const uint32_t columns = field->columns - 1;
    if (!(start[0] > side_x && start[1] > side_y && start[0] + side_x < columns &&
          start[1] + side_y < field->rows - 1))
        return false;
    const uint32_t left = (uint32_t)(start[0] - side_x), right = (uint32_t)(start[0] + side_x);
    const uint32_t near = (uint32_t)(start[1] - side_y), far = (uint32_t)(start[1] + side_y);
    if ((uint64_t)(right - left + 1) * (far - near + 1) > MOST_OPEN_CELLS) return false;
    if (right - left <= 1 && far - near <= 1) {
        /* The usual case, without loops whose lengths no branch predictor could learn. */
        const uint8_t *first = &field->flatness[(size_t)near * columns],
                      *last = &field->flatness[(size_t)far * columns];
        return (first[left] > steep_flatness) & (first[right] > steep_flatness) &
               (last[left] > steep_flatness) & (last[right] > steep_flatness);
    }
    for (uint32_t row = near; row <= far; row++)
        for (uint32_t column = left; column <= right; column++)
            if (field->flatness[(size_t)row * columns + column] <= steep_flatness) return false;
    return true;
}

bool try_open_terrain(struct crowd *crowd, uint32_t slot, uint32_t field_index) {
    const struct rules *rules = &crowd->rules;
    const struct field *field = &crowd->scenery.level->fields[field_index];
    const jostle_agent *agent = &crowd->staged[crowd->members[slot].index].agent;
    const struct profile_rules *profile = &crowd->profiles[agent->profile];
    if ((agent->flags & (JOSTLE_AGENT_FLYING | JOSTLE_AGENT_OWN_FLOOR)) ||
        !(field->layer & profile->body.mask) || profile->motion.fall_speed <= 0.0f ||
        crowd->slots[slot].up[0].vz > rules->takeoff_speed)
        return false;
    double origin[3];
    origin_of(crowd, slot, origin);
    const double start[2] = {terrain_coordinate(field, 0, origin, 0.0f),
                             terrain_coordinate(field, 1, origin, 0.0f)};
    const float distance = agent->radius + *FOOTING(crowd, slot, range) + rules->touch_distance;
    if (!is_open(field, start, distance, terrain_steep_flatness(profile->surface.slope_cosine))) return false;
    enter_first_cell(crowd, slot, field, start, origin[2]);
    if (fabsf(open_terrain_height(crowd, slot, 0.0f, 0.0f)) >= rules->touch_distance) return false;

    *FOOTING(crowd, slot, field) = (uint16_t)field_index;
    *FOOTING(crowd, slot, ground_id) = field->id;
    *OWN(crowd, slot, status) |= STATUS_OPEN_TERRAIN | STATUS_ON_GROUND;
    return true;
}
