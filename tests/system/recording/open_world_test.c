/* Plays an open world through the daemon: tiles that other threads load, craters, rollback, restarts, shared
 * worlds, limits, and recordings of them all. */
#include <math.h>
#include <pthread.h>
#include <unistd.h>

#include "tests/support/walker.h"
#include "tests/system/recording/support.h"

enum { SIDE = 33 };

/* A flat tile of 32 m, whose id is 1 + its index. Tile 0 is centred on the origin. */
static jostle_status start_tile(jostle_world *world, uint32_t index, const float *heights,
                                jostle_level **level) {
    static const float flat[SIDE * SIDE];
    const jostle_heightfield field = {{32.0 * index - 16, -16, 0}, {1, 1}, SIDE,      SIDE,
                                      heights ? heights : flat,    NULL,   1 + index, 0};
    return jostle_start_level(
        world, &(jostle_geometry){sizeof(jostle_geometry), .heightfield_count = 1, .heightfields = &field},
        level);
}

static jostle_level *create_tile(jostle_world *world, uint32_t index, const float *heights) {
    jostle_level *level = NULL;
    assert_ok(start_tile(world, index, heights, &level));
    assert_ok(jostle_wait_level(level, -1));
    return level;
}

/* Sets the four samples around (x + 0.5, 0.5) of tile 0. */
static jostle_level *dig(const jostle_level *level, int x, float height) {
    jostle_level *patched = NULL;
    const jostle_patch patch = {(float[]){height, height, height, height}, .column = (uint32_t)(16 + x),
                                .row = 16, .columns = 2, .rows = 2};
    assert_ok(jostle_patch_level(level, &patch, 1, &patched));
    return patched;
}

static void ask_height(struct walker *walker, jostle_frame *frame, double x) {
    frame->queries[frame->query_count++] = (jostle_query){{x + 0.5, 0.5, 50},
                                                          {0, 0, -1},
                                                          .distance = 100,
                                                          .kind = JOSTLE_QUERY_SWEEP,
                                                          .flags = JOSTLE_QUERY_SKIP_AGENTS};
    walker_send(walker);
}

static double answered_height(struct walker *walker) {
    const jostle_output *output = walker_finish(walker);
    return output->answers[0].hit_count > 0 ? output->hits[0].point[2] : -INFINITY;
}

static void assert_height(struct walker *walker, const jostle_level *level, double x, double expected) {
    jostle_frame *frame = walker_fill(walker);
    frame->levels[frame->level_count++] = NULL;
    frame->levels[frame->level_count++] = level;
    ask_height(walker, frame, x);
    assert_real_in_range(answered_height(walker), expected - 1e-6, expected + 1e-6);
}

static struct walker open_alone(void) { return walker_open(1, -10, (jostle_options){.name = ""}); }

/* ---- Loading */

enum { LOADED_TILES = 150 };

struct loader {
    jostle_world *world;
    _Atomic(jostle_level *) levels[LOADED_TILES];
};

static void *load_tiles(void *context) {
    struct loader *loader = context;
    for (uint32_t i = 0; i < LOADED_TILES; i++) {
        jostle_level *level = NULL;
        if (start_tile(loader->world, i, NULL, &level) == JOSTLE_OK) loader->levels[i] = level;
    }
    return NULL;
}

static void another_thread_loads_tiles_while_frames_run(void **state) {
    start_daemon(*state, NULL);
    struct walker walker = open_alone();
    const unsigned descriptor_count = count_descriptors(getpid());
    static struct loader loader;
    loader = (struct loader){.world = walker.world};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, load_tiles, &loader), 0);
    uint32_t ready = 0;
    for (uint32_t frames = 0; ready < LOADED_TILES && frames < 1000000; frames++) {
        while (ready < LOADED_TILES && loader.levels[ready] &&
               jostle_wait_level(loader.levels[ready], 0) == JOSTLE_OK)
            ready++;
        jostle_frame *frame = walker_fill(&walker);
        for (uint32_t i = 0; i < ready; i++) frame->levels[frame->level_count++] = loader.levels[i];
        ask_height(&walker, frame, ready > 0 ? 32.0 * (ready - 1) : 0);
        assert_int_equal(walker_finish(&walker)->hits[0].id, ready);
    }
    pthread_join(thread, NULL);
    assert_int_equal(summary_of(*state).level_count, LOADED_TILES);
    assert_in_range(count_descriptors(getpid()), 0, descriptor_count);
    jostle_close(walker.world);
}

