/* Tests what a store keeps and reports after crashes, damage to its write-ahead log, and failing or full
 * disks. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/namespaces.h"
#include "tests/system/store/disk/control.h"
#include "tests/system/store/store_helpers.h"

enum {
    SYNCED_COMMITS = 50,
    NO_COMMITS = JOSTLE_STORE_UNWRITABLE | JOSTLE_STORE_INCOMPLETE | JOSTLE_STORE_RECOVERED
};

static void commit_and_sync(jostle_store *store, uint64_t first_id, uint32_t count) {
    for (uint64_t id = first_id; id < first_id + count; id++) {
        commit_entity(store, id, (double)id, 0);
        assert_ok(jostle_store_sync(store));
    }
}

static jostle_status try_commit(jostle_store *store, uint64_t id) {
    jostle_region *region = begin(store, box(-500, 0, -500, 0));
    spawn(region, id, -500, 0);
    const jostle_status status = jostle_region_end(region, NULL);
    jostle_region_abandon(region);
    return status;
}

static uint32_t flags_of(const char *name) {
    jostle_store *store = NULL;
    assert_ok(try_store_as(name, JOSTLE_STORE_MUST_EXIST, &store));
    const uint32_t flags = jostle_store_get_info(store)->flags;
    jostle_store_close(store);
    return flags;
}

/* ---- A damaged log */

/* An open export prevents checkpoints, so the commits stay in the log however slowly the test runs. */
static void crash_with_commits_in_the_log(struct test_daemon *daemon) {
    start_daemon(daemon, NULL);
    jostle_store *store = open_test_store(), *reader = open_test_store();
    jostle_region *batch = NULL;
    struct store_totals totals;
    assert_ok(store_export_begin(reader, &batch, &totals));
    commit_and_sync(store, 1, SYNCED_COMMITS);
    test_daemon_kill(daemon);
    jostle_store_close(store), jostle_store_close(reader);
}

static void assert_incomplete(struct test_daemon *daemon) {
    struct store_totals totals;
    jostle_store *store = open_test_store();
    assert_int_equal(jostle_store_get_info(store)->flags, NO_COMMITS);
    assert_contains(jostle_store_get_info(store)->problem, "to 50 are missing");
    assert_fails(store_check(store, NULL, &totals), JOSTLE_E_STORAGE, "to 50 are missing");
    assert_fails(jostle_store_sync(store), JOSTLE_E_STORAGE, "are missing");
    assert_fails(try_commit(store, 99), JOSTLE_E_STORAGE, "accept-loss");
    assert_status(import_entities(store, 100, 3, NULL), JOSTLE_E_STORAGE);
    assert_status(back_up(daemon, store, "backup"), JOSTLE_E_STORAGE);
    jostle_store_close(store);
    assert_contains(test_daemon_log(daemon), "to 50 are missing");
}

static void a_store_that_lacks_synced_commits_says_so_and_keeps_its_log(void **state) {
    crash_with_commits_in_the_log(*state);
    const struct bytes log = read_file(state_file(*state, "land.store-wal"));
    start_daemon(*state, NULL);
    AWAIT(!summary_of(*state).stores.is_scanning);
    for (size_t step = 0; step < 40; step++) {
        const size_t at = step < 8 ? 4 * step + 3 : log.count / 33 * (step - 7);
        const bool cuts = step % 2 && step >= 8;
        log.items[at] ^= 0x10;
        write_file(state_file(*state, "land.store-wal"), (struct bytes){log.items, cuts ? at : log.count});
        assert_incomplete(*state);
        assert_file_is(state_file(*state, "land.store-wal"),
                       (struct bytes){log.items, cuts ? at : log.count});
        log.items[at] ^= 0x10;
    }
    assert_int_equal(unlink(state_file(*state, "land.store-wal")), 0);
    assert_incomplete(*state);
    test_daemon_stop(*state);
    write_file(state_file(*state, "land.store-wal"), log);
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    assert_intact(store, SYNCED_COMMITS);
    jostle_store_close(store);
    free(log.items);
}

