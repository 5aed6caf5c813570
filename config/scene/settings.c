/* The keys of a scene file, with their types, ranges and defaults, and the loading of a scene.
 *
 * To add a key, add a field to scene_file.h and a row to one of the tables below, and document the key in
 * docs/reference/scenes.md. */
#include <fnmatch.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "config/scene/scene_file.h"
#include "config/text/keyword.h"
#include "config/text/number.h"
#include "config/yaml/setting.h"
#include "jostle/records.h"
#include "shm/base/text.h"
#include "shm/validate/ranges.h"
#include "shm/validate/settings.h"

_Static_assert((int)SCENE_MAX_GROUPS <= (int)MAX_PROFILES, "each group has a profile");

/* ---- Vectors of up to three numbers, each within the setting's range */

enum { ONE = 1 << 1, TWO = 1 << 2, THREE = 1 << 3 };

struct vector_type {
    struct setting_type base; /* first, so that a setting's type can be cast to this struct */
    unsigned lengths;         /* bit n is set if n numbers are allowed */
    const char *form;         /* how the vector is written, for errors */
    /* Expands a single number to the full vector, and applies further checks. May be NULL. */
    bool (*finish)(struct scene_vector *vector, struct error *error);
};

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

/* Commas separate the items of a list, so [1,000, 2] has an item too many and [10 200, 3] has one too few. */
static bool parse_item(const struct setting *setting, const char *text, float *number, struct error *error) {
    if (text[0] == '0' && is_digit(text[1]))
        return error_set(error, "\"%.40s\" looks like the end of a number that a comma has split", text);
    const char *space = strchr(text, ' ');
    if (space && space > text && is_digit(space[-1]) && is_digit(space[1]))
        return error_set(error, "\"%.40s\" needs a comma if it is two numbers, and no space if it is one",
                         text);
    return parse_real(text, setting->min, setting->max, number, error);
}

static bool check_length(unsigned lengths, size_t count, struct error *error) {
    return (count <= 3 && lengths & 1u << count) ||
           error_set(error, "a list has %zu item%s, going by its commas", count, count == 1 ? "" : "s");
}

static bool vector_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    const struct vector_type *type = (const struct vector_type *)setting->type;
    struct scene_vector *vector = value;
    if (!(type->lengths & ONE)) return error_set(error, "\"%.40s\" is not a list in square brackets", text);
    *vector = (struct scene_vector){.count = 1};
    return parse_real(text, setting->min, setting->max, vector->at, error) &&
           (!type->finish || type->finish(vector, error));
}

static bool vector_parse_list(const struct setting *setting, const struct node *list, void *value,
                              struct error *error) {
    const struct vector_type *type = (const struct vector_type *)setting->type;
    struct scene_vector *vector = value;
    if (!check_length(type->lengths, node_child_count(list), error)) return false;
    *vector = (struct scene_vector){0};
    for (const struct node *item = list->first; item; item = item->next)
        if (!parse_item(setting, item->text, &vector->at[vector->count++], error)) return false;
    return !type->finish || type->finish(vector, error);
}

static void vector_describe(const struct setting *setting, struct phrase *allowed) {
    APPEND(allowed, "%s, ", ((const struct vector_type *)setting->type)->form);
    describe_range(setting, allowed);
}

static bool finish_height_range(struct scene_vector *range, struct error *error) {
    (void)error;
    if (range->count == 1) *range = (struct scene_vector){2, {0, range->at[0]}};
    return true;
}

static bool finish_grid(struct scene_vector *grid, struct error *error) {
    if (grid->count == 1) *grid = (struct scene_vector){2, {grid->at[0], grid->at[0]}};
    for (int axis = 0; axis < 2; axis++)
        if (grid->at[axis] != (float)(uint32_t)grid->at[axis])
            return error_set(error, "%g is not a whole number", (double)grid->at[axis]);
    return true;
}

