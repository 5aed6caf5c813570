#include "client/ctl/trial.h"

#include <stdio.h>

#include "client/ctl/words.h"
#include "shm/ranges.h"

bool trial_read(const struct arguments *arguments, struct trial *trial, struct problem *problem) {
    return arguments_count(arguments, "--agents", 1, MAX_WORLD_AGENTS, &trial->agent_count, problem) &&
           arguments_count(arguments, "--frames", 1, TRIAL_MAX_FRAMES, &trial->frame_count, problem) &&
           arguments_count(arguments, "--substeps", 1, MAX_SUBSTEPS, &trial->substeps, problem);
}

struct trial_label trial_label(const struct trial *trial) {
    struct trial_label label;
    (void)snprintf(label.text, sizeof label.text, "%s, %s", scene_names[trial->scene],
                   words_counted(trial->agent_count, "agent").text);
    return label;
}
