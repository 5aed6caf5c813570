/* Rasterizes the floors, links them, and then flags those that are near walls
 * and ledges. */
#include "daemon/engine/navigation/navmesh/cell_grid_build.h"

#include <string.h>

#include "daemon/engine/navigation/navmesh/part_lookup.h"
#include "daemon/engine/navigation/navmesh/rasterize.h"

/* In tests of a cell against a part. It bounds the time that one tile can take, to about a tenth of
 * a second. */
enum { MAX_WORK = 1 << 23 };

/* How far a smooth surface may be from what its two samples' gradients predict. */
#define SMOOTH_TOLERANCE 0.3

/* The floors are connected if a smooth surface joins them, or one step does. */
static bool can_step(const struct walker_class *walker, const struct floor *from, const struct floor *to,
                     uint32_t axis) {
    const double rise = to->height - from->height, first = from->gradient[axis], second = to->gradient[axis];
    return fabs(rise - 0.5 * (first + second)) <=
           dmax(walker->step * 1.003, 0.5 * fabs(first - second) + SMOOTH_TOLERANCE);
}

/* Links the floors of a column to those of the next one along an axis. Returns whether any link rises or
 * falls. */
static bool link_column(struct cell_grid *grid, int32_t x, int32_t y, uint32_t axis) {
    bool is_uneven = false;
    uint32_t first = grid->tops[column_at(grid, x, y)],
             second = grid->tops[column_at(grid, x + (axis == 0), y + (axis == 1))];
    while (first != NO_FLOOR_INDEX && second != NO_FLOOR_INDEX) {
        struct floor *from = &grid->floors[first], *to = &grid->floors[second];
        const bool is_linked = can_step(grid->walker, from, to, axis);
        if (is_linked) {
            from->links[axis] = second;
            to->links[axis + SIDE_WEST] = first;
            is_uneven |= from->height != to->height;
        }
        if (is_linked || from->height > to->height) first = from->below;
        if (is_linked || from->height <= to->height) second = to->below;
    }
    return is_uneven;
}

static bool link_floors(struct cell_grid *grid) {
    bool is_uneven = false;
    FOR_EACH_CELL (x, y, grid->box) {
        if (x + 1 < grid->box.high[0]) is_uneven |= link_column(grid, x, y, 0);
        if (y + 1 < grid->box.high[1]) is_uneven |= link_column(grid, x, y, 1);
    }
    return is_uneven;
}

/* One pass of a separable maximum filter over the links. */
static float highest_along(const struct cell_grid *grid, const struct floor *floor, uint32_t axis) {
    double highest = floor->height + (double)floor->rise;
    for (uint32_t side = axis; side < SIDE_COUNT; side += 2) {
        uint32_t at = floor->links[side];
        for (int32_t i = 0; i < grid->walker->radius_cells && at != NO_FLOOR_INDEX; i++) {
            const struct floor *other = &grid->floors[at];
            highest = dmax(highest, other->height + (axis == 0 ? 0.0 : (double)other->rise_along_x));
            at = other->links[side];
        }
    }
    return (float)(highest - floor->height);
}

static void find_rises(struct cell_grid *grid) {
    struct floor *end = grid->floors + grid->floor_count;
    for (struct floor *floor = grid->floors + 1; floor < end; floor++)
        floor->rise = floor->rise_along_x = highest_along(grid, floor, 0);
    for (struct floor *floor = grid->floors + 1; floor < end; floor++)
        floor->rise = highest_along(grid, floor, 1);
}

static void flag_around(struct cell_grid *grid, int32_t centre_x, int32_t centre_y, double height,
                        double margin, uint8_t flag) {
    const struct walker_class *walker = grid->walker;
    const double max_rise = walker->step + margin * (double)walker->profile.slope_tangent;
    const struct cell_box near =
        box_widened(&(struct cell_box){{centre_x, centre_y}, {centre_x + 1, centre_y + 1}}, (int32_t)margin);
    FOR_EACH_CELL (x, y, near) {
        if (!box_has_cell(&grid->box, x, y) ||
            (x - centre_x) * (x - centre_x) + (y - centre_y) * (y - centre_y) > margin * margin)
            continue;
        FOR_EACH_FLOOR (floor, grid, x, y)
            if (fabs(floor->height - height) <= max_rise) floor->flags |= flag;
    }
}

/* A floor that lacks a link is at a ledge or at the foot of a slope, unless a wall explains it. */
static void flag_margins(struct cell_grid *grid) {
    const double radius = grid->walker->radius;
    const struct cell_box inner = box_widened(&grid->box, -1);
    FOR_EACH_CELL (x, y, inner)
        FOR_EACH_FLOOR (floor, grid, x, y) {
            const uint32_t *links = floor->links;
            if (!(links[0] && links[1] && links[2] && links[3]) && !(floor->flags & FLOOR_IN_WALL))
                flag_around(grid, x, y, floor->height, 0.5 * radius, FLOOR_NEAR_LEDGE);
            if (floor->flags & FLOOR_IN_LOW_WALL)
                flag_around(grid, x, y, floor->height, radius - 0.5, FLOOR_NEAR_WALL);
        }
}

bool cell_grid_build(struct cell_grid *grid, const struct cell_box *square) {
    const struct walker_class *walker = grid->walker;
    grid->box = box_widened(square, 2 * walker->radius_cells + 1);
    grid->width = grid->box.high[0] - grid->box.low[0];
    grid->work_left = MAX_WORK;
    grid->part_count = find_parts_over(walker, grid->geometry, grid->params,
                                       box_widened(square, walker->margin), grid->parts, grid->part_capacity);
    grid->overflows = grid->part_count > grid->part_capacity;
    if (grid->overflows) return false;

    memset(grid->tops, 0, (size_t)grid->width * (size_t)grid->width * sizeof *grid->tops);
    grid->floors[NO_FLOOR_INDEX] = (struct floor){.flags = FLOOR_NEAR_WALL, .rectangle = NO_RECTANGLE};
    grid->floor_count = 1;
    rasterize_floors(grid);
    if (grid->overflows) return false;
    if (link_floors(grid)) find_rises(grid);
    rasterize_walls(grid);
    flag_margins(grid);
    return grid->work_left >= 0;
}
