/* The frame loop of bench, demo and run, with the flags that configure it and the lines that report on it. */
#include "client/ctl/bench/runner.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/cli/process.h"
#include "config/yaml/setting.h"
#include "shm/validate/ranges.h"
#include "shm/validate/settings.h"

/* The longest that an unresponsive daemon can delay Ctrl-C. */
enum { WAIT_TIMEOUT_MS = 100 };

/* ---- What to run */

bool read_run_flags(const struct arguments *arguments, struct run_spec *spec, struct error *error) {
    return arguments_count(arguments, "--agents", 1, MAX_AGENTS, &spec->agent_count, error) &&
           arguments_count(arguments, "--frames", 1, MAX_RUN_FRAMES, &spec->frame_count, error) &&
           read_substeps_flag(arguments, &spec->substeps, error);
}

bool read_substeps_flag(const struct arguments *arguments, uint32_t *substeps, struct error *error) {
    static const struct setting setting = {.min = 1, .max = MAX_SUBSTEPS};
    const char *text = arguments_text(arguments, "--substeps");
    struct error reason;
    if (!text || substeps_type.parse(&setting, text, substeps, &reason)) return true;
    struct phrase allowed = {{0}};
    substeps_type.describe(&setting, &allowed);
    return error_set(error, "--substeps: %s (allowed: %s)", reason.text, allowed.text);
}

bool read_solver_flag(const struct arguments *arguments, uint32_t *solver, struct error *error) {
    static const char *const names[] = {"pbd", "avbd"};
    const char *text = arguments_text(arguments, "--solver");
    if (!text) return true;
    size_t choice;
    if (!argument_choice("--solver", text, names, sizeof names / sizeof *names, &choice, error)) return false;
    *solver = choice == 0 ? JOSTLE_SOLVER_PBD : JOSTLE_SOLVER_AVBD;
    return true;
}

bool run_spec_check(const struct run_spec *spec, struct error *error) {
    const uint32_t room = spec->scene == SCENE_TOWN_CAMP ? TOWN_CAMP_MAX_AGENTS : SIEGE_MAX_AGENTS;
    if (scene_has_town(spec->scene) && spec->agent_count > room)
        return error_set(error, "--agents: %s has room for %s agents", scene_names[spec->scene],
                         format_number(room).text);
    if (spec->has_queries && spec->scene == SCENE_BATTLE)
        return error_set(error, "--queries: battle has queries of its own");
    if (spec->has_queries && spec->agent_count > MAX_QUERIES)
        return error_set(error, "--agents: a frame has room for %s queries", format_number(MAX_QUERIES).text);
    return true;
}

static const char *run_name(const struct run_spec *spec) {
    return spec->name ? spec->name : scene_names[spec->scene];
}

struct run_label run_label(const struct run_spec *spec) {
    struct run_label label;
    (void)snprintf(label.text, sizeof label.text, "%s, %s%s%s%s", run_name(spec),
                   format_count(spec->agent_count, "agent").text,
                   spec->has_queries   ? ", queries"
                   : spec->needs_sight ? ", sight"
                                       : "",
                   spec->solver ? ", " : "", spec->solver ? solver_display_name(spec->solver) : "");
    return label;
}

/* ---- The frame loop */

bool submit_and_wait(jostle_world *world, const jostle_output **output, struct error *error) {
    uint64_t sequence;
    if (jostle_submit(world, &sequence) != JOSTLE_OK) return error_from_library(error);
    jostle_status status = JOSTLE_E_TIMEOUT;
    while (status == JOSTLE_E_TIMEOUT && !interrupt_pending())
        status = jostle_wait(world, sequence, WAIT_TIMEOUT_MS, output);
    return status == JOSTLE_OK || error_from_library(error);
}

static void record_times(struct scene_runner *runner, uint64_t frame_ns) {
    const jostle_output *output = runner->output;
    duration_window_add(&runner->frames, frame_ns);
    duration_window_add(&runner->passes[PASS_REGISTER], output->register_ns);
    duration_window_add(&runner->passes[PASS_GATHER], output->gather_ns);
    duration_window_add(&runner->passes[PASS_SUBSTEPS], output->substep_ns);
    duration_window_add(&runner->passes[PASS_WRITEBACK], output->writeback_ns);
    duration_window_add(&runner->passes[PASS_QUERIES], output->query_ns);
    duration_window_add(&runner->passes[PASS_TRANSPORT],
                        frame_ns > output->solve_ns ? frame_ns - output->solve_ns : 0);
}

static bool is_y_up(const struct run_spec *spec) { return !spec->name && spec->scene == SCENE_Y_UP; }

static void swap_floats(float vector[3]) {
    const float y = vector[1];
    vector[1] = vector[2];
    vector[2] = y;
}

