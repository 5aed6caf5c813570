/* Opens a world with goals in a private daemon, and plays its frames through the benchmark's runner. */
#include "tests/bench/navigation/game.h"

#include <stdlib.h>
#include <string.h>

#include "tests/bench/environment.h"

static bool fill_frame(const struct scene_runner *runner, jostle_frame *frame, struct error *error) {
    (void)error;
    const struct game *game = runner->context;
    frame->profile_count = 1;
    frame->profiles[0] = game->profile;
    memcpy(frame->handoffs, game->handoffs, frame->agent_count * sizeof *frame->handoffs);
    frame->obstacle_count = game->obstacle_count;
    for (uint32_t i = 0; i < game->obstacle_count; i++) frame->obstacles[i] = game->obstacles[i];
    frame->goal_count = game->goal_count;
    if (game->goal_count == 0) return true;
    memcpy(frame->goals, game->goals, game->goal_count * sizeof *frame->goals);
    memcpy(frame->orders, game->orders, frame->agent_count * sizeof *frame->orders);
    return true;
}

/* The goals and the obstacles have a spare entry, because calloc may return NULL for none. */
static bool allocate_arrays(struct game *game, const struct game_setup *setup, struct error *error) {
    game->runner.agents = calloc(setup->agent_count, sizeof *game->runner.agents);
    game->handoffs = calloc(setup->agent_count, sizeof *game->handoffs);
    game->orders = calloc(setup->agent_count, sizeof *game->orders);
    game->goals = calloc(setup->max_goals + 1, sizeof *game->goals);
    game->obstacles = calloc(setup->max_obstacles + 1, sizeof *game->obstacles);
    if (!game->runner.agents || !game->handoffs || !game->orders || !game->goals || !game->obstacles)
        return error_set(error, "not enough memory for %u agents", setup->agent_count);
    for (uint32_t i = 0; i < setup->agent_count; i++)
        game->handoffs[i].max_acceleration = setup->max_acceleration;
    return true;
}

static bool open_world(struct game *game, const struct game_setup *setup, struct error *error) {
    struct scene_runner *runner = &game->runner;
    const jostle_options options = {.size = sizeof options,
                                    .socket = game->daemon.socket.text,
                                    .max_agents = setup->agent_count,
                                    .max_obstacles = setup->max_obstacles,
                                    .max_goals = setup->max_goals,
                                    .substeps = runner->spec.substeps,
                                    .solver = runner->spec.solver,
                                    .up_axis = setup->up_axis};
    jostle_status status = jostle_open(&options, &runner->world);
    if (status == JOSTLE_OK && setup->geometry)
        status = jostle_create_level(runner->world, setup->geometry, &runner->level);
    return status == JOSTLE_OK || error_from_library(error);
}

bool game_open(struct game *game, const struct plan *plan, const struct game_setup *setup,
               struct error *error) {
    const struct run_spec spec = {.name = setup->name,
                                  .agent_count = setup->agent_count,
                                  .substeps = plan->substeps ? plan->substeps : setup->substeps,
                                  .solver = plan->solver};
    *game =
        (struct game){.runner = {.spec = spec, .dt = setup->dt, .fill_frame = fill_frame, .context = game},
                      .profile = jostle_default_profile(1)};
    if (!start_built_daemon(&game->daemon, error)) return false;
    if (allocate_arrays(game, setup, error) && open_world(game, setup, error)) return true;
    (void)game_close(game, error);
    return false;
}

bool game_close(const struct game *game, struct error *error) {
    runner_close(&game->runner);
    free(game->handoffs);
    free(game->orders);
    free(game->goals);
    free(game->obstacles);
    return private_daemon_stop(&game->daemon, error);
}

bool game_step(struct game *game, struct error *error) {
    if (!runner_step(&game->runner, error)) return false;
    const jostle_output *output = game->runner.output;
    if (game->goal_count > 0)
        memcpy(game->orders, output->orders, output->agent_count * sizeof *game->orders);
    return true;
}
