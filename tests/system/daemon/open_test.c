/* Tests jostle_open: its options, capacity limits and search for the daemon. Also tests the daemon's list of
 * worlds. */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/lib/daemon/connect.h"
#include "shm/base/version.h"
#include "tests/support/fixture.h"
#include "tests/support/game.h"
#include "tests/support/peer.h"

#define SETTINGS                           \
    "capacity: {agents_per_client: 500}\n" \
    "physics: {substeps: 5, gravity: 8}\n" \
    "presets: {horde: {substeps: 3}, heavy: {solver: avbd, sweeps: 9, avbd_beta: 7}, space: {gravity: 0}}"

enum { NOBODY = 65534 };

struct opened {
    jostle_options options;
    uint64_t settings_hash;
};

/* Opens and closes a world, and returns the settings that it had. The strings in the options are no longer
 * valid. */
static struct opened open_and_get_info(jostle_options options) {
    struct game game = game_open(1, options);
    const jostle_info *info = jostle_get_info(game.world);
    const struct opened opened = {*info->options, info->settings_hash};
    game_close(&game);
    return opened;
}

static void no_options_mean_the_daemons_settings(void **state) {
    const struct test_daemon *daemon = *state;
    start_daemon(*state, SETTINGS);
    jostle_world *world = NULL;
    assert_ok(jostle_open(NULL, &world));
    const jostle_info *info = jostle_get_info(world);
    const jostle_options *options = info->options;
    assert_int_equal(info->simulation_version, SIMULATION_VERSION);
    assert_int_equal(info->ring_slots, 2);
    assert_int_equal(options->size, sizeof *options);
    assert_int_equal(options->max_agents, 500);
    assert_int_equal(options->substeps, 5);
    assert_int_equal(options->solver, JOSTLE_SOLVER_PBD);
    assert_real_in_range(options->gravity, 8.0f, 8.0f);
    assert_real_in_range(options->units_per_metre, 1.0f, 1.0f);
    assert_string_equal(options->socket, daemon->socket);
    assert_int_equal(open_and_get_info(*options).settings_hash, info->settings_hash);
    jostle_close(world);
}

static void a_game_overrides_its_preset_which_overrides_the_daemon(void **state) {
    start_daemon(*state, SETTINGS);
    const struct opened plain = open_and_get_info((jostle_options){0});
    const struct opened horde = open_and_get_info((jostle_options){.preset = "horde"});
    assert_int_equal(horde.options.substeps, 3);
    assert_real_in_range(horde.options.gravity, 8.0f, 8.0f);
    assert_int_not_equal(horde.settings_hash, plain.settings_hash);
    assert_int_equal(open_and_get_info((jostle_options){.preset = "horde", .substeps = 5}).settings_hash,
                     plain.settings_hash);
}

static void avbd_settings_apply_only_to_an_avbd_world(void **state) {
    start_daemon(*state, SETTINGS);
    const struct opened heavy = open_and_get_info((jostle_options){.preset = "heavy", .avbd_alpha = 0.5f});
    assert_int_equal(heavy.options.sweeps, 9);
    assert_real_in_range(heavy.options.avbd_penalty, DEFAULT_AVBD_PENALTY, DEFAULT_AVBD_PENALTY);
    assert_real_in_range(heavy.options.avbd_alpha, 0.5f, 0.5f);
    assert_real_in_range(heavy.options.avbd_beta, 7.0f, 7.0f);
    jostle_options changed[] = {heavy.options, heavy.options, heavy.options, heavy.options};
    changed[0].sweeps++;
    changed[1].avbd_penalty *= 0.5f;
    changed[2].avbd_alpha *= 0.5f;
    changed[3].avbd_beta *= 0.5f;
    for (size_t i = 0; i < COUNT_OF(changed); i++) {
        changed[i].socket = changed[i].preset = NULL;
        assert_int_not_equal(open_and_get_info(changed[i]).settings_hash, heavy.settings_hash);
    }
    const struct opened plain = open_and_get_info((jostle_options){.sweeps = 3, .avbd_alpha = 0.5f});
    assert_int_equal(plain.options.sweeps, 0);
    assert_real_in_range(plain.options.avbd_alpha, 0.0f, 0.0f);
    assert_int_equal(plain.settings_hash, open_and_get_info((jostle_options){0}).settings_hash);
}

