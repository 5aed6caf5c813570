#include "tests/bench/round.h"

#include <stdlib.h>
#include <string.h>

enum { REHEARSED_FRAMES = 3 };

struct round {
    const struct bout *bout;
    char label[128];
    struct private_daemon daemon;
    struct play play;
    struct peer_run peers[PEER_COUNT];
    bool has_peers;
};

static struct progress begin_progress(const struct round *round, const char *side) {
    char label[160];
    (void)snprintf(label, sizeof label, "%s, %s", round->label, side);
    return progress_begin(stderr, label, round->bout->trial.frame_count, 1);
}

static bool play_until(struct play *play, uint32_t until, struct progress *progress, struct error *error) {
    while (play->frames_done < until) {
        if (!play_frame(play, error)) return false;
        if (progress) progress_show(progress, play->frames_done);
    }
    return true;
}

/* Plays a little and rolls it back. Otherwise the first frame after seconds of a peer's work would be the
 * p99, and no game has such pauses. */
static bool rehearse(const struct play *play, struct error *error) {
    const size_t size_bytes = play->trial.agent_count * sizeof *play->agents;
    struct play copy = *play;
    copy.agents = malloc(size_bytes);
    if (!copy.agents) return error_set(error, "not enough memory for %u agents", play->trial.agent_count);
    memcpy(copy.agents, play->agents, size_bytes);
    bool played = true;
    for (int i = 0; played && i < REHEARSED_FRAMES; i++) played = play_frame(&copy, error);
    free(copy.agents);
    return played;
}

static bool open_peer(struct round *round, enum peer_kind kind, uint32_t until, struct error *error) {
    struct peer_run *peer = &round->peers[kind];
    if (!peer_start(peer, kind, &round->bout->trial, round->daemon.summary.worker_count, error)) return false;
    round->has_peers = true;
    struct progress progress = begin_progress(round, peer_entries[kind].title);
    const bool played = peer_play(peer, until, &progress, error);
    progress_end(&progress);
    return played;
}

/* A peer plays at least one frame here, so that it builds its world in nobody's turn. */
static bool play_opening(struct round *round, struct error *error) {
    const uint32_t frame_count = round->bout->trial.frame_count;
    const uint32_t until = frame_count > SCENE_TIMED_FRAMES ? frame_count - SCENE_TIMED_FRAMES : 1;
    struct progress progress = begin_progress(round, "jostle");
    bool played = play_until(&round->play, until, &progress, error);
    progress_end(&progress);
    for (enum peer_kind kind = 0; played && kind < PEER_COUNT; kind++)
        played = !round->bout->peers[kind] || open_peer(round, kind, until, error);
    return played;
}

static bool play_turns(struct round *round, struct error *error) {
    struct play *play = &round->play;
    struct progress progress = begin_progress(round, "timed frames");
    bool played = true;
    while (played && play->frames_done < play->trial.frame_count) {
        const uint32_t left = play->trial.frame_count - play->frames_done;
        const uint32_t until = play->frames_done + (left < TURN_FRAMES ? left : TURN_FRAMES);
        played = (!round->has_peers || rehearse(play, error)) && play_until(play, until, NULL, error);
        for (enum peer_kind kind = 0; played && kind < PEER_COUNT; kind++)
            played = !round->bout->peers[kind] || peer_play(&round->peers[kind], until, NULL, error);
        progress_show(&progress, until);
    }
    progress_end(&progress);
    return played;
}

static bool play_sides(struct round *round, struct contest *result, struct error *error) {
    *result =
        (struct contest){.trial = round->bout->trial, .worker_count = round->daemon.summary.worker_count};
    if (!play_open(&round->play, round->daemon.socket.text, &result->trial, error)) return false;
    const bool played = play_opening(round, error) && play_turns(round, error) &&
                        play_measure(&round->play, &result->jostle, error);
    result->jostle.resident_bytes = private_daemon_resident_bytes(&round->daemon);
    for (enum peer_kind kind = 0; kind < PEER_COUNT; kind++) {
        result->peer_ran[kind] = round->bout->peers[kind];
        result->peers[kind] = round->peers[kind].latest;
        peer_abandon(&round->peers[kind]);
    }
    play_close(&round->play);
    return played;
}

/* Each round has a new daemon, so that its memory is this world's alone. */
bool round_run(const struct plan *plan, const struct bout *bout, uint32_t number, struct contest *result,
               struct error *error) {
    struct round round = {.bout = bout};
    (void)snprintf(round.label, sizeof round.label, "%s, round %u of %u", trial_label(&bout->trial).text,
                   number, plan->round_count);
    if (!contest_start_daemon(&round.daemon, error)) return false;
    const bool played = play_sides(&round, result, error);
    return private_daemon_stop(&round.daemon, error) && played;
}
