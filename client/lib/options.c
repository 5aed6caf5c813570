#include "client/lib/options.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "client/lib/error.h"

enum { MAX_OPTIONS_BYTES = 4096 };

/* A size that ends inside a field is a mistake, and would leave half a pointer. */
static bool is_possible_size(uint32_t size) {
    const size_t field_bytes = size < offsetof(jostle_options, members) ? sizeof(char *) : sizeof(uint32_t);
    return size >= offsetof(jostle_options, socket) && size <= MAX_OPTIONS_BYTES && size % field_bytes == 0;
}

jostle_status check_unknown_fields(const char *name, const void *given, size_t known_bytes, uint32_t size) {
    for (size_t i = known_bytes; i < size; i++)
        if (((const unsigned char *)given)[i])
            return client_fail(JOSTLE_E_INVALID,
                               "%s.size is %u, and a field at byte %zu is set that this libjostle does not "
                               "have; install a newer one",
                               name, size, i);
    return JOSTLE_OK;
}

static jostle_status check_size(const jostle_options *given) {
    if (!is_possible_size(given->size))
        return client_fail(JOSTLE_E_INVALID, "options.size is %u; set it to sizeof(jostle_options)",
                           given->size);
    return check_unknown_fields("options", given, sizeof *given, given->size);
}

static const char *null_if_empty(const char *text) { return text && *text ? text : NULL; }

static bool fits_wire(const char *text) { return !text || strnlen(text, WIRE_NAME_BYTES) < WIRE_NAME_BYTES; }

/* The daemon checks the rest, so that a later one can allow more. */
static jostle_status check_fields(const jostle_options *options) {
    if (options->reserved)
        return client_fail(JOSTLE_E_INVALID, "options.reserved is %u; it must be 0", options->reserved);
    if (!fits_wire(options->name))
        return client_fail(JOSTLE_E_INVALID, "name is longer than %d bytes", WIRE_NAME_BYTES - 1);
    if (!fits_wire(options->preset))
        return client_fail(JOSTLE_E_INVALID, "preset is longer than %d bytes", WIRE_NAME_BYTES - 1);
    return JOSTLE_OK;
}

jostle_status options_read(const jostle_options *given, jostle_options *options) {
    jostle_options copy = {0};
    if (given) {
        const jostle_status status = check_size(given);
        if (status != JOSTLE_OK) return status;
        memcpy(&copy, given, given->size < sizeof copy ? given->size : sizeof copy);
    }
    copy.name = null_if_empty(copy.name);
    copy.preset = null_if_empty(copy.preset);
    const jostle_status status = check_fields(&copy);
    if (status == JOSTLE_OK) *options = copy;
    return status;
}

static struct world_terms terms_of(const jostle_options *options) {
    return (struct world_terms){.max_agents = options->max_agents,
                                .substeps = options->substeps,
                                .solver = options->solver,
                                .gravity = options->gravity,
                                .units_per_metre = options->units_per_metre,
                                .up_axis = options->up_axis,
                                .flags = options->flags,
                                .room = {[EXTRA_OBSTACLES] = options->max_obstacles,
                                         [EXTRA_PUSHES] = options->max_pushes,
                                         [EXTRA_BLASTS] = options->max_blasts,
                                         [EXTRA_QUERIES] = options->max_queries,
                                         [EXTRA_HITS] = options->max_hits,
                                         [EXTRA_EVENTS] = options->max_events},
                                .avbd = {.sweeps = options->sweeps,
                                         .penalty = options->avbd_penalty,
                                         .alpha = options->avbd_alpha,
                                         .beta = options->avbd_beta},
                                .straggler_timeout_ms = options->name ? options->straggler_timeout_ms : 0};
}

struct hello options_hello(const jostle_options *options) {
    struct hello hello = {.type = MESSAGE_HELLO,
                          .magic = PROTOCOL_MAGIC,
                          .protocol_version = PROTOCOL_VERSION,
                          .simulation_version = options->simulation_version,
                          .features = PROTOCOL_FEATURES,
                          .required_features = options->name ? FEATURE_NAMES : 0,
                          .members = options->members,
                          .terms = terms_of(options)};
    if (options->name) (void)snprintf(hello.name, sizeof hello.name, "%s", options->name);
    if (options->preset) (void)snprintf(hello.preset, sizeof hello.preset, "%s", options->preset);
    return hello;
}

jostle_options options_in_effect(const struct hello *hello, const struct welcome *welcome) {
    const struct world_terms *terms = &welcome->terms;
    return (jostle_options){.size = sizeof(jostle_options),
                            .simulation_version = welcome->simulation_version,
                            .name = null_if_empty(hello->name),
                            .preset = null_if_empty(hello->preset),
                            .members = hello->members ? hello->members : 1,
                            .max_agents = terms->max_agents,
                            .substeps = terms->substeps,
                            .solver = terms->solver,
                            .gravity = terms->gravity,
                            .units_per_metre = terms->units_per_metre,
                            .up_axis = terms->up_axis,
                            .flags = terms->flags,
                            .max_obstacles = terms->room[EXTRA_OBSTACLES],
                            .max_pushes = terms->room[EXTRA_PUSHES],
                            .max_blasts = terms->room[EXTRA_BLASTS],
                            .max_queries = terms->room[EXTRA_QUERIES],
                            .max_hits = terms->room[EXTRA_HITS],
                            .max_events = terms->room[EXTRA_EVENTS],
                            .sweeps = terms->avbd.sweeps,
                            .avbd_penalty = terms->avbd.penalty,
                            .avbd_alpha = terms->avbd.alpha,
                            .avbd_beta = terms->avbd.beta,
                            .straggler_timeout_ms = terms->straggler_timeout_ms};
}
