#include "daemon/world.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "daemon/arena.h"
#include "daemon/physics/solver.h"
#include "jostle.h"
#include "shm/clock.h"
#include "shm/mix.h"
#include "shm/protocol.h"
#include "shm/ring.h"
#include "shm/segment.h"

struct world {
    struct job *job;
    struct world_listener listener;
    struct segment segments[SEGMENT_COUNT];
    struct ring ring;
    struct arena arena;
    struct solver *solver;
    uint32_t room[EXTRA_COUNT];
    struct holdings *holdings;
    uint64_t last_level_id;

    /* These belong to the thread that owns the job. */
    uint64_t solved;
    bool in_frame, broken;
    struct frame_header header;
    uint64_t frame_start_ns, pass_start_ns;
    enum solver_phase phase;
    uint64_t phase_ns[PHASE_COUNT];

    /* For the status only, so they need not agree with each other. */
    _Atomic uint64_t frame_count, solve_ns;
    _Atomic uint32_t agent_count, rejected_count;
};

/* ---- Frames */

static void finish_frame(struct world *world, struct frame_report *report) {
    world->in_frame = false;
    /* Before the fence moves, since the game may then drop the level. */
    if (world->header.level_id) holdings_give_back(world->holdings);
    report->tick = ++world->solved;
    report->member_count = 1;
    report->solve_ns = monotonic_ns() - world->frame_start_ns;
    atomic_fetch_add_explicit(&world->frame_count, 1, memory_order_relaxed);
    atomic_store_explicit(&world->solve_ns, report->solve_ns, memory_order_relaxed);
    atomic_store_explicit(&world->agent_count, report->agent_count, memory_order_relaxed);
    atomic_store_explicit(&world->rejected_count, report->rejected_count, memory_order_relaxed);
    if (ring_finish(&world->ring, world->solved, report)) world->listener.solved(world->listener.context);
}

static void finish_refused_frame(struct world *world, const struct problem *problem) {
    struct frame_report report = {.refusal = REFUSAL_INVALID};
    (void)snprintf(report.text, sizeof report.text, "%.*s", (int)sizeof report.text - 1, problem->text);
    finish_frame(world, &report);
}

static void finish_solved_frame(struct world *world) {
    const struct solver_report outcome = solver_report(world->solver);
    if (outcome.refusal) {
        finish_refused_frame(world, outcome.refusal);
        return;
    }
    struct frame_report report = {.hash = outcome.hash,
                                  .agent_count = world->header.agent_count,
                                  .rejected_count = outcome.rejected_count,
                                  .register_ns = world->phase_ns[PHASE_REGISTER],
                                  .gather_ns = world->phase_ns[PHASE_GATHER],
                                  .substep_ns = world->phase_ns[PHASE_SUBSTEP],
                                  .writeback_ns = world->phase_ns[PHASE_WRITEBACK],
                                  .query_ns = world->phase_ns[PHASE_QUERY],
                                  .query_count = world->header.query_count,
                                  .event_count = outcome.event_count};
    if (outcome.events_truncated) report.flags |= JOSTLE_OUTPUT_EVENTS_TRUNCATED;
    finish_frame(world, &report);
}

static bool check_extra(const struct world *world, enum extra extra, uint32_t count,
                        struct problem *problem) {
    const char *name = extra_rule(extra).name;
    return count <= world->room[extra] ||
           refuse(problem, "the frame has %u %s, and the world was opened with max_%s %u", count, name, name,
                  world->room[extra]);
}

/* The solver checks the rest. */
static bool check_header(const struct world *world, struct problem *problem) {
    const struct frame_header *header = &world->header;
    const uint32_t max_profiles = layout_section(&world->ring.layout, SECTION_PROFILES)->capacity;
    if (header->agent_count > world->ring.layout.max_agents)
        return refuse(problem, "agent_count is %u, and the world was opened with max_agents %u",
                      header->agent_count, world->ring.layout.max_agents);
    if (header->profile_count > max_profiles)
        return refuse(problem, "profile_count is %u; it may be at most %u", header->profile_count,
                      max_profiles);
    if (header->reserved) return refuse(problem, "the frame's reserved field is not 0");
    return check_extra(world, EXTRA_OBSTACLES, header->obstacle_count, problem) &&
           check_extra(world, EXTRA_PUSHES, header->push_count, problem) &&
           check_extra(world, EXTRA_BLASTS, header->blast_count, problem) &&
           check_extra(world, EXTRA_QUERIES, header->query_count, problem);
}

