/* Puts the settings file into effect on a running daemon.
 *
 * Threads: the event loop's, which is the only one that reads the config. */
#pragma once
#include "daemon/os/realtime.h"
#include "daemon/server/arguments.h"
#include "daemon/server/server.h"

/* All borrowed. */
struct reloader {
    const struct arguments *arguments;
    struct config *config; /* the server's */
    struct server *server;
    const struct realtime *realtime;
};

struct reload_outcome {
    char text[640];
};

/* Logs what came of it, and gives the same line. A file that the daemon could not start with changes nothing.
 */
struct reload_outcome reload_settings(const struct reloader *reloader);
