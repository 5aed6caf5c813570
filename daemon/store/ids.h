/* Which chunk each entity is in, and what a commit changes about that.
 *
 * Threads: the holder of the commit lock. */
#pragma once
#include "daemon/store/piles.h"
#include "daemon/store/state.h"

/* Each list is of struct placement. A row that has kept its id and its chunk is in none. */
struct id_changes {
    struct list moves;      /* for the index; a key of 0 removes the id */
    struct list arrivals;   /* ids in a row that had another at the begin, or none */
    struct list departures; /* and the other way round, with their old chunks */
    uint64_t removed_count;
};

bool add_placement(struct list *list, struct placement placement, struct failure *failure);

/* Sorts them, and refuses an id that is there twice. */
bool check_distinct(struct list *placements, struct failure *failure);

/* Needs no lock. Pairs off the entities that only changed rows. Afterwards the arrivals are the new ones, by
 * id, and the moves are complete. */
bool id_changes_settle(struct id_changes *changes, struct failure *failure);
void id_changes_free(struct id_changes *changes);

/* Refuses the first of the placements whose id the store has. */
bool check_unused(const struct store_handle *handle, const struct list *placements, struct failure *failure);
