/* Compares what the viewer derives from a recording with what the engine did: impulses, desired velocities
 * and routes. */
#include "client/ctl/view/derived/frame_orders.h"
#include "client/ctl/view/derived/impulses.h"
#include "client/ctl/view/derived/routes.h"
#include "tests/support/physics/sim.h"
#include "tests/system/recording/support.h"
#include "tests/system/view/page_reader.h"

/* ---- Impulses */

enum { AGENT_COUNT = 400, BLAST_COUNT = 24, PUSH_COUNT = 100, MAX_HITS_READ = 1 << 14 };

/* The agents fly and collide with nothing, so only impulses change their velocities. */
static void add_floating_agents(struct sim *sim, uint64_t *seed, float metre) {
    static const uint16_t flags[8] = {JOSTLE_AGENT_KINEMATIC, JOSTLE_AGENT_DISABLED, JOSTLE_AGENT_GHOST,
                                      JOSTLE_AGENT_HOLDS};
    sim->profile_count = 3;
    for (uint32_t i = 0; i < sim->profile_count; i++) {
        sim->profiles[i] = jostle_default_profile(metre);
        sim->profiles[i].layer = 2 * i;
        sim->profiles[i].mask = 0;
    }
    for (uint32_t i = 0; i < AGENT_COUNT; i++) {
        jostle_agent *agent = &sim->agents[sim_add(sim, 0, 0, 0)];
        for (int axis = 0; axis < 3; axis++) agent->position[axis] = random_between(seed, 10, 30) * metre;
        agent->radius = random_between(seed, 0.2f, 2) * metre;
        agent->height = random_between(seed, 0, 6) * metre;
        agent->mass = random_between(seed, 50, 200);
        agent->team = (uint16_t)random_below(seed, 3);
        agent->profile = (uint16_t)random_below(seed, 3);
        agent->flags = JOSTLE_AGENT_FLYING | flags[random_below(seed, COUNT_OF(flags))];
        sim->handoffs[i] = (jostle_handoff){0};
        if (i % 5 == 0) sim->handoffs[i].impulse[i % 3] = 100 * metre;
    }
}

static void add_pushes_and_blasts(struct sim *sim, uint64_t *seed, float metre) {
    for (; sim->push_count < PUSH_COUNT; sim->push_count++) {
        jostle_push *push = &sim->pushes[sim->push_count];
        *push = (jostle_push){.id = sim->agents[random_below(seed, AGENT_COUNT)].id};
        for (int axis = 0; axis < 3; axis++) push->impulse[axis] = random_between(seed, -200, 200) * metre;
    }
    for (; sim->blast_count < BLAST_COUNT; sim->blast_count++) {
        const jostle_agent *near = &sim->agents[random_below(seed, AGENT_COUNT)];
        const uint32_t flags = random_below(seed, 4) | (sim->blast_count % 2 ? JOSTLE_BLAST_SHIELDED : 0);
        const float strength = (flags & JOSTLE_BLAST_IGNORE_MASS ? 2.0f : 200.0f) * metre;
        jostle_blast *blast = &sim->blasts[sim->blast_count];
        *blast = (jostle_blast){.radius = random_between(seed, 1, 12) * metre, .flags = flags};
        blast->impulse = random_between(seed, -strength, strength);
        blast->lift = random_between(seed, 0, strength);
        blast->filter.ignore_id = sim->blast_count % 3 == 0 ? near->id : 0;
        blast->filter.mask = random_below(seed, 8);
        blast->filter.team = (uint16_t)random_below(seed, 3);
        blast->filter.team_rule = (uint16_t)(sim->blast_count / 2 % (JOSTLE_TEAM_HOSTILE + 1));
        blast->geometry_mask = random_below(seed, 4);
        /* It is at the centre of an agent's lower sphere, where only the id can decide the direction. */
        memcpy(blast->position, near->position, sizeof blast->position);
        blast->position[map_axes_of(&sim->setup.settings).up] += near->radius;
    }
}

/* The walls are in different layers, and the last is a sensor, which shields nobody. */
static void add_walls_and_hostilities(struct sim *sim, float metre) {
    for (; sim->obstacle_count < 3; sim->obstacle_count++) {
        const uint32_t axis = sim->obstacle_count;
        jostle_obstacle *wall = &sim->obstacles[axis];
        *wall = (jostle_obstacle){.position = {20.0 * metre, 20.0 * metre, 20.0 * metre},
                                  .half_extents = {15 * metre, 15 * metre, 15 * metre},
                                  .shape = JOSTLE_SHAPE_BOX,
                                  .layer = 1 + axis,
                                  .id = 1 + axis,
                                  .flags = axis == 2 ? JOSTLE_OBSTACLE_SENSOR : 0};
        wall->half_extents[axis] = 0.1f * metre;
    }
    sim->hostilities[0] = (jostle_hostility){.team = 0, .other_team = 1};
    sim->hostilities[1] = (jostle_hostility){.team = 1, .other_team = 2, .flags = JOSTLE_HOSTILITY_ONE_WAY};
    sim->hostility_count = 2;
}

