#include "daemon/world/world.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/world/figures.h"
#include "daemon/world/muster.h"
#include "daemon/world/round.h"
#include "daemon/world/sprint.h"
#include "shm/base/clock.h"

struct world {
    struct job *job;
    struct loop *loop;
    struct desks *desks;
    bool is_named;
    _Atomic bool halted;
    int timer; /* -1 in a private world */
    struct roster roster;
    struct figures figures;
    _Atomic uint64_t tick;
    struct chore ending;

    /* These belong to the thread that owns the job. */
    bool in_frame;
    uint32_t trailing_count; /* not 0: so many tasks are copying a frame whose fences have moved */
    uint64_t ended_tick;
    struct capture capture;
    struct muster muster;
    struct muster_verdict started;
    struct cast cast;
    struct round round;
    struct sprint sprint;
    uint64_t timer_ns;
    _Atomic uint64_t first_task_ns; /* of the frame; 0 until then */
    struct role roles[];
};

/* ---- Ending a frame */

static void write_reports(const struct world *world, uint64_t tick, uint64_t solve_ns) {
    const struct cast *cast = &world->cast;
    const bool is_partial = cast_is_partial(cast);
    uint32_t member_count = 0;
    for (uint32_t i = 0; i < cast->count; i++)
        member_count += cast->roles[i].kind != ROLE_REFUSED || cast->roles[i].member->established;
    for (const struct role *role = cast->roles; role < cast->roles + cast->count; role++) {
        if (role_is_late(role)) continue;
        struct frame_report report = round_report(&world->round, role);
        report.tick = tick;
        report.member_count = member_count;
        report.solve_ns = solve_ns;
        if (is_partial) report.flags |= JOSTLE_OUTPUT_PARTIAL;
        ring_write_report(&role->member->ring, role->sequence, &report);
    }
}

static void mark_outputs(const struct cast *cast, bool complete) {
    for (const struct role *role = cast->roles; role < cast->roles + cast->count; role++)
        if (!role_is_late(role)) ring_mark_output(&role->member->ring, role->sequence, complete);
}

static void move_fences(const struct cast *cast) {
    /* Otherwise nothing has shown that the newcomers agree with the rest. */
    const bool establishes = !cast_lacks_elders(cast);
    for (const struct role *role = cast->roles; role < cast->roles + cast->count; role++) {
        if (role_is_late(role)) continue;
        role->member->has_results = role->kind == ROLE_PLAYING;
        role->member->established |= establishes && role->member->has_results;
        member_advance(role->member);
    }
}

static void let_frame_go(struct world *world) {
    capture_deliver(&world->capture, world->ended_tick);
    world->trailing_count = 0;
    roster_unpin(&world->roster);
}

static void trail_alone(struct world *world) {
    for (uint32_t task = 0; task < world->trailing_count; task++) capture_run_task(&world->capture, task);
    let_frame_go(world);
}

static void begin_trailing(struct world *world, uint64_t tick, uint64_t solve_ns) {
    const struct round *round = &world->round;
    const struct frame_ending ending = {tick, solve_ns, round->pass_ns, &round->outcome,
                                        round->workspace->setup.room.events};
    world->ended_tick = tick;
    world->trailing_count = capture_end(&world->capture, &world->cast, &ending);
    if (world->trailing_count <= 1) trail_alone(world);
}

static void finish_frame(struct world *world) {
    const struct cast *cast = &world->cast;
    const uint64_t tick = world->is_named ? atomic_load(&world->tick) + 1 : cast->roles[0].sequence;
    const uint64_t start_ns = world->started.start_ns, first_task_ns = atomic_load(&world->first_task_ns);
    const struct frame_times times = {.solve_ns = world->round.pass_start_ns - start_ns,
                                      .member_wait_ns = world->started.waited_ns,
                                      .worker_wait_ns = first_task_ns ? first_task_ns - start_ns : 0};
    cast_give_back_levels(cast);
    figures_add_frame(&world->figures, &world->round, tick, times);
    write_reports(world, tick, times.solve_ns);
    round_release(&world->round);
    if (world->is_named) {
        mark_outputs(cast, true);
        for (uint32_t i = 0; i < cast->count; i++) ring_commit_tick(&cast->roles[i].member->ring, tick);
        atomic_store(&world->tick, tick);
    }
    move_fences(cast);
    world->in_frame = false;
    begin_trailing(world, tick, times.solve_ns);
}

/* ---- Starting one */

/* The event loop stops the timer whenever it rings, and then wakes the world. */
static void set_timer(struct world *world, uint64_t at_ns) {
    if (at_ns != 0 || world->timer_ns != 0) loop_set_timer(world->timer, at_ns);
    world->timer_ns = at_ns;
}

/* Leaves the roster pinned for a start. */
static struct muster_verdict call_members(struct world *world) {
    struct roster *roster = &world->roster;
    struct muster_verdict verdict;
    do {
        roster_pin(roster);
        if (roster->pinned.tick > atomic_load(&world->tick)) atomic_store(&world->tick, roster->pinned.tick);
        verdict = muster_call(&world->muster, roster, atomic_load(&world->tick), &world->cast);
        if (verdict.action != MUSTER_START) roster_unpin(roster);
    } while (verdict.action == MUSTER_AGAIN);
    set_timer(world, verdict.wake_ns);
    figures_set_awaited(&world->figures, verdict.awaited_count, verdict.awaited_pid);
    return verdict;
}

