/* Builds and patches a heightfield's tree (see heightfield.h), and marks two-sided heightfields. */
#include "daemon/engine/physics/geometry/heightfield.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/engine/physics/geometry/bvh.h"

static const struct height_range empty_range = {INFINITY, -INFINITY};

/* ---- What is derived from the heights ---- */

static uint8_t flatness_of(const struct heightfield *field, const struct field_tile *tile, uint32_t x,
                           uint32_t y) {
    const float *south = &tile->heights[y][x], *north = &tile->heights[y + 1][x];
    const double per_x = 1.0 / (double)field->spacing[0], per_y = 1.0 / (double)field->spacing[1];
    const double south_x = ((double)south[1] - south[0]) * per_x,
                 east_y = ((double)north[1] - south[1]) * per_y;
    const double north_x = ((double)north[1] - north[0]) * per_x,
                 west_y = ((double)north[0] - south[0]) * per_y;
    const double south_y = field->flips_diagonals ? west_y : east_y,
                 north_y = field->flips_diagonals ? east_y : west_y;
    const double steepest =
        dmax(south_x * south_x + south_y * south_y, north_x * north_x + north_y * north_y);
    return (uint8_t)(1.0 + 254.0 / sqrt(1.0 + steepest));
}

static struct height_range range_union(struct height_range a, struct height_range b) {
    return (struct height_range){minf(a.low, b.low), maxf(a.high, b.high)};
}

/* Computes the coarser mips of a tile or node from the one that has 2^shift blocks along its side. */
static void merge_ranges(struct height_range *ranges, uint32_t shift) {
    for (; shift > 0; shift--) {
        for (uint32_t y = 0; y < 1U << shift; y += 2) {
            for (uint32_t x = 0; x < 1U << shift; x += 2) {
                const struct height_range *south = &ranges[range_index(shift, x, y)],
                                          *north = &ranges[range_index(shift, x, y + 1)];
                ranges[range_index(shift - 1, x / 2, y / 2)] =
                    range_union(range_union(south[0], south[1]), range_union(north[0], north[1]));
            }
        }
    }
}

static struct height_range range_of_block(const struct field_tile *tile, uint32_t column, uint32_t row) {
    struct height_range range = empty_range;
    for (uint32_t y = row << FIRST_MIP; y <= (row + 1) << FIRST_MIP; y++)
        for (uint32_t x = column << FIRST_MIP; x <= (column + 1) << FIRST_MIP; x++)
            range = range_union(range, (struct height_range){tile->heights[y][x], tile->heights[y][x]});
    return range;
}

/* Holes keep their flatness of 0. */
static void derive_tile(const struct heightfield *field, struct field_tile *tile) {
    enum { SHIFT = FIELD_SHIFT - FIRST_MIP };
    for (uint32_t y = 0; y < FIELD_SIDE; y++)
        for (uint32_t x = 0; x < FIELD_SIDE; x++)
            if (tile->flatness[y][x] != 0) tile->flatness[y][x] = flatness_of(field, tile, x, y);
    for (uint32_t y = 0; y < 1 << SHIFT; y++)
        for (uint32_t x = 0; x < 1 << SHIFT; x++)
            tile->ranges[range_index(SHIFT, x, y)] = range_of_block(tile, x, y);
    merge_ranges(tile->ranges, SHIFT);
}

/* Computes the block of the node's finest mip that has a child. */
static void derive_block(struct field_node *node, uint32_t child) {
    const uint32_t column = (child & FIELD_MASK) / 2, row = (child >> FIELD_SHIFT) / 2;
    struct height_range range = empty_range;
    for (uint32_t i = 0; i < 4; i++) {
        const struct field_link *link = node->children[(2 * row + i / 2) * FIELD_SIDE + 2 * column + i % 2];
        if (link) range = range_union(range, ranges_of(link)[0]);
    }
    node->ranges[range_index(FIELD_SHIFT - 1, column, row)] = range;
}