static void swap_doubles(double vector[3]) {
    const double y = vector[1];
    vector[1] = vector[2];
    vector[2] = y;
}

static void swap_y_and_z(jostle_agent *agents, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        swap_doubles(agents[i].position);
        swap_floats(agents[i].velocity);
    }
}

static bool fill_whole_frame(struct scene_runner *runner, struct error *error) {
    const uint32_t agent_count = runner->spec.agent_count;
    jostle_frame *frame;
    if (jostle_begin_frame(runner->world, &frame) != JOSTLE_OK) return error_from_library(error);
    frame->dt = runner->dt;
    frame->level = runner->level;
    frame->agent_count = agent_count;
    if (!runner->fill_frame(runner, frame, error)) return false;
    memcpy(frame->agents, runner->agents, agent_count * sizeof *frame->agents);
    if (is_y_up(&runner->spec)) swap_y_and_z(frame->agents, agent_count);
    if (runner->orders) memcpy(frame->orders, runner->orders, agent_count * sizeof *frame->orders);
    return true;
}

static void apply_all_results(struct scene_runner *runner) {
    const uint32_t agent_count = runner->spec.agent_count;
    jostle_apply(runner->agents, runner->output->results, agent_count);
    if (is_y_up(&runner->spec)) swap_y_and_z(runner->agents, agent_count);
    if (runner->orders) memcpy(runner->orders, runner->output->orders, agent_count * sizeof *runner->orders);
    if (!runner->spec.name)
        scene_advance(runner->spec.scene, runner->agents, agent_count, runner->frames_done);
}

static void fill_obstacles_and_queries(const struct scene_runner *runner, jostle_frame *frame) {
    const enum scene_kind scene = runner->spec.scene;
    if (scene_has_town(scene)) {
        frame->obstacle_count = TOWN_OBSTACLES;
        town_place_obstacles(frame->obstacles, runner->frames_done * scene_frame_length(scene));
    }
    frame->query_count = runner->spec.has_queries ? frame->agent_count : 0;
    for (uint32_t i = 0; i < frame->query_count; i++) frame->queries[i] = scene_query(&runner->agents[i]);
}

/* Nobody in a camp ever wishes for another velocity, so the agents and their handoffs go on as they are. */
static bool continue_camp(const struct scene_runner *runner, struct error *error) {
    jostle_frame *frame;
    if (jostle_continue_frame(runner->world, &frame) != JOSTLE_OK) return error_from_library(error);
    fill_obstacles_and_queries(runner, frame);
    return true;
}

static void apply_moved_results(struct scene_runner *runner) {
    const jostle_output *output = runner->output;
    for (uint32_t i = jostle_next_moved(output, 0); i < output->agent_count;
         i = jostle_next_moved(output, i + 1))
        jostle_apply(&runner->agents[i], &output->results[i], 1);
}

bool runner_step(struct scene_runner *runner, struct error *error) {
    const bool continues = !runner->spec.name && scene_is_camp(runner->spec.scene) && runner->frames_done > 0;
    const uint64_t tick_start_ns = monotonic_ns();
    if (!(continues ? continue_camp(runner, error) : fill_whole_frame(runner, error))) return false;

    const uint64_t start_ns = monotonic_ns();
    if (!submit_and_wait(runner->world, &runner->output, error)) return false;
    record_times(runner, monotonic_ns() - start_ns);
    runner->frames_done++;

    /* The daemon skips invalid agents, which would make the time look better than it is. */
    if (runner->output->rejected_count > 0)
        return error_set(error, "the daemon rejected %u agents in frame %u", runner->output->rejected_count,
                         runner->frames_done);
    if (continues)
        apply_moved_results(runner);
    else
        apply_all_results(runner);
    duration_window_add(&runner->ticks, monotonic_ns() - tick_start_ns);
    return true;
}

bool runner_run(struct scene_runner *runner, struct progress *progress, struct error *error) {
    bool ok = true;
    while (ok && runner->frames_done < runner->spec.frame_count) {
        ok = runner_step(runner, error);
        progress_show(progress, runner->frames_done);
    }
    progress_end(progress);
    return ok;
}

