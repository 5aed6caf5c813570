/* A scene for `jostlectl run`, as loaded from its YAML file with every default filled in. Units are metres,
 * degrees and kilograms, and z is up. The meshes and heightmaps that a scene names are not read here. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "config/yaml/setting.h"

enum {
    SCENE_MAX_GROUPS = 256, /* each group uses one agent profile */
    SCENE_MAX_OBSTACLES = 1024,
    SCENE_MAX_BLASTS = 1024,
    SCENE_MAX_MESHES = 64,
    SCENE_MAX_AREAS = 1024,
    SCENE_MAX_COSTS = 31,  /* each different cost uses one layer, and solids use the remaining one */
    SCENE_MAX_POINTS = 64, /* of a group's waypoints, and also of its goals */
    SCENE_MAX_MS = 3600000,
    SCENE_NAME_BYTES = 41, /* with the terminator */
    SCENE_PATH_BYTES = 1024,
};

/* The time of an event that does not happen. */
#define SCENE_NEVER UINT32_MAX

/* A vector of up to three numbers. Elements beyond `count` are 0. */
struct scene_vector {
    uint32_t count;
    float at[3];
};

/* The cost of an area that routes never enter. */
#define SCENE_BARRED 0.0f

/* A point's third number is the height at which the search for the ground starts. */
struct point_list {
    uint32_t count;
    struct scene_vector points[SCENE_MAX_POINTS];
};

/* Identifies a group, obstacle, area, blast, mesh or terrain in errors. It is the first member of each. */
struct scene_part {
    char name[SCENE_NAME_BYTES];
    const char *section; /* such as "groups" */
    uint32_t line;
};

enum formation { FORMATION_BLOCK, FORMATION_WEDGE, FORMATION_DISC, FORMATION_RING };

struct scene_group {
    struct scene_part part;
    uint32_t count, team;
    struct scene_vector position; /* a third number is the height at which the search for the ground starts */
    uint32_t formation;           /* enum formation */
    uint32_t columns;             /* 0 makes the block square */
    float inner_radius, spacing, jitter;
    struct scene_vector facing; /* if absent, the group faces the first point of its route */
    float radius, height, mass;
    float speed, acceleration;
    /* Each agent passes every waypoint, and then goes to one of the goals. If the file has waypoints but no
     * goal, the last waypoint has become the goal. */
    struct point_list waypoints, goals;
    float waypoint_radius, goal_radius;
    bool keep_formation, avoidance, holds;
    bool pathfinding; /* false in a group without goals */
    uint32_t start_ms;
    float friction, push_resistance, ally_softness, step_height, max_slope;
    bool stays_on_ground;
};

struct scene_obstacle {
    struct scene_part part;
    uint32_t shape;               /* JOSTLE_SHAPE_* */
    struct scene_vector position; /* of the centre; without z, the obstacle stands on the ground */
    struct scene_vector size;
    float radius, height;
    struct scene_vector rotation; /* about x, then y, then z */
    struct scene_vector velocity;
    float spin;                                   /* degrees per second, about z */
    uint32_t start_ms, stop_ms, reverse_every_ms; /* the last two may be SCENE_NEVER */
    uint32_t appear_ms, disappear_ms;             /* the second may be SCENE_NEVER */
};

/* A rectangle or a circle of ground that has a cost for routes. */
struct scene_area {
    struct scene_part part;
    struct scene_vector position; /* of the centre */
    struct scene_vector size;     /* absent for a circle */
    float radius, rotation;
    struct scene_vector heights; /* the lowest and the highest; if absent, it covers every height */
    float cost;                  /* of a metre, or SCENE_BARRED */
    uint32_t cost_index;         /* in the scene's `costs` */
};

struct scene_blast {
    struct scene_part part;
    uint32_t time_ms;
    struct scene_vector position; /* without z, the blast is on the ground */
    float radius, impulse, lift;
    bool falloff, ignore_mass;
    uint32_t spares_team;
};

enum byte_order { ORDER_UNSTATED, ORDER_LITTLE, ORDER_BIG };
enum first_row { ROW_UNSTATED, ROW_NORTH, ROW_SOUTH };

/* The layout of a raw heightmap, which has no header to describe it. */
struct raw_layout {
    struct scene_vector pixels; /* columns and rows; may be absent */
    uint32_t byte_order, first_row;
};

struct scene_terrain {
    struct scene_part part;
    char file[SCENE_PATH_BYTES];  /* empty if the scene has no terrain */
    struct scene_vector size;     /* a single number is the width, and the cells are then square */
    struct scene_vector heights;  /* of a black pixel and of a white pixel */
    struct scene_vector position; /* of the centre */
    struct raw_layout raw;
    bool flip_diagonals;
};

enum mesh_up { MESH_UP_AUTO, MESH_UP_Y, MESH_UP_Z };

struct scene_mesh {
    struct scene_part part;
    char file[SCENE_PATH_BYTES];
    uint32_t up; /* enum mesh_up */
    struct scene_vector scale, rotation, position;
};

struct scene_physics {
    uint32_t substeps, solver; /* 0 selects the daemon's setting */
    float gravity;             /* a negative value selects the daemon's setting */
};

enum floor_choice { FLOOR_AUTO, FLOOR_ON, FLOOR_OFF };

struct scene_file {
    const char *path; /* borrowed */
    uint32_t duration_ms, frame_rate, seed;
    uint32_t floor; /* enum floor_choice */
    struct scene_physics physics;
    struct scene_terrain terrain;
    uint32_t agent_count; /* the total over all groups */
    uint32_t mesh_count, obstacle_count, group_count, blast_count, area_count, cost_count;
    struct scene_mesh meshes[SCENE_MAX_MESHES];
    struct scene_obstacle obstacles[SCENE_MAX_OBSTACLES];
    struct scene_group groups[SCENE_MAX_GROUPS];
    struct scene_blast blasts[SCENE_MAX_BLASTS];
    struct scene_area areas[SCENE_MAX_AREAS];
    float costs[SCENE_MAX_COSTS]; /* the different costs of the areas */
};

/* The table of a scene's keys. It is exported so that a test can compare it with the documentation. */
extern const struct setting scene_settings[];

/* Returns NULL on failure. The caller frees the scene with free(). */
struct scene_file *scene_file_load(const char *path, struct error *error);

/* Returns whether the file name ends in .r16 or .raw. */
bool is_raw_heightmap(const char *name);

/* Returns the index of the frame that starts nearest to the time, or SCENE_NEVER for SCENE_NEVER. */
uint32_t scene_frame_at(const struct scene_file *scene, uint32_t time_ms);

/* Sets the error to "file:line: section.name: message", for a mistake that is found only after loading, such
 * as a missing mesh. Returns false. */
bool scene_part_error(struct error *error, const struct scene_file *scene, const struct scene_part *part,
                      const char *format, ...) __attribute__((format(printf, 4, 5)));
