/* Builds the scenery and the armies that the tests of navigation share, and follows agents on their way. */
#include "tests/support/physics/orders_sim.h"

#include <math.h>

struct sim *orders_sim_new(uint32_t max_agents) {
    enum { MAX_PATHS = 512 };
    struct sim *sim = sim_new(max_agents);
    sim->dt = 1.0f / ORDERS_FRAMES_PER_S;
    sim->setup.settings.substeps = JOSTLE_SUBSTEPS_AUTO;
    sim_reserve(sim, (struct record_counts){.obstacles = 512,
                                            .goals = 2 * MAX_GOALS_PER_ID,
                                            .areas = 8,
                                            .blasts = 1,
                                            .queries = MAX_PATHS,
                                            .hits = MAX_PATHS * MAX_PATH_HITS});
    sim->profile_count = 1;
    sim->profiles[0].flags = JOSTLE_PROFILE_AVOIDS;
    return sim;
}

jostle_goal *add_goal(struct sim *sim, uint32_t id, double x, double y, double z) {
    assert_true(sim->goal_count < sim->setup.capacity.goals);
    sim->goals[sim->goal_count] = (jostle_goal){.position = {x, y, z}, .id = id};
    return &sim->goals[sim->goal_count++];
}

uint32_t add_ordered(struct sim *sim, double x, double y, uint32_t goal) {
    const uint32_t index = sim_add(sim, x, y, 0);
    sim->agents[index].team = 1;
    sim->orders[index] = (jostle_order){.goal = goal, .speed = 3};
    return index;
}

void add_column(struct sim *sim, struct column column, uint64_t *seed) {
    for (uint32_t i = 0; i < column.count; i++) {
        const uint32_t rank = i / column.width;
        const double x =
            column.front_x + (column.front_x < 0 ? -1.2 : 1.2) * rank + random_between(seed, -0.1f, 0.1f);
        const double y =
            1.2 * (i % column.width - (column.width - 1) / 2.0) + random_between(seed, -0.1f, 0.1f);
        add_ordered(sim, x, y, column.goal);
    }
}

void add_wall_with_gap(struct sim *sim, double x0, double x1, double gap_width) {
    add_block_obstacle(sim, x0, gap_width / 2, 0, x1, 200, 3);
    add_block_obstacle(sim, x0, -200, 0, x1, -gap_width / 2, 3);
}

void add_pen(struct sim *sim, double x, double y, double half_side) {
    const double x0 = x - half_side, x1 = x + half_side, y0 = y - half_side, y1 = y + half_side;
    add_block_obstacle(sim, x0, y0, 0, x1, y0 + 0.5, 3);
    add_block_obstacle(sim, x0, y1 - 0.5, 0, x1, y1, 3);
    add_block_obstacle(sim, x1 - 0.5, y0, 0, x1, y1, 3);
    add_block_obstacle(sim, x0, y0, 0, x0 + 0.5, y1, 3);
}

void add_bridge(struct sim *sim) {
    add_block_obstacle(sim, -2, -5, 2.7, 2, 5, 3);
    for (int step = 0; step < 12; step++)
        add_block_obstacle(sim, -2, 5 + 0.5 * step, 0, 2, 5.5 + 0.5 * step, 3 - 0.25 * step);
}

void run_for(struct sim *sim, double seconds) { sim_run(sim, (uint32_t)(seconds / sim->dt + 0.5)); }

struct trip run_until_arrived(struct sim *sim, uint32_t index, double limit_s) {
    const double *position = sim->agents[index].position;
    struct trip trip = {.low = {position[0], position[1], position[2]},
                        .high = {position[0], position[1], position[2]}};
    do {
        if (trip.seconds > limit_s)
            fail_msg("agent %u is still at (%.2f, %.2f, %.2f), with flags 0x%x", index, position[0],
                     position[1], position[2], sim->results[index].flags);
        const double x = position[0], y = position[1];
        sim_run(sim, 1);
        trip.seconds += sim->dt;
        trip.length += distance_to(sim, index, x, y);
        trip.flags |= sim->results[index].flags;
        for (int axis = 0; axis < 3; axis++) {
            trip.low[axis] = fmin(trip.low[axis], position[axis]);
            trip.high[axis] = fmax(trip.high[axis], position[axis]);
        }
    } while (!(trip.flags & JOSTLE_RESULT_ARRIVED));
    return trip;
}

double distance_to(const struct sim *sim, uint32_t index, double x, double y) {
    return hypot(sim->agents[index].position[0] - x, sim->agents[index].position[1] - y);
}

jostle_query *add_path_query(struct sim *sim, const double from[3], const double to[3]) {
    assert_true(sim->query_count < sim->setup.capacity.queries);
    jostle_query *query = &sim->queries[sim->query_count++];
    *query = (jostle_query){
        .kind = JOSTLE_QUERY_PATH, .radius = 0.4f, .distance = 1.8f, .max_hits = MAX_PATH_HITS};
    for (int axis = 0; axis < 3; axis++) {
        query->position[axis] = from[axis];
        query->direction[axis] = (float)(to[axis] - from[axis]);
    }
    return query;
}

const jostle_hit *path_end(const struct sim *sim, uint32_t query) {
    const jostle_answer *answer = &sim->answers[query];
    if (answer->hit_count == 0) fail_msg("query %u has no hits, and flags 0x%x", query, answer->flags);
    return &sim->hits[answer->first_hit + answer->hit_count - 1];
}
