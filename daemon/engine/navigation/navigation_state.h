/* The state that the navigation passes share. It exists only in a world with capacity for goals, and unlike
 * the rest of the solver's memory, its route cache lasts from frame to frame. */
#pragma once
#include "daemon/engine/navigation/path_query.h"
#include "daemon/engine/navigation/routing/route_scheduler.h"
#include "daemon/engine/navigation/settling.h"

/* The solver's private copy of an order. */
struct staged_order {
    jostle_order order;
    const struct goal_group *goals; /* NULL unless the order is valid and has a goal */
    uint64_t id_hash;               /* of its agent */
    bool is_place_hidden;           /* see struct traveller */
    bool has_new_flags; /* its arrival or lack of a route differs from what its submitted memory says */
    /* Each an enum blockage. Avoidance finds the first, and the second keeps it for as long as the agent
     * rests. */
    uint8_t found_blockage, blockage;
};

struct navigation {
    bool has_goals_and_areas; /* the next two are those of the present frame */
    struct goal_set goals;
    struct walker_profile profiles[MAX_PROFILES + 1]; /* the frame's, and then the default one */
    struct staged_order *orders;                      /* in the game's order */
    struct stall_clock stall_clock;
    _Atomic uint64_t orders_hash;

    struct path_query *paths;
    _Atomic uint32_t path_count;

    struct route_scheduler scheduler;
};