static void assert_impulses_explain_velocities(const struct sim *sim) {
    const struct recording_frame frame = {.head = {.dt = sim->dt,
                                                   .profile_count = sim->profile_count,
                                                   .obstacle_count = sim->obstacle_count,
                                                   .hostility_count = sim->hostility_count,
                                                   .push_count = sim->push_count,
                                                   .blast_count = sim->blast_count,
                                                   .agent_count = sim->count},
                                          .profiles = sim->profiles,
                                          .obstacles = sim->obstacles,
                                          .hostilities = sim->hostilities,
                                          .pushes = sim->pushes,
                                          .blasts = sim->blasts,
                                          .agents = sim->agents,
                                          .handoffs = sim->handoffs,
                                          .results = sim->results};
    struct frame_geometry geometry;
    assert_true(frame_geometry_init(&geometry, &sim->setup.settings, NULL, sim->obstacle_count));
    struct impulse_log log = impulse_log_begin(&geometry, 1 << 24);
    struct section section = {0};
    assert_true(impulse_log_add_frame(&log, &frame, 0) && impulse_log_pack(&log, &section));
    static int32_t ids[MAX_HITS_READ], bits[MAX_HITS_READ];
    const uint32_t count = read_packed_column(&section, "idLow", ids, MAX_HITS_READ);
    assert_true(count > 2 * PUSH_COUNT);
    const int world_axes[] = {0, log.axes.y, log.axes.up};
    for (int k = 0; k < 3; k++) {
        (void)read_packed_column(&section, LIST("impulseX", "impulseY", "impulseUp")[k], bits, MAX_HITS_READ);
        for (uint32_t i = 0; i < sim->count; i++) {
            double sum = 0;
            for (uint32_t hit = 0; hit < count; hit++) {
                float impulse;
                memcpy(&impulse, &bits[hit], sizeof impulse);
                if ((uint32_t)ids[hit] == (uint32_t)sim->agents[i].id) sum += impulse;
            }
            assert_near(sum / sim->agents[i].mass, metres(&log.axes, sim->results[i].velocity[world_axes[k]]),
                        0.002);
        }
    }
    section_free(&section);
    impulse_log_free(&log);
    frame_geometry_free(&geometry);
}

static void the_listed_impulses_add_up_to_the_engines_change_of_velocity(void **state) {
    (void)state;
    for (uint64_t run = 0; run < 8; run++) {
        const float metre = run % 2 ? 100.0f : 1.0f;
        uint64_t seed = run;
        struct sim *sim = sim_new(AGENT_COUNT);
        sim->setup.settings.units_per_metre = metre;
        sim->setup.settings.up_axis = run % 2 ? JOSTLE_UP_Y : JOSTLE_UP_Z;
        sim_reserve(sim, (struct record_counts){
                             .pushes = PUSH_COUNT, .blasts = BLAST_COUNT, .obstacles = 3, .hostilities = 2});
        add_floating_agents(sim, &seed, metre);
        add_pushes_and_blasts(sim, &seed, metre);
        if (run >= 2) add_walls_and_hostilities(sim, metre);
        sim_solve(sim);
        assert_int_equal(sim->report.rejected_count, 0);
        assert_impulses_explain_velocities(sim);
        sim_free(sim);
    }
}

/* ---- Orders */

static struct recording *record_scene(const char *scene) {
    save_bytes("a.yaml", scene, strlen(scene));
    (void)ctl(0, "run", "a.yaml", "--private", "--record", "a.jrec");
    return must_open("a.jrec");
}

/* On level ground, an agent's velocity moves straight toward the desired one at its acceleration. One walker
 * goes round the corner of a catwalk, and one round a wall to the foot of a pillar. */
