/* Runs the `jostlectl store` commands and the herds example against a real daemon. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jostle/store.h"
#include "tests/support/child.h"

enum { LINE_BYTES = 1024 };

__attribute__((format(printf, 2, 3))) static int run(struct fixture *fixture, const char *format, ...) {
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    return child_run(fixture, line);
}

static FILE *create_csv(const struct fixture *fixture) {
    char path[LINE_BYTES];
    (void)snprintf(path, sizeof path, "%s/input.csv", fixture->daemon.folder);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    return file;
}

static void append_and_close(FILE *file, const char *text) {
    assert_int_not_equal(fputs(text, file), EOF);
    assert_int_equal(fclose(file), 0);
}

static int import_csv(struct fixture *fixture, const char *name) {
    return run(fixture, "bin/jostlectl store import %s %s/input.csv", name, fixture->daemon.folder);
}

static int import_text(struct fixture *fixture, const char *name, const char *text) {
    FILE *file = create_csv(fixture);
    append_and_close(file, text);
    return import_csv(fixture, name);
}

/* Returns the store's export. The caller frees it. */
static char *exported(struct fixture *fixture, const char *name) {
    assert_int_equal(run(fixture, "bin/jostlectl store export %s", name), 0);
    return strdup(fixture->child.out.bytes);
}

static void assert_exports(struct fixture *fixture, const char *name, const char *expected) {
    assert_int_equal(run(fixture, "bin/jostlectl store export %s", name), 0);
    assert_string_equal(fixture->child.out.bytes, expected);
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
    assert_string_equal(text, "id,x,y,z,radius,height,mass,vx,vy,vz,profile,team,flags,carry,hp:u8\n"
                              "1,0.5,-2,0,0.4,1.8,80,0,0,0,0,0,0,0,7\n"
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
        FILE *file = create_csv(fixture);
        (void)fputs("id,x,y,z\n", file);
        for (int id = 1; id <= 10000; id++) (void)fprintf(file, "%d,%d,0,0\n", id, id);
        append_and_close(file, cases[i][0]);
        assert_int_equal(import_csv(fixture, "land"), 1);
        assert_contains(&fixture->child.err, cases[i][1]);
        assert_int_equal(run(fixture, "bin/jostlectl store list"), 0);
        assert_contains(&fixture->child.out, "no stores");
    }
    assert_int_equal(run(fixture, "bin/jostlectl store export land"), 1);
    assert_contains(&fixture->child.err, "there is no store \"land\"");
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
    assert_contains(&fixture->child.err, "--force");
    char *after = exported(fixture, "copy");
    assert_string_equal(after, before);
    assert_int_equal(run(fixture, "bin/jostlectl store check copy"), 0);
    assert_contains(&fixture->child.out, "is sound: 1 entity");
    free(before);
    free(after);
}

/* Each fixture was written by an earlier release, and must never be regenerated or edited. The fixture of a
 * crashed store includes its write-ahead log. */
static void the_files_of_every_format_open_without_loss(void **state) {
    static const struct {
        const char *name, *suffixes[3], *totals;
    } fixtures[] = {
        {"format-1", {""}, "6 entities in 4 chunks, at commit 2"},
        {"format-1-crashed", {"", "-wal"}, "6 entities in 4 chunks, at commit 6"},
        {"format-2", {""}, "4 entities in 3 chunks, at commit 2"},
        {"format-2-crashed", {"", "-wal", "-control"}, "5 entities in 3 chunks, at commit 3"},
    };
    struct fixture *fixture = *state;
    char folder[LINE_BYTES / 2];
    assert_non_null(realpath("tests/system/store/fixtures", folder));
    test_daemon_start(&fixture->daemon, NULL);
    for (size_t i = 0; i < sizeof fixtures / sizeof *fixtures; i++) {
        const char *name = fixtures[i].name;
        for (const char *const *suffix = fixtures[i].suffixes; suffix < fixtures[i].suffixes + 3 && *suffix;
             suffix++)
            assert_int_equal(run(fixture, "/usr/bin/install -m 600 %s/%s.store%s %s/jostle", folder, name,
                                 *suffix, fixture->daemon.folder),
                             0);
        assert_int_equal(run(fixture, "/bin/cat %s/%s.csv", folder, name), 0);
        char *expected = strdup(fixture->child.out.bytes);
        assert_exports(fixture, name, expected);
        assert_int_equal(run(fixture, "bin/jostlectl store info %s", name), 0);
        assert_int_equal(strstr(fixture->child.out.bytes, "recovered") != NULL,
                         fixtures[i].suffixes[1] != NULL);
        assert_int_equal(import_text(fixture, name, "id,x,y,z\n2,0,0,0\n"), 1);
        assert_int_equal(import_text(fixture, name, "id,x,y,z,health:f32\n3,0,0,0,1\n"), 0);
        assert_int_equal(run(fixture, "bin/jostlectl store check %s", name), 0);
        assert_contains(&fixture->child.out, fixtures[i].totals);
        if (!fixtures[i].suffixes[1]) {
            assert_int_equal(
                run(fixture, "bin/jostlectl store restore %s %s/%s.store --force", name, folder, name), 0);
            assert_exports(fixture, name, expected);
        }
        free(expected);
    }
}

