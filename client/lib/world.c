/* The public functions that open, close and poll worlds. */
#include "client/lib/world.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/lib/error.h"
#include "client/lib/record_file.h"
#include "client/lib/sized_struct.h"

/* ---- Options */

/* Points the option at a copy, or sets it to NULL if it is empty. */
static jostle_status copy_text(const char *option, const char **text, char copy[WIRE_NAME_BYTES]) {
    const size_t length = *text ? strnlen(*text, WIRE_NAME_BYTES) : 0;
    if (length == WIRE_NAME_BYTES)
        return client_fail(JOSTLE_E_INVALID, "%s is longer than %d bytes", option, WIRE_NAME_BYTES - 1);
    *text = length > 0 ? memcpy(copy, *text, length + 1) : NULL;
    return JOSTLE_OK;
}

static jostle_status read_options(jostle_world *world, const jostle_options *given) {
    jostle_options *options = &world->options;
    jostle_status status =
        given ? sized_struct_read(SIZED_STRUCT("options", jostle_options, simulation_version, preset), given,
                                  options)
              : JOSTLE_OK;
    if (status == JOSTLE_OK && options->reserved)
        status = client_fail(JOSTLE_E_INVALID, "options.reserved is %u; it must be 0", options->reserved);

    if (status == JOSTLE_OK) status = copy_text("name", &options->name, world->name);
    return status == JOSTLE_OK ? copy_text("preset", &options->preset, world->preset) : status;
}

/* Each row is a member of jostle_options, and the member of struct world_params that it stands for. */
#define CAPACITY_OPTION(id, name, ...) OPTION(max_##name, capacity.name)
#define WORLD_OPTIONS                                  \
    OPTION(substeps, settings.substeps)                \
    OPTION(solver, settings.solver)                    \
    OPTION(gravity, settings.gravity)                  \
    OPTION(units_per_metre, settings.units_per_metre)  \
    OPTION(up_axis, settings.up_axis)                  \
    OPTION(flags, settings.flags)                      \
    OPTION(sweeps, settings.avbd.sweeps)               \
    OPTION(avbd_penalty, settings.avbd.penalty)        \
    OPTION(avbd_alpha, settings.avbd.alpha)            \
    OPTION(avbd_beta, settings.avbd.beta)              \
    OPTION(straggler_timeout_ms, straggler_timeout_ms) \
    OPTION(route_cache_mib, route_cache_mib)           \
    OPTION(flight_seconds, flight_seconds)             \
    OPTION(flight_mib, flight_mib)                     \
    OPTION(max_agents, capacity.agents)                \
    OPTIONAL_ARRAYS(CAPACITY_OPTION)

static struct world_params requested_params(const jostle_options *options) {
    struct world_params params = {0};
#define OPTION(option, param) params.param = options->option;
    WORLD_OPTIONS
#undef OPTION
    if (!options->name) params.straggler_timeout_ms = 0;
    return params;
}

static void describe_open_world(jostle_world *world) {
    const struct backend *backend = world->backend;
    jostle_options *options = &world->options;
#define OPTION(option, param) options->option = backend->params.param;
    WORLD_OPTIONS
#undef OPTION
    options->size = sizeof *options;
    options->simulation_version = backend->simulation_version;
    options->socket = backend->socket;
    if (options->members == 0) options->members = 1;
    world->info = (jostle_info){.settings_hash = backend->settings_hash,
                                .simulation_version = backend->simulation_version,
                                .ring_slots = backend->params.ring_slots,
                                .options = options};
}

/* ---- Worlds */

jostle_status jostle_open(const jostle_options *options, jostle_world **world) {
    if (!world) return client_fail(JOSTLE_E_INVALID, "jostle_open: world is NULL");
    jostle_world *opened = calloc(1, sizeof *opened);
    if (!opened) return client_fail_errno("allocate a world");
    jostle_status status = read_options(opened, options);
    const struct world_params requested = requested_params(&opened->options);
    struct backend *backend = NULL;
    if (status == JOSTLE_OK) status = backend_open(&opened->options, &requested, &backend);
    if (status != JOSTLE_OK) {
        free(opened);
        return status;
    }
    opened->backend = backend;
    opened->slot_levels = malloc(backend->params.ring_slots * sizeof *opened->slot_levels);
    if (!opened->slot_levels) {
        jostle_close(opened);
        return client_fail(JOSTLE_E_SYSTEM, "cannot allocate a world");
    }
    describe_open_world(opened);
    *world = opened;
    return JOSTLE_OK;
}

