/* The broad phase between characters and geometry: a hierarchical 2D grid in which each cell lists every part
 * (see parts.h) within a margin of that cell, so that most searches read a single cell.
 *
 * A part is listed only in the cells that its outline covers, so a long diagonal wall occupies only the cells
 * along it. Each part goes in the finest tier (resolution) where it covers few enough cells, so memory is
 * proportional to the count of parts, whatever their size. Cells are hashed to buckets unless a dense table
 * is as small. A search may return parts that are farther away than asked, but never misses one.
 *
 * A point grid is one with no cell margin. It holds only triangles, and is searched only along vertical
 * lines. level.h defines gentle triangles and boundaries, and heightfield.h defines flatness.
 *
 * Ownership: lives in the caller's memory. A level's grids are built once, and the obstacles' whenever one
 * changes.
 *
 * Threads:   any number may search a built grid. */
#pragma once
#include <stddef.h>

#include "daemon/engine/physics/geometry/parts.h"

/* Lengths are in coarse units. Cells are 1 to 2 m wide in the first tier, and each later tier's are four
 * times as wide. The cell margin covers a typical agent's radius plus its movement in one frame. */
enum { PART_CELL_SHIFT = 10, PART_CELL_MARGIN = 640, PART_TIERS = 12 };

/* Entries are quantised. A horizontal coordinate is a byte: PART_BYTE_ZERO plus the offset from the cell's
 * centre, in entry units of cell width >> PART_UNIT_SHIFT. A height is 16 bits of coarse >>
 * PART_HEIGHT_SHIFT, and wraps around. */
enum { PART_UNIT_SHIFT = 6, PART_BYTE_ZERO = 128, PART_NORMAL_SCALE = 127, PART_HEIGHT_SHIFT = 4 };

/* A point grid shrinks each triangle by this many coarse units, to keep it out of cells and squares that it
 * only borders. That is far less than crack_width, the gap that a character's feet can bridge. */
#define GROUND_INSET 0.01

/* A part as seen from above: the intersection of its bounds with slab_low <= normal . (x, y) <= slab_high. */
struct part_outline {
    struct bounds bounds;
    double normal[2]; /* unit length */
    double slab_low, slab_high;
    double corners[3][2]; /* in a point grid only: the triangle, anticlockwise */
    uint32_t ref;
    uint8_t flatness; /* 0 unless the part is a gentle triangle; those must come last in a source */
};

/* A part's outline, quantised relative to one cell. Each word's fields are listed from its low bits up. */
struct part_entry {
    uint32_t ref;
    uint32_t heights; /* 16 bits each: bottom, and top - bottom */
    uint32_t box;     /* bytes: low x, high x, low y, high y */
    uint32_t slab;    /* bytes: normal x, normal y, low, high */
};

/* Each entry also has a key, an occupancy mask for fast rejection. It has a bit for each slice of space that
 * the part overlaps: 8 slices along x, 8 along y, and 16 in height, which repeat. In a point grid, the low 16
 * bits instead stand for the cell's 4 by 4 squares, row by row. */
enum { KEY_X = 0xff, KEY_Y = 0xff00, KEY_PLANAR = KEY_X | KEY_Y, KEY_SLICE_SHIFT = 4, KEY_HEIGHT_SHIFT = 5 };
enum { KEY_SQUARE_SHIFT = 2, KEY_SQUARES = 1 << KEY_SQUARE_SHIFT };

/* Returns the 8 key bits for a range of an entry's box. The first and last slices extend to infinity. */
static inline uint32_t key_slices(int32_t low, int32_t high) {
    const int32_t middle = PART_BYTE_ZERO >> KEY_SLICE_SHIFT;
    const int32_t first = (low >> KEY_SLICE_SHIFT) - middle + 4,
                  last = (high >> KEY_SLICE_SHIFT) - middle + 4;
    return (2U << (last < 0 ? 0 : last > 7 ? 7 : last)) - (1U << (first < 0 ? 0 : first > 7 ? 7 : first));
}

/* Returns the 16 height bits of a key, for an entry's quantised bottom and top - bottom. */
static inline uint32_t key_heights(uint32_t bottom, uint32_t span) {
    const uint32_t beyond = ((bottom & ((1 << KEY_HEIGHT_SHIFT) - 1)) + span) >> KEY_HEIGHT_SHIFT;
    const uint32_t bits = ((2U << (beyond < 15 ? beyond : 15)) - 1) << (bottom >> KEY_HEIGHT_SHIFT & 15);
    return (bits | bits >> 16) << 16;
}

/* A bucket's entries run from its `first` to the next bucket's. */
struct grid_bucket {
    uint32_t first;
    uint8_t gentle_count, boundary_count; /* these saturate at UINT8_MAX */
    uint8_t tag;                          /* the CELL_TAG that all its entries share, or 0 if they differ */
    uint8_t steepness;                    /* UINT8_MAX - the minimum flatness of its gentle triangles */
    uint32_t key;                         /* the union of the keys of all its other parts */
};

