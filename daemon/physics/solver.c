/* The order of a frame's passes. */
#include "daemon/physics/solver.h"

#include <string.h>

#include "daemon/physics/float_mode.h"
#include "daemon/physics/ids.h"
#include "daemon/physics/kernels.h"
#include "daemon/physics/layout.h"
#include "daemon/physics/sort.h"

enum pass {
    PASS_BEGUN,
    PASS_ADMIT,
    PASS_CHECK_IDS,
    PASS_SURVEY_AGAIN, /* only after repeated ids, which must leave no mark on the grid */
    PASS_PARTITION,
    PASS_SORT,
    PASS_FILL,
    PASS_GATHER,
    PASS_SUBSTEP,
    PASS_ANNOUNCE, /* only after an agent has outgrown its reach; another gather follows */
    PASS_WRITE,
    PASS_ENDED,
};

struct solver {
    struct crowd crowd;
    const struct kernels *kernels;
    enum pass pass;
};

struct solver_memory solver_memory_needed(const struct solver_setup *setup) {
    const struct solver_memory arrays = layout_size(setup->max_agents);
    return (struct solver_memory){sizeof(struct solver) + arrays.busy_bytes,
                                  sizeof(struct solver) + arrays.total_bytes};
}

struct solver *solver_init(void *memory, const struct solver_setup *setup) {
    struct solver *solver = memset(memory, 0, sizeof *solver);
    solver->crowd.setup = *setup;
    solver->kernels = isa_kernels(setup->isa);
    solver->pass = PASS_ENDED;
    return solver;
}

static bool copy_profiles(struct crowd *crowd, const struct world_settings *settings,
                          struct problem *problem) {
    crowd->profile_count = crowd->frame.profile_count > 0 ? crowd->frame.profile_count : 1;
    for (uint32_t i = 0; i < crowd->profile_count; i++) {
        const jostle_profile profile = crowd->frame.profile_count > 0
                                           ? crowd->frame.profiles[i]
                                           : jostle_default_profile(settings->units_per_metre);
        /* The compiler must not go back to the game's memory in place of the copy. */
        atomic_signal_fence(memory_order_seq_cst);
        if (!check_profile(&profile, i, settings->units_per_metre, problem)) return false;
        crowd->profiles[i] = rules_for_profile(settings, &crowd->rules, &profile);
    }
    return true;
}

static void reset_crowd(struct solver *solver) {
    struct crowd *crowd = &solver->crowd;
    layout_arrays(crowd, (char *)(solver + 1), solver->crowd.setup.max_agents);
    const struct staged inert = {
        .agent = {.radius = crowd->rules.metre, .mass = 1.0f, .flags = JOSTLE_AGENT_KINEMATIC}};
    for (uint32_t i = 0; i < GROUP_SLOTS; i++) crowd->staged[crowd->frame.agent_count + i] = inert;
    crowd->substep = crowd->regather_count = crowd->batch_count = 0;
    atomic_init(&crowd->has_repeated_ids, false);
    atomic_init(&crowd->has_new_strays, false);
    atomic_init(&crowd->all_stale, true);
    ids_plan(crowd);
}

bool solver_begin(struct solver *solver, const struct solver_frame *frame, struct problem *problem) {
    solver->pass = PASS_ENDED;
    if (frame->agent_count > solver->crowd.setup.max_agents)
        return refuse(problem, "agent_count is %u; max_agents is %u", frame->agent_count,
                      solver->crowd.setup.max_agents);
    if (frame->profile_count > MAX_PROFILES)
        return refuse(problem, "profile_count is %u; max_profiles is %d", frame->profile_count, MAX_PROFILES);
    if (!check_dt(frame->dt, problem)) return false;

    const float_mode mode = float_mode_enter();
    solver->crowd.frame = *frame;
    solver->crowd.rules = rules_for_frame(&solver->crowd.setup.settings, frame->dt);
    const bool accepted = copy_profiles(&solver->crowd, &solver->crowd.setup.settings, problem);
    if (accepted) {
        reset_crowd(solver);
        solver->pass = PASS_BEGUN;
    }
    float_mode_leave(&mode);
    return accepted;
}

static enum pass plan_grid(struct crowd *crowd) {
    const float_mode mode = float_mode_enter();
    sort_plan(crowd);
    float_mode_leave(&mode);
    layout_batches(crowd);
    return crowd->batch_count > 0 ? PASS_PARTITION : PASS_WRITE;
}

