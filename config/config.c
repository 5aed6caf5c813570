/* The daemon's settings: their defaults, their keys and their limits. */
#include "config/config.h"

#include <string.h>

#include "config/document.h"
#include "shm/layout.h"
#include "shm/ranges.h"
#include "shm/settings.h"

enum { MAX_TOTAL_AGENTS = 1000000000, MAX_WORLDS = 65536, MAX_CLIENTS = 65536 };

_Static_assert(sizeof(enum event_loop_choice) == sizeof(uint32_t), "choice_type writes 32 bits");

void config_defaults(struct config *config) {
    *config = (struct config){
        .pin_cores = true,
        .event_loop = EVENT_LOOP_AUTO,
        .capacity =
            {.agents = 2000000, .agents_per_client = 65536, .worlds = 256, .clients = 256, .ring_slots = 2},
        .physics = {.substeps = DEFAULT_SUBSTEPS, .solver = JOSTLE_SOLVER_PBD, .gravity = DEFAULT_GRAVITY},
    };
}

static void *add_preset(void *owner, const char *name, struct problem *problem) {
    struct config *config = owner;
    if (!*name) {
        refuse(problem, "a preset needs a name");
        return NULL;
    }
    if (config->preset_count == CONFIG_MAX_PRESETS) {
        refuse(problem, "there may be at most %d presets", CONFIG_MAX_PRESETS);
        return NULL;
    }
    if (!check_text(name, CONFIG_NAME_BYTES - 1, problem)) return NULL;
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
static const struct choice solvers[] = {{"pbd", JOSTLE_SOLVER_PBD}, {"avbd", JOSTLE_SOLVER_AVBD}, {0}};

/* A key has the name of its field. */
#define KEY(owner, field) .key = #field, .offset = offsetof(struct owner, field)

static const struct setting capacity_settings[] = {
    {KEY(capacity_config, agents), .type = &count_type, .least = 1, .most = MAX_TOTAL_AGENTS},
    {KEY(capacity_config, agents_per_client), .type = &count_type, .least = 1, .most = MAX_WORLD_AGENTS},
    {KEY(capacity_config, worlds), .type = &count_type, .least = 1, .most = MAX_WORLDS},
    {KEY(capacity_config, clients), .type = &count_type, .least = 1, .most = MAX_CLIENTS},
    {KEY(capacity_config, ring_slots), .type = &count_type, .least = MIN_RING_SLOTS, .most = MAX_RING_SLOTS},
    {0},
};

static const struct setting physics_settings[] = {
    {KEY(physics_config, substeps), .type = &count_type, .least = 1, .most = MAX_SUBSTEPS},
    {KEY(physics_config, solver), .type = &choice_type, .choices = solvers},
    {KEY(physics_config, gravity), .type = &switchable_type, .least = 0, .most = MAX_GRAVITY,
     .when_on = DEFAULT_GRAVITY, .unit = "metres a second squared, downward"},
    {0},
};

/* Loaded in this order, whatever the file's: presets start from the finished physics section. */
static const struct setting settings[] = {
    {KEY(config, socket), .type = &path_type, .most = CONFIG_SOCKET_BYTES - 1},
    {KEY(config, cores), .type = &cores_type},
    {KEY(config, pin_cores), .type = &switch_type},
    {KEY(config, event_loop), .type = &choice_type, .choices = event_loops},
    {KEY(config, capacity), .members = capacity_settings},
    {KEY(config, physics), .members = physics_settings},
    {.key = "presets", .members = physics_settings, .collection = &presets},
    {0},
};

/* A client's default share must fit in the total, or no game could open a world with its defaults. */
static bool fit_client_share(const struct place *top, struct capacity_config *capacity) {
    if (capacity->agents_per_client <= capacity->agents) return true;
    const struct node *share = node_child(node_child(top->node, "capacity"), "agents_per_client");
    if (share)
        return refuse_at(top->problem, top->source, share->line,
                         "capacity.agents_per_client: %u is more than capacity.agents, which is %u; "
                         "lower the one or raise the other",
                         capacity->agents_per_client, capacity->agents);
    capacity->agents_per_client = capacity->agents;
    return true;
}

static bool load_source(const struct source *source, struct config *config, struct problem *problem) {
    struct outline *outline = outline_read(source, problem);
    if (!outline) return false;
    const struct place top = {.source = source, .problem = problem, .node = outline_root(outline)};
    const bool ok = document_check(&top, settings) && document_load(&top, settings, config) &&
                    fit_client_share(&top, &config->capacity);
    outline_free(outline);
    return ok;
}

bool config_load(const char *path, struct config *config, struct problem *problem) {
    struct source source;
    if (!source_read(path, &source, problem)) return false;
    struct config fresh;
    config_defaults(&fresh);
    const bool ok = load_source(&source, &fresh, problem);
    source_free(&source);
    if (ok) *config = fresh;
    return ok;
}

const struct preset *config_find_preset(const struct config *config, const char *name) {
    for (uint32_t i = 0; i < config->preset_count; i++)
        if (strcmp(config->presets[i].name, name) == 0) return &config->presets[i];
    return NULL;
}

void config_print(const struct config *config, FILE *out) { document_print(settings, config, out); }
