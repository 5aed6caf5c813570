/* Runs a frame as a sequence of passes, each a parallel loop of tasks. describe_passes holds the table of
 * passes, and crowd.h defines the terms. */
#include "daemon/engine/physics/solver.h"

#include <string.h>

#include "daemon/engine/navigation/navigation.h"
#include "daemon/engine/navigation/orders.h"
#include "daemon/engine/navigation/path_queries.h"
#include "daemon/engine/physics/broadphase/hash_grid.h"
#include "daemon/engine/physics/crowd.h"
#include "daemon/engine/physics/duplicate_ids.h"
#include "daemon/engine/physics/events/events.h"
#include "daemon/engine/physics/impulse/blasts.h"
#include "daemon/engine/physics/impulse/impulses.h"
#include "daemon/engine/physics/math/float_mode.h"
#include "daemon/engine/physics/memory_layout.h"
#include "daemon/engine/physics/query/queries.h"
#include "daemon/engine/physics/resting/resting.h"
#include "daemon/engine/physics/simd/isa.h"
#include "shm/validate/records.h"

/* The passes, in their usual order. describe_passes gives the transitions. */
enum pass {
    PASS_BEGUN,         /* no tasks */
    PASS_HOSTILITIES,   /* builds their table */
    PASS_IMPULSES,      /* sums pushes by id, and puts blasts in a grid */
    PASS_GEOMETRY,      /* only for shielded blasts; otherwise PASS_VALIDATE builds the obstacles' grid */
    PASS_SHIELDS,       /* sums the shielded blasts on each agent */
    PASS_GOALS,         /* copies and checks the goals and areas */
    PASS_VALIDATE,      /* copies and checks the agents */
    PASS_SCAN_IDS,      /* only if resting agents are tracked, and some id has changed */
    PASS_PARTITION_IDS, /* this and the next find duplicate ids, unless the ids ascend */
    PASS_CHECK_IDS,
    PASS_MEASURE_AGAIN, /* only if there were duplicates, which must not affect the grid's shape */
    PASS_ORDERS,        /* finds routes, and sets the desired velocities of agents with orders */
    PASS_WAKE,          /* finds the resting agents that cannot be skipped */
    PASS_PARTITION,     /* this and the next sort the agents by grid bucket */
    PASS_SORT,
    PASS_LOAD,       /* fills the slots, and finds their initial contacts with geometry */
    PASS_GATHER,     /* the broad phase: lists the pairs. The first one also runs avoidance. */
    PASS_AVBD,       /* one iteration; only with AVBD */
    PASS_SUBSTEP,    /* solves contacts, and moves the agents */
    PASS_INVALIDATE, /* marks pair lists as stale near agents that overflowed their margins */
    PASS_REVIEW,     /* marks what may have reached a skipped agent, for another PASS_WAKE */
    PASS_WRITE,      /* writes the results of the slots to the game's memory */
    PASS_EVENTS,
    PASS_FINISH,        /* writes the other results and the orders, and caches the quiet agents */
    PASS_QUERIES_ADDED, /* no tasks; solver_add_queries resumes the frame here */
    PASS_QUERIES,
    PASS_PATHS, /* answers the path queries */
    PASS_ENDED,
    PASS_COUNT
};

struct pass_info {
    enum frame_phase phase;
    uint32_t (*plan)(struct crowd *crowd); /* returns the task count; NULL if there are never any tasks */
    task_function *run;
    enum pass (*next)(struct crowd *crowd); /* runs once the pass is complete; NULL for the usual order */
    bool has_stages; /* the pass is planned again, with crowd->stage one higher, until it has no tasks */
};

struct solver {
    struct crowd crowd;
    struct pass_info passes[PASS_COUNT];
    enum pass pass;
};

/* ---- Task counts ---- */

static uint32_t per_chunk(struct crowd *crowd) { return crowd->input.partition.chunk_count; }
static uint32_t per_batch(struct crowd *crowd) { return crowd->batch_count; }

