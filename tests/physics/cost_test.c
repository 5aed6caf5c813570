/* What a frame's cost does not depend on, shown by counting work. */
#include "tests/physics/sim.h"

enum { AGENTS = 10000 };

static double work_of(struct sim *sim) {
    sim_solve(sim);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_OVERCROWDED), 0);
    const double work = (double)sim_work(sim);
    sim_free(sim);
    return work;
}

static struct sim *clumps(uint32_t count, double dx, double dy) {
    struct sim *sim = sim_new(AGENTS + 1);
    for (uint32_t i = 0; i < count; i++)
        sim_add_square(sim, AGENTS / count, 0.79, i * dx - 1e6, 1e6 - i * dy);
    return sim;
}

static void cost_follows_agents_and_not_area(void **state) {
    (void)state;
    const double compact = work_of(clumps(1, 0, 0));
    assert_between(work_of(clumps(2, 2e6, 2e6)) / compact, 0, 1.3);
    assert_between(work_of(clumps(100, 20000, 16384)) / compact, 0, 1.3);
    assert_between(work_of(clumps(100, 1024, 0)) / compact, 0, 1.3);
    assert_between(work_of(clumps(100, 0, 8)) / compact, 0, 1.3);
    assert_between(work_of(clumps(AGENTS, 200, 200)) / compact, 0, 1);
}

static void one_fast_agent_does_not_widen_everyones_search(void **state) {
    (void)state;
    struct sim *sim = clumps(1, 0, 0);
    sim_add_coasting(sim, -1e6 - 40.5, 1e6, 100);
    struct sim *probe = sim_copy(sim);
    sim_solve(probe);
    assert_true(probe->report.regather_count > 0);
    sim_free(probe);
    assert_between(work_of(sim) / work_of(clumps(1, 0, 0)), 1, 1.2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cost_follows_agents_and_not_area),
        cmocka_unit_test(one_fast_agent_does_not_widen_everyones_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
