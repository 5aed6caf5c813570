/* Generates the terrain, primitives, meshes and agents of a mixed scene. */
#include "tests/support/physics/mixed_scene.h"

#include <stdlib.h>
#include <string.h>

#include "shm/base/integer_hash.h"

#define HALF_SIDE_M 10.0f
#define SPACING_M 1.5f
#define DISTANT_M 300.0

enum { PROFILE_COUNT = 4, FIRST_PLANE_ID = 100, FIRST_HEIGHTFIELD_ID = 200, FIRST_MESH_ID = 300 };

/* Draw each random number in a separate statement, because C does not specify the order in which initialisers
 * are evaluated. */
static float random_float(struct mixed_scene *scene, float min, float max) {
    return random_between(&scene->random, min, max);
}

static bool one_in(struct mixed_scene *scene, uint32_t count) {
    return random_below(&scene->random, count) == 0;
}
static float random_length(struct mixed_scene *scene, float min_m, float max_m) {
    return random_float(scene, min_m, max_m) * (float)scene->metre;
}

static void to_world(const struct mixed_scene *scene, double east_m, double north_m, double up_m,
                     double out[3]) {
    out[0] = scene->centre[0] + east_m * scene->metre;
    out[scene->north] = scene->centre[scene->north] + north_m * scene->metre;
    out[scene->up] = scene->centre[scene->up] + up_m * scene->metre;
}

static void random_position(struct mixed_scene *scene, float lowest_m, float highest_m, double out[3]) {
    const float east = random_float(scene, 1 - HALF_SIDE_M, HALF_SIDE_M - 1);
    const float north = random_float(scene, 1 - HALF_SIDE_M, HALF_SIDE_M - 1);
    to_world(scene, east, north, random_float(scene, lowest_m, highest_m), out);
}

static struct oracle_part *add_part(struct mixed_scene *scene, uint32_t id, uint32_t layer) {
    struct oracle_part *part = &scene->parts[scene->part_count++];
    *part = (struct oracle_part){.id = id, .layer = layer ? layer : 1, .up = scene->up};
    return part;
}

static void set_up_world(struct mixed_scene *scene, uint64_t seed) {
    static const float metres[] = {1, 100, 3.28084f, 0.01f};
    struct sim *sim = scene->sim;
    struct world_settings *settings = &sim->setup.settings;
    scene->ground = (enum mixed_ground)(seed % MIXED_GROUNDS);
    scene->metre = settings->units_per_metre = metres[seed % 4];
    settings->gravity *= settings->units_per_metre;
    settings->up_axis = one_in(scene, 2) ? JOSTLE_UP_Y : JOSTLE_UP_Z;
    if (one_in(scene, 3)) settings->substeps = 1 + random_below(&scene->random, 6);
    if (one_in(scene, 3)) sim->dt = 1.0f / 30;
    scene->up = settings->up_axis == JOSTLE_UP_Y ? 1 : 2;
    scene->north = 3 - scene->up;
    for (int axis = 0; axis < 3; axis++)
        if (one_in(scene, 2)) scene->centre[axis] = random_length(scene, -9e5f, 9e5f);

    sim->profile_count = PROFILE_COUNT;
    for (uint32_t i = 0; i < PROFILE_COUNT; i++)
        sim->profiles[i] = jostle_default_profile((float)scene->metre);
    sim->profiles[1].restitution = random_float(scene, 0, 1);
    sim->profiles[1].friction = random_float(scene, 0, 1);
    sim->profiles[2].max_slope = random_float(scene, 0.3f, 1.2f);
    sim->profiles[2].step_height = random_length(scene, 0, 0.7f);
    sim->profiles[3].mask = 1;
}

/* In a flat scene, many surfaces share a few heights, so that they are either flush, a climbable step apart,
 * or too far apart to climb. */
static float random_platform_height(struct mixed_scene *scene) {
    static const float heights_m[] = {0, 0, 0.25f, 0.75f};
    return heights_m[random_below(&scene->random, 4)] * (float)scene->metre;
}

