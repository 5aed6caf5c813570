/* jostlectl status */
#include <inttypes.h>
#include <stdio.h>

#include "client/ctl/commands.h"
#include "client/ctl/screen.h"
#include "client/ctl/status_json.h"
#include "client/ctl/timing.h"
#include "client/ctl/watch.h"
#include "jostle/records.h"

static void print_usage(const char *label, struct usage usage, const char *state) {
    printf("  %-12s%s of %s %s\n", label, words_grouped(usage.used).text, words_grouped(usage.limit).text,
           state);
}

static void print_extras(const struct daemon_summary *summary) {
    if (summary->level_bytes_limit == 0) return; /* an older daemon */
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++)
        print_usage(extra_rule(extra).name, summary->extras[extra], "reserved");
    printf("  %-12s%s, in %.1f of %s MiB\n", "levels", words_grouped(summary->level_count).text,
           (double)summary->level_bytes / (1 << 20), words_grouped(summary->level_bytes_limit >> 20).text);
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

static enum exit_code run_status(const struct arguments *arguments, struct problem *problem) {
    struct daemon_status status;
    const enum exit_code code = watch_fetch(arguments, &status, problem);
    if (code != CODE_DONE) return code;
    if (arguments_text(arguments, "--json")) {
        status_print_json(&status);
    } else {
        print_summary(&status.summary, status.socket.text);
        print_worlds(status.rows, status.row_count);
    }
    daemon_status_free(&status);
    return CODE_DONE;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the daemon and its open worlds",
    .flags = {{"--json", NULL, "print every figure as one JSON object", false}, SOCKET_FLAG},
    .run = run_status,
};
