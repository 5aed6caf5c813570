/* The ring, its layout and its messages, without a daemon. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "shm/protocol/message.h"
#include "shm/ring/ring.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { FRAME_COUNT = 20000, AGENT_COUNT = 8 };

static struct ring make_ring(struct layout layout) {
    struct ring ring = {.layout = layout};
    for (int role = 0; role < SEGMENT_COUNT; role++) ring.bases[role] = calloc(layout.segment_bytes[role], 1);
    return ring;
}

static void free_ring(struct ring *ring) {
    for (int role = 0; role < SEGMENT_COUNT; role++) free(ring->bases[role]);
}

/* Both threads use one mapping, as ThreadSanitizer cannot see that two are the same memory. */
struct exchange {
    struct ring ring;
    sem_t wake;
};

/* It polls, so that nothing but the cursor orders what the producer wrote. */
static void *consume(void *argument) {
    struct exchange *exchange = argument;
    for (uint64_t sequence = 1; sequence <= FRAME_COUNT; sequence++) {
        struct frame_header header;
        while (ring_take(&exchange->ring, sequence - 1, &header) != RING_TAKEN) sched_yield();
        const jostle_agent *agents = ring_array(&exchange->ring, SECTION_AGENTS, sequence);
        jostle_result *results = ring_array(&exchange->ring, SECTION_RESULTS, sequence);
        for (uint32_t i = 0; i < header.agent_count; i++) results[i].ground_id = (uint32_t)agents[i].id;
        const struct frame_report report = {.tick = sequence, .agent_count = header.agent_count};
        ring_write_report(&exchange->ring, sequence, &report);
        if (ring_move_fence(&exchange->ring, sequence)) sem_post(&exchange->wake);
    }
    return NULL;
}

static void produce(const struct ring *ring, uint64_t sequence) {
    jostle_agent *agents = ring_array(ring, SECTION_AGENTS, sequence);
    for (uint32_t i = 0; i < AGENT_COUNT; i++) agents[i].id = sequence + i;
    ring_submit(ring, sequence, &(struct frame_header){.agent_count = (uint32_t)(sequence % AGENT_COUNT)});
}

/* A lost wake-up would hang here. */
static void collect(struct exchange *exchange, uint64_t sequence) {
    const struct ring *ring = &exchange->ring;
    ring_ask_for_wake(ring, true);
    while (ring_solved(ring) < sequence) sem_wait(&exchange->wake);
    ring_ask_for_wake(ring, false);
    const struct frame_report *report = ring_array(ring, SECTION_REPORT, sequence);
    const jostle_result *results = ring_array(ring, SECTION_RESULTS, sequence);
    assert_true(report->tick == sequence && report->agent_count == sequence % AGENT_COUNT);
    for (uint32_t i = 0; i < report->agent_count; i++) assert_int_equal(results[i].ground_id, sequence + i);
}

static void frames_cross_between_threads_whole_and_in_order(void **state) {
    (void)state;
    enum { SLOT_COUNT = 16 };
    struct exchange exchange = {
        .ring =
            make_ring(layout_plan((struct ring_shape){.slot_count = SLOT_COUNT, .max_agents = AGENT_COUNT}))};
    sem_init(&exchange.wake, 0, 0);
    pthread_t consumer;
    assert_int_equal(pthread_create(&consumer, NULL, consume, &exchange), 0);
    for (uint64_t seed = 3, submitted = 0, collected = 0; collected < FRAME_COUNT;) {
        const bool has_room = submitted < FRAME_COUNT && submitted - collected < SLOT_COUNT;
        if (has_room && (submitted == collected || random_below(&seed, 2)))
            produce(&exchange.ring, ++submitted);
        else
            collect(&exchange, ++collected);
    }
    pthread_join(consumer, NULL);
    free_ring(&exchange.ring);
}

