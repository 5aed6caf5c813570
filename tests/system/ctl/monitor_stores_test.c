/* Tests what `jostlectl status`, `top` and `metrics` report about a real daemon's stores, and what they hide
 * from other users. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/lib/daemon/connect.h"
#include "client/lib/daemon/status.h"
#include "jostle/store.h"
#include "tests/support/child.h"
#include "tests/support/wait.h"

enum { ROOT = 0, OWNER = 61001, MEMBER = 61002, OTHER_USER = 61003, MAX_OPEN = 16 };

static jostle_store *stores[MAX_OPEN];
static jostle_world *worlds[MAX_OPEN];
static size_t store_count, world_count;

static void close_stores(void) {
    while (store_count > 0) jostle_store_close(stores[--store_count]);
}

static int tear_down(void **state) {
    if (seteuid(getuid()) < 0) return -1;
    close_stores();
    while (world_count > 0) jostle_close(worlds[--world_count]);
    return fixture_tear_down(state);
}
#define store_test(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, tear_down)

static jostle_store *open_store(struct fixture *fixture, const char *name) {
    if (!fixture->daemon.pid) test_daemon_start(&fixture->daemon, NULL);
    const jostle_store_options options = {
        .size = sizeof options, .socket = fixture->daemon.socket, .name = name, .max_entities = 16};
    assert_ok(jostle_store_open(&options, &stores[store_count]));
    return stores[store_count++];
}

static jostle_status begin(jostle_store *store, jostle_region **region) {
    return jostle_store_begin(store, &(jostle_region_options){.size = sizeof(jostle_region_options)}, region);
}

static void commit_entity(jostle_store *store, uint64_t id) {
    jostle_region *region = NULL;
    uint32_t row;
    assert_ok(begin(store, &region));
    assert_ok(jostle_region_spawn(region, &(jostle_agent){.id = id}, &row));
    assert_ok(jostle_region_end(region, NULL));
}

static void restart(struct fixture *fixture) {
    test_daemon_stop(&fixture->daemon);
    test_daemon_start(&fixture->daemon, NULL);
}

static void assert_json(struct fixture *fixture, const char *filter, const char *expected) {
    char script[512];
    (void)snprintf(script, sizeof script, "ctl status --json | jq -cj '%s'", filter);
    assert_prints(fixture, script, expected);
}

/* ---- Stores */

static void a_closed_store_is_shown_even_by_a_daemon_that_never_opened_it(void **state) {
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    assert_json(fixture, "[.stores, .capacity.stores]", "[[],{\"used\":0,\"limit\":256}]");
    assert_int_equal(run_script(fixture, "printf 'id,x,y,z\\n1,0,0,0\\n2,5,0,0\\n' >$TMPDIR/in.csv && "
                                         "ctl store import land $TMPDIR/in.csv"),
                     0);
    restart(fixture);
    assert_json(fixture, ".stores[] | [.name, .state, .entities, .file_bytes > 0, .unsaved_age_ns, .problem]",
                "[\"land\",\"closed\",2,true,0,null]");
    assert_json(fixture, "[.capacity.stores.used, .store_totals.open, .store_totals.entities]", "[1,0,2]");
    assert_int_equal(child_run(fixture, "bin/jostlectl status"), 0);
    assert_lacks(&fixture->child.out, "Warning");
}

static void conflicts_are_counted_and_outlast_the_handles(void **state) {
    struct fixture *fixture = *state;
    jostle_store *holder = open_store(fixture, "land"), *rival = open_store(fixture, "land");
    jostle_region *region = NULL;
    commit_entity(holder, 1);
    assert_ok(begin(holder, &region));
    for (int i = 0; i < 3; i++) assert_status(begin(rival, &region), JOSTLE_E_CONFLICT);
    assert_json(fixture, ".stores[] | [.state, .handles, .regions, .entities, .conflicts, .memory_bytes > 0]",
                "[\"open\",2,1,1,3,true]");
    close_stores();
    assert_json(fixture, "[.stores[0].conflicts, .store_totals.conflicts]", "[3,3]");
}

static void limit_file_size(const struct fixture *fixture, rlim_t size_bytes) {
    assert_int_equal(
        prlimit(fixture->daemon.pid, RLIMIT_FSIZE, &(struct rlimit){size_bytes, RLIM_INFINITY}, NULL), 0);
}

