/* jostlectl run: loads a scene file, puts its contents on the ground, runs it, and optionally records it. */
#include <fnmatch.h>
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
#include "client/ctl/run/ground.h"
#include "client/ctl/run/loaded_scene.h"
#include "shm/base/text.h"
#include "shm/recording/file_name.h"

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
    struct scene_runner runner;
    struct run_result result;
    if (!scene_open_runner(&run->scene, socket, &run->spec, &runner, error)) return false;
    const bool ok = runner_run(&runner, &progress, error) && runner_measure(&runner, &result, error);
    if (ok) {
        putchar('\n');
        report_summary(&run->spec, &result);
        agents_report_arrivals(run->scene.file, &run->scene.agents, runner.output->results);
        putchar('\n');
        agents_report_groups(run->scene.file, &run->scene.agents, runner.output->results);
    }
    jostle_close(runner.world);
    return ok;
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
    const char *path = arguments_text(arguments, "--scene");
    struct scene_file *file = check_is_not_geometry(path, error) ? scene_file_load(path, error) : NULL;
    if (!file || !scene_load(file, run->spec.frame_count, &run->scene, error)) return false;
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
