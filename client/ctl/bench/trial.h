/* One run of a scene, as a command line asks for it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "client/ctl/bench/scene.h"
#include "client/ctl/cli/arguments.h"

enum { TRIAL_MAX_FRAMES = 10000000 };

struct trial {
    enum scene_kind scene;
    const char *name; /* of a scene file, which is played instead; or NULL */
    uint32_t agent_count, frame_count;
    uint32_t substeps; /* 0: the daemon's setting */
    uint32_t solver;   /* JOSTLE_SOLVER_*, or 0 likewise */
    uint32_t sweeps;   /* or 0 likewise */
    bool has_queries;  /* each agent seeks its nearest enemy */
    /* Not 0: so many share the world, each with agent_count of the scene's agents. For swarm and press. */
    uint32_t member_count, member_index;
};

/* Overrides the trial with those of --agents, --frames and --substeps that were given. */
bool trial_read(const struct arguments *arguments, struct trial *trial, struct error *error);

/* Each leaves the value alone if its flag, --substeps or --solver, was not given. */
bool trial_read_substeps(const struct arguments *arguments, uint32_t *substeps, struct error *error);
bool trial_read_solver(const struct arguments *arguments, uint32_t *solver, struct error *error);

/* Refuses more agents than its scene or its queries allow. */
bool trial_check(const struct trial *trial, struct error *error);

/* "PBD" or "AVBD" */
const char *trial_solver_name(uint32_t solver);

const char *trial_name(const struct trial *trial);

struct trial_label {
    char text[96];
};

/* "swarm, 10,000 agents", and then its queries and solver if it names them. */
struct trial_label trial_label(const struct trial *trial);