static void the_desired_velocity_is_the_one_that_the_engine_steered_toward(void **state) {
    (void)state;
    struct recording *recording = record_scene(
        "duration: 14 s\nframe_rate: 30\ngroups:\n"
        "  a: {count: 1, position: [-9, 0], goal: [0, 9], speed: 4, avoidance: no}\n"
        "  b: {count: 1, position: [30, -8], goal: [30, 8], speed: 4, avoidance: no}\n"
        "obstacles:\n"
        "  west: {position: [-4.5, 0], size: [11, 2, 3]}\n  north: {position: [0, 4.5], size: [2, 11, 3]}\n"
        "  wall: {position: [30, 0], size: [6, 1, 3]}\n"
        "  pillar: {shape: cylinder, position: [30, 8], radius: 1, height: 9}\n");
    struct frame_orders orders;
    assert_true(frame_orders_init(&orders, &recording_info(recording)->world.settings,
                                  &(struct record_counts){.goals = 2}));
    uint32_t reached_modes = 0;
    for (size_t index = 1; index < recording_info(recording)->frame_count; index++) {
        const struct recording_frame *frame = must_read(recording, index);
        frame_orders_read(&orders, frame);
        for (uint32_t i = 0; i < frame->head.agent_count; i++) {
            if (frame->results[i].flags != JOSTLE_RESULT_GROUNDED) continue;
            float desired[3];
            find_desired_velocity(&orders, frame, i, desired);
            const float *before = frame->agents[i].velocity;
            const float change = hypotf(desired[0] - before[0], desired[1] - before[1]);
            const float share = fminf(frame->handoffs[i].max_acceleration * frame->head.dt / change, 1);
            for (int axis = 0; axis < 2; axis++)
                assert_near(frame->results[i].velocity[axis],
                            before[axis] + share * (desired[axis] - before[axis]), 0.01);
            if (share == 1) reached_modes |= 1U << (union order_memory){frame->next_orders[i].memory}.mode;
        }
    }
    assert_int_equal(reached_modes, 0xf);
    frame_orders_free(&orders);
    recording_close(recording);
}

/* Agent 0 follows an order and agent 1 a handoff, both faster than they may steer. Agent 2 asks for more than
 * its max_speed. Agent 3 has no acceleration, so friction stops it. All soon have the desired velocity. */
static void the_desired_velocity_keeps_to_the_profiles_limits_and_friction(void **state) {
    (void)state;
    struct sim *sim = sim_new(4);
    sim_reserve(sim, (struct record_counts){.goals = 1});
    sim->profile_count = 2;
    sim->profiles[0].max_steering_speed = 2;
    sim->profiles[0].ground_friction = 0.5f;
    sim->profiles[1].max_speed = 3;
    for (uint32_t i = 0; i < 4; i++) sim_steer(sim, sim_add(sim, 0, 20.0 * i, 0), 4, 3);
    sim->agents[2].profile = 1;
    sim->agents[3].velocity[0] = 1;
    sim->handoffs[3].max_acceleration = 0;
    sim->goals[sim->goal_count++] = (jostle_goal){.position = {90}, .radius = 1, .id = 1};
    sim->orders[0] = (jostle_order){.goal = 1, .speed = 5};
    sim_run(sim, 60);
    const struct recording_frame frame = {
        .head = {.dt = sim->dt, .member_count = 1, .profile_count = 2, .agent_count = 4, .goal_count = 1},
        .members = &(struct recorded_member){.agent_count = 4, .goal_count = 1},
        .profiles = sim->profiles,
        .goals = sim->goals,
        .agents = sim->agents,
        .handoffs = sim->handoffs,
        .orders = sim->orders,
        .next_orders = sim->next_orders,
        .results = sim->results};
    struct frame_orders orders;
    assert_true(frame_orders_init(&orders, &sim->setup.settings, &(struct record_counts){.goals = 1}));
    frame_orders_read(&orders, &frame);
    for (uint32_t i = 0; i < 4; i++) {
        float desired[3];
        find_desired_velocity(&orders, &frame, i, desired);
        assert_near(hypotf(desired[0], desired[1]), ((double[]){2, 2, 3, 0})[i], 0.01);
        for (int axis = 0; axis < 2; axis++) assert_near(desired[axis], sim->results[i].velocity[axis], 0.01);
    }
    frame_orders_free(&orders);
    sim_free(sim);
}

enum { MAX_NODES = 256, MAX_WALKERS = 8 };

struct page_routes {
    int32_t first[MAX_WALKERS], x_cm[MAX_NODES], y_cm[MAX_NODES], next[MAX_NODES];
};