static uint32_t per_band(struct crowd *crowd) {
    return crowd->frame.counts.agents > 0 ? crowd->input.partition.band_count : 0;
}

static uint32_t plan_goals(struct crowd *crowd) { return crowd->has.orders; }
static uint32_t plan_hostilities(struct crowd *crowd) { return crowd->frame.counts.hostilities > 0; }
static uint32_t plan_geometry(struct crowd *crowd) { return crowd->has.shielded_blasts; }
static bool validate_builds_geometry(const struct crowd *crowd) {
    return (crowd->frame.levels || crowd->frame.counts.obstacles > 0) && !crowd->has.shielded_blasts;
}
static uint32_t plan_validate(struct crowd *crowd) {
    return per_chunk(crowd) + validate_builds_geometry(crowd);
}

/* ---- Tasks that combine several steps ---- */

static void run_goals(struct crowd *crowd, uint32_t task) {
    (void)task;
    navigation_read_goals(crowd);
}

static void build_hostilities(struct crowd *crowd, uint32_t task) {
    (void)task;
    struct error error;
    if (!hostilities_build(&crowd->hostilities, &crowd->frame, &error)) crowd_fail(crowd, &error);
}

static void build_geometry(struct crowd *crowd, uint32_t task) {
    (void)task;
    struct error error;
    if (!static_geometry_build(&crowd->geometry, crowd->geometry_memory, &crowd->frame, &crowd->params,
                               &error))
        crowd_fail(crowd, &error);
    else if (crowd->has.resting && crowd->has.geometry)
        resting_mark_geometry(crowd);
}

/* Building the obstacles' grid takes longest, so it is task 0 and starts first. */
static void run_validate(struct crowd *crowd, uint32_t task) {
    if (validate_builds_geometry(crowd) && task-- == 0) {
        build_geometry(crowd, 0);
        return;
    }
    const uint32_t first = chunk_first(crowd, task);
    memset(&crowd->input.changes[first], crowd->has.resting ? 0 : CHANGE_FLAGS,
           chunk_end(crowd, task) - first);
    if (crowd->has.events) events_clear_chunk(crowd, task);
    if (crowd->has.resting) {
        crowd->kernels->find_changed(crowd, task);
        resting_drop_changed(crowd, task);
        crowd->kernels->validate_changed(crowd, task);
        resting_mark_changed(crowd, task);
    } else {
        crowd->kernels->validate_chunk(crowd, task);
        crowd->kernels->measure_chunk(crowd, task);
        ids_scan_chunk(crowd, task);
    }
}

/* A task that resumes after yielding has already loaded its slots. */
static void run_load(struct crowd *crowd, uint32_t task) {
    if (crowd->batches[task].resumed_pass == 0) {
        crowd->kernels->load_batch(crowd, task);
        if (looks_at_neighbours(crowd)) crowd->kernels->load_views(crowd, task);
    }
    if (crowd->has.geometry) crowd->kernels->find_initial_contacts(crowd, task);
}

/* Avoidance reads the same neighbours, which are still in the CPU's cache. */
static void run_gather(struct crowd *crowd, uint32_t task) {
    crowd->kernels->gather_batch(crowd, task);
    if (crowd->substep == 0 && looks_at_neighbours(crowd)) crowd->kernels->avoid_batch(crowd, task);
}

static void run_write(struct crowd *crowd, uint32_t task) {
    crowd->kernels->write_batch(crowd, task);
    if (crowd->has.events) crowd->kernels->describe_for_events(crowd, task);
}

