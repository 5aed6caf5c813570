/* Writes a scene and its files into a test's own folder, and has jostlectl run it. */
#pragma once
#include <stdio.h>

#include "tests/support/child.h"

/* The least that a scene file must contain. */
#define GROUP "groups: {a: {count: 1}}\n"

FILE *create_file(const struct fixture *fixture, const char *name);
void write_file(const struct fixture *fixture, const char *name, const char *text);

/* Saves the YAML text as scene.yaml, runs `jostlectl run` on it, and returns the exit status. The scene can
 * refer to this folder's fixtures/. It is outside the working folder, which tests how paths are resolved. */
int run_scene(struct fixture *fixture, const char *scene, const char *options);

/* Like run_scene, but requires success. */
void assert_runs(struct fixture *fixture, const char *scene, const char *options);
