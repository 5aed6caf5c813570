/* Runs one real world without a server. Simulated games write directly into its rings, and every solved frame
 * is checked. */
#pragma once
#include "daemon/level/level_cache.h"
#include "daemon/world/world.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/target.h"
#include "tests/support/peer.h"

enum { RIG_MEMBERS = 3, RIG_AGENTS = 200 };

struct rig_setup {
    struct world_settings settings;
    uint8_t isa, is_shared, has_timeout;
    uint8_t flips_diagonals;  /* of the level, if the input has none of its own */
    uint8_t games_with_goals; /* a bit for each game that has capacity for goals */
};

struct rig_game {
    struct member *member; /* NULL while it is not in the world */
    struct peer peer;      /* has no socket */
    struct client_levels levels;
    uint64_t submitted, checked;
};

struct rig_outcome {
    uint64_t digest; /* of every output */
    uint32_t solved_count, refused_count;
    bool has_goals;     /* in any member's capacity */
    bool is_incomplete; /* a route did not fit in the cache, or took too long */
};

struct rig {
    struct work_queue cleanup_queue;
    struct level_cache level_cache;
    struct loop *loop;
    struct world *world;
    bool is_shared, forgets_routes;
    uint8_t games_with_goals;
    struct held_level *levels[SCRIPT_LEVELS]; /* either may be NULL */
    struct rig_game games[RIG_MEMBERS];
    struct rig_outcome outcome;
};

typedef void rig_play(struct rig *rig, struct input input);

/* Runs the input with scalar code, and again with the setup's instruction set and a route cache that is
 * emptied after every frame. It requires the same outputs. If the blob is valid, it becomes every game's
 * level 1, and a patched version of it is level 2. Returns true if some frames were solved and none was
 * rejected. */
bool rig_run(const struct rig_setup *setup, struct input blob, rig_play *play, struct input input);

/* Each does nothing if the game's state does not allow it, such as leaving before joining. */
void rig_join(struct rig *rig, struct rig_game *game, uint32_t wanted_members);
void rig_leave(struct rig *rig, struct rig_game *game);
void rig_submit(struct rig_game *game, const struct script_frame *frame);
void rig_continue(struct rig_game *game);

/* Returns once the world has solved every frame that is ready. */
void rig_wake(struct rig *rig);
