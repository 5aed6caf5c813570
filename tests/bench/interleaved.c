#include "tests/bench/interleaved.h"

#include "client/ctl/cli/format.h"
#include "tests/bench/environment.h"
#include "tests/bench/peer_run.h"
#include "tests/bench/samples.h"

struct runner {
    struct private_daemon daemon;
    struct scene_runner play;
    struct peer_run box2d;
    struct samples ms, tick_ms, box2d_step_ms, box2d_tick_ms;
};

/* A daemon starts one worker for each core in the affinity mask that it inherits. */
static bool start_on_one_core(struct private_daemon *daemon, struct error *error) {
    cpu_set_t allowed;
    if (!pin_to_one_core(&allowed, error)) return false;
    const bool started = start_built_daemon(daemon, error);
    (void)sched_setaffinity(0, sizeof allowed, &allowed);
    return started;
}

static bool start_runner(struct timed_run *run, struct runner *runner, struct error *error) {
    if (!(run->has_one_worker ? start_on_one_core : start_built_daemon)(&runner->daemon, error)) return false;
    run->worker_count = runner->daemon.summary.worker_count;
    if (runner_open(&runner->play, runner->daemon.socket.text, &run->spec, error)) return true;
    (void)private_daemon_stop(&runner->daemon, error);
    return false;
}

static bool is_timed(const struct runner *runner, uint32_t frames_done) {
    return frames_done + TIMED_FRAMES > runner->play.spec.frame_count;
}

static bool take_turn(struct runner *runner, struct error *error) {
    struct scene_runner *play = &runner->play;
    for (int i = 0; i < TURN_FRAMES && play->frames_done < play->spec.frame_count; i++) {
        if (!runner_step(play, error)) return false;
        if (!is_timed(runner, play->frames_done)) continue;
        samples_add(&runner->ms, duration_window_latest_ms(&play->frames));
        samples_add(&runner->tick_ms, duration_window_latest_ms(&play->ticks));
    }
    return true;
}

static bool take_box2d_turn(const struct timed_run *run, struct runner *runner, struct error *error) {
    const struct peer_message *latest = &runner->box2d.latest;
    if (latest->frames_done == 0 &&
        !peer_start(&runner->box2d, PEER_BOX2D3, &run->spec, run->worker_count, error))
        return false;
    while (latest->frames_done < runner->play.frames_done) {
        if (!peer_play(&runner->box2d, latest->frames_done + 1, NULL, error)) return false;
        if (!is_timed(runner, latest->frames_done)) continue;
        samples_add(&runner->box2d_step_ms, latest->step_ms);
        samples_add(&runner->box2d_tick_ms, latest->step_ms + latest->read_ms);
    }
    return true;
}

static bool run_interleaved_round(struct timed_run *runs, struct runner *runners, size_t count,
                                  struct progress *progress, struct error *error) {
    size_t ready = 0;
    while (ready < count && start_runner(&runs[ready], &runners[ready], error)) ready++;
    bool played = ready == count;
    while (played && runners[0].play.frames_done < runs[0].spec.frame_count) {
        for (size_t i = 0; played && i < count; i++)
            played = take_turn(&runners[i], error) &&
                     (!runs[i].has_box2d || take_box2d_turn(&runs[i], &runners[i], error));
        progress_show(progress, runners[0].play.frames_done);
    }
    progress_end(progress);
    for (size_t i = 0; i < ready; i++) {
        played = played && runner_measure(&runners[i].play, &runs[i].outcome, error);
        runs[i].outcome.resident_bytes = private_daemon_resident_bytes(&runners[i].daemon);
        runs[i].box2d.stats = runners[i].box2d.latest.stats;
        peer_kill(&runners[i].box2d);
        runners[i].box2d = (struct peer_run){0};
        runner_close(&runners[i].play);
        played = private_daemon_stop(&runners[i].daemon, error) && played;
    }
    return played;
}

static void summarise(struct runner *runner, struct timed_run *run) {
    const struct summary frames = samples_summarise(&runner->ms);
    run->median_ms = frames.median;
    run->p99_ms = frames.p99;
    run->outcome.tick_ms = samples_summarise(&runner->tick_ms).median;
    run->box2d.step_ms = samples_summarise(&runner->box2d_step_ms).median;
    run->box2d.tick_ms = samples_summarise(&runner->box2d_tick_ms).median;
}

static bool run_rounds(const struct plan *plan, const char *title, struct timed_run *runs, size_t run_count,
                       struct error *error) {
    struct runner runners[MAX_INTERLEAVED_RUNS] = {0};
    bool played = true;
    for (uint32_t round = 1; played && round <= plan->round_count; round++) {
        char label[96];
        (void)snprintf(label, sizeof label, "%s, round %u of %u", title, round, plan->round_count);
        struct progress progress = progress_begin(stderr, label, plan->frame_count, 1);
        played = run_interleaved_round(runs, runners, run_count, &progress, error);
    }
    for (size_t i = 0; i < run_count; i++) summarise(&runners[i], &runs[i]);
    return played;
}

static void print_row(const char *label, uint32_t worker_count, double median_ms, double ratio,
                      const struct run_stats *stats) {
    printf("  %-34s%8u%11.2f%8.2f%9.2f%11.2f%7.2f%10.3f\n", label, worker_count, median_ms, ratio,
           stats->p99_ms, stats->overlap.mean_percent, stats->overlap.p99_percent, stats->core_speed);
}

static void print_runs(const char *title, const struct timed_run *runs, size_t count) {
    printf("\n%s, in turns of %d frames\n", title, TURN_FRAMES);
    printf("  %-34s%8s%11s%8s%9s%11s%7s%10s\n", "", "workers", "median ms", "ratio", "p99 ms", "overlap %",
           "p99 %", "core m/s");
    for (const struct timed_run *run = runs; run < runs + count; run++) {
        struct run_stats stats = run->outcome.stats;
        stats.p99_ms = run->p99_ms;
        print_row(run_label(&run->spec).text, run->worker_count, run->median_ms,
                  run->median_ms / runs[0].median_ms, &stats);
        if (run->has_box2d)
            print_row("  the same in Box2D v3", run->worker_count, run->box2d.step_ms,
                      run->box2d.step_ms / runs[0].median_ms, &run->box2d.stats);
    }
    for (const struct timed_run *run = runs; run < runs + count; run++) {
        printf("%s, %s\n", run_label(&run->spec).text, format_count(run->worker_count, "worker").text);
        report_workload(&run->spec, &run->outcome);
        report_passes(&run->outcome);
        report_memory(run->outcome.resident_bytes, run->spec.agent_count);
    }
    (void)fflush(stdout);
}

bool interleaved_run(const struct plan *plan, const char *title, struct timed_run *runs, size_t count,
                     struct error *error) {
    if (!run_rounds(plan, title, runs, count, error)) return false;
    print_runs(title, runs, count);
    return true;
}

struct judgement judge_ratio(const struct timed_run *base, const struct timed_run *other, double min,
                             double max) {
    if (base->worker_count != 2) return not_judged_without_two_cores(base->worker_count);
    const double ratio = other->median_ms / base->median_ms;
    return make_judgement(verdict_of(ratio >= min && ratio <= max), "%.2f times, %.2f ms against %.2f ms",
                          ratio, other->median_ms, base->median_ms);
}
