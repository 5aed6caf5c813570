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
                                  .session = encoder->session,
                                  .stored_bytes = stored_bytes,
                                  .plain_bytes = plain_bytes,
                                  .body_checksum = checksum_of(body, stored_bytes)};
    memcpy(header.magic, BLOCK_MAGIC, sizeof header.magic);

    const size_t prefix_bytes = sizeof header + head_bytes, unchecked = offsetof(struct block_header, format);
    unsigned char *block = body - prefix_bytes;
    memcpy(block, &header, sizeof header);
    memcpy(block + sizeof header, head, head_bytes);
    header.prefix_checksum = checksum_of(block + unchecked, prefix_bytes - unchecked);
    memcpy(block, &header, unchecked);
    return sink->write(sink->context, block, prefix_bytes + stored_bytes);
}

static bool write_world(struct encoder *encoder) {
    return write_block(encoder, BLOCK_WORLD, &encoder->world, sizeof encoder->world, 0);
}

bool encoder_begin(struct encoder *encoder, const struct recording_sink *sink,
                   const struct recorded_world *world, uint64_t session) {
    *encoder = (struct encoder){.sink = *sink, .world = *world, .session = session};
    return reserve_body(&encoder->plain, 0) && write_world(encoder);
}

bool encoder_write_level(struct encoder *encoder, uint64_t hash, const void *blob, uint64_t blob_bytes) {
    /* A live viewer keeps only the current level, so it must be sent any other again. */
    const uint64_t remembered = encoder->world.max_rate ? 1 : REMEMBERED_LEVELS;
    for (uint64_t i = 0; i < encoder->level_count && i < remembered; i++)
        if (encoder->level_hashes[i] == hash) return true;
    encoder->level_hashes[encoder->level_count++ % remembered] = hash;
    for (uint64_t offset = 0; offset < blob_bytes; offset += LEVEL_PIECE_BYTES) {
        const struct recorded_level_piece piece = {hash, blob_bytes, offset};
        const size_t size_bytes =
            blob_bytes - offset < LEVEL_PIECE_BYTES ? (size_t)(blob_bytes - offset) : LEVEL_PIECE_BYTES;
        unsigned char *body = reserve_body(&encoder->plain, size_bytes);
        if (!body) return false;
        memcpy(body, (const unsigned char *)blob + offset, size_bytes);
        if (!write_block(encoder, BLOCK_LEVEL, &piece, sizeof piece, size_bytes)) return false;
    }
    return true;
}

bool encoder_write_frame(struct encoder *encoder, const struct recording_frame *frame) {
    struct recorded_frame head = frame->head;
    head.serial = encoder->frame_count++;
    const bool is_key = head.serial % KEYFRAME_INTERVAL == 0;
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

bool encoder_write_gap(struct encoder *encoder, struct recorded_gap gap) {
    return write_block(encoder, BLOCK_GAP, &gap, sizeof gap, 0);
}

bool encoder_write_end(struct encoder *encoder) { return write_block(encoder, BLOCK_END, "", 0, 0); }

void encoder_free(struct encoder *encoder) {
    history_free(&encoder->history);
    array_free(&encoder->plain);
    array_free(&encoder->packed);
}
