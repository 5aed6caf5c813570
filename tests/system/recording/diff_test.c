/* Runs `jostlectl replay` and `jostlectl diff` on a real recording, "a", and on edited copies of it, "b". */
#include "client/ctl/recording/compare.h"
#include "shm/base/version.h"
#include "shm/recording/file_name.h"
#include "tests/support/test_level.h"
#include "tests/system/recording/support.h"

enum { AGENT_COUNT = 12, FRAME_COUNT = 8, MAX_TEST_QUERIES = 16, MAX_TEST_OBSTACLES = 3 };

/* A recorded frame that owns its arrays, so that a test can change them. */
struct editable_frame {
    struct recorded_frame head;
    struct recorded_member member;
    jostle_profile profiles[2];
    jostle_obstacle obstacles[MAX_TEST_OBSTACLES];
    jostle_push pushes[BUSY_PUSH_COUNT];
    jostle_blast blast;
    jostle_query queries[MAX_TEST_QUERIES];
    jostle_agent agents[AGENT_COUNT];
    jostle_handoff handoffs[AGENT_COUNT];
    jostle_result results[AGENT_COUNT];
    jostle_goal goals[BUSY_GOAL_COUNT];
    jostle_area area;
    jostle_hostility hostility;
    jostle_order orders[AGENT_COUNT], next_orders[AGENT_COUNT];
};

struct editable_recording {
    struct recorded_world world;
    struct editable_frame frames[FRAME_COUNT]; /* a frame with tick 0 is left out of the file */
};

static struct recording_frame frame_of(const struct editable_frame *editable) {
    return (struct recording_frame){.head = editable->head,
                                    .members = &editable->member,
                                    .profiles = editable->profiles,
                                    .obstacles = editable->obstacles,
                                    .pushes = editable->pushes,
                                    .blasts = &editable->blast,
                                    .queries = editable->queries,
                                    .agents = editable->agents,
                                    .handoffs = editable->handoffs,
                                    .results = (void *)editable->results,
                                    .goals = editable->goals,
                                    .areas = &editable->area,
                                    .hostilities = &editable->hostility,
                                    .orders = editable->orders,
                                    .next_orders = (void *)editable->next_orders};
}

/* Records a game to the file "a", stops the daemon, and returns a copy of the recording. */
static struct editable_recording record_game(struct test_daemon *daemon) {
    start_daemon(daemon, NULL);
    assert_int_equal(setenv(RECORD_VARIABLE, "a", 1), 0);
    struct game game = game_open(AGENT_COUNT, (jostle_options){.substeps = 4, .max_goals = BUSY_GOAL_COUNT});
    for (int left = FRAME_COUNT; left > 0; left--) (void)play_busy_frame(&game, NULL, NULL);
    game_close(&game);
    test_daemon_stop(daemon);

    struct recording *recording = must_open("a");
    struct editable_recording copy = {.world = recording_info(recording)->world};
    for (size_t i = 0; i < FRAME_COUNT; i++) {
        const struct recording_frame *from = must_read(recording, i), to = frame_of(&copy.frames[i]);
        copy.frames[i].head = from->head;
        assert_in_range(from->head.query_count, 1, MAX_TEST_QUERIES);
        assert_in_range(from->head.obstacle_count, 1, MAX_TEST_OBSTACLES);
        copy.frames[i].member = from->members[0];
        for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
            if (is_array_recorded(array, 0))
                memcpy(to.arrays[array], from->arrays[array], recorded_bytes(from, array));
    }
    recording_close(recording);
    return copy;
}

static void save_as_b(const struct editable_recording *copy) {
    struct array buffer = {0};
    const struct recording_sink sink = buffer_sink(&buffer, false);
    struct encoder encoder;
    assert_true(encoder_begin(&encoder, &sink, &copy->world, 1));
    for (size_t i = 0; i < FRAME_COUNT; i++) {
        const struct recording_frame frame = frame_of(&copy->frames[i]);
        if (frame.head.tick) assert_true(encoder_write_frame(&encoder, &frame));
    }
    assert_true(encoder_write_end(&encoder));
    encoder_free(&encoder);
    save_bytes("b", buffer.items, buffer.count);
    free(buffer.items);
}

static const char *diff_with(const struct editable_recording *copy, int status) {
    save_as_b(copy);
    return ctl(status, "diff", "a", "b");
}

