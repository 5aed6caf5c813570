/* jostle's world store: the daemon keeps every entity of a large world, in memory and on disk. A
 * game process begins a region around its players, runs frames on it, and ends it.
 *
 * An entity is an id, a position, perhaps a capsule, and any mix of the store's components. The
 * ground is cut into square chunks, which reach endlessly up and down, and a region is whole chunks.
 *
 * The rules of <jostle.h> hold here too. A handle has one region at a time; open more handles for
 * more. One thread at a time calls the functions of a handle and its region; any thread may use the
 * region's arrays between those calls. Calls wait for the daemon, and so perhaps for its disk.
 *
 * A call that finds the daemon gone seeks a new one for ten seconds, then gives
 * JOSTLE_E_UNAVAILABLE. So does one that hears nothing from the daemon for nine seconds, however long
 * it may wait for a daemon that is busy. A claimed region outlives a restart. If a restart, or an
 * operator's restore, has cost the handle any commit that it has made or seen, or its region, the call
 * does nothing, closes the region and gives JOSTLE_E_RESTARTED. The handle works on afterwards. Once
 * an operator has dropped, renamed or resized a component, every call is JOSTLE_E_MISMATCH: open a
 * new handle, and define the components again. */
#ifndef JOSTLE_STORE_H
#define JOSTLE_STORE_H

#include <stdint.h>

#include "jostle.h"
#include "jostle/store_records.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Stores ------------------------------------------------------------------------------- */

/* Chunk size, units and up axis are fixed when a store is created. For one that exists, any that
 * differs is JOSTLE_E_MISMATCH, but a chunk size of 0 takes the store's. New fields are added at the
 * end. */
typedef struct jostle_store_options {
    uint32_t size;         /* sizeof(jostle_store_options) */
    uint32_t flags;        /* JOSTLE_STORE_MUST_EXIST, JOSTLE_STORE_ANY_AXES */
    const char *socket;    /* as in jostle_options */
    const char *name;      /* 1 to 63 bytes */
    uint32_t max_entities; /* rows of this handle's regions, ghosts too; 0: the daemon's setting */
    float chunk_size;      /* in the store's units; 0: the daemon's setting */
    float units_per_metre; /* 0: 1 */
    uint32_t up_axis;      /* JOSTLE_UP_* */
} jostle_store_options;

/* The library owns the struct, and may add fields at its end. Commits are numbered from 1. */
typedef struct jostle_store_info {
    const jostle_store_options *options; /* with every default filled in */
    const jostle_component *components;  /* by index */
    uint32_t component_count;
    uint32_t flags;         /* JOSTLE_STORE_RECOVERED and those beside it */
    uint32_t owner;         /* the user who created it */
    uint32_t restart_count; /* of the daemon, that this handle has lived through */
    uint64_t kept_commit;   /* of the commits before the last restart, those up to this survived it */
    uint64_t commit;        /* the latest */
    uint64_t saved_commit;  /* the latest that is on disk */
    uint64_t entity_count;
    uint64_t entity_limit;
    uint64_t chunk_count;  /* that hold an entity */
    uint64_t memory_bytes; /* that the daemon's copies of chunks take now */
    uint64_t file_bytes;
    uint32_t handle_count, region_count; /* open now, in all processes */
    uint64_t ended_commit;               /* that this handle's last successful end has given */
    const char *problem;                 /* why the store is unwritable; otherwise empty */
} jostle_store_info;

typedef struct jostle_store jostle_store;

/* Creates the store if need be. It is open only to its creator's user, unless the daemon's
 * configuration shares the name. The strings are copied. */
jostle_status jostle_store_open(const jostle_store_options *options, jostle_store **store);

/* Abandons an open region and unmaps its arrays. Takes NULL. A store's last handle waits, for
 * ten seconds at most, until it is saved. In a forked child it lets go of the child's copy, and
 * the parent's handle lives on; the child's other calls to the daemon are JOSTLE_E_INVALID. */
void jostle_store_close(jostle_store *store);

/* As of the handle's last answer from the daemon. Valid until the handle is closed. */
const jostle_store_info *jostle_store_get_info(const jostle_store *store);

/* Brings the info up to date. */
jostle_status jostle_store_refresh(jostle_store *store);

/* Gives the index of the component with that name, which is the same for every handle. A new one is
 * on disk when this returns, and has a column from the next begin on. A name that has another size,
 * or differs from another only in case, is JOSTLE_E_MISMATCH. After JOSTLE_E_IN_DOUBT, call again. */
jostle_status jostle_store_define(jostle_store *store, const char *name, uint32_t size_bytes,
                                  uint32_t *component);

/* The same for a component that is one number, of a JOSTLE_TYPE_*. The store remembers the type, so
 * that exports show the values, and another type is JOSTLE_E_MISMATCH. */
jostle_status jostle_store_define_number(jostle_store *store, const char *name, uint32_t type,
                                         uint32_t *component);

/* An entity as last committed, wherever it is; or JOSTLE_E_NOT_FOUND. */
jostle_status jostle_store_find(jostle_store *store, uint64_t id, jostle_agent *agent);

/* The library owns the struct, and may add fields at its end. */
typedef struct jostle_entity {
    jostle_agent agent;
    uint64_t commit;               /* that it was read at */
    const void *const *components; /* by component index; aligned to 64, or NULL where absent */
    uint32_t component_count;
} jostle_entity;

