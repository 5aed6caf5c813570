/* jostlectl diff: finds the first frame in which two recordings differ. */
#include <inttypes.h>
#include <stdio.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/commands.h"
#include "client/ctl/recording/compare.h"
#include "client/ctl/recording/summary.h"
#include "client/ctl/term/progress.h"

static const char *const labels[2] = {"A", "B"};

struct diff {
    struct recording *sides[2];
    bool is_by_game_tick;
    struct array chosen[2];    /* of size_t: the indices of the frames to compare, whose ticks rise */
    uint64_t deepest_rollback; /* in game ticks */
    uint64_t shifts[2];        /* added to each recording's ticks before they are matched */
    size_t next[2];            /* the index into `chosen` of the next frame to compare */
    struct comparison comparison;
    uint64_t compared_count, damaged_count;
    uint64_t agreed_tick; /* of A's last frame that was compared and equal; 0 if there is none */
    bool queries_differ;
};

/* ---- Matching frames. A tick here is the game's if both recordings have those, and otherwise the world's.
 */

static size_t frame_count_of(const struct diff *diff, int side) { return diff->chosen[side].count; }

static size_t index_of(const struct diff *diff, int side, size_t chosen) {
    return ((const size_t *)diff->chosen[side].items)[chosen];
}

static const struct recorded_frame *head_of(const struct diff *diff, int side, size_t chosen) {
    return recording_head(diff->sides[side], index_of(diff, side, chosen));
}

static const struct recorded_frame *next_head(const struct diff *diff, int side) {
    return head_of(diff, side, diff->next[side]);
}

static uint64_t tick_of(const struct diff *diff, const struct recorded_frame *head) {
    return diff->is_by_game_tick ? head->game_tick : head->tick;
}

static uint64_t last_tick(const struct diff *diff, int side) {
    return frame_count_of(diff, side) > 0 ? tick_of(diff, head_of(diff, side, frame_count_of(diff, side) - 1))
                                          : 0;
}

static bool has_game_ticks(const struct recording *recording) {
    for (size_t i = 0; i < recording_info(recording)->frame_count; i++)
        if (recording_head(recording, i)->game_tick != 0) return true;
    return false;
}

/* A submit of some tick is a rollback if that tick has been reached before. It replaces the earlier submits
 * of that tick and of all later ones. */
static bool choose_frames(struct diff *diff, int side) {
    struct array *chosen = &diff->chosen[side];
    const size_t count = recording_info(diff->sides[side])->frame_count;
    chosen->count = 0;
    if (!array_reserve(chosen, count, sizeof(size_t))) return false;
    for (size_t i = 0; i < count; i++) {
        const uint64_t tick = tick_of(diff, recording_head(diff->sides[side], i));
        const size_t before = chosen->count;
        if (tick == 0 && diff->is_by_game_tick) continue;
        while (chosen->count > 0 && last_tick(diff, side) >= tick) chosen->count--;
        if (before - chosen->count > diff->deepest_rollback) diff->deepest_rollback = before - chosen->count;
        ((size_t *)chosen->items)[chosen->count++] = i;
    }
    return true;
}

/* Advances both recordings to the next tick that they share. Returns false if there is none. */
static bool align(struct diff *diff) {
    while (diff->next[0] < frame_count_of(diff, 0) && diff->next[1] < frame_count_of(diff, 1)) {
        const uint64_t a = tick_of(diff, next_head(diff, 0)) + diff->shifts[0],
                       b = tick_of(diff, next_head(diff, 1)) + diff->shifts[1];
        if (a == b) return true;
        diff->next[a > b]++;
    }
    return false;
}

/* ---- Reporting */

static const char *unit_of(const struct diff *diff) { return diff->is_by_game_tick ? "game tick" : "frame"; }

/* A private world counts its frames from 1, so a lockstep peer that joined late has different ticks for the
 * same frames. Looks for one recording's first hash in the other, and prints the --offset that aligns them.
 */
