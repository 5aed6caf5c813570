#include "daemon/world/round.h"

#include <stdio.h>

#include "daemon/world/merge.h"
#include "daemon/world/ring_frame.h"
#include "daemon/world/split.h"
#include "shm/base/clock.h"

_Static_assert((int)PHASE_COUNT == TIMED_PASS_COUNT && (int)PHASE_QUERY == TIMED_QUERY,
               "the solver's phases are the timed passes");

void round_begin(struct round *round, const struct cast *cast, struct workspace *workspace,
                 struct capture *capture, struct desks *desks, uint64_t now_ns) {
    *round = (struct round){
        .cast = cast, .workspace = workspace, .capture = capture, .desks = desks, .pass_start_ns = now_ns};
    cast_vet(cast);
    for (const struct role *role = cast->roles; role < cast->roles + cast->count; role++)
        if (role->kind == ROLE_PLAYING || role->kind == ROLE_STANDING)
            round->agent_count += role->header.agent_count;
}

void round_release(struct round *round) {
    desk_give_back(round->desk);
    round->desk = NULL;
}

static struct solver *choose_solver(struct round *round) {
    struct workspace *workspace = round->workspace;
    const uint32_t agent_count = round->frame.agent_count;
    if (round->desks && workspace->fits_desk && agent_count > 0 && agent_count <= SMALL_FRAME_AGENTS)
        round->desk = desks_borrow(round->desks);
    return round->desk ? solver_init(round->desk->memory.base, &workspace->small_setup)
                       : workspace_solver(workspace);
}

static void refuse_everyone(struct round *round, const struct error *error) {
    const struct cast *cast = round->cast;
    for (struct role *role = cast->roles; role < cast->roles + cast->count; role++) {
        if (role->kind != ROLE_PLAYING) continue;
        role->error = *error;
        role_dismiss(role, JOSTLE_E_INVALID);
    }
    round->step = ROUND_ENDED;
}

/* ---- Each of these follows a pass of its step, and gives the next pass's tasks, or 0 to be on with the step
 * that it has set. */

static uint32_t settle_frame(struct round *round) {
    const struct role *lead = cast_lead(round->cast);
    const bool merges = round->workspace->merges;
    round->step = lead ? ROUND_CAPTURE : ROUND_ENDED;
    if (lead) {
        if (!merges) round->frame = ring_frame(&lead->member->ring, &lead->header, lead->sequence);
        round->frame.dt = lead->header.dt;
        round->frame.level = lead->level;
    }
    return capture_begin(round->capture, round->cast, merges, &round->frame);
}

static uint32_t after_capture(struct round *round) {
    round->step = ROUND_SOLVE;
    round->solver = choose_solver(round);
    struct error error;
    if (!solver_begin(round->solver, &round->frame, &error)) refuse_everyone(round, &error);
    return 0;
}

static uint32_t after_beginning(struct round *round) {
    if (!round->workspace->merges) return settle_frame(round);
    round->step = ROUND_MERGE;
    return merge_plan(round->cast, round->workspace, &round->frame);
}

static uint32_t after_merge(struct round *round) {
    return merge_dismiss_faulty(round->cast) ? after_beginning(round) : settle_frame(round);
}

static void credit_sole_role(const struct round *round) {
    struct role *role = round->cast->roles;
    role->first_agent = 0;
    atomic_init(&role->rejected_count, round->outcome.rejected_count);
    role->event_count = round->outcome.event_count;
    role->events_truncated = false;
}

static uint32_t after_solver_pass(struct round *round) {
    const uint32_t task_count = solver_next_pass(round->solver);
    if (task_count > 0) return task_count;
    round->outcome = solver_report(round->solver);
    if (round->outcome.refusal) {
        refuse_everyone(round, round->outcome.refusal);
        return 0;
    }
    round->step = round->workspace->merges ? ROUND_RESULTS : ROUND_QUERIES;
    if (round->workspace->merges) return split_plan_results(round->cast);
    credit_sole_role(round);
    return 0;
}

