/* jostlectl store drop-component, rename-component and resize-component */
#include <stdio.h>
#include <string.h>

#include "client/ctl/store/meter.h"
#include "client/ctl/store/store.h"
#include "shm/protocol/component_type.h"

#define COMPONENT_FLAG \
    { "--component", "COMPONENT", "its name", true }
#define REOPEN_DETAILS "Games that have the store open are disconnected, and must open it again.\n"

/* What is to be done, and what the store has now. */
struct plan {
    struct store_alter request;
    jostle_component present;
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
    if (!is_known) return error_set(error, "'%.40s' is no type; use " TYPE_NAMES, text);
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

static enum exit_code look_at_store(const struct arguments *arguments, struct plan *plan,
                                    struct error *error) {
    const jostle_store_options options = options_for_store(arguments);
    jostle_store *store = NULL;
    const jostle_status status =
        store_open_as(&options, JOSTLE_STORE_MUST_EXIST | STORE_HELLO_OPERATOR, &store);
    if (status != JOSTLE_OK) return outcome_of(status, error);
    const jostle_store_info *info = jostle_store_get_info(store);
    for (uint32_t i = 0; i < info->component_count; i++)
        if (strcmp(info->components[i].name, plan->request.name) == 0) plan->present = info->components[i];
    plan->entity_count = info->entity_count;
    plan->handle_count = info->handle_count - 1; /* one is this command's */
    jostle_store_close(store);
    if (plan->present.name[0]) return CODE_DONE;
    error_set(error, "store '%s' has no component '%s'; `jostlectl store info` lists them", options.name,
              plan->request.name);
    return CODE_FAILED;
}

/* NULL if no value can lose anything. A conversion that would change a whole number is refused instead. */
static const char *describe_loss(const struct plan *plan) {
    const jostle_component *present = &plan->present, *wanted = &plan->request.wanted;
    if (plan->request.alteration != ALTER_RESIZE)
        return plan->request.alteration == ALTER_DROP ? "deletes" : NULL;
    if (present->type == JOSTLE_TYPE_F64 && wanted->type == JOSTLE_TYPE_F32) return "rounds";
    if (wanted->type != JOSTLE_TYPE_BYTES) return NULL;
    return wanted->size_bytes < present->size_bytes ? "cuts the end off" : NULL;
}

static bool confirm_plan(const struct arguments *arguments, const struct plan *plan, struct error *error) {
    const struct shown_name store = shown_name(arguments_text(arguments, "--name"));
    const char *loss = describe_loss(plan);
    if (loss)
        return confirm(arguments, error,
                       "This %s every value of component '%s' (%s) in store '%s', which has %s.%s", loss,
                       plan->present.name, component_type_name(&plan->present).text, store.text,
                       words_entities(plan->entity_count).text, words_disconnection(plan->handle_count).text);
    return plan->handle_count == 0 || confirm(arguments, error, "Store '%s' is in use, and this alters it.%s",
                                              store.text, words_disconnection(plan->handle_count).text);
}

static void report(const struct plan *plan, uint64_t changed_count) {
    const struct store_alter *request = &plan->request;
    const struct shown_name name = shown_name(request->name);
    if (request->alteration == ALTER_DROP)
        printf("Dropped component '%s' from %s.\n", name.text, words_entities(changed_count).text);
    else if (request->alteration == ALTER_RENAME)
        printf("Renamed component '%s' to '%s'.\n", name.text, shown_name(request->wanted.name).text);
    else
        printf("Changed component '%s' from %s to %s in %s.\n", name.text,
               component_type_name(&plan->present).text, component_type_name(&request->wanted).text,
               words_entities(changed_count).text);
}

static enum exit_code carry_out(const struct arguments *arguments, const struct plan *plan,
                                struct error *error) {
    const jostle_store_options options = options_for_store(arguments);
    jostle_store *store = NULL;
    uint64_t changed_count = 0;
    struct meter meter = meter_begin("rewriting");
    const struct store_progress hook = meter_hook(&meter);
    jostle_status status = store_open_as(&options, STORE_HELLO_OFFLINE, &store);
    if (status == JOSTLE_OK) status = store_alter(store, &plan->request, &hook, &changed_count);
    meter_end(&meter);
    jostle_store_close(store);
    if (status == JOSTLE_OK) report(plan, changed_count);
    return outcome_of(status, error);
}

static enum exit_code alter(const struct arguments *arguments, enum alteration alteration,
                            struct error *error) {
    struct plan plan = {.request = {.type = MESSAGE_STORE_ALTER, .alteration = alteration}};
    if (!read_request(arguments, &plan.request, error)) return CODE_USAGE;
    const enum exit_code code = look_at_store(arguments, &plan, error);
    if (code != CODE_DONE) return code;
    return confirm_plan(arguments, &plan, error) ? carry_out(arguments, &plan, error) : CODE_FAILED;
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
    .required_operands = 2,
    .run = run_drop,
};

const struct command store_rename_component_command = {
    .name = "rename-component",
    .summary = "Give a store's component another name",
    .details = REOPEN_DETAILS,
    .flags =
        {STORE_NAME_FLAG, COMPONENT_FLAG, {"--to", "NEW", "its new name", true}, FORCE_FLAG, SOCKET_FLAG},
    .required_operands = 3,
    .run = run_rename,
};

const struct command store_resize_component_command = {
    .name = "resize-component",
    .summary = "Give a store's component another size or type, in all entities or none",
    .details = "To bytesN, each value is cut at its end, or padded there with zeros.\n"
               "From one type of number to another, each value is converted, and must fit.\n"
               "Bytes can take a type of their own size, and keep their bits.\n" REOPEN_DETAILS,
    .flags = {STORE_NAME_FLAG, COMPONENT_FLAG, {"--to", "TYPE", TYPE_NAMES, true}, FORCE_FLAG, SOCKET_FLAG},
    .required_operands = 3,
    .run = run_resize,
};
