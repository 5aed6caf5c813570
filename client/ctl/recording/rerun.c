#include "client/ctl/recording/rerun.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

#include "daemon/engine/physics/level.h"
#include "daemon/engine/physics/solver.h"
#include "daemon/engine/sched/pool.h"
#include "shm/base/clock.h"
#include "shm/base/mix.h"
#include "shm/recording/buffer.h"
#include "shm/validate/ranges.h"

enum { SOLVER_ALIGNMENT = 64 };

struct rerun {
    struct pool *pool;
    struct job *job;
    _Atomic bool is_due; /* the solver has passes to run */
    sem_t ended;

    struct solver_setup setup;
    struct solver *solver; /* NULL until the first frame */
    struct buffer memory, results, answers, hits, events;
    struct level *level;
    uint64_t level_hash;
    struct recording_frame solved;
};

/* ---- The job */

static uint32_t next_pass(void *context) {
    struct rerun *rerun = context;
    if (!atomic_load(&rerun->is_due)) return 0;
    const uint32_t task_count = solver_next_pass(rerun->solver);
    if (task_count > 0) return task_count;
    atomic_store(&rerun->is_due, false);
    (void)sem_post(&rerun->ended);
    return 0;
}

static void run_task(void *context, uint32_t task) {
    const struct rerun *rerun = context;
    solver_run_task(rerun->solver, task);
}

static void run_passes(struct rerun *rerun) {
    atomic_store(&rerun->is_due, true);
    job_wake(rerun->job);
    while (sem_wait(&rerun->ended) < 0 && errno == EINTR) {
    }
}

/* ---- Life */

struct rerun *rerun_create(const struct world_settings *settings, enum isa isa, uint32_t thread_count,
                           struct error *error) {
    if (!check_world_settings(settings, error)) return NULL;
    struct rerun *rerun = calloc(1, sizeof *rerun);
    if (rerun) {
        rerun->setup =
            (struct solver_setup){.settings = *settings, .isa = isa, .secret = mix64(monotonic_ns())};
        (void)sem_init(&rerun->ended, 0, 0);
        rerun->pool = pool_create(thread_count, 2 * (size_t)SOLVER_STACK_BYTES);
        if (rerun->pool)
            rerun->job = pool_add_job(rerun->pool, (struct job_work){next_pass, run_task, rerun, NULL});
        if (rerun->job) return rerun;
    }
    error_set(error, "cannot start %u threads: %s", thread_count, strerror(errno));
    rerun_destroy(rerun);
    return NULL;
}

void rerun_destroy(struct rerun *rerun) {
    if (!rerun) return;
    if (rerun->job) {
        job_cancel(rerun->job);
        job_remove(rerun->job);
    }
    if (rerun->pool) pool_destroy(rerun->pool);
    (void)sem_destroy(&rerun->ended);
    level_free(rerun->level);
    free(rerun->memory.bytes);
    free(rerun->results.bytes);
    free(rerun->answers.bytes);
    free(rerun->hits.bytes);
    free(rerun->events.bytes);
    free(rerun);
}

bool rerun_has_level(const struct rerun *rerun, uint64_t hash) {
    return rerun->level && rerun->level_hash == hash;
}

bool rerun_build_level(struct rerun *rerun, uint64_t hash, const jostle_geometry *geometry,
                       struct error *error) {
    const struct world_settings *settings = &rerun->setup.settings;
    level_free(rerun->level);
    rerun->level = level_build(geometry, settings->units_per_metre, settings->up_axis, error);
    rerun->level_hash = hash;
    return rerun->level != NULL;
}

/* ---- Frames */

/* With some to spare, so that a growing crowd seldom needs a new solver. */
static bool widen(uint32_t *room, uint32_t count, uint32_t most) {
    if (count <= *room) return false;
    *room = count + count / 4 < most ? count + count / 4 : most;
    return true;
}

