/* One real world, with games that write straight into its rings. Every frame that comes out is checked. */
#pragma once
#include "daemon/level/level_cache.h"
#include "daemon/world/world.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/target.h"
#include "tests/support/peer.h"

enum { RIG_MEMBERS = 3, RIG_AGENTS = 200 };

struct rig_setup {
    struct world_settings settings;
    uint8_t isa, is_named, has_timeout;
    uint8_t flips_diagonals; /* of the level, if the input has none of its own */
};

struct rig_game {
    struct member *member; /* NULL while it is not in the world */
    struct peer peer;      /* has no socket */
    struct holdings holdings;
    uint64_t submitted, checked;
};

struct rig_outcome {
    uint64_t digest; /* of every output */
    uint32_t solved_count, refused_count;
};

struct rig {
    struct janitor janitor;
    struct shelf shelf;
    struct loop *loop;
    struct world *world;
    bool is_named;
    struct shared_level *level;
    struct rig_game games[RIG_MEMBERS];
    struct rig_outcome outcome;
};

typedef void rig_play(struct rig *rig, struct input input);

/* Plays with scalar code and again with the setup's instruction set, and requires the same outputs. The blob
 * becomes every game's level SCRIPT_LEVEL_ID, unless it is refused. True if frames were solved and none was
 * refused. */
bool rig_run(const struct rig_setup *setup, struct input blob, rig_play *play, struct input input);

/* Each does nothing where it makes no sense. */
void rig_join(struct rig *rig, struct rig_game *game, uint32_t wanted_members);
void rig_leave(struct rig *rig, struct rig_game *game);
void rig_submit(struct rig_game *game, const struct script_frame *frame);

/* Returns once the world has solved all that it can. */
void rig_wake(struct rig *rig);
