/* Plans the workers' CPUs from the configuration, the daemon's affinity and its cgroup quota. */
#include "daemon/os/cores.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/engine/port/cgroup.h"
#include "daemon/os/log.h"

/* When a thread asks for every CPU, the kernel grants those that are online and in the daemon's cpuset. */
static cpu_set_t find_usable(const cpu_set_t *affinity) {
    cpu_set_t usable;
    memset(&usable, 0xff, sizeof usable);
    if (sched_setaffinity(0, sizeof usable, &usable) < 0) return *affinity;
    if (sched_getaffinity(0, sizeof usable, &usable) < 0) usable = *affinity;
    (void)sched_setaffinity(0, sizeof *affinity, affinity);
    return usable;
}

bool machine_detect(struct machine *machine, struct error *error) {
    if (sched_getaffinity(0, sizeof machine->affinity, &machine->affinity) < 0)
        return error_set(error, "cannot read the daemon's CPU affinity: %s", strerror(errno));
    machine->usable = find_usable(&machine->affinity);
    const long online_count = sysconf(_SC_NPROCESSORS_ONLN);
    machine->online_count = online_count > 0 ? (uint32_t)online_count : 0;
    machine->quota = cgroup_cpu_quota(OWN_CGROUPS, CGROUP_MOUNT);
    return true;
}

static struct core_list list_of(const cpu_set_t *set) {
    struct core_list list = {0};
    for (uint16_t cpu = 0; cpu < CPU_SETSIZE && list.count < CONFIG_MAX_CORES; cpu++)
        if (CPU_ISSET(cpu, set)) list.cpus[list.count++] = cpu;
    return list;
}

/* Workers are pinned only if the daemon has been given CPUs of its own. A daemon that may run anywhere shares
 * its CPUs with the games, and one whose quota is below its CPU count probably shares them with other
 * containers. A pinned worker could not move away from a busy CPU there. */
static struct core_plan plan_automatically(const struct config *config, const struct machine *machine) {
    struct core_plan plan = {.cores = list_of(&machine->affinity)};
    const bool is_throttled = machine->quota != 0 && machine->quota < plan.cores.count;
    plan.worker_count = is_throttled ? machine->quota : plan.cores.count;
    plan.pinned =
        config->pin_cores && !is_throttled && (uint32_t)CPU_COUNT(&machine->affinity) < machine->online_count;
    return plan;
}

static bool fail_for_cpu(unsigned cpu, const struct machine *machine, struct error *error) {
    const struct core_list usable = list_of(&machine->usable);
    char text[128];
    cores_describe(&usable, text, sizeof text);
    return error_set(error, "cores: this daemon cannot run on CPU %u; it may use %s", cpu, text);
}

static cpu_set_t find_spare(const struct core_list *taken, const struct machine *machine) {
    cpu_set_t spare = machine->affinity;
    for (uint32_t i = 0; i < taken->count; i++) CPU_CLR(taken->cpus[i], &spare);
    return CPU_COUNT(&spare) > 0 ? spare : machine->affinity;
}

bool cores_plan(const struct config *config, const struct machine *machine, struct core_plan *plan,
                struct error *error) {
    const struct core_list *listed = &config->cores;
    for (uint32_t i = 0; i < listed->count; i++)
        if (!CPU_ISSET(listed->cpus[i], &machine->usable))
            return fail_for_cpu(listed->cpus[i], machine, error);
    if (listed->count == 0)
        *plan = plan_automatically(config, machine);
    else
        *plan =
            (struct core_plan){.worker_count = listed->count, .pinned = config->pin_cores, .cores = *listed};
    plan->spare = find_spare(&plan->cores, machine);
    return true;
}

static int place_worker(const struct core_plan *plan, uint32_t worker, pthread_t thread) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (uint32_t i = 0; i < plan->cores.count; i++)
        if (!plan->pinned || i == worker) CPU_SET(plan->cores.cpus[i], &set);
    return pthread_setaffinity_np(thread, sizeof set, &set);
}

void cores_place_workers(struct core_plan *plan, const struct pool *pool) {
    int err = 0;
    for (uint32_t worker = 0; worker < plan->worker_count; worker++) {
        const int result = place_worker(plan, worker, pool_thread(pool, worker));
        if (result) err = result;
    }
    if (!err) return;
    log_line(LEVEL_WARNING, "cannot set where the workers run: %s", strerror(err));
    plan->pinned = false;
}

void cores_describe(const struct core_list *cores, char *text, size_t text_bytes) {
    size_t length = 0;
    text[0] = '\0';
    for (uint32_t first = 0, last = 0; first < cores->count; first = last + 1) {
        for (last = first; last + 1 < cores->count && cores->cpus[last + 1] == cores->cpus[last] + 1;) last++;
        length += (size_t)snprintf(text + length, text_bytes - length, "%s%u", first ? "," : "",
                                   cores->cpus[first]);
        if (last > first && length < text_bytes)
            length += (size_t)snprintf(text + length, text_bytes - length, "-%u", cores->cpus[last]);
        if (length < text_bytes) continue;
        memcpy(text + text_bytes - sizeof "...", "...", sizeof "...");
        return;
    }
}
