/* A daemon whose games have stopped sending frames. */
#include <stdio.h>

#include "tests/bench/service/service.h"

enum { SETTLING_MS = 100, IDLE_MS = 3000 };

static bool watch(struct troupe *troupe, struct private_daemon *daemon, void *context, struct error *error) {
    struct service *service = context;
    if (!troupe_await_end(troupe, error)) return false;
    timing_sleep_until(monotonic_ns() + SETTLING_MS * NS_PER_MS);
    const uint64_t before_ns = private_daemon_cpu_ns(daemon);
    if (before_ns == 0) return error_set(error, "cannot read the daemon's processor time");
    timing_sleep_until(monotonic_ns() + service->idle_span_ns);
    service->idle_cpu_ns = private_daemon_cpu_ns(daemon) - before_ns;
    return troupe_await_end(troupe, error);
}

bool study_idling(const struct plan *plan, struct service *service, struct error *error) {
    struct troupe troupe = {0};
    service_add_matches(plan, &troupe, MATCH_COUNT, false);
    service_add_members(&troupe, service_game(plan, MATCH_AGENTS));
    for (uint32_t i = 0; i < troupe.count; i++) troupe.games[i].trial.frame_count = 2;
    /* It is left waiting for the other members. */
    troupe.games[troupe.count - 1].is_endless = true;

    service->idle_span_ns = service_shorten(plan, IDLE_MS) * NS_PER_MS;
    if (!service_stage(&troupe, watch, service, error)) return false;
    printf("  Idle for %.1f s with those worlds open: %.1f microseconds of processor time\n",
           (double)service->idle_span_ns / NS_PER_S, (double)service->idle_cpu_ns / NS_PER_US);
    return true;
}
