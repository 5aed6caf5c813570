/* The store study: the time to begin and end a region of persistent entities, and the memory and disk that
 * they use. */
#pragma once
#include "tests/bench/samples.h"
#include "tests/bench/targets.h"

/* The longest that a game waits for each call while a large import runs in the same store. */
struct import_delays {
    double import_s; /* from the first row until the commit returns */
    double worst_begin_ms, worst_end_ms, worst_sync_ms;
    uint32_t cycle_count;
};

/* Times of the round with the best median. median_ms and p99_ms are for a begin and an end together. */
struct cycle_times {
    double begin_ms, end_ms, median_ms, p99_ms;
};

/* All zero if the study did not run. */
struct store_study {
    bool ran;
    bool is_standard; /* ran with the default agents, frames and solver settings */
    struct cycle_times small, large, churning;
    struct summary alone_ms, beside_ms; /* a small world's frames, without and with store traffic */
    struct import_delays importing;
    double swarm_ms, peer_ms, cold_ms;
    double memory_bytes, file_bytes;              /* per entity that is in no open region */
    uint64_t early_churn_bytes, late_churn_bytes; /* the daemon's resident set */
};

bool store_study_run(const struct plan *plan, struct store_study *study, struct error *error);

enum store_target {
    TARGET_REGION,
    TARGET_SQLITE,
    TARGET_STORE_SIZE,
    TARGET_RESTING,
    TARGET_CHURN,
    TARGET_IMPORT,
    STORE_TARGET_COUNT
};
extern const char *const store_target_descriptions[STORE_TARGET_COUNT];

struct judgement store_target_judge(enum store_target target, const struct store_study *study);
