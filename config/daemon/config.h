/* The daemon's settings. settings.c maps YAML keys to these fields, and has their defaults.
 *
 * Ownership: struct config has no pointers, so it can be copied freely and needs no cleanup. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "shm/base/error.h"
#include "shm/ring/frame_arrays.h"
#include "shm/validate/settings.h"

enum {
    CONFIG_MAX_CORES = 256,
    CONFIG_MAX_PRESETS = 64,
    CONFIG_MAX_SHARED_NAMES = 64,
    CONFIG_MAX_LEVELS_PER_WORLD = 16384,
    CONFIG_NAME_BYTES = 64,    /* with the terminator */
    CONFIG_SOCKET_BYTES = 108, /* the size of sockaddr_un.sun_path */
};

struct core_list {
    uint32_t count; /* 0 means auto */
    uint16_t cpus[CONFIG_MAX_CORES];
};

enum event_loop_choice { EVENT_LOOP_AUTO, EVENT_LOOP_IO_URING, EVENT_LOOP_EPOLL };

struct name_list {
    uint32_t count;
    char names[CONFIG_MAX_SHARED_NAMES][CONFIG_NAME_BYTES];
};

/* A value for the fields of struct user_capacity. It means no limit for root and the daemon's own user, and
 * three quarters of the daemon's capacity for any other user. No number in a file can be this large. */
#define SHARE_AUTO (UINT32_MAX - 1)

/* Limits on the total of all processes of one user. Each field is a number, SHARE_AUTO, or UINT32_MAX for no
 * limit of its own, so read it through user_share. */
struct user_capacity {
    uint32_t agents, worlds, clients;
    uint32_t records[OPTIONAL_ARRAY_COUNT];
    uint32_t world_mib, level_mib;
    uint32_t recordings;
    uint32_t stores;
    uint32_t store_mib; /* disk space; SHARE_AUTO is relative to the user's stores plus the free space */
};

struct capacity_config {
    uint32_t agents;            /* over all worlds */
    uint32_t agents_per_client; /* the default for a game that does not set max_agents */
    uint32_t worlds, clients, ring_slots;
    uint32_t records[OPTIONAL_ARRAY_COUNT],
        records_per_client[OPTIONAL_ARRAY_COUNT]; /* the same for other records */
    uint32_t world_mib;       /* for all worlds and their recordings; UINT32_MAX: no limit */
    uint32_t level_mib;       /* over all worlds */
    uint32_t route_cache_mib; /* the default for a game that has goals and does not set route_cache_mib */
    uint32_t levels_per_world;
    uint32_t recordings;
    uint32_t recording_queue_mib; /* for each recording's frames that wait to be written */
};

struct store_config {
    float chunk_size;              /* in metres; the default for a new store */
    uint32_t region_entities;      /* the default for a game that does not set max_entities */
    uint32_t count;                /* the maximum number of stores */
    uint32_t entities, memory_mib; /* limits for each store */
    uint32_t import_mib;           /* over all imports */
    uint32_t total_mib; /* the memory of all stores: caches, regions and imports; UINT32_MAX: no limit */
};

struct physics_config {
    uint32_t substeps;
    uint32_t solver;               /* JOSTLE_SOLVER_* */
    float gravity;                 /* in metres per second squared */
    struct avbd_settings avbd;     /* set for either solver, since a game may choose AVBD */
    uint32_t straggler_timeout_ms; /* 0: off */
};

struct preset {
    char name[CONFIG_NAME_BYTES];
    struct physics_config physics; /* keys that the preset omits are copied from the physics section */
};

struct config {
    char socket[CONFIG_SOCKET_BYTES];     /* empty: the default for the user who runs the daemon */
    char socket_group[CONFIG_NAME_BYTES]; /* a name or a number; empty: only the daemon's user may connect */
    struct core_list cores;
    bool pin_cores;             /* false: the workers are never pinned */
    uint32_t realtime_priority; /* 0: off */
    bool lock_memory;
    enum event_loop_choice event_loop;
    struct name_list shared_names; /* worlds and stores open to every user; a final * is a wildcard */
    struct capacity_config capacity;
    struct user_capacity per_user;
    struct store_config store;
    struct physics_config physics;
    uint32_t preset_count;
    struct preset presets[CONFIG_MAX_PRESETS];
};

void config_defaults(struct config *config);

/* Resolves a field of struct user_capacity to one user's limit, or to UINT32_MAX for none. `capacity` is the
 * daemon's limit on the same resource. An automatic share is rounded down, but never to zero. */
uint32_t user_share(uint32_t setting, uint32_t capacity, bool is_admin);

/* Resolves all of one user's limits with user_share. Only store_mib may remain SHARE_AUTO, since its value
 * depends on the free disk space. */
struct user_capacity user_limits(const struct config *config, bool is_admin);

/* Loads the defaults, overridden by the file. `config` changes only on success. */
bool config_load(const char *path, struct config *config, struct error *error);

/* Like config_load, but lowers the defaults of the keys that the file omits, so that the daemon fits in
 * `memory_bytes`. UINT64_MAX means no limit. The path may be NULL. */
bool config_load_within(const char *path, uint64_t memory_bytes, struct config *config, struct error *error);

/* Parses "auto", "2-7" or "2,3,8-11", as given on a command line. */
bool config_parse_cores(const char *text, struct core_list *cores, struct error *error);

/* Returns NULL if no preset has that name. */
const struct preset *config_find_preset(const struct config *config, const char *name);

/* Writes YAML that config_load reads back to the same settings. */
void config_print(const struct config *config, FILE *out);
