/* The wording that `jostlectl status`, `top` and `metrics` share. */
#include "client/ctl/monitor/describe.h"

#include <stdio.h>
#include <string.h>

#include "client/ctl/term/screen.h"
#include "jostle/store_records.h"
#include "shm/base/text.h"
#include "shm/validate/settings.h"

static uint32_t saturating_subtract(uint32_t a, uint32_t b) { return a > b ? a - b : 0; }

struct hidden_counts count_hidden(const struct daemon_status *status) {
    const struct daemon_summary *summary = &status->summary;
    /* The totals are a moment newer than the rows, so they can differ even for a user who sees everything. */
    if (summary->has_every_row) return (struct hidden_counts){0};
    return (struct hidden_counts){saturating_subtract(summary->worlds.used, status->world_count),
                                  saturating_subtract(summary->stores.stores.used, status->store_count)};
}

struct detail_line describe_hidden(const struct daemon_status *status) {
    const struct hidden_counts hidden = count_hidden(status);
    struct detail_line line = {""};
    if (hidden.world_count || hidden.store_count)
        APPEND(&line, "Not shown: %s and %s of other users. Run as root to see them.",
               format_count(hidden.world_count, "world").text,
               format_count(hidden.store_count, "store").text);
    return line;
}

/* ---- Worlds */

const char *const timed_pass_names[PHASE_COUNT] = {"register", "gather", "substep", "writeback", "query"};

const char *describe_solver(const struct world_status *row) {
    return row->solver == JOSTLE_SOLVER_AVBD ? "avbd" : "pbd";
}

uint32_t last_frame_substeps(const struct world_status *row) {
    return substeps_for_frame(row->substeps, row->dt > 0 ? row->dt : 1.0f / 60);
}

struct escaped describe_world_name(const struct world_status *row) {
    if (!row->name[0]) return (struct escaped){"-"};
    if (strcmp(row->name, "-") == 0) return (struct escaped){"\\x2d"}; /* or it would look private */
    return escape_for_terminal(row->name);
}

struct world_details describe_world(const struct world_status *row) {
    struct world_details details = {0};
    if (row->awaited_count) {
        struct detail_line *line = &details.lines[details.count++];
        APPEND(line, "waiting for %s", format_count(row->awaited_count, "member").text);
        if (row->awaited_pid)
            APPEND(line, "%s pid %u", row->awaited_count > 1 ? ", among them" : ":", row->awaited_pid);
    }
    if (row->last_fault[0]) {
        struct detail_line *line = &details.lines[details.count++];
        APPEND(line, "last fault: %s", escape_for_terminal(row->last_fault).text);
    }
    return details;
}

/* ---- Stores */

_Static_assert(sizeof((struct store_status *)0)->error <= ESCAPE_MAX_BYTES,
               "a store's error would be truncated");

const struct store_condition store_conditions[STORE_CONDITION_COUNT] = {
    {JOSTLE_STORE_DAMAGED, offsetof(struct store_sums, damaged_count), "damaged",
     "Part of the store's file cannot be read.",
     "Run `jostlectl store check NAME`, and if that fails, `jostlectl store restore NAME FILE`."},
    {JOSTLE_STORE_INCOMPLETE, offsetof(struct store_sums, incomplete_count), "incomplete",
     "The store is missing commits that were synced.",
     "Run `jostlectl store restore NAME FILE`, or `jostlectl store accept-loss NAME`."},
    {JOSTLE_STORE_UNWRITABLE, offsetof(struct store_sums, unwritable_count), "unwritable",
     "The store refuses commits.",
     "The store's row gives the reason. After a full disk, saving resumes once there is free space."},
    {JOSTLE_STORE_RECOVERED, offsetof(struct store_sums, recovered_count), "recovered",
     "The store was not closed cleanly, and may have lost commits that were not synced.",
     "A game's next commit clears this."},
};

uint32_t count_stores_in(const struct store_sums *sums, const struct store_condition *condition) {
    uint32_t count;
    memcpy(&count, (const char *)sums + condition->count_offset, sizeof count);
    return count;
}

struct detail_line describe_stores_in(const struct store_sums *sums,
                                      const struct store_condition *condition) {
    const uint32_t count = count_stores_in(sums, condition);
    struct detail_line line = {""};
    APPEND(&line, "%s %s %s", format_count(count, "store").text, count == 1 ? "is" : "are", condition->name);
    return line;
}

/* A store stays open without handles while it has commits that cannot be saved. */
bool is_store_row_open(const struct store_status *row) {
    return row->handle_count > 0 || row->unsaved_age_ns > 0;
}

const char *describe_store_state(const struct store_status *row) {
    if (row->is_unreadable) return "unreadable";
    for (int i = 0; i < STORE_CONDITION_COUNT; i++)
        if (row->flags & store_conditions[i].flag) return store_conditions[i].name;
    return is_store_row_open(row) ? "open" : "closed";
}

struct formatted describe_store_count(const struct store_status *row, uint64_t count) {
    if (row->is_unreadable) return (struct formatted){"-"};
    return format_number(count);
}

struct formatted describe_unsaved_ms(const struct store_status *row) {
    if (row->unsaved_age_ns == 0) return (struct formatted){"-"};
    return format_number((row->unsaved_age_ns - 1) / NS_PER_MS + 1);
}

struct detail_line describe_store(const struct store_status *row) {
    struct detail_line line = {""};
    /* A single condition is already shown as the store's state. */
    if (!row->error[0] && __builtin_popcount(row->flags) <= 1) return line;
    for (int i = 0; i < STORE_CONDITION_COUNT; i++)
        if (row->flags & store_conditions[i].flag)
            APPEND(&line, "%s%s", line.text[0] ? ", " : "", store_conditions[i].name);
    if (row->error[0]) APPEND(&line, "%s%s", line.text[0] ? ": " : "", escape_for_terminal(row->error).text);
    return line;
}
