#include "config/scene/scene_keys.h"

#include <string.h>

#include "config/scene/scene_values.h"
#include "jostle/records.h"
#include "shm/validate/level_ranges.h"
#include "shm/validate/ranges.h"
#include "shm/validate/settings.h"

#define FAR_M 1e5

#define ANYWHERE .least = -FAR_M, .most = FAR_M, .unit = "metres"
#define ANY_SIZE .least = 0.001, .most = FAR_M, .unit = "metres"
#define ANY_ANGLE .least = -360, .most = 360, .unit = "degrees"
#define ANY_TIME .type = &time_type, .most = SCENE_MAX_MS

_Static_assert((int)SCENE_MAX_GROUPS <= (int)MAX_PROFILES, "each group has a profile");

void scene_defaults(struct scene_file *scene) {
    scene->duration_ms = 20000;
    scene->frame_rate = 60;
    scene->physics.gravity = -1;
    scene->terrain.part.section = "terrain";
}

static bool check_new_part(const char *name, uint32_t count, uint32_t most, const char *section,
                           struct error *error) {
    if (!*name) return error_set(error, "it needs a name");
    if (count == most) return error_set(error, "there may be at most %u %s", most, section);
    return check_text(name, SCENE_NAME_BYTES - 1, error);
}

static struct part part_named(const char *name, const char *section) {
    struct part part = {.section = section};
    memcpy(part.name, name, strlen(name) + 1);
    return part;
}

static void *add_mesh(void *owner, const char *name, struct error *error) {
    struct scene_file *scene = owner;
    if (!check_new_part(name, scene->mesh_count, SCENE_MAX_MESHES, "meshes", error)) return NULL;
    struct scene_mesh *mesh = &scene->meshes[scene->mesh_count++];
    *mesh = (struct scene_mesh){.part = part_named(name, "meshes"), .scale = {3, {1, 1, 1}}};
    return mesh;
}

static void *add_obstacle(void *owner, const char *name, struct error *error) {
    struct scene_file *scene = owner;
    if (!check_new_part(name, scene->obstacle_count, SCENE_MAX_OBSTACLES, "obstacles", error)) return NULL;
    struct scene_obstacle *obstacle = &scene->obstacles[scene->obstacle_count++];
    *obstacle = (struct scene_obstacle){.part = part_named(name, "obstacles"),
                                        .shape = JOSTLE_SHAPE_BOX,
                                        .stop_ms = SCENE_NEVER,
                                        .reverse_every_ms = SCENE_NEVER};
    return obstacle;
}

static void *add_group(void *owner, const char *name, struct error *error) {
    struct scene_file *scene = owner;
    if (!check_new_part(name, scene->group_count, SCENE_MAX_GROUPS, "groups", error)) return NULL;
    struct scene_group *group = &scene->groups[scene->group_count++];
    *group = (struct scene_group){.part = part_named(name, "groups"),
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
    if (!check_new_part(name, scene->blast_count, SCENE_MAX_BLASTS, "blasts", error)) return NULL;
    struct scene_blast *blast = &scene->blasts[scene->blast_count++];
    *blast = (struct scene_blast){.part = part_named(name, "blasts"), .falloff = true};
    return blast;
}

static const struct collection meshes = {.add = add_mesh}, obstacles = {.add = add_obstacle},
                               groups = {.add = add_group}, blasts = {.add = add_blast};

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
    {KEY(scene_physics, substeps), .type = &substeps_type, .least = 1, .most = MAX_SUBSTEPS},
    {KEY(scene_physics, solver), .type = &choice_type, .choices = solver_choices},
    {KEY(scene_physics, gravity), .type = &switchable_type, .most = MAX_GRAVITY, .when_on = DEFAULT_GRAVITY,
     .unit = "metres a second squared, downward"},
    {0},
};

static const struct setting terrain_settings[] = {
    {KEY(scene_terrain, file), .type = &file_type},
    {KEY(scene_terrain, size), .type = &area_type, ANY_SIZE},
    {KEY(scene_terrain, heights), .type = &span_type, ANYWHERE},
    {KEY(scene_terrain, position), .type = &vector_type, ANYWHERE},
    {KEY(scene_terrain, flip_diagonals), .type = &switch_type},
    {KEY_AT("pixels", scene_terrain, raw.pixels), .type = &grid_type, .least = 2, .most = MAX_FIELD_SIDE},
    {KEY_AT("byte_order", scene_terrain, raw.byte_order), .type = &choice_type, .choices = byte_orders},
    {KEY_AT("first_row", scene_terrain, raw.first_row), .type = &choice_type, .choices = first_rows},
    {0},
};

static const struct setting mesh_settings[] = {
    {KEY(scene_mesh, file), .type = &file_type},
    {KEY(scene_mesh, up), .type = &choice_type, .choices = up_axes},
    {KEY(scene_mesh, scale), .type = &scale_type, .least = -1e4, .most = 1e4},
    {KEY(scene_mesh, rotation), .type = &rotation_type, ANY_ANGLE},
    {KEY(scene_mesh, position), .type = &vector_type, ANYWHERE},
    {0},
};