/* As jostle_store_find, with the entity's components. It needs no region, and disturbs none. The
 * entity is valid until this is next called, or the handle is closed. */
jostle_status jostle_store_get(jostle_store *store, uint64_t id, const jostle_entity **entity);

/* Returns once every commit so far is on disk. Without it, that takes up to a second. */
jostle_status jostle_store_sync(jostle_store *store);

/* ---- Regions ------------------------------------------------------------------------------ */

/* New fields are added at the end. */
typedef struct jostle_region_options {
    uint32_t size;         /* sizeof(jostle_region_options) */
    uint32_t flags;        /* JOSTLE_REGION_* */
    double min[3], max[3]; /* the region is every chunk that this box touches, at any height */
    double apron;          /* entities this near to those chunks come too, as ghosts */
    int32_t timeout_ms;    /* how long a claim waits for others to end; -1 has no limit */
    uint32_t reserved;
} jostle_region_options;

/* One component of every row. To add it to an entity or take it away, set present[row]. */
typedef struct jostle_column {
    void *values;     /* size_bytes for each row; aligned to 64, and zero at first where absent */
    uint8_t *present; /* 0 or 1 for each row */
    uint32_t size_bytes;
    uint32_t reserved;
} jostle_column;

/* Entities as rows of arrays in shared memory. The library owns the struct, and may add fields at
 * its end; write only to the arrays. Read their pointers anew after each begin.
 *
 * Ghosts come first. They have JOSTLE_AGENT_GHOST, and changes to them are ignored. A row whose id
 * is 0 is a hole. An entity whose radius is 0 has no capsule, and comes with JOSTLE_AGENT_DISABLED:
 * to give it one, set its radius, height and mass and clear that flag. */
typedef struct jostle_region {
    jostle_agent *agents;
    const jostle_column *columns; /* by component index */
    uint32_t column_count;
    uint32_t count;       /* of rows: ghosts, the region's own, and holes */
    uint32_t ghost_count; /* so the region's own start at this row */
    uint32_t max_entities;
    uint64_t commit;       /* that it was read at */
    double min[3], max[3]; /* of its chunks, without the far edges; infinite along the up axis */
} jostle_region;

/* Reads a region. Unless it is optimistic it claims its chunks: JOSTLE_E_CONFLICT if another has
 * claimed one, or was waiting for it first. More rows than max_entities are JOSTLE_E_CAPACITY. If the
 * handle has a region open, this is JOSTLE_E_BUSY. */
jostle_status jostle_store_begin(jostle_store *store, const jostle_region_options *options,
                                 jostle_region **region);

/* Commits all of the region's changes, or none. Each entity goes to the chunk where it now stands,
 * inside the region or not. `commit` may be NULL; if nothing changed it is the store's latest.
 *
 * An optimistic region gets JOSTLE_E_CONFLICT if a chunk of it or its apron has changed, or one of
 * its own is claimed, and so does a claim that an operator has evicted. That, JOSTLE_E_RESTARTED and
 * JOSTLE_E_UNAVAILABLE close the region, with nothing committed. After any other error, such as an id
 * in use, a position out of range or a full store, it stays open: mend it and end again, or abandon
 * it. The arrays can be read until the next begin.
 *
 * JOSTLE_E_IN_DOUBT means that the daemon has fallen silent, and may yet commit. Leave the arrays
 * alone, and end again to learn the outcome. Any other call to the daemon learns it too: it goes on
 * if the region has committed, and otherwise closes it and gives JOSTLE_E_RESTARTED. */
jostle_status jostle_region_end(jostle_region *region, uint64_t *commit);

/* Closes it, and forgets its changes. But an end that gave JOSTLE_E_IN_DOUBT may still commit them, so end it
 * again instead. Takes NULL, or a region that is closed. */
void jostle_region_abandon(jostle_region *region);

/* Copies the agent into a hole or a new row, with no components. An id of 0 is replaced by one that
 * the store has never held; any other must be unused, which the end checks. JOSTLE_E_CAPACITY if
 * the region is full. `row` may be NULL. */
jostle_status jostle_region_spawn(jostle_region *region, const jostle_agent *agent, uint32_t *row);

/* Makes one of the region's own rows a hole. No other row moves. */
jostle_status jostle_region_remove(jostle_region *region, uint32_t row);

/* Searches the rows in turn, ghosts too; JOSTLE_E_NOT_FOUND if none has the id. */
jostle_status jostle_region_find(const jostle_region *region, uint64_t id, uint32_t *row);

/* Makes the rows a begun frame's agents, with handoffs of zero. Take the results back with
 * jostle_apply(region->agents, output->results, output->agent_count). A ghost whose entity has since
 * been removed, or committed far away, gets JOSTLE_AGENT_DISABLED in the frame.
 *
 * This is also where a claim first learns that it has been lost, and is closed: JOSTLE_E_CONFLICT if
 * an operator has evicted it, and JOSTLE_E_RESTARTED if it has read commits that a restart has lost.
 * It waits for the daemon only once after a restart. */
jostle_status jostle_region_fill_frame(const jostle_region *region, jostle_frame *frame);

#ifdef __cplusplus
}
#endif
#endif