static enum pass end_substep(struct crowd *crowd) {
    if (++crowd->substep == crowd->rules.substeps) return PASS_WRITE;
    if (!atomic_exchange(&crowd->has_new_strays, false)) return PASS_SUBSTEP;
    crowd->regather_count++;
    atomic_store(&crowd->all_stale, false);
    return PASS_ANNOUNCE;
}

static enum pass pass_after(enum pass pass, struct crowd *crowd) {
    switch (pass) {
    case PASS_BEGUN:
        return crowd->frame.agent_count > 0 ? PASS_ADMIT : PASS_ENDED;
    case PASS_CHECK_IDS:
        return atomic_load(&crowd->has_repeated_ids) ? PASS_SURVEY_AGAIN : plan_grid(crowd);
    case PASS_SURVEY_AGAIN:
        return plan_grid(crowd);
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
    return accepted < crowd->frame.agent_count;
}

uint32_t solver_next_pass(struct solver *solver) {
    struct crowd *crowd = &solver->crowd;
    solver->pass = pass_after(solver->pass, crowd);
    switch (solver->pass) {
    case PASS_ADMIT:
    case PASS_SURVEY_AGAIN:
    case PASS_PARTITION:
        return crowd->partition.chunk_count;
    case PASS_CHECK_IDS:
    case PASS_SORT:
        return crowd->partition.band_count;
    case PASS_WRITE:
        return crowd->batch_count + (leaves_agents_out(crowd) ? crowd->partition.chunk_count : 0);
    case PASS_ENDED:
        return 0;
    default:
        return crowd->batch_count;
    }
}

static void write_unchanged_chunk(struct crowd *crowd, uint32_t chunk) {
    for (uint32_t i = chunk_first(crowd, chunk), end = chunk_end(crowd, chunk); i < end; i++) {
        if (crowd->inputs.reach[i] > REACH_DISABLED) continue;
        const jostle_agent *agent = &crowd->staged[i].agent;
        jostle_result result = {.flags =
                                    crowd->inputs.reach[i] == REACH_REJECTED ? JOSTLE_RESULT_REJECTED : 0,
                                .carry = agent->carry};
        memcpy(result.position, agent->position, sizeof result.position);
        memcpy(result.velocity, agent->velocity, sizeof result.velocity);
        crowd->frame.results[i] = result;
    }
}

static void run_task(struct solver *solver, uint32_t task) {
    struct crowd *crowd = &solver->crowd;
    const struct kernels *kernels = solver->kernels;
    task_function *const functions[PASS_ENDED] = {
        [PASS_CHECK_IDS] = ids_check_band,       [PASS_SURVEY_AGAIN] = sort_survey_chunk,
        [PASS_PARTITION] = sort_partition_chunk, [PASS_SORT] = sort_band,
        [PASS_FILL] = kernels->fill_batch,       [PASS_GATHER] = kernels->gather_batch,
        [PASS_SUBSTEP] = kernels->substep_batch, [PASS_ANNOUNCE] = kernels->announce_batch,
        [PASS_WRITE] = kernels->write_batch,
    };
    if (solver->pass == PASS_ADMIT) {
        kernels->admit_chunk(crowd, task);
        sort_survey_chunk(crowd, task);
        ids_partition_chunk(crowd, task);
    } else if (solver->pass == PASS_WRITE && task >= crowd->batch_count) {
        write_unchanged_chunk(crowd, task - crowd->batch_count);
    } else {
        functions[solver->pass](crowd, task);
    }
}

void solver_run_task(struct solver *solver, uint32_t task) {
    const float_mode mode = float_mode_enter();
    run_task(solver, task);
    float_mode_leave(&mode);
}

enum solver_phase solver_phase(const struct solver *solver) {
    if (solver->pass <= PASS_FILL) return PHASE_REGISTER;
    if (solver->pass >= PASS_WRITE) return PHASE_WRITEBACK;
    return solver->pass == PASS_SUBSTEP ? PHASE_SUBSTEP : PHASE_GATHER;
}

struct solver_report solver_report(const struct solver *solver) {
    const struct crowd *crowd = &solver->crowd;
    struct solver_report report = {.regather_count = crowd->regather_count};
    for (uint32_t i = 0; i < crowd->partition.chunk_count; i++)
        report.rejected_count += crowd->chunks[i].rejected_count;
    for (uint32_t i = 0; i < crowd->batch_count; i++) {
        report.hash += crowd->batches[i].hash;
        report.candidate_count += crowd->batches[i].candidate_count;
        report.pair_count += crowd->batches[i].pair_count;
    }
    report.hash = mix64(report.hash + GOLDEN_GAMMA);
    return report;
}
