/* A scene file together with the level and the agents that it describes, and the frames that play it. Call
 * scene_load, scene_find_ground (ground.h) and scene_open_runner, in that order. A scene in which everything
 * stands on the floor can skip the second. */
#pragma once
#include "client/ctl/bench/runner.h"
#include "client/ctl/run/agents.h"
#include "client/ctl/run/level.h"

struct loaded_scene {
    struct scene_file *file;
    uint32_t frame_count;
    struct scene_level level;
    struct scene_agents agents;
    /* scene_find_ground sets these. */
    double obstacle_ground_heights[SCENE_MAX_OBSTACLES], blast_ground_heights[SCENE_MAX_BLASTS];
    double bottom, top; /* the lowest and highest points of the level and the obstacles, at the start */
};

/* Takes ownership of `file`, and reads the files that it names, which needs no daemon. A frame_count of 0
 * means the scene's own duration. Call scene_unload afterward, even after a failure. */
bool scene_load(struct scene_file *file, uint32_t frame_count, struct loaded_scene *scene,
                struct error *error);
void scene_unload(const struct loaded_scene *scene);

/* Uploads the terrain, the meshes and the given obstacles. The level is NULL if there are none of those. */
bool scene_create_level(const struct loaded_scene *scene, jostle_world *world,
                        const jostle_obstacle *obstacles, uint32_t obstacle_count, jostle_level **level,
                        struct error *error);

/* Writes the obstacles that never move, appear or disappear, and returns their count. */
uint32_t scene_fixed_obstacles(const struct loaded_scene *scene, jostle_obstacle *obstacles);

/* The substeps and the solver come from the spec. After a success, the caller closes runner->world. */
bool scene_open_runner(struct loaded_scene *scene, const char *socket, const struct run_spec *spec,
                       struct scene_runner *runner, struct error *error);
