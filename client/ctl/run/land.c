#include "client/ctl/run/land.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/ctl/cli/words.h"
#include "client/ctl/run/raw_heightmap.h"
#include "client/ctl/run/turn.h"
#include "shm/base/text.h"
#include "shm/validate/level_ranges.h"

#define FARTHEST_CORNER_M 1e6
/* A mesh that stands at height 0 may be rounded a little under it. */
#define FLOOR_TOLERANCE_M 0.01

struct found_file {
    char path[PATH_MAX + SCENE_PATH_BYTES];
};

static const struct bounds no_bounds = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};

static void include(struct bounds *bounds, int axis, double value) {
    if (value < bounds->least[axis]) bounds->least[axis] = value;
    if (value > bounds->most[axis]) bounds->most[axis] = value;
}

/* A scene that was written on Windows has backslashes. */
static bool find_file(const struct scene_file *scene, const char *name, struct found_file *found,
                      struct error *error) {
    const char *slash = strrchr(scene->path, '/');
    const int folder_bytes = slash && *name != '/' ? (int)(slash + 1 - scene->path) : 0;
    (void)snprintf(found->path, sizeof found->path, "%.*s%s", folder_bytes, scene->path, name);
    struct stat status;
    if (stat(found->path, &status) != 0) {
        for (char *at = found->path + folder_bytes; (at = strchr(at, '\\'));) *at = '/';
        if (stat(found->path, &status) != 0) return error_set(error, "%s", strerror(errno));
    }
    return S_ISREG(status.st_mode) || error_set(error, "it is not a file");
}

static bool refuse_file(const struct scene_file *scene, const struct part *part,
                        const struct found_file *found, struct error *error) {
    const struct error reason = *error;
    return refuse_part(error, scene, part, "cannot read %.200s: %s", found->path, reason.text);
}

static bool read_map(const char *path, const struct raw_layout *layout, struct heightmap *map,
                     struct error *error) {
    FILE *file = fopen(path, "re");
    if (!file) return error_set(error, "%s", strerror(errno));
    const bool ok = is_raw_heightmap(path) ? raw_heightmap_read(file, path, layout, map, error)
                                           : heightmap_read(file, map, error);
    (void)fclose(file);
    return ok;
}

static void place_terrain(const struct scene_terrain *plan, struct land *land) {
    const struct heightmap *map = &land->map;
    const double cells[2] = {map->columns - 1, map->rows - 1};
    const double size[2] = {plan->size.at[0], plan->size.count == 2 ? plan->size.at[1]
                                                                    : plan->size.at[0] * cells[1] / cells[0]};
    land->terrain = (jostle_heightfield){.position[2] = plan->position.at[2],
                                         .columns = map->columns,
                                         .rows = map->rows,
                                         .heights = map->levels,
                                         .id = TERRAIN_ID};
    land->terrain_bounds = no_bounds;
    for (int axis = 0; axis < 2; axis++) {
        land->terrain.position[axis] = plan->position.at[axis] - size[axis] / 2;
        land->terrain.spacing[axis] = (float)(size[axis] / cells[axis]);
        include(&land->terrain_bounds, axis, land->terrain.position[axis]);
        include(&land->terrain_bounds, axis, land->terrain.position[axis] + size[axis]);
    }
    const double black = plan->heights.at[0], white = plan->heights.at[1];
    for (size_t i = 0; i < (size_t)map->columns * map->rows; i++) {
        map->levels[i] = (float)(black + (white - black) * map->levels[i]);
        include(&land->terrain_bounds, 2, land->terrain.position[2] + map->levels[i]);
    }
}

static bool read_terrain(const struct scene_file *scene, struct land *land, struct error *error) {
    const struct scene_terrain *plan = &scene->terrain;
    struct found_file found = {{0}};
    if (!find_file(scene, plan->file, &found, error) || !read_map(found.path, &plan->raw, &land->map, error))
        return refuse_file(scene, &plan->part, &found, error);
    place_terrain(plan, land);
    land->has_terrain = true;
    land->geometry_flags = plan->flip_diagonals ? JOSTLE_GEOMETRY_FLIP_DIAGONALS : 0;
    if (land->terrain.spacing[0] >= MIN_FIELD_SPACING_M && land->terrain.spacing[1] >= MIN_FIELD_SPACING_M)
        return true;
    return refuse_part(error, scene, &plan->part,
                       "its %u x %u pixels would be under 1 mm apart; size is of the whole terrain",
                       land->map.columns, land->map.rows);
}

/* False if a corner is too far away, or is NaN. */
static bool place_corners(const struct scene_mesh *plan, const struct model *model, struct bounds *bounds) {
    const float *angles = plan->rotation.at;
    const struct turn turn = turn_from_angles(angles[0], angles[1], angles[2]);
    *bounds = no_bounds;
    for (size_t i = 0; i < 3 * (size_t)model->triangle_count; i++) {
        float *corner = model->corners + 3 * i;
        double point[3] = {corner[0], corner[1], corner[2]};
        for (int axis = 0; axis < 3; axis++) point[axis] *= plan->scale.at[axis];
        turn_apply(&turn, point);
        for (int axis = 0; axis < 3; axis++) {
            if (!(fabs(point[axis]) <= FARTHEST_CORNER_M)) return false;
            corner[axis] = (float)point[axis];
            include(bounds, axis, point[axis] + plan->position.at[axis]);
        }
    }
    return true;
}

