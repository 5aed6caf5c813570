/* Times the city against swarm and against DetourCrowd, changes its goals and buildings, and judges the
 * targets. */
#include "tests/bench/navigation/city.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/cli/format.h"
#include "shm/base/array.h"
#include "tests/bench/environment.h"
#include "tests/bench/navigation/detour.h"
#include "tests/bench/navigation/turns.h"
#include "tests/bench/samples.h"

#define CITY_MAP "NewYork_0_1024.map"

/* After an event an agent plans again within a second, so work that an event puts off shows within these
 * frames.
 */
enum { FRAMES_AFTER_EVENT = SCENE_FRAMES_PER_S };

/* An event is compared with the frames just before it, because a shared machine's speed drifts. */
enum { FRAMES_BEFORE_EVENT = 15 };

/* A crowd that stood still or had no routes would be cheap, so a time counts only above these. */
#define MIN_SPEED (CITY_SPEED / 2)
#define MIN_ROUTED_PERCENT 95.0

/* The agents' radius is two cells, so that a passage one map cell wide stays open. */
#define NAVMESH_RADIUS_M 0.4f
#define RECAST_CELL_M 0.2f

/* ---- Samples */

struct city_samples {
    struct samples ms, speed, routed_percent, first_frame_ms, resident_bytes;
};

struct event_samples {
    struct samples ms, ratio, later_ratio;
};

struct run {
    const struct plan *plan;
    struct city_scene scene;
    uint32_t large_count, small_count;
    struct city_samples large, swarm, small, detour;
    struct event_samples buildings[CITY_BUILDINGS], orders[CITY_ORDER_COUNT];
    struct samples final_resident_bytes;
    struct detour_report detour_report;
};

static double median_of(struct samples *samples) { return samples_summarise(samples).median; }

static struct city_figures summarise_side(struct city_samples *samples) {
    return (struct city_figures){median_of(&samples->ms), median_of(&samples->speed),
                                 median_of(&samples->routed_percent), median_of(&samples->first_frame_ms),
                                 median_of(&samples->resident_bytes)};
}

static void summarise_events(struct event_samples *samples, struct city_event *events, int count) {
    for (int i = 0; i < count; i++)
        events[i] = (struct city_event){median_of(&samples[i].ms), median_of(&samples[i].ratio),
                                        median_of(&samples[i].later_ratio)};
}

static void summarise(struct run *run, struct city_study *study) {
    study->large = summarise_side(&run->large);
    study->swarm = summarise_side(&run->swarm);
    study->small = summarise_side(&run->small);
    study->detour = summarise_side(&run->detour);
    summarise_events(run->buildings, study->buildings, CITY_BUILDINGS);
    summarise_events(run->orders, study->orders, CITY_ORDER_COUNT);
    study->final_resident_bytes = median_of(&run->final_resident_bytes);
}

static void record_memory(struct samples *samples, const struct private_daemon *daemon) {
    samples_add(samples, (double)private_daemon_resident_bytes(daemon));
}

/* ---- The sides */

struct city_side {
    struct game game;
    struct city_samples *samples;
};

struct swarm_side {
    struct private_daemon daemon;
    struct scene_runner runner;
    struct city_samples *samples;
};

struct detour_side {
    struct detour detour;
    struct city_samples *samples;
};

static double routed_percent(const jostle_output *output) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < output->agent_count; i++)
        count += !(output->results[i].flags & JOSTLE_RESULT_NO_ROUTE);
    return 100.0 * count / output->agent_count;
}

static void record_frame(struct city_samples *samples, const struct scene_runner *runner, bool is_timed) {
    const double ms = duration_window_latest_ms(&runner->frames);
    if (runner->frames_done == 1) samples_add(&samples->first_frame_ms, ms);
    if (!is_timed) return;
    const jostle_output *output = runner->output;
    double speed_sum = 0;
    for (uint32_t i = 0; i < output->agent_count; i++)
        speed_sum += hypotf(output->results[i].velocity[0], output->results[i].velocity[1]);
    samples_add(&samples->ms, ms);
    samples_add(&samples->speed, speed_sum / output->agent_count);
    samples_add(&samples->routed_percent, routed_percent(output));
}

