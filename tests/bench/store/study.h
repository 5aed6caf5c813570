/* The study of the world store. docs/performance.md gives the method. */
#pragma once
#include "tests/bench/bars.h"
#include "tests/bench/service/samples.h"
#include "tests/bench/store/importing.h"

/* Of the round with the best median. */
struct lap_times {
    double begin_ms, end_ms, median_ms, p99_ms;
};

/* All zero: it did not run. */
struct store_study {
    bool ran;
    bool is_standard; /* in its sizes, frames and settings */
    struct lap_times small, large, churning;
    struct spread alone_ms, beside_ms; /* of another world's frames */
    struct importing importing;
    double swarm_ms, peer_ms, cold_ms;
    double memory_bytes, file_bytes;              /* of a resting entity */
    uint64_t early_churn_bytes, late_churn_bytes; /* the daemon's resident set */
};

bool store_study_run(const struct plan *plan, struct store_study *study, struct error *error);

enum store_bar { BAR_REGION, BAR_TABLE, BAR_STORE_SIZE, BAR_RESTING, BAR_CHURN, BAR_IMPORT, STORE_BAR_COUNT };
extern const char *const store_claims[STORE_BAR_COUNT];

struct judgement store_bar_judge(enum store_bar bar, const struct store_study *study);
