/* jostlectl status */
#include <inttypes.h>
#include <stdio.h>

#include "client/ctl/cli/timing.h"
#include "client/ctl/commands.h"
#include "client/ctl/monitor/status_json.h"
#include "client/ctl/monitor/watch.h"
#include "client/ctl/monitor/watch_stores.h"
#include "client/ctl/term/screen.h"
#include "jostle/records.h"

static void print_usage(const char *label, struct usage usage, const char *state) {
    printf("  %-12s%s of %s %s\n", label, words_grouped(usage.used).text, words_grouped(usage.limit).text,
           state);
}

static void print_extras(const struct daemon_summary *summary) {
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++)
        print_usage(extra_rule(extra).name, summary->extras[extra], "reserved");
    printf("  %-12s%s, in %.1f of %s MiB\n", "levels", words_grouped(summary->level_count).text,
           (double)summary->level_bytes / (1 << 20), words_grouped(summary->level_bytes_limit >> 20).text);
}

static void print_store_sums(const struct store_sums *sums) {
    printf("  %-12s%s of %s, %s open%s\n", "stores", words_grouped(sums->stores.used).text,
           words_grouped(sums->stores.limit).text, words_grouped(sums->open_count).text,
           sums->is_scanning ? "; the daemon is still reading their files, so some may be missing" : "");
    if (sums->stores.used == 0) return;
    printf("  %-12s%s, in %s of files and %s of memory\n", "entities", words_grouped(sums->entity_count).text,
           words_bytes(sums->file_bytes).text, words_bytes(sums->memory_bytes).text);
    printf("  %-12s%s\n", "conflicts", words_grouped(sums->conflict_count).text);
    if (sums->unsaved_age_ns > 0)
        printf("  %-12sthe oldest commit that is not on disk is %.3f s old\n", "unsaved",
               (double)sums->unsaved_age_ns / NS_PER_S);
}

static void print_summary(const struct daemon_summary *summary, const char *socket) {
    printf("jostled %s at %s\n", summary->release, escape_text(socket, screen_has_unicode()).text);
    printf("  %-12s%u, up for %s\n", "process", summary->pid,
           words_duration(summary->uptime_ns / NS_PER_S).text);
    printf("  %-12sprotocol %u, simulation %u\n", "versions", summary->protocol_version,
           summary->simulation_version);
    printf("  %-12s%u, %s cores %s\n", "workers", summary->worker_count,
           summary->pinned ? "pinned to" : "unpinned on", summary->cores);
    printf("  %-12s%s\n", "kernels", summary->isa);
    printf("  %-12s%s\n", "event loop", summary->event_loop);
    print_usage("agents", summary->agents, "reserved");
    print_extras(summary);
    print_usage("worlds", summary->worlds, "open");
    print_usage("clients", summary->clients, "connected");
    printf("  %-12s%s\n", "refused", words_counted(summary->refused_count, "connection").text);
    print_store_sums(&summary->stores);
}

static void print_world(const struct world_row *row) {
    char pid[12] = "-";
    if (row->pid != 0) (void)snprintf(pid, sizeof pid, "%u", row->pid);
    char substeps[16];
    (void)snprintf(substeps, sizeof substeps, "%s%u", row->substeps == JOSTLE_SUBSTEPS_AUTO ? "auto " : "",
                   watch_substeps(row));
    printf("%5" PRIu64 " %7s %5u %7u %10s %10s %8s %8s %6u %11s %8.2f  %s\n", row->id, pid, row->uid,
           row->member_count, words_grouped(row->agent_count).text, words_grouped(row->max_agents).text,
           words_grouped(row->rejected_count).text, substeps, row->level_count,
           words_grouped(row->frame_count).text, (double)row->solve_ns / NS_PER_MS, watch_name(row).text);
    const struct notes notes = watch_notes(row);
    for (int i = 0; i < notes.count; i++) printf("      %s\n", notes.lines[i]);
}

static void print_worlds(const struct world_row *rows, uint32_t count) {
    if (count == 0) return;
    printf("\n%5s %7s %5s %7s %10s %10s %8s %8s %6s %11s %8s  %s\n", "WORLD", "PID", "UID", "MEMBERS",
           "AGENTS", "MAX", "REJECTED", "SUBSTEPS", "LEVELS", "FRAMES", "LAST MS", "NAME");
    for (uint32_t i = 0; i < count; i++) print_world(&rows[i]);
}

/* The name comes last, where its width on the screen cannot upset the columns. */
#define STORE_FORMAT "%-10s %5s %7s %11s %11s %10s %10s %10s %9s  %s\n"

static void print_store(const struct store_row *row) {
    char owner[12] = "-";
    if (row->owner != UINT32_MAX) (void)snprintf(owner, sizeof owner, "%u", row->owner);
    printf(STORE_FORMAT, watch_store_state(row), owner, words_grouped(row->handle_count).text,
           watch_store_figure(row, row->entity_count).text, watch_store_figure(row, row->commit).text,
           words_bytes(row->file_bytes).text, words_bytes(row->memory_bytes).text,
           watch_store_unsaved_ms(row).text, words_grouped(row->conflict_count).text,
           escape_text(row->name, screen_has_unicode()).text);
    const struct store_text note = watch_store_note(row);
    if (note.text[0]) printf("      %s\n", note.text);
}

static void print_stores(const struct store_row *rows, uint32_t count) {
    if (count == 0) return;
    printf("\n" STORE_FORMAT, "STATE", "UID", "HANDLES", "ENTITIES", "COMMIT", "FILES", "MEMORY",
           "UNSAVED MS", "CONFLICTS", "STORE");
    for (uint32_t i = 0; i < count; i++) print_store(&rows[i]);
}

/* These come from the totals, so that a user who may not see the store is warned too. */
static void print_warnings(const struct store_sums *sums) {
    for (int i = 0; i < STORE_CONDITION_COUNT; i++) {
        const struct store_condition *condition = &store_conditions[i];
        if (watch_stores_in(sums, condition) > 0)
            printf("\nWarning: %s. %s\n  %s\n", watch_stores_warning(sums, condition).text,
                   condition->meaning, condition->advice);
    }
}

static void print_text(const struct daemon_status *status) {
    print_summary(&status->summary, status->socket.text);
    print_worlds(status->rows, status->row_count);
    print_stores(status->stores, status->store_count);
    const struct escaped hidden = watch_hidden_note(status);
    if (hidden.text[0]) printf("\n%s\n", hidden.text);
    print_warnings(&status->summary.stores);
}

static enum exit_code run_status(const struct arguments *arguments, struct error *error) {
    struct daemon_status status;
    const enum exit_code code = watch_fetch(arguments, &status, error);
    if (code != CODE_DONE) return code;
    if (arguments_text(arguments, "--json"))
        status_print_json(&status);
    else
        print_text(&status);
    daemon_status_free(&status);
    return CODE_DONE;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the daemon, its open worlds and its stores",
    .flags = {{"--json", NULL, "print every figure as one JSON object", false}, SOCKET_FLAG},
    .run = run_status,
};
