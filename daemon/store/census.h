/* Checks that a store's header, chunks and index of ids agree. The chunks and the index must give the same
 * count and the same sum, which takes no memory to tell. A zeroed one is empty. */
#pragma once
#include "daemon/store/header.h"

struct census {
    uint64_t chunk_count, highest_id;
    struct census_sum {
        uint64_t count, sum;
    } in_chunks, in_index;
};

/* For bytes that have passed packed_check. */
void census_add_chunk(struct census *census, uint64_t key, const unsigned char *bytes, size_t size_bytes);
void census_add_id(struct census *census, uint64_t id, uint64_t key);

/* Once all has been added. */
bool census_check(const struct census *census, const struct store_header *header, struct error *error);
