/* The limits, types and flags that a game shares with the world store. Include <jostle/store.h> rather than
 * this file. */
#ifndef JOSTLE_STORE_RECORDS_H
#define JOSTLE_STORE_RECORDS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    JOSTLE_STORE_NAME_BYTES = 64,      /* of a store's or a component's name, with the terminator */
    JOSTLE_MAX_COMPONENTS = 255,       /* in one store */
    JOSTLE_MAX_COMPONENT_BYTES = 4096, /* of one component */
    JOSTLE_MAX_ENTITY_BYTES = 60000,   /* of all of a store's components together */
    JOSTLE_MAX_REGION_ENTITIES = 1 << 22,
    JOSTLE_MAX_REGION_CHUNKS = 1 << 17 /* non-empty chunks in a region, at its begin or its end */
};

/* The type of a component's value. Tools display a numeric component as a number, and refuse to import
 * values of another type into it. */
enum {
    JOSTLE_TYPE_BYTES = 0, /* opaque bytes, such as a struct */
    JOSTLE_TYPE_U8 = 1,
    JOSTLE_TYPE_U16 = 2,
    JOSTLE_TYPE_U32 = 3,
    JOSTLE_TYPE_U64 = 4,
    JOSTLE_TYPE_I8 = 5,
    JOSTLE_TYPE_I16 = 6,
    JOSTLE_TYPE_I32 = 7,
    JOSTLE_TYPE_I64 = 8,
    JOSTLE_TYPE_F32 = 9,
    JOSTLE_TYPE_F64 = 10
};

/* A component is a named, fixed-size value that any entity may have. 72 bytes. */
typedef struct jostle_component {
    char name[JOSTLE_STORE_NAME_BYTES];
    uint32_t size_bytes;
    uint32_t type; /* JOSTLE_TYPE_* */
} jostle_component;

/* Flags of jostle_store_options. */
enum {
    JOSTLE_STORE_MUST_EXIST = 1 << 0, /* fail with JOSTLE_E_NOT_FOUND instead of creating the store */
    JOSTLE_STORE_ANY_AXES = 1 << 1    /* for tools: if the units or the up axis are 0, accept the store's */
};

/* Flags of jostle_store_info. */
enum {
    /* The store was not closed cleanly, and may have lost commits that were not yet on disk. The next commit
     * of a region clears this flag. */
    JOSTLE_STORE_RECOVERED = 1 << 0,
    JOSTLE_STORE_UNWRITABLE = 1 << 1, /* commits are refused: a save has failed, or a flag below is set */
    JOSTLE_STORE_DAMAGED = 1 << 2,    /* part of the store's file cannot be read */
    JOSTLE_STORE_INCOMPLETE = 1 << 3  /* synced commits are missing, until an operator accepts the loss */
};

/* Flags of jostle_region_options. */
enum { JOSTLE_REGION_OPTIMISTIC = 1 << 0 /* take no lock, and check for conflicts at the end */ };

#ifdef __cplusplus
}
#endif
#endif