uint8_t heightfield_min_flatness(const struct heightfield *field, const uint32_t first[2],
                                 const uint32_t last[2]) {
    uint8_t found = UINT8_MAX;
    for (uint32_t row = first[1]; row <= last[1]; row = (row | FIELD_MASK) + 1) {
        for (uint32_t column = first[0]; column <= last[0]; column = (column | FIELD_MASK) + 1) {
            const struct field_tile *tile = heightfield_tile(field, column, row);
            const uint32_t last_x = min_u32(last[0], column | FIELD_MASK) & FIELD_MASK,
                           last_y = min_u32(last[1], row | FIELD_MASK) & FIELD_MASK;
            for (uint32_t y = row & FIELD_MASK; y <= last_y; y++)
                for (uint32_t x = column & FIELD_MASK; x <= last_x; x++)
                    found = tile->flatness[y][x] < found ? tile->flatness[y][x] : found;
        }
    }
    return found;
}

/* Widens a rectangle of cells by SQUARE_CELL_MARGIN, within the heightfield. */
static struct field_range with_margin(const struct heightfield *field, struct field_range cells) {
    for (uint32_t axis = 0; axis < 2; axis++) {
        cells.first[axis] -= min_u32(cells.first[axis], SQUARE_CELL_MARGIN);
        cells.last[axis] = min_u32(cells.last[axis] + SQUARE_CELL_MARGIN, heightfield_cells(field, axis) - 1);
    }
    return cells;
}

/* The cell is the square's first. */
static uint8_t square_flatness_at(const struct heightfield *field, uint32_t column, uint32_t row) {
    enum { LAST = (1 << SQUARE_SHIFT) - 1 };
    const struct field_range cells =
        with_margin(field, (struct field_range){{column, row}, {column + LAST, row + LAST}});
    return heightfield_min_flatness(field, cells.first, cells.last);
}

static void set_square_flatness(struct field_tile *tile, uint32_t column, uint32_t row, uint8_t flatness) {
    tile->square_flatness[(row & FIELD_MASK) >> SQUARE_SHIFT][(column & FIELD_MASK) >> SQUARE_SHIFT] =
        flatness;
}

void heightfield_set_root(struct heightfield *field, struct field_link *root,
                          const struct step_params *params) {
    field->root = root;
    const struct height_range heights = heightfield_heights(field);
    const double *origin = field->origin;
    const double low[3] = {origin[0], origin[1], origin[2] + (double)heights.low};
    const double high[3] = {origin[0] + (double)field->spacing[0] * (field->columns - 1),
                            origin[1] + (double)field->spacing[1] * (field->rows - 1),
                            origin[2] + (double)heights.high};
    field->bounds = bounds_around(params, low, high);
}

/* ---- Building. The tiles come first in memory, row by row, and the nodes follow. ---- */

/* Returns how many tiles, or nodes of this depth, there are along a side. */
static uint32_t links_along(uint32_t samples, uint32_t depth) {
    return heightfield_blocks(samples, FIELD_SHIFT * (depth + 1));
}

static size_t link_bytes(uint32_t depth) {
    return depth > 0 ? sizeof(struct field_node) : sizeof(struct field_tile);
}

_Static_assert(sizeof(struct field_tile) % _Alignof(struct field_node) == 0, "nodes follow tiles");

size_t heightfield_bytes(uint32_t columns, uint32_t rows) {
    size_t size_bytes = 0;
    for (uint32_t depth = 0;; depth++) {
        const size_t count = (size_t)links_along(columns, depth) * links_along(rows, depth);
        size_bytes += count * link_bytes(depth);
        if (count == 1) return size_bytes;
    }
}

/* The cell is the tile's first. */
static void build_tile(struct heightfield *field, const jostle_heightfield *source, uint32_t column,
                       uint32_t row, struct field_tile *tile) {
    memset(tile, 0, sizeof *tile);
    for (uint32_t y = 0; y <= FIELD_SIDE; y++) {
        const float *heights = source->heights + (size_t)min_u32(row + y, field->rows - 1) * field->columns;
        for (uint32_t x = 0; x <= FIELD_SIDE; x++)
            tile->heights[y][x] = heights[min_u32(column + x, field->columns - 1)];
    }
    for (uint32_t y = 0; y < FIELD_SIDE && row + y < field->rows - 1; y++) {
        for (uint32_t x = 0; x < FIELD_SIDE && column + x < field->columns - 1; x++) {
            tile->flatness[y][x] =
                !(source->holes && source->holes[(size_t)(row + y) * (field->columns - 1) + column + x]);
            field->has_holes |= tile->flatness[y][x] == 0;
        }
    }
    derive_tile(field, tile);
}

