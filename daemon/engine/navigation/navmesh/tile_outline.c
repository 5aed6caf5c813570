/* Divides a tile's free floors into sheets, which have at most one floor in a column and so can be bitmaps.
 * Each sheet is covered with rectangles, largest first, since slivers would slow down rays and
 * bend routes. */
#include "daemon/engine/navigation/navmesh/tile_outline.h"

#include <string.h>

/* An edge between rectangles has one point if it is short. Otherwise it has one at each end, where routes
 * turn around corners, and more in between. The same goes for an opening in the tile's border. */
enum { SHORT_EDGE_CELLS = 4, POINT_SPACING_CELLS = 20, SHORT_OPENING_CELLS = 8 };

/* The ground stays within this fraction of the walker's height of its rectangle's plane, so storeys are
 * distinct. */
#define MAX_PLANE_ERROR 0.125

/* Marks a floor that is in the present sheet. */
enum { IN_SHEET = NO_RECTANGLE - 1 };

static const int32_t side_steps[SIDE_COUNT][2] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};

/* ---- Sheets. Coordinates here are relative to the tile. */

struct sheet {
    uint64_t rows[TILE_CELLS]; /* the cells that no rectangle covers yet */
    uint32_t floors[TILE_CELLS][TILE_CELLS];
    uint16_t cost;
};

static bool sheet_has(const struct sheet *sheet, int32_t x, int32_t y) {
    return (uint32_t)(x | y) < TILE_CELLS && sheet->rows[y] >> x & 1;
}

/* Adjacent cells of a sheet must be linked, which they might not be where a ramp winds back over itself. */
static bool fits_sheet(const struct sheet *sheet, const struct floor *floor, int32_t x, int32_t y) {
    if (!is_free(floor) || floor->rectangle != NO_RECTANGLE || floor->cost != sheet->cost ||
        (uint32_t)(x | y) >= TILE_CELLS || sheet_has(sheet, x, y))
        return false;
    for (uint32_t side = 0; side < SIDE_COUNT; side++) {
        const int32_t next_x = x + side_steps[side][0], next_y = y + side_steps[side][1];
        if (sheet_has(sheet, next_x, next_y) && sheet->floors[next_y][next_x] != floor->links[side])
            return false;
    }
    return true;
}

static void add_to_sheet(struct sheet *sheet, struct cell_grid *grid, uint32_t floor, int32_t x, int32_t y) {
    sheet->rows[y] |= UINT64_C(1) << (uint32_t)x % TILE_CELLS;
    sheet->floors[y][x] = floor;
    grid->floors[floor].rectangle = IN_SHEET;
}

static void flood_sheet(struct sheet *sheet, struct cell_grid *grid, uint32_t first, int32_t first_x,
                        int32_t first_y) {
    uint16_t stack[TILE_CELLS * TILE_CELLS];
    uint32_t count = 0;
    sheet->cost = grid->floors[first].cost;
    add_to_sheet(sheet, grid, first, first_x, first_y);
    stack[count++] = (uint16_t)(first_y * TILE_CELLS + first_x);
    while (count > 0) {
        const int32_t x = stack[--count] % TILE_CELLS, y = stack[count] / TILE_CELLS;
        const uint32_t *links = grid->floors[sheet->floors[y][x]].links;
        for (uint32_t side = 0; side < SIDE_COUNT; side++) {
            const int32_t next_x = x + side_steps[side][0], next_y = y + side_steps[side][1];
            if (!fits_sheet(sheet, &grid->floors[links[side]], next_x, next_y)) continue;
            add_to_sheet(sheet, grid, links[side], next_x, next_y);
            stack[count++] = (uint16_t)(next_y * TILE_CELLS + next_x);
        }
    }
}

/* ---- Rectangles */

static uint64_t bits_between(int32_t low, int32_t high) {
    return UINT64_MAX >> (TILE_CELLS - (high - low)) << low;
}

