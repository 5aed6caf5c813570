/* A path query that the query pass has validated, and keeps for the navigation to answer. */
#pragma once
#include <jostle/gameplay.h>

struct path_query {
    jostle_query query;
    uint32_t index, first_hit, hit_capacity; /* its answer, and the range of hits that is reserved for it */
    uint32_t agent;                          /* the index of the agent that it names, if it names one */
};
