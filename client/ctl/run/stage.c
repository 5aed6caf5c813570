#include "client/ctl/run/stage.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/run/props.h"

#define NOT_A_SCENE \
    "%.200s is not a scene; write a YAML file beside it with groups: {crowd: {count: 1000}} and "

static bool has_name(const char *path, const char *pattern) {
    return fnmatch(pattern, path, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* Read as YAML, a level's own file would get an error that helps nobody. */
static bool check_is_scene(const char *path, struct error *error) {
    if (has_name(path, "*.@(obj|gltf|glb|fbx|dae)"))
        return error_set(error, NOT_A_SCENE "meshes: {level: {file: %.100s}}", path, basename(path));
    if (has_name(path, "*.@(png|r16|raw)"))
        return error_set(error, NOT_A_SCENE "terrain: {file: %.100s, size: 500, heights: [0, 50]}", path,
                         basename(path));
    return true;
}

bool stage_read(const char *path, uint32_t frame_count, struct stage *stage, struct error *error) {
    *stage = (struct stage){.scene = check_is_scene(path, error) ? scene_file_load(path, error) : NULL};
    const struct scene_file *scene = stage->scene;
    if (!scene) return false;
    stage->frame_count = frame_count ? frame_count : scene_frame_at(scene, scene->duration_ms);
    if (stage->frame_count == 0) stage->frame_count = 1;
    return props_check(scene, stage->frame_count, error) && land_read(scene, &stage->land, error) &&
           army_muster(scene, &stage->army, error);
}

void stage_free(const struct stage *stage) {
    army_free(&stage->army);
    land_free(&stage->land);
    free(stage->scene);
}

bool stage_build_level(const struct stage *stage, jostle_world *world, const jostle_obstacle *obstacles,
                       uint32_t obstacle_count, jostle_level **level, struct error *error) {
    jostle_geometry geometry = land_geometry(&stage->land);
    geometry.obstacles = obstacles;
    geometry.obstacle_count = obstacle_count;
    *level = NULL;
    if (geometry.obstacle_count + geometry.heightfield_count + geometry.mesh_count == 0) return true;
    return jostle_create_level(world, &geometry, level) == JOSTLE_OK ||
           error_set(error, "cannot build the level: %s", jostle_last_error());
}
