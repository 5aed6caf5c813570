#include "daemon/engine/record/capture.h"

#include <string.h>

#include "daemon/engine/physics/geometry/level_set.h"
#include "shm/base/clock.h"
#include "shm/recording/codec.h"

enum { TASK_BYTES = 128 << 10, CACHE_LINE_BYTES = 64 };

static size_t round_up_to_line(size_t size_bytes) {
    return (size_bytes + CACHE_LINE_BYTES - 1) / CACHE_LINE_BYTES * CACHE_LINE_BYTES;
}

/* ---- Copying in parallel */

static void add_span(struct capture *capture, void *to, const void *from, size_t size_bytes) {
    if (size_bytes > 0 && to != from)
        capture->spans[capture->span_count++] = (struct copy_span){to, from, size_bytes};
}

static uint32_t plan_tasks(struct capture *capture) {
    size_t size_bytes = 0;
    for (uint32_t i = 0; i < capture->span_count; i++) size_bytes += capture->spans[i].size_bytes;
    capture->task_count = (uint32_t)((size_bytes + TASK_BYTES - 1) / TASK_BYTES);
    return capture->task_count;
}

/* Each task copies a slice of every span. A worker thus caches the agents and handoffs that it will read
 * next. */
void capture_run_task(const struct capture *capture, uint32_t task) {
    for (const struct copy_span *span = capture->spans; span < capture->spans + capture->span_count; span++) {
        const size_t slice_bytes = round_up_to_line(span->size_bytes / capture->task_count + 1),
                     first = slice_bytes * task;
        if (first >= span->size_bytes) continue;
        const size_t left_bytes = span->size_bytes - first;
        memcpy((char *)span->to + first, (const char *)span->from + first,
               left_bytes < slice_bytes ? left_bytes : slice_bytes);
    }
}

/* ---- Before the solve */

static struct record_counts total_counts(const struct frame_input *input) {
    if (input->is_skipped) return (struct record_counts){0};
    struct record_counts counts = input->frame.counts;
    for (enum frame_array array = 0; array < (int)COUNTED_ARRAY_COUNT; array++) {
        if (array_info(array)->scope != SCOPE_MEMBER) continue;
        counts.of[array] = 0;
        for (uint32_t i = 0; i < input->member_count; i++)
            counts.of[array] += input->members[i].frame.counts.of[array];
    }
    return counts;
}

/* Returns the size of a copy. Unless `copy` is NULL, it also points the copy's arrays into its bytes. */
static size_t lay_out(const struct record_counts *counts, uint32_t member_count, struct frame_copy *copy) {
    size_t size_bytes = round_up_to_line(member_count * sizeof(struct recorded_member));
    if (copy) copy->frame.members = (void *)copy->bytes;
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
        if (!is_array_recorded(array, 0)) continue;
        if (copy) copy->frame.arrays[array] = copy->bytes + size_bytes;
        size_bytes += round_up_to_line(array_bytes(counts, array));
    }
    return size_bytes;
}

static bool is_copied(const struct frame_copy *copy, enum frame_array array) {
    return is_array_recorded(array, copy->is_results_only ? FRAME_RESULTS_ONLY : 0);
}

/* Plans to copy one array to `to`, points the frame at the copy, and returns the copy's end. */
static char *redirect(struct capture *capture, struct frame *frame, enum frame_array array, char *to) {
    const size_t size_bytes = array_bytes(&frame->counts, array);
    add_span(capture, to, frame->arrays[array], size_bytes);
    frame->arrays[array] = to;
    return to + size_bytes;
}

static bool has_same_blobs(const struct blob_list *list, const struct frame_input *input) {
    const struct level_set *set = input->frame.levels;
    for (uint32_t i = 0; list && i < list->count && list->count == set->level_count; i++)
        if (list->each[i] != input->level_blobs[level_set_source(set, i)]) return false;
    return list && list->count == set->level_count;
}

