/* The broad phase between characters and geometry: a hierarchical 2D grid in which each cell lists every
 * part within a margin of that cell, so that most searches read a single cell.
 *
 * A part is listed only in the cells that its shape covers, so a long diagonal wall occupies only the
 * cells along it. Each part goes in the finest tier where it covers few enough cells, so memory is
 * proportional to the count of parts, whatever their size. Cells are hashed unless a dense table is as
 * small. A search may therefore return parts that are farther away than asked, but never misses one.
 *
 * Ownership: lives in memory that the caller provides. A level's grid is built once, and the obstacles'
 *            grid in every frame.
 * Threads:   any number may search a built grid. */
#pragma once
#include <stddef.h>

#include "daemon/engine/physics/geometry/parts.h"
#include "daemon/engine/physics/params.h"

/* Lengths are in coarse units. Cells are 1 to 2 m wide in the first tier, and four times as wide in each of
 * the next. The cell margin covers a usual agent's radius and a frame's travel. */
enum { PART_CELL_SHIFT = 10, PART_CELL_MARGIN = 640, PART_TIERS = 12 };

/* An entry measures from its cell's centre, in units of the cell's width >> PART_UNIT_SHIFT. Each byte is
 * offset by PART_BYTE_ZERO. Heights are in coarse units >> PART_HEIGHT_SHIFT, and wrap at 16 bits. */
enum { PART_UNIT_SHIFT = 6, PART_BYTE_ZERO = 128, PART_NORMAL_SCALE = 127, PART_HEIGHT_SHIFT = 4 };

/* A grid with no cell margin takes a triangle as smaller by this, which is well under the width of a crack
 * that feet bridge. That keeps the triangle out of the cells and squares that it only borders. */
#define GROUND_INSET 0.01

/* Seen from above, a part lies within its bounds, and where slab_low <= normal . (x, y) <= slab_high. */
struct part_outline {
    struct bounds bounds;
    double normal[2]; /* of length 1 */
    double slab_low, slab_high;
    double corners[3][2]; /* only for a grid with no cell margin, whose parts are triangles: anticlockwise */
    uint32_t ref;
    uint8_t flatness; /* of a gentle triangle, and 0 for any other part. The gentle ones must come last. */
};

/* Where a part lies in one cell. Each word holds its fields from the lowest bits up. */
struct part_entry {
    uint32_t ref;
    uint32_t heights; /* the lowest, then the span */
    uint32_t box;     /* low x, high x, low y, high y */
    uint32_t slab;    /* the normal's x and y, then low and high */
};

/* An entry's key has a bit for each slice of its cell that the part meets: 8 along x, 8 along y and then 16
 * in height, which wrap. Where a cell has many entries, their keys rule most of them out. In a grid with no
 * cell margin the first 16 bits are for squares instead, 4 to a side and row by row. */
enum { KEY_X = 0xff, KEY_Y = 0xff00, KEY_PLANAR = KEY_X | KEY_Y, KEY_SLICE_SHIFT = 4, KEY_HEIGHT_SHIFT = 5 };
enum { KEY_SQUARE_SHIFT = 2, KEY_SQUARES = 1 << KEY_SQUARE_SHIFT };

/* The ends are bytes of an entry's box. The outer slices reach to any distance. */
static inline uint32_t key_slices(int32_t low, int32_t high) {
    const int32_t middle = PART_BYTE_ZERO >> KEY_SLICE_SHIFT;
    const int32_t first = (low >> KEY_SLICE_SHIFT) - middle + 4,
                  last = (high >> KEY_SLICE_SHIFT) - middle + 4;
    return (2U << (last < 0 ? 0 : last > 7 ? 7 : last)) - (1U << (first < 0 ? 0 : first > 7 ? 7 : first));
}

/* From an entry's lowest height and its span. */
static inline uint32_t key_heights(uint32_t bottom, uint32_t span) {
    const uint32_t beyond = ((bottom & ((1 << KEY_HEIGHT_SHIFT) - 1)) + span) >> KEY_HEIGHT_SHIFT;
    const uint32_t bits = ((2U << (beyond < 15 ? beyond : 15)) - 1) << (bottom >> KEY_HEIGHT_SHIFT & 15);
    return (bits | bits >> 16) << 16;
}

