/* The store commands that only read: list, info, get and check. */
#include <stdio.h>
#include <stdlib.h>

#include "client/ctl/store/cell_value.h"
#include "client/ctl/store/column_names.h"
#include "client/ctl/store/store_commands.h"
#include "shm/base/clock.h"

/* ---- store list */

/* The name comes last, where its width on the screen cannot misalign the other columns. */
#define ROW_FORMAT "%13s %13s %10s %6s %7s  %s"

/* Returns the store's most serious condition, or NULL if it is healthy. */
static const char *condition_of(const struct store_status *entry) {
    if (entry->is_unreadable) return "unreadable";
    if (entry->flags & JOSTLE_STORE_INCOMPLETE) return "incomplete";
    if (entry->flags & JOSTLE_STORE_DAMAGED) return "damaged";
    if (entry->flags & JOSTLE_STORE_UNWRITABLE) return "unwritable";
    return entry->flags & JOSTLE_STORE_RECOVERED ? "recovered" : NULL;
}

static void print_entry(const struct store_status *entry) {
    const char *condition = condition_of(entry);
    const struct formatted size = format_bytes(entry->file_bytes);
    const struct store_text name = printable_name(entry->name);
    char owner[12] = "-";
    if (entry->owner != UINT32_MAX) (void)snprintf(owner, sizeof owner, "%u", entry->owner);
    if (entry->is_unreadable)
        printf(ROW_FORMAT, "-", "-", size.text, owner, "-", name.text);
    else
        printf(ROW_FORMAT, format_number(entry->entity_count).text, format_number(entry->commit).text,
               size.text, owner, format_number(entry->handle_count).text, name.text);
    if (condition) printf(" (%s%s%s)", condition, entry->error[0] ? ": " : "", entry->error);
    (void)putchar('\n');
}

static enum exit_code run_list(const struct arguments *arguments, struct error *error) {
    struct store_list list;
    const jostle_status status = store_list_fetch(arguments_text(arguments, "--socket"), &list);
    if (status != JOSTLE_OK) return check_status(status, error);
    if (list.count == 0)
        puts("There are no stores that this user may open.");
    else
        printf(ROW_FORMAT "\n", "ENTITIES", "COMMIT", "FILE", "UID", "HANDLES", "NAME");
    for (uint32_t i = 0; i < list.count; i++) print_entry(&list.entries[i]);
    store_list_free(&list);
    return CODE_DONE;
}

const struct command store_list_command = {
    .name = "list",
    .summary = "List this user's stores, or all of them for root and the daemon's user",
    .flags = {SOCKET_FLAG},
    .run = run_list,
};

/* ---- store info */

static void print_summary(const jostle_store_info *info) {
    const jostle_store_options *options = info->options;
    printf("store %s\n", printable_name(options->name).text);
    printf("  %-12s%s of %s\n", "entities", format_number(info->entity_count).text,
           format_number(info->entity_limit).text);
    printf("  %-12s%s, of size %s\n", "chunks", format_number(info->chunk_count).text,
           shortest_float(options->chunk_size).text);
    printf("  %-12s%s per metre, with %s up\n", "units", shortest_float(options->units_per_metre).text,
           options->up_axis == JOSTLE_UP_Y ? "y" : "z");
    printf("  %-12s%s, saved up to %s\n", "commit", format_number(info->commit).text,
           format_number(info->saved_commit).text);
    printf("  %-12s%s\n", "file", format_bytes(info->file_bytes).text);
    printf("  %-12s%s\n", "memory", format_bytes(info->memory_bytes).text);
    printf("  %-12suser %u\n", "owner", info->owner);
    /* This command's own handle is not counted. */
    printf("  %-12s%s, %s\n", "in use", format_count(info->handle_count - 1, "handle").text,
           format_count(info->region_count, "region").text);
}

static void print_warnings(const jostle_store_info *info) {
    if (info->flags & JOSTLE_STORE_RECOVERED)
        printf("  %-12safter a crash or a failed save, which may have cost the last commits\n", "recovered");
    if (info->flags & JOSTLE_STORE_UNWRITABLE)
        printf("  %-12s%s\n",
               info->flags & JOSTLE_STORE_INCOMPLETE ? "incomplete"
               : info->flags & JOSTLE_STORE_DAMAGED  ? "damaged"
                                                     : "unwritable",
               info->problem);
}

static void print_components(const jostle_store_info *info) {
    if (info->component_count > 0) printf("\n%9s %9s %6s  %s\n", "COMPONENT", "TYPE", "BYTES", "NAME");
    for (uint32_t i = 0; i < info->component_count; i++)
        printf("%9u %9s %6u  %s\n", i, component_type_name(&info->components[i]).text,
               info->components[i].size_bytes, printable_name(info->components[i].name).text);
}

