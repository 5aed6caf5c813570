/* jostle's world store. The daemon keeps every entity of a large world, in memory and on disk. A game process
 * begins a region around its players, runs frames on it, and ends it, which commits its changes.
 *
 * An entity has an id, a position, optionally a capsule, and any combination of the store's components. The
 * ground plane is divided into square chunks, which extend without limit up and down. A region is a rectangle
 * of whole chunks. By default it claims them, which locks out other regions until it ends.
 *
 * The conventions of <jostle.h> apply here too. A handle has one region open at a time; open more handles for
 * more regions. Only one thread at a time may call the functions of a handle and of its region. Any thread
 * may use the region's arrays between those calls. Calls wait for the daemon, and so may wait for its disk.
 *
 * If the daemon has gone, a call tries to reconnect for ten seconds, and then returns JOSTLE_E_UNAVAILABLE.
 * It returns the same if the daemon does not respond for nine seconds, but waits indefinitely for a daemon
 * that is only busy. A claimed region survives a restart of the daemon. If a restart, or an operator's
 * restore, has lost the handle's region or any commit that the handle has made or seen, the call does
 * nothing, closes the region and returns JOSTLE_E_RESTARTED. The handle remains usable. Once an operator has
 * dropped, renamed or resized a component, every call returns JOSTLE_E_MISMATCH: open a new handle, and
 * define the components again. */
#ifndef JOSTLE_STORE_H
#define JOSTLE_STORE_H

#include <stdint.h>

#include "jostle.h"
#include "jostle/store_records.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Stores ------------------------------------------------------------------------------- */

/* The chunk size, units and up axis are fixed when a store is created. Opening an existing store with other
 * values is JOSTLE_E_MISMATCH, except that a chunk size of 0 accepts the store's. New fields are added at the
 * end. */
typedef struct jostle_store_options {
    uint32_t size;         /* sizeof(jostle_store_options) */
    uint32_t flags;        /* JOSTLE_STORE_MUST_EXIST, JOSTLE_STORE_ANY_AXES */
    const char *socket;    /* as in jostle_options */
    const char *name;      /* 1 to 63 bytes */
    uint32_t max_entities; /* rows in each region, including ghosts; 0: the daemon's setting */
    float chunk_size;      /* in the store's units; 0: the daemon's setting */
    float units_per_metre; /* 0: 1 */
    uint32_t up_axis;      /* JOSTLE_UP_* */
} jostle_store_options;

/* The library owns the struct, and may add fields at its end. Commits are numbered from 1. */
typedef struct jostle_store_info {
    const jostle_store_options *options; /* with every default filled in */
    const jostle_component *components;  /* by index */
    uint32_t component_count;
    uint32_t flags;         /* JOSTLE_STORE_RECOVERED, _UNWRITABLE, _DAMAGED and _INCOMPLETE */
    uint32_t owner;         /* the user who created it */
    uint32_t restart_count; /* restarts of the daemon since this handle was opened */
    uint64_t kept_commit;   /* the last commit that survived the latest restart */
    uint64_t commit;        /* the latest */
    uint64_t saved_commit;  /* the latest that is on disk */
    uint64_t entity_count;
    uint64_t entity_limit;
    uint64_t chunk_count;  /* non-empty chunks */
    uint64_t memory_bytes; /* of the chunks that the daemon has in memory now */
    uint64_t file_bytes;
    uint32_t handle_count, region_count; /* open now, in all processes */
    uint64_t ended_commit;               /* the result of this handle's last successful end */
    const char *problem;                 /* why the store is unwritable; otherwise empty */
} jostle_store_info;

typedef struct jostle_store jostle_store;

/* Opens the store, and creates it if need be. Only its creator's user may open it, unless the daemon's
 * configuration lists its name in shared_names. The strings in the options are copied. */
jostle_status jostle_store_open(const jostle_store_options *options, jostle_store **store);

/* Abandons any open region and unmaps its arrays. Accepts NULL. Closing a store's last handle waits up to ten
 * seconds for the store to be saved. In a forked child this releases only the child's copy of the handle, and
 * every other call that needs the daemon is JOSTLE_E_INVALID. */
void jostle_store_close(jostle_store *store);

/* The info as of the daemon's last reply to this handle. It is valid until the handle is closed. */
const jostle_store_info *jostle_store_get_info(const jostle_store *store);

/* Brings the info up to date. */
jostle_status jostle_store_refresh(jostle_store *store);

/* Outputs the index of the component with that name, and adds the component if it is new. The index is the
 * same for every handle. A new component is on disk when this returns, and has a column from the next begin
 * on. It is JOSTLE_E_MISMATCH if the name exists with another size, or differs from an existing name only in
 * case. After JOSTLE_E_IN_DOUBT, call this again. */
jostle_status jostle_store_define(jostle_store *store, const char *name, uint32_t size_bytes,
                                  uint32_t *component);

/* The same for a component that is a single number, of a JOSTLE_TYPE_*. The store remembers the type, so that
 * exports can show the values. Defining it again with another type is JOSTLE_E_MISMATCH. */
jostle_status jostle_store_define_number(jostle_store *store, const char *name, uint32_t type,
                                         uint32_t *component);

/* Reads an entity as last committed, wherever it is. Returns JOSTLE_E_NOT_FOUND if there is none. */
jostle_status jostle_store_find(jostle_store *store, uint64_t id, jostle_agent *agent);

/* The library owns the struct, and may add fields at its end. */
typedef struct jostle_entity {
    jostle_agent agent;
    uint64_t commit;               /* at which it was read */
    const void *const *components; /* by component index; aligned to 64, or NULL where absent */
    uint32_t component_count;
} jostle_entity;

