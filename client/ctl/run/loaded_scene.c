/* Fixed obstacles and areas are part of the scene's level. The other obstacles are sent in every frame. */
#include "client/ctl/run/loaded_scene.h"

#include <stdlib.h>

#include "client/ctl/run/obstacles.h"

/* An agent that is this far below the lowest geometry has fallen off the level. */
#define FALL_LIMIT_M 20.0

bool scene_load(struct scene_file *file, uint32_t frame_count, struct loaded_scene *scene,
                struct error *error) {
    *scene = (struct loaded_scene){.file = file};
    scene->frame_count = frame_count ? frame_count : scene_frame_at(file, file->duration_ms);
    if (scene->frame_count == 0) scene->frame_count = 1;
    return obstacles_check(file, scene->frame_count, error) && scene_level_load(file, &scene->level, error) &&
           agents_create(file, &scene->agents, error);
}

void scene_unload(const struct loaded_scene *scene) {
    agents_free(&scene->agents);
    scene_level_free(&scene->level);
    free(scene->file);
}

bool scene_create_level(const struct loaded_scene *scene, jostle_world *world,
                        const jostle_obstacle *obstacles, uint32_t obstacle_count, jostle_level **level,
                        struct error *error) {
    jostle_geometry geometry = scene_level_geometry(&scene->level);
    geometry.obstacles = obstacles;
    geometry.obstacle_count = obstacle_count;
    *level = NULL;
    if (geometry.obstacle_count + geometry.heightfield_count + geometry.mesh_count == 0) return true;
    return jostle_create_level(world, &geometry, level) == JOSTLE_OK ||
           error_set(error, "cannot build the level: %s", jostle_last_error());
}

uint32_t scene_fixed_obstacles(const struct loaded_scene *scene, jostle_obstacle *obstacles) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < scene->file->obstacle_count; i++)
        if (obstacle_is_fixed(&scene->file->obstacles[i]))
            obstacles[count++] = obstacle_record(scene->file, i, scene->obstacle_ground_heights[i], 0);
    return count;
}

static bool fill_frame(const struct scene_runner *runner, jostle_frame *frame, struct error *error) {
    struct loaded_scene *scene = runner->context;
    const struct scene_file *file = scene->file;
    agents_remove_fallen(file, &scene->agents, scene->bottom - FALL_LIMIT_M);
    agents_steer(file, &scene->agents, runner->frames_done, runner->output, frame);
    for (uint32_t i = 0; i < file->obstacle_count; i++)
        if (!obstacle_is_fixed(&file->obstacles[i]) && obstacle_is_present(file, i, runner->frames_done))
            frame->obstacles[frame->obstacle_count++] =
                obstacle_record(file, i, scene->obstacle_ground_heights[i], runner->frames_done);
    for (uint32_t i = 0; i < file->cost_count; i++) frame->areas[frame->area_count++] = cost_record(file, i);
    for (uint32_t i = 0; i < file->blast_count; i++) {
        if (scene_frame_at(file, file->blasts[i].time_ms) != runner->frames_done) continue;
        const jostle_blast blast = blast_record(&file->blasts[i], scene->blast_ground_heights[i]);
        if (jostle_add_blast(frame, &blast) != JOSTLE_OK) return error_from_library(error);
    }
    return true;
}

static bool create_whole_level(const struct loaded_scene *scene, struct scene_runner *runner,
                               struct error *error) {
    jostle_obstacle shapes[SCENE_MAX_OBSTACLES + SCENE_MAX_AREAS];
    uint32_t count = scene_fixed_obstacles(scene, shapes);
    for (uint32_t i = 0; i < scene->file->area_count; i++)
        shapes[count++] = area_shape(scene->file, i, scene->bottom, scene->top);
    return scene_create_level(scene, runner->world, shapes, count, &runner->level, error);
}

bool scene_open_runner(struct loaded_scene *scene, const char *socket, const struct run_spec *spec,
                       struct scene_runner *runner, struct error *error) {
    const struct scene_file *file = scene->file;
    const float gravity = file->physics.gravity; /* negative for the daemon's setting */
    const jostle_options options = {.size = sizeof options,
                                    .socket = socket,
                                    .max_agents = file->agent_count,
                                    .max_obstacles = file->obstacle_count,
                                    .max_blasts = file->blast_count,
                                    .max_goals = scene->agents.goal_count,
                                    .max_areas = file->cost_count,
                                    .substeps = spec->substeps,
                                    .solver = spec->solver,
                                    .gravity = gravity > 0 ? gravity : 0,
                                    .flags = (scene->level.has_floor ? 0u : JOSTLE_WORLD_NO_FLOOR) |
                                             (gravity == 0 ? JOSTLE_WORLD_NO_GRAVITY : 0u)};
    *runner = (struct scene_runner){.spec = *spec,
                                    .agents = scene->agents.records,
                                    .dt = 1.0f / (float)file->frame_rate,
                                    .fill_frame = fill_frame,
                                    .context = scene};
    if (jostle_open(&options, &runner->world) != JOSTLE_OK) return error_from_library(error);
    if (create_whole_level(scene, runner, error)) return true;
    jostle_close(runner->world);
    return false;
}
