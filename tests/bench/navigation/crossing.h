/* The scenes cross and circle, in which agents must pass each other, and their measures. jostle and RVO2
 * share this code, so that both are steered and measured alike. Lengths are in metres, and z is up. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle/records.h"

#ifdef __cplusplus
extern "C" {
#endif

enum crossing_kind { CROSSING_CROSS, CROSSING_CIRCLE, CROSSING_KIND_COUNT };
extern const char *const crossing_names[CROSSING_KIND_COUNT];

enum { CROSSING_FRAMES_PER_S = 30, CROSSING_SUBSTEPS = 4 };
#define CROSSING_DT_S (1.0f / CROSSING_FRAMES_PER_S)
#define CROSSING_SPEED 1.5f

/* These cover all the frames so far. */
struct crossing_stats {
    double seconds;
    double arrived_percent;
    double overlap; /* the summed percent of all pairs, for each agent, averaged over a look every second */
    double twitch;  /* the mean size of the acceleration */
    /* At the latest look: the agents that share a square of a 3 m grid with one that goes the other way along
     * x. */
    double mixed_percent;
};

struct crossing {
    uint32_t agent_count, frames_done, arrived_count;
    struct crossing_agent *states;
    double overlap_sum, acceleration_sum;
    struct crossing_stats stats;
};

/* Writes every field of every agent. Returns false if memory runs out. */
bool crossing_begin(struct crossing *crossing, enum crossing_kind kind, jostle_agent *agents, uint32_t count);

/* Accepts a zeroed struct. */
void crossing_end(const struct crossing *crossing);

/* Writes the desired velocities, and leaves the rest of the handoffs unchanged. */
void crossing_steer(const struct crossing *crossing, const jostle_agent *agents, jostle_handoff *handoffs);

/* Updates the stats. Call it after every frame. Returns false if memory runs out. */
bool crossing_measure(struct crossing *crossing, const jostle_agent *agents);

#ifdef __cplusplus
}
#endif
