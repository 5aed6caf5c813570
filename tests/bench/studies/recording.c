/* Plays the same frames in two worlds of one daemon, of which one is recorded or watched, and compares their
 * times. */
#include "tests/bench/studies/recording.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/cli/process.h"
#include "client/ctl/recording/reader.h"
#include "shm/recording/file_name.h"
#include "tests/bench/samples.h"

enum side { PLAIN, RECORDED, SIDE_COUNT };
enum mode { PACED, BACK_TO_BACK, WATCHED };

/* Short turns expose both worlds to the same noise from the machine. The back-to-back mode takes no turns,
 * because the recorder would catch up during the other world's turn. */
enum { PACED_TURN_FRAMES = 4 };

#define WATCHER_TIMEOUT_NS (20 * NS_PER_S)
#define TICK_NS (NS_PER_S / SCENE_FRAMES_PER_S)

struct measurements {
    enum mode mode;
    struct samples ms[SIDE_COUNT];
    uint64_t spent_ns[SIDE_COUNT], cpu_ns[SIDE_COUNT]; /* wall time, and the daemon's CPU time */
    uint64_t played_count, kept_count;
    uint64_t file_bytes, file_agent_count;
};

struct session {
    struct private_daemon daemon;
    char path[128];
    struct scene_runner sides[SIDE_COUNT];
    uint32_t first_timed, frame_count;
    pid_t watcher;
};

static bool play_until(struct session *session, enum side side, uint32_t end, struct measurements *measured,
                       struct error *error) {
    struct scene_runner *play = &session->sides[side];
    const uint64_t start_ns = monotonic_ns(), start_cpu_ns = private_daemon_cpu_ns(&session->daemon);
    for (uint64_t due_ns = start_ns + TICK_NS; play->frames_done < end; due_ns += TICK_NS) {
        if (!runner_step(play, error)) return false;
        if (measured) samples_add(&measured->ms[side], duration_window_latest_ms(&play->frames));
        if (measured && measured->mode != BACK_TO_BACK) sleep_until(due_ns);
    }
    if (!measured) return true;
    measured->spent_ns[side] += monotonic_ns() - start_ns;
    measured->cpu_ns[side] += private_daemon_cpu_ns(&session->daemon) - start_cpu_ns;
    return true;
}

static bool play_paced(struct session *session, struct measurements *measured, struct error *error) {
    if (!play_until(session, RECORDED, session->first_timed, NULL, error) ||
        !play_until(session, PLAIN, session->first_timed, NULL, error))
        return false;
    for (uint32_t end = session->first_timed; end < session->frame_count;) {
        end = session->frame_count - end < PACED_TURN_FRAMES ? session->frame_count : end + PACED_TURN_FRAMES;
        for (enum side side = PLAIN; side < SIDE_COUNT; side++)
            if (!play_until(session, side, end, measured, error)) return false;
    }
    return true;
}

static bool play_back_to_back(struct session *session, struct measurements *measured, struct error *error) {
    for (enum side side = PLAIN; side < SIDE_COUNT; side++)
        if (!play_until(session, side, session->first_timed, NULL, error) ||
            !play_until(session, side, session->frame_count, measured, error))
            return false;
    return true;
}