static void an_incomplete_store_accepts_commits_once_its_loss_is_accepted(void **state) {
    struct store_totals totals;
    struct stat log;
    crash_with_commits_in_the_log(*state);
    assert_int_equal(stat(state_file(*state, "land.store-wal"), &log), 0);
    assert_int_equal(truncate(state_file(*state, "land.store-wal"), log.st_size / 2), 0);
    start_daemon(*state, NULL);
    assert_incomplete(*state);
    crash(*state);
    assert_incomplete(*state);
    jostle_store *store = open_test_store();
    assert_ok(store_accept_loss(store, NULL, &totals));
    assert_in_range(totals.entity_count, 1, SYNCED_COMMITS - 1);
    crash(*state);
    commit_and_sync(store, 99, 1);
    assert_intact(store, totals.entity_count + 1);
    assert_int_equal(jostle_store_get_info(store)->flags, 0);
    jostle_store_close(store);
}

static void a_log_lost_after_a_partial_checkpoint_is_detected(void **state) {
    start_faulty_daemon(*state);
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 600);
    jostle_store_close(store);
    for (uint32_t n = 1;; n++) {
        store = open_test_store();
        disk_fail(FAULT_FROM_THEN_ON, DISK_WRITE, n, ".store");
        jostle_region *region = begin(store, box(EVERYWHERE));
        for (uint32_t row = 0; row < region->count; row++) region->agents[row].mass++;
        end(region);
        jostle_store_close(store);
        if (!disk_has_failed()) {
            assert_in_range(n, 5, 200);
            break;
        }
        disk_heal();
        assert_int_equal(rename(state_file(*state, "land.store-wal"), folder_file(*state, "log")), 0);
        if (try_store_as("land", 0, NULL) == JOSTLE_OK)
            assert_true(flags_of("land") & JOSTLE_STORE_INCOMPLETE);
        assert_int_equal(rename(folder_file(*state, "log"), state_file(*state, "land.store-wal")), 0);
        assert_int_equal(flags_of("land"), 0);
    }
}

static void a_store_with_a_damaged_control_file_is_reported_as_incomplete(void **state) {
    struct store_totals totals;
    crash_with_commits_in_the_log(*state);
    assert_int_equal(truncate(state_file(*state, "land.store-control"), 0), 0);
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    assert_fails(store_check(store, NULL, &totals), JOSTLE_E_STORAGE, "the control file of");
    assert_status(try_commit(store, 99), JOSTLE_E_STORAGE);
    assert_ok(store_accept_loss(store, NULL, &totals));
    crash(*state);
    assert_intact(store, SYNCED_COMMITS);
    jostle_store_close(store);
}

/* ---- Crashes */

static bool is_log_empty(const struct test_daemon *daemon) {
    struct stat log;
    return stat(state_file(daemon, "land.store-wal"), &log) == 0 && log.st_size == 0;
}

static void the_main_file_of_an_idle_store_is_the_whole_store(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store(), *copy = NULL;
    commit_and_sync(store, 1, 100);
    AWAIT(is_log_empty(*state));
    const struct bytes file = read_file(state_file(*state, "land.store"));
    write_file(state_file(*state, "copy.store"), file);
    assert_ok(try_store_as("copy", JOSTLE_STORE_MUST_EXIST, &copy));
    assert_intact(copy, 100);
    jostle_store_close(store), jostle_store_close(copy);
    free(file.items);
}

static void assert_recovered_until_a_game_commits(struct test_daemon *daemon) {
    jostle_store *store = open_test_store();
    commit_and_sync(store, 1, 2);
    crash(daemon);
    jostle_store_close(store);
    test_daemon_await_log(daemon, "is recovered at commit 2");
    store = open_test_store();
    assert_intact(store, 2);
    assert_ok(back_up(daemon, store, "backup"));
    assert_ok(import_entities(store, 10, 1, NULL));
    jostle_store_close(store);
    test_daemon_stop(daemon);
    start_daemon(daemon, NULL);
    assert_int_equal(flags_of("land"), JOSTLE_STORE_RECOVERED);
    store = open_test_store();
    commit_entity(store, 3, 0, 0);
    jostle_store_close(store);
    assert_int_equal(flags_of("land"), 0);
}

