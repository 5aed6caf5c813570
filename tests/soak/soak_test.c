/* The soak test. Games keep playing while the daemon and other games are killed, stopped or corrupted. Their
 * results must equal those of an undisturbed run, and the daemon must leak nothing. Usage: soak_test [KILLS
 * [SEED]] */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shm/base/clock.h"
#include "tests/soak/checked_games.h"
#include "tests/soak/faulty_games.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"

enum { VICTIM_COUNT = 4, MAX_PAUSE_US = 40000, HEAP_SLACK_KIB = 1024 };

static uint32_t kill_count = 12;
static uint64_t seed = 1;

struct soak {
    struct test_daemon *daemon;
    struct shared_state *shared;
    pid_t checked_games[CHECKED_GAME_COUNT], victims[VICTIM_COUNT], corrupter;
    _Atomic uint32_t *corrupted_count;
    uint32_t stop_count, victim_kill_count;
};

/* ---- Processes */

/* A failed assertion must abort the child. Otherwise cmocka would go on to run the parent's tests in it. */
static pid_t fork_game(void) {
    const pid_t child = fork_child();
    if (child == 0) setenv("CMOCKA_TEST_ABORT", "1", 1);
    return child;
}

static void start_checked_games(struct soak *soak) {
    for (uint32_t game = 0; game < CHECKED_GAME_COUNT; game++) {
        soak->checked_games[game] = fork_game();
        if (soak->checked_games[game] > 0) continue;
        play_checked_game(soak->shared, game);
        _exit(0);
    }
}

static void await_checked_games(const struct soak *soak) {
    for (uint32_t game = 0; game < CHECKED_GAME_COUNT; game++) {
        const struct hash_log *log = &soak->shared->logs[game];
        while (log->length < log->planned_length && !soak->shared->should_stop) {
            const uint32_t length = log->length;
            AWAIT(log->length > length || log->length == log->planned_length);
        }
        assert_int_equal(await_exit(soak->checked_games[game]), 0);
    }
}

static void start_victim(pid_t *victim) {
    const uint64_t own_seed = random_next(&seed);
    *victim = fork_game();
    if (*victim == 0) play_until_killed(own_seed);
}

/* Also checks that the process had not already died. */
static void kill_and_reap(pid_t victim) {
    assert_int_equal(kill(victim, SIGKILL), 0);
    assert_int_equal(await_exit(victim), 128 + SIGKILL);
}

static void start_faulty_games(struct soak *soak) {
    for (uint32_t i = 0; i < VICTIM_COUNT; i++) start_victim(&soak->victims[i]);
    soak->corrupter = fork_game();
    if (soak->corrupter == 0) corrupt_shared_memory(seed, soak->corrupted_count);
}

/* ---- Fault injection */

static void signal_random_victim(struct soak *soak) {
    pid_t *victim = &soak->victims[random_below(&seed, VICTIM_COUNT)];
    const uint32_t action = random_below(&seed, 3);
    usleep(random_below(&seed, MAX_PAUSE_US));
    if (action == 0) {
        kill_and_reap(*victim);
        start_victim(victim);
    } else {
        assert_int_equal(kill(*victim, action == 1 ? SIGSTOP : SIGCONT), 0);
    }
    soak->victim_kill_count += action == 0;
    soak->stop_count += action == 1;
}

static void await_progress(const struct soak *soak) {
    uint32_t lengths[CHECKED_GAME_COUNT];
    for (uint32_t game = 0; game < CHECKED_GAME_COUNT; game++)
        lengths[game] = soak->shared->logs[game].length;
    for (uint32_t game = 0; game < CHECKED_GAME_COUNT; game++)
        AWAIT(soak->shared->logs[game].length > lengths[game]);
}

/* Half of the kills come while the games are still reconnecting. The event loop alternates, ending with the
 * default so that the footprints are comparable. The last daemon stays up while many clients come and go, to
 * expose leaks. */
static void inject_faults(struct soak *soak) {
    for (uint32_t i = 0; i < kill_count; i++) {
        if (random_below(&seed, 2)) await_progress(soak);
        signal_random_victim(soak);
        test_daemon_kill(soak->daemon);
        const char *yaml = (kill_count - i) % 2 ? NULL : "event_loop: epoll";
        test_daemon_start(soak->daemon, &(struct test_daemon_options){.yaml = yaml});
    }
    for (uint32_t i = 0; i < kill_count; i++) signal_random_victim(soak);
    await_progress(soak);
    AWAIT(*soak->corrupted_count > 0);
}

/* ---- Leaks */

struct footprint {
    unsigned descriptors, mappings, memory_kib;
};

