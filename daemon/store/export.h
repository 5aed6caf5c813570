/* Reads a whole store, as of one commit, a batch of rows at a time. */
#pragma once
#include "daemon/store/snapshot.h"

struct export {
    struct snapshot snapshot;
    struct rows rows;
    struct held_chunk chunk; /* that is being read */
    struct chain_reader reader;
    uint32_t left_in_chunk;
    unsigned char scratch[MAX_RECORD_BYTES];
};

/* NULL after a failure. */
struct export *export_begin(const struct store_handle *handle, struct failure *failure);

/* Fills the rows. A count of 0 is the end. */
bool export_next(struct export *export, uint32_t *row_count, struct failure *failure);

/* Takes NULL. */
void export_end(struct export *export);
