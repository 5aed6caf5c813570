/* Accumulates a world's frame statistics, and computes their percentiles. */
#include "daemon/world/stats.h"

#include <stdio.h>
#include <string.h>

#include "shm/base/array.h"

static void add_totals(struct world_totals *totals, const struct frame_stats *frame) {
    const struct frame_outcome *outcome = frame->outcome;
    totals->solve_ns += outcome->solve_ns;
    for (int phase = 0; phase < PHASE_COUNT; phase++) totals->pass_ns[phase] += outcome->phase_ns[phase];
    totals->member_wait_ns += frame->member_wait_ns;
    totals->worker_wait_ns += outcome->worker_wait_ns;
    totals->partial_count += frame->solved && frame->is_partial;
    totals->refused_count += frame->has_failed_member;
    totals->rejected_count += outcome->solver.rejected_count;
}

void stats_add_frame(struct world_stats *stats, const struct frame_stats *frame) {
    struct world_status *row = &stats->row;
    pthread_mutex_lock(&stats->lock);
    stats->recent_ns[row->frame_count++ % RECENT_FRAMES] = frame->outcome->solve_ns;
    row->tick = frame->tick;
    row->solve_ns = frame->outcome->solve_ns;
    row->agent_count = frame->solved ? frame->solved->counts.agents : 0;
    if (frame->solved) row->dt = frame->solved->dt;
    row->rejected_count = frame->outcome->solver.rejected_count;
    add_totals(&row->totals, frame);
    if (frame->error)
        (void)snprintf(row->last_fault, sizeof row->last_fault, "%.*s", (int)sizeof row->last_fault - 1,
                       frame->error->text);
    pthread_mutex_unlock(&stats->lock);
}

/* Only the calling thread writes these fields, so it may read them without the lock. */
void stats_set_awaited(struct world_stats *stats, uint32_t count, uint32_t pid) {
    if (stats->row.awaited_count == count && stats->row.awaited_pid == pid) return;
    pthread_mutex_lock(&stats->lock);
    stats->row.awaited_count = count;
    stats->row.awaited_pid = pid;
    pthread_mutex_unlock(&stats->lock);
}

static int compare_times(const void *a, const void *b) {
    return ORDER_OF(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct world_status stats_read(struct world_stats *stats) {
    uint64_t times_ns[RECENT_FRAMES];
    pthread_mutex_lock(&stats->lock);
    struct world_status row = stats->row;
    memcpy(times_ns, stats->recent_ns, sizeof times_ns);
    pthread_mutex_unlock(&stats->lock);

    const size_t count = row.frame_count < RECENT_FRAMES ? (size_t)row.frame_count : RECENT_FRAMES;
    if (count == 0) return row;
    qsort(times_ns, count, sizeof *times_ns, compare_times);
    row.p50_ns = times_ns[(count * 50 + 99) / 100 - 1];
    row.p99_ns = times_ns[(count * 99 + 99) / 100 - 1];
    return row;
}