/* Disabled and rejected agents have no slot, and ghosts must not move. */
static void write_if_unsolved(struct crowd *crowd, uint32_t index, bool has_ghosts) {
    const struct staged_agent *staged = &crowd->input.staged[index];
    const float reach = crowd->input.footprints.reach[index];
    if (reach > REACH_DISABLED && !(has_ghosts && is_ghost(staged))) return;
    const jostle_agent agent = agent_as_given(staged);
    jostle_result result = {.flags = reach == REACH_REJECTED ? JOSTLE_RESULT_REJECTED : 0,
                            .carry = agent.carry};
    memcpy(result.position, agent.position, sizeof result.position);
    memcpy(result.velocity, agent.velocity, sizeof result.velocity);
    crowd->frame.results[index] = result;
    crowd->input.changes[index] = CHANGE_OTHER;
}

static void write_unsolved_chunk(struct crowd *crowd, uint32_t chunk) {
    const bool has_ghosts = atomic_load(&crowd->flags.has_ghosts);
    const struct index_list *awake = crowd->has.resting ? resting_awake(crowd, chunk) : NULL;
    const uint32_t first = chunk_first(crowd, chunk),
                   count = awake ? awake->count : chunk_end(crowd, chunk) - first;
    if (!has_ghosts && grid_stats_count(&crowd->input.chunks[chunk].stats) == count) return;
    for (uint32_t i = 0; i < count; i++)
        write_if_unsolved(crowd, awake ? awake->indices[i] : first + i, has_ghosts);
}

static void write_changes(uint8_t *restrict to, const uint8_t *restrict from, size_t count) {
    enum { RUN = 64 }; /* a constant count lets the compiler vectorise the loop */
    size_t done = 0;
    for (; done + RUN <= count; done += RUN)
        for (size_t i = 0; i < RUN; i++) to[done + i] = from[done + i] & CHANGE_FLAGS;
    for (; done < count; done++) to[done] = from[done] & CHANGE_FLAGS;
}

static void run_finish(struct crowd *crowd, uint32_t chunk) {
    const uint32_t first = chunk_first(crowd, chunk);
    write_unsolved_chunk(crowd, chunk);
    if (crowd->has.orders) orders_write_chunk(crowd, chunk);
    if (crowd->frame.changes)
        write_changes(crowd->frame.changes + first, crowd->input.changes + first,
                      chunk_end(crowd, chunk) - first);
    if (crowd->has.resting) resting_finish_chunk(crowd, chunk);
}

/* ---- Transitions ---- */

static enum pass after_scan_ids(struct crowd *crowd) {
    crowd->has.ascending_ids = ids_ascend(crowd);
    return crowd->has.ascending_ids ? PASS_ORDERS : PASS_PARTITION_IDS;
}

static enum pass after_validate(struct crowd *crowd) {
    crowd->has.materials =
        crowd->has.friction || crowd->has.soft_allies || atomic_load(&crowd->flags.has_immovable);
    if (!crowd->has.resting) return after_scan_ids(crowd);
    crowd->has.ascending_ids = crowd->rest.had_ascending_ids;
    return atomic_load(&crowd->rest.has_new_ids) ? PASS_SCAN_IDS : PASS_ORDERS;
}

static enum pass after_check_ids(struct crowd *crowd) {
    return atomic_load(&crowd->flags.has_repeated_ids) && !crowd->has.resting ? PASS_MEASURE_AGAIN
                                                                              : PASS_ORDERS;
}

static enum pass begin_solve(struct crowd *crowd) {
    crowd->substep = crowd->broad.regather_count = 0;
    atomic_store(&crowd->flags.has_new_overflow, false);
    sort_plan(crowd);
    layout_grid(crowd);
    return crowd->batch_count > 0 ? PASS_PARTITION : PASS_WRITE;
}

static enum pass after_wake(struct crowd *crowd) {
    if (!crowd->has.resting) return begin_solve(crowd);
    if (resting_needs_retry(crowd)) return PASS_WAKE;
    return crowd->rest.has_solved ? PASS_WRITE : begin_solve(crowd);
}