static struct footprint measure(pid_t pid) {
    return (struct footprint){.descriptors = count_descriptors(pid),
                              .mappings = count_mappings(pid, ""),
                              .memory_kib = (unsigned)strtoul(thread_status(pid, pid, "RssAnon"), NULL, 10)};
}

/* A sanitizer holds on to freed memory, so sizes are not compared under one. It reports leaks itself at exit.
 */
static bool has_returned_to(const struct footprint *start, pid_t pid) {
    const struct footprint now = measure(pid);
    return now.descriptors <= start->descriptors && count_mappings(pid, "memfd:jostle") == 0 &&
           (IS_SANITIZED ||
            (now.mappings <= start->mappings && now.memory_kib <= start->memory_kib + HEAP_SLACK_KIB));
}

/* Each game plays two frames first, so that the daemon's threads have their stacks and heaps. */
static struct footprint warm_up(struct soak *soak) {
    const pid_t pid = soak->daemon->pid;
    const unsigned descriptor_count = count_descriptors(pid);
    soak->shared = shared_state_create(NULL);
    for (uint32_t game = 0; game < CHECKED_GAME_COUNT; game++) soak->shared->logs[game].planned_length = 2;
    start_checked_games(soak);
    await_checked_games(soak);
    shared_state_destroy(soak->shared);
    /* The daemon frees closed clients in order, so once the status connection is closed, the games are freed
     * too. */
    AWAIT(count_descriptors(pid) == descriptor_count && summary_of(soak->daemon).clients.used == 0);
    AWAIT(count_descriptors(pid) == descriptor_count);
    return measure(pid);
}

static void check_footprint(const struct footprint *start, pid_t pid) {
    for (const uint64_t end_ns = timeout_end_ns(); !has_returned_to(start, pid) && monotonic_ns() < end_ns;)
        usleep(1000);
    const struct footprint end = measure(pid);
    print_message(
        "The empty daemon had %u descriptors, %u mappings and %u KiB at the start, and has %u, %u and %u.\n",
        start->descriptors, start->mappings, start->memory_kib, end.descriptors, end.mappings,
        end.memory_kib);
    assert_true(has_returned_to(start, pid));
}

static void compare_logs(const struct shared_state *with_faults, const struct shared_state *undisturbed) {
    uint64_t frame_count = 0;
    for (uint32_t game = 0; game < CHECKED_GAME_COUNT; game++) {
        const struct hash_log *got = &with_faults->logs[game], *expected = &undisturbed->logs[game];
        assert_int_not_equal(got->length, 0);
        assert_int_equal(got->length, expected->length);
        for (uint32_t frame = 0; frame < got->length; frame++)
            if (got->hashes[frame] != expected->hashes[frame])
                fail_msg("game %u differs in frame %u", game, frame + 1);
        frame_count += got->length;
    }
    print_message("All %" PRIu64 " frames of %d checked games equal the undisturbed run's.\n", frame_count,
                  CHECKED_GAME_COUNT);
}

static void play_with_faults(struct soak *soak) {
    _Atomic uint32_t *corrupted_count =
        mmap(NULL, sizeof *corrupted_count, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(corrupted_count, MAP_FAILED);
    soak->corrupted_count = corrupted_count;
    start_checked_games(soak);
    start_faulty_games(soak);
    inject_faults(soak);
    soak->shared->should_stop = true;
    await_checked_games(soak);
    for (uint32_t i = 0; i < VICTIM_COUNT; i++) kill_and_reap(soak->victims[i]);
    kill_and_reap(soak->corrupter);
    print_message(
        "The daemon was killed %u times. Other games were killed %u times and stopped %u times, and "
        "%u frames were corrupted.\n",
        kill_count, soak->victim_kill_count, soak->stop_count, *corrupted_count);
    munmap(corrupted_count, sizeof *corrupted_count);
}

static void faults_change_no_results_and_leak_nothing(void **state) {
    struct soak soak = {.daemon = *state};
    test_daemon_start(soak.daemon, NULL);
    const struct footprint start = warm_up(&soak);
    struct shared_state *with_faults = soak.shared = shared_state_create(NULL);
    play_with_faults(&soak);
    check_footprint(&start, soak.daemon->pid);

    soak.shared = shared_state_create(with_faults);
    start_checked_games(&soak);
    await_checked_games(&soak);
    compare_logs(with_faults, soak.shared);
    shared_state_destroy(with_faults);
    shared_state_destroy(soak.shared);
}

int main(int argc, char **argv) {
    if (argc > 1) kill_count = (uint32_t)strtoul(argv[1], NULL, 10);
    if (argc > 2) seed = strtoull(argv[2], NULL, 10);
    print_message("Seed %" PRIu64 "\n", seed);
    const struct CMUnitTest tests[] = {DAEMON_TEST(faults_change_no_results_and_leak_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
