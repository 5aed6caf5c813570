/* The daemon's settings: their keys and their limits. */
#include "config/daemon/config.h"

#include <stdio.h>
#include <string.h>

#include "config/daemon/memory.h"
#include "config/yaml/document.h"
#include "jostle/store_records.h"
#include "shm/ring/layout.h"
#include "shm/validate/ranges.h"
#include "shm/validate/settings.h"

enum { MAX_TOTAL = 1000000000, MAX_WORLDS = 65536, MAX_CLIENTS = 65536 };

enum { USUAL_PRIORITY = 10, MAX_PRIORITY = 99, MAX_NODES = 4096 };

_Static_assert(sizeof(enum event_loop_choice) == sizeof(uint32_t), "choice_type writes 32 bits");

static void *add_preset(void *owner, const char *name, struct error *error) {
    struct config *config = owner;
    if (!*name) {
        error_set(error, "a preset needs a name");
        return NULL;
    }
    if (config->preset_count == CONFIG_MAX_PRESETS) {
        error_set(error, "there may be at most %d presets", CONFIG_MAX_PRESETS);
        return NULL;
    }
    if (!check_text(name, CONFIG_NAME_BYTES - 1, error)) return NULL;
    struct preset *preset = &config->presets[config->preset_count++];
    memcpy(preset->name, name, strlen(name) + 1);
    preset->physics = config->physics;
    return &preset->physics;
}

static const void *get_preset(const void *owner, uint32_t index, const char **name) {
    const struct config *config = owner;
    if (index >= config->preset_count) return NULL;
    *name = config->presets[index].name;
    return &config->presets[index].physics;
}

static const struct collection presets = {.add = add_preset, .get = get_preset};

static const struct choice event_loops[] = {
    {"auto", EVENT_LOOP_AUTO}, {"io_uring", EVENT_LOOP_IO_URING}, {"epoll", EVENT_LOOP_EPOLL}, {0}};
const struct choice solver_choices[] = {{"pbd", JOSTLE_SOLVER_PBD}, {"avbd", JOSTLE_SOLVER_AVBD}, {0}};

static const struct setting capacity_settings[] = {
    {KEY(capacity_config, agents), .type = &count_type, .least = 1, .most = MAX_TOTAL},
    {KEY(capacity_config, agents_per_client), .type = &count_type, .least = 1, .most = MAX_WORLD_AGENTS},
    {KEY(capacity_config, worlds), .type = &count_type, .least = 1, .most = MAX_WORLDS},
    {KEY(capacity_config, clients), .type = &count_type, .least = 1, .most = MAX_CLIENTS},
    {KEY(capacity_config, ring_slots), .type = &count_type, .least = MIN_RING_SLOTS, .most = MAX_RING_SLOTS},
    {KEY_AT("obstacles", capacity_config, extras[EXTRA_OBSTACLES]), .type = &count_type, .most = MAX_TOTAL},
    {KEY_AT("obstacles_per_client", capacity_config, extras_per_client[EXTRA_OBSTACLES]), .type = &count_type,
     .most = MAX_OBSTACLES},
    {KEY_AT("pushes", capacity_config, extras[EXTRA_PUSHES]), .type = &count_type, .most = MAX_TOTAL},
    {KEY_AT("pushes_per_client", capacity_config, extras_per_client[EXTRA_PUSHES]), .type = &count_type,
     .most = MAX_PUSHES},
    {KEY_AT("blasts", capacity_config, extras[EXTRA_BLASTS]), .type = &count_type, .most = MAX_TOTAL},
    {KEY_AT("blasts_per_client", capacity_config, extras_per_client[EXTRA_BLASTS]), .type = &count_type,
     .most = MAX_BLASTS},
    {KEY_AT("queries", capacity_config, extras[EXTRA_QUERIES]), .type = &count_type, .most = MAX_TOTAL},
    {KEY_AT("queries_per_client", capacity_config, extras_per_client[EXTRA_QUERIES]), .type = &count_type,
     .most = MAX_QUERIES},
    {KEY_AT("hits", capacity_config, extras[EXTRA_HITS]), .type = &count_type, .most = MAX_TOTAL},
    {KEY_AT("hits_per_client", capacity_config, extras_per_client[EXTRA_HITS]), .type = &count_type,
     .most = MAX_HITS},
    {KEY_AT("events", capacity_config, extras[EXTRA_EVENTS]), .type = &count_type, .most = MAX_TOTAL},
    {KEY_AT("events_per_client", capacity_config, extras_per_client[EXTRA_EVENTS]), .type = &count_type,
     .most = MAX_EVENTS},
    {KEY(capacity_config, world_mib), .type = &limit_type, .least = 1, .most = MAX_MIB},
    {KEY(capacity_config, level_mib), .type = &count_type, .least = 1, .most = MAX_MIB},
    {KEY(capacity_config, levels_per_world), .type = &count_type, .least = 1,
     .most = CONFIG_MAX_LEVELS_PER_WORLD},
    {KEY(capacity_config, recordings), .type = &count_type, .most = MAX_CLIENTS},
    {KEY(capacity_config, recording_queue_mib), .type = &count_type, .least = 1, .most = MAX_MIB},
    {0},
};

