/* Tests the flight recorder, and `jostlectl diff` on peers that roll back. */
#include <unistd.h>

#include "tests/support/random.h"
#include "tests/support/walker.h"
#include "tests/system/recording/support.h"

static void walk(struct walker *walker, uint32_t frame_count) {
    for (uint32_t i = 0; i < frame_count; i++) (void)walker_step(walker);
}

/* Requires a whole recording that ends with the given tick, and returns its number of frames. */
static size_t check_saved(const char *path, uint64_t last_tick) {
    struct recording *recording = must_open(path);
    const struct recording_info info = *recording_info(recording);
    assert_true(info.is_finished && info.gap_count == 0 && info.skipped_bytes == 0 && info.frame_count > 0);
    assert_int_equal(recording_head(recording, info.frame_count - 1)->tick, last_tick);
    recording_close(recording);
    assert_contains(ctl(0, "replay", path), "every hash matches");
    return info.frame_count;
}

/* ---- The flight recorder */

static void the_game_and_jostlectl_save_the_last_seconds(void **state) {
    start_daemon(*state, NULL);
    struct walker walker = walker_open(1, 0, (jostle_options){.flight_seconds = 2});
    walker.speed = 1;
    assert_int_equal(jostle_get_info(walker.world)->options->flight_mib, 256);
    walk(&walker, 50);
    assert_ok(jostle_save_flight_recording(walker.world, "last.jrec", NULL));
    assert_int_equal(check_saved("last.jrec", 50), 50);
    walk(&walker, 950);
    const char *saved;
    assert_ok(jostle_save_flight_recording(walker.world, "last.jrec", &saved));
    assert_string_equal(saved, "last.2.jrec");
    assert_in_range(check_saved(saved, 1000), 120, 120 + 32);
    assert_int_equal(frames_in("last.jrec"), 50);
    assert_int_equal(mode_of("last.2.jrec"), 0600);

    assert_contains(ctl(0, "record", "walk", "asked.jrec", "--flight"), "Recorded 136 frames");
    assert_contains(ctl(0, "diff", "asked.jrec", "last.2.jrec"), "No difference in the 136 frames");
    assert_contains(ctl(2, "record", "walk", "x.jrec", "--flight", "--rate=5"), "cannot have --rate");
    assert_fails(jostle_save_flight_recording(walker.world, "absent/x.jrec", NULL), JOSTLE_E_SYSTEM,
                 "cannot open absent/x.jrec");
    jostle_close(walker.world);
    AWAIT(find_thread(((struct test_daemon *)*state)->pid, "recorder") == 0);
}

static void a_world_without_one_says_so(void **state) {
    start_daemon(*state, "capacity: {world_mib: 1200}");
    struct walker walker = walker_open(1, 0, (jostle_options){.max_agents = 1});
    assert_fails(jostle_save_flight_recording(walker.world, "x.jrec", NULL), JOSTLE_E_INVALID,
                 "flight_seconds");
    assert_contains(ctl(1, "record", "walk", "x.jrec", "--flight"), "no flight recorder");
    assert_int_not_equal(access("x.jrec", F_OK), 0);
    jostle_world *world;
    const jostle_options greedy = {sizeof greedy, .max_agents = 1, .flight_seconds = 1, .flight_mib = 1200};
    assert_fails(jostle_open(&greedy, &world), JOSTLE_E_CAPACITY, "lower flight_mib");
    jostle_close(walker.world);
}