static void the_recovered_flag_stays_until_a_game_commits(void **state) {
    start_daemon(*state, NULL);
    assert_recovered_until_a_game_commits(*state);
}

static void recovery_works_when_the_file_is_a_symbolic_link(void **state) {
    start_daemon(*state, NULL);
    jostle_store_close(open_test_store());
    assert_int_equal(rename(state_file(*state, "land.store"), folder_file(*state, "elsewhere")), 0);
    assert_int_equal(symlink("../elsewhere", state_file(*state, "land.store")), 0);
    assert_recovered_until_a_game_commits(*state);

    jostle_store *store = open_test_store();
    assert_int_equal(symlink("../elsewhere", state_file(*state, "alias.store")), 0);
    assert_fails(try_store_as("alias", 0, NULL), JOSTLE_E_STORAGE, "open under another name");
    jostle_store_close(store);
}

static void sync_and_pause(uint32_t id) {
    jostle_store *store = open_test_store();
    commit_entity(store, id, 0, 0);
    (void)jostle_store_sync(store);
    for (;;) pause();
}

/* The child is killed first, so that it cannot reconnect to the next daemon. */
static void kill_both_once_the_disk_stalls(struct test_daemon *daemon, pid_t child) {
    AWAIT(disk_has_failed());
    assert_int_equal(kill(child, SIGKILL), 0);
    (void)await_exit(child);
    disk_kill_daemon(daemon);
}

static void a_commit_that_a_killed_daemon_wrote_is_on_disk_once_it_is_synced(void **state) {
    start_faulty_daemon(*state);
    jostle_store *store = open_test_store();
    commit_and_sync(store, 1, 1);
    disk_fail(FAULT_STALL, DISK_SYNC, 1, "-wal");
    kill_both_once_the_disk_stalls(*state, fork_client(sync_and_pause, 2));
    assert_ok(jostle_store_sync(store));
    assert_int_equal(stored(store, 2).id, 2);
    disk_cut_power(*state, 0);
    assert_intact(store, 2);
    jostle_store_close(store);
}

static void import_into_a_new_store(uint32_t count) {
    jostle_store *store = NULL;
    assert_ok(try_store_as("land", STORE_HELLO_TENTATIVE, &store));
    if (count == 0) disk_fail(FAULT_STALL, 0, 0, "");
    if (count > 0) (void)import_entities(store, 1, count, NULL);
    for (;;) pause();
}

static void a_first_import_that_is_killed_leaves_no_store(void **state) {
    struct store_list list;
    start_faulty_daemon(*state);
    for (uint32_t count = 0; count <= 500; count += 500) {
        disk_fail(FAULT_STALL, count ? DISK_SYNC : 0, 3, "-wal");
        kill_both_once_the_disk_stalls(*state, fork_client(import_into_a_new_store, count));
        assert_status(try_store_as("land", JOSTLE_STORE_MUST_EXIST, NULL), JOSTLE_E_NOT_FOUND);
        assert_ok(store_list_fetch(NULL, &list));
        assert_int_equal(list.count, 0);
        store_list_free(&list);
    }
}

/* ---- Disks that fail */

static void an_import_or_a_component_that_has_failed_never_appears(void **state) {
    start_faulty_daemon(*state);
    jostle_store *store = open_test_store();
    uint32_t failure_count = 0, unused = 0;
    for (uint32_t n = 1;; n++, failure_count++) {
        disk_fail(FAULT_ONCE, DISK_SYNC, n, "-wal");
        const jostle_status status = import_entities(store, 1, 300, NULL);
        if (status == JOSTLE_OK) break;
        assert_status(status, JOSTLE_E_STORAGE);
        disk_kill_daemon(*state);
        assert_intact(store, 0);
    }
    assert_in_range(failure_count, 3, 20);
    commit_and_sync(store, 1000, 1);
    disk_fail(FAULT_ONCE, DISK_SYNC, 1, "-wal");
    assert_status(jostle_store_define(store, "ghost", 4, &unused), JOSTLE_E_STORAGE);
    disk_kill_daemon(*state);
    assert_int_equal(refreshed(store)->component_count, 1);
    jostle_store_close(store);
}