static bool start_frame(struct world *world) {
    world->started = call_members(world);
    /* A daemon that stops drops the members one by one, and must not go on with the rest. */
    world->in_frame = world->started.action == MUSTER_START && !atomic_load(&world->halted);
    if (!world->in_frame) {
        /* Pinning again would lose the farewells of those who have left meanwhile. */
        if (world->started.action == MUSTER_START) roster_unpin(&world->roster);
        return false;
    }
    atomic_store_explicit(&world->first_task_ns, 0, memory_order_relaxed);
    if (world->is_named) mark_outputs(&world->cast, false);
    round_begin(&world->round, &world->cast, world->roster.pinned.workspace, &world->capture, world->desks,
                world->started.start_ns);
    world->sprint = (struct sprint){
        .passes = round_passes(&world->round), .agent_count = world->round.agent_count, .job = world->job};
    return true;
}

/* ---- The job */

/* Empty and refused frames have no tasks, and a game that kept sending them could hold this thread for ever.
 * So after one such frame the next waits for a pass of one idle task, which lets the pool choose again. */
static bool is_pausing(const struct world *world) {
    return world->round.step == ROUND_BEGUN && world->sprint.state == SPRINT_AHEAD;
}

static uint32_t next_pass(void *context) {
    struct world *world = context;
    if (world->trailing_count > 0) let_frame_go(world);
    for (uint32_t started_count = 0;; started_count++) {
        if (world->in_frame) {
            const uint32_t task_count = sprint_next_pass(&world->sprint);
            if (task_count > 0) return task_count;
            finish_frame(world);
            if (world->trailing_count > 0) return world->trailing_count;
        }
        if (!start_frame(world)) return 0;
        if (started_count > 0) return 1;
    }
}

static void run_task(void *context, uint32_t task) {
    struct world *world = context;
    if (atomic_load_explicit(&world->first_task_ns, memory_order_relaxed) == 0)
        atomic_store_explicit(&world->first_task_ns, monotonic_ns(), memory_order_relaxed);
    if (world->trailing_count > 0)
        capture_run_task(&world->capture, task);
    else if (!is_pausing(world))
        sprint_run_task(&world->sprint, task);
}

static bool is_short(void *context) {
    const struct world *world = context;
    return sprint_pass_is_short(&world->sprint);
}

/* ---- Life */

static void on_timer(void *context) {
    struct world *world = context;
    loop_set_timer(world->timer, 0);
    world_wake(world);
}

static bool equip(struct world *world, struct pool *pool, struct error *error) {
    world->capture.tap = tap_create();
    if (!world->capture.tap) return error_set(error, "the daemon is out of memory");
    if (world->is_named) world->timer = loop_add_timer(world->loop, on_timer, world);
    if (world->is_named && world->timer < 0)
        return error_set(error, "the daemon cannot make a timer: %s", strerror(errno));
    world->job = pool_add_job(pool, (struct job_work){next_pass, run_task, world, is_short});
    return world->job || error_set(error, "the daemon has no room for another world");
}

struct world *world_create(const struct world_setup *setup, struct error *error) {
    struct world *world =
        calloc(1, sizeof *world + (setup->is_named ? MAX_MEMBERS : 1) * sizeof *world->roles);
    if (!world) {
        error_set(error, "the daemon is out of memory");
        return NULL;
    }
    world->loop = setup->loop;
    world->desks = setup->desks;
    world->is_named = setup->is_named;
    world->timer = -1;
    world->muster.timeout_ns = setup->straggler_timeout_ns;
    world->cast.roles = world->roles;
    roster_init(&world->roster, &setup->settings, setup->isa, setup->janitor);
    figures_init(&world->figures);
    if (equip(world, setup->pool, error)) {
        desks_enter(world->desks);
        return world;
    }
    loop_close(world->loop, world->timer);
    tap_close(world->capture.tap);
    free(world);
    return NULL;
}

struct roster *world_roster(struct world *world) {
    return &world->roster;
}

struct tap *world_tap(const struct world *world) {
    return world->capture.tap;
}

bool world_add_member(struct world *world, const struct arrival *arrival, struct error *error) {
    /* Should the daemon die now, the member can tell the next that the world's first frame is past. */
    const uint64_t tick = atomic_load(&world->tick);
    if (tick > arrival->tick) ring_commit_tick(&arrival->member->ring, tick);
    return roster_add(&world->roster, arrival, error);
}

void world_wake(struct world *world) {
    if (!atomic_load(&world->halted)) job_wake(world->job);
}

struct world_row world_read_figures(struct world *world) {
    return figures_read(&world->figures);
}

void world_halt(struct world *world) {
    if (!atomic_exchange(&world->halted, true)) job_cancel(world->job);
}

static void clear_away(void *context) {
    struct world *world = context;
    job_remove(world->job);
    /* A game that dies of its last frame's results must find that frame in its recording. */
    if (world->trailing_count > 0) trail_alone(world);
    tap_close(world->capture.tap);
    round_release(&world->round);
    desks_leave(world->desks);
    roster_unpin(&world->roster);
    roster_destroy(&world->roster);
    if (world->timer >= 0) close(world->timer);
    free(world);
}

void world_end(struct world *world) {
    world_halt(world);
    loop_forget(world->loop, world->timer);
    world->ending = (struct chore){.run = clear_away, .context = world};
    janitor_add(world->roster.janitor, &world->ending);
}
