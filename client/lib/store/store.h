/* What stands behind a jostle_store. */
#pragma once
#include "client/lib/store/store_link.h"
#include "shm/protocol/store_rows.h"

enum rows_use { ROWS_UNUSED, ROWS_OF_REGION, ROWS_OF_EXPORT, ROWS_OF_IMPORT };

struct jostle_store {
    jostle_region region; /* first, so that the game's pointer leads here */
    enum rows_use use;    /* as far as the game knows; the daemon may have lost them */
    jostle_column columns[JOSTLE_MAX_COMPONENTS];
    uint32_t *holes, hole_count; /* rows that were holes when they were put here */
    uint64_t next_id, end_id;    /* of its lease */
    uint32_t lease_size;
    uint64_t lease_epoch;
    struct region_trailer trailer;
    jostle_store_options options;
    jostle_entity entity; /* the last that was got */
    const void *entity_components[JOSTLE_MAX_COMPONENTS];
    unsigned char *entity_values; /* NULL until then */
    struct store_link link;
};

static inline jostle_store *store_of(jostle_region *region) { return (jostle_store *)region; }

/* The flags are added to those of the hello. */
jostle_status open_store(const jostle_store_options *options, uint32_t flags, jostle_store **store);

struct store_hello first_store_message(enum store_message_type type);

/* Copies a struct that starts with its size, from a header of any release. */
jostle_status read_sized(const char *name, const void *given, size_t least_bytes, void *copy,
                         size_t known_bytes);

/* JOSTLE_E_BUSY if the handle's rows are in use. First settles an end that is in doubt. */
jostle_status check_rows_unused(jostle_store *store);

/* After a request that has opened them: sets up the region, with no rows. */
jostle_status take_rows(jostle_store *store, enum rows_use use, const jostle_component *components,
                        uint32_t count);

/* Whether they are open for that, and the daemon still has them. */
jostle_status check_rows(jostle_store *store, enum rows_use use);
