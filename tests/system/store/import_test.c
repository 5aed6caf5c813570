/* Imports beside games that go on. */
#include <pthread.h>
#include <unistd.h>

#include "shm/protocol/agent_fields.h"
#include "tests/system/store/disk/control.h"
#include "tests/system/store/keeper.h"

struct importer {
    jostle_store *store;
    uint64_t first_id;
    uint32_t count;
    uint32_t updated_fields;
    pthread_t thread;
    _Atomic bool is_done;
    jostle_status status;
    struct import_outcome outcome;
};

/* Every row has team 7, and stands at the x that its id gives. */
static void *import_main(void *argument) {
    struct importer *importer = argument;
    jostle_region *batch = NULL;
    assert_ok(store_import_begin(importer->store, NULL, 0, importer->updated_fields, &batch));
    for (uint64_t id = importer->first_id; id < importer->first_id + importer->count; id++) {
        batch->agents[spawn(batch, id, (double)(id % 1000), 0)].team = 7;
        if (batch->count == batch->max_entities)
            assert_ok(store_import_send(batch, &importer->outcome.bad_row));
    }
    importer->status = store_import_commit(batch, NULL, &importer->outcome);
    importer->is_done = true;
    return NULL;
}

static void start_import(struct importer *importer) {
    importer->store = open_land();
    assert_int_equal(pthread_create(&importer->thread, NULL, import_main, importer), 0);
}

static jostle_status finish_import(struct importer *importer) {
    pthread_join(importer->thread, NULL);
    jostle_store_close(importer->store);
    return importer->status;
}

/* Returns while the import is in its first transaction, with its first chunks read. */
static void start_stalled_import(struct importer *importer) {
    disk_fail(FAULT_STALL, DISK_SYNC, 1, "-wal");
    start_import(importer);
    AWAIT(disk_has_failed());
}

static void games_commit_and_read_while_an_import_is_being_written(void **state) {
    struct importer importer = {.first_id = 1000, .count = 3000};
    jostle_agent agent;
    start_faulty_daemon(*state);
    jostle_store *store = open_land();
    plant(store, 1, 5, 0), plant(store, 2, 15, 0);
    assert_ok(jostle_store_sync(store));
    start_stalled_import(&importer);
    jostle_region *region = begin(store, box(0, 0, 29, 0));
    assert_int_equal(region->count, 2);
    assert_ok(jostle_region_remove(region, (uint32_t)(agent_of(region, 1) - region->agents)));
    agent_of(region, 2)->position[0] = 25;
    const uint64_t commit = end(region);
    assert_status(jostle_store_find(store, 1000, &agent), JOSTLE_E_NOT_FOUND);
    disk_heal();
    assert_ok(finish_import(&importer));
    assert_int_equal(importer.outcome.totals.commit, commit + 1);
    assert_true(stored(store, 2).position[0] == 25);
    assert_sound(store, 3001);
    jostle_store_close(store);
}

static void an_import_fails_whole_if_a_game_takes_one_of_its_ids_meanwhile(void **state) {
    struct importer importer = {.first_id = 1000, .count = 3000};
    start_faulty_daemon(*state);
    jostle_store *store = open_land();
    start_stalled_import(&importer);
    plant(store, 1500, -700, 0);
    disk_heal();
    assert_status(finish_import(&importer), JOSTLE_E_INVALID);
    assert_int_equal(importer.outcome.bad_row, 500);
    assert_sound(store, 1);
    jostle_store_close(store);
}

/* Each lap is saved, between the import's turns, into chunks that the import adds to. */
static void a_game_that_never_pauses_loses_nothing_to_a_large_import(void **state) {
    struct importer importer = {.first_id = 1000, .count = 150000};
    start_daemon(*state, "store: {memory_mib: 1}");
    jostle_store *store = open_land();
    uint32_t lap = 0;
    plant(store, 1, 5, 0);
    start_import(&importer);
    for (; !importer.is_done; lap++) {
        jostle_region *region = begin(store, box(0, 0, 19, 0));
        agent_of(region, 1)->team++;
        agent_of(region, 1)->position[0] = lap % 20;
        end(region);
        if (lap % 4 == 0) assert_ok(jostle_store_sync(store));
    }
    assert_ok(finish_import(&importer));
    assert_int_equal(stored(store, 1).team, (uint16_t)lap);
    assert_sound(store, 150001);
    jostle_store_close(store);
}

