/* What only libjostle-embedded does. parity_test.sh compares the rest with the daemon. */
#include <fenv.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/engine/physics/math/float_mode.h"
#include "jostle/store.h"
#include "tests/support/fixture.h"
#include "tests/system/embedded/skirmish.h"

enum { CROWD = 300, LARGE_CROWD = 4201, FRAMES = 3 };

static const jostle_options defaults;

/* ---- The library's threads, from outside */

struct workers {
    unsigned count, sleeping_count;
    unsigned long long switch_count;
    unsigned long long blocked; /* the signals that all of them block */
};

static unsigned long long number_after(const char *text, const char *key, int base) {
    const char *at = strstr(text, key);
    assert_non_null(at);
    return strtoull(at + strlen(key), NULL, base);
}

static void add_thread(const char *path, struct workers *workers) {
    char text[8192] = "";
    FILE *file = fopen(path, "re");
    if (!file) return;
    const size_t length = fread(text, 1, sizeof text - 1, file);
    (void)fclose(file);
    if (length == 0 || !strstr(text, "Name:\tjostle-")) return;
    workers->count++;
    workers->sleeping_count += strstr(text, "State:\tS") != NULL;
    workers->switch_count += number_after(text, "\nvoluntary_ctxt_switches:", 10);
    workers->blocked &= number_after(text, "SigBlk:", 16);
}

static struct workers survey_workers(void) {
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
    AWAIT(survey_workers().count == 0);
    return unsetenv("JOSTLE_THREADS") + jostle_set_threads(0);
}

static void worlds_share_the_threads_that_were_asked_for_and_the_last_ends_them(void **state) {
    (void)state;
    setenv("JOSTLE_THREADS", "3", 1);
    jostle_world *first = open_small_world(), *second = open_small_world();
    assert_int_equal(survey_workers().count, 3);
    assert_ok(jostle_set_threads(2));
    jostle_world *third = open_small_world();
    assert_int_equal(survey_workers().count, 3 + 2);
    jostle_close(first);
    assert_int_equal(survey_workers().count, 3 + 2);
    jostle_close(second);
    AWAIT(survey_workers().count == 2);
    jostle_close(third);
    AWAIT(survey_workers().count == 0);
}

static void a_bad_number_of_threads_is_named(void **state) {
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
    const struct workers before = survey_workers();
    usleep(50000);
    const struct workers after = survey_workers();
    return before.sleeping_count == 3 && after.sleeping_count == 3 &&
           before.switch_count == after.switch_count;
}

static void idle_threads_sleep_and_take_none_of_the_games_signals(void **state) {
    (void)state;
    assert_ok(jostle_set_threads(3));
    struct skirmish game = skirmish_open(defaults, LARGE_CROWD, 1);
    skirmish_finish(&game, skirmish_submit(&game));
    AWAIT(stays_asleep());
    const unsigned long long blocked = survey_workers().blocked;
    assert_true(blocked >> (SIGTERM - 1) & 1);
    assert_false(blocked >> (SIGSEGV - 1) & 1);
    sigset_t own;
    pthread_sigmask(SIG_BLOCK, NULL, &own);
    assert_false(sigismember(&own, SIGTERM));
    skirmish_close(&game);
}

/* ---- Frames */

static void frames_are_solved_while_the_game_is_away_and_ring_its_descriptor(void **state) {
    (void)state;
    struct skirmish game = skirmish_open(defaults, CROWD, 1);
    const int fd = jostle_fd(game.world);
    assert_false(is_readable(fd));
    const uint64_t first = skirmish_submit(&game), second = skirmish_submit(&game);
    await_fd(fd);
    assert_ok(jostle_wait(game.world, first, 0, NULL));
    do await_fd(fd);
    while (jostle_wait(game.world, second, 0, NULL) == JOSTLE_E_TIMEOUT);
    AWAIT(jostle_wait(game.world, second, 0, NULL) == JOSTLE_OK && !is_readable(fd));
    skirmish_close(&game);
}

/* The frame would take seconds. */
static void submit_returns_before_the_frame_is_solved_and_close_abandons_it(void **state) {
    (void)state;
    struct skirmish game =
        skirmish_open((jostle_options){.solver = JOSTLE_SOLVER_AVBD, .substeps = 64, .sweeps = 64}, 30000, 1);
    const uint64_t sequence = skirmish_submit(&game);
    assert_fails(jostle_wait(game.world, sequence, 0, NULL), JOSTLE_E_TIMEOUT, "not solved after 0 ms");
    assert_fails(jostle_wait(game.world, sequence, 2, NULL), JOSTLE_E_TIMEOUT, "not solved after 2 ms");
    skirmish_close(&game);
}

static void *play_on_thread(void *digest) {
    *(uint64_t *)digest = skirmish_play(defaults, CROWD, FRAMES);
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

/* Starting 32 workers takes most of the other thread's time, and it holds the library's lock meanwhile. */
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
            _exit(jostle_open(&(jostle_options){.size = sizeof(jostle_options), .max_agents = 1}, &world) !=
                  JOSTLE_OK);
        }
        status = await_exit(child);
    }
    atomic_store(&is_stopped, true);
    pthread_join(thread, NULL);
    assert_ok(jostle_set_threads(0));
    assert_int_equal(status, 0);
}

