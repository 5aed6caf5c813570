/* A level's copy of a heightfield, and sampling of its surface.
 *
 * Each cell between four samples is split into a north (+y) and a south triangle. A cell's flatness is 1 +
 * floor(254 n.z) for the normal n of its steeper triangle, or 0 if the cell is a hole. A min-max mip pyramid
 * of the heights lets shape casts skip most cells. A block of mip m is 2^m cells wide.
 *
 * The cells are stored in tiles, at the leaves of a tree. A patched version of a heightfield has its own copy
 * of the tiles that changed and of the nodes above them, and shares the rest. */
#pragma once
#include <stdatomic.h>

#include "daemon/engine/physics/geometry/parts.h"
#include "daemon/engine/physics/simd/compiler.h"
#include "shm/base/integer_hash.h"
#include "shm/protocol/level_edits.h"

struct height_range {
    float low, high;
};

enum {
    FIELD_SHIFT = 4, /* a tile is 2^FIELD_SHIFT cells wide, and a node as many children */
    FIELD_SIDE = 1 << FIELD_SHIFT,
    FIELD_MASK = FIELD_SIDE - 1,
    FIRST_MIP = 2,    /* the finest that is stored */
    SQUARE_SHIFT = 3, /* a square is 8 by 8 cells */
    SQUARE_CELL_MARGIN = 4,
};

/* The first member of a tile and of a node. */
struct field_link {
    _Atomic uint32_t reference_count; /* 0 in the base level, whose tree is one allocation */
    uint32_t depth;                   /* of the tree below; 0 for a tile */
};

/* Beyond the heightfield's edge, a tile repeats the last sample. */
struct field_tile {
    struct field_link link;
    /* For each square: the minimum flatness within SQUARE_CELL_MARGIN cells of it. */
    uint8_t square_flatness[FIELD_SIDE >> SQUARE_SHIFT][FIELD_SIDE >> SQUARE_SHIFT];
    float heights[FIELD_SIDE + 1][FIELD_SIDE + 1]; /* by row, relative to the origin */
    struct height_range ranges[16 + 4 + 1];        /* from FIRST_MIP up; see range_index */
    uint8_t flatness[FIELD_SIDE][FIELD_SIDE];
};

struct field_node {
    struct field_link link;
    struct field_link *children[FIELD_SIDE * FIELD_SIDE]; /* by row; NULL beyond the edge */
    struct height_range ranges[64 + 16 + 4 + 1];          /* of the mips above its children's */
};

struct heightfield {
    double origin[3];
    float spacing[2], per_spacing[2];
    uint32_t columns, rows; /* counts of samples, along x and y */
    struct field_link *root;
    uint32_t depth; /* the root's */
    struct bounds bounds;
    uint32_t id, layer;
    bool flips_diagonals, has_holes;
    /* A level set decides the rest; see mark_two_sided. */
    uint32_t group;
    bool is_two_sided;
    bool has_neighbours, is_stacked; /* from above, it touches / overlaps another heightfield */
};

/* ---- The tree. Columns and rows count cells, unless they are said to count blocks. */

/* Returns which child of a node at this depth has the cell. It accepts SIMD vectors. */
#define FIELD_CHILD(column, row, depth)                           \
    (((row) >> FIELD_SHIFT * (depth)&FIELD_MASK) << FIELD_SHIFT | \
     ((column) >> FIELD_SHIFT * (depth)&FIELD_MASK))

INLINE const struct field_link *heightfield_link(const struct heightfield *field, uint32_t column,
                                                 uint32_t row, uint32_t wanted_depth) {
    const struct field_link *link = field->root;
    for (uint32_t depth = field->depth; depth > wanted_depth; depth--)
        link = ((const struct field_node *)link)->children[FIELD_CHILD(column, row, depth)];
    return link;
}

INLINE const struct field_tile *heightfield_tile(const struct heightfield *field, uint32_t column,
                                                 uint32_t row) {
    return (const struct field_tile *)heightfield_link(field, column, row, 0);
}

/* The heights at a cell's corners, each pair from west to east. */
struct cell_heights {
    const float *south, *north;
};

INLINE struct cell_heights heightfield_corners(const struct heightfield *field, uint32_t column,
                                               uint32_t row) {
    const float(*heights)[FIELD_SIDE + 1] = &heightfield_tile(field, column, row)->heights[row & FIELD_MASK];
    return (struct cell_heights){&heights[0][column & FIELD_MASK], &heights[1][column & FIELD_MASK]};
}

