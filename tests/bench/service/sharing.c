/* One crowd, from one process and from the members of a shared world. */
#include <stdio.h>

#include "client/ctl/cli/words.h"
#include "tests/bench/service/service.h"

struct cost {
    double solve_ms, loop_ms; /* medians, of the best round */
    uint64_t hash, resident_bytes;
};

static bool watch(struct troupe *troupe, struct private_daemon *daemon, void *context, struct error *error) {
    if (!troupe_await_end(troupe, error)) return false;
    const struct diary *diary = troupe->diaries[0];
    struct laps solves = {0}, loops = {0};
    for (const struct lap *lap = diary->laps; lap < diary->laps + diary->lap_count; lap++) {
        laps_add(&solves, (uint64_t)(lap->solve_ms * NS_PER_MS));
        laps_add(&loops, lap->done_ns - lap->due_ns);
    }
    const struct cost cost = {laps_percentile_ms(&solves, 50), laps_percentile_ms(&loops, 50), diary->hash,
                              private_daemon_resident_bytes(daemon)};
    struct cost *best = context;
    if (best->solve_ms == 0.0 || cost.solve_ms < best->solve_ms) *best = cost;
    return true;
}

static void print_row(const char *name, const struct cost *cost) {
    printf("    %-38s%8.2f%8.2f%8.0f\n", name, cost->solve_ms, cost->loop_ms,
           (double)cost->resident_bytes / (1 << 20));
}

bool study_sharing(const struct plan *plan, struct service *service, struct error *error) {
    (void)service;
    struct troupe shared = {0}, alone = {.count = 1, .games = {service_game(plan, LARGE_CROWD)}};
    service_add_members(&shared, alone.games[0]);
    alone.games[0].trial.agent_count = SHARING_MEMBERS * shared.games[0].trial.agent_count;
    struct cost of_alone = {0}, of_shared = {0};
    for (uint32_t round = 0; round < plan->round_count; round++)
        if (!service_stage(&alone, watch, &of_alone, error) ||
            !service_stage(&shared, watch, &of_shared, error))
            return false;
    if (of_alone.hash != of_shared.hash)
        return error_set(error, "the shared world ended in another hash than one process");

    printf("  %s back to back, ending in one hash\n",
           words_counted(alone.games[0].trial.agent_count, "agent").text);
    printf("    %-38s%8s%8s%8s\n", "median ms a frame", "daemon", "in all", "MiB");
    print_row("from one process", &of_alone);
    print_row("from the members of a shared world", &of_shared);
    return true;
}
