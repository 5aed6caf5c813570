/* Tests a store against its file: restarts, a full disk, damage, replacement, and stores larger than memory.
 */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/random.h"
#include "tests/system/store/store_helpers.h"

/* ---- Restarts */

static void a_clean_stop_loses_nothing_but_optimistic_regions(void **state) {
    start_daemon(*state, NULL);
    jostle_store *idle = open_test_store(), *busy = open_test_store();
    jostle_region *region = begin_optimistic(busy, box(0, 0, 0, 0));
    spawn(region, 2, 0, 0);
    const uint64_t commit = commit_entity(idle, 1, 50, 0);
    test_daemon_stop(*state);
    start_daemon(*state, NULL);
    assert_int_equal(stored(idle, 1).id, 1);
    const jostle_store_info *info = jostle_store_get_info(idle);
    assert_int_equal(info->restart_count, 1);
    assert_int_equal(info->kept_commit, commit);
    assert_int_equal(info->flags, 0);
    assert_fails(jostle_region_end(region, NULL), JOSTLE_E_RESTARTED, "the open region is lost");
    assert_int_equal(begin(busy, box(EVERYWHERE))->count, 1);
    jostle_store_close(idle);
    jostle_store_close(busy);
}

static void a_commit_is_saved_without_being_asked(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    const uint64_t commit = commit_entity(store, 1, 0, 0);
    AWAIT(refreshed(store)->saved_commit == commit);
    crash(*state);
    assert_intact(store, 1);
    assert_int_equal(jostle_store_get_info(store)->flags, JOSTLE_STORE_RECOVERED);
    jostle_store_close(store);
}

static void limit_files(const struct test_daemon *daemon, rlim_t size_bytes) {
    assert_int_equal(prlimit(daemon->pid, RLIMIT_FSIZE, &(struct rlimit){size_bytes, RLIM_INFINITY}, NULL),
                     0);
}

/* The limit leaves some space for the daemon's own log messages. */
static void fill_disk(const struct test_daemon *daemon) { limit_files(daemon, 8192); }

static void a_client_learns_which_commits_a_crash_lost_even_after_newer_commits(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    const uint64_t synced = commit_entity(store, 1, 0, 0);
    assert_ok(jostle_store_sync(store));
    fill_disk(*state);
    commit_entity(store, 2, 0, 0);
    crash(*state);
    jostle_store *other = open_test_store();
    commit_entity(other, 3, 0, 0), commit_entity(other, 4, 0, 0);
    assert_ok(jostle_store_sync(other));
    assert_fails(jostle_store_sync(store), JOSTLE_E_RESTARTED, "the commits after 1 are lost");
    assert_int_equal(jostle_store_get_info(store)->kept_commit, synced);
    assert_intact(store, 3);
    jostle_store_close(store);
    jostle_store_close(other);
}

/* ---- A full disk */

static void a_full_disk_refuses_commits_and_loses_none(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 500);
    assert_ok(jostle_store_sync(store));
    fill_disk(*state);
    commit_entity(store, 501, 0, 0);
    assert_fails(jostle_store_sync(store), JOSTLE_E_STORAGE, "land.store");
    assert_int_equal(jostle_store_get_info(store)->flags, JOSTLE_STORE_UNWRITABLE);
    jostle_store_close(store);

    store = open_test_store();
    jostle_region *region = begin(store, box(EVERYWHERE));
    assert_int_equal(region->count, 501);
    spawn(region, 502, 0, 0);
    assert_fails(jostle_region_end(region, NULL), JOSTLE_E_STORAGE, "takes no commits");
    limit_files(*state, RLIM_INFINITY);
    AWAIT(refreshed(store)->flags == 0);
    end(region);
    assert_intact(store, 502);
    jostle_store_close(store);
}

