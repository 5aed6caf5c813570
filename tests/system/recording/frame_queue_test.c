/* Checks which of a world's frames reach each recorder's queue. The tests supply the time. */
#include "daemon/engine/record/capture.h"
#include "shm/base/clock.h"
#include "tests/system/recording/support.h"

enum { AGENT_BYTES = sizeof(jostle_agent) + sizeof(jostle_handoff) + sizeof(jostle_result) };

static void ignore(void *context) { (void)context; }

/* Offers ten seconds of frames at 100 Hz to a queue limited to 10 Hz, whose reader keeps up. Returns how many
 * arrive. */
static uint32_t count_delivered(bool is_live, uint32_t agent_count) {
    struct frame_fanout *fanout = fanout_create();
    struct frame_queue *queue = frame_queue_open(
        fanout, &(struct queue_options){.interval_ns = NS_PER_S / 10, .is_live = is_live, .wake = ignore});
    uint32_t count = 0;
    for (uint64_t tick = 1; tick <= 1000; tick++) {
        (void)fanout_begin_frame(fanout, (size_t)agent_count * AGENT_BYTES,
                                 100 * NS_PER_S + tick * 10 * NS_PER_MS);
        fanout_end_frame(fanout, tick);
        for (struct queue_entry entry; frame_queue_peek(queue, &entry) == QUEUE_HAS_ENTRY; count++)
            frame_queue_pop(queue);
    }
    frame_queue_close(queue);
    fanout_close(fanout);
    return count;
}

static void only_a_live_queue_gets_fewer_frames_of_a_large_world(void **state) {
    (void)state;
    assert_int_equal(count_delivered(true, 10000), 100);
    assert_int_equal(count_delivered(true, 100000), 21);
    assert_int_equal(count_delivered(false, 100000), 100);
}

static void a_frame_is_copied_in_full_if_anyone_records_it(void **state) {
    (void)state;
    struct frame_fanout *fanout = fanout_create();
    struct frame_queue *live =
        frame_queue_open(fanout, &(struct queue_options){.is_live = true, .wake = ignore});
    assert_true(fanout_begin_frame(fanout, AGENT_BYTES, NS_PER_S)->is_results_only);
    fanout_end_frame(fanout, 1);
    frame_queue_pop(live);
    struct frame_queue *recorder = frame_queue_open(fanout, &(struct queue_options){.wake = ignore});
    assert_false(fanout_begin_frame(fanout, AGENT_BYTES, 2 * NS_PER_S)->is_results_only);
    fanout_end_frame(fanout, 2);
    frame_queue_close(live);
    frame_queue_close(recorder);
    fanout_close(fanout);
}

/* A game that continues its frames edits the ring's arrays as soon as the fence has moved. */
static void a_watcher_gets_the_agents_that_were_solved(void **state) {
    (void)state;
    struct capture capture = {.fanout = fanout_create()};
    struct frame_queue *live =
        frame_queue_open(capture.fanout, &(struct queue_options){.is_live = true, .wake = ignore});
    jostle_agent agent = {.id = 1};
    jostle_result result = {0};
    struct frame_input input = {.frame = {.counts.agents = 1, .agents = &agent, .results = &result}};
    assert_int_equal(capture_plan_inputs(&capture, &input), 1);
    capture_run_task(&capture, 0);
    agent.id = 2;
    assert_int_equal(capture_plan_results(&capture, &input, &(struct recorded_frame){0}), 1);
    capture_run_task(&capture, 0);
    assert_int_equal(((const jostle_agent *)capture.copy->frame.arrays[ARRAY_AGENTS])->id, 1);
    capture_end(&capture, 1);
    frame_queue_close(live);
    fanout_close(capture.fanout);
}

enum { OFFERED_FRAMES = 600 };

/* Offers frames with a new level each while the reader is stalled, and returns how many were queued. The game
 * may destroy each level after its frame. */
static uint32_t count_queued(struct frame_fanout *fanout, struct frame_queue *queue, bool destroys,
                             size_t level_bytes) {
    struct level_blob *kept[OFFERED_FRAMES] = {0};
    for (uint32_t i = 0; i < OFFERED_FRAMES; i++) {
        struct level_blob *level = level_blob_create(&(struct arena){0}, level_bytes, false);
        struct frame_copy *copy = fanout_begin_frame(fanout, AGENT_BYTES, NS_PER_S);
        if (copy) copy->levels = blob_list_create(i, 1);
        if (copy) blob_list_add(copy->levels, level, fanout_orphans(fanout));
        fanout_end_frame(fanout, i + 1);
        if (destroys)
            level_blob_disown(level);
        else
            kept[i] = level;
    }
    for (uint32_t i = 0; i < OFFERED_FRAMES; i++) level_blob_disown(kept[i]);
    uint32_t count = 0;
    for (struct queue_entry entry; frame_queue_peek(queue, &entry) == QUEUE_HAS_ENTRY; count++)
        frame_queue_pop(queue);
    return count;
}

static void a_stalled_queue_keeps_few_levels_alive(void **state) {
    (void)state;
    struct frame_fanout *fanout = fanout_create();
    struct frame_queue *queue = frame_queue_open(fanout, &(struct queue_options){.wake = ignore});
    assert_int_equal(count_queued(fanout, queue, true, 100), 512);
    assert_int_equal(count_queued(fanout, queue, true, 30 << 20), 9);
    assert_int_equal(count_queued(fanout, queue, true, 1 << 30), 3);
    assert_int_equal(count_queued(fanout, queue, false, 1 << 30), OFFERED_FRAMES);
    frame_queue_close(queue);
    assert_int_equal(byte_counter_read(fanout_orphans(fanout)), 0);
    fanout_close(fanout);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_live_queue_gets_fewer_frames_of_a_large_world),
        cmocka_unit_test(a_frame_is_copied_in_full_if_anyone_records_it),
        cmocka_unit_test(a_watcher_gets_the_agents_that_were_solved),
        cmocka_unit_test(a_stalled_queue_keeps_few_levels_alive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
