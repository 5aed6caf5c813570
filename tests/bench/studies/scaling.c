/* Runs the scaling, hard and siege studies, and judges their targets. */
#include "tests/bench/studies/scaling.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/bench/measure.h"
#include "client/ctl/bench/runner.h"
#include "client/ctl/cli/format.h"
#include "client/ctl/cli/process.h"
#include "daemon/engine/physics/solver.h"
#include "daemon/engine/port/port.h"
#include "daemon/engine/port/thread.h"
#include "jostle/records.h"
#include "shm/base/error.h"

/* ---- The time to copy a frame's records, which is roughly a lower bound for any solver. The report calls it
 * "floor". */

enum { FRAME_BYTES_PER_AGENT = sizeof(jostle_agent) + sizeof(jostle_handoff) + sizeof(jostle_result) };

/* The first copies fault the pages in, and give the kernel time to spread the threads. */
enum { COPIES = 3 * TIMED_FRAMES };

struct copier {
    pthread_t thread;
    size_t size_bytes;
    unsigned char *from, *to;
    atomic_uint *unfinished; /* the number of threads that are still timing */
    struct duration_window laps;
};

static void copy_once(const struct copier *copier) {
    memcpy(copier->to, copier->from, copier->size_bytes);
    __asm__ volatile("" : : "r"(copier->to) : "memory"); /* keeps the compiler from dropping copies */
}

/* A thread that has finished keeps copying, untimed, so that no other is timed with all the memory bandwidth
 * to itself. */
static void *copy_repeatedly(void *argument) {
    struct copier *copier = argument;
    memset(copier->from, 1, copier->size_bytes);
    for (int i = 0; i < COPIES; i++) {
        const uint64_t start_ns = monotonic_ns();
        copy_once(copier);
        duration_window_add(&copier->laps, monotonic_ns() - start_ns);
    }
    atomic_fetch_sub(copier->unfinished, 1);
    while (atomic_load(copier->unfinished) > 0) copy_once(copier);
    return NULL;
}

/* Each thread repeatedly copies its share of the records, all at the same time. `ms` is the slowest thread's
 * median. */
static bool measure_copy_time(uint32_t agent_count, uint32_t thread_count, double *ms, struct error *error) {
    const size_t share_bytes = (size_t)agent_count * FRAME_BYTES_PER_AGENT / thread_count;
    struct copier *copiers = calloc(thread_count, sizeof *copiers);
    unsigned char *bytes = malloc(2 * (size_t)agent_count * FRAME_BYTES_PER_AGENT);
    atomic_uint unfinished = thread_count;
    uint32_t started = 0;
    for (; copiers && bytes && started < thread_count; started++) {
        struct copier *copier = &copiers[started];
        unsigned char *from = bytes + 2 * share_bytes * started;
        *copier = (struct copier){
            .size_bytes = share_bytes, .from = from, .to = from + share_bytes, .unfinished = &unfinished};
        if (thread_start(&copier->thread, "copier", 0, copy_repeatedly, copier) != 0) break;
    }
    atomic_fetch_sub(&unfinished, thread_count - started);
    *ms = 0.0;
    for (uint32_t i = 0; i < started; i++) {
        pthread_join(copiers[i].thread, NULL);
        const double median_ms = duration_window_percentile_ms(&copiers[i].laps, 50);
        if (median_ms > *ms) *ms = median_ms;
    }
    free(bytes);
    free(copiers);
    return started == thread_count || error_set(error, "not enough memory or threads to time a copy");
}

/* ---- The serial part of a frame, timed by running the solver on this thread */

struct crowd {
    jostle_agent *agents;
    jostle_handoff *handoffs;
    jostle_result *results;
};

struct stopwatch {
    struct duration_window frames, serial;
    uint32_t pass_count;
};

static bool time_frame(struct solver *solver, const struct frame *frame, struct stopwatch *watch,
                       struct error *error) {
    const uint64_t start_ns = monotonic_ns();
    if (!solver_begin(solver, frame, error)) return false;
    uint64_t parallel_ns = 0;
    watch->pass_count = 0;
    for (uint32_t count; (count = solver_next_pass(solver)) > 0; watch->pass_count++) {
        const uint64_t pass_start_ns = monotonic_ns();
        for (uint32_t task = 0; task < count; task++) solver_run_task(solver, task);
        if (count > 1) parallel_ns += monotonic_ns() - pass_start_ns;
    }
    const uint64_t frame_ns = monotonic_ns() - start_ns;
    duration_window_add(&watch->frames, frame_ns);
    duration_window_add(&watch->serial, frame_ns - parallel_ns);
    return true;
}

static bool play_in_process(const struct run_spec *spec, const struct crowd *crowd, struct solver *solver,
                            struct stopwatch *watch, struct error *error) {
    const struct frame frame = {.dt = SCENE_DT_S,
                                .counts.agents = spec->agent_count,
                                .agents = crowd->agents,
                                .handoffs = crowd->handoffs,
                                .results = crowd->results};
    scene_place(spec->scene, crowd->agents, spec->agent_count);
    for (uint32_t done = 1; done <= spec->frame_count; done++) {
        scene_steer(spec->scene, crowd->agents, crowd->handoffs, spec->agent_count);
        if (interrupt_pending() || !time_frame(solver, &frame, watch, error)) return false;
        jostle_apply(crowd->agents, crowd->results, spec->agent_count);
        scene_advance(spec->scene, crowd->agents, spec->agent_count, done);
    }
    return true;
}

