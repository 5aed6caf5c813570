/* Tests how `jostlectl status`, `top` and `metrics` show stores, against a mock daemon that serves rows
 * chosen by each test. Also tests the Prometheus alert rules. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/ctl/monitor/describe.h"
#include "client/ctl/monitor/top.h"
#include "jostle/store_records.h"
#include "tests/support/child.h"
#include "tests/support/wait.h"

enum {
    RECOVERED = JOSTLE_STORE_RECOVERED,
    UNWRITABLE = JOSTLE_STORE_UNWRITABLE,
    DAMAGED = JOSTLE_STORE_DAMAGED | UNWRITABLE,
    INCOMPLETE = JOSTLE_STORE_INCOMPLETE | UNWRITABLE
};

static const struct status_page unhealthy_stores = {
    .store_count = 5,
    .summary = {.has_every_row = 1,
                .stores = {.stores = {5, 256},
                           .open_count = 2,
                           .unwritable_count = 4,
                           .damaged_count = 2,
                           .incomplete_count = 1,
                           .recovered_count = 3,
                           .entity_count = 1300,
                           .file_bytes = 3 << 20,
                           .memory_bytes = 2048,
                           .unsaved_age_ns = 12500 * NS_PER_MS,
                           .conflict_count = 17,
                           .recovery_count = 6}},
    .stores = {{.name = "calm", .entity_count = 66, .commit = 1, .saved_commit = 1, .file_bytes = 512},
               {.name = "full",
                .owner = 7,
                .flags = UNWRITABLE,
                .handle_count = 2,
                .region_count = 3,
                .entity_count = 1234,
                .commit = 9,
                .saved_commit = 8,
                .file_bytes = 2 << 20,
                .memory_bytes = 2048,
                .unsaved_age_ns = 12500 * NS_PER_MS,
                .conflict_count = 17,
                .recovery_count = 6,
                .error = "disk is full"},
               {.name = "junk",
                .owner = UINT32_MAX,
                .flags = DAMAGED,
                .is_unreadable = 1,
                .error = "not a database"},
               {.name = "short", .flags = INCOMPLETE | RECOVERED, .error = "commits 3 to 50 are lost"},
               {.name = "woken", .flags = RECOVERED}}};

/* ---- The mock daemon */

static struct mock {
    struct status_page page;
    uint32_t scanning_count; /* this many first replies report a scan, and have no rows */
    bool ignores_cursor;
    pid_t pid;
} mock;

static void serve_peer(int peer) {
    struct status_request request;
    while (recv(peer, &request, sizeof request, 0) > 0) {
        struct status_page page = mock.page;
        page.type = MESSAGE_STATUS;
        page.summary.stores.is_scanning = mock.scanning_count > 0;
        if (mock.scanning_count > 0 || (request.after_name[0] && !mock.ignores_cursor)) page.store_count = 0;
        if (mock.scanning_count > 0) mock.scanning_count--;
        const size_t size_bytes = status_page_bytes(&page);
        (void)message_send(peer, &page, size_bytes < sizeof page ? size_bytes : sizeof page);
    }
    close(peer);
}

static void stop_mock(void) {
    if (mock.pid > 0 && kill(mock.pid, SIGKILL) == 0) await_exit(mock.pid);
    mock.pid = 0;
}

static void serve(const struct fixture *fixture, struct mock settings) {
    stop_mock();
    mock = settings;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", fixture->daemon.socket);
    unlink(address.sun_path);
    const int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    assert_return_code(listener, errno);
    assert_return_code(bind(listener, (struct sockaddr *)&address, sizeof address), errno);
    assert_return_code(listen(listener, 8), errno);
    mock.pid = fork_child();
    while (mock.pid == 0) serve_peer(accept(listener, NULL, NULL));
    close(listener);
}

static int tear_down(void **state) {
    stop_mock();
    return fixture_tear_down(state);
}
#define mock_test(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, tear_down)

/* ---- Counts and conditions */

