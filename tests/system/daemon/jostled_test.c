/* Tests jostled as a program: its command line, socket, event loop, CPU pinning and log. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/engine/physics/simd/isa.h"
#include "shm/base/version.h"
#include "tests/support/fixture.h"
#include "tests/support/game.h"
#include "tests/support/peer.h"

static void assert_exits(struct test_daemon *daemon, struct test_daemon_options options, int status,
                         const char *words) {
    const int actual = test_daemon_run(daemon, &options);
    assert_contains(test_daemon_log(daemon), words);
    assert_int_equal(actual, status);
}

static void help_version_and_bad_arguments_exit_at_once(void **state) {
    const struct {
        const char *const *arguments;
        int status;
        const char *words;
    } cases[] = {
        {LIST("--help"), 0, "--state-dir"},
        {LIST("--version"), 0, "jostled " RELEASE_VERSION},
        {LIST("--sokcet", "x"), 2, "unknown option --sokcet"},
        {LIST("--config"), 2, "--config needs a value"},
        {LIST("--socket", ""), 2, "--socket needs a value"},
        {LIST("jostle.yaml"), 2, "--config"},
        {LIST("--isa", "mmx"), 1, "mmx"},
        {LIST("--cores", "many"), 1, "--cores"},
        {LIST("--cores", "1023"), 1, "CPU 1023"},
        {LIST("--state-dir", "/dev/null"), 1, "--state-dir"},
        {LIST("--config", "/dev/null/jostle.yaml"), 1, "/dev/null/jostle.yaml"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_exits(*state, (struct test_daemon_options){.arguments = cases[i].arguments}, cases[i].status,
                     cases[i].words);
}

static void an_instruction_set_is_refused_only_if_the_processor_lacks_it(void **state) {
    static const char *const names[ISA_COUNT] = {"scalar", "sse2", "avx2", "avx512", "neon"};
    for (enum isa isa = ISA_SCALAR; isa < ISA_COUNT; isa++) {
        char refusal[64];
        (void)snprintf(refusal, sizeof refusal, "does not have %s; use auto", names[isa]);
        const struct test_daemon_options options = {.arguments = LIST("--check", "--isa", names[isa])};
        assert_exits(*state, options, !isa_available(isa), isa_available(isa) ? "substeps" : refusal);
    }
}

static void check_prints_the_settings_in_effect_and_opens_nothing(void **state) {
    struct test_daemon *daemon = *state;
    struct test_daemon_options options = {.yaml = "socket: /dev/null/overridden\nphysics: {substeps: 9}",
                                          .arguments = LIST("--check", "--state-dir", daemon->folder)};
    assert_exits(daemon, options, 0, "substeps: 9");
    assert_contains(test_daemon_log(daemon), daemon->socket);
    assert_int_equal(access(daemon->socket, F_OK), -1);
    options.yaml = "physics: {solver: avbd}";
    assert_exits(daemon, options, 0, "solver: avbd");
    options.yaml = "physics:\n  substep: 9";
    assert_exits(daemon, options, 1, "jostle.yaml:2");
}

static void by_default_the_daemon_listens_where_the_library_looks(void **state) {
    struct test_daemon *daemon = *state;
    test_daemon_start(daemon, &(struct test_daemon_options){.no_socket_argument = true});
    /* Check first that this daemon answers, so that the search below cannot fall back to a system-wide
     * daemon. */
    assert_daemon_serves();
    unsetenv("JOSTLE_SOCKET");
    setenv("XDG_RUNTIME_DIR", daemon->folder, 1);
    assert_daemon_serves();
    test_daemon_stop(daemon);

    char entry[160];
    (void)snprintf(entry, sizeof entry, "JOSTLE_SOCKET=%s/new-folder/other.sock", daemon->folder);
    test_daemon_start(daemon,
                      &(struct test_daemon_options){.no_socket_argument = true, .environment = LIST(entry)});
    assert_ok(try_open((jostle_options){.socket = strchr(entry, '=') + 1}));
}

static void assert_socket_has(const struct test_daemon *daemon, mode_t mode, gid_t group) {
    struct stat file;
    assert_int_equal(stat(daemon->socket, &file), 0);
    assert_int_equal(file.st_mode & 0777, mode);
    assert_int_equal(file.st_gid, group);
}

