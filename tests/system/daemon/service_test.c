/* Tests the daemon as a systemd service. The test stands in for systemd: it passes the listening socket,
 * receives the sd_notify messages and acts as the journal. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/fixture.h"
#include "tests/support/game.h"
#include "tests/support/peer.h"

/* Passes the listener as descriptor 3, as socket activation does. */
static void pass_socket(void *listener) {
    char pid[16];
    (void)snprintf(pid, sizeof pid, "%d", getpid());
    setenv("LISTEN_PID", pid, 1);
    setenv("LISTEN_FDS", "1", 1);
    dup2(*(const int *)listener, 3);
    (void)fcntl(3, F_SETFD, 0);
}

static void a_passed_socket_is_served_and_left_in_place(void **state) {
    struct test_daemon *daemon = *state;
    int listener = peer_listen(daemon->socket, SOCK_SEQPACKET);
    const struct test_daemon_options options = {.before_exec = pass_socket, .context = &listener};
    const int early = peer_connect(daemon);
    const struct hello hello = peer_hello(1);
    assert_int_equal(message_send(early, &hello, sizeof hello), 0);
    test_daemon_start(daemon, &options);
    expect_message(early, MESSAGE_WELCOME);
    close(early);

    struct game game = game_open(100, (jostle_options){0});
    test_daemon_stop(daemon);
    game_submit(&game);
    assert_status(jostle_wait(game.world, 1, 5, NULL), JOSTLE_E_TIMEOUT);
    test_daemon_start(daemon, &options);
    game_finish(&game, 1);
    assert_int_equal(game.hash, expected_hash(100, 1));
    game_close(&game);
    close(listener);
}

static void a_passed_socket_of_the_wrong_type_is_explained(void **state) {
    struct test_daemon *daemon = *state;
    int listener = peer_listen(daemon->socket, SOCK_STREAM);
    assert_int_equal(test_daemon_run(daemon, &(struct test_daemon_options){.before_exec = pass_socket,
                                                                           .context = &listener}),
                     1);
    assert_contains(test_daemon_log(daemon), "ListenSequentialPacket");
    close(listener);
}

/* Starts a daemon with one worker and a watchdog. Returns the socket that receives its notifications. */
static int start_supervised(struct test_daemon *daemon) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char entry[160], cpu[16];
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s/notify", daemon->folder);
    (void)snprintf(entry, sizeof entry, "NOTIFY_SOCKET=%s", address.sun_path);
    (void)snprintf(cpu, sizeof cpu, "%d", sched_getcpu());
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(fd, (const struct sockaddr *)&address, sizeof address), 0);
    test_daemon_start(daemon,
                      &(struct test_daemon_options){.yaml = "",
                                                    .environment = LIST(entry, "WATCHDOG_USEC=200000"),
                                                    .arguments = LIST("--cores", cpu)});
    return fd;
}

/* Returns whether `expected` has arrived. Reads every queued message, since a full socket would block the
 * daemon. */
static bool was_notified(int fd, const char *expected) {
    bool found = false;
    char text[64];
    for (ssize_t length; (length = recv(fd, text, sizeof text - 1, MSG_DONTWAIT)) > 0;) {
        text[length] = '\0';
        found = found || strcmp(text, expected) == 0;
    }
    return found;
}

static void systemd_is_notified_of_readiness_health_and_stopping(void **state) {
    const int notify = start_supervised(*state);
    assert_true(was_notified(notify, "READY=1"));
    for (int i = 0; i < 3; i++) AWAIT(was_notified(notify, "WATCHDOG=1"));
    test_daemon_stop(*state);
    assert_true(was_notified(notify, "STOPPING=1"));
    close(notify);
}

/* Waits for the next notification other than a watchdog keep-alive. The string is valid until the next
 * call. */
static const char *next_notification(int fd) {
    static char text[1024];
    do {
        await_fd(fd);
        const ssize_t length = recv(fd, text, sizeof text - 1, 0);
        assert_in_range(length, 1, sizeof text - 1);
        text[length] = '\0';
    } while (strcmp(text, "WATCHDOG=1") == 0);
    return text;
}

