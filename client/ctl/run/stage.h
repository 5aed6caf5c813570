/* All that a scene file leads to, ready to be played. */
#pragma once
#include "client/ctl/run/army.h"
#include "client/ctl/run/land.h"

struct stage {
    struct scene_file *scene;
    uint32_t frame_count;
    struct land land;
    struct army army;
    /* The survey fills these in. */
    double obstacle_grounds[SCENE_MAX_OBSTACLES], blast_grounds[SCENE_MAX_BLASTS];
    double bottom; /* of the land and the obstacles */
};

/* Reads the scene and its files, and needs no daemon. With 0 frames the scene's duration counts. Call
 * stage_free afterward, even if it fails. */
bool stage_read(const char *path, uint32_t frame_count, struct stage *stage, struct error *error);
void stage_free(const struct stage *stage);

/* Creates the level of the land and those obstacles, or gives NULL where there is nothing to put in it. */
bool stage_build_level(const struct stage *stage, jostle_world *world, const jostle_obstacle *obstacles,
                       uint32_t obstacle_count, jostle_level **level, struct error *error);
