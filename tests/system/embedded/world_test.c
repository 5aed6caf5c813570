/* Tests what is specific to libjostle-embedded: its threads, forks, floating-point mode and options.
 * parity_test.sh compares everything else with the daemon. */
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/engine/physics/math/float_mode.h"
#include "jostle/store.h"
#include "tests/support/fixture.h"
#include "tests/system/embedded/sample_game.h"

enum { CROWD = 300, LARGE_CROWD = 4201, FRAMES = 3 };

static const jostle_options defaults, with_goals = {.max_goals = 2};

/* ---- The library's worker threads, as /proc shows them */

struct workers {
    unsigned count, sleeping_count;
    pid_t last_id;
    unsigned long long switch_count;
    unsigned long long blocked; /* the mask of signals that every worker blocks */
};

static unsigned long long number_after(const char *text, const char *key, int base) {
    const char *at = strstr(text, key);
    assert_non_null(at);
    return strtoull(at + strlen(key), NULL, base);
}

/* Returns a thread's status file, or "" if the thread has ended. The string is valid until the next call. */
static const char *read_status(const char *path) {
    static char text[8192];
    FILE *file = fopen(path, "re");
    if (!file) return "";
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    (void)fclose(file);
    return text;
}

static void add_thread(const char *path, struct workers *workers) {
    const char *text = read_status(path);
    if (!strstr(text, "Name:\tjostle-")) return;
    workers->count++;
    workers->last_id = (pid_t)number_after(text, "\nPid:", 10);
    workers->sleeping_count += strstr(text, "State:\tS") != NULL;
    workers->switch_count += number_after(text, "\nvoluntary_ctxt_switches:", 10);
    workers->blocked &= number_after(text, "SigBlk:", 16);
}