/* Builds the nodes of one depth over their children, and returns their end. */
static char *build_nodes(const struct heightfield *field, uint32_t depth, char *children,
                         struct field_node *node) {
    const uint32_t columns = links_along(field->columns, depth - 1),
                   rows = links_along(field->rows, depth - 1);
    for (uint32_t row = 0; row < rows; row += FIELD_SIDE) {
        for (uint32_t column = 0; column < columns; column += FIELD_SIDE, node++) {
            *node = (struct field_node){.link.depth = depth};
            for (uint32_t y = 0; y < FIELD_SIDE && row + y < rows; y++)
                for (uint32_t x = 0; x < FIELD_SIDE && column + x < columns; x++)
                    node->children[y * FIELD_SIDE + x] =
                        (void *)(children +
                                 ((size_t)(row + y) * columns + column + x) * link_bytes(depth - 1));
            for (uint32_t child = 0; child < FIELD_SIDE * FIELD_SIDE; child += 2) derive_block(node, child);
            merge_ranges(node->ranges, FIELD_SHIFT - 1);
        }
    }
    return (char *)node;
}

void heightfield_build(struct heightfield *field, void *memory, const jostle_heightfield *source,
                       bool flips_diagonals, const struct step_params *params) {
    *field = (struct heightfield){.spacing = {source->spacing[0], source->spacing[1]},
                                  .per_spacing = {1.0f / source->spacing[0], 1.0f / source->spacing[1]},
                                  .columns = source->columns,
                                  .rows = source->rows,
                                  .flips_diagonals = flips_diagonals,
                                  .id = source->id,
                                  .layer = layer_or_default(source->layer)};
    position_from_game(params, source->position, field->origin);

    struct field_tile *tile = memory;
    for (uint32_t row = 0; row < field->rows - 1; row += FIELD_SIDE)
        for (uint32_t column = 0; column < field->columns - 1; column += FIELD_SIDE)
            build_tile(field, source, column, row, tile++);
    char *top = memory;
    for (char *end = (char *)tile, *children; (size_t)(end - top) > link_bytes(field->depth);) {
        children = top;
        top = end;
        end = build_nodes(field, ++field->depth, children, (void *)top);
    }
    heightfield_set_root(field, (void *)top, params);
    for (uint32_t row = 0; row < field->rows - 1; row += 1 << SQUARE_SHIFT)
        for (uint32_t column = 0; column < field->columns - 1; column += 1 << SQUARE_SHIFT)
            set_square_flatness((struct field_tile *)heightfield_tile(field, column, row), column, row,
                                square_flatness_at(field, column, row));
}

/* ---- Patching ---- */

struct field_link *field_link_retain(struct field_link *link) {
    if (link && atomic_load(&link->reference_count) > 0) atomic_fetch_add(&link->reference_count, 1);
    return link;
}

size_t field_link_release(struct field_link *link) {
    if (!link || atomic_load(&link->reference_count) == 0 || atomic_fetch_sub(&link->reference_count, 1) > 1)
        return 0;
    size_t size_bytes = link_bytes(link->depth);
    for (uint32_t i = 0; i < FIELD_SIDE * FIELD_SIDE && link->depth > 0; i++)
        size_bytes += field_link_release(((struct field_node *)link)->children[i]);
    free(link);
    return size_bytes;
}

/* Replaces a tile or node with a copy, unless no other version has it. */
static bool make_own(struct field_link **place, struct field_change *change) {
    struct field_link *shared = *place;
    if (atomic_load(&shared->reference_count) == 1) return true;
    struct field_link *copy = malloc(link_bytes(shared->depth));
    if (!copy) return false;
    *copy = (struct field_link){1, shared->depth};
    memcpy(copy + 1, shared + 1, link_bytes(shared->depth) - sizeof *copy);
    for (uint32_t i = 0; i < FIELD_SIDE * FIELD_SIDE && copy->depth > 0; i++)
        (void)field_link_retain(((struct field_node *)copy)->children[i]);
    change->size_bytes += link_bytes(copy->depth) - field_link_release(shared);
    *place = copy;
    return true;
}

