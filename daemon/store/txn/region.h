/* The transaction that games use: begin a region, which decodes its chunks into rows, and end it, which
 * encodes the rows and commits them. struct region is in daemon/store/store.h.
 *
 * Threads: the handle's. */
#pragma once
#include "daemon/store/store.h"

/* Opens a closed region, and fills the handle's rows. */
bool region_begin(struct region *region, const struct store_handle *handle, const struct store_begin *request,
                  struct error *error);

/* Reopens a claimed region that began under an earlier daemon. Its rows are still in the handle's memory. */
bool region_resume(struct region *region, const struct store_handle *handle,
                   const struct store_resume *request, struct error *error);

/* Commits the first `row_count` rows and closes the region. A conflict closes it too, and any other failure
 * leaves it open. After a success, send the client its reply and then call region_reply_sent. */
bool region_end(struct region *region, const struct store_handle *handle, uint32_t row_count,
                uint64_t *commit, struct error *error);

/* Allows the region's commit to be saved. txn/saver.c explains why the reply must come first. */
void region_reply_sent(struct region *region, const struct store_handle *handle);

/* Discards the region's changes, if it is open. Some memory is kept for the next begin, until region_free. */
void region_close(struct region *region, const struct store_handle *handle);
void region_free(struct region *region);

/* The box that the region's own chunks cover, which is infinite along the up axis. */
void region_bounds(const struct region *region, double min[3], double max[3]);
