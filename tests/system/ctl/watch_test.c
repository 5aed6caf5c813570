/* Tests `jostlectl watch` against a real daemon, with a forked process as the game. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/ctl/view/camera.h"
#include "jostle.h"
#include "tests/support/child.h"
#include "tests/support/random.h"
#include "tests/support/wait.h"

#define WATCH "bin/jostlectl watch --rate 60 "
#define RESTORE_SCREEN "\033[?25h\033[?1049l"

enum { SQUAD_SIDE = 10, AGENTS = 2 * SQUAD_SIDE * SQUAD_SIDE };

static pid_t game;
static int ticks_fd = -1; /* the game writes one byte to this pipe for each frame */

/* Team 1 stands in the south-west and team 2 in the north-east, with a goal and a wall between them. The
 * positions have random jitter, so that frames compress badly and a few dozen of them fill a pipe. */
static void fill_frame(jostle_frame *frame, const jostle_options *options) {
    static uint64_t seed = 1;
    const float metre = options->units_per_metre;
    const bool is_y_up = options->up_axis == JOSTLE_UP_Y;
    frame->agent_count = AGENTS;
    for (uint32_t i = 0; i < AGENTS; i++) {
        const uint32_t team = i % 2, column = i / 2 % SQUAD_SIDE, row = i / 2 / SQUAD_SIDE;
        const double east = 40.0 * team + column + random_below(&seed, 1000000) / 1e8;
        const double north = 20.0 * team + row + random_below(&seed, 1000000) / 1e8;
        frame->agents[i] = (jostle_agent){.id = i + 1,
                                          .position = {east * metre},
                                          .radius = 0.45f * metre,
                                          .height = 1.8f * metre,
                                          .mass = 80.0f,
                                          .team = (uint16_t)(team + 1)};
        frame->agents[i].position[is_y_up ? 2 : 1] = (is_y_up ? -north : north) * metre;
        frame->handoffs[i] = (jostle_handoff){0};
        frame->orders[i] = (jostle_order){0};
    }
    frame->goal_count = 1;
    frame->goals[0] = (jostle_goal){.position = {15 * metre}, .id = 1};
    frame->goals[0].position[is_y_up ? 2 : 1] = (is_y_up ? -15 : 15) * metre;
    frame->obstacle_count = 1;
    frame->obstacles[0] = (jostle_obstacle){.position = {25 * metre},
                                            .half_extents = {0.1f * metre, 99 * metre, 99 * metre},
                                            .id = 1,
                                            .shape = JOSTLE_SHAPE_BOX};
}

static _Noreturn void run_game(jostle_options options, int ticks) {
    jostle_world *world;
    jostle_frame *frame;
    uint64_t sequence;
    if (jostle_open(&options, &world) != JOSTLE_OK) _exit(1);
    while (jostle_begin_frame(world, &frame) == JOSTLE_OK) {
        fill_frame(frame, &options);
        if (jostle_submit(world, &sequence) != JOSTLE_OK ||
            jostle_wait(world, sequence, TEST_TIMEOUT_MS, NULL) != JOSTLE_OK || write(ticks, "", 1) != 1)
            break;
        usleep(2000);
    }
    _exit(1);
}

static void await_frames(int count) {
    for (char tick; count > 0; count--) {
        await_fd(ticks_fd);
        assert_int_equal(read(ticks_fd, &tick, 1), 1);
    }
}

static void start_game(struct fixture *fixture, jostle_options options) {
    if (!fixture->daemon.pid) test_daemon_start(&fixture->daemon, NULL);
    options.size = sizeof options;
    options.socket = fixture->daemon.socket;
    options.max_agents = AGENTS;
    options.max_goals = 1;
    if (options.units_per_metre == 0.0f) options.units_per_metre = 1.0f;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    if ((game = fork_child()) == 0) run_game(options, ends[1]);
    close(ends[1]);
    ticks_fd = ends[0];
    await_frames(1);
}

static void end_game(void) {
    if (game <= 0) return;
    kill(game, SIGKILL);
    waitpid(game, NULL, 0);
    close(ticks_fd);
    game = 0;
}