static struct solver_frame frame_of(const struct ring *ring, const struct frame_header *header,
                                    uint64_t sequence) {
    return (struct solver_frame){.dt = header->dt,
                                 .agent_count = header->agent_count,
                                 .profile_count = header->profile_count,
                                 .obstacle_count = header->obstacle_count,
                                 .push_count = header->push_count,
                                 .blast_count = header->blast_count,
                                 .query_count = header->query_count,
                                 .agents = ring_array(ring, SECTION_AGENTS, sequence),
                                 .handoffs = ring_array(ring, SECTION_HANDOFFS, sequence),
                                 .profiles = ring_array(ring, SECTION_PROFILES, sequence),
                                 .obstacles = ring_array(ring, SECTION_OBSTACLES, sequence),
                                 .pushes = ring_array(ring, SECTION_PUSHES, sequence),
                                 .blasts = ring_array(ring, SECTION_BLASTS, sequence),
                                 .queries = ring_array(ring, SECTION_QUERIES, sequence),
                                 .results = ring_array(ring, SECTION_RESULTS, sequence),
                                 .answers = ring_array(ring, SECTION_ANSWERS, sequence),
                                 .hits = ring_array(ring, SECTION_HITS, sequence),
                                 .events = ring_array(ring, SECTION_EVENTS, sequence)};
}

static bool begin_solving(struct world *world, struct problem *problem) {
    if (!check_header(world, problem)) return false;
    struct solver_frame frame = frame_of(&world->ring, &world->header, world->solved + 1);
    const uint64_t level_id = world->header.level_id;
    if (level_id) frame.level = holdings_borrow(world->holdings, level_id);
    if (level_id && !frame.level)
        return refuse(problem, "the frame names level %" PRIu64 ", which the world does not have", level_id);
    return solver_begin(world->solver, &frame, problem);
}

/* After a restart the game offers its levels anew, and the world is woken as each is built. */
static bool awaits_level(const struct world *world) {
    const uint64_t id = world->header.level_id;
    return id != 0 && id <= world->last_level_id && !holdings_have(world->holdings, id);
}

static bool take_frame(struct world *world) {
    if (world->broken) return false;
    const enum ring_outcome outcome = ring_take(&world->ring, world->solved, &world->header);
    if (outcome == RING_BROKEN) {
        world->broken = true;
        world->listener.broken(world->listener.context);
    }
    if (outcome != RING_TAKEN || awaits_level(world)) return false;
    world->frame_start_ns = world->pass_start_ns = monotonic_ns();
    world->phase = PHASE_REGISTER;
    for (int phase = 0; phase < PHASE_COUNT; phase++) world->phase_ns[phase] = 0;
    return true;
}

/* Gives the next pass's task count, or finishes the frame. */
static uint32_t advance_frame(struct world *world) {
    const uint32_t task_count = solver_next_pass(world->solver);
    const uint64_t now_ns = monotonic_ns();
    world->phase_ns[world->phase] += now_ns - world->pass_start_ns;
    world->pass_start_ns = now_ns;
    if (task_count > 0)
        world->phase = solver_phase(world->solver);
    else
        finish_solved_frame(world);
    return task_count;
}

static uint32_t start_frame(struct world *world) {
    struct problem problem;
    world->in_frame = begin_solving(world, &problem);
    if (world->in_frame) return advance_frame(world);
    finish_refused_frame(world, &problem);
    return 0;
}

