/* The benchmark's report, on standard output. */
#pragma once
#include <stddef.h>

#include "tests/bench/contest.h"
#include "tests/bench/embedded.h"
#include "tests/bench/levels.h"
#include "tests/bench/recording.h"
#include "tests/bench/scaling/study.h"
#include "tests/bench/service/service.h"
#include "tests/bench/store/study.h"
#include "tests/bench/walk/study.h"

/* Of the studies that are not made of contests. Each is all zero if it did not run. */
struct findings {
    struct scaling_study scaling;
    struct walk_study walk;
    struct levels_study levels;
    struct service service;
    struct store_study store;
    struct embedded_study embedded;
    struct recording_study recording;
};

/* The machine, the method, and the peers that are absent. */
void table_print_heading(const struct plan *plan, const struct daemon_summary *daemon);

void table_print_contest(const struct contest *contest);
void table_print_studies(const struct contest *contests, size_t contest_count);

/* The peers' settings, and the bars. */
void table_print_ending(const struct contest *contests, size_t contest_count,
                        const struct findings *findings);
