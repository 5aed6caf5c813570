/* Tests that a frame's results depend, bit for bit, only on its input records and settings. */
#include <fenv.h>

#include "client/ctl/bench/scene.h"
#include "shm/base/integer_hash.h"
#include "tests/support/physics/random_scene.h"

static uint64_t digest(const struct sim *sim) { return sim->report.hash + sim_digest(sim); }

/* Runs the frames, returns a hash of all their results, and frees the sim. */
static uint64_t digest_after(struct sim *sim, uint32_t frames) {
    uint64_t total = 0;
    for (uint32_t frame = 0; frame < frames; frame++) {
        sim_run(sim, 1);
        total = mix64(total + digest(sim));
    }
    sim_free(sim);
    return total;
}

static void shuffle(struct sim *sim, uint64_t seed) {
    for (uint32_t i = sim->count; i > 1; i--) {
        const uint32_t other = random_below(&seed, i);
        const jostle_agent agent = sim->agents[other];
        const jostle_handoff handoff = sim->handoffs[other];
        sim->agents[other] = sim->agents[i - 1];
        sim->handoffs[other] = sim->handoffs[i - 1];
        sim->agents[i - 1] = agent;
        sim->handoffs[i - 1] = handoff;
    }
}

static void the_order_of_agents_changes_no_bit(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= scaled_count(2); seed++) {
        struct sim *sim = piled_scene(seed), *shuffled = sim_copy(sim);
        shuffle(shuffled, seed);
        assert_int_equal(digest_after(shuffled, 6), digest_after(sim, 6));
    }
}

static void threads_instruction_sets_and_capacity_change_no_bit(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= scaled_count(2); seed++) {
        struct sim *scene = piled_scene(seed);
        const uint64_t expected = digest_after(sim_copy(scene), 2);
        for (uint32_t threads = 1; threads <= 6; threads++) {
            struct sim *sim = sim_copy(scene);
            sim->thread_count = threads;
            sim->setup.capacity.agents *= threads;
            if (isa_available(threads % ISA_COUNT)) sim->setup.isa = threads % ISA_COUNT;
            assert_int_equal(digest_after(sim, 2), expected);
        }
        sim_free(scene);
    }
}

/* Fast kinematic agents force the pair lists to be rebuilt during the frame, and the crowd is so dense that
 * AVBD cannot carry all its pairs over to the new lists. The flyers are out of the walkers' reach, which only
 * some of the broad phase's code paths detect early. */
static struct sim *dense_crowd_under_flyers(uint64_t seed) {
    enum { WALKERS = 1100, FLYERS = 400, AGENTS_PER_KINEMATIC = 100 };
    struct sim *sim = sim_new(WALKERS + FLYERS);
    for (uint32_t i = 0; i < WALKERS + FLYERS; i++) {
        jostle_agent *agent = &sim->agents[sim_add(sim, 0, 0, i < WALKERS ? 0 : 8)];
        for (uint32_t axis = 0; axis < 2; axis++) agent->position[axis] = random_between(&seed, -4, 4);
        if (i % 4 == 1) agent->height = 0.8f;
        if (i >= WALKERS) {
            agent->flags = JOSTLE_AGENT_FLYING;
            agent->radius = 0.13f;
        } else if (i % AGENTS_PER_KINEMATIC == 0) {
            agent->flags = JOSTLE_AGENT_KINEMATIC;
            agent->velocity[0] = 25;
        }
    }
    return sim;
}

static void instruction_sets_agree_when_a_dense_crowd_rebuilds_its_pairs(void **state) {
    (void)state;
    for (uint64_t seed = 30; seed < 30 + scaled_count(4); seed++) {
        struct sim *sim = dense_crowd_under_flyers(seed), *scalar = sim_copy(sim);
        scalar->setup.isa = ISA_SCALAR;
        sim_run(sim, 1);
        assert_true(sim->report.regather_count > 0);
        assert_int_equal(digest_after(scalar, 1), mix64(digest(sim)));
        sim_free(sim);
    }
}