static enum pass after_sort(struct crowd *crowd) {
    layout_null_slot(crowd);
    return PASS_LOAD;
}

static enum pass after_load(struct crowd *crowd) {
    crowd->broad.filters = (struct filter_summary)EMPTY_FILTER_SUMMARY;
    for (uint32_t i = 0; i < crowd->batch_count; i++)
        filter_summary_include(&crowd->broad.filters, &crowd->batches[i].filters);
    return PASS_GATHER;
}

static enum pass begin_substep(struct crowd *crowd) {
    crowd->avbd.iteration = 0;
    return crowd->has.avbd ? PASS_AVBD : PASS_SUBSTEP;
}

static enum pass after_avbd(struct crowd *crowd) {
    return ++crowd->avbd.iteration < crowd->setup.settings.avbd.sweeps ? PASS_AVBD : PASS_SUBSTEP;
}

static enum pass after_substep(struct crowd *crowd) {
    if (++crowd->substep == crowd->params.substeps) return crowd->has.resting ? PASS_REVIEW : PASS_WRITE;
    if (!atomic_exchange(&crowd->flags.has_new_overflow, false) || !crowd->has.pairs)
        return begin_substep(crowd);
    return PASS_INVALIDATE;
}

static enum pass after_invalidate(struct crowd *crowd) {
    crowd->broad.regather_count++;
    return PASS_GATHER;
}

static enum pass after_review(struct crowd *crowd) {
    crowd->rest.has_solved = true;
    return PASS_WAKE;
}

static enum pass after_finish(struct crowd *crowd) {
    resting_end_frame(crowd);
    return PASS_QUERIES_ADDED;
}

/* The table is filled at run time because the kernels depend on the instruction set. */
static void describe_passes(struct pass_info passes[PASS_COUNT], const struct kernels *kernels) {
    const struct pass_info table[PASS_COUNT] = {
        [PASS_BEGUN] = {.phase = PHASE_REGISTER},
        [PASS_HOSTILITIES] = {PHASE_REGISTER, plan_hostilities, .run = build_hostilities},
        [PASS_IMPULSES] = {PHASE_REGISTER, impulses_plan_stage, impulses_run_task, .has_stages = true},
        [PASS_GEOMETRY] = {PHASE_REGISTER, plan_geometry, .run = build_geometry},
        [PASS_SHIELDS] = {PHASE_REGISTER, blasts_plan_shields, blasts_sum_shielded, .has_stages = true},
        [PASS_GOALS] = {PHASE_REGISTER, plan_goals, .run = run_goals},
        [PASS_VALIDATE] = {PHASE_REGISTER, plan_validate, run_validate, .next = after_validate},
        [PASS_SCAN_IDS] = {PHASE_REGISTER, per_chunk, ids_scan_chunk, .next = after_scan_ids},
        [PASS_PARTITION_IDS] = {PHASE_REGISTER, per_chunk, .run = ids_partition_chunk},
        [PASS_CHECK_IDS] = {PHASE_REGISTER, per_band, ids_check_band, .next = after_check_ids},
        [PASS_MEASURE_AGAIN] = {PHASE_REGISTER, per_chunk, .run = kernels->measure_chunk},
        [PASS_ORDERS] = {PHASE_REGISTER, orders_plan_stage, navigation_run_task, .has_stages = true},
        [PASS_WAKE] = {PHASE_REGISTER, resting_plan_wake, resting_wake_chunk, after_wake, .has_stages = true},
        [PASS_PARTITION] = {PHASE_REGISTER, per_chunk, .run = sort_partition_chunk},
        [PASS_SORT] = {PHASE_REGISTER, per_band, sort_band, .next = after_sort},
        [PASS_LOAD] = {PHASE_REGISTER, per_batch, run_load, .next = after_load},
        [PASS_GATHER] = {PHASE_GATHER, per_batch, run_gather, .next = begin_substep},
        [PASS_AVBD] = {PHASE_SUBSTEP, per_batch, kernels->avbd_iterate_batch, .next = after_avbd},
        [PASS_SUBSTEP] = {PHASE_SUBSTEP, per_batch, kernels->substep_batch, .next = after_substep},
        [PASS_INVALIDATE] = {PHASE_GATHER, per_batch, kernels->invalidate_batch, .next = after_invalidate},
        [PASS_REVIEW] = {PHASE_SUBSTEP, per_batch, kernels->review_batch, .next = after_review},
        [PASS_WRITE] = {PHASE_WRITEBACK, per_batch, .run = run_write},
        [PASS_EVENTS] = {PHASE_WRITEBACK, events_plan_stage, events_run_task, .has_stages = true},
        [PASS_FINISH] = {PHASE_WRITEBACK, per_chunk, run_finish, .next = after_finish},
        [PASS_QUERIES_ADDED] = {.phase = PHASE_WRITEBACK},
        [PASS_QUERIES] = {PHASE_QUERY, queries_plan_stage, queries_run_task, .has_stages = true},
        [PASS_PATHS] = {PHASE_QUERY, path_queries_plan_stage, navigation_run_task, .has_stages = true},
        [PASS_ENDED] = {.phase = PHASE_WRITEBACK},
    };
    memcpy(passes, table, sizeof table);
}

