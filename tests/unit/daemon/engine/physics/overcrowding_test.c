/* Tests overcrowding, where agents have more neighbours than the solver keeps: what it costs, and which pairs
 * are kept. */
#include <math.h>

#include "client/ctl/bench/scene.h"
#include "tests/support/physics/sim.h"

enum { PILE_AGENTS = 20000, SMALL_PILE_AGENTS = 1500, DISTANT_AGENTS = 3000 };

static double typical_frame_cost(void) {
    struct sim *sim = sim_new(PILE_AGENTS);
    sim->count = PILE_AGENTS;
    scene_place(SCENE_SWARM, sim->agents, sim->count);
    for (uint32_t frame = 0; frame < 120; frame++) {
        scene_steer(SCENE_SWARM, sim->agents, sim->handoffs, sim->count);
        sim_run(sim, 1);
    }
    const double cost = (double)sim_cost(sim);
    sim_free(sim);
    return cost;
}

/* Scales all positions away from the origin. This stands in for the many frames that the pile would need to
 * spread. */
static void spread(struct sim *sim, double factor) {
    for (uint32_t i = 0; i < sim->count; i++)
        for (uint32_t axis = 0; axis < 2; axis++) sim->agents[i].position[axis] *= factor;
}

static void a_pile_costs_under_twenty_typical_frames_at_every_density(void **state) {
    (void)state;
    /* This is slow under a sanitizer, and the smaller piles cover the same code. */
    skip_unless(!IS_SANITIZED, "no-sanitizer");
    const double typical = typical_frame_cost();
    struct sim *sim = sim_new(PILE_AGENTS);
    for (uint32_t i = 0; i < PILE_AGENTS; i++) sim_add(sim, 0, 0, 0);
    uint32_t frames = 0;
    do {
        sim_run(sim, 1);
        assert_real_in_range((double)sim_cost(sim) / typical, 1, 20);
        spread(sim, 1.1);
        assert_real_in_range(++frames, 1, 100);
    } while (sim_count_flagged(sim, JOSTLE_RESULT_OVERCROWDED) > 0);
    assert_real_in_range(frames, 20, 100);
    sim_free(sim);
}

enum pile_kind {
    PILE_ON_ONE_SPOT,
    PILE_SPARSE,
    PILE_OF_ALL_SIZES,
    PILE_WITH_FAST_AGENTS,
    PILE_OF_LAYERS,
    PILE_KIND_COUNT
};

static struct sim *pile_of_kind(enum pile_kind kind, uint64_t seed) {
    struct sim *sim = sim_new(SMALL_PILE_AGENTS + DISTANT_AGENTS);
    sim->profile_count = 3;
    sim->profiles[1].mask = 0;
    sim->profiles[2].ally_softness = 1;
    const float half_width = kind == PILE_ON_ONE_SPOT ? 0 : kind == PILE_SPARSE ? 3 : 1.5f;
    for (uint32_t i = 0; i < SMALL_PILE_AGENTS; i++) {
        const float x = random_between(&seed, -half_width, half_width);
        jostle_agent *agent =
            &sim->agents[sim_add(sim, x, random_between(&seed, -half_width, half_width), 0)];
        if (kind == PILE_OF_ALL_SIZES) agent->radius = i % 300 == 0 ? 3 : random_between(&seed, 0.1f, 1);
        if (kind == PILE_WITH_FAST_AGENTS && i % 100 == 0) agent->velocity[i / 100 % 2] = 80;
        if (kind != PILE_OF_LAYERS) continue;
        agent->profile = (uint16_t)random_below(&seed, 3);
        agent->team = (uint16_t)random_below(&seed, 3);
    }
    return sim;
}

/* Adds a crowd that does not touch the pile. It may be near or far, and may be overcrowded itself. */
static void add_distant_agents(struct sim *sim, uint64_t *seed) {
    const float radii[] = {0.02f, 0.1f, 0.4f, 0.9f, 2, 20}, radius = radii[random_below(seed, 6)];
    const uint32_t first = sim->count,
                   count = random_below(seed, 2) ? DISTANT_AGENTS / 2 : 1 + random_below(seed, 40);
    const double spacing = radius * (random_below(seed, 4) ? 2.1 : 0.2),
                 away = (random_below(seed, 2) ? 30 : 9000) + 25 * (radius + spacing);
    sim_add_square(sim, count, spacing, random_below(seed, 2) ? away : -away, random_between(seed, -50, 50));
    for (uint32_t i = first; i < sim->count; i++) sim->agents[i].radius = radius;
    sim->agents[first].velocity[1] = 90;
}

static void distant_agents_change_no_bit_of_a_pile(void **state) {
    (void)state;
    uint64_t seed = 1;
    uint32_t regather_count = 0;
    for (enum pile_kind kind = 0; kind < PILE_KIND_COUNT; kind++) {
        struct sim *alone = pile_of_kind(kind, kind);
        for (uint32_t frame = 0; frame < scaled_count(8); frame++) {
            struct sim *with_distant = sim_copy(alone);
            for (uint32_t i = 0; i <= frame % 2; i++) add_distant_agents(with_distant, &seed);
            sim_solve(with_distant);
            sim_run(alone, 1);
            regather_count += alone->report.regather_count;
            assert_real_in_range(sim_count_flagged(alone, JOSTLE_RESULT_OVERCROWDED), 500, SMALL_PILE_AGENTS);
            for (uint32_t i = 0; i < alone->count; i++)
                if (!same_result(&alone->results[i], &with_distant->results[i]))
                    fail_msg("pile %d, frame %u, agent %u", kind, frame, i);
            sim_free(with_distant);
        }
        sim_free(alone);
    }
    assert_real_in_range(regather_count, 1, INFINITY);
}

/* The first agent has 150 others within its search radius, but touches only the nearest ten. It must keep
 * those ten, whatever their ids. */
static void an_overcrowded_agent_keeps_its_nearest_neighbours(void **state) {
    (void)state;
    for (uint32_t near = 0; near < 15; near++) {
        struct sim *sim = sim_new(151);
        sim->setup.settings.substeps = 1;
        sim_add(sim, 0, 0, 0);
        for (uint32_t i = 0; i < 150; i++) {
            const double distance = i % 15 == near ? 0.7 : 0.9;
            sim_add(sim, distance * cos(i), distance * sin(i), 0);
        }
        sim_solve(sim);
        assert_int_equal(sim->results[0].flags & JOSTLE_RESULT_OVERCROWDED, JOSTLE_RESULT_OVERCROWDED);
        assert_int_equal(sim->results[0].contacts, 10);
        sim_free(sim);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pile_costs_under_twenty_typical_frames_at_every_density),
        cmocka_unit_test(distant_agents_change_no_bit_of_a_pile),
        cmocka_unit_test(an_overcrowded_agent_keeps_its_nearest_neighbours),
    };
    return run_with_both_solvers(tests);
}
