/* Tests the ownership of stores, and the limits on each user. The daemon identifies a client by its effective
 * user id when it connects, so the tests, running as root, switch that. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/namespaces.h"
#include "tests/system/store/store_helpers.h"

enum { ROOT = 0, ONE_USER = 61001, OTHER_USER = 61002 };

static void become(uid_t user) {
    assert_int_equal(seteuid(ROOT), 0);
    assert_int_equal(seteuid(user), 0);
}

static void start_for_everyone(struct test_daemon *daemon, struct test_daemon_options options) {
    skip_unless(getuid() == ROOT && seteuid(ONE_USER) >= 0, "root");
    become(ROOT);
    if (options.before_exec) require_namespaces();
    test_daemon_start(daemon, &options);
    assert_int_equal(chmod(daemon->folder, 0777), 0);
    assert_int_equal(chmod(daemon->socket, 0666), 0);
}

static int tear_down(void **state) {
    if (getuid() == ROOT) become(ROOT);
    return fixture_tear_down(state);
}

static jostle_status try_as(uid_t user, const char *name, uint32_t flags) {
    become(user);
    return try_store_as(name, flags, NULL);
}

/* Returns the first store that is listed to the user. Its name is empty if there is none. */
static struct store_status first_listed(uid_t user, uint32_t expected_count) {
    struct store_list list;
    become(user);
    assert_ok(store_list_fetch(NULL, &list));
    assert_int_equal(list.count, expected_count);
    const struct store_status row = list.count > 0 ? list.entries[0] : (struct store_status){.name = ""};
    store_list_free(&list);
    return row;
}

static uint32_t count_in_status(uid_t user) {
    struct daemon_status status;
    become(user);
    assert_ok(daemon_status_fetch(NULL, &status));
    const uint32_t count = status.store_count;
    assert_int_not_equal(status.summary.stores.stores.used, 0);
    daemon_status_free(&status);
    return count;
}

static void root_can_list_check_back_up_and_restore_every_store(void **state) {
    start_for_everyone(*state, (struct test_daemon_options){0});
    become(ONE_USER);
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 10);
    jostle_store_close(store);
    assert_int_equal(first_listed(ROOT, 1).owner, ONE_USER);
    assert_status(try_as(ROOT, "land", 0), JOSTLE_E_DENIED);
    assert_ok(try_store_as("land", STORE_HELLO_OPERATOR, &store));
    assert_intact(store, 10);
    assert_ok(back_up(*state, store, "backup"));
    jostle_store_close(store);
    assert_ok(restore_backup(*state, "land", "backup"));
    assert_ok(restore_backup(*state, "copy", "backup"));
    assert_int_equal(first_listed(ONE_USER, 2).entity_count, 10);
}

static void another_user_can_neither_see_nor_change_a_store(void **state) {
    start_for_everyone(*state, (struct test_daemon_options){0});
    assert_ok(try_as(ONE_USER, "land", 0));
    assert_status(try_as(OTHER_USER, "land", STORE_HELLO_OPERATOR), JOSTLE_E_DENIED);
    assert_status(try_as(OTHER_USER, "land", STORE_HELLO_OFFLINE), JOSTLE_E_DENIED);
    for (int is_damaged = 0; is_damaged < 2; is_damaged++) {
        (void)first_listed(OTHER_USER, 0);
        assert_int_equal(count_in_status(OTHER_USER), 0);
        assert_int_equal(count_in_status(ONE_USER), 1);
        become(ROOT);
        assert_int_equal(truncate(state_file(*state, "land.store"), 50), 0);
    }
    assert_status(try_as(OTHER_USER, "land", 0), JOSTLE_E_DENIED);
    assert_null(strstr(jostle_last_error(), "land.store"));
    assert_contains(first_listed(ONE_USER, 1).error, "land.store");

    become(ROOT);
    assert_int_equal(unlink(state_file(*state, "land.store-control")), 0);
    (void)first_listed(OTHER_USER, 0);
    assert_status(try_as(OTHER_USER, "land", 0), JOSTLE_E_STORAGE);
    assert_null(strstr(jostle_last_error(), "land.store"));
    assert_contains(first_listed(ROOT, 1).error, "land.store");
}