static bool sheet_covers(const struct sheet *sheet, struct cell_box box) {
    if (box.high[0] > TILE_CELLS || box.high[1] > TILE_CELLS) return false;
    const uint64_t bits = bits_between(box.low[0], box.high[0]);
    for (int32_t y = box.low[1]; y < box.high[1]; y++)
        if ((sheet->rows[y] & bits) != bits) return false;
    return true;
}

/* Finds the first uncovered square whose low row is at least square->low[1]. The width is a power of two. */
static bool find_square(const struct sheet *sheet, int32_t width, struct cell_box *square) {
    for (int32_t y = square->low[1]; y + width <= TILE_CELLS; y++) {
        uint64_t bits = sheet->rows[y];
        for (int32_t i = 1; i < width && bits; i++) bits &= sheet->rows[y + i];
        for (int32_t shift = 1; shift < width; shift *= 2) bits &= bits >> shift;
        if (!bits) continue;
        const int32_t x = __builtin_ctzll(bits);
        *square = (struct cell_box){{x, y}, {x + width, y + width}};
        return true;
    }
    return false;
}

static struct cell_box grow_square(const struct sheet *sheet, struct cell_box box) {
    for (bool can_grow[2] = {true, true}; can_grow[0] || can_grow[1];)
        for (uint32_t axis = 0; axis < 2; axis++) {
            struct cell_box strip = box;
            strip.low[axis] = strip.high[axis]++;
            can_grow[axis] = can_grow[axis] && sheet_covers(sheet, strip);
            box.high[axis] += can_grow[axis];
        }
    return box;
}

/* Takes the plane's gradient from the corners. Returns the ground's greatest distance from the plane. */
static double fit_plane(struct rectangle *rectangle, const struct sheet *sheet, const struct floor *floors) {
    const struct cell_box box = rectangle->box;
    double corners[2][2], low = INFINITY, high = -INFINITY;
    for (uint32_t i = 0; i < 4; i++)
        corners[i / 2][i % 2] =
            floors[sheet->floors[i / 2 ? box.high[1] - 1 : box.low[1]][i % 2 ? box.high[0] - 1 : box.low[0]]]
                .height;
    rectangle->height = 0.0;
    rectangle->gradient[0] = (float)((corners[0][1] - corners[0][0] + corners[1][1] - corners[1][0]) /
                                     dmax(2.0 * (box.high[0] - box.low[0] - 1), 1.0));
    rectangle->gradient[1] = (float)((corners[1][0] - corners[0][0] + corners[1][1] - corners[0][1]) /
                                     dmax(2.0 * (box.high[1] - box.low[1] - 1), 1.0));
    FOR_EACH_CELL (x, y, box) {
        const double above =
            floors[sheet->floors[y][x]].height - rectangle_height(rectangle, x + 0.5, y + 0.5);
        low = dmin(low, above);
        high = dmax(high, above);
    }
    rectangle->height = 0.5 * (low + high);
    return 0.5 * (high - low);
}

/* Covers the box, or as much of it as is flat enough. */
static void add_rectangle(struct tile_outline *outline, struct cell_grid *grid, struct sheet *sheet,
                          struct cell_box box) {
    struct rectangle rectangle = {.box = box, .cost = sheet->cost};
    double error;
    while ((error = fit_plane(&rectangle, sheet, grid->floors)) > MAX_PLANE_ERROR * grid->walker->height) {
        const uint32_t axis = box.high[1] - box.low[1] > box.high[0] - box.low[0];
        box.high[axis] -= (box.high[axis] - box.low[axis]) / 2;
        rectangle.box = box;
    }
    rectangle.plane_error = (uint8_t)dmin(16.0 * error + 0.9, UINT8_MAX);
    for (int32_t y = box.low[1]; y < box.high[1]; y++)
        sheet->rows[y] &= ~bits_between(box.low[0], box.high[0]);
    outline->overflows |= outline->rectangle_count == outline->rectangle_capacity;
    if (outline->overflows) return;
    FOR_EACH_CELL (x, y, box)
        grid->floors[sheet->floors[y][x]].rectangle = (uint16_t)outline->rectangle_count;
    for (uint32_t axis = 0; axis < 2; axis++) {
        rectangle.box.low[axis] += outline->box.low[axis];
        rectangle.box.high[axis] += outline->box.low[axis];
    }
    outline->rectangles[outline->rectangle_count++] = rectangle;
}