static void configured_gravity_is_scaled_to_the_worlds_units(void **state) {
    start_daemon(*state, SETTINGS);
    assert_real_in_range(open_and_get_info((jostle_options){.units_per_metre = 100}).options.gravity, 800.0f,
                         800.0f);
    assert_real_in_range(
        open_and_get_info((jostle_options){.units_per_metre = 100, .gravity = 50}).options.gravity, 50.0f,
        50.0f);
    assert_int_equal(open_and_get_info((jostle_options){.flags = JOSTLE_WORLD_NO_GRAVITY}).settings_hash,
                     open_and_get_info((jostle_options){.preset = "space"}).settings_hash);
}

static void a_bad_option_gets_an_error_that_names_it(void **state) {
    start_daemon(*state, SETTINGS);
    char too_long[200] = "";
    memset(too_long, 'x', sizeof too_long - 1);
    const struct {
        jostle_options options;
        const char *words;
    } cases[] = {
        {{.solver = 3}, "solver is 3"},
        {{.solver = JOSTLE_SOLVER_AVBD, .sweeps = 1000}, "sweeps is 1000"},
        {{.preset = "heavy", .avbd_penalty = -1}, "avbd_penalty is -1"},
        {{.preset = "heavy", .avbd_alpha = 1}, "avbd_alpha is 1"},
        {{.preset = "heavy", .avbd_beta = NAN}, "avbd_beta is"},
        {{.name = "arena", .straggler_timeout_ms = 100000000}, "straggler_timeout_ms is 100000000"},
        {{.name = "arena", .members = 65}, "members is 65"},
        {{.members = 2}, "members is 2"},
        {{.preset = "hord"}, "which has horde, heavy, space"},
        {{.preset = too_long}, "preset is longer"},
        {{.socket = too_long}, "too long"},
        {{.substeps = 1000}, "substeps is 1000"},
        {{.gravity = -9.81f}, "gravity is -9.81"},
        {{.units_per_metre = NAN}, "units_per_metre"},
        {{.up_axis = 2}, "up_axis"},
        {{.flags = 1 << 9}, "flags"},
        {{.reserved = 1}, "reserved"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(try_open(cases[i].options), JOSTLE_E_INVALID, cases[i].words);
    assert_fails(try_open((jostle_options){.simulation_version = SIMULATION_VERSION + 1}), JOSTLE_E_MISMATCH,
                 "simulation_version");
    assert_ok(try_open((jostle_options){.simulation_version = SIMULATION_VERSION}));
    assert_int_equal(summary_of(*state).agents.used, 0);
}

static void options_of_an_older_or_newer_header_are_honoured(void **state) {
    start_daemon(*state, SETTINGS);
    jostle_world *world = NULL;
    const jostle_options older = {
        .size = offsetof(jostle_options, substeps), .max_agents = 7, .substeps = 999};
    assert_ok(jostle_open(&older, &world));
    assert_int_equal(jostle_get_info(world)->options->max_agents, 7);
    assert_int_equal(jostle_get_info(world)->options->substeps, 5);
    jostle_close(world);

    struct {
        jostle_options known;
        uint64_t added;
    } newer = {.known.size = sizeof newer};
    assert_ok(jostle_open((const void *)&newer, &world));
    jostle_close(world);
    newer.added = 1;
    assert_fails(jostle_open((const void *)&newer, &world), JOSTLE_E_INVALID, "newer");
    assert_fails(jostle_open(&(jostle_options){0}, &world), JOSTLE_E_INVALID, "sizeof(jostle_options)");
    assert_fails(jostle_open(&(jostle_options){.size = offsetof(jostle_options, socket) + 4}, &world),
                 JOSTLE_E_INVALID, "sizeof(jostle_options)");
}

static void capacity_limits_are_enforced_and_a_close_frees_capacity(void **state) {
    start_daemon(*state, "capacity: {agents: 1000, agents_per_client: 100, worlds: 2}");
    struct game large = game_open(900, (jostle_options){0});
    assert_fails(try_open((jostle_options){.max_agents = 101}), JOSTLE_E_CAPACITY, "capacity.agents");
    assert_status(try_open((jostle_options){.max_agents = UINT32_MAX}), JOSTLE_E_CAPACITY);
    struct game small = game_open(1, (jostle_options){0});
    assert_fails(try_open((jostle_options){.max_agents = 1}), JOSTLE_E_CAPACITY, "capacity.worlds");
    game_close(&small);
    for (int i = 0; i < 20; i++) {
        game_submit(&large);
        game_close(&large);
        large = game_open(1000, (jostle_options){0});
    }
    game_close(&large);

    test_daemon_stop(*state);
    start_daemon(*state, "capacity: {clients: 1}");
    small = game_open(1, (jostle_options){0});
    assert_fails(try_open((jostle_options){0}), JOSTLE_E_CAPACITY, "capacity.clients");
    assert_int_equal(summary_of(*state).clients.used, 1);
    game_close(&small);
}

static void a_missing_daemon_is_explained(void **state) {
    const struct test_daemon *daemon = *state;
    assert_fails(try_open((jostle_options){0}), JOSTLE_E_UNAVAILABLE, "no daemon at");
    assert_contains(jostle_last_error(), daemon->socket);
    close(peer_listen(daemon->socket, SOCK_SEQPACKET));
    assert_fails(try_open((jostle_options){0}), JOSTLE_E_UNAVAILABLE, "start it with");
}

static void a_forbidden_socket_is_denied(void **state) {
    const struct test_daemon *daemon = *state;
    start_daemon(*state, NULL);
    assert_int_equal(chmod(daemon->socket, 0), 0);
    const bool is_root = geteuid() == 0;
    skip_unless(!is_root || seteuid(NOBODY) >= 0, "root");
    const jostle_status status = try_open((jostle_options){0});
    if (is_root) assert_int_equal(seteuid(0), 0);
    assert_fails(status, JOSTLE_E_DENIED, "group");
}

static void a_file_size_limit_gives_an_error_rather_than_sigxfsz(void **state) {
    start_daemon(*state, NULL);
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, before.rlim_max}), 0);
    const jostle_status status = try_open((jostle_options){.max_agents = 100000});
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_fails(status, JOSTLE_E_SYSTEM, "shared memory");
}

