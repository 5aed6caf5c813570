/* Answers one query, or one packet, from the targets and the geometry. agent_search.h defines packets and
 * steps. */
#pragma once
#include "daemon/engine/physics/query/agent_search.h"

static inline bool fits_packet(const struct targets *targets, const struct query_job *job) {
    const jostle_query *query = job->query;
    return query->kind == JOSTLE_QUERY_NEAREST && query->max_hits <= 1 && job->capacity == 1 &&
           targets->count > 0 && !(query->flags & (JOSTLE_QUERY_SKIP_AGENTS | JOSTLE_QUERY_FIND_GEOMETRY));
}

/* Each job must fit a packet. Sets `resolved` and `steps`. The queries that it leaves are unchanged. */
void answer_packet(struct query_packet *packet);

/* Answers a valid query of any kind but a path, and returns the work done, in steps. `candidates` is scratch
 * memory for long hit lists, with an element for each hit in the game's array. */
uint64_t answer_query(const struct crowd *crowd, const struct targets *targets, const struct query_job *job,
                      struct hit_candidate *candidates);