static void diff_names_the_first_frame_agent_and_field_that_differ(void **state) {
    struct editable_recording copy = record_game(*state);
    assert_contains(diff_with(&copy, 0), "No difference in the 8 frames");
    copy.frames[6].results[8].velocity[1] = 2.5f;
    copy.frames[6].results[4].pressure = -1;
    assert_contains(diff_with(&copy, 1), "Frame 7: a result differs first.\n  agent 5: result.pressure\n");
    copy.frames[6].handoffs[9].impulse[2] = 0.25f;
    assert_contains(
        diff_with(&copy, 1),
        "Frame 7: an input differs first.\n  agent 10: handoff.impulse[2]\n    A  0\n    B  0.25\n");
    copy.frames[5].head.agent_count = copy.frames[5].member.agent_count = AGENT_COUNT - 1;
    assert_contains(diff_with(&copy, 1),
                    "Frame 6: an input differs first.\n  agent 12\n    A  present\n    B  absent");
    copy.frames[3].head.tick = 0;
    copy.frames[4].pushes[1].impulse[0] = 0;
    const char *printed = diff_with(&copy, 1);
    assert_contains(printed, "gap: frames 4 to 4 are missing");
    assert_contains(printed, "Frame 5: an input differs first.\n  a push of agent 3: impulse[0]");
    assert_contains(printed, "may have diverged earlier");
    copy.world.settings.substeps = 9;
    assert_contains(diff_with(&copy, 1), "settings: substeps\n    A  4\n    B  9");
    copy.world.settings.substeps = JOSTLE_SUBSTEPS_AUTO;
    assert_contains(diff_with(&copy, 1), "settings: substeps\n    A  4\n    B  auto");
}

static void diff_names_a_goal_area_order_or_memory_that_differs(void **state) {
    struct editable_recording copy = record_game(*state);
    copy.frames[7].next_orders[1].memory = 0xabc;
    const char *printed = diff_with(&copy, 1);
    assert_contains(printed, "Frame 8: a result differs first.\n  agent 2: output order.memory\n");
    assert_contains(printed, "B  0000000000000abc\n");
    assert_contains(ctl(1, "replay", "b"), "agent 2: output order.memory\n    recorded  0000000000000abc\n");
    copy.frames[6].orders[4].memory ^= 1;
    assert_contains(diff_with(&copy, 1), "Frame 7: an input differs first.\n  agent 5: order.memory\n");
    copy.frames[5].orders[0].goal = 2;
    assert_contains(diff_with(&copy, 1), "  agent 1: order.goal\n    A  1\n    B  2\n");
    copy.frames[4].area.cost = 7;
    assert_contains(diff_with(&copy, 1), "  an area: cost\n    A  6\n    B  7\n");
    copy.frames[3].goals[3].radius = 5;
    assert_contains(diff_with(&copy, 1), "  goal 3 of agent 3: radius\n    A  0\n    B  5\n");
    copy.frames[2].head.goal_count = copy.frames[2].member.goal_count = BUSY_GOAL_COUNT - 1;
    assert_contains(diff_with(&copy, 1), "  goal 3 of agent 3\n    A  present\n    B  absent\n");
}

/* If the comparison's field tables lacked a field, diff would silently report differing frames as equal. */
static void every_byte_of_a_record_is_compared(void **state) {
    struct editable_frame first = record_game(*state).frames[2];
    for (size_t i = 0; i < AGENT_COUNT; i++) first.agents[i].flags |= JOSTLE_AGENT_OWN_FLOOR;
    first.head.hostility_count = 1;
    struct editable_frame second = first;
    const struct recording_frame a = frame_of(&first), b = frame_of(&second), *const frames[2] = {&a, &b};
    struct comparison comparison = {.units_per_metre = 1};
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
        if (!is_array_recorded(array, 0)) continue;
        /* An order replaces the handoff's desired velocity, and is itself ignored without a goal. */
        first.orders[0].goal = array != ARRAY_HANDOFFS;
        second = first;
        const bool is_output = !array_is_input(array);
        for (unsigned char *at = b.arrays[array], *end = at + array_info(array)->record_bytes; at < end;
             at++) {
            *at ^= 0x40;
            assert_int_equal(compare_frames(&comparison, frames), is_output                ? MISMATCH_RESULT
                                                                  : array == ARRAY_QUERIES ? MISMATCH_QUERY
                                                                                           : MISMATCH_INPUT);
            *at ^= 0x40;
        }
    }
    assert_int_equal(compare_frames(&comparison, frames), MISMATCH_NONE);
    comparison_free(&comparison);
}

