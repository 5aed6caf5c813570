/* What the harness asks of another physics engine. Each driver defines these functions and becomes an
 * executable of its own, since two versions of one engine cannot share a process.
 *
 * A driver gives its engine the best case: no friction, rotation, gravity, ground, sleep or continuous
 * collision. Agents stay on the plane z = 0. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "jostle/records.h"

#ifdef __cplusplus
extern "C" {
#endif

struct peer;

/* An engine that cannot use threads ignores their count. NULL when memory runs out. */
struct peer *peer_create(const jostle_agent *agents, uint32_t count, uint32_t thread_count);
void peer_destroy(struct peer *peer);

/* The engine's version and settings, in one line. */
void peer_describe(const struct peer *peer, char *text, size_t size);

void peer_set_velocity(struct peer *peer, uint32_t index, float x, float y);

/* The only call that is timed. */
void peer_step(struct peer *peer, float dt);

/* Updates the agent's position and velocity. */
void peer_read(const struct peer *peer, uint32_t index, jostle_agent *agent);

#ifdef __cplusplus
}
#endif
