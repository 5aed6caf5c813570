/* Loads the heightmap and the mesh files that a scene file names. */
#include "client/ctl/run/level.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/cli/process.h"
#include "client/ctl/run/rotation.h"
#include "shm/base/text.h"
#include "shm/validate/ranges.h"

/* docs/reference/scenes.md promises these ids. */
enum { TERRAIN_ID = 1, FIRST_MESH_ID = 100 };

enum { FILE_PATH_BYTES = PATH_MAX + SCENE_PATH_BYTES };

#define MAX_VERTEX_DISTANCE_M 1e6

/* Rounding may put a mesh that stands at height 0 slightly below it, which should not remove the floor. */
#define FLOOR_TOLERANCE_M 0.01

static const struct level_bounds empty_bounds = {{INFINITY, INFINITY, INFINITY},
                                                 {-INFINITY, -INFINITY, -INFINITY}};

static void extend(struct level_bounds *bounds, int axis, double value) {
    if (value < bounds->min[axis]) bounds->min[axis] = value;
    if (value > bounds->max[axis]) bounds->max[axis] = value;
}

/* ---- Files */

/* A relative name starts from the scene file's folder. A scene written on Windows may use backslashes. */
static bool find_file(const struct scene_file *file, const char *name, char path[FILE_PATH_BYTES],
                      struct error *error) {
    const int folder_bytes = *name == '/' ? 0 : (int)(basename(file->path) - file->path);
    (void)snprintf(path, FILE_PATH_BYTES, "%.*s%s", folder_bytes, file->path, name);
    struct stat status;
    if (stat(path, &status) != 0) {
        for (char *slash = path + folder_bytes; (slash = strchr(slash, '\\'));) *slash = '/';
        if (stat(path, &status) != 0) return error_set(error, "%s", strerror(errno));
    }
    return S_ISREG(status.st_mode) || error_set(error, "not a regular file");
}

/* Puts the place in the scene file and the path before the error's present text. Returns false. */
static bool read_error(const struct scene_file *file, const struct scene_part *part, const char *path,
                       struct error *error) {
    const struct error reason = *error;
    return scene_part_error(error, file, part, "cannot read %.200s: %s", path, reason.text);
}

/* ---- The terrain */

static bool read_heightmap(const char *path, const struct raw_layout *layout, struct heightmap *map,
                           struct error *error) {
    FILE *stream = fopen(path, "re");
    if (!stream) return error_set(error, "%s", strerror(errno));
    const bool ok = is_raw_heightmap(path) ? heightmap_read_raw(stream, path, layout, map, error)
                                           : heightmap_read_png(stream, map, error);
    (void)fclose(stream);
    return ok;
}

static void place_terrain(const struct scene_terrain *terrain, struct scene_level *level) {
    const struct heightmap *map = &level->map;
    const double cells[2] = {map->columns - 1, map->rows - 1};
    const float *stated = terrain->size.at;
    const double size[2] = {stated[0],
                            terrain->size.count == 2 ? stated[1] : stated[0] * cells[1] / cells[0]};
    level->terrain = (jostle_heightfield){.position[2] = terrain->position.at[2],
                                          .columns = map->columns,
                                          .rows = map->rows,
                                          .heights = map->samples,
                                          .id = TERRAIN_ID};
    level->terrain_bounds = empty_bounds;
    for (int axis = 0; axis < 2; axis++) {
        level->terrain.position[axis] = terrain->position.at[axis] - size[axis] / 2;
        level->terrain.spacing[axis] = (float)(size[axis] / cells[axis]);
        extend(&level->terrain_bounds, axis, level->terrain.position[axis]);
        extend(&level->terrain_bounds, axis, level->terrain.position[axis] + size[axis]);
    }
    const double black = terrain->heights.at[0], white = terrain->heights.at[1];
    for (size_t i = 0; i < (size_t)map->columns * map->rows; i++) {
        map->samples[i] = (float)(black + (white - black) * map->samples[i]);
        extend(&level->terrain_bounds, 2, level->terrain.position[2] + map->samples[i]);
    }
}

static bool load_terrain(const struct scene_file *file, struct scene_level *level, struct error *error) {
    const struct scene_terrain *terrain = &file->terrain;
    char path[FILE_PATH_BYTES];
    if (!find_file(file, terrain->file, path, error) ||
        !read_heightmap(path, &terrain->raw, &level->map, error))
        return read_error(file, &terrain->part, path, error);
    place_terrain(terrain, level);
    level->has_terrain = true;
    level->geometry_flags = terrain->flip_diagonals ? JOSTLE_GEOMETRY_FLIP_DIAGONALS : 0;
    if (level->terrain.spacing[0] >= MIN_FIELD_SPACING_M && level->terrain.spacing[1] >= MIN_FIELD_SPACING_M)
        return true;
    return scene_part_error(
        error, file, &terrain->part,
        "the %u x %u pixels would be under 1 mm apart; size is the extent of the whole terrain",
        level->map.columns, level->map.rows);
}

