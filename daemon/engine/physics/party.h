/* Queries that start near each other and each want only the nearest agent. A kernel gives each a lane.
 *
 * It settles a query only with the exact answer, and never one that it would not also settle alone and in
 * earnest. So it cannot matter which queries share a party, nor how many lanes there are. */
#pragma once
#include "daemon/engine/physics/question.h"
#include "daemon/engine/physics/shortlist.h"
#include "daemon/engine/physics/targets.h"

enum { PARTY_QUERIES = GROUP_SLOTS };

struct party {
    const struct crowd *crowd;
    const struct targets *targets;
    uint32_t count;
    bool in_earnest; /* it goes on even for too few queries to be worth the lanes */
    struct question questions[PARTY_QUERIES];

    uint32_t settled;                     /* a bit for each query */
    struct pick picks[PARTY_QUERIES];     /* of those; infinitely far if nobody is in range */
    struct upright bodies[PARTY_QUERIES]; /* of the picks */
    uint32_t steps;                       /* work done, as hunt.h counts it */
};
