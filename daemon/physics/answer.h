/* Answers one query. */
#pragma once
#include "daemon/physics/hunt.h"

struct assignment {
    const jostle_query *query; /* a sound one */
    uint32_t bucket;           /* where it starts, counted from the main tier's first */
    uint32_t first_hit, room;  /* the hits that it may write, which no other query may */
};

static inline uint32_t hits_wanted(const jostle_query *query) {
    return query->max_hits ? query->max_hits : 1;
}

/* What is left to write for a query. */
struct reply {
    jostle_answer answer;
    jostle_hit lone_hit;
};

/* Writes the hits of a query that has several. `picks` has one for each hit that the world has room for.
 * Returns the work done, in the steps of hunt.h. */
uint64_t answer_query(const struct crowd *crowd, const struct targets *targets,
                      const struct assignment *assignment, struct pick *picks, struct reply *reply);
