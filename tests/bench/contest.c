#include "tests/bench/contest.h"

#include "tests/bench/round.h"

bool contest_find_daemon(struct program_path *path, struct error *error) {
    return program_find_beside("../bin/jostled", path) ||
           error_set(error, "this build has no jostled; run `make`");
}

bool contest_start_daemon(struct private_daemon *daemon, struct error *error) {
    struct program_path path;
    return contest_find_daemon(&path, error) && private_daemon_start(daemon, path.text, error);
}

bool contest_describe_daemon(struct daemon_summary *summary, struct error *error) {
    struct private_daemon daemon = {0};
    if (!contest_start_daemon(&daemon, error)) return false;
    *summary = daemon.summary;
    return private_daemon_stop(&daemon, error);
}

static bool add_round(const struct plan *plan, const struct bout *bout, uint32_t number, struct contest *best,
                      struct error *error) {
    struct contest latest;
    if (!round_run(plan, bout, number, &latest, error)) return false;
    if (number == 1) *best = latest;
    if (latest.jostle.hash != best->jostle.hash)
        return error_set(error, "%s: two rounds ended in different hashes", trial_label(&bout->trial).text);
    if (latest.jostle.figures.median_ms < best->jostle.figures.median_ms) best->jostle = latest.jostle;
    for (int kind = 0; kind < PEER_COUNT; kind++)
        if (latest.peers[kind].figures.median_ms < best->peers[kind].figures.median_ms)
            best->peers[kind] = latest.peers[kind];
    return true;
}

bool contest_run(const struct plan *plan, const struct bout *bout, struct contest *contest,
                 struct error *error) {
    for (uint32_t number = 1; number <= plan->round_count; number++)
        if (!add_round(plan, bout, number, contest, error)) return false;
    return true;
}

bool contest_run_studies(const struct plan *plan, struct contest contests[PLAN_MAX_STUDY_TRIALS],
                         size_t *count, struct error *error) {
    struct trial trials[PLAN_MAX_STUDY_TRIALS];
    *count = plan_study_trials(plan, trials);
    for (uint32_t number = 1; number <= plan->round_count; number++)
        for (size_t i = 0; i < *count; i++)
            if (!add_round(plan, &(struct bout){.trial = trials[i]}, number, &contests[i], error))
                return false;
    return true;
}
