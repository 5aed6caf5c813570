/* Joins the command line, the settings file, the environment and the machine into what the daemon runs with.
 */
#pragma once
#include "config/config.h"
#include "daemon/arguments.h"
#include "daemon/cores.h"
#include "daemon/physics/isa.h"

struct startup {
    struct config config;
    struct core_plan cores;
    enum isa isa;
};

/* Changes nothing on the machine. Logs a warning for a setting that no world can open with. */
bool startup_resolve(const struct arguments *arguments, struct startup *startup, struct problem *problem);
