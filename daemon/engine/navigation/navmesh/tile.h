/* One square of a navigation mesh, for one class of walker. walker_class.h defines cells and costs.
 *
 * - A tile is TILE_CELLS square at level 0. Each higher level is four times as wide, and is used only far
 *   from all features, so that open ground and empty space cost little. A world is a quadtree of tiles.
 * - A rectangle has cells of one storey and one cost, in which the walker's feet may be anywhere.
 * - A region is a set of rectangles that are connected within the tile.
 * - A point is a vertex of a region's graph, on an edge between two rectangles or on the tile's border. The
 *   points of a rectangle are all joined to each other by straight lines.
 * - A node is a point on the tile's border. Its twin is the same place in the next tile.
 *
 * A tile is a pure function of the class and of the geometry near it. Only the links to other tiles change
 * after it is built. */
#pragma once
#include "daemon/engine/navigation/navmesh/walker_class.h"
#include "daemon/engine/physics/simd/compiler.h"

enum { TILE_SHIFT = 6, TILE_CELLS = 1 << TILE_SHIFT, LEVEL_SHIFT = 2 };

/* The high bounds are exclusive. */
struct cell_box {
    int32_t low[2], high[2];
};

#define FOR_EACH_CELL(x, y, box)                               \
    for (int32_t y = (box).low[1]; (y) < (box).high[1]; (y)++) \
        for (int32_t x = (box).low[0]; (x) < (box).high[0]; (x)++)

static inline int32_t cell_of(double coordinate) {
    const int32_t truncated = (int32_t)coordinate;
    return truncated - (coordinate < truncated);
}

static inline bool box_has_cell(const struct cell_box *box, int32_t x, int32_t y) {
    return (x >= box->low[0]) & (x < box->high[0]) & (y >= box->low[1]) & (y < box->high[1]);
}

static inline bool boxes_overlap(const struct cell_box *a, const struct cell_box *b) {
    return (a->low[0] < b->high[0]) & (b->low[0] < a->high[0]) & (a->low[1] < b->high[1]) &
           (b->low[1] < a->high[1]);
}

static inline struct cell_box box_widened(const struct cell_box *box, int32_t by) {
    return (struct cell_box){{box->low[0] - by, box->low[1] - by}, {box->high[0] + by, box->high[1] + by}};
}

static inline struct cell_box box_intersection(const struct cell_box *a, const struct cell_box *b) {
    struct cell_box box;
    for (uint32_t axis = 0; axis < 2; axis++) {
        box.low[axis] = a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis];
        box.high[axis] = a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis];
    }
    return box;
}

static inline double box_distance_squared(const struct cell_box *box, double x, double y) {
    const double dx = x - dclamp(x, box->low[0], box->high[0]), dy = y - dclamp(y, box->low[1], box->high[1]);
    return dx * dx + dy * dy;
}

static inline uint32_t tile_shift(uint32_t level) { return TILE_SHIFT + LEVEL_SHIFT * level; }

/* Returns the square of this level that holds a cell. */
static inline struct cell_box tile_square(uint32_t level, int32_t x, int32_t y) {
    const int32_t width = 1 << tile_shift(level), low_x = x & -width, low_y = y & -width;
    return (struct cell_box){{low_x, low_y}, {low_x + width, low_y + width}};
}

/* A side's axis is side & 1, and the sides from SIDE_WEST on face the negative direction. */
enum side { SIDE_EAST, SIDE_NORTH, SIDE_WEST, SIDE_SOUTH, SIDE_COUNT };

/* The cost of a route is an integer: its length in cells, times its ground's cost, divided by 2. */
enum { COST_PER_CELL = PLAIN_COST / 2, UNREACHED = INT32_MAX };

