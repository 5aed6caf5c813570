/* Describes a daemon's worlds and stores in words. `jostlectl status`, `top` and `metrics` share these
 * functions so that they use the same terms. */
#pragma once
#include "client/ctl/cli/format.h"
#include "client/lib/daemon/connect.h"
#include "client/lib/daemon/status.h"
#include "shm/base/text.h"

/* One line of output, with any untrusted text in it escaped. It is empty if there is nothing to say. */
struct detail_line {
    char text[sizeof(struct escaped) + 64];
};

/* The worlds and stores that the daemon's totals include, but that this user is not allowed to see. */
struct hidden_counts {
    uint32_t world_count, store_count;
};
struct hidden_counts count_hidden(const struct daemon_status *status);
struct detail_line describe_hidden(const struct daemon_status *status);

/* ---- Worlds */

extern const char *const timed_pass_names[PHASE_COUNT];

/* Returns "pbd" or "avbd". */
const char *describe_solver(const struct world_status *row);

/* Returns the number of substeps in the world's last frame. Before its first frame, assumes a dt of 1/60 s.
 */
uint32_t last_frame_substeps(const struct world_status *row);

/* Returns the name escaped for the terminal, or "-" for a private world, which has no name. */
struct escaped describe_world_name(const struct world_status *row);

/* The lines to print under a world's row: which members it is waiting for, and its last fault. */
struct world_details {
    int count;
    struct detail_line lines[2];
};
struct world_details describe_world(const struct world_status *row);

/* ---- Stores */

/* An abnormal condition that a store can be in. */
struct store_condition {
    uint32_t flag;       /* JOSTLE_STORE_* */
    size_t count_offset; /* of its count in struct store_sums */
    const char *name;    /* also a JSON key, and part of two metric names */
    const char *meaning, *advice;
};

/* These are ordered from the most serious to the least. */
enum { STORE_CONDITION_COUNT = 4 };
extern const struct store_condition store_conditions[STORE_CONDITION_COUNT];

/* Returns how many stores, over all users, are in the condition. */
uint32_t count_stores_in(const struct store_sums *sums, const struct store_condition *condition);

/* Returns a phrase such as "2 stores are damaged". */
struct detail_line describe_stores_in(const struct store_sums *sums, const struct store_condition *condition);

bool is_store_row_open(const struct store_status *row);

/* Returns the first that applies of "unreadable", the most serious condition, "open" and "closed". */
const char *describe_store_state(const struct store_status *row);

/* Formats a count that comes from the store's file, or returns "-" if the file is unreadable. */
struct formatted describe_store_count(const struct store_status *row, uint64_t count);

/* Formats the age of the oldest unsaved commit in milliseconds, rounded up, or returns "-" if there is none.
 */
struct formatted describe_unsaved_ms(const struct store_status *row);

/* Returns the line to print under a store's row, with all of its conditions and its error. */
struct detail_line describe_store(const struct store_status *row);
