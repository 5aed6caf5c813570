/* The settings of jostled: their keys, ranges and defaults, and the loading of a configuration file.
 *
 * To add a setting, add a field to config.h, its default to config_defaults, and a row to one of the tables
 * below. Then document it in config/jostle.yaml and docs/reference/configuration.md. */
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "config/daemon/config.h"
#include "config/text/keyword.h"
#include "config/text/number.h"
#include "config/yaml/setting.h"
#include "jostle/store_records.h"
#include "shm/base/text.h"
#include "shm/ring/frame_arrays.h"
#include "shm/ring/ring.h"
#include "shm/validate/ranges.h"
#include "shm/validate/settings.h"

enum { MAX_TOTAL = 1000000000, MAX_WORLDS = 65536, MAX_CLIENTS = 65536, MAX_MIB = 1 << 20 };

enum { MAX_CPU = CPU_SETSIZE - 1, PRIORITY_WHEN_ON = 10, MAX_PRIORITY = 99, MAX_YAML_NODES = 4096 };

/* ---- Types of value that only the daemon has */

static bool socket_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    (void)setting;
    bool unused;
    if (parse_boolean_word(text, &unused)) return error_set(error, "\"%.40s\" is not a path", text);
    if (*text == '~' || strchr(text, '$'))
        return error_set(error, "\"%.40s\" would not be expanded: write the path in full", text);
    return copy_setting_text(value, CONFIG_SOCKET_BYTES, matches_keyword(text, "auto") ? "" : text, error);
}

static void socket_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    print_yaml_text(*(const char *)value ? value : "auto", out);
}

static const struct setting_type socket_type = {
    .parse = socket_parse, .print = socket_print, .description = "auto, or a path of at most 107 bytes"};

static bool group_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    (void)setting;
    const bool is_none = matches_keyword(text, "none") || matches_keyword(text, "off");
    return copy_setting_text(value, CONFIG_NAME_BYTES, is_none ? "" : text, error);
}

static void group_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    print_yaml_text(*(const char *)value ? value : "none", out);
}

static const struct setting_type group_type = {
    .parse = group_parse, .print = group_print, .description = "none, or a group's name or number"};

static bool priority_parse(const struct setting *setting, const char *text, void *value,
                           struct error *error) {
    (void)setting;
    bool on = false;
    if (!parse_boolean_word(text, &on) && !means_off(text))
        return parse_count(text, 0, MAX_PRIORITY, value, error);
    *(uint32_t *)value = on ? PRIORITY_WHEN_ON : 0;
    return true;
}

static void priority_print(const struct setting *setting, const void *value, FILE *out) {
    if (*(const uint32_t *)value == 0)
        (void)fputs("off", out);
    else
        count_type.print(setting, value, out);
}

static const struct setting_type priority_type = {.parse = priority_parse,
                                                  .print = priority_print,
                                                  .description = "off, on, or a whole number from 1 to 99"};

/* Scans a CPU number and the spaces around it. A number above MAX_CPU saturates instead of overflowing. */
static bool scan_cpu(const char **at, unsigned *cpu) {
    *at += strspn(*at, " ");
    const char *start = *at;
    for (*cpu = 0; **at >= '0' && **at <= '9'; ++*at)
        if (*cpu <= MAX_CPU) *cpu = *cpu * 10 + (unsigned)(**at - '0');
    const bool found = *at != start;
    *at += strspn(*at, " ");
    return found;
}

static bool scan_range(const char **at, unsigned *first, unsigned *last) {
    if (!scan_cpu(at, first)) return false;
    *last = *first;
    if (**at != '-') return true;
    ++*at;
    return scan_cpu(at, last);
}

static bool add_cpu(struct core_list *cores, unsigned cpu, struct error *error) {
    for (uint32_t i = 0; i < cores->count; i++)
        if (cores->cpus[i] == cpu) return error_set(error, "CPU %u is named twice", cpu);
    if (cores->count == CONFIG_MAX_CORES)
        return error_set(error, "there are more than %d CPUs in the list", CONFIG_MAX_CORES);
    cores->cpus[cores->count++] = (uint16_t)cpu;
    return true;
}

