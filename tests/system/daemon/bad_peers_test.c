/* Clients that misuse the socket, or die. After each case the daemon must still serve games, and must have
 * leaked no capacity, descriptor or mapping. */
#include <netinet/in.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/fixture.h"
#include "tests/support/game.h"
#include "tests/support/peer.h"
#include "tests/support/random.h"

static unsigned descriptors_at_start;

static struct test_daemon *start_and_count_descriptors(void **state) {
    struct test_daemon *daemon = *state;
    start_daemon(daemon, NULL);
    descriptors_at_start = count_descriptors(daemon->pid);
    return daemon;
}

static void assert_recovers(const struct test_daemon *daemon) {
    assert_daemon_serves();
    AWAIT(summary_of(daemon).agents.used == 0);
    AWAIT(count_descriptors(daemon->pid) == descriptors_at_start);
    AWAIT(count_mappings(daemon->pid, "memfd:") == 0);
}

static void messages_in_the_wrong_order_are_refused(void **state) {
    const struct test_daemon *daemon = start_and_count_descriptors(state);
    const uint32_t types[] = {
        0,   MESSAGE_WELCOME, MESSAGE_ATTACH, MESSAGE_SUBMITTED, MESSAGE_LEVEL_UPLOAD, MESSAGE_LEVEL_DROP,
        1000};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const int socket = peer_connect(daemon);
        assert_int_equal(message_send(socket, &types[i], sizeof *types), 0);
        expect_refusal(socket, JOSTLE_E_MISMATCH, "out of turn");
        close(socket);
    }
    struct peer peer = peer_open(daemon, 10);
    const struct hello hello = peer_hello(10);
    assert_int_equal(message_send(peer.socket, &hello, sizeof hello), 0);
    expect_refusal(peer.socket, JOSTLE_E_MISMATCH, "out of turn");
    peer_close(&peer);
    assert_recovers(daemon);
}

/* Sends the message with up to three bits flipped, and sometimes with a wrong size. `fds` may be NULL. */
static void send_corrupted(int socket, const void *message, size_t size_bytes, const int *fds,
                           uint64_t *seed) {
    unsigned char bytes[2 * MAX_MESSAGE_BYTES] = {0};
    memcpy(bytes, message, size_bytes);
    for (uint32_t i = random_below(seed, 4); i > 0; i--)
        bytes[random_below(seed, (uint32_t)size_bytes)] ^= (unsigned char)(1 << random_below(seed, 8));
    if (random_below(seed, 4) == 0)
        size_bytes = random_below(seed, random_below(seed, 2) ? 400 : sizeof bytes);
    send_with_descriptors(socket, bytes, size_bytes, fds ? fds : &socket, fds ? RING_SEGMENT_COUNT : 0);
}

static void send_corrupted_attach(const struct test_daemon *daemon, uint64_t *seed) {
    struct peer peer = peer_greet(daemon, 64);
    const struct attach message = {.type = MESSAGE_ATTACH};
    ring_submit(&peer.ring, 1, &(struct frame_header){.dt = 0.01f, .counts.agents = 64});
    send_corrupted(peer.socket, &message, sizeof message,
                   (const int[]){peer.segments[0].fd, peer.segments[1].fd}, seed);
    await_fd(peer.socket);
    peer_close(&peer);
}

static void corrupted_messages_do_no_harm(void **state) {
    const struct test_daemon *daemon = start_and_count_descriptors(state);
    for (uint64_t seed = 0, round = 0; round < 300; round++) {
        const struct hello hello = peer_hello(64);
        const int socket = peer_connect(daemon);
        send_corrupted(socket, &hello, sizeof hello, NULL, &seed);
        await_fd(socket);
        close(socket);
        send_corrupted_attach(daemon, &seed);
    }
    assert_recovers(daemon);
}