static void make_slab(struct mixed_scene *scene, jostle_obstacle *primitive) {
    primitive->shape = JOSTLE_SHAPE_BOX;
    primitive->rotation[0] = primitive->rotation[scene->north] = 0;
    primitive->half_extents[0] = random_length(scene, 0.5f, 3);
    primitive->half_extents[scene->north] = random_length(scene, 0.5f, 3);
    primitive->position[scene->up] =
        scene->centre[scene->up] + random_platform_height(scene) - primitive->half_extents[scene->up];
}

static void add_primitive(struct mixed_scene *scene, jostle_obstacle *primitive, uint32_t id, bool moving) {
    *primitive = (jostle_obstacle){.id = id, .shape = JOSTLE_SHAPE_SPHERE + random_below(&scene->random, 3)};
    primitive->layer = one_in(scene, 5) ? 2 : 0;
    random_position(scene, -0.5f, 3, primitive->position);
    const uint32_t rotation_kind = random_below(&scene->random, 4);
    if (rotation_kind > 0) primitive->rotation[3] = random_float(scene, -1, 1);
    for (int axis = 0; axis < 3; axis++) {
        primitive->half_extents[axis] = random_length(scene, 0.01f, one_in(scene, 3) ? 0.2f : 1.6f);
        if (rotation_kind > 1 || (rotation_kind == 1 && axis == scene->up))
            primitive->rotation[axis] = random_float(scene, -1, 1);
        if (moving) primitive->velocity[axis] = random_length(scene, -3, 3) * (axis == scene->up ? 0.3f : 1);
        if (moving && one_in(scene, 2)) primitive->angular_velocity[axis] = random_float(scene, -2, 2);
    }
    if (scene->ground == MIXED_FLAT && one_in(scene, 3)) make_slab(scene, primitive);
    add_part(scene, id, primitive->layer)->obstacle = primitive;
}

static void add_plane(struct mixed_scene *scene, float east, float north, float up, double behind_m) {
    jostle_plane *plane = &scene->planes[scene->geometry.plane_count];
    plane->id = FIRST_PLANE_ID + scene->geometry.plane_count++;
    to_world(scene, -east * behind_m, -north * behind_m, -up * behind_m, plane->position);
    const float tilt = scene->ground == MIXED_FLAT ? 0 : 0.06f;
    plane->normal[0] = east + random_float(scene, -tilt, tilt);
    plane->normal[scene->north] = north + random_float(scene, -tilt, tilt);
    plane->normal[scene->up] = up + random_float(scene, -tilt, tilt);
    add_part(scene, plane->id, 0)->plane = plane;
}

static void add_heightfield_triangle(struct mixed_scene *scene, const jostle_heightfield *field,
                                     const uint32_t samples[3]) {
    struct oracle_part *part = add_part(scene, field->id, 0);
    part->in_heightfield = true;
    for (int i = 0; i < 3; i++) {
        const uint32_t column = samples[i] % field->columns, row = samples[i] / field->columns;
        memcpy(part->corners[i], field->position, sizeof field->position);
        part->corners[i][0] += (double)field->spacing[0] * column;
        part->corners[i][scene->north] += (double)field->spacing[1] * row;
        part->corners[i][scene->up] += field->heights[samples[i]];
    }
}

/* Adds a heightfield for the `side` by `side` samples of the terrain that start at the given column and
 * row. */
static void add_heightfield(struct mixed_scene *scene, const float *terrain, uint32_t column, uint32_t row,
                            uint32_t side) {
    const uint32_t index = scene->geometry.heightfield_count++;
    const float spacing = SPACING_M * (float)scene->metre;
    jostle_heightfield *field = &scene->heightfields[index];
    *field = (jostle_heightfield){.spacing = {spacing, spacing},
                                  .columns = side,
                                  .rows = side,
                                  .heights = scene->heights[index],
                                  .holes = scene->ground == MIXED_HOLED ? scene->holes : NULL,
                                  .id = FIRST_HEIGHTFIELD_ID + index};
    to_world(scene, -12, -12, 0, field->position);
    field->position[0] += (double)spacing * column;
    field->position[scene->north] += (double)spacing * row;
    for (uint32_t i = 0; i < side * side; i++)
        scene->heights[index][i] = terrain[(row + i / side) * MIXED_SAMPLES + column + i % side];
    for (uint32_t cell = 0; cell < (side - 1) * (side - 1); cell++) {
        if (field->holes && (scene->holes[cell] = one_in(scene, 6))) continue;
        const uint32_t first = cell + cell / (side - 1), last = first + side + 1;
        add_heightfield_triangle(scene, field, (uint32_t[]){first, first + 1, last});
        add_heightfield_triangle(scene, field, (uint32_t[]){first, last - 1, last});
    }
}

