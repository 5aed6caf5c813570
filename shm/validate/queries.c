#include "shm/validate/queries.h"

/* If `is_planar`, the upward part does not count. */
static bool check_direction(const jostle_query *query, uint32_t up, bool is_planar, double max_length,
                            struct error *error) {
    const float *direction = query->direction;
    const double x = direction[0], y = direction[3 - up], z = is_planar ? 0.0f : direction[up];
    const double squared = x * x + y * y + z * z;
    return (squared > 0.0 && squared <= max_length * max_length) ||
           error_set(error, "direction is (%g, %g, %g); its %slength must be above 0 and at most %g", x,
                     (double)direction[1], (double)direction[2], is_planar ? "horizontal " : "", max_length);
}

static bool check_path(const jostle_query *query, float metre, struct error *error) {
    const double edge = MAX_COORDINATE_M * (double)metre;
    for (uint32_t axis = 0; axis < 3; axis++)
        if (!check_field("position + direction", query->position[axis] + (double)query->direction[axis],
                         -edge, edge, error))
            return false;
    return query->filter.ignore_id != 0 ||
           (check_field("radius", query->radius, MIN_RADIUS_M * metre, MAX_RADIUS_M * metre, error) &&
            check_field("distance", query->distance, 0.0, MAX_HEIGHT_M * metre, error));
}

static bool check_half_size(const char *name, float value, float max, struct error *error) {
    return (value > 0.0f && value <= max) ||
           error_set(error, "%s is %g; it must be above 0 and at most %g", name, (double)value, (double)max);
}

bool check_query_shape(const jostle_query *query, float units_per_metre, uint32_t up, struct error *error) {
    const double any_length = 2.0 * FLT_MAX;
    const float max_half = MAX_HALF_EXTENT_M * units_per_metre;
    switch (query->kind) {
    case JOSTLE_QUERY_SECTOR:
        return check_direction(query, up, true, any_length, error) &&
               check_query_field("half_angle", query->half_angle, 0.0, MAX_HALF_ANGLE, error);
    case JOSTLE_QUERY_SWEEP:
        return check_direction(query, up, false, any_length, error) &&
               check_query_field("radius", query->radius, 0.0, MAX_RADIUS_M * units_per_metre, error);
    case JOSTLE_QUERY_PATH:
        return check_path(query, units_per_metre, error);
    case JOSTLE_QUERY_BOX:
        return check_direction(query, up, true, max_half, error) &&
               check_half_size("radius", query->radius, max_half, error) &&
               check_half_size("distance", query->distance, max_half, error);
    default:
        return query->kind == JOSTLE_QUERY_GROUND ||
               error_set(error, "kind is %u; it must be one of JOSTLE_QUERY_*", query->kind);
    }
}

bool check_query_flags(const jostle_query *query, struct error *error) {
    const uint32_t flags = query->flags, kind = query->kind;
    const uint32_t known_flags = JOSTLE_QUERY_SKIP_AGENTS | JOSTLE_QUERY_SKIP_GEOMETRY |
                                 JOSTLE_QUERY_FIRST_HITS | JOSTLE_QUERY_FROM_AGENT | JOSTLE_QUERY_IN_SIGHT |
                                 JOSTLE_QUERY_FIND_GEOMETRY;
    if (flags & ~known_flags)
        return error_set(error, "flags has the unknown bits 0x%x", flags & ~known_flags);
    if (flags & JOSTLE_QUERY_FROM_AGENT && query->filter.ignore_id == 0)
        return error_set(error, "flags has JOSTLE_QUERY_FROM_AGENT, so filter.ignore_id must name the agent");
    if (flags & JOSTLE_QUERY_IN_SIGHT &&
        (kind == JOSTLE_QUERY_SWEEP || kind == JOSTLE_QUERY_PATH || kind == JOSTLE_QUERY_GROUND))
        return error_set(error,
                         "flags has JOSTLE_QUERY_IN_SIGHT, which a sweep, path or ground query cannot have");
    if (flags & JOSTLE_QUERY_FIND_GEOMETRY && (kind == JOSTLE_QUERY_SECTOR || kind == JOSTLE_QUERY_PATH))
        return error_set(error,
                         "flags has JOSTLE_QUERY_FIND_GEOMETRY, which a sector or path query cannot have");
    return true;
}
