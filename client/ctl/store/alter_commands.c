/* The store commands that change or destroy data: evict, delete, drop-component, rename-component and
 * resize-component. Each asks for confirmation before anything is lost. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/store/store_commands.h"
#include "config/text/keyword.h"
#include "shm/protocol/component_type.h"

/* ---- store evict. A claim is the lock that an open region holds on its chunks. */

static bool read_pid(const struct arguments *arguments, uint64_t *pid, struct error *error) {
    const char *text = arguments_text(arguments, "--pid");
    const bool is_all = matches_keyword(text, "all");
    uint32_t number = 0;
    if (!is_all && !argument_count("PID", text, 1, INT32_MAX, &number, error)) return false;
    *pid = is_all ? EVERY_PROCESS : number;
    return true;
}

static jostle_status count_claims(jostle_store *store, uint64_t pid, uint32_t *count) {
    struct claim_list list = {0};
    const jostle_status status = store_claims_fetch(store, &list);
    for (uint32_t i = 0; i < list.count; i++)
        *count +=
            list.claims[i].state != CLAIM_AWAITED && (pid == EVERY_PROCESS || pid == list.claims[i].pid);
    free(list.claims);
    return status;
}

static enum exit_code evict(jostle_store *store, const struct arguments *arguments, struct error *error) {
    const struct store_text name = printable_name(arguments_text(arguments, "--name"));
    char holder[32] = "any process";
    uint64_t pid = 0;
    uint32_t count = 0;
    if (!read_pid(arguments, &pid, error)) return CODE_USAGE;
    if (pid != EVERY_PROCESS) (void)snprintf(holder, sizeof holder, "process %u", (uint32_t)pid);
    jostle_status status = count_claims(store, pid, &count);
    if (status != JOSTLE_OK) return check_status(status, error);
    if (count == 0) {
        error_set(error, "store '%s' has no claim of %s; `jostlectl store info` lists its claims", name.text,
                  holder);
        return CODE_FAILED;
    }
    if (!confirm(arguments, error, "This releases %s of %s in store '%s'. Its uncommitted changes are lost.",
                 format_count(count, "claim").text, holder, name.text))
        return CODE_FAILED;
    status = store_evict(store, pid, &count);
    if (status == JOSTLE_OK)
        printf("Evicted %s from store '%s'.\n", format_count(count, "claim").text, name.text);
    return check_status(status, error);
}

static enum exit_code run_evict(const struct arguments *arguments, struct error *error) {
    return with_store(arguments, evict, error);
}

const struct command store_evict_command = {
    .name = "evict",
    .summary = "Release the claims of a process that is stuck",
    .details = "The process gets an error when it next fills a frame or ends its region, and can retry.\n",
    .flags = {STORE_NAME_FLAG,
              {"--pid", "PID", "the process, as `store info` shows it; or all", true},
              FORCE_FLAG,
              SOCKET_FLAG},
    .required_flag_count = 2,
    .run = run_evict,
};

/* ---- store delete */

static enum exit_code delete_store(jostle_store *store, const struct arguments *arguments,
                                   struct error *error) {
    const struct store_status *row = store_offline_status(store);
    if (!row) {
        error_set(error, "there is no store \"%s\"", arguments_text(arguments, "--name"));
        return CODE_FAILED;
    }
    const struct store_text deleted = summarise_store(row);
    if (!confirm(arguments, error, "This deletes %s.%s", deleted.text,
                 describe_disconnection(row->handle_count).text))
        return CODE_FAILED;
    const enum exit_code code = check_status(store_delete(store), error);
    if (code == CODE_DONE) printf("Deleted %s.\n", deleted.text);
    return code;
}

static enum exit_code run_delete(const struct arguments *arguments, struct error *error) {
    return with_offline_store(arguments, delete_store, error);
}

const struct command store_delete_command = {
    .name = "delete",
    .summary = "Delete a store and all of its files",
    .flags = {STORE_NAME_FLAG, FORCE_FLAG, SOCKET_FLAG},
    .required_flag_count = 1,
    .run = run_delete,
};