/* Returns how far a position is from the route that starts at `from`, and sets `end`. */
static double distance_to_route(const struct page_routes *routes, uint32_t walker, dvec3 from, dvec3 position,
                                dvec3 *end) {
    double least = INFINITY;
    int32_t node = routes->first[walker];
    for (; node >= FIRST_ROUTE_NODE; node = routes->next[node - FIRST_ROUTE_NODE], from = *end) {
        *end = (dvec3){routes->x_cm[node - FIRST_ROUTE_NODE] / 100.0,
                       routes->y_cm[node - FIRST_ROUTE_NODE] / 100.0, 0};
        const dvec3 leg = dvec_sub(*end, from), offset = dvec_sub(position, from);
        const double along = dclamp(dvec_dot(offset, leg) / fmax(dvec_dot(leg, leg), 1e-9), 0, 1);
        least = fmin(least, dvec_length(dvec_add_scaled(offset, leg, -along)));
    }
    assert_int_equal(node, ROUTE_END);
    return least;
}

/* The routes of the second frame must foretell where each agent then walks, and where it stops. An agent cuts
 * a corner once it sees the next, hence the tolerance. */
static void assert_agents_walk_their_routes(const char *scene) {
    struct recording *recording = record_scene(scene);
    assert_null(strstr(ctl(0, "view", "a.jrec", "--from", "2", "--to", "2"), "Routes"));
    static struct page_routes routes;
    int32_t section;
    (void)read_column(INDEX_SECTION, "snapshotRoutes", &section, 1);
    const uint32_t count = read_column(section, "agentNode", routes.first, MAX_WALKERS);
    (void)read_column(section, "nodeX", routes.x_cm, MAX_NODES);
    (void)read_column(section, "nodeY", routes.y_cm, MAX_NODES);
    (void)read_column(section, "nodeNext", routes.next, MAX_NODES);
    dvec3 starts[MAX_WALKERS];
    for (size_t index = 0, last = recording_info(recording)->frame_count - 1; index <= last; index++) {
        const struct recording_frame *frame = must_read(recording, index);
        for (uint32_t i = 0; i < count; i++) {
            const dvec3 position = {frame->results[i].position[0], frame->results[i].position[1], 0};
            dvec3 end = position;
            if (index == 0) starts[i] = position;
            assert_real_in_range(distance_to_route(&routes, i, starts[i], position, &end), 0, 2);
            if (index == last) assert_real_in_range(dvec_length(dvec_sub(position, end)), 0, 1.25);
        }
    }
    recording_close(recording);
}

/* The giant cannot pass the gap. The nearer of the two goals is the farther to walk to. The pen is closed. */
static void routes_depend_on_the_agents_size_and_goals(void **state) {
    (void)state;
    assert_agents_walk_their_routes(
        "duration: 25 s\nframe_rate: 20\ngroups:\n"
        "  small: {count: 1, position: [-5, -9], goal: [-5, 9]}\n"
        "  giant: {count: 1, radius: 1.2, position: [5, -9], goal: [5, 9]}\n"
        "  chooser: {count: 1, position: [-14, -2], goal: [[-14, 3], [-14, -16]]}\n"
        "  barred: {count: 1, position: [14, 20], goal: [-30, 20, 1]}\n"
        "obstacles:\n"
        "  west: {position: [-12.8, 0], size: [24, 1, 4]}\n  east: {position: [8.8, 0], size: [16, 1, 4]}\n"
        "  screen: {position: [-5, 21], size: [1, 9, 4]}\n"
        "  n: {position: [-30, 26], size: [9, 1, 4]}\n  s: {position: [-30, 14], size: [9, 1, 4]}\n"
        "  w: {position: [-34, 20], size: [1, 13, 4]}\n  e: {position: [-28, 20], size: [1, 13, 4]}\n");
}

static void routes_climb_to_another_storey_and_end_at_a_place_in_a_formation(void **state) {
    (void)state;
    assert_agents_walk_their_routes(
        "duration: 25 s\nframe_rate: 20\ngroups:\n"
        "  climber: {count: 1, position: [4, 4, 2], goal: [4, 4, 5]}\n"
        "  rank: {count: 2, spacing: 8, position: [0, 30], goal: [0, 70], keep_formation: yes}\n"
        "obstacles:\n"
        "  deck: {position: [0, 0, 3.9], size: [20, 20, 0.2]}\n"
        "  ramp: {position: [17.9, -7, 1.9], size: [16.5, 4, 0.2], rotation: [0, 14, 0]}\n"
        "  wall: {position: [0, 40], size: [20, 1, 4]}\n");
}

