/* The kinds of query, and their exact test against one agent. A sweep is a ray cast or a sphere cast. Path
 * and ground queries find no agents.
 *
 * To add a kind, give it a case in shm/validate/queries.c, query_prepare, query_distance and query_contact,
 * and a conservative test in agent_search_simd.c. Otherwise the search treats it as a sphere. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "daemon/engine/physics/math/vec.h"
#include "daemon/engine/physics/params.h"
#include "daemon/engine/physics/query/hostilities.h"
#include "daemon/engine/physics/simd/compiler.h"
#include "jostle/gameplay.h"

/* ---- Filters ---- */

enum { NO_TEAM = 1 << 16 }; /* matches no agent's team */

/* A validated jostle_filter. Its first four members can be applied without branches. */
struct filter {
    uint64_t ignore_id;
    uint32_t mask, team;
    bool wants_team; /* true: accept only `team`; false: accept every other team */
    uint16_t own_team;
    const struct hostilities *hostilities; /* not NULL: accept only the teams that own_team is hostile to */
};

static inline struct filter filter_from(const jostle_filter *filter, const struct hostilities *hostilities) {
    const uint32_t rule = filter->team_rule;
    return (struct filter){
        .ignore_id = filter->ignore_id,
        .mask = filter->mask ? filter->mask : UINT32_MAX,
        .team = rule == JOSTLE_TEAM_ANY || rule == JOSTLE_TEAM_HOSTILE || filter->team == 0 ? NO_TEAM
                                                                                            : filter->team,
        .wants_team = rule == JOSTLE_TEAM_ALLIES,
        .own_team = filter->team,
        .hostilities = rule == JOSTLE_TEAM_HOSTILE ? hostilities : NULL,
    };
}

/* Tests the layer and the team. The caller tests ignore_id. */
static inline bool filter_accepts(const struct filter *filter, uint32_t layer, uint32_t team) {
    if (RARELY(filter->hostilities))
        return (layer & filter->mask) && is_hostile(filter->hostilities, filter->own_team, team);
    return ((layer & filter->mask) != 0) & ((team == filter->team) == filter->wants_team);
}

/* ---- Capsules ----
 * One agent's uncompressed capsule against a point or a moving sphere, in the solver's axes (z is up). The
 * tests use doubles, because a query may start kilometres away. `feet` is the capsule's lowest point. */

struct capsule {
    double feet[3];
    float radius;
    float spine; /* the length of the segment between the centres of its spheres */
};

static inline struct capsule capsule_from_agent(const struct step_params *params, const jostle_agent *agent) {
    const float spine = agent->height - 2.0f * agent->radius;
    return (struct capsule){
        {agent->position[0], agent->position[params->y_axis], agent->position[params->z_axis]},
        agent->radius,
        spine > 0.0f ? spine : 0.0f};
}

/* Returns the point of its axis that is `share` of the way from its lower sphere's centre to its upper one's.
 */
static inline dvec3 capsule_axis_point(const struct capsule *body, double share) {
    return (dvec3){body->feet[0], body->feet[1],
                   body->feet[2] + (double)body->radius + share * (double)body->spine};
}

static inline dvec3 capsule_head(const struct capsule *body) { return capsule_axis_point(body, 1.0); }
static inline dvec3 capsule_middle(const struct capsule *body) { return capsule_axis_point(body, 0.5); }

/* Returns a point relative to the centre of the capsule's lower sphere. The next functions take this. */
static inline dvec3 capsule_offset(const struct capsule *body, const double point[3]) {
    return (dvec3){point[0] - body->feet[0], point[1] - body->feet[1],
                   point[2] - body->feet[2] - (double)body->radius};
}

/* Returns the height along the spine of the spine's closest point. */
static inline double capsule_axis_height(const struct capsule *body, dvec3 offset) {
    return dclamp(offset.z, 0.0, body->spine);
}

/* Returns the vector from the spine's closest point to the given point. */
static inline dvec3 capsule_outward(const struct capsule *body, dvec3 offset) {
    return (dvec3){offset.x, offset.y, offset.z - capsule_axis_height(body, offset)};
}

/* Returns the distance to the capsule's surface, or 0 from inside. */
static inline double capsule_distance(const struct capsule *body, dvec3 offset) {
    return dmax(dvec_length(capsule_outward(body, offset)) - (double)body->radius, 0.0);
}

/* Returns when a moving point enters a sphere at the origin from outside, or infinity if it never does. It
 * works back from the closest approach, because the usual discriminant is imprecise at long range. */