static void the_socket_is_private_until_a_restart_with_a_group(void **state) {
    struct test_daemon *daemon = *state;
    const gid_t group = geteuid() == 0 ? 61003 : getegid();
    char yaml[128];
    (void)snprintf(yaml, sizeof yaml, "socket_group: %u", group);
    start_daemon(daemon, NULL);
    assert_contains(test_daemon_reload(daemon, yaml), "need a restart: socket_group");
    assert_socket_has(daemon, 0600, getegid());
    test_daemon_stop(daemon);
    start_daemon(daemon, yaml);
    assert_socket_has(daemon, 0660, group);
    test_daemon_stop(daemon);

    assert_exits(daemon, (struct test_daemon_options){.yaml = "socket_group: no such group"}, 1,
                 "there is no group \"no such group\"");
    /* cppcheck-suppress getgrgidCalled ; the test has one thread */
    const struct group *own = getgrgid(getegid());
    if (!own) return;
    (void)snprintf(yaml, sizeof yaml, "socket_group: \"%s\"", own->gr_name);
    start_daemon(daemon, yaml);
    assert_socket_has(daemon, 0660, getegid());
}

static void a_stop_with_frames_in_flight_is_clean_and_removes_the_socket(void **state) {
    struct test_daemon *daemon = *state;
    start_daemon(daemon, NULL);
    struct game game = game_open(10000, (jostle_options){0});
    const int silent = peer_connect(daemon);
    game_submit(&game);
    game_submit(&game);
    test_daemon_stop(daemon);
    assert_int_equal(access(daemon->socket, F_OK), -1);
    close(silent);
    game_close(&game);
}

static void a_second_daemon_does_not_replace_a_live_socket(void **state) {
    struct test_daemon *daemon = *state, second = {0};
    start_daemon(daemon, NULL);
    assert_exits(&second, (struct test_daemon_options){.arguments = LIST("--socket", daemon->socket)}, 1,
                 "already running");
    test_daemon_clean(&second);
    assert_daemon_serves();
}

static void another_programs_socket_or_file_is_never_removed(void **state) {
    struct test_daemon *daemon = *state;
    start_daemon(daemon, NULL);
    const int stream = peer_listen(daemon->socket, SOCK_STREAM);
    test_daemon_stop(daemon);
    assert_exits(daemon, (struct test_daemon_options){0}, 1, "in use");
    close(stream);

    assert_int_equal(unlink(daemon->socket), 0);
    close(creat(daemon->socket, 0600));
    assert_exits(daemon, (struct test_daemon_options){0}, 1, "not a socket");
    assert_int_equal(access(daemon->socket, F_OK), 0);
}

/* Makes one system call fail with EPERM, as a container's default seccomp profile does. */
static void forbid_system_call(void *number) {
    struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, *(const uint32_t *)number, 0, 1),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const struct sock_fprog program = {COUNT_OF(filter), filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
        _exit(126);
}

static void io_uring_is_the_default_and_epoll_the_fallback(void **state) {
    start_daemon(*state, NULL);
    const struct daemon_summary plain = summary_of(*state);
    assert_string_equal(plain.event_loop, machine_has_io_uring() ? "io_uring" : "epoll");
    test_daemon_stop(*state);

    uint32_t numbers[] = {SYS_io_uring_setup, SYS_io_uring_enter};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct test_daemon_options options = {.before_exec = forbid_system_call, .context = &numbers[i]};
        test_daemon_start(*state, &options);
        const struct daemon_summary confined = summary_of(*state);
        assert_string_equal(confined.event_loop, "epoll");
        assert_daemon_serves();
        test_daemon_stop(*state);
        options.yaml = "event_loop: io_uring";
        assert_exits(*state, options, 1, "io_uring is not available");
    }
}

static void games_are_served_without_pidfds(void **state) {
    test_daemon_start(*state, &(struct test_daemon_options){.before_exec = forbid_system_call,
                                                            .context = &(uint32_t){SYS_pidfd_open}});
    assert_daemon_serves();
}

static void limit_descriptors(void *unused) {
    (void)unused;
    (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){48, 48});
}

static void a_low_descriptor_limit_gives_clear_refusals(void **state) {
    test_daemon_start(*state, &(struct test_daemon_options){.before_exec = limit_descriptors});
    struct game games[24];
    const uint32_t limit = summary_of(*state).clients.limit;
    assert_in_range(limit, 1, COUNT_OF(games));
    for (uint32_t i = 0; i < limit; i++) games[i] = game_open(1, (jostle_options){0});
    assert_fails(try_open((jostle_options){0}), JOSTLE_E_CAPACITY, "open files");
    for (uint32_t i = 0; i < limit; i++) game_close(&games[i]);
}

