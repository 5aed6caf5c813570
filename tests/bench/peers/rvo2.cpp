/* The benchmark's driver for RVO2, which avoids collisions by ORCA and has no contacts. Agents are circles,
 * and the velocity that the harness sets is their preferred velocity. */
#include <RVO/RVO.h>
#include <cstdio>
#include <omp.h>

#include "tests/bench/navigation/crossing.h"
#include "tests/bench/peers/peer.h"

enum { MAX_NEIGHBOURS = 10 };
static const float NEIGHBOUR_RANGE_M = 3.0f, HORIZON_S = 2.0f;

struct peer {
    RVO::RVOSimulator simulator;
    uint32_t thread_count;
};

struct peer *peer_create(const jostle_agent *agents, uint32_t count, uint32_t thread_count) {
    auto *peer = new struct peer;
    peer->thread_count = thread_count;
    omp_set_num_threads(static_cast<int>(thread_count));
    for (const jostle_agent *agent = agents; agent < agents + count; agent++) {
        const RVO::Vector2 position(static_cast<float>(agent->position[0]),
                                    static_cast<float>(agent->position[1]));
        peer->simulator.addAgent(position, NEIGHBOUR_RANGE_M, MAX_NEIGHBOURS, HORIZON_S, HORIZON_S,
                                 agent->radius, CROSSING_SPEED);
    }
    return peer;
}

void peer_destroy(struct peer *peer) { delete peer; }

void peer_describe(const struct peer *peer, char *text, size_t size) {
    (void)snprintf(text, size,
                   "%d neighbours within %g m, a horizon of %g s, at most %g m/s, %u OpenMP threads",
                   MAX_NEIGHBOURS, NEIGHBOUR_RANGE_M, HORIZON_S, CROSSING_SPEED, peer->thread_count);
}

void peer_set_velocity(struct peer *peer, uint32_t index, float x, float y) {
    peer->simulator.setAgentPrefVelocity(index, RVO::Vector2(x, y));
}

void peer_step(struct peer *peer, float dt) {
    peer->simulator.setTimeStep(dt);
    peer->simulator.doStep();
}

void peer_read(const struct peer *peer, uint32_t index, jostle_agent *agent) {
    const RVO::Vector2 &position = peer->simulator.getAgentPosition(index),
                       &velocity = peer->simulator.getAgentVelocity(index);
    agent->position[0] = position.x();
    agent->position[1] = position.y();
    agent->velocity[0] = velocity.x();
    agent->velocity[1] = velocity.y();
}