static void diff_ignores_record_order_profile_numbering_and_missing_frames(void **state) {
    const struct editable_recording original = record_game(*state);
    struct editable_recording copy = original;
    for (size_t f = 0; f < FRAME_COUNT; f++) {
        const struct editable_frame *from = &original.frames[f];
        struct editable_frame *to = &copy.frames[f];
        to->profiles[to->head.profile_count++] = from->profiles[0];
        to->pushes[0] = from->pushes[2];
        to->pushes[2] = from->pushes[0];
        for (size_t i = 0; i < BUSY_GOAL_COUNT; i++) to->goals[i] = from->goals[BUSY_GOAL_COUNT - 1 - i];
        for (size_t i = 0, j = AGENT_COUNT - 1; i < AGENT_COUNT; i++, j--) {
            to->agents[i] = from->agents[j];
            to->agents[i].profile = 1;
            to->handoffs[i] = from->handoffs[j];
            to->handoffs[i].floor_height = 3;
            to->results[i] = from->results[j];
            to->orders[i] = from->orders[j];
            to->next_orders[i] = from->next_orders[j];
            if (to->orders[i].goal == 0)
                to->orders[i].speed = to->next_orders[i].speed = -1;
            else
                to->handoffs[i].desired_velocity[0] = 9;
        }
    }
    copy.frames[0].head.tick = copy.frames[1].head.tick = copy.frames[5].head.tick = 0;
    assert_contains(diff_with(&copy, 0),
                    "No difference in the 5 frames that both have.\nOnly A has 3 more frames");
    assert_contains(ctl(0, "replay", "b", "--isa", "scalar"), "Replayed 5 frames");

    for (size_t f = 0; f < FRAME_COUNT; f++) copy.frames[f].head.tick -= copy.frames[f].head.tick ? 2 : 0;
    assert_contains(diff_with(&copy, 1), "try --offset=2");
    assert_contains(ctl(0, "diff", "a", "b", "--offset=2"), "No difference in the 5 frames");
    assert_contains(ctl(0, "diff", "b", "a", "--offset=-2"), "No difference in the 5 frames");
    assert_contains(ctl(1, "diff", "a", "b", "--offset=50"), "no frame in common");
}

static void replay_finds_a_wrong_hash_result_or_input(void **state) {
    struct editable_recording copy = record_game(*state);
    copy.frames[6].head.hash ^= 1;
    save_as_b(&copy);
    assert_contains(ctl(1, "replay", "b"), "Frame 7 is the first to differ");
    assert_contains(ctl(0, "replay", "b", "--from=2", "--to=6"), "Replayed 5 frames");
    copy.frames[3].results[2].contacts = 99;
    save_as_b(&copy);
    const char *printed = ctl(1, "replay", "b");
    assert_contains(printed, "agent 3: result.contacts\n    recorded  99");
    assert_contains(printed, "results differ in 2 of 8 frames");
    copy.frames[1].obstacles[0].shape = 77;
    save_as_b(&copy);
    assert_contains(ctl(1, "replay", "b"), "Frame 2 cannot be solved: obstacles[0].shape");
}

static void another_simulation_version_opens_and_says_so(void **state) {
    struct editable_recording copy = record_game(*state);
    copy.world.simulation_version = SIMULATION_VERSION + 1;
    (void)snprintf(copy.world.name, sizeof copy.world.name, "\033[2J");
    assert_contains(diff_with(&copy, 0), "world \"\\x1b[2J\"");
    assert_contains(ctl(0, "replay", "b"), "another simulation version");
    copy.frames[0].head.hash ^= 1;
    save_as_b(&copy);
    assert_contains(ctl(1, "replay", "b"), "as they may: simulation version");
}

static void replay_warns_of_a_setting_from_a_later_release(void **state) {
    struct editable_recording copy = record_game(*state);
    assert_null(strstr(ctl(0, "replay", "a"), "does not know"));
    copy.world.settings_hash ^= 1;
    save_as_b(&copy);
    assert_contains(ctl(0, "replay", "b"), "settings that this jostlectl does not know");
}

static void a_damaged_file_or_an_empty_range_is_a_failure(void **state) {
    struct editable_recording copy = record_game(*state);
    struct array buffer = {0};
    buffer_append_file(&buffer, "a");
    ((unsigned char *)buffer.items)[buffer.count - sizeof(struct block_header) - 1] ^= 1;
    save_bytes("b", buffer.items, buffer.count);
    free(buffer.items);
    assert_contains(ctl(1, "replay", "b"), "cannot read frame 8 of b: a block's checksum is wrong");
    assert_contains(ctl(1, "diff", "a", "b"), "damaged");
    copy.frames[2].head.flags |= FRAME_HAS_LEVEL;
    save_as_b(&copy);
    assert_contains(ctl(1, "replay", "b"), "cannot read level");
    assert_contains(ctl(1, "replay", "a", "--from=9"), "no frame to replay");
    assert_contains(ctl(2, "diff", "a"), "B is missing");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(diff_names_the_first_frame_agent_and_field_that_differ),
        RECORDING_TEST(diff_names_a_goal_area_order_or_memory_that_differs),
        RECORDING_TEST(every_byte_of_a_record_is_compared),
        RECORDING_TEST(diff_ignores_record_order_profile_numbering_and_missing_frames),
        RECORDING_TEST(replay_finds_a_wrong_hash_result_or_input),
        RECORDING_TEST(another_simulation_version_opens_and_says_so),
        RECORDING_TEST(replay_warns_of_a_setting_from_a_later_release),
        RECORDING_TEST(a_damaged_file_or_an_empty_range_is_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
