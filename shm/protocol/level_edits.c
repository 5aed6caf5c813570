#include "shm/protocol/level_edits.h"

#include <math.h>
#include <stdatomic.h>

#include "shm/base/integer_hash.h"
#include "shm/validate/ranges.h"

/* ---- The trie. A tile is as near the root as the digits of its key allow. */

enum { DIGIT_BITS = 4, BRANCH_COUNT = 1 << DIGIT_BITS };

/* The first member of both kinds of node. */
struct level_edits {
    _Atomic uint32_t reference_count;
    bool is_leaf;
};

struct leaf {
    struct level_edits node;
    struct edit_tile tile;
};

struct branch {
    struct level_edits node;
    struct level_edits *children[BRANCH_COUNT];
};

/* mix64 is a bijection, so different tiles have different keys. */
static uint64_t key_of(const struct edit_tile *tile) {
    return mix64((uint64_t)tile->heightfield << 32 | (uint32_t)tile->row << 16 | tile->column);
}

static uint32_t digit_of(uint64_t key, uint32_t depth) {
    return (uint32_t)(key >> (DIGIT_BITS * depth)) & (BRANCH_COUNT - 1);
}

static const struct edit_tile *tile_of(const struct level_edits *node) {
    return node && node->is_leaf ? &((const struct leaf *)node)->tile : NULL;
}

/* A leaf counts as a branch that has only itself. */
static struct level_edits *child_of(const struct level_edits *node, uint32_t depth, uint32_t digit) {
    if (!node) return NULL;
    if (!node->is_leaf) return ((const struct branch *)node)->children[digit];
    return digit_of(key_of(tile_of(node)), depth) == digit ? (struct level_edits *)node : NULL;
}

struct level_edits *edits_retain(struct level_edits *edits) {
    if (edits) atomic_fetch_add(&edits->reference_count, 1);
    return edits;
}

size_t edits_release(struct level_edits *edits) {
    if (!edits || atomic_fetch_sub(&edits->reference_count, 1) > 1) return 0;
    size_t size_bytes = edits->is_leaf ? sizeof(struct leaf) : sizeof(struct branch);
    for (uint32_t digit = 0; digit < BRANCH_COUNT && !edits->is_leaf; digit++)
        size_bytes += edits_release(((struct branch *)edits)->children[digit]);
    free(edits);
    return size_bytes;
}

static const struct edit_tile *find(const struct level_edits *node, uint64_t key) {
    for (uint32_t depth = 0; node && !node->is_leaf; depth++)
        node = child_of(node, depth, digit_of(key, depth));
    return node && key_of(tile_of(node)) == key ? tile_of(node) : NULL;
}

/* Replaces a leaf, or a branch that is shared, with a branch that may be changed. */
static bool make_own_branch(struct level_edits **place, uint32_t depth, size_t *size_bytes) {
    if (!(*place)->is_leaf && atomic_load(&(*place)->reference_count) == 1) return true;
    struct branch *branch = malloc(sizeof *branch);
    if (!branch) return false;
    *branch = (struct branch){.node.reference_count = 1};
    for (uint32_t digit = 0; digit < BRANCH_COUNT; digit++)
        branch->children[digit] = edits_retain(child_of(*place, depth, digit));
    *size_bytes += sizeof *branch - edits_release(*place);
    *place = &branch->node;
    return true;
}

static bool put(struct level_edits **place, const struct edit_tile *tile, size_t *size_bytes) {
    const uint64_t key = key_of(tile);
    for (uint32_t depth = 0; *place && !((*place)->is_leaf && key_of(tile_of(*place)) == key); depth++) {
        if (!make_own_branch(place, depth, size_bytes)) return false;
        place = &((struct branch *)*place)->children[digit_of(key, depth)];
    }
    struct leaf *leaf = malloc(sizeof *leaf);
    if (!leaf) return false;
    *leaf = (struct leaf){{1, true}, *tile};
    *size_bytes += sizeof *leaf - edits_release(*place);
    *place = &leaf->node;
    return true;
}

bool edits_put(struct level_edits **edits, const struct edit_tile *tiles, size_t count, size_t *size_bytes) {
    size_t unused = 0;
    for (size_t i = 0; i < count; i++)
        if (!put(edits, &tiles[i], size_bytes ? size_bytes : &unused)) return false;
    return true;
}

/* ---- Patches */

static const float *row_of(const jostle_patch *patch, uint32_t row) {
    return patch->heights + (size_t)row * (patch->row_stride ? patch->row_stride : patch->columns);
}

static void write_patch(struct edit_tile *tile, const jostle_patch *patch) {
    for (uint32_t y = 0; y < EDIT_TILE_SIDE; y++) {
        /* These wrap around before the patch's first sample. */
        const uint32_t row = tile->row * (uint32_t)EDIT_TILE_SIDE + y - patch->row;
        for (uint32_t x = 0; x < EDIT_TILE_SIDE && row < patch->rows; x++) {
            const uint32_t column = tile->column * (uint32_t)EDIT_TILE_SIDE + x - patch->column;
            if (column >= patch->columns) continue;
            tile->heights[y][x] = row_of(patch, row)[column];
            tile->masks[y] |= (uint16_t)(1U << x);
        }
    }
}

