/* jostled's command line. */
#pragma once
#include <stdbool.h>
#include <stdio.h>

#include "shm/base/error.h"

enum action { ACTION_SERVE, ACTION_CHECK, ACTION_HELP, ACTION_VERSION };

struct arguments {
    enum action action;
    const char *config, *socket, *cores, *isa, *state_dir; /* NULL if not given */
};

bool arguments_parse(int argc, char **argv, struct arguments *arguments, struct error *error);
void arguments_print_help(FILE *out);
