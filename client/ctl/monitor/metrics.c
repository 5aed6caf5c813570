/* `jostlectl metrics`: prints the daemon's status in the Prometheus text format. Dashboards and
 * config/prometheus/alerts.yml rely on the metric and label names. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "client/ctl/commands.h"
#include "client/ctl/monitor/describe.h"
#include "shm/base/clock.h"
#include "shm/validate/settings.h"

static double seconds(uint64_t span_ns) { return (double)span_ns / NS_PER_S; }

static void begin_family(const char *name, const char *type, const char *help) {
    printf("# HELP jostle_%s %s\n# TYPE jostle_%s %s\n", name, help, name, type);
}

/* A label's value must be valid UTF-8, and the format can escape only quotes, backslashes and newlines. So
 * the text is first escaped as for a terminal, and the result is then quoted. */
static void print_quoted(const char *text) {
    const struct escaped escaped = escape_text(text, true);
    putchar('"');
    for (const char *at = escaped.text; *at; at++) {
        if (*at == '"' || *at == '\\') putchar('\\');
        putchar(*at);
    }
    putchar('"');
}

static void print_label(const char *name, const char *value) {
    printf(",%s=", name);
    print_quoted(value);
}

static void print_value(double value) {
    if (isnan(value))
        puts(" NaN");
    else
        printf(" %.15g\n", value);
}

/* ---- The daemon */

static void print_unlabelled(const char *name, const char *type, const char *help, double value) {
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
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++)
        print_resource(name, array_info(array)->name, summary->arrays[array], limit);
    print_resource(name, "stores", summary->stores.stores, limit);
}

static void print_daemon(const struct daemon_summary *summary) {
    begin_family("daemon_info", "gauge", "The daemon's versions and build. Always 1.");
    printf("jostle_daemon_info{protocol=\"%u\",simulation=\"%u\"", summary->protocol_version,
           summary->simulation_version);
    print_label("release", summary->release);
    print_label("isa", summary->isa);
    print_label("event_loop", summary->event_loop);
    puts("} 1");
    print_unlabelled("uptime_seconds", "gauge", "Time since the daemon started.",
                     seconds(summary->uptime_ns));
    print_unlabelled("workers", "gauge", "Threads that solve frames.", summary->worker_count);
    print_unlabelled("refused_connections_total", "counter", "Connections that the daemon refused.",
                     (double)summary->refused_count);
    print_capacity("capacity_used", "What the open worlds have reserved, and the count of stores.", summary,
                   false);
    print_capacity("capacity_limit", "The limit on each resource.", summary, true);
    print_unlabelled("levels", "gauge", "Levels that the daemon holds.", summary->level_count);
    print_unlabelled("level_used_bytes", "gauge", "Memory used by levels.", (double)summary->level_bytes);
    print_unlabelled("level_limit_bytes", "gauge", "The limit on memory for levels.",
                     (double)summary->level_bytes_limit);
}

/* ---- Each world */

/* The id label distinguishes worlds that have the same name, or no name. */
static void begin_sample(const char *name, const struct world_status *row) {
    printf("jostle_%s{world=\"%" PRIu64 "\"", name, row->id);
    print_label("name", row->name);
}

/* `label` names one further label, or is NULL. */
static void print_sample(const char *name, const struct world_status *row, const char *label,
                         const char *label_value, double value) {
    begin_sample(name, row);
    if (label) print_label(label, label_value);
    putchar('}');
    print_value(value);
}

static void print_world_info(const struct daemon_status *status) {
    begin_family("world_info", "gauge", "A world's owner and solver settings. Always 1.");
    for (const struct world_status *row = status->worlds; row < status->worlds + status->world_count; row++) {
        begin_sample("world_info", row);
        printf(",uid=\"%u\",solver=\"%s\",substeps=\"%s\"} 1\n", row->uid, describe_solver(row),
               substeps_format(row->substeps).text);
    }
}

struct metric {
    const char *name, *type, *help;
    double value;
};

