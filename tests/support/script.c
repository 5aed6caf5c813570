#include "tests/support/script.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/cli/program.h"

int run_script(struct fixture *fixture, const char *script) {
    char path[128], line[160], source[PATH_MAX];
    assert_non_null(getcwd(source, sizeof source));
    (void)snprintf(path, sizeof path, "%s/script", fixture->daemon.folder);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    (void)fprintf(file, "set -o pipefail; source='%s'; ctl() { bin/jostlectl \"$@\"; }\n%s\n", source,
                  script);
    assert_int_equal(fclose(file), 0);
    (void)snprintf(line, sizeof line, "/bin/bash %s", path);
    return child_run(fixture, line);
}

void assert_prints(struct fixture *fixture, const char *script, const char *expected) {
    const int status = run_script(fixture, script);
    assert_string_equal(fixture->child.err.bytes, "");
    assert_string_equal(fixture->child.out.bytes, expected);
    assert_int_equal(status, 0);
}

void assert_ascii_lines(const struct text *text) {
    for (size_t i = 0; i < text->length; i++)
        if (text->bytes[i] != '\n') assert_in_range(text->bytes[i], ' ', '~');
}

void assert_lacks(const struct text *text, const char *part) {
    if (strstr(text->bytes, part)) fail_msg("\"%s\" is in:\n%s", part, text->bytes);
}

void need_promtool(void) {
    struct program_path path;
    if (program_find_on_path("promtool", &path)) return;
    print_message("promtool is not on PATH; `.ci/promtool.sh FOLDER` fetches it\n");
    print_message("# requires promtool\n");
    skip();
}
