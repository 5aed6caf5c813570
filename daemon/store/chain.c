#include "daemon/store/chain.h"

#include <string.h>

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static const struct block *next_of(const struct block *block) {
    return (const struct block *)block->link.next;
}

void chain_arena_init(struct chain_arena *arena) {
    slabs_init(&arena->blocks, sizeof(struct block));
    slabs_init(&arena->chains, sizeof(struct chain));
}

void chain_arena_destroy(struct chain_arena *arena) {
    slabs_destroy(&arena->blocks);
    slabs_destroy(&arena->chains);
}

uint64_t chain_arena_size(const struct chain_arena *arena) {
    return slabs_size(&arena->blocks) + slabs_size(&arena->chains);
}

struct chain *chain_create(struct chain_arena *arena) {
    struct chain *chain = slabs_take(&arena->chains);
    if (chain) *chain = (struct chain){.arena = arena, .holder_count = 1};
    return chain;
}

static bool add_block(struct chain *chain) {
    struct block *block = slabs_take(&chain->arena->blocks);
    if (!block) return false;
    block->link.next = NULL;
    if (chain->last)
        chain->last->link.next = &block->link;
    else
        chain->first = block;
    chain->last = block;
    chain->spare_bytes = BLOCK_PAYLOAD_BYTES;
    return true;
}

bool chain_append(struct chain *chain, const void *bytes, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes;) {
        if (chain->spare_bytes == 0 && !add_block(chain)) return false;
        const size_t step = smaller(size_bytes - done, chain->spare_bytes);
        memcpy(chain_end(chain), (const unsigned char *)bytes + done, step);
        chain_extend(chain, (uint32_t)step);
        done += step;
    }
    return true;
}

bool chain_append_rest(struct chain *chain, const struct chain *from, size_t skipped_bytes) {
    if (skipped_bytes == chain_size(from)) return true;
    size_t start = 0;
    for (const struct block *block = from->first; block; block = next_of(block)) {
        const size_t used = smaller(from->size_bytes - start, BLOCK_PAYLOAD_BYTES);
        const size_t skipped = skipped_bytes > start ? smaller(skipped_bytes - start, used) : 0;
        if (!chain_append(chain, block->payload + skipped, used - skipped)) return false;
        start += used;
    }
    return true;
}

struct chain *chain_hold(struct chain *chain) {
    if (chain) atomic_fetch_add(&chain->holder_count, 1);
    return chain;
}

void chain_release(struct chain *chain) {
    if (!chain || atomic_fetch_sub(&chain->holder_count, 1) > 1) return;
    struct chain_arena *arena = chain->arena;
    if (chain->first) slabs_give(&arena->blocks, chain->first, chain->last);
    slabs_give(&arena->chains, chain, chain);
}

size_t chain_footprint(const struct chain *chain) {
    if (!chain) return 0;
    return sizeof *chain + (chain->size_bytes + chain->spare_bytes) / BLOCK_PAYLOAD_BYTES * BLOCK_BYTES;
}

bool chain_equals(const struct chain *a, const struct chain *b) {
    if (a->size_bytes != b->size_bytes) return false;
    size_t done = 0;
    for (const struct block *left = a->first, *right = b->first; left && right;
         left = next_of(left), right = next_of(right)) {
        const size_t step = smaller(a->size_bytes - done, BLOCK_PAYLOAD_BYTES);
        if (memcmp(left->payload, right->payload, step) != 0) return false;
        done += step;
    }
    return true;
}

bool chain_copy_out(const struct chain *chain, struct array *bytes) {
    unsigned char *copy = array_add_bytes(bytes, chain_size(chain));
    if (!copy) return false;
    size_t done = 0;
    for (const struct block *block = chain ? chain->first : NULL; block; block = next_of(block)) {
        const size_t step = smaller(chain->size_bytes - done, BLOCK_PAYLOAD_BYTES);
        memcpy(copy + done, block->payload, step);
        done += step;
    }
    return true;
}

const unsigned char *chain_take_across(struct chain_reader *reader, size_t size_bytes,
                                       unsigned char *scratch) {
    for (size_t done = 0; done < size_bytes;) {
        if (reader->offset == BLOCK_PAYLOAD_BYTES) *reader = chain_read_from(next_of(reader->block));
        const size_t step = smaller(size_bytes - done, BLOCK_PAYLOAD_BYTES - reader->offset);
        memcpy(scratch + done, reader->block->payload + reader->offset, step);
        reader->offset += step;
        done += step;
    }
    return scratch;
}
