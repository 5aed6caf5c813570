/* Tests that the solver rejects invalid input with a clear reason, and gives valid results for extreme
 * input. */
#include <math.h>
#include <string.h>

#include "tests/support/physics/random_scene.h"

enum { FAULT_COUNT = 25 };

/* Makes one field invalid. fault % FAULT_COUNT selects the field, and fault / FAULT_COUNT selects the bad
 * value. */
static void corrupt(jostle_agent *agent, jostle_handoff *handoff, uint32_t fault) {
    const float values[] = {NAN, INFINITY, 1e30f};
    float *const floats[] = {&agent->velocity[1],
                             &agent->radius,
                             &agent->height,
                             &agent->mass,
                             &handoff->desired_velocity[2],
                             &handoff->max_acceleration,
                             &handoff->impulse[0],
                             &handoff->floor_height};
    const float value = values[fault / FAULT_COUNT % 3] * (agent->id % 2 ? 1.0f : -1.0f);
    const uint32_t kind = fault % FAULT_COUNT;
    if (kind < 8) *floats[kind] = value;
    if (kind == 7) agent->flags |= JOSTLE_AGENT_OWN_FLOOR;
    if (kind >= 8 && kind < 11) agent->position[kind - 8] = value;
    if (kind >= 11 && kind < 15) *floats[(kind - 11) % 3 + 1] = -1;
    if (kind == 15) agent->radius = 0;
    if (kind == 16) agent->mass = 0;
    if (kind == 17) agent->id = 0;
    if (kind == 18) agent->flags = 1 << 6;
    if (kind == 19) agent->flags = 1 << 15;
    if (kind == 20) agent->profile = 1;
    if (kind == 21) agent->profile = UINT16_MAX;
    if (kind == 22) handoff->max_acceleration = -1;
    if (kind == 23) agent->position[0] = 2.1e6;
    if (kind == 24) agent->flags = JOSTLE_AGENT_KINEMATIC;
    if (kind == 24) agent->velocity[0] = 1001;
}

static void assert_unchanged(const struct sim *sim, uint32_t index, uint32_t flags) {
    const jostle_agent *agent = &sim->agents[index];
    jostle_result expected = {.flags = flags, .carry = agent->carry};
    memcpy(expected.position, agent->position, sizeof expected.position);
    memcpy(expected.velocity, agent->velocity, sizeof expected.velocity);
    assert_true(same_result(&sim->results[index], &expected));
}

static void each_rejection_names_its_field(void **state) {
    (void)state;
    static const char *const reasons[FAULT_COUNT] = {": velocity[1] is",
                                                     "radius is",
                                                     "height is",
                                                     "mass is",
                                                     "desired_velocity[2] is",
                                                     "max_acceleration is",
                                                     "impulse[0] is",
                                                     "floor_height is",
                                                     "position[0] is",
                                                     "position[1] is",
                                                     "position[2] is",
                                                     "radius is -1",
                                                     "height is -1",
                                                     "mass is -1",
                                                     "radius is -1",
                                                     "radius is 0",
                                                     "mass is 0",
                                                     "id must not be 0",
                                                     "bits 0x40",
                                                     "bits 0x8000",
                                                     "profile is 1,",
                                                     "profile is 65535",
                                                     "max_acceleration is -1",
                                                     "position[0] is 2.1e+06",
                                                     "kinematic"};
    struct error reason;
    struct sim *sim = sim_new(3);
    sim_add_square(sim, 3, 1, 0, 0);
    const jostle_agent agent = sim->agents[1];
    const jostle_handoff handoff = sim->handoffs[1];
    for (uint32_t fault = 0; fault < 3 * FAULT_COUNT; fault++) {
        corrupt(&sim->agents[1], &sim->handoffs[1], fault);
        sim_solve(sim);
        assert_true(solver_explain_rejection(sim->solver, &reason));
        if (!strstr(reason.text, reasons[fault % FAULT_COUNT])) fail_msg("fault %u: %s", fault, reason.text);
        sim->agents[1] = agent;
        sim->handoffs[1] = handoff;
    }
    sim_solve(sim);
    assert_false(solver_explain_rejection(sim->solver, &reason));
    sim->agents[2].id = 2;
    sim_solve(sim);
    assert_true(solver_explain_rejection(sim->solver, &reason));
    assert_string_equal(reason.text, "agent 2: another agent of the world has the same id");
    sim_free(sim);
}