static struct world_settings settings_of(const struct run_result *outcome) {
    struct world_settings settings = {.substeps = outcome->substeps,
                                      .solver = outcome->solver,
                                      .gravity = DEFAULT_GRAVITY,
                                      .units_per_metre = 1.0f};
    if (outcome->solver == JOSTLE_SOLVER_AVBD)
        settings.avbd = (struct avbd_settings){DEFAULT_SWEEPS, DEFAULT_AVBD_PENALTY, DEFAULT_AVBD_ALPHA,
                                               DEFAULT_AVBD_BETA};
    return settings;
}

static bool solve_in_process(const struct run_spec *spec, const struct run_result *in_daemon,
                             const struct crowd *crowd, struct stopwatch *watch, struct error *error) {
    struct solver_setup setup = {.settings = settings_of(in_daemon),
                                 .capacity.agents = spec->agent_count,
                                 .hash_seed = in_daemon->hash};
    if (!isa_choose("auto", &setup.isa, error)) return false;
    const struct solver_memory memory = solver_memory_needed(&setup);
    struct arena arena;
    if (!arena_reserve(&arena, memory.total_bytes, memory.dense_bytes, error)) return false;
    struct solver *solver = solver_init(arena.base, &setup);
    const bool played = play_in_process(spec, crowd, solver, watch, error) &&
                        (solver_report(solver).hash == in_daemon->hash ||
                         error_set(error, "the solver alone and the daemon ended in different hashes"));
    arena_release(&arena);
    return played;
}

/* The arrays are aligned to cache lines, as they are in the ring, because the solver writes aligned records
 * faster. */
static void *allocate_cache_lines(uint32_t count) { return aligned_alloc(64, (size_t)count * 64); }

/* Uses the settings of the daemon's run of the same trial, and fails unless it ends with the same hash. */
static bool measure_serial_part(const struct run_spec *spec, const struct run_result *in_daemon,
                                struct serial_part *part, struct error *error) {
    const uint32_t count = spec->agent_count;
    const struct crowd crowd = {allocate_cache_lines(count), allocate_cache_lines((count + 1) / 2),
                                allocate_cache_lines(count)};
    struct stopwatch watch = {0};
    const bool played = crowd.agents && crowd.handoffs && crowd.results
                            ? solve_in_process(spec, in_daemon, &crowd, &watch, error)
                            : error_set(error, "not enough memory for %u agents", count);
    free(crowd.agents);
    free(crowd.handoffs);
    free(crowd.results);
    if (!played) return false;
    const double frame_ms = duration_window_percentile_ms(&watch.frames, 50),
                 serial_ms = duration_window_percentile_ms(&watch.serial, 50);
    *part = (struct serial_part){frame_ms, serial_ms, 100.0 * serial_ms / frame_ms, watch.pass_count};
    return true;
}

/* ---- The three studies */

static void print_limits(const struct scaling_study *study) {
    const struct timed_run *swarm = &study->workers[0];
    const struct serial_part *serial = &study->serial;
    printf("\nLimits of %s\n", run_label(&swarm->spec).text);
    printf("  serial      %.3f of %.2f ms on one thread, in %u passes: %.2f%%\n", serial->serial_ms,
           serial->frame_ms, serial->pass_count, serial->percent);
    printf("  floor       %.3f ms to copy %d bytes an agent on %s; a frame takes %.1f times that\n",
           study->copy_ms, FRAME_BYTES_PER_AGENT, format_count(swarm->worker_count, "thread").text,
           swarm->median_ms / study->copy_ms);
    (void)fflush(stdout);
}

static bool run_scaling(const struct plan *plan, uint32_t count, struct scaling_study *study,
                        struct error *error) {
    study->sizes[0].spec = plan_trial(plan, SCENE_CLASH, count);
    study->sizes[1].spec = plan_trial(plan, SCENE_CLASH, PLAN_SIZE_STEP * count);
    struct timed_run *swarm = &study->workers[0], *alone = &study->workers[1];
    swarm->spec = alone->spec = plan_trial(plan, SCENE_SWARM, count);
    alone->has_one_worker = true;
    if (!interleaved_run(plan, "Ten times the agents", study->sizes, 2, error) ||
        !interleaved_run(plan, "Workers", study->workers, 2, error))
        return false;
    if (swarm->outcome.hash != alone->outcome.hash)
        return error_set(error, "one worker and %u ended in different hashes", swarm->worker_count);
    if (!measure_copy_time(count, swarm->worker_count, &study->copy_ms, error) ||
        !measure_serial_part(&swarm->spec, &swarm->outcome, &study->serial, error))
        return false;
    print_limits(study);
    return true;
}