static void a_full_disk_counts_as_a_crash_only_if_commits_were_lost(void **state) {
    start_daemon(*state, NULL);
    assert_ok(try_store((jostle_store_options){.chunk_size = 10}, NULL));
    fill_disk(*state);
    assert_ok(try_store((jostle_store_options){0}, NULL));
    limit_files(*state, RLIM_INFINITY);
    jostle_store *store = open_test_store();
    assert_int_equal(jostle_store_get_info(store)->flags, 0);
    fill_disk(*state);
    commit_entity(store, 1, 0, 0);
    jostle_store_close(store);
    assert_int_equal(test_daemon_terminate(*state), 1);
    assert_contains(test_daemon_log(*state), "commit 1 is lost from");
    start_daemon(*state, NULL);
    store = open_test_store();
    assert_int_equal(jostle_store_get_info(store)->flags, JOSTLE_STORE_RECOVERED);
    jostle_store_close(store);
}

static void an_import_is_atomic_and_merges_with_open_regions(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store(), *holder = open_test_store(),
                 *optimistic_store = open_test_store();
    uint64_t bad_row = 0;
    commit_entity(store, 5000, 0, 0);
    jostle_region *claimed = begin(holder, box(0, 0, 0, 0)),
                  *optimistic = begin_optimistic(optimistic_store, box(50, 0, 50, 0));
    assert_fails(import_entities(store, 1, 6000, &bad_row), JOSTLE_E_INVALID, "id 5000 is in use");
    assert_int_equal(bad_row, 4999);
    limit_files(*state, 65536);
    assert_status(import_entities(store, 10000, 6000, &bad_row), JOSTLE_E_STORAGE);
    limit_files(*state, RLIM_INFINITY);
    assert_int_equal(refreshed(store)->component_count, 0);
    assert_int_equal(refreshed(store)->entity_count, 1);

    assert_ok(import_entities(store, 1, 4500, &bad_row));
    assert_status(jostle_region_end(optimistic, NULL), JOSTLE_E_CONFLICT);
    assert_ok(jostle_region_remove(claimed, 0));
    end(claimed);
    assert_intact(store, 4500);
    assert_int_equal(begin(store, box(0, 0, 0, 0))->count, 450);
    jostle_store_close(store), jostle_store_close(holder), jostle_store_close(optimistic_store);
}

/* ---- Damage */

static struct bytes make_valid_file(const struct test_daemon *daemon) {
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 600);
    jostle_store_close(store);
    return read_file(state_file(daemon, "land.store"));
}

static struct bytes make_backup(const struct test_daemon *daemon) {
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 600);
    assert_ok(back_up(daemon, store, "backup"));
    jostle_store_close(store);
    return read_file(folder_file(daemon, "backup"));
}

/* Restores by copying files, as an operator might. */
static void restore(const struct test_daemon *daemon, struct bytes backup) {
    (void)unlink(state_file(daemon, "land.store-wal"));
    (void)unlink(state_file(daemon, "land.store-shm"));
    write_file(state_file(daemon, "land.store"), backup);
}

static void a_file_that_cannot_be_opened_is_left_as_it_is(void **state) {
    start_daemon(*state, NULL);
    const struct bytes valid = make_valid_file(*state);
    const struct bytes broken[] = {
        {valid.items, 0}, {valid.items, 50}, {valid.items, valid.count / 2}, {valid.items + 1, 9000}};
    for (size_t i = 0; i < COUNT_OF(broken); i++) {
        struct store_list list;
        write_file(state_file(*state, "land.store"), broken[i]);
        assert_fails(try_store((jostle_store_options){0}, NULL), JOSTLE_E_STORAGE, "is damaged");
        assert_ok(store_list_fetch(NULL, &list));
        assert_contains(list.entries[0].error, "is damaged");
        store_list_free(&list);
        assert_file_is(state_file(*state, "land.store"), broken[i]);
    }
    valid.items[63] = 3; /* SQLite's user_version */
    write_file(state_file(*state, "land.store"), valid);
    assert_fails(try_store((jostle_store_options){0}, NULL), JOSTLE_E_MISMATCH, "has format 3");
    assert_file_is(state_file(*state, "land.store"), valid);
    free(valid.items);
}

