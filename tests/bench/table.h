/* The benchmark's report, on standard output. */
#pragma once
#include <stddef.h>

#include "tests/bench/contest.h"
#include "tests/bench/embedded.h"
#include "tests/bench/recording.h"
#include "tests/bench/service/service.h"
#include "tests/bench/store/study.h"

/* The machine, the method, and the peers that are absent. */
void table_print_heading(const struct plan *plan, const struct daemon_summary *daemon);

void table_print_contest(const struct contest *contest);
void table_print_studies(const struct contest *contests, size_t contest_count);

/* The peers' settings, and the bars. */
void table_print_ending(const struct contest *contests, size_t contest_count, const struct service *service,
                        const struct store_study *store, const struct embedded_study *embedded,
                        const struct recording_study *recording);
