/* The levels study: the time and memory that it takes to build large levels. */
#pragma once
#include "tests/bench/targets.h"

enum level_kind { LEVEL_SMALL_MESH, LEVEL_LARGE_MESH, LEVEL_HEIGHTFIELD, LEVEL_WIDE_PLANE, LEVEL_KIND_COUNT };

struct level_cost {
    char name[80];
    double seconds;          /* the median of the rounds */
    uint64_t geometry_bytes; /* the size of the input arrays */
    uint64_t size_bytes;     /* from jostle_get_level_info */
    uint64_t resident_bytes; /* the daemon's largest growth in any round */
};

/* All zero if the study did not run. */
struct levels_study {
    bool ran;
    bool is_standard; /* ran with full-size levels */
    struct level_cost costs[LEVEL_KIND_COUNT];
};

bool levels_study_run(const struct plan *plan, struct levels_study *study, struct error *error);

enum levels_target { TARGET_BUILD_TIME, TARGET_BUILD_GROWTH, TARGET_BUILD_MEMORY, LEVELS_TARGET_COUNT };
extern const char *const levels_target_descriptions[LEVELS_TARGET_COUNT];
struct judgement levels_target_judge(enum levels_target target, const struct levels_study *study);
