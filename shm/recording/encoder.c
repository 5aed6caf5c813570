#include "shm/recording/encoder.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "shm/base/version.h"

/* A seek decodes up to this many frames, and a damaged block loses at most as many. */
enum { KEYFRAME_INTERVAL = 32 };

struct recorded_world describe_recorded_world(const struct world_settings *settings, const char *name) {
    struct recorded_world world = {.simulation_version = SIMULATION_VERSION,
                                   .settings_hash = hash_world_settings(settings),
                                   .release = RELEASE_VERSION,
                                   .settings = *settings};
    (void)snprintf(world.name, sizeof world.name, "%s", name ? name : "");
    return world;
}

/* Returns space for a body, with enough before it for the prefix, or NULL without memory. */
static unsigned char *reserve_body(struct array *buffer, uint64_t size_bytes) {
    if (array_reserve(buffer, (size_t)(MAX_BLOCK_PREFIX_BYTES + size_bytes), 1))
        return (unsigned char *)buffer->items + MAX_BLOCK_PREFIX_BYTES;
    errno = ENOMEM;
    return NULL;
}

/* The block has its head and body in place. */
static bool send_block(const struct encoder *encoder, struct block_header header, unsigned char *block) {
    const size_t prefix_bytes = sizeof header + header.head_bytes,
                 unchecked = offsetof(struct block_header, format);
    header.session = encoder->session;
    memcpy(block, &header, sizeof header);
    header.prefix_checksum = checksum_of(block + unchecked, prefix_bytes - unchecked);
    memcpy(block, &header, unchecked);
    return encoder->sink.write(encoder->sink.context, block, prefix_bytes + (size_t)header.stored_bytes);
}

/* The caller has put the body in the plain buffer. */
static bool write_block(struct encoder *encoder, enum block_kind kind, const void *head, uint32_t head_bytes,
                        size_t plain_bytes) {
    const struct recording_sink *sink = &encoder->sink;
    unsigned char *body = (unsigned char *)encoder->plain.items + MAX_BLOCK_PREFIX_BYTES;
    unsigned char *packed =
        sink->compress && plain_bytes ? reserve_body(&encoder->packed, plain_bytes) : NULL;
    const size_t packed_bytes =
        packed ? sink->compress(sink->context, packed, plain_bytes, body, plain_bytes) : 0;
    if (packed_bytes) body = packed;
    const size_t stored_bytes = packed_bytes ? packed_bytes : plain_bytes;
    struct block_header header = {.format = RECORDING_FORMAT,
                                  .kind = (uint8_t)kind,
                                  .codec = packed_bytes ? CODEC_ZSTD : CODEC_STORED,
                                  .head_bytes = head_bytes,
                                  .stored_bytes = stored_bytes,
                                  .plain_bytes = plain_bytes,
                                  .body_checksum = checksum_of(body, stored_bytes)};
    memcpy(header.magic, BLOCK_MAGIC, sizeof header.magic);

    unsigned char *block = body - sizeof header - head_bytes;
    memcpy(block + sizeof header, head, head_bytes);
    return send_block(encoder, header, block);
}

static bool write_world(struct encoder *encoder) {
    return write_block(encoder, BLOCK_WORLD, &encoder->world, sizeof encoder->world, 0);
}

bool encoder_begin(struct encoder *encoder, const struct recording_sink *sink,
                   const struct recorded_world *world, uint64_t session) {
    *encoder = (struct encoder){.sink = *sink, .world = *world, .session = session};
    return reserve_body(&encoder->plain, 0) && write_world(encoder);
}

/* ---- Levels */

static bool write_copy(struct encoder *encoder, enum block_kind kind, const void *head, uint32_t head_bytes,
                       const void *bytes, size_t size_bytes) {
    unsigned char *body = reserve_body(&encoder->plain, size_bytes);
    if (body && size_bytes > 0) memcpy(body, bytes, size_bytes);
    return body && write_block(encoder, kind, head, head_bytes, size_bytes);
}

static bool write_base(struct encoder *encoder, const struct recorded_level *level) {
    /* A live viewer keeps only the current levels, so it must be sent any other again. */
    for (uint64_t i = 0; i < encoder->base_count && i < REMEMBERED_BASES && !encoder->world.max_rate; i++)
        if (encoder->base_hashes[i] == level->base_hash) return true;
    encoder->base_hashes[encoder->base_count++ % REMEMBERED_BASES] = level->base_hash;
    for (uint64_t offset = 0; offset < level->blob_bytes; offset += LEVEL_PIECE_BYTES) {
        const struct recorded_level_piece piece = {level->base_hash, level->blob_bytes, offset};
        const uint64_t left_bytes = level->blob_bytes - offset;
        if (!write_copy(encoder, BLOCK_LEVEL, &piece, sizeof piece,
                        (const unsigned char *)level->blob + offset,
                        left_bytes < LEVEL_PIECE_BYTES ? (size_t)left_bytes : LEVEL_PIECE_BYTES))
            return false;
    }
    return true;
}

/* The parent is NULL for the base. */
static bool write_edits(struct encoder *encoder, const struct recorded_level *level,
                        const struct recorded_level *parent) {
    const struct recorded_edits head = {level->hash, level->base_hash,
                                        parent ? parent->hash : level->base_hash};
    struct array tiles = {0};
    errno = ENOMEM;
    const bool is_written = edits_difference(parent ? parent->edits : NULL, level->edits, &tiles) &&
                            write_copy(encoder, BLOCK_EDITS, &head, sizeof head, tiles.items,
                                       tiles.count * sizeof(struct edit_tile));
    array_free(&tiles);
    return is_written;
}