static inline double sphere_entry_time(dvec3 from, dvec3 velocity, double radius) {
    const double closing = -dvec_dot(from, velocity), squared_speed = dvec_dot(velocity, velocity);
    if (closing <= 0.0) return INFINITY;
    const double closest = closing / squared_speed;
    const dvec3 closest_point = dvec_add_scaled(from, velocity, closest);
    const double half_chord_squared = radius * radius - dvec_dot(closest_point, closest_point);
    if (half_chord_squared < 0.0) return INFINITY;
    return dmax(closest - sqrt(half_chord_squared / squared_speed), 0.0);
}

/* Returns how far a sphere moves along a unit direction before it touches the capsule, or infinity. */
static inline double capsule_cast_distance(const struct capsule *body, dvec3 offset, dvec3 direction,
                                           double radius) {
    const double reach = radius + (double)body->radius, spine = body->spine;
    const dvec3 outward = capsule_outward(body, offset);
    if (dvec_dot(outward, outward) <= reach * reach) return 0.0;

    /* Intersect the infinite cylinder first. If the hit is beyond the spine, test the cap at that end. */
    double height = offset.z;
    const dvec3 planar = {offset.x, offset.y, 0.0};
    if (dvec_dot(planar, planar) > reach * reach) {
        const double side = sphere_entry_time(planar, (dvec3){direction.x, direction.y, 0.0}, reach);
        if (side == INFINITY) return side;
        height += direction.z * side;
        if (height >= 0.0 && height <= spine) return side;
    }
    if (height > 0.0) offset.z -= spine;
    return sphere_entry_time(offset, direction, reach);
}

/* ---- Queries ---- */

#define MAX_QUERY_DISTANCE_M 1e7f /* longer than the diagonal of the world */

/* A point this near the spine is equally close to every side, so its normal is +x. */
#define MIN_OUTWARD_RADII 1e-9

struct prepared_query {
    uint32_t kind;
    double from[3];
    float distance, radius; /* for a box, the distance is that of its corners */
    struct filter filter;
    dvec3 direction;     /* unit length, and horizontal unless it is a sweep's; zero if the kind has none */
    double cosine, sine; /* of a sector's half angle */
    dvec3 half;          /* of a box, less the touch distance */
};

static inline bool query_finds_agents(const jostle_query *query) {
    return query->kind != JOSTLE_QUERY_PATH && query->kind != JOSTLE_QUERY_GROUND &&
           !(query->flags & JOSTLE_QUERY_SKIP_AGENTS);
}

static inline bool query_finds_geometry(const jostle_query *query) {
    return !(query->flags & JOSTLE_QUERY_SKIP_GEOMETRY) &&
           (query->kind == JOSTLE_QUERY_SWEEP || query->kind == JOSTLE_QUERY_BOX ||
            query->kind == JOSTLE_QUERY_GROUND || query->flags & JOSTLE_QUERY_FIND_GEOMETRY);
}

static inline uint32_t query_geometry_mask(const jostle_query *query) {
    if (query->geometry_mask) return query->geometry_mask;
    return query->kind == JOSTLE_QUERY_SWEEP && query->filter.mask ? query->filter.mask : UINT32_MAX;
}

/* A mask that picks out the buildings to find must not make the hills transparent. */
static inline uint32_t query_sight_mask(const jostle_query *query) {
    return query_finds_geometry(query) ? UINT32_MAX : query_geometry_mask(query);
}

/* `raw` must have passed check_query. */
void query_prepare(const struct step_params *params, const struct hostilities *hostilities,
                   const jostle_query *raw, struct prepared_query *query);

bool box_overlaps(const struct prepared_query *query, const struct capsule *body);

/* Whether any of the capsule is within the sector's angle, as seen from above. */
bool sector_contains(const struct prepared_query *query, const struct capsule *body);

/* Returns the hit distance, or infinity for a miss. `kind` is a constant, to specialise the code. */
INLINE float query_distance(const struct prepared_query *query, uint32_t kind, const struct capsule *body) {
    const dvec3 offset = capsule_offset(body, query->from);
    if (kind == JOSTLE_QUERY_SWEEP) {
        const double entry = capsule_cast_distance(body, offset, query->direction, query->radius);
        return entry < 0x1p100 ? (float)entry : INFINITY;
    }
    if (kind == JOSTLE_QUERY_SECTOR && !sector_contains(query, body)) return INFINITY;
    if (kind == JOSTLE_QUERY_BOX && !box_overlaps(query, body)) return INFINITY;
    return (float)capsule_distance(body, offset);
}

/* Computes the hit point on the capsule's surface, and the outward normal there. */
void query_contact(const struct prepared_query *query, const struct capsule *body, double point[3],
                   dvec3 *normal);