static void a_planned_layout_passes_and_no_two_arrays_overlap(void **state) {
    (void)state;
    for (uint64_t seed = 0, round = 0; round < 50; round++) {
        struct ring_shape shape = {.slot_count = 2 + random_below(&seed, 5)};
        shape.max_agents = 1 + random_below(&seed, 300);
        for (int extra = 0; extra < EXTRA_COUNT; extra++) shape.room[extra] = 7 * random_below(&seed, 4);
        struct section table[SECTION_COUNT];
        struct ring ring = make_ring(layout_plan(shape));
        struct layout checked;
        struct error error;
        assert_true(layout_check(table, layout_table(&ring.layout, table), shape, &checked, &error));
        assert_memory_equal(&checked, &ring.layout, sizeof checked);
        for (enum section_kind kind = SECTION_CURSOR; kind < SECTION_KIND_END; kind++) {
            const struct section *section = layout_section(&checked, kind);
            if (!section->kind) continue;
            for (uint64_t sequence = 1; sequence <= (section->slot_stride ? shape.slot_count : 1);
                 sequence++) {
                const size_t size_bytes = (size_t)section->capacity * section->record_bytes;
                assert_null(memchr(ring_array(&ring, kind, sequence), 1, size_bytes));
                memset(ring_array(&ring, kind, sequence), 1, size_bytes);
            }
        }
        free_ring(&ring);
    }
}

/* In long double, which does not wrap. */
static void assert_within_segments(const struct layout *layout) {
    for (enum section_kind kind = SECTION_CURSOR; kind < SECTION_KIND_END; kind++) {
        const struct section *section = layout_section(layout, kind);
        assert_true(section->kind == kind && section->offset % 64 == 0 && section->slot_stride % 64 == 0);
        assert_int_equal(section->segment,
                         (kind >= SECTION_FENCE && kind <= SECTION_RESULTS) || kind >= SECTION_ANSWERS);
        assert_true((long double)section->offset +
                        (long double)section->slot_stride * (layout->slot_count - 1) +
                        (long double)section->capacity * section->record_bytes <=
                    (long double)layout->segment_bytes[section->segment]);
    }
    assert_true(layout_section(layout, SECTION_RESULTS)->capacity >= layout->max_agents);
    assert_int_equal(layout_section(layout, SECTION_RESULTS)->record_bytes, sizeof(jostle_result));
    assert_true(layout_section(layout, SECTION_ANSWERS)->capacity >= 4 &&
                layout_section(layout, SECTION_HITS)->capacity >= 5);
}

static void whatever_table_passes_lies_within_its_segments(void **state) {
    (void)state;
    const struct ring_shape shape = {.slot_count = 3, .max_agents = 100, .room = {1, 2, 3, 4, 5, 6}};
    unsigned passed_count = 0;
    for (uint64_t seed = 0, round = 0; round < 50000; round++) {
        struct layout layout = layout_plan(shape), checked;
        unsigned char *bytes = (unsigned char *)layout.sections;
        for (uint32_t i = 1 + random_below(&seed, 3); i > 0; i--)
            bytes[random_below(&seed, sizeof layout.sections)] ^=
                (unsigned char)(1 << random_below(&seed, 8));
        struct error error;
        if (!layout_check(layout.sections, SECTION_COUNT, shape, &checked, &error)) continue;
        assert_within_segments(&checked);
        passed_count++;
    }
    assert_in_range(passed_count, 1000, 49000);
}

static void a_record_reads_as_zero_where_the_sender_has_less(void **state) {
    (void)state;
    const struct message message = {.size_bytes = 6, .bytes = {1, 2, 3, 4, 5, 6, 7, 8}};
    unsigned char record[4];
    message_read(&message, record, sizeof record);
    assert_memory_equal(record, "\1\2\3\4", 4);
    message_read_at(&message, 1, 2, record, sizeof record);
    assert_memory_equal(record, "\2\3\0\0", 4);
    message_read_at(&message, 5, 100, record, sizeof record);
    assert_memory_equal(record, "\6\0\0\0", 4);
    message_read_at(&message, UINT64_MAX, 100, record, sizeof record);
    assert_memory_equal(record, "\0\0\0\0", 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_cross_between_threads_whole_and_in_order),
        cmocka_unit_test(a_planned_layout_passes_and_no_two_arrays_overlap),
        cmocka_unit_test(whatever_table_passes_lies_within_its_segments),
        cmocka_unit_test(a_record_reads_as_zero_where_the_sender_has_less),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