/* A sanitizer keeps its own state on a thread's stack. */
static void threads_with_small_stacks_play_worlds_at_once(void **state) {
    (void)state;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    const size_t least_bytes = (size_t)PTHREAD_STACK_MIN,
                 stack_bytes = least_bytes > 65536 ? least_bytes : 65536;
    if (!IS_SANITIZED) assert_int_equal(pthread_attr_setstacksize(&attributes, stack_bytes), 0);
    pthread_t threads[4];
    uint64_t digests[COUNT_OF(threads)];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], &attributes, play_on_thread, &digests[i]), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
    pthread_attr_destroy(&attributes);
    const uint64_t alone = skirmish_play(defaults, CROWD, FRAMES);
    for (size_t i = 0; i < COUNT_OF(threads); i++) assert_int_equal(digests[i], alone);
}

/* Rounds toward zero and, as engines do, flushes denormals. */
static void enter_odd_mode(void) {
    fesetround(FE_TOWARDZERO);
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
}

static void leave_odd_mode(void) {
    const int rounding = fegetround();
#if defined(__x86_64__)
    const unsigned control = _mm_getcsr() & ~(unsigned)_MM_EXCEPT_MASK;
    fesetenv(FE_DFL_ENV);
    assert_int_equal(control, 0x8040 | _MM_ROUND_TOWARD_ZERO | _MM_MASK_MASK);
#endif
    fesetenv(FE_DFL_ENV);
    assert_int_equal(rounding, FE_TOWARDZERO);
}

/* Only the library's calls are in that mode, so both worlds get the same records. */
static void the_games_floating_point_mode_stays_and_changes_no_bit(void **state) {
    (void)state;
    const jostle_options options = {.size = sizeof options, .units_per_metre = 39.37f};
    const uint64_t expected = skirmish_play(options, CROWD, 1);
    jostle_world *world;
    enter_odd_mode();
    require_ok(jostle_open(&options, &world));
    leave_odd_mode();

    struct skirmish game = skirmish_open(options, CROWD, 1), twin = {.world = world, .random = 1};
    assert_int_equal(jostle_get_info(world)->settings_hash, jostle_get_info(game.world)->settings_hash);
    struct field_of_battle field;
    skirmish_lay_out(&twin, &field);
    enter_odd_mode();
    require_ok(jostle_create_level(game.world, &field.geometry, &game.level));
    leave_odd_mode();

    skirmish_fill(&game);
    enter_odd_mode();
    require_ok(jostle_submit(game.world, NULL));
    const uint64_t digest = digest_output(skirmish_finish(&game, 1));
    leave_odd_mode();
    assert_int_equal(digest, expected);
    skirmish_close(&game);
    jostle_close(world);
}

static void a_forked_child_is_told_and_leaves_its_parents_world_alone(void **state) {
    (void)state;
    skip_unless(!IS_SANITIZED, "no-sanitizer"); /* they cannot follow threads that start after such a fork */
    const uint64_t expected = skirmish_play(defaults, CROWD, 1);
    struct skirmish game = skirmish_open(defaults, CROWD, 1);
    const pid_t child = fork_child();
    if (child == 0) {
        const bool is_told = jostle_wait(game.world, skirmish_submit(&game), -1, NULL) == JOSTLE_E_INVALID &&
                             strstr(jostle_last_error(), "forked");
        const bool plays = skirmish_play(defaults, CROWD, 1) == expected;
        skirmish_close(&game);
        _exit(is_told && plays ? 0 : 1);
    }
    assert_int_equal(await_exit(child), 0);
    assert_int_equal(digest_output(skirmish_finish(&game, skirmish_submit(&game))), expected);
    skirmish_close(&game);
}

/* ---- Options */

static jostle_status try_options(jostle_options options) {
    options.size = sizeof options;
    jostle_world *world = NULL;
    const jostle_status status = jostle_open(&options, &world);
    assert_true((status == JOSTLE_OK) == (world != NULL));
    jostle_close(world);
    return status;
}

static void what_needs_a_daemon_says_so(void **state) {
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
        TEST(worlds_share_the_threads_that_were_asked_for_and_the_last_ends_them),
        TEST(a_bad_number_of_threads_is_named),
        TEST(idle_threads_sleep_and_take_none_of_the_games_signals),
        TEST(frames_are_solved_while_the_game_is_away_and_ring_its_descriptor),
        TEST(submit_returns_before_the_frame_is_solved_and_close_abandons_it),
        TEST(threads_with_small_stacks_play_worlds_at_once),
        TEST(a_child_forked_while_another_thread_opens_a_world_can_open_its_own),
        TEST(the_games_floating_point_mode_stays_and_changes_no_bit),
        TEST(a_forked_child_is_told_and_leaves_its_parents_world_alone),
        TEST(what_needs_a_daemon_says_so),
        TEST(versions_and_sizes_are_checked_and_the_socket_is_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
