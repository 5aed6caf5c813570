/* Tells an open region, through its trailer, which of its ghosts have gone stale: their entities have been
 * removed, or have left the chunks that the region has read. */
#pragma once
#include "daemon/store/region.h"

/* ---- For the region's own thread, before it takes notices */

/* False without memory. */
bool ghosts_add(struct region *region, uint64_t id, uint32_t row);
void ghosts_clear_marks(const struct region *region);

/* Also gives it the notices that it has missed since it was read. */
bool start_notices(struct region *region, const struct store_handle *handle, struct failure *failure);

/* ---- Under the store's lock */

/* Takes the latest commit's struct placement for each entity that has changed chunks. The regions have been
 * told which chunks it has changed. */
void tell_of_moves(struct store *store, const struct array *moves);
