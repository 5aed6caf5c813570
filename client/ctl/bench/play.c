#include "client/ctl/bench/play.h"

#include <stdlib.h>
#include <string.h>

#include "client/ctl/bench/scene_queries.h"
#include "client/ctl/bench/scene_town.h"
#include "client/ctl/cli/interrupt.h"
#include "shm/validate/settings.h"

/* How long a daemon that hangs can delay Ctrl-C. */
enum { WAIT_SLICE_MS = 100 };

bool refuse_as_library(struct error *error) {
    error_set(error, "%s", jostle_last_error());
    return false;
}

static bool build_town(struct play *play, struct error *error) {
    jostle_geometry *town = town_build();
    if (!town) return error_set(error, "not enough memory for the town");
    const jostle_status status = jostle_create_level(play->world, town, &play->level);
    free(town);
    return status == JOSTLE_OK || refuse_as_library(error);
}

static bool set_scene(struct play *play, struct error *error) {
    const struct trial *trial = &play->trial;
    const uint32_t whole_count = trial->agent_count * (trial->member_count ? trial->member_count : 1);
    play->agents = calloc(whole_count, sizeof *play->agents);
    if (!play->agents) {
        error_set(error, "not enough memory for %u agents", trial->agent_count);
        return false;
    }
    scene_place(trial->scene, play->agents, whole_count);
    if (trial->has_queries) scene_enlist(trial->scene, play->agents, whole_count);
    memmove(play->agents, play->agents + (size_t)trial->member_index * trial->agent_count,
            trial->agent_count * sizeof *play->agents);
    return trial->scene != SCENE_SIEGE || build_town(play, error);
}

bool play_open(struct play *play, const char *socket, const struct trial *trial, struct error *error) {
    const uint32_t query_count = trial->has_queries ? trial->agent_count : 0;
    const bool has_town = trial->scene == SCENE_SIEGE;
    const jostle_options options = {.size = sizeof options,
                                    .socket = socket,
                                    .name = trial->member_count ? scene_names[trial->scene] : NULL,
                                    .members = trial->member_count,
                                    .max_agents = trial->agent_count,
                                    .max_obstacles = has_town ? TOWN_OBSTACLES : 0,
                                    .substeps = trial->substeps,
                                    .solver = trial->solver,
                                    .sweeps = trial->sweeps,
                                    .flags = has_town ? JOSTLE_WORLD_NO_FLOOR : 0,
                                    .max_queries = query_count,
                                    .max_hits = query_count};
    *play = (struct play){.trial = *trial, .dt = SCENE_DT_S};
    if (jostle_open(&options, &play->world) != JOSTLE_OK) return refuse_as_library(error);
    if (set_scene(play, error)) return true;
    play_close(play);
    return false;
}

void play_close(const struct play *play) {
    jostle_close(play->world);
    free(play->agents);
}

static bool fill_frame(const struct play *play, struct error *error) {
    jostle_frame *frame;
    if (jostle_begin_frame(play->world, &frame) != JOSTLE_OK) return refuse_as_library(error);
    frame->dt = play->dt;
    frame->agent_count = play->trial.agent_count;
    memcpy(frame->agents, play->agents, frame->agent_count * sizeof *frame->agents);
    scene_steer(play->trial.scene, play->agents, frame->handoffs, frame->agent_count);
    if (play->level) {
        frame->level = play->level;
        frame->obstacle_count = TOWN_OBSTACLES;
        town_place_obstacles(frame->obstacles, play->frames_done);
    }
    frame->query_count = play->trial.has_queries ? frame->agent_count : 0;
    for (uint32_t i = 0; i < frame->query_count; i++) frame->queries[i] = scene_query(&play->agents[i]);
    return true;
}

bool solve_begun_frame(jostle_world *world, const jostle_output **output, struct error *error) {
    uint64_t sequence;
    if (jostle_submit(world, &sequence) != JOSTLE_OK) return refuse_as_library(error);
    jostle_status status = JOSTLE_E_TIMEOUT;
    while (status == JOSTLE_E_TIMEOUT && !interrupt_pending())
        status = jostle_wait(world, sequence, WAIT_SLICE_MS, output);
    return status == JOSTLE_OK || refuse_as_library(error);
}