static struct workers inspect_workers(void) {
    struct workers workers = {.blocked = ULLONG_MAX};
    glob_t found;
    assert_int_equal(glob("/proc/self/task/*/status", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) add_thread(found.gl_pathv[i], &workers);
    globfree(&found);
    return workers;
}

static jostle_world *open_small_world(void) {
    jostle_world *world;
    assert_ok(jostle_open(&(jostle_options){.size = sizeof defaults, .max_agents = 1}, &world));
    return world;
}

static int reset(void **state) {
    (void)state;
    AWAIT(inspect_workers().count == 0);
    return unsetenv("JOSTLE_THREADS") + jostle_set_threads(0);
}

static void worlds_share_a_thread_pool_that_ends_with_the_last_of_them(void **state) {
    (void)state;
    setenv("JOSTLE_THREADS", "3", 1);
    jostle_world *first = open_small_world(), *second = open_small_world();
    assert_int_equal(inspect_workers().count, 3);
    assert_ok(jostle_set_threads(2));
    jostle_world *third = open_small_world();
    assert_int_equal(inspect_workers().count, 3 + 2);
    jostle_close(first);
    assert_int_equal(inspect_workers().count, 3 + 2);
    jostle_close(second);
    AWAIT(inspect_workers().count == 2);
    jostle_close(third);
    AWAIT(inspect_workers().count == 0);
}

static void a_bad_thread_count_gets_a_clear_error(void **state) {
    (void)state;
    const char *const bad[] = {"two", "-1", "257", "2.5", "4 ", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        setenv("JOSTLE_THREADS", bad[i], 1);
        jostle_world *world;
        assert_fails(jostle_open(NULL, &world), JOSTLE_E_INVALID, "JOSTLE_THREADS");
        assert_contains(jostle_last_error(), bad[i]);
    }
}

static bool stays_asleep(void) {
    const struct workers before = inspect_workers();
    usleep(50000);
    const struct workers after = inspect_workers();
    return before.sleeping_count == 3 && after.sleeping_count == 3 &&
           before.switch_count == after.switch_count;
}

static void idle_threads_sleep_and_block_the_games_signals(void **state) {
    (void)state;
    assert_ok(jostle_set_threads(3));
    struct sample_game game = sample_game_open(defaults, LARGE_CROWD, 1);
    sample_game_finish(&game, sample_game_submit(&game));
    AWAIT(stays_asleep());
    const unsigned long long blocked = inspect_workers().blocked;
    assert_true(blocked >> (SIGTERM - 1) & 1);
    assert_false(blocked >> (SIGSEGV - 1) & 1);
    sigset_t own;
    pthread_sigmask(SIG_BLOCK, NULL, &own);
    assert_false(sigismember(&own, SIGTERM));
    sample_game_close(&game);
}

/* ---- Frames */

static void frames_are_solved_in_the_background_and_signal_the_descriptor(void **state) {
    (void)state;
    struct sample_game game = sample_game_open(defaults, CROWD, 1);
    const int fd = jostle_fd(game.world);
    assert_false(is_readable(fd));
    const uint64_t first = sample_game_submit(&game), second = sample_game_submit(&game);
    await_fd(fd);
    assert_ok(jostle_wait(game.world, first, 0, NULL));
    do await_fd(fd);
    while (jostle_wait(game.world, second, 0, NULL) == JOSTLE_E_TIMEOUT);
    AWAIT(jostle_wait(game.world, second, 0, NULL) == JOSTLE_OK && !is_readable(fd));
    sample_game_close(&game);
}

static atomic_bool is_worker_frozen, is_closing;

static void freeze_this_thread(int signal_number) {
    (void)signal_number;
    const int saved_errno = errno;
    atomic_store(&is_worker_frozen, true);
    while (atomic_load(&is_worker_frozen)) (void)poll(NULL, 0, 1);
    errno = saved_errno;
}

/* Holds the only worker in a handler for SIGPROF, which workers leave unblocked for profilers. The worker is
 * asleep when the signal arrives, so it holds no lock. */
static void freeze_worker(void) {
    AWAIT(inspect_workers().sleeping_count == 1);
    assert_int_equal(sigaction(SIGPROF, &(struct sigaction){.sa_handler = freeze_this_thread}, NULL), 0);
    assert_int_equal(syscall(SYS_tgkill, getpid(), inspect_workers().last_id, SIGPROF), 0);
    AWAIT(atomic_load(&is_worker_frozen));
}

/* jostle_close cancels the frame, and then sleeps until the worker has released it. /proc/self/status gives
 * the state of the main thread. */
static void *thaw_worker_once_close_sleeps(void *unused) {
    AWAIT(atomic_load(&is_closing) && strstr(read_status("/proc/self/status"), "State:\tS"));
    atomic_store(&is_worker_frozen, false);
    return unused;
}

/* With the worker frozen, only the game's thread could solve a frame. It must not solve even an empty one. */
static void submit_returns_before_the_frame_is_solved_and_close_abandons_it(void **state) {
    (void)state;
    assert_ok(jostle_set_threads(1));
    struct sample_game game = sample_game_open(defaults, CROWD, 1);
    const int solved_fd = fcntl(jostle_fd(game.world), F_DUPFD_CLOEXEC, 0); /* outlives the world */
    assert_int_not_equal(solved_fd, -1);
    freeze_worker();
    jostle_frame *empty;
    assert_ok(jostle_begin_frame(game.world, &empty));
    assert_ok(jostle_submit(game.world, NULL));
    const uint64_t second = sample_game_submit(&game);
    assert_fails(jostle_wait(game.world, 1, 0, NULL), JOSTLE_E_TIMEOUT, "not solved after 0 ms");
    assert_fails(jostle_wait(game.world, second, 2, NULL), JOSTLE_E_TIMEOUT, "not solved after 2 ms");

    pthread_t thawer;
    assert_int_equal(pthread_create(&thawer, NULL, thaw_worker_once_close_sleeps, NULL), 0);
    atomic_store(&is_closing, true);
    sample_game_close(&game);
    pthread_join(thawer, NULL);
    assert_false(is_readable(solved_fd));
    close(solved_fd);
}

/* A worker that used the world's memory after the close would crash. The test holds whether or not the frame
 * ends first. */
static void closing_a_world_during_its_frame_is_safe(void **state) {
    (void)state;
    struct sample_game game = sample_game_open(
        (jostle_options){.solver = JOSTLE_SOLVER_AVBD, .substeps = 64, .sweeps = 64}, 30000, 1);
    (void)jostle_wait(game.world, sample_game_submit(&game), 2, NULL);
    sample_game_close(&game);
}

static void *play_on_thread(void *digest) {
    *(uint64_t *)digest = sample_game_play(with_goals, CROWD, FRAMES);
    return NULL;
}

static void *open_and_close_until_stopped(void *is_stopped) {
    while (!atomic_load((atomic_bool *)is_stopped)) {
        jostle_world *world = NULL;
        if (jostle_open(&(jostle_options){.size = sizeof(jostle_options), .max_agents = 1}, &world) ==
            JOSTLE_OK)
            jostle_close(world);
    }
    return NULL;
}

/* The other thread spends much of its time starting 32 workers under the thread pool's lock, so many of the
 * children inherit that lock held. Without the pool's fork handler they deadlock, and SIGALRM ends them. */
static void a_child_forked_while_another_thread_opens_a_world_can_open_its_own(void **state) {
    (void)state;
    skip_unless(!IS_SANITIZED, "no-sanitizer"); /* a sanitizer's own locks are not safe across fork */
    atomic_bool is_stopped = false;
    pthread_t thread;
    assert_ok(jostle_set_threads(32));
    assert_int_equal(pthread_create(&thread, NULL, open_and_close_until_stopped, &is_stopped), 0);
    int status = 0;
    for (int i = 0; i < 100 && status == 0; i++) {
        const pid_t child = fork_child();
        if (child == 0) {
            jostle_world *world = NULL;
            alarm(5);
            _exit(-jostle_open(&(jostle_options){.size = sizeof(jostle_options), .max_agents = 1}, &world));
        }
        status = await_exit(child);
    }
    atomic_store(&is_stopped, true);
    pthread_join(thread, NULL);
    assert_ok(jostle_set_threads(0));
    assert_int_equal(status, 0);
}

/* A sanitizer keeps its own state on each thread's stack, so a sanitized build uses the default size. */
static void threads_with_small_stacks_play_worlds_at_once(void **state) {
    (void)state;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    const size_t min_bytes = (size_t)PTHREAD_STACK_MIN, stack_bytes = min_bytes > 65536 ? min_bytes : 65536;
    if (!IS_SANITIZED) assert_int_equal(pthread_attr_setstacksize(&attributes, stack_bytes), 0);
    /* A large frame would step over the default guard. */
    assert_int_equal(pthread_attr_setguardsize(&attributes, 2 << 20), 0);
    pthread_t threads[4];
    uint64_t digests[COUNT_OF(threads)];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], &attributes, play_on_thread, &digests[i]), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
    pthread_attr_destroy(&attributes);
    const uint64_t alone = sample_game_play(with_goals, CROWD, FRAMES);
    for (size_t i = 0; i < COUNT_OF(threads); i++) assert_int_equal(digests[i], alone);
}

