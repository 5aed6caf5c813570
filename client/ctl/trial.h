/* One run of a scene, as a command line asks for it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "client/ctl/arguments.h"
#include "client/ctl/scene.h"

enum { TRIAL_MAX_FRAMES = 10000000 };

struct trial {
    enum scene_kind scene;
    uint32_t agent_count, frame_count;
    uint32_t substeps; /* 0: the daemon's setting */
};

/* Overrides the trial with those of --agents, --frames and --substeps that were given. */
bool trial_read(const struct arguments *arguments, struct trial *trial, struct problem *problem);

struct trial_label {
    char text[64];
};

/* "swarm, 10,000 agents" */
struct trial_label trial_label(const struct trial *trial);
