/* One game's crowd, played twice: whole in a private world, and dealt out among the members of a named one.
 */
#pragma once
#include "tests/support/stage.h"

enum { MAX_TROUPE = 4 };

struct player {
    jostle_world *world;
    jostle_level *level;
    jostle_frame *frame; /* begun last */
    uint64_t sequence;   /* submitted last */
    const jostle_output *output;
};

struct troupe {
    struct game game;
    struct player whole; /* of the game's world */
    jostle_options options;
    uint32_t count;
    struct player members[MAX_TROUPE];
    struct place {
        uint32_t member, index;
    } * places; /* of each agent in this frame */
    uint64_t seed;
};

/* The options need no size or name. Every world gets the same level. */
struct troupe troupe_open(uint32_t agent_count, uint32_t member_count, jostle_options options);
void troupe_close(struct troupe *troupe);

void troupe_join(struct troupe *troupe);
void troupe_leave(struct troupe *troupe, uint32_t member);

/* Begins a busy frame in every world, and gives each record to a member at random. */
void troupe_deal(struct troupe *troupe);
void player_submit(struct player *player);

/* Waits for every world at once, so that all get through a restart. Requires of the members' outputs what the
 * whole one has, and applies that. */
void troupe_finish(struct troupe *troupe);

/* Deals and submits. */
void troupe_start(struct troupe *troupe);
void troupe_play(struct troupe *troupe, uint32_t frame_count);