static void print_claims(const struct claim_list *list) {
    if (list->count > 0) printf("\n%9s %9s %6s %9s  %s\n", "CLAIM", "PID", "UID", "SECONDS", "CHUNKS");
    for (uint32_t i = 0; i < list->count; i++) {
        const struct store_claim_message *claim = &list->claims[i];
        printf("%9s %9u %6u %9.1f  from (%g, %g) to (%g, %g)\n",
               claim->state == CLAIM_HELD      ? "held"
               : claim->state == CLAIM_AWAITED ? "awaited"
                                               : "away",
               claim->pid, claim->uid, (double)claim->age_ns / NS_PER_S, claim->min[0], claim->min[1],
               claim->max[0], claim->max[1]);
    }
}

static enum exit_code show_info(jostle_store *store, const struct arguments *arguments, struct error *error) {
    (void)arguments;
    struct claim_list claims;
    const jostle_status status = store_claims_fetch(store, &claims);
    if (status != JOSTLE_OK) return check_status(status, error);
    const jostle_store_info *info = jostle_store_get_info(store);
    print_summary(info);
    print_warnings(info);
    print_components(info);
    print_claims(&claims);
    free(claims.claims);
    return CODE_DONE;
}

static enum exit_code run_info(const struct arguments *arguments, struct error *error) {
    return with_store(arguments, show_info, error);
}

const struct command store_info_command = {
    .name = "info",
    .summary = "Show a store's statistics, components and claims",
    .flags = {STORE_NAME_FLAG, SOCKET_FLAG},
    .required_flag_count = 1,
    .run = run_info,
};

/* ---- store get */

static void print_value(const char *name, const void *value, struct value_type type) {
    printf("%-11s ", name);
    cell_write(stdout, value, type);
    (void)putchar('\n');
}

static void print_entity(const jostle_entity *entity, const jostle_component *components) {
    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++)
        if (entity->agent.radius != 0 || agent_fields[i].need != NEED_FOR_CAPSULE)
            print_value(agent_fields[i].name, (const char *)&entity->agent + agent_fields[i].offset_bytes,
                        agent_fields[i].type);
    for (uint32_t i = 0; i < entity->component_count; i++)
        if (entity->components[i])
            print_value(column_name_of(&components[i]).text, entity->components[i],
                        component_value_type(&components[i]));
}

static bool read_id(const struct arguments *arguments, uint64_t *id, struct error *error) {
    const char *text = arguments_text(arguments, "--id");
    struct error reason;
    return cell_parse(text, agent_fields[AGENT_ID].type, '.', id, &reason) ||
           error_set(error, "the id '%.40s' %s", text, reason.text);
}

static enum exit_code get(jostle_store *store, const struct arguments *arguments, struct error *error) {
    const jostle_entity *entity = NULL;
    uint64_t id = 0;
    if (!read_id(arguments, &id, error)) return CODE_USAGE;
    const jostle_status status = jostle_store_get(store, id, &entity);
    if (status != JOSTLE_OK) return check_status(status, error);
    warn_of_store_problem(jostle_store_get_info(store));
    print_entity(entity, jostle_store_get_info(store)->components);
    return CODE_DONE;
}

static enum exit_code run_get(const struct arguments *arguments, struct error *error) {
    return with_store(arguments, get, error);
}

const struct command store_get_command = {
    .name = "get",
    .summary = "Show one entity of a store, with its components",
    .flags = {STORE_NAME_FLAG, {"--id", "ID", "the entity", true}, SOCKET_FLAG},
    .required_flag_count = 2,
    .run = run_get,
};

/* ---- store check */

static enum exit_code check(jostle_store *store, const struct arguments *arguments, struct error *error) {
    struct meter meter = meter_begin("checking");
    const struct store_progress progress = meter_callback(&meter);
    struct store_totals totals;
    const jostle_status status = store_check(store, &progress, &totals);
    meter_end(&meter);
    if (status != JOSTLE_OK) return check_status(status, error);
    printf("Store '%s' is sound: %s in %s, at commit %s.\n",
           printable_name(arguments_text(arguments, "--name")).text,
           format_entities(totals.entity_count).text, format_count(totals.chunk_count, "chunk").text,
           format_number(totals.commit).text);
    return CODE_DONE;
}

static enum exit_code run_check(const struct arguments *arguments, struct error *error) {
    return with_store(arguments, check, error);
}

const struct command store_check_command = {
    .name = "check",
    .summary = "Read a store's whole file, and report the first damage",
    .details = "It also fails if commits are missing, or cannot be saved. Games keep running meanwhile.\n"
               "A store that was found damaged accepts commits again once it passes.\n",
    .flags = {STORE_NAME_FLAG, SOCKET_FLAG},
    .required_flag_count = 1,
    .run = run_check,
};
