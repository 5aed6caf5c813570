/* Generates the scene of orders_scene.h, and its changes. */
#include "tests/support/physics/orders_scene.h"

enum { GOAL_IDS = 7, LEVEL_BUILDINGS = 30, FRAME_BUILDINGS = 12, PATHS = 4 };
enum { LAYER_MUD = 1 << 1, LAYER_ROAD = 1 << 2, LAYER_WATER = 1 << 3 };

static double random_coordinate(uint64_t *random) { return random_between(random, -40, 40); }

static jostle_obstacle *add_building(struct sim *sim, uint64_t *random) {
    const double x = random_coordinate(random), y = random_coordinate(random);
    const double length = random_between(random, 1, 14), width = random_between(random, 0.3f, 6);
    const double height = random_below(random, 4) == 0 ? 0.25 : 3;
    jostle_obstacle *building = add_block_obstacle(sim, x, y, 0, x + length, y + width, height);
    /* These are unit quaternions with rational components. */
    const float turns[][2] = {{0, 1}, {0.6f, 0.8f}, {0.28f, 0.96f}, {0.8f, 0.6f}};
    memcpy(&building->rotation[2], turns[random_below(random, COUNT_OF(turns))], sizeof *turns);
    return building;
}

static void add_town(struct sim *sim, uint64_t *random) {
    add_bridge(sim);
    for (int i = 0; i < LEVEL_BUILDINGS; i++) add_building(sim, random);
    for (uint32_t layer = LAYER_MUD; layer <= LAYER_WATER; layer *= 2)
        add_building(sim, random)->layer = layer;
    sim_set_level(sim, (jostle_geometry){.plane_count = 1,
                                         .planes = &(jostle_plane){.normal = {0, 0, 1}},
                                         .obstacle_count = sim->obstacle_count,
                                         .obstacles = sim->obstacles});
    sim->obstacle_count = 0;
    add_pen(sim, 20, 20, 4);
    for (int i = 0; i < FRAME_BUILDINGS; i++) add_building(sim, random);

    sim->areas[sim->area_count++] = (jostle_area){.layer = LAYER_MUD, .mask = 2, .cost = 4};
    sim->areas[sim->area_count++] = (jostle_area){.layer = LAYER_ROAD, .mask = 2, .cost = 0.5f};
    sim->areas[sim->area_count++] =
        (jostle_area){.layer = LAYER_WATER, .mask = 2, .flags = JOSTLE_AREA_BARRED};
    sim->profile_count = 3;
    sim->profiles[0].mask = sim->profiles[1].mask = sim->profiles[2].mask = 1;
    sim->profiles[1].layer = 3;
    sim->profiles[1].flags = JOSTLE_PROFILE_AVOIDS | JOSTLE_PROFILE_STAYS_ON_GROUND;
}

static void give_random_order(jostle_order *order, uint64_t *random) {
    order->goal = random_below(random, GOAL_IDS + 1);
    const bool has_offset = random_below(random, 8) == 0;
    for (int axis = 0; axis < 2; axis++) order->offset[axis] = has_offset ? random_between(random, -5, 5) : 0;
}

/* Half of the agents start close together, so that they must avoid one another. */
static void add_random_agent(struct sim *sim, uint64_t *random) {
    const double spread = random_below(random, 2) ? 1 : 0.2;
    const double x = random_coordinate(random) * spread, y = random_coordinate(random) * spread;
    const uint32_t index = add_ordered(sim, x, y, 0), kind = random_below(random, 20);
    jostle_agent *agent = &sim->agents[index];
    agent->profile = (uint16_t)random_below(random, sim->profile_count);
    agent->team = (uint16_t)random_below(random, 3);
    if (kind == 0) agent->radius = 1.1f;
    if (kind == 1) agent->flags = JOSTLE_AGENT_HOLDS;
    if (kind == 2) agent->flags = JOSTLE_AGENT_FLYING;
    if (kind == 3) agent->flags = JOSTLE_AGENT_OWN_FLOOR;
    if (kind == 4) sim_steer(sim, index, 2, -1);
    if (kind != 1 && kind != 4) give_random_order(&sim->orders[index], random);
}

struct sim *orders_scene_new(uint64_t seed, uint32_t agent_count) {
    struct sim *sim = orders_sim_new(agent_count);
    add_town(sim, &seed);
    add_goal(sim, 1, 0, 0, 3);
    add_goal(sim, 2, 20, 20, 0);
    add_goal(sim, 3, 0, -2, 0)->radius = 3;
    for (uint32_t i = 4; i < GOAL_IDS + 3; i++) {
        const double x = random_coordinate(&seed), y = random_coordinate(&seed);
        add_goal(sim, i < GOAL_IDS ? i : GOAL_IDS, x, y, 0);
    }
    while (sim->count < agent_count) add_random_agent(sim, &seed);
    return sim;
}

void orders_scene_change(struct sim *sim, uint64_t *random) {
    sim->goals[3].position[0] += 0.1;
    if (random_below(random, 10) == 0) {
        jostle_goal *moved = &sim->goals[4 + random_below(random, sim->goal_count - 4)];
        moved->position[1] = random_coordinate(random);
    }
    if (random_below(random, 6) == 0 && sim->obstacle_count > 0) {
        const uint32_t removed = random_below(random, sim->obstacle_count);
        sim->obstacles[removed] = sim->obstacles[--sim->obstacle_count];
    }
    if (random_below(random, 6) == 0) add_building(sim, random);
    give_random_order(&sim->orders[random_below(random, sim->count)], random);

    sim->query_count = 0;
    for (int i = 0; i < PATHS; i++) {
        const jostle_agent *agent = &sim->agents[random_below(random, sim->count)];
        const jostle_goal *goal = &sim->goals[random_below(random, 4)];
        add_path_query(sim, agent->position, goal->position)->filter.ignore_id = i % 2 ? agent->id : 0;
    }
}