static void a_definition_in_doubt_never_appears_after_its_handle_closes(void **state) {
    start_faulty_daemon(*state);
    uint32_t doubt_count = 0;
    for (uint32_t n = 1, unused = 0;; n++) {
        jostle_store *store = open_test_store();
        commit_and_sync(store, n, 1);
        disk_fail(FAULT_FROM_THEN_ON, DISK_WRITE | DISK_SYNC, n, "-wal");
        const jostle_status status = jostle_store_define(store, "ghost", 4, &unused);
        jostle_store_close(store);
        disk_heal();
        if (status == JOSTLE_OK) break;
        doubt_count += status == JOSTLE_E_IN_DOUBT;
        store = open_test_store();
        assert_ok(jostle_store_sync(store));
        assert_int_equal(jostle_store_get_info(store)->component_count, 0);
        jostle_store_close(store);
    }
    assert_int_not_equal(doubt_count, 0);
}

static void a_transient_read_error_is_not_treated_as_damage(void **state) {
    start_faulty_daemon(*state);
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 600);
    uint32_t n = 0;
    do {
        struct store_totals totals;
        jostle_store_close(store);
        store = open_test_store();
        disk_fail(FAULT_ONCE, DISK_READ, ++n, ".store");
        (void)try_begin(store, box(EVERYWHERE));
        (void)store_check(store, NULL, &totals);
        assert_int_equal(refreshed(store)->flags, 0);
        const bool has_failed = disk_has_failed();
        disk_heal();
        if (!has_failed) break;
    } while (n < 1000);
    assert_in_range(n, 20, 999);
    jostle_store_close(store);
}

static void a_passing_check_clears_the_damaged_flag(void **state) {
    start_faulty_daemon(*state);
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 600);
    jostle_store_close(store);
    store = open_test_store();
    disk_fail(FAULT_FROM_THEN_ON, DISK_READ, 1, ".store");
    assert_fails(try_begin(store, box(EVERYWHERE)), JOSTLE_E_STORAGE, "damaged");
    disk_kill_daemon(*state);
    assert_fails(try_commit(store, 601), JOSTLE_E_STORAGE, "store check");
    assert_true(jostle_store_get_info(store)->flags & JOSTLE_STORE_DAMAGED);
    assert_intact(store, 600);
    assert_ok(try_commit(store, 601));
    jostle_store_close(store);
    assert_int_equal(flags_of("land"), 0);
}

/* ---- Backups that are copied into place */

static jostle_store *open_with_backup(struct test_daemon *daemon) {
    start_daemon(daemon, NULL);
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 600);
    assert_ok(back_up(daemon, store, "backup"));
    commit_and_sync(store, 601, 3);
    return store;
}

static void assert_restore_repairs_it(struct test_daemon *daemon, jostle_store *store) {
    const struct bytes backup = read_file(folder_file(daemon, "backup"));
    assert_file_is(state_file(daemon, "land.store"), backup);
    free(backup.items);
    assert_ok(restore_backup(daemon, "land", "backup"));
    assert_fails(jostle_store_refresh(store), JOSTLE_E_RESTARTED, "the commits after 1 are lost");
    commit_and_sync(store, 601, 1);
    assert_intact(store, 601);
    jostle_store_close(store);
}

static void a_backup_that_is_copied_over_an_open_store_is_noticed(void **state) {
    struct store_totals totals;
    jostle_store *store = open_with_backup(*state);
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    copy_file(folder_file(*state, "backup"), state_file(*state, "land.store"));
    spawn(region, 700, 0, 0);
    assert_fails(jostle_region_end(region, NULL), JOSTLE_E_STORAGE, "replaced while it was open");
    jostle_region_abandon(region);
    assert_fails(jostle_store_sync(store), JOSTLE_E_STORAGE, "store restore");
    assert_status(store_check(store, NULL, &totals), JOSTLE_E_STORAGE);
    assert_restore_repairs_it(*state, store);
}