/* ---- store drop-component, rename-component and resize-component */

#define COMPONENT_FLAG \
    { "--component", "COMPONENT", "the component's name", true }
#define REOPEN_DETAILS "Games that have the store open are disconnected, and must open it again.\n"

/* The requested change, and the store's state before it. */
struct plan {
    struct store_alter request;
    jostle_component current;
    uint64_t entity_count;
    uint32_t handle_count;
};

static bool copy_name(const char *text, char name[JOSTLE_STORE_NAME_BYTES], struct error *error) {
    return snprintf(name, JOSTLE_STORE_NAME_BYTES, "%s", text) < JOSTLE_STORE_NAME_BYTES ||
           error_set(error, "a component's name has at most %d bytes", JOSTLE_STORE_NAME_BYTES - 1);
}

static bool read_type(const char *text, jostle_component *wanted, struct error *error) {
    struct error unused;
    const bool is_known = component_type_parse(text, wanted) ||
                          argument_count("TYPE", text, 0, UINT32_MAX, &wanted->size_bytes, &unused);
    if (!is_known) return error_set(error, "'%.40s' is not a type; use " TYPE_NAMES, text);
    return (wanted->size_bytes > 0 && wanted->size_bytes <= JOSTLE_MAX_COMPONENT_BYTES) ||
           error_set(error, "a component has 1 to %d bytes", JOSTLE_MAX_COMPONENT_BYTES);
}

static bool read_request(const struct arguments *arguments, struct store_alter *request,
                         struct error *error) {
    if (!copy_name(arguments_text(arguments, "--component"), request->name, error)) return false;
    if (request->alteration == ALTER_RENAME)
        return copy_name(arguments_text(arguments, "--to"), request->wanted.name, error);
    return request->alteration == ALTER_DROP ||
           read_type(arguments_text(arguments, "--to"), &request->wanted, error);
}

static enum exit_code read_current_state(const struct arguments *arguments, struct plan *plan,
                                         struct error *error) {
    const jostle_store_options options = options_for_store(arguments);
    jostle_store *store = NULL;
    const jostle_status status =
        store_open_as(&options, JOSTLE_STORE_MUST_EXIST | STORE_HELLO_OPERATOR, &store);
    if (status != JOSTLE_OK) return check_status(status, error);
    const jostle_store_info *info = jostle_store_get_info(store);
    for (uint32_t i = 0; i < info->component_count; i++)
        if (strcmp(info->components[i].name, plan->request.name) == 0) plan->current = info->components[i];
    plan->entity_count = info->entity_count;
    plan->handle_count = info->handle_count - 1; /* without this command's own */
    jostle_store_close(store);
    if (plan->current.name[0]) return CODE_DONE;
    error_set(error, "store '%s' has no component '%s'; `jostlectl store info` lists them", options.name,
              plan->request.name);
    return CODE_FAILED;
}

/* Returns a verb for what the change does to the values, or NULL if it is lossless. The daemon refuses a
 * conversion to an integer type that would change a value, so that case needs no confirmation. */
static const char *describe_loss(const struct plan *plan) {
    const jostle_component *current = &plan->current, *wanted = &plan->request.wanted;
    if (plan->request.alteration != ALTER_RESIZE)
        return plan->request.alteration == ALTER_DROP ? "deletes" : NULL;
    if (current->type == JOSTLE_TYPE_F64 && wanted->type == JOSTLE_TYPE_F32) return "rounds";
    if (wanted->type != JOSTLE_TYPE_BYTES) return NULL;
    return wanted->size_bytes < current->size_bytes ? "truncates" : NULL;
}

static bool confirm_plan(const struct arguments *arguments, const struct plan *plan, struct error *error) {
    const struct store_text store = printable_name(arguments_text(arguments, "--name"));
    const char *loss = describe_loss(plan);
    if (loss)
        return confirm(
            arguments, error, "This %s every value of component '%s' (%s) in store '%s', which has %s.%s",
            loss, plan->current.name, component_type_name(&plan->current).text, store.text,
            format_entities(plan->entity_count).text, describe_disconnection(plan->handle_count).text);
    return plan->handle_count == 0 || confirm(arguments, error, "Store '%s' is in use, and this alters it.%s",
                                              store.text, describe_disconnection(plan->handle_count).text);
}