static bool finish_span(struct scene_vector *span, struct error *error) {
    return span->at[0] < span->at[1] || error_set(error, "the first height is not below the second");
}

static bool finish_rotation(struct scene_vector *angles, struct error *error) {
    (void)error;
    if (angles->count == 1) *angles = (struct scene_vector){3, {0, 0, angles->at[0]}};
    return true;
}

static bool finish_scale(struct scene_vector *scale, struct error *error) {
    if (scale->count == 1) *scale = (struct scene_vector){3, {scale->at[0], scale->at[0], scale->at[0]}};
    return (scale->at[0] != 0 && scale->at[1] != 0 && scale->at[2] != 0) ||
           error_set(error, "a scale of 0 would collapse the mesh");
}

#define VECTOR \
    { .parse = vector_parse, .parse_list = vector_parse_list, .describe = vector_describe }

static const struct vector_type xy_type = {VECTOR, TWO, "[x, y]", NULL};
static const struct vector_type xy_or_xyz_type = {VECTOR, TWO | THREE, "[x, y] or [x, y, z]", NULL};
static const struct vector_type xyz_type = {VECTOR, THREE, "[x, y, z]", NULL};
static const struct vector_type span_type = {VECTOR, TWO, "[lowest, highest]", finish_span};
static const struct vector_type extent_type = {VECTOR, ONE | TWO, "a width, or [x, y]", NULL};
static const struct vector_type angle_type = {VECTOR, ONE, "an angle", NULL};
static const struct vector_type grid_type = {VECTOR, ONE | TWO, "[columns, rows], or one number for both",
                                             finish_grid};
static const struct vector_type height_range_type = {
    VECTOR, ONE | TWO, "the heights of [black, white], or only of white", finish_height_range};
static const struct vector_type scale_type = {VECTOR, ONE | THREE, "one factor, or [x, y, z]", finish_scale};
static const struct vector_type rotation_type = {
    VECTOR, ONE | THREE, "an angle about z, or angles about [x, y, z]", finish_rotation};

/* ---- Other types of value that only scenes have */

static bool parse_point(const struct setting *setting, const struct node *node, struct scene_vector *point,
                        struct error *error) {
    if (node->kind == NODE_SCALAR)
        return error_set(error, "\"%.40s\" is not a list in square brackets", node->text);
    if (node->kind != NODE_LIST) return error_set(error, "an item is not a list in square brackets");
    if (!check_length(TWO | THREE, node_child_count(node), error)) return false;
    for (const struct node *item = node->first; item; item = item->next) {
        if (item->kind != NODE_SCALAR) return error_set(error, "an item is empty or nested");
        if (!parse_item(setting, item->text, &point->at[point->count++], error)) return false;
    }
    return true;
}

static bool points_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    (void)setting;
    (void)value;
    return error_set(error, "\"%.40s\" is not a list", text);
}

static bool points_parse_list(const struct setting *setting, const struct node *node, void *value,
                              struct error *error) {
    struct point_list *list = value;
    for (const struct node *item = node->first; item; item = item->next) {
        if (list->count == SCENE_MAX_POINTS) return error_set(error, "there are too many points");
        struct error reason;
        if (!parse_point(setting, item, &list->points[list->count++], &reason))
            return error_set(error, "in point %u, on line %zu, %s", list->count, item->line, reason.text);
    }
    return true;
}

static void points_describe(const struct setting *setting, struct phrase *allowed) {
    APPEND(allowed, "up to %d points, as [[x, y], [x, y, z]], ", SCENE_MAX_POINTS);
    describe_range(setting, allowed);
}

static const struct setting_type points_type = {
    .parse = points_parse, .parse_list = points_parse_list, .is_nested = true, .describe = points_describe};

static bool goals_parse_list(const struct setting *setting, const struct node *node, void *value,
                             struct error *error) {
    if (node->first && node->first->kind == NODE_LIST) return points_parse_list(setting, node, value, error);
    struct point_list *list = value;
    return parse_point(setting, node, &list->points[list->count++], error);
}