static void a_worker_is_pinned_to_the_core_that_is_listed(void **state) {
    struct test_daemon *daemon = *state;
    char cpu[16];
    (void)snprintf(cpu, sizeof cpu, "%d", sched_getcpu());
    test_daemon_start(daemon, &(struct test_daemon_options){.arguments = LIST("--cores", cpu)});
    assert_string_equal(thread_status(daemon->pid, find_thread(daemon->pid, "worker-0"), "Cpus_allowed_list"),
                        cpu);
    const struct daemon_summary summary = summary_of(daemon);
    assert_true(summary.pinned);
    assert_int_equal(summary.worker_count, 1);
    assert_string_equal(summary.cores, cpu);
}

/* Returns the total voluntary context switches of the daemon's main threads, or -1 if one of them is not
 * asleep. */
static long count_wake_ups(pid_t pid) {
    const pid_t threads[] = {pid, find_thread(pid, "cleanup"), find_thread(pid, "worker-0"),
                             find_thread(pid, "worker-1")};
    long count = 0;
    for (size_t i = 0; i < COUNT_OF(threads) && threads[i]; i++) {
        if (thread_status(pid, threads[i], "State")[0] != 'S') return -1;
        count += strtol(thread_status(pid, threads[i], "voluntary_ctxt_switches"), NULL, 10);
    }
    return count;
}

static bool sleeps_undisturbed(pid_t pid) {
    const long before = count_wake_ups(pid);
    if (before >= 0) (void)poll(NULL, 0, 300);
    return before >= 0 && count_wake_ups(pid) == before;
}

static void an_idle_daemon_never_wakes(void **state) {
    struct test_daemon *daemon = *state;
    start_daemon(daemon, NULL);
    struct game game = game_open(3000, (jostle_options){0});
    game_play(&game, 2);
    assert_daemon_serves();
    AWAIT(sleeps_undisturbed(daemon->pid));
    game_close(&game);
}

static void a_connection_times_out_before_its_hello_but_not_after(void **state) {
    start_daemon(*state, NULL);
    struct peer paused = peer_greet(*state, 10);
    const int silent = peer_connect(*state);
    expect_refusal(silent, JOSTLE_E_UNAVAILABLE, "no hello");
    peer_offer(&paused, paused.segments[SEGMENT_INPUT].fd, paused.segments[SEGMENT_OUTPUT].fd);
    expect_message(paused.socket, MESSAGE_ATTACHED);
    close(silent);
    peer_close(&paused);
}

static void a_games_text_cannot_forge_or_flood_the_log(void **state) {
    start_daemon(*state, NULL);
    assert_status(
        try_open((jostle_options){.preset = "\x9b\xff\xe2\x80\xa8\xe2\x80\xae\xe2\x80\xac caf\xc3\xa9\xc3"}),
        JOSTLE_E_INVALID);
    assert_contains(test_daemon_log(*state), "\"??????????? caf\xc3\xa9?\"");
    for (int i = 0; i < 400; i++)
        assert_status(try_open((jostle_options){.preset = "%n\n<0>forged\033[2J\xc2\x9b"}), JOSTLE_E_INVALID);
    assert_contains(test_daemon_log(*state), "\"%n?<0>forged?[2J??\"");
    assert_contains(test_daemon_log(*state), "too many lines");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(help_version_and_bad_arguments_exit_at_once),
        DAEMON_TEST(an_instruction_set_is_refused_only_if_the_processor_lacks_it),
        DAEMON_TEST(check_prints_the_settings_in_effect_and_opens_nothing),
        DAEMON_TEST(by_default_the_daemon_listens_where_the_library_looks),
        DAEMON_TEST(the_socket_is_private_until_a_restart_with_a_group),
        DAEMON_TEST(a_stop_with_frames_in_flight_is_clean_and_removes_the_socket),
        DAEMON_TEST(a_second_daemon_does_not_replace_a_live_socket),
        DAEMON_TEST(another_programs_socket_or_file_is_never_removed),
        DAEMON_TEST(io_uring_is_the_default_and_epoll_the_fallback),
        DAEMON_TEST(games_are_served_without_pidfds),
        DAEMON_TEST(a_low_descriptor_limit_gives_clear_refusals),
        DAEMON_TEST(a_worker_is_pinned_to_the_core_that_is_listed),
        DAEMON_TEST(an_idle_daemon_never_wakes),
        DAEMON_TEST(a_connection_times_out_before_its_hello_but_not_after),
        DAEMON_TEST(a_games_text_cannot_forge_or_flood_the_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