static uint32_t next_pass(void *context) {
    struct world *world = context;
    uint32_t task_count = world->in_frame ? advance_frame(world) : 0;
    /* Empty and refused frames have no tasks, and a game that kept sending them could hold this thread for
     * ever. So every further frame waits for a pass of one idle task, which lets the pool choose again. */
    for (bool first = true; task_count == 0; first = false) {
        if (!take_frame(world)) return 0;
        task_count = first ? start_frame(world) : 1;
    }
    return task_count;
}

static void run_task(void *context, uint32_t task) {
    const struct world *world = context;
    if (world->in_frame) solver_run_task(world->solver, task);
}

static bool is_short(void *context) {
    const struct world *world = context;
    return !world->in_frame || solver_pass_is_short(world->solver);
}

/* ---- Life */

static uint64_t make_secret(const struct world *world) {
    uint64_t secret = 0;
    if (getrandom(&secret, sizeof secret, GRND_NONBLOCK) == (ssize_t)sizeof secret) return secret;
    return mix64(monotonic_ns() ^ (uintptr_t)world); /* the kernel has no entropy this early in its boot */
}

static bool map_ring(struct world *world, const struct world_setup *setup, struct problem *problem) {
    world->ring.layout = setup->layout;
    for (enum segment_role role = SEGMENT_INPUT; role < SEGMENT_COUNT; role++) {
        if (!segment_map(setup->segment_fds[role], role, setup->layout.segment_bytes[role],
                         &world->segments[role], problem))
            return false;
        world->ring.bases[role] = world->segments[role].base;
    }
    return true;
}

static bool make_solver(struct world *world, const struct world_setup *setup, struct problem *problem) {
    const uint32_t *room = world->room;
    const struct solver_setup solver_setup = {.settings = setup->settings,
                                              .max_agents = setup->layout.max_agents,
                                              .room = {.obstacles = room[EXTRA_OBSTACLES],
                                                       .pushes = room[EXTRA_PUSHES],
                                                       .blasts = room[EXTRA_BLASTS],
                                                       .queries = room[EXTRA_QUERIES],
                                                       .hits = room[EXTRA_HITS],
                                                       .events = room[EXTRA_EVENTS]},
                                              .isa = setup->isa,
                                              .secret = make_secret(world)};
    const struct solver_memory memory = solver_memory_needed(&solver_setup);
    if (!arena_reserve(&world->arena, memory.total_bytes, memory.busy_bytes, problem)) return false;
    world->solver = solver_init(world->arena.base, &solver_setup);
    return true;
}

static bool add_job(struct world *world, struct pool *pool, struct problem *problem) {
    world->job = pool_add_job(pool, (struct job_work){next_pass, run_task, world, is_short});
    return world->job || refuse(problem, "the daemon has no room for another world");
}

struct world *world_create(const struct world_setup *setup, struct problem *problem) {
    struct world *world = calloc(1, sizeof *world);
    if (!world) {
        refuse(problem, "the daemon is out of memory");
        return NULL;
    }
    world->listener = setup->listener;
    world->solved = setup->solved;
    world->holdings = setup->holdings;
    world->last_level_id = setup->last_level_id;
    memcpy(world->room, setup->room, sizeof world->room);
    if (map_ring(world, setup, problem) && make_solver(world, setup, problem) &&
        add_job(world, setup->pool, problem))
        return world;
    world_destroy(world);
    return NULL;
}

void world_wake(struct world *world) { job_wake(world->job); }

void world_read_figures(const struct world *world, struct world_row *row) {
    row->frame_count = atomic_load_explicit(&world->frame_count, memory_order_relaxed);
    row->solve_ns = atomic_load_explicit(&world->solve_ns, memory_order_relaxed);
    row->agent_count = atomic_load_explicit(&world->agent_count, memory_order_relaxed);
    row->rejected_count = atomic_load_explicit(&world->rejected_count, memory_order_relaxed);
}

void world_cancel(struct world *world) { job_cancel(world->job); }

void world_await_quiet(struct world *world) { job_remove(world->job); }

void world_destroy(struct world *world) {
    arena_release(&world->arena);
    for (int role = 0; role < SEGMENT_COUNT; role++) segment_release(&world->segments[role]);
    free(world);
}