static void goals_describe(const struct setting *setting, struct phrase *allowed) {
    APPEND(allowed, "[x, y], [x, y, z], or ");
    points_describe(setting, allowed);
}

static const struct setting_type goals_type = {
    .parse = points_parse, .parse_list = goals_parse_list, .is_nested = true, .describe = goals_describe};

static bool cost_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    if (!matches_keyword(text, "barred")) return parse_real(text, setting->min, setting->max, value, error);
    *(float *)value = SCENE_BARRED;
    return true;
}

static void cost_describe(const struct setting *setting, struct phrase *allowed) {
    APPEND(allowed, "barred, or a number ");
    describe_range(setting, allowed);
}

static const struct setting_type cost_type = {.parse = cost_parse, .describe = cost_describe};

/* Like duration_type, except that a number without a unit is in seconds. */
static bool time_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    const size_t length = strspn(text, NUMBER_CHARACTERS);
    if (length == 0) return error_set(error, "\"%.40s\" is not a time", text);
    if (text[length]) return duration_type.parse(setting, text, value, error);
    float seconds = 0;
    if (!parse_real(text, setting->min / 1e3, setting->max / 1e3, &seconds, error)) return false;
    *(uint32_t *)value = (uint32_t)((double)seconds * 1e3 + 0.5);
    return true;
}

static void time_describe(const struct setting *setting, struct phrase *allowed) {
    APPEND(allowed, "a time from %g s to %g s, such as 2.5 s, 500 ms or 2 min", setting->min / 1e3,
           setting->max / 1e3);
}

static const struct setting_type time_type = {.parse = time_parse, .describe = time_describe};

static bool file_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    (void)setting;
    if (*text == '~' || *text == '$') return error_set(error, "\"%.40s\" would not be expanded", text);
    return copy_setting_text(value, SCENE_PATH_BYTES, text, error);
}

static const struct setting_type file_type = {
    .parse = file_parse, .description = "a path relative to the scene's folder, or an absolute path"};

static bool floor_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    (void)setting;
    bool on = false;
    const bool is_auto = matches_keyword(text, "auto");
    if (!is_auto && !parse_boolean_word(text, &on)) return error_set(error, "\"%.40s\" is unknown", text);
    *(uint32_t *)value = is_auto ? FLOOR_AUTO : on ? FLOOR_ON : FLOOR_OFF;
    return true;
}

static const struct setting_type floor_type = {.parse = floor_parse, .description = "auto, yes or no"};

/* ---- Defaults. A field that is not set here defaults to 0. */

static void scene_defaults(struct scene_file *scene) {
    scene->duration_ms = 20000;
    scene->frame_rate = 60;
    scene->physics.gravity = -1;
    scene->terrain.part.section = "terrain";
}

/* Names a new entry of a section that already has `count` entries. */
static bool name_part(struct scene_part *part, const char *name, uint32_t count, uint32_t max,
                      struct error *error) {
    if (!*name) return error_set(error, "it needs a name");
    if (count == max) return error_set(error, "there may be at most %u %s", max, part->section);
    return copy_setting_text(part->name, sizeof part->name, name, error);
}

static void *add_mesh(void *owner, const char *name, struct error *error) {
    struct scene_file *scene = owner;
    struct scene_part part = {.section = "meshes"};
    if (!name_part(&part, name, scene->mesh_count, SCENE_MAX_MESHES, error)) return NULL;
    struct scene_mesh *mesh = &scene->meshes[scene->mesh_count++];
    *mesh = (struct scene_mesh){.part = part, .scale = {3, {1, 1, 1}}};
    return mesh;
}

