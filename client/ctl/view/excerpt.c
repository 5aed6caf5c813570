#include "client/ctl/view/excerpt.h"

#include "client/ctl/cli/words.h"

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }
static uint64_t greatest(uint64_t a, uint64_t b) { return a > b ? a : b; }

/* Gaps before the first frame and after the last count too. */
static void widen_to_gaps(struct excerpt *excerpt, uint64_t from, uint64_t to) {
    const struct recording_info *info = recording_info(excerpt->recording);
    const struct excerpt asked = {.first_tick = from, .last_tick = to};
    for (size_t i = 0; i < info->gap_count; i++) {
        struct recording_gap gap = info->gaps[i];
        if (!excerpt_clip(&asked, &gap)) continue;
        excerpt->first_tick = least(excerpt->first_tick, gap.first_tick);
        excerpt->last_tick = greatest(excerpt->last_tick, gap.last_tick);
    }
}

bool excerpt_choose(struct excerpt *excerpt, struct recording *recording, const char *path, uint64_t from,
                    uint64_t to, struct error *error) {
    const size_t frame_count = recording_info(recording)->frame_count,
                 first = recording_find(recording, from);
    const size_t end = to == UINT64_MAX ? frame_count : recording_find(recording, to + 1);
    *excerpt = (struct excerpt){.recording = recording, .path = path, .first = first};
    if (frame_count == 0) return true;
    if (end <= first)
        return error_set(error, "%s has no frame in that range; its ticks run from %s to %s", path,
                         words_grouped(recording_head(recording, 0)->tick).text,
                         words_grouped(recording_head(recording, frame_count - 1)->tick).text);
    excerpt->count = end - first;
    excerpt->first_tick = excerpt_head(excerpt, 0)->tick;
    excerpt->last_tick = excerpt_head(excerpt, excerpt->count - 1)->tick;
    widen_to_gaps(excerpt, from, to);
    return true;
}

bool excerpt_clip(const struct excerpt *excerpt, struct recording_gap *gap) {
    gap->first_tick = greatest(gap->first_tick, excerpt->first_tick);
    gap->last_tick = least(gap->last_tick, excerpt->last_tick);
    return gap->first_tick <= gap->last_tick;
}