/* The row_pitch of a hashed tier. It is odd and far from any power of two, to spread the rows out. */
enum { HASH_PITCH = 0x3779b1 };

/* A range of columns or rows, with both ends included. It is empty if first > last. */
struct cell_span {
    int64_t first, last;
};

struct part_tier {
    uint32_t shift; /* cell = coarse coordinate >> shift */
    uint32_t row_pitch, bucket_mask;
    const struct grid_bucket *buckets;
};

struct part_grid {
    uint32_t tier_count;
    struct part_tier tiers[PART_TIERS]; /* the non-empty tiers */
    /* Indexed by entry, in source order within a bucket. A point grid has `refs`, and any other `entries`. */
    const uint32_t *keys, *refs;
    const struct part_entry *entries;
    /* By part index, or NULL. With these, a search drops the distant parts that share its bucket, so that
     * they cannot make it overflow. A resting agent relies on that when an obstacle changes far away. */
    const struct bounds *part_bounds;
    struct bounds bounds;    /* of all the parts */
    uint32_t largest_bucket; /* in entries */
};

/* A grid may have per_part * parts + extra entries. More entries allow finer cells, but slow the build. */
struct part_budget {
    uint32_t per_part; /* at least 4 */
    uint32_t extra;    /* lets a few large parts have fine cells */
    uint32_t first_tier;
};

/* The parts to index. Outlines are computed on demand, since a large level's would outweigh its grid. */
struct part_source {
    void (*outline)(const void *context, uint32_t index, struct part_outline *outline);
    const void *context;
    uint32_t count;
    uint32_t cell_margin; /* PART_CELL_MARGIN, or 0 for a point grid */
    struct part_budget budget;
};

struct part_grid_plan {
    uint32_t max_cells; /* that one part may cover */
    size_t size_bytes;
    struct part_tier_plan {
        uint64_t entry_count; /* an upper bound */
        struct bounds bounds;
    } tiers[PART_TIERS];
};

/* Returns an upper bound on the size_bytes of any plan for `count` parts. */
size_t part_grid_max_bytes(uint32_t count, struct part_budget budget);

void part_grid_plan(const struct part_source *source, struct part_grid_plan *plan);

/* `memory` must have plan->size_bytes bytes, and be aligned to 16. */
void part_grid_build(struct part_grid *grid, void *memory, const struct part_source *source,
                     const struct part_grid_plan *plan);

/* Returns the width of the finest tier's cells, in world units. */
static inline float part_cell_length(const struct step_params *params) {
    return params->fixed_unit * (float)(1 << (COARSE_SHIFT + PART_CELL_SHIFT));
}

static inline int32_t part_cell(const struct part_tier *tier, int64_t coarse) {
    return (int32_t)(coarse >> tier->shift);
}

static inline uint32_t bucket_index(const struct part_tier *tier, int32_t column, int32_t row) {
    return ((uint32_t)row * tier->row_pitch + (uint32_t)column) & tier->bucket_mask;
}

/* A second hash, from 1 to 255, that separates most cells that share a bucket. It accepts SIMD vectors. */
#define CELL_TAG(column, row) (((column)*0x9e3779b1U + (row)*0x85ebca6bU) >> 24 | 1U)

/* An agent whose bucket has more entries falls back to the character controller's own search. */
enum { MAX_SCANNED_ENTRIES = 512 };

/* A vertical cylinder, in coarse units. */
struct part_search {
    int32_t x, y, radius;
    int32_t bottom, top;
};

/* Lists, without duplicates, the parts that may overlap the cylinder. It skips most boundaries, and callers
 * ignore the rest. Returns the count, or capacity + 1 on overflow. `refs` needs capacity + GROUP_SLOTS
 * elements. Adds the cost of the search to `work`. */
typedef uint32_t part_grid_find_function(const struct part_grid *grid, const struct part_search *search,
                                         uint32_t *refs, uint32_t capacity, uint32_t *work);

/* ---- Outlines ----
 * The caller sets each outline's `ref`. A triangle's corners are relative to `origin`. */

void outline_triangle(struct part_outline *outline, const struct triangle *triangle, const double origin[3],
                      const struct step_params *params);

/* Covers the triangle's edge from corner n to the next, for each bit n that is set in `edges`. */
void outline_boundary(struct part_outline *outline, const struct triangle *triangle, uint32_t edges,
                      const double origin[3], const struct step_params *params);

/* As outline_triangle, for a point grid. */
void outline_ground(struct part_outline *outline, const struct triangle *triangle, const double origin[3],
                    const struct step_params *params);

/* A moving primitive is enlarged on every side by the farthest that any point of it can move in the frame. */
void outline_primitive(struct part_outline *outline, const struct primitive *primitive,
                       const struct step_params *params);

void outline_box(struct part_outline *outline, const struct bounds *bounds);
