#include "client/ctl/run/performance.h"

#include "client/ctl/run/props.h"

/* How far under the lowest geometry an agent has fallen off the level. */
#define ABYSS_M 20.0

static bool open_world(const char *socket, const struct stage *stage, struct play *play,
                       struct error *error) {
    const struct scene_file *scene = stage->scene;
    const float gravity = scene->physics.gravity;
    const jostle_options options = {.size = sizeof options,
                                    .socket = socket,
                                    .max_agents = scene->agent_count,
                                    .max_obstacles = scene->obstacle_count,
                                    .max_blasts = scene->blast_count,
                                    .substeps = play->trial.substeps,
                                    .solver = play->trial.solver,
                                    .gravity = gravity > 0 ? gravity : 0,
                                    .flags = (stage->land.has_floor ? 0u : JOSTLE_WORLD_NO_FLOOR) |
                                             (gravity == 0 ? JOSTLE_WORLD_NO_GRAVITY : 0u)};
    return jostle_open(&options, &play->world) == JOSTLE_OK || refuse_as_library(error);
}

static bool build_level(const struct stage *stage, struct play *play, struct error *error) {
    jostle_obstacle still[SCENE_MAX_OBSTACLES];
    uint32_t count = 0;
    for (uint32_t i = 0; i < stage->scene->obstacle_count; i++)
        if (!prop_moves(&stage->scene->obstacles[i]))
            still[count++] = prop_at(stage->scene, i, stage->obstacle_grounds[i], 0);
    return stage_build_level(stage, play->world, still, count, &play->level, error);
}

static bool add_props(const struct stage *stage, uint32_t frame_index, jostle_frame *frame,
                      struct error *error) {
    const struct scene_file *scene = stage->scene;
    for (uint32_t i = 0; i < scene->obstacle_count; i++)
        if (prop_moves(&scene->obstacles[i]))
            frame->obstacles[frame->obstacle_count++] =
                prop_at(scene, i, stage->obstacle_grounds[i], frame_index);
    for (uint32_t i = 0; i < scene->blast_count; i++) {
        if (scene_frame_at(scene, scene->blasts[i].time_ms) != frame_index) continue;
        const jostle_blast blast = prop_blast(&scene->blasts[i], stage->blast_grounds[i]);
        if (jostle_add_blast(frame, &blast) != JOSTLE_OK) return refuse_as_library(error);
    }
    return true;
}

static bool perform_frame(struct stage *stage, struct play *play, struct error *error) {
    jostle_frame *frame;
    if (jostle_begin_frame(play->world, &frame) != JOSTLE_OK) return refuse_as_library(error);
    frame->dt = play->dt;
    frame->level = play->level;
    army_fill_frame(stage->scene, &stage->army, play->frames_done, stage->bottom - ABYSS_M, frame);
    return add_props(stage, play->frames_done, frame, error) && play_begun_frame(play, error);
}

bool perform_stage(const char *socket, struct stage *stage, const struct trial *trial,
                   struct progress *progress, struct outcome *outcome, struct error *error) {
    struct play play = {
        .trial = *trial, .agents = stage->army.agents, .dt = 1.0f / (float)stage->scene->frame_rate};
    if (!open_world(socket, stage, &play, error)) return false;
    bool ok = build_level(stage, &play, error);
    while (ok && play.frames_done < trial->frame_count) {
        ok = perform_frame(stage, &play, error);
        progress_show(progress, play.frames_done);
    }
    progress_end(progress);
    ok = ok && play_measure(&play, outcome, error);
    jostle_close(play.world);
    return ok;
}