static bool read_mesh(const struct scene_file *scene, struct land *land, struct error *error) {
    const uint32_t index = land->mesh_count++;
    const struct scene_mesh *plan = &scene->meshes[index];
    struct found_file found = {{0}};
    struct model model;
    if (!find_file(scene, plan->file, &found, error) || !model_read(found.path, plan->up, &model, error))
        return refuse_file(scene, &plan->part, &found, error);

    memcpy(land->mesh_notes[index], model.note, sizeof model.note);
    const uint32_t corner_count = 3 * model.triangle_count;
    uint32_t *indices = calloc(corner_count, sizeof *indices);
    land->meshes[index] =
        (jostle_mesh){.position = {plan->position.at[0], plan->position.at[1], plan->position.at[2]},
                      .vertices = model.corners,
                      .indices = indices,
                      .vertex_count = corner_count,
                      .triangle_count = model.triangle_count,
                      .id = FIRST_MESH_ID + index};
    if (!indices) return error_set(error, "out of memory");
    for (uint32_t i = 0; i < corner_count; i++) indices[i] = i;
    land->triangle_count += model.triangle_count;
    if (land->triangle_count > MAX_LEVEL_TRIANGLES)
        return refuse_part(error, scene, &plan->part, "with it the meshes have over %d triangles",
                           MAX_LEVEL_TRIANGLES);
    return place_corners(plan, &model, &land->mesh_bounds[index]) ||
           refuse_part(error, scene, &plan->part,
                       "a vertex is not a number, or is over 1,000 km away; export a map with its origin on "
                       "the level");
}

static void settle_floor(const struct scene_file *scene, struct land *land) {
    struct bounds all = land->has_terrain ? land->terrain_bounds : no_bounds;
    for (uint32_t i = 0; i < land->mesh_count; i++) {
        include(&all, 2, land->mesh_bounds[i].least[2]);
        include(&all, 2, land->mesh_bounds[i].most[2]);
    }
    const bool suits_floor = !land->has_terrain && all.least[2] >= -FLOOR_TOLERANCE_M;
    land->has_floor = scene->floor == FLOOR_AUTO ? suits_floor : scene->floor == FLOOR_ON;
    if (land->has_floor || all.least[2] > all.most[2]) include(&all, 2, 0);
    land->bottom = all.least[2];
    land->top = all.most[2];
}

bool land_read(const struct scene_file *scene, struct land *land, struct error *error) {
    *land = (struct land){0};
    if (*scene->terrain.file && !read_terrain(scene, land, error)) return false;
    while (land->mesh_count < scene->mesh_count)
        if (!read_mesh(scene, land, error)) return false;
    settle_floor(scene, land);
    return true;
}

void land_free(const struct land *land) {
    free(land->map.levels);
    for (uint32_t i = 0; i < land->mesh_count; i++) {
        free((void *)land->meshes[i].vertices);
        free((void *)land->meshes[i].indices);
    }
}

jostle_geometry land_geometry(const struct land *land) {
    static const jostle_plane floor = {.normal = {0, 0, 1}}; /* a level replaces the world's own */
    return (jostle_geometry){.size = sizeof(jostle_geometry),
                             .flags = land->geometry_flags,
                             .plane_count = land->has_floor,
                             .planes = &floor,
                             .heightfield_count = land->has_terrain,
                             .heightfields = &land->terrain,
                             .mesh_count = land->mesh_count,
                             .meshes = land->meshes};
}

static void describe_bounds(const struct bounds *bounds) {
    for (int axis = 0; axis < 3; axis++)
        printf("%s %c %.2f to %.2f", axis ? "," : ";", "xyz"[axis],
               round(bounds->least[axis] * 100) / 100 + 0.0, round(bounds->most[axis] * 100) / 100 + 0.0);
    puts(" m.");
}

void land_describe(const struct scene_file *scene, const struct land *land) {
    if (land->has_terrain) {
        printf("Terrain: %u x %u pixels of %u bits", land->map.columns, land->map.rows, land->map.bits);
        describe_bounds(&land->terrain_bounds);
        if (*land->map.doubt.text)
            printf("The heightmap is read as the scene states, but %s.\n", land->map.doubt.text);
        if (land->map.is_tinted)
            puts("The heightmap has colours, so heights are the mean of red, green and blue.");
    }
    for (uint32_t i = 0; i < land->mesh_count; i++) {
        struct part part = scene->meshes[i].part;
        make_printable(part.name, sizeof part.name);
        printf("Mesh %s: %s", part.name, words_counted(land->meshes[i].triangle_count, "triangle").text);
        describe_bounds(&land->mesh_bounds[i]);
        if (*land->mesh_notes[i]) puts(land->mesh_notes[i]);
    }
}
