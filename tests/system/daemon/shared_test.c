/* Tests shared worlds, in which several members (handles opened with the same name) submit parts of each
 * frame. */
#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "shm/validate/ranges.h"
#include "tests/support/fixture.h"
#include "tests/support/split_crowd.h"
#include "tests/support/test_level.h"
#include "tests/support/walker.h"

static const jostle_options defaults = {0};

static void members_get_the_same_results_as_one_process(void **state) {
    start_daemon(*state, NULL);
    const struct {
        uint32_t agent_count, member_count, solver;
    } cases[] = {{3, 4, JOSTLE_SOLVER_PBD},
                 {300, 1, JOSTLE_SOLVER_PBD},
                 {300, 3, JOSTLE_SOLVER_AVBD},
                 {5000, 2, JOSTLE_SOLVER_PBD}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct split_crowd split_crowd = split_crowd_open(cases[i].agent_count, cases[i].member_count,
                                                          (jostle_options){.solver = cases[i].solver});
        split_crowd_play(&split_crowd, 4);
        assert_int_not_equal(split_crowd.whole.output->event_count, 0);
        assert_int_not_equal(split_crowd.whole.output->answers[1].hit_count, 0);
        split_crowd_close(&split_crowd);
    }
}

static void members_come_and_go_between_frames(void **state) {
    start_daemon(*state, NULL);
    struct split_crowd split_crowd = split_crowd_open(200, 1, defaults);
    for (const char *change = "++-+-+--+"; *change; change++) {
        split_crowd_play(&split_crowd, 2);
        if (*change == '+')
            split_crowd_join(&split_crowd);
        else
            split_crowd_leave(&split_crowd, 0);
    }
    split_crowd_play(&split_crowd, 2);
    split_crowd_close(&split_crowd);
    assert_int_equal(summary_of(*state).worlds.used, 0);
}

static void the_first_frame_waits_for_the_requested_members_despite_the_timeout(void **state) {
    start_daemon(*state, "physics: {straggler_timeout: 1ms}");
    struct walker first = walker_open(1, 0, (jostle_options){.members = 2});
    walker_submit(&first);
    await_frame_blocked_by(&first, 0);
    assert_status(jostle_wait(first.world, 1, 10, NULL), JOSTLE_E_TIMEOUT);
    struct walker second = walker_open(2, 5, defaults);
    assert_int_equal(walker_finish(&first)->member_count, 2);
    jostle_close(second.world);
    assert_int_equal(walker_step(&first)->member_count, 1);
    jostle_close(first.world);
}

static void a_requested_member_count_is_forgotten_when_its_member_leaves(void **state) {
    start_daemon(*state, NULL);
    struct walker first = walker_open(1, 0, defaults),
                  second = walker_open(2, 5, (jostle_options){.members = 9});
    walker_submit(&first);
    await_frame_blocked_by(&first, 0);
    jostle_close(second.world);
    AWAIT(jostle_wait(first.world, first.sequence, 0, NULL) == JOSTLE_OK);
    jostle_close(first.world);
}

static void a_late_member_is_waited_for_and_one_that_leaves_takes_its_agents(void **state) {
    start_daemon(*state, NULL);
    struct walker first = walker_open(1, 0, defaults), second = walker_open(2, 0.8, defaults);
    walker_submit(&first);
    await_frame_blocked_by(&first, (uint32_t)getpid());
    assert_int_equal(walker_step(&second)->results->contacts, 1);
    assert_int_equal(walker_finish(&first)->flags, 0);

    walker_submit(&first);
    jostle_close(second.world);
    const jostle_output *output = walker_finish(&first);
    assert_int_equal(output->flags, 0);
    assert_int_equal(output->member_count, 1);
    assert_int_equal(output->results->contacts, 0);
    jostle_close(first.world);
}

static void a_member_that_dies_does_not_block_the_others(void **state) {
    start_daemon(*state, NULL);
    struct walker first = walker_open(1, 0, (jostle_options){.members = 2});
    const pid_t child = fork_child();
    if (child == 0) {
        struct walker second = walker_open(2, 5, defaults);
        walker_submit(&second);
        for (;;) pause();
    }
    walker_step(&first);
    walker_submit(&first);
    await_frame_blocked_by(&first, (uint32_t)child);
    assert_int_equal(kill(child, SIGKILL), 0);
    await_exit(child);
    assert_int_equal(walker_finish(&first)->member_count, 1);
    jostle_close(first.world);
}