static const struct setting per_user_settings[] = {
    {KEY(user_capacity, agents), .type = &share_type, .least = 1, .most = MAX_TOTAL},
    {KEY(user_capacity, worlds), .type = &share_type, .least = 1, .most = MAX_WORLDS},
    {KEY(user_capacity, clients), .type = &share_type, .least = 1, .most = MAX_CLIENTS},
    {KEY_AT("obstacles", user_capacity, extras[EXTRA_OBSTACLES]), .type = &share_type, .most = MAX_TOTAL},
    {KEY_AT("pushes", user_capacity, extras[EXTRA_PUSHES]), .type = &share_type, .most = MAX_TOTAL},
    {KEY_AT("blasts", user_capacity, extras[EXTRA_BLASTS]), .type = &share_type, .most = MAX_TOTAL},
    {KEY_AT("queries", user_capacity, extras[EXTRA_QUERIES]), .type = &share_type, .most = MAX_TOTAL},
    {KEY_AT("hits", user_capacity, extras[EXTRA_HITS]), .type = &share_type, .most = MAX_TOTAL},
    {KEY_AT("events", user_capacity, extras[EXTRA_EVENTS]), .type = &share_type, .most = MAX_TOTAL},
    {KEY(user_capacity, world_mib), .type = &share_type, .least = 1, .most = MAX_MIB},
    {KEY(user_capacity, level_mib), .type = &share_type, .least = 1, .most = MAX_MIB},
    {KEY(user_capacity, recordings), .type = &share_type, .most = MAX_CLIENTS},
    {KEY(user_capacity, stores), .type = &share_type, .most = MAX_WORLDS},
    {KEY(user_capacity, store_mib), .type = &share_type, .least = 1, .most = MAX_TOTAL},
    {0},
};

static const struct setting store_settings[] = {
    {KEY(store_config, chunk_size), .type = &real_type, .least = MIN_CHUNK_SIZE_M, .most = MAX_CHUNK_SIZE_M,
     .unit = "metres"},
    {KEY(store_config, region_entities), .type = &count_type, .least = 1, .most = JOSTLE_MAX_REGION_ENTITIES},
    {KEY(store_config, count), .type = &count_type, .most = MAX_WORLDS},
    {KEY(store_config, entities), .type = &count_type, .least = 1, .most = MAX_TOTAL},
    {KEY(store_config, memory_mib), .type = &count_type, .least = 1, .most = MAX_MIB},
    {KEY(store_config, import_mib), .type = &count_type, .least = 1, .most = MAX_MIB},
    {KEY(store_config, total_mib), .type = &limit_type, .least = 1, .most = MAX_MIB},
    {0},
};