static void sharing_a_store_does_not_let_others_administer_it(void **state) {
    jostle_store *store = NULL;
    struct store_totals totals;
    uint32_t count = 0;
    start_for_everyone(*state, (struct test_daemon_options){.yaml = "shared_names: [land]"});
    assert_ok(try_as(ONE_USER, "land", 0));
    assert_status(try_as(OTHER_USER, "land", STORE_HELLO_OFFLINE), JOSTLE_E_DENIED);
    assert_ok(try_store_as("land", STORE_HELLO_OPERATOR, &store));
    assert_status(store_evict(store, EVERY_PROCESS, &count), JOSTLE_E_DENIED);
    assert_status(store_accept_loss(store, NULL, &totals), JOSTLE_E_DENIED);
    assert_ok(back_up(*state, store, "backup"));
    jostle_store_close(store);
    assert_ok(restore_backup(*state, "mine", "backup"));
    assert_status(try_as(ONE_USER, "mine", 0), JOSTLE_E_DENIED);
}

static void an_unmapped_user_owns_no_store(void **state) {
    start_for_everyone(*state, (struct test_daemon_options){.yaml = "shared_names: [common]",
                                                            .before_exec = enter_namespaces});
    assert_fails(try_as(ONE_USER, "land", 0), JOSTLE_E_DENIED, "does not map this user");
    assert_fails(try_as(ONE_USER, "land", STORE_HELLO_OFFLINE), JOSTLE_E_DENIED, "does not map this user");
    assert_ok(try_as(ONE_USER, "common", 0));
    assert_ok(try_as(OTHER_USER, "common", 0));
    assert_status(try_as(OTHER_USER, "common", STORE_HELLO_OFFLINE), JOSTLE_E_DENIED);
    become(ROOT);
    (void)test_daemon_reload(*state, "shared_names: []");
    assert_status(try_as(OTHER_USER, "common", 0), JOSTLE_E_DENIED);
    (void)first_listed(OTHER_USER, 0);
}

static void by_default_one_user_cannot_take_every_store_even_over_a_restart(void **state) {
    const struct test_daemon_options options = {.yaml = "store: {count: 8}"};
    start_for_everyone(*state, options);
    for (char name[] = "a"; name[0] < 'a' + 6; name[0]++) assert_ok(try_as(ONE_USER, name, 0));
    become(ROOT);
    test_daemon_kill(*state);
    start_for_everyone(*state, options);
    assert_fails(try_as(ONE_USER, "more", 0), JOSTLE_E_CAPACITY, "per_user.stores");
    assert_ok(try_as(OTHER_USER, "more", 0));
}

static jostle_status try_to_grow(jostle_store *store, uint64_t first_id, uint32_t count) {
    jostle_region *region = begin(store, box(-500, 0, -500, 0));
    for (uint64_t id = first_id; id < first_id + count; id++) spawn(region, id, (double)first_id, 0);
    const jostle_status status = jostle_region_end(region, NULL);
    jostle_region_abandon(region);
    return status;
}

/* Returns how many entities fitted. */
static uint64_t grow_until_refused(jostle_store *store) {
    uint64_t count = 0;
    for (; try_to_grow(store, count + 1, 200) == JOSTLE_OK; count += 200) {
        assert_in_range(count, 0, 100000);
        assert_ok(jostle_store_sync(store));
    }
    assert_contains(jostle_last_error(), "per_user.store_mib");
    return count;
}

static void a_users_stores_share_one_quota_and_can_always_shrink(void **state) {
    jostle_store *second = NULL;
    start_for_everyone(*state, (struct test_daemon_options){.yaml = "per_user: {store_mib: 1}"});
    become(ONE_USER);
    jostle_store *store = open_test_store();
    assert_ok(try_store_as("second", 0, &second));
    const uint64_t count = grow_until_refused(store);
    assert_in_range(count, 8000, 14000);
    assert_status(try_to_grow(second, 1, 400), JOSTLE_E_CAPACITY);
    assert_status(import_entities(second, 1, 600, NULL), JOSTLE_E_CAPACITY);
    jostle_region *region = begin(store, box(0, 0, 2000, 0));
    for (uint32_t row = 0; row < region->count; row++) assert_ok(jostle_region_remove(region, row));
    end(region);
    assert_ok(jostle_store_sync(store));
    assert_ok(try_to_grow(store, 1, 400));
    jostle_store_close(store), jostle_store_close(second);
    become(OTHER_USER);
    assert_ok(try_store_as("other", 0, &store));
    assert_ok(try_to_grow(store, 1, 4000));
    jostle_store_close(store);
}