static void a_member_that_joins_takes_part_in_the_next_frame_to_start(void **state) {
    start_daemon(*state, NULL);
    struct walker first = walker_open(1, 0, defaults), second = walker_open(2, 5, defaults);
    step_together(&first, &second);
    walker_submit(&first);
    struct walker third = walker_open(3, 10, defaults);
    walker_submit(&second);
    const jostle_output *output = walker_step(&third);
    assert_int_equal(output->sequence, 1);
    assert_int_equal(output->tick, 2);
    assert_int_equal(output->member_count, 3);
    assert_int_equal(walker_finish(&first)->hash, output->hash);
    jostle_close(first.world);
    jostle_close(second.world);
    jostle_close(third.world);
}

/* ---- Stragglers: members that have not submitted within the straggler timeout */

/* Plays frames until one includes both members. On a busy machine, the second to submit can miss the
 * timeout. */
static void synchronize(struct walker *first, struct walker *second) {
    AWAIT(!(step_together(first, second)->flags & JOSTLE_OUTPUT_PARTIAL));
}

static void a_stragglers_agents_stand_where_its_last_frame_left_them(void **state) {
    start_daemon(*state, "physics: {straggler_timeout: 20ms}");
    struct walker runner = walker_open(1, 0, defaults), late = walker_open(2, 1.5, defaults);
    late.agent.velocity[0] = 6;
    synchronize(&runner, &late);
    runner.speed = 4;
    const jostle_output *output = NULL;
    for (int frame = 0; frame < 120; frame++) {
        output = walker_step(&runner);
        assert_int_equal(output->flags, JOSTLE_OUTPUT_PARTIAL);
        assert_int_equal(output->member_count, 2);
    }
    assert_real_in_range(late.agent.position[0], 1.55, INFINITY);
    assert_real_in_range(late.agent.position[0] - runner.agent.position[0], 0.98, 1.02); /* touching */

    const uint64_t tick = output->tick;
    synchronize(&late, &runner);
    assert_in_range(step_together(&late, &runner)->tick, tick + 1, UINT64_MAX);
    jostle_close(runner.world);
    jostle_close(late.world);
}

/* Otherwise every frame of the other members would be delayed by the whole timeout. */
static void a_straggler_is_waited_for_only_once(void **state) {
    start_daemon(*state, NULL);
    const jostle_options options = {.straggler_timeout_ms = 5};
    struct walker runner = walker_open(1, 0, options), late = walker_open(2, 5, options);
    uint64_t waited_ns[2];
    for (int round = 0; round < 2; round++) {
        for (int frame = 0; frame < 10; frame++) walker_step(&runner);
        waited_ns[round] = first_row(*state).totals.member_wait_ns;
    }
    assert_in_range(waited_ns[0], 5000000, UINT64_MAX);
    assert_int_equal(waited_ns[1], waited_ns[0]);
    assert_int_equal(first_row(*state).totals.partial_count, 20);
    jostle_close(runner.world);
    jostle_close(late.world);
}

static void a_stragglers_agent_can_be_taken_over(void **state) {
    start_daemon(*state, "physics: {straggler_timeout: 20ms}");
    struct walker new_owner = walker_open(1, 0, defaults), late = walker_open(2, 5, defaults);
    synchronize(&new_owner, &late);
    new_owner.agent = late.agent;
    const jostle_output *output = walker_step(&new_owner);
    assert_int_equal(output->rejected_count, 0);
    assert_int_equal(output->results->contacts, 0);
    jostle_close(new_owner.world);
    jostle_close(late.world);
}

/* ---- Disagreement */

