/* Answers one query. */
#pragma once
#include "daemon/physics/hunt.h"

/* The hits that a query may write. No two queries' places overlap. */
struct hit_place {
    uint32_t first, room;
};

static inline uint32_t hits_wanted(const jostle_query *query) {
    return query->max_hits ? query->max_hits : 1;
}

/* Writes a sound query's hits. `picks` has one for each hit that the world has room for. */
jostle_answer answer_query(const struct crowd *crowd, const struct targets *targets,
                           const jostle_query *query, struct hit_place place, struct pick *picks);
