/* A walker whose lower sphere rests on a straight edge, as on stairs or on the plinth of a wall. Its feet
 * then follow a cylinder around that edge, so its height is known in closed form. */
#pragma once
#include "daemon/engine/physics/kernels/block.h"

struct edges {
    lanes3 normal; /* of the contact, at the start of the frame */
    lanes3 across; /* a horizontal unit vector, perpendicular to the edge and on the walker's side */
    lanes radius;
};

/* The walker's place around the edge is the sine of the normal's angle from the top of the cylinder. */
INLINE lanes sine_around(const struct edges *edges) { return dot_of(true, edges->normal, edges->across); }

INLINE lanes cosine_from(lanes sine) { return lanes_sqrt(lanes_positive(1.0f - sine * sine)); }

/* The normal at the top of the cylinder. */
INLINE lanes3 crest_normal(const struct edges *edges) {
    const lanes3 normal = sub3(edges->normal, scale3(edges->across, sine_around(edges)));
    return scale3(normal, 1.0f / lanes_at_least(length3(normal), TINY_LENGTH));
}

INLINE lanes3 normal_around(const struct edges *edges, lanes3 crest, lanes sine) {
    return add3(scale3(edges->across, sine), scale3(crest, cosine_from(sine)));
}

/* Only so gentle a normal raises the feet no faster than the ground of any other walker on a mesh. */
INLINE lanes min_edge_normal(lanes slope_cosine) { return lanes_at_least(slope_cosine, GENTLE_COSINE); }

struct edge_landing {
    words is_found; /* it has neither passed over the top nor rolled too far down */
    lanes height;
    lanes3 normal;
};

/* After a horizontal movement from the start of the frame. Along the crest's normal the sphere's centre lies
 * radius * cosine from the edge, so crest . (moved + height * up) = radius * (cosine - cosine before). */
INLINE struct edge_landing land_on_edges(const struct edges *edges, lanes slope_cosine, lanes3 moved) {
    const lanes3 crest = crest_normal(edges);
    const lanes before = sine_around(edges),
                sine = before + dot_of(true, moved, edges->across) / edges->radius;
    const lanes3 normal = normal_around(edges, crest, sine);
    const lanes rise = edges->radius * (cosine_from(sine) - cosine_from(before)) - dot_of(true, moved, crest);
    return (struct edge_landing){~lanes_under(sine, 0.0f) &
                                     lanes_less(min_edge_normal(slope_cosine), normal.z),
                                 rise / lanes_at_least(crest.z, GENTLE_COSINE), normal};
}
