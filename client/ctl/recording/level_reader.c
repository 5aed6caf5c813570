#include "client/ctl/recording/level_reader.h"

#include "daemon/engine/physics/geometry/level.h"

/* ---- Decoded bases */

bool add_level_piece(struct level_decoder *level, struct stored_block block,
                     const struct world_settings *settings, struct error *error) {
    if (!level_decoder_add_piece(level, block, error)) return false;
    if (!level->is_complete) return true;
    level->is_complete =
        check_level_geometry(&level->geometry, settings->units_per_metre, settings->up_axis, error);
    return level->is_complete;
}

struct level_decoder *find_decoded_base(const struct array *bases, uint64_t hash) {
    for (size_t i = 0; i < bases->count; i++) {
        struct level_decoder *base = (struct level_decoder *)bases->items + i;
        if (base->hash == hash && base->is_complete) return base;
    }
    return NULL;
}

void keep_bases_of(struct array *bases, const struct recorded_set_member *members, size_t count) {
    struct level_decoder *all = bases->items;
    for (size_t i = bases->count; i-- > 0;) {
        size_t user = 0;
        while (user < count && members[user].base_hash != all[i].hash) user++;
        if (user < count && all[i].is_complete) continue;
        level_decoder_free(&all[i]);
        all[i] = all[--bases->count];
    }
}

/* ---- The index. Blocks are sorted by what they define, and then by their place in the file. */

struct block_key {
    uint32_t kind;
    uint64_t hash, base_hash, offset;
};

static struct block_key key_of(const struct indexed_block *block) {
    const struct block_prefix *prefix = &block->prefix;
    if (prefix->header.kind == BLOCK_EDITS)
        return (struct block_key){BLOCK_EDITS, prefix->edits.hash, prefix->edits.base_hash, block->offset};
    return (struct block_key){prefix->header.kind,
                              prefix->header.kind == BLOCK_LEVEL ? prefix->piece.hash : prefix->set.hash, 0,
                              block->offset};
}

static int compare_keys(struct block_key a, struct block_key b) {
    if (a.kind != b.kind) return ORDER_OF(a.kind, b.kind);
    if (a.hash != b.hash) return ORDER_OF(a.hash, b.hash);
    return a.base_hash != b.base_hash ? ORDER_OF(a.base_hash, b.base_hash) : ORDER_OF(a.offset, b.offset);
}

static int compare_blocks(const void *a, const void *b) { return compare_keys(key_of(a), key_of(b)); }

static const struct indexed_block *block_at(const struct level_reader *reader, size_t index) {
    return (const struct indexed_block *)reader->blocks.items + index;
}

static int compare_with_key(const void *block, const void *key) {
    return compare_keys(key_of(block), *(const struct block_key *)key);
}

static size_t lower_bound(const struct level_reader *reader, struct block_key key) {
    return array_lower_bound(&reader->blocks, sizeof(struct indexed_block), &key, compare_with_key);
}

struct block_range {
    size_t first, end;
};

static struct block_range blocks_of(const struct level_reader *reader, enum block_kind kind, uint64_t hash,
                                    uint64_t base_hash) {
    return (struct block_range){lower_bound(reader, (struct block_key){kind, hash, base_hash, 0}),
                                lower_bound(reader, (struct block_key){kind, hash, base_hash, UINT64_MAX})};
}

static bool fail_missing(struct error *error) {
    return error_set(error, "part of it is missing from the file");
}

/* ---- Loading. Each session stores its levels again, so a damaged copy may be followed by a valid one. */

static bool load_base(struct level_reader *reader, uint64_t hash, struct error *error) {
    if (find_decoded_base(&reader->bases, hash)) return true;
    struct level_decoder *base = array_add(&reader->bases, sizeof *base);
    if (!base) return error_set(error, "out of memory");
    *base = (struct level_decoder){0};
    (void)fail_missing(error);
    const struct block_range range = blocks_of(reader, BLOCK_LEVEL, hash, 0);
    struct stored_block block;
    for (size_t i = range.first; i < range.end && !base->is_complete; i++)
        if (reader->read(reader->context, block_at(reader, i), &block, error))
            (void)add_level_piece(base, block, reader->settings, error);
    return base->is_complete;
}

static bool decode_edits(struct level_reader *reader, size_t index, struct level_edits *parent,
                         const jostle_geometry *base, struct error *error) {
    struct stored_block block;
    return reader->read(reader->context, block_at(reader, index), &block, error) &&
           decode_level_edits(block, base, reader->settings->units_per_metre, parent, &reader->edits[index],
                              error);
}

