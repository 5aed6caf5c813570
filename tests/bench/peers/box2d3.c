/* The benchmark's driver for Box2D v3, using its built-in task scheduler. Agents are circles. */
#include <box2d/box2d.h>
#include <box2d/constants.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/bench/peers/peer.h"

enum { SUBSTEPS = 4 }; /* as Box2D's manual recommends */

struct peer {
    b2WorldId world;
    uint32_t thread_count;
    b2BodyId bodies[];
};

static b2BodyId create_body(b2WorldId world, const jostle_agent *agent, uint32_t index) {
    b2BodyDef definition = b2DefaultBodyDef();
    definition.type = b2_dynamicBody;
    definition.position.x = (float)agent->position[0];
    definition.position.y = (float)agent->position[1];
    definition.userData = (void *)(uintptr_t)index; /* NOLINT(performance-no-int-to-ptr) */
    definition.motionLocks.angularZ = true;
    const b2BodyId body = b2CreateBody(world, &definition);

    b2ShapeDef shape = b2DefaultShapeDef();
    shape.material.friction = 0.0f;
    shape.density = agent->mass / (B2_PI * agent->radius * agent->radius);
    const b2Circle circle = {.radius = agent->radius};
    b2CreateCircleShape(body, &shape, &circle);
    return body;
}

struct peer *peer_create(const jostle_agent *agents, uint32_t count, uint32_t thread_count) {
    struct peer *peer = malloc(sizeof *peer + count * sizeof peer->bodies[0]);
    if (!peer) return NULL;
    peer->thread_count = thread_count < B2_MAX_WORKERS ? thread_count : B2_MAX_WORKERS;

    b2WorldDef definition = b2DefaultWorldDef();
    definition.gravity = b2Vec2_zero;
    definition.enableSleep = false;
    definition.enableContinuous = false;
    definition.workerCount = (int)peer->thread_count;
    peer->world = b2CreateWorld(&definition);
    for (uint32_t i = 0; i < count; i++) peer->bodies[i] = create_body(peer->world, &agents[i], i);
    return peer;
}

void peer_destroy(struct peer *peer) {
    b2DestroyWorld(peer->world);
    free(peer);
}

void peer_describe(const struct peer *peer, char *text, size_t size) {
    const b2Version version = b2GetVersion();
    (void)snprintf(text, size, "version %d.%d.%d, circles, %d substeps, %u thread%s", version.major,
                   version.minor, version.revision, SUBSTEPS, peer->thread_count,
                   peer->thread_count == 1 ? "" : "s");
}

void peer_set_velocity(struct peer *peer, uint32_t index, float x, float y) {
    b2Body_SetLinearVelocity(peer->bodies[index], (b2Vec2){x, y});
}

void peer_enable_sleep(struct peer *peer) { b2World_EnableSleeping(peer->world, true); }

void peer_read_moved(const struct peer *peer, jostle_agent *agents) {
    const b2BodyEvents events = b2World_GetBodyEvents(peer->world);
    for (const b2BodyMoveEvent *event = events.moveEvents; event < events.moveEvents + events.moveCount;
         event++) {
        jostle_agent *agent = &agents[(uintptr_t)event->userData];
        agent->position[0] = event->transform.p.x;
        agent->position[1] = event->transform.p.y;
    }
}

void peer_step(struct peer *peer, float dt) { b2World_Step(peer->world, dt, SUBSTEPS); }

void peer_read(const struct peer *peer, uint32_t index, jostle_agent *agent) {
    const b2Pos position = b2Body_GetPosition(peer->bodies[index]);
    const b2Vec2 velocity = b2Body_GetLinearVelocity(peer->bodies[index]);
    agent->position[0] = position.x;
    agent->position[1] = position.y;
    agent->velocity[0] = velocity.x;
    agent->velocity[1] = velocity.y;
}