static void stray_descriptors_are_closed(void **state) {
    const struct test_daemon *daemon = start_and_count_descriptors(state);
    int ends[2], strays[MAX_PACKET_DESCRIPTORS];
    assert_int_equal(pipe(ends), 0);
    for (size_t i = 0; i < COUNT_OF(strays); i++) strays[i] = ends[1];
    struct peer attached = peer_open(daemon, 10), welcomed = peer_greet(daemon, 10);
    const int unidentified = peer_connect(daemon);
    send_with_descriptors(attached.socket, &(uint32_t){MESSAGE_SUBMITTED}, 4, strays, COUNT_OF(strays));
    send_with_descriptors(welcomed.socket, &(struct attach){.type = MESSAGE_ATTACH}, sizeof(struct attach),
                          strays, 3);
    send_with_descriptors(unidentified, "", 0, strays, 1);
    close(ends[1]);
    await_fd(ends[0]); /* end of file: the daemon has closed every copy of the write end */
    expect_refusal(attached.socket, JOSTLE_E_INVALID, "descriptors");
    close(ends[0]);
    close(unidentified);
    peer_close(&attached);
    peer_close(&welcomed);
    assert_recovers(daemon);
}

/* Returns a loopback TCP socket whose last close blocks for an hour, because of SO_LINGER and unsent data. */
static int make_lingering_socket(int *listener) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t address_bytes = sizeof address;
    *listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    skip_unless(bind(*listener, (struct sockaddr *)&address, address_bytes) >= 0 &&
                    listen(*listener, 1) >= 0 &&
                    getsockname(*listener, (struct sockaddr *)&address, &address_bytes) >= 0 &&
                    connect(fd, (struct sockaddr *)&address, address_bytes) >= 0,
                "loopback");
    static const char filler[1 << 16];
    while (send(fd, filler, sizeof filler, MSG_DONTWAIT) > 0) {
    }
    const struct linger linger = {.l_onoff = 1, .l_linger = 3600};
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger), 0);
    return fd;
}

static void descriptors_that_are_slow_to_close_stall_nothing(void **state) {
    const struct test_daemon *daemon = start_and_count_descriptors(state);
    const int socket = peer_connect(daemon);
    int listeners[2];
    test_daemon_pause(daemon);
    /* The daemon receives the first descriptor. The second is still queued when it closes the connection. */
    for (size_t i = 0; i < COUNT_OF(listeners); i++) {
        const int lingering = make_lingering_socket(&listeners[i]);
        send_with_descriptors(socket, "junk", 4, &lingering, 1);
        close(lingering);
    }
    test_daemon_resume(daemon);
    expect_refusal(socket, JOSTLE_E_INVALID, "descriptors");
    close(socket);
    assert_recovers(daemon);
    for (size_t i = 0; i < COUNT_OF(listeners); i++) close(listeners[i]);
}

static void a_peer_that_never_reads_blocks_nothing(void **state) {
    const struct test_daemon *daemon = start_and_count_descriptors(state);
    struct peer peer = peer_open(daemon, 10);
    ring_ask_for_wake(&peer.ring, true);
    for (uint64_t sequence = 2; sequence <= 1000; sequence += 2) {
        ring_submit(&peer.ring, sequence - 1, &(struct frame_header){.dt = 0.01f});
        peer_submit(&peer, sequence, (struct frame_header){.dt = 0.01f});
        AWAIT(ring_solved(&peer.ring) == sequence);
    }
    const int socket = peer_connect(daemon);
    const struct status_request request = {
        .type = MESSAGE_STATUS_REQUEST, .magic = PROTOCOL_MAGIC, .protocol_version = PROTOCOL_VERSION};
    while (send(socket, &request, sizeof request, MSG_NOSIGNAL) > 0) {
    }
    assert_contains(test_daemon_log(*state), "cannot send an answer");
    close(socket);
    peer_close(&peer);
    assert_recovers(daemon);
}

static void a_flood_of_messages_does_not_starve_other_clients(void **state) {
    const struct test_daemon *daemon = start_and_count_descriptors(state);
    struct peer peer = peer_open(daemon, 10);
    const pid_t flooder = fork_child();
    if (flooder == 0)
        for (;;) peer_submit(&peer, ring_solved(&peer.ring) + 2, (struct frame_header){.dt = 0.01f});
    AWAIT(ring_solved(&peer.ring) > 100);
    assert_daemon_serves();
    kill(flooder, SIGKILL);
    await_exit(flooder);
    peer_close(&peer);
    assert_recovers(daemon);
}

