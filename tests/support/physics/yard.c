#include "tests/support/physics/yard.h"

#include <stdlib.h>
#include <string.h>

#include "shm/base/mix.h"

#define HALF_SIDE_M 10.0f
#define SPACING_M 1.5f
#define DISTANT_M 300.0

enum { PROFILE_COUNT = 4, FIRST_PLANE_ID = 100, FIRST_FIELD_ID = 200, FIRST_MESH_ID = 300 };

/* Each draw is a statement of its own, because C leaves the order of a list of initialisers open. */
static float between(struct yard *yard, float min, float max) {
    return random_between(&yard->random, min, max);
}

static bool one_in(struct yard *yard, uint32_t count) { return random_below(&yard->random, count) == 0; }
static float length(struct yard *yard, float min_m, float max_m) {
    return between(yard, min_m, max_m) * (float)yard->metre;
}

static void place(const struct yard *yard, double east_m, double north_m, double up_m, double out[3]) {
    out[0] = yard->centre[0] + east_m * yard->metre;
    out[yard->north] = yard->centre[yard->north] + north_m * yard->metre;
    out[yard->up] = yard->centre[yard->up] + up_m * yard->metre;
}

static void place_anywhere(struct yard *yard, float lowest_m, float highest_m, double out[3]) {
    const float east = between(yard, 1 - HALF_SIDE_M, HALF_SIDE_M - 1);
    const float north = between(yard, 1 - HALF_SIDE_M, HALF_SIDE_M - 1);
    place(yard, east, north, between(yard, lowest_m, highest_m), out);
}

static struct landscape_part *add_part(struct yard *yard, uint32_t id, uint32_t layer) {
    struct landscape_part *part = &yard->parts[yard->part_count++];
    *part = (struct landscape_part){.id = id, .layer = layer ? layer : 1, .up = yard->up};
    return part;
}

static void set_up_world(struct yard *yard, uint64_t seed) {
    static const float metres[] = {1, 100, 3.28084f, 0.01f};
    struct sim *sim = yard->sim;
    struct world_settings *settings = &sim->setup.settings;
    yard->ground = (enum yard_ground)(seed % YARD_GROUNDS);
    yard->metre = settings->units_per_metre = metres[seed % 4];
    settings->gravity *= settings->units_per_metre;
    settings->up_axis = one_in(yard, 2) ? JOSTLE_UP_Y : JOSTLE_UP_Z;
    if (one_in(yard, 3)) settings->substeps = 1 + random_below(&yard->random, 6);
    if (one_in(yard, 3)) sim->dt = 1.0f / 30;
    yard->up = settings->up_axis == JOSTLE_UP_Y ? 1 : 2;
    yard->north = 3 - yard->up;
    for (int axis = 0; axis < 3; axis++)
        if (one_in(yard, 2)) yard->centre[axis] = length(yard, -9e5f, 9e5f);

    sim->profile_count = PROFILE_COUNT;
    for (uint32_t i = 0; i < PROFILE_COUNT; i++)
        sim->profiles[i] = jostle_default_profile((float)yard->metre);
    sim->profiles[1].restitution = between(yard, 0, 1);
    sim->profiles[1].friction = between(yard, 0, 1);
    sim->profiles[2].max_slope = between(yard, 0.3f, 1.2f);
    sim->profiles[2].step_height = length(yard, 0, 0.7f);
    sim->profiles[3].mask = 1;
}

/* In a flat yard, many things lie at one of a few heights: flush with each other, or a step or a ledge apart.
 */
static float deck_height(struct yard *yard) {
    static const float decks_m[] = {0, 0, 0.25f, 0.75f};
    return decks_m[random_below(&yard->random, 4)] * (float)yard->metre;
}

