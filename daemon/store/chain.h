/* A chunk's packed entities: bytes in a chain of fixed-size blocks. A record may run from one block into the
 * next. NULL is the empty chain.
 *
 * Ownership: counted. Only its maker appends to a chain, and only before sharing it. So whoever holds one can
 *            read it without a lock, whatever is committed meanwhile. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "daemon/store/slabs.h"

enum { BLOCK_BYTES = 1024, BLOCK_PAYLOAD_BYTES = BLOCK_BYTES - sizeof(struct slab_link) };

struct block {
    struct slab_link link; /* to the next of its chain, so that a whole chain is freed in one step */
    unsigned char payload[BLOCK_PAYLOAD_BYTES];
};

struct chain_arena {
    struct slabs blocks, chains;
};

struct chain {
    struct chain_arena *arena;
    struct block *first, *last;
    size_t size_bytes;
    uint32_t spare_bytes; /* at the end of the last block */
    uint32_t entity_count;
    _Atomic uint32_t holder_count;
};

void chain_arena_init(struct chain_arena *arena);
void chain_arena_destroy(struct chain_arena *arena);

uint64_t chain_arena_size(const struct chain_arena *arena);

/* These three give NULL or false without memory. */
struct chain *chain_create(struct chain_arena *arena);
bool chain_append(struct chain *chain, const void *bytes, size_t size_bytes);
bool chain_append_rest(struct chain *chain, const struct chain *from, size_t skipped_bytes);

struct chain *chain_hold(struct chain *chain);
void chain_release(struct chain *chain);

static inline size_t chain_size(const struct chain *chain) { return chain ? chain->size_bytes : 0; }
static inline uint32_t chain_count(const struct chain *chain) { return chain ? chain->entity_count : 0; }
size_t chain_footprint(const struct chain *chain);

/* Does not take NULL. */
bool chain_equals(const struct chain *a, const struct chain *b);

/* Adds its bytes to a list of bytes. False without memory. */
bool chain_copy_out(const struct chain *chain, struct array *bytes);

/* For writing up to spare_bytes in place. */
static inline unsigned char *chain_end(const struct chain *chain) {
    return chain->last->payload + BLOCK_PAYLOAD_BYTES - chain->spare_bytes;
}

static inline void chain_extend(struct chain *chain, uint32_t size_bytes) {
    chain->spare_bytes -= size_bytes;
    chain->size_bytes += size_bytes;
}

struct chain_reader {
    const struct block *block;
    size_t offset; /* in its payload */
};

static inline struct chain_reader chain_read_from(const struct block *block) {
    if (block) slab_prefetch(block->link.next, BLOCK_BYTES);
    return (struct chain_reader){.block = block};
}

static inline struct chain_reader chain_read(const struct chain *chain) {
    return chain_read_from(chain ? chain->first : NULL);
}

const unsigned char *chain_take_across(struct chain_reader *reader, size_t size_bytes,
                                       unsigned char *scratch);

/* Gives the next bytes, which the chain must have: in place if they are in one block, or else in the scratch.
 */
static inline const unsigned char *chain_take(struct chain_reader *reader, size_t size_bytes,
                                              unsigned char *scratch) {
    if (reader->offset + size_bytes > BLOCK_PAYLOAD_BYTES)
        return chain_take_across(reader, size_bytes, scratch);
    reader->offset += size_bytes;
    return reader->block->payload + reader->offset - size_bytes;
}
