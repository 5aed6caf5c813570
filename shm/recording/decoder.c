#include "shm/recording/decoder.h"

#include <string.h>

#include "shm/base/text.h"
#include "shm/validate/ranges.h"

/* This is above the size of any frame, and keeps sums of sizes from overflowing. */
#define MAX_BODY_BYTES (UINT64_C(1) << 34)

/* ---- Blocks */

static bool is_valid_frame(const struct recorded_frame *frame, uint64_t plain_bytes) {
    const struct record_counts counts = recorded_counts(frame);
    for (enum frame_array array = 0; array < (int)COUNTED_ARRAY_COUNT; array++) {
        const struct array_info *info = array_info(array);
        if (counts.of[array] > (uint64_t)info->max_count * (info->scope == SCOPE_MEMBER ? MAX_MEMBERS : 1))
            return false;
        if (array_is_input(array) && counts.of[array] != recorded_length(frame, array)) return false;
    }
    if (frame->member_count > MAX_MEMBERS || plain_bytes > frame_body_bound(frame)) return false;
    struct error unused;
    return frame->flags & FRAME_REFUSED ? frame->agent_count == 0 && frame->dt == 0
                                        : check_dt(frame->dt, &unused);
}

static bool is_valid_piece(const struct recorded_level_piece *piece, uint64_t plain_bytes) {
    return piece->blob_bytes <= MAX_LEVEL_BLOB_BYTES && piece->offset < piece->blob_bytes &&
           plain_bytes > 0 && plain_bytes <= LEVEL_PIECE_BYTES &&
           plain_bytes <= piece->blob_bytes - piece->offset;
}

static bool accept_head(struct block_prefix *prefix) {
    struct error unused;
    switch (prefix->header.kind) {
    case BLOCK_WORLD:
        make_printable(prefix->world.release, sizeof prefix->world.release);
        prefix->world.name[sizeof prefix->world.name - 1] = '\0';
        return check_field("units_per_metre", (double)prefix->world.settings.units_per_metre,
                           (double)MIN_UNITS_PER_METRE, (double)MAX_UNITS_PER_METRE, &unused) &&
               prefix->world.settings.up_axis <= JOSTLE_UP_Y;
    case BLOCK_LEVEL:
        return is_valid_piece(&prefix->piece, prefix->header.plain_bytes);
    case BLOCK_FRAME:
        return is_valid_frame(&prefix->frame, prefix->header.plain_bytes);
    case BLOCK_EDITS:
        return prefix->header.plain_bytes <= MAX_LEVEL_BLOB_BYTES &&
               prefix->header.plain_bytes % sizeof(struct edit_tile) == 0;
    case BLOCK_LEVEL_SET:
        return prefix->header.plain_bytes > 0 &&
               prefix->header.plain_bytes <= MAX_WORLD_LEVELS * sizeof(struct recorded_set_member) &&
               prefix->header.plain_bytes % sizeof(struct recorded_set_member) == 0;
    case BLOCK_GAP:
        return prefix->gap.first_tick <= prefix->gap.last_tick;
    default:
        return true;
    }
}

enum prefix_status block_read_prefix(const unsigned char *bytes, size_t size_bytes,
                                     struct block_prefix *prefix) {
    const struct block_header *header = &prefix->header;
    memset(prefix, 0, sizeof *prefix);
    if (memcmp(bytes, BLOCK_MAGIC, size_bytes < BLOCK_MAGIC_BYTES ? size_bytes : BLOCK_MAGIC_BYTES) != 0)
        return PREFIX_INVALID;
    if (size_bytes < sizeof *header) return PREFIX_INCOMPLETE;
    memcpy(&prefix->header, bytes, sizeof *header);
    const uint64_t prefix_bytes = block_prefix_bytes(header),
                   unchecked = offsetof(struct block_header, format);
    if (header->format > RECORDING_FORMAT) return PREFIX_NEWER;
    if (header->format == 0 || prefix_bytes > MAX_BLOCK_PREFIX_BYTES) return PREFIX_INVALID;
    if (size_bytes < prefix_bytes) return PREFIX_INCOMPLETE;
    if (header->prefix_checksum != checksum_of(bytes + unchecked, (size_t)(prefix_bytes - unchecked)) ||
        header->stored_bytes > MAX_BODY_BYTES || header->plain_bytes > MAX_BODY_BYTES)
        return PREFIX_INVALID;
    memcpy(prefix, bytes, prefix_bytes < sizeof *prefix ? (size_t)prefix_bytes : sizeof *prefix);
    return accept_head(prefix) ? PREFIX_VALID : PREFIX_INVALID;
}

bool fail_newer_format(const char *subject, const struct block_header *header, struct error *error) {
    return error_set(error, "%s is in recording format %u, and this jostlectl reads up to %d; upgrade it",
                     subject, header->format, RECORDING_FORMAT);
}

/* Checks the stored body, and writes its plain_bytes. */
static bool unpack_body(struct stored_block block, void *plain, struct error *error) {
    const struct block_header *header = &block.prefix->header;
    const size_t stored_bytes = (size_t)header->stored_bytes, plain_bytes = (size_t)header->plain_bytes;
    if (checksum_of(block.body, stored_bytes) != header->body_checksum)
        return error_set(error, "a block's checksum is wrong");
    if (header->codec == CODEC_ZSTD)
        return block.decompress(plain, plain_bytes, block.body, stored_bytes) == plain_bytes ||
               error_set(error, "a block does not decompress to its size");
    if (header->codec != CODEC_STORED || stored_bytes != plain_bytes)
        return error_set(error, "a block has an unknown codec or the wrong size");
    memcpy(plain, block.body, plain_bytes);
    return true;
}

