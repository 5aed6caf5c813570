/* One agent's true capsule against a point or a moving sphere. In double precision, since either may be
 * kilometres away, and in the solver's axes. */
#pragma once
#include "daemon/engine/physics/dvec.h"
#include "daemon/engine/physics/rules.h"

struct upright {
    double feet[3];
    float radius;
    float spine; /* between the centres of its spheres */
};

static inline struct upright upright_of(const struct rules *rules, const jostle_agent *agent) {
    const float spine = agent->height - 2.0f * agent->radius;
    return (struct upright){
        {agent->position[0], agent->position[rules->y_axis], agent->position[rules->z_axis]},
        agent->radius,
        spine > 0.0f ? spine : 0.0f};
}

/* From the centre of its lower sphere to a point. */
static inline dvec3 upright_offset(const struct upright *body, const double point[3]) {
    return (dvec3){point[0] - body->feet[0], point[1] - body->feet[1],
                   point[2] - body->feet[2] - (double)body->radius};
}

/* How far up its spine the point nearest to an offset lies. */
static inline double upright_level(const struct upright *body, dvec3 offset) {
    return dclamp(offset.z, 0.0, body->spine);
}

/* From the nearest point of its spine to an offset. */
static inline dvec3 upright_outward(const struct upright *body, dvec3 offset) {
    return (dvec3){offset.x, offset.y, offset.z - upright_level(body, offset)};
}

/* 0 from inside. */
static inline double upright_distance(const struct upright *body, dvec3 offset) {
    return dmost(dvec_length(upright_outward(body, offset)) - (double)body->radius, 0.0);
}

/* When a point that starts outside a ball at the origin enters it, or infinity. It works from the closest
 * approach, because the usual discriminant cancels to nothing from afar. */
static inline double ball_entry(dvec3 from, dvec3 velocity, double radius) {
    const double closing = -dvec_dot(from, velocity), squared_speed = dvec_dot(velocity, velocity);
    if (closing <= 0.0) return INFINITY;
    const double closest = closing / squared_speed;
    const dvec3 miss = dvec_add_scaled(from, velocity, closest);
    const double room = radius * radius - dvec_dot(miss, miss);
    if (room < 0.0) return INFINITY;
    return dmost(closest - sqrt(room / squared_speed), 0.0);
}

/* How far a sphere goes from an offset, along a direction of length 1, until it touches; or infinity. */
static inline double upright_entry(const struct upright *body, dvec3 offset, dvec3 direction, double radius) {
    const double reach = radius + (double)body->radius, spine = body->spine;
    const dvec3 outward = upright_outward(body, offset);
    if (dvec_dot(outward, outward) <= reach * reach) return 0.0;

    /* It meets the endless cylinder first, and the height at which it does says which end is left to try. */
    double height = offset.z;
    const dvec3 across = {offset.x, offset.y, 0.0};
    if (dvec_dot(across, across) > reach * reach) {
        const double side = ball_entry(across, (dvec3){direction.x, direction.y, 0.0}, reach);
        if (side == INFINITY) return side;
        height += direction.z * side;
        if (height >= 0.0 && height <= spine) return side;
    }
    if (height > 0.0) offset.z -= spine;
    return ball_entry(offset, direction, reach);
}
