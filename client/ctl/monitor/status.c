/* `jostlectl status`: prints the daemon's summary, worlds and stores, as text or as JSON.
 * shm/protocol/status.h says what each figure counts. */
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/ctl/commands.h"
#include "client/ctl/monitor/describe.h"
#include "client/ctl/term/screen.h"
#include "jostle/store_records.h"

/* ---- Text */

static void print_usage(const char *label, struct usage usage, const char *state) {
    printf("  %-12s%s of %s %s\n", label, format_number(usage.used).text, format_number(usage.limit).text,
           state);
}

static void print_arrays_and_levels(const struct daemon_summary *summary) {
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++)
        print_usage(array_info(array)->name, summary->arrays[array], "reserved");
    printf("  %-12s%s, in %.1f of %s MiB\n", "levels", format_number(summary->level_count).text,
           (double)summary->level_bytes / (1 << 20), format_number(summary->level_bytes_limit >> 20).text);
}

static void print_store_sums(const struct store_sums *sums) {
    printf("  %-12s%s of %s, %s open%s\n", "stores", format_number(sums->stores.used).text,
           format_number(sums->stores.limit).text, format_number(sums->open_count).text,
           sums->is_scanning ? "; the daemon is still reading their files, so some may be missing" : "");
    if (sums->stores.used == 0) return;
    printf("  %-12s%s, in %s of files and %s of memory\n", "entities", format_number(sums->entity_count).text,
           format_bytes(sums->file_bytes).text, format_bytes(sums->memory_bytes).text);
    printf("  %-12s%s\n", "conflicts", format_number(sums->conflict_count).text);
    if (sums->unsaved_age_ns > 0)
        printf("  %-12sthe oldest commit that is not on disk is %.3f s old\n", "unsaved",
               (double)sums->unsaved_age_ns / NS_PER_S);
}

static void print_summary(const struct daemon_summary *summary, const char *socket) {
    printf("jostled %s at %s\n", summary->release, escape_for_terminal(socket).text);
    printf("  %-12s%u, up for %s\n", "process", summary->pid,
           format_duration(summary->uptime_ns / NS_PER_S).text);
    printf("  %-12sprotocol %u, simulation %u\n", "versions", summary->protocol_version,
           summary->simulation_version);
    printf("  %-12s%u, %s cores %s\n", "workers", summary->worker_count,
           summary->pinned ? "pinned to" : "unpinned on", summary->cores);
    printf("  %-12s%s\n", "kernels", summary->isa);
    printf("  %-12s%s\n", "event loop", summary->event_loop);
    print_usage("agents", summary->agents, "reserved");
    print_arrays_and_levels(summary);
    print_usage("worlds", summary->worlds, "open");
    print_usage("clients", summary->clients, "connected");
    printf("  %-12s%s\n", "refused", format_count(summary->refused_count, "connection").text);
    print_store_sums(&summary->stores);
}

static void print_world(const struct world_status *row) {
    char pid[12] = "-";
    if (row->pid != 0) (void)snprintf(pid, sizeof pid, "%u", row->pid);
    char substeps[16];
    (void)snprintf(substeps, sizeof substeps, "%s%u", row->substeps == JOSTLE_SUBSTEPS_AUTO ? "auto " : "",
                   last_frame_substeps(row));
    printf("%5" PRIu64 " %7s %5u %7u %10s %10s %8s %8s %6u %11s %8.2f  %s\n", row->id, pid, row->uid,
           row->member_count, format_number(row->agent_count).text, format_number(row->max_agents).text,
           format_number(row->rejected_count).text, substeps, row->level_count,
           format_number(row->frame_count).text, (double)row->solve_ns / NS_PER_MS,
           describe_world_name(row).text);
    const struct world_details details = describe_world(row);
    for (int i = 0; i < details.count; i++) printf("      %s\n", details.lines[i].text);
}

static void print_worlds(const struct world_status *rows, uint32_t count) {
    if (count == 0) return;
    printf("\n%5s %7s %5s %7s %10s %10s %8s %8s %6s %11s %8s  %s\n", "WORLD", "PID", "UID", "MEMBERS",
           "AGENTS", "MAX", "REJECTED", "SUBSTEPS", "LEVELS", "FRAMES", "LAST MS", "NAME");
    for (uint32_t i = 0; i < count; i++) print_world(&rows[i]);
}

