/* Turns a range of ticks into a range of a recording's frames. */
#include "client/ctl/view/frame_range.h"

#include <sys/param.h>

#include "client/ctl/cli/format.h"

const struct recording_frame *read_frame(const struct frame_range *range, size_t frame) {
    struct error ignored;
    return recording_read(range->recording, range->first + frame, &ignored);
}

bool clip_gap(struct recording_gap *gap, uint64_t from, uint64_t to) {
    gap->first_tick = MAX(gap->first_tick, from);
    gap->last_tick = MIN(gap->last_tick, to);
    return gap->first_tick <= gap->last_tick;
}

bool frame_range_select(struct frame_range *range, struct recording *recording, const char *path,
                        uint64_t from, uint64_t to, struct error *error) {
    const struct recording_info *info = recording_info(recording);
    const size_t first = recording_find(recording, from);
    const size_t end = to == UINT64_MAX ? info->frame_count : recording_find(recording, to + 1);
    *range = (struct frame_range){.recording = recording, .path = path, .first = first};
    if (info->frame_count == 0) return true;
    if (end <= first)
        return error_set(error, "%s has no frame in that range; its ticks run from %s to %s", path,
                         format_number(recording_head(recording, 0)->tick).text,
                         format_number(recording_head(recording, info->frame_count - 1)->tick).text);
    range->count = end - first;
    range->first_tick = frame_header(range, 0)->tick;
    range->last_tick = frame_header(range, range->count - 1)->tick;

    /* A gap before the first frame or after the last is part of the range too. */
    for (size_t i = 0; i < info->gap_count; i++) {
        struct recording_gap gap = info->gaps[i];
        if (!clip_gap(&gap, from, to)) continue;
        range->first_tick = MIN(range->first_tick, gap.first_tick);
        range->last_tick = MAX(range->last_tick, gap.last_tick);
    }
    return true;
}

struct record_counts frame_range_max_counts(const struct frame_range *range) {
    struct record_counts max = {0};
    for (size_t frame = 0; frame < range->count; frame++) {
        const struct record_counts counts = recorded_counts(frame_header(range, frame));
        for (int array = 0; array < COUNTED_ARRAY_COUNT; array++)
            max.of[array] = MAX(max.of[array], counts.of[array]);
    }
    return max;
}
