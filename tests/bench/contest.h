/* One trial, run by jostle and by the peers in turn, for several rounds. Each side keeps the round with its
 * best median: on a shared machine, identical runs can differ by more than two times. */
#pragma once
#include "client/ctl/bench/play.h"
#include "tests/bench/plan.h"

struct contest {
    struct trial trial;
    uint32_t worker_count; /* of the daemon; the peers get as many threads */
    struct outcome jostle;
    bool peer_ran[PEER_COUNT];
    struct peer_message peers[PEER_COUNT];
};

bool contest_run(const struct plan *plan, const struct bout *bout, struct contest *contest,
                 struct error *error);

/* The trials of the plan's studies, which take turns with each other instead of with peers. */
bool contest_run_studies(const struct plan *plan, struct contest contests[PLAN_MAX_STUDY_TRIALS],
                         size_t *count, struct error *error);

/* Never one from PATH: the figures must be this build's. */
bool contest_find_daemon(struct program_path *path, struct error *error);
bool contest_start_daemon(struct private_daemon *daemon, struct error *error);

/* Starts the daemon that contests use, only to learn what it is. */
bool contest_describe_daemon(struct daemon_summary *summary, struct error *error);
