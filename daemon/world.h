/* Solves the frames of one ring, in order, as a job on the pool.
 *
 * Threads: the event loop creates, wakes, cancels and reads figures; any one thread may then end it.
 * Trust:   none in the ring. A bad frame gets a refusal in its report, and a bad cursor stops the world. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "daemon/holdings.h"
#include "daemon/physics/isa.h"
#include "daemon/pool.h"
#include "shm/layout.h"
#include "shm/settings.h"
#include "shm/status.h"

struct world;

/* These are called on whichever thread is solving, and must not block. */
struct world_listener {
    void (*solved)(void *context); /* the fence has moved, and the game asked to hear of it */
    void (*broken)(void *context); /* the cursor was impossible, and no more frames will be solved */
    void *context;
};

struct world_setup {
    struct pool *pool;
    enum isa isa;
    struct world_settings settings; /* has passed check_world_settings */
    const uint32_t *room;           /* for each enum extra; the layout has as much */
    struct layout layout;           /* came from layout_check */
    const int *segment_fds;         /* have passed segment_check; borrowed */
    uint64_t solved;                /* the frame that the fence stands at */
    struct holdings *holdings;      /* borrowed until the world is quiet */
    uint64_t last_level_id;         /* a frame waits for a level with an id up to this */
    struct world_listener listener;
};

/* NULL if the system has not the memory. */
struct world *world_create(const struct world_setup *setup, struct problem *problem);

/* Says that the cursor may have moved, or a level has come. */
void world_wake(struct world *world);

/* Fills in the row's figures about frames. */
void world_read_figures(const struct world *world, struct world_row *row);

/* A world ends in three steps. The first never blocks. After the second neither the ring nor the listener is
 * touched again. The third gives the memory back, which takes long for a large world. */
void world_cancel(struct world *world);
void world_await_quiet(struct world *world);
void world_destroy(struct world *world);
