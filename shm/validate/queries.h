/* Validates queries, for jostle_add_query and for the solver. The functions are inline because a frame may
 * have millions. Every comparison is written so that NaN fails it, and each message starts with the field's
 * name. */
#pragma once
#include <float.h>

#include "shm/base/error.h"
#include "shm/validate/ranges.h"

#define MAX_HALF_ANGLE 3.141593f /* slightly over pi, so that any rounding of 180 degrees is valid */

static inline uint32_t hits_wanted(const jostle_query *query) {
    return query->max_hits ? query->max_hits : 1;
}

static inline bool check_filter(const jostle_filter *filter, struct error *error) {
    return filter->team_rule <= JOSTLE_TEAM_HOSTILE ||
           error_set(error, "filter.team_rule is %u; it must be one of JOSTLE_TEAM_*",
                     (unsigned)filter->team_rule);
}

static inline bool check_query_field(const char *name, double value, double min, double max,
                                     struct error *error) {
    return (value >= min && value <= max) || check_field(name, value, min, max, error);
}

/* `up` is the index of the upward axis. */
bool check_query_shape(const jostle_query *query, float units_per_metre, uint32_t up, struct error *error);
bool check_query_flags(const jostle_query *query, struct error *error);

/* Checks only the fields that the query's kind uses. */
static inline bool check_query(const jostle_query *query, float units_per_metre, uint32_t up,
                               struct error *error) {
    const double edge = MAX_COORDINATE_M * (double)units_per_metre;
    return check_query_field("position[0]", query->position[0], -edge, edge, error) &&
           check_query_field("position[1]", query->position[1], -edge, edge, error) &&
           check_query_field("position[2]", query->position[2], -edge, edge, error) &&
           check_query_field("distance", query->distance, 0.0, FLT_MAX, error) &&
           (query->max_hits <= MAX_HITS ||
            error_set(error, "max_hits is %u; it may be at most %d", query->max_hits, MAX_HITS)) &&
           check_filter(&query->filter, error) &&
           (query->kind == JOSTLE_QUERY_SPHERE || query->kind == JOSTLE_QUERY_NEAREST ||
            check_query_shape(query, units_per_metre, up, error)) &&
           (query->flags == 0 || check_query_flags(query, error));
}