/* ---- The interface ---- */

struct solver_memory solver_memory_needed(const struct solver_setup *setup) {
    const struct solver_memory arrays = layout_size(setup);
    return (struct solver_memory){sizeof(struct solver) + arrays.dense_bytes,
                                  sizeof(struct solver) + arrays.total_bytes};
}

struct solver *solver_init(void *memory, const struct solver_setup *setup) {
    struct solver *solver = memset(memory, 0, sizeof *solver);
    solver->crowd.setup = *setup;
    solver->crowd.kernels = isa_kernels(setup->isa);
    describe_passes(solver->passes, solver->crowd.kernels);
    solver->crowd.has.avbd = setup->settings.solver == JOSTLE_SOLVER_AVBD;
    layout_world(&solver->crowd, (char *)(solver + 1));
    solver->pass = PASS_ENDED;
    return solver;
}

const struct world_settings *solver_settings(const struct solver *solver) {
    return &solver->crowd.setup.settings;
}

static bool copy_profiles(struct crowd *crowd, const struct world_settings *settings, struct error *error) {
    crowd->profile_count = crowd->frame.counts.profiles > 0 ? crowd->frame.counts.profiles : 1;
    crowd->has.events = crowd->has.avoiders = crowd->has.friction = crowd->has.soft_allies =
        crowd->has.steering_limits = false;
    crowd->has.ledges = crowd->frame.counts.goals > 0;
    uint32_t layers = 0, masks = 0;
    for (uint32_t i = 0; i < crowd->profile_count; i++) {
        const jostle_profile profile = crowd->frame.counts.profiles > 0
                                           ? crowd->frame.profiles[i]
                                           : jostle_default_profile(settings->units_per_metre);
        compiler_barrier();
        if (!check_profile(&profile, i, settings->units_per_metre, error)) return false;
        crowd->profiles[i] = params_for_profile(settings, &crowd->params, &profile);
        crowd->has.events |= (profile.flags & JOSTLE_PROFILE_EVENTS) != 0;
        crowd->has.ledges |= (profile.flags & (JOSTLE_PROFILE_STAYS_ON_GROUND | JOSTLE_PROFILE_AVOIDS)) != 0;
        crowd->has.avoiders |= (profile.flags & JOSTLE_PROFILE_AVOIDS) != 0;
        crowd->has.friction |= profile.friction > 0.0f;
        crowd->has.soft_allies |= profile.ally_softness > 0.0f && profile.ally_softness < 1.0f;
        crowd->has.steering_limits |= profile.max_steering_speed > 0.0f || profile.ground_friction > 0.0f;
        layers |= crowd->profiles[i].body.layer;
        masks |= crowd->profiles[i].body.mask;
    }
    crowd->has.pairs = (layers & masks) != 0;
    return true;
}