static void make_slab(struct yard *yard, jostle_obstacle *solid) {
    solid->shape = JOSTLE_SHAPE_BOX;
    solid->rotation[0] = solid->rotation[yard->north] = 0;
    solid->half_extents[0] = length(yard, 0.5f, 3);
    solid->half_extents[yard->north] = length(yard, 0.5f, 3);
    solid->position[yard->up] = yard->centre[yard->up] + deck_height(yard) - solid->half_extents[yard->up];
}

static void add_solid(struct yard *yard, jostle_obstacle *solid, uint32_t id, bool moving) {
    *solid = (jostle_obstacle){.id = id, .shape = JOSTLE_SHAPE_SPHERE + random_below(&yard->random, 3)};
    solid->layer = one_in(yard, 5) ? 2 : 0;
    place_anywhere(yard, -0.5f, 3, solid->position);
    const uint32_t turn = random_below(&yard->random, 4);
    if (turn > 0) solid->rotation[3] = between(yard, -1, 1);
    for (int axis = 0; axis < 3; axis++) {
        solid->half_extents[axis] = length(yard, 0.01f, one_in(yard, 3) ? 0.2f : 1.6f);
        if (turn > 1 || (turn == 1 && axis == yard->up)) solid->rotation[axis] = between(yard, -1, 1);
        if (moving) solid->velocity[axis] = length(yard, -3, 3) * (axis == yard->up ? 0.3f : 1);
        if (moving && one_in(yard, 2)) solid->angular_velocity[axis] = between(yard, -2, 2);
    }
    if (yard->ground == YARD_FLAT && one_in(yard, 3)) make_slab(yard, solid);
    add_part(yard, id, solid->layer)->obstacle = solid;
}

static void add_plane(struct yard *yard, float east, float north, float up, double behind_m) {
    jostle_plane *plane = &yard->planes[yard->geometry.plane_count];
    plane->id = FIRST_PLANE_ID + yard->geometry.plane_count++;
    place(yard, -east * behind_m, -north * behind_m, -up * behind_m, plane->position);
    const float tilt = yard->ground == YARD_FLAT ? 0 : 0.06f;
    plane->normal[0] = east + between(yard, -tilt, tilt);
    plane->normal[yard->north] = north + between(yard, -tilt, tilt);
    plane->normal[yard->up] = up + between(yard, -tilt, tilt);
    add_part(yard, plane->id, 0)->plane = plane;
}

static void add_field_triangle(struct yard *yard, const jostle_heightfield *field,
                               const uint32_t samples[3]) {
    struct landscape_part *part = add_part(yard, field->id, 0);
    part->of_field = true;
    for (int i = 0; i < 3; i++) {
        const uint32_t column = samples[i] % field->columns, row = samples[i] / field->columns;
        memcpy(part->corners[i], field->position, sizeof field->position);
        part->corners[i][0] += (double)field->spacing[0] * column;
        part->corners[i][yard->north] += (double)field->spacing[1] * row;
        part->corners[i][yard->up] += field->heights[samples[i]];
    }
}

/* A square of the terrain, from the given column and row. */
static void add_field(struct yard *yard, const float *terrain, uint32_t column, uint32_t row, uint32_t side) {
    const uint32_t index = yard->geometry.heightfield_count++;
    const float spacing = SPACING_M * (float)yard->metre;
    jostle_heightfield *field = &yard->fields[index];
    *field = (jostle_heightfield){.spacing = {spacing, spacing},
                                  .columns = side,
                                  .rows = side,
                                  .heights = yard->heights[index],
                                  .holes = yard->ground == YARD_HOLED ? yard->holes : NULL,
                                  .id = FIRST_FIELD_ID + index};
    place(yard, -12, -12, 0, field->position);
    field->position[0] += (double)spacing * column;
    field->position[yard->north] += (double)spacing * row;
    for (uint32_t i = 0; i < side * side; i++)
        yard->heights[index][i] = terrain[(row + i / side) * YARD_SAMPLES + column + i % side];
    for (uint32_t cell = 0; cell < (side - 1) * (side - 1); cell++) {
        if (field->holes && (yard->holes[cell] = one_in(yard, 6))) continue;
        const uint32_t first = cell + cell / (side - 1), last = first + side + 1;
        add_field_triangle(yard, field, (uint32_t[]){first, first + 1, last});
        add_field_triangle(yard, field, (uint32_t[]){first, last - 1, last});
    }
}

