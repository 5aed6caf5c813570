#include "tests/bench/embedded.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/cli/interrupt.h"
#include "tests/bench/library.h"
#include "tests/bench/service/samples.h"

/* Long enough to warm the caches, and short enough that both sides meet the same noise. */
enum { TURN_FRAMES = 10 };

enum { DAEMON, EMBEDDED, SIDE_COUNT };

struct side {
    const struct library *library;
    jostle_world *world;
    jostle_agent *agents;
    double turn_ms[TURN_FRAMES];
    uint64_t hash;
};

struct tally {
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

static bool take_turns(struct side *sides, const struct trial *trial, struct tally *tally,
                       struct error *error) {
    for (uint32_t done = 0; done < trial->frame_count; done += TURN_FRAMES) {
        const uint32_t left = trial->frame_count - done, count = left < TURN_FRAMES ? left : TURN_FRAMES;
        for (struct side *side = sides; side < sides + SIDE_COUNT; side++)
            for (uint32_t i = 0; i < count; i++)
                if (!play_one(side, trial->agent_count, &side->turn_ms[i], error)) return false;
        if (sides[DAEMON].hash != sides[EMBEDDED].hash)
            return error_set(error, "libjostle-embedded and the daemon differ by frame %u", done + count);
        for (uint32_t i = 0; i < count; i++) {
            if (left - i > SCENE_TIMED_FRAMES) continue;
            for (int side = 0; side < SIDE_COUNT; side++)
                samples_add(&tally->ms[side], sides[side].turn_ms[i]);
            samples_add(&tally->ratios, sides[EMBEDDED].turn_ms[i] / sides[DAEMON].turn_ms[i]);
        }
    }
    return true;
}

static bool run_round(const struct library *embedded, const struct trial *trial, struct tally *tally,
                      struct error *error) {
    struct private_daemon daemon = {0};
    if (!contest_start_daemon(&daemon, error)) return false;
    const jostle_options options = {.size = sizeof options,
                                    .socket = daemon.socket.text,
                                    .max_agents = trial->agent_count,
                                    .substeps = trial->substeps,
                                    .solver = trial->solver};
    struct side sides[SIDE_COUNT] = {[DAEMON].library = &library_linked, [EMBEDDED].library = embedded};
    const bool played =
        succeeds(&sides[EMBEDDED], embedded->set_threads(daemon.summary.worker_count), error) &&
        open_side(&sides[DAEMON], &options, error) && open_side(&sides[EMBEDDED], &options, error) &&
        take_turns(sides, trial, tally, error);
    for (struct side *side = sides; side < sides + SIDE_COUNT; side++) {
        side->library->close(side->world);
        free(side->agents);
    }
    return private_daemon_stop(&daemon, error) && played;
}

static bool run_duel(const struct plan *plan, const struct library *embedded, struct duel *duel,
                     struct error *error) {
    const struct trial trial = plan_trial(plan, SCENE_SWARM, duel->agent_count);
    struct tally tally = {0};
    bool played = true;
    for (uint32_t round = 0; round < plan->round_count && played; round++)
        played = run_round(embedded, &trial, &tally, error);
    const struct spread in_daemon = samples_sum_up(&tally.ms[DAEMON]),
                        in_game = samples_sum_up(&tally.ms[EMBEDDED]);
    *duel = (struct duel){duel->agent_count, in_daemon.median, in_game.median,
                          samples_sum_up(&tally.ratios).median};
    if (played)
        printf("  %-28s%10.2f%8.2f%12.2f%8.2f%8.3f\n", trial_label(&trial).text, in_daemon.median,
               in_daemon.p99, in_game.median, in_game.p99, duel->ratio);
    return played;
}

bool embedded_study_run(const struct plan *plan, struct embedded_study *study, struct error *error) {
    struct library embedded = {0};
    if (!library_load_embedded(&embedded, error)) return false;
    *study = (struct embedded_study){.is_standard = plan->frame_count >= SCENE_FRAMES &&
                                                    plan->substeps == 0 && plan->solver == 0,
                                     .duel_count = plan->size_count};
    printf("\nEmbedded library, in turns of %d frames with the daemon, and with its hashes\n", TURN_FRAMES);
    printf("  %-28s%10s%8s%12s%8s%8s\n", "median ms a frame", "daemon", "p99", "embedded", "p99", "ratio");
    for (uint32_t i = 0; i < plan->size_count; i++) {
        (void)fflush(stdout);
        study->duels[i].agent_count = plan->sizes[i];
        if (!run_duel(plan, &embedded, &study->duels[i], error)) return false;
    }
    return true;
}

const char embedded_claim[] = "libjostle-embedded on swarm 10,000 and 100,000: no slower than the daemon";

static const struct duel *find_duel(const struct embedded_study *study, uint32_t agent_count) {
    for (uint32_t i = 0; i < study->duel_count; i++)
        if (study->duels[i].agent_count == agent_count) return &study->duels[i];
    return NULL;
}

struct judgement embedded_bar_judge(const struct embedded_study *study) {
    if (study->duel_count == 0) return conclude(VERDICT_NOT_JUDGED, "no run of the study embedded");
    const struct duel *small = find_duel(study, SMALL_CROWD), *large = find_duel(study, LARGE_CROWD);
    if (!small || !large || !study->is_standard)
        return conclude(VERDICT_NOT_JUDGED, "it ran with other agents, frames, substeps or solver");
    return conclude(verdict_of(small->ratio <= 1 && large->ratio <= 1),
                    "%.3f and %.3f times its time; %.2f against %.2f ms, and %.1f against %.1f ms",
                    small->ratio, large->ratio, small->embedded_ms, small->daemon_ms, large->embedded_ms,
                    large->daemon_ms);
}