static void *add_obstacle(void *owner, const char *name, struct error *error) {
    struct scene_file *scene = owner;
    struct scene_part part = {.section = "obstacles"};
    if (!name_part(&part, name, scene->obstacle_count, SCENE_MAX_OBSTACLES, error)) return NULL;
    struct scene_obstacle *obstacle = &scene->obstacles[scene->obstacle_count++];
    *obstacle = (struct scene_obstacle){.part = part,
                                        .shape = JOSTLE_SHAPE_BOX,
                                        .stop_ms = SCENE_NEVER,
                                        .reverse_every_ms = SCENE_NEVER,
                                        .disappear_ms = SCENE_NEVER};
    return obstacle;
}

static void *add_area(void *owner, const char *name, struct error *error) {
    struct scene_file *scene = owner;
    struct scene_part part = {.section = "areas"};
    if (!name_part(&part, name, scene->area_count, SCENE_MAX_AREAS, error)) return NULL;
    struct scene_area *area = &scene->areas[scene->area_count++];
    *area = (struct scene_area){.part = part};
    return area;
}

static void *add_group(void *owner, const char *name, struct error *error) {
    struct scene_file *scene = owner;
    struct scene_part part = {.section = "groups"};
    if (!name_part(&part, name, scene->group_count, SCENE_MAX_GROUPS, error)) return NULL;
    struct scene_group *group = &scene->groups[scene->group_count++];
    *group = (struct scene_group){.part = part,
                                  .radius = 0.4f,
                                  .mass = 80,
                                  .speed = 3,
                                  .acceleration = 10,
                                  .waypoint_radius = 3,
                                  .push_resistance = 1,
                                  .step_height = 0.35f,
                                  .max_slope = 50};
    return group;
}

static void *add_blast(void *owner, const char *name, struct error *error) {
    struct scene_file *scene = owner;
    struct scene_part part = {.section = "blasts"};
    if (!name_part(&part, name, scene->blast_count, SCENE_MAX_BLASTS, error)) return NULL;
    struct scene_blast *blast = &scene->blasts[scene->blast_count++];
    *blast = (struct scene_blast){.part = part, .falloff = true};
    return blast;
}

/* ---- The tables of settings */

#define MAX_DISTANCE_M 1e5

#define ANYWHERE .min = -MAX_DISTANCE_M, .max = MAX_DISTANCE_M, .unit = "metres"
#define ANY_SIZE .min = 0.001, .max = MAX_DISTANCE_M, .unit = "metres"
#define ANY_ANGLE .min = -360, .max = 360, .unit = "degrees"
#define ANY_TIME .type = &time_type, .max = SCENE_MAX_MS

static const struct collection meshes = {.add = add_mesh}, obstacles = {.add = add_obstacle},
                               groups = {.add = add_group}, blasts = {.add = add_blast},
                               areas = {.add = add_area};

static const struct choice up_axes[] = {{"auto", MESH_UP_AUTO}, {"y", MESH_UP_Y}, {"z", MESH_UP_Z}, {0}};
static const struct choice byte_orders[] = {{"little", ORDER_LITTLE}, {"big", ORDER_BIG}, {0}};
static const struct choice first_rows[] = {{"north", ROW_NORTH}, {"south", ROW_SOUTH}, {0}};
static const struct choice shapes[] = {
    {"box", JOSTLE_SHAPE_BOX}, {"cylinder", JOSTLE_SHAPE_CYLINDER}, {"sphere", JOSTLE_SHAPE_SPHERE}, {0}};
static const struct choice formations[] = {{"block", FORMATION_BLOCK},
                                           {"wedge", FORMATION_WEDGE},
                                           {"disc", FORMATION_DISC},
                                           {"ring", FORMATION_RING},
                                           {0}};

static const struct setting physics_settings[] = {
    {KEY(scene_physics, substeps), .type = &substeps_type, .min = 1, .max = MAX_SUBSTEPS},
    {KEY(scene_physics, solver), .type = &choice_type, .choices = solver_choices},
    {KEY(scene_physics, gravity), .type = &real_or_off_type, .max = MAX_GRAVITY, .when_on = DEFAULT_GRAVITY,
     .unit = "metres per second squared, downward"},
    {0},
};

