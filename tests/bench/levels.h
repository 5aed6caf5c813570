/* The study levels: what it costs to build large levels. docs/performance.md gives the method. */
#pragma once
#include "tests/bench/bars.h"

enum level_kind { LEVEL_SMALL_MESH, LEVEL_LARGE_MESH, LEVEL_HEIGHTFIELD, LEVEL_WIDE_PLANE, LEVEL_KIND_COUNT };

struct level_cost {
    char name[80];
    double seconds;          /* the median of the rounds */
    uint64_t geometry_bytes; /* of the arrays that describe it */
    uint64_t size_bytes;     /* as jostle_get_level_info gives it */
    uint64_t resident_bytes; /* the most that the daemon grew by in a round */
};

/* All zero: it did not run. */
struct levels_study {
    bool ran;
    bool is_standard; /* in its sizes */
    struct level_cost costs[LEVEL_KIND_COUNT];
};

bool levels_study_run(const struct plan *plan, struct levels_study *study, struct error *error);

enum levels_bar { BAR_BUILD_TIME, BAR_BUILD_GROWTH, BAR_BUILD_MEMORY, LEVELS_BAR_COUNT };
extern const char *const levels_claims[LEVELS_BAR_COUNT];
struct judgement levels_bar_judge(enum levels_bar bar, const struct levels_study *study);