static bool step_city(void *context, bool is_timed, struct error *error) {
    struct city_side *side = context;
    if (!game_step(&side->game, error)) return false;
    record_frame(side->samples, &side->game.runner, is_timed);
    return true;
}

static bool step_swarm(void *context, bool is_timed, struct error *error) {
    struct swarm_side *side = context;
    if (!runner_step(&side->runner, error)) return false;
    record_frame(side->samples, &side->runner, is_timed);
    return true;
}

static bool step_detour(void *context, bool is_timed, struct error *error) {
    struct detour_side *side = context;
    struct detour_frame frame;
    if (!driver_play_frame(&side->detour.driver, &frame, sizeof frame, error)) return false;
    if (!is_timed) return true;
    samples_add(&side->samples->ms, (double)frame.duration_ns / NS_PER_MS);
    samples_add(&side->samples->speed, frame.mean_speed);
    return true;
}

/* ---- The large crowd, against swarm */

static bool play_beside_swarm(struct run *run, struct city_side *city, uint32_t round, struct error *error) {
    struct swarm_side swarm = {.samples = &run->swarm};
    const struct run_spec spec = plan_trial(run->plan, SCENE_SWARM, run->large_count);
    if (!start_built_daemon(&swarm.daemon, error)) return false;
    bool played = runner_open(&swarm.runner, swarm.daemon.socket.text, &spec, error);
    if (played) {
        const struct side sides[] = {{step_city, city}, {step_swarm, &swarm}};
        played = play_in_turns(run->plan, "City and swarm", round, sides, 2, error);
        record_memory(&run->large.resident_bytes, &city->game.daemon);
        record_memory(&run->swarm.resident_bytes, &swarm.daemon);
        runner_close(&swarm.runner);
    }
    return private_daemon_stop(&swarm.daemon, error) && played;
}

static bool time_usual_frame(struct game *game, double *usual_ms, struct error *error) {
    double ms[FRAMES_BEFORE_EVENT];
    for (int frame = 0; frame < FRAMES_BEFORE_EVENT; frame++) {
        if (!game_step(game, error)) return false;
        ms[frame] = game_latest_ms(game);
    }
    *usual_ms = measure_percentile(ms, FRAMES_BEFORE_EVENT, 50);
    return true;
}

static bool time_event(const struct plan *plan, struct game *game, double usual_ms,
                       struct event_samples *samples, struct error *error) {
    if (!game_step(game, error)) return false;
    samples_add(&samples->ms, game_latest_ms(game));
    samples_add(&samples->ratio, game_latest_ms(game) / usual_ms);
    if (plan_is_standard(plan, LARGE_CROWD) && routed_percent(game->runner.output) < MIN_ROUTED_PERCENT)
        return error_set(error, "city: an event left many agents with no route");
    double later_ms = 0;
    for (uint32_t frame = 0; frame < FRAMES_AFTER_EVENT && frame < plan->frame_count; frame++) {
        if (!game_step(game, error)) return false;
        later_ms = fmax(later_ms, game_latest_ms(game));
    }
    samples_add(&samples->later_ratio, later_ms / usual_ms);
    return true;
}

static bool play_events(struct run *run, struct game *game, struct error *error) {
    double usual_ms;
    for (int i = 0; i < CITY_BUILDINGS; i++)
        if (!time_usual_frame(game, &usual_ms, error) || !city_add_building(&run->scene, game, error) ||
            !time_event(run->plan, game, usual_ms, &run->buildings[i], error))
            return false;
    for (enum city_order kind = 0; kind < CITY_ORDER_COUNT; kind++)
        if (!time_usual_frame(game, &usual_ms, error) || !city_give_order(&run->scene, game, kind, error) ||
            !time_event(run->plan, game, usual_ms, &run->orders[kind], error))
            return false;
    record_memory(&run->final_resident_bytes, &game->daemon);
    return true;
}