/* Agents in a formation share no nodes, since each route has its own end. */
static void routes_beyond_their_share_of_the_page_keep_the_recorded_waypoint(void **state) {
    (void)state;
    enum { COUNT = 2000 };
    recording_close(record_scene("duration: 0.05 s\ngroups: {a: {count: 2000, position: [0, -40], goal: [0, "
                                 "900], keep_formation: yes}}\n"
                                 "obstacles: {near: {position: [0, 0], size: [90, 1, 4]}, far: {position: "
                                 "[0, 700], size: [300, 1, 4]}}\n"));
    assert_null(strstr(ctl(0, "view", "a.jrec", "--to", "1"), "Routes"));
    assert_contains(ctl(0, "view", "a.jrec", "--to", "1", "--max-size", "300kB"), "Routes incomplete");
    static int32_t first_nodes[COUNT];
    int32_t section;
    (void)read_column(INDEX_SECTION, "snapshotRoutes", &section, 1);
    assert_int_equal(read_column(section, "agentNode", first_nodes, COUNT), COUNT);
    for (size_t i = 0; i < COUNT; i++) assert_true(first_nodes[i] >= FIRST_ROUTE_NODE);
}

/* ---- Forged recordings */

/* Replaces some words of one array with values that no solver would have accepted. */
static void forge_array(const struct recording_frame *frame, enum frame_array array, uint64_t *seed) {
    static const uint32_t words[] = {0,          1,          0x7fc00000, 0x7f800000,
                                     0x7f7fffff, 0xffffffff, 0x7ff00000, 0x41300000};
    const uint32_t word_count = (uint32_t)(recorded_bytes(frame, array) / sizeof *words);
    for (uint32_t i = 0; i < (word_count + 19) / 20; i++)
        memcpy((char *)frame->arrays[array] + sizeof *words * random_below(seed, word_count),
               &words[random_below(seed, COUNT_OF(words))], sizeof *words);
}

static void a_recording_with_forged_records_still_gives_a_page(void **state) {
    (void)state;
    struct recording *recording = record_scene(
        "duration: 4 s\ngroups: {a: {count: 20, position: [0, -6], goal: [0, 6], keep_formation: yes}}\n"
        "obstacles: {wall: {position: [0, 0], size: [9, 1, 3], appear: 0.1}}\n"
        "areas: {mud: {position: [6, 0], radius: 2, cost: 3}}\n");
    struct array file = {0}, copies[ARRAY_COUNT] = {0};
    const struct recording_sink sink = buffer_sink(&file, false);
    struct encoder encoder;
    assert_true(encoder_begin(&encoder, &sink, &recording_info(recording)->world, 1));
    for (uint64_t index = 0, seed = 1; index < recording_info(recording)->frame_count; index++) {
        struct recording_frame frame = *must_read(recording, index);
        frame.blasts = &(jostle_blast){.radius = 9,
                                       .impulse = 100,
                                       .filter.team_rule = JOSTLE_TEAM_HOSTILE,
                                       .flags = JOSTLE_BLAST_SHIELDED};
        frame.hostilities = &(jostle_hostility){0};
        frame.pushes = &(jostle_push){.id = 1, .impulse = {100}};
        frame.head.blast_count = frame.head.push_count = frame.head.hostility_count = 1;
        frame.head.flags &= ~(uint32_t)FRAME_HAS_LEVEL;
        for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
            if (!frame.arrays[array]) continue;
            copies[array].count = 0;
            assert_true(
                array_append_bytes(&copies[array], frame.arrays[array], recorded_bytes(&frame, array)));
            frame.arrays[array] = copies[array].items;
            if (random_below(&seed, 4) == 0) forge_array(&frame, array, &seed);
        }
        assert_true(encoder_write_frame(&encoder, &frame));
    }
    save_bytes("forged.jrec", file.items, file.count);
    assert_contains(ctl(0, "view", "forged.jrec"), "Wrote forged.html: 240 frames");
    for (int array = 0; array < ARRAY_COUNT; array++) array_free(&copies[array]);
    array_free(&file);
    encoder_free(&encoder);
    recording_close(recording);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_listed_impulses_add_up_to_the_engines_change_of_velocity),
        RECORDING_TEST(the_desired_velocity_is_the_one_that_the_engine_steered_toward),
        cmocka_unit_test(the_desired_velocity_keeps_to_the_profiles_limits_and_friction),
        RECORDING_TEST(routes_depend_on_the_agents_size_and_goals),
        RECORDING_TEST(routes_climb_to_another_storey_and_end_at_a_place_in_a_formation),
        RECORDING_TEST(routes_beyond_their_share_of_the_page_keep_the_recorded_waypoint),
        RECORDING_TEST(a_recording_with_forged_records_still_gives_a_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
