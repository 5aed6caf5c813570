#include "tests/bench/scaling/relay.h"

#include <errno.h>
#include <string.h>

#include "tests/bench/cores.h"
#include "tests/bench/service/samples.h"

struct runner {
    struct private_daemon daemon;
    struct play play;
    struct samples ms;
};

/* A daemon takes a worker for each core that it inherits. */
static bool start_on_one_core(struct private_daemon *daemon, struct error *error) {
    cpu_set_t allowed;
    if (!keep_to_one_core(&allowed, error)) return false;
    const bool started = contest_start_daemon(daemon, error);
    (void)sched_setaffinity(0, sizeof allowed, &allowed);
    return started;
}

static bool line_up(struct leg *leg, struct runner *runner, struct error *error) {
    if (!(leg->has_one_worker ? start_on_one_core : contest_start_daemon)(&runner->daemon, error))
        return false;
    leg->worker_count = runner->daemon.summary.worker_count;
    if (play_open(&runner->play, runner->daemon.socket.text, &leg->trial, error)) return true;
    (void)private_daemon_stop(&runner->daemon, error);
    return false;
}

static bool take_turn(struct runner *runner, struct error *error) {
    struct play *play = &runner->play;
    for (int i = 0; i < TURN_FRAMES && play->frames_done < play->trial.frame_count; i++) {
        if (!play_frame(play, error)) return false;
        if (play->frames_done + SCENE_TIMED_FRAMES > play->trial.frame_count)
            samples_add(&runner->ms, laps_latest_ms(&play->frames));
    }
    return true;
}

static bool run_round(struct leg *legs, struct runner *runners, size_t count, struct progress *progress,
                      struct error *error) {
    size_t ready = 0;
    while (ready < count && line_up(&legs[ready], &runners[ready], error)) ready++;
    bool played = ready == count;
    while (played && runners[0].play.frames_done < legs[0].trial.frame_count) {
        for (size_t i = 0; played && i < count; i++) played = take_turn(&runners[i], error);
        progress_show(progress, runners[0].play.frames_done);
    }
    progress_end(progress);
    for (size_t i = 0; i < ready; i++) {
        played = played && play_measure(&runners[i].play, &legs[i].outcome, error);
        legs[i].outcome.resident_bytes = private_daemon_resident_bytes(&runners[i].daemon);
        play_close(&runners[i].play);
        played = private_daemon_stop(&runners[i].daemon, error) && played;
    }
    return played;
}

bool relay_run(const struct plan *plan, const char *title, struct leg *legs, size_t leg_count,
               struct error *error) {
    struct runner runners[RELAY_MAX_LEGS] = {0};
    bool played = true;
    for (uint32_t round = 1; played && round <= plan->round_count; round++) {
        char label[96];
        (void)snprintf(label, sizeof label, "%s, round %u of %u", title, round, plan->round_count);
        struct progress progress = progress_begin(stderr, label, plan->frame_count, 1);
        played = run_round(legs, runners, leg_count, &progress, error);
    }
    for (size_t i = 0; i < leg_count; i++) legs[i].median_ms = samples_sum_up(&runners[i].ms).median;
    return played;
}
