/* The benchmark scenes, which tests/bench/README.md defines: where each agent starts, and how it steers.
 * Lengths are in metres, and z is up. The scenes give the same bits on every machine, so tests may hash them.
 *
 * These are C rather than scene files because each is a formula of the agent count, with values for each
 * agent and game logic between frames, and because the drivers for other physics engines run them too. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle/gameplay.h"
#include "jostle/geometry.h"
#include "jostle/navigation.h"
#include "jostle/records.h"

#ifdef __cplusplus
extern "C" {
#endif

enum scene_kind {
    SCENE_MARCH,     /* a loose crowd with few contacts */
    SCENE_CLASH,     /* two armies meet head on */
    SCENE_SWARM,     /* all agents jam around the origin */
    SCENE_PRESS,     /* swarm with mass ratios of 100 */
    SCENE_CAMP,      /* the crowd of march stands still, except that the twentieth at one edge walks away */
    SCENE_SIEGE,     /* a crowd in a walled town, with terrain, a mesh and obstacles */
    SCENE_TOWN_CAMP, /* camp, in the town of siege; its eastern edge walks north */
    SCENE_PATROL,    /* camp, but those who walk are scattered among the rest */
    SCENE_BATTLE,    /* the frame of an RTS, in the town of siege */
    /* The rest are variants of swarm that expose a solver tuned only for swarm. */
    SCENE_CHURN,     /* the array is shuffled and a tenth of the agents are replaced in every frame */
    SCENE_SIZES,     /* radii from 0.2 to 2 m */
    SCENE_CLUMPS,    /* 100 jams, far apart */
    SCENE_FLYERS,    /* fast, light agents fly through the jam */
    SCENE_ALLIES,    /* two teams with soft allies */
    SCENE_FRICTION,  /* all have friction */
    SCENE_EVENTS,    /* every contact is reported */
    SCENE_HEIGHTS,   /* heights from 1 to 3 m */
    SCENE_UNORDERED, /* random ids */
    SCENE_Y_UP,      /* the world's y axis is up; the runner converts to and from it */
};

/* The first SCENE_COUNT scenes need only an infinite floor, so any physics engine can run them. */
enum { SCENE_COUNT = SCENE_PRESS + 1, ALL_SCENE_COUNT = SCENE_Y_UP + 1 };

/* More would not fit on the town's terrain. */
enum { SIEGE_MAX_AGENTS = 500000, TOWN_CAMP_MAX_AGENTS = 300000 };

enum { SCENE_FRAMES = 420, SCENE_FRAMES_PER_S = 60 };
#define SCENE_DT_S (1.0f / SCENE_FRAMES_PER_S)

/* Indexed by enum scene_kind. */
extern const char *const scene_names[ALL_SCENE_COUNT];

/* In these scenes, most agents stand still. */
bool scene_is_camp(enum scene_kind kind);

static inline bool scene_has_town(enum scene_kind kind) {
    return kind == SCENE_SIEGE || kind == SCENE_TOWN_CAMP || kind == SCENE_BATTLE;
}

/* A frame lasts this many times SCENE_DT_S. */
static inline uint32_t scene_frame_length(enum scene_kind kind) { return kind == SCENE_BATTLE ? 2 : 1; }

/* Writes every field of every agent. */
void scene_place(enum scene_kind kind, jostle_agent *agents, uint32_t count);

/* These give an agent's site in the starting lattice, and its random offset of up to max_jitter along x and
 * y, for scenes that are defined elsewhere. */
uint32_t scene_site(uint32_t index, uint32_t count);
void scene_jitter(uint32_t index, double max_jitter, double offset[2]);

/* Puts the agents in teams 1 and 2: by army in clash, and at random in the other scenes. */
void scene_assign_teams(enum scene_kind kind, jostle_agent *agents, uint32_t count);

/* Writes every field of every handoff. The agents must be in the order in which scene_place and scene_advance
 * left them. */
void scene_steer(enum scene_kind kind, const jostle_agent *agents, jostle_handoff *handoffs, uint32_t count);

/* Runs the game logic between frames, which only churn and flyers have. Call it after applying each frame's
 * results, so that frames_done starts at 1. */
void scene_advance(enum scene_kind kind, jostle_agent *agents, uint32_t count, uint32_t frames_done);

/* Returns the query that an agent makes in a run with queries: its nearest enemy within 5 m. */
jostle_query scene_query(const jostle_agent *agent);

/* ---- battle, in scene_battle.c. Its agents start as in siege, and each has one of three roles. */

enum { BATTLE_GOALS = 20, BATTLE_AVOIDING_PROFILE = 1 };

/* Sets the teams and profiles. scene_place calls it. */
void battle_enlist(jostle_agent *agents, uint32_t count);

/* As scene_steer, which calls it. */
void battle_steer(const jostle_agent *agents, jostle_handoff *handoffs, uint32_t count);

/* Writes every agent's first order. */
void battle_give_orders(jostle_order *orders, uint32_t count);

/* Writes the queries of the agents that press into the enemy, and returns their number. */
uint32_t battle_ask(const jostle_agent *agents, uint32_t count, bool needs_sight, jostle_query *queries);

/* These write the goals and the building as they are in a frame, from 0. The second returns false while there
 * is no building. */
void battle_place_goals(jostle_goal goals[BATTLE_GOALS], uint32_t agent_count, uint32_t frame);
bool battle_place_building(jostle_obstacle *building, uint32_t agent_count, uint32_t frame);

/* ---- The town of siege, in scene_town.c. It is the same for any number of agents. */

enum {
    TOWN_OBSTACLES = 2000,
    TOWN_TRIANGLES = 200000,
    TOWN_SAMPLES = 1024 /* along a side of the terrain */
};

/* Builds the terrain, the wall and the houses in one allocation, which the caller frees. Returns NULL if
 * memory runs out. */
jostle_geometry *town_build(void);

/* Writes the obstacles as they are at the start of a frame. The first frame is 0. */
void town_place_obstacles(jostle_obstacle obstacles[TOWN_OBSTACLES], uint32_t frame);

#ifdef __cplusplus
}
#endif
