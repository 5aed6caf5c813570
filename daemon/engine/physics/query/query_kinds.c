/* Validates each kind of query, converts it to the solver's axes, and computes its hit point and normal. */
#include "daemon/engine/physics/query/query_kinds.h"

#include <float.h>

#include "shm/validate/ranges.h"

#define PI 3.141592653589793
#define MAX_HALF_ANGLE 3.141593f /* slightly over pi, so that any rounding of 180 degrees is valid */

enum { KNOWN_FLAGS = JOSTLE_QUERY_SKIP_AGENTS | JOSTLE_QUERY_SKIP_GEOMETRY | JOSTLE_QUERY_FIRST_HITS };

static dvec3 direction_of(const struct step_params *params, const jostle_query *raw) {
    return (dvec3){raw->direction[0], raw->direction[params->y_axis],
                   raw->kind == JOSTLE_QUERY_SWEEP ? raw->direction[params->z_axis] : 0.0f};
}

static bool is_valid_path(const struct step_params *params, const jostle_query *raw, double limit) {
    for (uint32_t axis = 0; axis < 3; axis++)
        if (!(fabs(raw->position[axis] + (double)raw->direction[axis]) <= limit)) return false;
    return raw->filter.ignore_id != 0 ||
           (raw->radius >= MIN_RADIUS_M * params->metre && raw->radius <= MAX_RADIUS_M * params->metre &&
            raw->distance <= MAX_HEIGHT_M * params->metre);
}

bool query_is_valid(const struct step_params *params, const jostle_query *raw) {
    const double limit = MAX_COORDINATE_M * (double)params->metre;
    if (!(fabs(raw->position[0]) <= limit && fabs(raw->position[1]) <= limit &&
          fabs(raw->position[2]) <= limit && raw->distance >= 0.0f && raw->distance <= FLT_MAX))
        return false;
    if (raw->flags & ~(uint32_t)KNOWN_FLAGS || raw->filter.team_rule > JOSTLE_TEAM_ENEMIES ||
        raw->max_hits > MAX_HITS || raw->reserved)
        return false;
    if (raw->kind == JOSTLE_QUERY_SPHERE || raw->kind == JOSTLE_QUERY_NEAREST) return true;
    if (raw->kind == JOSTLE_QUERY_PATH) return is_valid_path(params, raw, limit);

    const dvec3 direction = direction_of(params, raw);
    const double squared = dvec_dot(direction, direction);
    if (!(squared > 0.0 && squared <= DBL_MAX)) return false;
    if (raw->kind == JOSTLE_QUERY_SECTOR) return raw->half_angle >= 0.0f && raw->half_angle <= MAX_HALF_ANGLE;
    return raw->kind == JOSTLE_QUERY_SWEEP && raw->radius >= 0.0f &&
           raw->radius <= MAX_RADIUS_M * params->metre;
}

/* Uses Taylor series about pi / 2, accurate to 1e-13, because libm's results differ between systems. */
static void set_half_angle(struct prepared_query *query, double radians) {
    const double x = (radians < PI ? radians : PI) - PI / 2.0, squared = x * x;
    double even = 1.0, odd = 1.0;
    for (int n = 18; n > 0; n -= 2) {
        even = 1.0 - even * squared / (double)(n * (n - 1));
        odd = 1.0 - odd * squared / (double)(n * (n + 1));
    }
    query->cosine = -x * odd;
    query->sine = even;
}

void query_prepare(const struct step_params *params, const jostle_query *raw, struct prepared_query *query) {
    const float max_distance = MAX_QUERY_DISTANCE_M * params->metre;
    query->kind = raw->kind;
    query->flags = raw->flags;
    query->from[0] = raw->position[0];
    query->from[1] = raw->position[params->y_axis];
    query->from[2] = raw->position[params->z_axis];
    query->distance = raw->distance < max_distance ? raw->distance : max_distance;
    query->radius = raw->kind == JOSTLE_QUERY_SWEEP ? raw->radius : 0.0f;
    query->filter = filter_from(&raw->filter);
    query->direction = (dvec3){0.0, 0.0, 0.0};
    query->cosine = query->sine = 0.0;
    if (raw->kind == JOSTLE_QUERY_SPHERE || raw->kind == JOSTLE_QUERY_NEAREST) return;

    const dvec3 direction = direction_of(params, raw);
    query->direction = dvec_unit(direction);
    if (raw->kind == JOSTLE_QUERY_SECTOR) set_half_angle(query, raw->half_angle);
}

bool sector_contains(const struct prepared_query *query, const struct capsule *body) {
    const double x = body->feet[0] - query->from[0], y = body->feet[1] - query->from[1];
    const double along = x * query->direction.x + y * query->direction.y;
    const double lateral = fabs(x * query->direction.y - y * query->direction.x);
    const double distance = sqrt(x * x + y * y), radius = body->radius;
    if (distance <= radius || along >= distance * query->cosine) return true;
    /* The centre is outside the angle, but the circle may still cross the sector's nearer edge. */
    return along * query->cosine + lateral * query->sine > 0.0 &&
           lateral * query->cosine - along * query->sine <= radius;
}

void query_contact(const struct prepared_query *query, const struct capsule *body, double point[3],
                   dvec3 *normal) {
    dvec3 offset = capsule_offset(body, query->from);
    if (query->kind == JOSTLE_QUERY_SWEEP)
        offset = dvec_add_scaled(offset, query->direction,
                                 capsule_cast_distance(body, offset, query->direction, query->radius));
    const dvec3 outward = capsule_outward(body, offset);
    const double length = dvec_length(outward), radius = body->radius;
    *normal =
        length > MIN_OUTWARD_RADII * radius ? dvec_scale(outward, 1.0 / length) : (dvec3){1.0, 0.0, 0.0};
    point[0] = body->feet[0] + normal->x * radius;
    point[1] = body->feet[1] + normal->y * radius;
    point[2] = body->feet[2] + radius + capsule_axis_height(body, offset) + normal->z * radius;
}
