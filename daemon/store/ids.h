/* Which chunk each entity is in, and what a commit changes about that.
 *
 * Threads: any. An answer stays true only while the caller holds the commit lock, or keeps commits out of the
 *          entity's chunk. */
#pragma once
#include "daemon/store/piles.h"
#include "daemon/store/state.h"

/* Each list is of struct placement. A row that has kept its id and its chunk is in none. */
struct id_changes {
    struct array moves;      /* for the index; a key of 0 removes the id */
    struct array arrivals;   /* ids in a row that had another at the begin, or none */
    struct array departures; /* and the other way round, with their old chunks */
    uint64_t removed_count;
};

bool add_placement(struct array *list, struct placement placement, struct failure *failure);

/* Sorts them, and refuses an id that is there twice. */
bool check_distinct(struct array *placements, struct failure *failure);

/* Needs no lock. Pairs off the entities that only changed rows. Afterwards the arrivals are the new ones, by
 * id, and the moves are complete. */
bool id_changes_settle(struct id_changes *changes, struct failure *failure);
void id_changes_free(struct id_changes *changes);

/* Looks up many ids through the handle's view of the file, which the caller ends. Zero it to start. */
struct id_lookup {
    uint64_t view_commit;
    uint64_t count;
};

/* Gives the key of the entity's chunk, or 0 if there is no such entity. */
bool locate_id(const struct store_handle *handle, struct id_lookup *lookup, uint64_t id, uint64_t *key,
               struct failure *failure);

/* Says that the store has the placement's id, and returns false. */
bool failed_for_used_id(const struct placement *placement, struct failure *failure);

/* Refuses the first of the placements whose id the store has. */
bool check_unused(const struct store_handle *handle, const struct array *placements, struct failure *failure);
