/* Tests ghosts (JOSTLE_AGENT_GHOST), which block other agents but are themselves returned unchanged. */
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

static void assert_ghost_unchanged(const struct sim *sim, uint32_t index, uint32_t flags) {
    jostle_result expected = {.flags = flags, .velocity = {2, 0, 0}};
    memcpy(expected.position, sim->agents[index].position, sizeof expected.position);
    assert_true(same_result(&sim->results[index], &expected));
}

static void a_ghost_stops_others_and_is_returned_unchanged(void **state) {
    (void)state;
    struct sim *sim = sim_new(2);
    const uint32_t walker = sim_add(sim, -2, 0, 0), ghost = add_ghost(sim, 77, 0, 0);
    sim->handoffs[walker].desired_velocity[0] = 3;
    for (int frame = 0; frame < 90; frame++) {
        sim_run(sim, 1);
        assert_ghost_unchanged(sim, ghost, 0);
    }
    assert_near(sim->agents[ghost].position[0], 0, 0);
    assert_near(sim->agents[walker].position[0], -0.8, 0.02);
    sim_free(sim);
}

static void a_ghost_is_ignored_when_a_real_agent_has_its_id(void **state) {
    (void)state;
    enum { REAL = 600 };
    struct sim *sim = sim_new(3 * REAL), *without_ghosts = sim_new(REAL);
    for (uint32_t i = 0; i < REAL; i++) add_ghost(sim, REAL + 1 + i, i * 0.01, 0);
    sim_add_square(sim, REAL, 0.7, 0, 0);
    for (uint32_t i = 0; i < REAL; i++) add_ghost(sim, REAL + 1 + i, 0, i * 0.01);
    sim->agents[0].radius = -1;
    sim_add_square(without_ghosts, REAL, 0.7, 0, 0);
    memcpy(without_ghosts->agents, sim->agents + REAL, REAL * sizeof *sim->agents);
    sim_solve(sim);
    sim_solve(without_ghosts);

    assert_int_equal(sim->report.hash, without_ghosts->report.hash);
    assert_int_equal(sim->report.rejected_count, 1);
    for (uint32_t i = 0; i < REAL; i++) {
        assert_ghost_unchanged(sim, i, i == 0 ? JOSTLE_RESULT_REJECTED : 0);
        assert_true(same_result(&sim->results[REAL + i], &without_ghosts->results[i]));
        assert_ghost_unchanged(sim, 2 * REAL + i, 0);
    }
    sim_free(sim);
    sim_free(without_ghosts);
}

static void the_same_duplicate_ghost_is_kept_in_any_order(void **state) {
    (void)state;
    static const double positions[3][2] = {{0.7, 0}, {-0.7, 0}, {0, 0.7}};
    uint64_t first_hash = 0;
    for (uint32_t order = 0; order < 6; order++) {
        struct sim *sim = sim_new(4);
        sim_add(sim, 0, 0, 0);
        for (uint32_t i = 0; i < 3; i++) {
            const double *position = positions[(order + (order < 3 ? i : 3 - i)) % 3];
            add_ghost(sim, 9, position[0], position[1]);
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
        cmocka_unit_test(a_ghost_is_ignored_when_a_real_agent_has_its_id),
        cmocka_unit_test(the_same_duplicate_ghost_is_kept_in_any_order),
    };
    return run_with_both_solvers(tests);
}