/* The name comes last, so that its width on the screen cannot misalign the other columns. */
#define STORE_FORMAT "%-10s %5s %7s %11s %11s %10s %10s %10s %9s  %s\n"

static void print_store(const struct store_status *row) {
    char owner[12] = "-";
    if (row->owner != UINT32_MAX) (void)snprintf(owner, sizeof owner, "%u", row->owner);
    printf(STORE_FORMAT, describe_store_state(row), owner, format_number(row->handle_count).text,
           describe_store_count(row, row->entity_count).text, describe_store_count(row, row->commit).text,
           format_bytes(row->file_bytes).text, format_bytes(row->memory_bytes).text,
           describe_unsaved_ms(row).text, format_number(row->conflict_count).text,
           escape_for_terminal(row->name).text);
    const struct detail_line detail = describe_store(row);
    if (detail.text[0]) printf("      %s\n", detail.text);
}

static void print_stores(const struct store_status *rows, uint32_t count) {
    if (count == 0) return;
    printf("\n" STORE_FORMAT, "STATE", "UID", "HANDLES", "ENTITIES", "COMMIT", "FILES", "MEMORY",
           "UNSAVED MS", "CONFLICTS", "STORE");
    for (uint32_t i = 0; i < count; i++) print_store(&rows[i]);
}

/* Warnings are based on the totals, so that they also reach a user who is not allowed to see the store. */
static void print_warnings(const struct store_sums *sums) {
    for (int i = 0; i < STORE_CONDITION_COUNT; i++) {
        const struct store_condition *condition = &store_conditions[i];
        if (count_stores_in(sums, condition) > 0)
            printf("\nWarning: %s. %s\n  %s\n", describe_stores_in(sums, condition).text, condition->meaning,
                   condition->advice);
    }
}

static void print_text(const struct daemon_status *status) {
    print_summary(&status->summary, status->socket.text);
    print_worlds(status->worlds, status->world_count);
    print_stores(status->stores, status->store_count);
    const struct detail_line hidden = describe_hidden(status);
    if (hidden.text[0]) printf("\n%s\n", hidden.text);
    print_warnings(&status->summary.stores);
}

/* ---- JSON. Scripts rely on these keys, so none may be removed or renamed.
 *
 * A jansson constructor returns NULL if memory runs out, and so does `object` if any of its values is NULL.
 * The failure therefore reaches the root. */

struct key_value {
    const char *key;
    json_t *value;
};

/* Takes ownership of the values. The list ends with a NULL key. */
static json_t *object(const struct key_value *members) {
    json_t *result = json_object();
    int failures = 0;
    for (; members->key; members++)
        failures += json_object_set_new(result, members->key, members->value) != 0;
    if (failures == 0) return result;
    json_decref(result);
    return NULL;
}

/* Takes ownership of both, and returns the array or NULL. */
static json_t *append(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0) return array;
    json_decref(array);
    return NULL;
}

/* jansson's integers are signed, so a value of 2^63 or more wraps here. print_json undoes that. */
static json_t *number(uint64_t value) { return json_integer((json_int_t)value); }

static json_t *number_if(bool is_known, uint64_t value) { return is_known ? number(value) : json_null(); }

static json_t *string_or_null(const char *text) {
    return *text ? json_string(replace_invalid_utf8(text).text) : json_null();
}

/* A JSON string cannot hold invalid UTF-8, so each name is also given exactly, in hexadecimal. */
static json_t *hex_or_null(const char name[WIRE_NAME_BYTES]) {
    char hex[2 * WIRE_NAME_BYTES] = "";
    for (size_t i = 0; name[i]; i++) (void)snprintf(hex + 2 * i, 3, "%02x", (unsigned char)name[i]);
    return string_or_null(hex);
}

static json_t *usage_json(uint64_t used, uint64_t limit) {
    return object((const struct key_value[]){{"used", number(used)}, {"limit", number(limit)}, {0}});
}

