/* Loads a scene file, and then applies the rules and defaults that involve more than one key. */
#include <fnmatch.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "config/scene/settings.h"
#include "config/yaml/loader.h"
#include "jostle/records.h"
#include "shm/validate/ranges.h"

enum { MAX_YAML_NODES = 32768 };

static bool has_key(const struct location *location, const char *key) {
    return node_child(location->node, key) != NULL;
}

static bool require(const struct location *location, const char *key, const char *example) {
    return has_key(location, key) ||
           location_error(location, "\"%s\" is missing; add it, as in %s: %s", key, key, example);
}

/* Fails with the reason if the key is present. */
static bool forbid(const struct location *location, const char *key, const char *reason) {
    if (!has_key(location, key)) return true;
    const struct location inner = location_of_child(location, node_child(location->node, key));
    return location_error(&inner, "%s", reason);
}

static bool finish_mesh(const struct location *location, struct scene_file *scene, uint32_t index) {
    scene->meshes[index].part.line = (uint32_t)location->node->line;
    return require(location, "file", "castle.glb");
}

static bool check_shape(const struct location *location, uint32_t shape) {
    if (shape == JOSTLE_SHAPE_BOX)
        return forbid(location, "radius", "a box has only a size; add shape: cylinder or shape: sphere") &&
               forbid(location, "height", "a box's height is the third number of its size") &&
               require(location, "size", "[10, 1, 3]");
    if (!forbid(location, "size", "only a box has a size; this shape has a radius") ||
        !require(location, "radius", "2"))
        return false;
    return shape == JOSTLE_SHAPE_CYLINDER ? require(location, "height", "3")
                                          : forbid(location, "height", "a sphere has only a radius");
}

static bool finish_obstacle(const struct location *location, struct scene_file *scene, uint32_t index) {
    static const char needs_motion[] = "it has no effect without a velocity or a spin";
    struct scene_obstacle *obstacle = &scene->obstacles[index];
    obstacle->part.line = (uint32_t)location->node->line;
    if (!check_shape(location, obstacle->shape) || !require(location, "position", "[0, 20]")) return false;
    if (!has_key(location, "velocity") && !has_key(location, "spin"))
        return forbid(location, "start", needs_motion) && forbid(location, "stop", needs_motion) &&
               forbid(location, "reverse_every", needs_motion);
    return obstacle->stop_ms > obstacle->start_ms || forbid(location, "stop", "it must be later than start");
}

static bool check_formation(const struct location *location, const struct scene_group *group) {
    if (group->formation != FORMATION_BLOCK && !forbid(location, "columns", "only a block has columns"))
        return false;
    return group->formation == FORMATION_RING
               ? require(location, "inner_radius", "20")
               : forbid(location, "inner_radius", "only a ring has an inner radius; add formation: ring");
}

/* Sets the defaults that scale with the radius of the agents. */
static void derive_from_radius(const struct location *location, struct scene_group *group) {
    const float height = 4.5f * group->radius;
    if (!has_key(location, "height")) group->height = height < MAX_HEIGHT_M ? height : MAX_HEIGHT_M;
    if (!has_key(location, "spacing")) group->spacing = 2.5f * group->radius;
    const float gap = group->spacing - 2 * group->radius;
    if (!has_key(location, "jitter")) group->jitter = gap > 0 ? gap / 4 : 0;
}

static bool finish_group(const struct location *location, struct scene_file *scene, uint32_t index) {
    struct scene_group *group = &scene->groups[index];
    group->part.line = (uint32_t)location->node->line;
    if (!require(location, "count", "1000") || !check_formation(location, group)) return false;
    if (group->team == 0 && !forbid(location, "ally_softness", "only agents with a team have allies"))
        return false;
    derive_from_radius(location, group);
    if (has_key(location, "goal"))
        memcpy(group->route.points[group->route.count++], group->goal.at, sizeof *group->route.points);
    scene->agent_count += group->count;
    return scene->agent_count <= MAX_AGENTS ||
           location_error(location, "with this group the scene has %u agents, and the limit is %d",
                          scene->agent_count, MAX_AGENTS);
}

static bool finish_blast(const struct location *location, struct scene_file *scene, uint32_t index) {
    scene->blasts[index].part.line = (uint32_t)location->node->line;
    return require(location, "time", "2 s") && require(location, "position", "[0, 20]") &&
           require(location, "radius", "8") &&
           (has_key(location, "lift") || require(location, "impulse", "800"));
}

/* Calls `finish` for each entry of a section. Entries have the same order in the file and in the scene. */
static bool finish_each(const struct location *root, const char *key, struct scene_file *scene,
                        bool (*finish)(const struct location *, struct scene_file *, uint32_t)) {
    if (!has_key(root, key)) return true;
    const struct location section = location_of_child(root, node_child(root->node, key));
    uint32_t index = 0;
    for (const struct node *child = section.node->first; child; child = child->next) {
        const struct location inner = location_of_child(&section, child);
        if (!finish(&inner, scene, index++)) return false;
    }
    return true;
}

bool is_raw_heightmap(const char *name) {
    return fnmatch("*.@(r16|raw)", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool check_raw_layout(const struct location *location, const char *file) {
    static const char not_raw[] = "only an .r16 or .raw file can have this key";
    return is_raw_heightmap(file) ||
           (forbid(location, "pixels", not_raw) && forbid(location, "byte_order", not_raw) &&
            forbid(location, "first_row", not_raw));
}

static bool finish_terrain(const struct location *root, struct scene_terrain *terrain) {
    if (!has_key(root, "terrain")) return true;
    const struct location location = location_of_child(root, node_child(root->node, "terrain"));
    terrain->part.line = (uint32_t)location.node->line;
    return require(&location, "file", "hills.png") && require(&location, "size", "[500, 500]") &&
           require(&location, "heights", "[0, 40]") && check_raw_layout(&location, terrain->file);
}

static bool finish_scene(const struct location *root, struct scene_file *scene) {
    if (scene->group_count == 0)
        return file_error(root->error, root->outline->path, root->node->line ? root->node->line : 1,
                          "the scene has no agents; add a group, as in groups: {crowd: {count: 1000}}");
    return finish_each(root, "groups", scene, finish_group) &&
           finish_each(root, "obstacles", scene, finish_obstacle) &&
           finish_each(root, "blasts", scene, finish_blast) && finish_terrain(root, &scene->terrain) &&
           finish_each(root, "meshes", scene, finish_mesh);
}

struct scene_file *scene_file_load(const char *path, struct error *error) {
    struct outline *outline = outline_read(path, MAX_YAML_NODES, error);
    if (!outline) return NULL;
    const struct location root = {.outline = outline, .error = error, .node = outline->root};
    struct scene_file *scene = calloc(1, sizeof *scene);
    if (scene) {
        scene->path = path;
        scene_defaults(scene);
    }
    const bool ok = scene ? settings_load(&root, scene_settings, scene) && finish_scene(&root, scene)
                          : error_set(error, "out of memory");
    outline_free(outline);
    if (ok) return scene;
    free(scene);
    return NULL;
}

uint32_t scene_frame_at(const struct scene_file *scene, uint32_t time_ms) {
    return time_ms == SCENE_NEVER ? SCENE_NEVER
                                  : (uint32_t)(((uint64_t)time_ms * scene->frame_rate + 500) / 1000);
}

bool scene_part_error(struct error *error, const struct scene_file *scene, const struct scene_part *part,
                      const char *format, ...) {
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);
    return file_error(error, scene->path, part->line, "%s%s%s: %s", part->section, *part->name ? "." : "",
                      part->name, reason.text);
}