static unsigned count_inheritable_descriptors(void) {
    unsigned count = 0;
    for (int fd = 0; fd < 256; fd++) count += fcntl(fd, F_GETFD) == 0;
    return count;
}

static void a_world_leaks_nothing_across_exec_or_after_close(void **state) {
    start_daemon(*state, NULL);
    const unsigned descriptor_count = count_descriptors(getpid()),
                   inheritable = count_inheritable_descriptors();
    const unsigned mapping_count = count_mappings(getpid(), "memfd:jostle");
    struct game game = game_open(10, (jostle_options){0});
    assert_int_equal(count_inheritable_descriptors(), inheritable);
    game_close(&game);
    assert_status(try_open((jostle_options){.substeps = 1000}), JOSTLE_E_INVALID);
    assert_int_equal(count_descriptors(getpid()), descriptor_count);
    assert_int_equal(count_mappings(getpid(), "memfd:jostle"), mapping_count);
}

/* This test only computes the paths, and connects to none of them. */
static void the_user_socket_is_in_a_private_folder(void **state) {
    const struct test_daemon *daemon = *state;
    struct socket_path path;
    struct error error;
    setenv("TMPDIR", daemon->folder, 1);
    setenv("XDG_RUNTIME_DIR", daemon->folder, 1);
    assert_true(user_socket_path(false, &path, &error));
    assert_string_equal(path.text, daemon->socket);

    char fallback[128];
    struct stat folder;
    (void)snprintf(fallback, sizeof fallback, "%s/jostle-%u", daemon->folder, geteuid());
    unsetenv("XDG_RUNTIME_DIR");
    assert_true(user_socket_path(true, &path, &error));
    assert_contains(path.text, fallback);
    assert_int_equal(stat(fallback, &folder), 0);
    assert_int_equal(folder.st_mode & 0777, 0700);

    assert_int_equal(chmod(fallback, 0777), 0);
    assert_false(user_socket_path(false, &path, &error));
    assert_int_equal(rmdir(fallback), 0);
    assert_int_equal(symlink(daemon->folder, fallback), 0);
    assert_false(user_socket_path(true, &path, &error));
}

