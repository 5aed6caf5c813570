/* The three steps from a scene file to a result: load it, put its contents on the ground, and run it. */
#include "client/ctl/run/scene.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/run/obstacles.h"

/* ---- Loading */

#define NOT_A_SCENE \
    "%.200s is not a scene; write a YAML file beside it with groups: {crowd: {count: 1000}} and "

/* A mesh or a heightmap that was parsed as YAML would give a baffling error. */
static bool check_is_not_geometry(const char *path, struct error *error) {
    if (fnmatch("*.@(obj|gltf|glb|fbx|dae)", path, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
        return error_set(error, NOT_A_SCENE "meshes: {level: {file: %.100s}}", path, basename(path));
    if (fnmatch("*.@(png|r16|raw)", path, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
        return error_set(error, NOT_A_SCENE "terrain: {file: %.100s, size: 500, heights: [0, 50]}", path,
                         basename(path));
    return true;
}

bool scene_load(const char *path, uint32_t frame_count, struct loaded_scene *scene, struct error *error) {
    *scene = (struct loaded_scene){.file = check_is_not_geometry(path, error) ? scene_file_load(path, error)
                                                                              : NULL};
    const struct scene_file *file = scene->file;
    if (!file) return false;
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

/* Uploads the terrain, the meshes and the given obstacles. The level is NULL if there are none of those. */
static bool create_level(const struct loaded_scene *scene, jostle_world *world,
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

/* ---- Finding the ground. Obstacles and blasts come first, because agents may stand on the obstacles. */

enum { RAYS_PER_FRAME = 16384 };

_Static_assert((int)RAYS_PER_FRAME >= SCENE_MAX_OBSTACLES + SCENE_MAX_BLASTS,
               "the rays of all obstacles and blasts fit in one frame");

/* A ray that started exactly on a surface could miss it. */
#define RAY_CLEARANCE_M 0.05

struct ray_caster {
    struct loaded_scene *scene;
    jostle_world *world;
    jostle_level *level;
    double top; /* the highest point that a ray can hit */
    jostle_frame *frame;
    const jostle_output *output;
    struct error *error;
};

static bool begin_rays(struct ray_caster *caster) {
    if (jostle_begin_frame(caster->world, &caster->frame) != JOSTLE_OK)
        return error_from_library(caster->error);
    caster->frame->level = caster->level;
    return true;
}

/* The ray goes straight down, to below the lowest geometry. */
static void add_ray(const struct ray_caster *caster, double x, double y, double z) {
    const double drop = z - caster->scene->bottom;
    caster->frame->queries[caster->frame->query_count++] =
        (jostle_query){.kind = JOSTLE_QUERY_SWEEP,
                       .flags = JOSTLE_QUERY_SKIP_AGENTS | JOSTLE_QUERY_FIRST_HITS,
                       .position = {x, y, z + RAY_CLEARANCE_M},
                       .direction = {0, 0, -1},
                       .distance = (float)((drop > 0 ? drop : 0) + 1)};
}

/* If the ray hit nothing, the error names `part` as the culprit. */
static bool read_hit_height(const struct ray_caster *caster, uint32_t ray, const struct scene_part *part,
                            double *height) {
    const jostle_answer *answer = &caster->output->answers[ray];
    const double *start = caster->frame->queries[ray].position;
    if (answer->hit_count == 0)
        return scene_part_error(caster->error, caster->scene->file, part,
                                "there is no ground under [%.1f, %.1f]; move it onto the level%s", start[0],
                                start[1], caster->scene->level.has_floor ? "" : ", or add floor: yes");
    *height = caster->output->hits[answer->first_hit].point[2];
    return true;
}

static bool ground_obstacles_and_blasts(struct ray_caster *caster) {
    struct loaded_scene *scene = caster->scene;
    const struct scene_file *file = scene->file;
    if (!begin_rays(caster)) return false;
    for (uint32_t i = 0; i < file->obstacle_count; i++)
        add_ray(caster, file->obstacles[i].position.at[0], file->obstacles[i].position.at[1], caster->top);
    for (uint32_t i = 0; i < file->blast_count; i++)
        add_ray(caster, file->blasts[i].position.at[0], file->blasts[i].position.at[1], caster->top);
    if (!submit_and_wait(caster->world, &caster->output, caster->error)) return false;

    for (uint32_t i = 0; i < file->obstacle_count; i++)
        if (file->obstacles[i].position.count == 2 &&
            !read_hit_height(caster, i, &file->obstacles[i].part, &scene->obstacle_ground_heights[i]))
            return false;
    for (uint32_t i = 0; i < file->blast_count; i++)
        if (file->blasts[i].position.count == 2 &&
            !read_hit_height(caster, file->obstacle_count + i, &file->blasts[i].part,
                             &scene->blast_ground_heights[i]))
            return false;
    return true;
}

/* Queries see obstacles where they are at the end of the frame, so these have their velocities removed. */
static void add_obstacles_at_rest(struct ray_caster *caster) {
    struct loaded_scene *scene = caster->scene;
    caster->frame->obstacle_count = scene->file->obstacle_count;
    for (uint32_t i = 0; i < scene->file->obstacle_count; i++) {
        jostle_obstacle *obstacle = &caster->frame->obstacles[i];
        *obstacle = obstacle_record(scene->file, i, scene->obstacle_ground_heights[i], 0);
        for (int axis = 0; axis < 3; axis++) obstacle->velocity[axis] = obstacle->angular_velocity[axis] = 0;
        caster->top = fmax(caster->top, obstacle->position[2] + obstacle_half_height(obstacle));
        scene->bottom = fmin(scene->bottom, obstacle->position[2] - obstacle_half_height(obstacle));
    }
}

/* If a group's position has a third number, its rays start at that height, for example inside a building. */
static bool ground_agents(struct ray_caster *caster, jostle_agent *agents, uint32_t count) {
    const struct scene_group *groups = caster->scene->file->groups;
    if (!begin_rays(caster)) return false;
    add_obstacles_at_rest(caster);
    for (uint32_t i = 0; i < count; i++) {
        const struct scene_vector *start = &groups[agents[i].profile].position;
        add_ray(caster, agents[i].position[0], agents[i].position[1],
                start->count == 3 ? start->at[2] : caster->top);
    }
    if (!submit_and_wait(caster->world, &caster->output, caster->error)) return false;
    for (uint32_t i = 0; i < count; i++)
        if (!read_hit_height(caster, i, &groups[agents[i].profile].part, &agents[i].position[2]))
            return false;
    return true;
}

bool scene_find_ground(const char *socket, struct loaded_scene *scene, struct error *error) {
    const jostle_options options = {.size = sizeof options,
                                    .socket = socket,
                                    .max_agents = 1,
                                    .max_obstacles = scene->file->obstacle_count,
                                    .flags = scene->level.has_floor ? 0 : JOSTLE_WORLD_NO_FLOOR,
                                    .max_queries = RAYS_PER_FRAME,
                                    .max_hits = RAYS_PER_FRAME};
    struct ray_caster caster = {.scene = scene, .top = scene->level.top, .error = error};
    scene->bottom = scene->level.bottom;
    if (jostle_open(&options, &caster.world) != JOSTLE_OK) return error_from_library(error);
    bool ok = create_level(scene, caster.world, NULL, 0, &caster.level, error) &&
              ground_obstacles_and_blasts(&caster);
    for (uint32_t first = 0; ok && first < scene->file->agent_count; first += RAYS_PER_FRAME) {
        const uint32_t remaining = scene->file->agent_count - first;
        ok = ground_agents(&caster, scene->agents.records + first,
                           remaining < RAYS_PER_FRAME ? remaining : RAYS_PER_FRAME);
    }
    jostle_close(caster.world);
    return ok;
}

/* ---- Running. Static obstacles are part of the level, and moving ones are sent in every frame. */

/* An agent that is this far below the lowest geometry has fallen off the level. */
#define FALL_LIMIT_M 20.0

static bool fill_frame(const struct scene_runner *runner, jostle_frame *frame, struct error *error) {
    struct loaded_scene *scene = runner->context;
    const struct scene_file *file = scene->file;
    agents_steer(file, &scene->agents, runner->frames_done, scene->bottom - FALL_LIMIT_M, frame);
    for (uint32_t i = 0; i < file->obstacle_count; i++)
        if (obstacle_moves(&file->obstacles[i]))
            frame->obstacles[frame->obstacle_count++] =
                obstacle_record(file, i, scene->obstacle_ground_heights[i], runner->frames_done);
    for (uint32_t i = 0; i < file->blast_count; i++) {
        if (scene_frame_at(file, file->blasts[i].time_ms) != runner->frames_done) continue;
        const jostle_blast blast = blast_record(&file->blasts[i], scene->blast_ground_heights[i]);
        if (jostle_add_blast(frame, &blast) != JOSTLE_OK) return error_from_library(error);
    }
    return true;
}

bool scene_run(const char *socket, struct loaded_scene *scene, const struct run_spec *spec,
               struct progress *progress, struct run_result *result, struct error *error) {
    const struct scene_file *file = scene->file;
    const float gravity = file->physics.gravity; /* negative for the daemon's setting */
    const jostle_options options = {.size = sizeof options,
                                    .socket = socket,
                                    .max_agents = file->agent_count,
                                    .max_obstacles = file->obstacle_count,
                                    .max_blasts = file->blast_count,
                                    .substeps = spec->substeps,
                                    .solver = spec->solver,
                                    .gravity = gravity > 0 ? gravity : 0,
                                    .flags = (scene->level.has_floor ? 0u : JOSTLE_WORLD_NO_FLOOR) |
                                             (gravity == 0 ? JOSTLE_WORLD_NO_GRAVITY : 0u)};
    struct scene_runner runner = {.spec = *spec,
                                  .agents = scene->agents.records,
                                  .dt = 1.0f / (float)file->frame_rate,
                                  .fill_frame = fill_frame,
                                  .context = scene};
    if (jostle_open(&options, &runner.world) != JOSTLE_OK) return error_from_library(error);

    jostle_obstacle static_obstacles[SCENE_MAX_OBSTACLES];
    uint32_t static_count = 0;
    for (uint32_t i = 0; i < file->obstacle_count; i++)
        if (!obstacle_moves(&file->obstacles[i]))
            static_obstacles[static_count++] = obstacle_record(file, i, scene->obstacle_ground_heights[i], 0);
    const bool ok = create_level(scene, runner.world, static_obstacles, static_count, &runner.level, error) &&
                    runner_run(&runner, progress, error) && runner_measure(&runner, result, error);
    jostle_close(runner.world);
    return ok;
}
