#include "daemon/engine/physics/events/sensors.h"

#include "daemon/engine/physics/query/convex_cast.h"

enum { MAX_SAMPLES = 256, OVERLAP_STEPS = 4 };

/* Returns a lower bound on the distance between the two, which is 0 only if they overlap. */
static double clearance(const struct primitive *primitive, float time, const struct capsule *body,
                        uint64_t *steps) {
    const struct convex shape = convex_of_primitive(primitive, time, capsule_middle(body));
    const double gap = gap_to_primitive(&shape, (dvec3){0.0, 0.0, 0.0}).distance - (double)body->radius,
                 half_spine = 0.5 * (double)body->spine;
    ++*steps;
    if (gap <= 0.0 || gap > half_spine) return dmax(gap - half_spine, 0.0);
    const struct convex spine = {.shape = JOSTLE_SHAPE_BOX,
                                 .half = {0.0, 0.0, half_spine},
                                 .axes = {{1.0, 0.0, 0.0}, {0.0, 1.0, 0.0}, {0.0, 0.0, 1.0}}};
    *steps += OVERLAP_STEPS;
    return convexes_overlap(&spine, &shape, body->radius) ? 0.0 : (double)TINY_LENGTH;
}

/* For an agent that is outside at both ends. Samples are at most a radius apart, so that it cannot step over
 * a thin sensor. */
static struct crossing pass_through(const struct primitive *primitive, const struct capsule *start,
                                    const struct capsule *end, float dt, double travel, uint64_t *steps) {
    const uint32_t count = 1 + (uint32_t)dmin(travel / (double)start->radius, MAX_SAMPLES - 1);
    struct crossing crossing = {.enters = false};
    for (uint32_t i = 1; i < count; i++) {
        const double share = (double)i / count;
        struct capsule body = *start;
        for (uint32_t axis = 0; axis < 3; axis++)
            body.feet[axis] += (end->feet[axis] - start->feet[axis]) * share;
        if (clearance(primitive, (float)share * dt, &body, steps) == 0.0)
            crossing = (struct crossing){true, true, crossing.enters ? crossing.entry_share : share,
                                         (double)(i + 1) / count};
    }
    return crossing;
}

struct crossing sensor_crossing(const struct sensor *sensor, const struct capsule *start,
                                const struct capsule *end, float dt, uint64_t *steps) {
    const struct primitive *primitive = &sensor->primitive;
    const double travel = dvec_length(dvec_sub(dvec_at(end->feet), dvec_at(start->feet))) +
                          (double)(primitive_top_speed(primitive) * dt);
    if (travel == 0.0 && !sensor->starts_empty) return (struct crossing){.enters = false};

    const double before = clearance(primitive, 0.0f, start, steps),
                 after = clearance(primitive, dt, end, steps);
    if (before == 0.0) return (struct crossing){sensor->starts_empty, after > 0.0, 0.0, 1.0};
    if (after == 0.0) return (struct crossing){.enters = true, .entry_share = 1.0};
    return before + after < travel ? pass_through(primitive, start, end, dt, travel, steps)
                                   : (struct crossing){.enters = false};
}
