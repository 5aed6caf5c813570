#include "daemon/engine/physics/question.h"

#include <float.h>

#include "shm/validate/ranges.h"

#define HALF_TURN 3.141592653589793
#define WIDEST_HALF_ANGLE 3.141593f /* a hair over, so that any rounding of 180 degrees passes */
#define FURTHEST_M 1e7f             /* across the whole world */

enum { KNOWN_FLAGS = JOSTLE_QUERY_SKIP_AGENTS | JOSTLE_QUERY_SKIP_GEOMETRY | JOSTLE_QUERY_FIRST_HITS };

static dvec3 direction_of(const struct rules *rules, const jostle_query *query) {
    return (dvec3){query->direction[0], query->direction[rules->y_axis],
                   query->kind == JOSTLE_QUERY_SWEEP ? query->direction[rules->z_axis] : 0.0f};
}

bool query_is_sound(const struct rules *rules, const jostle_query *query) {
    const double edge = MAX_COORDINATE_M * (double)rules->metre;
    if (!(fabs(query->position[0]) <= edge && fabs(query->position[1]) <= edge &&
          fabs(query->position[2]) <= edge && query->distance >= 0.0f && query->distance <= FLT_MAX))
        return false;
    if (query->flags & ~(uint32_t)KNOWN_FLAGS || query->filter.team_rule > JOSTLE_TEAM_ENEMIES ||
        query->max_hits > MAX_HITS || query->reserved)
        return false;
    if (query->kind == JOSTLE_QUERY_SPHERE || query->kind == JOSTLE_QUERY_NEAREST) return true;

    const dvec3 direction = direction_of(rules, query);
    const double squared = dvec_dot(direction, direction);
    if (!(squared > 0.0 && squared <= DBL_MAX)) return false;
    if (query->kind == JOSTLE_QUERY_SECTOR)
        return query->half_angle >= 0.0f && query->half_angle <= WIDEST_HALF_ANGLE;
    return query->kind == JOSTLE_QUERY_SWEEP && query->radius >= 0.0f &&
           query->radius <= MAX_RADIUS_M * rules->metre;
}

/* Taylor series about a quarter turn, since libm's differ between systems. Good to 1e-13. */
static void set_half_angle(struct question *question, double radians) {
    const double off = (radians < HALF_TURN ? radians : HALF_TURN) - HALF_TURN / 2.0, squared = off * off;
    double even = 1.0, odd = 1.0;
    for (int n = 18; n > 0; n -= 2) {
        even = 1.0 - even * squared / (double)(n * (n - 1));
        odd = 1.0 - odd * squared / (double)(n * (n + 1));
    }
    question->cosine = -off * odd;
    question->sine = even;
}

void question_from(const struct rules *rules, const jostle_query *query, struct question *question) {
    const float furthest = FURTHEST_M * rules->metre;
    question->kind = query->kind;
    question->flags = query->flags;
    question->from[0] = query->position[0];
    question->from[1] = query->position[rules->y_axis];
    question->from[2] = query->position[rules->z_axis];
    question->distance = query->distance < furthest ? query->distance : furthest;
    question->radius = query->kind == JOSTLE_QUERY_SWEEP ? query->radius : 0.0f;
    question->filter = filter_from(&query->filter);
    question->direction = (dvec3){0.0, 0.0, 0.0};
    question->cosine = question->sine = 0.0;
    if (query->kind == JOSTLE_QUERY_SPHERE || query->kind == JOSTLE_QUERY_NEAREST) return;

    const dvec3 direction = direction_of(rules, query);
    question->direction = dvec_unit(direction);
    if (query->kind == JOSTLE_QUERY_SECTOR) set_half_angle(question, query->half_angle);
}

bool question_faces(const struct question *question, const struct upright *body) {
    const double x = body->feet[0] - question->from[0], y = body->feet[1] - question->from[1];
    const double along = x * question->direction.x + y * question->direction.y;
    const double aside = fabs(x * question->direction.y - y * question->direction.x);
    const double apart = sqrt(x * x + y * y), radius = body->radius;
    if (apart <= radius || along >= apart * question->cosine) return true;
    /* Its centre is outside, but its side may cross the nearer edge. */
    return along * question->cosine + aside * question->sine > 0.0 &&
           aside * question->cosine - along * question->sine <= radius;
}

void question_contact(const struct question *question, const struct upright *body, double point[3],
                      dvec3 *normal) {
    dvec3 offset = upright_offset(body, question->from);
    if (question->kind == JOSTLE_QUERY_SWEEP)
        offset = dvec_add_scaled(offset, question->direction,
                                 upright_entry(body, offset, question->direction, question->radius));
    const dvec3 outward = upright_outward(body, offset);
    const double length = dvec_length(outward), radius = body->radius;
    /* From the spine, every level direction is as near. */
    *normal = length > 1e-9 * radius ? dvec_scale(outward, 1.0 / length) : (dvec3){1.0, 0.0, 0.0};
    point[0] = body->feet[0] + normal->x * radius;
    point[1] = body->feet[1] + normal->y * radius;
    point[2] = body->feet[2] + radius + upright_level(body, offset) + normal->z * radius;
}
