/* The service study: how well the daemon serves many games at once. It measures missed ticks, isolation
 * between worlds, round-trip latency, recovery from a crash, idle CPU time and the cost of sharing a
 * world. */
#pragma once
#include "tests/bench/comparison.h"
#include "tests/bench/samples.h"
#include "tests/bench/targets.h"

struct lateness {
    struct summary late_ms; /* from a tick until its frame was applied */
    uint32_t missed_count;
};

/* When the games' ticks fall. With PACING_NO_WORLDS the games only sleep, which measures the machine's own
 * lateness. */
enum pacing { PACING_SPREAD, PACING_IN_STEP, PACING_NO_WORLDS, PACING_COUNT };

struct neighbour_times {
    struct summary small_ms, large_ms;
};

/* The cores on which the two ends of a round trip run. */
enum placement { PLACEMENT_FREE, PLACEMENT_ONE_CORE, PLACEMENT_TWO_CORES, PLACEMENT_COUNT };

struct round_trip {
    struct summary frame_us, bare_us;
};

struct recovery_times {
    struct summary private_ms, shared_ms;
};

/* All zero if the study did not run. */
struct service_study {
    bool ran;
    bool is_standard; /* ran with the default agents, frames and solver settings */
    uint32_t worker_count;
    struct lateness matches[PACING_COUNT];
    struct neighbour_times neighbours;
    struct round_trip round_trips[PLACEMENT_COUNT];
    struct recovery_times recovery;
    uint64_t idle_span_ns, idle_cpu_ns;
};

bool service_study_run(const struct plan *plan, struct service_study *service, struct error *error);

struct service_target {
    const char *description;
    struct judgement (*judge)(const struct service_study *service);
};

enum {
    TARGET_MATCHES,
    TARGET_NEIGHBOURS,
    TARGET_ROUND_TRIP,
    TARGET_RESTARTS,
    TARGET_IDLING,
    SERVICE_TARGET_COUNT
};
extern const struct service_target service_targets[SERVICE_TARGET_COUNT];

struct judgement service_target_judge(const struct service_target *target,
                                      const struct service_study *service);