/* Starts `jostlectl watch` at the frame rate that it uses on a terminal. It exits when the world closes. */
static bool start_watcher(struct session *session, struct error *error) {
    struct program_path path;
    if (!program_find_beside("../bin/jostlectl", &path))
        return error_set(error, "jostlectl has not been built");
    const int pictures = open(session->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    const char *const words[] = {
        path.text, "watch", "2", "--rate=10", "--count=0", "--socket", session->daemon.socket.text, NULL};
    const bool started = program_start(words, pictures, STDERR_FILENO, &session->watcher, error);
    close(pictures);
    return started;
}

/* A short run can end before the watcher has started, so this plays on until the watcher has drawn
 * something. */
static bool play_until_drawn(struct session *session, struct error *error) {
    const uint64_t end_ns = monotonic_ns() + WATCHER_TIMEOUT_NS;
    for (struct stat file; stat(session->path, &file) < 0 || file.st_size == 0;) {
        if (monotonic_ns() > end_ns) return error_set(error, "jostlectl watch drew nothing");
        if (!runner_step(&session->sides[RECORDED], error)) return false;
        sleep_until(monotonic_ns() + TICK_NS);
    }
    return true;
}

static bool await_watcher(const struct session *session, struct error *error) {
    const int status = program_wait(session->watcher);
    return status == 0 || program_exit_error("jostlectl watch", status, error);
}

static bool play_both(struct session *session, const struct run_spec *spec, struct measurements *measured,
                      struct error *error) {
    (void)unsetenv(RECORD_VARIABLE);
    if (!runner_open(&session->sides[PLAIN], session->daemon.socket.text, spec, error)) return false;
    if (measured->mode != WATCHED) (void)setenv(RECORD_VARIABLE, session->path, 1);
    bool played = runner_open(&session->sides[RECORDED], session->daemon.socket.text, spec, error);
    (void)unsetenv(RECORD_VARIABLE);
    if (played) {
        played =
            (measured->mode != WATCHED || start_watcher(session, error)) &&
            (measured->mode == BACK_TO_BACK ? play_back_to_back : play_paced)(session, measured, error) &&
            (session->sides[PLAIN].output->hash == session->sides[RECORDED].output->hash ||
             error_set(error, "recording changed the world's hash")) &&
            (measured->mode != WATCHED || play_until_drawn(session, error));
        runner_close(&session->sides[RECORDED]);
    }
    runner_close(&session->sides[PLAIN]);
    return played;
}

/* Counts the frames in the file, because dropping frames would make recording look cheaper than it is. */
static bool count_recorded_frames(const struct session *session, struct measurements *measured,
                                  struct error *error) {
    struct recording *recording = recording_open(session->path, error);
    if (!recording) return false;
    const struct recording_info *info = recording_info(recording);
    measured->kept_count += info->frame_count - recording_find(recording, session->first_timed + 1);
    measured->file_bytes += info->file_bytes;
    measured->file_agent_count += info->frame_count * session->sides[RECORDED].spec.agent_count;
    recording_close(recording);
    return true;
}

static bool run_round(const struct run_spec *spec, struct measurements *measured, struct error *error) {
    struct session session = {.first_timed =
                                  spec->frame_count > TIMED_FRAMES ? spec->frame_count - TIMED_FRAMES : 0,
                              .frame_count = spec->frame_count};
    if (!start_built_daemon(&session.daemon, error)) return false;
    (void)snprintf(session.path, sizeof session.path, "%s/study.jrec", session.daemon.folder.path);
    const bool played = play_both(&session, spec, measured, error) &&
                        (measured->mode == WATCHED ? await_watcher(&session, error)
                                                   : count_recorded_frames(&session, measured, error));
    measured->played_count += session.frame_count - session.first_timed;
    return private_daemon_stop(&session.daemon, error) && played;
}

static double percent_added(const struct recording_cost *cost) { return 100 * (cost->ratio - 1); }

static void print_measurements(const struct measurements *measured,
                               const struct summary summaries[SIDE_COUNT]) {
    const double ms_each = 1.0 / (double)NS_PER_MS / (double)measured->played_count;
    for (enum side side = PLAIN; side < SIDE_COUNT; side++) {
        printf("  %-14s%-10s%8.3f%8.2f%8.2f%12.2f",
               side                             ? ""
               : measured->mode == BACK_TO_BACK ? "back to back"
                                                : "at 60 Hz",
               side == PLAIN               ? "plain"
               : measured->mode == WATCHED ? "watched"
                                           : "recorded",
               summaries[side].median, summaries[side].p99, (double)measured->spent_ns[side] * ms_each,
               (double)measured->cpu_ns[side] * ms_each);
        if (side == RECORDED && measured->mode != WATCHED)
            printf("  kept %s of %s, %.1f bytes an agent", format_number(measured->kept_count).text,
                   format_number(measured->played_count).text,
                   (double)measured->file_bytes / (double)measured->file_agent_count);
        putchar('\n');
    }
}

/* Both worlds solve the same frames, whose times vary by a factor of two, so the frames are compared in
 * pairs. */
static double median_ratio(const struct samples ms[SIDE_COUNT]) {
    struct samples ratios = {0};
    for (size_t i = 0; i < ms[PLAIN].values.count && i < ms[RECORDED].values.count; i++)
        samples_add(&ratios, samples_at(&ms[RECORDED], i) / samples_at(&ms[PLAIN], i));
    return samples_summarise(&ratios).median;
}

/* A watcher is sent only some of the frames, so a median would hide its cost. */
static double ratio_of_sums(const struct samples ms[SIDE_COUNT]) {
    double sums[SIDE_COUNT] = {0};
    for (enum side side = PLAIN; side < SIDE_COUNT; side++)
        for (size_t i = 0; i < ms[side].values.count; i++) sums[side] += samples_at(&ms[side], i);
    return sums[RECORDED] / sums[PLAIN];
}

static bool measure_cost(const struct plan *plan, const struct run_spec *spec, enum mode mode,
                         struct recording_cost *cost, struct error *error) {
    struct measurements measured = {.mode = mode};
    bool played = true;
    (void)fflush(stdout);
    for (uint32_t round = 0; round < plan->round_count && played; round++)
        played = run_round(spec, &measured, error);
    const double ratio = (mode == WATCHED ? ratio_of_sums : median_ratio)(measured.ms);
    const struct summary summaries[SIDE_COUNT] = {samples_summarise(&measured.ms[PLAIN]),
                                                  samples_summarise(&measured.ms[RECORDED])};
    *cost = (struct recording_cost){summaries[PLAIN].median, summaries[RECORDED].median, ratio,
                                    measured.played_count, measured.kept_count};
    if (played) print_measurements(&measured, summaries);
    return played;
}

static void print_heading(const char *doing, const struct run_spec *spec) {
    printf("\n%s %s\n", doing, run_label(spec).text);
    printf("  %-24s%8s%8s%8s%12s\n", "ms a frame", "median", "p99", "loop", "daemon CPU");
}

static bool measure_watching(const struct plan *plan, struct error *error) {
    const struct run_spec spec = plan_trial(plan, SCENE_SWARM, plan_largest_size(plan));
    struct recording_cost cost;
    print_heading("Watching", &spec);
    if (!measure_cost(plan, &spec, WATCHED, &cost, error)) return false;
    printf("  watching adds %+.1f%% to the mean frame\n", percent_added(&cost));
    return true;
}

bool recording_study_run(const struct plan *plan, struct recording_study *study, struct error *error) {
    const uint32_t largest = plan_largest_size(plan);
    const struct run_spec spec = plan_trial(plan, SCENE_SWARM, largest < SMALL_CROWD ? largest : SMALL_CROWD);
    *study =
        (struct recording_study){.ran = true,
                                 .is_standard = largest >= SMALL_CROWD && plan->frame_count >= SCENE_FRAMES &&
                                                plan->substeps == 0 && plan->solver == 0};
    print_heading("Recording", &spec);
    return measure_cost(plan, &spec, PACED, &study->paced, error) &&
           measure_cost(plan, &spec, BACK_TO_BACK, &study->back_to_back, error) &&
           measure_watching(plan, error);
}

const char recording_target_description[] =
    "recording swarm 10,000 at 60 Hz: under 10% added to a frame, and no frame lost";

struct judgement recording_target_judge(const struct recording_study *study) {
    const struct recording_cost *paced = &study->paced;
    if (!study->ran) return not_judged_without_study("recording");
    if (!study->is_standard) return not_judged_with_other_settings();
    return make_judgement(verdict_of(percent_added(paced) < 10 && paced->kept_count == paced->played_count),
                          "%+.1f%%, %.2f against %.2f ms, %s lost; back to back %+.1f%%",
                          percent_added(paced), paced->recorded_ms, paced->plain_ms,
                          format_number(paced->played_count - paced->kept_count).text,
                          percent_added(&study->back_to_back));
}
