/* The range is divided into segments, and one frame of each is packed on trial to estimate the sizes of the
 * others. Each window's length is (estimated size of the remaining frames) / (free space), so an error in the
 * estimate is made up by the later windows. */
#include "client/ctl/view/thinning.h"

/* This is assumed for a segment whose trial frame is damaged. */
#define DEFAULT_BYTES_PER_WEIGHT 16.0

enum { SNAPSHOTS_PER_SLOW_FRAME = 8, HORIZONS_PER_PAGE = 10 };

static uint64_t solve_ns(const struct thinning *thinning, size_t frame) {
    return frame_header(thinning->timeline->range, frame)->solve_ns;
}

/* ---- Estimating sizes */

/* A frame's size is taken to be proportional to its weight, in which an agent counts as 1. */
static double frame_weight(const struct timeline *timeline, size_t frame) {
    enum { FIXED_WEIGHT = 40, OBSTACLE_WEIGHT = 2 };
    const struct recorded_frame *header = frame_header(timeline->range, frame);
    return FIXED_WEIGHT + (double)timeline->frames[frame].agent_count +
           OBSTACLE_WEIGHT * (double)header->obstacle_count + (double)header->goal_count;
}

static double estimated_bytes(const struct thinning *thinning, size_t frame) {
    const struct timeline *timeline = thinning->timeline;
    if (timeline->frames[frame].is_damaged) return 0;
    return frame_weight(timeline, frame) *
           thinning->bytes_per_weight[frame * SEGMENT_COUNT / timeline->range->count];
}

static bool estimate_sizes(struct thinning *thinning, struct frame_measurer measurer) {
    const struct timeline *timeline = thinning->timeline;
    struct snapshot_size size = {0};
    if (!measurer.measure(measurer.context, timeline->first_frame, &size)) return false;
    for (size_t segment = 0; segment < SEGMENT_COUNT; segment++) {
        const size_t middle = (2 * segment + 1) * timeline->range->count / (2 * (size_t)SEGMENT_COUNT);
        const double weight = frame_weight(timeline, middle);
        const uint64_t previous_attribute_bytes = size.attribute_bytes;
        size.state_bytes = (uint64_t)(weight * DEFAULT_BYTES_PER_WEIGHT);
        if (!measurer.measure(measurer.context, middle, &size)) return false;
        /* Attributes of an unchanged size are very likely identical, and so will be written only once. */
        const bool shares_attributes = size.attribute_bytes == previous_attribute_bytes;
        thinning->bytes_per_weight[segment] =
            (double)(size.state_bytes + (shares_attributes ? 0 : size.attribute_bytes)) / weight;
    }
    return true;
}

/* The first snapshot also pays for the attributes, so it says little about the others. */
void thinning_observe(struct thinning *thinning, size_t frame, uint64_t used_bytes) {
    if (thinning->chosen_count == 1) return;
    const double estimate = estimated_bytes(thinning, frame);
    thinning->correction +=
        ((double)used_bytes - thinning->correction * estimate) / fmax(thinning->horizon_bytes, estimate);
}

/* ---- Priorities */

/* Beyond the first of them, the pinned frames must leave an eighth of the space for levels and routes. */
static bool pin_frames(struct thinning *thinning, struct frame_measurer measurer, uint64_t free_bytes) {
    const struct timeline *timeline = thinning->timeline;
    const size_t frames[MAX_PINNED] = {timeline->slowest_frame, timeline->peak_pressure_frame,
                                       timeline->first_frame, timeline->last_frame};
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < MAX_PINNED; i++) {
        struct snapshot_size size = {0};
        if (thinning->priorities[frames[i]] == PRIORITY_PINNED) continue;
        if (!measurer.measure(measurer.context, frames[i], &size)) return false;
        const uint64_t size_bytes = size.state_bytes + size.attribute_bytes;
        if (i == 0) thinning->slowest_bytes = size_bytes;
        if (total_bytes + size_bytes > (i == 0 ? free_bytes : free_bytes / 8 * 7)) {
            if (i == 0) break;
            continue;
        }
        total_bytes += size_bytes;
        thinning->priorities[frames[i]] = PRIORITY_PINNED;
        thinning->pinned[thinning->pinned_count++] = (struct pinned_frame){frames[i], size_bytes};
    }
    return true;
}

static int compare_slower_first(const void *left, const void *right, void *thinning) {
    const size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const uint64_t a_ns = solve_ns(thinning, a), b_ns = solve_ns(thinning, b);
    return a_ns != b_ns ? ORDER_OF(b_ns, a_ns) : ORDER_OF(a, b);
}

static bool mark_slow_frames(struct thinning *thinning, uint64_t free_bytes) {
    const size_t count = thinning->timeline->range->count;
    size_t *order = malloc(count * sizeof *order);
    if (!order) return false;
    for (size_t frame = 0; frame < count; frame++) order[frame] = frame;
    qsort_r(order, count, sizeof *order, compare_slower_first, thinning);
    double share_bytes = (double)free_bytes / SNAPSHOTS_PER_SLOW_FRAME;
    for (size_t i = 0; i < count && i < MAX_SNAPSHOTS / SNAPSHOTS_PER_SLOW_FRAME; i++) {
        const size_t frame = order[i];
        if (thinning->timeline->frames[frame].is_damaged || thinning->priorities[frame] == PRIORITY_PINNED)
            continue;
        share_bytes -= estimated_bytes(thinning, frame);
        if (share_bytes < 0) break;
        thinning->priorities[frame] = PRIORITY_SLOW;
    }
    free(order);
    return true;
}

