/* The instruction sets that the SIMD kernels are compiled for, and the table through which each set's
 * kernels are called. Every set gives bit-identical results. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "shm/base/error.h"

enum isa { ISA_SCALAR, ISA_SSE2, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT };

const char *isa_name(enum isa isa);

/* Whether both this build and this processor have it. */
bool isa_available(enum isa isa);

/* Takes a name or "auto", which is the widest available. Refuses one that is unknown or not available. */
bool isa_choose(const char *name, enum isa *isa, struct error *error);

/* ---- Dispatch ---- */

struct agent_search;
struct crowd;
struct query_packet;
struct targets;

typedef void task_function(struct crowd *crowd, uint32_t task);
typedef void targets_function(const struct crowd *crowd, const struct targets *targets, uint32_t batch);
typedef void search_function(struct agent_search *search);
typedef void packet_function(struct query_packet *packet);

struct kernels {
    task_function *validate_chunk; /* copies and checks the game's records, and gives each a footprint */
    task_function *measure_chunk;  /* sums up what its footprints need of the grid */
    task_function *load_batch;     /* sets up the slots of sorted agents */
    task_function *find_initial_contacts; /* finds what each slot stands on and touches */
    task_function *gather_batch;          /* lists each slot's pairs */
    task_function *substep_batch;         /* resolves contacts, and moves */
    task_function *invalidate_batch;      /* tells the neighbours of overflowed agents to gather again */
    task_function *write_batch;           /* writes results, and hashes them */
    task_function *avbd_iterate_batch;
    targets_function *build_targets; /* sets up its agents as the targets of queries */
    search_function *search_agents;  /* finds the agents for one query */
    packet_function *find_nearest;
};

const struct kernels *isa_kernels(enum isa isa);