/* Rounds toward zero, and flushes denormals to zero as game engines do. */
static void enter_game_float_mode(void) {
    fesetround(FE_TOWARDZERO);
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
}

static void check_and_leave_game_float_mode(void) {
    const int rounding = fegetround();
#if defined(__x86_64__)
    const unsigned control = _mm_getcsr() & ~(unsigned)_MM_EXCEPT_MASK;
    fesetenv(FE_DFL_ENV);
    assert_int_equal(control, 0x8040 | _MM_ROUND_TOWARD_ZERO | _MM_MASK_MASK);
#endif
    fesetenv(FE_DFL_ENV);
    assert_int_equal(rounding, FE_TOWARDZERO);
}

/* Only the library calls run in the game's mode, so the test generates the same records as for the expected
 * digest. */
static void the_games_floating_point_mode_is_preserved_and_changes_no_result(void **state) {
    (void)state;
    const jostle_options options = {.size = sizeof options, .units_per_metre = 39.37f};
    const uint64_t expected = sample_game_play(options, CROWD, 1);
    jostle_world *world;
    enter_game_float_mode();
    require_ok(jostle_open(&options, &world));
    check_and_leave_game_float_mode();

    struct sample_game game = sample_game_open(options, CROWD, 1), twin = {.world = world, .random = 1};
    assert_int_equal(jostle_get_info(world)->settings_hash, jostle_get_info(game.world)->settings_hash);
    struct sample_geometry sample;
    sample_game_make_geometry(&twin, &sample);
    enter_game_float_mode();
    require_ok(jostle_create_level(game.world, &sample.geometry, &game.level));
    check_and_leave_game_float_mode();

    sample_game_fill(&game);
    enter_game_float_mode();
    require_ok(jostle_submit(game.world, NULL));
    const uint64_t digest = digest_output(sample_game_finish(&game, 1));
    check_and_leave_game_float_mode();
    assert_int_equal(digest, expected);
    sample_game_close(&game);
    jostle_close(world);
}

