#include "client/ctl/monitor/watch.h"

#include <stdio.h>

#include "client/ctl/term/screen.h"
#include "shm/validate/settings.h"

const char *const timed_pass_names[TIMED_PASS_COUNT] = {"register", "gather", "substep", "writeback",
                                                        "query"};

enum exit_code watch_refuse(jostle_status result, struct error *error) {
    error_set(error, "%s", jostle_last_error());
    return result == JOSTLE_E_UNAVAILABLE ? CODE_NO_DAEMON : CODE_FAILED;
}

enum exit_code watch_fetch(const struct arguments *arguments, struct daemon_status *status,
                           struct error *error) {
    const jostle_status result = daemon_status_fetch(arguments_text(arguments, "--socket"), status);
    return result == JOSTLE_OK ? CODE_DONE : watch_refuse(result, error);
}

static uint32_t excess(uint32_t total, uint32_t shown) { return total > shown ? total - shown : 0; }

struct hidden watch_hidden(const struct daemon_status *status) {
    const struct daemon_summary *summary = &status->summary;
    /* The totals are a moment newer than the rows, so they can differ even for a user who sees everything. */
    if (summary->has_every_row) return (struct hidden){0};
    return (struct hidden){excess(summary->worlds.used, status->row_count),
                           excess(summary->stores.stores.used, status->store_count)};
}

struct escaped watch_hidden_note(const struct daemon_status *status) {
    const struct hidden hidden = watch_hidden(status);
    struct escaped note = {""};
    if (hidden.world_count || hidden.store_count)
        (void)snprintf(
            note.text, sizeof note.text, "Not shown: %s and %s of other users. Run as root to see them.",
            words_counted(hidden.world_count, "world").text, words_counted(hidden.store_count, "store").text);
    return note;
}

const char *watch_solver_name(const struct world_row *row) {
    return row->solver == JOSTLE_SOLVER_AVBD ? "avbd" : "pbd";
}

uint32_t watch_substeps(const struct world_row *row) {
    return substeps_for_frame(row->substeps, row->dt > 0 ? row->dt : 1.0f / 60);
}

struct escaped watch_name(const struct world_row *row) {
    if (!row->name[0]) return (struct escaped){"-"};
    if (row->name[0] == '-' && !row->name[1]) return (struct escaped){"\\x2d"};
    return escape_text(row->name, screen_has_unicode());
}

struct notes watch_notes(const struct world_row *row) {
    struct notes notes = {0};
    char whom[32] = "";
    if (row->awaited_pid)
        (void)snprintf(whom, sizeof whom, "%s pid %u", row->awaited_count > 1 ? ", among them" : ":",
                       row->awaited_pid);
    if (row->awaited_count)
        (void)snprintf(notes.lines[notes.count++], sizeof *notes.lines, "waiting for %s%s",
                       words_counted(row->awaited_count, "member").text, whom);
    if (row->last_fault[0])
        (void)snprintf(notes.lines[notes.count++], sizeof *notes.lines, "last fault: %s",
                       escape_text(row->last_fault, screen_has_unicode()).text);
    return notes;
}
