#include "daemon/world/figures.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void figures_init(struct figures *figures) { *figures = (struct figures){.lock = PTHREAD_MUTEX_INITIALIZER}; }

static const struct error *find_refusal(const struct cast *cast) {
    for (const struct role *role = cast->roles; role < cast->roles + cast->count; role++)
        if (role->kind == ROLE_REFUSED) return &role->error;
    return NULL;
}

static void add_totals(struct world_totals *totals, const struct round *round, struct frame_times times) {
    totals->solve_ns += times.solve_ns;
    for (int pass = 0; pass < TIMED_PASS_COUNT; pass++) totals->pass_ns[pass] += round->pass_ns[pass];
    totals->member_wait_ns += times.member_wait_ns;
    totals->worker_wait_ns += times.worker_wait_ns;
    totals->partial_count += cast_lead(round->cast) && cast_is_partial(round->cast);
    totals->refused_count += find_refusal(round->cast) != NULL;
    totals->rejected_count += round->outcome.rejected_count;
}

void figures_add_frame(struct figures *figures, const struct round *round, uint64_t tick,
                       struct frame_times times) {
    struct error rejection;
    const struct error *fault = find_refusal(round->cast);
    if (!fault && round->outcome.rejected_count > 0 && solver_explain_rejection(round->solver, &rejection))
        fault = &rejection;

    struct world_row *row = &figures->row;
    pthread_mutex_lock(&figures->lock);
    figures->recent_ns[row->frame_count++ % RECENT_FRAMES] = times.solve_ns;
    row->tick = tick;
    row->solve_ns = times.solve_ns;
    row->agent_count = cast_lead(round->cast) ? round->frame.agent_count : 0;
    if (cast_lead(round->cast)) row->dt = round->frame.dt;
    row->rejected_count = round->outcome.rejected_count;
    add_totals(&row->totals, round, times);
    if (fault)
        (void)snprintf(row->last_fault, sizeof row->last_fault, "%.*s", (int)sizeof row->last_fault - 1,
                       fault->text);
    pthread_mutex_unlock(&figures->lock);
}

/* Only the caller writes these, so it may read them without the lock. */
void figures_set_awaited(struct figures *figures, uint32_t count, uint32_t pid) {
    if (figures->row.awaited_count == count && figures->row.awaited_pid == pid) return;
    pthread_mutex_lock(&figures->lock);
    figures->row.awaited_count = count;
    figures->row.awaited_pid = pid;
    pthread_mutex_unlock(&figures->lock);
}

static int compare_times(const void *a, const void *b) {
    const uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

struct world_row figures_read(struct figures *figures) {
    uint64_t times_ns[RECENT_FRAMES];
    pthread_mutex_lock(&figures->lock);
    struct world_row row = figures->row;
    memcpy(times_ns, figures->recent_ns, sizeof times_ns);
    pthread_mutex_unlock(&figures->lock);

    const size_t count = row.frame_count < RECENT_FRAMES ? (size_t)row.frame_count : RECENT_FRAMES;
    if (count == 0) return row;
    qsort(times_ns, count, sizeof *times_ns, compare_times);
    row.p50_ns = times_ns[(count * 50 + 99) / 100 - 1];
    row.p99_ns = times_ns[(count * 99 + 99) / 100 - 1];
    return row;
}
