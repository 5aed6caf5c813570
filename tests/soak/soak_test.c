/* Honest games play on while the daemon and their neighbours are killed, and must get what they would in
 * peace. Usage: soak_test [KILLS [SEED]] */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shm/base/clock.h"
#include "tests/soak/honest.h"
#include "tests/soak/rabble.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"

enum { BYSTANDER_COUNT = 4, LONGEST_NAP_US = 40000, HEAP_SLACK_KIB = 1024 };

static uint32_t kill_count = 12;
static uint64_t seed = 1;

struct soak {
    struct test_daemon *daemon;
    struct logbook *logbook;
    pid_t honest[HONEST_COUNT], bystanders[BYSTANDER_COUNT], scribbler;
    _Atomic uint32_t *scribbled_count;
    uint32_t stop_count, murder_count;
};

/* ---- Processes */

/* A failed assertion ends the child, which would otherwise go on with the parent's tests. */
static pid_t fork_game(void) {
    const pid_t child = fork_child();
    if (child == 0) setenv("CMOCKA_TEST_ABORT", "1", 1);
    return child;
}

static void start_honest_games(struct soak *soak) {
    for (uint32_t game = 0; game < HONEST_COUNT; game++) {
        soak->honest[game] = fork_game();
        if (soak->honest[game] > 0) continue;
        play_honestly(soak->logbook, game);
        _exit(0);
    }
}

static void await_honest_games(const struct soak *soak) {
    for (uint32_t game = 0; game < HONEST_COUNT; game++) {
        const struct stream *stream = &soak->logbook->streams[game];
        while (stream->length < stream->planned_length && !soak->logbook->ending) {
            const uint32_t length = stream->length;
            AWAIT(stream->length > length || stream->length == stream->planned_length);
        }
        assert_int_equal(await_exit(soak->honest[game]), 0);
    }
}

static void start_bystander(pid_t *bystander) {
    const uint64_t own_seed = random_next(&seed);
    *bystander = fork_game();
    if (*bystander == 0) stand_by(own_seed);
}

/* It must have been alive until now. */
static void murder(pid_t victim) {
    assert_int_equal(kill(victim, SIGKILL), 0);
    assert_int_equal(await_exit(victim), 128 + SIGKILL);
}

static void start_rabble(struct soak *soak) {
    for (uint32_t i = 0; i < BYSTANDER_COUNT; i++) start_bystander(&soak->bystanders[i]);
    soak->scribbler = fork_game();
    if (soak->scribbler == 0) scribble(seed, soak->scribbled_count);
}

/* ---- Trouble */

static void trouble_a_bystander(struct soak *soak) {
    pid_t *bystander = &soak->bystanders[random_below(&seed, BYSTANDER_COUNT)];
    const uint32_t fate = random_below(&seed, 3);
    usleep(random_below(&seed, LONGEST_NAP_US));
    if (fate == 0) {
        murder(*bystander);
        start_bystander(bystander);
    } else {
        assert_int_equal(kill(*bystander, fate == 1 ? SIGSTOP : SIGCONT), 0);
    }
    soak->murder_count += fate == 0;
    soak->stop_count += fate == 1;
}

static void await_progress(const struct soak *soak) {
    uint32_t lengths[HONEST_COUNT];
    for (uint32_t game = 0; game < HONEST_COUNT; game++) lengths[game] = soak->logbook->streams[game].length;
    for (uint32_t game = 0; game < HONEST_COUNT; game++)
        AWAIT(soak->logbook->streams[game].length > lengths[game]);
}

/* Half of the kills come while the games are still finding the daemon. The last daemon is left to see many
 * clients come and go. */
static void make_trouble(struct soak *soak) {
    for (uint32_t i = 0; i < kill_count; i++) {
        if (random_below(&seed, 2)) await_progress(soak);
        trouble_a_bystander(soak);
        test_daemon_kill(soak->daemon);
        const char *yaml = (kill_count - i) % 2 ? NULL : "event_loop: epoll"; /* the last is like the first */
        test_daemon_start(soak->daemon, &(struct test_daemon_options){.yaml = yaml});
    }
    for (uint32_t i = 0; i < kill_count; i++) trouble_a_bystander(soak);
    await_progress(soak);
    AWAIT(*soak->scribbled_count > 0);
}

/* ---- What is left */

struct footprint {
    unsigned descriptors, mappings, memory_kib;
};

static struct footprint measure(pid_t pid) {
    return (struct footprint){.descriptors = count_descriptors(pid),
                              .mappings = count_mappings(pid, ""),
                              .memory_kib = (unsigned)strtoul(thread_status(pid, pid, "RssAnon"), NULL, 10)};
}

