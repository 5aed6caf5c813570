/* Tests contact events: their impulses, order, thresholds and truncation. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/physics/events/events.h"
#include "tests/support/physics/random_scene.h"

enum { EVENT_CAPACITY = 40000 };

static struct sim *with_events(struct sim *sim) {
    sim_reserve(sim, (struct record_counts){.obstacles = 4, .events = EVENT_CAPACITY});
    if (sim->profile_count == 0) sim->profile_count = 2;
    for (uint32_t i = 0; i < sim->profile_count; i++) sim->profiles[i].flags |= JOSTLE_PROFILE_EVENTS;
    return sim;
}

/* Two agents collide head-on during the first frame, with no floor or gravity. */
static struct sim *new_collision(float speed, float second_mass) {
    struct sim *sim = with_events(sim_new(2));
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR | JOSTLE_WORLD_NO_GRAVITY;
    sim_add_coasting(sim, 99.595, 7, speed);
    sim_add_coasting(sim, 100.405, 7, -speed);
    sim->agents[1].mass = second_mass;
    sim->agents[1].profile = 1;
    return sim;
}

static void impulses_add_up_to_the_momentum_exchanged(void **state) {
    (void)state;
    const float speeds[] = {1, 4, 40}, masses[] = {80, 800};
    for (uint32_t i = 0; i < 6; i++) {
        struct sim *sim = new_collision(speeds[i % 3], masses[i / 3]);
        double total = 0;
        for (uint32_t frame = 0; frame < 10; frame++) {
            sim_run(sim, 1);
            assert_real_in_range(sim->report.event_count, frame == 0, 1);
            if (sim->report.event_count) total += sim->events[0].impulse;
        }
        const double lost = 80 * (speeds[i % 3] - sim->agents[0].velocity[0]);
        assert_near(total, lost, 0.03 * lost);
        sim_free(sim);
    }
}

static void a_pair_has_one_event_from_the_lower_id_with_events_enabled(void **state) {
    (void)state;
    struct sim *sim = new_collision(2, 80);
    for (uint32_t source = 0; source < 2; source++) {
        sim_solve(sim);
        assert_int_equal(sim->report.event_count, 1);
        const jostle_event *event = &sim->events[0];
        assert_int_equal(event->id, 1 + source);
        assert_int_equal(event->other_id, 2 - source);
        assert_int_equal(event->other_kind, JOSTLE_KIND_AGENT);
        assert_near(event->normal[0], source ? 1 : -1, 1e-5);
        assert_near(event->point[0], 100, 0.02);
        assert_near(event->point[1], 7, 1e-4);
        assert_real_in_range(event->point[2], 0.39, 1.41);
        sim->profiles[source].flags = 0;
    }
    sim_solve(sim);
    assert_int_equal(sim->report.event_count, 0);
    sim_free(sim);
}

static void an_event_needs_to_exceed_only_one_enabled_threshold(void **state) {
    (void)state;
    struct sim *sim = new_collision(2, 80);
    sim_solve(sim);
    const float impulse = sim->events[0].impulse;
    for (uint32_t exceeded_mask = 0; exceeded_mask < 4; exceeded_mask++) {
        for (uint32_t i = 0; i < 2; i++)
            sim->profiles[i].event_impulse = exceeded_mask >> i & 1 ? 0.99f * impulse : impulse;
        sim_solve(sim);
        assert_int_equal(sim->report.event_count, exceeded_mask > 0);
    }
    sim->profiles[0].event_impulse = impulse;
    sim->profiles[1].flags = 0;
    sim_solve(sim);
    assert_int_equal(sim->report.event_count, 0);
    sim_free(sim);
}

