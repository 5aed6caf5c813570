/* The search of the agents for one query's hits, which a kernel carries out. */
#pragma once
#include "daemon/engine/physics/question.h"
#include "daemon/engine/physics/shortlist.h"
#include "daemon/engine/physics/targets.h"

/* A search's work is counted in steps, of about one slot sifted, and alike on every instruction set. */
enum { RUN_STEPS = 16, EXACT_STEPS = 32, QUERY_STEPS = 1 << 19, STEPS_PER_HIT = 512 };

struct hunt {
    const struct crowd *crowd;
    const struct targets *targets;
    struct question question;
    struct shortlist list;
    int64_t steps_left; /* negative once it has been cut short */
};
