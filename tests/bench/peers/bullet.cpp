/* The benchmark's driver for Bullet, on one thread. Agents are upright capsules, locked to a plane. */
#include <btBulletDynamicsCommon.h>
#include <cstdio>
#include <deque>

#include "tests/bench/peers/peer.h"

/* `world` points to the other members, so it is declared last and therefore destroyed first. */
struct peer {
    std::deque<btCapsuleShapeZ> shapes;
    std::deque<btRigidBody> bodies;
    btDefaultCollisionConfiguration configuration;
    btCollisionDispatcher dispatcher{&configuration};
    btDbvtBroadphase broadphase;
    btSequentialImpulseConstraintSolver solver;
    btDiscreteDynamicsWorld world{&dispatcher, &broadphase, &solver, &configuration};
};

static void add_body(struct peer *peer, const jostle_agent &agent) {
    btCapsuleShapeZ &shape = peer->shapes.emplace_back(agent.radius, agent.height - 2.0f * agent.radius);
    btRigidBody &body = peer->bodies.emplace_back(agent.mass, nullptr, &shape);
    const btVector3 centre(static_cast<btScalar>(agent.position[0]), static_cast<btScalar>(agent.position[1]),
                           0.0f);
    body.setCenterOfMassTransform(btTransform(btQuaternion::getIdentity(), centre));
    body.setLinearFactor(btVector3(1.0f, 1.0f, 0.0f));
    body.setAngularFactor(0.0f);
    body.setFriction(0.0f);
    body.setActivationState(DISABLE_DEACTIVATION);
    peer->world.addRigidBody(&body);
}

struct peer *peer_create(const jostle_agent *agents, uint32_t count, uint32_t /*thread_count*/) {
    auto *peer = new struct peer;
    peer->world.setGravity(btVector3(0.0f, 0.0f, 0.0f));
    peer->world.getDispatchInfo().m_useContinuous = false;
    for (uint32_t i = 0; i < count; i++) add_body(peer, agents[i]);
    return peer;
}

void peer_destroy(struct peer *peer) {
    /* Remove the pairs first, because the world's destructor would search all of them once for each body. */
    btOverlappingPairCache *cache = peer->broadphase.getOverlappingPairCache();
    while (cache->getNumOverlappingPairs() > 0) {
        const btBroadphasePair &last = cache->getOverlappingPairArray()[cache->getNumOverlappingPairs() - 1];
        cache->removeOverlappingPair(last.m_pProxy0, last.m_pProxy1, &peer->dispatcher);
    }
    delete peer;
}

void peer_describe(const struct peer *peer, char *text, size_t size) {
    (void)snprintf(text, size, "version %d.%02d, capsules, %d iterations, 1 thread", btGetVersion() / 100,
                   btGetVersion() % 100, peer->world.getSolverInfo().m_numIterations);
}

void peer_set_velocity(struct peer *peer, uint32_t index, float x, float y) {
    peer->bodies[index].setLinearVelocity(btVector3(x, y, 0.0f));
}

/* With maxSubSteps = 0, Bullet takes exactly one step of dt and does not interpolate. */
void peer_step(struct peer *peer, float dt) { peer->world.stepSimulation(dt, 0); }

void peer_read(const struct peer *peer, uint32_t index, jostle_agent *agent) {
    const btRigidBody &body = peer->bodies[index];
    agent->position[0] = body.getCenterOfMassPosition().x();
    agent->position[1] = body.getCenterOfMassPosition().y();
    agent->velocity[0] = body.getLinearVelocity().x();
    agent->velocity[1] = body.getLinearVelocity().y();
}
