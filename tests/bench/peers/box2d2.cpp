/* The benchmark's driver for Box2D 2.4, which is single-threaded. Agents are circles. */
#include <box2d/box2d.h>
#include <cstdio>
#include <vector>

#include "tests/bench/peers/peer.h"

enum { VELOCITY_ITERATIONS = 8, POSITION_ITERATIONS = 3 };

struct peer {
    b2World world{b2Vec2(0.0f, 0.0f)};
    std::vector<b2Body *> bodies;
};

static b2Body *create_body(b2World &world, const jostle_agent &agent) {
    b2BodyDef definition;
    definition.type = b2_dynamicBody;
    definition.position.Set(static_cast<float>(agent.position[0]), static_cast<float>(agent.position[1]));
    definition.fixedRotation = true;
    b2Body *body = world.CreateBody(&definition);

    b2CircleShape circle;
    circle.m_radius = agent.radius;
    b2FixtureDef fixture;
    fixture.shape = &circle;
    fixture.friction = 0.0f;
    fixture.density = agent.mass / (b2_pi * agent.radius * agent.radius);
    body->CreateFixture(&fixture);
    return body;
}

struct peer *peer_create(const jostle_agent *agents, uint32_t count, uint32_t /*thread_count*/) {
    auto *peer = new struct peer;
    peer->world.SetAllowSleeping(false);
    peer->world.SetContinuousPhysics(false);
    for (uint32_t i = 0; i < count; i++) peer->bodies.push_back(create_body(peer->world, agents[i]));
    return peer;
}

void peer_destroy(struct peer *peer) { delete peer; }

void peer_describe(const struct peer * /*peer*/, char *text, size_t size) {
    (void)snprintf(text, size, "version %d.%d.%d, circles, %d + %d iterations, 1 thread", b2_version.major,
                   b2_version.minor, b2_version.revision, VELOCITY_ITERATIONS, POSITION_ITERATIONS);
}

void peer_set_velocity(struct peer *peer, uint32_t index, float x, float y) {
    peer->bodies[index]->SetLinearVelocity(b2Vec2(x, y));
}

void peer_step(struct peer *peer, float dt) {
    peer->world.Step(dt, VELOCITY_ITERATIONS, POSITION_ITERATIONS);
}

void peer_read(const struct peer *peer, uint32_t index, jostle_agent *agent) {
    const b2Body *body = peer->bodies[index];
    agent->position[0] = body->GetPosition().x;
    agent->position[1] = body->GetPosition().y;
    agent->velocity[0] = body->GetLinearVelocity().x;
    agent->velocity[1] = body->GetLinearVelocity().y;
}
