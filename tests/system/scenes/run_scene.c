/* Writes files into the fixture's folder, and runs jostlectl on them. */
#include "tests/system/scenes/run_scene.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

FILE *create_file(const struct fixture *fixture, const char *name) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", fixture->daemon.folder, name);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    return file;
}

void write_file(const struct fixture *fixture, const char *name, const char *text) {
    FILE *file = create_file(fixture, name);
    assert_int_not_equal(fputs(text, file), EOF);
    assert_int_equal(fclose(file), 0);
}

int run_scene(struct fixture *fixture, const char *scene, const char *options) {
    char line[PATH_MAX], fixtures[PATH_MAX];
    (void)snprintf(line, sizeof line, "%s/fixtures", fixture->daemon.folder);
    assert_non_null(realpath("tests/system/scenes/fixtures", fixtures));
    if (access(line, F_OK) != 0) assert_int_equal(symlink(fixtures, line), 0);
    write_file(fixture, "scene.yaml", scene);
    (void)snprintf(line, sizeof line, "bin/jostlectl run %s/scene.yaml %s", fixture->daemon.folder, options);
    return child_run(fixture, line);
}

void assert_runs(struct fixture *fixture, const char *scene, const char *options) {
    if (run_scene(fixture, scene, options) != 0) fail_msg("%s", fixture->child.err.bytes);
}
