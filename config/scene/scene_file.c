/* Loads a scene, and then applies the rules and defaults that involve more than one key. */
#include "config/scene/scene_file.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "config/scene/scene_keys.h"
#include "config/yaml/document.h"
#include "jostle/records.h"
#include "shm/validate/ranges.h"

enum { MAX_NODES = 32768 };

static bool has(const struct place *place, const char *key) { return node_child(place->node, key) != NULL; }

static bool require(const struct place *place, const char *key, const char *example) {
    return has(place, key) || refuse_in(place, "\"%s\" is missing; add it, as in %s: %s", key, key, example);
}

/* The reason is for when the key is there. */
static bool forbid(const struct place *place, const char *key, const char *reason) {
    if (!has(place, key)) return true;
    const struct place inner = place_of_child(place, node_child(place->node, key));
    return refuse_in(&inner, "%s", reason);
}

static bool finish_mesh(const struct place *place, struct scene_file *scene, uint32_t index) {
    scene->meshes[index].part.line = (uint32_t)place->node->line;
    return require(place, "file", "castle.glb");
}

static bool check_shape(const struct place *place, uint32_t shape) {
    if (shape == JOSTLE_SHAPE_BOX)
        return forbid(place, "radius", "a box has only a size; add shape: cylinder or shape: sphere") &&
               forbid(place, "height", "a box's height is the third number of its size") &&
               require(place, "size", "[10, 1, 3]");
    if (!forbid(place, "size", "only a box has a size; this shape has a radius") ||
        !require(place, "radius", "2"))
        return false;
    return shape == JOSTLE_SHAPE_CYLINDER ? require(place, "height", "3")
                                          : forbid(place, "height", "a sphere has only a radius");
}

static bool finish_obstacle(const struct place *place, struct scene_file *scene, uint32_t index) {
    static const char still[] = "it has no effect without a velocity or a spin";
    struct scene_obstacle *obstacle = &scene->obstacles[index];
    obstacle->part.line = (uint32_t)place->node->line;
    if (!check_shape(place, obstacle->shape) || !require(place, "position", "[0, 20]")) return false;
    if (!has(place, "velocity") && !has(place, "spin"))
        return forbid(place, "start", still) && forbid(place, "stop", still) &&
               forbid(place, "reverse_every", still);
    return obstacle->stop_ms > obstacle->start_ms || forbid(place, "stop", "it must be later than start");
}

static bool check_formation(const struct place *place, const struct scene_group *group) {
    if (group->formation != FORMATION_BLOCK && !forbid(place, "columns", "only a block has columns"))
        return false;
    return group->formation == FORMATION_RING
               ? require(place, "inner_radius", "20")
               : forbid(place, "inner_radius", "only a ring has one; add formation: ring");
}

static void size_by_radius(const struct place *place, struct scene_group *group) {
    const float tall = 4.5f * group->radius;
    if (!has(place, "height")) group->height = tall < MAX_HEIGHT_M ? tall : MAX_HEIGHT_M;
    if (!has(place, "spacing")) group->spacing = 2.5f * group->radius;
    const float gap = group->spacing - 2 * group->radius;
    if (!has(place, "jitter")) group->jitter = gap > 0 ? gap / 4 : 0;
}

static bool finish_group(const struct place *place, struct scene_file *scene, uint32_t index) {
    struct scene_group *group = &scene->groups[index];
    group->part.line = (uint32_t)place->node->line;
    if (!require(place, "count", "1000") || !check_formation(place, group)) return false;
    if (group->team == 0 && !forbid(place, "ally_softness", "only agents with a team have allies"))
        return false;
    size_by_radius(place, group);
    if (has(place, "goal"))
        memcpy(group->route.points[group->route.count++], group->goal.at, sizeof *group->route.points);
    scene->agent_count += group->count;
    return scene->agent_count <= MAX_WORLD_AGENTS ||
           refuse_in(place, "with this group the scene has %u agents, and the limit is %d",
                     scene->agent_count, MAX_WORLD_AGENTS);
}