static void systemd_is_notified_of_each_reload_and_its_outcome(void **state) {
    const int notify = start_supervised(*state);
    assert_string_equal(next_notification(notify), "READY=1");
    test_daemon_reload(*state, "\"x\\nSTOPPING=1\": 1");
    assert_contains(next_notification(notify), "RELOADING=1\nMONOTONIC_USEC=");
    const char *failure = next_notification(notify);
    assert_contains(failure, "READY=1\nSTATUS=kept the old settings");
    assert_contains(failure, "x?STOPPING=1");
    test_daemon_reload(*state, "");
    assert_contains(next_notification(notify), "RELOADING=1\n");
    assert_string_equal(next_notification(notify), "READY=1\nSTATUS=reloaded the settings");
    close(notify);
}

/* Counts the daemon's warnings about stuck workers. Also sets *got_keepalive if a watchdog keep-alive has
 * arrived. */
static unsigned count_stall_warnings(struct test_daemon *daemon, int notify, bool *got_keepalive) {
    unsigned count = 0;
    *got_keepalive = was_notified(notify, "WATCHDOG=1") || *got_keepalive;
    for (const char *at = test_daemon_log(daemon); (at = strstr(at, "stopped making progress")); at++)
        count++;
    return count;
}

static void the_watchdog_gets_no_keepalive_while_the_workers_are_stuck(void **state) {
    struct test_daemon *daemon = *state;
    const int notify = start_supervised(daemon);
    struct game game = game_open(5000, (jostle_options){0});
    const pid_t worker = find_thread(daemon->pid, "worker-0");
    if (ptrace(PTRACE_SEIZE, worker, NULL, NULL) < 0) {
        close(notify);
        game_close(&game);
        skip_unless(false, "ptrace");
    }
    assert_int_equal(ptrace(PTRACE_INTERRUPT, worker, NULL, NULL), 0);
    assert_int_equal(waitpid(worker, NULL, __WALL), worker);
    game_submit(&game);
    bool got_keepalive = false;
    AWAIT(count_stall_warnings(daemon, notify, &got_keepalive) >= 2);
    got_keepalive = false;
    AWAIT(count_stall_warnings(daemon, notify, &got_keepalive) >= 4);
    assert_int_equal(ptrace(PTRACE_DETACH, worker, NULL, NULL), 0);
    assert_false(got_keepalive);
    AWAIT(was_notified(notify, "WATCHDOG=1"));
    close(notify);
    game_finish(&game, 1);
    game_close(&game);
}

static void set_journal_stream(void *unused) {
    (void)unused;
    struct stat stream = {0};
    char text[48];
    (void)fstat(STDERR_FILENO, &stream);
    (void)snprintf(text, sizeof text, "%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);
    setenv("JOURNAL_STREAM", text, 1);
}

static void log_lines_have_priority_prefixes_only_in_the_journal(void **state) {
    test_daemon_start(*state, &(struct test_daemon_options){.before_exec = set_journal_stream});
    assert_status(try_open((jostle_options){.substeps = 1000}), JOSTLE_E_INVALID);
    assert_contains(test_daemon_log(*state), "<6>ready at");
    assert_contains(test_daemon_log(*state), "\n<4>refused");
    test_daemon_stop(*state);
    test_daemon_start(*state, &(struct test_daemon_options){.environment = LIST("JOURNAL_STREAM=1:1")});
    assert_contains(test_daemon_log(*state), "jostled: ready at");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_passed_socket_is_served_and_left_in_place),
        DAEMON_TEST(a_passed_socket_of_the_wrong_type_is_explained),
        DAEMON_TEST(systemd_is_notified_of_readiness_health_and_stopping),
        DAEMON_TEST(systemd_is_notified_of_each_reload_and_its_outcome),
        DAEMON_TEST(the_watchdog_gets_no_keepalive_while_the_workers_are_stuck),
        DAEMON_TEST(log_lines_have_priority_prefixes_only_in_the_journal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