static void a_stale_user_socket_does_not_hide_the_system_socket(void **state) {
    const struct test_daemon *daemon = *state;
    struct socket_path user, system;
    (void)snprintf(user.text, sizeof user.text, "%s/user", daemon->folder);
    (void)snprintf(system.text, sizeof system.text, "%s/system", daemon->folder);
    assert_ptr_equal(choose_socket(&user, &system), &user);
    const int system_fd = peer_listen(system.text, SOCK_SEQPACKET),
              user_fd = peer_listen(user.text, SOCK_SEQPACKET);
    assert_ptr_equal(choose_socket(&user, &system), &user);
    close(user_fd);
    assert_ptr_equal(choose_socket(&user, &system), &system);
    close(system_fd);
}

static void the_status_lists_more_worlds_than_one_message_holds(void **state) {
    const struct test_daemon *daemon = *state;
    start_daemon(*state, NULL);
    struct game games[100];
    for (uint32_t i = 0; i < COUNT_OF(games); i++) games[i] = game_open(i + 1, (jostle_options){0});
    game_play(&games[99], 3);
    struct daemon_status status;
    assert_ok(daemon_status_fetch(NULL, &status));
    assert_string_equal(status.summary.release, RELEASE_VERSION);
    assert_int_equal(status.summary.pid, (uint32_t)daemon->pid);
    assert_int_equal(status.summary.agents.used, 5050);
    assert_int_equal(status.world_count, 100);
    for (uint32_t i = 0; i < 100; i++) assert_int_equal(status.worlds[i].max_agents, i + 1);
    const struct world_status *last = &status.worlds[99];
    assert_int_equal(last->pid, (uint32_t)getpid());
    assert_int_equal(last->agent_count, 100);
    assert_int_equal(last->frame_count, 3);
    assert_int_not_equal(last->solve_ns, 0);
    daemon_status_free(&status);
    for (size_t i = 0; i < COUNT_OF(games); i++) game_close(&games[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(no_options_mean_the_daemons_settings),
        DAEMON_TEST(a_game_overrides_its_preset_which_overrides_the_daemon),
        DAEMON_TEST(avbd_settings_apply_only_to_an_avbd_world),
        DAEMON_TEST(configured_gravity_is_scaled_to_the_worlds_units),
        DAEMON_TEST(a_bad_option_gets_an_error_that_names_it),
        DAEMON_TEST(options_of_an_older_or_newer_header_are_honoured),
        DAEMON_TEST(capacity_limits_are_enforced_and_a_close_frees_capacity),
        DAEMON_TEST(a_missing_daemon_is_explained),
        DAEMON_TEST(a_forbidden_socket_is_denied),
        DAEMON_TEST(a_file_size_limit_gives_an_error_rather_than_sigxfsz),
        DAEMON_TEST(a_world_leaks_nothing_across_exec_or_after_close),
        DAEMON_TEST(the_user_socket_is_in_a_private_folder),
        DAEMON_TEST(a_stale_user_socket_does_not_hide_the_system_socket),
        DAEMON_TEST(the_status_lists_more_worlds_than_one_message_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
