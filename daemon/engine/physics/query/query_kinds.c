/* Converts each kind of query to the solver's axes, tests its shape, and computes its hit point and normal.
 */
#include "daemon/engine/physics/query/query_kinds.h"

#define PI 3.141592653589793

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

static void set_box(struct prepared_query *query, const struct step_params *params, dvec3 half) {
    const double touch = params->touch_distance;
    query->half = (dvec3){dmax(half.x - touch, 0.0), dmax(half.y - touch, 0.0), dmax(half.z - touch, 0.0)};
    query->distance = (float)dvec_length(half);
}

void query_prepare(const struct step_params *params, const struct hostilities *hostilities,
                   const jostle_query *raw, struct prepared_query *query) {
    const float max_distance = MAX_QUERY_DISTANCE_M * params->metre;
    const bool is_sweep = raw->kind == JOSTLE_QUERY_SWEEP;
    query->kind = raw->kind;
    query->from[0] = raw->position[0];
    query->from[1] = raw->position[params->y_axis];
    query->from[2] = raw->position[params->z_axis];
    query->distance = raw->distance < max_distance ? raw->distance : max_distance;
    query->radius = is_sweep ? raw->radius : 0.0f;
    query->filter = filter_from(&raw->filter, hostilities);
    query->direction = (dvec3){0.0, 0.0, 0.0};
    query->cosine = query->sine = 0.0;
    if (!is_sweep && raw->kind != JOSTLE_QUERY_SECTOR && raw->kind != JOSTLE_QUERY_BOX) return;

    const dvec3 direction = {raw->direction[0], raw->direction[params->y_axis],
                             is_sweep ? raw->direction[params->z_axis] : 0.0f};
    query->direction = dvec_unit(direction);
    if (raw->kind == JOSTLE_QUERY_SECTOR) set_half_angle(query, raw->half_angle);
    if (raw->kind == JOSTLE_QUERY_BOX)
        set_box(query, params, (dvec3){dvec_length(direction), raw->radius, raw->distance});
}

bool box_overlaps(const struct prepared_query *query, const struct capsule *body) {
    const dvec3 offset = capsule_outward(body, capsule_offset(body, query->from)),
                direction = query->direction;
    const dvec3 outside = {dmax(fabs(offset.x * direction.x + offset.y * direction.y) - query->half.x, 0.0),
                           dmax(fabs(offset.x * direction.y - offset.y * direction.x) - query->half.y, 0.0),
                           dmax(fabs(offset.z) - query->half.z, 0.0)};
    return dvec_dot(outside, outside) <= (double)body->radius * (double)body->radius;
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