static bool play_large_round(struct run *run, uint32_t round, struct error *error) {
    struct city_side city = {.samples = &run->large};
    if (!city_open_game(&run->scene, run->plan, run->large_count, &city.game, error)) return false;
    const bool played = play_beside_swarm(run, &city, round, error) && play_events(run, &city.game, error);
    return game_close(&city.game, error) && played;
}

/* ---- The small crowd, against DetourCrowd */

/* Returns the game's agents with y up, or NULL if memory runs out. */
static struct detour_agent *copy_agents(const struct game *game, uint32_t count) {
    struct detour_agent *agents = calloc(count, sizeof *agents);
    for (uint32_t i = 0; agents && i < count; i++) {
        const jostle_agent *agent = &game->runner.agents[i];
        const double *goal = game->goals[game->orders[i].goal - 1].position;
        agents[i] = (struct detour_agent){{(float)agent->position[0], 0, (float)agent->position[1]},
                                          {(float)goal[0], 0, (float)goal[1]},
                                          agent->radius};
    }
    return agents;
}

static struct detour_setup setup_of(const struct game *game, size_t triangle_count) {
    return (struct detour_setup){.triangle_count = (uint32_t)triangle_count,
                                 .agent_count = game->runner.spec.agent_count,
                                 .radius = NAVMESH_RADIUS_M,
                                 .height = game->runner.agents[0].height,
                                 .step_height = game->profile.step_height,
                                 .max_slope = game->profile.max_slope,
                                 .cell_size = RECAST_CELL_M,
                                 .cell_height = RECAST_CELL_M,
                                 .ends_at_walls = true,
                                 .has_crowd = true,
                                 .speed = CITY_SPEED,
                                 .max_acceleration = CITY_ACCELERATION,
                                 .dt = SCENE_DT_S};
}

static bool start_detour(struct run *run, const struct game *game, struct detour *detour,
                         struct error *error) {
    struct array triangles = {0};
    struct detour_agent *agents = copy_agents(game, run->small_count);
    const bool has_memory = agents && city_ground_triangles(&run->scene, &triangles);
    const struct detour_setup setup = setup_of(game, triangles.count);
    const bool started = has_memory ? detour_start(detour, &setup, triangles.items, agents, error)
                                    : error_set(error, "out of memory");
    array_free(&triangles);
    free(agents);
    if (!has_memory || !started) return false;

    uint32_t routed_count = 0;
    for (uint32_t i = 0; i < run->small_count; i++) routed_count += detour->has_path[i];
    samples_add(&run->detour.routed_percent, 100.0 * routed_count / run->small_count);
    run->detour_report = detour->report;
    return true;
}

static bool play_small_round(struct run *run, uint32_t round, struct error *error) {
    const bool has_detour = plan_has_study_peer(run->plan, PEER_DETOUR);
    struct city_side city = {.samples = &run->small};
    struct detour_side peer = {.samples = &run->detour};
    if (!city_open_game(&run->scene, run->plan, run->small_count, &city.game, error)) return false;
    const struct side sides[] = {{step_city, &city}, {step_detour, &peer}};
    const bool played =
        (!has_detour || start_detour(run, &city.game, &peer.detour, error)) &&
        play_in_turns(run->plan, "City, a tenth of the agents", round, sides, has_detour ? 2 : 1, error);
    record_memory(&run->small.resident_bytes, &city.game.daemon);
    detour_stop(&peer.detour);
    return game_close(&city.game, error) && played;
}

/* ---- The report */

static int compare_ratios(const void *left, const void *right) {
    return ORDER_OF(((const struct city_event *)left)->ratio, ((const struct city_event *)right)->ratio);
}