static void a_level_that_is_not_built_cannot_be_named_or_patched(void **state) {
    start_daemon(*state, NULL);
    struct walker walker = open_alone();
    jostle_level *level = NULL, *bad = NULL;
    test_daemon_pause(*state);
    assert_ok(start_tile(walker.world, 0, NULL, &level));
    assert_ok(start_tile(walker.world, 1, (float[SIDE * SIDE]){[40] = NAN}, &bad));
    assert_fails(jostle_wait_level(level, 1), JOSTLE_E_TIMEOUT, "not built after 1 ms");
    assert_int_equal(jostle_get_level_info(level)->hash, 0);
    assert_fails(jostle_patch_level(level, &(jostle_patch){0}, 1, &bad), JOSTLE_E_BUSY, "jostle_wait_level");
    jostle_frame *frame = walker_fill(&walker);
    frame->levels[frame->level_count++] = level;
    assert_fails(jostle_submit(walker.world, NULL), JOSTLE_E_BUSY, "levels[0] is not built");
    test_daemon_resume(*state);
    for (int i = 0; i < 2; i++)
        assert_fails(jostle_wait_level(bad, -1), JOSTLE_E_INVALID, "column 7 of row 1");
    assert_ok(jostle_wait_level(level, -1));
    frame->level_count = frame->max_levels + 1;
    assert_fails(jostle_submit(walker.world, NULL), JOSTLE_E_INVALID, "level_count is 1025");
    assert_height(&walker, level, 0, 0);
    jostle_destroy_level(bad);
    jostle_close(walker.world);
}

/* ---- Patches */

static void a_patch_leaves_the_old_level_and_has_the_hash_of_its_heights(void **state) {
    start_daemon(*state, NULL);
    struct walker walker = open_alone();
    jostle_level *base = create_tile(walker.world, 0, NULL), *first = dig(base, 0, -1),
                 *second = dig(first, -1, -2);
    assert_height(&walker, second, -1, -2);
    assert_height(&walker, base, 0, 0);
    jostle_destroy_level(base);
    assert_height(&walker, first, 0, -1);
    jostle_destroy_level(first);
    assert_height(&walker, second, 0, -1.5);

    float heights[SIDE][SIDE] = {[16] = {[15] = -2, -2, -1}, [17] = {[15] = -2, -2, -1}};
    jostle_level *loaded = create_tile(walker.world, 0, heights[0]), *same = dig(second, -1, -2);
    assert_int_equal(jostle_get_level_info(loaded)->hash, jostle_get_level_info(second)->hash);
    assert_int_equal(jostle_get_level_info(same)->hash, jostle_get_level_info(second)->hash);
    jostle_destroy_level(loaded);
    jostle_destroy_level(same);
    jostle_destroy_level(second);
    AWAIT(summary_of(*state).level_count == 0 && summary_of(*state).level_bytes == 0);
    jostle_close(walker.world);
}

