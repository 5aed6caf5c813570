/* The part of an import that updates entities which the store has. A row gives some fields of the agent and
 * some components, and the entity keeps the rest.
 *
 * Threads: the importer's. */
#pragma once
#include "daemon/store/state.h"

/* The caller fills in the first two, and zeroes the rest. */
struct update {
    uint32_t fields;                        /* a bit for each enum agent_field that the rows give */
    bool has_column[JOSTLE_MAX_COMPONENTS]; /* by component index */
    struct array rows;                      /* bytes */
    uint64_t updated_count;
};

/* Keeps a row for later. The placement gets no key yet. */
bool update_add_row(struct update *update, const struct rows *rows, uint32_t row, const struct tiling *tiling,
                    struct placement *placement, struct failure *failure);

/* For an import that has begun staging: locks the chunks that hold any of its ids, as its watch's sources. */
bool update_lock_sources(const struct store_handle *handle, const struct array *placements,
                         struct failure *failure);

/* Then adds every entity, as the import will leave it, to the piles, and gives each placement its key. */
bool update_merge(struct update *update, const struct store_handle *handle, const struct schema *schema,
                  const struct array *placements, struct piles *piles, struct failure *failure);