/* `offset` is from heightfield_triangle_corners. */
INLINE float corner_height(struct cell_heights corners, const uint8_t offset[2]) {
    return (offset[1] ? corners.north : corners.south)[offset[0]];
}

INLINE uint8_t heightfield_flatness(const struct heightfield *field, uint32_t column, uint32_t row) {
    return heightfield_tile(field, column, row)->flatness[row & FIELD_MASK][column & FIELD_MASK];
}

/* Returns the bound that is stored for the square that has the cell. */
INLINE uint8_t heightfield_square_flatness(const struct heightfield *field, uint32_t column, uint32_t row) {
    return heightfield_tile(field, column, row)
        ->square_flatness[(row & FIELD_MASK) >> SQUARE_SHIFT][(column & FIELD_MASK) >> SQUARE_SHIFT];
}

/* Returns the number of blocks of a mip along a side that has `samples` samples. */
static inline uint32_t heightfield_blocks(uint32_t samples, uint32_t mip) {
    return ((samples - 2) >> mip) + 1;
}

/* A tile or node stores its coarsest mip first. Returns the index of a block in the mip that has 2^shift
 * blocks along its side. */
INLINE uint32_t range_index(uint32_t shift, uint32_t column, uint32_t row) {
    const uint32_t mask = (1U << shift) - 1;
    return ((1U << 2 * shift) - 1) / 3 + ((row & mask) << shift | (column & mask));
}

INLINE const struct height_range *ranges_of(const struct field_link *link) {
    return link->depth > 0 ? ((const struct field_node *)link)->ranges
                           : ((const struct field_tile *)link)->ranges;
}

/* The column and row count blocks. The mip must be from FIRST_MIP to that of the whole tree. */
INLINE struct height_range heightfield_block_heights(const struct heightfield *field, uint32_t mip,
                                                     uint32_t column, uint32_t row) {
    const uint32_t depth = (mip - 1) / FIELD_SHIFT;
    return ranges_of(heightfield_link(field, column << mip, row << mip,
                                      depth))[range_index(FIELD_SHIFT * (depth + 1) - mip, column, row)];
}

static inline struct height_range heightfield_heights(const struct heightfield *field) {
    return ranges_of(field->root)[0];
}

/* ---- Building and patching ---- */

/* `source` must be valid. `memory` must be aligned for pointers, and must outlive the heightfield. */
size_t heightfield_bytes(uint32_t columns, uint32_t rows);
void heightfield_build(struct heightfield *field, void *memory, const jostle_heightfield *source,
                       bool flips_diagonals, const struct step_params *params);

/* Gives a copy of a heightfield another version of its tree, and that version's bounds. */
void heightfield_set_root(struct heightfield *field, struct field_link *root,
                          const struct step_params *params);

/* A level's hash has the sum of these over its samples, which a patch can keep up to date. */
static inline uint64_t sample_hash(uint32_t heightfield, uint32_t column, uint32_t row, float height) {
    return mix64(((uint64_t)heightfield << 32 | row << 16 | column) * GOLDEN_GAMMA + float_bits(height));
}

/* A rectangle of cells, with both ends included. */
struct field_range {
    uint32_t first[2], last[2];
};

struct field_change {
    struct field_range cells; /* whose corners have moved; valid only if sample_count is not 0 */
    uint32_t sample_count;
    uint64_t hash_change; /* in the sum of sample_hash */
    size_t size_bytes;    /* allocated */
};

/* Applies a valid tile of edits to a version of `base`. The caller's reference to field->root is replaced.
 * Without memory it returns false, and the version is fit only to be released. */
bool heightfield_edit(struct heightfield *field, const struct heightfield *base, const struct edit_tile *edit,
                      struct field_change *change);

/* The base's tree must outlive every reference to a version. The second returns the bytes that it freed. */
struct field_link *field_link_retain(struct field_link *link);
size_t field_link_release(struct field_link *link);

/* ---- Two-sided heightfields ---- */

/* A heightfield is two-sided if an agent may be under it: it has a hole, it overlaps another as seen from
 * above, or a chain of adjacent heightfields joins it to such a one. Sets `is_two_sided`, `has_neighbours`
 * and `is_stacked`. The BVH has the heightfields' bounds at any height. */
struct bvh;
void mark_two_sided(struct heightfield *heightfields, uint32_t count, const struct bvh *bvh);

/* ---- Sampling the surface ---- */

/* Returns the highest flatness at which a cell may be too steep to walk on. */
INLINE uint32_t steep_flatness(float slope_cosine) { return 1 + (uint32_t)(254.0f * slope_cosine); }

