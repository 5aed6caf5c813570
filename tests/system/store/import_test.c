/* Tests imports that run while games go on committing. */
#include <pthread.h>
#include <unistd.h>

#include "shm/protocol/component_type.h"
#include "tests/system/store/disk/control.h"
#include "tests/system/store/store_helpers.h"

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

/* Every row has team 7, and an x that is derived from its id. */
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
    importer->store = open_test_store();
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
    jostle_store *store = open_test_store();
    commit_entity(store, 1, 5, 0), commit_entity(store, 2, 15, 0);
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
    assert_real_equal(stored(store, 2).position[0], 25);
    assert_intact(store, 3001);
    jostle_store_close(store);
}

static void an_import_fails_entirely_if_a_game_takes_one_of_its_ids_meanwhile(void **state) {
    struct importer importer = {.first_id = 1000, .count = 3000};
    start_faulty_daemon(*state);
    jostle_store *store = open_test_store();
    start_stalled_import(&importer);
    commit_entity(store, 1500, -700, 0);
    disk_heal();
    assert_status(finish_import(&importer), JOSTLE_E_INVALID);
    assert_int_equal(importer.outcome.bad_row, 500);
    assert_intact(store, 1);
    jostle_store_close(store);
}

/* Each round is saved between the import's transactions, into chunks that the import is adding to. */
static void a_game_that_never_pauses_loses_nothing_to_a_large_import(void **state) {
    struct importer importer = {.first_id = 1000, .count = 150000};
    start_daemon(*state, "store: {memory_mib: 1}");
    jostle_store *store = open_test_store();
    uint32_t iteration = 0;
    commit_entity(store, 1, 5, 0);
    start_import(&importer);
    for (; !importer.is_done; iteration++) {
        jostle_region *region = begin(store, box(0, 0, 19, 0));
        agent_of(region, 1)->team++;
        agent_of(region, 1)->position[0] = iteration % 20;
        end(region);
        if (iteration % 4 == 0) assert_ok(jostle_store_sync(store));
    }
    assert_ok(finish_import(&importer));
    assert_int_equal(stored(store, 1).team, (uint16_t)iteration);
    assert_intact(store, 150001);
    jostle_store_close(store);
}

/* The disk fails once the import has committed, so its rows stay where they were staged. */
static void an_import_is_visible_while_its_rows_are_still_in_the_import_tables(void **state) {
    start_faulty_daemon(*state);
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 100);
    assert_ok(jostle_store_sync(store));
    for (uint32_t n = 1;; n++) {
        disk_fail(FAULT_FROM_THEN_ON, DISK_WRITE, n, "-wal");
        const jostle_status status = import_entities(store, 1000, 40, NULL);
        if (status == JOSTLE_OK) break;
        disk_heal();
        assert_ok(jostle_store_sync(store));
    }
    assert_true(disk_has_failed());
    assert_int_equal(stored(store, 1039).id, 1039);
    assert_int_equal(begin(store, box(0, 0, 0, 0))->count, 20);
    jostle_store_close(store);
    disk_cut_power(*state, 0);
    store = open_test_store();
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    assert_ok(jostle_region_remove(region, (uint32_t)(agent_of(region, 1000) - region->agents)));
    end(region);
    assert_intact(store, 139);
    jostle_store_close(store);
}

static void an_update_waits_for_a_claim_on_its_entities_and_goes_before_the_next(void **state) {
    struct importer importer = {.first_id = 5, .count = 1, .updated_fields = 1 << AGENT_ID | 1 << AGENT_TEAM};
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    uint32_t iteration = 0;
    commit_entity(store, 5, 1, 1);
    jostle_region *region = begin(store, box(0, 0, 19, 0));
    start_import(&importer);
    for (; agent_of(region, 5)->team != 7; iteration++) {
        assert_in_range(iteration, 0, 1000000);
        agent_of(region, 5)->position[0] = iteration % 20;
        agent_of(region, 5)->mass = (float)iteration;
        end(region);
        region = begin(store, waiting_box(0, 19));
    }
    assert_real_equal(agent_of(region, 5)->mass, (float)(iteration - 1));
    assert_ok(finish_import(&importer));
    assert_int_equal(importer.outcome.updated_count, 1);
    jostle_store_close(store);
}

static void an_update_goes_before_later_claims_while_it_waits_for_an_earlier_one(void **state) {
    struct importer importer = {.first_id = 5, .count = 2, .updated_fields = 1 << AGENT_ID | 1 << AGENT_TEAM};
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    commit_entity(store, 5, 1, 1), commit_entity(store, 6, 100, 1);
    const pid_t holder = fork_client(hold_claim_forever, 100);
    AWAIT(try_begin(store, box(100, 0, 100, 0)) == JOSTLE_E_CONFLICT);
    start_import(&importer);
    AWAIT(try_begin(store, box(0, 0, 0, 0)) == JOSTLE_E_CONFLICT);
    assert_contains(jostle_last_error(), "an import is updating");
    assert_ok(try_begin(store, box(50, 0, 50, 0)));
    kill_child(holder);
    assert_ok(finish_import(&importer));
    assert_int_equal(stored(store, 5).team, 7);
    jostle_store_close(store);
}

/* Defining a component also saves the commits before it. The write throttle must stop counting those as
 * pending, or it would block all later commits once they seemed to be half a second late. */
static void commits_are_not_throttled_after_a_definition_has_saved_earlier_ones(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    commit_entity(store, 1, 0, 0);
    define(store, "late", 4);
    usleep(600000);
    commit_entity(store, 2, 0, 0);
    assert_intact(store, 2);
    jostle_store_close(store);
}

static void all_stores_together_stay_within_total_mib(void **state) {
    enum { STORE_COUNT = 3 };
    jostle_store *stores[STORE_COUNT];
    start_daemon(*state, "store: {total_mib: 16}");
    for (uint32_t i = 0; i < STORE_COUNT; i++) {
        assert_ok(try_store_as((const char[]){(char)('a' + i), 0}, 0, &stores[i]));
        commit_entities(stores[i], 1, 90000);
        assert_ok(jostle_store_sync(stores[i]));
    }
    assert_in_range(summary_of(*state).stores.memory_bytes, 1 << 20, 8 << 20);
    assert_fails(import_entities(stores[0], 100000, 200000, NULL), JOSTLE_E_CAPACITY, "store.total_mib");
    assert_ok(import_entities(stores[0], 100000, 2000, NULL));
    for (uint32_t i = 0; i < STORE_COUNT; i++) jostle_store_close(stores[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(games_commit_and_read_while_an_import_is_being_written),
        DAEMON_TEST(an_import_fails_entirely_if_a_game_takes_one_of_its_ids_meanwhile),
        DAEMON_TEST(a_game_that_never_pauses_loses_nothing_to_a_large_import),
        DAEMON_TEST(an_import_is_visible_while_its_rows_are_still_in_the_import_tables),
        DAEMON_TEST(an_update_waits_for_a_claim_on_its_entities_and_goes_before_the_next),
        DAEMON_TEST(an_update_goes_before_later_claims_while_it_waits_for_an_earlier_one),
        DAEMON_TEST(commits_are_not_throttled_after_a_definition_has_saved_earlier_ones),
        DAEMON_TEST(all_stores_together_stay_within_total_mib),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
