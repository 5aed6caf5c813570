/* Tests that the optimised solver (grid, pair lists, SIMD and fast paths) matches the brute-force reference
 * solver bit for bit, on every instruction set. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/physics/oracle.h"
#include "tests/support/physics/random_scene.h"

struct totals {
    uint32_t compared, overcrowded, regathered;
};

static void report_difference(const struct sim *sim, uint64_t seed, uint32_t index,
                              const jostle_result *expected) {
    const jostle_result *sides[2] = {&sim->results[index], expected};
    for (uint32_t i = 0; i < 2; i++) {
        const jostle_result *side = sides[i];
        print_error("%s: at %.17g %.17g %.17g, moving %.9g %.9g %.9g, pressure %.9g, flags %x, %u contacts, "
                    "carry %x\n",
                    i ? "oracle" : isa_name(sim->setup.isa), side->position[0], side->position[1],
                    side->position[2], side->velocity[0], side->velocity[1], side->velocity[2],
                    side->pressure, side->flags, side->contacts, side->carry);
    }
    fail_msg("seed %llu, agent %u", (unsigned long long)seed, index);
}

static void compare_frame(const struct sim *sim, uint64_t seed, struct totals *totals) {
    jostle_result *expected = test_calloc(sim->count, sizeof *expected);
    const uint64_t hash = oracle_solve(sim, expected);
    for (enum isa isa = ISA_SCALAR; isa < ISA_COUNT; isa++) {
        if (!isa_available(isa)) continue;
        struct sim *optimised = sim_copy(sim);
        optimised->setup.isa = isa;
        sim_solve(optimised);
        if (sim_count_flagged(optimised, JOSTLE_RESULT_OVERCROWDED) > 0) {
            totals->overcrowded++;
        } else {
            for (uint32_t i = 0; i < sim->count; i++)
                if (!same_result(&optimised->results[i], &expected[i]))
                    report_difference(optimised, seed, i, &expected[i]);
            assert_int_equal(optimised->report.hash, hash);
            totals->compared++;
            totals->regathered += optimised->report.regather_count > 0;
        }
        sim_free(optimised);
    }
    test_free(expected);
}

static void compare_scenes(uint64_t first_seed, uint32_t scene_count, uint32_t min_agents,
                           uint32_t max_agents) {
    struct totals totals = {0};
    for (uint64_t seed = first_seed; seed < first_seed + scene_count; seed++) {
        uint64_t state = seed;
        struct sim *sim = random_scene(seed, min_agents + random_below(&state, max_agents - min_agents));
        for (uint32_t sample = 0; sample < 3; sample++) {
            compare_frame(sim, seed, &totals);
            sim_run(sim, 1 + 20 * sample);
        }
        sim_free(sim);
    }
    /* Overcrowded frames cannot be compared, so they must be a small minority. Enough frames must also
     * rebuild their pair lists between substeps to cover that path. */
    assert_true(totals.compared > 4 * totals.overcrowded);
    assert_true(totals.regathered > totals.compared / 10);
}

static void small_scenes_match_the_oracle(void **state) {
    (void)state;
    compare_scenes(1, IS_SANITIZED ? 25 : 100, 1, 200);
}

static void scenes_of_several_tasks_match_the_oracle(void **state) {
    (void)state;
    compare_scenes(1000, IS_SANITIZED ? 2 : 5, 700, 1300);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_scenes_match_the_oracle),
        cmocka_unit_test(scenes_of_several_tasks_match_the_oracle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
