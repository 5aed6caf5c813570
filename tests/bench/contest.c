#include "tests/bench/contest.h"

#include <stdio.h>

bool contest_find_daemon(struct program_path *path, struct problem *problem) {
    return program_find_beside("../bin/jostled", path) ||
           refuse(problem, "this build has no jostled; run `make`");
}

bool contest_start_daemon(struct private_daemon *daemon, struct problem *problem) {
    struct program_path path;
    return contest_find_daemon(&path, problem) && private_daemon_start(daemon, path.text, problem);
}

bool contest_describe_daemon(struct daemon_summary *summary, struct problem *problem) {
    struct private_daemon daemon = {0};
    if (!contest_start_daemon(&daemon, problem)) return false;
    *summary = daemon.summary;
    return private_daemon_stop(&daemon, problem);
}

static struct progress begin_progress(const struct plan *plan, const struct trial *trial, uint32_t round,
                                      const char *side) {
    char label[160];
    (void)snprintf(label, sizeof label, "%s, round %u of %u, %s", trial_label(trial).text, round,
                   plan->round_count, side);
    return progress_begin(stderr, label, trial->frame_count, 1);
}

/* Each round has a new daemon, so that its memory is this world's alone and the peers have the cores. */
static bool run_jostle(const struct plan *plan, uint32_t round, struct contest *contest,
                       struct problem *problem) {
    struct private_daemon daemon = {0};
    if (!contest_start_daemon(&daemon, problem)) return false;
    contest->worker_count = daemon.summary.worker_count;

    struct progress progress = begin_progress(plan, &contest->trial, round, "jostle");
    struct outcome outcome;
    const bool played =
        play_trial(daemon.socket.text, &daemon, &contest->trial, &progress, &outcome, problem);
    if (!private_daemon_stop(&daemon, problem) || !played) return false;

    if (round > 1 && outcome.hash != contest->jostle.hash)
        return refuse(problem, "%s: two rounds ended in different hashes", trial_label(&contest->trial).text);
    if (round == 1 || outcome.figures.median_ms < contest->jostle.figures.median_ms)
        contest->jostle = outcome;
    return true;
}

static bool run_peer(const struct plan *plan, uint32_t round, enum peer_kind kind, struct contest *contest,
                     struct problem *problem) {
    struct progress progress = begin_progress(plan, &contest->trial, round, peer_entries[kind].title);
    struct peer_message message;
    if (!peer_run(kind, &contest->trial, contest->worker_count, &progress, &message, problem)) return false;

    if (!contest->peer_ran[kind] || message.figures.median_ms < contest->peers[kind].figures.median_ms)
        contest->peers[kind] = message;
    contest->peer_ran[kind] = true;
    return true;
}

bool contest_run(const struct plan *plan, const struct bout *bout, struct contest *contest,
                 struct problem *problem) {
    *contest = (struct contest){.trial = bout->trial};
    for (uint32_t round = 1; round <= plan->round_count; round++) {
        if (!run_jostle(plan, round, contest, problem)) return false;
        for (int kind = 0; kind < PEER_COUNT; kind++)
            if (bout->peers[kind] && !run_peer(plan, round, (enum peer_kind)kind, contest, problem))
                return false;
    }
    return true;
}

bool contest_run_studies(const struct plan *plan, struct contest contests[PLAN_MAX_STUDY_TRIALS],
                         size_t *count, struct problem *problem) {
    struct trial trials[PLAN_MAX_STUDY_TRIALS];
    *count = plan_study_trials(plan, trials);
    for (size_t i = 0; i < *count; i++) contests[i] = (struct contest){.trial = trials[i]};
    for (uint32_t round = 1; round <= plan->round_count; round++)
        for (size_t i = 0; i < *count; i++)
            if (!run_jostle(plan, round, &contests[i], problem)) return false;
    return true;
}
