/* A scene's terrain and meshes, read from their files and put in place. */
#pragma once
#include "client/ctl/run/heightmap.h"
#include "client/ctl/run/model.h"
#include "config/scene/scene_file.h"
#include "jostle/geometry.h"

enum { TERRAIN_ID = 1, FIRST_MESH_ID = 100, FIRST_OBSTACLE_ID = 1000 };

struct bounds {
    double least[3], most[3];
};

struct land {
    bool has_floor, has_terrain;
    uint32_t geometry_flags;
    struct heightmap map; /* its levels have become the terrain's heights */
    jostle_heightfield terrain;
    struct bounds terrain_bounds;
    uint32_t mesh_count, triangle_count;
    jostle_mesh meshes[SCENE_MAX_MESHES];
    struct bounds mesh_bounds[SCENE_MAX_MESHES];
    char mesh_notes[SCENE_MAX_MESHES][MODEL_NOTE_BYTES];
    double bottom, top; /* of it all, the floor included */
};

/* Call land_free afterward, even if it fails. */
bool land_read(const struct scene_file *scene, struct land *land, struct error *error);
void land_free(const struct land *land);

/* It borrows the land's arrays. */
jostle_geometry land_geometry(const struct land *land);

/* A line for each file, on standard output, that shows a wrong scale or up axis. */
void land_describe(const struct scene_file *scene, const struct land *land);
