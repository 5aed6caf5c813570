/* The back end of libjostle-embedded. It solves a world's frames in the game's process, from a ring in
 * private memory. It opens a world as a daemon with the default configuration would, and gives the same
 * results and errors.
 *
 * Trust: the library has checked each frame's header, and the solver checks the records. */
#include "client/lib/backend.h"

#include "client/embedded/level_builder.h"
#include "client/embedded/recording.h"
#include "client/embedded/thread_pool.h"
#include "client/lib/error.h"
#include "client/lib/levels.h"
#include "daemon/engine/frame_runner.h"
#include "daemon/engine/physics/math/float_mode.h"
#include "daemon/engine/port/stack.h"
#include "shm/base/version.h"

#define NEEDS_DAEMON " needs the daemon, and this is libjostle-embedded; link libjostle, or "

/* The levels of the frame in one slot. */
struct frame_levels {
    const struct level *built[MAX_FRAME_LEVELS];
    struct level_blob *blobs[MAX_FRAME_LEVELS];
};

struct engine {
    struct backend base;
    struct event solved_event; /* is signalled when the fence moves, if the game has asked */
    struct thread_pool *threads;
    struct frame_runner *runner;
    struct solver_setup setup;
    struct arena solver_memory, ring_memory[RING_SEGMENT_COUNT];
    struct local_recording *recording, *flight_recorder; /* each may be NULL */
    struct level_builder builder;
    struct frame_levels *levels; /* one for each slot */
    _Atomic uint64_t submitted;  /* its release publishes the frame's levels */

    /* The rest belongs to the thread that runs the frames. */
    struct solver *solver; /* NULL until the first frame */
    uint64_t solved;
    struct frame_member member;
};

static struct engine *engine_of(struct backend *backend) { return (struct engine *)backend; }

/* ---- The frame source */

static bool start_frame(void *context, struct frame_input *input) {
    struct engine *engine = context;
    const struct ring *ring = &engine->base.ring;
    const uint64_t sequence = engine->solved + 1;
    if (atomic_load_explicit(&engine->submitted, memory_order_acquire) < sequence) return false;
    const struct frame_header header = ring_read_header(ring, sequence);
    const struct frame_levels *levels = &engine->levels[ring_slot(ring, sequence)];
    engine->member = (struct frame_member){.pid = (uint32_t)engine->threads->process,
                                           .frame = ring_frame(ring, &header, sequence)};
    *input = (struct frame_input){.frame = engine->member.frame,
                                  .level_count = header.level_count,
                                  .levels = levels->built,
                                  .level_blobs = levels->blobs,
                                  .member_count = 1,
                                  .members = &engine->member};
    return true;
}

static struct solver *get_solver(void *context, const struct frame_input *input) {
    (void)input;
    struct engine *engine = context;
    if (!engine->solver) engine->solver = solver_init(engine->solver_memory.base, &engine->setup);
    return engine->solver;
}

static uint64_t publish_frame(void *context, const struct frame_outcome *outcome) {
    struct engine *engine = context;
    const uint64_t sequence = ++engine->solved;
    struct frame_report *report = ring_report(&engine->base.ring, sequence);
    *report = frame_report_of(outcome, &engine->member.frame.counts);
    report->tick = sequence;
    if (ring_move_fence(&engine->base.ring, sequence)) event_signal(&engine->solved_event);
    return sequence;
}

/* ---- Submitting and waiting */

void backend_submit(struct backend *backend, jostle_level *const levels[], uint32_t level_count) {
    struct engine *engine = engine_of(backend);
    const uint64_t sequence = atomic_load_explicit(&engine->submitted, memory_order_relaxed) + 1;
    struct frame_levels *slot = &engine->levels[ring_slot(&backend->ring, sequence)];
    for (uint32_t i = 0; i < level_count; i++) {
        slot->built[i] = ((const struct local_level *)levels[i])->built;
        slot->blobs[i] = ((const struct local_level *)levels[i])->blob;
    }
    atomic_store_explicit(&engine->submitted, sequence, memory_order_release);
    /* In a forked child, the game's job system has lost its threads, and may be locked for ever. */
    if (thread_pool_is_lent(engine->threads) && thread_pool_is_inherited(engine->threads)) return;
    frame_runner_wake(engine->runner);
}

bool backend_is_ready(const struct backend *backend) {
    const struct engine *engine = (const struct engine *)backend;
    return !thread_pool_is_lent(engine->threads) || !job_is_stranded(frame_runner_job(engine->runner));
}