static void print_result(const struct plan *plan, uint64_t changed_count) {
    const struct store_alter *request = &plan->request;
    const struct store_text name = printable_name(request->name);
    if (request->alteration == ALTER_DROP)
        printf("Dropped component '%s' from %s.\n", name.text, format_entities(changed_count).text);
    else if (request->alteration == ALTER_RENAME)
        printf("Renamed component '%s' to '%s'.\n", name.text, printable_name(request->wanted.name).text);
    else
        printf("Changed component '%s' from %s to %s in %s.\n", name.text,
               component_type_name(&plan->current).text, component_type_name(&request->wanted).text,
               format_entities(changed_count).text);
}

static enum exit_code execute_plan(const struct arguments *arguments, const struct plan *plan,
                                   struct error *error) {
    const jostle_store_options options = options_for_store(arguments);
    jostle_store *store = NULL;
    uint64_t changed_count = 0;
    struct meter meter = meter_begin("rewriting");
    const struct store_progress progress = meter_callback(&meter);
    jostle_status status = store_open_as(&options, STORE_HELLO_OFFLINE, &store);
    if (status == JOSTLE_OK) status = store_alter(store, &plan->request, &progress, &changed_count);
    meter_end(&meter);
    jostle_store_close(store);
    if (status == JOSTLE_OK) print_result(plan, changed_count);
    return check_status(status, error);
}

static enum exit_code alter(const struct arguments *arguments, enum alteration alteration,
                            struct error *error) {
    struct plan plan = {.request = {.type = MESSAGE_STORE_ALTER, .alteration = alteration}};
    if (!read_request(arguments, &plan.request, error)) return CODE_USAGE;
    const enum exit_code code = read_current_state(arguments, &plan, error);
    if (code != CODE_DONE) return code;
    return confirm_plan(arguments, &plan, error) ? execute_plan(arguments, &plan, error) : CODE_FAILED;
}

static enum exit_code run_drop(const struct arguments *arguments, struct error *error) {
    return alter(arguments, ALTER_DROP, error);
}

static enum exit_code run_rename(const struct arguments *arguments, struct error *error) {
    return alter(arguments, ALTER_RENAME, error);
}

static enum exit_code run_resize(const struct arguments *arguments, struct error *error) {
    return alter(arguments, ALTER_RESIZE, error);
}

const struct command store_drop_component_command = {
    .name = "drop-component",
    .summary = "Remove a component from a store and from all of its entities",
    .details = "The components after it move down by one index.\n" REOPEN_DETAILS,
    .flags = {STORE_NAME_FLAG, COMPONENT_FLAG, FORCE_FLAG, SOCKET_FLAG},
    .required_flag_count = 2,
    .run = run_drop,
};

const struct command store_rename_component_command = {
    .name = "rename-component",
    .summary = "Give a store's component another name",
    .details = REOPEN_DETAILS,
    .flags =
        {STORE_NAME_FLAG, COMPONENT_FLAG, {"--to", "NEW", "the new name", true}, FORCE_FLAG, SOCKET_FLAG},
    .required_flag_count = 3,
    .run = run_rename,
};

const struct command store_resize_component_command = {
    .name = "resize-component",
    .summary = "Give a store's component another size or type, in all entities or none",
    .details =
        "For bytesN, each value is truncated, or padded at its end with zeros.\n"
        "Between numeric types, each value is converted, and must fit.\n"
        "A bytesN component can get a numeric type of the same size, and keeps its bits.\n" REOPEN_DETAILS,
    .flags = {STORE_NAME_FLAG, COMPONENT_FLAG, {"--to", "TYPE", TYPE_NAMES, true}, FORCE_FLAG, SOCKET_FLAG},
    .required_flag_count = 3,
    .run = run_resize,
};
