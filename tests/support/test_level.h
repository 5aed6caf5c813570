/* A level with every kind of geometry and a frame with every kind of record. Tests send them through the
 * daemon, and compare the output with that of the solver run in this process. */
#pragma once
#include "daemon/engine/physics/solver.h"
#include "tests/support/game.h"

/* The number of zero-area triangles in the mesh, which building the level must drop. */
enum { TEST_LEVEL_DEGENERATE_COUNT = 1 };

/* The source geometry: a bumpy heightfield under the crowd, a plane as a wall, a box as a pillar, and a flat
 * mesh of side * side squares as a deck. */
struct test_level {
    jostle_geometry geometry;
    jostle_obstacle pillar;
    jostle_plane wall;
    jostle_heightfield ground;
    jostle_mesh deck;
    float heights[9 * 9];
    uint8_t holes[8 * 8];
    float *vertices;
    uint32_t *indices;
};

struct test_level *test_level_make(uint32_t side, uint64_t seed);
void test_level_free(struct test_level *source);

/* Creates the test level in a world, and frees the source geometry. */
jostle_status test_level_create(jostle_world *world, uint32_t side, uint64_t seed, jostle_level **level);

enum { BUSY_PUSH_COUNT = 3, BUSY_GOAL_COUNT = 4, BUSY_PATH_QUERY = 3 /* its index */ };

struct busy_frame {
    const jostle_frame *frame;
    jostle_push pushes[BUSY_PUSH_COUNT];
    jostle_blast blast;
};

/* Begins a frame with the crowd, a moving obstacle, pushes, a blast, queries, and a profile that enables
 * events. If the game has orders, the frame also has goals, an area, a path query and avoidance. Goal 1
 * moves, two goals have the id 2, and goal 3 is behind the level's wall. A fence comes and goes every few
 * frames. */
struct busy_frame fill_busy_frame(const struct game *game, const jostle_level *level);

/* Requires `output` to equal what the solver gives for the frame in this process, with an empty route cache.
 * `source` may be NULL. */
void assert_matches_solver(const struct game *game, const struct test_level *source,
                           const struct busy_frame *busy, const jostle_output *output);

/* Plays one busy frame, checks it with assert_matches_solver, and applies the results. */
const jostle_output *play_busy_frame(struct game *game, const struct test_level *source,
                                     const jostle_level *level);