static bool finish_blast(const struct place *place, struct scene_file *scene, uint32_t index) {
    scene->blasts[index].part.line = (uint32_t)place->node->line;
    return require(place, "time", "2 s") && require(place, "position", "[0, 20]") &&
           require(place, "radius", "8") && (has(place, "lift") || require(place, "impulse", "800"));
}

static bool finish_each(const struct place *top, const char *key, struct scene_file *scene,
                        bool (*finish)(const struct place *, struct scene_file *, uint32_t)) {
    if (!has(top, key)) return true;
    const struct place section = place_of_child(top, node_child(top->node, key));
    uint32_t index = 0;
    for (const struct node *child = section.node->first; child; child = child->next) {
        const struct place inner = place_of_child(&section, child);
        if (!finish(&inner, scene, index++)) return false;
    }
    return true;
}

bool is_raw_heightmap(const char *name) {
    return fnmatch("*.@(r16|raw)", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool check_raw_layout(const struct place *place, const char *file) {
    static const char not_raw[] = "only an .r16 or .raw file takes it";
    return is_raw_heightmap(file) ||
           (forbid(place, "pixels", not_raw) && forbid(place, "byte_order", not_raw) &&
            forbid(place, "first_row", not_raw));
}

static bool finish_terrain(const struct place *top, struct scene_terrain *terrain) {
    if (!has(top, "terrain")) return true;
    const struct place place = place_of_child(top, node_child(top->node, "terrain"));
    terrain->part.line = (uint32_t)place.node->line;
    return require(&place, "file", "hills.png") && require(&place, "size", "[500, 500]") &&
           require(&place, "heights", "[0, 40]") && check_raw_layout(&place, terrain->file);
}

static bool finish_scene(const struct place *top, struct scene_file *scene) {
    if (scene->group_count == 0)
        return refuse_at(top->error, top->source, top->node->line ? top->node->line : 1,
                         "the scene has no agents; add a group, as in groups: {crowd: {count: 1000}}");
    return finish_each(top, "groups", scene, finish_group) &&
           finish_each(top, "obstacles", scene, finish_obstacle) &&
           finish_each(top, "blasts", scene, finish_blast) && finish_terrain(top, &scene->terrain) &&
           finish_each(top, "meshes", scene, finish_mesh);
}

static bool load_source(const struct source *source, struct scene_file *scene, struct error *error) {
    struct outline *outline = outline_read(source, MAX_NODES, error);
    if (!outline) return false;
    const struct place top = {.source = source, .error = error, .node = outline_root(outline)};
    scene->path = source->path;
    scene_defaults(scene);
    const bool ok = document_check(&top, scene_settings) && document_load(&top, scene_settings, scene) &&
                    finish_scene(&top, scene);
    outline_free(outline);
    return ok;
}

struct scene_file *scene_file_load(const char *path, struct error *error) {
    struct source source;
    if (!source_read(path, &source, error)) return NULL;
    struct scene_file *scene = calloc(1, sizeof *scene);
    const bool ok = scene ? load_source(&source, scene, error) : error_set(error, "out of memory");
    source_free(&source);
    if (ok) return scene;
    free(scene);
    return NULL;
}

uint32_t scene_frame_at(const struct scene_file *scene, uint32_t time_ms) {
    return time_ms == SCENE_NEVER ? SCENE_NEVER
                                  : (uint32_t)(((uint64_t)time_ms * scene->frame_rate + 500) / 1000);
}

bool refuse_part(struct error *error, const struct scene_file *scene, const struct part *part,
                 const char *format, ...) {
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);
    return refuse_at(error, &(struct source){.path = scene->path}, part->line, "%s%s%s: %s", part->section,
                     *part->name ? "." : "", part->name, reason.text);
}