bool runner_measure(const struct scene_runner *runner, struct run_result *result, struct error *error) {
    const jostle_options *options = jostle_get_info(runner->world)->options;
    const jostle_output *output = runner->output;
    *result = (struct run_result){.frames_done = runner->frames_done,
                                  .frames_timed = duration_window_count(&runner->frames),
                                  .substeps = substeps_for_frame(options->substeps, runner->dt),
                                  .solver = options->solver,
                                  .query_count = output->query_count,
                                  .event_count = output->event_count,
                                  .resting_count = output->resting_count,
                                  .tick_ms = duration_window_percentile_ms(&runner->ticks, 50),
                                  .hash = output->hash};
    if (!runner->spec.name && (output->flags & JOSTLE_OUTPUT_EVENTS_TRUNCATED))
        return error_set(error, "the daemon dropped some events");
    if (!measure_run(&runner->frames, runner->agents, runner->spec.agent_count, &result->stats))
        return error_set(error, "not enough memory to measure the overlap");
    for (int pass = 0; pass < PASS_COUNT; pass++)
        result->pass_ms[pass] = duration_window_percentile_ms(&runner->passes[pass], 50);
    for (uint32_t i = 0; i < output->agent_count; i++) {
        result->grounded_count += (output->results[i].flags & JOSTLE_RESULT_GROUNDED) != 0;
        result->wall_contact_count += (output->results[i].flags & JOSTLE_RESULT_TOUCHED_WALL) != 0;
    }
    for (uint32_t i = 0; i < output->query_count; i++) {
        /* An incomplete answer would make the time look better than it is. */
        if (output->answers[i].flags) return error_set(error, "the daemon rejected or truncated query %u", i);
        result->answered_count += output->answers[i].hit_count > 0;
    }
    return true;
}

/* ---- Benchmark scenes */

static void fill_profiles(enum scene_kind scene, jostle_frame *frame) {
    jostle_profile profile = jostle_default_profile(1.0f);
    if (scene == SCENE_ALLIES || scene == SCENE_BATTLE) profile.ally_softness = 0.3f;
    if (scene == SCENE_FRICTION) profile.friction = 0.5f;
    if (scene == SCENE_EVENTS) profile.flags = JOSTLE_PROFILE_EVENTS;
    frame->profiles[frame->profile_count++] = profile;
    if (scene != SCENE_BATTLE) return;
    profile.flags = JOSTLE_PROFILE_AVOIDS;
    frame->profiles[BATTLE_AVOIDING_PROFILE] = profile;
    frame->profile_count++;
}

static void fill_battle(const struct scene_runner *runner, jostle_frame *frame) {
    frame->obstacle_count += battle_place_building(&frame->obstacles[frame->obstacle_count],
                                                   frame->agent_count, runner->frames_done);
    frame->goal_count = BATTLE_GOALS;
    battle_place_goals(frame->goals, frame->agent_count, runner->frames_done);
    frame->query_count =
        battle_ask(runner->agents, frame->agent_count, runner->spec.needs_sight, frame->queries);
}

static bool fill_benchmark_frame(const struct scene_runner *runner, jostle_frame *frame,
                                 struct error *error) {
    (void)error;
    const enum scene_kind scene = runner->spec.scene;
    fill_profiles(scene, frame);
    scene_steer(scene, runner->agents, frame->handoffs, frame->agent_count);
    fill_obstacles_and_queries(runner, frame);
    if (scene == SCENE_BATTLE) fill_battle(runner, frame);
    if (scene != SCENE_Y_UP) return true;
    for (uint32_t i = 0; i < frame->agent_count; i++) swap_floats(frame->handoffs[i].desired_velocity);
    for (uint32_t i = 0; i < frame->query_count; i++) swap_doubles(frame->queries[i].position);
    return true;
}

/* A member of a shared world places the whole crowd, and keeps its own slice. */
static bool place_agents(struct scene_runner *runner, struct error *error) {
    const struct run_spec *spec = &runner->spec;
    const uint32_t total_count = spec->agent_count * (spec->member_count ? spec->member_count : 1);
    runner->agents = calloc(total_count, sizeof *runner->agents);
    if (spec->scene == SCENE_BATTLE) runner->orders = calloc(total_count, sizeof *runner->orders);
    if (!runner->agents || (spec->scene == SCENE_BATTLE && !runner->orders)) {
        error_set(error, "not enough memory for %u agents", spec->agent_count);
        return false;
    }
    scene_place(spec->scene, runner->agents, total_count);
    if (runner->orders) battle_give_orders(runner->orders, total_count);
    if (spec->has_queries) scene_assign_teams(spec->scene, runner->agents, total_count);
    memmove(runner->agents, runner->agents + (size_t)spec->member_index * spec->agent_count,
            spec->agent_count * sizeof *runner->agents);
    return true;
}

static bool create_town(struct scene_runner *runner, struct error *error) {
    jostle_geometry *town = town_build();
    if (!town) return error_set(error, "not enough memory for the town");
    const jostle_status status = jostle_create_level(runner->world, town, &runner->level);
    free(town);
    return status == JOSTLE_OK || error_from_library(error);
}

