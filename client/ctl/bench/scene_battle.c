/* The roles, orders, queries and events of the scene battle. town_layout.h describes its town.
 *
 * The crowd is cut into blocks of about a sector each, from west to east. The blocks march, press and stand
 * in turn, so each role has a third of the agents, and meets the other two at its edges. */
#include <math.h>

#include "client/ctl/bench/scene.h"
#include "client/ctl/bench/town_layout.h"
#include "shm/base/integer_hash.h"

enum role { ROLE_MARCH, ROLE_PRESS, ROLE_STAND, ROLE_COUNT };

enum { FRAMES_PER_S = SCENE_FRAMES_PER_S / 2, BUILDING_ID = 2 * TOWN_OBSTACLES };

#define SPEED_M_S 3.0
#define QUERY_RANGE_M 2.5f
#define GOAL_Y_M (TOWN_GAP_M + LOT_ROWS * LOT_WIDTH_M + 10.0) /* beyond the last houses */
#define GOAL_MOVE_M 15.0
#define BUILDING_Y_M (TOWN_GAP_M + 2 * LOT_WIDTH_M) /* a crossroads */

struct soldier {
    uint32_t index; /* in the game's arrays */
    enum role role;
    uint32_t group, goal; /* a group is one block of each role; the goal counts from 0 */
    double gate_x;
};

/* siege fills its sectors in turn, and `placed` counts the agents in that order. */
static struct soldier soldier_at(uint32_t placed, uint32_t count) {
    const uint32_t sectors = sectors_for(count), depth = (count + sectors - 1) / sectors;
    const uint32_t groups = sectors < ROLE_COUNT ? 1 : sectors / ROLE_COUNT;
    const uint32_t rank = (placed % sectors) * depth + placed / sectors;
    const double from_west = (rank + 0.5) / (sectors * depth);
    const double blocks = from_west * groups * ROLE_COUNT, in_block = blocks - floor(blocks);
    const uint32_t group = (uint32_t)blocks / ROLE_COUNT;
    return (struct soldier){scene_site(placed, count), (enum role)((uint32_t)blocks % ROLE_COUNT), group,
                            (uint32_t)((group + in_block) * BATTLE_GOALS / groups),
                            filled_gate_x(placed % sectors, sectors)};
}

void battle_enlist(jostle_agent *agents, uint32_t count) {
    for (uint32_t placed = 0; placed < count; placed++) {
        const struct soldier soldier = soldier_at(placed, count);
        jostle_agent *agent = &agents[soldier.index];
        const bool is_second =
            soldier.role == ROLE_PRESS ? agent->position[0] > soldier.gate_x : soldier.group % 2;
        agent->team = is_second ? 2 : 1;
        agent->profile = soldier.role == ROLE_MARCH ? BATTLE_AVOIDING_PROFILE : 0;
    }
}

/* The teams press from the west and the east into the street that leads to their gate, and each aims a metre
 * beyond its middle. */
void battle_steer(const jostle_agent *agents, jostle_handoff *handoffs, uint32_t count) {
    for (uint32_t placed = 0; placed < count; placed++) {
        const struct soldier soldier = soldier_at(placed, count);
        const jostle_agent *agent = &agents[soldier.index];
        const double ahead = soldier.gate_x + (agent->team == 1 ? 1.0 : -1.0) - agent->position[0];
        const double speed = soldier.role == ROLE_PRESS ? SPEED_M_S * ahead / fmax(fabs(ahead), 1.0) : 0.0;
        handoffs[soldier.index] =
            (jostle_handoff){.desired_velocity = {(float)speed}, .max_acceleration = 10.0f};
    }
}

void battle_give_orders(jostle_order *orders, uint32_t count) {
    for (uint32_t placed = 0; placed < count; placed++) {
        const struct soldier soldier = soldier_at(placed, count);
        orders[soldier.index] = (jostle_order){.goal = soldier.role == ROLE_MARCH ? soldier.goal + 1 : 0,
                                               .speed = (float)SPEED_M_S};
    }
}

uint32_t battle_ask(const jostle_agent *agents, uint32_t count, bool needs_sight, jostle_query *queries) {
    uint32_t query_count = 0;
    for (uint32_t placed = 0; placed < count; placed++) {
        const struct soldier soldier = soldier_at(placed, count);
        if (soldier.role != ROLE_PRESS) continue;
        const jostle_agent *agent = &agents[soldier.index];
        jostle_query *query = &queries[query_count++];
        *query = scene_query(agent);
        query->distance = QUERY_RANGE_M;
        if (!needs_sight) continue;
        query->flags = JOSTLE_QUERY_FROM_AGENT | JOSTLE_QUERY_IN_SIGHT;
        query->filter.ignore_id = agent->id;
        for (uint32_t axis = 0; axis < 3; axis++) query->position[axis] -= agent->position[axis];
    }
    return query_count;
}

/* The goals are evenly spread north of the filled sectors. In second s, goal s mod 20 moves. */
void battle_place_goals(jostle_goal goals[BATTLE_GOALS], uint32_t agent_count, uint32_t frame) {
    const uint32_t sectors = sectors_for(agent_count), second = frame / FRAMES_PER_S;
    const double west = filled_gate_x(0, sectors) - SECTOR_WIDTH_M / 2.0;
    for (uint32_t i = 0; i < BATTLE_GOALS; i++) {
        const uint32_t moves = (second + BATTLE_GOALS - i) / BATTLE_GOALS;
        const double x = west + SECTOR_WIDTH_M * sectors * (i + 0.5) / BATTLE_GOALS,
                     y = GOAL_Y_M + GOAL_MOVE_M * (moves % 2);
        goals[i] = (jostle_goal){.position = {x, y, terrain_height(x, y)}, .id = i + 1};
    }
}

/* In odd seconds, a building blocks the street behind a gate that is chosen at random. */
bool battle_place_building(jostle_obstacle *building, uint32_t agent_count, uint32_t frame) {
    const uint32_t sectors = sectors_for(agent_count), second = frame / FRAMES_PER_S;
    if (second % 2 == 0) return false;
    const double x = filled_gate_x((uint32_t)(mix64(second) % sectors), sectors);
    *building = (jostle_obstacle){.position = {x, BUILDING_Y_M, terrain_height(x, BUILDING_Y_M) + 1.5},
                                  .half_extents = {3.0f, 3.0f, 2.5f},
                                  .id = BUILDING_ID,
                                  .shape = JOSTLE_SHAPE_BOX};
    return true;
}