void jostle_close(jostle_world *world) {
    if (!world) return;
    backend_close(world->backend);
    free(world->slot_levels);
    free(world);
}

const jostle_info *jostle_get_info(const jostle_world *world) { return world ? &world->info : NULL; }

jostle_status jostle_check_recording(jostle_world *world) {
    if (!world) return client_fail(JOSTLE_E_INVALID, "jostle_check_recording: world is NULL");
    return backend_check_recording(world->backend);
}

jostle_status jostle_save_flight_recording(jostle_world *world, const char *path, const char **saved) {
    if (!world || !path)
        return client_fail(JOSTLE_E_INVALID, "jostle_save_flight_recording: %s is NULL",
                           world ? "path" : "world");
    if (world->options.flight_seconds == 0)
        return client_fail(JOSTLE_E_INVALID, "the world has no flight recorder; open it with flight_seconds");
    int fd = -1;
    jostle_status status = record_file_create(path, world->flight_path, &fd);
    if (status != JOSTLE_OK) return status;
    status = backend_save_flight_recording(world->backend, fd);
    close(fd);
    if (saved && status == JOSTLE_OK) *saved = world->flight_path;
    return status;
}

jostle_status jostle_set_threads(uint32_t count) {
    if (count > MAX_THREADS)
        return client_fail(JOSTLE_E_INVALID, "jostle_set_threads: count is %u; it must be at most %d", count,
                           MAX_THREADS);
    backend_set_threads(count);
    return JOSTLE_OK;
}

jostle_status jostle_set_job_system(const jostle_job_system *jobs) {
    jostle_job_system copy = {0};
    if (jobs) {
        const jostle_status status =
            sized_struct_read(SIZED_STRUCT("jobs", jostle_job_system, context, context), jobs, &copy);
        if (status != JOSTLE_OK) return status;
        if (copy.worker_count == 0 || copy.worker_count > MAX_THREADS)
            return client_fail(JOSTLE_E_INVALID, "jobs.worker_count is %u; it must be from 1 to %d",
                               copy.worker_count, MAX_THREADS);
        if (!copy.enqueue)
            return client_fail(JOSTLE_E_INVALID,
                               "jobs.enqueue is NULL; to go back to threads, pass NULL for jobs");
    }
    backend_set_job_system(&copy);
    return JOSTLE_OK;
}

/* ---- Polling */

jostle_level *world_missing_level(const jostle_world *world) {
    const struct ring *ring = &world->backend->ring;
    const uint64_t next = ring_solved(ring) + 1;
    const uint32_t slot = ring_slot(ring, next);
    for (uint32_t i = 0; next <= world->submitted && i < world->slots[slot].level_count; i++)
        if (world->slot_levels[slot].submitted[i]->state != LEVEL_HELD)
            return world->slot_levels[slot].submitted[i];
    return NULL;
}

void world_signal_if_due(jostle_world *world) {
    struct backend *backend = world->backend;
    if (!world->is_polled || world->waited == world->submitted) return;
    if (ring_solved(&backend->ring) > world->waited || !backend_is_ready(backend) ||
        world_missing_level(world))
        backend_signal(backend);
}

int jostle_fd(jostle_world *world) {
    if (!world) return client_fail(JOSTLE_E_INVALID, "jostle_fd: world is NULL");
    if (world->backend->poll_fd < 0)
        return client_fail(JOSTLE_E_UNAVAILABLE,
                           "this system has no descriptors; poll with jostle_wait and 0 ms");
    if (!world->is_polled) {
        world->is_polled = true;
        ring_ask_for_wake(&world->backend->ring, true);
        world_signal_if_due(world);
    }
    return world->backend->poll_fd;
}