static void a_mismatch_error_names_the_settings_that_differ(void **state) {
    start_daemon(*state, "presets: {fine: {substeps: 8}, coarse: {substeps: 2}}");
    struct walker first = walker_open(1, 0, (jostle_options){.preset = "fine"});
    const struct {
        jostle_options options;
        const char *words;
    } cases[] = {
        {{.substeps = 6}, "substeps is 6 here and 8 there"},
        {{.substeps = JOSTLE_SUBSTEPS_AUTO}, "substeps is auto here and 8 there"},
        {{.preset = "coarse"}, "substeps is 2 here and 8 there"},
        {{.solver = JOSTLE_SOLVER_AVBD}, "solver is avbd here and pbd there"},
        {{.gravity = 9.810001f}, "gravity is 9.81000137 here and 9.81 there"},
        {{.flags = JOSTLE_WORLD_NO_GRAVITY}, "gravity is 0 here"},
        {{.flags = JOSTLE_WORLD_NO_FLOOR}, "JOSTLE_WORLD_NO_FLOOR is set here"},
        {{.units_per_metre = 100, .up_axis = JOSTLE_UP_Y},
         "is 100 here and 1 there; up_axis is y here and z there"},
        {{.straggler_timeout_ms = 50}, "straggler_timeout_ms is 50 here and off there"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        jostle_options options = cases[i].options;
        options.name = "walk";
        assert_fails(try_open(options), JOSTLE_E_MISMATCH, cases[i].words);
    }
    struct walker second = walker_open(2, 5, (jostle_options){.max_agents = 77, .max_queries = 1});
    assert_int_equal(jostle_get_info(second.world)->settings_hash,
                     jostle_get_info(first.world)->settings_hash);
    assert_int_equal(jostle_get_info(second.world)->options->straggler_timeout_ms, JOSTLE_NO_TIMEOUT);
    assert_int_equal(step_together(&first, &second)->member_count, 2);
    jostle_close(first.world);
    jostle_close(second.world);
}

static void expect_mismatch(const struct walker *walker, const char *words) {
    assert_fails(jostle_wait(walker->world, walker->sequence, TEST_TIMEOUT_MS, NULL), JOSTLE_E_MISMATCH,
                 words);
}

static void members_that_disagree_on_dt_all_get_errors_and_can_continue(void **state) {
    start_daemon(*state, NULL);
    struct walker first = walker_open(1, 0, defaults), second = walker_open(2, 5, defaults);
    walker_fill(&first)->dt = 0.03125f;
    walker_send(&first);
    walker_submit(&second);
    expect_mismatch(&first, "dt: it is 0.03125 here, and 0.01666");
    expect_mismatch(&second, "and 0.03125 in process");
    assert_int_equal(step_together(&first, &second)->flags, 0);
    jostle_close(first.world);
    jostle_close(second.world);
}

static void a_new_member_that_disagrees_fails_alone(void **state) {
    start_daemon(*state, NULL);
    struct walker old_member = walker_open(1, 0, defaults);
    walker_step(&old_member);
    struct walker new_member = walker_open(2, 0.5, defaults);
    walker_fill(&new_member)->dt = 0.02f;
    walker_send(&new_member);
    const jostle_output *output = walker_step(&old_member);
    assert_int_equal(output->flags, 0);
    assert_int_equal(output->member_count, 1);
    assert_int_equal(output->results->contacts, 0);
    expect_mismatch(&new_member, "dt");
    jostle_close(old_member.world);
    jostle_close(new_member.world);
}

static void a_member_that_has_played_only_partial_frames_still_counts_as_new(void **state) {
    start_daemon(*state, "physics: {straggler_timeout: 300ms}");
    struct walker old_member = walker_open(1, 0, defaults);
    walker_step(&old_member);
    struct walker new_member = walker_open(2, 5, defaults);
    walker_fill(&new_member)->dt = 0.02f;
    walker_send(&new_member);
    assert_int_equal(walker_finish(&new_member)->flags, JOSTLE_OUTPUT_PARTIAL);
    walker_submit(&old_member);
    walker_fill(&new_member)->dt = 0.02f;
    walker_send(&new_member);
    assert_int_equal(walker_finish(&old_member)->flags, 0);
    expect_mismatch(&new_member, "dt");
    jostle_close(old_member.world);
    jostle_close(new_member.world);
}

/* ---- Faulty records */

/* Requires that the reason for rejecting the walker's agent contains `words`. NULL requires that it was
 * accepted. */
static void assert_reason(const struct walker *walker, const char *words) {
    const char *reason = NULL;
    assert_ok(jostle_explain_rejection(walker->world, walker->sequence, 0, &reason));
    if (words)
        assert_contains(reason ? reason : "", words);
    else
        assert_null(reason);
}

static void a_rejected_agents_reason_can_be_found(void **state) {
    start_daemon(*state, NULL);
    struct walker first = walker_open(7, 0, defaults), second = walker_open(7, 5, defaults);
    assert_int_equal(step_together(&first, &second)->rejected_count, 1);
    assert_reason(&first, "agent 7: another agent of the world has the same id");
    assert_reason(&second, "same id");

    second.agent.id = 8;
    second.agent.radius = -1;
    assert_int_equal(step_together(&first, &second)->rejected_count, 0);
    assert_reason(&first, NULL);
    assert_reason(&second, "agent 8: radius is -1");
    assert_contains(first_row(*state).last_fault, "agent 8: radius is -1");

    const char *reason = NULL;
    assert_fails(jostle_explain_rejection(first.world, 2, 1, &reason), JOSTLE_E_INVALID, "index is 1");
    walker_submit(&first);
    assert_fails(jostle_explain_rejection(first.world, 3, 0, &reason), JOSTLE_E_INVALID,
                 "not been waited for");
    assert_status(jostle_explain_rejection(first.world, 1, 0, &reason), JOSTLE_E_EXPIRED);
    jostle_close(first.world);
    jostle_close(second.world);
}

static void an_agent_cannot_use_another_members_profile(void **state) {
    start_daemon(*state, NULL);
    struct walker first = walker_open(1, 0, defaults), second = walker_open(2, 5, defaults);
    jostle_frame *frame = walker_fill(&first);
    frame->profiles[0] = frame->profiles[1] = jostle_default_profile(1);
    frame->profiles[1].friction = 1;
    frame->profile_count = 2;
    walker_send(&first);
    second.agent.profile = 1;
    assert_int_equal(walker_step(&second)->rejected_count, 1);
    assert_reason(&second, "profile is 1");
    jostle_close(first.world);
    jostle_close(second.world);
}

static void a_record_corrupted_after_submit_fails_only_its_own_member(void **state) {
    start_daemon(*state, NULL);
    struct walker correct = walker_open(1, 0, defaults), faulty = walker_open(2, 5, defaults);
    step_together(&correct, &faulty);
    jostle_frame *frame = walker_fill(&faulty);
    frame->obstacles[frame->obstacle_count++] =
        (jostle_obstacle){.half_extents = {1}, .shape = JOSTLE_SHAPE_SPHERE, .id = 1};
    walker_send(&faulty);
    frame->obstacles[0].position[0] = NAN;
    assert_int_equal(walker_step(&correct)->flags, JOSTLE_OUTPUT_PARTIAL);
    assert_fails(jostle_wait(faulty.world, 2, TEST_TIMEOUT_MS, NULL), JOSTLE_E_INVALID,
                 "obstacles[0].position");
    assert_int_equal(step_together(&correct, &faulty)->flags, 0);
    jostle_close(correct.world);
    jostle_close(faulty.world);
}

static void a_world_accepts_members_up_to_its_limit(void **state) {
    start_daemon(*state, "capacity: {worlds: 1}");
    const jostle_options small = {
        .max_obstacles = 1, .max_pushes = 1, .max_queries = 1, .max_hits = 1, .max_events = 1};
    struct walker walkers[MAX_MEMBERS];
    for (uint32_t i = 0; i < MAX_MEMBERS; i++) walkers[i] = walker_open(i + 1, 0.9 * i, small);
    assert_fails(try_open((jostle_options){.name = "walk"}), JOSTLE_E_CAPACITY, "limit of 64 members");
    assert_fails(try_open((jostle_options){.name = "other"}), JOSTLE_E_CAPACITY, "capacity.worlds");
    jostle_close(walkers[5].world);
    walkers[5] = walker_open(6, 0.9 * 5, small);
    for (uint32_t i = 0; i < MAX_MEMBERS; i++) walker_submit(&walkers[i]);
    for (uint32_t i = 0; i < MAX_MEMBERS; i++)
        assert_int_equal(walker_finish(&walkers[i])->member_count, MAX_MEMBERS);
    for (uint32_t i = 0; i < MAX_MEMBERS; i++) jostle_close(walkers[i].world);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(members_get_the_same_results_as_one_process),
        DAEMON_TEST(members_come_and_go_between_frames),
        DAEMON_TEST(the_first_frame_waits_for_the_requested_members_despite_the_timeout),
        DAEMON_TEST(a_requested_member_count_is_forgotten_when_its_member_leaves),
        DAEMON_TEST(a_late_member_is_waited_for_and_one_that_leaves_takes_its_agents),
        DAEMON_TEST(a_member_that_dies_does_not_block_the_others),
        DAEMON_TEST(a_member_that_joins_takes_part_in_the_next_frame_to_start),
        DAEMON_TEST(a_stragglers_agents_stand_where_its_last_frame_left_them),
        DAEMON_TEST(a_straggler_is_waited_for_only_once),
        DAEMON_TEST(a_stragglers_agent_can_be_taken_over),
        DAEMON_TEST(a_mismatch_error_names_the_settings_that_differ),
        DAEMON_TEST(members_that_disagree_on_dt_all_get_errors_and_can_continue),
        DAEMON_TEST(a_new_member_that_disagrees_fails_alone),
        DAEMON_TEST(a_member_that_has_played_only_partial_frames_still_counts_as_new),
        DAEMON_TEST(a_rejected_agents_reason_can_be_found),
        DAEMON_TEST(an_agent_cannot_use_another_members_profile),
        DAEMON_TEST(a_record_corrupted_after_submit_fails_only_its_own_member),
        DAEMON_TEST(a_world_accepts_members_up_to_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
