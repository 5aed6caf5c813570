/* The terrain and the meshes of a scene file, read from their own files and moved into place. */
#pragma once
#include "client/ctl/run/heightmap.h"
#include "config/scene/scene_file.h"
#include "jostle/geometry.h"

enum { MODEL_NOTE_BYTES = 300 };

/* The triangles of a mesh file, in metres and with z up. They share no vertices. */
struct model {
    uint32_t triangle_count;     /* at least 1 */
    float *corners;              /* nine floats for each triangle; the caller frees them */
    char note[MODEL_NOTE_BYTES]; /* empty, or a sentence for the user about features that were ignored */
};

/* Reads an OBJ, glTF, FBX or Collada file by running the importer (client/ctl/importer). An error's text
 * leaves out the path. */
bool model_read(const char *path, enum mesh_up up, struct model *model, struct error *error);

struct level_bounds {
    double min[3], max[3];
};

struct scene_level {
    bool has_floor, has_terrain;
    uint32_t geometry_flags;
    struct heightmap map; /* Its samples have been scaled to metres, and are the terrain's heights. */
    jostle_heightfield terrain;
    struct level_bounds terrain_bounds;
    uint32_t mesh_count, triangle_count;
    jostle_mesh meshes[SCENE_MAX_MESHES];
    struct level_bounds mesh_bounds[SCENE_MAX_MESHES];
    char mesh_notes[SCENE_MAX_MESHES][MODEL_NOTE_BYTES];
    double bottom, top; /* the lowest and highest points of the terrain, the meshes and the floor */
};

/* Call scene_level_free afterward, even after a failure. */
bool scene_level_load(const struct scene_file *file, struct scene_level *level, struct error *error);
void scene_level_free(const struct scene_level *level);

/* The result borrows the level's arrays. */
jostle_geometry scene_level_geometry(const struct scene_level *level);

/* Prints the size and the bounds of each file, from which a user can spot a wrong scale or up axis. */
void scene_level_describe(const struct scene_file *file, const struct scene_level *level);
