/* The functions of <jostle/store.h> that need no region: opening, components and single entities. */
#include "client/lib/store/store.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/lib/daemon/connect.h"
#include "client/lib/daemon/status.h"
#include "client/lib/error.h"
#include "client/lib/sized_struct.h"
#include "shm/protocol/component_type.h"

/* ---- Opening and closing */

struct store_hello store_make_hello(enum store_message_type type) {
    return (struct store_hello){.type = type,
                                .magic = PROTOCOL_MAGIC,
                                .protocol_version = PROTOCOL_VERSION,
                                .pid = (uint32_t)getpid()};
}

static jostle_status copy_name(const char *what, const char *name, char copy[JOSTLE_STORE_NAME_BYTES]) {
    if (!name || !*name || strnlen(name, JOSTLE_STORE_NAME_BYTES) == JOSTLE_STORE_NAME_BYTES)
        return client_fail(JOSTLE_E_INVALID, "a %s's name must have 1 to %d bytes", what,
                           JOSTLE_STORE_NAME_BYTES - 1);
    memcpy(copy, name, strlen(name) + 1);
    return JOSTLE_OK;
}

static jostle_status prepare_hello(const jostle_store_options *given, uint32_t flags,
                                   struct store_link *link) {
    jostle_store_options options;
    jostle_status status =
        sized_struct_read(SIZED_STRUCT("options", jostle_store_options, up_axis, name), given, &options);
    if (status != JOSTLE_OK) return status;
    if (options.flags & ~(uint32_t)STORE_OPTION_FLAGS)
        return client_fail(JOSTLE_E_INVALID, "flags has the unknown bits 0x%x",
                           options.flags & ~(uint32_t)STORE_OPTION_FLAGS);
    link->hello = store_make_hello(MESSAGE_STORE_HELLO);
    link->hello.flags = options.flags | flags;
    link->hello.params = (struct store_params){options.max_entities, options.chunk_size,
                                               options.units_per_metre, options.up_axis};
    status = copy_name("store", options.name, link->hello.name);
    return status == JOSTLE_OK ? resolve_socket(options.socket, &link->path) : status;
}

static void fill_in_options(jostle_store *store, uint32_t flags) {
    struct store_link *link = &store->link;
    const struct store_params *params = &link->hello.params;
    store->options = (jostle_store_options){.size = sizeof store->options,
                                            .flags = flags,
                                            .socket = link->path.text,
                                            .name = link->hello.name,
                                            .max_entities = params->max_entities,
                                            .chunk_size = params->chunk_size,
                                            .units_per_metre = params->units_per_metre,
                                            .up_axis = params->up_axis};
    link->info.options = &store->options;
}

jostle_status open_store_handle(const jostle_store_options *options, uint32_t hello_flags,
                                jostle_store **store) {
    if (!store) return client_fail(JOSTLE_E_INVALID, "jostle_store_open: store is NULL");
    jostle_store *opened = calloc(1, sizeof *opened);
    if (!opened) return client_fail_errno("allocate a store's handle");
    struct store_link *link = &opened->link;
    jostle_status status = prepare_hello(options, hello_flags, link);
    if (status == JOSTLE_OK)
        status = store_link_open(
            link, &(struct store_call){.request = &link->hello, .size_bytes = sizeof link->hello});
    if (status != JOSTLE_OK) {
        free(opened);
        return status;
    }
    fill_in_options(opened, options->flags);
    *store = opened;
    return JOSTLE_OK;
}

jostle_status jostle_store_open(const jostle_store_options *options, jostle_store **store) {
    return open_store_handle(options, 0, store);
}

void jostle_store_close(jostle_store *store) {
    if (!store) return;
    store_link_close(&store->link);
    free(store->free_rows);
    free(store->entity_values);
    free(store);
}

/* ---- The store as a whole */

const jostle_store_info *jostle_store_get_info(const jostle_store *store) {
    return store ? &store->link.info : NULL;
}

static jostle_status fail_null_argument(const char *function) {
    return client_fail(JOSTLE_E_INVALID, "%s: an argument is NULL", function);
}

jostle_status jostle_store_refresh(jostle_store *store) {
    return store ? store_link_request(&store->link, MESSAGE_STORE_DESCRIBE, 0) : fail_null_argument(__func__);
}

jostle_status jostle_store_sync(jostle_store *store) {
    return store ? store_link_request(&store->link, MESSAGE_STORE_SYNC, 0) : fail_null_argument(__func__);
}

static jostle_status define(jostle_store *store, const char *name, jostle_component wanted,
                            uint32_t *component) {
    struct store_component request = {.type = MESSAGE_STORE_DEFINE, .component = wanted};
    jostle_status status = copy_name("component", name, request.component.name);
    if (status == JOSTLE_OK)
        status = store_link_call(&store->link, &(struct store_call){.request = &request,
                                                                    .size_bytes = sizeof request,
                                                                    .effect = EFFECT_IDEMPOTENT});
    if (status == JOSTLE_OK) *component = (uint32_t)store->link.reply.value;
    return status;
}