/* Leaves the sheet empty. */
static void cover_sheet(struct tile_outline *outline, struct cell_grid *grid, struct sheet *sheet) {
    for (int32_t width = TILE_CELLS; width > 0; width /= 2)
        for (struct cell_box square = {{0}, {0}}; find_square(sheet, width, &square);)
            add_rectangle(outline, grid, sheet, grow_square(sheet, square));
}

/* ---- Points */

/* A straight run of links across one side of a row or column of cells. */
struct edge {
    enum side side;
    int32_t cell[2]; /* the first, on the near side */
    int32_t length;
    uint32_t floors[TILE_CELLS];
};

static void add_point(struct tile_outline *outline, struct outline_point point) {
    outline->overflows |= outline->point_count == outline->point_capacity;
    if (!outline->overflows) outline->points[outline->point_count++] = point;
}

/* Returns the middle of one side of a cell. */
static dvec3 side_middle(enum side side, int32_t x, int32_t y, double height) {
    return (dvec3){x + 0.5 + 0.5 * side_steps[side][0], y + 0.5 + 0.5 * side_steps[side][1], height};
}

static void add_edge_point(struct tile_outline *outline, const struct cell_grid *grid,
                           const struct edge *edge, int32_t along, bool is_node) {
    const struct floor *near = &grid->floors[edge->floors[along]],
                       *far = &grid->floors[near->links[edge->side]];
    const bool runs_along_x = edge->side & 1;
    const dvec3 position =
        side_middle(edge->side, edge->cell[0] + (runs_along_x ? along : 0),
                    edge->cell[1] + (runs_along_x ? 0 : along), 0.5 * (near->height + far->height));
    add_point(outline, (struct outline_point){
                           {position, {near->rectangle, is_node ? near->rectangle : far->rectangle}},
                           is_node ? (uint8_t)edge->side : NOT_A_NODE});
}

static void add_inner_points(struct tile_outline *outline, const struct cell_grid *grid,
                             const struct edge *edge) {
    const int32_t last = edge->length - 1, gaps = last / POINT_SPACING_CELLS + 1;
    if (edge->length <= SHORT_EDGE_CELLS)
        add_edge_point(outline, grid, edge, last / 2, false);
    else
        for (int32_t i = 0; i <= gaps; i++) add_edge_point(outline, grid, edge, last * i / gaps, false);
}

/* The tile on the other side finds the same opening, and puts its nodes in the same places. Nodes a third of
 * the way along a side also coincide with those of larger and smaller open tiles. */
static void add_nodes(struct tile_outline *outline, const struct cell_grid *grid, const struct edge *edge) {
    const int32_t first = edge->cell[!(edge->side & 1)] & (TILE_CELLS - 1), last = edge->length - 1;
    if (edge->length <= SHORT_OPENING_CELLS) {
        add_edge_point(outline, grid, edge, last / 2, true);
        return;
    }
    if (first > 0) add_edge_point(outline, grid, edge, 0, true);
    if (first + last < TILE_CELLS - 1) add_edge_point(outline, grid, edge, last, true);
    for (int32_t third = 1; third <= 2; third++) {
        const int32_t along = third * TILE_CELLS / 3 - first;
        if (along > SHORT_OPENING_CELLS && along < last - SHORT_OPENING_CELLS)
            add_edge_point(outline, grid, edge, along, true);
    }
}

/* Whether the link from `next` continues the edge of the link from `floor`. */
static bool continues_edge(const struct cell_grid *grid, const struct floor *floor, const struct floor *next,
                           enum side side, bool is_border) {
    const uint32_t along = !(side & 1);
    const struct floor *far = &grid->floors[floor->links[side]], *next_far = &grid->floors[next->links[side]];
    if (!is_free(floor) || !is_free(next) || !is_free(far) || !is_free(next_far) ||
        far->links[along] != next->links[side])
        return false;
    return is_border ? floor->cost == next->cost && far->cost == next_far->cost
                     : floor->rectangle == next->rectangle && far->rectangle == next_far->rectangle;
}

