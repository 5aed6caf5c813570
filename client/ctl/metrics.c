/* jostlectl metrics */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "client/ctl/commands.h"
#include "client/ctl/watch.h"
#include "shm/clock.h"
#include "shm/settings.h"

static double seconds(uint64_t span_ns) { return (double)span_ns / NS_PER_S; }

static void begin_family(const char *name, const char *type, const char *help) {
    printf("# HELP jostle_%s %s\n# TYPE jostle_%s %s\n", name, help, name, type);
}

/* Prometheus allows only UTF-8, and no escapes but of quotes, backslashes and newlines. */
static void print_label(const char *name, const char *value) {
    printf(",%s=\"", name);
    const struct escaped escaped = escape_text(value, true);
    for (const char *at = escaped.text; *at; at++) {
        if (*at == '"' || *at == '\\') putchar('\\');
        putchar(*at);
    }
    putchar('"');
}

static void print_value(double value) {
    if (isnan(value))
        puts(" NaN");
    else
        printf(" %.15g\n", value);
}

/* ---- The daemon */

static void print_single(const char *name, const char *type, const char *help, double value) {
    begin_family(name, type, help);
    printf("jostle_%s", name);
    print_value(value);
}

static void print_resource(const char *name, const char *resource, struct usage usage, bool limit) {
    printf("jostle_%s{resource=\"%s\"} %u\n", name, resource, limit ? usage.limit : usage.used);
}

static void print_capacity(const char *name, const char *help, const struct daemon_summary *summary,
                           bool limit) {
    begin_family(name, "gauge", help);
    print_resource(name, "agents", summary->agents, limit);
    print_resource(name, "worlds", summary->worlds, limit);
    print_resource(name, "clients", summary->clients, limit);
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++)
        print_resource(name, extra_rule(extra).name, summary->extras[extra], limit);
}

static void print_daemon(const struct daemon_summary *summary) {
    begin_family("daemon_info", "gauge", "What the daemon is. Always 1.");
    printf("jostle_daemon_info{protocol=\"%u\",simulation=\"%u\"", summary->protocol_version,
           summary->simulation_version);
    print_label("release", summary->release);
    print_label("isa", summary->isa);
    print_label("event_loop", summary->event_loop);
    puts("} 1");
    print_single("uptime_seconds", "gauge", "Time since the daemon started.", seconds(summary->uptime_ns));
    print_single("workers", "gauge", "Threads that solve frames.", summary->worker_count);
    print_single("refused_connections_total", "counter", "Connections that ended in a refusal.",
                 (double)summary->refused_count);
    print_capacity("capacity_used", "What the open worlds have reserved.", summary, false);
    print_capacity("capacity_limit", "The most that they may reserve.", summary, true);
    print_single("levels", "gauge", "Levels that the daemon holds.", summary->level_count);
    print_single("level_used_bytes", "gauge", "Memory of those levels.", (double)summary->level_bytes);
    print_single("level_limit_bytes", "gauge", "The most memory that levels may take.",
                 (double)summary->level_bytes_limit);
}

/* ---- Its worlds */

/* The id keeps apart worlds that have one name, or none. */
static void begin_sample(const char *name, const struct world_row *row) {
    printf("jostle_%s{world=\"%" PRIu64 "\"", name, row->id);
    print_label("name", row->name);
}

/* The label may be NULL. */
static void print_sample(const char *name, const struct world_row *row, const char *label,
                         const char *label_value, double value) {
    begin_sample(name, row);
    if (label) print_label(label, label_value);
    putchar('}');
    print_value(value);
}

static void print_world_info(const struct daemon_status *status) {
    begin_family("world_info", "gauge", "Whose a world is, and how it is solved. Always 1.");
    for (const struct world_row *row = status->rows; row < status->rows + status->row_count; row++) {
        begin_sample("world_info", row);
        printf(",uid=\"%u\",solver=\"%s\",substeps=\"%s\"} 1\n", row->uid, watch_solver_name(row),
               substeps_format(row->substeps).text);
    }
}

struct figure {
    const char *name, *type, *help;
    double value;
};

/* Its name is NULL past the last. */
static struct figure world_figure(const struct world_row *row, size_t index) {
    const struct world_totals *totals = &row->totals;
    const struct figure figures[] = {
        {"world_agents", "gauge", "Agents in the last frame.", row->agent_count},
        {"world_max_agents", "gauge", "Agents reserved for the world.", row->max_agents},
        {"world_members", "gauge", "Connections that hold the world.", row->member_count},
        {"world_awaited_members", "gauge", "Members that a submitted frame is waiting for.",
         row->awaited_count},
        {"world_partial_frames_total", "counter", "Frames that ran without a late member.",
         (double)totals->partial_count},
        {"world_refused_frames_total", "counter", "Frames that were refused to a member.",
         (double)totals->refused_count},
        {"world_rejected_agents_total", "counter", "Agents left out, summed over all frames.",
         (double)totals->rejected_count},
        {"world_member_wait_seconds_total", "counter",
         "Time from a frame's first submit until it could start.", seconds(totals->member_wait_ns)},
        {"world_worker_wait_seconds_total", "counter", "Time from then until a worker took the frame up.",
         seconds(totals->worker_wait_ns)},
        {0},
    };
    return figures[index];
}

static void print_world_figures(const struct daemon_status *status) {
    for (size_t i = 0; world_figure(status->rows, i).name; i++) {
        const struct figure family = world_figure(status->rows, i);
        begin_family(family.name, family.type, family.help);
        for (const struct world_row *row = status->rows; row < status->rows + status->row_count; row++)
            print_sample(family.name, row, NULL, NULL, world_figure(row, i).value);
    }
}

static void print_frame_times(const struct daemon_status *status) {
    begin_family("world_frame_seconds", "summary",
                 "A frame's time in the daemon. Quantiles are of the last 512.");
    for (const struct world_row *row = status->rows; row < status->rows + status->row_count; row++) {
        print_sample("world_frame_seconds", row, "quantile", "0.5",
                     row->frame_count ? seconds(row->p50_ns) : NAN);
        print_sample("world_frame_seconds", row, "quantile", "0.99",
                     row->frame_count ? seconds(row->p99_ns) : NAN);
        print_sample("world_frame_seconds_sum", row, NULL, NULL, seconds(row->totals.solve_ns));
        print_sample("world_frame_seconds_count", row, NULL, NULL, (double)row->frame_count);
    }
}

static void print_pass_times(const struct daemon_status *status) {
    begin_family("world_pass_seconds_total", "counter", "Where the frames' time went.");
    for (const struct world_row *row = status->rows; row < status->rows + status->row_count; row++)
        for (int pass = 0; pass < TIMED_PASS_COUNT; pass++)
            print_sample("world_pass_seconds_total", row, "pass", timed_pass_names[pass],
                         seconds(row->totals.pass_ns[pass]));
}

static enum exit_code run_metrics(const struct arguments *arguments, struct problem *problem) {
    struct daemon_status status;
    const enum exit_code code = watch_fetch(arguments, &status, problem);
    print_single("up", "gauge", "Whether the daemon answered.", code == CODE_DONE);
    if (code != CODE_DONE) return code;
    print_daemon(&status.summary);
    if (status.row_count > 0) {
        print_world_info(&status);
        print_world_figures(&status);
        print_frame_times(&status);
        print_pass_times(&status);
    }
    daemon_status_free(&status);
    return CODE_DONE;
}

const struct command metrics_command = {
    .name = "metrics",
    .summary = "Print the daemon's figures in Prometheus text format",
    .flags = {SOCKET_FLAG},
    .run = run_metrics,
};