jostle_status jostle_store_define(jostle_store *store, const char *name, uint32_t size_bytes,
                                  uint32_t *component) {
    if (!store || !component) return fail_null_argument(__func__);
    return define(store, name, (jostle_component){.size_bytes = size_bytes}, component);
}

jostle_status jostle_store_define_number(jostle_store *store, const char *name, uint32_t type,
                                         uint32_t *component) {
    if (!store || !component) return fail_null_argument(__func__);
    if (number_type_size(type) == 0)
        return client_fail(JOSTLE_E_INVALID, "type is %u; it must be from JOSTLE_TYPE_U8 to JOSTLE_TYPE_F64",
                           type);
    return define(store, name, (jostle_component){.size_bytes = number_type_size(type), .type = type},
                  component);
}

/* ---- Single entities */

jostle_status jostle_store_find(jostle_store *store, uint64_t id, jostle_agent *agent) {
    if (!store || !agent) return fail_null_argument(__func__);
    const jostle_status status = store_link_request(&store->link, MESSAGE_STORE_FIND, id);
    if (status == JOSTLE_OK) *agent = store->link.reply.agent;
    return status;
}

/* The buffer `entity_values` holds the aligned values that the game sees, followed by the tagged bytes that
 * the daemon sends, from which those are unpacked. */
enum {
    VALUE_ALIGNMENT = 64,
    MAX_TAGGED_BYTES = JOSTLE_MAX_ENTITY_BYTES + JOSTLE_MAX_COMPONENTS,
    VALUES_BYTES = JOSTLE_MAX_ENTITY_BYTES + JOSTLE_MAX_COMPONENTS * VALUE_ALIGNMENT,
    ENTITY_BUFFER_BYTES =
        (VALUES_BYTES + MAX_TAGGED_BYTES + VALUE_ALIGNMENT) / VALUE_ALIGNMENT * VALUE_ALIGNMENT
};

struct tagged_values {
    unsigned char *bytes;
    size_t size_bytes;
};

static void receive_values(void *context, const struct message *message) {
    struct tagged_values *tagged = context;
    if (!message) tagged->size_bytes = 0;
    if (!message || message->type != MESSAGE_STORE_VALUES) return;
    struct store_values_message piece;
    message_read(message, &piece, sizeof piece);
    if (piece.size_bytes > sizeof piece.bytes || piece.size_bytes > MAX_TAGGED_BYTES - tagged->size_bytes)
        return;
    memcpy(tagged->bytes + tagged->size_bytes, piece.bytes, piece.size_bytes);
    tagged->size_bytes += piece.size_bytes;
}

static bool unpack_values(jostle_store *store, const struct tagged_values *tagged) {
    const jostle_store_info *info = &store->link.info;
    size_t at = 0, used_bytes = 0;
    for (uint32_t index = 0; index < info->component_count; index++) {
        const size_t size_bytes = info->components[index].size_bytes;
        const bool is_present = at + size_bytes < tagged->size_bytes && tagged->bytes[at] == index + 1 &&
                                used_bytes + size_bytes <= VALUES_BYTES;
        store->entity_components[index] = is_present ? store->entity_values + used_bytes : NULL;
        if (!is_present) continue;
        memcpy(store->entity_values + used_bytes, tagged->bytes + at + 1, size_bytes);
        used_bytes += (size_bytes + VALUE_ALIGNMENT - 1) / VALUE_ALIGNMENT * VALUE_ALIGNMENT;
        at += 1 + size_bytes;
    }
    return at == store->link.reply.value;
}

jostle_status jostle_store_get(jostle_store *store, uint64_t id, const jostle_entity **entity) {
    if (!store || !entity) return fail_null_argument(__func__);
    if (!store->entity_values) store->entity_values = aligned_alloc(VALUE_ALIGNMENT, ENTITY_BUFFER_BYTES);
    if (!store->entity_values) return client_fail_errno("allocate an entity");
    const struct store_request request = {.type = MESSAGE_STORE_GET, .value = id};
    struct tagged_values tagged = {.bytes = store->entity_values + VALUES_BYTES};
    const jostle_status status =
        store_link_call(&store->link, &(struct store_call){.request = &request,
                                                           .size_bytes = sizeof request,
                                                           .on_message = receive_values,
                                                           .context = &tagged});
    if (status != JOSTLE_OK) return status;
    if (!unpack_values(store, &tagged))
        return client_fail(JOSTLE_E_MISMATCH, "the daemon has sent components that the store does not have");
    store->entity = (jostle_entity){.agent = store->link.reply.agent,
                                    .commit = store->link.reply.commit,
                                    .components = store->entity_components,
                                    .component_count = store->link.info.component_count};
    *entity = &store->entity;
    return JOSTLE_OK;
}
