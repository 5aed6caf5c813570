/* Finds the rectangle at a position, and casts rays along the ground. Lengths are in cells. */
#pragma once
#include "daemon/engine/navigation/navmesh/navmesh.h"

/* Receives a cell of each tile that a search needs and that is not built. */
struct tile_requests {
    void (*add)(void *context, const struct navmesh *mesh, int32_t x, int32_t y);
    void *context;
};

struct navmesh_reader {
    const struct navmesh *mesh;
    struct tile_requests requests;
    bool is_blocked; /* a search needed a tile that is not built, so its result means nothing */
    uint32_t work;   /* counts rectangles and points visited */
};

void reader_request(struct navmesh_reader *reader, int32_t x, int32_t y);

struct location {
    const struct rectangle *rectangle; /* NULL if none is in range */
    dvec3 position;                    /* the nearest point of it */
    double distance;                   /* horizontal */
    bool is_on_storey;                 /* a walker at the position could step to it */
};

/* How far a walker that is touching a wall or standing at a ledge can be from a rectangle. Any farther, and
 * the rectangle could be on the other side of a thin wall. */
static inline double snap_distance(const struct walker_class *walker) {
    return dmax(2.0 * walker->radius - 0.6, 1.9);
}

/* Finds the nearest rectangle within `range` that is at about the position's height. Failing that, it takes
 * the highest one below the position, and failing that the lowest one above. */
struct location navmesh_locate(struct navmesh_reader *reader, dvec3 position, double range);

struct ray {
    const struct rectangle *rectangle; /* the last one that it entered */
    double remaining; /* the distance from where it was stopped to its end; 0 if it got there */
    double cost;      /* of the way that it went */
};

/* Follows the ground from a location in a straight line, as seen from above, until it leaves the mesh. */
struct ray navmesh_cast(struct navmesh_reader *reader, const struct location *from, dvec3 to);

/* Whether a rectangle's ground is at about the position's height. */
bool is_on_storey(const struct walker_class *walker, const struct rectangle *rectangle, dvec3 position);