/* ---- Frames */

static bool members_add_up(const struct recording_frame *frame) {
    uint64_t agent_count = 0, query_count = 0, goal_count = 0;
    for (uint32_t i = 0; i < frame->head.member_count; i++) {
        const struct recorded_member *member = &frame->members[i];
        if (member->query_count > MAX_QUERIES || member->hit_capacity > MAX_HITS) return false;
        agent_count += member->agent_count;
        query_count += member->query_count;
        goal_count += member->goal_count;
    }
    return agent_count == frame->head.agent_count && goal_count == frame->head.goal_count &&
           (query_count == frame->head.query_count || frame->head.flags & FRAME_RESULTS_ONLY);
}

bool decoder_add_frame(struct decoder *decoder, struct stored_block block, struct error *error) {
    const struct block_header *header = &block.prefix->header;
    const struct recorded_frame *head = &block.prefix->frame;
    const bool follows = decoder->has_frame && decoder->session == header->session &&
                         decoder->frame.head.serial + 1 == head->serial;
    decoder->has_frame = false;
    if (!follows && !(head->flags & FRAME_KEY))
        return error_set(error, "the frame that it is coded against is lost");
    if (!array_reserve(&decoder->plain, (size_t)header->plain_bytes, 1))
        return error_set(error, "out of memory");
    if (!unpack_body(block, decoder->plain.items, error)) return false;
    if (!history_prepare(&decoder->history, head)) return error_set(error, "out of memory");
    if (!history_decode(&decoder->history, decoder->plain.items, (size_t)header->plain_bytes))
        return error_set(error, "a frame's body does not fit its counts");

    decoder->session = header->session;
    decoder->frame =
        (struct recording_frame){.head = *head, .members = decoder->history.arrays[CODED_MEMBERS].items};
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
        if (is_array_recorded(array, head->flags))
            decoder->frame.arrays[array] = decoder->history.arrays[array].items;
    decoder->has_frame = members_add_up(&decoder->frame);
    return decoder->has_frame || error_set(error, "a frame's members do not add up to it");
}

void decoder_free(struct decoder *decoder) {
    history_free(&decoder->history);
    array_free(&decoder->plain);
}

/* ---- Levels */

bool level_decoder_add_piece(struct level_decoder *level, struct stored_block block, struct error *error) {
    const struct recorded_level_piece *piece = &block.prefix->piece;
    const size_t piece_bytes = (size_t)block.prefix->header.plain_bytes;
    if (piece->offset == 0) {
        level_unpack_release(&level->geometry);
        level->blob.count = 0;
        *level =
            (struct level_decoder){.hash = piece->hash, .blob_bytes = piece->blob_bytes, .blob = level->blob};
    }
    if (piece->hash != level->hash || piece->blob_bytes != level->blob_bytes ||
        piece->offset != level->blob.count)
        return error_set(error, "a piece of the level is lost");
    if (!array_reserve(&level->blob, level->blob.count + piece_bytes, 1))
        return error_set(error, "out of memory");
    if (!unpack_body(block, (char *)level->blob.items + level->blob.count, error)) return false;
    level->blob.count += piece_bytes;
    if (level->blob.count < level->blob_bytes) return true;
    level->is_complete = level_unpack(level->blob.items, level->blob_bytes, &level->geometry, error);
    return level->is_complete;
}

void level_decoder_free(struct level_decoder *level) {
    level_unpack_release(&level->geometry);
    array_free(&level->blob);
    *level = (struct level_decoder){0};
}

static bool unpack_array(struct stored_block block, struct array *array, size_t item_bytes,
                         struct error *error) {
    const size_t count = (size_t)block.prefix->header.plain_bytes / item_bytes;
    array->count = 0;
    if (!array_reserve(array, count, item_bytes)) return error_set(error, "out of memory");
    if (!unpack_body(block, array->items, error)) return false;
    array->count = count;
    return true;
}

bool decode_level_set(struct stored_block block, struct array *members, struct error *error) {
    return unpack_array(block, members, sizeof(struct recorded_set_member), error);
}

static bool check_tiles(const struct array *tiles, const jostle_geometry *base, float units_per_metre,
                        struct error *error) {
    for (size_t i = 0; i < tiles->count; i++) {
        const struct edit_tile *tile = (const struct edit_tile *)tiles->items + i;
        const jostle_heightfield *field =
            /* NOLINTNEXTLINE(clang-analyzer-core.Undefined*): it takes error_set to return true. */
            tile->heightfield < base->heightfield_count ? &base->heightfields[tile->heightfield] : NULL;
        const struct field_size size = {field ? field->columns : 0, field ? field->rows : 0};
        if (!check_edit_tile(tile, size, units_per_metre, error)) return false;
    }
    return true;
}

bool decode_level_edits(struct stored_block block, const jostle_geometry *base, float units_per_metre,
                        struct level_edits *parent, struct level_edits **edits, struct error *error) {
    struct array tiles = {0};
    struct level_edits *made = edits_retain(parent);
    const bool is_decoded =
        unpack_array(block, &tiles, sizeof(struct edit_tile), error) &&
        check_tiles(&tiles, base, units_per_metre, error) &&
        (edits_put(&made, tiles.items, tiles.count, NULL) || error_set(error, "out of memory"));
    array_free(&tiles);
    if (is_decoded)
        *edits = made;
    else
        (void)edits_release(made);
    return is_decoded;
}
