/* Tests the ring's synchronisation and layout, and the reading of messages, without a daemon. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "shm/protocol/message.h"
#include "shm/ring/ring.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { FRAME_COUNT = 20000, AGENT_COUNT = 8 };

static struct ring make_ring(uint32_t slot_count, struct record_counts capacity) {
    struct ring ring = ring_layout(slot_count, &capacity);
    for (int role = 0; role < RING_SEGMENT_COUNT; role++) {
        ring.bases[role] = aligned_alloc(RING_ALIGNMENT, ring.segment_bytes[role]);
        memset(ring.bases[role], 0, ring.segment_bytes[role]);
    }
    return ring;
}

static void free_ring(struct ring *ring) {
    for (int role = 0; role < RING_SEGMENT_COUNT; role++) free(ring->bases[role]);
}

/* Both threads use one mapping, as ThreadSanitizer cannot see that two are the same memory. */
struct exchange {
    struct ring ring;
    sem_t wake;
};

/* The consumer polls, so that only the cursor orders its reads after the producer's writes. */
static void *consume(void *argument) {
    struct exchange *exchange = argument;
    for (uint64_t sequence = 1; sequence <= FRAME_COUNT; sequence++) {
        struct frame_header header;
        while (ring_peek(&exchange->ring, sequence - 1, &header) != RING_HAS_FRAME) sched_yield();
        const jostle_agent *agents = ring_array(&exchange->ring, ARRAY_AGENTS, sequence);
        jostle_result *results = ring_array(&exchange->ring, ARRAY_RESULTS, sequence);
        for (uint32_t i = 0; i < header.counts.agents; i++) results[i].ground_id = (uint32_t)agents[i].id;
        *ring_report(&exchange->ring, sequence) =
            (struct frame_report){.tick = sequence, .counts = header.counts};
        if (ring_move_fence(&exchange->ring, sequence)) sem_post(&exchange->wake);
    }
    return NULL;
}

static void produce(const struct ring *ring, uint64_t sequence) {
    jostle_agent *agents = ring_array(ring, ARRAY_AGENTS, sequence);
    for (uint32_t i = 0; i < AGENT_COUNT; i++) agents[i].id = sequence + i;
    ring_submit(ring, sequence, &(struct frame_header){.counts.agents = (uint32_t)(sequence % AGENT_COUNT)});
}

/* A lost wake-up would hang here. */
static void collect(struct exchange *exchange, uint64_t sequence) {
    const struct ring *ring = &exchange->ring;
    ring_ask_for_wake(ring, true);
    while (ring_solved(ring) < sequence) sem_wait(&exchange->wake);
    ring_ask_for_wake(ring, false);
    const struct frame_report *report = ring_report(ring, sequence);
    const jostle_result *results = ring_array(ring, ARRAY_RESULTS, sequence);
    assert_int_equal(report->tick, sequence);
    assert_int_equal(report->counts.agents, sequence % AGENT_COUNT);
    for (uint32_t i = 0; i < report->counts.agents; i++) assert_int_equal(results[i].ground_id, sequence + i);
}

static void frames_cross_between_threads_whole_and_in_order(void **state) {
    (void)state;
    enum { SLOT_COUNT = 16 };
    struct exchange exchange = {.ring = make_ring(SLOT_COUNT, (struct record_counts){.agents = AGENT_COUNT})};
    sem_init(&exchange.wake, 0, 0);
    pthread_t consumer;
    assert_int_equal(pthread_create(&consumer, NULL, consume, &exchange), 0);
    for (uint64_t seed = 3, submitted = 0, collected = 0; collected < FRAME_COUNT;) {
        const bool can_submit = submitted < FRAME_COUNT && submitted - collected < SLOT_COUNT;
        if (can_submit && (submitted == collected || random_below(&seed, 2)))
            produce(&exchange.ring, ++submitted);
        else
            collect(&exchange, ++collected);
    }
    pthread_join(consumer, NULL);
    free_ring(&exchange.ring);
}

/* Marks the bytes as used. Fails if any is outside the segment or is already marked. */
static void mark_bytes(const struct ring *ring, enum ring_segment segment, void *bytes, size_t size_bytes) {
    const uintptr_t base = (uintptr_t)ring->bases[segment];
    assert_in_range((uintptr_t)bytes, base, base + ring->segment_bytes[segment] - size_bytes);
    assert_int_equal((uintptr_t)bytes % RING_ALIGNMENT, 0);
    assert_null(memchr(bytes, 1, size_bytes));
    memset(bytes, 1, size_bytes);
}

static void mark_slot(const struct ring *ring, uint64_t sequence) {
    mark_bytes(ring, RING_INPUT, &ring_input(ring)->slots[ring_slot(ring, sequence)],
               sizeof(struct frame_header));
    mark_bytes(ring, RING_OUTPUT, ring_report(ring, sequence), sizeof(struct frame_report));
    mark_bytes(ring, RING_OUTPUT, ring_frame(ring, &(struct frame_header){0}, sequence).changes,
               ring->capacity.agents);
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
        const size_t size_bytes = array_bytes(&ring->capacity, array);
        if (size_bytes == 0)
            assert_null(ring_array(ring, array, sequence));
        else
            mark_bytes(ring, array_is_input(array) ? RING_INPUT : RING_OUTPUT,
                       ring_array(ring, array, sequence), size_bytes);
    }
}

static void every_array_is_inside_its_segment_and_overlaps_no_other(void **state) {
    (void)state;
    for (uint64_t seed = 0, round = 0; round < 50; round++) {
        struct record_counts capacity = {.agents = 1 + random_below(&seed, 300), .profiles = MAX_PROFILES};
        for (int array = 0; array < OPTIONAL_ARRAY_COUNT; array++)
            capacity.of[array] = 7 * random_below(&seed, 4);
        struct ring ring = make_ring(2 + random_below(&seed, 5), capacity);
        mark_bytes(&ring, RING_INPUT, ring_input(&ring), sizeof(struct ring_input));
        mark_bytes(&ring, RING_OUTPUT, ring_output(&ring), sizeof(struct ring_output));
        for (uint64_t sequence = 1; sequence <= ring.slot_count; sequence++) mark_slot(&ring, sequence);
        free_ring(&ring);
    }
}

static void a_game_cannot_raise_the_capacity_of_an_output(void **state) {
    (void)state;
    struct ring ring = make_ring(2, (struct record_counts){.agents = 4, .hits = 5, .events = 6});
    const struct frame frame =
        ring_frame(&ring, &(struct frame_header){.counts = {.agents = 3, .hits = 99, .events = 99}}, 1);
    assert_int_equal(frame.counts.agents, 3);
    assert_int_equal(frame.counts.hits, 5);
    assert_int_equal(frame.counts.events, 6);
    free_ring(&ring);
}

static void reading_a_message_reports_a_wrong_size_and_stays_within_it(void **state) {
    (void)state;
    const struct message message = {.size_bytes = 6, .bytes = {1, 2, 3, 4, 5, 6, 7, 8}};
    unsigned char record[8];
    assert_true(message_read(&message, record, 6));
    assert_false(message_read(&message, record, 4));
    assert_false(message_read(&message, record, 8));
    assert_memory_equal(record, "\1\2\3\4\5\6\0\0", 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_cross_between_threads_whole_and_in_order),
        cmocka_unit_test(every_array_is_inside_its_segment_and_overlaps_no_other),
        cmocka_unit_test(a_game_cannot_raise_the_capacity_of_an_output),
        cmocka_unit_test(reading_a_message_reports_a_wrong_size_and_stays_within_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
