/* The order of a frame's passes. */
#include "daemon/engine/physics/solver.h"

#include <string.h>

#include "daemon/engine/physics/events.h"
#include "daemon/engine/physics/float_mode.h"
#include "daemon/engine/physics/ghosts.h"
#include "daemon/engine/physics/ids.h"
#include "daemon/engine/physics/kernels.h"
#include "daemon/engine/physics/knocks.h"
#include "daemon/engine/physics/layout.h"
#include "daemon/engine/physics/queries.h"
#include "daemon/engine/physics/sort.h"
#include "shm/validate/rejection.h"

enum pass {
    PASS_BEGUN,
    PASS_KNOCKS, /* this, events and queries are several passes each */
    PASS_ADMIT,
    PASS_PARTITION_IDS, /* this and the next, only if the ids do not rise */
    PASS_CHECK_IDS,
    PASS_SURVEY_AGAIN, /* only after repeated ids, which must leave no mark on the grid */
    PASS_PARTITION,
    PASS_SORT,
    PASS_FILL,
    PASS_GATHER,
    PASS_SWEEP, /* AVBD only */
    PASS_SUBSTEP,
    PASS_ANNOUNCE, /* only after an agent has outgrown its reach; another gather follows */
    PASS_WRITE,
    PASS_EVENTS,
    PASS_INQUIRED, /* has no tasks */
    PASS_QUERIES,
    PASS_ENDED,
};

struct solver {
    struct crowd crowd;
    const struct kernels *kernels;
    enum pass pass;
    uint32_t inner_pass;
};

struct solver_memory solver_memory_needed(const struct solver_setup *setup) {
    const struct solver_memory arrays = layout_size(setup);
    return (struct solver_memory){sizeof(struct solver) + arrays.busy_bytes,
                                  sizeof(struct solver) + arrays.total_bytes};
}

struct solver *solver_init(void *memory, const struct solver_setup *setup) {
    struct solver *solver = memset(memory, 0, sizeof *solver);
    solver->crowd.setup = *setup;
    solver->kernels = isa_kernels(setup->isa);
    solver->crowd.uses_avbd = setup->settings.solver == JOSTLE_SOLVER_AVBD;
    layout_world(&solver->crowd, (char *)(solver + 1));
    solver->pass = PASS_ENDED;
    return solver;
}

static bool copy_profiles(struct crowd *crowd, const struct world_settings *settings, struct error *error) {
    crowd->profile_count = crowd->frame.profile_count > 0 ? crowd->frame.profile_count : 1;
    crowd->has_events = crowd->has_ledge_rules = false;
    uint32_t layers = 0, masks = 0;
    for (uint32_t i = 0; i < crowd->profile_count; i++) {
        const jostle_profile profile = crowd->frame.profile_count > 0
                                           ? crowd->frame.profiles[i]
                                           : jostle_default_profile(settings->units_per_metre);
        /* The compiler must not go back to the game's memory in place of the copy. */
        atomic_signal_fence(memory_order_seq_cst);
        if (!check_profile(&profile, i, settings->units_per_metre, error)) return false;
        crowd->profiles[i] = rules_for_profile(settings, &crowd->rules, &profile);
        crowd->has_events |= (profile.flags & JOSTLE_PROFILE_EVENTS) != 0;
        crowd->has_ledge_rules |= (profile.flags & JOSTLE_PROFILE_STAYS_ON_GROUND) != 0;
        layers |= crowd->profiles[i].body.layer;
        masks |= crowd->profiles[i].body.mask;
    }
    crowd->has_pairs = (layers & masks) != 0;
    return true;
}

