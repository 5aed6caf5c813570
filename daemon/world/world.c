/* Starts, merges, solves and publishes a world's frames, as callbacks of its frame runner. */
#include "daemon/world/world.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/world/frame_barrier.h"
#include "daemon/world/merge.h"
#include "daemon/world/stats.h"

struct world {
    struct frame_runner *runner;
    struct loop *loop;
    struct scratch_pool *scratch;
    bool is_shared;
    _Atomic bool is_halted;
    int timer; /* for the straggler timeout; -1 in a private world */
    struct member_list members;
    struct world_stats stats;
    _Atomic uint64_t tick; /* of a shared world's last frame */
    struct work_item cleanup;

    /* The rest belongs to the thread that runs the world. */
    struct frame_barrier barrier;
    uint64_t timer_ns, member_wait_ns;
    struct participants participants;
    struct frame_member *frame_members; /* the participants, as the runner takes them */
    struct merge merge;
    struct frame frame; /* as it is solved */
    struct solver *solver;
    struct scratch_block *scratch_block; /* NULL unless the solver is in it */
};

/* ---- Starting a frame */

/* When the timer expires, the event loop stops it and wakes the world. */
static void set_timer(struct world *world, uint64_t at_ns) {
    if (at_ns != 0 || world->timer_ns != 0) loop_set_timer(world->timer, at_ns);
    world->timer_ns = at_ns;
}

/* If a frame can start, the member list stays pinned. */
static bool pass_barrier(struct world *world) {
    struct member_list *members = &world->members;
    struct barrier_decision decision;
    do {
        member_list_pin(members);
        if (members->pinned.tick > atomic_load(&world->tick))
            atomic_store(&world->tick, members->pinned.tick);
        decision =
            frame_barrier_check(&world->barrier, members, atomic_load(&world->tick), &world->participants);
        /* A daemon that is stopping removes the members one by one, and must not solve a frame with those
         * left. */
        if (decision.action == BARRIER_START && atomic_load(&world->is_halted))
            decision.action = BARRIER_WAIT;
        if (decision.action != BARRIER_START) member_list_unpin(members);
    } while (decision.action == BARRIER_RETRY);
    set_timer(world, decision.wake_ns);
    stats_set_awaited(&world->stats, decision.awaited_count, decision.awaited_pid);
    world->member_wait_ns = decision.waited_ns;
    return decision.action == BARRIER_START;
}

static void set_outputs_complete(const struct participants *participants, bool is_complete) {
    FOR_EACH_PARTICIPANT (participant, participants)
        if (!participant_missed_frame(participant))
            ring_set_output_complete(&participant->member->ring, participant->sequence, is_complete);
}

static bool start(void *context, struct frame_input *input) {
    struct world *world = context;
    if (!pass_barrier(world)) return false;
    if (world->is_shared) set_outputs_complete(&world->participants, false);
    participants_validate(&world->participants);
    world->merge =
        (struct merge){.participants = &world->participants, .workspace = world->members.pinned.workspace};
    FOR_EACH_PARTICIPANT (participant, &world->participants)
        if (participant_has_agents(participant))
            input->frame.counts.agents += participant->frame.counts.agents;
    return true;
}

static struct frame_member describe_member(const struct participant *participant) {
    struct frame_member member = {.pid = participant->member->pid, .state = participant->state};
    if (participant_has_agents(participant)) member.frame = participant->frame;
    member.frame.counts.hits = participant->member->ring.capacity.hits;
    return member;
}

/* By now it is final which participants are in the frame. */
static void complete_input(struct world *world, struct frame_input *input) {
    const struct participants *participants = &world->participants;
    const struct workspace *workspace = world->merge.workspace;
    const struct participant *first = participants_first_active(participants);
    for (uint32_t i = 0; i < participants->count; i++)
        world->frame_members[i] = describe_member(&participants->each[i]);
    *input = (struct frame_input){.is_merged = workspace->is_merging,
                                  .is_skipped = !first,
                                  .is_partial = participants_are_partial(participants),
                                  .member_count = participants->count,
                                  .members = world->frame_members};
    if (!first) return;
    world->frame = workspace->is_merging ? world->merge.frame : first->frame;
    if (workspace->is_merging) {
        world->frame.sequence = atomic_load(&world->tick);
        world->frame.result_copies = 1;
    }
    world->frame.dt = first->frame.dt;
    FOR_EACH_PARTICIPANT (participant, participants) {
        if (participant->state != MEMBER_ACTIVE) continue;
        world->frame.flags |= participant->frame.flags;
        if (participant->frame.game_tick > world->frame.game_tick)
            world->frame.game_tick = participant->frame.game_tick;
    }
    input->frame = world->frame;
    participants_list_levels(&world->participants, input);
}