static void the_floor_and_a_wall_report_the_momentum_they_absorb(void **state) {
    (void)state;
    for (uint32_t up = 1; up <= 2; up++) {
        struct sim *sim = with_events(sim_new(1));
        sim->setup.settings.up_axis = up == 1 ? JOSTLE_UP_Y : JOSTLE_UP_Z;
        sim_add_coasting(sim, 0.58, 0, 5);
        sim->obstacles[sim->obstacle_count++] = (jostle_obstacle){
            .position = {2, 0, 0}, .half_extents = {1, 5, 5}, .id = 9, .shape = JOSTLE_SHAPE_BOX};
        sim_solve(sim);
        assert_int_equal(sim->report.event_count, 2);
        const jostle_event *floor = &sim->events[0], *wall = &sim->events[1];
        assert_int_equal(floor->other_kind, JOSTLE_KIND_GEOMETRY);
        assert_int_equal(floor->other_id, 0);
        assert_near(floor->impulse, 80 * 9.81 / 60, 0.1);
        assert_near(floor->normal[up], 1, 1e-5);
        assert_near(floor->point[up], 0, 2e-3);
        assert_int_equal(wall->other_kind, JOSTLE_KIND_GEOMETRY);
        assert_int_equal(wall->other_id, 9);
        assert_near(wall->impulse, 400, 4);
        assert_near(wall->normal[0], -1, 1e-4);
        assert_near(wall->point[0], 1, 5e-3);
        sim_free(sim);
    }
}

static bool precedes(const jostle_event *a, const jostle_event *b) {
    if (a->id != b->id) return a->id < b->id;
    return a->other_kind != b->other_kind ? a->other_kind < b->other_kind : a->other_id < b->other_id;
}

static void every_pressed_pair_of_a_jam_is_reported_in_order(void **state) {
    (void)state;
    struct sim *sim = with_events(sim_new(5041));
    sim_add_square(sim, 5041, 0.85, 0, 0);
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR | JOSTLE_WORLD_NO_GRAVITY;
    for (uint32_t i = 0; i < sim->count; i++) {
        const uint32_t row = i / 71;
        sim->agents[i].position[0] = 0.79 * (i % 71) * (1 + 1e-6 * i);
        sim->agents[i].position[1] = 2.0 * row;
        sim->agents[i].id = mix64(i + 1);
    }
    sim_solve(sim);
    for (uint32_t i = 1; i < sim->report.event_count; i++)
        assert_true(precedes(&sim->events[i - 1], &sim->events[i]));

    /* Only adjacent agents in a row overlap. */
    for (const jostle_event *event = sim->events; event < sim->events + sim->report.event_count; event++) {
        uint32_t i = 0;
        while (i < sim->count && mix64(i + 1) != event->id) i++;
        const uint32_t other = event->normal[0] < 0 ? i + 1 : i - 1;
        assert_int_equal(event->other_id, mix64(other + 1));
        assert_in_range(event->id, 0, event->other_id - 1);
    }
    assert_int_equal(sim->report.event_count, 71 * 70);
    sim_free(sim);
}

static void events_are_identical_for_any_order_threads_and_isa(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 3; seed++) {
        struct sim *sim = with_events(random_scene(seed, 2500));
        sim->profiles[1].flags &= ~(uint32_t)JOSTLE_PROFILE_EVENTS;
        sim_solve(sim);
        assert_true(sim->report.event_count > 500);
        for (uint32_t i = 1; i < sim->report.event_count; i++)
            assert_true(precedes(&sim->events[i - 1], &sim->events[i]));
        for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
            if (!isa_available(isa)) continue;
            struct sim *other = sim_copy(sim);
            other->setup.isa = isa;
            other->thread_count = isa == ISA_SCALAR ? 3 : 0;
            for (uint32_t i = 0; i < sim->count; i++) {
                other->agents[i] = sim->agents[i * 7 % sim->count];
                other->handoffs[i] = sim->handoffs[i * 7 % sim->count];
            }
            sim_solve(other);
            assert_int_equal(other->report.event_count, sim->report.event_count);
            assert_true(memcmp(other->events, sim->events, sim->report.event_count * sizeof *sim->events) ==
                        0);
            sim_free(other);
        }
        sim_free(sim);
    }
}

static void truncation_keeps_the_first_events_and_events_change_nothing(void **state) {
    (void)state;
    struct sim *without_events = random_scene(8, 3000), *sim = with_events(random_scene(8, 3000));
    sim_solve(without_events);
    sim_solve(sim);
    assert_false(sim->report.events_truncated);
    const uint32_t count = sim->report.event_count, capacities[] = {0, 1, count / 2, count - 1, count};
    for (uint32_t i = 0; i < 5; i++) {
        struct sim *small = sim_copy(sim);
        small->setup.capacity.events = capacities[i];
        small->events[capacities[i]].id = 777;
        sim_solve(small);
        assert_int_equal(small->report.event_count, capacities[i]);
        assert_int_equal(small->report.events_truncated, capacities[i] < count);
        assert_true(memcmp(small->events, sim->events, capacities[i] * sizeof *sim->events) == 0);
        assert_int_equal(small->events[capacities[i]].id, 777);
        assert_true(memcmp(small->results, without_events->results, sim->count * sizeof *sim->results) == 0);
        sim_free(small);
    }
    sim_free(sim);
    sim_free(without_events);
}

