/* Which frames a world's tap copies, by a clock of the test's own. */
#include "daemon/world/tap.h"
#include "shm/clock.h"
#include "tests/recording/support.h"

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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_watcher_gets_fewer_frames_of_a_large_world_and_a_recording_does_not),
        cmocka_unit_test(a_frame_is_copied_in_full_if_anyone_records_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
