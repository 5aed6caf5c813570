/* A level with every kind of element, a frame with every kind of record, and the solver alone to compare the
 * daemon with. */
#pragma once
#include "daemon/engine/physics/solver.h"
#include "tests/support/game.h"

enum { STAGE_DEGENERATE_COUNT = 1 };

/* Bumpy ground under a game's crowd, a wall, a pillar, and a deck of side * side squares to one side. */
struct stage {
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

struct stage *stage_make(uint32_t side, uint64_t seed);
void stage_free(struct stage *stage);

/* Makes a stage, creates its level and frees it again. */
jostle_status stage_create(jostle_world *world, uint32_t side, uint64_t seed, jostle_level **level);

enum { BUSY_PUSH_COUNT = 3 };

struct busy_frame {
    const jostle_frame *frame;
    jostle_push pushes[BUSY_PUSH_COUNT];
    jostle_blast blast;
};

/* Begins a frame with the crowd, a moving obstacle, pushes, a blast, queries, and a profile that wants
 * events.
 */
struct busy_frame fill_busy_frame(const struct game *game, const jostle_level *level);

/* Requires all that the solver alone gives for the frame. The stage may be NULL. */
void assert_as_solver_gives(const struct game *game, const struct stage *stage, const struct busy_frame *busy,
                            const jostle_output *output);

/* Submits a busy frame, waits, compares and applies. */
const jostle_output *play_busy_frame(struct game *game, const struct stage *stage, const jostle_level *level);