static bool widen_setup(struct solver_setup *setup, const struct recording_frame *frame) {
    const struct recorded_frame *head = &frame->head;
    struct solver_extras *room = &setup->room;
    bool changed = room->events != head->event_room;
    room->events = head->event_room;
    changed |= widen(&setup->max_agents, head->agent_count ? head->agent_count : 1, MAX_WORLD_AGENTS);
    changed |= widen(&room->obstacles, head->obstacle_count, MAX_OBSTACLES);
    changed |= widen(&room->pushes, head->push_count, MAX_PUSHES);
    changed |= widen(&room->blasts, head->blast_count, MAX_BLASTS);
    for (uint32_t i = 0; i < head->member_count; i++) {
        changed |= widen(&room->queries, frame->members[i].query_count, MAX_QUERIES);
        changed |= widen(&room->hits, frame->members[i].hit_room, MAX_HITS);
    }
    return changed;
}

static bool make_room(struct rerun *rerun, const struct recording_frame *frame) {
    const struct solver_setup *setup = &rerun->setup;
    if (!widen_setup(&rerun->setup, frame) && rerun->solver) return true;
    rerun->solver = NULL;
    if (!buffer_reserve(&rerun->memory, solver_memory_needed(setup).total_bytes + SOLVER_ALIGNMENT) ||
        !buffer_reserve(&rerun->results, (uint64_t)setup->max_agents * sizeof(jostle_result)) ||
        !buffer_reserve(&rerun->answers, (uint64_t)setup->room.queries * sizeof(jostle_answer)) ||
        !buffer_reserve(&rerun->hits, (uint64_t)setup->room.hits * sizeof(jostle_hit)) ||
        !buffer_reserve(&rerun->events, (uint64_t)setup->room.events * sizeof(jostle_event)))
        return false;
    unsigned char *memory = rerun->memory.bytes;
    rerun->solver = solver_init(memory + SOLVER_ALIGNMENT - (uintptr_t)memory % SOLVER_ALIGNMENT, setup);
    return true;
}

/* The answers are not recorded, but a fault in finding them can be reproduced. */
static void ask_queries(struct rerun *rerun, const struct recording_frame *frame) {
    struct solver_inquiry inquiry = {.queries = frame->queries,
                                     .answers = (void *)rerun->answers.bytes,
                                     .hits = (void *)rerun->hits.bytes};
    for (uint32_t i = 0; i < frame->head.member_count; i++) {
        inquiry.query_count = frame->members[i].query_count;
        inquiry.hit_room = frame->members[i].hit_room;
        inquiry.agent_count = frame->members[i].agent_count;
        if (inquiry.query_count > 0) {
            solver_inquire(rerun->solver, &inquiry);
            run_passes(rerun);
            inquiry.queries += inquiry.query_count;
        }
        inquiry.first_agent += inquiry.agent_count;
    }
}

const struct recording_frame *rerun_solve(struct rerun *rerun, const struct recording_frame *frame,
                                          struct error *error) {
    const struct recorded_frame *head = &frame->head;
    if (!make_room(rerun, frame)) {
        error_set(error, "out of memory");
        return NULL;
    }
    const struct solver_frame input = {.dt = head->dt,
                                       .agent_count = head->agent_count,
                                       .profile_count = head->profile_count,
                                       .obstacle_count = head->obstacle_count,
                                       .push_count = head->push_count,
                                       .blast_count = head->blast_count,
                                       .agents = frame->agents,
                                       .handoffs = frame->handoffs,
                                       .profiles = frame->profiles,
                                       .obstacles = frame->obstacles,
                                       .pushes = frame->pushes,
                                       .blasts = frame->blasts,
                                       .level = head->flags & FRAME_HAS_LEVEL ? rerun->level : NULL,
                                       .results = (void *)rerun->results.bytes,
                                       .events = (void *)rerun->events.bytes};
    if (!solver_begin(rerun->solver, &input, error)) return NULL;
    run_passes(rerun);
    const struct solver_report report = solver_report(rerun->solver);
    if (report.refusal) {
        *error = *report.refusal;
        return NULL;
    }
    ask_queries(rerun, frame);
    rerun->solved = *frame;
    rerun->solved.results = input.results;
    rerun->solved.head.hash = report.hash;
    return &rerun->solved;
}