static void bad_records_are_returned_unchanged_and_affect_no_other_agent(void **state) {
    (void)state;
    enum { GOOD = 1000, CORRUPT = 3 * FAULT_COUNT, DUPLICATED = 5, DISABLED = 4 };
    struct sim *sim = sim_new(GOOD + CORRUPT + DUPLICATED + DISABLED);
    sim_add_square(sim, GOOD - 300, 0.7, 0, 0);
    /* These agents are overcrowded, so even a change in the grid's shape could alter their results. */
    sim_add_square(sim, 300, 0.05, 0, 0);
    struct sim *without = sim_copy(sim);

    for (uint32_t fault = 0; fault < CORRUPT; fault++) {
        const uint32_t index = sim_add(sim, fault * 0.1, 0, -0.5);
        sim->agents[index].carry = 77;
        corrupt(&sim->agents[index], &sim->handoffs[index], fault);
    }
    for (uint32_t i = 0; i < DUPLICATED; i++) {
        const uint32_t index = sim_add(sim, i * 3000.0, 0, -0.5);
        sim->agents[index].id = i < 3 ? UINT64_MAX : i == 3 ? sim->agents[GOOD].id : sim->agents[GOOD + 1].id;
        sim->handoffs[index].impulse[0] = 400;
    }
    for (uint32_t i = 0; i < DISABLED; i++) {
        const uint32_t index = sim_add(sim, i % 2 ? NAN : 0, 0, 0);
        sim->agents[index].id = i; /* the id of a disabled agent is ignored */
        sim->agents[index].flags = JOSTLE_AGENT_DISABLED;
    }
    sim_solve(sim);
    sim_solve(without);

    for (uint32_t i = 0; i < GOOD; i++) assert_true(same_result(&sim->results[i], &without->results[i]));
    for (uint32_t i = GOOD; i < sim->count; i++)
        assert_unchanged(sim, i, i < sim->count - DISABLED ? JOSTLE_RESULT_REJECTED : 0);
    assert_int_equal(sim->report.rejected_count, CORRUPT + DUPLICATED);
    assert_int_equal(sim->report.hash, without->report.hash);
    sim_free(sim);
    sim_free(without);
}

static void duplicate_ids_are_found_across_a_large_crowd(void **state) {
    (void)state;
    struct sim *sim = sim_new(70000);
    sim_add_square(sim, 70000, 1, 0, 0);
    for (uint32_t i = 0; i < 500; i++) sim->agents[69999 - 7 * i].id = sim->agents[61 * i].id;
    sim->thread_count = 3;
    sim_solve(sim);
    assert_int_equal(sim->report.rejected_count, 1000);
    for (uint32_t i = 0; i < 500; i++) assert_unchanged(sim, 61 * i, JOSTLE_RESULT_REJECTED);

    for (uint32_t i = 0; i < sim->count; i++) sim->agents[i].id = 9;
    sim_solve(sim);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_REJECTED), sim->count);
    sim_free(sim);
}

/* The solver skips the full duplicate check when ids ascend. It validates this crowd in chunks of 512 agents,
 * so several of the duplicates straddle a chunk boundary. */
static void one_duplicate_among_ascending_ids_is_found_at_any_index(void **state) {
    (void)state;
    static const uint32_t duplicates[][2] = {{0, 1},     {300, 301},  {511, 512},
                                             {509, 515}, {500, 1030}, {1098, 1099}};
    for (size_t i = 0; i < sizeof duplicates / sizeof *duplicates; i++) {
        struct sim *sim = sim_new(1100);
        sim_add_square(sim, 1100, 1, 0, 0);
        const uint32_t first = duplicates[i][0], second = duplicates[i][1];
        for (uint32_t disabled = first + 1; disabled < second; disabled++)
            sim->agents[disabled] =
                (jostle_agent){.id = disabled % 2 * UINT64_MAX, .flags = JOSTLE_AGENT_DISABLED};
        sim_solve(sim);
        assert_int_equal(sim->report.rejected_count, 0);
        sim->agents[second].id = sim->agents[first].id;
        sim_solve(sim);
        assert_int_equal(sim->report.rejected_count, 2);
        assert_unchanged(sim, first, JOSTLE_RESULT_REJECTED);
        assert_unchanged(sim, second, JOSTLE_RESULT_REJECTED);
        sim_free(sim);
    }
}

static void assert_frame_rejected(struct sim *sim, struct frame frame, const char *message) {
    struct error error;
    assert_false(solver_begin(sim->solver, &frame, &error));
    assert_contains(error.text, message);
    assert_int_equal(solver_next_pass(sim->solver), 0);
}

static void the_error_for_a_bad_frame_names_the_field(void **state) {
    (void)state;
    struct sim *sim = sim_new(10);
    sim_solve(sim);
    assert_frame_rejected(sim, (struct frame){.dt = 0}, "dt is 0");
    assert_frame_rejected(sim, (struct frame){.dt = NAN}, "dt is nan");
    assert_frame_rejected(sim, (struct frame){.dt = 16.6f}, "dt is 16.6");
    assert_frame_rejected(sim, (struct frame){.dt = 0.01f, .counts.agents = 11}, "agent_count is 11");
    assert_frame_rejected(sim, (struct frame){.dt = 0.01f, .counts.profiles = 257}, "profile_count is 257");
    const struct frame frame = {.dt = 0.01f, .counts.profiles = 2, .profiles = sim->profiles};
    sim->profiles[1].max_slope = 50;
    assert_frame_rejected(sim, frame, "profiles[1].max_slope is 50");
    sim->profiles[0].flags = 0x30 | JOSTLE_PROFILE_STAYS_ON_GROUND;
    assert_frame_rejected(sim, frame, "profiles[0].flags has the unknown bits 0x30");
    sim_free(sim);
}

