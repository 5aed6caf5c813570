/* The benchmark scenes, which docs/performance.md defines: where each agent starts, and where it
 * wants to go. Metres, z up. They give the same bits on every machine, so tests may hash them. */
#pragma once
#include <stdint.h>

#include "jostle/records.h"

#ifdef __cplusplus
extern "C" {
#endif

enum scene_kind {
    SCENE_MARCH,
    SCENE_CLASH,
    SCENE_SWARM,
    SCENE_PRESS,
    SCENE_SIEGE,
    SCENE_CHURN,
    SCENE_SIZES,
    SCENE_CLUMPS,
    SCENE_FLYERS
};

/* The first SCENE_COUNT are on the endless floor, so any engine can play them. Siege needs scene_town.h too.
 * The last four are swarm made hard for a solver that suits only swarm. */
enum { SCENE_COUNT = SCENE_PRESS + 1, ALL_SCENE_COUNT = SCENE_FLYERS + 1 };

/* Any more would not fit on its terrain. */
enum { SIEGE_MAX_AGENTS = 500000 };

/* A run is so many frames, of which the last are timed: by then the crowd has jammed. */
enum { SCENE_FRAMES = 420, SCENE_TIMED_FRAMES = 120, SCENE_FRAMES_PER_S = 60 };
#define SCENE_DT_S (1.0f / SCENE_FRAMES_PER_S)

/* Indexed by kind. */
extern const char *const scene_names[ALL_SCENE_COUNT];

/* Writes every field of every agent. */
void scene_place(enum scene_kind kind, jostle_agent *agents, uint32_t count);

/* What the game does to its agents between frames: call it once each frame's results are applied, so with
 * frames_done from 1. Only churn and flyers need it. */
void scene_advance(enum scene_kind kind, jostle_agent *agents, uint32_t count, uint32_t frames_done);

/* Puts the agents in teams 1 and 2: each army of clash in one, and elsewhere at random. */
void scene_enlist(enum scene_kind kind, jostle_agent *agents, uint32_t count);

/* Writes every field of every handoff. The agents must be in the order that scene_place and scene_advance
 * gave them. */
void scene_steer(enum scene_kind kind, const jostle_agent *agents, jostle_handoff *handoffs, uint32_t count);

#ifdef __cplusplus
}
#endif
