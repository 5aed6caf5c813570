/* jostlectl replay: solves each frame of a recording again, and compares the results with the recorded ones.
 * The frames are solved in this process, by the same frame runner that the daemon uses.
 *
 * Trust: a recorded frame may hold anything. The solver validates it as it validates a game's frame. */
#include <errno.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/commands.h"
#include "client/ctl/recording/built_levels.h"
#include "client/ctl/recording/compare.h"
#include "client/ctl/recording/summary.h"
#include "client/ctl/term/progress.h"
#include "client/lib/backend.h"
#include "daemon/engine/frame_runner.h"
#include "daemon/engine/physics/simd/isa.h"
#include "daemon/engine/port/port.h"
#include "shm/base/version.h"
#include "shm/recording/codec.h"
#include "shm/validate/ranges.h"

/* The engine that solves the recorded frames. */
struct replay_engine {
    struct pool *pool;
    struct frame_runner *runner;
    _Atomic bool has_input; /* `input` is ready for the runner */
    sem_t published;

    struct solver_setup setup;
    struct solver *solver; /* NULL until the first frame */
    struct arena solver_memory;
    struct array outputs[ARRAY_COUNT];
    struct built_levels levels;

    struct frame_input input;
    struct frame_member members[MAX_MEMBERS];
    struct frame_outcome outcome;
    struct recording_frame solved;
};

/* ---- The frame runner's callbacks. The main thread offers one frame, and waits for its outcome. */

static bool start(void *context, struct frame_input *input) {
    struct replay_engine *engine = context;
    if (!atomic_exchange(&engine->has_input, false)) return false;
    *input = engine->input;
    return true;
}

static struct solver *get_solver(void *engine, const struct frame_input *input) {
    (void)input;
    return ((struct replay_engine *)engine)->solver;
}

static uint64_t publish(void *context, const struct frame_outcome *outcome) {
    struct replay_engine *engine = context;
    engine->outcome = *outcome;
    (void)sem_post(&engine->published);
    return 0;
}

/* ---- Setting up the engine */

static void engine_destroy(struct replay_engine *engine) {
    if (!engine) return;
    if (engine->runner) {
        frame_runner_cancel(engine->runner);
        frame_runner_destroy(engine->runner);
    }
    if (engine->pool) pool_destroy(engine->pool);
    (void)sem_destroy(&engine->published);
    built_levels_free(&engine->levels);
    arena_release(&engine->solver_memory);
    for (int array = 0; array < ARRAY_COUNT; array++) array_free(&engine->outputs[array]);
    free(engine);
}

/* The instruction set must be available on this CPU. */
static struct replay_engine *engine_create(const struct world_settings *settings, enum isa isa,
                                           uint32_t thread_count, struct error *error) {
    if (!check_world_settings(settings, error)) return NULL;
    struct replay_engine *engine = calloc(1, sizeof *engine);
    if (engine) {
        const struct frame_source source = {
            .start = start, .get_solver = get_solver, .publish = publish, .context = engine};
        engine->setup = (struct solver_setup){.settings = *settings,
                                              .isa = isa,
                                              .hash_seed = port_random_seed(),
                                              .route_cache_mib = MAX_ROUTE_CACHE_MIB};
        (void)sem_init(&engine->published, 0, 0);
        engine->pool = pool_create("replay", thread_count, ENGINE_STACK_BYTES);
        if (engine->pool) engine->runner = frame_runner_create(engine->pool, &source);
        if (engine->runner) return engine;
    }
    error_set(error, "cannot start %u threads: %s", thread_count, strerror(errno));
    engine_destroy(engine);
    return NULL;
}

/* ---- Solving one frame */

/* Grows each capacity that is too small by an extra quarter, so that a growing crowd seldom needs a new
 * solver. The capacity for events must be exact, because it decides which events are reported. Returns
 * whether any capacity changed. */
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

/* The solver has a route cache only if it has capacity for a goal, and a path query needs the cache too. */
static bool has_path_query(const struct recording_frame *frame) {
    for (uint32_t i = 0; i < frame->head.query_count; i++)
        if (frame->queries[i].kind == JOSTLE_QUERY_PATH) return true;
    return false;
}

static bool reserve_memory(struct replay_engine *engine, const struct recording_frame *frame,
                           struct error *error) {
    struct record_counts needed = recorded_counts(&frame->head);
    if (needed.goals == 0 && has_path_query(frame)) needed.goals = 1;
    needed.queries = 0;
    if (needed.agents == 0) needed.agents = 1;
    for (const struct recorded_member *member = frame->members;
         member < frame->members + frame->head.member_count; member++) {
        if (member->query_count > needed.queries) needed.queries = member->query_count;
        if (member->hit_capacity > needed.hits) needed.hits = member->hit_capacity;
    }
    if (!fit_capacity(&engine->setup.capacity, &needed) && engine->solver) return true;

    engine->solver = NULL;
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
        if (!array_is_input(array) &&
            !array_reserve(&engine->outputs[array], array_bytes(&engine->setup.capacity, array), 1))
            return error_set(error, "out of memory");
    const struct solver_memory memory = solver_memory_needed(&engine->setup);
    arena_release(&engine->solver_memory);
    if (!arena_reserve(&engine->solver_memory, memory.total_bytes, memory.dense_bytes, error)) return false;
    engine->solver = solver_init(engine->solver_memory.base, &engine->setup);
    return true;
}