/* ---- Solving it */

static uint32_t next_merge_pass(void *context, struct frame_input *input) {
    struct world *world = context;
    const uint32_t task_count = world->merge.workspace->is_merging ? merge_next_pass(&world->merge) : 0;
    if (task_count == 0) complete_input(world, input);
    return task_count;
}

static void run_merge_task(void *world, uint32_t task) {
    merge_run_task(&((struct world *)world)->merge, task);
}

static struct solver *get_solver(void *context, const struct frame_input *input) {
    struct world *world = context;
    struct workspace *workspace = world->members.pinned.workspace;
    const uint32_t agent_count = input->frame.counts.agents;
    if (world->scratch && workspace->fits_scratch && agent_count > 0 && agent_count <= SMALL_FRAME_AGENTS)
        world->scratch_block = scratch_borrow(world->scratch);
    world->solver = world->scratch_block
                        ? solver_init(world->scratch_block->memory.base, &workspace->small_setup)
                        : workspace_solver(workspace);
    return world->solver;
}

static uint32_t next_split_pass(void *context, const struct frame_outcome *outcome) {
    struct world *world = context;
    return world->merge.workspace->is_merging ? split_next_pass(&world->merge, outcome->solver.event_count)
                                              : 0;
}

static void run_split_task(void *world, uint32_t task) {
    split_run_task(&((struct world *)world)->merge, task);
}

/* ---- Publishing it */

static void add_to_stats(struct world *world, const struct frame_outcome *outcome, uint64_t tick) {
    const struct participants *participants = &world->participants;
    struct frame_stats stats = {.tick = tick,
                                .member_wait_ns = world->member_wait_ns,
                                .solved = participants_first_active(participants) ? &world->frame : NULL,
                                .outcome = outcome,
                                .is_partial = participants_are_partial(participants)};
    FOR_EACH_PARTICIPANT (participant, participants)
        if (participant->state == MEMBER_FAILED && !stats.error) stats.error = &participant->error;
    stats.has_failed_member = stats.error != NULL;
    struct error rejection;
    if (!stats.error && outcome->solver.rejected_count > 0 &&
        solver_explain_rejection(world->solver, &rejection))
        stats.error = &rejection;
    stats_add_frame(&world->stats, &stats);
}

static struct frame_report report_for(const struct world *world, const struct participant *participant,
                                      const struct frame_outcome *outcome) {
    if (participant->state == MEMBER_FAILED) return frame_report_of_error(&participant->error);
    struct frame_report report = frame_report_of(outcome, &participant->frame.counts);
    if (world->merge.workspace->is_merging) {
        report.rejected_count = atomic_load(&participant->rejected_count);
        report.counts.events = participant->event_count;
        if (participant->events_truncated) report.flags |= JOSTLE_OUTPUT_EVENTS_TRUNCATED;
    }
    return report;
}

static void write_reports(const struct world *world, const struct frame_outcome *outcome, uint64_t tick) {
    const struct participants *participants = &world->participants;
    const bool is_partial = participants_are_partial(participants);
    uint32_t member_count = 0;
    FOR_EACH_PARTICIPANT (participant, participants)
        member_count += participant->state != MEMBER_FAILED || participant->member->has_had_valid_frame;
    FOR_EACH_PARTICIPANT (participant, participants) {
        if (participant_missed_frame(participant)) continue;
        struct frame_report report = report_for(world, participant, outcome);
        report.tick = tick;
        report.member_count = member_count;
        if (is_partial) report.flags |= JOSTLE_OUTPUT_PARTIAL;
        *ring_report(&participant->member->ring, participant->sequence) = report;
    }
}

static void move_fences(const struct participants *participants) {
    /* A frame of only new members does not show that they agree with the world. */
    const bool is_checked = !participants_only_newcomers_active(participants);
    FOR_EACH_PARTICIPANT (participant, participants) {
        if (participant_missed_frame(participant)) continue;
        struct member *member = participant->member;
        member->progress.has_results = participant->state == MEMBER_ACTIVE;
        member->has_had_valid_frame |= is_checked && participant->state == MEMBER_ACTIVE;
        member_advance(member);
    }
}

static void return_scratch(struct world *world) {
    scratch_return(world->scratch_block);
    world->scratch_block = NULL;
}

