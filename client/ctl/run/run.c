/* jostlectl run: loads a scene file, puts its contents on the ground, runs it, and optionally records it. */
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "client/ctl/bench/runner.h"
#include "client/ctl/cli/atomic_file.h"
#include "client/ctl/cli/format.h"
#include "client/ctl/cli/private_daemon.h"
#include "client/ctl/cli/process.h"
#include "client/ctl/commands.h"
#include "client/ctl/recording/reader.h"
#include "client/ctl/run/agents.h"
#include "client/ctl/run/level.h"
#include "client/ctl/run/obstacles.h"
#include "shm/base/text.h"
#include "shm/recording/file_name.h"

/* A scene file together with the level and the agents that it describes. */
struct loaded_scene {
    struct scene_file *file;
    uint32_t frame_count;
    struct scene_level level;
    struct scene_agents agents;
    /* scene_find_ground sets these. */
    double obstacle_ground_heights[SCENE_MAX_OBSTACLES], blast_ground_heights[SCENE_MAX_BLASTS];
    double bottom; /* the lowest point of the level and the obstacles */
};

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

/* Reads a scene file and the files that it names, which needs no daemon. A frame_count of 0 means the scene's
 * own duration. Call scene_unload afterward, even after a failure. */
static bool scene_load(const char *path, uint32_t frame_count, struct loaded_scene *scene,
                       struct error *error) {
    *scene = (struct loaded_scene){.file = check_is_not_geometry(path, error) ? scene_file_load(path, error)
                                                                              : NULL};
    const struct scene_file *file = scene->file;
    if (!file) return false;
    scene->frame_count = frame_count ? frame_count : scene_frame_at(file, file->duration_ms);
    if (scene->frame_count == 0) scene->frame_count = 1;
    return obstacles_check(file, scene->frame_count, error) && scene_level_load(file, &scene->level, error) &&
           agents_create(file, &scene->agents, error);
}

