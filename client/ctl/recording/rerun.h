/* Solves recorded frames again with the daemon's solver and workers, in this process.
 *
 * Trust: none in a frame that a reader gave. The solver checks it as it does a game's. */
#pragma once
#include "daemon/engine/physics/isa.h"
#include "jostle/geometry.h"
#include "shm/base/error.h"
#include "shm/recording/format.h"

struct rerun;

/* The instruction set is an available one. */
struct rerun *rerun_create(const struct world_settings *settings, enum isa isa, uint32_t thread_count,
                           struct error *error);
void rerun_destroy(struct rerun *rerun);

bool rerun_has_level(const struct rerun *rerun, uint64_t hash);

/* It holds one level at a time. */
bool rerun_build_level(struct rerun *rerun, uint64_t hash, const jostle_geometry *geometry,
                       struct error *error);

/* For a frame with all its inputs, whose level it has. Gives the same frame with new results and hash, valid
 * until the next call; or NULL if the solver refuses it. */
const struct recording_frame *rerun_solve(struct rerun *rerun, const struct recording_frame *frame,
                                          struct error *error);