static void a_pile_up_drops_the_same_events_with_and_without_simd(void **state) {
    (void)state;
    struct sim *sim = with_events(sim_new(1024));
    sim_add_square(sim, 1024, 0.2, 0, 0);
    struct sim *scalar = sim_copy(sim);
    scalar->setup.isa = ISA_SCALAR;
    sim_solve(sim);
    sim_solve(scalar);
    assert_true(sim->report.events_truncated);
    assert_real_in_range(sim->report.event_count, 1000, EVENT_CAPACITY - 1);
    assert_int_equal(scalar->report.event_count, sim->report.event_count);
    assert_true(memcmp(scalar->events, sim->events, sim->report.event_count * sizeof *sim->events) == 0);
    sim_free(sim);
    sim_free(scalar);
}

/* Agent i touches i / 6 others, twice each, in an order that depends on `width`. Agents are added in blocks
 * of `width`, as SIMD code of that width would add them. */
static void fill_accumulator(struct contact_accumulator *accumulator, uint32_t width) {
    enum { OTHERS = 89, LIMIT = 16, CHAIN_COUNT = TASK_SLOTS * LIMIT / SUMS_PER_CHAIN };
    static struct contact_sum sums[TASK_SLOTS * LIMIT];
    static uint32_t chains[CHAIN_COUNT];
    static struct sort_entry entries[TASK_SLOTS];
    *accumulator = (struct contact_accumulator){
        .agent_limit = LIMIT, .chain_count = CHAIN_COUNT, .sums = sums, .chains = chains, .entries = entries};
    for (uint32_t i = 0; i < TASK_SLOTS; i++) entries[i].id = i;
    for (uint32_t step = 0; step < 2 * TASK_SLOTS; step += width)
        for (uint32_t turn = 0; turn < OTHERS; turn++) {
            const uint32_t other = (turn * width + step) % OTHERS;
            for (uint32_t agent = step % TASK_SLOTS; agent < step % TASK_SLOTS + width; agent++)
                if (other < agent / 6)
                    accumulator_add(accumulator, agent,
                                    &(struct contact_impulse){.other = other, .impulse = 1});
        }
}

static void a_full_accumulator_keeps_each_agents_first_sums_complete(void **state) {
    (void)state;
    static struct contact_accumulator accumulator;
    uint32_t kept = 0;
    for (uint32_t agent = 0; agent < TASK_SLOTS; agent++) kept += agent / 6 < 16 ? agent / 6 : 16;
    for (uint32_t width = 1; width <= TASK_SLOTS; width *= 8) {
        fill_accumulator(&accumulator, width);
        assert_int_equal(accumulator.count, kept);
        assert_true(accumulator.has_dropped);
        for (uint32_t i = 0; i < kept; i++) {
            assert_in_range(accumulator.sums[i].total.other, 0, 15);
            assert_near(accumulator.sums[i].total.impulse, 2, 0);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(impulses_add_up_to_the_momentum_exchanged),
        cmocka_unit_test(a_pair_has_one_event_from_the_lower_id_with_events_enabled),
        cmocka_unit_test(an_event_needs_to_exceed_only_one_enabled_threshold),
        cmocka_unit_test(the_floor_and_a_wall_report_the_momentum_they_absorb),
        cmocka_unit_test(every_pressed_pair_of_a_jam_is_reported_in_order),
        cmocka_unit_test(events_are_identical_for_any_order_threads_and_isa),
        cmocka_unit_test(truncation_keeps_the_first_events_and_events_change_nothing),
        cmocka_unit_test(a_pile_up_drops_the_same_events_with_and_without_simd),
        cmocka_unit_test(a_full_accumulator_keeps_each_agents_first_sums_complete),
    };
    return run_with_both_solvers(tests);
}