/* Sends all of a store's backup, and leaves the restore unfinished. */
static jostle_status begin_copy(jostle_store *source, const char *name, jostle_store **copy) {
    struct dump_batch from, to = {0};
    assert_ok(try_store_as(name, STORE_HELLO_OFFLINE, copy));
    assert_ok(store_backup_begin(source, NULL, NULL));
    jostle_status status = store_restore_begin(*copy);
    do {
        assert_ok(store_backup_next(source, NULL, &from));
        if (status == JOSTLE_OK) status = store_restore_send(*copy, &to, from.size_bytes);
        if (status == JOSTLE_OK && from.size_bytes > 0) memcpy(to.bytes, from.bytes, from.size_bytes);
        to.size_bytes = from.size_bytes;
    } while (from.size_bytes > 0);
    return status;
}

static void unfinished_restores_count_toward_the_quota(void **state) {
    jostle_store *first = NULL, *second = NULL;
    start_for_everyone(*state, (struct test_daemon_options){.yaml = "per_user: {store_mib: 1}"});
    become(ONE_USER);
    jostle_store *store = open_test_store();
    assert_ok(try_to_grow(store, 1, 4000));
    jostle_store_close(store);
    store = open_test_store();
    assert_ok(begin_copy(store, "first", &first));
    assert_status(begin_copy(store, "second", &second), JOSTLE_E_CAPACITY);
    jostle_store_close(first), jostle_store_close(second);
    assert_ok(begin_copy(store, "second", &second));
    jostle_store_close(second), jostle_store_close(store);
}

static void mount_small_state_directory(void *folder) { mount_small_disk(folder, "size=32m"); }

static void by_default_one_user_cannot_fill_the_disk(void **state) {
    jostle_store *store = NULL;
    assert_int_equal(mkdir(state_file(*state, ""), 0700), 0);
    start_for_everyone(*state, (struct test_daemon_options){.yaml = "shared_names: [land]",
                                                            .before_exec = mount_small_state_directory,
                                                            .context = (void *)state_file(*state, "")});
    become(ONE_USER);
    store = open_test_store();
    const uint32_t load = define(store, "load", 4000);
    jostle_status status = JOSTLE_OK;
    for (uint64_t id = 1; status == JOSTLE_OK; id += 50) {
        jostle_region *region = begin(store, box(-500, 0, -500, 0));
        for (uint64_t i = 0; i < 50; i++)
            region->columns[load].present[spawn(region, id + i, (double)id, 0)] = 1;
        status = jostle_region_end(region, NULL);
        if (status == JOSTLE_OK) assert_ok(jostle_store_sync(store));
    }
    assert_fails(status, JOSTLE_E_CAPACITY, "per_user.store_mib");
    jostle_store_close(store);
    become(ROOT);
    assert_ok(try_store_as("other", 0, &store));
    assert_ok(try_to_grow(store, 1, 4000));
    assert_ok(jostle_store_sync(store));
    jostle_store_close(store);
}

#define USERS_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        USERS_TEST(root_can_list_check_back_up_and_restore_every_store),
        USERS_TEST(another_user_can_neither_see_nor_change_a_store),
        USERS_TEST(sharing_a_store_does_not_let_others_administer_it),
        USERS_TEST(an_unmapped_user_owns_no_store),
        USERS_TEST(by_default_one_user_cannot_take_every_store_even_over_a_restart),
        USERS_TEST(a_users_stores_share_one_quota_and_can_always_shrink),
        USERS_TEST(unfinished_restores_count_toward_the_quota),
        USERS_TEST(by_default_one_user_cannot_fill_the_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