static uint64_t sum_of_rows(const jostle_region *region) {
    uint64_t sum = 0;
    for (size_t at = 0; at < region->count * sizeof(jostle_agent); at++)
        sum = mix64(sum + ((const uint8_t *)region->agents)[at]);
    return sum;
}

/* The bit may be in an unused part of a page, where flipping it is harmless. */
static void a_flipped_bit_is_found_or_changes_nothing(void **state) {
    start_daemon(*state, NULL);
    const struct bytes file = make_valid_file(*state);
    jostle_store *store = open_test_store();
    const uint64_t expected = sum_of_rows(begin(store, box(EVERYWHERE)));
    jostle_store_close(store);
    uint32_t found_count = 0;
    for (uint64_t seed = 1, round = 0; round < 60; round++) {
        const uint32_t at = 100 + random_below(&seed, (uint32_t)file.count - 100),
                       bit = 1U << random_below(&seed, 8);
        struct store_totals totals;
        file.items[at] ^= (uint8_t)bit;
        write_file(state_file(*state, "land.store"), file);
        jostle_status status = try_store((jostle_store_options){0}, &store);
        if (status == JOSTLE_OK) status = store_check(store, NULL, &totals);
        if (status == JOSTLE_OK) assert_int_equal(sum_of_rows(begin(store, box(EVERYWHERE))), expected);
        found_count += status == JOSTLE_E_STORAGE;
        jostle_store_close(store);
        assert_file_is(state_file(*state, "land.store"), file);
        (void)unlink(state_file(*state, "land.store-wal"));
        file.items[at] ^= (uint8_t)bit;
    }
    assert_in_range(found_count, 20, 60);
    free(file.items);
}

static void edit_by_hand(const char *path, const char *statement) {
    sqlite3 *database = NULL;
    assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, statement, NULL, NULL, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_close(database), SQLITE_OK);
}

static void a_damaged_store_is_read_only_and_its_intact_chunks_are_readable(void **state) {
    start_daemon(*state, NULL);
    free(make_valid_file(*state).items);
    edit_by_hand(state_file(*state, "land.store"),
                 "UPDATE chunks SET checksum = 1 WHERE key = (SELECT min(key) FROM chunks)");
    const struct bytes damaged = read_file(state_file(*state, "land.store"));
    jostle_store *store = open_test_store();
    assert_fails(try_begin(store, box(0, 0, 0, 0)), JOSTLE_E_STORAGE,
                 "the chunk at (0, 0): it fails its checksum");
    jostle_region *region = begin(store, box(10, 0, 10, 0));
    assert_ok(jostle_region_remove(region, 0));
    assert_fails(jostle_region_end(region, NULL), JOSTLE_E_STORAGE, "restore");
    jostle_store_close(store);
    assert_file_is(state_file(*state, "land.store"), damaged);
    free(damaged.items);
}

static void damage_is_remembered_until_the_file_is_restored(void **state) {
    struct store_totals totals;
    start_daemon(*state, NULL);
    const struct bytes backup = make_valid_file(*state);
    edit_by_hand(state_file(*state, "land.store"), "UPDATE chunks SET checksum = 1");
    const struct bytes damaged = read_file(state_file(*state, "land.store"));
    jostle_store *store = open_test_store();
    assert_status(store_check(store, NULL, &totals), JOSTLE_E_STORAGE);
    jostle_store_close(store);
    crash(*state);
    store = open_test_store();
    jostle_region *region = begin(store, box(-50, -50, -50, -50));
    spawn(region, 601, -50, -50);
    assert_fails(jostle_region_end(region, NULL), JOSTLE_E_STORAGE, "found to be damaged");
    jostle_store_close(store);
    assert_file_is(state_file(*state, "land.store"), damaged);

    restore(*state, backup);
    store = open_test_store();
    commit_entity(store, 601, -50, -50);
    assert_intact(store, 601);
    jostle_store_close(store);
    free(backup.items), free(damaged.items);
}

