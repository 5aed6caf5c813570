#include "tests/bench/recording.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/ctl/recording/reader.h"
#include "client/ctl/words.h"
#include "shm/recording/name.h"
#include "tests/bench/service/samples.h"

enum side { PLAIN, RECORDED, SIDE_COUNT };

/* Short turns share the machine's moods out evenly. Back to back there are none, since the recorder would
 * catch up during the other side's. */
enum { PACED_TURN_FRAMES = 4 };

#define TICK_NS (NS_PER_S / SCENE_FRAMES_PER_S)

struct tally {
    bool is_paced;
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
};

static bool play_until(struct match *match, enum side side, uint32_t end, struct tally *tally,
                       struct problem *problem) {
    struct play *play = &match->sides[side];
    const uint64_t start_ns = monotonic_ns(), start_cpu_ns = private_daemon_cpu_ns(&match->daemon);
    for (uint64_t due_ns = start_ns + TICK_NS; play->frames_done < end; due_ns += TICK_NS) {
        if (!play_frame(play, problem)) return false;
        if (tally) samples_add(&tally->ms[side], laps_latest_ms(&play->frames));
        if (tally && tally->is_paced) timing_sleep_until(due_ns);
    }
    if (!tally) return true;
    tally->spent_ns[side] += monotonic_ns() - start_ns;
    tally->cpu_ns[side] += private_daemon_cpu_ns(&match->daemon) - start_cpu_ns;
    return true;
}

static bool play_paced(struct match *match, struct tally *tally, struct problem *problem) {
    if (!play_until(match, RECORDED, match->first_timed, NULL, problem) ||
        !play_until(match, PLAIN, match->first_timed, NULL, problem))
        return false;
    for (uint32_t end = match->first_timed; end < match->frame_count;) {
        end = match->frame_count - end < PACED_TURN_FRAMES ? match->frame_count : end + PACED_TURN_FRAMES;
        for (enum side side = PLAIN; side < SIDE_COUNT; side++)
            if (!play_until(match, side, end, tally, problem)) return false;
    }
    return true;
}

static bool play_back_to_back(struct match *match, struct tally *tally, struct problem *problem) {
    for (enum side side = PLAIN; side < SIDE_COUNT; side++)
        if (!play_until(match, side, match->first_timed, NULL, problem) ||
            !play_until(match, side, match->frame_count, tally, problem))
            return false;
    return true;
}

static bool play_both(struct match *match, const struct trial *trial, struct tally *tally,
                      struct problem *problem) {
    (void)unsetenv(RECORD_VARIABLE);
    if (!play_open(&match->sides[PLAIN], match->daemon.socket.text, trial, problem)) return false;
    (void)setenv(RECORD_VARIABLE, match->path, 1);
    bool played = play_open(&match->sides[RECORDED], match->daemon.socket.text, trial, problem);
    (void)unsetenv(RECORD_VARIABLE);
    if (played) {
        played = (tally->is_paced ? play_paced : play_back_to_back)(match, tally, problem) &&
                 (match->sides[PLAIN].output->hash == match->sides[RECORDED].output->hash ||
                  refuse(problem, "recording changed the world's hash"));
        play_close(&match->sides[RECORDED]);
    }
    play_close(&match->sides[PLAIN]);
    return played;
}

/* Frames that were not recorded would flatter the time. */
static bool count_kept(const struct match *match, struct tally *tally, struct problem *problem) {
    struct recording *recording = recording_open(match->path, problem);
    if (!recording) return false;
    const struct recording_info *info = recording_info(recording);
    tally->played_count += match->frame_count - match->first_timed;
    tally->kept_count += info->frame_count - recording_find(recording, match->first_timed + 1);
    tally->file_bytes += info->file_bytes;
    tally->file_agent_count += info->frame_count * match->sides[RECORDED].trial.agent_count;
    recording_close(recording);
    return true;
}

static bool run_round(const struct trial *trial, struct tally *tally, struct problem *problem) {
    struct match match = {
        .first_timed = trial->frame_count > SCENE_TIMED_FRAMES ? trial->frame_count - SCENE_TIMED_FRAMES : 0,
        .frame_count = trial->frame_count};
    if (!contest_start_daemon(&match.daemon, problem)) return false;
    (void)snprintf(match.path, sizeof match.path, "%s/study.jrec", match.daemon.folder.path);
    const bool played = play_both(&match, trial, tally, problem) && count_kept(&match, tally, problem);
    return private_daemon_stop(&match.daemon, problem) && played;
}

static double percent_added(const struct recording_cost *cost) { return 100 * (cost->ratio - 1); }

static void print_tally(const struct tally *tally, const struct spread spreads[SIDE_COUNT]) {
    const double ms_each = 1.0 / (double)NS_PER_MS / (double)tally->played_count;
    for (enum side side = PLAIN; side < SIDE_COUNT; side++) {
        printf("  %-14s%-10s%8.3f%8.2f%8.2f%12.2f",
               side              ? ""
               : tally->is_paced ? "at 60 Hz"
                                 : "back to back",
               side ? "recorded" : "plain", spreads[side].median, spreads[side].p99,
               (double)tally->spent_ns[side] * ms_each, (double)tally->cpu_ns[side] * ms_each);
        if (side == RECORDED)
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

static bool measure_cost(const struct plan *plan, const struct trial *trial, bool is_paced,
                         struct recording_cost *cost, struct problem *problem) {
    struct tally tally = {.is_paced = is_paced};
    bool played = true;
    (void)fflush(stdout);
    for (uint32_t round = 0; round < plan->round_count && played; round++)
        played = run_round(trial, &tally, problem);
    const double ratio = median_ratio(tally.ms);
    const struct spread spreads[SIDE_COUNT] = {samples_sum_up(&tally.ms[PLAIN]),
                                               samples_sum_up(&tally.ms[RECORDED])};
    *cost = (struct recording_cost){spreads[PLAIN].median, spreads[RECORDED].median, ratio,
                                    tally.played_count, tally.kept_count};
    if (played) print_tally(&tally, spreads);
    return played;
}

bool recording_study_run(const struct plan *plan, struct recording_study *study, struct problem *problem) {
    const uint32_t largest = plan_largest_size(plan);
    const struct trial trial = plan_trial(plan, SCENE_SWARM, largest < SMALL_CROWD ? largest : SMALL_CROWD);
    *study =
        (struct recording_study){.ran = true,
                                 .is_standard = largest >= SMALL_CROWD && plan->frame_count >= SCENE_FRAMES &&
                                                plan->substeps == 0 && plan->solver == 0};
    printf("\nRecording %s\n", trial_label(&trial).text);
    printf("  %-24s%8s%8s%8s%12s\n", "ms a frame", "median", "p99", "loop", "daemon CPU");
    return measure_cost(plan, &trial, true, &study->paced, problem) &&
           measure_cost(plan, &trial, false, &study->back_to_back, problem);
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