/* Lists the blocks from this one back to one that is decoded or has no parent. A parent is the latest block
 * of that version before its child, so the walk always ends. */
static bool list_ancestors(const struct level_reader *reader, size_t index, struct array *chain,
                           struct error *error) {
    for (;;) {
        const struct indexed_block *block = block_at(reader, index);
        const struct recorded_edits *head = &block->prefix.edits;
        if (!array_append_bytes(chain, &index, sizeof index)) return error_set(error, "out of memory");
        if (reader->edits[index] || head->parent_hash == head->base_hash) return true;
        const struct block_key parent = {BLOCK_EDITS, head->parent_hash, head->base_hash, block->offset};
        index = lower_bound(reader, parent);
        if (index-- == blocks_of(reader, BLOCK_EDITS, parent.hash, parent.base_hash).first)
            return fail_missing(error);
    }
}

static bool load_chain(struct level_reader *reader, size_t index, const jostle_geometry *base,
                       struct error *error) {
    struct array chain = {0};
    bool is_loaded = list_ancestors(reader, index, &chain, error);
    struct level_edits *parent = NULL;
    for (size_t i = chain.count / sizeof index; i-- > 0 && is_loaded;) {
        index = ((const size_t *)chain.items)[i];
        is_loaded = reader->edits[index] || decode_edits(reader, index, parent, base, error);
        parent = reader->edits[index];
    }
    array_free(&chain);
    return is_loaded;
}

/* A version may be stored many times after rollbacks. Trying only a few copies bounds the cost of damage. */
static bool load_edits(struct level_reader *reader, struct recorded_level *level, struct error *error) {
    enum { MAX_TRIES = 4 };
    if (level->hash == level->base_hash) return true;
    const struct block_range range = blocks_of(reader, BLOCK_EDITS, level->hash, level->base_hash);
    (void)fail_missing(error);
    for (size_t i = 0; i < range.end - range.first && i < MAX_TRIES; i++) {
        const size_t index = i == 0 ? range.first : range.end - i;
        if (!load_chain(reader, index, level->geometry, error)) continue;
        level->edits = reader->edits[index];
        return true;
    }
    return false;
}

/* A frame with one unpatched level names it directly. */
static bool list_members(const struct level_reader *reader, uint64_t hash, struct array *members,
                         struct error *error) {
    const struct block_range range = blocks_of(reader, BLOCK_LEVEL_SET, hash, 0);
    struct stored_block block;
    for (size_t i = range.first; i < range.end; i++)
        if (reader->read(reader->context, block_at(reader, i), &block, error) &&
            decode_level_set(block, members, error))
            return true;
    if (range.first < range.end) return false;
    struct recorded_set_member *only = array_add(members, sizeof *only);
    if (only) *only = (struct recorded_set_member){hash, hash};
    return only || error_set(error, "out of memory");
}

static bool load_levels(struct level_reader *reader, const struct recorded_set_member *members, size_t count,
                        struct error *error) {
    keep_bases_of(&reader->bases, members, count);
    if (!array_reserve(&reader->levels, count, sizeof(struct recorded_level)))
        return error_set(error, "out of memory");
    for (size_t i = 0; i < count; i++)
        if (!load_base(reader, members[i].base_hash, error)) return false;
    reader->levels.count = count;
    for (size_t i = 0; i < count; i++) {
        struct recorded_level *level = (struct recorded_level *)reader->levels.items + i;
        *level = (struct recorded_level){
            .hash = members[i].hash,
            .base_hash = members[i].base_hash,
            .geometry = &find_decoded_base(&reader->bases, members[i].base_hash)->geometry};
        if (!load_edits(reader, level, error)) return false;
    }
    return true;
}

const struct array *level_reader_find(struct level_reader *reader, uint64_t hash, struct error *error) {
    if (!reader->edits) {
        array_sort(&reader->blocks, sizeof(struct indexed_block), compare_blocks);
        reader->edits = calloc(reader->blocks.count + 1, sizeof(struct level_edits *));
    }
    struct array members = {0};
    const bool is_found = (reader->edits || error_set(error, "out of memory")) &&
                          list_members(reader, hash, &members, error) &&
                          load_levels(reader, members.items, members.count, error);
    array_free(&members);
    return is_found ? &reader->levels : NULL;
}

void level_reader_free(struct level_reader *reader) {
    for (size_t i = 0; reader->edits && i < reader->blocks.count; i++) (void)edits_release(reader->edits[i]);
    free(reader->edits);
    keep_bases_of(&reader->bases, NULL, 0);
    array_free(&reader->bases);
    array_free(&reader->blocks);
    array_free(&reader->levels);
}