const char *backend_why_not_ready(void) { return "; the job system has not queued a task for it"; }

struct awaited_frame {
    const struct ring *ring;
    uint64_t sequence;
};

static bool is_solved(void *context) {
    const struct awaited_frame *frame = context;
    return ring_solved(frame->ring) >= frame->sequence;
}

bool backend_help(struct backend *backend, uint64_t sequence, uint64_t deadline_ns) {
    const struct engine *engine = engine_of(backend);
    if (!thread_pool_is_lent(engine->threads)) return false;
    struct awaited_frame frame = {&backend->ring, sequence};
    job_help(frame_runner_job(engine->runner), deadline_ns, is_solved, &frame);
    return is_solved(&frame);
}

static jostle_status fail_after_fork(void) {
    return client_fail(
        JOSTLE_E_INVALID,
        "the world's threads are in the process that this one was forked from; open a new world");
}

jostle_status backend_reconnect_or_upload(struct backend *backend, jostle_level *level) {
    struct engine *engine = engine_of(backend);
    if (thread_pool_is_inherited(engine->threads)) return fail_after_fork();
    level_builder_advance(&engine->builder, level);
    return JOSTLE_OK;
}

void backend_start_builds(struct backend *backend) {
    struct engine *engine = engine_of(backend);
    if (!thread_pool_is_inherited(engine->threads)) level_builder_advance(&engine->builder, NULL);
}

bool backend_try_drop_level(struct backend *backend, const jostle_level *level) {
    (void)backend, (void)level;
    return true;
}

void backend_signal(struct backend *backend) { event_signal(&engine_of(backend)->solved_event); }

/* A forked child shares the event with its parent, and must not clear the parent's wake-up. */
jostle_status backend_drain(struct backend *backend) {
    const struct engine *engine = engine_of(backend);
    if (!thread_pool_is_inherited(engine->threads)) event_clear(&engine->solved_event);
    return JOSTLE_OK;
}

jostle_status backend_sleep(struct backend *backend, uint64_t deadline_ns, bool *is_drained) {
    (void)event_wait(&engine_of(backend)->solved_event, -1, deadline_ns);
    *is_drained = false;
    return JOSTLE_OK;
}

jostle_status backend_check_recording(struct backend *backend) {
    return local_recording_check(engine_of(backend)->recording);
}

jostle_status backend_save_flight_recording(struct backend *backend, int fd) {
    const struct engine *engine = engine_of(backend);
    return thread_pool_is_inherited(engine->threads)
               ? fail_after_fork()
               : local_flight_recorder_save(engine->flight_recorder, fd);
}

/* ---- Opening and closing */

static bool check_options(const jostle_options *options, struct error *error) {
    if (options->simulation_version != 0 && options->simulation_version != SIMULATION_VERSION)
        return error_set_status(
            error, JOSTLE_E_MISMATCH,
            "simulation_version is %u, and libjostle-embedded %s has %d, which gives other results",
            options->simulation_version, RELEASE_VERSION, SIMULATION_VERSION);
    if (options->name)
        return error_set_status(error, JOSTLE_E_UNAVAILABLE,
                                "name is \"%s\", but a shared world" NEEDS_DAEMON "leave name NULL",
                                options->name);
    if (options->preset)
        return error_set_status(error, JOSTLE_E_UNAVAILABLE,
                                "preset is \"%s\", but a preset" NEEDS_DAEMON "give its settings as options",
                                options->preset);
    return check_member_count(options->members, false, error);
}

static bool reserve(struct arena *arena, size_t total_bytes, size_t dense_bytes, struct error *error) {
    return arena_reserve(arena, total_bytes, dense_bytes, error) ||
           error_set_status(error, JOSTLE_E_SYSTEM,
                            "cannot reserve %zu MiB for the world; ask for fewer max_agents",
                            total_bytes >> 20);
}

struct measurement {
    const struct solver_setup *setup;
    struct solver_memory memory;
};

static void measure(void *context) {
    struct measurement *measurement = context;
    measurement->memory = solver_memory_needed(measurement->setup);
}

/* The solver measures itself by laying out its structs on the stack, which takes more than a game's thread
 * may have. */
static bool reserve_solver(struct engine *engine, struct error *error) {
    struct measurement measurement = {.setup = &engine->setup};
    struct stack *stack = stack_create(ENGINE_STACK_BYTES);
    if (!stack) return error_set_status(error, JOSTLE_E_SYSTEM, "cannot allocate a world");
    stack_call(stack, measure, &measurement);
    stack_destroy(stack);
    return reserve(&engine->solver_memory, measurement.memory.total_bytes, measurement.memory.dense_bytes,
                   error);
}