bool edits_add_patch(struct level_edits **edits, const jostle_patch *patch) {
    const uint32_t last_column = (patch->column + patch->columns - 1) >> EDIT_TILE_SHIFT,
                   last_row = (patch->row + patch->rows - 1) >> EDIT_TILE_SHIFT;
    for (uint32_t row = patch->row >> EDIT_TILE_SHIFT; row <= last_row; row++) {
        for (uint32_t column = patch->column >> EDIT_TILE_SHIFT; column <= last_column; column++) {
            struct edit_tile tile = {
                .heightfield = patch->heightfield, .column = (uint16_t)column, .row = (uint16_t)row};
            const struct edit_tile *earlier = find(*edits, key_of(&tile));
            if (earlier) tile = *earlier;
            write_patch(&tile, patch);
            if (!edits_put(edits, &tile, 1, NULL)) return false;
        }
    }
    return true;
}

/* ---- Differences */

/* The two tiles are at the same place. Either may be NULL, but not both. */
static bool append_change(const struct edit_tile *from, const struct edit_tile *to, struct array *tiles) {
    if (from && to && memcmp((const char *)from, (const char *)to, sizeof *to) == 0) return true;
    struct edit_tile *tile = array_add(tiles, sizeof *tile);
    if (tile && to) *tile = *to;
    if (tile && from && !to)
        *tile =
            (struct edit_tile){.heightfield = from->heightfield, .column = from->column, .row = from->row};
    return tile != NULL;
}

static bool append_difference(const struct level_edits *from, const struct level_edits *to, uint32_t depth,
                              struct array *tiles) {
    if (from == to) return true;
    const struct edit_tile *before = tile_of(from), *after = tile_of(to);
    if ((before && after && key_of(before) == key_of(after)) || (before && !to) || (after && !from))
        return append_change(before, after, tiles);
    for (uint32_t digit = 0; digit < BRANCH_COUNT; digit++)
        if (!append_difference(child_of(from, depth, digit), child_of(to, depth, digit), depth + 1, tiles))
            return false;
    return true;
}

bool edits_difference(const struct level_edits *from, const struct level_edits *to, struct array *tiles) {
    return append_difference(from, to, 0, tiles);
}

/* ---- Validation */

static bool check_span(const char *name, uint32_t index, uint32_t first, uint32_t count, uint32_t size,
                       struct error *error) {
    if (count == 0) return error_set(error, "patches[%u].%ss is 0; it must be at least 1", index, name);
    return (first < size && count <= size - first) ||
           error_set(error, "patches[%u] has %u %ss from %s %u on, but its heightfield has only %u", index,
                     count, name, name, first, size);
}

static bool check_heights(const jostle_patch *patch, uint32_t index, float limit, struct error *error) {
    if (!patch->heights) return error_set(error, "patches[%u].heights is NULL", index);
    for (uint32_t row = 0; row < patch->rows; row++)
        for (uint32_t column = 0; column < patch->columns; column++)
            if (!(fabsf(row_of(patch, row)[column]) <= limit))
                return error_set(
                    error, "patches[%u].heights has %g in column %u of row %u; it must be from %g to %g",
                    index, (double)row_of(patch, row)[column], column, row, (double)-limit, (double)limit);
    return true;
}

bool check_patch(const jostle_patch *patch, uint32_t index, const struct field_size *fields,
                 uint32_t field_count, float units_per_metre, struct error *error) {
    if (patch->heightfield >= field_count)
        return error_set(error, "patches[%u].heightfield is %u, but the level has %u heightfields", index,
                         patch->heightfield, field_count);
    if (patch->row_stride != 0 && patch->row_stride < patch->columns)
        return error_set(error, "patches[%u].row_stride is %u; it must be 0, or at least columns, %u", index,
                         patch->row_stride, patch->columns);
    const struct field_size field = fields[patch->heightfield];
    return check_span("column", index, patch->column, patch->columns, field.columns, error) &&
           check_span("row", index, patch->row, patch->rows, field.rows, error) &&
           check_heights(patch, index, MAX_FIELD_HEIGHT_M * units_per_metre, error);
}

bool check_edit_tile(const struct edit_tile *tile, struct field_size field, float units_per_metre,
                     struct error *error) {
    const uint32_t column = tile->column * (uint32_t)EDIT_TILE_SIDE,
                   row = tile->row * (uint32_t)EDIT_TILE_SIDE;
    bool is_valid = column < field.columns && row < field.rows;
    for (uint32_t y = 0; y < EDIT_TILE_SIDE; y++)
        for (uint32_t x = 0; x < EDIT_TILE_SIDE; x++)
            is_valid &= !(tile->masks[y] >> x & 1U) ||
                        (column + x < field.columns && row + y < field.rows &&
                         fabsf(tile->heights[y][x]) <= MAX_FIELD_HEIGHT_M * units_per_metre);
    return is_valid ||
           error_set(error, "a patch near column %u and row %u of heightfields[%u] is out of range", column,
                     row, tile->heightfield);
}