/* Returns a reference, or NULL without memory. The frame must have levels. */
static struct blob_list *list_levels(struct frame_fanout *fanout, const struct frame_input *input) {
    const struct level_set *set = input->frame.levels;
    struct blob_list *list = fanout_last_levels(fanout);
    if (has_same_blobs(list, input)) return list;
    blob_list_release(list);
    list = blob_list_create(set->hash, set->level_count);
    for (uint32_t i = 0; list && i < set->level_count; i++)
        blob_list_add(list, input->level_blobs[level_set_source(set, i)], fanout_orphans(fanout));
    return list;
}

uint32_t capture_plan_inputs(struct capture *capture, struct frame_input *input) {
    capture->is_begun = fanout_has_queues(capture->fanout);
    if (!capture->is_begun) return 0;
    const struct record_counts counts = total_counts(input);
    struct frame_copy *copy =
        fanout_begin_frame(capture->fanout, lay_out(&counts, input->member_count, NULL), monotonic_ns());
    if (copy && input->frame.levels) {
        copy->levels = list_levels(capture->fanout, input);
        if (!copy->levels) copy = fanout_lose_frame(capture->fanout);
    }
    capture->copy = copy;
    if (!copy) return 0;
    (void)lay_out(&counts, input->member_count, copy);
    if (input->is_skipped) return 0;

    capture->span_count = 0;
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
        char *to = copy->frame.arrays[array];
        if (!array_is_input(array) || !is_copied(copy, array)) continue;
        if (array_info(array)->scope == SCOPE_MEMBER)
            for (uint32_t i = 0; i < input->member_count; i++)
                to = redirect(capture, &input->members[i].frame, array, to);
        else if (!input->is_merged)
            (void)redirect(capture, &input->frame, array, to);
    }
    return plan_tasks(capture);
}

/* ---- After the solve */

static void describe_members(const struct frame_input *input, bool is_solved, struct recorded_member *out) {
    for (const struct frame_member *member = input->members; member < input->members + input->member_count;
         member++)
        *out++ = (struct recorded_member){
            .pid = member->pid,
            .state = !is_solved && member->state == MEMBER_ACTIVE ? MEMBER_FAILED : member->state,
            .agent_count = is_solved ? member->frame.counts.agents : 0,
            .query_count = is_solved ? member->frame.counts.queries : 0,
            .hit_capacity = member->frame.counts.hits,
            .goal_count = is_solved ? member->frame.counts.goals : 0};
}

uint32_t capture_plan_results(struct capture *capture, const struct frame_input *input,
                              const struct recorded_frame *outcome) {
    struct frame_copy *copy = capture->copy;
    if (!copy) return 0;
    const bool is_solved = !(outcome->flags & FRAME_REFUSED);
    struct recorded_frame *head = &copy->frame.head;
    *head = *outcome;
    head->member_count = input->member_count;
    head->unix_ns = unix_ns();
    describe_members(input, is_solved, (void *)copy->bytes);
    if (!is_solved) return 0;

    const struct record_counts counts = total_counts(input);
    recorded_set_counts(head, &counts);
    head->dt = input->frame.dt;
    head->game_tick = input->frame.game_tick;
    head->flags = (input->is_partial ? FRAME_PARTIAL : 0U) | (copy->levels ? FRAME_HAS_LEVEL : 0U);
    head->level_hash = copy->levels ? copy->levels->hash : 0;
    /* An array that the first pass copied already points at its copy, so add_span leaves it out. */
    capture->span_count = 0;
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
        if (array_info(array)->scope == SCOPE_WORLD && is_copied(copy, array))
            add_span(capture, copy->frame.arrays[array], input->frame.arrays[array],
                     array_bytes(&counts, array));
    return plan_tasks(capture);
}

void capture_end(struct capture *capture, uint64_t tick) {
    if (capture->is_begun) fanout_end_frame(capture->fanout, tick);
    capture->is_begun = false;
    capture->copy = NULL;
}
