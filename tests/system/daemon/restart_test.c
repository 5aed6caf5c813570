/* Checks that a game with a private world survives a restart of the daemon, with the same results. */
#include <sys/socket.h>
#include <unistd.h>

#include "client/lib/daemon/link.h"
#include "client/lib/world.h"
#include "shm/base/clock.h"
#include "tests/support/fixture.h"
#include "tests/support/game.h"
#include "tests/support/peer.h"
#include "tests/support/random.h"

static const jostle_options defaults = {0};

static void a_new_daemon_solves_the_frames_in_flight_with_the_old_settings(void **state) {
    start_daemon(*state, "presets: {mine: {}}");
    struct game game = game_open(400, (jostle_options){.preset = "mine"});
    game_play(&game, 3);
    test_daemon_pause(*state);
    game_submit(&game);
    game_submit(&game);
    test_daemon_kill(*state);
    assert_status(jostle_wait(game.world, 4, 20, NULL), JOSTLE_E_TIMEOUT);

    start_daemon(*state, "physics: {substeps: 2, gravity: 1}\ncapacity: {ring_slots: 5}");
    for (uint64_t sequence = 4; sequence <= 5; sequence++) {
        const jostle_output *output = NULL;
        assert_ok(jostle_wait(game.world, sequence, -1, &output));
        assert_int_equal(output->tick, sequence);
        assert_int_equal(output->hash, expected_hash(400, 4));
    }
    game_close(&game);
}

static void kills_at_random_moments_change_no_result(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(2000, defaults);
    uint64_t seed = 1;
    for (int frame = 0; frame < 12; frame++) {
        const uint64_t sequence = game_submit(&game);
        /* Repeated kills interrupt the game's handshake with the daemon that has just started. */
        for (uint32_t kill_count = random_below(&seed, 3); kill_count > 0; kill_count--) {
            for (uint32_t step = random_below(&seed, 4); step > 0; step--) {
                (void)jostle_wait(game.world, sequence, 0, NULL);
                usleep(random_below(&seed, 500));
            }
            test_daemon_kill(*state);
            start_daemon(*state, NULL);
        }
        game_finish(&game, sequence);
    }
    assert_int_equal(game.hash, expected_hash(2000, 12));
    game_close(&game);
}

static void a_restart_between_frames_goes_unnoticed(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(100, defaults);
    game_play(&game, 1);
    test_daemon_stop(*state);
    start_daemon(*state, NULL);
    game_play(&game, 1);
    assert_int_equal(game.hash, expected_hash(100, 2));
    game_close(&game);
}

static void a_game_that_only_polls_the_descriptor_survives_a_restart(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(100, defaults);
    const int fd = jostle_fd(game.world);
    test_daemon_pause(*state);
    game_submit(&game);
    test_daemon_kill(*state);
    for (int i = 0; i < 3; i++) {
        await_fd(fd);
        assert_status(jostle_wait(game.world, 1, 0, NULL), JOSTLE_E_TIMEOUT);
    }
    start_daemon(*state, NULL);
    assert_ok(wait_by_descriptor(&game, fd, 1));

    /* With no frame in flight, a wait only clears the descriptor. The next submit starts to reconnect. */
    test_daemon_stop(*state);
    assert_ok(wait_by_descriptor(&game, fd, 1));
    assert_false(is_readable(fd));
    start_daemon(*state, NULL);
    assert_ok(wait_by_descriptor(&game, fd, game_submit(&game)));
    assert_int_equal(jostle_fd(game.world), fd);
    game_close(&game);
}

/* Returns a game that has submitted frame 1 after its daemon stopped. */
static struct game game_without_daemon(struct test_daemon *daemon) {
    start_daemon(daemon, NULL);
    struct game game = game_open(100, defaults);
    test_daemon_stop(daemon);
    game_submit(&game);
    assert_status(jostle_wait(game.world, 1, 0, NULL), JOSTLE_E_TIMEOUT);
    return game;
}

/* The library's timeout runs as two halves of five seconds. The test moves each deadline rather than wait for
 * it. */
static void after_ten_seconds_a_wait_gives_up_and_a_later_one_may_succeed(void **state) {
    const uint64_t before_ns = monotonic_ns();
    struct game game = game_without_daemon(*state);
    uint64_t *deadline_ns = &link_of(game.world->backend)->timeout.deadline_ns;
    assert_in_range(*deadline_ns - 5 * NS_PER_S, before_ns, monotonic_ns());
    const uint64_t halfway_ns = *deadline_ns = monotonic_ns();
    assert_status(jostle_wait(game.world, 1, 0, NULL), JOSTLE_E_TIMEOUT);
    assert_in_range(*deadline_ns - 5 * NS_PER_S, halfway_ns, monotonic_ns());
    *deadline_ns = monotonic_ns() + 30 * NS_PER_MS;
    assert_fails(jostle_wait(game.world, 1, -1, NULL), JOSTLE_E_UNAVAILABLE, "10 seconds");
    assert_status(jostle_wait(game.world, 1, -1, NULL), JOSTLE_E_UNAVAILABLE);
    start_daemon(*state, NULL);
    AWAIT(jostle_wait(game.world, 1, -1, NULL) == JOSTLE_OK);
    game_close(&game);
}

