/* jostlectl run */
#include <stdlib.h>
#include <string.h>

#include "client/ctl/bench/report.h"
#include "client/ctl/cli/interrupt.h"
#include "client/ctl/cli/server.h"
#include "client/ctl/cli/words.h"
#include "client/ctl/commands.h"
#include "client/ctl/run/performance.h"
#include "client/ctl/run/record_file.h"
#include "client/ctl/run/survey.h"
#include "shm/base/text.h"
#include "shm/recording/name.h"
#include "shm/validate/ranges.h"

enum { LOGGED_STEPS = 4 };

struct run {
    struct stage stage;
    struct trial trial;
    char name[48];
    char *recording;      /* its path, or NULL */
    bool names_recording; /* with --record, rather than in the environment */
    bool may_replace;
};

static bool perform(const struct server *server, struct run *run, const char *recording,
                    struct error *error) {
    if (recording && setenv(RECORD_VARIABLE, recording, 1) != 0) return error_set(error, "out of memory");
    struct progress progress =
        progress_begin(stderr, trial_label(&run->trial).text, run->trial.frame_count, LOGGED_STEPS);
    struct outcome outcome;
    if (!perform_stage(server->socket.text, &run->stage, &run->trial, &progress, &outcome, error))
        return false;
    putchar('\n');
    report_summary(&run->trial, &outcome);
    putchar('\n');
    army_report(run->stage.scene, &run->stage.army);
    return true;
}

static bool survey_and_perform(const struct server *server, void *context, struct error *error) {
    struct run *run = context;
    if (!survey_stage(server->socket.text, &run->stage, error)) return false;
    if (!run->names_recording) return perform(server, run, run->recording, error);
    struct target_file draft = {0};
    const char *recording = record_file_prepare(&draft, run->recording, run->may_replace, error);
    if (!recording) return false;
    const bool has_played = perform(server, run, recording, error);
    struct error lesser;
    const bool is_settled = record_file_settle(&draft, has_played ? error : &lesser);
    return has_played && is_settled && record_file_confirm(run->recording, run->trial.frame_count, error);
}

/* What the command line has set stays. */
static void complete_trial(struct run *run) {
    const struct scene_file *scene = run->stage.scene;
    (void)snprintf(run->name, sizeof run->name, "%s", basename(scene->path));
    make_printable(run->name, sizeof run->name);
    run->trial.name = run->name;
    run->trial.agent_count = scene->agent_count;
    run->trial.frame_count = run->stage.frame_count;
    if (!run->trial.substeps) run->trial.substeps = scene->physics.substeps;
    if (!run->trial.solver) run->trial.solver = scene->physics.solver;
}

/* The variable is put aside, so that the survey's world is not recorded. */
static bool choose_recording(const struct arguments *arguments, struct run *run, struct error *error) {
    const char *path = arguments_text(arguments, "--record");
    if (path && strcmp(path, "-") == 0)
        return error_set(error, "--record needs a file: the figures take standard output");
    run->names_recording = path != NULL;
    run->may_replace = arguments_text(arguments, "--force") != NULL;
    if (!path) path = getenv(RECORD_VARIABLE);
    if (!path || !*path) return true;
    run->recording = strdup(path);
    return (run->recording && unsetenv(RECORD_VARIABLE) == 0) || error_set(error, "out of memory");
}

static bool read_and_run(const struct arguments *arguments, struct run *run, struct error *error) {
    if (!stage_read(arguments_text(arguments, "--scene"), run->trial.frame_count, &run->stage, error))
        return false;
    complete_trial(run);
    land_describe(run->stage.scene, &run->stage.land);
    if (arguments_text(arguments, "--check")) {
        printf("%s can be read: %s, %s.\n", run->name, words_counted(run->trial.agent_count, "agent").text,
               words_counted(run->trial.frame_count, "frame").text);
        return true;
    }
    if (!choose_recording(arguments, run, error)) return false;
    interrupt_catch();
    return server_use(arguments_text(arguments, "--socket"), arguments_text(arguments, "--private") != NULL,
                      survey_and_perform, run, error);
}

static enum exit_code run_scene(const struct arguments *arguments, struct error *error) {
    struct run run = {0};
    if (!arguments_count(arguments, "--frames", 1, TRIAL_MAX_FRAMES, &run.trial.frame_count, error) ||
        !trial_read_substeps(arguments, &run.trial.substeps, error) ||
        !trial_read_solver(arguments, &run.trial.solver, error))
        return CODE_USAGE;
    const bool ok = read_and_run(arguments, &run, error);
    stage_free(&run.stage);
    free(run.recording);
    return ok ? CODE_DONE : CODE_FAILED;
}

const struct command run_command = {
    .name = "run",
    .summary = "Play a scene file, and print its figures",
    .details = "If no daemon is running, it starts a private one. jostle-scene(5) describes the file.\n",
    .flags = {{"--scene", "SCENE", "a YAML file", true},
              {"--record", "FILE", "write a recording of the run", false},
              {"--force", NULL, "replace the recording if it exists", false},
              {"--frames", "N", "how many (default: as the scene's duration says)", false},
              {"--substeps", "N", "in a frame, or auto (default: the scene's, else the daemon's setting)",
               false},
              {"--solver", "NAME", "pbd or avbd (default: the scene's, else the daemon's setting)", false},
              {"--check", NULL, "only read the scene and the files that it names", false},
              PRIVATE_FLAG,
              SOCKET_FLAG},
    .required_operands = 1,
    .run = run_scene,
};