static void add_ground(struct yard *yard) {
    const bool has_only_plane = yard->ground == YARD_PLANE || yard->ground == YARD_FLAT;
    if (has_only_plane) add_plane(yard, 0, 0, 1, 0);
    if (yard->ground == YARD_HOLED) add_plane(yard, 0, 0, 1, 4);
    if (has_only_plane) return;

    float terrain[YARD_SAMPLES * YARD_SAMPLES];
    for (uint32_t i = 0; i < YARD_SAMPLES * YARD_SAMPLES; i++)
        terrain[i] = length(yard, -0.4f, yard->ground != YARD_GENTLE && one_in(yard, 8) ? 4.0f : 0.2f);
    const uint32_t tiles = yard->ground == YARD_TILED ? 2 : 1, cells = (YARD_SAMPLES - 1) / tiles;
    for (uint32_t tile = 0; tile < tiles * tiles; tile++)
        add_field(yard, terrain, tile % 2 * cells, tile / 2 * cells, cells + 1);
}

/* Loose triangles, of which the first is the partition. */
static void add_mesh(struct yard *yard) {
    static const float partition_m[3][3] = {{-7, -150, -60}, {2, 150, -60}, {7, 0, 150}};
    jostle_mesh *mesh = &yard->meshes[yard->geometry.mesh_count++];
    *mesh = (jostle_mesh){.vertices = yard->vertices,
                          .indices = yard->indices,
                          .vertex_count = 3 * YARD_TRIANGLES,
                          .triangle_count = YARD_TRIANGLES,
                          .id = FIRST_MESH_ID};
    place(yard, 0, 0, 0, mesh->position);
    yard->partition = &yard->parts[yard->part_count];
    for (uint32_t triangle = 0; triangle < YARD_TRIANGLES; triangle++) {
        struct landscape_part *part = add_part(yard, mesh->id, 0);
        const float rise_m = one_in(yard, 2) ? 0.4f : 2;
        const float deck = yard->ground == YARD_FLAT && triangle % 2 ? deck_height(yard) : -1;
        double spot[3];
        place_anywhere(yard, 0, 3, spot);
        for (uint32_t i = 0; i < 9; i++) {
            const int axis = i % 3 == 0 ? 0 : i % 3 == 1 ? yard->north : yard->up;
            const float size_m = axis == yard->up ? rise_m : 2;
            float *vertex = &yard->vertices[9 * triangle + i / 3 * 3 + (uint32_t)axis];
            *vertex = (float)(spot[axis] - mesh->position[axis]) + length(yard, -size_m, size_m);
            if (deck >= 0 && axis == yard->up) *vertex = deck;
            if (triangle == 0) *vertex = partition_m[i / 3][i % 3] * (float)yard->metre;
            part->corners[i / 3][axis] = mesh->position[axis] + *vertex;
            yard->indices[3 * triangle + i / 3] = 3 * triangle + i / 3;
        }
    }
}

static void add_distant_copies(struct yard *yard) {
    struct sim *sim = yard->sim;
    jostle_geometry *geometry = &yard->geometry;
    for (uint32_t i = 0; i < YARD_SOLIDS; i++) {
        jostle_obstacle *in_frame = &sim->obstacles[sim->obstacle_count++];
        *in_frame = sim->obstacles[i];
        in_frame->position[i % 3] += DISTANT_M * yard->metre;
        yard->solids[geometry->obstacle_count] = yard->solids[i];
        yard->solids[geometry->obstacle_count++].position[i % 3] -= DISTANT_M * yard->metre;
    }
    yard->meshes[geometry->mesh_count] = yard->meshes[0];
    yard->meshes[geometry->mesh_count++].position[0] += DISTANT_M * yard->metre;
    if (geometry->heightfield_count == 0) return;
    yard->fields[geometry->heightfield_count] = yard->fields[0];
    yard->fields[geometry->heightfield_count++].position[0] -= DISTANT_M * yard->metre;
}

