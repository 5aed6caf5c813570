#include "client/ctl/monitor/status_json.h"

#include <stdio.h>

#include "client/ctl/cli/json.h"
#include "client/ctl/monitor/watch.h"
#include "client/ctl/monitor/watch_stores.h"
#include "jostle/records.h"

static void write_usage(struct json *json, const char *key, uint64_t used, uint64_t limit) {
    json_open(json, key, '{');
    json_number(json, "used", used);
    json_number(json, "limit", limit);
    json_close(json, '}');
}

static void write_capacity(struct json *json, const struct daemon_summary *summary) {
    json_open(json, "capacity", '{');
    write_usage(json, "agents", summary->agents.used, summary->agents.limit);
    write_usage(json, "worlds", summary->worlds.used, summary->worlds.limit);
    write_usage(json, "clients", summary->clients.used, summary->clients.limit);
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++)
        write_usage(json, extra_rule(extra).name, summary->extras[extra].used, summary->extras[extra].limit);
    write_usage(json, "level_bytes", summary->level_bytes, summary->level_bytes_limit);
    write_usage(json, "stores", summary->stores.stores.used, summary->stores.stores.limit);
    json_close(json, '}');
}

static void write_summary(struct json *json, const struct daemon_summary *summary) {
    json_text(json, "release", summary->release);
    json_number(json, "protocol_version", summary->protocol_version);
    json_number(json, "simulation_version", summary->simulation_version);
    json_number(json, "pid", summary->pid);
    json_number(json, "uptime_ns", summary->uptime_ns);
    json_number(json, "workers", summary->worker_count);
    json_text(json, "cores", summary->cores);
    json_bool(json, "pinned", summary->pinned);
    json_text(json, "isa", summary->isa);
    json_text(json, "event_loop", summary->event_loop);
    json_number(json, "levels", summary->level_count);
    json_number(json, "refused_connections", summary->refused_count);
    write_capacity(json, summary);
}

static void write_totals(struct json *json, const struct world_row *row) {
    const struct world_totals *totals = &row->totals;
    json_open(json, "totals", '{');
    json_number(json, "frames", row->frame_count);
    json_number(json, "partial_frames", totals->partial_count);
    json_number(json, "refused_frames", totals->refused_count);
    json_number(json, "rejected_agents", totals->rejected_count);
    json_number(json, "frame_ns", totals->solve_ns);
    json_number(json, "member_wait_ns", totals->member_wait_ns);
    json_number(json, "worker_wait_ns", totals->worker_wait_ns);
    json_open(json, "pass_ns", '{');
    for (int pass = 0; pass < TIMED_PASS_COUNT; pass++)
        json_number(json, timed_pass_names[pass], totals->pass_ns[pass]);
    json_close(json, '}');
    json_close(json, '}');
}

/* A JSON string cannot hold bytes that are not UTF-8. */
static void write_name(struct json *json, const char *name) {
    char hex[2 * WIRE_NAME_BYTES] = "";
    for (size_t i = 0; name[i]; i++) (void)snprintf(hex + 2 * i, 3, "%02x", (unsigned char)name[i]);
    json_text(json, "name", name);
    json_text(json, "name_hex", hex);
}

static void write_world(struct json *json, const struct world_row *row) {
    json_open(json, NULL, '{');
    json_number(json, "id", row->id);
    write_name(json, row->name);
    json_number_or_null(json, "pid", row->pid);
    json_number(json, "uid", row->uid);
    json_number(json, "members", row->member_count);
    json_number(json, "awaited_members", row->awaited_count);
    json_number_or_null(json, "awaited_pid", row->awaited_pid);
    json_number_or_null(json, "straggler_timeout_ms", row->straggler_timeout_ms);
    json_text(json, "solver", watch_solver_name(row));
    json_number(json, "substeps", watch_substeps(row));
    json_bool(json, "auto_substeps", row->substeps == JOSTLE_SUBSTEPS_AUTO);
    json_number(json, "levels", row->level_count);
    json_number(json, "max_agents", row->max_agents);
    json_number(json, "agents", row->agent_count);
    json_number(json, "rejected_agents", row->rejected_count);
    json_number(json, "tick", row->tick);
    json_number(json, "frame_last_ns", row->solve_ns);
    json_number(json, "frame_p50_ns", row->p50_ns);
    json_number(json, "frame_p99_ns", row->p99_ns);
    json_text(json, "last_fault", row->last_fault);
    write_totals(json, row);
    json_close(json, '}');
}

static void write_store_sums(struct json *json, const struct store_sums *sums) {
    json_open(json, "store_totals", '{');
    json_bool(json, "scanning", sums->is_scanning);
    json_number(json, "open", sums->open_count);
    for (int i = 0; i < STORE_CONDITION_COUNT; i++)
        json_number(json, store_conditions[i].name, watch_stores_in(sums, &store_conditions[i]));
    json_number(json, "entities", sums->entity_count);
    json_number(json, "file_bytes", sums->file_bytes);
    json_number(json, "memory_bytes", sums->memory_bytes);
    json_number(json, "unsaved_age_ns", sums->unsaved_age_ns);
    json_number(json, "conflicts", sums->conflict_count);
    json_number(json, "recoveries", sums->recovery_count);
    json_close(json, '}');
}

/* Zero is a value here, as for root's uid or an empty store, so it cannot stand for null. */
static void write_if_known(struct json *json, const char *key, bool is_known, uint64_t number) {
    if (is_known)
        json_number(json, key, number);
    else
        json_number_or_null(json, key, 0);
}

static void write_store(struct json *json, const struct store_row *row) {
    json_open(json, NULL, '{');
    write_name(json, row->name);
    write_if_known(json, "uid", row->owner != UINT32_MAX, row->owner);
    json_text(json, "state", watch_store_state(row));
    json_bool(json, "unreadable", row->is_unreadable);
    for (int i = 0; i < STORE_CONDITION_COUNT; i++)
        json_bool(json, store_conditions[i].name, row->flags & store_conditions[i].flag);
    json_text(json, "problem", row->error);
    json_number(json, "handles", row->handle_count);
    json_number(json, "regions", row->region_count);
    write_if_known(json, "entities", !row->is_unreadable, row->entity_count);
    write_if_known(json, "commit", !row->is_unreadable, row->commit);
    write_if_known(json, "saved_commit", !row->is_unreadable, row->saved_commit);
    json_number(json, "file_bytes", row->file_bytes);
    json_number(json, "memory_bytes", row->memory_bytes);
    json_number(json, "unsaved_age_ns", row->unsaved_age_ns);
    json_number(json, "conflicts", row->conflict_count);
    write_if_known(json, "recoveries", !row->is_unreadable, row->recovery_count);
    json_close(json, '}');
}

void status_print_json(const struct daemon_status *status) {
    struct json json = {0};
    json_open(&json, NULL, '{');
    json_text(&json, "socket", status->socket.text);
    write_summary(&json, &status->summary);
    write_store_sums(&json, &status->summary.stores);
    json_number(&json, "hidden_worlds", watch_hidden(status).world_count);
    json_number(&json, "hidden_stores", watch_hidden(status).store_count);
    json_open(&json, "worlds", '[');
    for (uint32_t i = 0; i < status->row_count; i++) write_world(&json, &status->rows[i]);
    json_close(&json, ']');
    json_open(&json, "stores", '[');
    for (uint32_t i = 0; i < status->store_count; i++) write_store(&json, &status->stores[i]);
    json_close(&json, ']');
    json_close(&json, '}');
}