/* Returns the event that is at `rank` in rising order of ratio. */
static struct city_event ranked_event(const struct city_event *events, size_t count, size_t rank) {
    struct city_event sorted[CITY_BUILDINGS + CITY_ORDER_COUNT];
    memcpy(sorted, events, count * sizeof *events);
    qsort(sorted, count, sizeof *sorted, compare_ratios);
    return sorted[rank];
}

static void print_side(const char *name, uint32_t count, const struct city_figures *side,
                       const struct city_figures *base, bool has_routes) {
    char label[80], routed[16] = "";
    (void)snprintf(label, sizeof label, "%s, %s", name, format_count(count, "agent").text);
    if (has_routes) (void)snprintf(routed, sizeof routed, "%.1f", side->routed_percent);
    printf("  %-30s%10.2f%8.2f%7.2f%10s", label, side->median_ms, side->median_ms / base->median_ms,
           side->speed, routed);
    if (side->first_frame_ms > 0)
        printf("%16.1f%8.1f", side->first_frame_ms, side->resident_bytes / (1 << 20));
    putchar('\n');
}

static void print_sides(const struct run *run, const struct city_study *study) {
    printf("  %-30s%10s%8s%7s%10s%16s%8s\n", "", "median ms", "ratio", "m/s", "routed %", "first frame ms",
           "MiB");
    print_side("swarm", run->large_count, &study->swarm, &study->swarm, false);
    print_side("city", run->large_count, &study->large, &study->swarm, true);
    print_side("city", run->small_count, &study->small, &study->small, true);
    if (!study->has_detour) return;
    const struct detour_report *report = &run->detour_report;
    print_side("DetourCrowd", run->small_count, &study->detour, &study->small, true);
    printf("  DetourCrowd: %s\n    before its first frame: %.2f s for a navmesh of %s, and %.2f s for the "
           "paths\n",
           report->description, (double)report->navmesh_ns / NS_PER_S,
           format_count(report->polygon_count, "polygon").text, (double)report->paths_ns / NS_PER_S);
}

static void print_event(const char *name, struct city_event event) {
    printf("  %-40s%10.2f%10.2f%24.2f\n", name, event.ms, event.ratio, event.later_ratio);
}

static void print_events(const struct run *run, const struct city_study *study) {
    printf("\nCity, %s: single frames, relative to the usual frame\n",
           format_count(run->large_count, "agent").text);
    printf("  %-40s%10s%10s%24s\n", "", "ms", "ratio", "worst ratio afterward");
    print_event("a building, the median", ranked_event(study->buildings, CITY_BUILDINGS, CITY_BUILDINGS / 2));
    print_event("a building, the worst", ranked_event(study->buildings, CITY_BUILDINGS, CITY_BUILDINGS - 1));
    print_event("a new goal for a tenth, in one corner", study->orders[CITY_ORDER_ARMY]);
    print_event("a new goal for a tenth, scattered", study->orders[CITY_ORDER_SCATTERED]);
    report_memory((uint64_t)study->final_resident_bytes, run->large_count);
    (void)fflush(stdout);
}

static bool run_and_print(const struct plan *plan, const char *path, struct city_study *study,
                          struct error *error) {
    /* DetourCrowd's neighbour grid has 16-bit indices, which a much larger crowd would overflow. */
    struct run run = {.plan = plan,
                      .large_count = plan_largest_size(plan),
                      .small_count = plan_tenth_up_to(plan, SMALL_CROWD)};
    bool played = city_scene_load(&run.scene, path, error);
    for (uint32_t round = 1; played && round <= plan->round_count; round++)
        played = play_large_round(&run, round, error) && play_small_round(&run, round, error);
    summarise(&run, study);
    city_scene_free(&run.scene);
    if (!played) return false;
    print_sides(&run, study);
    print_events(&run, study);
    return true;
}

