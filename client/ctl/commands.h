/* Declares the top-level commands of jostlectl, and the options that they share. To add a command, define a
 * struct command in the folder of its topic, declare it here, and add it to the list in main.c. */
#pragma once
#include "client/ctl/cli/command.h"

extern const struct command status_command, top_command, metrics_command; /* in monitor/ */
extern const struct command demo_command, bench_command;                  /* in bench/ */
extern const struct command run_command;                                  /* in run/ */
extern const struct command record_command, replay_command, diff_command; /* in recording/ */
extern const struct command view_command, watch_command;                  /* in view/ */
extern const struct command store_command;                                /* a group, in store/ */

#define SOCKET_HELP "the daemon's socket (default: $JOSTLE_SOCKET, else as a game)"
#define SOCKET_FLAG \
    { "--socket", "PATH", SOCKET_HELP, false }
#define PRIVATE_FLAG \
    { "--private", NULL, "start a private daemon even if one is running", false }