/* Returns min, max, or a log-uniform value between them. */
static float extreme(uint64_t *seed, float min, float max) {
    const uint32_t choice = random_below(seed, 4);
    if (choice < 2) return choice ? max : min;
    return fminf(max, min * exp2f(random_between(seed, 0, log2f(max) - log2f(min))));
}

static float signed_extreme(uint64_t *seed, float min, float max) {
    const float size = extreme(seed, min, max);
    return random_below(seed, 2) ? size : -size;
}

static void make_world_extreme(struct sim *sim, uint64_t *seed) {
    struct world_settings *settings = &sim->setup.settings;
    const float metre = settings->units_per_metre = extreme(seed, MIN_UNITS_PER_METRE, MAX_UNITS_PER_METRE);
    settings->substeps = (uint32_t)extreme(seed, 1, 12);
    settings->gravity = extreme(seed, 1, MAX_GRAVITY) * metre;
    sim->dt = extreme(seed, MIN_DT_S, MAX_DT_S);
    for (uint32_t i = 0; i < sim->profile_count; i++) {
        jostle_profile *profile = &sim->profiles[i];
        profile->max_speed = extreme(seed, 1e-3f, MAX_SPEED) * metre;
        profile->step_height = extreme(seed, 1e-3f, MAX_STEP_HEIGHT_M) * metre;
        profile->gravity_scale = signed_extreme(seed, 1e-3f, MAX_GRAVITY_SCALE);
        profile->friction = i % 2 ? 0 : extreme(seed, 1e-30f, MAX_FRICTION);
        profile->push_resistance = extreme(seed, MIN_PUSH_RESISTANCE, MAX_PUSH_RESISTANCE);
    }
}

static void make_agents_extreme(struct sim *sim, uint64_t *seed) {
    const float metre = sim->setup.settings.units_per_metre, edge = extreme(seed, 1, 1.99e6f);
    for (uint32_t i = 0; i < sim->count; i++) {
        jostle_agent *agent = &sim->agents[i];
        jostle_handoff *handoff = &sim->handoffs[i];
        agent->radius = extreme(seed, MIN_RADIUS_M, MAX_RADIUS_M) * metre;
        agent->height = extreme(seed, 1e-3f, MAX_HEIGHT_M) * metre;
        agent->mass = extreme(seed, MIN_MASS_KG, MAX_MASS_KG);
        handoff->max_acceleration = extreme(seed, 1e-30f, MAX_ACCELERATION) * metre;
        handoff->floor_height = signed_extreme(seed, 1e-3f, edge) * metre;
        const float top_speed = agent->flags & JOSTLE_AGENT_KINEMATIC ? MAX_SPEED / 2 : MAX_INPUT_SPEED;
        for (uint32_t axis = 0; axis < 3; axis++) {
            agent->position[axis] = signed_extreme(seed, 1e-3f, edge) * metre;
            agent->velocity[axis] = signed_extreme(seed, 1e-30f, top_speed) * metre;
            handoff->desired_velocity[axis] = signed_extreme(seed, 1e-30f, MAX_INPUT_SPEED) * metre;
            handoff->impulse[axis] = signed_extreme(seed, 1e-3f, MAX_INPUT_SPEED / 2) * metre * agent->mass;
        }
    }
}

static void extreme_records_give_valid_results_on_every_instruction_set(void **state) {
    (void)state;
    for (uint64_t scene = 1; scene <= scaled_count(24); scene++) {
        uint64_t seed = scene;
        struct sim *sim = random_scene(scene, 1 + random_below(&seed, 400));
        make_world_extreme(sim, &seed);
        make_agents_extreme(sim, &seed);
        struct sim *scalar = sim_copy(sim);
        scalar->setup.isa = ISA_SCALAR;
        for (uint32_t frame = 0; frame < 3; frame++) {
            sim_run(sim, 1);
            sim_run(scalar, 1);
            /* Each frame's results are the next frame's input, so this also validates the results. */
            assert_int_equal(sim->report.rejected_count, 0);
            for (uint32_t i = 0; i < sim->count; i++) {
                assert_real_in_range(sim->results[i].pressure, 0, 3e38);
                assert_true(same_result(&sim->results[i], &scalar->results[i]));
            }
        }
        sim_free(sim);
        sim_free(scalar);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rejection_names_its_field),
        cmocka_unit_test(bad_records_are_returned_unchanged_and_affect_no_other_agent),
        cmocka_unit_test(duplicate_ids_are_found_across_a_large_crowd),
        cmocka_unit_test(one_duplicate_among_ascending_ids_is_found_at_any_index),
        cmocka_unit_test(the_error_for_a_bad_frame_names_the_field),
        cmocka_unit_test(extreme_records_give_valid_results_on_every_instruction_set),
    };
    return run_with_both_solvers(tests);
}
