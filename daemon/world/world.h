/* A world in the daemon. It is the frame source that feeds its members' frames to a frame runner, and writes
 * the outputs back to their rings.
 *
 * Threads: the event loop calls these functions. Frames run on the worker pool. */
#pragma once
#include "daemon/os/loop.h"
#include "daemon/world/members.h"
#include "daemon/world/workspace.h"
#include "shm/protocol/status.h"

struct world;

struct world_setup {
    struct pool *pool;
    struct work_queue *cleanup_queue;
    struct loop *loop;
    struct scratch_pool *scratch; /* may be NULL */
    enum isa isa;
    struct world_settings settings; /* has passed check_world_settings */
    bool is_shared;                 /* only a shared world can have more than one member */
    uint64_t straggler_timeout_ns;  /* 0: off */
};

/* The world starts with no members. Returns NULL without memory or descriptors. */
struct world *world_create(const struct world_setup *setup, struct error *error);

struct member_list *world_members(struct world *world);
struct frame_fanout *world_fanout(const struct world *world);

/* As member_list_add. Wake the world afterwards. */
bool world_add_member(struct world *world, const struct new_member *added, struct error *error);

/* Call this when a cursor may have moved, a level has been built, or the members have changed. */
void world_wake(struct world *world);

/* Returns a row with only its fields about frames filled in. */
struct world_status world_read_stats(struct world *world);

/* Starts no more tasks, even in the middle of a frame, which then moves no fence. */
void world_halt(struct world *world);

/* Destroys a world that has no members, in the background. Never blocks. */
void world_end(struct world *world);
