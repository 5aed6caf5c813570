/* What each world has done between two looks at a daemon. */
#pragma once
#include <stdbool.h>

#include "client/lib/status.h"

/* All zero: no daemon answered. */
struct look {
    struct daemon_status status;
    uint64_t asked_ns, answered_ns;
};

struct activity {
    const struct world_row *row; /* of the later look */
    uint64_t span_ns; /* 0 if the earlier look did not see it; the rest is then of its whole life */
    uint64_t frame_count;
    struct world_totals totals;
};

/* Fills in one for each world of the later look. Those in trouble come first, and then the busiest. */
void activity_between(const struct look *earlier, const struct look *later, struct activity *activities);