/* Converts origin[axis] + offset to a distance from the first sample, in cells. */
INLINE double heightfield_coordinate(const struct heightfield *field, uint32_t axis, const double origin[3],
                                     float offset) {
    return (origin[axis] - field->origin[axis] + (double)offset) * (double)field->per_spacing[axis];
}

INLINE uint32_t heightfield_cells(const struct heightfield *field, uint32_t axis) {
    return (axis == 0 ? field->columns : field->rows) - 1;
}

/* Returns the cell that contains a coordinate, clamped to the heightfield. */
INLINE uint32_t heightfield_cell(const struct heightfield *field, uint32_t axis, double coordinate) {
    const uint32_t last = heightfield_cells(field, axis) - 1;
    return coordinate < 0.0 ? 0 : coordinate < (double)last ? (uint32_t)coordinate : last;
}

/* Returns the minimum flatness in an inclusive rectangle of cells, which is 0 if any cell is a hole. */
uint8_t heightfield_min_flatness(const struct heightfield *field, const uint32_t first[2],
                                 const uint32_t last[2]);

/* The surface at a horizontal position, clamped to the heightfield. Holes are sampled as if filled. */
struct heightfield_sample {
    float height; /* relative to the caller's origin */
    float slope[2];
    float inset;      /* a lower bound on the horizontal distance to the edges of the sampled triangle */
    bool has_surface; /* the position is within the heightfield, and not in a hole */
};

INLINE struct heightfield_sample sample_heightfield(const struct heightfield *field, const double origin[3],
                                                    float x, float y) {
    const double u = heightfield_coordinate(field, 0, origin, x),
                 v = heightfield_coordinate(field, 1, origin, y);
    const uint32_t column = heightfield_cell(field, 0, u), row = heightfield_cell(field, 1, v);
    const float raw_x = (float)(u - column), raw_y = (float)(v - row);
    const float cell_x = clamp(raw_x, 0.0f, 1.0f), cell_y = clamp(raw_y, 0.0f, 1.0f);
    const struct cell_heights corners = heightfield_corners(field, column, row);
    const float *south = corners.south, *north = corners.north;

    /* The diagonal runs from south-west to north-east, or from north-west to south-east if it is flipped. */
    const float past_diagonal = field->flips_diagonals ? cell_y + cell_x - 1.0f : cell_y - cell_x;
    const bool is_north = past_diagonal > 0.0f, has_east_side = is_north == field->flips_diagonals;
    const float *side = is_north ? north : south;
    const float rise_x = side[1] - side[0], rise_y = north[has_east_side] - south[has_east_side];
    const float rise = rise_x * cell_x + rise_y * (cell_y - (float)is_north);
    const float inset =
        minf(minf(minf(cell_x, 1.0f - cell_x), minf(cell_y, 1.0f - cell_y)), 0.7f * fabsf(past_diagonal));
    return (struct heightfield_sample){
        .height = (float)(field->origin[2] - origin[2] + (double)side[0]) + rise,
        .slope = {rise_x * field->per_spacing[0], rise_y * field->per_spacing[1]},
        .inset = inset * minf(field->spacing[0], field->spacing[1]),
        .has_surface = cell_x == raw_x && cell_y == raw_y &&
                       (!field->has_holes || heightfield_flatness(field, column, row) != 0),
    };
}

INLINE vec3 normal_of_slope(float x, float y) {
    const vec3 normal = {-x, -y, 1.0f};
    return vec_scale(normal, 1.0f / vec_length(normal));
}

/* Returns a triangle's corners, anticlockwise, as (column, row) offsets from its cell's first sample. */
INLINE const uint8_t (*heightfield_triangle_corners(const struct heightfield *field, bool is_north))[2] {
    static const uint8_t corners[2][2][3][2] = {{{{0, 0}, {1, 0}, {1, 1}}, {{0, 0}, {1, 1}, {0, 1}}},
                                                {{{0, 0}, {1, 0}, {0, 1}}, {{1, 0}, {1, 1}, {0, 1}}}};
    return corners[field->flips_diagonals][is_north];
}

INLINE vec3 heightfield_triangle_normal(const struct heightfield *field, uint32_t column, uint32_t row,
                                        bool is_north) {
    const struct cell_heights corners = heightfield_corners(field, column, row);
    const float *south = corners.south, *north = corners.north;
    const float *side = is_north ? north : south;
    const bool has_east_side = is_north == field->flips_diagonals;
    return normal_of_slope((side[1] - side[0]) * field->per_spacing[0],
                           (north[has_east_side] - south[has_east_side]) * field->per_spacing[1]);
}
