/* Writes an import to the file's import tables, in short transactions between the saves of other commits.
 * Each chunk is staged whole, as the import will leave it, and again if a commit changes it meanwhile. The
 * import's own commit then has little left to write, and the saver moves the rows into place afterwards.
 *
 * Threads: the importer's. One import of a store at a time has begun staging; others wait. */
#pragma once
#include "daemon/store/state.h"

/* The caller fills in the first three, and zeroes the rest. */
struct staging {
    const struct store_handle *handle;
    const struct map *piles;        /* the chain to add to each chunk */
    const struct array *placements; /* by id */
    bool has_begun, has_written;
    struct map chunk_counts; /* for each staged key, what it adds to the count of chunks: 1, 0 or -1 */
    uint64_t added_chunks;   /* their sum, modulo 2^64 */
    struct array keys;       /* that are to be staged next */
    struct array bytes;
};

/* From here on the store's watch notes commits that take one of the import's ids. */
bool staging_begin(struct staging *staging, struct failure *failure);

/* The placements have their keys by now. Their entities are taken out of the watch's sources. */
bool staging_write(struct staging *staging, struct failure *failure);

/* These three are the parts of a direct commit. The first gives a placement whose id has been taken. */
const struct placement *staging_plan(struct staging *staging, struct store_header *header);
bool staging_catch_up(struct staging *staging, struct store_file *file, struct store_header *header,
                      struct failure *failure);
void staging_publish(const struct staging *staging);

/* Whatever came of it. Waits while the saver empties the import tables. */
void staging_end(struct staging *staging);
