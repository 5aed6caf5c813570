#include "tests/bench/studies/game_frames.h"

_Static_assert((int)GAME_RUN_COUNT <= (int)MAX_INTERLEAVED_RUNS &&
                   (int)SETTINGS_RUN_COUNT <= (int)MAX_INTERLEAVED_RUNS,
               "each study's runs take turns together");

static bool run_game(const struct plan *plan, struct timed_run runs[GAME_RUN_COUNT], struct error *error) {
    static const enum scene_kind scenes[GAME_RUN_COUNT] = {
        SCENE_SWARM, SCENE_BATTLE, SCENE_BATTLE, SCENE_CAMP, SCENE_TOWN_CAMP, SCENE_PATROL, SCENE_MARCH};
    for (int i = 0; i < GAME_RUN_COUNT; i++)
        runs[i].spec = plan_trial(plan, scenes[i], plan_largest_size(plan));
    runs[GAME_BATTLE_SIGHT].spec.needs_sight = true;
    runs[GAME_CAMP].has_box2d = plan_has_peer(plan, PEER_BOX2D3);
    return interleaved_run(plan, "A game's frames", runs, GAME_RUN_COUNT, error);
}

static bool run_settings(const struct plan *plan, struct timed_run runs[SETTINGS_RUN_COUNT],
                         struct error *error) {
    static const enum scene_kind scenes[SETTINGS_RUN_COUNT] = {SCENE_SWARM,     SCENE_ALLIES, SCENE_FRICTION,
                                                               SCENE_EVENTS,    SCENE_SWARM,  SCENE_HEIGHTS,
                                                               SCENE_UNORDERED, SCENE_Y_UP};
    for (int i = 0; i < SETTINGS_RUN_COUNT; i++)
        runs[i].spec = plan_trial(plan, scenes[i], plan_largest_size(plan));
    runs[SETTINGS_QUERIES].spec.has_queries = true;
    return interleaved_run(plan, "Ordinary settings", runs, SETTINGS_RUN_COUNT, error);
}

bool game_frames_study_run(const struct plan *plan, struct game_frames_study *study, struct error *error) {
    *study = (struct game_frames_study){.is_standard = plan_largest_size(plan) == LARGE_CROWD &&
                                                       plan_is_standard(plan, LARGE_CROWD),
                                        .ran_game = plan->studies[STUDY_GAME],
                                        .ran_settings = plan->studies[STUDY_SETTINGS]};
    return (!study->ran_game || run_game(plan, study->game, error)) &&
           (!study->ran_settings || run_settings(plan, study->settings, error));
}

/* ---- Targets */

const char *const game_frames_target_descriptions[GAME_FRAMES_TARGET_COUNT] = {
    [TARGET_CAMP_BOX2D] =
        "camp 100,000 on two cores: at least 2 times as fast as Box2D v3, with no more overlap",
    [TARGET_CAMP_TICK] =
        "camp 100,000 on two cores: a whole tick is faster than Box2D v3's step and move events",
    [TARGET_CAMP] = "camp 100,000 on two cores: at most 0.2 times the time of swarm",
    [TARGET_TOWN_CAMP] = "town-camp 100,000 on two cores: at most 0.2 times the time of swarm",
    [TARGET_BATTLE] = "battle 100,000 on two cores: at most 4 times the time of swarm",
    [TARGET_BATTLE_TAIL] = "battle 100,000 on two cores: p99 at most 2 times the median",
    [TARGET_BATTLE_SIGHT] =
        "battle 100,000 with lines of sight, on two cores: at most 1.25 times the time without",
    [TARGET_MARCH] = "march 100,000 on two cores: at most 0.6 times the time of swarm",
    [TARGET_ALLIES] = "allies 100,000 on two cores: at most 1.4 times the time of swarm",
    [TARGET_FRICTION] = "friction 100,000 on two cores: at most 1.4 times the time of swarm",
    [TARGET_EVENTS] = "events 100,000 on two cores: at most 1.8 times the time of swarm",
    [TARGET_QUERIES] =
        "swarm 100,000 with a query from each, on two cores: at most 1.8 times the time without",
};

static struct judgement judge_box2d(enum game_frames_target target, const struct timed_run *camp) {
    if (!camp->has_box2d) return make_judgement(VERDICT_NOT_JUDGED, "Box2D v3 did not run");
    if (target == TARGET_CAMP_TICK)
        return make_judgement(verdict_of(camp->outcome.tick_ms < camp->box2d.tick_ms),
                              "%.2f ms against %.2f ms", camp->outcome.tick_ms, camp->box2d.tick_ms);
    return judge_speed_and_overlap(camp->box2d.step_ms / camp->median_ms, 2.0, &camp->outcome.stats.overlap,
                                   &camp->box2d.stats.overlap);
}

static struct judgement judge_tail(const struct timed_run *battle) {
    const double ratio = battle->p99_ms / battle->median_ms;
    return make_judgement(verdict_of(ratio <= 2.0), "%.2f times, %.2f ms against %.2f ms", ratio,
                          battle->p99_ms, battle->median_ms);
}

struct judgement game_frames_target_judge(enum game_frames_target target,
                                          const struct game_frames_study *study) {
    static const struct {
        int run;
        double max_ratio;
    } limits[GAME_FRAMES_TARGET_COUNT] = {
        [TARGET_CAMP] = {GAME_CAMP, 0.2},         [TARGET_TOWN_CAMP] = {GAME_TOWN_CAMP, 0.2},
        [TARGET_BATTLE] = {GAME_BATTLE, 4.0},     [TARGET_MARCH] = {GAME_MARCH, 0.6},
        [TARGET_ALLIES] = {SETTINGS_ALLIES, 1.4}, [TARGET_FRICTION] = {SETTINGS_FRICTION, 1.4},
        [TARGET_EVENTS] = {SETTINGS_EVENTS, 1.8}, [TARGET_QUERIES] = {SETTINGS_QUERIES, 1.8}};
    const bool is_game = target < TARGET_ALLIES;
    const struct timed_run *runs = is_game ? study->game : study->settings;
    if (!(is_game ? study->ran_game : study->ran_settings))
        return not_judged_without_study(is_game ? "game" : "settings");
    if (!study->is_standard) return not_judged_with_other_settings();
    if (runs[0].worker_count != 2) return not_judged_without_two_cores(runs[0].worker_count);
    if (target == TARGET_CAMP_BOX2D || target == TARGET_CAMP_TICK)
        return judge_box2d(target, &runs[GAME_CAMP]);
    if (target == TARGET_BATTLE_TAIL) return judge_tail(&runs[GAME_BATTLE]);
    if (target == TARGET_BATTLE_SIGHT)
        return judge_ratio(&runs[GAME_BATTLE], &runs[GAME_BATTLE_SIGHT], 0.0, 1.25);
    return judge_ratio(&runs[0], &runs[limits[target].run], 0.0, limits[target].max_ratio);
}
