/* A ray or moving sphere against one convex piece. Points are offsets from where it starts. */
#pragma once
#include "daemon/engine/physics/dvec.h"
#include "daemon/engine/physics/pieces.h"

struct cast {
    dvec3 from;
    dvec3 direction, across[2]; /* at right angles, and of length 1 */
    dvec3 per_direction;        /* very large, not infinite, where the direction is 0 */
    double radius;
    double tolerance; /* a gap this small is a touch */
};

struct cast_touch {
    double distance; /* 0 if it starts in touch or inside */
    dvec3 point, normal;
};

/* Distances along a cast. None if enter > leave. */
struct cast_span {
    double enter, leave;
};

struct cast cast_begin(const double from[3], vec3 direction, float radius, float metre);

/* These are false if it touches nothing within the limit. The solid is posed after the time. */
bool cast_at_solid(const struct cast *cast, const struct solid *solid, float time, double limit,
                   struct cast_touch *touch);
bool cast_at_plane(const struct cast *cast, const struct plane *plane, double limit,
                   struct cast_touch *touch);
/* No ray passes between triangles whose shared corners are the same in every bit. */
bool cast_at_triangle(const struct cast *cast, const dvec3 corners[3], double limit,
                      struct cast_touch *touch);

static inline struct cast_span cast_through_slab(struct cast_span span, double low, double high,
                                                 double per_direction) {
    const double a = low * per_direction, b = high * per_direction;
    return (struct cast_span){dmost(span.enter, dleast(a, b)), dleast(span.leave, dmost(a, b))};
}

/* With a margin, so that a box never hides what its contents would touch. */
static inline double cast_reach(const struct cast *cast) { return cast->radius + 4.0 * cast->tolerance; }

/* Holds all of the way, up to the limit, on which it can touch what is in the box. */
static inline struct cast_span cast_through_box(const struct cast *cast, dvec3 low, dvec3 high,
                                                double limit) {
    const double reach = cast_reach(cast);
    struct cast_span span = {0.0, limit};
    span = cast_through_slab(span, low.x - reach, high.x + reach, cast->per_direction.x);
    span = cast_through_slab(span, low.y - reach, high.y + reach, cast->per_direction.y);
    return cast_through_slab(span, low.z - reach, high.z + reach, cast->per_direction.z);
}

/* No farther than the first touch of anything in the box; infinite if there can be none within the limit. */
double cast_into_box(const struct cast *cast, dvec3 low, dvec3 high, double limit);
