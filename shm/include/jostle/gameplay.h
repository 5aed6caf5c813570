/* Pushes, blasts, contact events and queries. Include <jostle.h> rather than this file. */
#ifndef JOSTLE_GAMEPLAY_H
#define JOSTLE_GAMEPLAY_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An impulse at the start of the frame, for the agent with this id if there is one. 24 bytes. */
typedef struct jostle_push {
    uint64_t id;
    float impulse[3];
    uint32_t reserved;
} jostle_push;

enum {
    JOSTLE_TEAM_ANY = 0,
    JOSTLE_TEAM_ALLIES = 1, /* agents of that team; none if it is 0 */
    JOSTLE_TEAM_ENEMIES = 2 /* all the others */
};

/* Chooses agents, and by its mask alone, geometry. All zero: everything. 16 bytes. */
typedef struct jostle_filter {
    uint64_t ignore_id; /* of an agent */
    uint32_t mask;      /* of the layers to include; 0: all */
    uint16_t team;
    uint16_t team_rule; /* JOSTLE_TEAM_* */
} jostle_filter;

enum {
    JOSTLE_BLAST_NO_FALLOFF =
        1 << 0, /* full strength out to the radius; otherwise it falls evenly to 0 there */
    JOSTLE_BLAST_IGNORE_MASS = 1 << 1 /* its strengths are changes of speed */
};

/* An impulse away from a point, at the start of the frame. Distance is to the nearest point of an agent's
 * capsule. Walls do not shield from it. 64 bytes. */
typedef struct jostle_blast {
    double position[3];
    float radius;
    float impulse;  /* negative pulls */
    float lift;     /* an upward impulse, beside the outward one */
    uint32_t flags; /* JOSTLE_BLAST_* */
    jostle_filter filter;
    uint32_t reserved[2];
} jostle_blast;

enum {
    JOSTLE_KIND_AGENT = 0,
    JOSTLE_KIND_GEOMETRY = 1 /* an obstacle, part of the level, or with id 0 the floor */
};

/* All that passed between two things in one frame. 64 bytes. */
typedef struct jostle_event {
    uint64_t id; /* an agent whose profile asks for events; the lower id if both do */
    uint64_t other_id;
    double point[3];     /* where they touched, when they pressed hardest */
    float normal[3];     /* there, from the other toward the agent */
    float impulse;       /* summed over the frame */
    uint32_t other_kind; /* JOSTLE_KIND_* */
    uint32_t reserved;
} jostle_event;

enum {
    JOSTLE_QUERY_SPHERE = 1,  /* the agents that reach within `distance` */
    JOSTLE_QUERY_SECTOR = 2,  /* those that, from above, reach within `half_angle` of `direction` */
    JOSTLE_QUERY_NEAREST = 3, /* the `max_hits` nearest of them: more than that is no truncation */
    JOSTLE_QUERY_SWEEP = 4    /* what a sphere of `radius` meets as it goes `distance` along `direction` */
};

enum {
    JOSTLE_QUERY_SKIP_AGENTS = 1 << 0, /* these three are for sweeps */
    JOSTLE_QUERY_SKIP_GEOMETRY = 1 << 1,
    JOSTLE_QUERY_FIRST_HITS =
        1 << 2 /* only the first `max_hits` are wanted: more than that is no truncation */
};

/* A question about where the frame's agents end up. A sweep with radius 0 is a ray. Each query takes
 * `max_hits` of the world's room for hits, in order, however many it finds. 80 bytes. */
typedef struct jostle_query {
    double position[3];
    float direction[3]; /* of any length */
    float distance;
    float radius;
    float half_angle; /* in radians, up to pi */
    jostle_filter filter;
    uint32_t kind; /* JOSTLE_QUERY_SPHERE and so on */
    uint32_t flags;
    uint32_t max_hits; /* 0: 1 */
    uint32_t reserved;
} jostle_query;

enum {
    JOSTLE_ANSWER_TRUNCATED = 1 << 0, /* it may lack hits: too many, no room, or too long a search */
    JOSTLE_ANSWER_REJECTED = 1 << 1   /* the query was out of range, and has no hits */
};

/* A query's hits are hits[first_hit] onward, ordered by distance, then id. 16 bytes. */
typedef struct jostle_answer {
    uint32_t first_hit, hit_count;
    uint32_t flags; /* JOSTLE_ANSWER_* */
    uint32_t reserved;
} jostle_answer;

/* 56 bytes. */
typedef struct jostle_hit {
    uint64_t id;
    double point[3]; /* on its surface: the nearest point, or where a sweep met it */
    float normal[3]; /* of its surface there */
    float distance;  /* to that point, or that a sweep had gone; 0 from inside */
    uint32_t kind;   /* JOSTLE_KIND_* */
    uint32_t index;  /* of an agent, in this frame's arrays; otherwise UINT32_MAX */
} jostle_hit;

#ifdef __cplusplus
}
#endif
#endif