static void silent_connections_do_not_lock_games_out(void **state) {
    const struct test_daemon *daemon = start_and_count_descriptors(state);
    int sockets[400];
    for (size_t i = 0; i < COUNT_OF(sockets); i++) sockets[i] = peer_connect(daemon);
    assert_daemon_serves();
    expect_refusal(sockets[0], JOSTLE_E_UNAVAILABLE, "too many");
    for (size_t i = 0; i < COUNT_OF(sockets); i++) close(sockets[i]);
    assert_recovers(daemon);
}

static void running_out_of_descriptors_only_delays_a_game(void **state) {
    const struct test_daemon *daemon = start_and_count_descriptors(state);
    struct game game = game_open(50, (jostle_options){0});
    struct rlimit original;
    assert_int_equal(prlimit(daemon->pid, RLIMIT_NOFILE, NULL, &original), 0);
    assert_int_equal(prlimit(daemon->pid, RLIMIT_NOFILE, &(struct rlimit){3, original.rlim_max}, NULL), 0);
    const int socket = peer_connect(daemon);
    const struct hello hello = peer_hello(10);
    assert_int_equal(message_send(socket, &hello, sizeof hello), 0);
    test_daemon_await_log(*state, "cannot accept");
    game_play(&game, 2);
    assert_int_equal(prlimit(daemon->pid, RLIMIT_NOFILE, &original, NULL), 0);
    expect_message(socket, MESSAGE_WELCOME);
    close(socket);
    game_close(&game);
    assert_recovers(daemon);
}

static void a_game_that_dies_during_a_frame_leaks_nothing(void **state) {
    const struct test_daemon *daemon = start_and_count_descriptors(state);
    for (useconds_t delay_us = 0; delay_us < 3000; delay_us += 500) {
        const pid_t child = fork_child();
        if (child == 0) {
            const struct game game = game_open(10000, (jostle_options){0});
            game_submit(&game);
            game_submit(&game);
            usleep(delay_us);
            (void)raise(SIGKILL);
        }
        assert_int_equal(await_exit(child), 128 + SIGKILL);
    }
    assert_recovers(daemon);
}

static void a_world_closes_when_its_game_dies_even_if_a_child_has_the_socket(void **state) {
    const struct test_daemon *daemon = start_and_count_descriptors(state);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const pid_t child = fork_child();
    if (child == 0) {
        (void)game_open(10, (jostle_options){0});
        close(ends[1]);
        char byte;
        _exit(fork() == 0 ? (int)read(ends[0], &byte, 1) : 0);
    }
    assert_int_equal(await_exit(child), 0);
    assert_recovers(daemon);
    assert_contains(test_daemon_log(*state), "the process has ended");
    close(ends[0]);
    close(ends[1]);
}

static void a_forked_child_neither_closes_nor_keeps_its_parents_world(void **state) {
    const struct test_daemon *daemon = start_and_count_descriptors(state);
    struct game game = game_open(10, (jostle_options){0});
    const pid_t closer = fork_child();
    if (closer == 0) {
        game_close(&game);
        _exit(0);
    }
    assert_int_equal(await_exit(closer), 0);
    assert_int_equal(summary_of(daemon).worlds.used, 1);

    const pid_t holder = fork_child();
    if (holder == 0) _exit(pause());
    game_close(&game);
    assert_recovers(daemon);
    kill(holder, SIGKILL);
    await_exit(holder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(messages_in_the_wrong_order_are_refused),
        DAEMON_TEST(corrupted_messages_do_no_harm),
        DAEMON_TEST(stray_descriptors_are_closed),
        DAEMON_TEST(descriptors_that_are_slow_to_close_stall_nothing),
        DAEMON_TEST(a_peer_that_never_reads_blocks_nothing),
        DAEMON_TEST(a_flood_of_messages_does_not_starve_other_clients),
        DAEMON_TEST(silent_connections_do_not_lock_games_out),
        DAEMON_TEST(running_out_of_descriptors_only_delays_a_game),
        DAEMON_TEST(a_game_that_dies_during_a_frame_leaks_nothing),
        DAEMON_TEST(a_world_closes_when_its_game_dies_even_if_a_child_has_the_socket),
        DAEMON_TEST(a_forked_child_neither_closes_nor_keeps_its_parents_world),
    };
    return run_with_each_loop(tests, COUNT_OF(tests));
}