static json_t *capacity_json(const struct daemon_summary *summary) {
    struct key_value members[3 + OPTIONAL_ARRAY_COUNT + 3] = {
        {"agents", usage_json(summary->agents.used, summary->agents.limit)},
        {"worlds", usage_json(summary->worlds.used, summary->worlds.limit)},
        {"clients", usage_json(summary->clients.used, summary->clients.limit)},
        [3 + OPTIONAL_ARRAY_COUNT] = {"level_bytes",
                                      usage_json(summary->level_bytes, summary->level_bytes_limit)},
        {"stores", usage_json(summary->stores.stores.used, summary->stores.stores.limit)},
    };
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++)
        members[3 + array] = (struct key_value){
            array_info(array)->name, usage_json(summary->arrays[array].used, summary->arrays[array].limit)};
    return object(members);
}

static json_t *world_totals_json(const struct world_status *row) {
    const struct world_totals *totals = &row->totals;
    struct key_value passes[PHASE_COUNT + 1] = {{0}};
    for (int pass = 0; pass < PHASE_COUNT; pass++)
        passes[pass] = (struct key_value){timed_pass_names[pass], number(totals->pass_ns[pass])};
    return object((const struct key_value[]){
        {"frames", number(row->frame_count)},
        {"partial_frames", number(totals->partial_count)},
        {"refused_frames", number(totals->refused_count)},
        {"rejected_agents", number(totals->rejected_count)},
        {"frame_ns", number(totals->solve_ns)},
        {"member_wait_ns", number(totals->member_wait_ns)},
        {"worker_wait_ns", number(totals->worker_wait_ns)},
        {"pass_ns", object(passes)},
        {0},
    });
}

static json_t *world_json(const struct world_status *row) {
    return object((const struct key_value[]){
        {"id", number(row->id)},
        {"name", string_or_null(row->name)},
        {"name_hex", hex_or_null(row->name)},
        {"pid", number_if(row->pid != 0, row->pid)},
        {"uid", number(row->uid)},
        {"members", number(row->member_count)},
        {"awaited_members", number(row->awaited_count)},
        {"awaited_pid", number_if(row->awaited_pid != 0, row->awaited_pid)},
        {"straggler_timeout_ms", number_if(row->straggler_timeout_ms != 0, row->straggler_timeout_ms)},
        {"solver", json_string(describe_solver(row))},
        {"substeps", number(last_frame_substeps(row))},
        {"auto_substeps", json_boolean(row->substeps == JOSTLE_SUBSTEPS_AUTO)},
        {"levels", number(row->level_count)},
        {"max_agents", number(row->max_agents)},
        {"agents", number(row->agent_count)},
        {"rejected_agents", number(row->rejected_count)},
        {"tick", number(row->tick)},
        {"frame_last_ns", number(row->solve_ns)},
        {"frame_p50_ns", number(row->p50_ns)},
        {"frame_p99_ns", number(row->p99_ns)},
        {"last_fault", string_or_null(row->last_fault)},
        {"totals", world_totals_json(row)},
        {0},
    });
}

static json_t *store_totals_json(const struct store_sums *sums) {
    return object((const struct key_value[]){
        {"scanning", json_boolean(sums->is_scanning)},
        {"open", number(sums->open_count)},
        {"damaged", number(sums->damaged_count)},
        {"incomplete", number(sums->incomplete_count)},
        {"unwritable", number(sums->unwritable_count)},
        {"recovered", number(sums->recovered_count)},
        {"entities", number(sums->entity_count)},
        {"file_bytes", number(sums->file_bytes)},
        {"memory_bytes", number(sums->memory_bytes)},
        {"unsaved_age_ns", number(sums->unsaved_age_ns)},
        {"conflicts", number(sums->conflict_count)},
        {"recoveries", number(sums->recovery_count)},
        {0},
    });
}

