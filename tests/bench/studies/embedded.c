/* Plays the swarm scene in turns through the daemon and through libjostle-embedded, and compares times and
 * hashes. */
#include "tests/bench/studies/embedded.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/cli/process.h"
#include "tests/bench/environment.h"
#include "tests/bench/samples.h"

enum { DAEMON, EMBEDDED, SIDE_COUNT };

struct side {
    const struct library *library;
    jostle_world *world;
    jostle_agent *agents;
    double turn_ms[TURN_FRAMES];
    uint64_t hash;
};

struct measurements {
    struct samples ms[SIDE_COUNT], ratios;
};

static bool succeeds(const struct side *side, jostle_status status, struct error *error) {
    return library_check(side->library, status, error);
}

static bool open_side(struct side *side, const jostle_options *options, struct error *error) {
    side->agents = calloc(options->max_agents, sizeof *side->agents);
    if (!side->agents) return error_set(error, "out of memory");
    scene_place(SCENE_SWARM, side->agents, options->max_agents);
    return succeeds(side, side->library->open(options, &side->world), error);
}

static bool play_one(struct side *side, uint32_t agent_count, double *ms, struct error *error) {
    jostle_frame *frame;
    if (interrupt_pending() || !succeeds(side, side->library->begin_frame(side->world, &frame), error))
        return false;
    frame->agent_count = agent_count;
    memcpy(frame->agents, side->agents, agent_count * sizeof *frame->agents);
    scene_steer(SCENE_SWARM, side->agents, frame->handoffs, agent_count);

    uint64_t sequence;
    const jostle_output *output;
    const uint64_t start_ns = monotonic_ns();
    if (!succeeds(side, side->library->submit(side->world, &sequence), error) ||
        !succeeds(side, side->library->wait(side->world, sequence, -1, &output), error))
        return false;
    *ms = (double)(monotonic_ns() - start_ns) / NS_PER_MS;
    jostle_apply(side->agents, output->results, agent_count);
    side->hash = output->hash;
    return true;
}

static bool take_turns(struct side *sides, const struct run_spec *spec, struct measurements *measured,
                       struct error *error) {
    for (uint32_t done = 0; done < spec->frame_count; done += TURN_FRAMES) {
        const uint32_t left = spec->frame_count - done, count = left < TURN_FRAMES ? left : TURN_FRAMES;
        for (struct side *side = sides; side < sides + SIDE_COUNT; side++)
            for (uint32_t i = 0; i < count; i++)
                if (!play_one(side, spec->agent_count, &side->turn_ms[i], error)) return false;
        if (sides[DAEMON].hash != sides[EMBEDDED].hash)
            return error_set(error, "libjostle-embedded and the daemon differ by frame %u", done + count);
        for (uint32_t i = 0; i < count; i++) {
            if (left - i > TIMED_FRAMES) continue;
            for (int side = 0; side < SIDE_COUNT; side++)
                samples_add(&measured->ms[side], sides[side].turn_ms[i]);
            samples_add(&measured->ratios, sides[EMBEDDED].turn_ms[i] / sides[DAEMON].turn_ms[i]);
        }
    }
    return true;
}

static bool run_round(const struct library *embedded, const struct run_spec *spec,
                      struct measurements *measured, struct error *error) {
    struct private_daemon daemon = {0};
    if (!start_built_daemon(&daemon, error)) return false;
    const jostle_options options = {.size = sizeof options,
                                    .socket = daemon.socket.text,
                                    .max_agents = spec->agent_count,
                                    .substeps = spec->substeps,
                                    .solver = spec->solver};
    struct side sides[SIDE_COUNT] = {[DAEMON].library = &library_linked, [EMBEDDED].library = embedded};
    const bool played =
        succeeds(&sides[EMBEDDED], embedded->set_threads(daemon.summary.worker_count), error) &&
        open_side(&sides[DAEMON], &options, error) && open_side(&sides[EMBEDDED], &options, error) &&
        take_turns(sides, spec, measured, error);
    for (struct side *side = sides; side < sides + SIDE_COUNT; side++) {
        side->library->close(side->world);
        free(side->agents);
    }
    return private_daemon_stop(&daemon, error) && played;
}

static bool measure_size(const struct plan *plan, const struct library *embedded,
                         struct embedded_result *result, struct error *error) {
    const struct run_spec spec = plan_trial(plan, SCENE_SWARM, result->agent_count);
    struct measurements measured = {0};
    bool played = true;
    for (uint32_t round = 0; round < plan->round_count && played; round++)
        played = run_round(embedded, &spec, &measured, error);
    const struct summary in_daemon = samples_summarise(&measured.ms[DAEMON]),
                         in_game = samples_summarise(&measured.ms[EMBEDDED]);
    *result = (struct embedded_result){result->agent_count, in_daemon.median, in_game.median,
                                       samples_summarise(&measured.ratios).median};
    if (played)
        printf("  %-28s%10.2f%8.2f%12.2f%8.2f%8.3f\n", run_label(&spec).text, in_daemon.median, in_daemon.p99,
               in_game.median, in_game.p99, result->ratio);
    return played;
}

bool embedded_study_run(const struct plan *plan, struct embedded_study *study, struct error *error) {
    struct library embedded = {0};
    if (!library_load_embedded(&embedded, error)) return false;
    *study = (struct embedded_study){.is_standard = plan->frame_count >= SCENE_FRAMES &&
                                                    plan->substeps == 0 && plan->solver == 0,
                                     .result_count = plan->size_count};
    printf("\nEmbedded library, in turns of %d frames with the daemon, and with its hashes\n", TURN_FRAMES);
    printf("  %-28s%10s%8s%12s%8s%8s\n", "median ms a frame", "daemon", "p99", "embedded", "p99", "ratio");
    for (uint32_t i = 0; i < plan->size_count; i++) {
        (void)fflush(stdout);
        study->results[i].agent_count = plan->sizes[i];
        if (!measure_size(plan, &embedded, &study->results[i], error)) return false;
    }
    return true;
}

const char embedded_target_description[] =
    "libjostle-embedded on swarm 10,000 and 100,000: no slower than the daemon";

static const struct embedded_result *find_result(const struct embedded_study *study, uint32_t agent_count) {
    for (uint32_t i = 0; i < study->result_count; i++)
        if (study->results[i].agent_count == agent_count) return &study->results[i];
    return NULL;
}

struct judgement embedded_target_judge(const struct embedded_study *study) {
    if (study->result_count == 0) return not_judged_without_study("embedded");
    const struct embedded_result *small = find_result(study, SMALL_CROWD),
                                 *large = find_result(study, LARGE_CROWD);
    if (!small || !large || !study->is_standard) return not_judged_with_other_settings();
    return make_judgement(verdict_of(small->ratio <= 1 && large->ratio <= 1),
                          "%.3f and %.3f times its time; %.2f against %.2f ms, and %.1f against %.1f ms",
                          small->ratio, large->ratio, small->embedded_ms, small->daemon_ms,
                          large->embedded_ms, large->daemon_ms);
}
