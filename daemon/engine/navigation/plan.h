/* Plans one agent's way to its goal: chooses the next waypoint, and finds whether the agent is there already,
 * or cannot get there. A plan is a pure function of the agent, its order, its goals and the geometry. */
#pragma once
#include "daemon/engine/navigation/order_memory.h"
#include "daemon/engine/navigation/routing/route.h"

/* In the solver's axes and the world's units. */
struct traveller {
    const struct walker_profile *profile;
    struct walker_size size;
    dvec3 position, offset;
    double radius;
    bool is_grounded;
    bool is_stuck;      /* something other than agents has held it up */
    bool has_same_goal; /* as at its last plan, and it has hardly moved */
    const struct goal_group *goals;
    bool *is_place_hidden; /* false at first in each frame; saves a long ray when a plan is retried */
};

/* Within this many cells, the low bits of a waypoint identify it, even after the agent has been
 * pushed back. */
#define MAX_WAYPOINT_CELLS 200.0

/* An agent that has arrived may drift this fraction of its own radius farther. */
#define ARRIVAL_HYSTERESIS 0.2

/* A goal's radius of 0 means the agent's own. A waypoint cannot resolve less than half a cell. */
static inline double arrival_radius(double goal_radius, double own_radius, double cell) {
    return dmax(goal_radius > 0.0 ? goal_radius : own_radius, 0.5 * cell);
}

/* Sets the memory's mode, its waypoint, has_no_route, may_drop, is_in_formation, is_confined and is_at_end.
 * Also sets `to_end`, which receives the distance in world units that the agent still has to go if the end is
 * in sight. Returns false after requesting something from the cache. */
bool plan_route(struct route_cache *cache, const struct traveller *traveller, union order_memory *memory,
                double *to_end, uint64_t *work);

enum plan_check { PLAN_HOLDS, PLAN_OUTDATED, PLAN_UNKNOWN /* something was requested from the cache */ };

/* Decides whether a plan can outlast a change of geometry until its timer runs out. The agent will walk
 * `ahead` in that time. */
enum plan_check check_plan(struct route_cache *cache, const struct traveller *traveller,
                           union order_memory memory, double ahead, uint64_t *work);

/* Returns the waypoint's offset from a position. Both are in cells. */
static inline dvec3 waypoint_offset(union order_memory memory, double x, double y) {
    const int32_t half_x = cell_of(2.0 * x), half_y = cell_of(2.0 * y), middle = (WAYPOINT_MASK + 1) / 2;
    return (dvec3){
        0.5 * (half_x + (((int32_t)memory.waypoint_x - half_x + middle) & WAYPOINT_MASK) - middle) - x,
        0.5 * (half_y + (((int32_t)memory.waypoint_y - half_y + middle) & WAYPOINT_MASK) - middle) - y, 0.0};
}