/* Adds the points of the edge that starts at this floor, if one does. */
static void try_edge(struct tile_outline *outline, const struct cell_grid *grid, const struct floor *floor,
                     const int32_t cell[2], enum side side) {
    const uint32_t along = !(side & 1);
    const struct floor *far = &grid->floors[floor->links[side]];
    const bool is_border =
        !box_has_cell(&outline->box, cell[0] + side_steps[side][0], cell[1] + side_steps[side][1]);
    outline->rectangles[floor->rectangle].is_by_ledge |= (far->flags & FLOOR_NEAR_LEDGE) != 0;
    if (!is_free(far) || (!is_border && (side >= SIDE_WEST || far->rectangle == floor->rectangle))) return;
    if (cell[along] > outline->box.low[along] &&
        continues_edge(grid, &grid->floors[floor->links[along + SIDE_WEST]], floor, side, is_border))
        return;
    struct edge edge = {side, {cell[0], cell[1]}, 1, {(uint32_t)(floor - grid->floors)}};
    for (; cell[along] + edge.length < outline->box.high[along] &&
           continues_edge(grid, floor, &grid->floors[floor->links[along]], side, is_border);
         edge.length++) {
        edge.floors[edge.length] = floor->links[along];
        floor = &grid->floors[floor->links[along]];
    }
    (is_border ? add_nodes : add_inner_points)(outline, grid, &edge);
}

/* Only a floor at the rim of its rectangle can start an edge. */
static bool is_at_rim(const struct rectangle *rectangle, int32_t x, int32_t y) {
    const struct cell_box inside = box_widened(&rectangle->box, -1);
    return !box_has_cell(&inside, x, y);
}

void outline_cells(struct tile_outline *outline, struct cell_grid *grid) {
    struct sheet sheet;
    memset(sheet.rows, 0, sizeof sheet.rows);
    FOR_EACH_CELL (x, y, outline->box)
        FOR_EACH_FLOOR (floor, grid, x, y) {
            if (floor->rectangle != NO_RECTANGLE || !is_free(floor)) continue;
            flood_sheet(&sheet, grid, (uint32_t)(floor - grid->floors), x - outline->box.low[0],
                        y - outline->box.low[1]);
            cover_sheet(outline, grid, &sheet);
            if (outline->overflows) return;
        }
    FOR_EACH_CELL (x, y, outline->box)
        FOR_EACH_FLOOR (floor, grid, x, y) {
            if (!is_free(floor) || !is_at_rim(&outline->rectangles[floor->rectangle], x, y)) continue;
            for (enum side side = 0; side < SIDE_COUNT; side++)
                try_edge(outline, grid, floor, (int32_t[2]){x, y}, side);
        }
}

void outline_open_ground(struct tile_outline *outline, const struct walker_class *walker,
                         const struct open_ground *ground) {
    if (ground->is_empty) return;
    const struct cell_box box = outline->box;
    const int32_t width = box.high[0] - box.low[0];
    const double height = open_ground_height(walker, ground, box.low[0], box.low[1]);
    outline->rectangles[outline->rectangle_count++] = (struct rectangle){
        .box = box,
        .height = height,
        .cost = ground->cost,
        .gradient = {
            (float)((open_ground_height(walker, ground, box.high[0], box.low[1]) - height) / width),
            (float)((open_ground_height(walker, ground, box.low[0], box.high[1]) - height) / width)}};
    for (enum side side = 0; side < SIDE_COUNT; side++)
        for (int32_t third = 1; third <= 2; third++) {
            const int32_t along = third * width / 3, across = side < SIDE_WEST ? width - 1 : 0;
            dvec3 position = side_middle(side, box.low[0] + (side & 1 ? along : across),
                                         box.low[1] + (side & 1 ? across : along), 0.0);
            position.z = open_ground_height(walker, ground, position.x, position.y);
            add_point(outline, (struct outline_point){{position, {0, 0}}, (uint8_t)side});
        }
}
