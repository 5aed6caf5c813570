/* Reads and checks a whole store, as of one commit, while games go on. For a backup it gives the rows that a
 * new file needs, with the commits that cannot be saved, and without anything that has been removed. */
#pragma once
#include "daemon/store/store.h"

struct dump;

/* NULL after a failure. */
struct dump *dump_begin(const struct store_handle *handle, struct failure *failure);

const struct store_header *dump_header(const struct dump *dump);

/* Fills the handle's memory with the next rows. A size of 0 is the end, and all has then passed its checks.
 */
bool dump_next(struct dump *dump, uint64_t *size_bytes, struct failure *failure);

/* Takes NULL. */
void dump_end(struct dump *dump);

/* Only checks. If the file is sound it no longer counts as damaged. Gives the commit's header. */
bool dump_check_store(const struct store_handle *handle, struct store_header *header,
                      struct failure *failure);
