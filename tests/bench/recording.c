#include "tests/bench/recording.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/cli/program.h"
#include "client/ctl/cli/words.h"
#include "client/ctl/recording/reader.h"
#include "shm/recording/name.h"
#include "tests/bench/service/samples.h"

enum side { PLAIN, RECORDED, SIDE_COUNT };
enum part { PACED, BACK_TO_BACK, WATCHED };

/* Short turns share the machine's moods out evenly. Back to back there are none, since the recorder would
 * catch up during the other side's. */
enum { PACED_TURN_FRAMES = 4 };

#define WATCHER_TIMEOUT_NS (20 * NS_PER_S)
#define TICK_NS (NS_PER_S / SCENE_FRAMES_PER_S)

struct tally {
    enum part part;
    struct samples ms[SIDE_COUNT];
    uint64_t spent_ns[SIDE_COUNT], cpu_ns[SIDE_COUNT]; /* by the game's loop, and by the daemon */
    uint64_t played_count, kept_count;
    uint64_t file_bytes, file_agent_count;
};

struct match {
    struct private_daemon daemon;
    char path[128];
    struct play sides[SIDE_COUNT];
    uint32_t first_timed, frame_count;
    pid_t watcher;
};

static bool play_until(struct match *match, enum side side, uint32_t end, struct tally *tally,
                       struct error *error) {
    struct play *play = &match->sides[side];
    const uint64_t start_ns = monotonic_ns(), start_cpu_ns = private_daemon_cpu_ns(&match->daemon);
    for (uint64_t due_ns = start_ns + TICK_NS; play->frames_done < end; due_ns += TICK_NS) {
        if (!play_frame(play, error)) return false;
        if (tally) samples_add(&tally->ms[side], laps_latest_ms(&play->frames));
        if (tally && tally->part != BACK_TO_BACK) timing_sleep_until(due_ns);
    }
    if (!tally) return true;
    tally->spent_ns[side] += monotonic_ns() - start_ns;
    tally->cpu_ns[side] += private_daemon_cpu_ns(&match->daemon) - start_cpu_ns;
    return true;
}

static bool play_paced(struct match *match, struct tally *tally, struct error *error) {
    if (!play_until(match, RECORDED, match->first_timed, NULL, error) ||
        !play_until(match, PLAIN, match->first_timed, NULL, error))
        return false;
    for (uint32_t end = match->first_timed; end < match->frame_count;) {
        end = match->frame_count - end < PACED_TURN_FRAMES ? match->frame_count : end + PACED_TURN_FRAMES;
        for (enum side side = PLAIN; side < SIDE_COUNT; side++)
            if (!play_until(match, side, end, tally, error)) return false;
    }
    return true;
}

static bool play_back_to_back(struct match *match, struct tally *tally, struct error *error) {
    for (enum side side = PLAIN; side < SIDE_COUNT; side++)
        if (!play_until(match, side, match->first_timed, NULL, error) ||
            !play_until(match, side, match->frame_count, tally, error))
            return false;
    return true;
}