static void its_memory_is_bounded_however_long_it_is_asked_to_keep(void **state) {
    start_daemon(*state, NULL);
    enum { AGENTS = 2000, FRAMES = 100 };
    struct walker walker =
        walker_open(1, 0, (jostle_options){.max_agents = AGENTS, .flight_seconds = 3600, .flight_mib = 1});
    uint64_t random = 1;
    for (uint32_t i = 0; i < FRAMES; i++) {
        jostle_frame *frame = walker_fill(&walker);
        for (; frame->agent_count < AGENTS; frame->agent_count++) {
            jostle_agent *agent = &frame->agents[frame->agent_count];
            *agent = walker.agent;
            agent->id += frame->agent_count;
            for (uint32_t axis = 0; axis < 3; axis++) agent->position[axis] = random_uniform(&random, 1, 999);
            frame->handoffs[frame->agent_count] = frame->handoffs[0];
        }
        walker_send(&walker);
        (void)walker_finish(&walker);
    }
    assert_ok(jostle_save_flight_recording(walker.world, "last.jrec", NULL));
    assert_in_range(check_saved("last.jrec", FRAMES), 5, FRAMES / 2);
    struct recording *recording = must_open("last.jrec");
    assert_in_range(recording_info(recording)->file_bytes, 600000, 1 << 20);
    recording_close(recording);
    jostle_close(walker.world);
}

static void it_keeps_the_craters_that_its_frames_name_and_frees_the_rest(void **state) {
    start_daemon(*state, NULL);
    static const float flat[33 * 33];
    struct walker walker = walker_open(1, 0.5, (jostle_options){.flight_seconds = 1});
    const jostle_heightfield field = {{-16, -16, 0}, {1, 1}, 33, 33, flat, NULL, 1, 0};
    jostle_level *level;
    assert_ok(jostle_create_level(
        walker.world,
        &(jostle_geometry){sizeof(jostle_geometry), .heightfield_count = 1, .heightfields = &field}, &level));
    uint64_t early_bytes = 0;
    for (uint32_t i = 1; i <= 1024; i++) {
        jostle_level *earlier = level;
        assert_ok(jostle_patch_level(
            earlier,
            &(jostle_patch){(float[]){-0.0005f * (float)i}, .column = 16, .row = 16, .columns = 1, .rows = 1},
            1, &level));
        jostle_destroy_level(earlier);
        walker_fill(&walker)->level = level;
        walker_send(&walker);
        (void)walker_finish(&walker);
        if (i == 256) early_bytes = summary_of(*state).level_bytes;
    }
    assert_ok(jostle_save_flight_recording(walker.world, "last.jrec", NULL));
    assert_int_equal(check_saved("last.jrec", 1024), 64);
    AWAIT(summary_of(*state).level_bytes < 2 * early_bytes);
    jostle_close(walker.world);
}

/* Each frame names a new tile, and the last one is destroyed. Returns the number of frames that are saved. */
static size_t save_streamed_tiles(uint32_t frame_count) {
    struct walker walker = walker_open(1, 0, (jostle_options){.name = "", .flight_seconds = 30});
    for (uint32_t i = 0; i < frame_count; i++) {
        const jostle_heightfield field = {{i, 0, 0}, {1, 1}, 2, 2, (const float[4]){0}, NULL, 1, 0};
        const jostle_geometry geometry = {sizeof geometry, .heightfield_count = 1, .heightfields = &field};
        jostle_level *tile;
        assert_ok(jostle_create_level(walker.world, &geometry, &tile));
        walker_fill(&walker)->level = tile;
        walker_send(&walker);
        (void)walker_finish(&walker);
        jostle_destroy_level(tile);
    }
    const char *saved;
    assert_ok(jostle_save_flight_recording(walker.world, "tiles.jrec", &saved));
    const size_t saved_count = check_saved(saved, frame_count);
    jostle_close(walker.world);
    return saved_count;
}

static void streaming_tiles_costs_it_only_its_oldest_frames(void **state) {
    start_daemon(*state, NULL);
    assert_int_equal(save_streamed_tiles(250), 250);
    assert_in_range(save_streamed_tiles(300), 100, 280);
}

