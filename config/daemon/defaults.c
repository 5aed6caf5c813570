/* The default of every daemon setting, and the limits that are derived from settings. */
#include <string.h>

#include "config/daemon/config.h"

void config_defaults(struct config *config) {
    const struct world_params builtin = world_params_defaults();
    *config = (struct config){
        .pin_cores = true,
        .event_loop = EVENT_LOOP_AUTO,
        .capacity = {.agents = array_info(ARRAY_AGENTS)->default_total,
                     .agents_per_client = builtin.capacity.agents,
                     .worlds = 256,
                     .clients = 256,
                     .ring_slots = builtin.ring_slots,
                     .world_mib = UINT32_MAX,
                     .level_mib = 5120,
                     .levels_per_world = 16,
                     .recordings = 32,
                     .recording_queue_mib = 256},
        .per_user = {.agents = SHARE_AUTO,
                     .worlds = SHARE_AUTO,
                     .clients = SHARE_AUTO,
                     .world_mib = SHARE_AUTO,
                     .level_mib = SHARE_AUTO,
                     .recordings = SHARE_AUTO,
                     .stores = SHARE_AUTO,
                     .store_mib = SHARE_AUTO},
        .store = {.chunk_size = 32,
                  .region_entities = 65536,
                  .count = 256,
                  .entities = 100000000,
                  .memory_mib = 2048,
                  .import_mib = 4096,
                  .total_mib = UINT32_MAX},
        .physics = {.substeps = builtin.settings.substeps,
                    .solver = builtin.settings.solver,
                    .gravity = builtin.settings.gravity,
                    .avbd = builtin.settings.avbd},
    };
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++) {
        config->capacity.records[array] = array_info(array)->default_total;
        config->capacity.records_per_client[array] = builtin.capacity.of[array];
        config->per_user.records[array] = SHARE_AUTO;
    }
}

uint32_t user_share(uint32_t setting, uint32_t capacity, bool is_admin) {
    if (setting != SHARE_AUTO) return setting;
    if (is_admin || capacity == UINT32_MAX) return UINT32_MAX;
    return capacity == 1 ? 1 : (uint32_t)((uint64_t)capacity * 3 / 4);
}

struct user_capacity user_limits(const struct config *config, bool is_admin) {
    const struct capacity_config *capacity = &config->capacity;
    struct user_capacity limits = config->per_user;
    limits.agents = user_share(limits.agents, capacity->agents, is_admin);
    limits.worlds = user_share(limits.worlds, capacity->worlds, is_admin);
    limits.clients = user_share(limits.clients, capacity->clients, is_admin);
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++)
        limits.records[array] = user_share(limits.records[array], capacity->records[array], is_admin);
    limits.world_mib = user_share(limits.world_mib, capacity->world_mib, is_admin);
    limits.level_mib = user_share(limits.level_mib, capacity->level_mib, is_admin);
    limits.recordings = user_share(limits.recordings, capacity->recordings, is_admin);
    limits.stores = user_share(limits.stores, config->store.count, is_admin);
    return limits;
}

const struct preset *config_find_preset(const struct config *config, const char *name) {
    for (uint32_t i = 0; i < config->preset_count; i++)
        if (strcmp(config->presets[i].name, name) == 0) return &config->presets[i];
    return NULL;
}
