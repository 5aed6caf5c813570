/* Extends the fixture of sim.h with goals and orders. Lengths are in metres, and z is up. */
#pragma once
#include "tests/support/physics/test_geometry.h"

enum { ORDERS_FRAMES_PER_S = 30, MAX_PATH_HITS = 64 };

/* Creates a world at 30 Hz with the default substeps, and capacity for goals, areas and path queries. Its one
 * profile avoids. */
struct sim *orders_sim_new(uint32_t max_agents);

jostle_goal *add_goal(struct sim *sim, uint32_t id, double x, double y, double z);

/* Adds an agent of team 1 on the floor, with an order to go to a goal at 3 m/s. Returns its index. */
uint32_t add_ordered(struct sim *sim, double x, double y, uint32_t goal);

struct column {
    uint32_t count, width, goal;
    double front_x; /* the other ranks stand behind the front, away from x = 0 */
};

/* Adds ranks of agents, 1.2 apart with some jitter, centred on y = 0. */
void add_column(struct sim *sim, struct column column, uint64_t *seed);

/* Adds a wall 3 high between two values of x, which reaches 200 to each side of a gap at y = 0. */
void add_wall_with_gap(struct sim *sim, double x0, double x1, double gap_width);

/* Adds four walls 3 high and 0.5 thick around a square. The one at its low x comes last. */
void add_pen(struct sim *sim, double x, double y, double half_side);

/* Adds a deck whose top is at z = 3, from y = -5 to 5 and x = -2 to 2, and a flight of steps down from its
 * high y to y = 11. */
void add_bridge(struct sim *sim);

void run_for(struct sim *sim, double seconds);

/* What one agent did on its way. */
struct trip {
    double seconds, length; /* the length is horizontal */
    double low[3], high[3]; /* the bounds of its positions */
    uint32_t flags;         /* of all its results together */
};

/* Runs until the agent has arrived, and fails if that takes longer than the limit. */
struct trip run_until_arrived(struct sim *sim, uint32_t index, double limit_s);

/* The horizontal distance from an agent to a point. */
double distance_to(const struct sim *sim, uint32_t index, double x, double y);

/* Adds a path query for a walker of radius 0.4 and height 1.8, with capacity for MAX_PATH_HITS. */
jostle_query *add_path_query(struct sim *sim, const double from[3], const double to[3]);

/* Returns a query's last hit, which is the end of its route. Fails if there is none. */
const jostle_hit *path_end(const struct sim *sim, uint32_t query);
