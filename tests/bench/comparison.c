/* Runs jostle and the peers through the rounds of a comparison.
 *
 * In a round, each side first plays its untimed frames alone. The sides then take turns at the timed frames,
 * so that any drift in the machine's speed affects them equally. */
#include "tests/bench/comparison.h"

#include <stdlib.h>
#include <string.h>

#include "tests/bench/peer_run.h"

/* ---- One round */

enum { WARM_UP_FRAMES = 3 };

struct round {
    const struct comparison_spec *spec;
    char label[128];
    struct private_daemon daemon;
    struct scene_runner play;
    struct peer_run peers[PEER_COUNT];
    bool has_peers;
};

static struct progress begin_progress(const struct round *round, const char *side) {
    char label[160];
    (void)snprintf(label, sizeof label, "%s, %s", round->label, side);
    return progress_begin(stderr, label, round->spec->spec.frame_count, 1);
}

static bool play_until(struct scene_runner *play, uint32_t until, struct progress *progress,
                       struct error *error) {
    while (play->frames_done < until) {
        if (!runner_step(play, error)) return false;
        if (progress) progress_show(progress, play->frames_done);
    }
    return true;
}

/* Plays a few frames on a copy of the crowd. Otherwise jostle's first frame after seconds of a peer's work
 * would run on cold caches and set the p99, although no game pauses like that. */
static bool warm_up(const struct scene_runner *play, struct error *error) {
    const size_t size_bytes = play->spec.agent_count * sizeof *play->agents;
    struct scene_runner copy = *play;
    copy.agents = malloc(size_bytes);
    if (!copy.agents) return error_set(error, "not enough memory for %u agents", play->spec.agent_count);
    memcpy(copy.agents, play->agents, size_bytes);
    bool played = true;
    for (int i = 0; played && i < WARM_UP_FRAMES; i++) played = runner_step(&copy, error);
    free(copy.agents);
    return played;
}

static bool start_and_advance_peer(struct round *round, enum peer_kind kind, uint32_t until,
                                   struct error *error) {
    struct peer_run *peer = &round->peers[kind];
    if (!peer_start(peer, kind, &round->spec->spec, round->daemon.summary.worker_count, error)) return false;
    round->has_peers = true;
    struct progress progress = begin_progress(round, peer_entries[kind].title);
    const bool played = peer_play(peer, until, &progress, error);
    progress_end(&progress);
    return played;
}

/* A peer plays at least one frame here, so that it never builds its world during the timed turns. */
static bool play_untimed_frames(struct round *round, struct error *error) {
    const uint32_t frame_count = round->spec->spec.frame_count;
    const uint32_t until = frame_count > TIMED_FRAMES ? frame_count - TIMED_FRAMES : 1;
    struct progress progress = begin_progress(round, "jostle");
    bool played = play_until(&round->play, until, &progress, error);
    progress_end(&progress);
    for (enum peer_kind kind = 0; played && kind < PEER_COUNT; kind++)
        played = !round->spec->peers[kind] || start_and_advance_peer(round, kind, until, error);
    return played;
}

static bool play_turns(struct round *round, struct error *error) {
    struct scene_runner *play = &round->play;
    struct progress progress = begin_progress(round, "timed frames");
    bool played = true;
    while (played && play->frames_done < play->spec.frame_count) {
        const uint32_t left = play->spec.frame_count - play->frames_done;
        const uint32_t until = play->frames_done + (left < TURN_FRAMES ? left : TURN_FRAMES);
        played = (!round->has_peers || warm_up(play, error)) && play_until(play, until, NULL, error);
        for (enum peer_kind kind = 0; played && kind < PEER_COUNT; kind++)
            played = !round->spec->peers[kind] || peer_play(&round->peers[kind], until, NULL, error);
        progress_show(&progress, until);
    }
    progress_end(&progress);
    return played;
}

static bool play_sides(struct round *round, struct comparison *result, struct error *error) {
    *result =
        (struct comparison){.spec = round->spec->spec, .worker_count = round->daemon.summary.worker_count};
    if (!runner_open(&round->play, round->daemon.socket.text, &result->spec, error)) return false;
    const bool played = play_untimed_frames(round, error) && play_turns(round, error) &&
                        runner_measure(&round->play, &result->jostle, error);
    result->jostle.resident_bytes = private_daemon_resident_bytes(&round->daemon);
    for (enum peer_kind kind = 0; kind < PEER_COUNT; kind++) {
        result->peer_ran[kind] = round->spec->peers[kind];
        result->peers[kind] = round->peers[kind].latest;
        peer_kill(&round->peers[kind]);
    }
    runner_close(&round->play);
    return played;
}

/* Each round starts a new daemon, so that the daemon's memory measures only this world. `number` is for the
 * progress bar. */
static bool round_run(const struct plan *plan, const struct comparison_spec *spec, uint32_t number,
                      struct comparison *result, struct error *error) {
    struct round round = {.spec = spec};
    (void)snprintf(round.label, sizeof round.label, "%s, round %u of %u", run_label(&spec->spec).text, number,
                   plan->round_count);
    if (!start_built_daemon(&round.daemon, error)) return false;
    const bool played = play_sides(&round, result, error);
    return private_daemon_stop(&round.daemon, error) && played;
}

/* ---- The best of several rounds */

static bool add_round(const struct plan *plan, const struct comparison_spec *spec, uint32_t number,
                      struct comparison *best, struct error *error) {
    struct comparison latest;
    if (!round_run(plan, spec, number, &latest, error)) return false;
    if (number == 1) *best = latest;
    if (latest.jostle.hash != best->jostle.hash)
        return error_set(error, "%s: two rounds ended in different hashes", run_label(&spec->spec).text);
    if (latest.jostle.stats.median_ms < best->jostle.stats.median_ms) best->jostle = latest.jostle;
    for (int kind = 0; kind < PEER_COUNT; kind++)
        if (latest.peers[kind].stats.median_ms < best->peers[kind].stats.median_ms)
            best->peers[kind] = latest.peers[kind];
    return true;
}

bool comparison_run(const struct plan *plan, const struct comparison_spec *spec,
                    struct comparison *comparison, struct error *error) {
    for (uint32_t number = 1; number <= plan->round_count; number++)
        if (!add_round(plan, spec, number, comparison, error)) return false;
    return true;
}

bool comparison_run_studies(const struct plan *plan, struct comparison comparisons[PLAN_MAX_STUDY_TRIALS],
                            size_t *count, struct error *error) {
    struct run_spec trials[PLAN_MAX_STUDY_TRIALS];
    *count = plan_study_trials(plan, trials);
    for (uint32_t number = 1; number <= plan->round_count; number++)
        for (size_t i = 0; i < *count; i++)
            if (!add_round(plan, &(struct comparison_spec){.spec = trials[i]}, number, &comparisons[i],
                           error))
                return false;
    return true;
}
