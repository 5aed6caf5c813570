/* Checks that the members of a shared world survive a restart of the daemon together, with the same
 * results. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/daemon/link.h"
#include "client/lib/world.h"
#include "daemon/world/frame_barrier.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"
#include "tests/support/split_crowd.h"
#include "tests/support/test_level.h"
#include "tests/support/walker.h"

static const jostle_options defaults = {0};

static void restart(struct test_daemon *daemon) {
    test_daemon_kill(daemon);
    start_daemon(daemon, NULL);
}

static void kills_at_random_moments_change_no_result(void **state) {
    start_daemon(*state, NULL);
    struct split_crowd split_crowd = split_crowd_open(1500, 3, defaults);
    uint64_t seed = 1;
    for (int frame = 0; frame < 10; frame++) {
        split_crowd_submit(&split_crowd);
        for (uint32_t kill_count = random_below(&seed, 3); kill_count > 0; kill_count--) {
            for (uint32_t step = random_below(&seed, 12); step > 0; step--) {
                const struct split_client *member =
                    &split_crowd.members[random_below(&seed, split_crowd.count)];
                (void)jostle_wait(member->world, member->sequence, 0, NULL);
                usleep(random_below(&seed, 300));
            }
            restart(*state);
        }
        split_crowd_finish(&split_crowd);
    }
    split_crowd_close(&split_crowd);
}

static void a_daemon_that_stops_solves_no_frame_for_some_members_only(void **state) {
    start_daemon(*state, NULL);
    struct split_crowd split_crowd = split_crowd_open(20, 3, defaults);
    for (uint32_t late = 0; late < split_crowd.count; late++) {
        split_crowd_fill(&split_crowd);
        for (uint32_t i = 0; i < split_crowd.count; i++)
            if (i != late) split_client_submit(&split_crowd.members[i]);
        test_daemon_stop(*state);
        start_daemon(*state, NULL);
        split_client_submit(&split_crowd.members[late]);
        split_crowd_finish(&split_crowd);
    }
    split_crowd_close(&split_crowd);
}

/* ---- Crashes while a frame is published. The daemon writes each member's output, then commits the tick,
 * then moves the fence. These tests let it finish frame 3, and then undo the last steps to simulate a crash
 * between them. */

static const struct ring *ring_of(const struct split_crowd *split_crowd, uint32_t member) {
    return &split_crowd->members[member].world->backend->ring;
}

static void undo_fence(const struct ring *ring) { (void)ring_move_fence(ring, 2); }

static void undo_commit(const struct ring *ring) {
    undo_fence(ring);
    ring_commit_tick(ring, 2);
}

static void undo_output(const struct ring *ring) {
    undo_commit(ring);
    ring_set_output_complete(ring, 3, false);
    memset(ring_array(ring, ARRAY_RESULTS, 3), 0xee, ring->capacity.agents * sizeof(jostle_result));
}

static void undo_nothing(const struct ring *ring) { (void)ring; }

/* Applies `edit` to a member's output segment, through a new mapping because the library's is read-only. */
static void edit_output(const struct split_crowd *split_crowd, uint32_t member,
                        void (*edit)(const struct ring *)) {
    const struct segment *output =
        &link_of(split_crowd->members[member].world->backend)->segments[SEGMENT_OUTPUT];
    struct ring ring = *ring_of(split_crowd, member);
    ring.bases[SEGMENT_OUTPUT] =
        mmap(NULL, output->size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, output->fd, 0);
    assert_ptr_not_equal(ring.bases[SEGMENT_OUTPUT], MAP_FAILED);
    edit(&ring);
    munmap(ring.bases[SEGMENT_OUTPUT], output->size_bytes);
}

static bool all_solved(const struct split_crowd *split_crowd) {
    return ring_solved(ring_of(split_crowd, 0)) == 3 && ring_solved(ring_of(split_crowd, 1)) == 3;
}

