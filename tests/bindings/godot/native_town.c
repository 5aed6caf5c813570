/* Plays the scene of project/town.gd through the C API, as the reference for the extension's hash and speed.
 * It continues each frame from the last, which is the fastest way to use the library.
 * Each line of input is a count of ticks to play. The answer is their time in microseconds, and the hash.
 * Usage: native-town AGENTS */
#include <jostle.h>
#include <stdio.h>
#include <stdlib.h>

#include "shm/base/clock.h"

enum { SIDE = 257, COLUMNS = 125, HOUSE_ROWS = 9, HOUSE_COLUMNS = 5 };

static void check(jostle_status status) {
    if (status == JOSTLE_OK) return;
    (void)fprintf(stderr, "%s\n", jostle_last_error());
    exit(1);
}

static float height_at(int x, int z) {
    return (float)(abs((x + 128) % 32 - 16) + abs((z + 128) % 48 - 24)) / 16;
}

static void add_level(jostle_world *world, jostle_frame *frame, jostle_geometry geometry) {
    jostle_level *level;
    geometry.size = sizeof geometry;
    check(jostle_create_level(world, &geometry, &level));
    frame->levels[frame->level_count++] = level;
}

static void add_terrain(jostle_world *world, jostle_frame *frame) {
    static float heights[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) heights[i] = height_at(i % SIDE - 128, i / SIDE - 128);
    const jostle_heightfield terrain = {{-128, 0, -128}, {1, 1}, SIDE, SIDE, heights, .id = 1, .layer = 1};
    add_level(world, frame,
              (jostle_geometry){
                  .flags = JOSTLE_GEOMETRY_FLIP_DIAGONALS, .heightfield_count = 1, .heightfields = &terrain});
}

/* The hash of an order's memory depends on how the geometry is divided. So this makes a level for each square
 * of 64 m, as the extension does. */
static void add_houses(jostle_world *world, jostle_frame *frame, int square_x, int square_z) {
    jostle_obstacle houses[HOUSE_ROWS * HOUSE_COLUMNS];
    uint32_t count = 0;
    for (int i = 0; i < HOUSE_ROWS * HOUSE_COLUMNS; i++) {
        const int row = i / HOUSE_COLUMNS, column = i % HOUSE_COLUMNS, x = column * 20 - 36,
                  z = row * 20 - 80;
        if ((x + 128) / 64 != square_x || (z + 128) / 64 != square_z) continue;
        houses[count++] =
            (jostle_obstacle){.position = {x, 3, z},
                              .rotation = {0, 0, 0, 1},
                              .half_extents = {4, 4, 4},
                              .id = (uint32_t)i + 2,
                              .shape = (row + column) % 3 ? JOSTLE_SHAPE_BOX : JOSTLE_SHAPE_CYLINDER,
                              .layer = 1};
    }
    if (count > 0) add_level(world, frame, (jostle_geometry){.obstacle_count = count, .obstacles = houses});
}

static void fill_first_frame(jostle_world *world, jostle_frame *frame, uint32_t count) {
    add_terrain(world, frame);
    for (int square = 0; square < 16; square++) add_houses(world, frame, square % 4, square / 4);
    frame->profiles[frame->profile_count++] = jostle_default_profile(1);
    frame->profiles[0].mask = 1;
    frame->profiles[0].flags = JOSTLE_PROFILE_AVOIDS;
    frame->goals[frame->goal_count++] = (jostle_goal){.position = {100, 3, 0}, .id = 1};
    frame->agent_count = count;
    for (uint32_t i = 0; i < count; i++) {
        const int x = -45 - (int)(i / COLUMNS), z = (int)(i % COLUMNS) - 62;
        frame->agents[i] = (jostle_agent){
            .id = i + 1, .position = {x, height_at(x, z), z}, .radius = 0.4f, .height = 1.8f, .mass = 80};
        frame->handoffs[i] = (jostle_handoff){.max_acceleration = 10};
        frame->orders[i] = (jostle_order){.goal = 1, .speed = 3.5f};
    }
}

static const jostle_output *play_tick(jostle_world *world, uint32_t agent_count) {
    const jostle_output *output;
    jostle_frame *frame;
    uint64_t sequence;
    check(jostle_continue_frame(world, &frame));
    if (frame->agent_count == 0) fill_first_frame(world, frame, agent_count);
    check(jostle_submit(world, &sequence));
    check(jostle_wait(world, sequence, -1, &output));
    return output;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    const uint32_t agent_count = (uint32_t)strtoul(argv[1], NULL, 10);
    const jostle_options options = {.size = sizeof options,
                                    .up_axis = JOSTLE_UP_Y,
                                    .gravity = 9.8f,
                                    .flags = JOSTLE_WORLD_NO_FLOOR,
                                    .max_goals = 1};
    jostle_world *world;
    check(jostle_open(&options, &world));
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        const uint64_t start_ns = monotonic_ns();
        uint64_t hash = 0;
        for (uint64_t left = strtoul(line, NULL, 10); left > 0; left--)
            hash = play_tick(world, agent_count)->hash;
        printf("%llu\nhash %lld\n", (unsigned long long)(monotonic_ns() - start_ns) / 1000, (long long)hash);
        (void)fflush(stdout);
    }
    jostle_close(world);
    return 0;
}
