/* A scene's agents, group after group, and the game logic that steers them. */
#pragma once
#include "client/ctl/run/formation.h"
#include "jostle.h"

struct army {
    jostle_agent *agents;
    struct offset *offsets; /* in their formations */
    uint8_t *legs;          /* how many waypoints each has passed */
};

/* Puts the agents in formation, at height 0. Call army_free afterward, even if it fails. */
bool army_muster(const struct scene_file *scene, struct army *army, struct error *error);
void army_free(const struct army *army);

/* Writes a frame's agents, handoffs and profiles. Agents that have fallen under `abyss` are disabled first.
 */
void army_fill_frame(const struct scene_file *scene, struct army *army, uint32_t frame_index, double abyss,
                     jostle_frame *frame);

/* A line for each group, on standard output: where it has got to. */
void army_report(const struct scene_file *scene, const struct army *army);
