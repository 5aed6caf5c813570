/* The passes that run on lanes. Each is compiled once for every instruction set. */
#pragma once
#include "daemon/engine/physics/crowd.h"

struct hunt;
struct party;
struct targets;

typedef void task_function(struct crowd *crowd, uint32_t task);
typedef void map_function(const struct crowd *crowd, const struct targets *targets, uint32_t batch);
typedef void hunt_function(struct hunt *hunt);
typedef void party_function(struct party *party);

struct kernels {
    task_function *admit_chunk;      /* copies and checks the game's records, and gives each a footprint */
    task_function *survey_chunk;     /* sums up what its footprints need of the grid */
    task_function *fill_batch;       /* sets up the slots of sorted agents */
    task_function *start_characters; /* finds what each slot stands on and touches */
    task_function *gather_batch;     /* lists each slot's pairs */
    task_function *substep_batch;    /* resolves contacts, and moves */
    task_function *announce_batch;   /* tells the neighbours of strays to gather again */
    task_function *write_batch;      /* writes results, and hashes them */
    task_function *avbd_sweep_batch;
    map_function *map_batch;    /* sets up its agents as the targets of queries */
    hunt_function *hunt_agents; /* finds the agents for one query */
    party_function *find_nearest;
};

const struct kernels *isa_kernels(enum isa isa);