static int compare_levels(const void *first, const void *second) {
    const struct recorded_level *a = first, *b = second;
    return a->base_hash != b->base_hash ? ORDER_OF(a->base_hash, b->base_hash) : ORDER_OF(a->hash, b->hash);
}

/* Returns the same level from the last set, or else another with its base, or else NULL. */
static const struct recorded_level *find_relative(const struct array *last,
                                                  const struct recorded_level *level) {
    const struct recorded_level *all = last->items;
    const size_t place = array_lower_bound(last, sizeof *all, level, compare_levels);
    if (place < last->count && all[place].base_hash == level->base_hash) return &all[place];
    return place > 0 && all[place - 1].base_hash == level->base_hash ? &all[place - 1] : NULL;
}

static bool write_level(struct encoder *encoder, const struct recorded_level *level) {
    const struct recorded_level *relative = find_relative(&encoder->levels, level);
    if (!relative && !write_base(encoder, level)) return false;
    return level->hash == level->base_hash || (relative && relative->hash == level->hash) ||
           write_edits(encoder, level, relative);
}

static bool write_set(struct encoder *encoder, uint64_t hash, const struct array *levels) {
    const struct recorded_level *all = levels->items;
    if (levels->count == 1 && all->hash == all->base_hash) return true;
    unsigned char *body = reserve_body(&encoder->plain, levels->count * sizeof(struct recorded_set_member));
    if (!body) return false;
    for (size_t i = 0; i < levels->count; i++) {
        const struct recorded_set_member member = {all[i].hash, all[i].base_hash};
        memcpy(body + i * sizeof member, &member, sizeof member);
    }
    return write_block(encoder, BLOCK_LEVEL_SET, &(struct recorded_set){hash}, sizeof(struct recorded_set),
                       levels->count * sizeof(struct recorded_set_member));
}

static void forget_levels(struct array *levels) {
    for (size_t i = 0; i < levels->count; i++)
        (void)edits_release(((struct recorded_level *)levels->items)[i].edits);
    array_free(levels);
}

bool encoder_write_levels(struct encoder *encoder, uint64_t set_hash, const struct recorded_level *levels,
                          uint32_t count) {
    if (encoder->levels.count > 0 && encoder->set_hash == set_hash) return true;
    struct array next = {0};
    errno = ENOMEM;
    bool is_written = array_reserve(&next, count, sizeof *levels);
    for (const struct recorded_level *level = levels; level < levels + count && is_written; level++) {
        ((struct recorded_level *)next.items)[next.count++] = (struct recorded_level){
            .hash = level->hash,
            .base_hash = level->base_hash,
            .edits = level->hash != level->base_hash ? edits_retain(level->edits) : NULL};
        is_written = write_level(encoder, level);
    }
    array_sort(&next, sizeof *levels, compare_levels);
    is_written = is_written && write_set(encoder, set_hash, &next);
    forget_levels(&encoder->levels);
    encoder->levels = next;
    encoder->set_hash = set_hash;
    return is_written;
}

/* ---- Frames */

bool encoder_write_frame(struct encoder *encoder, const struct recording_frame *frame) {
    struct recorded_frame head = frame->head;
    head.serial = encoder->frame_count++;
    const bool is_key = encoder->frames_to_key == 0;
    encoder->frames_to_key = (is_key ? KEYFRAME_INTERVAL : encoder->frames_to_key) - 1;
    head.flags = (head.flags & ~(uint32_t)FRAME_KEY) | (is_key ? FRAME_KEY : 0);
    struct record_counts counts = recorded_counts(&head);
    for (enum frame_array array = 0; array < (int)COUNTED_ARRAY_COUNT; array++)
        if (array_is_input(array)) counts.of[array] = recorded_length(&head, array);
    recorded_set_counts(&head, &counts);
    if (is_key && head.serial > 0 && !write_world(encoder)) return false;

    unsigned char *body = reserve_body(&encoder->plain, frame_body_bound(&head));
    if (!body || !history_prepare(&encoder->history, &head)) {
        errno = ENOMEM;
        return false;
    }
    return write_block(encoder, BLOCK_FRAME, &head, sizeof head,
                       history_encode(&encoder->history, frame, body));
}

bool encoder_copy_block(struct encoder *encoder, const void *block, size_t size_bytes) {
    struct block_header header;
    struct recorded_frame head = {0};
    memcpy(&header, block, sizeof header);
    if (header.kind == BLOCK_FRAME) memcpy(&head, (const char *)block + sizeof header, sizeof head);
    if (head.flags & FRAME_KEY && encoder->frame_count > 0 && !write_world(encoder)) return false;
    unsigned char *copy = reserve_body(&encoder->plain, size_bytes);
    if (!copy) return false;
    memcpy(copy, block, size_bytes);
    if (header.kind == BLOCK_FRAME) {
        head.serial = encoder->frame_count++;
        memcpy(copy + sizeof header, &head, sizeof head);
    }
    return send_block(encoder, header, copy);
}

bool encoder_write_gap(struct encoder *encoder, struct recorded_gap gap) {
    return write_block(encoder, BLOCK_GAP, &gap, sizeof gap, 0);
}

bool encoder_write_end(struct encoder *encoder) { return write_block(encoder, BLOCK_END, "", 0, 0); }

void encoder_free(struct encoder *encoder) {
    history_free(&encoder->history);
    forget_levels(&encoder->levels);
    array_free(&encoder->plain);
    array_free(&encoder->packed);
}
