/* jostlectl store and the herds example, on the real daemon. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/ctl/child.h"

enum { LINE_BYTES = 1024 };

__attribute__((format(printf, 2, 3))) static int run(struct fixture *fixture, const char *format, ...) {
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    return child_run(fixture, line);
}

static FILE *create_sheet(const struct fixture *fixture) {
    char path[LINE_BYTES];
    (void)snprintf(path, sizeof path, "%s/sheet.csv", fixture->daemon.folder);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    return file;
}

static int import_sheet(struct fixture *fixture, const char *name) {
    return run(fixture, "bin/jostlectl store import %s %s/sheet.csv", name, fixture->daemon.folder);
}

static int import_text(struct fixture *fixture, const char *name, const char *text) {
    FILE *file = create_sheet(fixture);
    assert_true(fputs(text, file) >= 0 && fclose(file) == 0);
    return import_sheet(fixture, name);
}

/* The caller frees it. */
static char *exported(struct fixture *fixture, const char *name) {
    assert_int_equal(run(fixture, "bin/jostlectl store export %s", name), 0);
    return strdup(fixture->child.out.bytes);
}

static void a_spreadsheets_file_is_on_disk_when_its_import_returns(void **state) {
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    assert_int_equal(import_text(fixture, "land",
                                 "\xef\xbb\xbfOur herds;;\r\n\r\nID;X;Y;Z;Radius;Height;Mass;hp:u8\r\n"
                                 "1;0,5;-2;0;0,4;1,8;80;7\r\n;;;;;;;\r\n2;100;3,25;1;;;;\r\n"),
                     0);
    assert_contains(&fixture->child.out, "Imported 2 entities");
    test_daemon_kill(&fixture->daemon);
    test_daemon_start(&fixture->daemon, NULL);
    char *text = exported(fixture, "land");
    assert_string_equal(text, "id,x,y,z,radius,height,mass,vx,vy,vz,profile,team,flags,carry,hp:bytes1\n"
                              "1,0.5,-2,0,0.4,1.8,80,0,0,0,0,0,0,0,0x07\n"
                              "2,100,3.25,1,,,,0,0,0,0,0,0,0,\n");
    free(text);
    assert_int_equal(run(fixture, "bin/jostlectl store info land"), 0);
    assert_contains(&fixture->child.out, "2 of 100,000,000");
    assert_contains(&fixture->child.out, "1  hp");
}

static void a_bad_row_is_named_and_nothing_is_imported(void **state) {
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    const char *const cases[][2] = {{"5,0,0,0", "line 10002: id 5 is in use by an earlier row"},
                                    {"20000,0,3e6,0", "line 10002"},
                                    {"20000,0,0,up", "line 10002, column 4 (z): 'up' is not a number"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        FILE *file = create_sheet(fixture);
        (void)fputs("id,x,y,z\n", file);
        for (int id = 1; id <= 10000; id++) (void)fprintf(file, "%d,%d,0,0\n", id, id);
        assert_true(fputs(cases[i][0], file) >= 0 && fclose(file) == 0);
        assert_int_equal(import_sheet(fixture, "land"), 1);
        assert_contains(&fixture->child.error, cases[i][1]);
        assert_int_equal(run(fixture, "bin/jostlectl store list"), 0);
        assert_contains(&fixture->child.out, "no stores");
    }
    assert_int_equal(run(fixture, "bin/jostlectl store export land"), 1);
    assert_contains(&fixture->child.error, "there is no store \"land\"");
}

static void a_backup_in_the_state_directory_is_a_store(void **state) {
    struct fixture *fixture = *state;
    const char *folder = fixture->daemon.folder;
    test_daemon_start(&fixture->daemon, NULL);
    assert_int_equal(import_text(fixture, "land", "id,x,y,z\n1,2,3,4\n"), 0);
    char *before = exported(fixture, "land");
    assert_int_equal(run(fixture, "bin/jostlectl store backup land %s/jostle/copy.store", folder), 0);
    assert_int_equal(import_text(fixture, "land", "id,x,y,z\n2,2,3,4\n"), 0);
    assert_int_equal(run(fixture, "bin/jostlectl store backup land %s/jostle/copy.store", folder), 1);
    assert_contains(&fixture->child.error, "--force");
    char *after = exported(fixture, "copy");
    assert_string_equal(after, before);
    assert_int_equal(run(fixture, "bin/jostlectl store check copy"), 0);
    assert_contains(&fixture->child.out, "is sound: 1 entity");
    free(before);
    free(after);
}

/* A fixture is never made again or edited: each is what some release wrote. */
static void the_files_of_every_format_open_whole(void **state) {
    struct fixture *fixture = *state;
    const char *folder = fixture->daemon.folder;
    char here[LINE_BYTES / 2];
    assert_non_null(getcwd(here, sizeof here));
    test_daemon_start(&fixture->daemon, &(struct test_daemon_options){.yaml = "shared_names: [old]"});
    assert_int_equal(run(fixture,
                         "/usr/bin/install -D %s/tests/store/fixtures/format-1.store %s/jostle/old.store",
                         here, folder),
                     0);
    assert_int_equal(run(fixture, "/bin/cat %s/tests/store/fixtures/format-1.csv", here), 0);
    char *expected = strdup(fixture->child.out.bytes), *got = exported(fixture, "old");
    assert_string_equal(got, expected);
    assert_int_equal(import_text(fixture, "old", "id,x,y,z\n2,0,0,0\n"), 1);
    assert_int_equal(import_text(fixture, "old", "id,x,y,z,health:f32\n3,0,0,0,1\n"), 0);
    assert_int_equal(run(fixture, "bin/jostlectl store check old"), 0);
    assert_contains(&fixture->child.out, "6 entities in 4 chunks, at commit 2");
    free(expected);
    free(got);
}

static void herds_walk_from_one_process_to_the_other(void **state) {
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    child_start(fixture, "examples/herds west");
    struct child west = fixture->child;
    fixture->child = (struct child){.out_fd = -1, .error_fd = -1};
    assert_int_equal(run(fixture, "examples/herds east"), 0);
    assert_contains(&fixture->child.out, "128 taken over");
    assert_int_equal(run(fixture, "bin/jostlectl store check herds"), 0);
    assert_contains(&fixture->child.out, "258 entities");
    child_forget(&fixture->child);
    fixture->child = west;
    assert_int_equal(child_finish(&fixture->child), 0);
    assert_contains(&fixture->child.out, "128 taken over");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fixture_test(a_spreadsheets_file_is_on_disk_when_its_import_returns),
        fixture_test(a_bad_row_is_named_and_nothing_is_imported),
        fixture_test(a_backup_in_the_state_directory_is_a_store),
        fixture_test(the_files_of_every_format_open_whole),
        fixture_test(herds_walk_from_one_process_to_the_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