static void a_full_disk_is_shown_until_the_commits_are_saved(void **state) {
    struct fixture *fixture = *state;
    jostle_store *store = open_store(fixture, "land");
    commit_entity(store, 1);
    assert_ok(jostle_store_sync(store));
    limit_file_size(fixture, 4096); /* the daemon must still be able to write its log */
    commit_entity(store, 2);
    assert_status(jostle_store_sync(store), JOSTLE_E_STORAGE);
    assert_json(fixture,
                ".stores[] | [.state, .commit - .saved_commit, .unsaved_age_ns > 0, .problem != null]",
                "[\"unwritable\",1,true,true]");
    assert_int_equal(child_run(fixture, "bin/jostlectl status"), 0);
    assert_contains(&fixture->child.out, "Warning: 1 store is unwritable");
    assert_int_equal(child_run(fixture, "bin/jostlectl metrics"), 0);
    assert_real_in_range(number_after(&fixture->child.out, "\njostle_stores_unsaved_age_seconds"), 1e-9,
                         INFINITY);
    limit_file_size(fixture, RLIM_INFINITY);
    AWAIT(jostle_store_sync(store) == JOSTLE_OK);
    assert_json(fixture, ".stores[] | [.state, .unsaved_age_ns, .problem]", "[\"open\",0,null]");
}

static void crash_after_a_synced_commit(struct fixture *fixture) {
    jostle_store *store = open_store(fixture, "land");
    commit_entity(store, 1);
    assert_ok(jostle_store_sync(store));
    test_daemon_kill(&fixture->daemon);
    close_stores();
}

static void a_recovery_is_still_counted_after_its_flag_has_cleared(void **state) {
    struct fixture *fixture = *state;
    const char *const filter = "[.stores[0], .store_totals | .recovered, .recoveries]";
    crash_after_a_synced_commit(fixture);
    test_daemon_start(&fixture->daemon, NULL);
    assert_json(fixture, filter, "[true,1,1,1]");
    commit_entity(open_store(fixture, "land"), 2);
    close_stores();
    restart(fixture);
    assert_json(fixture, filter, "[false,1,0,1]");
}

static void a_store_that_has_lost_its_log_is_shown_as_incomplete(void **state) {
    struct fixture *fixture = *state;
    crash_after_a_synced_commit(fixture);
    assert_prints(fixture, "rm $TMPDIR/jostle/land.store-wal", "");
    test_daemon_start(&fixture->daemon, NULL);
    assert_json(fixture, "[.stores[0], .store_totals | .incomplete, .unwritable]", "[true,true,1,1]");
    assert_json(fixture, ".stores[0].problem != null", "true");
}

static void a_file_that_is_not_a_store_is_shown_as_unreadable(void **state) {
    struct fixture *fixture = *state;
    assert_prints(fixture, "mkdir -pm 700 $TMPDIR/jostle && seq 2000 >$TMPDIR/jostle/junk.store", "");
    test_daemon_start(&fixture->daemon, NULL);
    assert_json(fixture,
                "[(.stores[] | .name, .state, .entities, .problem != null), .store_totals.unwritable]",
                "[\"junk\",\"unreadable\",null,true,1]");
}

/* Opens more stores than fit in one status message. */
static void open_oddly_named_stores(struct fixture *fixture) {
    static const char *const names[] = {"\xff", "a\\x0ab", "a\nb", "\"},x=\"\\", "\xfe", "a", "\033[2J"};
    for (size_t i = 0; i < COUNT_OF(names); i++) open_store(fixture, names[i]);
}

static void every_store_is_listed_once_in_the_order_of_names(void **state) {
    open_oddly_named_stores(*state);
    assert_json(*state, "[.stores[].name_hex] | join(\" \")",
                "1b5b324a 227d2c783d225c 61 610a62 615c78306162 fe ff");
}

static void promtool_accepts_the_store_metrics(void **state) {
    need_promtool();
    open_oddly_named_stores(*state);
    assert_prints(
        *state, "ctl metrics | grep -c ^jostle_store_entities; ctl metrics | promtool check metrics", "7\n");
}

/* ---- Other users */

/* The daemon identifies a client by its effective user id at the time that it connects, which root can
 * set. */
static void switch_user(uid_t user) {
    assert_return_code(seteuid(ROOT), errno);
    assert_return_code(seteuid(user), errno);
}

static void start_multi_user_daemon(struct fixture *fixture) {
    skip_unless(getuid() == ROOT && seteuid(OWNER) == 0, "root");
    switch_user(ROOT);
    test_daemon_start(&fixture->daemon, &(struct test_daemon_options){.yaml = "shared_names: [plaza]"});
    assert_return_code(chmod(fixture->daemon.folder, 0711), errno);
    assert_return_code(chmod(fixture->daemon.socket, 0666), errno);
}