/* Returns a cell's tile, which may then be changed, as may the nodes above it. NULL without memory. */
static struct field_tile *own_tile(struct heightfield *field, uint32_t column, uint32_t row,
                                   struct field_change *change) {
    struct field_link **place = &field->root;
    for (uint32_t depth = field->depth; make_own(place, change); depth--) {
        if (depth == 0) return (struct field_tile *)*place;
        place = &((struct field_node *)*place)->children[FIELD_CHILD(column, row, depth)];
    }
    return NULL;
}

/* The column and row count samples. */
static float sample_at(const struct heightfield *field, uint32_t column, uint32_t row) {
    const uint32_t x = min_u32(column, field->columns - 2), y = min_u32(row, field->rows - 2);
    return corner_height(heightfield_corners(field, x, y),
                         (const uint8_t[2]){(uint8_t)(column - x), (uint8_t)(row - y)});
}

/* The heights that a square of samples is to have. */
struct new_heights {
    uint32_t first[2];
    float heights[EDIT_TILE_SIDE][EDIT_TILE_SIDE];
};

static void include_sample(const struct heightfield *field, const uint32_t sample[2],
                           struct field_change *change) {
    const bool is_first = change->sample_count++ == 0;
    for (uint32_t axis = 0; axis < 2; axis++) {
        const uint32_t first = sample[axis] - (sample[axis] > 0),
                       last = min_u32(sample[axis], heightfield_cells(field, axis) - 1);
        change->cells.first[axis] = is_first ? first : min_u32(change->cells.first[axis], first);
        change->cells.last[axis] = is_first ? last : max_u32(change->cells.last[axis], last);
    }
}

static void compare_heights(const struct heightfield *field, const struct heightfield *base,
                            const struct edit_tile *edit, struct new_heights *wanted,
                            struct field_change *change) {
    wanted->first[0] = edit->column * (uint32_t)EDIT_TILE_SIDE;
    wanted->first[1] = edit->row * (uint32_t)EDIT_TILE_SIDE;
    for (uint32_t y = 0, row = wanted->first[1]; y < EDIT_TILE_SIDE && row < field->rows; y++, row++) {
        for (uint32_t x = 0, column = wanted->first[0]; x < EDIT_TILE_SIDE && column < field->columns;
             x++, column++) {
            const float before = sample_at(field, column, row),
                        after = edit->masks[y] >> x & 1U ? edit->heights[y][x] : sample_at(base, column, row);
            wanted->heights[y][x] = after;
            if (float_bits(before) == float_bits(after)) continue;
            change->hash_change += sample_hash(edit->heightfield, column, row, after) -
                                   sample_hash(edit->heightfield, column, row, before);
            include_sample(field, (const uint32_t[2]){column, row}, change);
        }
    }
}

/* The cell is the tile's first. */
static bool write_heights(struct heightfield *field, uint32_t column, uint32_t row,
                          const struct new_heights *wanted, struct field_change *change) {
    struct field_tile *tile = own_tile(field, column, row, change);
    if (!tile) return false;
    for (uint32_t y = 0; y <= FIELD_SIDE; y++) {
        /* These wrap around before the first of the new heights. */
        const uint32_t from_y = min_u32(row + y, field->rows - 1) - wanted->first[1];
        for (uint32_t x = 0; x <= FIELD_SIDE && from_y < EDIT_TILE_SIDE; x++) {
            const uint32_t from_x = min_u32(column + x, field->columns - 1) - wanted->first[0];
            if (from_x < EDIT_TILE_SIDE) tile->heights[y][x] = wanted->heights[from_y][from_x];
        }
    }
    derive_tile(field, tile);
    for (uint32_t depth = 1; depth <= field->depth; depth++) {
        struct field_node *node = (struct field_node *)heightfield_link(field, column, row, depth);
        derive_block(node, FIELD_CHILD(column, row, depth));
        merge_ranges(node->ranges, FIELD_SHIFT - 1);
    }
    return true;
}