static void scene_unload(const struct loaded_scene *scene) {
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

/* Puts the obstacles, blasts and agents on the ground, by casting rays down through the daemon. The rays use
 * a world of their own, so that the scene's first frame is also the first frame of its world and its
 * recording. */
static bool scene_find_ground(const char *socket, struct loaded_scene *scene, struct error *error) {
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

/* Runs the scene to its end. Call scene_find_ground first. The substeps and the solver come from the spec. */
static bool scene_run(const char *socket, struct loaded_scene *scene, const struct run_spec *spec,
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

/* ---- Reporting */

enum { PROGRESS_LOG_LINES = 4 };

struct run {
    struct loaded_scene scene;
    struct run_spec spec;
    char name[48];        /* of the scene file, for display */
    char *recording_path; /* or NULL */
    bool has_record_flag; /* The path came from --record, and not from the environment. */
    bool may_replace;
};

/* As for any game, the library does the recording, to the path in an environment variable. */
static bool run_and_report(const char *socket, struct run *run, const char *recording_path,
                           struct error *error) {
    if (recording_path && setenv(RECORD_VARIABLE, recording_path, 1) != 0)
        return error_set(error, "out of memory");
    struct progress progress =
        progress_begin(stderr, run_label(&run->spec).text, run->spec.frame_count, PROGRESS_LOG_LINES);
    struct run_result result;
    if (!scene_run(socket, &run->scene, &run->spec, &progress, &result, error)) return false;
    putchar('\n');
    report_summary(&run->spec, &result);
    putchar('\n');
    agents_report(run->scene.file, &run->scene.agents);
    return true;
}

/* ---- --record */

static bool has_recorded_frame(const char *path) {
    struct error unused;
    struct recording *recording = recording_open(path, &unused);
    const bool has_frame = recording && recording_info(recording)->frame_count > 0;
    recording_close(recording);
    return has_frame;
}

/* The library never overwrites a file, and would record under a numbered name instead. So it is given a
 * temporary file, which replaces the old one if it gets at least one frame, even if the run then fails. */
static bool run_and_replace_recording(const char *socket, struct run *run, struct error *error) {
    struct atomic_file file;
    if (!atomic_file_open(&file, run->recording_path,
                          ATOMIC_FILE_STREAM | (run->may_replace ? ATOMIC_FILE_REPLACE : 0), error))
        return false;
    (void)flock(file.fd, LOCK_UN); /* The library needs to take the lock itself. */
    const bool ok = run_and_report(socket, run, file.temporary_path, error);
    struct error second_error;
    if (has_recorded_frame(file.temporary_path))
        return atomic_file_close(&file, ok ? error : &second_error) && ok;
    atomic_file_discard(&file);
    return ok && error_set(error, "no frame was recorded, so %s is unchanged", run->recording_path);
}

/* Prints what the recording holds, and fails unless that is the whole run. */
static bool verify_recording(const char *path, uint32_t frame_count, struct error *error) {
    struct recording *recording = recording_open(path, error);
    if (!recording) return false;
    const size_t recorded_count = recording_info(recording)->frame_count;
    printf("\nRecorded %s, in %.1f MB.\n", format_count(recorded_count, "frame").text,
           (double)recording_info(recording)->file_bytes / 1e6);
    recording_close(recording);
    return recorded_count == frame_count ||
           error_set(error, "%s holds only %s of the %s", path, format_number(recorded_count).text,
                     format_count(frame_count, "frame").text);
}

static bool run_and_record(const char *socket, struct run *run, struct error *error) {
    const char *path = run->recording_path;
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) /* A pipe or a device cannot be read back. */
        return run_and_report(socket, run, path, error);
    const bool ok = exists && status.st_size > 0 ? run_and_replace_recording(socket, run, error)
                                                 : run_and_report(socket, run, path, error);
    return ok && verify_recording(path, run->spec.frame_count, error);
}

/* The environment variable is unset for now, so that the world of scene_find_ground is not recorded. */
static bool choose_recording_path(const struct arguments *arguments, struct run *run, struct error *error) {
    const char *path = arguments_text(arguments, "--record");
    if (path && strcmp(path, "-") == 0)
        return error_set(error, "--record needs a file, because the results go to standard output");
    run->has_record_flag = path != NULL;
    run->may_replace = arguments_text(arguments, "--force") != NULL;
    if (!path) path = getenv(RECORD_VARIABLE);
    if (!path || !*path) return true;
    run->recording_path = strdup(path);
    return (run->recording_path && unsetenv(RECORD_VARIABLE) == 0) || error_set(error, "out of memory");
}

/* ---- The command */

static bool run_on_server(const struct command_daemon *server, void *context, struct error *error) {
    struct run *run = context;
    const char *socket = server->socket.text;
    if (!scene_find_ground(socket, &run->scene, error)) return false;
    return run->has_record_flag ? run_and_record(socket, run, error)
                                : run_and_report(socket, run, run->recording_path, error);
}

/* Flags take precedence over the scene file. */
static void complete_spec(struct run *run) {
    const struct scene_file *file = run->scene.file;
    (void)snprintf(run->name, sizeof run->name, "%s", basename(file->path));
    make_printable(run->name, sizeof run->name);
    run->spec.name = run->name;
    run->spec.agent_count = file->agent_count;
    run->spec.frame_count = run->scene.frame_count;
    if (!run->spec.substeps) run->spec.substeps = file->physics.substeps;
    if (!run->spec.solver) run->spec.solver = file->physics.solver;
}

static bool load_and_run(const struct arguments *arguments, struct run *run, struct error *error) {
    if (!scene_load(arguments_text(arguments, "--scene"), run->spec.frame_count, &run->scene, error))
        return false;
    complete_spec(run);
    scene_level_describe(run->scene.file, &run->scene.level);
    if (arguments_text(arguments, "--check")) {
        printf("%s can be read: %s, %s.\n", run->name, format_count(run->spec.agent_count, "agent").text,
               format_count(run->spec.frame_count, "frame").text);
        return true;
    }
    if (!choose_recording_path(arguments, run, error)) return false;
    interrupt_catch();
    return with_daemon(arguments_text(arguments, "--socket"), arguments_text(arguments, "--private") != NULL,
                       run_on_server, run, error);
}

static enum exit_code run_scene_file(const struct arguments *arguments, struct error *error) {
    struct run run = {0};
    if (!arguments_count(arguments, "--frames", 1, MAX_RUN_FRAMES, &run.spec.frame_count, error) ||
        !read_substeps_flag(arguments, &run.spec.substeps, error) ||
        !read_solver_flag(arguments, &run.spec.solver, error))
        return CODE_USAGE;
    const bool ok = load_and_run(arguments, &run, error);
    scene_unload(&run.scene);
    free(run.recording_path);
    return ok ? CODE_DONE : CODE_FAILED;
}

const struct command run_command = {
    .name = "run",
    .summary = "Run a scene file, and print the results",
    .details = "If no daemon is running, a private one is started. jostle-scene(5) describes the file.\n",
    .flags = {{"--scene", "SCENE", "a YAML file", true},
              {"--record", "FILE", "write a recording of the run", false},
              {"--force", NULL, "replace the recording if it exists", false},
              {"--frames", "N", "number of frames (default: from the scene's duration)", false},
              {"--substeps", "N", "substeps per frame, or auto (default: the scene's, else the daemon's)",
               false},
              {"--solver", "NAME", "pbd or avbd (default: the scene's, else the daemon's)", false},
              {"--check", NULL, "only read the scene and the files that it names", false},
              PRIVATE_FLAG,
              SOCKET_FLAG},
    .required_flag_count = 1,
    .run = run_scene_file,
};
