/* The definition of jostle_store, and what the files that implement it share. */
#pragma once
#include "client/lib/store/store_link.h"
#include "shm/protocol/store_rows.h"

/* What the handle's `region` is being used for. Exports and imports pass their batches through it too. */
enum rows_use { ROWS_UNUSED, ROWS_OF_REGION, ROWS_OF_EXPORT, ROWS_OF_IMPORT };

struct jostle_store {
    jostle_region region; /* first, so that a jostle_region pointer can be cast to its store */
    enum rows_use use;    /* as far as the game knows; the daemon may have lost the operation since */
    jostle_column columns[JOSTLE_MAX_COMPONENTS];
    uint32_t *free_rows, free_row_count; /* a stack of holes; the game may have filled some since */
    uint64_t next_id, end_id;            /* the unused part of the ids that are leased from the daemon */
    uint32_t lease_size;
    uint64_t lease_epoch;
    struct region_metadata metadata;
    jostle_store_options options;
    jostle_entity entity; /* the result of the last jostle_store_get */
    const void *entity_components[JOSTLE_MAX_COMPONENTS];
    unsigned char *entity_values; /* allocated by the first jostle_store_get */
    struct store_link link;
};

static inline jostle_store *store_of(jostle_region *region) { return (jostle_store *)region; }

/* Implements jostle_store_open and store_open_as. */
jostle_status open_store_handle(const jostle_store_options *options, uint32_t hello_flags,
                                jostle_store **store);

/* A message of the type MESSAGE_STORE_HELLO or MESSAGE_STORE_LIST, with the fields that both need. */
struct store_hello store_make_hello(enum store_message_type type);

/* Fails with JOSTLE_E_BUSY if the handle's rows are in use. First resolves an end that is in doubt. */
jostle_status check_no_open_operation(jostle_store *store);

/* Sets up an empty `region` over the shared memory, after a request has begun the operation in the daemon. */
jostle_status open_rows(jostle_store *store, enum rows_use use, const jostle_component *components,
                        uint32_t count);

/* Fails unless an operation of that kind is open, and the daemon still has it. */
jostle_status check_rows_open(jostle_store *store, enum rows_use use);
