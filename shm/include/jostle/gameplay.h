/* Pushes, blasts, contact events and queries. Include <jostle.h> rather than this file. */
#ifndef JOSTLE_GAMEPLAY_H
#define JOSTLE_GAMEPLAY_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An impulse on one agent at the start of the frame. It is ignored if no agent has the id. 24 bytes. */
typedef struct jostle_push {
    uint64_t id;
    float impulse[3];
    uint32_t reserved;
} jostle_push;

enum {
    JOSTLE_TEAM_ANY = 0,
    JOSTLE_TEAM_ALLIES = 1, /* only agents of the filter's team; none if that team is 0 */
    JOSTLE_TEAM_ENEMIES = 2 /* every agent that JOSTLE_TEAM_ALLIES would not select */
};

/* Selects what a blast or query applies to. Geometry is tested only against the mask. A filter that is all
 * zero selects everything. 16 bytes. */
typedef struct jostle_filter {
    uint64_t ignore_id; /* an agent to leave out, such as the attacker */
    uint32_t mask;      /* the layers to include; 0 means all */
    uint16_t team;
    uint16_t team_rule; /* JOSTLE_TEAM_* */
} jostle_filter;

enum {
    /* The blast has full strength throughout its radius. By default it falls linearly to 0 at the radius. */
    JOSTLE_BLAST_NO_FALLOFF = 1 << 0,
    JOSTLE_BLAST_IGNORE_MASS = 1 << 1 /* `impulse` and `lift` are changes of speed, whatever the mass */
};

/* Pushes agents away from a point, at the start of the frame. An agent's distance is measured to the nearest
 * point of its capsule. Walls do not block a blast. 64 bytes. */
typedef struct jostle_blast {
    double position[3];
    float radius;
    float impulse;  /* outward; a negative value pulls inward */
    float lift;     /* an upward impulse, added to the outward one */
    uint32_t flags; /* JOSTLE_BLAST_* */
    jostle_filter filter;
    uint32_t reserved[2];
} jostle_blast;

enum {
    JOSTLE_KIND_AGENT = 0,
    JOSTLE_KIND_GEOMETRY = 1, /* an obstacle, an element of the level, or the floor, whose id is 0 */
    JOSTLE_KIND_CORNER = 2    /* a point on the route of a JOSTLE_QUERY_PATH */
};

/* Sums up one frame's contact between an agent and another agent or geometry. 64 bytes. */
typedef struct jostle_event {
    uint64_t id; /* the agent with JOSTLE_PROFILE_EVENTS; the lower id if both agents have it */
    uint64_t other_id;
    double point[3];     /* the contact point when the contact was strongest */
    float normal[3];     /* at that point, directed from other_id toward id */
    float impulse;       /* summed over the frame */
    uint32_t other_kind; /* JOSTLE_KIND_* */
    uint32_t reserved;
} jostle_event;

enum {
    JOSTLE_QUERY_SPHERE = 1,  /* finds the agents whose capsules come within `distance` of `position` */
    JOSTLE_QUERY_SECTOR = 2,  /* as SPHERE, but only within `half_angle` of `direction`, seen from above */
    JOSTLE_QUERY_NEAREST = 3, /* as SPHERE, keeping the nearest `max_hits`; dropping the rest sets no flag */
    JOSTLE_QUERY_SWEEP = 4,   /* a shape cast: moves a sphere of `radius` by `distance` along `direction` */
    /* Finds the route from `position` to `position` + `direction`, for the size and profile of the agent
     * whose id is filter.ignore_id. If that is 0, the walker has the default profile, `radius`, and a height
     * of `distance`. The hits are the route's corners in order, and each one's distance is measured along the
     * route. The last hit is always the route's end, so one hit is enough for the length. The world needs a
     * nonzero max_goals. */
    JOSTLE_QUERY_PATH = 5
};

/* Flags for JOSTLE_QUERY_SWEEP. */
enum {
    JOSTLE_QUERY_SKIP_AGENTS = 1 << 0,
    JOSTLE_QUERY_SKIP_GEOMETRY = 1 << 1,
    JOSTLE_QUERY_FIRST_HITS = 1 << 2 /* keeps the first `max_hits`; dropping the rest sets no flag */
};

/* A spatial query, answered from the positions at the end of the frame. A sweep with radius 0 is a ray cast.
 * In array order, each query reserves its `max_hits` out of jostle_options.max_hits, however many hits it
 * finds. 80 bytes. */
typedef struct jostle_query {
    double position[3];
    float direction[3]; /* need not be normalised */
    float distance;
    float radius;
    float half_angle; /* in radians, up to pi */
    jostle_filter filter;
    uint32_t kind; /* JOSTLE_QUERY_SPHERE and so on */
    uint32_t flags;
    uint32_t max_hits; /* 0 means 1 */
    uint32_t reserved;
} jostle_query;

enum {
    JOSTLE_ANSWER_TRUNCATED = 1 << 0, /* hits may be missing: a max_hits or the search's limit was reached */
    JOSTLE_ANSWER_REJECTED = 1 << 1,  /* a field of the query was out of range, so it has no hits */
    JOSTLE_ANSWER_NO_ROUTE = 1 << 2   /* a path query found no route, so it has no hits */
};

/* A query's hits are `hit_count` entries from jostle_output.hits[first_hit], ordered by distance and then by
 * id. 16 bytes. */
typedef struct jostle_answer {
    uint32_t first_hit, hit_count;
    uint32_t flags; /* JOSTLE_ANSWER_* */
    uint32_t reserved;
} jostle_answer;

/* An agent or piece of geometry that a query found. 56 bytes. */
typedef struct jostle_hit {
    uint64_t id;
    double point[3]; /* the nearest point of its surface, or the point where a sweep hit it */
    float normal[3]; /* the surface normal at that point */
    float distance;  /* to that point, or how far the sweep moved; 0 if the query starts inside */
    uint32_t kind;   /* JOSTLE_KIND_* */
    uint32_t index;  /* the agent's index in this frame's arrays, or UINT32_MAX if it is not in them */
} jostle_hit;

#ifdef __cplusplus
}
#endif
#endif