bool city_study_run(const struct plan *plan, struct city_study *study, struct error *error) {
    char path[PATH_MAX] = "";
    if (plan->maps.path) (void)snprintf(path, sizeof path, "%s/" CITY_MAP, plan->maps.path);
    *study = (struct city_study){.ran = true,
                                 .has_map = access(path, F_OK) == 0,
                                 .has_detour = plan_has_study_peer(plan, PEER_DETOUR),
                                 .is_standard = plan_is_standard(plan, LARGE_CROWD) &&
                                                plan_largest_size(plan) == LARGE_CROWD};
    printf("\nCity: agents under orders to %d goals, in turns of %d frames\n", CITY_GOALS, TURN_FRAMES);
    plan_print_if_absent(plan, PEER_DETOUR);
    if (!study->has_map) puts("  absent:   the map; set GRID_MAPS to a folder with " CITY_MAP);
    (void)fflush(stdout);
    return !study->has_map || run_and_print(plan, path, study, error);
}

/* ---- Targets */

const char *const city_target_descriptions[CITY_TARGET_COUNT] = {
    [TARGET_CITY_SWARM] = "city 100,000: at most 2.5 times the time of swarm",
    [TARGET_CITY_DETOUR] = "city 10,000: at least 10 times as fast as DetourCrowd",
    [TARGET_CITY_ORDER] =
        "city 100,000: the frame in which 10,000 get a new goal takes at most 2 times the usual",
    [TARGET_CITY_BUILDING] =
        "city 100,000: the frame in which a building is placed takes at most 2 times the usual",
};

static bool is_travelling(const struct city_figures *side) {
    return side->speed >= MIN_SPEED && side->routed_percent >= MIN_ROUTED_PERCENT;
}

static struct judgement judge_against_swarm(const struct city_figures *city,
                                            const struct city_figures *swarm) {
    const double ratio = city->median_ms / swarm->median_ms;
    return make_judgement(
        verdict_of(ratio <= 2.5 && is_travelling(city)),
        "%.2f times, %.2f ms against %.2f ms; %.1f%% have a route, and the mean speed is %.2f m/s", ratio,
        city->median_ms, swarm->median_ms, city->routed_percent, city->speed);
}

static struct judgement judge_against_detour(const struct city_figures *city,
                                             const struct city_figures *detour) {
    const double ratio = detour->median_ms / city->median_ms;
    return make_judgement(is_travelling(detour) ? verdict_of(ratio >= 10 && is_travelling(city))
                                                : VERDICT_NOT_JUDGED,
                          "%.2f times as fast, %.2f ms against %.2f ms; %.2f against %.2f m/s, and %.1f%% "
                          "against %.1f%% with a route",
                          ratio, city->median_ms, detour->median_ms, city->speed, detour->speed,
                          city->routed_percent, detour->routed_percent);
}

static struct judgement judge_events(const struct city_event *events, size_t count) {
    const struct city_event best = ranked_event(events, count, 0),
                            worst = ranked_event(events, count, count - 1);
    return make_judgement(verdict_of(worst.ratio <= 2),
                          "from %.2f to %.2f times in %zu cases, at worst %.2f ms", best.ratio, worst.ratio,
                          count, worst.ms);
}

struct judgement city_target_judge(enum city_target target, const struct city_study *study) {
    if (!study->ran) return not_judged_without_study("city");
    if (!study->has_map)
        return make_judgement(VERDICT_NOT_JUDGED, "GRID_MAPS names no folder with " CITY_MAP);
    if (!study->is_standard) return not_judged_with_other_settings();
    if (target == TARGET_CITY_SWARM) return judge_against_swarm(&study->large, &study->swarm);
    if (target == TARGET_CITY_ORDER) return judge_events(study->orders, CITY_ORDER_COUNT);
    if (target == TARGET_CITY_BUILDING) return judge_events(study->buildings, CITY_BUILDINGS);
    if (!study->has_detour) return make_judgement(VERDICT_NOT_JUDGED, "DetourCrowd did not run");
    return judge_against_detour(&study->small, &study->detour);
}
