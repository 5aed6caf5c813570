/* The interface that a driver implements for a peer, which is another physics engine that jostle is compared
 * with. Each driver is linked with harness.c into its own executable, because two versions of one engine
 * cannot share a process.
 *
 * A driver gives its engine the best case: no friction, rotation, gravity, ground, continuous collision or,
 * where all agents move, sleep. Agents stay on the plane z = 0. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "jostle/records.h"

#ifdef __cplusplus
extern "C" {
#endif

struct peer;

/* A single-threaded engine ignores thread_count. Returns NULL if memory runs out. */
struct peer *peer_create(const jostle_agent *agents, uint32_t count, uint32_t thread_count);
void peer_destroy(struct peer *peer);

/* Writes the engine's version and settings as one line. */
void peer_describe(const struct peer *peer, char *text, size_t size);

void peer_set_velocity(struct peer *peer, uint32_t index, float x, float y);

void peer_step(struct peer *peer, float dt);

/* Copies a body's position and velocity into the agent. */
void peer_read(const struct peer *peer, uint32_t index, jostle_agent *agent);

/* For the scene camp, which only an engine that defines these can run. The first lets bodies sleep, and the
 * second copies the positions of those that the last step moved. */
void peer_enable_sleep(struct peer *peer) __attribute__((weak));
void peer_read_moved(const struct peer *peer, jostle_agent *agents) __attribute__((weak));

#ifdef __cplusplus
}
#endif