/* It draws as often as on a terminal, and ends with the world. */
static bool start_watcher(struct match *match, struct error *error) {
    struct program_path path;
    if (!program_find_beside("../bin/jostlectl", &path))
        return error_set(error, "jostlectl has not been built");
    const int pictures = open(match->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    const char *const words[] = {
        path.text, "watch", "2", "--rate=10", "--count=0", "--socket", match->daemon.socket.text, NULL};
    const bool started = program_start(words, pictures, STDERR_FILENO, &match->watcher, error);
    close(pictures);
    return started;
}

/* A short study may be over before the watcher has started. */
static bool play_until_drawn(struct match *match, struct error *error) {
    const uint64_t end_ns = monotonic_ns() + WATCHER_TIMEOUT_NS;
    for (struct stat file; stat(match->path, &file) < 0 || file.st_size == 0;) {
        if (monotonic_ns() > end_ns) return error_set(error, "jostlectl watch drew nothing");
        if (!play_frame(&match->sides[RECORDED], error)) return false;
        timing_sleep_until(monotonic_ns() + TICK_NS);
    }
    return true;
}

static bool await_watcher(const struct match *match, struct error *error) {
    const int status = program_wait(match->watcher);
    return status == 0 || program_refuse_ending("jostlectl watch", status, error);
}

static bool play_both(struct match *match, const struct trial *trial, struct tally *tally,
                      struct error *error) {
    (void)unsetenv(RECORD_VARIABLE);
    if (!play_open(&match->sides[PLAIN], match->daemon.socket.text, trial, error)) return false;
    if (tally->part != WATCHED) (void)setenv(RECORD_VARIABLE, match->path, 1);
    bool played = play_open(&match->sides[RECORDED], match->daemon.socket.text, trial, error);
    (void)unsetenv(RECORD_VARIABLE);
    if (played) {
        played = (tally->part != WATCHED || start_watcher(match, error)) &&
                 (tally->part == BACK_TO_BACK ? play_back_to_back : play_paced)(match, tally, error) &&
                 (match->sides[PLAIN].output->hash == match->sides[RECORDED].output->hash ||
                  error_set(error, "recording changed the world's hash")) &&
                 (tally->part != WATCHED || play_until_drawn(match, error));
        play_close(&match->sides[RECORDED]);
    }
    play_close(&match->sides[PLAIN]);
    return played;
}

/* Frames that were not recorded would flatter the time. */
static bool count_kept(const struct match *match, struct tally *tally, struct error *error) {
    struct recording *recording = recording_open(match->path, error);
    if (!recording) return false;
    const struct recording_info *info = recording_info(recording);
    tally->kept_count += info->frame_count - recording_find(recording, match->first_timed + 1);
    tally->file_bytes += info->file_bytes;
    tally->file_agent_count += info->frame_count * match->sides[RECORDED].trial.agent_count;
    recording_close(recording);
    return true;
}

static bool run_round(const struct trial *trial, struct tally *tally, struct error *error) {
    struct match match = {
        .first_timed = trial->frame_count > SCENE_TIMED_FRAMES ? trial->frame_count - SCENE_TIMED_FRAMES : 0,
        .frame_count = trial->frame_count};
    if (!contest_start_daemon(&match.daemon, error)) return false;
    (void)snprintf(match.path, sizeof match.path, "%s/study.jrec", match.daemon.folder.path);
    const bool played =
        play_both(&match, trial, tally, error) &&
        (tally->part == WATCHED ? await_watcher(&match, error) : count_kept(&match, tally, error));
    tally->played_count += match.frame_count - match.first_timed;
    return private_daemon_stop(&match.daemon, error) && played;
}

static double percent_added(const struct recording_cost *cost) { return 100 * (cost->ratio - 1); }

static void print_tally(const struct tally *tally, const struct spread spreads[SIDE_COUNT]) {
    const double ms_each = 1.0 / (double)NS_PER_MS / (double)tally->played_count;
    for (enum side side = PLAIN; side < SIDE_COUNT; side++) {
        printf("  %-14s%-10s%8.3f%8.2f%8.2f%12.2f",
               side                          ? ""
               : tally->part == BACK_TO_BACK ? "back to back"
                                             : "at 60 Hz",
               side == PLAIN            ? "plain"
               : tally->part == WATCHED ? "watched"
                                        : "recorded",
               spreads[side].median, spreads[side].p99, (double)tally->spent_ns[side] * ms_each,
               (double)tally->cpu_ns[side] * ms_each);
        if (side == RECORDED && tally->part != WATCHED)
            printf("  kept %s of %s, %.1f bytes an agent", words_grouped(tally->kept_count).text,
                   words_grouped(tally->played_count).text,
                   (double)tally->file_bytes / (double)tally->file_agent_count);
        putchar('\n');
    }
}

/* Both sides solve the same frames, of which some take twice as long as others. */
static double median_ratio(const struct samples ms[SIDE_COUNT]) {
    struct samples ratios = {0};
    for (size_t i = 0; i < ms[PLAIN].count && i < ms[RECORDED].count; i++)
        samples_add(&ratios, ms[RECORDED].values[i] / ms[PLAIN].values[i]);
    return samples_sum_up(&ratios).median;
}

/* A watcher is given only some frames, which a median would hide. */
static double ratio_of_sums(const struct samples ms[SIDE_COUNT]) {
    double sums[SIDE_COUNT] = {0};
    for (enum side side = PLAIN; side < SIDE_COUNT; side++)
        for (size_t i = 0; i < ms[side].count; i++) sums[side] += ms[side].values[i];
    return sums[RECORDED] / sums[PLAIN];
}

static bool measure_cost(const struct plan *plan, const struct trial *trial, enum part part,
                         struct recording_cost *cost, struct error *error) {
    struct tally tally = {.part = part};
    bool played = true;
    (void)fflush(stdout);
    for (uint32_t round = 0; round < plan->round_count && played; round++)
        played = run_round(trial, &tally, error);
    const double ratio = (part == WATCHED ? ratio_of_sums : median_ratio)(tally.ms);
    const struct spread spreads[SIDE_COUNT] = {samples_sum_up(&tally.ms[PLAIN]),
                                               samples_sum_up(&tally.ms[RECORDED])};
    *cost = (struct recording_cost){spreads[PLAIN].median, spreads[RECORDED].median, ratio,
                                    tally.played_count, tally.kept_count};
    if (played) print_tally(&tally, spreads);
    return played;
}

static void print_heading(const char *doing, const struct trial *trial) {
    printf("\n%s %s\n", doing, trial_label(trial).text);
    printf("  %-24s%8s%8s%8s%12s\n", "ms a frame", "median", "p99", "loop", "daemon CPU");
}

static bool measure_watching(const struct plan *plan, struct error *error) {
    const struct trial trial = plan_trial(plan, SCENE_SWARM, plan_largest_size(plan));
    struct recording_cost cost;
    print_heading("Watching", &trial);
    if (!measure_cost(plan, &trial, WATCHED, &cost, error)) return false;
    printf("  watching adds %+.1f%% to the mean frame\n", percent_added(&cost));
    return true;
}

bool recording_study_run(const struct plan *plan, struct recording_study *study, struct error *error) {
    const uint32_t largest = plan_largest_size(plan);
    const struct trial trial = plan_trial(plan, SCENE_SWARM, largest < SMALL_CROWD ? largest : SMALL_CROWD);
    *study =
        (struct recording_study){.ran = true,
                                 .is_standard = largest >= SMALL_CROWD && plan->frame_count >= SCENE_FRAMES &&
                                                plan->substeps == 0 && plan->solver == 0};
    print_heading("Recording", &trial);
    return measure_cost(plan, &trial, PACED, &study->paced, error) &&
           measure_cost(plan, &trial, BACK_TO_BACK, &study->back_to_back, error) &&
           measure_watching(plan, error);
}

const char recording_claim[] =
    "recording swarm 10,000 at 60 Hz: under 10% added to a frame, and no frame lost";

struct judgement recording_bar_judge(const struct recording_study *study) {
    const struct recording_cost *paced = &study->paced;
    if (!study->ran) return conclude(VERDICT_NOT_JUDGED, "no run of the study recording");
    if (!study->is_standard)
        return conclude(VERDICT_NOT_JUDGED, "it ran with other agents, frames, substeps or solver");
    return conclude(verdict_of(percent_added(paced) < 10 && paced->kept_count == paced->played_count),
                    "%+.1f%%, %.2f against %.2f ms, %s lost; back to back %+.1f%%", percent_added(paced),
                    paced->recorded_ms, paced->plain_ms,
                    words_grouped(paced->played_count - paced->kept_count).text,
                    percent_added(&study->back_to_back));
}