/* Adds ranges such as "2,3,8-11", which commas or spaces separate. */
static bool add_ranges(struct core_list *cores, const char *text, struct error *error) {
    for (const char *at = text;; at += *at == ',') {
        unsigned first, last;
        if (!scan_range(&at, &first, &last)) return error_set(error, "\"%.40s\" is not a list of CPUs", text);
        if (first > MAX_CPU || last > MAX_CPU)
            return error_set(error, "\"%.40s\" names a CPU above %d", text, MAX_CPU);
        if (last < first)
            return error_set(error, "%u-%u runs backward: write %u-%u", first, last, last, first);
        for (unsigned cpu = first; cpu <= last; cpu++)
            if (!add_cpu(cores, cpu, error)) return false;
        if (!*at) return true;
    }
}

static bool read_cores(const char *text, struct core_list *cores, struct error *error) {
    struct core_list parsed = {0};
    if (!matches_keyword(text, "auto") && !add_ranges(&parsed, text, error)) return false;
    *cores = parsed;
    return true;
}

/* On a command line a single number is a CPU, as for taskset. In a file it could just as well be a count. */
static bool cores_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    (void)setting;
    unsigned cpu;
    const char *rest = text;
    if (!scan_cpu(&rest, &cpu) || *rest || cpu == 0 || cpu > CONFIG_MAX_CORES)
        return read_cores(text, value, error);
    if (cpu == 1)
        return error_set(error, "\"1\" is ambiguous: write [1] for CPU 1, or [0] for the first CPU");
    return error_set(error, "\"%u\" is ambiguous: write [%u] for CPU %u, or 0-%u for %u CPUs", cpu, cpu, cpu,
                     cpu - 1, cpu);
}

static bool cores_parse_list(const struct setting *setting, const struct node *list, void *value,
                             struct error *error) {
    (void)setting;
    if (!list->first) return error_set(error, "the list is empty");
    struct core_list parsed = {0};
    for (const struct node *item = list->first; item; item = item->next)
        if (!add_ranges(&parsed, item->text, error)) return false;
    *(struct core_list *)value = parsed;
    return true;
}

static void cores_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    const struct core_list *cores = value;
    for (uint32_t i = 0; i < cores->count; i++)
        (void)fprintf(out, "%s%u", i ? ", " : "[", (unsigned)cores->cpus[i]);
    (void)fputs(cores->count ? "]" : "auto", out);
}

static const struct setting_type cores_type = {.parse = cores_parse,
                                               .parse_list = cores_parse_list,
                                               .print = cores_print,
                                               .description =
                                                   "auto, a range such as 2-7, or a list such as [2, 3]"};

static bool add_name(struct name_list *list, const char *name, struct error *error) {
    const char *star = strchr(name, '*');
    if (!*name) return error_set(error, "a name is empty");
    if (star && star[1]) return error_set(error, "\"%.40s\" has a * before its end", name);
    if (list->count == CONFIG_MAX_SHARED_NAMES) return error_set(error, "there are too many names");
    return copy_setting_text(list->names[list->count++], CONFIG_NAME_BYTES, name, error);
}

static bool names_parse_list(const struct setting *setting, const struct node *list, void *value,
                             struct error *error) {
    (void)setting;
    for (const struct node *item = list->first; item; item = item->next)
        if (!add_name(value, item->text, error)) return false;
    return true;
}

static bool names_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    (void)setting;
    bool on;
    if (parse_boolean_word(text, &on) || matches_keyword(text, "all") || matches_keyword(text, "none"))
        return error_set(
            error, "\"%.40s\" would be a world's name: write [\"*\"] for every name, or [] for none", text);
    if (strchr(text, ',')) return error_set(error, "\"%.40s\" needs square brackets around it", text);
    return add_name(value, text, error);
}

static void names_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    const struct name_list *list = value;
    (void)fputc('[', out);
    for (uint32_t i = 0; i < list->count; i++) {
        if (i > 0) (void)fputs(", ", out);
        print_yaml_text(list->names[i], out);
    }
    (void)fputc(']', out);
}

static void names_describe(const struct setting *setting, struct phrase *allowed) {
    (void)setting;
    APPEND(allowed, "a list of up to %d names, such as [overworld, \"lobby-*\"]", CONFIG_MAX_SHARED_NAMES);
}

static const struct setting_type names_type = {
    .parse = names_parse, .parse_list = names_parse_list, .print = names_print, .describe = names_describe};

static void *add_preset(void *owner, const char *name, struct error *error) {
    struct config *config = owner;
    struct preset *preset = &config->presets[config->preset_count];
    if (!*name) {
        error_set(error, "a preset needs a name");
    } else if (config->preset_count == CONFIG_MAX_PRESETS) {
        error_set(error, "there may be at most %d presets", CONFIG_MAX_PRESETS);
    } else if (copy_setting_text(preset->name, sizeof preset->name, name, error)) {
        config->preset_count++;
        preset->physics = config->physics;
        return &preset->physics;
    }
    return NULL;
}

