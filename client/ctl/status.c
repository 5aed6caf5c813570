/* jostlectl status */
#include <inttypes.h>
#include <stdio.h>

#include "client/ctl/commands.h"
#include "client/ctl/timing.h"
#include "client/ctl/words.h"
#include "client/status.h"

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
    printf("jostled %s at %s\n", summary->release, socket);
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
}

static void print_world(const struct world_row *row) {
    char pid[12] = "-";
    if (row->pid != 0) (void)snprintf(pid, sizeof pid, "%u", row->pid);
    printf("%5" PRIu64 " %7s %5u %10s %10s %8s %8u %6u %11s %8.2f\n", row->id, pid, row->uid,
           words_grouped(row->agent_count).text, words_grouped(row->max_agents).text,
           words_grouped(row->rejected_count).text, row->substeps, row->level_count,
           words_grouped(row->frame_count).text, (double)row->solve_ns / NS_PER_MS);
}

static void print_worlds(const struct world_row *rows, uint32_t count) {
    if (count == 0) return;
    printf("\n%5s %7s %5s %10s %10s %8s %8s %6s %11s %8s\n", "WORLD", "PID", "UID", "AGENTS", "MAX",
           "REJECTED", "SUBSTEPS", "LEVELS", "FRAMES", "LAST MS");
    for (uint32_t i = 0; i < count; i++) print_world(&rows[i]);
}

static enum exit_code run_status(const struct arguments *arguments, struct problem *problem) {
    struct daemon_status status;
    const jostle_status result = daemon_status_fetch(arguments_text(arguments, "--socket"), &status);
    if (result != JOSTLE_OK) {
        refuse(problem, "%s", jostle_last_error());
        return result == JOSTLE_E_UNAVAILABLE ? CODE_NO_DAEMON : CODE_FAILED;
    }
    print_summary(&status.summary, status.socket.text);
    print_worlds(status.rows, status.row_count);
    daemon_status_free(&status);
    return CODE_DONE;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the daemon and its open worlds",
    .flags = {SOCKET_FLAG},
    .run = run_status,
};