/* Its entries end where those of the next begin. */
struct grid_bucket {
    uint32_t first;
    uint8_t gentle_count, boundary_count; /* up to their maximum */
    uint8_t tag;                          /* that of the one cell whose entries it has, or 0 */
    uint8_t steepness;                    /* UINT8_MAX less the least flatness of the gentle parts */
    uint32_t key;                         /* all the bits of the other parts' keys */
};

/* The pitch of a hashed tier: odd, and far from any power of two. */
enum { HASH_PITCH = 0x3779b1 };

/* A range of columns or rows, with both ends included. It is empty if first > last. */
struct cell_span {
    int64_t first, last;
};

struct part_tier {
    uint32_t shift; /* from coarse units to cells */
    uint32_t row_pitch, bucket_mask;
    const struct grid_bucket *buckets;
};

struct part_grid {
    uint32_t tier_count;
    struct part_tier tiers[PART_TIERS]; /* those in use */
    /* A bucket's entries are in the order of the parts. With no cell margin an entry is only its key and
     * part. */
    const uint32_t *keys, *refs;
    const struct part_entry *entries;
};

/* How many entries a grid may have. More give finer cells, which take longer to build. */
struct part_budget {
    uint32_t per_part; /* at least 4 */
    uint32_t spare;    /* so that a few large parts get fine cells */
    uint32_t first_tier;
};

/* Outlines are made on demand, since holding a large level's would take more memory than its grid. */
struct part_source {
    void (*outline)(const void *context, uint32_t index, struct part_outline *outline);
    const void *context;
    uint32_t count;
    uint32_t cell_margin; /* PART_CELL_MARGIN, or 0 for a grid that is searched only at points */
    struct part_budget budget;
};

struct part_grid_plan {
    uint32_t max_cells; /* of one part */
    size_t size_bytes;
    struct part_tier_plan {
        uint64_t entry_count; /* at most */
        struct bounds bounds;
    } tiers[PART_TIERS];
};

/* No plan for so many parts is larger. */
size_t part_grid_max_bytes(uint32_t count, struct part_budget budget);

void part_grid_plan(const struct part_source *source, struct part_grid_plan *plan);

/* The memory has the plan's size, and is aligned to 16 bytes. */
void part_grid_build(struct part_grid *grid, void *memory, const struct part_source *source,
                     const struct part_grid_plan *plan);

/* Of the first tier, in the world's units. */
static inline float part_cell_length(const struct step_params *params) {
    return params->fixed_unit * (float)(1 << (COARSE_SHIFT + PART_CELL_SHIFT));
}

static inline int32_t part_cell(const struct part_tier *tier, int64_t coarse) {
    return (int32_t)(coarse >> tier->shift);
}

static inline uint32_t bucket_index(const struct part_tier *tier, int32_t column, int32_t row) {
    return ((uint32_t)row * tier->row_pitch + (uint32_t)column) & tier->bucket_mask;
}

/* Tells apart most of the cells that share a bucket. It is a byte, and never 0. Lanes use it too. */
#define CELL_TAG(column, row) (((column)*0x9e3779b1U + (row)*0x85ebca6bU) >> 24 | 1U)

/* An upright cylinder, in coarse units. */
struct part_search {
    int32_t x, y, radius;
    int32_t bottom, top;
};

/* Lists, once each, the parts that may lie in the cylinder, less most boundaries. Returns how many, or
 * capacity + 1 if there are more. The array has room for GROUP_SLOTS more than the capacity. Adds the entries
 * read to the work. */
typedef uint32_t part_grid_find_function(const struct part_grid *grid, const struct part_search *search,
                                         uint32_t *refs, uint32_t capacity, uint32_t *work);

/* ---- Outlines ---- */

/* These leave the outline's part to the caller. */

/* The corners are measured from the origin. */
void outline_triangle(struct part_outline *outline, const struct triangle *triangle, const double origin[3],
                      const struct step_params *params);

/* Of the triangle's edges from corner n to corner n + 1, for each set bit n. */
void outline_boundary(struct part_outline *outline, const struct triangle *triangle, uint32_t edges,
                      const double origin[3], const struct step_params *params);

/* For a grid with no cell margin. */
void outline_ground(struct part_outline *outline, const struct triangle *triangle, const double origin[3],
                    const struct step_params *params);

/* A moving primitive is widened on every side by how far any point of it can travel in the frame. */
void outline_primitive(struct part_outline *outline, const struct primitive *primitive,
                       const struct step_params *params);

void outline_box(struct part_outline *outline, const struct bounds *bounds);
