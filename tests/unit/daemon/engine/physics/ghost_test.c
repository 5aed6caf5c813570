/* Ghosts, which block other agents and are returned unchanged. */
#include <math.h>
#include <string.h>

#include "tests/support/physics/random_scene.h"

static uint32_t add_ghost(struct sim *sim, uint64_t id, double x, double y) {
    const uint32_t index = sim_add_coasting(sim, x, y, 2);
    sim->agents[index].id = id;
    sim->agents[index].flags = JOSTLE_AGENT_GHOST;
    sim->handoffs[index].impulse[0] = NAN; /* a ghost's handoff is not read */
    return index;
}

static void assert_as_given(const struct sim *sim, uint32_t index, uint32_t flags) {
    jostle_result wanted = {.flags = flags, .velocity = {2, 0, 0}};
    memcpy(wanted.position, sim->agents[index].position, sizeof wanted.position);
    assert_true(same_result(&sim->results[index], &wanted));
}

static void a_ghost_stops_others_and_is_returned_unchanged(void **state) {
    (void)state;
    struct sim *sim = sim_new(2);
    const uint32_t walker = sim_add(sim, -2, 0, 0), ghost = add_ghost(sim, 77, 0, 0);
    sim->handoffs[walker].desired_velocity[0] = 3;
    for (int frame = 0; frame < 90; frame++) {
        sim_run(sim, 1);
        assert_as_given(sim, ghost, 0);
    }
    assert_near(sim->agents[ghost].position[0], 0, 0);
    assert_near(sim->agents[walker].position[0], -0.8, 0.02);
    sim_free(sim);
}

static void ghosts_of_agents_that_are_there_leave_no_mark(void **state) {
    (void)state;
    enum { REAL = 600 };
    struct sim *sim = sim_new(3 * REAL), *plain = sim_new(REAL);
    for (uint32_t i = 0; i < REAL; i++) add_ghost(sim, REAL + 1 + i, i * 0.01, 0);
    sim_add_square(sim, REAL, 0.7, 0, 0);
    for (uint32_t i = 0; i < REAL; i++) add_ghost(sim, REAL + 1 + i, 0, i * 0.01);
    sim->agents[0].radius = -1;
    sim_add_square(plain, REAL, 0.7, 0, 0);
    memcpy(plain->agents, sim->agents + REAL, REAL * sizeof *sim->agents);
    sim_solve(sim);
    sim_solve(plain);

    assert_int_equal(sim->report.hash, plain->report.hash);
    assert_int_equal(sim->report.rejected_count, 1);
    for (uint32_t i = 0; i < REAL; i++) {
        assert_as_given(sim, i, i == 0 ? JOSTLE_RESULT_REJECTED : 0);
        assert_true(same_result(&sim->results[REAL + i], &plain->results[i]));
        assert_as_given(sim, 2 * REAL + i, 0);
    }
    sim_free(sim);
    sim_free(plain);
}

static void of_several_ghosts_with_one_id_the_same_one_counts_in_any_order(void **state) {
    (void)state;
    static const double places[3][2] = {{0.7, 0}, {-0.7, 0}, {0, 0.7}};
    uint64_t first_hash = 0;
    for (uint32_t order = 0; order < 6; order++) {
        struct sim *sim = sim_new(4);
        sim_add(sim, 0, 0, 0);
        for (uint32_t i = 0; i < 3; i++) {
            const double *place = places[(order + (order < 3 ? i : 3 - i)) % 3];
            add_ghost(sim, 9, place[0], place[1]);
        }
        sim_solve(sim);
        if (order == 0) first_hash = sim->report.hash;
        assert_int_equal(sim->report.hash, first_hash);
        assert_int_equal(sim->report.rejected_count, 0);
        assert_int_equal(sim->results[0].contacts, 1);
        sim_free(sim);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ghost_stops_others_and_is_returned_unchanged),
        cmocka_unit_test(ghosts_of_agents_that_are_there_leave_no_mark),
        cmocka_unit_test(of_several_ghosts_with_one_id_the_same_one_counts_in_any_order),
    };
    return run_with_both_solvers(tests);
}