static bool set_up_memory(struct engine *engine, struct error *error) {
    struct backend *base = &engine->base;
    const struct world_params defaults = world_params_defaults();
    enum isa isa;
    world_params_fill(&base->params, &defaults, &defaults.capacity);
    if (!world_params_finish(&base->params, false, error) || !isa_choose("auto", &isa, error)) return false;
    base->settings_hash = hash_world_settings(&base->params.settings);
    base->ring = ring_layout(base->params.ring_slots, &base->params.capacity);
    engine->setup = (struct solver_setup){.settings = base->params.settings,
                                          .capacity = base->params.capacity,
                                          .isa = isa,
                                          .hash_seed = port_random_seed(),
                                          .route_cache_mib = base->params.route_cache_mib};

    if (!reserve_solver(engine, error)) return false;
    for (int i = 0; i < RING_SEGMENT_COUNT; i++) {
        const size_t size_bytes = (size_t)base->ring.segment_bytes[i];
        if (!reserve(&engine->ring_memory[i], size_bytes, size_bytes, error)) return false;
        base->ring.bases[i] = engine->ring_memory[i].base;
    }
    return true;
}

static jostle_status start_engine(struct engine *engine, const jostle_options *options) {
    struct error error;
    if (!check_options(options, &error) || !set_up_memory(engine, &error)) return client_fail_error(&error);
    jostle_status status = thread_pool_acquire(&engine->threads);
    if (status != JOSTLE_OK) return status;
    const struct frame_source source = {.start = start_frame,
                                        .get_solver = get_solver,
                                        .publish = publish_frame,
                                        .context = engine,
                                        .runs_only_on_workers = true};
    engine->runner = frame_runner_create(engine->threads->pool, &source);
    engine->levels = malloc(engine->base.params.ring_slots * sizeof *engine->levels);
    if (!engine->runner || !engine->levels)
        return client_fail(JOSTLE_E_SYSTEM, "there is no room for another world");
    job_set_event(frame_runner_job(engine->runner), &engine->solved_event);
    const struct world_settings *settings = &engine->base.params.settings;
    status = local_recording_open(frame_runner_fanout(engine->runner), settings, &engine->recording);
    if (status == JOSTLE_OK)
        status = local_flight_recorder_open(frame_runner_fanout(engine->runner), &engine->base.params,
                                            &engine->flight_recorder);
    engine->builder = (struct level_builder){.levels = &engine->base.levels,
                                             .settings = settings,
                                             .wake = &engine->solved_event,
                                             .keeps_blobs = engine->recording || engine->flight_recorder};
    return status;
}

jostle_status backend_open(const jostle_options *options, const struct world_params *requested,
                           struct backend **backend) {
    struct event event;
    if (!event_open(&event)) return client_fail_errno("make the world's descriptor");
    struct engine *engine = malloc(sizeof *engine);
    if (!engine) {
        event_close(&event);
        return client_fail(JOSTLE_E_SYSTEM, "cannot allocate a world");
    }
    *engine = (struct engine){.base = {.params = *requested,
                                       .simulation_version = SIMULATION_VERSION,
                                       .socket = "",
                                       .poll_fd = event.fd},
                              .solved_event = event};
    /* The game's floating-point mode must neither round the default gravity nor be inherited by new threads.
     */
    const float_mode mode = float_mode_enter();
    const jostle_status status = start_engine(engine, options);
    float_mode_leave(&mode);
    if (status == JOSTLE_OK)
        *backend = &engine->base;
    else
        backend_close(&engine->base);
    return status;
}

void backend_close(struct backend *backend) {
    struct engine *engine = engine_of(backend);
    if (engine->runner && thread_pool_is_inherited(engine->threads)) {
        local_recording_close_after_fork(engine->recording);
        local_recording_close_after_fork(engine->flight_recorder);
    } else if (engine->runner) {
        frame_runner_cancel(engine->runner);
        frame_runner_destroy(engine->runner);
        local_recording_close(engine->recording);
        local_recording_close(engine->flight_recorder);
        level_builder_stop(&engine->builder);
    }
    if (engine->threads) thread_pool_release(engine->threads);
    levels_free_all(backend);
    free(engine->levels);
    event_close(&engine->solved_event);
    arena_release(&engine->solver_memory);
    for (int i = 0; i < RING_SEGMENT_COUNT; i++) arena_release(&engine->ring_memory[i]);
    free(engine);
}