static void suggest_offset(const struct diff *diff) {
    for (int side = 0; side < 2 && frame_count_of(diff, side) > 0; side++) {
        const struct recorded_frame *first = head_of(diff, side, 0);
        for (size_t i = 0; i < frame_count_of(diff, !side) && first->agent_count > 0; i++) {
            const struct recorded_frame *other = head_of(diff, !side, i);
            if (other->hash != first->hash) continue;
            const uint64_t ahead = tick_of(diff, other) - tick_of(diff, first),
                           offset = side ? ahead : -ahead;
            if (offset != diff->shifts[1] - diff->shifts[0])
                printf("%s's first frame has the hash of %s's %s %" PRIu64 "; try --offset=%" PRId64 ".\n",
                       labels[side], labels[!side], unit_of(diff), tick_of(diff, other), (int64_t)offset);
            return;
        }
    }
}

static void print_mismatch(const struct diff *diff, const char *explanation) {
    const uint64_t tick = next_head(diff, 0)->tick, other_tick = next_head(diff, 1)->tick;
    if (diff->is_by_game_tick)
        printf("\nGame tick %" PRIu64 " (A's frame %" PRIu64 ", B's %" PRIu64 ")",
               next_head(diff, 0)->game_tick, tick, other_tick);
    else
        printf("\nFrame %" PRIu64, tick);
    if (!diff->is_by_game_tick && other_tick != tick) printf(" (B's %" PRIu64 ")", other_tick);
    printf(": %s\n", explanation);
    difference_print(&diff->comparison.difference, labels);
    if (diff->comparison.agent_count > 1)
        printf("  and %s\n", format_count(diff->comparison.agent_count - 1, "more agent").text);
}

static enum exit_code report(const struct diff *diff, enum mismatch mismatch, struct error *error) {
    const uint64_t tick = tick_of(diff, next_head(diff, 0));
    const bool has_inputs = !((next_head(diff, 0)->flags | next_head(diff, 1)->flags) & FRAME_RESULTS_ONLY);
    print_mismatch(diff, mismatch == MISMATCH_INPUT ? "an input differs first."
                         : has_inputs               ? "a result differs first."
                                                    : "a result differs; not all its inputs were recorded.");
    for (int side = 0; side < 2; side++)
        if (next_head(diff, side)->flags & FRAME_PARTIAL)
            printf("In %s this frame is partial: a member was late or refused.\n", labels[side]);
    for (int side = 0; side < 2; side++)
        if (frame_count_of(diff, side) - diff->next[side] <= diff->deepest_rollback)
            printf(
                "%s ends soon after this, so its frame may be a prediction that was yet to be rolled back.\n",
                labels[side]);
    if (diff->agreed_tick + 1 != tick)
        puts("The frame before it could not be compared, so they may have diverged earlier.");
    if (diff->agreed_tick == 0) suggest_offset(diff);
    error_set(error, "the recordings differ in %s %" PRIu64, unit_of(diff), tick);
    return CODE_FAILED;
}

static enum mismatch compare_next(struct diff *diff) {
    const struct recording_frame *frames[2];
    struct error failure;
    for (int side = 0; side < 2; side++) {
        frames[side] = recording_read(diff->sides[side], index_of(diff, side, diff->next[side]), &failure);
        if (frames[side]) continue;
        note_damage(&diff->damaged_count, &failure);
        return MISMATCH_NONE;
    }
    const enum mismatch mismatch = compare_frames(&diff->comparison, frames);
    if (mismatch < MISMATCH_QUERY) return mismatch;
    /* Peers often make different queries, and that must not hide a later desync. */
    if (mismatch == MISMATCH_QUERY && !diff->queries_differ)
        print_mismatch(diff, "an input differs first, but only a query, which moves no agent.");
    diff->queries_differ |= mismatch == MISMATCH_QUERY;
    diff->compared_count++;
    diff->agreed_tick = tick_of(diff, &frames[0]->head);
    return MISMATCH_NONE;
}

/* A match that starts its ticks again looks like a rollback of the whole of the last one. */
static void print_left_out(const struct diff *diff, int side) {
    const size_t count = recording_info(diff->sides[side])->frame_count;
    if (!diff->is_by_game_tick || count == frame_count_of(diff, side)) return;
    printf("Of %s's %s, %s were left out: they have no game tick, or it went back before them.\n",
           labels[side], format_count(count, "frame").text,
           format_number(count - frame_count_of(diff, side)).text);
}