static uint64_t publish(void *context, const struct frame_outcome *outcome) {
    struct world *world = context;
    const struct participants *participants = &world->participants;
    const uint64_t tick = world->is_shared ? atomic_load(&world->tick) + 1 : participants->each[0].sequence;
    FOR_EACH_PARTICIPANT (participant, participants) {
        if (!outcome->error || participant->state != MEMBER_ACTIVE) continue;
        participant->error = *outcome->error;
        participant_fail(participant);
    }
    participants_release_levels(&world->participants);
    add_to_stats(world, outcome, tick);
    return_scratch(world);
    write_reports(world, outcome, tick);
    if (world->is_shared) {
        set_outputs_complete(participants, true);
        FOR_EACH_PARTICIPANT (participant, participants) ring_commit_tick(&participant->member->ring, tick);
        atomic_store(&world->tick, tick);
    }
    move_fences(participants);
    return tick;
}

static void release(void *world) { member_list_unpin(&((struct world *)world)->members); }

/* ---- The interface */

static void on_timer(void *context) {
    struct world *world = context;
    loop_set_timer(world->timer, 0);
    world_wake(world);
}

static bool allocate_parts(struct world *world, struct pool *pool, struct error *error) {
    const size_t max_members = world->is_shared ? MAX_MEMBERS : 1;
    world->participants.each = calloc(max_members, sizeof *world->participants.each);
    world->frame_members = calloc(max_members, sizeof *world->frame_members);
    if (!world->participants.each || !world->frame_members)
        return error_set(error, "the daemon is out of memory");
    if (world->is_shared) world->timer = loop_add_timer(world->loop, on_timer, world);
    if (world->is_shared && world->timer < 0)
        return error_set(error, "the daemon cannot make a timer: %s", strerror(errno));
    const struct frame_source source = {.start = start,
                                        .get_solver = get_solver,
                                        .publish = publish,
                                        .context = world,
                                        .next_merge_pass = next_merge_pass,
                                        .run_merge_task = run_merge_task,
                                        .next_split_pass = next_split_pass,
                                        .run_split_task = run_split_task,
                                        .release = release};
    world->runner = frame_runner_create(pool, &source);
    return world->runner || error_set(error, "the daemon has no room for another world");
}

static void free_world(struct world *world) {
    participants_free(&world->participants);
    free(world->frame_members);
    free(world);
}

struct world *world_create(const struct world_setup *setup, struct error *error) {
    struct world *world = malloc(sizeof *world);
    if (!world) {
        error_set(error, "the daemon is out of memory");
        return NULL;
    }
    *world = (struct world){.loop = setup->loop,
                            .scratch = setup->scratch,
                            .is_shared = setup->is_shared,
                            .timer = -1,
                            .stats.lock = PTHREAD_MUTEX_INITIALIZER,
                            .barrier.timeout_ns = setup->straggler_timeout_ns};
    member_list_init(&world->members, &setup->settings, setup->isa, setup->cleanup_queue);
    if (allocate_parts(world, setup->pool, error)) {
        scratch_pool_add_world(world->scratch);
        return world;
    }
    loop_close(world->loop, world->timer);
    free_world(world);
    return NULL;
}

struct member_list *world_members(struct world *world) {
    return &world->members;
}

struct frame_fanout *world_fanout(const struct world *world) {
    return frame_runner_fanout(world->runner);
}

bool world_add_member(struct world *world, const struct new_member *added, struct error *error) {
    /* If the daemon dies now, this member can tell the next one that the world is past its first frame. */
    const uint64_t tick = atomic_load(&world->tick);
    if (tick > added->tick) ring_commit_tick(&added->member->ring, tick);
    return member_list_add(&world->members, added, error);
}

void world_wake(struct world *world) {
    if (!atomic_load(&world->is_halted)) frame_runner_wake(world->runner);
}

struct world_status world_read_stats(struct world *world) {
    return stats_read(&world->stats);
}

void world_halt(struct world *world) {
    if (!atomic_exchange(&world->is_halted, true)) frame_runner_cancel(world->runner);
}

static void destroy(void *context) {
    struct world *world = context;
    frame_runner_destroy(world->runner);
    participants_release_levels(&world->participants);
    return_scratch(world);
    scratch_pool_remove_world(world->scratch);
    member_list_unpin(&world->members);
    member_list_destroy(&world->members);
    if (world->timer >= 0) close(world->timer);
    free_world(world);
}

void world_end(struct world *world) {
    world_halt(world);
    loop_forget(world->loop, world->timer);
    world->cleanup = (struct work_item){.run = destroy, .context = world};
    work_queue_add(world->members.cleanup_queue, &world->cleanup);
}
