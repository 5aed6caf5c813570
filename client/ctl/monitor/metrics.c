/* jostlectl metrics */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "client/ctl/commands.h"
#include "client/ctl/monitor/watch.h"
#include "client/ctl/monitor/watch_stores.h"
#include "shm/base/clock.h"
#include "shm/validate/settings.h"

static double seconds(uint64_t span_ns) { return (double)span_ns / NS_PER_S; }

static void begin_family(const char *name, const char *type, const char *help) {
    printf("# HELP jostle_%s %s\n# TYPE jostle_%s %s\n", name, help, name, type);
}

/* Prometheus allows only UTF-8, and no escapes but of quotes, backslashes and newlines. */
static void print_quoted(const char *escaped) {
    putchar('"');
    for (const char *at = escaped; *at; at++) {
        if (*at == '"' || *at == '\\') putchar('\\');
        putchar(*at);
    }
    putchar('"');
}

static void print_label(const char *name, const char *value) {
    printf(",%s=", name);
    print_quoted(escape_text(value, true).text);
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
    print_resource(name, "stores", summary->stores.stores, limit);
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
    print_capacity("capacity_used", "What the open worlds have reserved, and the count of stores.", summary,
                   false);
    print_capacity("capacity_limit", "The most that may be used.", summary, true);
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

/* ---- The stores of all users together */

static void print_condition_counts(const struct store_sums *sums) {
    for (int i = 0; i < STORE_CONDITION_COUNT; i++) {
        char name[64], help[64];
        (void)snprintf(name, sizeof name, "stores_%s", store_conditions[i].name);
        (void)snprintf(help, sizeof help, "Stores that are %s.", store_conditions[i].name);
        print_single(name, "gauge", help, watch_stores_in(sums, &store_conditions[i]));
    }
}

static void print_store_sums(const struct store_sums *sums) {
    print_single("stores_scanning", "gauge", "Whether a new daemon has yet to read some stores' files.",
                 sums->is_scanning);
    print_single("stores_open", "gauge", "Stores that are open.", sums->open_count);
    print_condition_counts(sums);
    print_single("stores_entities", "gauge", "Entities in all stores.", (double)sums->entity_count);
    print_single("stores_file_bytes", "gauge", "Size of all stores' files.", (double)sums->file_bytes);
    print_single("stores_memory_bytes", "gauge", "Memory of all stores.", (double)sums->memory_bytes);
    print_single("stores_unsaved_age_seconds", "gauge", "Age of the oldest commit that is not on disk, or 0.",
                 seconds(sums->unsaved_age_ns));
    print_single("stores_conflicts_total", "counter", "Conflicts of regions in all stores.",
                 (double)sums->conflict_count);
    /* A partial sum would rise as the scan went on, which an alert would take for a new crash. */
    if (!sums->is_scanning)
        print_single("stores_recoveries", "gauge", "Recoveries from a crash, summed over all stores.",
                     (double)sums->recovery_count);
}

/* ---- Each store */

static void begin_store_sample(const char *name, const struct store_row *row) {
    printf("jostle_%s{name=", name);
    print_quoted(escape_text(row->name, true).text);
}

static void print_store_info(const struct daemon_status *status) {
    begin_family("store_info", "gauge", "Whose a store is, and why it takes no commits. Always 1.");
    for (const struct store_row *row = status->stores; row < status->stores + status->store_count; row++) {
        char owner[12] = "";
        if (row->owner != UINT32_MAX) (void)snprintf(owner, sizeof owner, "%u", row->owner);
        begin_store_sample("store_info", row);
        printf(",uid=\"%s\",problem=", owner);
        print_quoted(watch_store_problem(row, true).text);
        puts("} 1");
    }
}

static void print_store_conditions(const struct daemon_status *status) {
    for (int i = 0; i < STORE_CONDITION_COUNT; i++) {
        char name[64], help[160];
        (void)snprintf(name, sizeof name, "store_%s", store_conditions[i].name);
        (void)snprintf(help, sizeof help, "%s 1 if so, else 0.", store_conditions[i].meaning);
        begin_family(name, "gauge", help);
        for (const struct store_row *row = status->stores; row < status->stores + status->store_count;
             row++) {
            begin_store_sample(name, row);
            printf("} %d\n", (row->flags & store_conditions[i].flag) != 0);
        }
    }
}

static double from_file(const struct store_row *row, uint64_t figure) {
    return row->is_unreadable ? NAN : (double)figure;
}

/* Its name is NULL past the last, and its value is NaN if unknown. Commits and recoveries are gauges because
 * a restore can lower them, which Prometheus would take for a counter that had restarted from zero. */
static struct figure store_figure(const struct store_row *row, size_t index) {
    const struct figure figures[] = {
        {"store_unreadable", "gauge", "The store cannot be opened. 1 if so, else 0.", row->is_unreadable},
        {"store_entities", "gauge", "Entities in the store.", from_file(row, row->entity_count)},
        {"store_file_bytes", "gauge", "Size of the store's files.", (double)row->file_bytes},
        {"store_memory_bytes", "gauge", "Memory of the store.", (double)row->memory_bytes},
        {"store_handles", "gauge", "Connections that hold the store.", row->handle_count},
        {"store_regions", "gauge", "Regions that are open.", row->region_count},
        {"store_commit", "gauge", "Number of the last commit.", from_file(row, row->commit)},
        {"store_saved_commit", "gauge", "Number of the last commit on disk.",
         from_file(row, row->saved_commit)},
        {"store_unsaved_age_seconds", "gauge", "Age of the oldest commit that is not on disk, or 0.",
         seconds(row->unsaved_age_ns)},
        {"store_conflicts_total", "counter", "Conflicts at the begin or end of a region.",
         (double)row->conflict_count},
        {"store_recoveries", "gauge", "Recoveries from a crash, in the life of the store's files.",
         from_file(row, row->recovery_count)},
        {0},
    };
    return figures[index];
}

static void print_store_figures(const struct daemon_status *status) {
    for (size_t i = 0; store_figure(status->stores, i).name; i++) {
        const struct figure family = store_figure(status->stores, i);
        begin_family(family.name, family.type, family.help);
        for (const struct store_row *row = status->stores; row < status->stores + status->store_count;
             row++) {
            const double value = store_figure(row, i).value;
            if (isnan(value)) continue;
            begin_store_sample(family.name, row);
            putchar('}');
            print_value(value);
        }
    }
}

/* ---- The command */

static void print_hidden(struct hidden hidden) {
    print_single("hidden_worlds", "gauge", "Worlds that this user may not see.", hidden.world_count);
    print_single("hidden_stores", "gauge", "Stores that this user may not see.", hidden.store_count);
}

static enum exit_code run_metrics(const struct arguments *arguments, struct error *error) {
    struct daemon_status status;
    const enum exit_code code = watch_fetch(arguments, &status, error);
    print_single("up", "gauge", "Whether the daemon answered.", code == CODE_DONE);
    if (code != CODE_DONE) return code;
    print_daemon(&status.summary);
    print_store_sums(&status.summary.stores);
    print_hidden(watch_hidden(&status));
    if (status.row_count > 0) {
        print_world_info(&status);
        print_world_figures(&status);
        print_frame_times(&status);
        print_pass_times(&status);
    }
    if (status.store_count > 0) {
        print_store_info(&status);
        print_store_conditions(&status);
        print_store_figures(&status);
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
