/* Gives each trip's agent its order, follows it to its end, and describes the trips that failed. */
#include "tests/bench/navigation/trips.h"

#include <math.h>
#include <string.h>

/* A start may be a little above the ground, so the agents land before they get their orders. */
enum { LANDING_FRAMES = 10 };

/* An agent stops within its radius of the goal. The rest allows for a goal close to a wall or an edge. */
#define ARRIVAL_DISTANCE_M 2.0
#define TRIP_ACCELERATION 50.0f

static double distance_between(const double a[3], const double b[3]) {
    return hypot(hypot(a[0] - b[0], a[1] - b[1]), a[2] - b[2]);
}

static void place_agents(struct game *game, const struct trip_rules *rules, struct trip *trips,
                         uint32_t count) {
    /* The agents collide with the level, which is in layer 1, but not with each other. */
    game->profile.layer = 2;
    game->profile.mask = 1;
    for (uint32_t i = 0; i < count; i++) {
        jostle_agent *agent = &game->runner.agents[i];
        *agent = (jostle_agent){.id = i + 1, .radius = rules->radius, .height = 1.8f, .mass = 80};
        memcpy(agent->position, trips[i].start, sizeof agent->position);
    }
}

static void give_orders(struct game *game, float speed, struct trip *trips, uint32_t count) {
    game->goal_count = count;
    for (uint32_t i = 0; i < count; i++) {
        struct trip *trip = &trips[i];
        game->goals[i] =
            (jostle_goal){.position = {trip->goal[0], trip->goal[1], trip->goal[2]}, .id = i + 1};
        game->orders[i] = (jostle_order){.goal = i + 1, .speed = speed};
        trip->outcome = TRIP_TIMED_OUT;
        trip->length = 0;
        memcpy(trip->end, trip->start, sizeof trip->end);
    }
}

/* Returns whether the trip goes on. */
static bool follow(struct trip *trip, const jostle_result *result, bool is_first_frame) {
    trip->length += distance_between(trip->end, result->position);
    memcpy(trip->end, result->position, sizeof trip->end);
    trip->end_flags = result->flags;
    if (is_first_frame && (result->flags & JOSTLE_RESULT_NO_ROUTE)) {
        trip->outcome = TRIP_NO_ROUTE;
    } else if (result->flags & JOSTLE_RESULT_ARRIVED) {
        const double left = distance_between(trip->end, trip->goal);
        trip->length += left;
        trip->outcome = left <= ARRIVAL_DISTANCE_M ? TRIP_ARRIVED : TRIP_MISPLACED;
    }
    return trip->outcome == TRIP_TIMED_OUT;
}

/* Disables the agents whose trips have ended, and returns the number of the others. */
static uint32_t follow_all(struct game *game, struct trip *trips, uint32_t count, bool is_first_frame) {
    uint32_t walking_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (game->orders[i].goal == 0) continue;
        if (follow(&trips[i], &game->runner.output->results[i], is_first_frame)) {
            walking_count++;
        } else {
            game->orders[i] = (jostle_order){0};
            game->runner.agents[i].flags = JOSTLE_AGENT_DISABLED;
        }
    }
    return walking_count;
}

static bool play(struct game *game, const struct trip_rules *rules, struct trip *trips, uint32_t count,
                 struct error *error) {
    place_agents(game, rules, trips, count);
    for (int frame = 0; frame < LANDING_FRAMES; frame++)
        if (!game_step(game, error)) return false;
    give_orders(game, rules->speed, trips, count);
    for (uint64_t frame = 0; (double)frame < rules->time_limit_s * TRIP_FRAMES_PER_S; frame++) {
        if (!game_step(game, error)) return false;
        if (follow_all(game, trips, count, frame == 0) == 0) break;
    }
    return true;
}

bool trips_walk(const struct plan *plan, const struct trip_rules *rules, struct trip *trips, uint32_t count,
                struct error *error) {
    const struct game_setup setup = {.name = "trips",
                                     .agent_count = count,
                                     .max_goals = count,
                                     .up_axis = rules->up_axis,
                                     .dt = 1.0f / TRIP_FRAMES_PER_S,
                                     .max_acceleration = TRIP_ACCELERATION,
                                     .geometry = rules->geometry};
    struct game game;
    if (!game_open(&game, plan, &setup, error)) return false;
    const bool played = play(&game, rules, trips, count, error);
    return game_close(&game, error) && played;
}

static const char *failure_of(const struct trip *trip) {
    if (trip->outcome == TRIP_NO_ROUTE) return "was given no route";
    if (trip->outcome == TRIP_MISPLACED) return "reported arrival";
    if (trip->end_flags & JOSTLE_RESULT_NO_ROUTE) return "lost its route";
    return "ran out of time";
}

void trips_print_failures(const struct trip *trips, size_t count, bool needs_route) {
    int printed_count = 0;
    for (const struct trip *trip = trips; trip < trips + count && printed_count < TRIP_PRINTED_FAILURES;
         trip++) {
        if (trip->outcome == TRIP_ARRIVED || (trip->outcome == TRIP_NO_ROUTE && !needs_route)) continue;
        printed_count++;
        printf("    from (%.3f, %.3f, %.3f) to (%.3f, %.3f, %.3f): %s at (%.2f, %.2f, %.2f)\n",
               trip->start[0], trip->start[1], trip->start[2], trip->goal[0], trip->goal[1], trip->goal[2],
               failure_of(trip), trip->end[0], trip->end[1], trip->end[2]);
    }
}
