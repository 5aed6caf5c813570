/* Combines the command line, the settings file, the environment and the machine's CPUs into the settings that
 * the daemon runs with. */
#pragma once
#include <stdio.h>

#include "config/daemon/config.h"
#include "daemon/engine/physics/simd/isa.h"
#include "daemon/os/cores.h"
#include "daemon/server/listener.h"
#include "daemon/store/sqlite/files.h"

enum action { ACTION_SERVE, ACTION_CHECK, ACTION_HELP, ACTION_VERSION };

struct arguments {
    enum action action;
    const char *config, *socket, *cores, *isa, *state_dir; /* NULL if not given */
};

bool arguments_parse(int argc, char **argv, struct arguments *arguments, struct error *error);
void arguments_print_help(FILE *out);

struct startup {
    const struct arguments *arguments; /* borrowed */
    struct config config;
    struct core_plan cores;
    gid_t socket_group; /* may be NO_GROUP */
    enum isa isa;
    char state_dir[MAX_STATE_DIR_BYTES]; /* empty if there is none */
};

/* Creates no file or socket, so --check can use it too. */
bool startup_resolve(const struct arguments *arguments, struct startup *startup, struct error *error);

struct phrase;

/* Reads the settings again, and fails if the daemon could not start with them. Settings that need a restart
 * keep their running values, and the names of those that the file has changed are added to `ignored`. */
bool startup_reload(const struct startup *running, struct config *config, struct phrase *ignored,
                    struct error *error);