static const struct setting terrain_settings[] = {
    {KEY(scene_terrain, file), .type = &file_type},
    {KEY(scene_terrain, size), .type = &extent_type.base, ANY_SIZE},
    {KEY(scene_terrain, heights), .type = &height_range_type.base, ANYWHERE},
    {KEY(scene_terrain, position), .type = &xy_or_xyz_type.base, ANYWHERE},
    {KEY(scene_terrain, flip_diagonals), .type = &boolean_type},
    {KEY_AT("pixels", scene_terrain, raw.pixels), .type = &grid_type.base, .min = 2, .max = MAX_FIELD_SIDE},
    {KEY_AT("byte_order", scene_terrain, raw.byte_order), .type = &choice_type, .choices = byte_orders},
    {KEY_AT("first_row", scene_terrain, raw.first_row), .type = &choice_type, .choices = first_rows},
    {0},
};

static const struct setting mesh_settings[] = {
    {KEY(scene_mesh, file), .type = &file_type},
    {KEY(scene_mesh, up), .type = &choice_type, .choices = up_axes},
    {KEY(scene_mesh, scale), .type = &scale_type.base, .min = -1e4, .max = 1e4},
    {KEY(scene_mesh, rotation), .type = &rotation_type.base, ANY_ANGLE},
    {KEY(scene_mesh, position), .type = &xy_or_xyz_type.base, ANYWHERE},
    {0},
};

static const struct setting obstacle_settings[] = {
    {KEY(scene_obstacle, shape), .type = &choice_type, .choices = shapes},
    {KEY(scene_obstacle, position), .type = &xy_or_xyz_type.base, ANYWHERE},
    {KEY(scene_obstacle, size), .type = &xyz_type.base, ANY_SIZE},
    {KEY(scene_obstacle, radius), .type = &real_type, ANY_SIZE},
    {KEY(scene_obstacle, height), .type = &real_type, ANY_SIZE},
    {KEY(scene_obstacle, rotation), .type = &rotation_type.base, ANY_ANGLE},
    {KEY(scene_obstacle, velocity), .type = &xy_or_xyz_type.base, .min = -100, .max = 100,
     .unit = "metres per second"},
    {KEY(scene_obstacle, spin), .type = &real_type, .min = -720, .max = 720},
    {KEY_AT("start", scene_obstacle, start_ms), ANY_TIME},
    {KEY_AT("stop", scene_obstacle, stop_ms), ANY_TIME},
    {KEY_AT("reverse_every", scene_obstacle, reverse_every_ms), ANY_TIME, .min = 250},
    {KEY_AT("appear", scene_obstacle, appear_ms), ANY_TIME},
    {KEY_AT("disappear", scene_obstacle, disappear_ms), ANY_TIME},
    {0},
};

static const struct setting area_settings[] = {
    {KEY(scene_area, position), .type = &xy_type.base, ANYWHERE},
    {KEY(scene_area, size), .type = &xy_type.base, ANY_SIZE},
    {KEY(scene_area, radius), .type = &real_type, ANY_SIZE},
    {KEY(scene_area, rotation), .type = &real_type, ANY_ANGLE},
    {KEY(scene_area, heights), .type = &span_type.base, ANYWHERE},
    {KEY(scene_area, cost), .type = &cost_type, .min = MIN_AREA_COST, .max = MAX_AREA_COST},
    {0},
};

