/* A scene file together with the level and the agents that it describes, ready to run. */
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
    double bottom; /* the lowest point of the level and the obstacles */
};

/* Reads a scene file and the files that it names, which needs no daemon. A frame_count of 0 means the scene's
 * own duration. Call scene_unload afterward, even after a failure. */
bool scene_load(const char *path, uint32_t frame_count, struct loaded_scene *scene, struct error *error);
void scene_unload(const struct loaded_scene *scene);

/* Puts the obstacles, blasts and agents on the ground, by casting rays down through the daemon. The rays use
 * a world of their own, so that the scene's first frame is also the first frame of its world and its
 * recording. */
bool scene_find_ground(const char *socket, struct loaded_scene *scene, struct error *error);

/* Runs the scene to its end. Call scene_find_ground first. The substeps and the solver come from the spec. */
bool scene_run(const char *socket, struct loaded_scene *scene, const struct run_spec *spec,
               struct progress *progress, struct run_result *result, struct error *error);
