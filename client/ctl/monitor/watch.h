/* What status, top and metrics share. */
#pragma once
#include "client/ctl/cli/command.h"
#include "client/ctl/cli/escape.h"
#include "client/ctl/cli/words.h"
#include "client/lib/status.h"

extern const char *const timed_pass_names[TIMED_PASS_COUNT];

/* Asks the daemon that --socket names. Free the status after CODE_DONE. */
enum exit_code watch_fetch(const struct arguments *arguments, struct daemon_status *status,
                           struct error *error);

/* The code for a fetch that has just failed. */
enum exit_code watch_refuse(jostle_status result, struct error *error);

/* How many worlds and stores the totals count that this user may not see. */
struct hidden {
    uint32_t world_count, store_count;
};
struct hidden watch_hidden(const struct daemon_status *status);

/* A line that says so, or an empty text if nothing is hidden. */
struct escaped watch_hidden_note(const struct daemon_status *status);

/* "pbd" or "avbd" */
const char *watch_solver_name(const struct world_row *row);

/* How many its last frame took. Before the first, how many a frame of 1/60 s would. */
uint32_t watch_substeps(const struct world_row *row);

/* For people: escaped for their locale, and "-" for a private world. */
struct escaped watch_name(const struct world_row *row);

/* Lines that stand under a world's row: whom it waits for, and its last fault. */
struct notes {
    int count;
    char lines[2][sizeof(struct escaped) + 32];
};
struct notes watch_notes(const struct world_row *row);