static bool update_squares(struct heightfield *field, struct field_change *change) {
    enum { SIDE = 1 << SQUARE_SHIFT };
    const struct field_range cells = with_margin(field, change->cells);
    for (uint32_t row = cells.first[1] / SIDE * SIDE; row <= cells.last[1]; row += SIDE) {
        for (uint32_t column = cells.first[0] / SIDE * SIDE; column <= cells.last[0]; column += SIDE) {
            const uint8_t flatness = square_flatness_at(field, column, row);
            if (flatness == heightfield_square_flatness(field, column, row)) continue;
            struct field_tile *tile = own_tile(field, column, row, change);
            if (!tile) return false;
            set_square_flatness(tile, column, row, flatness);
        }
    }
    return true;
}

bool heightfield_edit(struct heightfield *field, const struct heightfield *base, const struct edit_tile *edit,
                      struct field_change *change) {
    struct new_heights wanted;
    *change = (struct field_change){.sample_count = 0};
    compare_heights(field, base, edit, &wanted, change);
    if (change->sample_count == 0) return true;
    const struct field_range cells = change->cells;
    for (uint32_t row = cells.first[1] & ~(uint32_t)FIELD_MASK; row <= cells.last[1]; row += FIELD_SIDE)
        for (uint32_t column = cells.first[0] & ~(uint32_t)FIELD_MASK; column <= cells.last[0];
             column += FIELD_SIDE)
            if (!write_heights(field, column, row, &wanted, change)) return false;
    return update_squares(field, change);
}

/* ---- Two-sided heightfields ---- */

/* These bound the cost of many overlapping heightfields. One that exceeds them is assumed to be two-sided. */
enum { MAX_ADJACENT_FIELDS = 256, MAX_ADJACENCY_STEPS = 4096 };

static double far_edge(const struct heightfield *field, uint32_t axis) {
    return field->origin[axis] + (double)field->spacing[axis] * ((axis ? field->rows : field->columns) - 1);
}

/* Whether two heightfields overlap by half a cell or more along both x and y, and so do not merely abut. */
static bool are_stacked(const struct heightfield *a, const struct heightfield *b) {
    for (uint32_t axis = 0; axis < 2; axis++) {
        const double shared =
            -dmax(-far_edge(a, axis), -far_edge(b, axis)) - dmax(a->origin[axis], b->origin[axis]);
        if (shared < 0.5 * (double)minf(a->spacing[axis], b->spacing[axis])) return false;
    }
    return true;
}

/* Adjacent heightfields are grouped by union-find. Returns the root of a group, with path halving. */
static struct heightfield *root_of(struct heightfield *all, uint32_t index) {
    while (all[index].group != index) index = all[index].group = all[all[index].group].group;
    return &all[index];
}

static void join_neighbours(struct heightfield *all, uint32_t index, const struct bvh *bvh) {
    struct heightfield *field = &all[index];
    struct part_proxy found[MAX_ADJACENT_FIELDS];
    struct proxy_search search = {.box = field->bounds,
                                  .mask = UINT32_MAX,
                                  .found = found,
                                  .capacity = MAX_ADJACENT_FIELDS,
                                  .steps_left = MAX_ADJACENCY_STEPS};
    field->is_stacked = !bvh_find(bvh, &search);
    field->has_neighbours = search.count > 1;
    for (uint32_t i = 0; i < search.count; i++) {
        const uint32_t other = search.found[i].ref & PART_INDEX_MASK, root = root_of(all, index)->group;
        field->is_stacked |= other != index && are_stacked(field, &all[other]);
        root_of(all, other)->group = root;
    }
    field->is_two_sided = field->is_stacked || field->has_holes;
}

void mark_two_sided(struct heightfield *heightfields, uint32_t count, const struct bvh *bvh) {
    for (uint32_t i = 0; i < count; i++) heightfields[i].group = i;
    for (uint32_t i = 0; i < count; i++) join_neighbours(heightfields, i, bvh);
    for (uint32_t i = 0; i < count; i++)
        root_of(heightfields, i)->is_two_sided |= heightfields[i].is_two_sided;
    for (uint32_t i = 0; i < count; i++)
        heightfields[i].is_two_sided = root_of(heightfields, i)->is_two_sided;
}
