/* Tests that no task runs for long when a whole crowd falls into one band, which is the range of sort keys
 * that one task handles. The task must yield after a bounded slice of work, and its pass is then repeated. */
#include "daemon/engine/physics/crowd.h"
#include "shm/base/integer_hash.h"
#include "tests/support/physics/sim.h"

/* Runs and counts the passes of the register phase, which validates and sorts the agents, then abandons the
 * frame. */
static uint32_t count_register_passes(struct sim *sim) {
    const struct frame frame = {.dt = sim->dt,
                                .counts.agents = sim->count,
                                .agents = sim->agents,
                                .handoffs = sim->handoffs,
                                .results = sim->results};
    struct error error;
    assert_true(solver_begin(sim->solver, &frame, &error));
    uint32_t passes = 0;
    for (uint32_t count;
         (count = solver_next_pass(sim->solver)) > 0 && solver_phase(sim->solver) == PHASE_REGISTER; passes++)
        for (uint32_t task = 0; task < count; task++) solver_run_task(sim->solver, task);
    return passes;
}

static struct sim *empty_sim(uint32_t max_agents) {
    struct sim *sim = sim_new(max_agents);
    sim->setup.settings.substeps = 1;
    sim_solve(sim);
    return sim;
}

static void shuffle(struct sim *sim) {
    uint64_t seed = 1;
    for (uint32_t i = sim->count - 1; i > 0; i--) {
        const uint32_t other = random_below(&seed, i + 1);
        const jostle_agent agent = sim->agents[i];
        sim->agents[i] = sim->agents[other];
        sim->agents[other] = agent;
    }
}

static void pile_ups_are_sorted_in_slices_that_change_no_bit(void **state) {
    (void)state;
    enum { AGENTS = BAND_YIELD_WORK + 2 * MAX_CHUNK_AGENTS };
    struct sim *sim = empty_sim(AGENTS);
    for (uint32_t i = 0; i < AGENTS; i++) sim_add(sim, i % 256, i >> 8, 0);
    const uint32_t passes_when_spread = count_register_passes(sim);

    /* Put all agents in two grid buckets of one band. Overcrowded agents sample their neighbours by order
     * within the bucket, so a sorting error changes the hash. */
    sim->count = 0;
    for (uint32_t i = 0; i < AGENTS; i++)
        sim_add(sim, (i % 4 == 0) * 5.0 + (double)(mix64(i) % 100) * 1e-3, 0, 0);
    assert_true(count_register_passes(sim) > passes_when_spread + 20);
    sim_solve(sim);
    const uint64_t hash = sim->report.hash;

    shuffle(sim);
    assert_true(count_register_passes(sim) > passes_when_spread + 20);
    sim_solve(sim);
    assert_int_equal(sim->report.hash, hash);
    sim_free(sim);
}

static void duplicate_ids_are_checked_in_slices_that_miss_no_agent(void **state) {
    (void)state;
    enum { AGENTS = 2 * BAND_YIELD_WORK + 1 }; /* the last slice holds one agent */
    struct sim *sim = empty_sim(AGENTS);
    for (uint32_t i = 0; i < AGENTS; i++) sim->agents[sim_add(sim, i, 0, 0)].id = 7;
    sim->count = 2;
    const uint32_t passes_for_two = count_register_passes(sim);
    sim->count = AGENTS;
    assert_int_equal(count_register_passes(sim), passes_for_two + 2);
    sim_solve(sim);
    assert_int_equal(sim->report.rejected_count, AGENTS);
    sim_free(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pile_ups_are_sorted_in_slices_that_change_no_bit),
        cmocka_unit_test(duplicate_ids_are_checked_in_slices_that_miss_no_agent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
