/* jostlectl replay: solves each frame of a recording again, and compares the results with the recorded ones.
 */
#include <inttypes.h>
#include <stdio.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/commands.h"
#include "client/ctl/recording/compare.h"
#include "client/ctl/recording/rerun.h"
#include "client/ctl/recording/summary.h"
#include "client/ctl/term/progress.h"
#include "client/lib/backend.h"
#include "daemon/engine/port/port.h"
#include "shm/base/version.h"

struct replay {
    uint32_t from_tick, to_tick; /* 0: no limit */
    uint32_t thread_count;
    enum isa isa;
    struct recording *recording;
    struct rerun *rerun;
    struct comparison comparison;
    struct meter meter;
    uint64_t lost_level; /* the hash of a level that could not be read, or 0 */
    uint64_t solved_count, differing_count, damaged_count, refused_count;
    uint64_t last_hash;
};

static bool find_level(struct replay *replay, const struct recorded_frame *head, struct error *failure) {
    const uint64_t hash = head->level_hash;
    if (!(head->flags & FRAME_HAS_LEVEL) || rerun_has_level(replay->rerun, hash)) return true;
    if (hash != 0 && hash == replay->lost_level) return error_set(failure, "the level is lost");
    const jostle_geometry *geometry = recording_level(replay->recording, hash, failure);
    if (geometry && rerun_build_level(replay->rerun, hash, geometry, failure)) return true;
    replay->lost_level = hash;
    return false;
}

static void print_difference(const struct replay *replay, const struct recording_frame *recorded,
                             const struct recording_frame *solved, const struct error *failure) {
    const struct comparison *comparison = &replay->comparison;
    meter_end(&replay->meter);
    printf("\nFrame %" PRIu64, recorded->head.tick);
    if (!solved) {
        printf(" cannot be solved: %s.\n", failure->text);
        return;
    }
    printf(" is the first to differ: its hash was %016" PRIx64 ", and is now %016" PRIx64 ".\n",
           recorded->head.hash, solved->head.hash);
    difference_print(&comparison->difference, (const char *const[]){"recorded", "replayed"});
    if (comparison->agent_count > 1)
        printf("  and %s\n", format_count(comparison->agent_count - 1, "more agent").text);
}

/* Each frame is solved from its recorded inputs, so a difference does not carry over to the next frame. */
static bool replay_frame(struct replay *replay, size_t index, struct error *error) {
    const struct recorded_frame *head = recording_head(replay->recording, index);
    if (head->flags & FRAME_RESULTS_ONLY)
        return error_set(error, "it was recorded with --results-only, so it cannot be solved again");
    struct error failure;
    const struct recording_frame *recorded = recording_read(replay->recording, index, &failure);
    if (!recorded || !find_level(replay, head, &failure)) {
        meter_end(&replay->meter);
        note_damage(&replay->damaged_count, &failure);
        return true;
    }
    replay->refused_count += (head->flags & FRAME_REFUSED) != 0;
    if (head->flags & FRAME_REFUSED) return true;

    const struct recording_frame *const frames[2] = {recorded,
                                                     rerun_solve(replay->rerun, recorded, &failure)};
    const enum mismatch mismatch = frames[1] ? compare_frames(&replay->comparison, frames) : MISMATCH_RESULT;
    if (mismatch == MISMATCH_NO_MEMORY) return error_set(error, "out of memory");
    if (mismatch != MISMATCH_NONE && replay->differing_count++ == 0)
        print_difference(replay, recorded, frames[1], &failure);
    replay->solved_count++;
    replay->last_hash = head->hash;
    return true;
}

static bool conclude_replay(const struct replay *replay, struct error *error) {
    const struct recording_info *info = recording_info(replay->recording);
    const struct formatted solved = format_count(replay->solved_count, "frame");
    if (replay->refused_count > 0)
        printf("Skipped %s that the daemon refused.\n", format_count(replay->refused_count, "frame").text);
    if (replay->differing_count > 0 && info->world.simulation_version != SIMULATION_VERSION)
        return error_set(error,
                         "results differ in %s of %s, as they may: simulation version %u made the recording, "
                         "and this is %d",
                         format_number(replay->differing_count).text, solved.text,
                         info->world.simulation_version, SIMULATION_VERSION);
    if (replay->differing_count > 0)
        return error_set(error, "results differ in %s of %s", format_number(replay->differing_count).text,
                         solved.text);
    if (replay->solved_count > 0)
        printf("Replayed %s: every hash matches. The last is %016" PRIx64 ".\n", solved.text,
               replay->last_hash);
    if (replay->damaged_count > 0)
        return error_set(error, "the file is damaged, and %s could not be read",
                         format_count(replay->damaged_count, "frame").text);
    if (info->skipped_bytes > 0) return error_set(error, "the file is damaged");
    return replay->solved_count > 0 || error_set(error, "there is no frame to replay");
}

static bool replay_all(struct replay *replay, struct error *error) {
    const struct recording_info *info = recording_info(replay->recording);
    const size_t first = recording_find(replay->recording, replay->from_tick);
    const size_t end = replay->to_tick ? recording_find(replay->recording, (uint64_t)replay->to_tick + 1)
                                       : info->frame_count;
    replay->comparison.units_per_metre = info->world.settings.units_per_metre;
    replay->rerun = rerun_create(&info->world.settings, replay->isa, replay->thread_count, error);
    if (!replay->rerun) return false;
    replay->meter = meter_begin("replaying");
    size_t index = first;
    for (; index < end && replay_frame(replay, index, error); index++)
        meter_show(&replay->meter, 0, index - first, end - first);
    meter_end(&replay->meter);
    return index >= end && conclude_replay(replay, error);
}

static bool read_options(const struct arguments *arguments, struct replay *replay, struct error *error) {
    const uint32_t cpu_count = port_cpu_count();
    replay->thread_count = cpu_count < MAX_THREADS ? cpu_count : MAX_THREADS;
    const char *isa = arguments_text(arguments, "--isa");
    return arguments_count(arguments, "--from", 1, UINT32_MAX, &replay->from_tick, error) &&
           arguments_count(arguments, "--to", replay->from_tick ? replay->from_tick : 1, UINT32_MAX,
                           &replay->to_tick, error) &&
           arguments_count(arguments, "--threads", 1, MAX_THREADS, &replay->thread_count, error) &&
           isa_choose(isa ? isa : "auto", &replay->isa, error);
}

static enum exit_code run_replay(const struct arguments *arguments, struct error *error) {
    const char *path = arguments_text(arguments, "--file");
    struct replay replay = {0};
    if (!read_options(arguments, &replay, error)) return CODE_USAGE;
    replay.recording = recording_open(path, error);
    if (!replay.recording) return CODE_FAILED;
    summary_print(replay.recording, "", path);
    const bool matched = replay_all(&replay, error);
    rerun_destroy(replay.rerun);
    comparison_free(&replay.comparison);
    recording_close(replay.recording);
    return matched ? CODE_DONE : CODE_FAILED;
}

const struct command replay_command = {
    .name = "replay",
    .summary = "Solve a recording again, and check every hash",
    .details = "It needs no daemon. Exits with 1 if a result differs or the file is damaged.\n",
    .flags = {{"--file", "FILE", "the recording; - is standard input", true},
              {"--from", "N", "the first frame to solve", false},
              {"--to", "N", "the last", false},
              {"--threads", "N", "how many solve (default: one for each CPU)", false},
              {"--isa", "NAME", "auto, scalar, sse2, avx2, avx512 or neon (default: auto)", false}},
    .required_operands = 1,
    .run = run_replay,
};