/* A sanitizer keeps freed memory, and reports any that is lost when the daemon stops. */
static bool is_back_at(const struct footprint *start, pid_t pid) {
    const struct footprint now = measure(pid);
    return now.descriptors <= start->descriptors && count_mappings(pid, "memfd:jostle") == 0 &&
           (IS_SANITIZED ||
            (now.mappings <= start->mappings && now.memory_kib <= start->memory_kib + HEAP_SLACK_KIB));
}

/* Each game plays two frames first, so that the daemon's threads have their stacks and heaps. */
static struct footprint warm_up(struct soak *soak) {
    const pid_t pid = soak->daemon->pid;
    const unsigned descriptor_count = count_descriptors(pid);
    soak->logbook = logbook_create(NULL);
    for (uint32_t game = 0; game < HONEST_COUNT; game++) soak->logbook->streams[game].planned_length = 2;
    start_honest_games(soak);
    await_honest_games(soak);
    logbook_destroy(soak->logbook);
    /* The janitor works in order, so a later connection is closed after all else is freed. */
    AWAIT(count_descriptors(pid) == descriptor_count && summary_of(soak->daemon).clients.used == 0);
    AWAIT(count_descriptors(pid) == descriptor_count);
    return measure(pid);
}

static void check_footprint(const struct footprint *start, pid_t pid) {
    for (const uint64_t end_ns = timeout_end_ns(); !is_back_at(start, pid) && monotonic_ns() < end_ns;)
        usleep(1000);
    const struct footprint end = measure(pid);
    print_message(
        "The empty daemon had %u descriptors, %u mappings and %u KiB at the start, and has %u, %u and %u.\n",
        start->descriptors, start->mappings, start->memory_kib, end.descriptors, end.mappings,
        end.memory_kib);
    assert_true(is_back_at(start, pid));
}

static void compare_streams(const struct logbook *troubled, const struct logbook *calm) {
    uint64_t frame_count = 0;
    for (uint32_t game = 0; game < HONEST_COUNT; game++) {
        const struct stream *got = &troubled->streams[game], *expected = &calm->streams[game];
        assert_true(got->length > 0 && got->length == expected->length);
        for (uint32_t frame = 0; frame < got->length; frame++)
            if (got->hashes[frame] != expected->hashes[frame])
                fail_msg("game %u differs in frame %u", game, frame + 1);
        frame_count += got->length;
    }
    print_message("All %" PRIu64 " frames of %d honest games equal the undisturbed run's.\n", frame_count,
                  HONEST_COUNT);
}

static void play_in_trouble(struct soak *soak) {
    _Atomic uint32_t *scribbled_count =
        mmap(NULL, sizeof *scribbled_count, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(scribbled_count, MAP_FAILED);
    soak->scribbled_count = scribbled_count;
    start_honest_games(soak);
    start_rabble(soak);
    make_trouble(soak);
    soak->logbook->ending = true;
    await_honest_games(soak);
    for (uint32_t i = 0; i < BYSTANDER_COUNT; i++) murder(soak->bystanders[i]);
    murder(soak->scribbler);
    print_message("The daemon was killed %u times. Bystanders were killed %u times and stopped %u times, and "
                  "%u frames were scribbled on.\n",
                  kill_count, soak->murder_count, soak->stop_count, *scribbled_count);
    munmap(scribbled_count, sizeof *scribbled_count);
}

static void honest_games_come_through_unharmed_and_nothing_leaks(void **state) {
    struct soak soak = {.daemon = *state};
    test_daemon_start(soak.daemon, NULL);
    const struct footprint start = warm_up(&soak);
    struct logbook *troubled = soak.logbook = logbook_create(NULL);
    play_in_trouble(&soak);
    check_footprint(&start, soak.daemon->pid);

    soak.logbook = logbook_create(troubled);
    start_honest_games(&soak);
    await_honest_games(&soak);
    compare_streams(troubled, soak.logbook);
    logbook_destroy(troubled);
    logbook_destroy(soak.logbook);
}

int main(int argc, char **argv) {
    if (argc > 1) kill_count = (uint32_t)strtoul(argv[1], NULL, 10);
    if (argc > 2) seed = strtoull(argv[2], NULL, 10);
    print_message("Seed %" PRIu64 "\n", seed);
    const struct CMUnitTest tests[] = {DAEMON_TEST(honest_games_come_through_unharmed_and_nothing_leaks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