static struct query_request request_of(const struct frame *frame, uint32_t first_agent) {
    return (struct query_request){.query_count = frame->counts.queries,
                                  .hit_capacity = frame->counts.hits,
                                  .queries = frame->queries,
                                  .answers = frame->answers,
                                  .hits = frame->hits,
                                  .first_agent = first_agent,
                                  .agent_count = frame->counts.agents};
}

/* Fast agents round differently in a frame with geometry, and sensors must not change any result. A game that
 * changes the flags after this only has its obstacles ignored. */
static bool has_solid_geometry(const struct frame *frame) {
    for (uint32_t i = 0; i < frame->counts.obstacles && !frame->levels; i++)
        if (!(frame->obstacles[i].flags & JOSTLE_OBSTACLE_SENSOR)) return true;
    return frame->levels;
}

static void reset_crowd(struct solver *solver) {
    struct crowd *crowd = &solver->crowd;
    layout_frame(crowd, (char *)(solver + 1));
    const struct staged_agent inert = {
        .agent = {.radius = crowd->params.metre, .mass = 1.0f, .flags = JOSTLE_AGENT_KINEMATIC}};
    for (uint32_t i = 0; i < GROUP_SLOTS; i++) crowd->input.staged[crowd->frame.counts.agents + i] = inert;
    crowd->substep = crowd->avbd.iteration = crowd->broad.regather_count = crowd->batch_count =
        crowd->events.count = 0;
    crowd->failed = false;
    crowd->events.truncated = crowd->has.events && crowd->setup.capacity.events == 0;
    crowd->has.events &= !crowd->events.truncated;
    crowd->has.geometry = has_solid_geometry(&crowd->frame);
    crowd->has.orders = crowd->frame.counts.goals > 0;
    crowd->has.shielded_blasts = crowd->has.reporting_blasts = false;
    crowd->hostilities.cell_count = 0;
    if (crowd->navigation) navigation_begin_frame(crowd->navigation);
    crowd->geometry = (struct static_geometry){.levels = NULL};
    atomic_init(&crowd->flags.has_repeated_ids, false);
    atomic_init(&crowd->flags.has_ghosts, false);
    atomic_init(&crowd->flags.has_immovable, false);
    atomic_init(&crowd->flags.has_new_overflow, false);
    atomic_init(&crowd->flags.unfinished, false);
    ids_plan(crowd);
    resting_begin_frame(crowd);

    crowd->queries.has_all_targets = false;
    crowd->queries.request = request_of(&crowd->frame, 0);
    crowd->queries.request.hit_capacity = crowd->setup.capacity.hits;
}

bool solver_begin(struct solver *solver, const struct frame *frame, struct error *error) {
    solver->pass = PASS_ENDED;
    if (!check_record_counts(&frame->counts, &solver->crowd.setup.capacity, error) ||
        !check_dt(frame->dt, error))
        return false;

    const float_mode mode = float_mode_enter();
    solver->crowd.frame = *frame;
    solver->crowd.params = params_for_frame(&solver->crowd.setup.settings, frame->dt);
    solver->crowd.params.has_floor &= !frame->levels;
    const bool accepted = copy_profiles(&solver->crowd, &solver->crowd.setup.settings, error);
    if (accepted) {
        reset_crowd(solver);
        solver->pass = PASS_BEGUN;
    }
    float_mode_leave(&mode);
    return accepted;
}

void solver_add_queries(struct solver *solver, const struct frame *member, uint32_t first_agent) {
    solver->crowd.queries.request = request_of(member, first_agent);
    solver->pass = PASS_QUERIES_ADDED;
}

