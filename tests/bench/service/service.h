/* The study of the daemon as a service to many games. docs/performance.md gives the method. Each part has a
 * file of its own, which measures it and prints its figures. */
#pragma once
#include "tests/bench/contest.h"
#include "tests/bench/service/samples.h"
#include "tests/bench/service/troupe.h"

enum { MATCH_COUNT = 30, MATCH_AGENTS = 3000, SHARING_MEMBERS = 4 };

struct punctuality {
    struct spread late_ms; /* from a tick until its frame was applied */
    uint32_t missed_count;
};

enum pacing { PACING_SPREAD, PACING_IN_STEP, PACING_NO_WORLDS, PACING_COUNT };

struct neighbours {
    struct spread small_ms, large_ms;
};

enum placement { PLACEMENT_FREE, PLACEMENT_ONE_CORE, PLACEMENT_TWO_CORES, PLACEMENT_COUNT };

struct round_trip {
    struct spread frame_us, bare_us;
};

struct resumption {
    struct spread private_ms, shared_ms;
};

/* All zero: it did not run. */
struct service {
    bool ran;
    bool is_standard; /* in its sizes, frames and settings */
    uint32_t worker_count;
    struct punctuality matches[PACING_COUNT];
    struct neighbours neighbours;
    struct round_trip round_trips[PLACEMENT_COUNT];
    struct resumption resumption;
    uint64_t idle_span_ns, idle_cpu_ns;
};

bool service_run(const struct plan *plan, struct service *service, struct error *error);

typedef bool service_part(const struct plan *plan, struct service *service, struct error *error);
service_part study_matches, study_neighbours, study_round_trips, study_restarts, study_idling, study_sharing;

/* ---- For the parts */

/* A game of swarm. The count is for the standard plan, and is scaled down with a smaller one's crowd. */
struct game service_game(const struct plan *plan, uint32_t agent_count);

/* The standard count, scaled down in a plan of fewer frames. At least 1. */
uint32_t service_shorten(const struct plan *plan, uint32_t count);

/* Their ticks are spread evenly over a frame, or all fall together. */
void service_add_matches(const struct plan *plan, struct troupe *troupe, uint32_t count, bool in_step);

/* Splits the game's agents among SHARING_MEMBERS games of one world. */
void service_add_members(struct troupe *troupe, struct game whole);

/* Calls watch between starting and ending a new daemon and a copy of the troupe. */
typedef bool service_watch(struct troupe *troupe, struct private_daemon *daemon, void *context,
                           struct error *error);
bool service_stage(const struct troupe *cast, service_watch *watch, void *context, struct error *error);