static void a_backup_that_is_copied_beside_another_log_is_noticed(void **state) {
    jostle_store *store = open_with_backup(*state);
    test_daemon_kill(*state);
    copy_file(folder_file(*state, "backup"), state_file(*state, "land.store"));
    start_daemon(*state, NULL);
    assert_fails(try_store_as("land", 0, NULL), JOSTLE_E_STORAGE, "the log beside it is not its own");
    assert_restore_repairs_it(*state, store);
}

static void an_older_copy_of_the_main_file_is_noticed(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 600);
    jostle_store_close(store);
    copy_file(state_file(*state, "land.store"), folder_file(*state, "backup"));
    for (uint64_t id = 601; id <= 602; id++) {
        store = open_test_store();
        commit_and_sync(store, id, 1);
        if (id == 602) test_daemon_kill(*state);
        jostle_store_close(store);
    }
    copy_file(folder_file(*state, "backup"), state_file(*state, "land.store"));
    start_daemon(*state, NULL);
    assert_fails(try_store_as("land", 0, NULL), JOSTLE_E_STORAGE, "the log beside it is not its own");
}

static void undoing_a_restore_reports_the_commits_in_between_as_lost(void **state) {
    jostle_store *store = open_with_backup(*state);
    assert_ok(back_up(*state, store, "later"));
    assert_ok(restore_backup(*state, "land", "backup"));
    assert_status(jostle_store_refresh(store), JOSTLE_E_RESTARTED);
    commit_and_sync(store, 700, 1);
    assert_ok(restore_backup(*state, "land", "later"));
    assert_fails(jostle_store_refresh(store), JOSTLE_E_RESTARTED, "the commits after 1 are lost");
    assert_intact(store, 603);
    jostle_store_close(store);
}

/* ---- A disk that is full */

static void mount_small_state_directory(void *folder) { mount_small_disk(folder, "size=2m"); }

static const char *filler_path(const struct test_daemon *daemon) {
    static char path[512];
    (void)snprintf(path, sizeof path, "/proc/%d/root%s", daemon->pid, state_file(daemon, "filler"));
    return path;
}

static void start_on_small_disk(struct test_daemon *daemon) {
    require_namespaces();
    assert_int_equal(mkdir(state_file(daemon, ""), 0700), 0);
    test_daemon_start(daemon, &(struct test_daemon_options){.before_exec = mount_small_state_directory,
                                                            .context = (void *)state_file(daemon, "")});
}

static void fill_small_disk(const struct test_daemon *daemon) {
    static const char page[4096];
    const int fd = open(filler_path(daemon), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    assert_int_not_equal(fd, -1);
    while (write(fd, page, sizeof page) > 0) continue;
    close(fd);
}

static void assert_backup_has(const struct test_daemon *daemon, uint64_t entity_count) {
    jostle_store *copy = NULL;
    assert_int_equal(unlink(filler_path(daemon)), 0);
    assert_ok(restore_backup(daemon, "copy", "backup"));
    assert_ok(try_store_as("copy", JOSTLE_STORE_MUST_EXIST, &copy));
    assert_intact(copy, entity_count);
    jostle_store_close(copy);
}

static void a_closed_store_on_a_full_disk_can_be_backed_up(void **state) {
    start_on_small_disk(*state);
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 600);
    jostle_store_close(store);
    fill_small_disk(*state);
    store = open_test_store();
    assert_intact(store, 600);
    assert_ok(back_up(*state, store, "backup"));
    jostle_store_close(store);
    assert_backup_has(*state, 600);
}

