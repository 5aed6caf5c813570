/* Runs a list of items that need routes, such as agents or path queries, and fills the route cache for them.
 * Each stage is one pass of parallel tasks:
 *
 *   repair    brings the destinations and components up to date with changed obstacles; only at the start
 *   items     runs the unfinished items, which finish or else request what they lack
 *   tiles     builds the requested tiles
 *   entries   seeds and searches the scheduled destinations, and explores for approaches
 *
 * Tiles and entries alternate until nothing is requested, and then the items run again. If the cache fills
 * up, part or all of it is dropped and fewer items are run at a time. That costs time, and changes no result.
 *
 * Threads: as for the solver. */
#pragma once
#include "daemon/engine/navigation/routing/obstacle_changes.h"
#include "daemon/engine/navigation/routing/route_cache.h"
#include "daemon/engine/physics/solver_types.h"

struct route_items {
    uint32_t count, per_task;
    /* Returns false if the item has requested something, and must be run again. It adds to `work`. */
    bool (*run)(void *context, uint32_t item, uint64_t *work);
    void *context;
};

enum route_stage {
    ROUTE_STAGE_IDLE,
    ROUTE_STAGE_BEGUN,
    ROUTE_STAGE_REPAIR,
    ROUTE_STAGE_ITEMS,
    ROUTE_STAGE_TILES,
    ROUTE_STAGE_LARGE_TILE,
    ROUTE_STAGE_ENTRIES
};

/* What one frame's routes took. It depends on the cache, unlike any result. */
struct route_effort {
    _Atomic uint64_t work; /* rectangles, points and nodes visited */
    uint32_t tile_count;   /* tiles built */
};

struct route_scheduler {
    struct route_cache cache;
    struct obstacle_history obstacles;
    struct level_cursor levels;
    struct route_effort effort;

    enum route_stage stage;
    struct route_items items;
    bool *is_finished;           /* for each item */
    uint32_t first_item, window; /* the items that are being run; all earlier ones are finished */
    uint32_t overflow_count;     /* times that the cache has filled up in this run */
    bool was_cleared_for_one;    /* the whole cache was dropped for the one item in the window */

    uint32_t task_count;
    uint32_t large_count; /* of tiles that wait for the scratch memory, and are built one at a time */
    struct cache_entry *running[MAX_REQUESTS];
    void *tile_scratch; /* NULL until a tile has needed it */
};

void route_scheduler_allocate(struct route_scheduler *scheduler, struct bump_allocator *allocator,
                              const struct solver_setup *setup);

/* Starts with an empty cache. The scheduler must have been allocated, and be otherwise zero. */
void route_scheduler_init(struct route_scheduler *scheduler, const struct solver_setup *setup);

/* Starts a run, abandoning any that is in progress. The cache's pointers to the frame must be set. */
void route_scheduler_begin(struct route_scheduler *scheduler, struct route_items items);

/* Returns the next pass's task count, or 0 at the end of the run. It sets `is_too_small` and ends the run if
 * one item alone needs more than the whole cache. */
uint32_t route_scheduler_next_pass(struct route_scheduler *scheduler, bool *is_too_small);

void route_scheduler_run_task(struct route_scheduler *scheduler, uint32_t task);
