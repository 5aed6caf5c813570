#include "daemon/store/packed.h"

#include <inttypes.h>

enum { CHECKSUM_ROTATION = 29 };

static bool has_sound_parts(const struct schema *schema, struct body body) {
    size_t at = PLACE_BYTES;
    for (uint32_t least_tag = 0; at < body.size_bytes;) {
        const uint32_t tag = body.bytes[at];
        if (tag < least_tag || tag > schema->count) return false;
        at += 1 + (tag == CAPSULE_TAG ? CAPSULE_BYTES : schema->components[tag - 1].size_bytes);
        least_tag = tag + 1;
    }
    return at == body.size_bytes;
}

bool packed_append(struct chain *chain, struct body body) {
    unsigned char length[LENGTH_BYTES];
    put_u16(length, (uint16_t)body.size_bytes);
    chain->entity_count++;
    return chain_append(chain, length, sizeof length) && chain_append(chain, body.bytes, body.size_bytes);
}

bool packed_check(const struct store_header *header, uint64_t key, const unsigned char *bytes,
                  size_t size_bytes, uint32_t *entity_count, struct error *error) {
    const struct tiling tiling = header_tiling(header);
    uint32_t count = 0;
    for (const unsigned char *cursor = bytes, *end = bytes + size_bytes; cursor < end; count++) {
        if (end - cursor < LENGTH_BYTES + PLACE_BYTES || get_u16(cursor) > end - cursor - LENGTH_BYTES)
            return error_set(error, "its record %u is cut short", count);
        const struct body body = body_from_bytes(&cursor);
        if (!has_sound_parts(&header->schema, body) || body_id(body) == 0)
            return error_set(error, "its record %u is malformed", count);
        const double position[3] = {body_coordinate(body, 0), body_coordinate(body, 1),
                                    body_coordinate(body, 2)};
        if (!tiling_holds(&tiling, position) || key_at(&tiling, position) != key)
            return error_set(error, "entity %" PRIu64 " stands outside it", body_id(body));
    }
    *entity_count = count;
    return true;
}

bool packed_check_size(const struct tiling *tiling, uint64_t key, size_t size_bytes,
                       struct failure *failure) {
    if (size_bytes <= MAX_CHUNK_BYTES) return true;
    return failed(
        failure, JOSTLE_E_CAPACITY,
        "the chunk at (%g, %g) would take more than %d MiB; spread its entities out, or use a store "
        "with smaller chunks",
        tile_of_key(key, 0) * tiling->chunk_size, tile_of_key(key, 1) * tiling->chunk_size,
        MAX_CHUNK_BYTES >> 20);
}

/* One to one in either argument, so damage within one word always shows. */
static uint64_t absorb(uint64_t sum, uint64_t word) {
    const uint64_t product = (sum ^ word) * GOLDEN_GAMMA;
    return product << CHECKSUM_ROTATION | product >> (64 - CHECKSUM_ROTATION);
}

uint64_t packed_checksum(uint64_t seed, const unsigned char *bytes, size_t size_bytes) {
    uint64_t sum = absorb(seed, size_bytes);
    size_t at = 0;
    for (; at + sizeof sum <= size_bytes; at += sizeof sum) sum = absorb(sum, get_u64(bytes + at));
    unsigned char rest[sizeof sum] = {0};
    if (at < size_bytes) memcpy(rest, bytes + at, size_bytes - at);
    return absorb(sum, get_u64(rest));
}
