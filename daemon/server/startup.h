/* Joins the command line, the settings file, the environment and the machine into what the daemon runs with.
 */
#pragma once
#include "config/daemon/config.h"
#include "daemon/engine/physics/simd/isa.h"
#include "daemon/os/cores.h"
#include "daemon/server/arguments.h"
#include "daemon/server/listener.h"
#include "daemon/store/sqlite/files.h"

struct startup {
    const struct arguments *arguments; /* borrowed */
    struct config config;
    struct core_plan cores;
    gid_t socket_group; /* may be NO_GROUP */
    enum isa isa;
    char state_dir[MAX_STATE_DIR_BYTES]; /* empty: there is none */
};

/* Changes nothing on the machine. */
bool startup_resolve(const struct arguments *arguments, struct startup *startup, struct error *error);
