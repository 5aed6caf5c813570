/* Keeps the cells of agents that stand on open terrain. */
#include "daemon/physics/ground/slot_walker.h"
#include "daemon/physics/ground/terrain.h"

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
    const int32_t columns = cells_crossed(cells->place[0][i] + x * cells->per_spacing[0][i]);
    const int32_t rows = cells_crossed(cells->place[1][i] + y * cells->per_spacing[1][i]);
    if ((columns | rows) == 0) return;
    const struct field *field = &crowd->scenery.level->fields[group->field[i]];
    const uint32_t corner = group->corner[i] + (uint32_t)rows * field->columns + (uint32_t)columns;
    cells->place[0][i] -= (float)columns;
    cells->place[1][i] -= (float)rows;
    cells->height[i] += field->heights[corner] - field->heights[group->corner[i]];
    load_rises(group, i, field, corner);
}

bool terrain_is_gentle(const struct field *field, const uint32_t first[2], const uint32_t last[2],
                       uint32_t steep_flatness) {
    for (uint32_t row = first[1]; row <= last[1]; row++)
        for (uint32_t column = first[0]; column <= last[0]; column++)
            if (field->flatness[(size_t)row * (field->columns - 1) + column] <= steep_flatness) return false;
    return true;
}
