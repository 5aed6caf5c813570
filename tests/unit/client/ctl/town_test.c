/* The town of the benchmark scene siege matches tests/bench/README.md, and its agents start clear of it. */
#include <math.h>
#include <stdlib.h>

#include "client/ctl/bench/scene.h"
#include "shm/validate/records.h"
#include "tests/support/test.h"

enum { CROWD = 100000, MAP_CELLS_PER_M = 4, MAP_SIDE = TOWN_SAMPLES * MAP_CELLS_PER_M };

static jostle_agent agents[SIEGE_MAX_AGENTS];
static jostle_obstacle obstacles[TOWN_OBSTACLES];

static void the_town_has_its_stated_parts(void **state) {
    const jostle_geometry *town = *state;
    assert_int_equal(town->meshes[0].triangle_count, 200000);
    assert_int_equal(town->heightfields[0].columns * town->heightfields[0].rows, 1024 * 1024);

    uint32_t shapes[JOSTLE_SHAPE_CYLINDER + 1] = {0}, tilted = 0, moving = 0;
    town_place_obstacles(obstacles, 0);
    for (uint32_t i = 0; i < TOWN_OBSTACLES; i++) {
        struct error error;
        assert_true(check_obstacle(&obstacles[i], i, 1.0f, JOSTLE_UP_Z, SCENE_DT_S, &error));
        shapes[obstacles[i].shape]++;
        tilted += obstacles[i].rotation[0] != 0.0f;
        moving += obstacles[i].velocity[1] != 0.0f;
    }
    for (int shape = JOSTLE_SHAPE_SPHERE; shape <= JOSTLE_SHAPE_CYLINDER; shape++)
        assert_in_range(shapes[shape], 251, TOWN_OBSTACLES);
    assert_in_range(tilted, 550, 750);
    assert_int_equal(moving, 50);
}

static void each_obstacle_moves_by_its_velocity(void **state) {
    (void)state;
    static jostle_obstacle next[TOWN_OBSTACLES];
    for (uint32_t frame = 0; frame < 2000; frame += 109) {
        town_place_obstacles(obstacles, frame);
        town_place_obstacles(next, frame + 1);
        for (uint32_t i = 0; i < 3 * TOWN_OBSTACLES; i++) {
            const double moved = next[i / 3].position[i % 3] - obstacles[i / 3].position[i % 3];
            assert_real_in_range(moved - obstacles[i / 3].velocity[i % 3] * SCENE_DT_S, -1e-6, 1e-6);
        }
    }
}

/* Interpolates bilinearly. The samples are 1 m apart. */
static double height_under(const jostle_heightfield *terrain, double x, double y) {
    x -= terrain->position[0];
    y -= terrain->position[1];
    assert_real_in_range(x, 1, TOWN_SAMPLES - 2);
    assert_real_in_range(y, 1, TOWN_SAMPLES - 2);
    const float *near = terrain->heights + (size_t)y * TOWN_SAMPLES + (size_t)x, *far = near + TOWN_SAMPLES;
    const double across = x - floor(x), along = y - floor(y);
    return (near[0] * (1.0 - across) + near[1] * across) * (1.0 - along) +
           (far[0] * (1.0 - across) + far[1] * across) * along;
}

static void the_largest_crowd_stands_on_the_terrain(void **state) {
    const jostle_geometry *town = *state;
    scene_place(SCENE_SIEGE, agents, SIEGE_MAX_AGENTS);
    for (uint32_t i = 0; i < SIEGE_MAX_AGENTS; i++) {
        const double *feet = agents[i].position;
        const double gap = feet[2] - height_under(town->heightfields, feet[0], feet[1]);
        assert_real_in_range(gap, 1e-9, 0.06);
    }
}

static size_t map_cell(double coordinate) {
    return (size_t)((coordinate + TOWN_SAMPLES / 2.0) * MAP_CELLS_PER_M);
}

/* Marks the cells, a quarter of a metre wide, that the mesh's edges pass over. */
static uint8_t *rasterise_walls(const jostle_mesh *mesh) {
    uint8_t *map = calloc(MAP_SIDE, MAP_SIDE);
    assert_non_null(map);
    for (uint32_t i = 0; i < 3 * mesh->triangle_count; i++) {
        const float *a = mesh->vertices + 3 * mesh->indices[i];
        const float *b = mesh->vertices + 3 * mesh->indices[i % 3 == 2 ? i - 2 : i + 1];
        for (int step = 0; step < 12; step++) {
            const double x = a[0] + (b[0] - a[0]) * (step / 12.0), y = a[1] + (b[1] - a[1]) * (step / 12.0);
            map[map_cell(y) * MAP_SIDE + map_cell(x)] = 1;
        }
    }
    return map;
}

static bool has_wall_within(const uint8_t *map, const double position[3], size_t cells) {
    for (size_t y = map_cell(position[1]) - cells; y <= map_cell(position[1]) + cells; y++)
        if (memchr(map + y * MAP_SIDE + map_cell(position[0]) - cells, 1, 2 * cells + 1)) return true;
    return false;
}

static void agents_start_near_the_houses_without_touching_them(void **state) {
    const jostle_geometry *town = *state;
    uint8_t *map = rasterise_walls(town->meshes);
    scene_place(SCENE_SIEGE, agents, CROWD);
    uint32_t near_wall_count = 0;
    for (uint32_t i = 0; i < CROWD; i++) {
        assert_false(has_wall_within(map, agents[i].position, 1));
        near_wall_count += has_wall_within(map, agents[i].position, 5 * MAP_CELLS_PER_M);
    }
    assert_in_range(near_wall_count, CROWD * 3 / 4 + 1, CROWD);
    free(map);
}

static int build_town(void **state) { return (*state = town_build()) ? 0 : -1; }

static int free_town(void **state) {
    free(*state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_town_has_its_stated_parts),
        cmocka_unit_test(each_obstacle_moves_by_its_velocity),
        cmocka_unit_test(the_largest_crowd_stands_on_the_terrain),
        cmocka_unit_test(agents_start_near_the_houses_without_touching_them),
    };
    return cmocka_run_group_tests(tests, build_town, free_town);
}
