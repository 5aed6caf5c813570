#include "tests/system/scenes/runs.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

FILE *create(const struct fixture *fixture, const char *name) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", fixture->daemon.folder, name);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    return file;
}

void put(const struct fixture *fixture, const char *name, const char *text) {
    FILE *file = create(fixture, name);
    assert_true(fputs(text, file) >= 0 && fclose(file) == 0);
}

int run(struct fixture *fixture, const char *scene, const char *options) {
    char line[PATH_MAX], fixtures[PATH_MAX];
    (void)snprintf(line, sizeof line, "%s/fixtures", fixture->daemon.folder);
    assert_non_null(realpath("tests/system/scenes/fixtures", fixtures));
    assert_true(access(line, F_OK) == 0 || symlink(fixtures, line) == 0);
    put(fixture, "scene.yaml", scene);
    (void)snprintf(line, sizeof line, "bin/jostlectl run %s/scene.yaml %s", fixture->daemon.folder, options);
    return child_run(fixture, line);
}

void run_well(struct fixture *fixture, const char *scene, const char *options) {
    if (run(fixture, scene, options) != 0) fail_msg("%s", fixture->child.err.bytes);
}