/* The disk fails once the import has committed, so its rows stay where they were staged. */
static void an_import_counts_before_its_rows_are_in_place(void **state) {
    start_faulty_daemon(*state);
    jostle_store *store = open_land();
    plant_field(store, 1, 100);
    assert_ok(jostle_store_sync(store));
    for (uint32_t n = 1;; n++) {
        disk_fail(FAULT_FROM_THEN_ON, DISK_WRITE, n, "-wal");
        const jostle_status status = import_field(store, 1000, 40, NULL);
        if (status == JOSTLE_OK) break;
        disk_heal();
        assert_ok(jostle_store_sync(store));
    }
    assert_true(disk_has_failed());
    assert_int_equal(stored(store, 1039).id, 1039);
    assert_int_equal(begin(store, box(0, 0, 0, 0))->count, 20);
    jostle_store_close(store);
    disk_cut_power(*state, 0);
    store = open_land();
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    assert_ok(jostle_region_remove(region, (uint32_t)(agent_of(region, 1000) - region->agents)));
    end(region);
    assert_sound(store, 139);
    jostle_store_close(store);
}

static void an_update_waits_for_a_claim_on_its_entities_and_goes_before_the_next(void **state) {
    struct importer importer = {.first_id = 5, .count = 1, .updated_fields = 1 << AGENT_ID | 1 << AGENT_TEAM};
    start_daemon(*state, NULL);
    jostle_store *store = open_land();
    uint32_t lap = 0;
    plant(store, 5, 1, 1);
    jostle_region *region = begin(store, box(0, 0, 19, 0));
    start_import(&importer);
    for (; agent_of(region, 5)->team != 7; lap++) {
        assert_in_range(lap, 0, 1000000);
        agent_of(region, 5)->position[0] = lap % 20;
        agent_of(region, 5)->mass = (float)lap;
        end(region);
        region = begin(store, waiting_box(0, 19));
    }
    assert_true(agent_of(region, 5)->mass == (float)(lap - 1));
    assert_ok(finish_import(&importer));
    assert_int_equal(importer.outcome.updated_count, 1);
    jostle_store_close(store);
}

static void an_update_goes_before_later_claims_while_it_waits_for_an_earlier_one(void **state) {
    struct importer importer = {.first_id = 5, .count = 2, .updated_fields = 1 << AGENT_ID | 1 << AGENT_TEAM};
    start_daemon(*state, NULL);
    jostle_store *store = open_land();
    plant(store, 5, 1, 1), plant(store, 6, 100, 1);
    const pid_t holder = fork_client(hold_chunk_for_ever, 100);
    AWAIT(try_begin(store, box(100, 0, 100, 0)) == JOSTLE_E_CONFLICT);
    start_import(&importer);
    AWAIT(try_begin(store, box(0, 0, 0, 0)) == JOSTLE_E_CONFLICT);
    assert_contains(jostle_last_error(), "an import is updating");
    assert_ok(try_begin(store, box(50, 0, 50, 0)));
    end_child(holder);
    assert_ok(finish_import(&importer));
    assert_int_equal(stored(store, 5).team, 7);
    jostle_store_close(store);
}

/* A component is written at once, along with the commits before it. The saver must not go on expecting those,
 * or it would hold up all others once they seemed to be half a second late. */
static void commits_go_on_after_a_component_has_taken_earlier_ones_with_it(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_land();
    plant(store, 1, 0, 0);
    define(store, "late", 4);
    usleep(600000);
    plant(store, 2, 0, 0);
    assert_sound(store, 2);
    jostle_store_close(store);
}

static void the_memory_of_all_stores_is_refused_past_its_total(void **state) {
    enum { STORE_COUNT = 3 };
    jostle_store *stores[STORE_COUNT];
    start_daemon(*state, "store: {total_mib: 16}");
    for (uint32_t i = 0; i < STORE_COUNT; i++) {
        assert_ok(try_store_as((const char[]){(char)('a' + i), 0}, 0, &stores[i]));
        plant_field(stores[i], 1, 90000);
        assert_ok(jostle_store_sync(stores[i]));
    }
    assert_in_range(summary_of(*state).stores.memory_bytes, 1 << 20, 8 << 20);
    assert_fails(import_field(stores[0], 100000, 200000, NULL), JOSTLE_E_CAPACITY, "store.total_mib");
    assert_ok(import_field(stores[0], 100000, 2000, NULL));
    for (uint32_t i = 0; i < STORE_COUNT; i++) jostle_store_close(stores[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(games_commit_and_read_while_an_import_is_being_written),
        DAEMON_TEST(an_import_fails_whole_if_a_game_takes_one_of_its_ids_meanwhile),
        DAEMON_TEST(a_game_that_never_pauses_loses_nothing_to_a_large_import),
        DAEMON_TEST(an_import_counts_before_its_rows_are_in_place),
        DAEMON_TEST(an_update_waits_for_a_claim_on_its_entities_and_goes_before_the_next),
        DAEMON_TEST(an_update_goes_before_later_claims_while_it_waits_for_an_earlier_one),
        DAEMON_TEST(commits_go_on_after_a_component_has_taken_earlier_ones_with_it),
        DAEMON_TEST(the_memory_of_all_stores_is_refused_past_its_total),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
