#include "shm/recording/encoder.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "shm/base/version.h"
#include "shm/recording/checksum.h"
#include "shm/recording/planes.h"

/* A seek decodes up to this many frames, and damage costs as many. */
enum { KEYFRAME_INTERVAL = 32 };

struct recorded_world describe_recorded_world(const struct world_settings *settings, const char *name) {
    struct recorded_world world = {.simulation_version = SIMULATION_VERSION,
                                   .settings_hash = hash_world_settings(settings),
                                   .release = RELEASE_VERSION,
                                   .settings = *settings};
    (void)snprintf(world.name, sizeof world.name, "%s", name ? name : "");
    return world;
}

/* A body lies so far into its buffer that the header and head can go before it. NULL if there is no memory.
 */
static unsigned char *reserve_body(struct buffer *buffer, uint64_t size_bytes) {
    if (buffer_reserve(buffer, MAX_BLOCK_FRONT_BYTES + size_bytes))
        return buffer->bytes + MAX_BLOCK_FRONT_BYTES;
    errno = ENOMEM;
    return NULL;
}

/* The body is in the plain buffer. */
static bool write_block(struct encoder *encoder, enum block_kind kind, const void *head, uint32_t head_bytes,
                        size_t plain_bytes) {
    const struct recording_sink *sink = &encoder->sink;
    unsigned char *body = encoder->plain.bytes + MAX_BLOCK_FRONT_BYTES;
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

    const size_t front_bytes = sizeof header + head_bytes, unchecked = offsetof(struct block_header, format);
    unsigned char *block = body - front_bytes;
    memcpy(block, &header, sizeof header);
    memcpy(block + sizeof header, head, head_bytes);
    header.front_checksum = checksum_of(block + unchecked, front_bytes - unchecked);
    memcpy(block, &header, unchecked);
    return sink->write(sink->context, block, front_bytes + stored_bytes);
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
    /* Whoever watches a world keeps only its present level. */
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

struct coding {
    const struct recording_frame *frame;
    unsigned char *out;
};

static bool encode_group(void *context, const struct coded_group *group) {
    struct coding *coding = context;
    const unsigned char *records = frame_array(coding->frame, group->array).records;
    coding->out = planes_encode(group, records + (size_t)group->first * group->record_bytes, coding->out);
    return true;
}

bool encoder_write_frame(struct encoder *encoder, const struct recording_frame *frame) {
    struct recorded_frame head = frame->head;
    head.serial = encoder->frame_count++;
    const bool is_key = head.serial % KEYFRAME_INTERVAL == 0;
    head.flags = (head.flags & ~(uint32_t)FRAME_KEY) | (is_key ? FRAME_KEY : 0);
    if (head.flags & FRAME_RESULTS_ONLY)
        head.profile_count = head.push_count = head.blast_count = head.query_count = 0;
    if (is_key && head.serial > 0 && !write_world(encoder)) return false;

    unsigned char *body = reserve_body(&encoder->plain, frame_body_bound(&head));
    if (!body || !history_prepare(&encoder->history, &head)) {
        errno = ENOMEM;
        return false;
    }
    struct coding coding = {frame, body};
    (void)history_walk(&encoder->history, encode_group, &coding);
    return write_block(encoder, BLOCK_FRAME, &head, sizeof head, (size_t)(coding.out - body));
}

bool encoder_write_gap(struct encoder *encoder, struct recorded_gap gap) {
    return write_block(encoder, BLOCK_GAP, &gap, sizeof gap, 0);
}

bool encoder_write_end(struct encoder *encoder) { return write_block(encoder, BLOCK_END, "", 0, 0); }

void encoder_free(struct encoder *encoder) {
    history_free(&encoder->history);
    free(encoder->plain.bytes);
    free(encoder->packed.bytes);
}