static void a_crash_between_any_two_steps_of_ending_a_frame_loses_nothing(void **state) {
    void (*const edit[])(const struct ring *) = {undo_nothing, undo_fence, undo_commit, undo_output};
    start_daemon(*state, NULL);
    for (size_t step = 0; step + 1 < COUNT_OF(edit); step++)
        for (uint32_t ahead = 0; ahead < 2; ahead++) {
            struct split_crowd split_crowd = split_crowd_open(30, 2, defaults);
            split_crowd_play(&split_crowd, 2);
            split_crowd_submit(&split_crowd);
            AWAIT(all_solved(&split_crowd));
            restart(*state);
            edit_output(&split_crowd, ahead, edit[step]);
            edit_output(&split_crowd, 1 - ahead, edit[step + 1]);
            split_crowd_finish(&split_crowd);
            split_crowd_play(&split_crowd, 1);
            split_crowd_close(&split_crowd);
        }
}

static void store_max_tick(const struct ring *ring) { ring_commit_tick(ring, UINT64_MAX); }

static void a_member_with_a_corrupted_tick_does_not_change_the_worlds_tick(void **state) {
    start_daemon(*state, NULL);
    struct split_crowd split_crowd = split_crowd_open(30, 2, defaults);
    split_crowd_play(&split_crowd, 2);
    restart(*state);
    edit_output(&split_crowd, 1, store_max_tick);
    struct walker intact = {.world = split_crowd.members[0].world},
                  corrupted = {.world = split_crowd.members[1].world};
    walker_submit(&intact);
    await_frame_blocked_by(&intact, (uint32_t)getpid());
    walker_submit(&corrupted);
    assert_fails(jostle_wait(corrupted.world, corrupted.sequence, -1, NULL), JOSTLE_E_INVALID, "tick");
    split_crowd_leave(&split_crowd, 1);
    assert_int_equal(walker_finish(&intact)->tick, 3);
    split_crowd_close(&split_crowd);
}

/* ---- Which members a restarted daemon waits for */

static void a_member_that_has_not_noticed_the_restart_is_waited_for(void **state) {
    start_daemon(*state, NULL);
    struct walker first = walker_open(1, 0, defaults), second = walker_open(2, 0.9, defaults);
    step_together(&first, &second);
    restart(*state);
    walker_submit(&first);
    await_frame_blocked_by(&first, (uint32_t)getpid());
    assert_int_equal(walker_step(&second)->tick, 2);
    assert_int_equal(walker_finish(&first)->results->contacts, 1);
    jostle_close(first.world);
    jostle_close(second.world);
}

static pid_t fork_idle_child(void) {
    const pid_t child = fork_child();
    if (child != 0) return child;
    for (;;) pause();
}

static void kill_and_reap(pid_t child) {
    assert_int_equal(kill(child, SIGKILL), 0);
    await_exit(child);
}

static void a_member_that_closes_is_not_waited_for_even_if_it_has_forked(void **state) {
    start_daemon(*state, NULL);
    struct walker first = walker_open(1, 0, defaults), second = walker_open(2, 5, defaults);
    step_together(&first, &second);
    const pid_t child = fork_idle_child();
    restart(*state);
    walker_submit(&first);
    await_frame_blocked_by(&first, (uint32_t)getpid());
    jostle_close(second.world);
    const jostle_output *output = walker_finish(&first);
    assert_int_equal(output->flags, 0);
    assert_int_equal(output->member_count, 1);
    assert_int_equal(output->tick, 2);
    kill_and_reap(child);
    jostle_close(first.world);
}

/* Joins the world, and forks a child that keeps the inherited descriptors open until the test closes the
 * pipe. */
static void run_member_that_forks(const int pipe_ends[2]) {
    char byte = 0;
    close(pipe_ends[1]);
    struct walker walker = walker_open(2, 5, defaults);
    if (fork() == 0) _exit(read(pipe_ends[0], &byte, 1) == 0 ? 0 : 1);
    walker_step(&walker);
    for (;;) pause();
}

static void a_member_that_dies_is_not_waited_for_even_if_it_has_forked(void **state) {
    start_daemon(*state, NULL);
    int pipe_ends[2];
    assert_int_equal(pipe2(pipe_ends, O_CLOEXEC), 0);
    const pid_t child = fork_child();
    if (child == 0) run_member_that_forks(pipe_ends);
    AWAIT(summary_of(*state).worlds.used == 1 && first_row(*state).tick == 1);
    struct walker first = walker_open(1, 0, defaults);
    restart(*state);
    walker_submit(&first);
    await_frame_blocked_by(&first, (uint32_t)child);
    kill_and_reap(child);
    assert_int_equal(walker_finish(&first)->tick, 2);
    close(pipe_ends[0]);
    close(pipe_ends[1]);
    jostle_close(first.world);
}