static void the_callers_rounding_mode_changes_no_bit_and_is_kept(void **state) {
    (void)state;
    struct sim *sim = random_scene(2, 300), *upward = sim_copy(sim);
    assert_int_equal(fesetround(FE_UPWARD), 0);
    const uint64_t rounded_upward = digest_after(upward, 5);
    const volatile float one = 1, tiny = 1e-20f;
    const volatile float sum = one + tiny;
    assert_int_equal(fesetround(FE_TONEAREST), 0);
    assert_true(sum > 1);
    assert_int_equal(rounded_upward, digest_after(sim, 5));
}

static void run_scene(struct sim *sim, enum scene_kind kind, uint32_t frames) {
    for (uint32_t frame = 0; frame < frames; frame++) {
        scene_steer(kind, sim->agents, sim->handoffs, sim->count);
        sim_run(sim, 1);
    }
}

static struct sim *benchmark_scene(enum scene_kind kind, uint32_t count) {
    struct sim *sim = sim_new(count);
    sim->count = count;
    scene_place(kind, sim->agents, count);
    return sim;
}

static void a_new_solver_can_resume_from_any_frame(void **state) {
    (void)state;
    struct sim *sim = benchmark_scene(SCENE_PRESS, 1003);
    run_scene(sim, SCENE_PRESS, 90);
    struct sim *rolled_back = sim_copy(sim);
    for (uint32_t frame = 91; frame <= 360; frame++) {
        run_scene(sim, SCENE_PRESS, 1);
        run_scene(rolled_back, SCENE_PRESS, 1);
        assert_int_equal(digest(rolled_back), digest(sim));
    }
    sim_free(sim);
    sim_free(rolled_back);
}

static void the_solver_keeps_no_state_between_frames(void **state) {
    (void)state;
    struct sim *sim = piled_scene(4);
    const uint32_t counts[] = {2003, 17, 0, 1, 1500, 2003};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        sim->count = counts[i];
        struct sim *fresh = sim_copy(sim);
        sim_run(sim, 1);
        assert_int_equal(mix64(digest(sim)), digest_after(fresh, 1));
    }
    sim_free(sim);
}

static void the_hash_covers_every_field_of_an_agents_state(void **state) {
    (void)state;
    enum { FIELDS = 8 };
    uint64_t hashes[FIELDS + 1];
    for (uint32_t field = 0; field <= FIELDS; field++) {
        struct sim *sim = sim_new(1);
        jostle_agent *agent = &sim->agents[sim_add_coasting(sim, 0, 0, 0)];
        agent->flags = JOSTLE_AGENT_FLYING;
        agent->position[2] = 5;
        if (field < 3) agent->position[field] += 1e-12;
        if (field >= 3 && field < 6) agent->velocity[field - 3] = 1e-30f;
        if (field == 6) agent->carry = 0x8000;
        if (field == 7) agent->id = 2;
        sim_solve(sim);
        hashes[field] = sim->report.hash;
        for (uint32_t earlier = 0; earlier < field; earlier++)
            assert_int_not_equal(hashes[earlier], hashes[field]);
        sim_free(sim);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_order_of_agents_changes_no_bit),
        cmocka_unit_test(threads_instruction_sets_and_capacity_change_no_bit),
        cmocka_unit_test(instruction_sets_agree_when_a_dense_crowd_rebuilds_its_pairs),
        cmocka_unit_test(the_callers_rounding_mode_changes_no_bit_and_is_kept),
        cmocka_unit_test(a_new_solver_can_resume_from_any_frame),
        cmocka_unit_test(the_solver_keeps_no_state_between_frames),
        cmocka_unit_test(the_hash_covers_every_field_of_an_agents_state),
    };
    return run_with_both_solvers(tests);
}
