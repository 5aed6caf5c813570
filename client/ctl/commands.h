/* jostlectl's commands, each in a file of its name, and the flags that they share. */
#pragma once
#include "client/ctl/cli/command.h"

extern const struct command status_command, top_command, metrics_command, demo_command, bench_command;

/* In run/. */
extern const struct command run_command;

/* In recording/. */
extern const struct command record_command, replay_command, diff_command;

/* In view/. */
extern const struct command view_command, watch_command;

/* A group of commands, in store/. */
extern const struct command store_command;

#define SOCKET_FLAG \
    { "--socket", "PATH", "the daemon's socket (default: $JOSTLE_SOCKET, else as a game)", false }
#define PRIVATE_FLAG \
    { "--private", NULL, "start a private daemon even if one is running", false }