/* Returns a metric with a NULL name after the last one. */
static struct metric world_metric(const struct world_status *row, size_t index) {
    const struct world_totals *totals = &row->totals;
    const struct metric metrics[] = {
        {"world_agents", "gauge", "Agents in the last frame.", row->agent_count},
        {"world_max_agents", "gauge", "Agents reserved for the world.", row->max_agents},
        {"world_members", "gauge", "Connections that have the world open.", row->member_count},
        {"world_awaited_members", "gauge", "Members that a submitted frame is waiting for.",
         row->awaited_count},
        {"world_partial_frames_total", "counter", "Frames that ran without a late member.",
         (double)totals->partial_count},
        {"world_refused_frames_total", "counter", "Frames in which a member's whole input was invalid.",
         (double)totals->refused_count},
        {"world_rejected_agents_total", "counter", "Agents rejected as invalid, summed over all frames.",
         (double)totals->rejected_count},
        {"world_member_wait_seconds_total", "counter",
         "Time from a frame's first submit until it could start.", seconds(totals->member_wait_ns)},
        {"world_worker_wait_seconds_total", "counter", "Time that ready frames waited for a worker.",
         seconds(totals->worker_wait_ns)},
        {0},
    };
    return metrics[index];
}

static void print_world_metrics(const struct daemon_status *status) {
    for (size_t i = 0; world_metric(status->worlds, i).name; i++) {
        const struct metric family = world_metric(status->worlds, i);
        begin_family(family.name, family.type, family.help);
        for (const struct world_status *row = status->worlds; row < status->worlds + status->world_count;
             row++)
            print_sample(family.name, row, NULL, NULL, world_metric(row, i).value);
    }
}

static void print_frame_times(const struct daemon_status *status) {
    begin_family("world_frame_seconds", "summary",
                 "A frame's time in the daemon. Quantiles cover the last 512 frames.");
    for (const struct world_status *row = status->worlds; row < status->worlds + status->world_count; row++) {
        print_sample("world_frame_seconds", row, "quantile", "0.5",
                     row->frame_count ? seconds(row->p50_ns) : NAN);
        print_sample("world_frame_seconds", row, "quantile", "0.99",
                     row->frame_count ? seconds(row->p99_ns) : NAN);
        print_sample("world_frame_seconds_sum", row, NULL, NULL, seconds(row->totals.solve_ns));
        print_sample("world_frame_seconds_count", row, NULL, NULL, (double)row->frame_count);
    }
}

static void print_pass_times(const struct daemon_status *status) {
    begin_family("world_pass_seconds_total", "counter", "Time spent in each pass of the solver.");
    for (const struct world_status *row = status->worlds; row < status->worlds + status->world_count; row++)
        for (int pass = 0; pass < PHASE_COUNT; pass++)
            print_sample("world_pass_seconds_total", row, "pass", timed_pass_names[pass],
                         seconds(row->totals.pass_ns[pass]));
}

/* ---- The stores of all users together */

static void print_condition_counts(const struct store_sums *sums) {
    for (int i = 0; i < STORE_CONDITION_COUNT; i++) {
        char name[64], help[64];
        (void)snprintf(name, sizeof name, "stores_%s", store_conditions[i].name);
        (void)snprintf(help, sizeof help, "Stores that are %s.", store_conditions[i].name);
        print_unlabelled(name, "gauge", help, count_stores_in(sums, &store_conditions[i]));
    }
}

static void print_store_sums(const struct store_sums *sums) {
    print_unlabelled("stores_scanning", "gauge", "Whether a new daemon has yet to read some stores' files.",
                     sums->is_scanning);
    print_unlabelled("stores_open", "gauge", "Stores that are open.", sums->open_count);
    print_condition_counts(sums);
    print_unlabelled("stores_entities", "gauge", "Entities in all stores.", (double)sums->entity_count);
    print_unlabelled("stores_file_bytes", "gauge", "Size of all stores' files.", (double)sums->file_bytes);
    print_unlabelled("stores_memory_bytes", "gauge", "Memory used by all stores.",
                     (double)sums->memory_bytes);
    print_unlabelled("stores_unsaved_age_seconds", "gauge",
                     "Age of the oldest commit that is not on disk, or 0.", seconds(sums->unsaved_age_ns));
    print_unlabelled("stores_conflicts_total", "counter", "Region conflicts in all stores.",
                     (double)sums->conflict_count);
    /* A partial sum would rise as the scan went on, which an alert would mistake for a new crash. */
    if (!sums->is_scanning)
        print_unlabelled("stores_recoveries", "gauge", "Recoveries from a crash, summed over all stores.",
                         (double)sums->recovery_count);
}

/* ---- Each store */

static void begin_store_sample(const char *name, const struct store_status *row) {
    printf("jostle_%s{name=", name);
    print_quoted(row->name);
}