static const void *get_preset(const void *owner, uint32_t index, const char **name) {
    const struct config *config = owner;
    if (index >= config->preset_count) return NULL;
    *name = config->presets[index].name;
    return &config->presets[index].physics;
}

static const struct collection presets = {.add = add_preset, .get = get_preset};

/* ---- The tables of settings */

_Static_assert(sizeof(enum event_loop_choice) == sizeof(uint32_t), "choice_type writes 32 bits");

static const struct choice event_loops[] = {
    {"auto", EVENT_LOOP_AUTO}, {"io_uring", EVENT_LOOP_IO_URING}, {"epoll", EVENT_LOOP_EPOLL}, {0}};
static const struct choice limit_keywords[] = {{"unlimited", UINT32_MAX}, {"off", UINT32_MAX}, {0}};
static const struct choice share_keywords[] = {
    {"auto", SHARE_AUTO}, {"unlimited", UINT32_MAX}, {"off", UINT32_MAX}, {0}};

/* A count that may also be "unlimited", and one that may be "auto" as well. */
#define LIMIT .type = &count_type, .choices = limit_keywords
#define SHARE .type = &count_type, .choices = share_keywords

#define CAPACITY_SETTINGS(id, name, ...)                                                                    \
    {KEY_AT(#name, capacity_config, records[ARRAY_##id]), .type = &count_type, .max = MAX_TOTAL},           \
        {KEY_AT(#name "_per_client", capacity_config, records_per_client[ARRAY_##id]), .type = &count_type, \
         .max = MAX_##id},
#define PER_USER_SETTING(id, name, ...) \
    {KEY_AT(#name, user_capacity, records[ARRAY_##id]), SHARE, .max = MAX_TOTAL},

static const struct setting capacity_settings[] = {
    {KEY(capacity_config, agents), .type = &count_type, .min = 1, .max = MAX_TOTAL},
    {KEY(capacity_config, agents_per_client), .type = &count_type, .min = 1, .max = MAX_AGENTS},
    {KEY(capacity_config, worlds), .type = &count_type, .min = 1, .max = MAX_WORLDS},
    {KEY(capacity_config, clients), .type = &count_type, .min = 1, .max = MAX_CLIENTS},
    {KEY(capacity_config, ring_slots), .type = &count_type, .min = MIN_RING_SLOTS, .max = MAX_RING_SLOTS},
    OPTIONAL_ARRAYS(CAPACITY_SETTINGS) /* two for each optional array of a frame */
    {KEY(capacity_config, world_mib), LIMIT, .min = 1, .max = MAX_MIB},
    {KEY(capacity_config, level_mib), .type = &count_type, .min = 1, .max = MAX_MIB},
    {KEY(capacity_config, route_cache_mib), .type = &count_type, .min = MIN_ROUTE_CACHE_MIB,
     .max = MAX_ROUTE_CACHE_MIB},
    {KEY(capacity_config, levels_per_world), .type = &count_type, .min = 1,
     .max = CONFIG_MAX_LEVELS_PER_WORLD},
    {KEY(capacity_config, recordings), .type = &count_type, .max = MAX_CLIENTS},
    {KEY(capacity_config, recording_queue_mib), .type = &count_type, .min = 1, .max = MAX_MIB},
    {0},
};

static const struct setting per_user_settings[] = {
    {KEY(user_capacity, agents), SHARE, .min = 1, .max = MAX_TOTAL},
    {KEY(user_capacity, worlds), SHARE, .min = 1, .max = MAX_WORLDS},
    {KEY(user_capacity, clients), SHARE, .min = 1, .max = MAX_CLIENTS},
    OPTIONAL_ARRAYS(PER_USER_SETTING) /* one for each optional array of a frame */
    {KEY(user_capacity, world_mib), SHARE, .min = 1, .max = MAX_MIB},
    {KEY(user_capacity, level_mib), SHARE, .min = 1, .max = MAX_MIB},
    {KEY(user_capacity, recordings), SHARE, .max = MAX_CLIENTS},
    {KEY(user_capacity, stores), SHARE, .max = MAX_WORLDS},
    {KEY(user_capacity, store_mib), SHARE, .min = 1, .max = MAX_TOTAL},
    {0},
};

static const struct setting store_settings[] = {
    {KEY(store_config, chunk_size), .type = &real_type, .min = MIN_CHUNK_SIZE_M, .max = MAX_CHUNK_SIZE_M,
     .unit = "metres"},
    {KEY(store_config, region_entities), .type = &count_type, .min = 1, .max = JOSTLE_MAX_REGION_ENTITIES},
    {KEY(store_config, count), .type = &count_type, .max = MAX_WORLDS},
    {KEY(store_config, entities), .type = &count_type, .min = 1, .max = MAX_TOTAL},
    {KEY(store_config, memory_mib), .type = &count_type, .min = 1, .max = MAX_MIB},
    {KEY(store_config, import_mib), .type = &count_type, .min = 1, .max = MAX_MIB},
    {KEY(store_config, total_mib), LIMIT, .min = 1, .max = MAX_MIB},
    {0},
};

static const struct setting physics_settings[] = {
    {KEY(physics_config, substeps), .type = &substeps_type, .min = 1, .max = MAX_SUBSTEPS},
    {KEY(physics_config, solver), .type = &choice_type, .choices = solver_choices},
    {KEY(physics_config, gravity), .type = &real_or_off_type, .min = 0, .max = MAX_GRAVITY,
     .when_on = DEFAULT_GRAVITY, .unit = "metres per second squared, downward"},
    {KEY_AT("sweeps", physics_config, avbd.sweeps), .type = &count_type, .min = 1, .max = MAX_SWEEPS},
    {KEY_AT("avbd_penalty", physics_config, avbd.penalty), .type = &real_type, .min = MIN_AVBD_PENALTY,
     .max = MAX_AVBD_PENALTY},
    {KEY_AT("avbd_alpha", physics_config, avbd.alpha), .type = &real_type, .min = MIN_AVBD_ALPHA,
     .max = MAX_AVBD_ALPHA},
    {KEY_AT("avbd_beta", physics_config, avbd.beta), .type = &real_type, .min = MIN_AVBD_BETA,
     .max = MAX_AVBD_BETA},
    {KEY_AT("straggler_timeout", physics_config, straggler_timeout_ms), .type = &duration_type, .min = 1,
     .max = MAX_STRAGGLER_TIMEOUT_MS},
    {0},
};

/* Keys are loaded in this order, whatever their order in the file, so presets inherit the file's physics. */
static const struct setting settings[] = {
    {KEY(config, socket), .type = &socket_type},
    {KEY(config, socket_group), .type = &group_type},
    {KEY(config, cores), .type = &cores_type},
    {KEY(config, pin_cores), .type = &boolean_type},
    {KEY(config, realtime_priority), .type = &priority_type},
    {KEY(config, lock_memory), .type = &boolean_type},
    {KEY(config, event_loop), .type = &choice_type, .choices = event_loops},
    {KEY(config, shared_names), .type = &names_type},
    {KEY(config, capacity), .members = capacity_settings},
    {KEY(config, per_user), .members = per_user_settings},
    {KEY(config, store), .members = store_settings},
    {KEY(config, physics), .members = physics_settings},
    {.key = "presets", .members = physics_settings, .collection = &presets},
    {0},
};

/* ---- Defaults */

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
                     .route_cache_mib = builtin.route_cache_mib,
                     .levels_per_world = 4096,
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

/* ---- Defaults under a memory limit */

/* The worlds get 1/2 of the limit, the stores 1/4 and the levels 1/8. The last 1/8 is for the program itself,
 * its threads, the solver memory that small worlds share, level builds, and memory that is about to be freed.
 */
enum { WORLDS_DIVISOR = 2, STORES_DIVISOR = 4, LEVELS_DIVISOR = 8 };

/* One recording's queue gets 1/32 of capacity.world_mib, a world with the default max_agents gets 1/4, and so
 * does its route cache. */
enum { QUEUE_DIVISOR = 32, DEFAULT_WORLD_DIVISOR = 4 };

/* Somewhat less than the PBD solver reserves in a world without goals. It only sizes the defaults: when a
 * world opens, the solver is asked for the exact figure. */
enum { BYTES_PER_AGENT = 1900 };

static uint32_t clamp(uint64_t value, uint32_t max) {
    return value < 1 ? 1 : value < max ? (uint32_t)value : max;
}

/* Lowers a value to `max`, unless the file sets its key. */
static void cap_default(const struct node *section, const char *key, uint32_t *value, uint64_t max) {
    if (!node_child(section, key)) *value = clamp(max, *value);
}

static void fit_worlds(struct capacity_config *capacity, const struct node *section) {
    if (capacity->world_mib == UINT32_MAX) return;
    const uint64_t agents = ((uint64_t)capacity->world_mib << 20) / BYTES_PER_AGENT;
    cap_default(section, "agents_per_client", &capacity->agents_per_client, agents / DEFAULT_WORLD_DIVISOR);
    /* A file whose agents_per_client is valid without a memory limit must stay valid with one. */
    cap_default(section, "agents", &capacity->agents,
                agents > capacity->agents_per_client ? agents : capacity->agents_per_client);
    cap_default(section, "recording_queue_mib", &capacity->recording_queue_mib,
                capacity->world_mib / QUEUE_DIVISOR);
    const uint32_t cache_mib = capacity->world_mib / DEFAULT_WORLD_DIVISOR;
    cap_default(section, "route_cache_mib", &capacity->route_cache_mib,
                cache_mib > MIN_ROUTE_CACHE_MIB ? cache_mib : MIN_ROUTE_CACHE_MIB);
}

static void fit_stores(struct store_config *store, const struct node *section) {
    cap_default(section, "memory_mib", &store->memory_mib, store->total_mib);
    cap_default(section, "import_mib", &store->import_mib, store->total_mib);
}

/* `file` is the root of the configuration file, or NULL. */
static void fit_defaults_to_memory(struct config *config, const struct node *file, uint64_t memory_bytes) {
    const struct node *capacity = node_child(file, "capacity"), *store = node_child(file, "store");
    if (memory_bytes != UINT64_MAX) {
        const uint64_t memory_mib = memory_bytes >> 20;
        cap_default(capacity, "world_mib", &config->capacity.world_mib,
                    clamp(memory_mib / WORLDS_DIVISOR, MAX_MIB));
        cap_default(capacity, "level_mib", &config->capacity.level_mib, memory_mib / LEVELS_DIVISOR);
        cap_default(store, "total_mib", &config->store.total_mib,
                    clamp(memory_mib / STORES_DIVISOR, MAX_MIB));
    }
    fit_worlds(&config->capacity, capacity);
    fit_stores(&config->store, store);
}

/* ---- Loading */

/* The default capacity of one client must fit in the total, or no game could open a world with its defaults.
 * It is lowered if the file leaves it out, and is an error if the file sets it. */
static bool fit_per_client(const struct location *root, const char *name, uint32_t total,
                           uint32_t *per_client) {
    if (*per_client <= total) return true;
    char key[32];
    (void)snprintf(key, sizeof key, "%s_per_client", name);
    const struct node *node = node_child(node_child(root->node, "capacity"), key);
    if (node)
        return file_error(
            root->error, root->path, node->line,
            "capacity.%s: %u is more than capacity.%s, which is %u; lower the first or raise the second", key,
            *per_client, name, total);
    *per_client = total;
    return true;
}

static bool load_root(const struct location *root, uint64_t memory_bytes, struct config *config) {
    if (!settings_load(root, settings, config)) return false;
    fit_defaults_to_memory(config, root->node, memory_bytes);
    struct capacity_config *capacity = &config->capacity;
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++)
        if (!fit_per_client(root, array_info(array)->name, capacity->records[array],
                            &capacity->records_per_client[array]))
            return false;
    return fit_per_client(root, "agents", capacity->agents, &capacity->agents_per_client);
}

bool config_load_within(const char *path, uint64_t memory_bytes, struct config *config, struct error *error) {
    struct config loaded;
    config_defaults(&loaded);
    if (path) {
        struct document *document = document_read(path, MAX_YAML_NODES, error);
        if (!document) return false;
        const struct location root = {.path = path, .error = error, .node = document->root};
        const bool ok = load_root(&root, memory_bytes, &loaded);
        document_free(document);
        if (!ok) return false;
    } else {
        fit_defaults_to_memory(&loaded, NULL, memory_bytes);
    }
    *config = loaded;
    return true;
}

bool config_load(const char *path, struct config *config, struct error *error) {
    return config_load_within(path, UINT64_MAX, config, error);
}

bool config_parse_cores(const char *text, struct core_list *cores, struct error *error) {
    struct error reason;
    if (read_cores(text, cores, &reason)) return true;
    return error_set(error, "%s; write auto, a range such as 2-7, or a list such as 2,3,8-11", reason.text);
}

void config_print(const struct config *config, FILE *out) { settings_print(settings, config, out); }

/* ---- Looking up loaded settings */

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
