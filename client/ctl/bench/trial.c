#include "client/ctl/bench/trial.h"

#include <stdio.h>

#include "client/ctl/cli/words.h"
#include "config/yaml/setting.h"
#include "shm/validate/ranges.h"

bool trial_read(const struct arguments *arguments, struct trial *trial, struct error *error) {
    return arguments_count(arguments, "--agents", 1, MAX_WORLD_AGENTS, &trial->agent_count, error) &&
           arguments_count(arguments, "--frames", 1, TRIAL_MAX_FRAMES, &trial->frame_count, error) &&
           trial_read_substeps(arguments, &trial->substeps, error);
}

bool trial_read_substeps(const struct arguments *arguments, uint32_t *substeps, struct error *error) {
    static const struct setting setting = {.least = 1, .most = MAX_SUBSTEPS};
    const char *text = arguments_text(arguments, "--substeps");
    struct error reason;
    if (!text || substeps_type.parse(&setting, text, substeps, &reason)) return true;
    struct phrase allowed = {{0}};
    substeps_type.describe(&setting, &allowed);
    return error_set(error, "--substeps: %s (allowed: %s)", reason.text, allowed.text);
}

bool trial_read_solver(const struct arguments *arguments, uint32_t *solver, struct error *error) {
    static const char *const names[] = {"pbd", "avbd"};
    const char *text = arguments_text(arguments, "--solver");
    if (!text) return true;
    size_t choice;
    if (!argument_choice("--solver", text, names, sizeof names / sizeof *names, &choice, error)) return false;
    *solver = choice == 0 ? JOSTLE_SOLVER_PBD : JOSTLE_SOLVER_AVBD;
    return true;
}

bool trial_check(const struct trial *trial, struct error *error) {
    if (trial->scene == SCENE_SIEGE && trial->agent_count > SIEGE_MAX_AGENTS)
        return error_set(error, "--agents: siege has room for %s", words_grouped(SIEGE_MAX_AGENTS).text);
    if (trial->has_queries && trial->agent_count > MAX_QUERIES)
        return error_set(error, "--agents: a frame has room for %s queries", words_grouped(MAX_QUERIES).text);
    return true;
}

const char *trial_solver_name(uint32_t solver) { return solver == JOSTLE_SOLVER_AVBD ? "AVBD" : "PBD"; }

const char *trial_name(const struct trial *trial) {
    return trial->name ? trial->name : scene_names[trial->scene];
}

struct trial_label trial_label(const struct trial *trial) {
    struct trial_label label;
    (void)snprintf(label.text, sizeof label.text, "%s, %s%s%s%s", trial_name(trial),
                   words_counted(trial->agent_count, "agent").text, trial->has_queries ? ", queries" : "",
                   trial->solver ? ", " : "", trial->solver ? trial_solver_name(trial->solver) : "");
    return label;
}