static const struct setting obstacle_settings[] = {
    {KEY(scene_obstacle, shape), .type = &choice_type, .choices = shapes},
    {KEY(scene_obstacle, position), .type = &vector_type, ANYWHERE},
    {KEY(scene_obstacle, size), .type = &box_type, ANY_SIZE},
    {KEY(scene_obstacle, radius), .type = &real_type, ANY_SIZE},
    {KEY(scene_obstacle, height), .type = &real_type, ANY_SIZE},
    {KEY(scene_obstacle, rotation), .type = &rotation_type, ANY_ANGLE},
    {KEY(scene_obstacle, velocity), .type = &vector_type, .least = -100, .most = 100,
     .unit = "metres a second"},
    {KEY(scene_obstacle, spin), .type = &real_type, .least = -720, .most = 720},
    {KEY_AT("start", scene_obstacle, start_ms), ANY_TIME},
    {KEY_AT("stop", scene_obstacle, stop_ms), ANY_TIME},
    {KEY_AT("reverse_every", scene_obstacle, reverse_every_ms), ANY_TIME, .least = 250},
    {0},
};

static const struct setting group_settings[] = {
    {KEY(scene_group, count), .type = &count_type, .least = 1, .most = MAX_WORLD_AGENTS},
    {KEY(scene_group, team), .type = &count_type, .most = UINT16_MAX},
    {KEY(scene_group, position), .type = &vector_type, ANYWHERE},
    {KEY(scene_group, formation), .type = &choice_type, .choices = formations},
    {KEY(scene_group, columns), .type = &count_type, .least = 1, .most = MAX_WORLD_AGENTS},
    {KEY(scene_group, inner_radius), .type = &real_type, ANY_SIZE},
    {KEY(scene_group, spacing), .type = &real_type, .least = 0.001, .most = 1000},
    {KEY(scene_group, jitter), .type = &real_type, .most = 1000},
    {KEY(scene_group, facing), .type = &angle_type, ANY_ANGLE},
    {KEY(scene_group, goal), .type = &spot_type, ANYWHERE},
    {KEY_AT("waypoints", scene_group, route), .type = &route_type, ANYWHERE},
    {KEY(scene_group, waypoint_radius), .type = &real_type, .least = 0.01, .most = FAR_M},
    {KEY(scene_group, keep_formation), .type = &switch_type},
    {KEY_AT("start", scene_group, start_ms), ANY_TIME},
    {KEY(scene_group, speed), .type = &real_type, .most = 100},
    {KEY(scene_group, acceleration), .type = &real_type, .most = 1e4},
    {KEY(scene_group, radius), .type = &real_type, .least = MIN_RADIUS_M, .most = MAX_RADIUS_M},
    {KEY(scene_group, height), .type = &real_type, .most = MAX_HEIGHT_M},
    {KEY(scene_group, mass), .type = &real_type, .least = MIN_MASS_KG, .most = MAX_MASS_KG},
    {KEY(scene_group, friction), .type = &real_type, .most = MAX_FRICTION},
    {KEY(scene_group, push_resistance), .type = &real_type, .least = MIN_PUSH_RESISTANCE,
     .most = MAX_PUSH_RESISTANCE},
    {KEY(scene_group, ally_softness), .type = &real_type, .most = 1},
    {KEY(scene_group, step_height), .type = &real_type, .most = MAX_STEP_HEIGHT_M},
    {KEY(scene_group, max_slope), .type = &real_type, .most = 90},
    {KEY(scene_group, stays_on_ground), .type = &switch_type},
    {0},
};

static const struct setting blast_settings[] = {
    {KEY_AT("time", scene_blast, time_ms), ANY_TIME},
    {KEY(scene_blast, position), .type = &vector_type, ANYWHERE},
    {KEY(scene_blast, radius), .type = &real_type, ANY_SIZE},
    {KEY(scene_blast, impulse), .type = &real_type, .least = -1e12, .most = 1e12},
    {KEY(scene_blast, lift), .type = &real_type, .least = -1e12, .most = 1e12},
    {KEY(scene_blast, falloff), .type = &switch_type},
    {KEY(scene_blast, ignore_mass), .type = &switch_type},
    {KEY(scene_blast, spares_team), .type = &count_type, .least = 1, .most = UINT16_MAX},
    {0},
};

const struct setting scene_settings[] = {
    {KEY_AT("duration", scene_file, duration_ms), ANY_TIME, .least = 1},
    {KEY(scene_file, frame_rate), .type = &count_type, .least = 4, .most = 1000},
    {KEY(scene_file, seed), .type = &count_type, .most = UINT32_MAX},
    {KEY(scene_file, floor), .type = &floor_type},
    {KEY(scene_file, physics), .members = physics_settings},
    {.key = "groups", .members = group_settings, .collection = &groups},
    {.key = "obstacles", .members = obstacle_settings, .collection = &obstacles},
    {.key = "blasts", .members = blast_settings, .collection = &blasts},
    {KEY(scene_file, terrain), .members = terrain_settings},
    {.key = "meshes", .members = mesh_settings, .collection = &meshes},
    {0},
};
