/* Pushes, blasts, events and queries. Include <jostle.h> rather than this file. */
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
    JOSTLE_TEAM_ALLIES = 1,  /* only agents of the filter's team; none if that team is 0 */
    JOSTLE_TEAM_ENEMIES = 2, /* every agent that JOSTLE_TEAM_ALLIES would not select */
    JOSTLE_TEAM_HOSTILE = 3  /* only the teams that the frame's hostilities set the filter's team against */
};

enum { JOSTLE_HOSTILITY_ONE_WAY = 1 << 0 /* `team` is hostile to `other_team`, and not the reverse */ };

/* Makes two teams hostile to each other, for JOSTLE_TEAM_HOSTILE. Teams that no record pairs are neutral.
 * Team 0 counts as any other, and a team may be hostile to itself. 8 bytes. */
typedef struct jostle_hostility {
    uint16_t team, other_team;
    uint32_t flags; /* JOSTLE_HOSTILITY_* */
} jostle_hostility;

/* Selects the agents that a blast or query applies to. A filter that is all zero selects them all. 16 bytes.
 */
typedef struct jostle_filter {
    uint64_t ignore_id; /* an agent to leave out, such as the attacker */
    uint32_t mask;      /* the layers to include; 0 means all */
    uint16_t team;
    uint16_t team_rule; /* JOSTLE_TEAM_* */
} jostle_filter;

enum {
    /* The blast has full strength throughout its radius. By default it falls linearly to 0 at the radius. */
    JOSTLE_BLAST_NO_FALLOFF = 1 << 0,
    JOSTLE_BLAST_IGNORE_MASS = 1 << 1, /* `impulse` and `lift` are changes of speed, whatever the mass */
    /* It misses an agent if geometry blocks the line from `position` to the middle of the agent. */
    JOSTLE_BLAST_SHIELDED = 1 << 2,
    JOSTLE_BLAST_REPORTS = 1 << 3 /* each agent that it hits gets an event of JOSTLE_KIND_BLAST */
};

/* Pushes agents away from a point, at the start of the frame. An agent's distance is measured to the nearest
 * point of its capsule. 64 bytes. */
typedef struct jostle_blast {
    double position[3];
    float radius;
    float impulse;  /* outward; a negative value pulls inward */
    float lift;     /* an upward impulse, added to the outward one */
    uint32_t flags; /* JOSTLE_BLAST_* */
    jostle_filter filter;
    uint32_t id;            /* reported in its events */
    uint32_t geometry_mask; /* the layers of geometry that shield from it; 0 means all */
} jostle_blast;

enum {
    JOSTLE_KIND_AGENT = 0,
    JOSTLE_KIND_GEOMETRY = 1, /* an obstacle, an element of the level, or the floor, whose id is 0 */
    JOSTLE_KIND_CORNER = 2,   /* a point on the route of a JOSTLE_QUERY_PATH */
    JOSTLE_KIND_BLAST = 3,
    JOSTLE_KIND_SENSOR_ENTERED = 4,
    JOSTLE_KIND_SENSOR_LEFT = 5
};

/* One frame's contact between an agent and another agent or geometry, a blast that hit the agent, or a sensor
 * that it entered or left. A sensor's event has only the ids, the kind and the agent's feet as its point.
 * 64 bytes. */
typedef struct jostle_event {
    uint64_t id; /* the agent; in a contact, the one with JOSTLE_PROFILE_EVENTS, or the lower id of two */
    uint64_t other_id;
    double point[3];     /* where the contact was when it was strongest, or the point nearest the blast */
    float normal[3];     /* at that point, directed from other_id toward id */
    float impulse;       /* summed over the frame */
    uint32_t other_kind; /* JOSTLE_KIND_* */
    float strength;      /* the fraction of a blast that its falloff left, up to 1; otherwise 0 */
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
    JOSTLE_QUERY_PATH = 5,
    /* Finds the agents and the geometry that overlap an upright box around `position`. Seen from above,
     * `direction` leads from its centre to the middle of one side, and `radius` is its half width across
     * that. `distance` is its half height. What only touches the box is not found. */
    JOSTLE_QUERY_BOX = 6,
    /* Finds the highest geometry straight above or below `position`, as one hit whose point has the height.
     * If `distance` is not 0, it looks only that far up and down, which selects a storey. */
    JOSTLE_QUERY_GROUND = 7
};

enum {
    JOSTLE_QUERY_SKIP_AGENTS = 1 << 0,
    JOSTLE_QUERY_SKIP_GEOMETRY = 1 << 1,
    JOSTLE_QUERY_FIRST_HITS =
        1 << 2, /* a sweep or box keeps the first `max_hits`, and sets no flag for the rest */
    /* `position` is relative to where the feet of the agent filter.ignore_id end the frame, and a
     * filter.team of 0 means that agent's team. The query is rejected if the frame has not accepted it. */
    JOSTLE_QUERY_FROM_AGENT = 1 << 3,
    /* For SPHERE, SECTOR, NEAREST and BOX: leaves out what geometry hides. The line of sight runs from
     * `position` to each agent's head. With JOSTLE_QUERY_FROM_AGENT it starts no lower than that agent's
     * head. */
    JOSTLE_QUERY_IN_SIGHT = 1 << 4,
    JOSTLE_QUERY_FIND_GEOMETRY = 1 << 5 /* SPHERE and NEAREST find geometry as well as agents */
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
    /* The layers of geometry to find, and then all geometry blocks sight. For a query that finds no geometry,
     * the layers that block sight. 0 means all, or for a sweep filter.mask. */
    uint32_t geometry_mask;
} jostle_query;

enum {
    JOSTLE_ANSWER_TRUNCATED = 1 << 0, /* hits may be missing: a max_hits or the search's limit was reached */
    JOSTLE_ANSWER_REJECTED = 1 << 1,  /* a field was out of range or its agent is absent, so it has no hits */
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