/* A recording does not hold the results of queries. The queries are still run again, so that a crash in a
 * query can be reproduced. */
static void prepare_input(struct replay_engine *engine, const struct recording_frame *recorded) {
    const struct recorded_frame *head = &recorded->head;
    struct frame frame = {.dt = head->dt, .counts = recorded_counts(head)};
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
        frame.arrays[array] = array_is_input(array) ? recorded->arrays[array] : engine->outputs[array].items;
    engine->input = (struct frame_input){.frame = frame,
                                         .level_count = (uint32_t)engine->levels.levels.count,
                                         .levels = engine->levels.levels.items,
                                         .member_count = head->member_count,
                                         .members = engine->members};
    for (uint32_t i = 0; i < head->member_count; i++) {
        const struct recorded_member *member = &recorded->members[i];
        frame.counts = (struct record_counts){.agents = member->agent_count,
                                              .queries = member->query_count,
                                              .hits = member->hit_capacity,
                                              .goals = member->goal_count};
        engine->members[i].frame = frame;
        frame.queries += member->query_count;
    }
}

/* The frame must have all its inputs, and its levels must be built. Returns the same frame with new results
 * and a new hash, valid until the next call, or NULL if the solver rejects the frame. */
static const struct recording_frame *engine_solve(struct replay_engine *engine,
                                                  const struct recording_frame *frame, struct error *error) {
    if (!reserve_memory(engine, frame, error)) return NULL;
    prepare_input(engine, frame);
    atomic_store(&engine->has_input, true);
    frame_runner_wake(engine->runner);
    while (sem_wait(&engine->published) < 0 && errno == EINTR) {
    }
    if (engine->outcome.error) {
        *error = *engine->outcome.error;
        return NULL;
    }
    engine->solved = *frame;
    engine->solved.results = engine->input.frame.results;
    engine->solved.next_orders = engine->input.frame.next_orders;
    engine->solved.head.hash = engine->outcome.solver.hash;
    return &engine->solved;
}

/* ---- The command */

struct replay {
    uint32_t from_tick, to_tick; /* 0: no limit */
    uint32_t thread_count;
    enum isa isa;
    struct recording *recording;
    struct replay_engine *engine;
    struct comparison comparison;
    struct meter meter;
    uint64_t unreadable_level; /* the hash of a level that could not be read, or 0 */
    uint64_t solved_count, differing_count, damaged_count, refused_count;
    uint64_t last_hash;
};

static bool load_level(struct replay *replay, const struct recorded_frame *head, struct error *failure) {
    const uint64_t hash = head->level_hash;
    if (hash != 0 && hash == replay->unreadable_level)
        return error_set(failure, "the frame's level cannot be read");
    if (built_levels_load(&replay->engine->levels, replay->recording, head, failure)) return true;
    replay->unreadable_level = hash;
    return false;
}

static void print_difference(const struct replay *replay, const struct recording_frame *recorded,
                             const struct recording_frame *solved, const struct error *failure) {
    const struct comparison *comparison = &replay->comparison;
    meter_end(&replay->meter);
    printf("\nFrame %" PRIu64, recorded->head.tick);
    if (!solved) {
        printf(" cannot be solved: %s.\n", failure->text);
        return;
    }
    printf(" is the first to differ: its hash was %016" PRIx64 ", and is now %016" PRIx64 ".\n",
           recorded->head.hash, solved->head.hash);
    difference_print(&comparison->difference, (const char *const[]){"recorded", "replayed"});
    if (comparison->agent_count > 1)
        printf("  and %s\n", format_count(comparison->agent_count - 1, "more agent").text);
}

