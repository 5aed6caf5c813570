/* One round of a trial. Each side plays its untimed frames alone. Then they take turns at the timed ones, so
 * that a machine whose speed drifts treats them alike. */
#pragma once
#include "tests/bench/contest.h"

enum { TURN_FRAMES = 10 };

/* The number is for the display of progress. */
bool round_run(const struct plan *plan, const struct bout *bout, uint32_t number, struct contest *result,
               struct error *error);