static void add_ground(struct mixed_scene *scene) {
    const bool has_only_plane = scene->ground == MIXED_PLANE || scene->ground == MIXED_FLAT;
    if (has_only_plane) add_plane(scene, 0, 0, 1, 0);
    if (scene->ground == MIXED_HOLED) add_plane(scene, 0, 0, 1, 4);
    if (has_only_plane) return;

    float terrain[MIXED_SAMPLES * MIXED_SAMPLES];
    for (uint32_t i = 0; i < MIXED_SAMPLES * MIXED_SAMPLES; i++)
        terrain[i] =
            random_length(scene, -0.4f, scene->ground != MIXED_GENTLE && one_in(scene, 8) ? 4.0f : 0.2f);
    const uint32_t tiles = scene->ground == MIXED_TILED ? 2 : 1, cells = (MIXED_SAMPLES - 1) / tiles;
    for (uint32_t tile = 0; tile < tiles * tiles; tile++)
        add_heightfield(scene, terrain, tile % 2 * cells, tile / 2 * cells, cells + 1);
}

/* Adds a mesh of unconnected triangles. The first is the partition. */
static void add_mesh(struct mixed_scene *scene) {
    static const float partition_m[3][3] = {{-7, -150, -60}, {2, 150, -60}, {7, 0, 150}};
    jostle_mesh *mesh = &scene->meshes[scene->geometry.mesh_count++];
    *mesh = (jostle_mesh){.vertices = scene->vertices,
                          .indices = scene->indices,
                          .vertex_count = 3 * MIXED_TRIANGLES,
                          .triangle_count = MIXED_TRIANGLES,
                          .id = FIRST_MESH_ID};
    to_world(scene, 0, 0, 0, mesh->position);
    scene->partition = &scene->parts[scene->part_count];
    for (uint32_t triangle = 0; triangle < MIXED_TRIANGLES; triangle++) {
        struct oracle_part *part = add_part(scene, mesh->id, 0);
        const float rise_m = one_in(scene, 2) ? 0.4f : 2;
        const float platform_height =
            scene->ground == MIXED_FLAT && triangle % 2 ? random_platform_height(scene) : -1;
        double anchor[3];
        random_position(scene, 0, 3, anchor);
        for (uint32_t i = 0; i < 9; i++) {
            const int axis = i % 3 == 0 ? 0 : i % 3 == 1 ? scene->north : scene->up;
            const float size_m = axis == scene->up ? rise_m : 2;
            float *vertex = &scene->vertices[9 * triangle + i / 3 * 3 + (uint32_t)axis];
            *vertex = (float)(anchor[axis] - mesh->position[axis]) + random_length(scene, -size_m, size_m);
            if (platform_height >= 0 && axis == scene->up) *vertex = platform_height;
            if (triangle == 0) *vertex = partition_m[i / 3][i % 3] * (float)scene->metre;
            part->corners[i / 3][axis] = mesh->position[axis] + *vertex;
            scene->indices[3 * triangle + i / 3] = 3 * triangle + i / 3;
        }
    }
}

static void add_distant_copies(struct mixed_scene *scene) {
    struct sim *sim = scene->sim;
    jostle_geometry *geometry = &scene->geometry;
    for (uint32_t i = 0; i < MIXED_PRIMITIVES; i++) {
        jostle_obstacle *in_frame = &sim->obstacles[sim->obstacle_count++];
        *in_frame = sim->obstacles[i];
        in_frame->position[i % 3] += DISTANT_M * scene->metre;
        scene->primitives[geometry->obstacle_count] = scene->primitives[i];
        scene->primitives[geometry->obstacle_count++].position[i % 3] -= DISTANT_M * scene->metre;
    }
    scene->meshes[geometry->mesh_count] = scene->meshes[0];
    scene->meshes[geometry->mesh_count++].position[0] += DISTANT_M * scene->metre;
    if (geometry->heightfield_count == 0) return;
    scene->heightfields[geometry->heightfield_count] = scene->heightfields[0];
    scene->heightfields[geometry->heightfield_count++].position[0] -= DISTANT_M * scene->metre;
}

