/* Decides how many worker threads the daemon has, and on which CPUs they run. */
#pragma once
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

#include "config/daemon/config.h"
#include "daemon/engine/sched/pool.h"

struct machine {
    cpu_set_t affinity; /* the daemon's own */
    cpu_set_t usable;   /* the CPUs that a thread could be pinned to, even outside that affinity */
    uint32_t online_count;
    uint32_t quota; /* the cgroup's, in CPUs; 0 if there is none */
};

struct core_plan {
    uint32_t worker_count;
    bool pinned;
    struct core_list cores; /* if pinned, one for each worker; otherwise the workers share them all */
    cpu_set_t
        spare; /* for background work: the daemon's other CPUs, or all its CPUs if there are no others */
};

bool machine_detect(struct machine *machine, struct error *error);

/* Fails if the configuration lists a CPU that is not usable. */
bool cores_plan(const struct config *config, const struct machine *machine, struct core_plan *plan,
                struct error *error);

/* Sets the workers' affinity. A failure is logged as a warning, and clears plan->pinned. */
void cores_place_workers(struct core_plan *plan, const struct pool *pool);

/* Writes a list such as "2-5,8", which ends in "..." if the buffer is too small. */
void cores_describe(const struct core_list *cores, char *text, size_t text_bytes);