static void unsaved_commits_on_a_full_disk_fail_a_check_and_are_in_a_backup(void **state) {
    struct store_totals totals;
    start_on_small_disk(*state);
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 600);
    assert_ok(jostle_store_sync(store));
    fill_small_disk(*state);
    jostle_region *region = begin(store, box(EVERYWHERE));
    assert_ok(jostle_region_remove(region, 0));
    for (uint64_t id = 601; id <= 3000; id++) spawn(region, id, (double)id, 0);
    region->agents[1].position[1] = 5000;
    end(region);
    assert_fails(store_check(store, NULL, &totals), JOSTLE_E_STORAGE,
                 "commit 2 is not saved: the disk is full");
    assert_status(back_up(*state, store, "backup"), JOSTLE_E_STORAGE);
    assert_contains(admin_error.text, "is not saved");
    assert_backup_has(*state, 2999);
    assert_intact(store, 2999);
    jostle_store_close(store);
}

static void an_import_that_would_fill_the_disk_is_refused_and_games_can_still_commit(void **state) {
    start_on_small_disk(*state);
    jostle_store *store = open_test_store();
    for (uint32_t count = 40000; count >= 15000; count -= 5000) {
        assert_fails(import_entities(store, 1000, count, NULL), JOSTLE_E_STORAGE, "the disk is");
        commit_and_sync(store, count / 5000, 1);
    }
    assert_ok(import_entities(store, 1000, 2000, NULL));
    assert_intact(store, 2006);
    jostle_store_close(store);
}

static void an_export_that_is_left_unread_cannot_make_the_log_fill_the_disk(void **state) {
    jostle_region *batch = NULL, *region = NULL;
    struct store_totals totals;
    start_on_small_disk(*state);
    jostle_store *store = open_test_store(), *reader = open_test_store();
    commit_entities(store, 1, 600);
    assert_ok(store_export_begin(reader, &batch, &totals));
    jostle_status status = JOSTLE_OK;
    while (status == JOSTLE_OK) {
        assert_ok(jostle_store_sync(store));
        region = begin(store, box(EVERYWHERE));
        for (uint32_t row = 0; row < region->count; row++) region->agents[row].mass++;
        status = jostle_region_end(region, NULL);
    }
    assert_fails(status, JOSTLE_E_CAPACITY, "an export or a backup is still reading");
    jostle_store_close(reader);
    AWAIT(jostle_region_end(region, NULL) == JOSTLE_OK);
    assert_intact(store, 600);
    jostle_store_close(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_store_that_lacks_synced_commits_says_so_and_keeps_its_log),
        DAEMON_TEST(an_incomplete_store_accepts_commits_once_its_loss_is_accepted),
        DAEMON_TEST(a_log_lost_after_a_partial_checkpoint_is_detected),
        DAEMON_TEST(a_store_with_a_damaged_control_file_is_reported_as_incomplete),
        DAEMON_TEST(the_main_file_of_an_idle_store_is_the_whole_store),
        DAEMON_TEST(the_recovered_flag_stays_until_a_game_commits),
        DAEMON_TEST(recovery_works_when_the_file_is_a_symbolic_link),
        DAEMON_TEST(a_commit_that_a_killed_daemon_wrote_is_on_disk_once_it_is_synced),
        DAEMON_TEST(a_first_import_that_is_killed_leaves_no_store),
        DAEMON_TEST(an_import_or_a_component_that_has_failed_never_appears),
        DAEMON_TEST(a_definition_in_doubt_never_appears_after_its_handle_closes),
        DAEMON_TEST(a_transient_read_error_is_not_treated_as_damage),
        DAEMON_TEST(a_passing_check_clears_the_damaged_flag),
        DAEMON_TEST(a_backup_that_is_copied_over_an_open_store_is_noticed),
        DAEMON_TEST(a_backup_that_is_copied_beside_another_log_is_noticed),
        DAEMON_TEST(an_older_copy_of_the_main_file_is_noticed),
        DAEMON_TEST(undoing_a_restore_reports_the_commits_in_between_as_lost),
        DAEMON_TEST(a_closed_store_on_a_full_disk_can_be_backed_up),
        DAEMON_TEST(unsaved_commits_on_a_full_disk_fail_a_check_and_are_in_a_backup),
        DAEMON_TEST(an_import_that_would_fill_the_disk_is_refused_and_games_can_still_commit),
        DAEMON_TEST(an_export_that_is_left_unread_cannot_make_the_log_fill_the_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
