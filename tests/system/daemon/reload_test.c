/* Tests how the daemon reloads its configuration on SIGHUP. */
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/fixture.h"
#include "tests/support/test_level.h"

static void start_with(struct test_daemon *daemon, const char *yaml) {
    test_daemon_start(daemon, &(struct test_daemon_options){.yaml = yaml});
}

static uint32_t substeps_of_new_world(jostle_options options) {
    struct game game = game_open(1, options);
    const uint32_t substeps = jostle_get_info(game.world)->options->substeps;
    game_close(&game);
    return substeps;
}

static void new_worlds_get_the_new_settings_and_open_ones_keep_theirs(void **state) {
    start_with(*state, "presets: {old: {}}");
    struct game game = game_open(2000, (jostle_options){.name = "town", .preset = "old"});
    game_play(&game, 2);
    const uint64_t in_flight = game_submit(&game);
    assert_string_equal(test_daemon_reload(*state, "physics: {substeps: 7}\npresets: {new: {substeps: 9}}"),
                        "jostled: reloaded the settings\n");
    game_finish(&game, in_flight);
    game_play(&game, 2);
    assert_int_equal(game.hash, expected_hash(2000, 5));
    assert_int_equal(substeps_of_new_world((jostle_options){0}), 7);
    assert_int_equal(substeps_of_new_world((jostle_options){.preset = "new"}), 9);
    assert_fails(try_open((jostle_options){.preset = "old"}), JOSTLE_E_INVALID, "which has new");
    assert_int_equal(substeps_of_new_world((jostle_options){.name = "town", .preset = "old"}),
                     DEFAULT_SUBSTEPS);
    game_close(&game);
}

static void a_removed_key_returns_to_its_default(void **state) {
    start_with(*state, "physics: {substeps: 7}");
    test_daemon_reload(*state, "");
    assert_int_equal(substeps_of_new_world((jostle_options){0}), DEFAULT_SUBSTEPS);
}

/* Requires that the reload fails for this reason, and that the previous setting of 7 substeps still
 * applies. */
static void assert_reload_is_refused(struct test_daemon *daemon, const char *yaml, const char *reason) {
    const char *logged = test_daemon_reload(daemon, yaml);
    assert_contains(logged, "kept the old settings");
    assert_contains(logged, reason);
    assert_int_equal(substeps_of_new_world((jostle_options){0}), 7);
}

static void a_bad_file_changes_nothing(void **state) {
    struct test_daemon *daemon = *state;
    char path[128];
    (void)snprintf(path, sizeof path, "%s/jostle.yaml", daemon->folder);
    start_with(daemon, "physics: {substeps: 7}");
    assert_reload_is_refused(daemon, "physics: {substeps: 9}\npresets: {a: {gravity: much}}",
                             "jostle.yaml:2: presets.a");
    assert_reload_is_refused(daemon, "physics: {substeps: 9}\ncores: [1023]", "cannot run on CPU 1023");
    assert_int_equal(unlink(path), 0);
    assert_reload_is_refused(daemon, NULL, "No such file");
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_reload_is_refused(daemon, NULL, "not an ordinary file");
    test_daemon_reload(daemon, "physics: {substeps: 9}");
    assert_int_equal(substeps_of_new_world((jostle_options){0}), 9);
}

static void a_daemon_without_a_file_says_so(void **state) {
    test_daemon_start(*state, NULL);
    assert_contains(test_daemon_reload(*state, NULL), "started without --config");
    assert_daemon_serves();
}

static void settings_that_need_a_restart_are_logged_and_not_applied(void **state) {
    struct test_daemon *daemon = *state;
    char first[160], second[256];
    (void)snprintf(first, sizeof first, "socket: %s\nevent_loop: epoll", daemon->socket);
    (void)snprintf(second, sizeof second,
                   "socket: %s/other.sock\ncores: [%d]\npin_cores: no\nphysics: {substeps: 7}",
                   daemon->folder, sched_getcpu());
    test_daemon_start(daemon, &(struct test_daemon_options){.yaml = first, .no_socket_argument = true});
    const uint32_t worker_count = summary_of(daemon).worker_count;
    for (int i = 0; i < 2; i++)
        assert_contains(test_daemon_reload(daemon, second),
                        "warning: reloaded the settings, except those that need a restart: "
                        "socket, cores, pin_cores, event_loop\n");
    const struct daemon_summary summary = summary_of(daemon);
    assert_int_equal(summary.worker_count, worker_count);
    assert_string_equal(summary.event_loop, "epoll");
    assert_int_equal(substeps_of_new_world((jostle_options){0}), 7);
    assert_null(strstr(test_daemon_reload(daemon, first), "restart"));
}

