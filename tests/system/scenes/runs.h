/* Writes a scene and its files into a test's own folder, and has jostlectl run it. */
#pragma once
#include <stdio.h>

#include "tests/support/child.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define GROUP "groups: {a: {count: 1}}\n"

FILE *create(const struct fixture *fixture, const char *name);
void put(const struct fixture *fixture, const char *name, const char *text);

/* Gives the exit status. The scene is not in the working folder, and has the fixtures beside it. */
int run(struct fixture *fixture, const char *scene, const char *options);
void run_well(struct fixture *fixture, const char *scene, const char *options);