static void a_bad_patch_is_named(void **state) {
    start_daemon(*state, NULL);
    struct walker walker = open_alone();
    jostle_level *base = create_tile(walker.world, 0, NULL), *patched = NULL;
    const float heights[] = {0, 1, 2, INFINITY};
    const struct {
        jostle_patch patch;
        const char *words;
    } cases[] = {
        {{heights, 0, 1, 0, 0, 1, 1}, "patches[1].heightfield is 1, but the level has 1"},
        {{heights, 0, 0, 32, 0, 2, 1}, "has 2 columns from column 32 on, but its heightfield has only 33"},
        {{heights, 0, 0, 0, UINT32_MAX, 1, 2}, "2 rows from row 4294967295"},
        {{heights, 0, 0, 0, 0, 1, 0}, "patches[1].rows is 0"},
        {{heights, 1, 0, 0, 0, 2, 1}, "row_stride is 1"},
        {{NULL, 0, 0, 0, 0, 1, 1}, "heights is NULL"},
        {{heights, 0, 0, 0, 0, 2, 2}, "inf in column 1 of row 1"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(jostle_patch_level(base, (jostle_patch[]){{heights, 0, 0, 0, 0, 1, 1}, cases[i].patch},
                                        2, &patched),
                     JOSTLE_E_INVALID, cases[i].words);
    assert_null(patched);
    jostle_close(walker.world);
}

static void versions_survive_a_restart_without_their_ancestors(void **state) {
    start_daemon(*state, NULL);
    struct walker walker = open_alone();
    jostle_level *level = create_tile(walker.world, 0, NULL), *middle = NULL;
    for (int i = 1; i <= 2000; i++) {
        jostle_level *next = dig(level, 3 * (i % 4), (float)i / 1000);
        if (level != middle) jostle_destroy_level(level);
        level = next;
        if (i == 1000) middle = level;
    }
    AWAIT(summary_of(*state).level_bytes < 60000);
    for (int restart = 0; restart < 2; restart++) {
        test_daemon_kill(*state);
        start_daemon(*state, NULL);
        if (restart == 1) assert_height(&walker, dig(middle, -5, 7), -5, 7);
        assert_height(&walker, level, 9, 1.999);
        assert_height(&walker, middle, 9, 0.999);
    }
    jostle_close(walker.world);
}

static void versions_count_against_the_limits(void **state) {
    start_daemon(*state, "capacity: {level_mib: 1}");
    struct walker walker = open_alone();
    enum { MAX_VERSIONS = 400 };
    jostle_level *versions[MAX_VERSIONS] = {create_tile(walker.world, 0, NULL)};
    uint32_t count = 1;
    while (count < MAX_VERSIONS &&
           jostle_patch_level(versions[0], &(jostle_patch){(float[]){(float)count}, .columns = 1, .rows = 1},
                              1, &versions[count]) == JOSTLE_OK)
        count++;
    assert_contains(jostle_last_error(), "raise capacity.level_mib");
    assert_in_range(count, 100, 300);
    while (count > 1) jostle_destroy_level(versions[--count]);
    AWAIT(summary_of(*state).level_bytes < 20000);
    assert_height(&walker, dig(versions[0], 0, 3), 0, 3);
    jostle_close(walker.world);
}

static void a_large_patch_and_a_continued_frame_keep_every_level(void **state) {
    start_daemon(*state, NULL);
    enum { WIDE = 400 };
    static float heights[WIDE * WIDE];
    struct walker walker = open_alone();
    const jostle_heightfield field = {{-16, -16, 0}, {1, 1}, WIDE, WIDE, heights, NULL, 1, 0};
    jostle_level *base = NULL, *raised = NULL;
    assert_ok(jostle_create_level(
        walker.world,
        &(jostle_geometry){sizeof(jostle_geometry), .heightfield_count = 1, .heightfields = &field}, &base));
    for (size_t i = 0; i < COUNT_OF(heights); i++) heights[i] = -2;
    assert_ok(jostle_patch_level(base, &(jostle_patch){heights, .columns = WIDE, .rows = WIDE}, 1, &raised));
    assert_height(&walker, raised, 300, -2);
    jostle_frame *frame = NULL;
    assert_ok(jostle_continue_frame(walker.world, &frame));
    assert_int_equal(frame->level_count, 2);
    ask_height(&walker, frame, 100);
    assert_real_in_range(answered_height(&walker), -2.001, -1.999);
    jostle_destroy_level(raised);
    assert_ok(jostle_continue_frame(walker.world, &frame));
    assert_fails(jostle_submit(walker.world, NULL), JOSTLE_E_INVALID, "levels[1] is destroyed");
    jostle_close(walker.world);
}

/* ---- Shared worlds and recordings */

static void a_shared_world_has_the_union_even_while_a_member_is_late(void **state) {
    start_daemon(*state, NULL);
    const jostle_options options = {.straggler_timeout_ms = 300, .members = 2};
    struct walker west = walker_open(1, 15.5, options), east = walker_open(2, 40, options);
    const jostle_level *levels[] = {create_tile(west.world, 0, NULL), create_tile(east.world, 1, NULL)};
    west.speed = 5;
    for (int frame = 0; frame < 40; frame++) {
        walker_fill(&west)->level = levels[0];
        walker_fill(&east)->level = levels[1];
        walker_send(&west);
        walker_send(&east);
        (void)walker_finish(&west);
        (void)walker_finish(&east);
    }
    walker_fill(&west)->level = levels[0];
    walker_send(&west);
    const jostle_output *output = walker_finish(&west);
    assert_int_equal(output->flags, JOSTLE_OUTPUT_PARTIAL);
    assert_real_in_range(west.agent.position[0], 16.5, 20);
    assert_int_equal(output->results[0].ground_id, 2);
    jostle_close(west.world);
    jostle_close(east.world);
}

/* The walker falls into craters, so a replay with any wrong height would differ. */
static void dig_and_roll_back(struct walker *walker, jostle_level **tiles, uint32_t frame_count) {
    jostle_level *earlier = dig(tiles[0], 9, 1);
    for (uint32_t i = 0; i < frame_count; i++) {
        jostle_level *next =
            dig(i % 7 == 6 ? earlier : tiles[0], (int)floor(walker->agent.position[0]), -0.01f * (float)i);
        jostle_destroy_level(earlier);
        earlier = tiles[0];
        tiles[0] = next;
        jostle_frame *frame = walker_fill(walker);
        frame->level_count = 1 + i / 5 % 3;
        memcpy(frame->levels, tiles, frame->level_count * sizeof(jostle_level *));
        walker_send(walker);
        (void)walker_finish(walker);
    }
    jostle_destroy_level(earlier);
}

static void a_recording_replays_tiles_and_craters_and_stores_only_their_changes(void **state) {
    start_daemon(*state, NULL);
    record_to("whole.jrec");
    struct walker walker = walker_open(1, -10, (jostle_options){0});
    record_to("");
    walker.agent.position[1] = 0.5;
    jostle_level *tiles[] = {create_tile(walker.world, 0, NULL), create_tile(walker.world, 1, NULL),
                             create_tile(walker.world, 2, NULL)};
    dig_and_roll_back(&walker, tiles, 60);
    const pid_t recorder = ctl_start(LIST("record", "walk", "late.jrec", "--frames", "30"));
    AWAIT(access("late.jrec", F_OK) == 0 &&
          (dig_and_roll_back(&walker, tiles, 10), frames_in("late.jrec") == 30));
    (void)ctl_finish(recorder, 0);
    const uint64_t frame_count = walker.sequence;
    jostle_close(walker.world);
    assert_real_in_range(walker.agent.position[2], -1, -0.01);
    assert_contains(ctl(0, "replay", "late.jrec"), "Replayed 30 frames: every hash matches");
    assert_contains(ctl(0, "replay", "whole.jrec"), "every hash matches");
    assert_contains(ctl(0, "replay", "whole.jrec", "--from=45"), "every hash matches");
    struct recording *recording = must_open("whole.jrec");
    assert_in_range(recording_info(recording)->file_bytes, 1, 1500 * frame_count);
    recording_close(recording);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(another_thread_loads_tiles_while_frames_run),
        RECORDING_TEST(a_level_that_is_not_built_cannot_be_named_or_patched),
        RECORDING_TEST(a_patch_leaves_the_old_level_and_has_the_hash_of_its_heights),
        RECORDING_TEST(a_bad_patch_is_named),
        RECORDING_TEST(versions_survive_a_restart_without_their_ancestors),
        RECORDING_TEST(versions_count_against_the_limits),
        RECORDING_TEST(a_large_patch_and_a_continued_frame_keep_every_level),
        RECORDING_TEST(a_shared_world_has_the_union_even_while_a_member_is_late),
        RECORDING_TEST(a_recording_replays_tiles_and_craters_and_stores_only_their_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
