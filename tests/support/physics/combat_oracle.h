/* A crowd among seeded random geometry, and brute-force answers about its lines of sight and overlaps. They
 * are in the game's axes, and share no code with the solver. */
#pragma once
#include "tests/support/physics/query_oracle.h"
#include "tests/support/physics/random_geometry.h"

/* UNSURE means that rounding may decide. The order is such that the minimum of two verdicts is their "and".
 */
enum verdict { NO, UNSURE, YES };

static inline enum verdict both(enum verdict a, enum verdict b) { return a < b ? a : b; }
static inline enum verdict is_below(double value, double limit, double tolerance) {
    return value < limit - tolerance ? YES : value > limit + tolerance ? NO : UNSURE;
}

struct combat_scene {
    struct random_geometry *geometry;
    struct sim *sim; /* its agents fly, and pass through everything */
    uint64_t random;
    double metre, tolerance;
    int up;
};

/* Several of its teams are equal modulo 32, and it has random hostilities among them. */
struct combat_scene combat_scene_new(uint64_t seed, uint32_t agent_count);
void combat_scene_free(struct combat_scene *scene);

jostle_filter random_combat_filter(struct combat_scene *scene);

/* Gives the point that is `share` of the way up the agent's spine. */
void spine_point(const struct combat_scene *scene, const jostle_agent *agent, const double feet[3],
                 double share, double point[3]);

enum verdict is_in_sight(const struct combat_scene *scene, const double from[3], const double to[3],
                         uint32_t mask, uint64_t skipped_id);

/* Returns the least value of a convex function from -1 to 1, by golden-section search. */
double convex_minimum(double (*function)(const void *context, double at), const void *context,
                      uint32_t iterations);

/* Solves the frame with the agents, obstacles and blasts in reverse order, on every instruction set, and
 * requires the same answers, events and results. */
void assert_same_in_any_order(const struct sim *sim);