static enum exit_code report_agreement(const struct diff *diff, struct error *error) {
    if (diff->compared_count == 0) {
        suggest_offset(diff);
        error_set(error, "the recordings have no %s in common", unit_of(diff));
        return CODE_FAILED;
    }
    printf("\nNo %sdifference in the %s that both have.\n", diff->queries_differ ? "other " : "",
           format_count(diff->compared_count, unit_of(diff)).text);
    bool is_damaged = diff->damaged_count > 0;
    for (int side = 0; side < 2; side++) {
        const uint64_t left_count = frame_count_of(diff, side) - diff->compared_count - diff->damaged_count;
        if (left_count > 0)
            printf("Only %s has %s.\n", labels[side],
                   format_count(left_count, diff->is_by_game_tick ? "more game tick" : "more frame").text);
        print_left_out(diff, side);
        is_damaged |= recording_info(diff->sides[side])->skipped_bytes > 0;
    }
    if (!diff->queries_differ && !is_damaged) return CODE_DONE;
    error_set(error, diff->queries_differ ? "the recordings differ in their queries"
                                          : "a recording is damaged, so not all of it was compared");
    return CODE_FAILED;
}

static enum exit_code compare_all(struct diff *diff, struct error *error) {
    const struct world_settings *settings = &recording_info(diff->sides[0])->world.settings;
    struct difference *difference = &diff->comparison.difference;
    diff->comparison.units_per_metre = settings->units_per_metre;
    if (settings_differ(settings, &recording_info(diff->sides[1])->world.settings, difference)) {
        puts("\nEvery frame: an input differs first.");
        difference_print(difference, labels);
        error_set(error, "the recordings differ in their settings");
        return CODE_FAILED;
    }
    struct meter meter = meter_begin("comparing");
    diff->is_by_game_tick = has_game_ticks(diff->sides[0]) && has_game_ticks(diff->sides[1]);
    enum mismatch mismatch =
        choose_frames(diff, 0) && choose_frames(diff, 1) ? MISMATCH_NONE : MISMATCH_NO_MEMORY;
    for (; mismatch == MISMATCH_NONE && align(diff) && (mismatch = compare_next(diff)) == MISMATCH_NONE;
         diff->next[0]++, diff->next[1]++)
        meter_show(&meter, 0, diff->next[0], frame_count_of(diff, 0));
    meter_end(&meter);
    if (mismatch == MISMATCH_NONE) return report_agreement(diff, error);
    if (mismatch != MISMATCH_NO_MEMORY) return report(diff, mismatch, error);
    error_set(error, "out of memory");
    return CODE_FAILED;
}

static bool read_offset(const char *text, struct diff *diff, struct error *error) {
    if (!text) return true;
    const bool is_negative = *text == '-';
    uint32_t size = 0;
    if (!argument_count("--offset", text + is_negative, 0, UINT32_MAX, &size, error)) return false;
    diff->shifts[!is_negative] = size;
    return true;
}

static enum exit_code run_diff(const struct arguments *arguments, struct error *error) {
    const char *const paths[2] = {arguments_text(arguments, "--first"),
                                  arguments_text(arguments, "--second")};
    struct diff diff = {0};
    if (!read_offset(arguments_text(arguments, "--offset"), &diff, error)) return CODE_USAGE;
    enum exit_code code = CODE_FAILED;
    diff.sides[0] = recording_open(paths[0], error);
    diff.sides[1] = diff.sides[0] ? recording_open(paths[1], error) : NULL;
    if (diff.sides[1]) {
        summary_print(diff.sides[0], "A is ", paths[0]);
        summary_print(diff.sides[1], "B is ", paths[1]);
        code = compare_all(&diff, error);
    }
    comparison_free(&diff.comparison);
    for (int side = 0; side < 2; side++) {
        array_free(&diff.chosen[side]);
        recording_close(diff.sides[side]);
    }
    return code;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Find where two recordings first differ",
    .details = "Names the frame, agent and field, and whether an input or a result differed first.\n"
               "Agents are matched by id, and frames by number. If both recordings have the game's ticks,\n"
               "the last submits of each tick are matched instead. Exits with 1 on a difference.\n",
    .flags = {{"--first", "A", "a recording", true},
              {"--second", "B", "the recording to compare it with", true},
              {"--offset", "N", "match B's frame 1 with A's frame 1 + N; may be negative", false}},
    .required_flag_count = 2,
    .run = run_diff,
};
