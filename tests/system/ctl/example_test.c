/* Tests the example game, which is built as C and as C++ from only the public headers and the static
 * library. */
#include <stdio.h>
#include <string.h>

#include "tests/support/child.h"

enum { MAX_FILE_BYTES = 1 << 16 };

static void read_file(const char *path, char text[MAX_FILE_BYTES]) {
    FILE *file = fopen(path, "re");
    if (!file) fail_msg("cannot open %s", path);
    const size_t length = fread(text, 1, MAX_FILE_BYTES - 1, file);
    (void)fclose(file);
    assert_in_range(length, 0, MAX_FILE_BYTES - 2);
    text[length] = '\0';
}

static void the_game_gives_the_same_hash_as_c_and_as_cpp(void **state) {
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    assert_int_equal(child_run(fixture, "examples/game"), 0);
    const uint64_t hash = hash_after(&fixture->child.out, "hash after 5 s:");
    assert_int_equal(child_run(fixture, "examples/game++"), 0);
    assert_int_equal(hash_after(&fixture->child.out, "hash after 5 s:"), hash);
}

static void without_a_daemon_the_game_says_how_to_start_one(void **state) {
    struct fixture *fixture = *state;
    assert_int_equal(child_run(fixture, "examples/game"), 1);
    assert_contains(&fixture->child.err, "start it with");
}

static void the_readme_quotes_the_game_exactly(void **state) {
    (void)state;
    static char readme[MAX_FILE_BYTES], game[MAX_FILE_BYTES];
    read_file("README.md", readme);
    read_file("client/examples/game.c", game);

    const char *const fence = "\n```c\n";
    const char *start = strstr(readme, fence);
    assert_non_null(start);
    start += strlen(fence);
    char *end = strstr(start, "```");
    assert_non_null(end);
    *end = '\0';
    assert_string_equal(start, game);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(the_game_gives_the_same_hash_as_c_and_as_cpp),
        DAEMON_TEST(without_a_daemon_the_game_says_how_to_start_one),
        cmocka_unit_test(the_readme_quotes_the_game_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