static void reset_crowd(struct solver *solver) {
    struct crowd *crowd = &solver->crowd;
    layout_frame(crowd, (char *)(solver + 1));
    const struct staged inert = {
        .agent = {.radius = crowd->rules.metre, .mass = 1.0f, .flags = JOSTLE_AGENT_KINEMATIC}};
    for (uint32_t i = 0; i < GROUP_SLOTS; i++) crowd->staged[crowd->frame.agent_count + i] = inert;
    crowd->substep = crowd->sweep = crowd->regather_count = crowd->batch_count = crowd->event_count = 0;
    crowd->events_truncated = crowd->refused = false;
    crowd->has_scenery = crowd->frame.level || crowd->frame.obstacle_count > 0;
    crowd->scenery = (struct scenery){.level = NULL};
    atomic_init(&crowd->has_repeated_ids, false);
    atomic_init(&crowd->has_ghosts, false);
    atomic_init(&crowd->has_new_strays, false);
    atomic_init(&crowd->unfinished, false);
    ids_plan(crowd);

    const struct solver_frame *frame = &crowd->frame;
    crowd->has_targets = false;
    crowd->inquiry = (struct solver_inquiry){.query_count = frame->query_count,
                                             .hit_room = crowd->setup.room.hits,
                                             .queries = frame->queries,
                                             .answers = frame->answers,
                                             .hits = frame->hits,
                                             .agent_count = frame->agent_count};
}

static bool check_counts(const struct solver_frame *frame, const struct solver_setup *setup,
                         struct error *error) {
    const struct {
        const char *name, *limit_name;
        uint32_t count, limit;
    } counts[] = {
        {"agent_count", "max_agents", frame->agent_count, setup->max_agents},
        {"profile_count", "max_profiles", frame->profile_count, MAX_PROFILES},
        {"obstacle_count", "max_obstacles", frame->obstacle_count, setup->room.obstacles},
        {"the count of pushes", "max_pushes", frame->push_count, setup->room.pushes},
        {"the count of blasts", "max_blasts", frame->blast_count, setup->room.blasts},
        {"query_count", "max_queries", frame->query_count, setup->room.queries},
    };
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        if (counts[i].count > counts[i].limit)
            return error_set(error, "%s is %u; %s is %u", counts[i].name, counts[i].count,
                             counts[i].limit_name, counts[i].limit);
    return true;
}

bool solver_begin(struct solver *solver, const struct solver_frame *frame, struct error *error) {
    solver->pass = PASS_ENDED;
    if (!check_counts(frame, &solver->crowd.setup, error) || !check_dt(frame->dt, error)) return false;

    const float_mode mode = float_mode_enter();
    solver->crowd.frame = *frame;
    solver->crowd.rules = rules_for_frame(&solver->crowd.setup.settings, frame->dt);
    solver->crowd.rules.has_floor &= !frame->level;
    const bool accepted = copy_profiles(&solver->crowd, &solver->crowd.setup.settings, error);
    if (accepted) {
        reset_crowd(solver);
        solver->pass = PASS_BEGUN;
    }
    float_mode_leave(&mode);
    return accepted;
}

void solver_inquire(struct solver *solver, const struct solver_inquiry *inquiry) {
    solver->crowd.inquiry = *inquiry;
    solver->pass = PASS_INQUIRED;
}

static enum pass plan_grid(struct crowd *crowd) {
    sort_plan(crowd);
    layout_grid(crowd);
    return crowd->batch_count > 0 ? PASS_PARTITION : PASS_WRITE;
}

static enum pass begin_substep(struct crowd *crowd) {
    crowd->sweep = 0;
    return crowd->uses_avbd ? PASS_SWEEP : PASS_SUBSTEP;
}

static enum pass end_substep(struct crowd *crowd) {
    if (++crowd->substep == crowd->rules.substeps) return PASS_WRITE;
    if (!atomic_exchange(&crowd->has_new_strays, false) || !crowd->has_pairs) return begin_substep(crowd);
    crowd->regather_count++;
    return PASS_ANNOUNCE;
}

static enum pass pass_after(enum pass pass, struct crowd *crowd) {
    if (crowd->refused) return PASS_ENDED;
    if (atomic_exchange(&crowd->unfinished, false)) return pass;
    switch (pass) {
    case PASS_ADMIT:
        return ids_rise(crowd) ? plan_grid(crowd) : PASS_PARTITION_IDS;
    case PASS_CHECK_IDS:
        return atomic_load(&crowd->has_repeated_ids) ? PASS_SURVEY_AGAIN : plan_grid(crowd);
    case PASS_SURVEY_AGAIN:
        return plan_grid(crowd);
    case PASS_SORT:
        layout_nobody(crowd);
        return PASS_FILL;
    case PASS_GATHER:
        return begin_substep(crowd);
    case PASS_SWEEP:
        return ++crowd->sweep < crowd->setup.settings.avbd.sweeps ? PASS_SWEEP : PASS_SUBSTEP;
    case PASS_SUBSTEP:
        return end_substep(crowd);
    case PASS_ANNOUNCE:
        return PASS_GATHER;
    case PASS_ENDED:
        return PASS_ENDED;
    default:
        return (enum pass)(pass + 1);
    }
}