static void status_shows_each_stores_counts_and_error(void **state) {
    struct fixture *fixture = *state;
    serve(fixture, (struct mock){.page = unhealthy_stores});
    assert_prints(fixture, "ctl status | tr -s ' ' | sed -n '/^ stores/,/woken/p'",
                  " stores 5 of 256, 2 open\n"
                  " entities 1,300, in 3.0 MiB of files and 2.0 KiB of memory\n"
                  " conflicts 17\n"
                  " unsaved the oldest commit that is not on disk is 12.500 s old\n\n"
                  "STATE UID HANDLES ENTITIES COMMIT FILES MEMORY UNSAVED MS CONFLICTS STORE\n"
                  "closed 0 0 66 1 512 B 0 B - 0 calm\n"
                  "unwritable 7 2 1,234 9 2.0 MiB 2.0 KiB 12,500 17 full\n"
                  " unwritable: disk is full\n"
                  "unreadable - 0 - - 0 B 0 B - 0 junk\n"
                  " damaged, unwritable: not a database\n"
                  "incomplete 0 0 0 0 0 B 0 B - 0 short\n"
                  " incomplete, unwritable, recovered: commits 3 to 50 are lost\n"
                  "recovered 0 0 0 0 0 B 0 B - 0 woken\n");
}

static void a_user_who_sees_only_the_totals_is_warned(void **state) {
    struct fixture *fixture = *state;
    struct status_page page = {.summary.stores = unhealthy_stores.summary.stores};
    serve(fixture, (struct mock){.page = page});
    static const char *const lines[] = {"bin/jostlectl status", "bin/jostlectl top --interval 10ms"};
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(child_run(fixture, lines[i]), 0);
        assert_contains(&fixture->child.out, "Warning: 2 stores are damaged");
        assert_contains(&fixture->child.out, "Warning: 1 store is incomplete");
        assert_contains(&fixture->child.out, "Warning: 4 stores are unwritable");
        assert_contains(&fixture->child.out, "Warning: 3 stores are recovered");
        assert_contains(&fixture->child.out, "Not shown: 0 worlds and 5 stores");
    }
    assert_prints(fixture, "ctl metrics | grep -E '^jostle_(store|hidden)|\"stores\"' | cut -c8-",
                  "capacity_used{resource=\"stores\"} 5\ncapacity_limit{resource=\"stores\"} 256\n"
                  "stores_scanning 0\nstores_open 2\nstores_damaged 2\nstores_incomplete 1\n"
                  "stores_unwritable 4\nstores_recovered 3\nstores_entities 1300\nstores_file_bytes 3145728\n"
                  "stores_memory_bytes 2048\nstores_unsaved_age_seconds 12.5\nstores_conflicts_total 17\n"
                  "stores_recoveries 6\nhidden_worlds 0\nhidden_stores 5\n");
}

static void json_has_each_stores_counts_and_null_for_unknown_values(void **state) {
    struct fixture *fixture = *state;
    serve(fixture, (struct mock){.page = unhealthy_stores});
    assert_prints(
        fixture, "ctl status --json | jq -c '.capacity.stores, .store_totals, .stores[1]' | tr -d '\"'",
        "{used:5,limit:256}\n"
        "{scanning:false,open:2,damaged:2,incomplete:1,unwritable:4,recovered:3,entities:1300,"
        "file_bytes:3145728,memory_bytes:2048,unsaved_age_ns:12500000000,conflicts:17,recoveries:6}\n"
        "{name:full,name_hex:66756c6c,uid:7,state:unwritable,unreadable:false,damaged:false,"
        "incomplete:false,unwritable:true,recovered:false,problem:disk is full,handles:2,regions:3,"
        "entities:1234,commit:9,saved_commit:8,file_bytes:2097152,memory_bytes:2048,"
        "unsaved_age_ns:12500000000,conflicts:17,recoveries:6}\n");
    assert_prints(fixture,
                  "ctl status --json | jq -c '.stores[2,4] | [.uid, .entities, .unreadable, .problem]'",
                  "[null,null,true,\"not a database\"]\n[0,0,false,null]\n");
}

static void json_numbers_are_exact_over_the_whole_unsigned_range(void **state) {
    const struct status_page page = {.store_count = 1,
                                     .stores = {{.name = "-1\":-2\\",
                                                 .entity_count = (UINT64_C(1) << 53) + 1,
                                                 .commit = UINT64_MAX,
                                                 .saved_commit = UINT64_C(1) << 63}}};
    serve(*state, (struct mock){.page = page});
    assert_prints(*state,
                  "ctl status --json | grep -E '^ {6}.(name|entities|commit|saved_commit)\"' | tr -d ' '",
                  "\"name\":\"-1\\\":-2\\\\\",\n"
                  "\"entities\":9007199254740993,\n"
                  "\"commit\":18446744073709551615,\n"
                  "\"saved_commit\":9223372036854775808,\n");
}