/* ---- Running the importer. Its standard output and standard error go to files in memory. */

#define IMPORTER "../libexec/jostle/import-mesh"

enum { TRIANGLE_BYTES = 9 * sizeof(float), EXIT_MISSING_LIBRARY = 127 };

static bool run_importer(const char *path, const char *up, int out_fd, int error_fd, struct model *model,
                         struct error *error) {
    struct program_path importer;
    if (!program_find_beside(IMPORTER, &importer))
        return error_set(error, "cannot find " IMPORTER " from this program's folder; install jostle again");
    pid_t pid;
    if (!program_start((const char *const[]){importer.text, path, up, NULL}, out_fd, error_fd, &pid, error))
        return false;
    const int status = program_wait(pid);
    char *message = model->note;
    if (pread(error_fd, message, sizeof model->note - 1, 0) > 0) message[strcspn(message, "\n")] = '\0';
    make_printable(message, sizeof model->note);
    if (WIFSIGNALED(status))
        return error_set(error, "the mesh importer crashed on this file (%s); export the file again",
                         strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == EXIT_MISSING_LIBRARY)
        return error_set(error, "meshes need Assimp and libxml2 (on Debian, libassimp5 and libxml2): %s",
                         message);
    return status == 0 || error_set(error, "%s", message);
}

static bool read_triangles(int fd, struct model *model, struct error *error) {
    const off_t size_bytes = lseek(fd, 0, SEEK_END);
    if (size_bytes < TRIANGLE_BYTES) return error_set(error, "the file has no faces");
    float *corners = malloc((size_t)size_bytes);
    if (!corners || pread(fd, corners, (size_t)size_bytes, 0) != size_bytes) {
        free(corners);
        return error_set(error, "out of memory");
    }
    model->triangle_count = (uint32_t)(size_bytes / TRIANGLE_BYTES);
    model->corners = corners;
    return true;
}

bool model_read(const char *path, enum mesh_up up, struct model *model, struct error *error) {
    static const char *const up_names[] = {[MESH_UP_AUTO] = "auto", [MESH_UP_Y] = "y", [MESH_UP_Z] = "z"};
    *model = (struct model){0};
    const int out_fd = memfd_create("triangles", MFD_CLOEXEC), error_fd = memfd_create("errors", MFD_CLOEXEC);
    const bool ok = ((out_fd >= 0 && error_fd >= 0) || error_set(error, "%s", strerror(errno))) &&
                    run_importer(path, up_names[up], out_fd, error_fd, model, error) &&
                    read_triangles(out_fd, model, error);
    if (out_fd >= 0) close(out_fd);
    if (error_fd >= 0) close(error_fd);
    return ok;
}

/* ---- Meshes */

/* Applies the mesh's scale and rotation to the model, and computes its bounds in the world. Fails if a corner
 * is too far from the mesh's origin, or is NaN. */
static bool transform_model(const struct scene_mesh *mesh, const struct model *model,
                            struct level_bounds *bounds) {
    const float *angles = mesh->rotation.at;
    const struct quaternion rotation = quaternion_from_euler(angles[0], angles[1], angles[2]);
    *bounds = empty_bounds;
    for (size_t i = 0; i < 3 * (size_t)model->triangle_count; i++) {
        float *corner = model->corners + 3 * i;
        double point[3] = {corner[0], corner[1], corner[2]};
        for (int axis = 0; axis < 3; axis++) point[axis] *= mesh->scale.at[axis];
        quaternion_rotate(&rotation, point);
        for (int axis = 0; axis < 3; axis++) {
            if (!(fabs(point[axis]) <= MAX_VERTEX_DISTANCE_M)) return false;
            corner[axis] = (float)point[axis];
            extend(bounds, axis, point[axis] + mesh->position.at[axis]);
        }
    }
    return true;
}