static void print_store_info(const struct daemon_status *status) {
    begin_family("store_info", "gauge", "A store's owner, and why it refuses commits. Always 1.");
    for (const struct store_status *row = status->stores; row < status->stores + status->store_count; row++) {
        char owner[12] = "";
        if (row->owner != UINT32_MAX) (void)snprintf(owner, sizeof owner, "%u", row->owner);
        begin_store_sample("store_info", row);
        print_label("uid", owner);
        print_label("problem", row->error);
        puts("} 1");
    }
}

static void print_store_conditions(const struct daemon_status *status) {
    for (int i = 0; i < STORE_CONDITION_COUNT; i++) {
        char name[64], help[160];
        (void)snprintf(name, sizeof name, "store_%s", store_conditions[i].name);
        (void)snprintf(help, sizeof help, "%s 1 if so, else 0.", store_conditions[i].meaning);
        begin_family(name, "gauge", help);
        for (const struct store_status *row = status->stores; row < status->stores + status->store_count;
             row++) {
            begin_store_sample(name, row);
            printf("} %d\n", (row->flags & store_conditions[i].flag) != 0);
        }
    }
}

static double if_readable(const struct store_status *row, uint64_t value) {
    return row->is_unreadable ? NAN : (double)value;
}

/* Returns a metric with a NULL name after the last one. An unknown value is NaN. Commits and recoveries are
 * gauges because a restore can lower them, which Prometheus would mistake for a counter reset. */
static struct metric store_metric(const struct store_status *row, size_t index) {
    const struct metric metrics[] = {
        {"store_unreadable", "gauge", "The store cannot be opened. 1 if so, else 0.", row->is_unreadable},
        {"store_entities", "gauge", "Entities in the store.", if_readable(row, row->entity_count)},
        {"store_file_bytes", "gauge", "Size of the store's files.", (double)row->file_bytes},
        {"store_memory_bytes", "gauge", "Memory used by the store.", (double)row->memory_bytes},
        {"store_handles", "gauge", "Connections that have the store open.", row->handle_count},
        {"store_regions", "gauge", "Regions that are open.", row->region_count},
        {"store_commit", "gauge", "Number of the last commit.", if_readable(row, row->commit)},
        {"store_saved_commit", "gauge", "Number of the last commit on disk.",
         if_readable(row, row->saved_commit)},
        {"store_unsaved_age_seconds", "gauge", "Age of the oldest commit that is not on disk, or 0.",
         seconds(row->unsaved_age_ns)},
        {"store_conflicts_total", "counter",
         "Times that another client held or had changed a region that was opened or committed.",
         (double)row->conflict_count},
        {"store_recoveries", "gauge", "Recoveries from a crash, in the life of the store's files.",
         if_readable(row, row->recovery_count)},
        {0},
    };
    return metrics[index];
}

static void print_store_metrics(const struct daemon_status *status) {
    for (size_t i = 0; store_metric(status->stores, i).name; i++) {
        const struct metric family = store_metric(status->stores, i);
        begin_family(family.name, family.type, family.help);
        for (const struct store_status *row = status->stores; row < status->stores + status->store_count;
             row++) {
            const double value = store_metric(row, i).value;
            if (isnan(value)) continue;
            begin_store_sample(family.name, row);
            putchar('}');
            print_value(value);
        }
    }
}

/* ---- The command */

static enum exit_code run_metrics(const struct arguments *arguments, struct error *error) {
    struct daemon_status status;
    const jostle_status result = daemon_status_fetch(arguments_text(arguments, "--socket"), &status);
    print_unlabelled("up", "gauge", "Whether the daemon answered.", result == JOSTLE_OK);
    if (result != JOSTLE_OK) return check_status(result, error);
    print_daemon(&status.summary);
    print_store_sums(&status.summary.stores);
    const struct hidden_counts hidden = count_hidden(&status);
    print_unlabelled("hidden_worlds", "gauge", "Worlds that this user may not see.", hidden.world_count);
    print_unlabelled("hidden_stores", "gauge", "Stores that this user may not see.", hidden.store_count);
    if (status.world_count > 0) {
        print_world_info(&status);
        print_world_metrics(&status);
        print_frame_times(&status);
        print_pass_times(&status);
    }
    if (status.store_count > 0) {
        print_store_info(&status);
        print_store_conditions(&status);
        print_store_metrics(&status);
    }
    daemon_status_free(&status);
    return CODE_DONE;
}

const struct command metrics_command = {
    .name = "metrics",
    .summary = "Print the daemon's metrics in Prometheus text format",
    .flags = {SOCKET_FLAG},
    .run = run_metrics,
};