uint32_t solver_next_pass(struct solver *solver) {
    const float_mode mode = float_mode_enter();
    struct crowd *crowd = &solver->crowd;
    const struct pass_info *pass = &solver->passes[solver->pass];
    crowd->stage++;
    uint32_t task_count = pass->has_stages && !crowd->failed ? pass->plan(crowd) : 0;
    while (task_count == 0 && solver->pass != PASS_ENDED) {
        if (crowd->failed)
            solver->pass = PASS_ENDED;
        else if (!atomic_exchange(&crowd->flags.unfinished, false))
            solver->pass = pass->next ? pass->next(crowd) : (enum pass)(solver->pass + 1);
        pass = &solver->passes[solver->pass];
        crowd->stage = 0;
        task_count = pass->plan ? pass->plan(crowd) : 0;
    }
    float_mode_leave(&mode);
    return task_count;
}

void solver_run_task(struct solver *solver, uint32_t task) {
    const float_mode mode = float_mode_enter();
    solver->passes[solver->pass].run(&solver->crowd, task);
    float_mode_leave(&mode);
}

bool solver_pass_is_short(const struct solver *solver) {
    const struct frame *frame = &solver->crowd.frame;
    return !frame->levels &&
           frame->counts.obstacles + frame->counts.pushes + frame->counts.blasts + frame->counts.goals == 0 &&
           solver->pass != PASS_HOSTILITIES && solver->pass != PASS_QUERIES && solver->pass != PASS_PATHS;
}

enum frame_phase solver_phase(const struct solver *solver) { return solver->passes[solver->pass].phase; }

const struct error *solver_error(const struct solver *solver) {
    return solver->crowd.failed ? &solver->crowd.error : NULL;
}

struct solver_report solver_report(const struct solver *solver) {
    const struct crowd *crowd = &solver->crowd;
    if (crowd->failed) return (struct solver_report){.error = &crowd->error};
    struct solver_report report = {.event_count = crowd->events.count,
                                   .events_truncated = crowd->events.truncated,
                                   .regather_count = crowd->broad.regather_count,
                                   .skipped_count = crowd->rest.skipped_count,
                                   .retry_count = crowd->rest.retry_count};
    for (uint32_t i = 0; i < crowd->input.partition.chunk_count; i++) {
        report.rejected_count += crowd->input.chunks[i].rejected_count;
        if (crowd->has.resting) report.hash += crowd->rest.chunks[i].reused_hash;
    }
    for (uint32_t i = 0; i < crowd->batch_count; i++) {
        report.hash += crowd->batches[i].hash;
        report.candidate_count += crowd->batches[i].candidate_count;
        report.part_count += crowd->batches[i].part_count;
        report.pair_count += crowd->batches[i].pair_count;
    }
    if (crowd->navigation) {
        report.hash += atomic_load(&crowd->navigation->orders_hash);
        report.route_work = atomic_load(&crowd->navigation->scheduler.effort.work);
        report.tile_count = crowd->navigation->scheduler.effort.tile_count;
    }
    report.hash = mix64(report.hash + GOLDEN_GAMMA);
    return report;
}

bool solver_explain_rejection(const struct solver *solver, struct error *reason) {
    const struct crowd *crowd = &solver->crowd;
    uint32_t chunk = 0;
    while (chunk < crowd->input.partition.chunk_count && crowd->input.chunks[chunk].rejected_count == 0)
        chunk++;
    if (chunk == crowd->input.partition.chunk_count) return false;
    uint32_t index = chunk_first(crowd, chunk);
    while (crowd->input.footprints.reach[index] != REACH_REJECTED) index++;
    const struct staged_agent *staged = &crowd->input.staged[index];
    struct agent_records records = {agent_as_given(staged), staged->handoff,
                                    .profile_count = crowd->profile_count};
    if (crowd->has.orders) orders_describe(crowd, index, &records);
    explain_rejection(&records, crowd->params.metre, reason);
    return true;
}