/* ---- Types and updates */

#define FIELDS "id,x,y,z,radius,height,mass,vx,vy,vz,profile,team,flags,carry"
#define AT_ORIGIN ",0,0,0,,,,0,0,0,0,0,0,0"

static void numbers_are_exported_as_such_and_keep_their_bits(void **state) {
    static const char text[] =
        FIELDS ",a:u64,b:i8,c:i64,d:f32,e:f64,f:bytes2\n"
               "1" AT_ORIGIN ",18446744073709551615,-128,-9223372036854775808,0.1,-0,0x01ff\n"
               "2" AT_ORIGIN ",0,127,,raw:0x0100c07f,raw:0x000000000000f0ff,\n";
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    assert_int_equal(import_text(fixture, "land", text), 0);
    assert_exports(fixture, "land", text);
    assert_int_equal(run(fixture, "bin/jostlectl store get land 1"), 0);
    assert_contains(&fixture->child.out, "b:i8        -128\n");
    assert_int_equal(run(fixture, "bin/jostlectl store get land 3"), 1);
    assert_contains(&fixture->child.err, "no entity 3");
}

static void an_import_cannot_give_a_component_another_type_or_case(void **state) {
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    assert_int_equal(import_text(fixture, "land", "id,x,y,z,hp:f32\n1,0,0,0,1.5\n"), 0);
    assert_int_equal(import_text(fixture, "land", "id,x,y,z,hp:u32\n2,0,0,0,1\n"), 1);
    assert_contains(&fixture->child.err, "\"hp\" is f32 in this store, not u32");
    assert_int_equal(import_text(fixture, "land", "id,x,y,z,mana:u8,Mana:u8\n2,0,0,0,1,2\n"), 1);
    assert_contains(&fixture->child.err, "only in case");
    assert_int_equal(import_text(fixture, "land", "id,x,y,z,HP:f32\n2,0,0,0,2\n"), 0);
    assert_int_equal(import_text(fixture, "land", "id,x,y,z,hp:bytes4\n3,0,0,0,0x00004040\n"), 0);
    assert_exports(fixture, "land",
                   FIELDS ",hp:f32\n1" AT_ORIGIN ",1.5\n2" AT_ORIGIN ",2\n3" AT_ORIGIN ",3\n");
}

static void an_update_takes_the_files_columns_and_keeps_the_rest(void **state) {
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    assert_int_equal(import_text(fixture, "land",
                                 "id,x,y,z,radius,height,mass,team,hp:u8,gold:u16\n"
                                 "1,1,2,3,0.4,1.8,80,5,10,20\n2,4,5,6,,,,6,11,21\n"),
                     0);
    assert_int_equal(import_text(fixture, "land", "id,x,y,z\n1,0,0,0\n"), 1);
    assert_int_equal(import_text(fixture, "land --update", "Patch 7\nid;Gold:u16\n2;99\n1;\n"), 0);
    assert_contains(&fixture->child.out, "Updated 2, and added 0");
    assert_int_equal(import_text(fixture, "land --update", "id,team\n1,9\n3,9\n"), 1);
    assert_contains(&fixture->child.err, "line 3: the store has no entity 3, and a new one needs");
    assert_int_equal(import_text(fixture, "land --update",
                                 "id,x,y,z,radius,height,mass\n2,500,5,6,1,2,3\n3,1000,0,0,,,\n"),
                     0);
    assert_contains(&fixture->child.out, "Updated 1, and added 1");
    assert_exports(fixture, "land",
                   FIELDS ",hp:u8,gold:u16\n1,1,2,3,0.4,1.8,80,0,0,0,0,5,0,0,10,\n"
                          "2,500,5,6,1,2,3,0,0,0,0,6,0,0,11,99\n3,1000,0,0,,,,0,0,0,0,0,0,0,,\n");
    assert_int_equal(run(fixture, "bin/jostlectl store check land"), 0);
}

