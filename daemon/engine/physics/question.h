/* One checked query, in the solver's axes, and the exact test of an agent against it. */
#pragma once
#include "daemon/engine/physics/compiler.h"
#include "daemon/engine/physics/filter.h"
#include "daemon/engine/physics/upright.h"

struct question {
    uint32_t kind, flags;
    double from[3];
    float distance, radius;
    struct filter filter;
    dvec3 direction;     /* of length 1; a sector's is level */
    double cosine, sine; /* of a sector's half angle */
};

/* Fields that its kind does not use may hold anything. */
bool query_is_sound(const struct rules *rules, const jostle_query *query);

/* The query must be sound. */
void question_from(const struct rules *rules, const jostle_query *query, struct question *question);

/* Whether, seen from above, any of a body lies within a sector's angle. */
bool question_faces(const struct question *question, const struct upright *body);

/* The distance that a hit on the body would have, or infinity. The kind is the question's, as a constant. */
INLINE float question_distance(const struct question *question, uint32_t kind, const struct upright *body) {
    const dvec3 offset = upright_offset(body, question->from);
    if (kind == JOSTLE_QUERY_SWEEP) {
        const double entry = upright_entry(body, offset, question->direction, question->radius);
        return entry < 0x1p100 ? (float)entry : INFINITY;
    }
    if (kind == JOSTLE_QUERY_SECTOR && !question_faces(question, body)) return INFINITY;
    return (float)upright_distance(body, offset);
}

/* Where on the body's surface a hit lies, and the normal there. */
void question_contact(const struct question *question, const struct upright *body, double point[3],
                      dvec3 *normal);