static bool leaves_agents_out(const struct crowd *crowd) {
    uint32_t accepted = 0;
    for (uint32_t i = 0; i < crowd->grid.tier_count; i++) accepted += crowd->grid.tiers[i].count;
    return accepted < crowd->frame.agent_count || atomic_load(&crowd->has_ghosts);
}

static uint32_t plan_tasks(struct solver *solver) {
    struct crowd *crowd = &solver->crowd;
    const struct solver_frame *frame = &crowd->frame;
    switch (solver->pass) {
    case PASS_KNOCKS:
        return frame->push_count + frame->blast_count > 0 ? knocks_plan_pass(crowd, solver->inner_pass) : 0;
    case PASS_ADMIT:
        return crowd->partition.chunk_count + crowd->has_scenery;
    case PASS_PARTITION_IDS:
    case PASS_SURVEY_AGAIN:
    case PASS_PARTITION:
        return crowd->partition.chunk_count;
    case PASS_CHECK_IDS:
    case PASS_SORT:
        return frame->agent_count > 0 ? crowd->partition.band_count : 0;
    case PASS_WRITE:
        return crowd->batch_count + (leaves_agents_out(crowd) ? crowd->partition.chunk_count : 0);
    case PASS_EVENTS:
        return crowd->has_events ? events_plan_pass(crowd, solver->inner_pass) : 0;
    case PASS_QUERIES:
        return crowd->inquiry.query_count > 0 ? queries_plan_pass(crowd, solver->inner_pass) : 0;
    case PASS_INQUIRED:
    case PASS_ENDED:
        return 0;
    default:
        return crowd->batch_count;
    }
}

uint32_t solver_next_pass(struct solver *solver) {
    const float_mode mode = float_mode_enter();
    uint32_t task_count = 0;
    const bool has_inner_passes =
        solver->pass == PASS_KNOCKS || solver->pass == PASS_EVENTS || solver->pass == PASS_QUERIES;
    solver->inner_pass++;
    if (has_inner_passes && !solver->crowd.refused) task_count = plan_tasks(solver);
    while (task_count == 0 && solver->pass != PASS_ENDED) {
        solver->pass = pass_after(solver->pass, &solver->crowd);
        solver->inner_pass = 0;
        task_count = plan_tasks(solver);
    }
    float_mode_leave(&mode);
    return task_count;
}

static void write_unchanged_chunk(struct crowd *crowd, uint32_t chunk) {
    const bool has_ghosts = atomic_load(&crowd->has_ghosts);
    for (uint32_t i = chunk_first(crowd, chunk), end = chunk_end(crowd, chunk); i < end; i++) {
        if (crowd->inputs.reach[i] > REACH_DISABLED && !(has_ghosts && is_ghost(&crowd->staged[i]))) continue;
        const jostle_agent agent = agent_as_given(&crowd->staged[i]);
        jostle_result result = {.flags =
                                    crowd->inputs.reach[i] == REACH_REJECTED ? JOSTLE_RESULT_REJECTED : 0,
                                .carry = agent.carry};
        memcpy(result.position, agent.position, sizeof result.position);
        memcpy(result.velocity, agent.velocity, sizeof result.velocity);
        crowd->frame.results[i] = result;
    }
}

/* The scenery is the longest task, so it goes first. */
static void admit(struct crowd *crowd, const struct kernels *kernels, uint32_t task) {
    if (crowd->has_scenery && task-- == 0) {
        struct error error;
        if (!scenery_build(&crowd->scenery, crowd->scenery_memory, &crowd->frame, &crowd->rules, &error))
            crowd_refuse(crowd, &error);
        return;
    }
    kernels->admit_chunk(crowd, task);
    kernels->survey_chunk(crowd, task);
    ids_survey_chunk(crowd, task);
}

