/* Solves the frames of one or more members, in order, as a job on the pool.
 *
 * Threads: the event loop's. The frames run on the pool, and the ending on the janitor. */
#pragma once
#include "daemon/engine/sched/pool.h"
#include "daemon/os/loop.h"
#include "daemon/world/roster.h"
#include "shm/protocol/status.h"

struct tap;
struct world;

struct world_setup {
    struct pool *pool;
    struct janitor *janitor;
    struct loop *loop;
    struct desks *desks; /* may be NULL */
    enum isa isa;
    struct world_settings settings; /* has passed check_world_settings */
    bool is_named;                  /* otherwise it has one member at most */
    uint64_t straggler_timeout_ns;  /* 0: off */
};

/* It starts with no members. NULL if the system has not the memory or descriptors. */
struct world *world_create(const struct world_setup *setup, struct error *error);

struct roster *world_roster(struct world *world);
struct tap *world_tap(const struct world *world);

/* As roster_add. The caller wakes the world afterwards. */
bool world_add_member(struct world *world, const struct arrival *arrival, struct error *error);

/* Says that a cursor may have moved, a level has come, or the members have changed. */
void world_wake(struct world *world);

/* A row with its fields about frames filled in. */
struct world_row world_read_figures(struct world *world);

/* Begins no more tasks, even in the middle of a frame, which then moves no fence. */
void world_halt(struct world *world);

/* Once it has no members. Never blocks: the janitor does the rest. */
void world_end(struct world *world);
