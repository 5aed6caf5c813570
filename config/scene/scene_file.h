/* A scene as its YAML file describes it, with every default filled in. Metres, degrees and kilograms; z is
 * up. The files that it names are not read here. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "shm/base/error.h"

enum {
    SCENE_MAX_GROUPS = 256, /* each has a profile */
    SCENE_MAX_OBSTACLES = 1024,
    SCENE_MAX_BLASTS = 1024,
    SCENE_MAX_MESHES = 64,
    SCENE_MAX_WAYPOINTS = 64,
    SCENE_MAX_MS = 3600000,
    SCENE_NAME_BYTES = 41, /* with the terminator */
    SCENE_PATH_BYTES = 1024,
};

#define SCENE_NEVER UINT32_MAX

/* One number, or a list of up to three. Those that were not written are 0. */
struct numbers {
    uint32_t count;
    float at[3];
};

struct route {
    uint32_t count;
    float points[SCENE_MAX_WAYPOINTS + 1][2]; /* with room for the goal */
};

/* Every part of a scene starts with this. */
struct part {
    char name[SCENE_NAME_BYTES];
    const char *section; /* such as "groups" */
    uint32_t line;
};

enum formation { FORMATION_BLOCK, FORMATION_WEDGE, FORMATION_DISC, FORMATION_RING };

struct scene_group {
    struct part part;
    uint32_t count, team;
    struct numbers position; /* a third number is the height from which the ground is sought */
    uint32_t formation;
    uint32_t columns; /* 0: as many as rows */
    float inner_radius, spacing, jitter;
    struct numbers facing; /* none: toward the start of its route */
    float radius, height, mass;
    float speed, acceleration;
    struct numbers goal;
    struct route route; /* the waypoints, and then the goal */
    float waypoint_radius;
    bool keep_formation;
    uint32_t start_ms;
    float friction, push_resistance, ally_softness, step_height, max_slope;
    bool stays_on_ground;
};

struct scene_obstacle {
    struct part part;
    uint32_t shape;          /* JOSTLE_SHAPE_* */
    struct numbers position; /* of its centre; with two numbers it stands on the ground */
    struct numbers size;
    float radius, height;
    struct numbers rotation; /* about x, then y, then z */
    struct numbers velocity;
    float spin;                                   /* about z, a second */
    uint32_t start_ms, stop_ms, reverse_every_ms; /* the last two may be SCENE_NEVER */
};

struct scene_blast {
    struct part part;
    uint32_t time_ms;
    struct numbers position; /* with two numbers it is on the ground */
    float radius, impulse, lift;
    bool falloff, ignore_mass;
    uint32_t spares_team;
};

enum byte_order { ORDER_UNSTATED, ORDER_LITTLE, ORDER_BIG };
enum first_row { ROW_UNSTATED, ROW_NORTH, ROW_SOUTH };

/* What a heightmap with no header cannot say of itself. */
struct raw_layout {
    struct numbers pixels; /* columns and rows, or none */
    uint32_t byte_order, first_row;
};

struct scene_terrain {
    struct part part;
    char file[SCENE_PATH_BYTES]; /* empty: there is none */
    struct numbers size;         /* one number is the width, of square cells */
    struct numbers heights;      /* of black and of white */
    struct numbers position;     /* of its middle */
    struct raw_layout raw;
    bool flip_diagonals;
};

enum mesh_up { MESH_UP_AUTO, MESH_UP_Y, MESH_UP_Z };

struct scene_mesh {
    struct part part;
    char file[SCENE_PATH_BYTES];
    uint32_t up; /* enum mesh_up */
    struct numbers scale, rotation, position;
};

struct scene_physics {
    uint32_t substeps, solver; /* 0: the daemon's setting */
    float gravity;             /* negative: likewise */
};

enum floor_choice { FLOOR_AUTO, FLOOR_ON, FLOOR_OFF };

struct scene_file {
    const char *path; /* borrowed */
    uint32_t duration_ms, frame_rate, seed;
    uint32_t floor;
    struct scene_physics physics;
    struct scene_terrain terrain;
    uint32_t agent_count; /* of all groups */
    uint32_t mesh_count, obstacle_count, group_count, blast_count;
    struct scene_mesh meshes[SCENE_MAX_MESHES];
    struct scene_obstacle obstacles[SCENE_MAX_OBSTACLES];
    struct scene_group groups[SCENE_MAX_GROUPS];
    struct scene_blast blasts[SCENE_MAX_BLASTS];
};

/* NULL on failure. The caller frees it. */
struct scene_file *scene_file_load(const char *path, struct error *error);

/* Whether the name is that of a heightmap with no header. */
bool is_raw_heightmap(const char *name);

/* The frame that starts nearest to that time, counting from 0. SCENE_NEVER stays so. */
uint32_t scene_frame_at(const struct scene_file *scene, uint32_t time_ms);

/* "file:line: section.name: reason", for what proves wrong only once the level is built. Returns false. */
bool refuse_part(struct error *error, const struct scene_file *scene, const struct part *part,
                 const char *format, ...) __attribute__((format(printf, 4, 5)));
