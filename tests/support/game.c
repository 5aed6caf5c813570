/* Plays the tests' minimal game, through the library or directly on the solver. */
#include "tests/support/game.h"

#include <math.h>
#include <stdlib.h>

#include "tests/support/fixture.h"
#include "tests/support/random.h"

jostle_agent *make_crowd(uint32_t agent_count) {
    jostle_agent *agents = calloc(agent_count + 1, sizeof *agents);
    assert_non_null(agents);
    uint64_t seed = agent_count;
    const double side = 0.9 * sqrt(agent_count);
    for (uint32_t i = 0; i < agent_count; i++) {
        agents[i] = (jostle_agent){.id = i + 1, .radius = 0.4f, .height = 1.8f, .mass = 80.0f};
        for (int axis = 0; axis < 2; axis++)
            agents[i].position[axis] = side * (random_below(&seed, 10000) / 1e4 - 0.5);
    }
    return agents;
}

jostle_order *make_orders(uint32_t agent_count) {
    jostle_order *orders = calloc(agent_count + 1, sizeof *orders);
    assert_non_null(orders);
    for (uint32_t i = 0; i < agent_count; i++)
        orders[i] = (jostle_order){
            .goal = (i + 1) % (CROWD_GOAL_IDS + 1), .speed = 3, .offset = {i % 5 == 4 ? 1.5f : 0}};
    return orders;
}

static void steer(const jostle_agent *agents, uint32_t agent_count, jostle_handoff *handoffs) {
    for (uint32_t i = 0; i < agent_count; i++)
        handoffs[i] = (jostle_handoff){.desired_velocity = {agents[i].position[0] > 0 ? -1.0f : 1.0f,
                                                            agents[i].position[1] > 0 ? -1.0f : 1.0f},
                                       .max_acceleration = 10.0f};
}

struct game game_open(uint32_t agent_count, jostle_options options) {
    struct game game = {.agent_count = agent_count};
    options.size = sizeof options;
    if (options.max_agents == 0) options.max_agents = agent_count;
    assert_ok(jostle_open(&options, &game.world));
    game.agents = make_crowd(agent_count);
    if (options.max_goals > 0) game.orders = make_orders(agent_count);
    return game;
}

void game_close(struct game *game) {
    jostle_close(game->world);
    free(game->agents);
    free(game->orders);
    *game = (struct game){0};
}

jostle_frame *game_fill(const struct game *game) {
    jostle_frame *frame = NULL;
    assert_ok(jostle_begin_frame(game->world, &frame));
    frame->agent_count = game->agent_count;
    memcpy(frame->agents, game->agents, game->agent_count * sizeof *game->agents);
    steer(game->agents, game->agent_count, frame->handoffs);
    if (game->orders) memcpy(frame->orders, game->orders, game->agent_count * sizeof *game->orders);
    return frame;
}

uint64_t game_submit(const struct game *game) {
    uint64_t sequence = 0;
    game_fill(game);
    assert_ok(jostle_submit(game->world, &sequence));
    return sequence;
}

void game_apply(struct game *game, const jostle_output *output) {
    assert_int_equal(output->agent_count, game->agent_count);
    jostle_apply(game->agents, output->results, game->agent_count);
    if (game->orders) memcpy(game->orders, output->orders, game->agent_count * sizeof *game->orders);
    game->applied_count++;
    game->hash = output->hash;
}

void game_finish(struct game *game, uint64_t sequence) {
    const jostle_output *output = NULL;
    assert_ok(jostle_wait(game->world, sequence, TEST_TIMEOUT_MS, &output));
    game_apply(game, output);
}

void game_play(struct game *game, uint32_t frame_count) {
    for (uint32_t i = 0; i < frame_count; i++) game_finish(game, game_submit(game));
}

jostle_status wait_by_descriptor(const struct game *game, int fd, uint64_t sequence) {
    jostle_status status = JOSTLE_E_TIMEOUT;
    while (status == JOSTLE_E_TIMEOUT) {
        await_fd(fd);
        status = jostle_wait(game->world, sequence, 0, NULL);
    }
    return status;
}

struct solver_report solve_in_process(struct solver *solver, const struct frame *frame) {
    struct error error;
    assert_true(solver_begin(solver, frame, &error));
    for (uint32_t count = solver_next_pass(solver); count > 0; count = solver_next_pass(solver))
        for (uint32_t task = 0; task < count; task++) solver_run_task(solver, task);
    return solver_report(solver);
}

uint64_t expected_hash(uint32_t agent_count, uint32_t frame_count) {
    const struct solver_setup setup = {.settings = {.substeps = DEFAULT_SUBSTEPS,
                                                    .solver = JOSTLE_SOLVER_PBD,
                                                    .gravity = DEFAULT_GRAVITY,
                                                    .units_per_metre = 1.0f},
                                       .capacity.agents = agent_count + 1,
                                       .isa = ISA_SCALAR};
    void *memory = NULL;
    assert_int_equal(posix_memalign(&memory, 64, solver_memory_needed(&setup).total_bytes), 0);
    struct solver *solver = solver_init(memory, &setup);
    jostle_agent *agents = make_crowd(agent_count);
    jostle_handoff *handoffs = calloc(setup.capacity.agents, sizeof *handoffs);
    jostle_result *results = calloc(setup.capacity.agents, sizeof *results);
    assert_non_null(handoffs);
    assert_non_null(results);
    const struct frame frame = {.dt = 1.0f / 60.0f,
                                .counts.agents = agent_count,
                                .agents = agents,
                                .handoffs = handoffs,
                                .results = results};
    uint64_t hash = 0;
    for (uint32_t i = 0; i < frame_count; i++) {
        steer(agents, agent_count, handoffs);
        hash = solve_in_process(solver, &frame).hash;
        jostle_apply(agents, results, agent_count);
    }
    free(results);
    free(handoffs);
    free(agents);
    free(memory);
    return hash;
}

void assert_daemon_serves(void) {
    struct game game = game_open(50, (jostle_options){0});
    game_play(&game, 2);
    assert_int_equal(game.hash, expected_hash(50, 2));
    game_close(&game);
}

jostle_status try_open(jostle_options options) {
    jostle_world *world = NULL;
    options.size = sizeof options;
    const jostle_status status = jostle_open(&options, &world);
    assert_int_equal(world != NULL, status == JOSTLE_OK);
    jostle_close(world);
    return status;
}