static const struct setting group_settings[] = {
    {KEY(scene_group, count), .type = &count_type, .min = 1, .max = MAX_AGENTS},
    {KEY(scene_group, team), .type = &count_type, .max = UINT16_MAX},
    {KEY(scene_group, position), .type = &xy_or_xyz_type.base, ANYWHERE},
    {KEY(scene_group, formation), .type = &choice_type, .choices = formations},
    {KEY(scene_group, columns), .type = &count_type, .min = 1, .max = MAX_AGENTS},
    {KEY(scene_group, inner_radius), .type = &real_type, ANY_SIZE},
    {KEY(scene_group, spacing), .type = &real_type, .min = 0.001, .max = 1000},
    {KEY(scene_group, jitter), .type = &real_type, .max = 1000},
    {KEY(scene_group, facing), .type = &angle_type.base, ANY_ANGLE},
    {KEY_AT("goal", scene_group, goals), .type = &goals_type, ANYWHERE},
    {KEY(scene_group, goal_radius), .type = &real_type, .max = MAX_GOAL_RADIUS_M, .unit = "metres"},
    {KEY(scene_group, waypoints), .type = &points_type, ANYWHERE},
    {KEY(scene_group, waypoint_radius), .type = &real_type, .min = 0.01, .max = MAX_DISTANCE_M},
    {KEY(scene_group, keep_formation), .type = &boolean_type},
    {KEY(scene_group, pathfinding), .type = &boolean_type},
    {KEY(scene_group, avoidance), .type = &boolean_type},
    {KEY(scene_group, holds), .type = &boolean_type},
    {KEY_AT("start", scene_group, start_ms), ANY_TIME},
    {KEY(scene_group, speed), .type = &real_type, .max = 100},
    {KEY(scene_group, acceleration), .type = &real_type, .max = 1e4},
    {KEY(scene_group, radius), .type = &real_type, .min = MIN_RADIUS_M, .max = MAX_RADIUS_M},
    {KEY(scene_group, height), .type = &real_type, .max = MAX_HEIGHT_M},
    {KEY(scene_group, mass), .type = &real_type, .min = MIN_MASS_KG, .max = MAX_MASS_KG},
    {KEY(scene_group, friction), .type = &real_type, .max = MAX_FRICTION},
    {KEY(scene_group, push_resistance), .type = &real_type, .min = MIN_PUSH_RESISTANCE,
     .max = MAX_PUSH_RESISTANCE},
    {KEY(scene_group, ally_softness), .type = &real_type, .max = 1},
    {KEY(scene_group, step_height), .type = &real_type, .max = MAX_STEP_HEIGHT_M},
    {KEY(scene_group, max_slope), .type = &real_type, .max = 90},
    {KEY(scene_group, stays_on_ground), .type = &boolean_type},
    {0},
};

static const struct setting blast_settings[] = {
    {KEY_AT("time", scene_blast, time_ms), ANY_TIME},
    {KEY(scene_blast, position), .type = &xy_or_xyz_type.base, ANYWHERE},
    {KEY(scene_blast, radius), .type = &real_type, ANY_SIZE},
    {KEY(scene_blast, impulse), .type = &real_type, .min = -1e12, .max = 1e12},
    {KEY(scene_blast, lift), .type = &real_type, .min = -1e12, .max = 1e12},
    {KEY(scene_blast, falloff), .type = &boolean_type},
    {KEY(scene_blast, ignore_mass), .type = &boolean_type},
    {KEY(scene_blast, spares_team), .type = &count_type, .min = 1, .max = UINT16_MAX},
    {0},
};

const struct setting scene_settings[] = {
    {KEY_AT("duration", scene_file, duration_ms), ANY_TIME, .min = 1},
    {KEY(scene_file, frame_rate), .type = &count_type, .min = 4, .max = 1000},
    {KEY(scene_file, seed), .type = &count_type, .max = UINT32_MAX},
    {KEY(scene_file, floor), .type = &floor_type},
    {KEY(scene_file, physics), .members = physics_settings},
    {.key = "groups", .members = group_settings, .collection = &groups},
    {.key = "obstacles", .members = obstacle_settings, .collection = &obstacles},
    {.key = "areas", .members = area_settings, .collection = &areas},
    {.key = "blasts", .members = blast_settings, .collection = &blasts},
    {KEY(scene_file, terrain), .members = terrain_settings},
    {.key = "meshes", .members = mesh_settings, .collection = &meshes},
    {0},
};