/* Like jostle_store_find, but also reads the entity's components. This needs no region, and does not disturb
 * an open one. The entity is valid until the next call of this function, or until the handle is closed. */
jostle_status jostle_store_get(jostle_store *store, uint64_t id, const jostle_entity **entity);

/* Returns once every commit so far is on disk. Without this call, saving takes up to a second. */
jostle_status jostle_store_sync(jostle_store *store);

/* ---- Regions ------------------------------------------------------------------------------ */

/* New fields are added at the end. */
typedef struct jostle_region_options {
    uint32_t size;         /* sizeof(jostle_region_options) */
    uint32_t flags;        /* JOSTLE_REGION_* */
    double min[3], max[3]; /* the region is every chunk that this box touches, at any height */
    double apron;          /* entities within this distance of the chunks are read too, as ghosts */
    int32_t timeout_ms;    /* how long to wait for conflicting claims to end; -1: no limit */
    uint32_t reserved;
} jostle_region_options;

/* The values of one component, for every row. To add the component to an entity or remove it, set
 * present[row]. */
typedef struct jostle_column {
    void *values;     /* size_bytes for each row; aligned to 64, and initially zero where absent */
    uint8_t *present; /* 0 or 1 for each row */
    uint32_t size_bytes;
    uint32_t reserved;
} jostle_column;

/* A region's entities, as rows of parallel arrays in shared memory. The library owns the struct, and may add
 * fields at its end. Write only to the arrays, and read their pointers again after each begin.
 *
 * The first rows are ghosts: read-only copies of the entities in the apron. They have JOSTLE_AGENT_GHOST, and
 * changes to them are ignored. A row whose id is 0 is a hole, and holds no entity. An entity whose radius is
 * 0 has no capsule, and is read with JOSTLE_AGENT_DISABLED. To give it a capsule, set its radius, height and
 * mass, and clear that flag. */
typedef struct jostle_region {
    jostle_agent *agents;
    const jostle_column *columns; /* by component index */
    uint32_t column_count;
    uint32_t count;       /* of rows: ghosts, the region's own, and holes */
    uint32_t ghost_count; /* also the first row of the region's own entities */
    uint32_t max_entities;
    uint64_t commit;       /* at which it was read */
    double min[3], max[3]; /* of its chunks; max is exclusive, and the up axis is infinite */
} jostle_region;

/* Reads a region, and claims its chunks unless it is optimistic. Returns JOSTLE_E_CONFLICT if, after
 * timeout_ms, another region still claims one of them or is ahead in the queue for it. Returns
 * JOSTLE_E_CAPACITY if there are more rows than max_entities, and JOSTLE_E_BUSY if the handle already has a
 * region open. */
jostle_status jostle_store_begin(jostle_store *store, const jostle_region_options *options,
                                 jostle_region **region);

/* Commits all of the region's changes, or none. Each entity is stored in the chunk that contains its
 * position, whether or not that is in the region. `commit` receives the commit's number, or the store's
 * latest if nothing changed. It may be NULL.
 *
 * An optimistic region gets JOSTLE_E_CONFLICT if any of its chunks or its apron's has changed, or if one of
 * its own is claimed. So does a region whose claim an operator has evicted. That status, JOSTLE_E_RESTARTED
 * and JOSTLE_E_UNAVAILABLE close the region without committing. After any other error, such as an id in use,
 * a position out of range or a full store, the region stays open: correct it and end it again, or abandon it.
 * The arrays can be read until the next begin.
 *
 * JOSTLE_E_IN_DOUBT means that the daemon has stopped responding, and may still commit. Leave the arrays
 * alone, and end the region again to learn the outcome. Any other call to the daemon also resolves the doubt:
 * it proceeds if the region has committed, and otherwise closes the region and returns JOSTLE_E_RESTARTED. */
jostle_status jostle_region_end(jostle_region *region, uint64_t *commit);

/* Closes the region, and discards its changes. An end that returned JOSTLE_E_IN_DOUBT may still commit them,
 * so in that case end the region again instead. Accepts NULL, and a region that is already closed. */
void jostle_region_abandon(jostle_region *region);

/* Adds an entity with no components, in a hole or in a new row. An id of 0 is replaced by one that the store
 * has never held. Any other id must be unused, which jostle_region_end checks. Returns JOSTLE_E_CAPACITY if
 * the region is full. `row` may be NULL. */
jostle_status jostle_region_spawn(jostle_region *region, const jostle_agent *agent, uint32_t *row);

/* Removes one of the region's own entities, leaving a hole. No other row moves. */
jostle_status jostle_region_remove(jostle_region *region, uint32_t row);

/* Finds a row by linear search, including the ghosts. Returns JOSTLE_E_NOT_FOUND if none has the id. */
jostle_status jostle_region_find(const jostle_region *region, uint64_t id, uint32_t *row);

/* Copies the rows into a begun frame as its agents, and zeroes their handoffs and orders. Copy the results
 * back with jostle_apply(region->agents, output->results, output->agent_count). A ghost whose entity has
 * since been removed, or committed outside the chunks that the region has read, gets JOSTLE_AGENT_DISABLED in
 * the frame.
 *
 * This is also where a game first learns that its claim is lost, which closes the region. The status is
 * JOSTLE_E_CONFLICT if an operator has evicted the claim, and JOSTLE_E_RESTARTED if a restart has lost
 * commits that the region has read. The call waits for the daemon only once after each restart. */
jostle_status jostle_region_fill_frame(const jostle_region *region, jostle_frame *frame);

#ifdef __cplusplus
}
#endif
#endif
