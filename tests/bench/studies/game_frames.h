/* The studies of the frames that games really have: camps, a battle and a march (game), and swarm with one
 * ordinary setting at a time (settings). */
#pragma once
#include "tests/bench/interleaved.h"

enum game_run {
    GAME_SWARM,
    GAME_BATTLE,
    GAME_BATTLE_SIGHT,
    GAME_CAMP,
    GAME_TOWN_CAMP,
    GAME_PATROL,
    GAME_MARCH,
    GAME_RUN_COUNT
};

enum settings_run {
    SETTINGS_SWARM,
    SETTINGS_ALLIES,
    SETTINGS_FRICTION,
    SETTINGS_EVENTS,
    SETTINGS_QUERIES,
    SETTINGS_HEIGHTS,
    SETTINGS_UNORDERED,
    SETTINGS_Y_UP,
    SETTINGS_RUN_COUNT
};

/* All zero if neither study ran. */
struct game_frames_study {
    bool is_standard; /* ran with the default agents, frames and solver settings */
    bool ran_game, ran_settings;
    struct timed_run game[GAME_RUN_COUNT], settings[SETTINGS_RUN_COUNT];
};

/* Runs and prints whichever of the two studies the plan includes. */
bool game_frames_study_run(const struct plan *plan, struct game_frames_study *study, struct error *error);

/* Those of the study game come first. */
enum game_frames_target {
    TARGET_CAMP_BOX2D,
    TARGET_CAMP_TICK,
    TARGET_CAMP,
    TARGET_TOWN_CAMP,
    TARGET_BATTLE,
    TARGET_BATTLE_TAIL,
    TARGET_BATTLE_SIGHT,
    TARGET_MARCH,
    TARGET_ALLIES,
    TARGET_FRICTION,
    TARGET_EVENTS,
    TARGET_QUERIES,
    GAME_FRAMES_TARGET_COUNT
};
extern const char *const game_frames_target_descriptions[GAME_FRAMES_TARGET_COUNT];
struct judgement game_frames_target_judge(enum game_frames_target target,
                                          const struct game_frames_study *study);