static void metrics_have_each_stores_counts_and_omit_unknown_values(void **state) {
    struct fixture *fixture = *state;
    serve(fixture, (struct mock){.page = unhealthy_stores});
    assert_prints(fixture, "ctl metrics | sed -n 's/^jostle_store_\\(.*\\){name=\"full\"/\\1/p'",
                  "info,uid=\"7\",problem=\"disk is full\"} 1\ndamaged} 0\nincomplete} 0\nunwritable} 1\n"
                  "recovered} 0\nunreadable} 0\nentities} 1234\nfile_bytes} 2097152\nmemory_bytes} 2048\n"
                  "handles} 2\nregions} 3\ncommit} 9\nsaved_commit} 8\nunsaved_age_seconds} 12.5\n"
                  "conflicts_total} 17\nrecoveries} 6\n");
    assert_int_equal(child_run(fixture, "bin/jostlectl metrics"), 0);
    assert_contains(&fixture->child.out, "\njostle_store_damaged{name=\"junk\"} 1\n");
    assert_contains(&fixture->child.out, "\njostle_store_incomplete{name=\"short\"} 1\n");
    assert_contains(&fixture->child.out, "\njostle_store_recovered{name=\"woken\"} 1\n");
    assert_lacks(&fixture->child.out, "jostle_store_entities{name=\"junk\"}");
}

/* ---- Untrusted text */

static struct status_page page_of_odd_texts(void) {
    struct status_page page = {
        .store_count = 5,
        .stores = {{.name = "\"},x=\"\\"}, {.name = "a\nb"}, {.name = "a\\x0ab"}, {.name = "\xfe"}}};
    for (int i = 0; i < 4; i++) strcpy(page.stores[i].error, "\033[2J\"\n\xff");
    memset(page.stores[4].name, 0xff, sizeof page.stores[4].name);
    memset(page.stores[4].error, '\033', sizeof page.stores[4].error);
    return page;
}

static void names_and_errors_stay_text_in_every_output(void **state) {
    struct fixture *fixture = *state;
    serve(fixture, (struct mock){.page = page_of_odd_texts()});
    static const char *const lines[] = {"bin/jostlectl status --json", "bin/jostlectl metrics",
                                        "bin/jostlectl status", "bin/jostlectl top --interval 10ms"};
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(child_run(fixture, lines[i]), 0);
        assert_ascii_lines(&fixture->child.out);
        if (i >= 2) assert_contains(&fixture->child.out, " a\\x0ab\n");
        if (i >= 2) assert_contains(&fixture->child.out, " \\x1b[2J\"\\x0a\\xff\n");
    }
    assert_prints(fixture, "ctl status --json | jq -c '[.stores[1].name, .stores[3].name_hex]'",
                  "[\"a\\nb\",\"fe\"]\n");
    assert_prints(fixture, "ctl metrics | grep ^jostle_store_entities | sort -u | wc -l", "5\n");
    assert_prints(fixture, "ctl status | grep -cE '^ +(.x1b){511}$'", "1\n");
}

static void promtool_accepts_any_name_and_error(void **state) {
    need_promtool();
    serve(*state, (struct mock){.page = page_of_odd_texts()});
    assert_prints(*state, "ctl metrics | promtool check metrics", "");
}

static void a_long_error_is_shown_unchanged(void **state) {
    (void)state;
    for (size_t start = 1; start <= 6; start++) {
        struct store_status row = {0};
        char *end = (char *)memset(row.error, 'x', start) + start;
        for (int i = 0; i < 84; i++) end = stpcpy(end, " 戦é");
        assert_string_equal(describe_store(&row).text, row.error);
    }
}

/* ---- top */

static struct text render_page(struct screen_size size, uint32_t world_count) {
    struct world_status worlds[40] = {{0}};
    struct status_page page = unhealthy_stores;
    const struct status_sample sample = {.status = {.summary = {.stores.stores.used = 5, .has_every_row = 1},
                                                    .worlds = worlds,
                                                    .world_count = world_count,
                                                    .stores = page.stores,
                                                    .store_count = page.store_count}};
    struct text text = {0};
    FILE *out = open_memstream(&text.bytes, &text.length);
    assert_true(top_page_print(out, size, &(struct status_sample){0}, &sample, NULL));
    assert_int_equal(fclose(out), 0);
    return text;
}

static void top_reserves_rows_for_stores_and_lists_unhealthy_ones_first(void **state) {
    (void)state;
    const struct text page = render_page((struct screen_size){80, 13}, 40);
    assert_contains(&page, "and 37 more\n"
                           "STATE         ENTITIES      FILES   UNSAVED CONFLICTS  STORE\n"
                           "unwritable       1,234    2.0 MiB    12,500        17  full\n"
                           "   unwritable: disk is full\n"
                           "unreadable           -        0 B         -         0  junk\n"
                           "and 3 more\n");
    free(page.bytes);
}

