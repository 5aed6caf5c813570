/* Solves recorded frames again, in this process, with the same frame runner as the daemon.
 *
 * Trust: none in a frame. The solver checks it as it checks a game's. */
#pragma once
#include "daemon/engine/physics/simd/isa.h"
#include "jostle/geometry.h"
#include "shm/recording/format.h"

struct rerun;

/* The instruction set must be available on this CPU. */
struct rerun *rerun_create(const struct world_settings *settings, enum isa isa, uint32_t thread_count,
                           struct error *error);
void rerun_destroy(struct rerun *rerun);

/* It holds one level at a time. */
bool rerun_has_level(const struct rerun *rerun, uint64_t hash);
bool rerun_build_level(struct rerun *rerun, uint64_t hash, const jostle_geometry *geometry,
                       struct error *error);

/* The frame must have all its inputs, and its level must be built. Returns the same frame with new results
 * and a new hash, valid until the next call, or NULL if the solver rejects it. */
const struct recording_frame *rerun_solve(struct rerun *rerun, const struct recording_frame *frame,
                                          struct error *error);
