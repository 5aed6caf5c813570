/* Decides how many workers there are and where they run. */
#pragma once
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

#include "config/daemon/config.h"
#include "daemon/engine/sched/pool.h"

struct machine {
    cpu_set_t affinity; /* the daemon's own */
    cpu_set_t usable;   /* what a thread could be pinned to, whatever the affinity */
    uint32_t online_count;
    uint32_t quota; /* in CPUs; 0: none */
};

struct core_plan {
    uint32_t worker_count;
    bool pinned;
    struct core_list cores; /* if pinned, one for each worker; else those that they share */
    cpu_set_t spare;        /* for slow work: the daemon's other CPUs, or if it has none, all of them */
};

bool machine_survey(struct machine *machine, struct error *error);

/* Refuses a listed CPU that is not usable. */
bool cores_plan(const struct config *config, const struct machine *machine, struct core_plan *plan,
                struct error *error);

/* Names the workers and sets where they run. A refusal by the system is only worth a warning. */
void cores_place_workers(struct core_plan *plan, const struct pool *pool);

/* Such as "2-5,8". Ends in "..." where the buffer is too small. */
void cores_describe(const struct core_list *cores, char *text, size_t text_bytes);