static uint32_t after_split(struct round *round) {
    const uint32_t task_count = split_plan_events(round->cast, round->outcome.event_count);
    round->step = task_count > 0 ? ROUND_EVENTS : ROUND_QUERIES;
    return task_count;
}

static uint32_t after_query_pass(struct round *round) {
    struct solver *solver = round->solver;
    uint32_t task_count = solver_next_pass(solver);
    while (task_count == 0 && round->next_asker < round->cast->count) {
        const struct role *role = &round->cast->roles[round->next_asker++];
        if (role->kind != ROLE_PLAYING || role->header.query_count == 0) continue;
        struct solver_inquiry inquiry = member_inquiry(role->member, &role->header, role->first_agent);
        const jostle_query *copies = capture_queries(round->capture);
        if (copies) inquiry.queries = copies + round->asked_count;
        round->asked_count += inquiry.query_count;
        solver_inquire(solver, &inquiry);
        task_count = solver_next_pass(solver);
    }
    if (task_count == 0) round->step = ROUND_ENDED;
    return task_count;
}

static bool is_solver_step(enum round_step step) { return step == ROUND_SOLVE || step == ROUND_QUERIES; }

static uint32_t next_pass(void *context) {
    struct round *round = context;
    static uint32_t (*const after[ROUND_ENDED])(struct round *) = {
        [ROUND_BEGUN] = after_beginning,   [ROUND_MERGE] = after_merge,   [ROUND_CAPTURE] = after_capture,
        [ROUND_SOLVE] = after_solver_pass, [ROUND_RESULTS] = after_split, [ROUND_EVENTS] = after_split,
        [ROUND_QUERIES] = after_query_pass};
    uint32_t task_count = 0;
    while (task_count == 0 && round->step != ROUND_ENDED) task_count = after[round->step](round);

    const uint64_t now_ns = monotonic_ns();
    round->pass_ns[round->timed] += now_ns - round->pass_start_ns;
    round->pass_start_ns = now_ns;
    if (is_solver_step(round->step))
        round->timed = (enum timed_pass)solver_phase(round->solver);
    else
        round->timed = round->step < ROUND_SOLVE ? TIMED_REGISTER : TIMED_WRITEBACK;
    return task_count;
}

static void run_task(void *context, uint32_t task) {
    const struct round *round = context;
    if (is_solver_step(round->step))
        solver_run_task(round->solver, task);
    else if (round->step == ROUND_MERGE)
        merge_run_task(round->cast, round->workspace, round->frame.profile_count, task);
    else if (round->step == ROUND_CAPTURE)
        capture_run_task(round->capture, task);
    else if (round->step == ROUND_RESULTS)
        split_results(round->cast, round->workspace, task);
    else
        split_events(round->cast, round->workspace, round->outcome.event_count, task);
}

static bool is_short(void *context) {
    const struct round *round = context;
    return !is_solver_step(round->step) || solver_pass_is_short(round->solver);
}

struct job_work round_passes(struct round *round) {
    return (struct job_work){next_pass, run_task, round, is_short};
}

struct frame_report round_report(const struct round *round, const struct role *role) {
    if (role->kind == ROLE_REFUSED) {
        struct frame_report report = {.refusal = role->refusal};
        (void)snprintf(report.text, sizeof report.text, "%.*s", (int)sizeof report.text - 1,
                       role->error.text);
        return report;
    }
    const bool truncated = role->events_truncated || round->outcome.events_truncated;
    return (struct frame_report){.hash = round->outcome.hash,
                                 .agent_count = role->header.agent_count,
                                 .rejected_count = atomic_load(&role->rejected_count),
                                 .flags = truncated ? JOSTLE_OUTPUT_EVENTS_TRUNCATED : 0,
                                 .register_ns = round->pass_ns[TIMED_REGISTER],
                                 .gather_ns = round->pass_ns[TIMED_GATHER],
                                 .substep_ns = round->pass_ns[TIMED_SUBSTEP],
                                 .writeback_ns = round->pass_ns[TIMED_WRITEBACK],
                                 .query_ns = round->pass_ns[TIMED_QUERY],
                                 .query_count = role->header.query_count,
                                 .event_count = role->event_count};
}