static void a_check_notices_rows_that_are_missing(void **state) {
    start_daemon(*state, NULL);
    const struct bytes valid = make_valid_file(*state);
    const char *const cases[][2] = {
        {"DELETE FROM ids WHERE id = 7", "index of ids"},
        {"UPDATE ids SET key = key + 1 WHERE id = 7", "index of ids"},
        {"DELETE FROM chunks WHERE key = (SELECT max(key) FROM chunks)", "should have 600 in 10"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct store_totals totals;
        write_file(state_file(*state, "land.store"), valid);
        edit_by_hand(state_file(*state, "land.store"), cases[i][0]);
        jostle_store *store = open_test_store();
        assert_fails(store_check(store, NULL, &totals), JOSTLE_E_STORAGE, cases[i][1]);
        assert_status(back_up(*state, store, "backup"), JOSTLE_E_STORAGE);
        jostle_store_close(store);
    }
    free(valid.items);
}

static void a_restore_is_not_undone_by_a_store_that_a_full_disk_kept_open(void **state) {
    start_daemon(*state, NULL);
    const struct bytes backup = make_backup(*state);
    jostle_store *store = open_test_store();
    fill_disk(*state);
    commit_entity(store, 601, 0, 0);
    jostle_store_close(store);
    limit_files(*state, RLIM_INFINITY);
    test_daemon_await_log(*state, "is being saved again");
    restore(*state, backup);
    store = open_test_store();
    assert_intact(store, 600);
    jostle_store_close(store);
    assert_file_is(state_file(*state, "land.store"), backup);
    free(backup.items);
}

static void a_store_replaced_while_open_reports_it_and_leaves_the_new_file_alone(void **state) {
    start_daemon(*state, NULL);
    const struct bytes backup = make_backup(*state);
    jostle_store *store = open_test_store();
    commit_entity(store, 601, 0, 0);
    assert_ok(jostle_store_sync(store));
    restore(*state, backup);
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    spawn(region, 602, 0, 0);
    assert_fails(jostle_region_end(region, NULL), JOSTLE_E_STORAGE, "replaced while it was open");
    assert_fails(jostle_store_sync(store), JOSTLE_E_STORAGE, "replaced while it was open");
    assert_fails(try_store((jostle_store_options){0}, NULL), JOSTLE_E_STORAGE, "replaced while it was open");
    jostle_store_close(store);
    assert_file_is(state_file(*state, "land.store"), backup);
    store = open_test_store();
    assert_intact(store, 600);
    jostle_store_close(store);
    free(backup.items);
}

static void a_handle_learns_of_a_restore_even_after_newer_commits(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    commit_entity(store, 1, 0, 0);
    assert_ok(back_up(*state, store, "backup"));
    commit_entity(store, 2, 0, 0);
    assert_ok(jostle_store_sync(store));
    test_daemon_stop(*state);
    const struct bytes backup = read_file(folder_file(*state, "backup"));
    restore(*state, backup);
    start_daemon(*state, NULL);
    jostle_store *other = open_test_store();
    commit_entity(other, 3, 0, 0);
    assert_fails(jostle_store_refresh(store), JOSTLE_E_RESTARTED, "the commits after 1 are lost");
    jostle_store_close(store), jostle_store_close(other);
    free(backup.items);
}

static void the_first_daemon_keeps_its_state_directory_until_it_exits(void **state) {
    struct test_daemon *first = *state, second = {0};
    char folder[400], holder[200];
    start_daemon(first, NULL);
    (void)snprintf(folder, sizeof folder, "%s", state_file(first, ""));
    (void)snprintf(holder, sizeof holder, "process %d, at %s", first->pid, first->socket);
    test_daemon_start(&second, &(struct test_daemon_options){.arguments = LIST("--state-dir", folder)});
    assert_contains(test_daemon_log(&second), holder);
    for (int round = 0; round < 2; round++) {
        assert_fails(try_store((jostle_store_options){.socket = second.socket}, NULL), JOSTLE_E_STORAGE,
                     holder);
        assert_ok(try_store((jostle_store_options){0}, NULL));
    }
    test_daemon_stop(first);
    assert_ok(try_store((jostle_store_options){.socket = second.socket}, NULL));
    test_daemon_clean(&second);
}

/* ---- Memory */

static void a_store_may_be_larger_than_its_memory(void **state) {
    enum { COUNT = 60000 };
    start_daemon(*state, "store: {memory_mib: 1}");
    jostle_store *store = open_test_store();
    commit_entities(store, 1, COUNT);
    for (int round = 0; round < 2; round++)
        for (int y = 0; y < COUNT / 100; y += 40) {
            jostle_region *region = begin(store, box(0, y, 99, y + 39));
            assert_int_equal(region->count, 4000);
            for (uint32_t row = 0; row < region->count; row++)
                assert_int_equal(region->agents[row].team++, round);
            end(region);
        }
    assert_intact(store, COUNT);
    assert_in_range(refreshed(store)->memory_bytes, 1 << 19, 1 << 20);
    jostle_store_close(store);
}

static void an_export_is_a_snapshot_of_one_commit(void **state) {
    start_daemon(*state, "store: {memory_mib: 1}");
    jostle_store *store = open_test_store(), *reader = NULL;
    jostle_region *batch = NULL;
    struct store_totals totals;
    commit_entities(store, 1, 2000);
    assert_ok(jostle_store_sync(store));
    commit_entity(store, 2001, 95, 5);
    assert_ok(try_store((jostle_store_options){.max_entities = 150}, &reader));
    assert_ok(store_export_begin(reader, &batch, &totals));
    uint64_t id_sum = 0;
    do {
        jostle_region *region = begin(store, box(EVERYWHERE));
        for (uint32_t row = 0; row < region->count; row++)
            region->agents[row].position[0] = 99 - region->agents[row].position[0];
        end(region);
        assert_ok(jostle_store_sync(store));
        assert_ok(store_export_next(batch));
        for (uint32_t row = 0; row < batch->count; row++) id_sum += batch->agents[row].id;
    } while (batch->count > 0);
    assert_int_equal(totals.entity_count, 2001);
    assert_int_equal(id_sum, 2001 * 2002 / 2);
    jostle_store_close(store);
    jostle_store_close(reader);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_clean_stop_loses_nothing_but_optimistic_regions),
        DAEMON_TEST(a_commit_is_saved_without_being_asked),
        DAEMON_TEST(a_client_learns_which_commits_a_crash_lost_even_after_newer_commits),
        DAEMON_TEST(a_full_disk_refuses_commits_and_loses_none),
        DAEMON_TEST(an_import_is_atomic_and_merges_with_open_regions),
        DAEMON_TEST(a_file_that_cannot_be_opened_is_left_as_it_is),
        DAEMON_TEST(a_flipped_bit_is_found_or_changes_nothing),
        DAEMON_TEST(a_damaged_store_is_read_only_and_its_intact_chunks_are_readable),
        DAEMON_TEST(a_check_notices_rows_that_are_missing),
        DAEMON_TEST(the_first_daemon_keeps_its_state_directory_until_it_exits),
        DAEMON_TEST(a_store_may_be_larger_than_its_memory),
        DAEMON_TEST(an_export_is_a_snapshot_of_one_commit),
        DAEMON_TEST(a_restore_is_not_undone_by_a_store_that_a_full_disk_kept_open),
        DAEMON_TEST(a_store_replaced_while_open_reports_it_and_leaves_the_new_file_alone),
        DAEMON_TEST(damage_is_remembered_until_the_file_is_restored),
        DAEMON_TEST(a_full_disk_counts_as_a_crash_only_if_commits_were_lost),
        DAEMON_TEST(a_handle_learns_of_a_restore_even_after_newer_commits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