static int tear_down(void **state) {
    end_game();
    return fixture_tear_down(state);
}
#define watch_test(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, tear_down)

static struct child *start_watching(struct fixture *fixture, const char *name) {
    start_game(fixture, (jostle_options){.name = name});
    child_start_on_terminal(fixture, WATCH "1", 100, 20);
    child_await(&fixture->child, "200 agents");
    return &fixture->child;
}

static void send_keys(const struct child *child, const char *keys) {
    assert_int_equal(write(child->out_fd, keys, strlen(keys)), strlen(keys));
}

static void piped_output_is_one_plain_map_whatever_the_units_and_axes(void **state) {
    struct fixture *fixture = *state;
    static const jostle_options worlds[] = {{.name = "a"},
                                            {.name = "b", .units_per_metre = 100, .up_axis = JOSTLE_UP_Y}};
    for (size_t i = 0; i < 2; i++) {
        start_game(fixture, worlds[i]);
        assert_int_equal(child_run(fixture, i == 0 ? WATCH "a" : WATCH "b"), 0);
        const char *text = fixture->child.out.bytes, *map = strchr(text, '\n') + 1;
        assert_null(strpbrk(text, "\033\r"));
        assert_contains(&fixture->child.out, ": 200 agents\n");
        assert_contains(&fixture->child.out, "69 m wide\n");
        enum { LINE_BYTES = 81, MAP_ROWS = 22 };
        assert_memory_equal(map + (size_t)MAP_ROWS * LINE_BYTES, " tick ", 6);
        const long team_1 = strchr(map, 'x') - map, team_2 = strchr(map, 'o') - map,
                   wall = strchr(map, '=') - map;
        assert_in_range(team_1 % LINE_BYTES, 0, 19);
        assert_in_range(team_1 / LINE_BYTES, MAP_ROWS / 2, MAP_ROWS - 1);
        assert_in_range(team_2 % LINE_BYTES, 51, LINE_BYTES - 1);
        assert_in_range(team_2 / LINE_BYTES, 0, 4);
        assert_in_range(wall, 39, 41);
        assert_non_null(strchr(map, '*'));
        const long goal = strchr(map, '*') - map;
        assert_in_range(goal % LINE_BYTES, 27, 31);
        assert_in_range(goal / LINE_BYTES, 9, 12);
        end_game();
    }
}

static void unlimited_output_stops_when_the_world_or_the_pipe_closes(void **state) {
    struct fixture *fixture = *state;
    start_game(fixture, (jostle_options){0});
    child_start_on_closed_pipe(fixture, WATCH "1 --count 0");
    assert_int_equal(child_finish(&fixture->child), -SIGPIPE);

    child_start(fixture, WATCH "1 --count 0");
    for (int i = 0; i < 3; i++) child_await(&fixture->child, " tick ");
    end_game();
    assert_int_equal(child_finish(&fixture->child), 0);
    assert_contains(&fixture->child.out, "The world has closed.\n");
}

static void resizes_and_keys_work_while_the_world_is_paused(void **state) {
    struct child *child = start_watching(*state, "\033[2J戦");
    assert_contains(&child->out, "World \\x1b[2J戦:");
    assert_int_equal(kill(game, SIGSTOP), 0);
    child_resize(child, 1, 1);
    child_await(child, "\033[1m \033[0m");
    child_resize(child, 80, 42);
    child_await(child, "\033[42;1H");
    child_await(child, " 64 m wide");
    send_keys(child, "+");
    child_await(child, " 42 m wide");
    send_keys(child, "0");
    child_await(child, " 64 m wide");
    child_await(child, "no frame for 2 s");
    send_keys(child, "q");
    assert_int_equal(child_finish(child), 0);
    assert_contains(&child->out, RESTORE_SCREEN);
}

static void the_screen_is_restored_on_a_signal_and_when_the_world_closes(void **state) {
    struct child *child = start_watching(*state, NULL);
    send_keys(child, "\003");
    assert_int_equal(child_finish(child), -SIGINT);
    assert_contains(&child->out, RESTORE_SCREEN);

    child_start_on_terminal(*state, WATCH "1", 100, 20);
    child_await(child, "200 agents");
    end_game();
    assert_int_equal(child_finish(child), 0);
    assert_contains(&child->out, RESTORE_SCREEN "The world has closed.");
}