static inline double planar_distance(dvec3 a, dvec3 b) {
    return sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

/* Rounds up to at least 1, so that every step of a route lowers its remaining cost. */
static inline uint32_t segment_cost(dvec3 from, dvec3 to, uint16_t ground) {
    return (uint32_t)dmin(planar_distance(from, to) * 0.5 * ground + 1.0, UNREACHED);
}

struct region;

struct rectangle {
    struct cell_box box;
    double height;     /* of a plane that fits the ground, at the box's low corner */
    float gradient[2]; /* of that plane */
    struct region *region;
    uint16_t first_point, point_count; /* in region->rectangle_points */
    uint16_t cost;
    uint8_t plane_error; /* how far the ground is from the plane, in sixteenths of a cell */
    bool is_by_ledge;
};

static inline double rectangle_height(const struct rectangle *rectangle, double x, double y) {
    return rectangle->height + (double)rectangle->gradient[0] * (x - rectangle->box.low[0]) +
           (double)rectangle->gradient[1] * (y - rectangle->box.low[1]);
}

/* Returns the nearest point that is not in the outer half of a border cell, where a wall may be too close. */
static inline dvec3 rectangle_nearest(const struct rectangle *rectangle, dvec3 to) {
    const struct cell_box *box = &rectangle->box;
    const double x = dclamp(to.x, box->low[0] + 0.5, box->high[0] - 0.5),
                 y = dclamp(to.y, box->low[1] + 0.5, box->high[1] - 0.5);
    return (dvec3){x, y, rectangle_height(rectangle, x, y)};
}

enum { NO_POINT = UINT16_MAX, MAX_REGION_POINTS = 8192, MAX_REGION_NODES = 512 };

struct point {
    dvec3 position;
    uint16_t rectangles[2]; /* indices in the region; a node has the same one twice */
};

struct node {
    struct region *twin_region; /* NULL if it has no twin, or if the next tile is not built */
    uint16_t twin;
    uint8_t side;
    bool is_unexplored; /* the next tile is not built */
};

/* A connected component of all the built regions, as a union-find forest. */
struct component {
    struct region *parent;           /* NULL at the root */
    struct region *next;             /* a circular list of the component's regions */
    uint32_t size, unexplored_count; /* of regions and of nodes; valid only at the root */
};

/* A block is a square of tiles of one level. */
enum { BLOCK_SHIFT = 3, BLOCK_MASK = (1 << BLOCK_SHIFT) - 1, BLOCK_TILES = 1 << 2 * BLOCK_SHIFT };

/* Returns a number for the tile's block, times BLOCK_TILES, plus the tile's index in the block by rows. */
static inline uint64_t tile_place(uint32_t level, const struct cell_box *box) {
    const uint64_t x = (uint32_t)box->low[0] >> tile_shift(level),
                   y = (uint32_t)box->low[1] >> tile_shift(level);
    const uint64_t block = (uint64_t)level << 48 | y >> BLOCK_SHIFT << 24 | x >> BLOCK_SHIFT;
    return block * BLOCK_TILES + ((y & BLOCK_MASK) << BLOCK_SHIFT | (x & BLOCK_MASK));
}

struct region {
    struct tile *tile;
    uint64_t place; /* tile_place, which is kept here to save reading the tile */
    uint32_t node_count, point_count, rectangle_count; /* the nodes are the first points */
    uint32_t *costs;       /* [point][node]: the cost between the two, within the region */
    uint16_t *next_points; /* [node][point]: the next point on the way to the node */
    struct point *points;
    struct node *nodes;
    struct rectangle *rectangles;
    uint16_t *rectangle_points;
    struct component component;
};

/* A tile with several rectangles has an index of 8 by 8 buckets, each listing the rectangles that
 * overlap it. */
enum {
    BUCKET_SHIFT = 3,
    BUCKETS_ACROSS = TILE_CELLS >> BUCKET_SHIFT,
    BUCKET_COUNT = BUCKETS_ACROSS * BUCKETS_ACROSS
};

/* A floor under a heightfield is blocked unless the heightfield's lowest sample is overhead. A patch far away
 * can change that sample, and the tile then stays right only if low <= sample < high. In cells. */
struct lowest_range {
    double low, high;
};

static inline void limit_lowest(struct lowest_range *range, double head, bool is_blocked) {
    if (is_blocked && head < range->high) range->high = head;
    if (!is_blocked && head > range->low) range->low = head;
}

struct tile {
    struct cell_box box;
    uint32_t rectangle_count, region_count;
    uint8_t level;
    bool is_open;    /* it is all one surface, or all empty. Its rectangle's heights are only approximate. */
    bool has_walls;  /* no region covers all of it */
    bool is_removed; /* the geometry has changed, and the tile is about to be freed */
    bool is_bordering;       /* a tile beside it has just been removed */
    uint32_t *bucket_starts; /* NULL with fewer than two rectangles */
    uint16_t *bucket_rectangles;
    struct rectangle *rectangles; /* grouped by region */
    struct region *regions;
    size_t size_bytes;
    struct tile *next_removed, *next_bordering;
    struct lowest_range lowest;
};

/* A tile is one allocation: its header, its index and its rectangles, and then each region with its tables.
 * Searches follow long chains of pointers within it, so they ask for all of a typical part at once. */
enum { TYPICAL_HEAD_BYTES = 704, TYPICAL_REGION_BYTES = 1024 };
static inline void prefetch_rectangles(const struct tile *tile) { prefetch_lines(tile, TYPICAL_HEAD_BYTES); }
static inline void prefetch_tables(const struct region *region) {
    prefetch_lines(region, TYPICAL_REGION_BYTES);
}

static inline uint32_t bucket_at(int32_t x, int32_t y) {
    return (uint32_t)((y & (TILE_CELLS - 1)) >> BUCKET_SHIFT) * BUCKETS_ACROSS +
           (uint32_t)((x & (TILE_CELLS - 1)) >> BUCKET_SHIFT);
}

static inline const uint16_t *points_of(const struct rectangle *rectangle) {
    return rectangle->region->rectangle_points + rectangle->first_point;
}

/* Finds the cell of the next tile that a node faces. */
static inline void cell_beyond(const struct region *region, uint32_t node, int32_t cell[2]) {
    const uint32_t side = region->nodes[node].side;
    cell[0] = cell_of(region->points[node].position.x) - (side == SIDE_WEST);
    cell[1] = cell_of(region->points[node].position.y) - (side == SIDE_SOUTH);
}