static const struct setting physics_settings[] = {
    {KEY(physics_config, substeps), .type = &substeps_type, .least = 1, .most = MAX_SUBSTEPS},
    {KEY(physics_config, solver), .type = &choice_type, .choices = solver_choices},
    {KEY(physics_config, gravity), .type = &switchable_type, .least = 0, .most = MAX_GRAVITY,
     .when_on = DEFAULT_GRAVITY, .unit = "metres a second squared, downward"},
    {KEY_AT("sweeps", physics_config, avbd.sweeps), .type = &count_type, .least = 1, .most = MAX_SWEEPS},
    {KEY_AT("avbd_penalty", physics_config, avbd.penalty), .type = &real_type, .least = MIN_AVBD_PENALTY,
     .most = MAX_AVBD_PENALTY},
    {KEY_AT("avbd_alpha", physics_config, avbd.alpha), .type = &real_type, .least = MIN_AVBD_ALPHA,
     .most = MAX_AVBD_ALPHA},
    {KEY_AT("avbd_beta", physics_config, avbd.beta), .type = &real_type, .least = MIN_AVBD_BETA,
     .most = MAX_AVBD_BETA},
    {KEY_AT("straggler_timeout", physics_config, straggler_timeout_ms), .type = &duration_type, .least = 1,
     .most = MAX_STRAGGLER_TIMEOUT_MS},
    {0},
};

/* Loaded in this order, whatever the file's: presets start from the finished physics section. */
static const struct setting settings[] = {
    {KEY(config, socket), .type = &path_type, .most = CONFIG_SOCKET_BYTES - 1},
    {KEY(config, socket_group), .type = &group_type, .most = CONFIG_NAME_BYTES - 1},
    {KEY(config, cores), .type = &cores_type},
    {KEY(config, pin_cores), .type = &switch_type},
    {KEY(config, realtime_priority), .type = &optional_count_type, .least = 1, .most = MAX_PRIORITY,
     .when_on = USUAL_PRIORITY},
    {KEY(config, lock_memory), .type = &switch_type},
    {KEY(config, event_loop), .type = &choice_type, .choices = event_loops},
    {KEY(config, shared_names), .type = &names_type},
    {KEY(config, capacity), .members = capacity_settings},
    {KEY(config, per_user), .members = per_user_settings},
    {KEY(config, store), .members = store_settings},
    {KEY(config, physics), .members = physics_settings},
    {.key = "presets", .members = physics_settings, .collection = &presets},
    {0},
};

/* A client's default share must fit in the total, or no game could open a world with its defaults. */
static bool fit_client_share(const struct place *top, const char *name, uint32_t total, uint32_t *share) {
    if (*share <= total) return true;
    char key[32];
    (void)snprintf(key, sizeof key, "%s_per_client", name);
    const struct node *given = node_child(node_child(top->node, "capacity"), key);
    if (given)
        return refuse_at(top->error, top->source, given->line,
                         "capacity.%s: %u is more than capacity.%s, which is %u; "
                         "lower the one or raise the other",
                         key, *share, name, total);
    *share = total;
    return true;
}

static bool fit_client_shares(const struct place *top, struct capacity_config *capacity) {
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++)
        if (!fit_client_share(top, extra_rule(extra).name, capacity->extras[extra],
                              &capacity->extras_per_client[extra]))
            return false;
    return fit_client_share(top, "agents", capacity->agents, &capacity->agents_per_client);
}

static bool load_source(const struct source *source, uint64_t memory_bytes, struct config *config,
                        struct error *error) {
    struct outline *outline = outline_read(source, MAX_NODES, error);
    if (!outline) return false;
    const struct place top = {.source = source, .error = error, .node = outline_root(outline)};
    bool ok = document_check(&top, settings) && document_load(&top, settings, config);
    if (ok) {
        fit_defaults_to_memory(config, top.node, memory_bytes);
        ok = fit_client_shares(&top, &config->capacity);
    }
    outline_free(outline);
    return ok;
}

static bool load_file(const char *path, uint64_t memory_bytes, struct config *config, struct error *error) {
    struct source source;
    if (!source_read(path, &source, error)) return false;
    const bool ok = load_source(&source, memory_bytes, config, error);
    source_free(&source);
    return ok;
}

bool config_load_within(const char *path, uint64_t memory_bytes, struct config *config, struct error *error) {
    struct config fresh;
    config_defaults(&fresh);
    if (!path)
        fit_defaults_to_memory(&fresh, NULL, memory_bytes);
    else if (!load_file(path, memory_bytes, &fresh, error))
        return false;
    *config = fresh;
    return true;
}

bool config_load(const char *path, struct config *config, struct error *error) {
    return config_load_within(path, UINT64_MAX, config, error);
}

void config_print(const struct config *config, FILE *out) { document_print(settings, config, out); }
