/* The kinds of query (sphere, nearest, sector and sweep): their validation, and their exact test against
 * one agent.
 *
 * To add a kind, give it a case in query_is_valid, query_prepare, query_distance and query_contact, and a
 * conservative test in agent_search_simd.c. Otherwise the search treats it as a sphere. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "daemon/engine/physics/math/vec.h"
#include "daemon/engine/physics/params.h"
#include "daemon/engine/physics/simd/compiler.h"
#include "jostle/gameplay.h"

/* ---- Filters ----
 *
 * A checked jostle_filter, in a form that takes no branch to apply. */

enum { NO_TEAM = 1 << 16 }; /* equals no agent's */

struct filter {
    uint64_t ignore_id;
    uint32_t mask, team;
    bool wants_team; /* only that team; otherwise all but it */
};

static inline struct filter filter_from(const jostle_filter *filter) {
    return (struct filter){
        .ignore_id = filter->ignore_id,
        .mask = filter->mask ? filter->mask : UINT32_MAX,
        .team = filter->team_rule == JOSTLE_TEAM_ANY || filter->team == 0 ? NO_TEAM : filter->team,
        .wants_team = filter->team_rule == JOSTLE_TEAM_ALLIES,
    };
}

/* All but the test of its id. */
static inline bool filter_accepts(const struct filter *filter, uint32_t layer, uint32_t team) {
    return ((layer & filter->mask) != 0) & ((team == filter->team) == filter->wants_team);
}

/* ---- Capsules ----
 *
 * One agent's true capsule against a point or a moving sphere. In double precision, since either may be
 * kilometres away, and in the solver's axes. */

struct capsule {
    double feet[3];
    float radius;
    float spine; /* between the centres of its spheres */
};

static inline struct capsule capsule_from_agent(const struct step_params *params, const jostle_agent *agent) {
    const float spine = agent->height - 2.0f * agent->radius;
    return (struct capsule){
        {agent->position[0], agent->position[params->y_axis], agent->position[params->z_axis]},
        agent->radius,
        spine > 0.0f ? spine : 0.0f};
}

/* From the centre of its lower sphere to a point. */
static inline dvec3 capsule_offset(const struct capsule *body, const double point[3]) {
    return (dvec3){point[0] - body->feet[0], point[1] - body->feet[1],
                   point[2] - body->feet[2] - (double)body->radius};
}

/* How far up its spine the point nearest to an offset lies. */
static inline double capsule_axis_height(const struct capsule *body, dvec3 offset) {
    return dclamp(offset.z, 0.0, body->spine);
}

/* From the nearest point of its spine to an offset. */
static inline dvec3 capsule_outward(const struct capsule *body, dvec3 offset) {
    return (dvec3){offset.x, offset.y, offset.z - capsule_axis_height(body, offset)};
}

/* 0 from inside. */
static inline double capsule_distance(const struct capsule *body, dvec3 offset) {
    return dmax(dvec_length(capsule_outward(body, offset)) - (double)body->radius, 0.0);
}

/* When a point that starts outside a ball at the origin enters it, or infinity. It works from the closest
 * approach, because the usual discriminant cancels to nothing from afar. */
static inline double sphere_entry_time(dvec3 from, dvec3 velocity, double radius) {
    const double closing = -dvec_dot(from, velocity), squared_speed = dvec_dot(velocity, velocity);
    if (closing <= 0.0) return INFINITY;
    const double closest = closing / squared_speed;
    const dvec3 miss = dvec_add_scaled(from, velocity, closest);
    const double half_chord_squared = radius * radius - dvec_dot(miss, miss);
    if (half_chord_squared < 0.0) return INFINITY;
    return dmax(closest - sqrt(half_chord_squared / squared_speed), 0.0);
}

/* How far a sphere goes from an offset, along a direction of length 1, until it touches; or infinity. */
static inline double capsule_cast_distance(const struct capsule *body, dvec3 offset, dvec3 direction,
                                           double radius) {
    const double reach = radius + (double)body->radius, spine = body->spine;
    const dvec3 outward = capsule_outward(body, offset);
    if (dvec_dot(outward, outward) <= reach * reach) return 0.0;

    /* It meets the endless cylinder first, and the height at which it does says which end is left to try. */
    double height = offset.z;
    const dvec3 across = {offset.x, offset.y, 0.0};
    if (dvec_dot(across, across) > reach * reach) {
        const double side = sphere_entry_time(across, (dvec3){direction.x, direction.y, 0.0}, reach);
        if (side == INFINITY) return side;
        height += direction.z * side;
        if (height >= 0.0 && height <= spine) return side;
    }
    if (height > 0.0) offset.z -= spine;
    return sphere_entry_time(offset, direction, reach);
}

/* ---- Queries ---- */

struct prepared_query {
    uint32_t kind, flags;
    double from[3];
    float distance, radius;
    struct filter filter;
    dvec3 direction;     /* of length 1; a sector's is level */
    double cosine, sine; /* of a sector's half angle */
};

/* Fields that its kind does not use may hold anything. */
bool query_is_valid(const struct step_params *params, const jostle_query *raw);

/* The query must be sound. */
void query_prepare(const struct step_params *params, const jostle_query *raw, struct prepared_query *query);

/* Whether, seen from above, any of a body lies within a sector's angle. */
bool sector_contains(const struct prepared_query *query, const struct capsule *body);

/* The distance that a hit on the body would have, or infinity. The kind is the query's, as a constant. */
INLINE float query_distance(const struct prepared_query *query, uint32_t kind, const struct capsule *body) {
    const dvec3 offset = capsule_offset(body, query->from);
    if (kind == JOSTLE_QUERY_SWEEP) {
        const double entry = capsule_cast_distance(body, offset, query->direction, query->radius);
        return entry < 0x1p100 ? (float)entry : INFINITY;
    }
    if (kind == JOSTLE_QUERY_SECTOR && !sector_contains(query, body)) return INFINITY;
    return (float)capsule_distance(body, offset);
}

/* Where on the body's surface a hit lies, and the normal there. */
void query_contact(const struct prepared_query *query, const struct capsule *body, double point[3],
                   dvec3 *normal);