static json_t *store_json(const struct store_status *row) {
    const bool is_readable = !row->is_unreadable;
    return object((const struct key_value[]){
        {"name", string_or_null(row->name)},
        {"name_hex", hex_or_null(row->name)},
        {"uid", number_if(row->owner != UINT32_MAX, row->owner)},
        {"state", json_string(describe_store_state(row))},
        {"unreadable", json_boolean(row->is_unreadable)},
        {"damaged", json_boolean(row->flags & JOSTLE_STORE_DAMAGED)},
        {"incomplete", json_boolean(row->flags & JOSTLE_STORE_INCOMPLETE)},
        {"unwritable", json_boolean(row->flags & JOSTLE_STORE_UNWRITABLE)},
        {"recovered", json_boolean(row->flags & JOSTLE_STORE_RECOVERED)},
        {"problem", string_or_null(row->error)},
        {"handles", number(row->handle_count)},
        {"regions", number(row->region_count)},
        {"entities", number_if(is_readable, row->entity_count)},
        {"commit", number_if(is_readable, row->commit)},
        {"saved_commit", number_if(is_readable, row->saved_commit)},
        {"file_bytes", number(row->file_bytes)},
        {"memory_bytes", number(row->memory_bytes)},
        {"unsaved_age_ns", number(row->unsaved_age_ns)},
        {"conflicts", number(row->conflict_count)},
        {"recoveries", number_if(is_readable, row->recovery_count)},
        {0},
    });
}

static json_t *status_json(const struct daemon_status *status) {
    const struct daemon_summary *summary = &status->summary;
    json_t *worlds = json_array(), *stores = json_array();
    for (uint32_t i = 0; i < status->world_count; i++)
        worlds = append(worlds, world_json(&status->worlds[i]));
    for (uint32_t i = 0; i < status->store_count; i++)
        stores = append(stores, store_json(&status->stores[i]));
    return object((const struct key_value[]){
        {"socket", string_or_null(status->socket.text)},
        {"release", string_or_null(summary->release)},
        {"protocol_version", number(summary->protocol_version)},
        {"simulation_version", number(summary->simulation_version)},
        {"pid", number(summary->pid)},
        {"uptime_ns", number(summary->uptime_ns)},
        {"workers", number(summary->worker_count)},
        {"cores", string_or_null(summary->cores)},
        {"pinned", json_boolean(summary->pinned)},
        {"isa", string_or_null(summary->isa)},
        {"event_loop", string_or_null(summary->event_loop)},
        {"levels", number(summary->level_count)},
        {"refused_connections", number(summary->refused_count)},
        {"capacity", capacity_json(summary)},
        {"store_totals", store_totals_json(&summary->stores)},
        {"hidden_worlds", number(count_hidden(status).world_count)},
        {"hidden_stores", number(count_hidden(status).store_count)},
        {"worlds", worlds},
        {"stores", stores},
        {0},
    });
}

/* Corrects two things in jansson's text. Every number here is unsigned, so a negative one has wrapped. DEL is
 * the one control character that jansson does not escape. Returns false if memory runs out. */
static bool print_json(const struct daemon_status *status) {
    json_t *root = status_json(status);
    char *text = json_dumps(root, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    json_decref(root);
    if (!text) return false;
    bool is_in_string = false;
    for (char *at = text; *at;) {
        if (*at == '"') is_in_string = !is_in_string;
        if (*at == '\\') putchar(*at++);
        if (*at == '-' && !is_in_string)
            printf("%" PRIu64, (uint64_t)strtoll(at, &at, 10));
        else if (*at == '\x7f')
            printf("\\u%04X", *at++);
        else
            putchar(*at++);
    }
    putchar('\n');
    free(text);
    return true;
}

/* ---- The command */

static enum exit_code run_status(const struct arguments *arguments, struct error *error) {
    struct daemon_status status;
    const jostle_status result = daemon_status_fetch(arguments_text(arguments, "--socket"), &status);
    if (result != JOSTLE_OK) return check_status(result, error);
    bool printed = true;
    if (arguments_text(arguments, "--json"))
        printed = print_json(&status) || error_set(error, "out of memory");
    else
        print_text(&status);
    daemon_status_free(&status);
    return printed ? CODE_DONE : CODE_FAILED;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the daemon, its open worlds and its stores",
    .flags = {{"--json", NULL, "print the full status as one JSON object", false}, SOCKET_FLAG},
    .run = run_status,
};
