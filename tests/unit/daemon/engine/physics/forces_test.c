/* Checks reported pressures and event impulses against the forces that static equilibrium requires. */
#include <math.h>

#include "tests/support/physics/test_geometry.h"

enum { EVENT_CAPACITY = 4000 };

static struct sim *new_sim_with_events(uint32_t max_agents) {
    struct sim *sim = sim_new(max_agents);
    sim_reserve(sim, (struct record_counts){.obstacles = 1, .events = EVENT_CAPACITY});
    sim->profile_count = 1;
    sim->profiles[0].flags = JOSTLE_PROFILE_EVENTS;
    return sim;
}

struct queue {
    uint32_t length;
    float every_third_mass;
    bool at_wall; /* the front agent rests against a wall; otherwise it is kinematic */
};

/* Every agent steers forward at 10 m/s², so the force between two neighbours is 10 m/s² times the mass behind
 * them. */
static void check_queue(struct queue queue) {
    struct sim *sim = new_sim_with_events(queue.length + 1);
    sim_use_avbd(sim);
    sim->agents[sim_add_coasting(sim, 0, 0, 0)].flags = queue.at_wall ? 0 : JOSTLE_AGENT_KINEMATIC;
    if (queue.at_wall) add_block_obstacle(sim, -2, -1, 0, -0.4, 1, 3);
    for (uint32_t i = 1; i <= queue.length; i++) {
        sim->handoffs[sim_add(sim, 0.81 * i, 0, 0)].desired_velocity[0] = -3;
        if (i % 3 == 0) sim->agents[i].mass = queue.every_third_mass;
    }
    sim_run(sim, queue.length <= 20 ? 240 : 600);

    double loads[102] = {0}; /* the force between each agent and the one ahead of it */
    for (uint32_t i = queue.length; i > 0; i--) loads[i] = loads[i + 1] + 10.0 * sim->agents[i].mass;
    for (uint32_t i = 0; i <= queue.length; i++)
        assert_near(sim->results[i].pressure / (loads[i] + loads[i + 1]), 1, 0.05);
    uint32_t pair_count = 0;
    for (const jostle_event *event = sim->events; event < sim->events + sim->report.event_count; event++) {
        if (event->other_kind != JOSTLE_KIND_AGENT) continue;
        assert_near(event->impulse / sim->dt / loads[event->id], 1, 0.05);
        pair_count++;
    }
    assert_int_equal(pair_count, queue.length);
    sim_free_with_level(sim);
}

static void avbd_reports_the_true_load_along_any_queue(void **state) {
    (void)state;
    const uint32_t lengths[] = {2, 5, 20, 50, 100};
    const float masses[] = {80, 8, 800};
    for (uint32_t i = 0; i < scaled_count(30); i++)
        check_queue((struct queue){lengths[i / 6], masses[i / 2 % 3], i % 2 == 1});
}

static void avbd_stops_heavy_agents_on_light_ones_that_cannot_yield(void **state) {
    (void)state;
    check_queue((struct queue){3, 8000, true});
    check_queue((struct queue){9, 8000, false});
}

/* By the virial theorem, in equilibrium sum(contact force * distance between the pair) equals sum(steering
 * force * distance from the common target). */
static void check_jam(float every_tenth_mass) {
    struct sim *sim = new_sim_with_events(300);
    sim_add_square(sim, 300, 0.9, 0, 0);
    for (uint32_t i = 0; i < sim->count; i += 10) sim->agents[i].mass = every_tenth_mass;
    for (uint32_t frame = 0; frame < 900; frame++) {
        sim_seek(sim, 0, 0, 0);
        sim_run(sim, 1);
    }
    double steering = 0, by_pressure = 0, by_events = 0;
    for (uint32_t i = 0; i < sim->count; i++) {
        const jostle_agent *agent = &sim->agents[i];
        steering += 10 * agent->mass * hypot(agent->position[0], agent->position[1]);
        by_pressure += sim->results[i].pressure * agent->radius;
    }
    for (const jostle_event *event = sim->events; event < sim->events + sim->report.event_count; event++)
        if (event->other_kind == JOSTLE_KIND_AGENT)
            by_events += event->impulse / sim->dt *
                         sim_distance(sim, (uint32_t)event->id - 1, (uint32_t)event->other_id - 1);
    assert_near(by_pressure / steering, 1, 0.05);
    assert_near(by_events / steering, 1, 0.05);
    sim_free(sim);
}

static void the_forces_in_a_jam_balance_its_steering(void **state) {
    (void)state;
    check_jam(80);
    if (!IS_SANITIZED) check_jam(8000);
}

int main(void) {
    const struct CMUnitTest avbd_tests[] = {
        cmocka_unit_test(avbd_reports_the_true_load_along_any_queue),
        cmocka_unit_test(avbd_stops_heavy_agents_on_light_ones_that_cannot_yield),
    };
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_forces_in_a_jam_balance_its_steering)};
    return cmocka_run_group_tests(avbd_tests, NULL, NULL) + run_with_both_solvers(tests);
}
