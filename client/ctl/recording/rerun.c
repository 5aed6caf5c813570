#include "client/ctl/recording/rerun.h"

#include <errno.h>
#include <semaphore.h>
#include <string.h>

#include "daemon/engine/frame_runner.h"
#include "daemon/engine/physics/geometry/level.h"
#include "daemon/engine/port/port.h"
#include "shm/recording/codec.h"
#include "shm/validate/ranges.h"

struct rerun {
    struct pool *pool;
    struct frame_runner *runner;
    _Atomic bool is_due; /* `input` is ready for the runner */
    sem_t published;

    struct solver_setup setup;
    struct solver *solver; /* NULL until the first frame */
    struct arena solver_memory;
    struct array outputs[ARRAY_COUNT];
    struct level *level;
    uint64_t level_hash;

    struct frame_input input;
    struct frame_member members[MAX_MEMBERS];
    struct frame_outcome outcome;
    struct recording_frame solved;
};

/* ---- The frame source */

static bool start(void *context, struct frame_input *input) {
    struct rerun *rerun = context;
    if (!atomic_exchange(&rerun->is_due, false)) return false;
    *input = rerun->input;
    return true;
}

static struct solver *get_solver(void *rerun, const struct frame_input *input) {
    (void)input;
    return ((struct rerun *)rerun)->solver;
}

static uint64_t publish(void *context, const struct frame_outcome *outcome) {
    struct rerun *rerun = context;
    rerun->outcome = *outcome;
    (void)sem_post(&rerun->published);
    return 0;
}

/* ---- Creating and destroying */

struct rerun *rerun_create(const struct world_settings *settings, enum isa isa, uint32_t thread_count,
                           struct error *error) {
    if (!check_world_settings(settings, error)) return NULL;
    struct rerun *rerun = calloc(1, sizeof *rerun);
    if (rerun) {
        const struct frame_source source = {
            .start = start, .get_solver = get_solver, .publish = publish, .context = rerun};
        rerun->setup =
            (struct solver_setup){.settings = *settings, .isa = isa, .hash_seed = port_random_seed()};
        (void)sem_init(&rerun->published, 0, 0);
        rerun->pool = pool_create("replay", thread_count, ENGINE_STACK_BYTES);
        if (rerun->pool) rerun->runner = frame_runner_create(rerun->pool, &source);
        if (rerun->runner) return rerun;
    }
    error_set(error, "cannot start %u threads: %s", thread_count, strerror(errno));
    rerun_destroy(rerun);
    return NULL;
}

void rerun_destroy(struct rerun *rerun) {
    if (!rerun) return;
    if (rerun->runner) {
        frame_runner_cancel(rerun->runner);
        frame_runner_destroy(rerun->runner);
    }
    if (rerun->pool) pool_destroy(rerun->pool);
    (void)sem_destroy(&rerun->published);
    level_free(rerun->level);
    arena_release(&rerun->solver_memory);
    for (int array = 0; array < ARRAY_COUNT; array++) array_free(&rerun->outputs[array]);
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

/* Grows each capacity that is too small by an extra quarter, so that a growing crowd seldom needs a new
 * solver. The capacity for events must be exact, because it decides which events are reported. Returns
 * whether any changed. */
static bool fit_capacity(struct record_counts *capacity, const struct record_counts *needed) {
    bool has_changed = capacity->events != needed->events;
    capacity->events = needed->events;
    for (enum frame_array array = 0; array < (int)COUNTED_ARRAY_COUNT; array++) {
        const uint32_t count = needed->of[array], max_count = array_info(array)->max_count;
        if (count <= capacity->of[array]) continue;
        capacity->of[array] = count + count / 4 < max_count ? count + count / 4 : max_count;
        has_changed = true;
    }
    return has_changed;
}

static bool reserve_memory(struct rerun *rerun, const struct recording_frame *frame, struct error *error) {
    struct record_counts needed = recorded_counts(&frame->head);
    needed.queries = 0;
    if (needed.agents == 0) needed.agents = 1;
    for (const struct recorded_member *member = frame->members;
         member < frame->members + frame->head.member_count; member++) {
        if (member->query_count > needed.queries) needed.queries = member->query_count;
        if (member->hit_capacity > needed.hits) needed.hits = member->hit_capacity;
    }
    if (!fit_capacity(&rerun->setup.capacity, &needed) && rerun->solver) return true;

    rerun->solver = NULL;
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
        if (!array_is_input(array) &&
            !array_reserve(&rerun->outputs[array], array_bytes(&rerun->setup.capacity, array), 1))
            return error_set(error, "out of memory");
    const struct solver_memory memory = solver_memory_needed(&rerun->setup);
    arena_release(&rerun->solver_memory);
    if (!arena_reserve(&rerun->solver_memory, memory.total_bytes, memory.dense_bytes, error)) return false;
    rerun->solver = solver_init(rerun->solver_memory.base, &rerun->setup);
    return true;
}

/* Answers are not recorded, but the queries are made again, so that a crash in answering them can be
 * reproduced. */
static void prepare_input(struct rerun *rerun, const struct recording_frame *recorded) {
    const struct recorded_frame *head = &recorded->head;
    struct frame frame = {.dt = head->dt,
                          .counts = recorded_counts(head),
                          .level = head->flags & FRAME_HAS_LEVEL ? rerun->level : NULL};
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
        frame.arrays[array] = array_is_input(array) ? recorded->arrays[array] : rerun->outputs[array].items;
    rerun->input =
        (struct frame_input){.frame = frame, .member_count = head->member_count, .members = rerun->members};
    for (uint32_t i = 0; i < head->member_count; i++) {
        const struct recorded_member *member = &recorded->members[i];
        frame.counts = (struct record_counts){
            .agents = member->agent_count, .queries = member->query_count, .hits = member->hit_capacity};
        rerun->members[i].frame = frame;
        frame.queries += member->query_count;
    }
}

const struct recording_frame *rerun_solve(struct rerun *rerun, const struct recording_frame *frame,
                                          struct error *error) {
    if (!reserve_memory(rerun, frame, error)) return NULL;
    prepare_input(rerun, frame);
    atomic_store(&rerun->is_due, true);
    frame_runner_wake(rerun->runner);
    while (sem_wait(&rerun->published) < 0 && errno == EINTR) {
    }
    if (rerun->outcome.error) {
        *error = *rerun->outcome.error;
        return NULL;
    }
    rerun->solved = *frame;
    rerun->solved.results = rerun->input.frame.results;
    rerun->solved.head.hash = rerun->outcome.solver.hash;
    return &rerun->solved;
}
