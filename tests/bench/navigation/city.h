/* The city study: the frame time of a crowd under orders on a large map, relative to swarm and to
 * DetourCrowd, and the time of the frames in which its routes change. */
#pragma once
#include "tests/bench/navigation/city_scene.h"
#include "tests/bench/targets.h"

/* Each figure is a median: over the timed frames of all rounds, or else over the rounds. */
struct city_figures {
    double median_ms;
    double speed;          /* the mean over the agents, in m/s */
    double routed_percent; /* the agents that have a route to their goal */
    double first_frame_ms;
    double resident_bytes; /* the daemon's */
};

/* The frame in which something changed. The ratios are its time, and that of the slowest frame that follows
 * it, over the usual frame's. */
struct city_event {
    double ms, ratio, later_ratio;
};

/* All zero if the study did not run. */
struct city_study {
    bool ran, has_map, has_detour;
    bool is_standard; /* ran with the default sizes and solver settings */
    struct city_figures large, swarm, small, detour;
    struct city_event buildings[CITY_BUILDINGS], orders[CITY_ORDER_COUNT];
    double final_resident_bytes; /* after those events */
};

bool city_study_run(const struct plan *plan, struct city_study *study, struct error *error);

enum city_target {
    TARGET_CITY_SWARM,
    TARGET_CITY_DETOUR,
    TARGET_CITY_ORDER,
    TARGET_CITY_BUILDING,
    CITY_TARGET_COUNT
};
extern const char *const city_target_descriptions[CITY_TARGET_COUNT];
struct judgement city_target_judge(enum city_target target, const struct city_study *study);