bool runner_open(struct scene_runner *runner, const char *socket, const struct run_spec *spec,
                 struct error *error) {
    enum { EVENTS_PER_AGENT = 5 }; /* three pairs and the floor, and some to spare */
    const bool has_town = scene_has_town(spec->scene), is_battle = spec->scene == SCENE_BATTLE;
    const uint32_t query_count = spec->has_queries || is_battle ? spec->agent_count : 0;
    const uint64_t event_count =
        spec->scene == SCENE_EVENTS ? (uint64_t)EVENTS_PER_AGENT * spec->agent_count : 0;
    const jostle_options options = {.size = sizeof options,
                                    .socket = socket,
                                    .name = spec->member_count ? scene_names[spec->scene] : NULL,
                                    .members = spec->member_count,
                                    .max_agents = spec->agent_count,
                                    .max_obstacles = has_town ? TOWN_OBSTACLES + is_battle : 0,
                                    .substeps = spec->substeps,
                                    .solver = spec->solver,
                                    .sweeps = spec->sweeps,
                                    .flags = has_town ? JOSTLE_WORLD_NO_FLOOR : 0,
                                    .max_queries = query_count,
                                    .max_hits = query_count,
                                    .max_events =
                                        (uint32_t)(event_count < MAX_EVENTS ? event_count : MAX_EVENTS),
                                    .max_goals = is_battle ? BATTLE_GOALS : 0,
                                    .up_axis = is_y_up(spec) ? JOSTLE_UP_Y : JOSTLE_UP_Z};
    *runner = (struct scene_runner){.spec = *spec,
                                    .dt = SCENE_DT_S * (float)scene_frame_length(spec->scene),
                                    .fill_frame = fill_benchmark_frame};
    if (jostle_open(&options, &runner->world) != JOSTLE_OK) return error_from_library(error);
    if (place_agents(runner, error) && (!has_town || create_town(runner, error))) return true;
    runner_close(runner);
    return false;
}

void runner_close(const struct scene_runner *runner) {
    jostle_close(runner->world);
    free(runner->agents);
    free(runner->orders);
}

bool run_bench_scene(const char *socket, const struct private_daemon *daemon, const struct run_spec *spec,
                     struct progress *progress, struct run_result *result, struct error *error) {
    struct scene_runner runner;
    if (!runner_open(&runner, socket, spec, error)) return false;
    const bool ok = runner_run(&runner, progress, error) && runner_measure(&runner, result, error);
    if (ok && daemon) result->resident_bytes = private_daemon_resident_bytes(daemon);
    runner_close(&runner);
    return ok;
}

/* ---- Printing results */

void report_summary(const struct run_spec *spec, const struct run_result *result) {
    const struct overlap *overlap = &result->stats.overlap;
    printf("  agents      %s\n", format_number(spec->agent_count).text);
    printf("  frames      %s of %s, with %s of %s\n", format_number(result->frames_done).text, run_name(spec),
           format_count(result->substeps, "substep").text, solver_display_name(result->solver));
    printf("  time        %.2f ms per frame (median of the last %u; p99 %.2f ms)\n", result->stats.median_ms,
           result->frames_timed, result->stats.p99_ms);
    printf("  overlap     %.2f%% mean, %.2f%% p99, over %s\n", overlap->mean_percent, overlap->p99_percent,
           format_count(overlap->pair_count, "pair").text);
    printf("  hash        %016" PRIx64 "\n", result->hash);
}

void report_workload(const struct run_spec *spec, const struct run_result *result) {
    if (scene_has_town(spec->scene))
        printf("  level       %s on the ground, %s against a wall\n",
               format_number(result->grounded_count).text, format_number(result->wall_contact_count).text);
    if (result->resting_count > 0) printf("  resting     %s\n", format_number(result->resting_count).text);
    if (!spec->name && scene_is_camp(spec->scene))
        printf("  tick        %.2f ms with the game's side\n", result->tick_ms);
    if (spec->scene == SCENE_EVENTS) printf("  events      %s\n", format_number(result->event_count).text);
    if (result->query_count > 0)
        printf("  queries     %s of %s found an enemy\n", format_number(result->answered_count).text,
               format_number(result->query_count).text);
}

void report_passes(const struct run_result *result) {
    static const char *const names[PASS_COUNT] = {"register",  "gather",  "substeps",
                                                  "writeback", "queries", "transport"};
    printf("  passes, ms  ");
    for (int pass = 0; pass < PASS_COUNT; pass++)
        if (pass != PASS_QUERIES || result->query_count > 0)
            printf("%s %.2f%s", names[pass], result->pass_ms[pass], pass + 1 < PASS_COUNT ? ", " : "\n");
}

void report_memory(uint64_t resident_bytes, uint32_t agent_count) {
    if (resident_bytes == 0) return;
    printf("  memory      %.1f MiB resident in the daemon with its rings, %s bytes an agent\n",
           (double)resident_bytes / (1 << 20), format_number(resident_bytes / agent_count).text);
}