/* ---- Rules and defaults that involve more than one key */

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
    if (obstacle->disappear_ms <= obstacle->appear_ms)
        return forbid(location, "disappear", "it must be later than appear, which is 0 s by default");
    if (!has_key(location, "velocity") && !has_key(location, "spin"))
        return forbid(location, "start", needs_motion) && forbid(location, "stop", needs_motion) &&
               forbid(location, "reverse_every", needs_motion);
    return obstacle->stop_ms > obstacle->start_ms || forbid(location, "stop", "it must be later than start");
}

static bool check_outline(const struct location *location) {
    if (!has_key(location, "radius")) return require(location, "size", "[20, 10], or radius: 8");
    return forbid(location, "size", "an area has a size or a radius, but not both") &&
           forbid(location, "rotation", "it has no effect on a circle");
}

static bool finish_area(const struct location *location, struct scene_file *scene, uint32_t index) {
    struct scene_area *area = &scene->areas[index];
    area->part.line = (uint32_t)location->node->line;
    if (!require(location, "position", "[0, 20]") || !check_outline(location) ||
        !require(location, "cost", "3, or cost: barred"))
        return false;
    while (area->cost_index < scene->cost_count && scene->costs[area->cost_index] != area->cost)
        area->cost_index++;
    if (area->cost_index == SCENE_MAX_COSTS)
        return location_error(location, "the areas may have at most %d different costs", SCENE_MAX_COSTS);
    if (area->cost_index == scene->cost_count) scene->costs[scene->cost_count++] = area->cost;
    return true;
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

static bool finish_route(const struct location *location, struct scene_group *group) {
    static const char needs_goal[] = "it has no effect without a goal";
    if (group->goals.count == 0 && group->waypoints.count > 0)
        group->goals.points[group->goals.count++] = group->waypoints.points[--group->waypoints.count];
    if (group->goals.count == 0)
        return forbid(location, "pathfinding", needs_goal) && forbid(location, "goal_radius", needs_goal);
    if (!has_key(location, "pathfinding")) group->pathfinding = true;
    if (!has_key(location, "avoidance")) group->avoidance = true;
    return group->pathfinding || forbid(location, "goal_radius", "it has no effect without pathfinding");
}

static bool finish_group(const struct location *location, struct scene_file *scene, uint32_t index) {
    struct scene_group *group = &scene->groups[index];
    group->part.line = (uint32_t)location->node->line;
    if (!require(location, "count", "1000") || !check_formation(location, group)) return false;
    if (group->team == 0 && !forbid(location, "ally_softness", "only agents with a team have allies"))
        return false;
    derive_from_radius(location, group);
    if (!finish_route(location, group)) return false;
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
        return file_error(root->error, root->path, root->node->line ? root->node->line : 1,
                          "the scene has no agents; add a group, as in groups: {crowd: {count: 1000}}");
    return finish_each(root, "groups", scene, finish_group) &&
           finish_each(root, "obstacles", scene, finish_obstacle) &&
           finish_each(root, "areas", scene, finish_area) &&
           finish_each(root, "blasts", scene, finish_blast) && finish_terrain(root, &scene->terrain) &&
           finish_each(root, "meshes", scene, finish_mesh);
}

/* ---- Loading */

enum { MAX_YAML_NODES = 32768 };

struct scene_file *scene_file_load(const char *path, struct error *error) {
    struct document *document = document_read(path, MAX_YAML_NODES, error);
    if (!document) return NULL;
    const struct location root = {.path = path, .error = error, .node = document->root};
    struct scene_file *scene = calloc(1, sizeof *scene);
    if (scene) {
        scene->path = path;
        scene_defaults(scene);
    }
    const bool ok = scene ? settings_load(&root, scene_settings, scene) && finish_scene(&root, scene)
                          : error_set(error, "out of memory");
    document_free(document);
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
