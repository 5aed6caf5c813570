#include "client/ctl/monitor/activity.h"

#include <stdlib.h>

/* A new daemon counts its worlds from 1 again, and in a container it has the old one's pid too. */
static bool is_same_daemon(const struct look *earlier, const struct look *later) {
    return later->status.summary.uptime_ns >=
           earlier->status.summary.uptime_ns + (later->asked_ns - earlier->answered_ns);
}

static int compare_id(const void *id, const void *row) {
    const uint64_t wanted = *(const uint64_t *)id, found = ((const struct world_row *)row)->id;
    return (wanted > found) - (wanted < found);
}

static void subtract(struct activity *activity, const struct world_row *before) {
    struct world_totals *totals = &activity->totals;
    activity->frame_count -= before->frame_count;
    totals->solve_ns -= before->totals.solve_ns;
    for (int pass = 0; pass < TIMED_PASS_COUNT; pass++) totals->pass_ns[pass] -= before->totals.pass_ns[pass];
    totals->member_wait_ns -= before->totals.member_wait_ns;
    totals->worker_wait_ns -= before->totals.worker_wait_ns;
    totals->partial_count -= before->totals.partial_count;
    totals->refused_count -= before->totals.refused_count;
    totals->rejected_count -= before->totals.rejected_count;
}

static bool is_in_trouble(const struct activity *activity) {
    const struct world_totals *totals = &activity->totals;
    const bool is_stalled = activity->row->awaited_count > 0 && activity->frame_count == 0;
    return is_stalled || totals->rejected_count > 0 || totals->refused_count > 0 || totals->partial_count > 0;
}

static int compare_urgency(const void *a, const void *b) {
    const struct activity *first = a, *second = b;
    if (is_in_trouble(first) != is_in_trouble(second)) return is_in_trouble(first) ? -1 : 1;
    if (first->totals.solve_ns != second->totals.solve_ns)
        return first->totals.solve_ns > second->totals.solve_ns ? -1 : 1;
    return compare_id(&first->row->id, second->row);
}

void activity_between(const struct look *earlier, const struct look *later, struct activity *activities) {
    const bool is_comparable = earlier->status.row_count > 0 && is_same_daemon(earlier, later);
    for (uint32_t i = 0; i < later->status.row_count; i++) {
        const struct world_row *row = &later->status.rows[i];
        const struct world_row *before =
            is_comparable
                ? bsearch(&row->id, earlier->status.rows, earlier->status.row_count, sizeof *row, compare_id)
                : NULL;
        activities[i] = (struct activity){.row = row, .frame_count = row->frame_count, .totals = row->totals};
        if (!before) continue;
        activities[i].span_ns = later->status.summary.uptime_ns - earlier->status.summary.uptime_ns;
        subtract(&activities[i], before);
    }
    qsort(activities, later->status.row_count, sizeof *activities, compare_urgency);
}