static void the_command_line_still_overrides_the_file(void **state) {
    char cpu[16];
    (void)snprintf(cpu, sizeof cpu, "%d", sched_getcpu());
    test_daemon_start(*state, &(struct test_daemon_options){.yaml = "", .arguments = LIST("--cores", cpu)});
    assert_string_equal(test_daemon_reload(*state, "socket: /nowhere/a.sock\ncores: [1023]"),
                        "jostled: reloaded the settings\n");
}

static void a_lowered_capacity_keeps_open_worlds_and_refuses_new_ones(void **state) {
    static const char *const limits[][2] = {
        {"capacity: {agents: 150}", "0 more of its 150"}, {"capacity: {worlds: 1}", "capacity.worlds"},
        {"capacity: {clients: 1}", "capacity.clients"},   {"capacity: {hits: 1}", "capacity.hits"},
        {"per_user: {worlds: 1}", "per_user.worlds"},     {"per_user: {agents: 150}", "per_user.agents"}};
    start_with(*state, "");
    struct game games[] = {game_open(100, (jostle_options){0}), game_open(100, (jostle_options){0})};
    for (uint32_t i = 0; i < COUNT_OF(limits); i++) {
        test_daemon_reload(*state, limits[i][0]);
        assert_fails(try_open((jostle_options){.max_agents = 1}), JOSTLE_E_CAPACITY, limits[i][1]);
        for (size_t k = 0; k < COUNT_OF(games); k++) {
            game_play(&games[k], 1);
            assert_int_equal(games[k].hash, expected_hash(100, i + 1));
        }
    }
    game_close(&games[0]);
    assert_ok(try_open((jostle_options){.max_agents = 50}));
    assert_status(try_open((jostle_options){.max_agents = 51}), JOSTLE_E_CAPACITY);
    test_daemon_reload(*state, "");
    assert_ok(try_open((jostle_options){.max_agents = 51}));
    game_close(&games[1]);
}

static void a_low_limit_per_user_lowers_what_a_game_gets_by_default(void **state) {
    start_with(*state, "");
    test_daemon_reload(*state, "per_user: {pushes: 10, events: 0}");
    struct game game = game_open(10, (jostle_options){0});
    const jostle_options *options = jostle_get_info(game.world)->options;
    assert_int_equal(options->max_pushes, 10);
    assert_int_equal(options->max_events, 0);
    game_play(&game, 1);
    game_close(&game);
}

static void a_lowered_level_capacity_keeps_existing_levels(void **state) {
    start_with(*state, "");
    struct game game = game_open(20, (jostle_options){0});
    struct test_level *test_level = test_level_make(100, 1);
    jostle_level *held = NULL, *other = NULL;
    assert_ok(jostle_create_level(game.world, &test_level->geometry, &held));
    test_daemon_reload(*state, "capacity: {level_mib: 1}");
    const struct daemon_summary summary = summary_of(*state);
    assert_int_equal(summary.level_bytes_limit, 1 << 20);
    assert_in_range(summary.level_bytes, (1 << 20) + 1, UINT64_MAX);
    assert_fails(test_level_create(game.world, 2, 2, &other), JOSTLE_E_CAPACITY, "capacity.level_mib");
    play_busy_frame(&game, test_level, held);
    test_daemon_reload(*state, "");
    assert_ok(test_level_create(game.world, 2, 2, &other));
    test_level_free(test_level);
    game_close(&game);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(new_worlds_get_the_new_settings_and_open_ones_keep_theirs),
        DAEMON_TEST(a_removed_key_returns_to_its_default),
        DAEMON_TEST(a_bad_file_changes_nothing),
        DAEMON_TEST(a_daemon_without_a_file_says_so),
        DAEMON_TEST(settings_that_need_a_restart_are_logged_and_not_applied),
        DAEMON_TEST(the_command_line_still_overrides_the_file),
        DAEMON_TEST(a_lowered_capacity_keeps_open_worlds_and_refuses_new_ones),
        DAEMON_TEST(a_low_limit_per_user_lowers_what_a_game_gets_by_default),
        DAEMON_TEST(a_lowered_level_capacity_keeps_existing_levels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