static bool run_hard(const struct plan *plan, uint32_t count, struct scaling_study *study,
                     struct error *error) {
    study->hard[0].spec = plan_trial(plan, SCENE_SWARM, count);
    for (int i = 0; i < HARD_SCENE_COUNT; i++)
        study->hard[1 + i].spec = plan_trial(plan, (enum scene_kind)(SCENE_CHURN + i), count);
    return interleaved_run(plan, "Hard crowds", study->hard, 1 + HARD_SCENE_COUNT, error);
}

static bool run_siege(const struct plan *plan, uint32_t count, struct scaling_study *study,
                      struct error *error) {
    study->siege[0].spec = plan_trial(plan, SCENE_SWARM, count);
    study->siege[1].spec = plan_trial(plan, SCENE_SIEGE, count);
    return interleaved_run(plan, "Siege", study->siege, 2, error);
}

bool scaling_study_run(const struct plan *plan, struct scaling_study *study, struct error *error) {
    const uint32_t count = plan_largest_size(plan);
    *study = (struct scaling_study){.is_standard = count == LARGE_CROWD && plan_is_standard(plan, count),
                                    .ran_scaling = plan->studies[STUDY_SCALING],
                                    .ran_hard = plan->studies[STUDY_HARD],
                                    .ran_siege = plan->studies[STUDY_SIEGE]};
    return (!study->ran_scaling || run_scaling(plan, count, study, error)) &&
           (!study->ran_hard || run_hard(plan, count, study, error)) &&
           (!study->ran_siege || run_siege(plan, count, study, error));
}

/* ---- Targets */

const char *const scaling_target_descriptions[SCALING_TARGET_COUNT] = {
    [TARGET_MILLION] = "clash 1,000,000 on two cores: at most 11.5 times the time of 100,000",
    [TARGET_WORKERS] = "swarm 100,000: two workers at least 1.85 times as fast as one",
    [TARGET_SERIAL] = "swarm 100,000: under 3% of a frame is serial",
    [TARGET_HARD_CHURN] = "churn 100,000 on two cores: at most 1.5 times the time of swarm",
    [TARGET_HARD_SIZES] = "sizes 100,000 on two cores: at most 1.4 times the time of swarm",
    [TARGET_HARD_CLUMPS] = "clumps 100,000 on two cores: at most 1.5 times the time of swarm",
    [TARGET_HARD_FLYERS] = "flyers 100,000 on two cores: at most 1.4 times the time of swarm",
    [TARGET_SIEGE] = "siege 100,000: at most 1.5 times the time of swarm",
};

static struct judgement judge_serial(const struct scaling_study *study) {
    const struct serial_part *serial = &study->serial;
    return make_judgement(verdict_of(serial->percent < 3.0),
                          "%.2f%%, %.3f of %.2f ms on one thread; that is %.2f%% of a frame with %u workers",
                          serial->percent, serial->serial_ms, serial->frame_ms,
                          100.0 * serial->serial_ms / study->workers[0].median_ms,
                          study->workers[0].worker_count);
}

/* Also checks the contacts, because a crowd that fell through the terrain or met no wall would be cheap to
 * solve. */
static struct judgement judge_siege(const struct timed_run *swarm, const struct timed_run *siege) {
    const double ratio = siege->median_ms / swarm->median_ms;
    const double grounded = 100.0 * siege->outcome.grounded_count / siege->spec.agent_count;
    return make_judgement(
        verdict_of(ratio <= 1.5 && grounded >= 90.0 && siege->outcome.wall_contact_count > 0),
        "%.2f times, %.2f ms against %.2f ms; %.1f%% on the ground, %u against a wall", ratio,
        siege->median_ms, swarm->median_ms, grounded, siege->outcome.wall_contact_count);
}

/* Returns the name of the study that the target needs, or NULL if that study ran. */
static const char *missing_study(enum scaling_target target, const struct scaling_study *study) {
    if (target == TARGET_SIEGE) return study->ran_siege ? NULL : "siege";
    if (target >= TARGET_HARD_CHURN) return study->ran_hard ? NULL : "hard";
    return study->ran_scaling ? NULL : "scaling";
}

struct judgement scaling_target_judge(enum scaling_target target, const struct scaling_study *study) {
    const char *missing = missing_study(target, study);
    if (missing) return not_judged_without_study(missing);
    if (!study->is_standard) return not_judged_with_other_settings();
    if (target == TARGET_SIEGE) return judge_siege(&study->siege[0], &study->siege[1]);
    if (target >= TARGET_HARD_CHURN)
        return judge_ratio(&study->hard[0], &study->hard[1 + target - TARGET_HARD_CHURN], 0.0,
                           target == TARGET_HARD_SIZES || target == TARGET_HARD_FLYERS ? 1.4 : 1.5);
    if (target == TARGET_MILLION) return judge_ratio(&study->sizes[0], &study->sizes[1], 0.0, 11.5);
    if (target == TARGET_WORKERS) return judge_ratio(&study->workers[0], &study->workers[1], 1.85, INFINITY);
    return judge_serial(study);
}