static void an_inherited_world_fails_in_the_child_and_still_works_in_the_parent(void **state) {
    (void)state;
    /* Sanitizers do not support starting threads in the child of a multithreaded process. */
    skip_unless(!IS_SANITIZED, "no-sanitizer");
    const uint64_t expected = sample_game_play(defaults, CROWD, 1);
    struct sample_game game = sample_game_open(defaults, CROWD, 1);
    const pid_t child = fork_child();
    if (child == 0) {
        const bool got_error =
            jostle_wait(game.world, sample_game_submit(&game), -1, NULL) == JOSTLE_E_INVALID &&
            strstr(jostle_last_error(), "forked");
        const bool plays = sample_game_play(defaults, CROWD, 1) == expected;
        sample_game_close(&game);
        _exit(got_error && plays ? 0 : 1);
    }
    assert_int_equal(await_exit(child), 0);
    assert_int_equal(digest_output(sample_game_finish(&game, sample_game_submit(&game))), expected);
    sample_game_close(&game);
}

/* ---- Options */

static jostle_status try_options(jostle_options options) {
    options.size = sizeof options;
    jostle_world *world = NULL;
    const jostle_status status = jostle_open(&options, &world);
    assert_int_equal(world != NULL, status == JOSTLE_OK);
    jostle_close(world);
    return status;
}

static void features_that_need_the_daemon_are_unavailable(void **state) {
    (void)state;
    assert_fails(try_options((jostle_options){.name = "arena"}), JOSTLE_E_UNAVAILABLE,
                 "\"arena\", but a shared world needs the daemon");
    assert_fails(try_options((jostle_options){.preset = "horde"}), JOSTLE_E_UNAVAILABLE,
                 "\"horde\", but a preset needs the daemon");
    jostle_store *store = NULL;
    assert_fails(jostle_store_open(
                     &(jostle_store_options){.size = sizeof(jostle_store_options), .name = "land"}, &store),
                 JOSTLE_E_UNAVAILABLE, "the world store needs the daemon");
    assert_null(store);
    jostle_store_close(store);
}

static void versions_and_sizes_are_checked_and_the_socket_is_ignored(void **state) {
    (void)state;
    assert_fails(try_options((jostle_options){.simulation_version = 9999}), JOSTLE_E_MISMATCH,
                 "simulation_version is 9999");
    assert_fails(try_options((jostle_options){.max_agents = (1 << 24) + 1}), JOSTLE_E_CAPACITY,
                 "at most 16777216");
    assert_ok(try_options((jostle_options){.socket = "/no/such/socket"}));
    jostle_world *world = open_small_world();
    assert_string_equal(jostle_get_info(world)->options->socket, "");
    assert_ok(try_options(*jostle_get_info(world)->options));
    jostle_close(world);
}

#define TEST(name) cmocka_unit_test_setup(name, reset)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(worlds_share_a_thread_pool_that_ends_with_the_last_of_them),
        TEST(a_bad_thread_count_gets_a_clear_error),
        TEST(idle_threads_sleep_and_block_the_games_signals),
        TEST(frames_are_solved_in_the_background_and_signal_the_descriptor),
        TEST(submit_returns_before_the_frame_is_solved_and_close_abandons_it),
        TEST(closing_a_world_during_its_frame_is_safe),
        TEST(threads_with_small_stacks_play_worlds_at_once),
        TEST(a_child_forked_while_another_thread_opens_a_world_can_open_its_own),
        TEST(the_games_floating_point_mode_is_preserved_and_changes_no_result),
        TEST(an_inherited_world_fails_in_the_child_and_still_works_in_the_parent),
        TEST(features_that_need_the_daemon_are_unavailable),
        TEST(versions_and_sizes_are_checked_and_the_socket_is_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
