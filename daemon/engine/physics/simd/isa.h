/* The instruction sets that the SIMD kernels are compiled for, and the table through which each set's
 * kernels are called. Every set gives bit-identical results. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "shm/base/error.h"

enum isa { ISA_SCALAR, ISA_SSE2, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT };

const char *isa_name(enum isa isa);

/* True if both this build and this processor support the instruction set. */
bool isa_available(enum isa isa);

/* Parses a name, or "auto" for the widest available set. Fails if the set is unknown or unavailable. */
bool isa_choose(const char *name, enum isa *isa, struct error *error);

/* ---- Dispatch ---- */

struct agent_search;
struct crowd;
struct query_packet;

typedef void task_function(struct crowd *crowd, uint32_t task);
typedef void search_function(struct agent_search *search);
typedef void packet_function(struct query_packet *packet);

/* One instruction set's entry points. crowd.h defines chunk, batch and slot. */
struct kernels {
    task_function *validate_chunk; /* copies and checks the game's records, and computes their bounds */
    task_function *measure_chunk;  /* collects the statistics that shape the grid */
    task_function *load_batch;     /* fills the slots of the sorted agents */
    task_function *find_initial_contacts; /* finds the geometry that each slot stands on or touches */
    task_function *gather_batch;          /* the broad phase: lists each slot's pairs */
    task_function *substep_batch;         /* solves contacts and integrates */
    task_function *invalidate_batch;      /* marks pair lists as stale near agents that left their bounds */
    task_function *write_batch;           /* writes results, and hashes them */
    task_function *avbd_iterate_batch;
    task_function *load_views;          /* prepares what avoidance reads of each slot */
    task_function *avoid_batch;         /* bends desired velocities, and finds who is blocked at a goal */
    task_function *find_changed;        /* lists the agents that are not resting as they were cached */
    task_function *validate_changed;    /* does validate_chunk's work for those alone */
    task_function *review_batch;        /* marks what may have reached a skipped agent */
    task_function *describe_for_events; /* prepares what events read of each slot */
    task_function *count_events;
    task_function *write_events;
    search_function *search_agents; /* finds the agents for one query */
    packet_function *find_nearest;  /* answers several nearest-agent queries at once */
};

const struct kernels *isa_kernels(enum isa isa);