static void a_page_with_stores_fits_any_size(void **state) {
    (void)state;
    for (struct screen_size size = {1, 1}; size.columns < 100; size.rows = 1 + ++size.columns % 23) {
        const struct text page = render_page(size, (uint32_t)size.columns % 7);
        int line_count = 0;
        for (const char *line = page.bytes; *line; line = strchr(line, '\n') + 1, line_count++)
            assert_in_range(strcspn(line, "\n"), 0, size.columns);
        assert_in_range(line_count, 1, size.rows);
        if (size.columns >= 20 && size.rows >= 10) assert_contains(&page, " full\n");
        free(page.bytes);
    }
}

/* ---- Fetching */

static void a_fetch_waits_for_the_scan(void **state) {
    serve(*state, (struct mock){.page = unhealthy_stores, .scanning_count = 2});
    assert_prints(*state, "ctl status --json | jq -c '[.store_totals.scanning, (.stores | length)]'",
                  "[false,5]\n");
}

static void a_scan_that_never_ends_is_reported(void **state) {
    struct fixture *fixture = *state;
    serve(fixture, (struct mock){.page = unhealthy_stores, .scanning_count = UINT32_MAX});
    /* The two commands run in parallel, since each waits for two seconds. */
    assert_int_equal(
        run_script(fixture, "ctl status >$TMPDIR/text & ctl metrics && wait $! && cat $TMPDIR/text"), 0);
    assert_contains(&fixture->child.out, "still reading their files");
    assert_contains(&fixture->child.out, "\njostle_stores_scanning 1\n");
    assert_lacks(&fixture->child.out, "jostle_stores_recoveries");
}

static void a_malformed_page_is_an_error(void **state) {
    struct fixture *fixture = *state;
    struct mock mocks[] = {{.page = unhealthy_stores, .ignores_cursor = true},
                           {.page = unhealthy_stores},
                           {.page = unhealthy_stores}};
    mocks[1].page.store_count = UINT32_MAX;
    mocks[2].page.world_count = 1;
    for (size_t i = 0; i < COUNT_OF(mocks); i++) {
        serve(fixture, mocks[i]);
        assert_int_equal(child_run(fixture, "bin/jostlectl status"), 1);
        assert_contains(&fixture->child.err, "does not answer as jostled");
    }
}

/* ---- Alert rules */

static void the_alert_rules_name_only_metrics_that_are_printed(void **state) {
    serve(*state, (struct mock){.page = unhealthy_stores});
    assert_prints(
        *state,
        "named=$(grep -v '^ *#' \"$source/config/prometheus/alerts.yml\" | grep -oE 'jostle_\\w+') &&\n"
        "comm -23 <(sort -u <<<\"$named\") <(ctl metrics | grep -oE '^\\w+' | sort -u)",
        "");
}

static void the_alert_rules_pass_their_unit_tests(void **state) {
    struct fixture *fixture = *state;
    need_promtool();
    if (run_script(fixture, "promtool test rules \"$source/tests/system/ctl/alerts_test.yml\" 2>&1") != 0)
        fail_msg("%s", fixture->child.out.bytes);
}

int main(void) {
    setenv("LC_ALL", "C.UTF-8", 1);
    const struct CMUnitTest tests[] = {
        mock_test(status_shows_each_stores_counts_and_error),
        mock_test(a_user_who_sees_only_the_totals_is_warned),
        mock_test(json_has_each_stores_counts_and_null_for_unknown_values),
        mock_test(json_numbers_are_exact_over_the_whole_unsigned_range),
        mock_test(metrics_have_each_stores_counts_and_omit_unknown_values),
        mock_test(names_and_errors_stay_text_in_every_output),
        mock_test(promtool_accepts_any_name_and_error),
        cmocka_unit_test(a_long_error_is_shown_unchanged),
        cmocka_unit_test(top_reserves_rows_for_stores_and_lists_unhealthy_ones_first),
        cmocka_unit_test(a_page_with_stores_fits_any_size),
        mock_test(a_fetch_waits_for_the_scan),
        mock_test(a_scan_that_never_ends_is_reported),
        mock_test(a_malformed_page_is_an_error),
        mock_test(the_alert_rules_name_only_metrics_that_are_printed),
        mock_test(the_alert_rules_pass_their_unit_tests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