static bool load_next_mesh(const struct scene_file *file, struct scene_level *level, struct error *error) {
    const uint32_t index = level->mesh_count++;
    const struct scene_mesh *mesh = &file->meshes[index];
    char path[FILE_PATH_BYTES];
    struct model model;
    if (!find_file(file, mesh->file, path, error) || !model_read(path, mesh->up, &model, error))
        return read_error(file, &mesh->part, path, error);

    memcpy(level->mesh_notes[index], model.note, sizeof model.note);
    const uint32_t corner_count = 3 * model.triangle_count;
    uint32_t *indices = reallocarray(NULL, corner_count, sizeof *indices);
    level->meshes[index] =
        (jostle_mesh){.position = {mesh->position.at[0], mesh->position.at[1], mesh->position.at[2]},
                      .vertices = model.corners,
                      .indices = indices,
                      .vertex_count = corner_count,
                      .triangle_count = model.triangle_count,
                      .id = FIRST_MESH_ID + index};
    if (!indices) return error_set(error, "out of memory");
    for (uint32_t i = 0; i < corner_count; i++) indices[i] = i;
    level->triangle_count += model.triangle_count;
    if (level->triangle_count > MAX_LEVEL_TRIANGLES)
        return scene_part_error(error, file, &mesh->part, "with this mesh the scene has over %d triangles",
                                MAX_LEVEL_TRIANGLES);
    return transform_model(mesh, &model, &level->mesh_bounds[index]) ||
           scene_part_error(
               error, file, &mesh->part,
               "a vertex is not a number, or is over 1,000 km from the origin; export the mesh with its "
               "origin near the geometry");
}

/* ---- The whole level */

/* By default there is a floor at height 0, unless it would cut through a terrain or a mesh. */
static void choose_floor_and_height_range(const struct scene_file *file, struct scene_level *level) {
    struct level_bounds all = level->has_terrain ? level->terrain_bounds : empty_bounds;
    for (uint32_t i = 0; i < level->mesh_count; i++) {
        extend(&all, 2, level->mesh_bounds[i].min[2]);
        extend(&all, 2, level->mesh_bounds[i].max[2]);
    }
    const bool suits_floor = !level->has_terrain && all.min[2] >= -FLOOR_TOLERANCE_M;
    level->has_floor = file->floor == FLOOR_AUTO ? suits_floor : file->floor == FLOOR_ON;
    if (level->has_floor || all.min[2] > all.max[2]) extend(&all, 2, 0);
    level->bottom = all.min[2];
    level->top = all.max[2];
}

bool scene_level_load(const struct scene_file *file, struct scene_level *level, struct error *error) {
    *level = (struct scene_level){0};
    if (*file->terrain.file && !load_terrain(file, level, error)) return false;
    while (level->mesh_count < file->mesh_count)
        if (!load_next_mesh(file, level, error)) return false;
    choose_floor_and_height_range(file, level);
    return true;
}

void scene_level_free(const struct scene_level *level) {
    free(level->map.samples);
    for (uint32_t i = 0; i < level->mesh_count; i++) {
        free((void *)level->meshes[i].vertices);
        free((void *)level->meshes[i].indices);
    }
}

jostle_geometry scene_level_geometry(const struct scene_level *level) {
    /* A frame that has a level does not get the world's floor, so the level needs its own. */
    static const jostle_plane floor = {.normal = {0, 0, 1}};
    return (jostle_geometry){.size = sizeof(jostle_geometry),
                             .flags = level->geometry_flags,
                             .plane_count = level->has_floor,
                             .planes = &floor,
                             .heightfield_count = level->has_terrain,
                             .heightfields = &level->terrain,
                             .mesh_count = level->mesh_count,
                             .meshes = level->meshes};
}

/* Rounding first and adding zero keeps a small negative bound from printing as -0.00. */
static void print_bounds(const struct level_bounds *bounds) {
    for (int axis = 0; axis < 3; axis++)
        printf("%s %c %.2f to %.2f", axis ? "," : ";", "xyz"[axis],
               round(bounds->min[axis] * 100) / 100 + 0.0, round(bounds->max[axis] * 100) / 100 + 0.0);
    puts(" m.");
}

void scene_level_describe(const struct scene_file *file, const struct scene_level *level) {
    const struct heightmap *map = &level->map;
    if (level->has_terrain) {
        printf("Terrain: %u x %u pixels of %u bits", map->columns, map->rows, map->bits);
        print_bounds(&level->terrain_bounds);
        if (*map->warning.text)
            printf("The heightmap is read as the scene states, but %s.\n", map->warning.text);
        if (map->has_colour)
            puts("The heightmap has colours, so heights are the mean of red, green and blue.");
    }
    for (uint32_t i = 0; i < level->mesh_count; i++) {
        struct scene_part part = file->meshes[i].part;
        make_printable(part.name, sizeof part.name);
        printf("Mesh %s: %s", part.name, format_count(level->meshes[i].triangle_count, "triangle").text);
        print_bounds(&level->mesh_bounds[i]);
        if (*level->mesh_notes[i]) puts(level->mesh_notes[i]);
    }
}
