/* Plays a scene through libjostle as a game would, and times it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "client/ctl/bench/figures.h"
#include "client/ctl/bench/trial.h"
#include "client/ctl/cli/private_daemon.h"
#include "client/ctl/cli/progress.h"
#include "jostle.h"
#include "shm/base/error.h"

/* The daemon's passes, and what a frame takes outside the daemon. */
enum pass {
    PASS_REGISTER,
    PASS_GATHER,
    PASS_SUBSTEPS,
    PASS_WRITEBACK,
    PASS_QUERIES,
    PASS_TRANSPORT,
    PASS_COUNT
};

struct play {
    struct trial trial;
    jostle_world *world;
    jostle_level *level; /* or NULL */
    jostle_agent *agents;
    const jostle_output *output; /* of the latest frame; NULL before the first */
    float dt;
    uint32_t frames_done;
    struct laps frames, passes[PASS_COUNT];
};

struct outcome {
    struct figures figures;
    double pass_ms[PASS_COUNT]; /* medians */
    uint32_t frames_done, frames_timed, solver;
    uint32_t substeps; /* that each frame took */
    /* In the last frame: agents on the ground, agents against a wall, and queries with a hit. */
    uint32_t grounded_count, walled_count, answered_count;
    uint64_t hash;
    uint64_t resident_bytes; /* of the daemon; 0: unknown */
};

bool play_open(struct play *play, const char *socket, const struct trial *trial, struct error *error);
void play_close(const struct play *play);

/* These also fail when a signal asks the program to end; the problem then means nothing. */
bool play_frame(struct play *play, struct error *error);
bool play_to_end(struct play *play, struct progress *progress, struct error *error);
bool play_begun_frame(struct play *play, struct error *error); /* that the caller has filled */
bool solve_begun_frame(jostle_world *world, const jostle_output **output, struct error *error);

/* Takes the problem from jostle_last_error. Returns false. */
bool refuse_as_library(struct error *error);

/* Needs at least one frame. */
bool play_measure(const struct play *play, struct outcome *outcome, struct error *error);

/* Opens, plays to the end, measures and closes. Given a private daemon, it also reads that one's memory. */
bool play_trial(const char *socket, const struct private_daemon *daemon, const struct trial *trial,
                struct progress *progress, struct outcome *outcome, struct error *error);
