#include "daemon/store/census.h"

#include <inttypes.h>

#include "daemon/store/packed.h"

static void count_entity(struct census_sum *sum, uint64_t id, uint64_t key) {
    sum->count++;
    sum->sum += mix64(mix64(id) ^ key);
}

void census_add_chunk(struct census *census, uint64_t key, const unsigned char *bytes, size_t size_bytes) {
    census->chunk_count++;
    for (const unsigned char *cursor = bytes; cursor < bytes + size_bytes;) {
        const uint64_t id = body_id(body_from_bytes(&cursor));
        if (id > census->highest_id) census->highest_id = id;
        count_entity(&census->in_chunks, id, key);
    }
}

void census_add_id(struct census *census, uint64_t id, uint64_t key) {
    count_entity(&census->in_index, id, key);
}

bool census_check(const struct census *census, const struct store_header *header, struct error *error) {
    if (census->chunk_count != header->chunk_count || census->in_chunks.count != header->entity_count)
        return error_set(
            error,
            "it has %" PRIu64 " entities in %" PRIu64 " chunks, and should have %" PRIu64 " in %" PRIu64,
            census->in_chunks.count, census->chunk_count, header->entity_count, header->chunk_count);
    if (census->highest_id > header->highest_id)
        return error_set(error, "id %" PRIu64 " is above its highest", census->highest_id);
    return (census->in_index.count == census->in_chunks.count &&
            census->in_index.sum == census->in_chunks.sum) ||
           error_set(error, "its index of ids does not match its chunks");
}
