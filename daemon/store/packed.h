/* The packed form of an entity, the same in blocks and on disk. docs/internals/store-format.md defines it. */
#pragma once
#include "daemon/store/bytes.h"
#include "daemon/store/chain.h"
#include "daemon/store/header.h"

/* A record is a length and a body of that many bytes: the id, the position, and tagged parts. */
enum {
    LENGTH_BYTES = 2,
    PLACE_BYTES = 32,
    CAPSULE_TAG = 0, /* component n has tag n + 1 */
    CAPSULE_BYTES = 32,
    BARE_RECORD_BYTES = LENGTH_BYTES + PLACE_BYTES + 1 + CAPSULE_BYTES,
    MAX_RECORD_BYTES = BARE_RECORD_BYTES + JOSTLE_MAX_COMPONENTS + JOSTLE_MAX_ENTITY_BYTES,
    MAX_CHUNK_BYTES = 256 << 20,
};
_Static_assert(MAX_RECORD_BYTES <= UINT16_MAX, "a record's length has 16 bits");

struct body {
    const unsigned char *bytes;
    size_t size_bytes;
};

/* Valid until the scratch, of MAX_RECORD_BYTES, is used again. */
static inline struct body body_from_chain(struct chain_reader *reader, unsigned char *scratch) {
    const size_t size_bytes = get_u16(chain_take(reader, LENGTH_BYTES, scratch));
    return (struct body){chain_take(reader, size_bytes, scratch), size_bytes};
}

static inline struct body body_from_bytes(const unsigned char **cursor) {
    const struct body body = {*cursor + LENGTH_BYTES, get_u16(*cursor)};
    *cursor = body.bytes + body.size_bytes;
    return body;
}

static inline uint64_t body_id(struct body body) { return get_u64(body.bytes); }

static inline double body_coordinate(struct body body, int axis) {
    return get_f64(body.bytes + sizeof(uint64_t) + (size_t)axis * sizeof(double));
}

/* The offset in a body at which its components start. */
static inline size_t body_components_at(struct body body) {
    const bool has_capsule = body.size_bytes > PLACE_BYTES && body.bytes[PLACE_BYTES] == CAPSULE_TAG;
    return PLACE_BYTES + (has_capsule ? 1 + CAPSULE_BYTES : 0);
}

/* Appends a whole record to a chain, and counts it. False without memory. */
bool packed_append(struct chain *chain, struct body body);

/* Counts the records of bytes that nobody vouches for. The functions above may be used on those that pass. */
bool packed_check(const struct store_header *header, uint64_t key, const unsigned char *bytes,
                  size_t size_bytes, uint32_t *entity_count, struct error *error);

bool packed_check_size(const struct tiling *tiling, uint64_t key, size_t size_bytes, struct failure *failure);

uint64_t packed_checksum(uint64_t seed, const unsigned char *bytes, size_t size_bytes);