static void run_task(struct solver *solver, uint32_t task) {
    struct crowd *crowd = &solver->crowd;
    const struct kernels *kernels = solver->kernels;
    task_function *const simple_passes[PASS_ENDED] = {
        [PASS_PARTITION_IDS] = ids_partition_chunk,
        [PASS_CHECK_IDS] = ids_check_band,
        [PASS_SURVEY_AGAIN] = kernels->survey_chunk,
        [PASS_PARTITION] = sort_partition_chunk,
        [PASS_SORT] = sort_band,
        [PASS_GATHER] = kernels->gather_batch,
        [PASS_SWEEP] = kernels->avbd_sweep_batch,
        [PASS_SUBSTEP] = kernels->substep_batch,
        [PASS_ANNOUNCE] = kernels->announce_batch,
    };
    switch (solver->pass) {
    case PASS_KNOCKS:
        knocks_run_task(crowd, solver->inner_pass, task);
        break;
    case PASS_ADMIT:
        admit(crowd, kernels, task);
        break;
    case PASS_FILL:
        if (crowd->batches[task].sliced_pass == 0) kernels->fill_batch(crowd, task);
        if (crowd->has_scenery) kernels->start_characters(crowd, task);
        break;
    case PASS_WRITE:
        if (task < crowd->batch_count)
            kernels->write_batch(crowd, task);
        else
            write_unchanged_chunk(crowd, task - crowd->batch_count);
        break;
    case PASS_EVENTS:
        events_run_task(crowd, solver->inner_pass, task);
        break;
    case PASS_QUERIES:
        queries_run_task(crowd, task);
        break;
    default:
        simple_passes[solver->pass](crowd, task);
    }
}

void solver_run_task(struct solver *solver, uint32_t task) {
    const float_mode mode = float_mode_enter();
    run_task(solver, task);
    float_mode_leave(&mode);
}

bool solver_pass_is_short(const struct solver *solver) {
    const struct solver_frame *frame = &solver->crowd.frame;
    return !solver->crowd.has_scenery && frame->push_count + frame->blast_count == 0 &&
           solver->pass != PASS_QUERIES;
}

enum solver_phase solver_phase(const struct solver *solver) {
    if (solver->pass <= PASS_FILL) return PHASE_REGISTER;
    if (solver->pass >= PASS_WRITE) return solver->pass == PASS_QUERIES ? PHASE_QUERY : PHASE_WRITEBACK;
    return solver->pass == PASS_SWEEP || solver->pass == PASS_SUBSTEP ? PHASE_SUBSTEP : PHASE_GATHER;
}

struct solver_report solver_report(const struct solver *solver) {
    const struct crowd *crowd = &solver->crowd;
    if (crowd->refused) return (struct solver_report){.refusal = &crowd->refusal};
    struct solver_report report = {.event_count = crowd->event_count,
                                   .events_truncated = crowd->events_truncated,
                                   .regather_count = crowd->regather_count};
    for (uint32_t i = 0; i < crowd->partition.chunk_count; i++)
        report.rejected_count += crowd->chunks[i].rejected_count;
    for (uint32_t i = 0; i < crowd->batch_count; i++) {
        report.hash += crowd->batches[i].hash;
        report.candidate_count += crowd->batches[i].candidate_count;
        report.part_count += crowd->batches[i].part_count;
        report.pair_count += crowd->batches[i].pair_count;
    }
    report.hash = mix64(report.hash + GOLDEN_GAMMA);
    return report;
}

bool solver_explain_rejection(const struct solver *solver, struct error *reason) {
    const struct crowd *crowd = &solver->crowd;
    uint32_t chunk = 0;
    while (chunk < crowd->partition.chunk_count && crowd->chunks[chunk].rejected_count == 0) chunk++;
    if (chunk == crowd->partition.chunk_count) return false;
    uint32_t index = chunk_first(crowd, chunk);
    while (crowd->inputs.reach[index] != REACH_REJECTED) index++;
    const jostle_agent agent = agent_as_given(&crowd->staged[index]);
    explain_rejection(&agent, &crowd->staged[index].handoff, crowd->profile_count, crowd->rules.metre,
                      reason);
    return true;
}