static jostle_world *open_world(const struct fixture *fixture, const char *name) {
    const jostle_options options = {
        .size = sizeof options, .socket = fixture->daemon.socket, .name = name, .max_agents = 1};
    assert_ok(jostle_open(&options, &worlds[world_count]));
    return worlds[world_count++];
}

static void assert_sees_worlds(const struct fixture *fixture, uid_t user, const char *expected_ids) {
    switch_user(user);
    struct daemon_status status;
    assert_ok(daemon_status_fetch(fixture->daemon.socket, &status));
    char ids[64] = "", *end = ids;
    for (uint32_t i = 0; i < status.world_count; i++)
        end += sprintf(end, " %u", (unsigned)status.worlds[i].id);
    daemon_status_free(&status);
    assert_string_equal(ids, expected_ids);
    assert_int_equal(status.summary.worlds.used, 11);
}

static void a_world_is_seen_by_its_owner_its_members_and_root(void **state) {
    struct fixture *fixture = *state;
    start_multi_user_daemon(fixture);
    switch_user(OWNER);
    for (int i = 0; i < WORLDS_PER_PAGE + 1; i++) open_world(fixture, NULL);
    open_world(fixture, "plaza");
    switch_user(MEMBER);
    open_world(fixture, NULL);
    assert_sees_worlds(fixture, MEMBER, " 11");
    open_world(fixture, "plaza");
    assert_sees_worlds(fixture, MEMBER, " 10 11");
    assert_sees_worlds(fixture, OTHER_USER, "");
    assert_sees_worlds(fixture, OWNER, " 1 2 3 4 5 6 7 8 9 10");
    assert_sees_worlds(fixture, ROOT, " 1 2 3 4 5 6 7 8 9 10 11");
}

static void submit_invalid_agent(jostle_world *world) {
    jostle_frame *frame;
    uint64_t sequence;
    assert_ok(jostle_begin_frame(world, &frame));
    frame->agent_count = 1;
    frame->agents[0] = (jostle_agent){.id = 918273645, .radius = NAN};
    assert_ok(jostle_submit(world, &sequence));
    assert_ok(jostle_wait(world, sequence, -1, NULL));
}

/* The user runs a copy of jostlectl, since other users may have no access to the build folder. */
static void print_everything_as(struct fixture *fixture, uid_t user) {
    char script[512];
    (void)snprintf(script, sizeof script,
                   "install -m 755 bin/jostlectl $TMPDIR && for words in status 'status --json' metrics "
                   "'top --interval 10ms'; do setpriv --reuid %u $TMPDIR/jostlectl $words || exit; done",
                   user);
    switch_user(ROOT);
    assert_int_equal(run_script(fixture, script), 0);
}

static void another_user_is_shown_only_the_totals(void **state) {
    struct fixture *fixture = *state;
    start_multi_user_daemon(fixture);
    switch_user(OWNER);
    submit_invalid_agent(open_world(fixture, "secret-world"));
    commit_entity(open_store(fixture, "secret-store"), 1);
    char pid[32];
    (void)snprintf(pid, sizeof pid, "\"pid\": %d,", getpid());
    const char *const secrets[] = {"secret-world", "secret-store", "918273645", "\"61001\"", pid};
    enum { SECRET_COUNT = COUNT_OF(secrets) };

    print_everything_as(fixture, OWNER);
    for (size_t i = 0; i < SECRET_COUNT; i++) assert_contains(&fixture->child.out, secrets[i]);
    assert_lacks(&fixture->child.out, "Not shown");
    print_everything_as(fixture, OTHER_USER);
    for (size_t i = 0; i < SECRET_COUNT; i++) assert_lacks(&fixture->child.out, secrets[i]);
    assert_contains(&fixture->child.out, "Not shown: 1 world and 1 store of other users");
    assert_contains(&fixture->child.out, "\njostle_stores_entities 1\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        store_test(a_closed_store_is_shown_even_by_a_daemon_that_never_opened_it),
        store_test(conflicts_are_counted_and_outlast_the_handles),
        store_test(a_full_disk_is_shown_until_the_commits_are_saved),
        store_test(a_recovery_is_still_counted_after_its_flag_has_cleared),
        store_test(a_store_that_has_lost_its_log_is_shown_as_incomplete),
        store_test(a_file_that_is_not_a_store_is_shown_as_unreadable),
        store_test(every_store_is_listed_once_in_the_order_of_names),
        store_test(promtool_accepts_the_store_metrics),
        store_test(a_world_is_seen_by_its_owner_its_members_and_root),
        store_test(another_user_is_shown_only_the_totals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