/* Acts as a daemon: accepts the game's connection and reads its hello. Returns the connected socket. */
static int accept_hello(int listener, const struct game *game, struct hello *hello) {
    AWAIT(jostle_wait(game->world, 1, 0, NULL) == JOSTLE_E_TIMEOUT && is_readable(listener));
    const int socket = accept(listener, NULL, NULL);
    const struct message message = expect_message(socket, MESSAGE_HELLO);
    message_read(&message, hello, sizeof *hello);
    return socket;
}

static void a_daemon_with_another_simulation_version_is_a_mismatch(void **state) {
    const struct test_daemon *daemon = *state;
    struct game game = game_without_daemon(*state);
    const jostle_info *info = jostle_get_info(game.world);
    const int listener = peer_listen(daemon->socket, SOCK_SEQPACKET);
    struct hello hello;
    const int socket = accept_hello(listener, &game, &hello);
    assert_int_equal(hello.simulation_version, info->simulation_version);
    const struct welcome welcome = {.type = MESSAGE_WELCOME,
                                    .simulation_version = info->simulation_version + 1,
                                    .settings_hash = info->settings_hash,
                                    .params = hello.params};
    assert_int_equal(message_send(socket, &welcome, sizeof welcome), 0);
    assert_fails(jostle_wait(game.world, 1, -1, NULL), JOSTLE_E_MISMATCH, "simulation_version");
    close(socket);
    close(listener);
    game_close(&game);
}

static void a_socket_that_never_answers_does_not_block_a_wait_for_ever(void **state) {
    const struct test_daemon *daemon = *state;
    struct game game = game_without_daemon(*state);
    const int listener = peer_listen(daemon->socket, SOCK_SEQPACKET);
    struct hello hello;
    const int socket = accept_hello(listener, &game, &hello);
    link_of(game.world->backend)->timeout = (struct timeout){.deadline_ns = 1, .is_second_half = true};
    link_of(game.world->backend)->request_ns = 1;
    assert_fails(jostle_wait(game.world, 1, -1, NULL), JOSTLE_E_UNAVAILABLE, "not answered");
    close(socket);
    close(accept_hello(listener, &game, &hello));
    assert_fails(jostle_wait(game.world, 1, -1, NULL), JOSTLE_E_UNAVAILABLE, "hung up");
    close(listener);
    game_close(&game);
}

/* The deadlines are moved into the past, as if a debugger had stopped the game while it waited for a
 * reply. */
static void a_game_suspended_while_reconnecting_finds_the_next_daemon(void **state) {
    const struct test_daemon *daemon = *state;
    struct game game = game_without_daemon(*state);
    const int listener = peer_listen(daemon->socket, SOCK_SEQPACKET);
    struct hello hello;
    close(accept_hello(listener, &game, &hello));
    close(listener);
    start_daemon(*state, NULL);
    link_of(game.world->backend)->timeout = (struct timeout){.deadline_ns = 1, .is_second_half = true};
    link_of(game.world->backend)->request_ns = 1;
    assert_ok(jostle_wait(game.world, 1, -1, NULL));
    game_close(&game);
}

static void an_open_outlives_a_daemon_that_dies_before_it_answers(void **state) {
    const struct test_daemon *daemon = *state;
    const int listener = peer_listen(daemon->socket, SOCK_SEQPACKET);
    const pid_t child = fork_child();
    if (child == 0) {
        close(listener);
        _exit(-try_open(defaults));
    }
    const int socket = accept(listener, NULL, NULL);
    expect_message(socket, MESSAGE_HELLO);
    close(listener);
    close(socket);
    start_daemon(*state, NULL);
    assert_int_equal(await_exit(child), 0);
}

static void a_new_daemon_without_capacity_fails_the_wait(void **state) {
    struct game game = game_without_daemon(*state);
    start_daemon(*state, "capacity: {agents: 99, agents_per_client: 1}");
    assert_fails(jostle_wait(game.world, 1, -1, NULL), JOSTLE_E_CAPACITY, "capacity.agents");
    game_close(&game);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_new_daemon_solves_the_frames_in_flight_with_the_old_settings),
        DAEMON_TEST(kills_at_random_moments_change_no_result),
        DAEMON_TEST(a_restart_between_frames_goes_unnoticed),
        DAEMON_TEST(a_game_that_only_polls_the_descriptor_survives_a_restart),
        DAEMON_TEST(after_ten_seconds_a_wait_gives_up_and_a_later_one_may_succeed),
        DAEMON_TEST(a_daemon_with_another_simulation_version_is_a_mismatch),
        DAEMON_TEST(a_socket_that_never_answers_does_not_block_a_wait_for_ever),
        DAEMON_TEST(a_game_suspended_while_reconnecting_finds_the_next_daemon),
        DAEMON_TEST(an_open_outlives_a_daemon_that_dies_before_it_answers),
        DAEMON_TEST(a_new_daemon_without_capacity_fails_the_wait),
    };
    return run_with_each_loop(tests, COUNT_OF(tests));
}