static void a_restart_empties_it_and_it_goes_on(void **state) {
    start_daemon(*state, NULL);
    struct walker walker = walker_open(1, 0, (jostle_options){.name = "", .flight_seconds = 9});
    walk(&walker, 20);
    test_daemon_kill(*state);
    start_daemon(*state, NULL);
    struct walker stranger = walker_open(1, 0, (jostle_options){.name = "", .flight_seconds = 9});
    assert_fails(jostle_save_flight_recording(walker.world, "last.jrec", NULL), JOSTLE_E_UNAVAILABLE,
                 "has restarted");
    walk(&walker, 7);
    assert_ok(jostle_save_flight_recording(walker.world, "last.jrec", NULL));
    assert_int_equal(check_saved("last.jrec", 27), 7);
    jostle_close(walker.world);
    jostle_close(stranger.world);
}

/* ---- Rollback */

enum { TICKS = 60 };

struct peer {
    const char *path;
    uint32_t delay;      /* the true speed is known this many ticks late, and until then taken to be 0 */
    uint32_t heavy_tick; /* from this tick on the agent has the wrong mass, unless it is 0 */
    uint32_t last_tick;
};

static void play_peer(struct peer peer) {
    record_to(peer.path);
    struct walker walker = walker_open(1, 0, (jostle_options){.name = ""});
    record_to("");
    jostle_agent before[TICKS + 2] = {[1] = walker.agent};
    for (uint32_t now = 1; now <= peer.last_tick; now++) {
        for (uint32_t tick = now > peer.delay ? now - peer.delay : 1; tick <= now; tick++) {
            walker.agent = before[tick];
            walker.agent.mass = peer.heavy_tick && tick >= peer.heavy_tick ? 90.0f : 80.0f;
            walker.speed = tick + peer.delay <= now ? (float)(1 + tick % 3) : 0;
            walker_fill(&walker)->game_tick = tick;
            walker_send(&walker);
            (void)walker_finish(&walker);
            before[tick + 1] = walker.agent;
        }
        if (now % 10 == 0)
            (void)walker_step(&walker); /* a frame without a tick, such as for the user interface */
    }
    jostle_close(walker.world);
}

static void diff_compares_the_last_submit_of_each_game_tick(void **state) {
    start_daemon(*state, NULL);
    play_peer((struct peer){"server.jrec", .last_tick = TICKS - 5});
    play_peer((struct peer){"far.jrec", .delay = 5, .last_tick = TICKS});
    play_peer((struct peer){"wrong.jrec", .delay = 2, .heavy_tick = 31, .last_tick = TICKS});
    play_peer((struct peer){"cut.jrec", .delay = 2, .last_tick = 40});
    const char *printed = ctl(0, "diff", "server.jrec", "far.jrec");
    assert_contains(printed, "No difference in the 55 game ticks that both have.");
    assert_contains(printed, "Only B has 5 more game ticks.");
    assert_contains(printed, "Of B's 351 frames, 291 were left out: they have no game tick, or it went back");

    printed = ctl(1, "diff", "far.jrec", "wrong.jrec");
    assert_contains(printed,
                    "Game tick 31 (A's frame 199, B's 97): an input differs first.\n  agent 1: mass");
    assert_null(strstr(printed, "prediction"));
    printed = ctl(1, "diff", "far.jrec", "cut.jrec");
    assert_contains(printed, "Game tick 39 ");
    assert_contains(printed, "B ends soon after this, so its frame may be a prediction");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(the_game_and_jostlectl_save_the_last_seconds),
        RECORDING_TEST(a_world_without_one_says_so),
        RECORDING_TEST(its_memory_is_bounded_however_long_it_is_asked_to_keep),
        RECORDING_TEST(it_keeps_the_craters_that_its_frames_name_and_frees_the_rest),
        RECORDING_TEST(streaming_tiles_costs_it_only_its_oldest_frames),
        RECORDING_TEST(a_restart_empties_it_and_it_goes_on),
        RECORDING_TEST(diff_compares_the_last_submit_of_each_game_tick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
