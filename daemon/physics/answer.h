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

/* Writes the query's hits. `picks` has one for each hit that the world has room for. */
jostle_answer answer_query(const struct crowd *crowd, const struct targets *targets,
                           const struct assignment *assignment, struct pick *picks);
