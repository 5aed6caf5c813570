/* jostlectl store get */
#include <stdio.h>

#include "client/ctl/store/store.h"
#include "client/ctl/store/titles.h"
#include "shm/protocol/agent_fields.h"

static void print_value(const char *title, const void *value, struct value_type type) {
    printf("%-11s ", title);
    value_write(stdout, value, type);
    (void)putchar('\n');
}

static void print_entity(const jostle_entity *entity, const jostle_component *components) {
    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++)
        if (entity->agent.radius != 0 || agent_fields[i].need != NEED_FOR_CAPSULE)
            print_value(agent_fields[i].name, (const char *)&entity->agent + agent_fields[i].offset_bytes,
                        agent_fields[i].type);
    for (uint32_t i = 0; i < entity->component_count; i++)
        if (entity->components[i])
            print_value(title_of(&components[i]).text, entity->components[i],
                        component_value_type(&components[i]));
}

static bool read_id(const struct arguments *arguments, uint64_t *id, struct error *error) {
    const char *text = arguments_text(arguments, "--id");
    struct error reason;
    return value_read(text, agent_fields[AGENT_ID].type, '.', id, &reason) ||
           error_set(error, "the id '%.40s' %s", text, reason.text);
}

static enum exit_code get(jostle_store *store, const struct arguments *arguments, struct error *error) {
    const jostle_entity *entity = NULL;
    uint64_t id = 0;
    if (!read_id(arguments, &id, error)) return CODE_USAGE;
    const jostle_status status = jostle_store_get(store, id, &entity);
    if (status != JOSTLE_OK) return outcome_of(status, error);
    warn_if_unwritable(jostle_store_get_info(store));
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
    .required_operands = 2,
    .run = run_get,
};