static void record_times(struct play *play, uint64_t frame_ns) {
    const jostle_output *output = play->output;
    laps_add(&play->frames, frame_ns);
    laps_add(&play->passes[PASS_REGISTER], output->register_ns);
    laps_add(&play->passes[PASS_GATHER], output->gather_ns);
    laps_add(&play->passes[PASS_SUBSTEPS], output->substep_ns);
    laps_add(&play->passes[PASS_WRITEBACK], output->writeback_ns);
    laps_add(&play->passes[PASS_QUERIES], output->query_ns);
    laps_add(&play->passes[PASS_TRANSPORT], frame_ns > output->solve_ns ? frame_ns - output->solve_ns : 0);
}

bool play_begun_frame(struct play *play, struct error *error) {
    const uint64_t start_ns = monotonic_ns();
    if (!solve_begun_frame(play->world, &play->output, error)) return false;
    record_times(play, monotonic_ns() - start_ns);
    play->frames_done++;

    /* Skipped agents would flatter the time. */
    if (play->output->rejected_count > 0)
        return error_set(error, "the daemon rejected %u agents in frame %u", play->output->rejected_count,
                         play->frames_done);
    jostle_apply(play->agents, play->output->results, play->trial.agent_count);
    scene_advance(play->trial.scene, play->agents, play->trial.agent_count, play->frames_done);
    return true;
}

bool play_frame(struct play *play, struct error *error) {
    return fill_frame(play, error) && play_begun_frame(play, error);
}

bool play_to_end(struct play *play, struct progress *progress, struct error *error) {
    bool played;
    do {
        played = play_frame(play, error);
        progress_show(progress, play->frames_done);
    } while (played && play->frames_done < play->trial.frame_count);
    progress_end(progress);
    return played;
}

/* Queries that were not answered in full would flatter the time. */
static bool count_findings(const jostle_output *output, struct outcome *outcome, struct error *error) {
    outcome->grounded_count = outcome->walled_count = outcome->answered_count = 0;
    for (uint32_t i = 0; i < output->agent_count; i++) {
        outcome->grounded_count += (output->results[i].flags & JOSTLE_RESULT_GROUNDED) != 0;
        outcome->walled_count += (output->results[i].flags & JOSTLE_RESULT_TOUCHED_WALL) != 0;
    }
    for (uint32_t i = 0; i < output->query_count; i++) {
        if (output->answers[i].flags) return error_set(error, "the daemon rejected or cut short query %u", i);
        outcome->answered_count += output->answers[i].hit_count > 0;
    }
    return true;
}

bool play_measure(const struct play *play, struct outcome *outcome, struct error *error) {
    if (!figures_measure(&play->frames, play->agents, play->trial.agent_count, &outcome->figures))
        return error_set(error, "not enough memory to measure the overlap");
    for (int pass = 0; pass < PASS_COUNT; pass++)
        outcome->pass_ms[pass] = laps_percentile_ms(&play->passes[pass], 50);
    outcome->frames_done = play->frames_done;
    outcome->frames_timed = laps_count(&play->frames);
    outcome->substeps = substeps_for_frame(jostle_get_info(play->world)->options->substeps, play->dt);
    outcome->solver = jostle_get_info(play->world)->options->solver;
    outcome->hash = play->output->hash;
    outcome->resident_bytes = 0;
    return count_findings(play->output, outcome, error);
}

bool play_trial(const char *socket, const struct private_daemon *daemon, const struct trial *trial,
                struct progress *progress, struct outcome *outcome, struct error *error) {
    struct play play;
    if (!play_open(&play, socket, trial, error)) return false;
    const bool played = play_to_end(&play, progress, error) && play_measure(&play, outcome, error);
    if (played && daemon) outcome->resident_bytes = private_daemon_resident_bytes(daemon);
    play_close(&play);
    return played;
}
