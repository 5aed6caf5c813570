#include "config/daemon/memory.h"

/* The parts of the limit. They leave an eighth for the program itself, its threads, the solver memory that
 * small worlds share, the scratch memory of level builds, and memory that is about to be freed. */
enum { WORLDS_DIVISOR = 2, STORES_DIVISOR = 4, LEVELS_DIVISOR = 8 };

/* A recording's queue is a part of capacity.world_mib, and so is a world with the default max_agents. */
enum { QUEUE_DIVISOR = 32, DEFAULT_WORLD_DIVISOR = 4 };

/* What PBD reserves, rounded up. This only sizes defaults: admission asks the solver about each world. */
enum { BYTES_PER_AGENT = 1900 };

static uint32_t clamp(uint64_t value, uint32_t most) {
    return value < 1 ? 1 : value < most ? (uint32_t)value : most;
}

static void lower(const struct node *section, const char *key, uint32_t *value, uint64_t most) {
    if (!node_child(section, key)) *value = clamp(most, *value);
}

static void fit_worlds(struct capacity_config *capacity, const struct node *section) {
    if (capacity->world_mib == UINT32_MAX) return;
    const uint64_t agents = ((uint64_t)capacity->world_mib << 20) / BYTES_PER_AGENT;
    lower(section, "agents_per_client", &capacity->agents_per_client, agents / DEFAULT_WORLD_DIVISOR);
    /* A file whose agents_per_client is valid without a memory limit must stay valid with one. */
    lower(section, "agents", &capacity->agents,
          agents > capacity->agents_per_client ? agents : capacity->agents_per_client);
    lower(section, "recording_queue_mib", &capacity->recording_queue_mib,
          capacity->world_mib / QUEUE_DIVISOR);
}

static void fit_stores(struct store_config *store, const struct node *section) {
    lower(section, "memory_mib", &store->memory_mib, store->total_mib);
    lower(section, "import_mib", &store->import_mib, store->total_mib);
}

void fit_defaults_to_memory(struct config *config, const struct node *file, uint64_t memory_bytes) {
    const struct node *capacity = node_child(file, "capacity"), *store = node_child(file, "store");
    if (memory_bytes != UINT64_MAX) {
        const uint64_t memory_mib = memory_bytes >> 20;
        lower(capacity, "world_mib", &config->capacity.world_mib,
              clamp(memory_mib / WORLDS_DIVISOR, MAX_MIB));
        lower(capacity, "level_mib", &config->capacity.level_mib, memory_mib / LEVELS_DIVISOR);
        lower(store, "total_mib", &config->store.total_mib, clamp(memory_mib / STORES_DIVISOR, MAX_MIB));
    }
    fit_worlds(&config->capacity, capacity);
    fit_stores(&config->store, store);
}