static void add_agent(struct yard *yard) {
    const uint32_t index = sim_add(yard->sim, 0, 0, 0);
    jostle_agent *agent = &yard->sim->agents[index];
    place_anywhere(yard, 0.2f, 3, agent->position);
    if (yard->ground == YARD_FLAT) agent->position[yard->up] = yard->centre[yard->up] + deck_height(yard);
    agent->radius = one_in(yard, 3) ? length(yard, 0.08f, 1) : length(yard, 0.3f, 0.45f);
    agent->height = one_in(yard, 3) ? length(yard, 0, 3) : length(yard, 1.6f, 2);
    if (one_in(yard, 5)) agent->mass = between(yard, 5, 2000);
    if (one_in(yard, 5)) agent->flags = JOSTLE_AGENT_FLYING;
    if (one_in(yard, 2)) agent->profile = (uint16_t)random_below(&yard->random, PROFILE_COUNT);
    yard->sim->handoffs[index].max_acceleration = length(yard, 5, one_in(yard, 5) ? 500 : 30);
}

struct yard *yard_new(struct yard_options options) {
    struct yard *yard = calloc(1, sizeof *yard);
    if (!yard) abort();
    struct sim *sim = yard->sim = sim_new(options.agent_count);
    sim_make_room(sim, (struct solver_extras){.obstacles = 2 * YARD_SOLIDS, .events = 4096});
    yard->random = mix64(options.seed);
    yard->geometry = (jostle_geometry){.obstacle_count = YARD_SOLIDS,
                                       .obstacles = yard->solids,
                                       .planes = yard->planes,
                                       .heightfields = yard->fields,
                                       .meshes = yard->meshes};
    set_up_world(yard, options.seed);
    for (uint32_t i = 0; i < YARD_SOLIDS; i++) {
        add_solid(yard, &sim->obstacles[sim->obstacle_count++], 1 + i, options.moving && i % 2);
        add_solid(yard, &yard->solids[i], 1 + YARD_SOLIDS + i, false);
    }
    add_plane(yard, 1, 0, 0, HALF_SIDE_M);
    add_plane(yard, -1, 0, 0, HALF_SIDE_M);
    add_plane(yard, 0, 1, 0, HALF_SIDE_M);
    add_plane(yard, 0, -1, 0, HALF_SIDE_M);
    add_plane(yard, 0, 0, -1, 9);
    add_ground(yard);
    add_mesh(yard);
    if (options.distant) add_distant_copies(yard);
    site_set_level(sim, yard->geometry);
    for (uint32_t i = 0; i < options.agent_count; i++) add_agent(yard);
    return yard;
}

void yard_free(struct yard *yard) {
    site_free(yard->sim);
    free(yard);
}

void yard_stir(const struct yard *yard, struct sim *sim, uint32_t frame) {
    for (uint32_t i = 0; i < sim->count; i++) {
        const jostle_agent *agent = &sim->agents[i];
        uint64_t random = mix64(yard->random + mix64(agent->id) + frame);
        const bool turns = frame == 0 || random_below(&random, 40) == 0,
                   struck = random_below(&random, 60) == 0;
        const float speed = (agent->id % 8 == 0 ? 25.0f : 5.0f) * (float)yard->metre;
        const float blow = (agent->id % 4 == 1 ? 60.0f : 8.0f) * (float)yard->metre * agent->mass;
        for (int axis = 0; axis < 3; axis++) {
            if (turns) sim->handoffs[i].desired_velocity[axis] = random_between(&random, -speed, speed);
            if (struck) sim->handoffs[i].impulse[axis] = random_between(&random, -blow, blow);
        }
    }
}