static void a_component_is_dropped_renamed_or_resized_in_all_entities_or_none(void **state) {
    static const struct {
        const char *command, *message;
        int status;
    } steps[] = {
        {"resize-component land a u8", "entity 2 has the value -300, which u8 cannot hold", 1},
        {"resize-component land b i32", "entity 1 has the value 0.5", 1},
        {"resize-component land c u64", "has no type", 1},
        {"resize-component land c bytes2", "truncates every value of component 'c'", 1},
        {"resize-component land c float", "is not a type", 2},
        {"drop-component land a", "deletes every value of component 'a' (i16) in store 'land'", 1},
        {"drop-component land z --force", "no component 'z'", 1},
        {"rename-component land a b", "has a component \"b\" already", 1},
        {"resize-component land a i64", "from i16 to i64 in 2 entities", 0},
        {"resize-component land c bytes2 --force", "from bytes3 to bytes2 in 1 entity", 0},
        {"resize-component land c u16", "from bytes2 to u16", 0},
        {"resize-component land c f32", "from u16 to f32", 0},
        {"resize-component land d 3", "from bytes1 to bytes3", 0},
        {"drop-component land b --force", "Dropped component 'b' from 2 entities", 0},
        {"rename-component land a A", "Renamed", 0},
        {"check land", "is sound", 0},
    };
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    assert_int_equal(import_text(fixture, "land",
                                 "id,x,y,z,a:i16,b:f32,c:bytes3,d:bytes1\n"
                                 "1,0,0,0,7,0.5,0x0201ff,\n2,99,0,0,-300,2,,0xab\n"),
                     0);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        assert_int_equal(run(fixture, "bin/jostlectl store %s", steps[i].command), steps[i].status);
        assert_contains(steps[i].status ? &fixture->child.err : &fixture->child.out, steps[i].message);
    }
    assert_exports(fixture, "land",
                   FIELDS ",A:i64,c:f32,d:bytes3\n1" AT_ORIGIN ",7,258,\n"
                          "2,99,0,0,,,,0,0,0,0,0,0,0,-300,,0xab0000\n");
}

/* ---- Commands that destroy data */

static int answer_at_terminal(struct fixture *fixture, const char *line, const char *question,
                              const char *answer) {
    child_start_on_terminal(fixture, line, 200, 24);
    assert_int_equal(write(fixture->child.out_fd, answer, strlen(answer)), strlen(answer));
    const int status = child_finish(&fixture->child);
    assert_contains(&fixture->child.err, question);
    assert_contains(&fixture->child.err, "[y/N]");
    return status;
}

static void a_store_is_deleted_only_once_that_is_confirmed(void **state) {
    static const char line[] = "bin/jostlectl store delete land", question[] = "store 'land' (1 entity";
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    assert_int_equal(import_text(fixture, "land", "id,x,y,z\n1,2,3,4\n"), 0);
    assert_int_equal(child_run(fixture, line), 1);
    assert_contains(&fixture->child.err, "give --force");
    assert_int_equal(answer_at_terminal(fixture, line, question, "\n"), 1);
    assert_int_equal(answer_at_terminal(fixture, line, question, "y\n"), 0);
    assert_int_equal(run(fixture, "/bin/ls %s/jostle", fixture->daemon.folder), 0);
    assert_string_equal(fixture->child.out.bytes, "daemon.txt\n");
    assert_int_equal(run(fixture, "%s --force", line), 1);
    assert_contains(&fixture->child.err, "there is no store");
}

static void a_restore_checks_all_of_its_backup_and_says_what_it_replaces(void **state) {
    struct fixture *fixture = *state;
    const char *folder = fixture->daemon.folder;
    test_daemon_start(&fixture->daemon, NULL);
    assert_int_equal(import_text(fixture, "land", "id,x,y,z,word:bytes6\n1,2,3,4,0x6d61726b6572\n"), 0);
    char *before = exported(fixture, "land");
    assert_int_equal(run(fixture, "bin/jostlectl store backup land %s/a?b#%%41", folder), 0);
    assert_int_equal(import_text(fixture, "land", "id,x,y,z\n2,2,3,4\n"), 0);
    assert_int_equal(run(fixture, "bin/jostlectl store restore land %s/a?b#%%41", folder), 1);
    assert_contains(&fixture->child.err, "(2 entities at commit 2) with a backup of 1 entity at commit 1");
    assert_int_equal(run(fixture, "bin/jostlectl store restore land %s/input.csv --force", folder), 1);
    assert_contains(&fixture->child.err, "not a database");
    assert_int_equal(run(fixture, "/bin/sed -i.good s/marker/market/ %s/a?b#%%41", folder), 0);
    assert_int_equal(run(fixture, "bin/jostlectl store restore land %s/a?b#%%41 --force", folder), 1);
    assert_contains(&fixture->child.err, "the backup is damaged: the chunk at (0, 0): it fails its checksum");
    assert_int_equal(run(fixture, "bin/jostlectl store get land 2"), 0);
    assert_int_equal(run(fixture, "bin/jostlectl store restore land %s/a?b#%%41.good --force", folder), 0);
    assert_exports(fixture, "land", before);
    free(before);
}