static void a_member_that_does_not_rejoin_is_a_straggler_after_the_grace_period(void **state) {
    start_daemon(*state, "physics: {straggler_timeout: 5ms}");
    struct walker first = walker_open(1, 0, defaults), second = walker_open(2, 5, defaults);
    step_together(&first, &second);
    restart(*state);
    assert_int_equal(walker_step(&first)->flags, JOSTLE_OUTPUT_PARTIAL);
    assert_in_range(first_row(*state).totals.member_wait_ns, REJOIN_GRACE_NS, UINT64_MAX);
    walker_step(&second);
    AWAIT(step_together(&first, &second)->flags == 0);
    jostle_close(first.world);
    jostle_close(second.world);
}

static void the_initial_member_count_is_not_required_again_after_a_restart(void **state) {
    start_daemon(*state, NULL);
    const jostle_options pair = {.members = 2};
    struct walker first = walker_open(1, 0, pair), second = walker_open(2, 5, pair);
    step_together(&first, &second);
    jostle_close(second.world);
    restart(*state);
    assert_int_equal(walker_step(&first)->tick, 2);
    jostle_close(first.world);
}

/* ---- A new process opens the world's name before the old members have rejoined */

static void members_rejoin_a_new_members_world_and_all_are_waited_for(void **state) {
    start_daemon(*state, NULL);
    struct walker first = walker_open(1, 0, defaults), second = walker_open(2, 5, defaults);
    step_together(&first, &second);
    restart(*state);
    struct walker new_member = walker_open(3, 10, defaults);
    walker_submit(&first);
    await_frame_blocked_by(&first, (uint32_t)getpid());
    walker_submit(&new_member);
    assert_int_equal(walker_step(&second)->member_count, 3);
    assert_int_equal(walker_finish(&first)->tick, 2);
    walker_finish(&new_member);

    restart(*state);
    walker_submit(&first);
    walker_submit(&second);
    AWAIT(walker_is_waiting(&first) && walker_is_waiting(&second) && summary_of(*state).clients.used == 2);
    await_frame_blocked_by(&first, (uint32_t)getpid());
    walker_submit(&new_member);
    AWAIT(jostle_wait(second.world, 3, 0, NULL) + jostle_wait(new_member.world, 2, 0, NULL) == JOSTLE_OK);
    assert_int_equal(walker_finish(&first)->member_count, 3);
    jostle_close(first.world);
    jostle_close(second.world);
    jostle_close(new_member.world);
}

static void a_new_member_with_other_settings_cannot_lock_the_old_ones_out(void **state) {
    start_daemon(*state, NULL);
    struct walker member = walker_open(1, 0, defaults);
    walker_step(&member);
    restart(*state);
    struct walker new_member = walker_open(2, 0, (jostle_options){.substeps = 9});
    const jostle_output *output = walker_step(&member);
    assert_int_equal(output->tick, 2);
    assert_int_equal(output->member_count, 1);
    assert_int_equal(walker_step(&new_member)->tick, 1);
    jostle_close(member.world);
    jostle_close(new_member.world);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(kills_at_random_moments_change_no_result),
        DAEMON_TEST(a_daemon_that_stops_solves_no_frame_for_some_members_only),
        DAEMON_TEST(a_crash_between_any_two_steps_of_ending_a_frame_loses_nothing),
        DAEMON_TEST(a_member_with_a_corrupted_tick_does_not_change_the_worlds_tick),
        DAEMON_TEST(a_member_that_has_not_noticed_the_restart_is_waited_for),
        DAEMON_TEST(a_member_that_closes_is_not_waited_for_even_if_it_has_forked),
        DAEMON_TEST(a_member_that_dies_is_not_waited_for_even_if_it_has_forked),
        DAEMON_TEST(a_member_that_does_not_rejoin_is_a_straggler_after_the_grace_period),
        DAEMON_TEST(the_initial_member_count_is_not_required_again_after_a_restart),
        DAEMON_TEST(members_rejoin_a_new_members_world_and_all_are_waited_for),
        DAEMON_TEST(a_new_member_with_other_settings_cannot_lock_the_old_ones_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