static void add_agent(struct mixed_scene *scene) {
    const uint32_t index = sim_add(scene->sim, 0, 0, 0);
    jostle_agent *agent = &scene->sim->agents[index];
    random_position(scene, 0.2f, 3, agent->position);
    if (scene->ground == MIXED_FLAT)
        agent->position[scene->up] = scene->centre[scene->up] + random_platform_height(scene);
    agent->radius = one_in(scene, 3) ? random_length(scene, 0.08f, 1) : random_length(scene, 0.3f, 0.45f);
    agent->height = one_in(scene, 3) ? random_length(scene, 0, 3) : random_length(scene, 1.6f, 2);
    if (one_in(scene, 5)) agent->mass = random_float(scene, 5, 2000);
    if (one_in(scene, 5)) agent->flags = JOSTLE_AGENT_FLYING;
    if (one_in(scene, 2)) agent->profile = (uint16_t)random_below(&scene->random, PROFILE_COUNT);
    scene->sim->handoffs[index].max_acceleration = random_length(scene, 5, one_in(scene, 5) ? 500 : 30);
}

struct mixed_scene *mixed_scene_new(struct mixed_scene_options options) {
    struct mixed_scene *scene = calloc(1, sizeof *scene);
    if (!scene) abort();
    struct sim *sim = scene->sim = sim_new(options.agent_count);
    sim_reserve(sim, (struct record_counts){.obstacles = 2 * MIXED_PRIMITIVES, .events = 4096});
    scene->random = mix64(options.seed);
    scene->geometry = (jostle_geometry){.obstacle_count = MIXED_PRIMITIVES,
                                        .obstacles = scene->primitives,
                                        .planes = scene->planes,
                                        .heightfields = scene->heightfields,
                                        .meshes = scene->meshes};
    set_up_world(scene, options.seed);
    for (uint32_t i = 0; i < MIXED_PRIMITIVES; i++) {
        add_primitive(scene, &sim->obstacles[sim->obstacle_count++], 1 + i, options.moving && i % 2);
        add_primitive(scene, &scene->primitives[i], 1 + MIXED_PRIMITIVES + i, false);
    }
    add_plane(scene, 1, 0, 0, HALF_SIDE_M);
    add_plane(scene, -1, 0, 0, HALF_SIDE_M);
    add_plane(scene, 0, 1, 0, HALF_SIDE_M);
    add_plane(scene, 0, -1, 0, HALF_SIDE_M);
    add_plane(scene, 0, 0, -1, 9);
    add_ground(scene);
    add_mesh(scene);
    if (options.distant) add_distant_copies(scene);
    sim_set_level(sim, scene->geometry);
    for (uint32_t i = 0; i < options.agent_count; i++) add_agent(scene);
    return scene;
}

void mixed_scene_free(struct mixed_scene *scene) {
    sim_free_with_level(scene->sim);
    free(scene);
}

void mixed_scene_perturb(const struct mixed_scene *scene, struct sim *sim, uint32_t frame) {
    for (uint32_t i = 0; i < sim->count; i++) {
        const jostle_agent *agent = &sim->agents[i];
        uint64_t random = mix64(scene->random + mix64(agent->id) + frame);
        const bool changes_course = frame == 0 || random_below(&random, 40) == 0,
                   gets_impulse = random_below(&random, 60) == 0;
        const float speed = (agent->id % 8 == 0 ? 25.0f : 5.0f) * (float)scene->metre;
        const float impulse_size = (agent->id % 4 == 1 ? 60.0f : 8.0f) * (float)scene->metre * agent->mass;
        for (int axis = 0; axis < 3; axis++) {
            if (changes_course)
                sim->handoffs[i].desired_velocity[axis] = random_between(&random, -speed, speed);
            if (gets_impulse)
                sim->handoffs[i].impulse[axis] = random_between(&random, -impulse_size, impulse_size);
        }
    }
}