static void a_named_world_is_followed_through_a_crash_and_a_restart(void **state) {
    struct fixture *fixture = *state;
    struct child *child = start_watching(fixture, "arena");
    for (int is_crash = 0; is_crash <= 1; is_crash++) {
        (is_crash ? test_daemon_kill : test_daemon_stop)(&fixture->daemon);
        child_await(child, "the daemon went away");
        test_daemon_start(&fixture->daemon, NULL);
        child_await(child, "World arena: 200 agents");
    }
    end_game();
    assert_int_equal(child_finish(child), 0);
}

static void a_private_world_is_lost_with_its_daemon(void **state) {
    struct fixture *fixture = *state;
    struct child *child = start_watching(fixture, NULL);
    test_daemon_kill(&fixture->daemon);
    assert_int_equal(child_finish(child), 3);
    assert_contains(&child->out, RESTORE_SCREEN);
    assert_contains(&child->err, "the daemon went away");
}

static void errors_name_their_cause(void **state) {
    struct fixture *fixture = *state;
    assert_int_equal(child_run(fixture, WATCH "arena"), 3);
    start_game(fixture, (jostle_options){.name = "arena"});
    assert_int_equal(child_run(fixture, WATCH "arenas"), 1);
    assert_contains(&fixture->child.err, "no world has the name or number \"arenas\"");
    assert_int_equal(child_run(fixture, WATCH "arena --rate 0"), 2);
    assert_contains(&fixture->child.err, "--rate");
}

/* Returns the view after the camera has seen a crowd that extends from 0 to `reach` along x, with one outlier
 * far beyond. */
static struct view view_after(struct camera *camera, double reach) {
    static jostle_agent agents[400];
    static jostle_result results[400];
    for (size_t i = 0; i < 400; i++) results[i].position[0] = i == 7 ? 1e6 : (double)(i % 2) * reach;
    camera_follow(camera, agents, results, 400, &(struct world_settings){.units_per_metre = 1.0f});
    return camera->view;
}

static void the_camera_moves_only_when_the_crowd_no_longer_fits_or_the_user_pans(void **state) {
    (void)state;
    struct camera camera = {0};
    assert_real_in_range(view_after(&camera, 100).centre[0], 50.0, 50.0);
    assert_real_in_range(view_after(&camera, 110).centre[0], 50.0, 50.0);
    assert_real_in_range(view_after(&camera, 200).centre[0], 100.0, 100.0);
    assert_real_in_range(view_after(&camera, 40).centre[0], 20.0, 20.0);
    for (const char *key = "\033[A\033OCBD"; *key; key++) camera_handle_key(&camera, *key);
    const struct view panned = view_after(&camera, 1000);
    assert_float_equal(panned.centre[0], 22.6, 1e-3);
    assert_float_equal(panned.centre[1], 2.6, 1e-3);
}

static void a_stopped_watcher_does_not_delay_frames(void **state) {
    struct child *child = start_watching(*state, NULL);
    assert_int_equal(kill(child->pid, SIGSTOP), 0);
    await_frames(500);
    assert_int_equal(kill(child->pid, SIGCONT), 0);
    end_game();
    assert_int_equal(child_finish(child), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        watch_test(piped_output_is_one_plain_map_whatever_the_units_and_axes),
        watch_test(unlimited_output_stops_when_the_world_or_the_pipe_closes),
        watch_test(resizes_and_keys_work_while_the_world_is_paused),
        watch_test(the_screen_is_restored_on_a_signal_and_when_the_world_closes),
        watch_test(a_named_world_is_followed_through_a_crash_and_a_restart),
        watch_test(a_private_world_is_lost_with_its_daemon),
        watch_test(a_stopped_watcher_does_not_delay_frames),
        watch_test(errors_name_their_cause),
        cmocka_unit_test(the_camera_moves_only_when_the_crowd_no_longer_fits_or_the_user_pans),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
