/* The benchmark's driver for Box3D, using its built-in task scheduler. Agents are upright capsules, locked to
 * a plane. */
#include <box3d/box3d.h>
#include <box3d/constants.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/bench/peers/peer.h"

enum { SUBSTEPS = 4 };

struct peer {
    b3WorldId world;
    uint32_t thread_count;
    b3BodyId bodies[];
};

static float capsule_volume(const jostle_agent *agent) {
    return B3_PI * agent->radius * agent->radius * (agent->height - 2.0f / 3.0f * agent->radius);
}

static b3BodyId create_body(b3WorldId world, const jostle_agent *agent) {
    b3BodyDef definition = b3DefaultBodyDef();
    definition.type = b3_dynamicBody;
    definition.position.x = (float)agent->position[0];
    definition.position.y = (float)agent->position[1];
    definition.motionLocks =
        (b3MotionLocks){.linearZ = true, .angularX = true, .angularY = true, .angularZ = true};
    const b3BodyId body = b3CreateBody(world, &definition);

    b3ShapeDef shape = b3DefaultShapeDef();
    shape.baseMaterial.friction = 0.0f;
    shape.density = agent->mass / capsule_volume(agent);
    const b3Capsule capsule = {.center1 = {0.0f, 0.0f, agent->radius},
                               .center2 = {0.0f, 0.0f, agent->height - agent->radius},
                               .radius = agent->radius};
    b3CreateCapsuleShape(body, &shape, &capsule);
    return body;
}

struct peer *peer_create(const jostle_agent *agents, uint32_t count, uint32_t thread_count) {
    struct peer *peer = malloc(sizeof *peer + count * sizeof peer->bodies[0]);
    if (!peer) return NULL;
    peer->thread_count = thread_count < B3_MAX_WORKERS ? thread_count : B3_MAX_WORKERS;

    b3WorldDef definition = b3DefaultWorldDef();
    definition.gravity = b3Vec3_zero;
    definition.enableSleep = false;
    definition.enableContinuous = false;
    definition.workerCount = peer->thread_count;
    peer->world = b3CreateWorld(&definition);
    for (uint32_t i = 0; i < count; i++) peer->bodies[i] = create_body(peer->world, &agents[i]);
    return peer;
}

void peer_destroy(struct peer *peer) {
    b3DestroyWorld(peer->world);
    free(peer);
}

void peer_describe(const struct peer *peer, char *text, size_t size) {
    const b3Version version = b3GetVersion();
    (void)snprintf(text, size, "version %d.%d.%d, capsules, %d substeps, %u thread%s", version.major,
                   version.minor, version.revision, SUBSTEPS, peer->thread_count,
                   peer->thread_count == 1 ? "" : "s");
}

void peer_set_velocity(struct peer *peer, uint32_t index, float x, float y) {
    b3Body_SetLinearVelocity(peer->bodies[index], (b3Vec3){x, y, 0.0f});
}

void peer_step(struct peer *peer, float dt) { b3World_Step(peer->world, dt, SUBSTEPS); }

void peer_read(const struct peer *peer, uint32_t index, jostle_agent *agent) {
    const b3Pos position = b3Body_GetPosition(peer->bodies[index]);
    const b3Vec3 velocity = b3Body_GetLinearVelocity(peer->bodies[index]);
    agent->position[0] = position.x;
    agent->position[1] = position.y;
    agent->velocity[0] = velocity.x;
    agent->velocity[1] = velocity.y;
}
