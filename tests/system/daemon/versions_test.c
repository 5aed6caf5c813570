/* Checks that a library and a daemon with different protocol versions refuse each other, and say which to
 * upgrade. */
#include <sys/socket.h>
#include <unistd.h>

#include "client/lib/store/store_admin.h"
#include "tests/support/fixture.h"
#include "tests/support/game.h"
#include "tests/support/peer.h"

/* Only the type, magic number and version are common to all protocols, so the message's size is arbitrary. */
static void every_first_message_of_another_version_gets_one_refusal(void **state) {
    start_daemon(*state, NULL);
    const uint32_t types[] = {MESSAGE_HELLO, MESSAGE_STATUS_REQUEST, MESSAGE_RECORD, MESSAGE_STORE_HELLO};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (uint32_t version = 0; version <= PROTOCOL_VERSION + 1; version++) {
            if (version == PROTOCOL_VERSION) continue;
            const uint32_t message[92] = {types[i], PROTOCOL_MAGIC, version};
            const int socket = peer_connect(*state);
            assert_int_equal(message_send(socket, message, sizeof message), 0);
            expect_refusal(socket, JOSTLE_E_MISMATCH,
                           version < PROTOCOL_VERSION ? "upgrade libjostle"
                                                      : "upgrade and restart the daemon");
            close(socket);
        }
    assert_daemon_serves();
}

/* These are the bytes that release 0.1.0 sends and expects, so they are written as numbers. Its request to
 * record has flags where the version now is. */
static void a_protocol_1_recorder_is_told_to_upgrade(void **state) {
    start_daemon(*state, NULL);
    for (uint32_t flags = 0; flags < 8; flags++) {
        const uint32_t request[22] = {14, 0x4c54534a, flags};
        const int socket = peer_connect(*state);
        assert_int_equal(message_send(socket, request, sizeof request), 0);
        const struct message reply = expect_message(socket, 3);
        int32_t words[128];
        assert_true(message_read(&reply, words, sizeof words));
        assert_int_equal(words[1], 5);
        assert_contains((const char *)&words[2], "upgrade libjostle");
        close(socket);
    }
}

static void a_message_of_the_wrong_size_is_refused(void **state) {
    start_daemon(*state, NULL);
    const struct hello hellos[2] = {peer_hello(10)};
    const size_t sizes[] = {sizeof *hellos - 4, sizeof *hellos + 4};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const int socket = peer_connect(*state);
        assert_int_equal(message_send(socket, hellos, sizes[i]), 0);
        expect_refusal(socket, JOSTLE_E_MISMATCH, "wrong size");
        close(socket);
    }
}

static jostle_status open_world(void) { return try_open((jostle_options){0}); }

static jostle_status list_stores(void) { return store_list_fetch(NULL, &(struct store_list){0}); }

/* Forks a fake daemon that answers the first message with `reply`, and requires `call` to report a mismatch.
 */
static void assert_reply_is_a_mismatch(const struct test_daemon *daemon, jostle_status (*call)(void),
                                       const void *reply, size_t size_bytes) {
    const int listener = peer_listen(daemon->socket, SOCK_SEQPACKET);
    const pid_t child = fork_child();
    if (child == 0) {
        const int socket = accept4(listener, &(struct sockaddr){0}, &(socklen_t){0}, SOCK_CLOEXEC);
        struct message request;
        const int err = message_receive(socket, true, &request, NULL);
        _exit(err ? err : message_send(socket, reply, size_bytes));
    }
    assert_fails(call(), JOSTLE_E_MISMATCH, "upgrade and restart the daemon");
    assert_int_equal(await_exit(child), 0);
    close(listener);
}

/* A daemon of protocol 1 does not check the version. It sends a reply of another size, or an error with a
 * positive status. */
static void the_replies_of_a_protocol_1_daemon_are_a_mismatch(void **state) {
    const uint32_t welcome[56] = {MESSAGE_WELCOME, 1};
    const uint32_t store_reply[56] = {MESSAGE_STORE_REPLY};
    const struct error_message error = {MESSAGE_ERROR, 1, "max_agents is 0"};
    assert_reply_is_a_mismatch(*state, open_world, welcome, sizeof welcome);
    assert_reply_is_a_mismatch(*state, open_world, &error, sizeof error);
    assert_reply_is_a_mismatch(*state, list_stores, store_reply, sizeof store_reply);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(every_first_message_of_another_version_gets_one_refusal),
        DAEMON_TEST(a_protocol_1_recorder_is_told_to_upgrade),
        DAEMON_TEST(a_message_of_the_wrong_size_is_refused),
        DAEMON_TEST(the_replies_of_a_protocol_1_daemon_are_a_mismatch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