/* Each frame is solved from its recorded inputs, so a difference does not carry over to the next frame. */
static bool replay_frame(struct replay *replay, size_t index, struct error *error) {
    const struct recorded_frame *head = recording_head(replay->recording, index);
    if (head->flags & FRAME_RESULTS_ONLY)
        return error_set(error, "it was recorded with --results-only, so it cannot be solved again");
    struct error failure;
    const struct recording_frame *recorded = recording_read(replay->recording, index, &failure);
    if (!recorded || !load_level(replay, head, &failure)) {
        meter_end(&replay->meter);
        note_damage(&replay->damaged_count, &failure);
        return true;
    }
    replay->refused_count += (head->flags & FRAME_REFUSED) != 0;
    if (head->flags & FRAME_REFUSED) return true;

    const struct recording_frame *const frames[2] = {recorded,
                                                     engine_solve(replay->engine, recorded, &failure)};
    const enum mismatch mismatch = frames[1] ? compare_frames(&replay->comparison, frames) : MISMATCH_RESULT;
    if (mismatch == MISMATCH_NO_MEMORY) return error_set(error, "out of memory");
    if (mismatch != MISMATCH_NONE && replay->differing_count++ == 0)
        print_difference(replay, recorded, frames[1], &failure);
    replay->solved_count++;
    replay->last_hash = head->hash;
    return true;
}

static bool report_replay(const struct replay *replay, struct error *error) {
    const struct recording_info *info = recording_info(replay->recording);
    const struct formatted solved = format_count(replay->solved_count, "frame");
    if (replay->refused_count > 0)
        printf("Skipped %s that the daemon refused.\n", format_count(replay->refused_count, "frame").text);
    if (replay->differing_count > 0 && info->world.simulation_version != SIMULATION_VERSION)
        return error_set(error,
                         "results differ in %s of %s, as they may: simulation version %u made the recording, "
                         "and this is %d",
                         format_number(replay->differing_count).text, solved.text,
                         info->world.simulation_version, SIMULATION_VERSION);
    if (replay->differing_count > 0)
        return error_set(error, "results differ in %s of %s", format_number(replay->differing_count).text,
                         solved.text);
    if (replay->solved_count > 0)
        printf("Replayed %s: every hash matches. The last is %016" PRIx64 ".\n", solved.text,
               replay->last_hash);
    if (replay->damaged_count > 0)
        return error_set(error, "the file is damaged, and %s could not be read",
                         format_count(replay->damaged_count, "frame").text);
    if (info->skipped_bytes > 0) return error_set(error, "the file is damaged");
    return replay->solved_count > 0 || error_set(error, "there is no frame to replay");
}

static bool replay_all(struct replay *replay, struct error *error) {
    const struct recording_info *info = recording_info(replay->recording);
    const size_t first = recording_find(replay->recording, replay->from_tick);
    const size_t end = replay->to_tick ? recording_find(replay->recording, (uint64_t)replay->to_tick + 1)
                                       : info->frame_count;
    replay->comparison.units_per_metre = info->world.settings.units_per_metre;
    replay->engine = engine_create(&info->world.settings, replay->isa, replay->thread_count, error);
    if (!replay->engine) return false;
    replay->meter = meter_begin("replaying");
    size_t index = first;
    for (; index < end && replay_frame(replay, index, error); index++)
        meter_show(&replay->meter, 0, index - first, end - first);
    meter_end(&replay->meter);
    return index >= end && report_replay(replay, error);
}

static bool read_options(const struct arguments *arguments, struct replay *replay, struct error *error) {
    const uint32_t cpu_count = port_cpu_count();
    replay->thread_count = cpu_count < MAX_THREADS ? cpu_count : MAX_THREADS;
    const char *isa = arguments_text(arguments, "--isa");
    return arguments_count(arguments, "--from", 1, UINT32_MAX, &replay->from_tick, error) &&
           arguments_count(arguments, "--to", replay->from_tick ? replay->from_tick : 1, UINT32_MAX,
                           &replay->to_tick, error) &&
           arguments_count(arguments, "--threads", 1, MAX_THREADS, &replay->thread_count, error) &&
           isa_choose(isa ? isa : "auto", &replay->isa, error);
}

static enum exit_code run_replay(const struct arguments *arguments, struct error *error) {
    const char *path = arguments_text(arguments, "--file");
    struct replay replay = {0};
    if (!read_options(arguments, &replay, error)) return CODE_USAGE;
    replay.recording = recording_open(path, error);
    if (!replay.recording) return CODE_FAILED;
    summary_print(replay.recording, "", path);
    const bool matched = replay_all(&replay, error);
    engine_destroy(replay.engine);
    comparison_free(&replay.comparison);
    recording_close(replay.recording);
    return matched ? CODE_DONE : CODE_FAILED;
}

const struct command replay_command = {
    .name = "replay",
    .summary = "Solve a recording again, and check every hash",
    .details = "It needs no daemon. Exits with 1 if a result differs or the file is damaged.\n",
    .flags = {{"--file", "FILE", "the recording; - is standard input", true},
              {"--from", "N", "the first frame to solve", false},
              {"--to", "N", "the last frame to solve", false},
              {"--threads", "N", "solver threads (default: one for each CPU)", false},
              {"--isa", "NAME", "auto, scalar, sse2, avx2, avx512 or neon (default: auto)", false}},
    .required_flag_count = 1,
    .run = run_replay,
};
