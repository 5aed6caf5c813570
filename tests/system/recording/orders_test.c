/* Records, replays and compares games with goals, areas and orders, through the daemon. */
#include <sys/resource.h>

#include "shm/recording/file_name.h"
#include "shm/validate/ranges.h"
#include "tests/support/split_crowd.h"
#include "tests/support/walker.h"
#include "tests/system/recording/support.h"

static const jostle_options with_goals = {.max_goals = BUSY_GOAL_COUNT};

static void a_shared_world_with_orders_replays_and_equals_the_private_one(void **state) {
    start_daemon(*state, NULL);
    record_to("w.jrec");
    struct split_crowd crowd = split_crowd_open(60, 2, with_goals);
    crowd.keeps_goal_ids = true;
    split_crowd_play(&crowd, 4);
    crowd.keeps_goal_ids = false;
    split_crowd_play(&crowd, 4);
    split_crowd_close(&crowd);
    assert_contains(ctl(0, "replay", "w.jrec", "--isa=scalar"), "Replayed 8 frames: every hash matches");
    assert_contains(ctl(0, "replay", "w.2.jrec", "--threads=3"), "Replayed 8 frames: every hash matches");
    assert_contains(ctl(0, "replay", "w.2.jrec", "--from=6"), "Replayed 3 frames: every hash matches");
    /* w.jrec is the private world, whose goals each member repeats. */
    assert_contains(ctl(1, "diff", "w.jrec", "w.2.jrec"),
                    "Frame 5: an input differs first.\n  agent 1: order.goal\n");
}

/* Two members play, and each has a goal with the id 1. A third has no capacity for goals. */
static void record_two_goals(const char *path, double first_x, double second_x) {
    record_to(path);
    struct walker plain = walker_open(3, 9, (jostle_options){.name = path});
    record_to("");
    struct walker walkers[2];
    for (uint32_t i = 0; i < 2; i++) {
        walkers[i] = walker_open(i + 1, 3 * i, (jostle_options){.name = path, .max_goals = 1});
        walkers[i].goal = (jostle_goal){.id = 1, .position = {i == 0 ? first_x : second_x, 20}};
        walkers[i].order = (jostle_order){.goal = 1, .speed = 2};
    }
    for (int frame = 0; frame < 3; frame++) {
        walker_submit(&plain);
        step_together(&walkers[0], &walkers[1]);
        walker_finish(&plain);
    }
    jostle_close(plain.world);
    for (uint32_t i = 0; i < 2; i++) jostle_close(walkers[i].world);
}

static void diff_compares_the_goal_that_each_member_has_for_an_id(void **state) {
    start_daemon(*state, NULL);
    record_two_goals("a", 10, 30);
    record_two_goals("swapped", 30, 10);
    record_two_goals("moved", 10, 2);
    assert_contains(ctl(0, "replay", "a"), "Replayed 3 frames: every hash matches");
    assert_contains(ctl(1, "diff", "a", "swapped"),
                    "an input differs first.\n  goal 1 of agent 1: position[0]\n    A  10\n    B  30\n");
    assert_contains(ctl(1, "diff", "a", "moved"), "goal 1 of agent 2: position[0]\n    A  30\n    B  2\n");
}

static void frames_with_and_without_goals_or_a_late_member_replay(void **state) {
    start_daemon(*state, "physics: {straggler_timeout: 1ms}");
    record_to("a");
    struct walker first = walker_open(1, 0, with_goals);
    record_to("");
    walker_step(&first);
    struct walker late = walker_open(2, 1, with_goals);
    first.order = late.order = (jostle_order){.goal = 1, .speed = 2};
    late.goal = (jostle_goal){.id = 1, .position = {-9}};
    while (step_together(&first, &late)->flags & JOSTLE_OUTPUT_PARTIAL) {
    }
    for (uint32_t frame = 0; frame < 6; frame++) {
        first.goal = (jostle_goal){.id = frame / 2 % 2, .position = {9}};
        walker_step(&first);
        if (frame == 3) jostle_close(late.world);
    }
    jostle_close(first.world);
    assert_contains(ctl(0, "replay", "a"), "every hash matches");
}

static void a_results_only_recording_keeps_the_goals_but_no_orders_or_areas(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(10, with_goals);
    const pid_t recorder = ctl_start(LIST("record", "1", "a", "--frames", "2", "--results-only"));
    AWAIT((play_busy_frame(&game, NULL, NULL), strstr(load_text("printed"), "Recorded")));
    (void)ctl_finish(recorder, 0);
    game_close(&game);
    struct recording *recording = must_open("a");
    const struct recording_frame *frame = must_read(recording, 1);
    assert_int_equal(frame->head.goal_count, BUSY_GOAL_COUNT);
    assert_int_equal(frame->goals[BUSY_GOAL_COUNT - 1].id, 3);
    assert_int_equal(frame->head.area_count, 0);
    assert_null(frame->orders);
    recording_close(recording);
    assert_contains(ctl(0, "diff", "a", "a"), "No difference in the 2 frames");
}

static void record_one_query(const char *path, uint32_t kind) {
    record_to(path);
    struct game game = game_open(2, with_goals);
    jostle_frame *frame = game_fill(&game);
    frame->queries[frame->query_count++] =
        (jostle_query){.kind = kind, .direction = {5}, .distance = 2, .radius = 0.5f};
    assert_ok(jostle_submit(game.world, NULL));
    game_finish(&game, 1);
    game_close(&game);
}

static const char *replay_in_half_the_largest_cache(const char *path, int status) {
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_AS, &usual), 0);
    assert_int_equal(
        setrlimit(RLIMIT_AS, &(struct rlimit){(rlim_t)MAX_ROUTE_CACHE_MIB << 19, usual.rlim_max}), 0);
    const pid_t pid = ctl_start(LIST("replay", path, "--threads=1"));
    assert_int_equal(setrlimit(RLIMIT_AS, &usual), 0);
    return ctl_finish(pid, status);
}

static void replay_reserves_a_route_cache_only_for_frames_that_need_one(void **state) {
    start_daemon(*state, NULL);
    record_one_query("sweep", JOSTLE_QUERY_SWEEP);
    record_one_query("path", JOSTLE_QUERY_PATH);
    assert_contains(ctl(0, "replay", "path"), "every hash matches");
    if (IS_SANITIZED) return; /* a sanitizer reserves more address space than any limit allows */
    assert_contains(replay_in_half_the_largest_cache("sweep", 0), "every hash matches");
    assert_contains(replay_in_half_the_largest_cache("path", 1), "cannot reserve");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(a_shared_world_with_orders_replays_and_equals_the_private_one),
        RECORDING_TEST(diff_compares_the_goal_that_each_member_has_for_an_id),
        RECORDING_TEST(frames_with_and_without_goals_or_a_late_member_replay),
        RECORDING_TEST(a_results_only_recording_keeps_the_goals_but_no_orders_or_areas),
        RECORDING_TEST(replay_reserves_a_route_cache_only_for_frames_that_need_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
