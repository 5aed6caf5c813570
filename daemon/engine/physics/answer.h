/* Answers queries. */
#pragma once
#include "daemon/engine/physics/hunt.h"

/* What is left to write for a query. */
struct reply {
    jostle_answer answer;
    jostle_hit lone_hit;
};

struct assignment {
    const jostle_query *query; /* a sound one */
    struct reply *reply;       /* may take the query's place */
    uint32_t bucket;           /* where it starts, counted from the main tier's first */
    uint32_t first_hit, room;  /* the hits that it may write, which no other query may */
};

static inline uint32_t hits_wanted(const jostle_query *query) {
    return query->max_hits ? query->max_hits : 1;
}

static inline bool suits_a_party(const struct crowd *crowd, const struct assignment *assignment) {
    return assignment->query->kind == JOSTLE_QUERY_NEAREST && assignment->query->max_hits <= 1 &&
           assignment->room == 1 && crowd->batch_count > 0;
}

/* Writes the hits of a query that has several. `picks` has one for each hit that the world has room for.
 * Returns the work done, in the steps of hunt.h. */
uint64_t answer_query(const struct crowd *crowd, const struct targets *targets,
                      const struct assignment *assignment, struct pick *picks);

/* For up to PARTY_QUERIES that suit a party, which had best start close together. Returns a bit for each that
 * it answered, and adds its work to the steps. */
uint32_t answer_party(const struct crowd *crowd, const struct targets *targets,
                      const struct assignment *assignments, uint32_t count, uint64_t *steps);
