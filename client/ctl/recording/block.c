#include "client/ctl/recording/block.h"

#include <string.h>
#include <zstd.h>

#include "shm/base/text.h"
#include "shm/protocol/level_blob.h"
#include "shm/recording/checksum.h"
#include "shm/recording/history.h"
#include "shm/validate/ranges.h"

/* Above any frame's bound. It keeps sums of sizes from wrapping. */
#define MAX_BODY_BYTES (UINT64_C(1) << 34)

static bool is_sound_frame(const struct recorded_frame *frame, uint64_t plain_bytes) {
    struct error unused;
    const bool is_refused = frame->flags & FRAME_REFUSED;
    return frame->member_count <= MAX_MEMBERS && frame->profile_count <= MAX_PROFILES &&
           frame->obstacle_count <= MAX_OBSTACLES && frame->push_count <= MAX_PUSHES &&
           frame->blast_count <= MAX_BLASTS && frame->query_count <= MAX_MEMBERS * MAX_QUERIES &&
           frame->agent_count <= (is_refused ? 0 : MAX_WORLD_AGENTS) && frame->event_room <= MAX_EVENTS &&
           plain_bytes <= frame_body_bound(frame) &&
           (is_refused ? frame->dt == 0 : check_dt(frame->dt, &unused));
}

static bool is_sound_piece(const struct recorded_level_piece *piece, uint64_t plain_bytes) {
    return piece->blob_bytes <= MAX_LEVEL_BLOB_BYTES && piece->offset < piece->blob_bytes &&
           plain_bytes > 0 && plain_bytes <= LEVEL_PIECE_BYTES &&
           plain_bytes <= piece->blob_bytes - piece->offset;
}

static bool accept_head(struct block_front *front) {
    struct error unused;
    switch (front->header.kind) {
    case BLOCK_WORLD:
        make_printable(front->world.release, sizeof front->world.release);
        front->world.name[sizeof front->world.name - 1] = '\0';
        return check_field("units_per_metre", (double)front->world.settings.units_per_metre,
                           (double)MIN_UNITS_PER_METRE, (double)MAX_UNITS_PER_METRE, &unused) &&
               front->world.settings.up_axis <= JOSTLE_UP_Y;
    case BLOCK_LEVEL:
        return is_sound_piece(&front->piece, front->header.plain_bytes);
    case BLOCK_FRAME:
        return is_sound_frame(&front->frame, front->header.plain_bytes);
    case BLOCK_GAP:
        return front->gap.first_tick <= front->gap.last_tick;
    default:
        return true;
    }
}

enum front_verdict block_read_front(const unsigned char *bytes, size_t size_bytes,
                                    struct block_front *front) {
    const struct block_header *header = &front->header;
    memset(front, 0, sizeof *front);
    if (memcmp(bytes, BLOCK_MAGIC, size_bytes < BLOCK_MAGIC_BYTES ? size_bytes : BLOCK_MAGIC_BYTES) != 0)
        return FRONT_BAD;
    if (size_bytes < sizeof *header) return FRONT_SHORT;
    memcpy(&front->header, bytes, sizeof *header);
    const uint64_t front_bytes = block_front_bytes(header), unchecked = offsetof(struct block_header, format);
    if (header->format > RECORDING_FORMAT) return FRONT_NEWER;
    if (header->format == 0 || front_bytes > MAX_BLOCK_FRONT_BYTES) return FRONT_BAD;
    if (size_bytes < front_bytes) return FRONT_SHORT;
    if (header->front_checksum != checksum_of(bytes + unchecked, (size_t)(front_bytes - unchecked)) ||
        header->stored_bytes > MAX_BODY_BYTES || header->plain_bytes > MAX_BODY_BYTES)
        return FRONT_BAD;
    memcpy(front, bytes, front_bytes < sizeof *front ? (size_t)front_bytes : sizeof *front);
    return accept_head(front) ? FRONT_SOUND : FRONT_BAD;
}

bool block_unpack(const struct block_header *header, const unsigned char *stored, unsigned char *plain,
                  struct error *error) {
    const size_t stored_bytes = (size_t)header->stored_bytes, plain_bytes = (size_t)header->plain_bytes;
    if (checksum_of(stored, stored_bytes) != header->body_checksum)
        return error_set(error, "a block's checksum is wrong");
    if (header->codec == CODEC_ZSTD)
        return ZSTD_decompress(plain, plain_bytes, stored, stored_bytes) == plain_bytes ||
               error_set(error, "a block does not decompress to its size");
    if (header->codec != CODEC_STORED || stored_bytes != plain_bytes)
        return error_set(error, "a block has an unknown codec or the wrong size");
    memcpy(plain, stored, plain_bytes);
    return true;
}

bool refuse_newer_format(const char *subject, const struct block_header *header, struct error *error) {
    return error_set(error, "%s is in recording format %u, and this jostlectl reads up to %d; upgrade it",
                     subject, header->format, RECORDING_FORMAT);
}