static void a_backup_is_private_and_contains_no_deleted_data(void **state) {
    struct fixture *fixture = *state;
    const char *folder = fixture->daemon.folder;
    test_daemon_start(&fixture->daemon, NULL);
    FILE *file = create_csv(fixture);
    (void)fputs("id,x,y,z,secret:bytes6,open:bytes6\n", file);
    for (int id = 1; id <= 3000; id++)
        (void)fprintf(file, "%d,%d,0,0,0x736563726574,0x7075626c6963\n", id, id % 90);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(import_csv(fixture, "land"), 0);
    assert_int_equal(run(fixture, "bin/jostlectl store drop-component land secret --force"), 0);
    assert_int_equal(run(fixture, "bin/jostlectl store backup land %s/backup", folder), 0);
    assert_int_equal(run(fixture, "/bin/grep -c public %s/backup", folder), 0);
    assert_int_equal(run(fixture, "/bin/grep -c secret %s/jostle/land.store", folder), 0);
    assert_int_equal(run(fixture, "/bin/grep -c secret %s/backup", folder), 1);
    assert_int_equal(run(fixture, "/usr/bin/stat -c %%a %s/backup", folder), 0);
    assert_string_equal(fixture->child.out.bytes, "600\n");
}

static void info_names_the_holder_of_a_claim_and_evict_releases_it(void **state) {
    struct fixture *fixture = *state;
    jostle_store *store = NULL;
    jostle_region *region = NULL;
    char row[64];
    test_daemon_start(&fixture->daemon, NULL);
    const jostle_store_options options = {
        .size = sizeof options, .socket = fixture->daemon.socket, .name = "land"};
    assert_int_equal(jostle_store_open(&options, &store), JOSTLE_OK);
    assert_int_equal(
        jostle_store_begin(store, &(jostle_region_options){.size = sizeof(jostle_region_options)}, &region),
        JOSTLE_OK);
    assert_int_equal(run(fixture, "bin/jostlectl store info land"), 0);
    (void)snprintf(row, sizeof row, "held %9d", getpid());
    assert_contains(&fixture->child.out, row);
    assert_int_equal(run(fixture, "bin/jostlectl store evict land %d --force", getpid() + 1), 1);
    assert_int_equal(run(fixture, "bin/jostlectl store evict land %d", getpid()), 1);
    assert_contains(&fixture->child.err, "This releases 1 claim of process");
    assert_int_equal(run(fixture, "bin/jostlectl store evict land %d --force", getpid()), 0);
    assert_int_equal(jostle_region_end(region, NULL), JOSTLE_E_CONFLICT);
    jostle_store_close(store);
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
        DAEMON_TEST(a_spreadsheets_file_is_on_disk_when_its_import_returns),
        DAEMON_TEST(a_bad_row_is_named_and_nothing_is_imported),
        DAEMON_TEST(a_backup_in_the_state_directory_is_a_store),
        DAEMON_TEST(the_files_of_every_format_open_without_loss),
        DAEMON_TEST(numbers_are_exported_as_such_and_keep_their_bits),
        DAEMON_TEST(an_import_cannot_give_a_component_another_type_or_case),
        DAEMON_TEST(an_update_takes_the_files_columns_and_keeps_the_rest),
        DAEMON_TEST(a_component_is_dropped_renamed_or_resized_in_all_entities_or_none),
        DAEMON_TEST(a_store_is_deleted_only_once_that_is_confirmed),
        DAEMON_TEST(a_restore_checks_all_of_its_backup_and_says_what_it_replaces),
        DAEMON_TEST(a_backup_is_private_and_contains_no_deleted_data),
        DAEMON_TEST(info_names_the_holder_of_a_claim_and_evict_releases_it),
        DAEMON_TEST(herds_walk_from_one_process_to_the_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