bool thinning_begin(struct thinning *thinning, const struct timeline *timeline,
                    struct frame_measurer measurer, uint64_t free_bytes) {
    const size_t count = timeline->range->count;
    *thinning = (struct thinning){.timeline = timeline,
                                  .priorities = calloc(count, sizeof *thinning->priorities),
                                  .correction = 1,
                                  .horizon_bytes = (double)free_bytes / HORIZONS_PER_PAGE};
    if (!thinning->priorities || !estimate_sizes(thinning, measurer) ||
        !pin_frames(thinning, measurer, free_bytes) || !mark_slow_frames(thinning, free_bytes))
        return false;
    for (size_t frame = 0; frame < count; frame++) {
        thinning->remaining_bytes[thinning->priorities[frame]] += estimated_bytes(thinning, frame);
        thinning->preferred_count += thinning->priorities[frame] != PRIORITY_ORDINARY;
    }
    return true;
}

void thinning_free(struct thinning *thinning) { free(thinning->priorities); }

/* ---- Windows */

static void skip_to(struct thinning *thinning, size_t end) {
    for (; thinning->next < end; thinning->next++) {
        const uint8_t priority = thinning->priorities[thinning->next];
        thinning->remaining_bytes[priority] -= estimated_bytes(thinning, thinning->next);
        thinning->preferred_count -= priority != PRIORITY_ORDINARY;
    }
}

static uint64_t pinned_bytes(const struct thinning *thinning) {
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < thinning->pinned_count; i++)
        if (thinning->pinned[i].frame >= thinning->next) size_bytes += thinning->pinned[i].size_bytes;
    return size_bytes;
}

/* The pinned frames were measured without their routes, which the correction stands for. */
static double preferred_bytes(const struct thinning *thinning) {
    return (double)pinned_bytes(thinning) * fmax(thinning->correction, 1) +
           fmax(thinning->remaining_bytes[PRIORITY_SLOW], 0) * thinning->correction;
}

static double window_length(const struct thinning *thinning, uint64_t free_bytes) {
    const double frames =
        (double)(thinning->timeline->range->count - thinning->next - thinning->preferred_count);
    const double spare_bytes = (double)free_bytes - preferred_bytes(thinning);
    const double spare_count = MAX_SNAPSHOTS - (double)(thinning->chosen_count + thinning->preferred_count);
    if (spare_count < 1) return INFINITY;
    const double needed_bytes = thinning->remaining_bytes[PRIORITY_ORDINARY] * thinning->correction;
    return fmax(fmax(needed_bytes / fmax(spare_bytes, 1), frames / spare_count), 1);
}

/* Starts a window, and skips to its first preferred frame or else to its slowest. Returns false if all of its
 * frames are damaged. */
static bool enter_window(struct thinning *thinning, uint64_t free_bytes) {
    const struct timeline *timeline = thinning->timeline;
    thinning->window_end =
        fmin(thinning->window_end + window_length(thinning, free_bytes), (double)timeline->range->count);
    const size_t end = (size_t)thinning->window_end;
    size_t best = end;
    for (size_t frame = thinning->next; frame < end; frame++) {
        if (timeline->frames[frame].is_damaged) continue;
        const bool is_preferred = thinning->priorities[frame] != PRIORITY_ORDINARY;
        if (is_preferred || best == end || solve_ns(thinning, frame) > solve_ns(thinning, best)) best = frame;
        if (is_preferred) break;
    }
    skip_to(thinning, best);
    return best < end;
}

/* Skips to the present window's next preferred frame. Returns false if it has none left. */
static bool continue_window(struct thinning *thinning) {
    const size_t end = (size_t)thinning->window_end;
    while (thinning->next < end && thinning->priorities[thinning->next] == PRIORITY_ORDINARY)
        skip_to(thinning, thinning->next + 1);
    return thinning->next < end;
}

bool thinning_next(struct thinning *thinning, uint64_t free_bytes, struct chosen_frame *chosen) {
    for (bool is_found = continue_window(thinning); !is_found; is_found = enter_window(thinning, free_bytes))
        if (thinning->next == thinning->timeline->range->count) return false;
    const size_t frame = thinning->next;
    skip_to(thinning, frame + 1);
    thinning->chosen_count++;
    const bool is_ordinary = thinning->priorities[frame] == PRIORITY_ORDINARY;
    *chosen =
        (struct chosen_frame){frame, thinning->priorities[frame] == PRIORITY_PINNED, pinned_bytes(thinning),
                              is_ordinary ? (uint64_t)preferred_bytes(thinning) : pinned_bytes(thinning)};
    return true;
}
