/* Which frames a world's tap copies, by a clock of the test's own. */
#include "daemon/engine/record/tap.h"
#include "shm/base/clock.h"
#include "tests/system/recording/support.h"

enum { AGENT_BYTES = sizeof(jostle_agent) + sizeof(jostle_handoff) + sizeof(jostle_result) };

static void ignore(void *context) { (void)context; }

/* Over ten seconds at 100 Hz, for a reader that is always ready. */
static uint32_t count_takes(bool is_live, uint32_t agent_count) {
    struct tap *tap = tap_create();
    struct feed *feed = feed_open(
        tap, &(struct feed_terms){.interval_ns = NS_PER_S / 10, .is_live = is_live, .wake = ignore});
    uint32_t count = 0;
    for (uint64_t tick = 1; tick <= 1000; tick++) {
        (void)tap_claim(tap, (size_t)agent_count * AGENT_BYTES, 100 * NS_PER_S + tick * 10 * NS_PER_MS);
        tap_deliver(tap, tick);
        for (struct parcel parcel; feed_peek(feed, &parcel) == FEED_PARCEL; count++) feed_pop(feed);
    }
    feed_close(feed);
    tap_close(tap);
    return count;
}

static void a_watcher_gets_fewer_frames_of_a_large_world_and_a_recording_does_not(void **state) {
    (void)state;
    assert_int_equal(count_takes(true, 10000), 100);
    assert_int_equal(count_takes(true, 100000), 21);
    assert_int_equal(count_takes(false, 100000), 100);
}

static void a_frame_is_copied_in_full_if_anyone_records_it(void **state) {
    (void)state;
    struct tap *tap = tap_create();
    struct feed *watcher = feed_open(tap, &(struct feed_terms){.is_live = true, .wake = ignore});
    assert_true(tap_claim(tap, AGENT_BYTES, NS_PER_S)->is_only_watched);
    tap_deliver(tap, 1);
    feed_pop(watcher);
    struct feed *recorder = feed_open(tap, &(struct feed_terms){.wake = ignore});
    assert_false(tap_claim(tap, AGENT_BYTES, 2 * NS_PER_S)->is_only_watched);
    tap_deliver(tap, 2);
    feed_close(watcher);
    feed_close(recorder);
    tap_close(tap);
}

enum { OFFERED_FRAMES = 500 };

/* How many frames a feed takes while its reader is stalled, of a game that goes round so many levels. */
static uint32_t count_queued(struct tap *tap, struct feed *feed, uint32_t level_count, size_t level_bytes) {
    static struct blueprint levels[OFFERED_FRAMES];
    for (uint32_t i = 0; i < level_count; i++)
        levels[i] = (struct blueprint){.blob.size_bytes = level_bytes, .holder_count = 1};
    for (uint32_t i = 0; i < OFFERED_FRAMES; i++) {
        struct take *take = tap_claim(tap, AGENT_BYTES, NS_PER_S);
        if (take) take->level = blueprint_hold(&levels[i % level_count]);
        tap_deliver(tap, i + 1);
    }
    uint32_t count = 0;
    for (struct parcel parcel; feed_peek(feed, &parcel) == FEED_PARCEL; count++) feed_pop(feed);
    return count;
}

static void a_stalled_feed_keeps_few_levels_alive(void **state) {
    (void)state;
    struct tap *tap = tap_create();
    struct feed *feed = feed_open(tap, &(struct feed_terms){.wake = ignore});
    assert_int_equal(count_queued(tap, feed, OFFERED_FRAMES, 100), 64);
    assert_int_equal(count_queued(tap, feed, OFFERED_FRAMES, 30 << 20), 9);
    assert_int_equal(count_queued(tap, feed, OFFERED_FRAMES, 1 << 30), 3);
    assert_int_equal(count_queued(tap, feed, 2, 1 << 30), OFFERED_FRAMES);
    assert_int_equal(count_queued(tap, feed, 16, 1 << 20), OFFERED_FRAMES);
    feed_close(feed);
    tap_close(tap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_watcher_gets_fewer_frames_of_a_large_world_and_a_recording_does_not),
        cmocka_unit_test(a_frame_is_copied_in_full_if_anyone_records_it),
        cmocka_unit_test(a_stalled_feed_keeps_few_levels_alive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
