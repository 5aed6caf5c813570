#include "client/ctl/recording/decoder.h"

#include <string.h>

#include "daemon/engine/level_unpack.h"
#include "daemon/engine/physics/level_check.h"
#include "shm/recording/planes.h"
#include "shm/validate/ranges.h"

struct cursor {
    const unsigned char *at, *end;
};

static bool decode_group(void *context, const struct coded_group *group) {
    struct cursor *cursor = context;
    cursor->at = planes_decode(group, cursor->at, cursor->end);
    return cursor->at != NULL;
}

static bool members_add_up(const struct recording_frame *frame) {
    uint64_t agent_count = 0, query_count = 0;
    for (uint32_t i = 0; i < frame->head.member_count; i++) {
        const struct recorded_member *member = &frame->members[i];
        if (member->query_count > MAX_QUERIES || member->hit_room > MAX_HITS) return false;
        agent_count += member->agent_count;
        query_count += member->query_count;
    }
    return agent_count == frame->head.agent_count &&
           (query_count == frame->head.query_count || frame->head.flags & FRAME_RESULTS_ONLY);
}

bool decoder_take(struct decoder *decoder, const struct block_front *front, const unsigned char *stored,
                  struct error *error) {
    const bool follows = decoder->has_frame && decoder->session == front->header.session &&
                         decoder->frame.head.serial + 1 == front->frame.serial;
    decoder->has_frame = false;
    if (!follows && !(front->frame.flags & FRAME_KEY))
        return error_set(error, "the frame that it is coded against is lost");
    if (!buffer_reserve(&decoder->plain, front->header.plain_bytes)) return error_set(error, "out of memory");
    if (!block_unpack(&front->header, stored, decoder->plain.bytes, error)) return false;
    if (!history_prepare(&decoder->history, &front->frame)) return error_set(error, "out of memory");

    struct cursor cursor = {decoder->plain.bytes, decoder->plain.bytes + front->header.plain_bytes};
    if (!history_walk(&decoder->history, decode_group, &cursor) || cursor.at != cursor.end)
        return error_set(error, "a frame's body does not fit its counts");
    decoder->session = front->header.session;
    decoder->frame.head = front->frame;
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
        frame_set_array(&decoder->frame, array, decoder->history.arrays[array].bytes);
    if (front->frame.flags & FRAME_RESULTS_ONLY) decoder->frame.handoffs = NULL;
    decoder->has_frame = members_add_up(&decoder->frame);
    return decoder->has_frame || error_set(error, "a frame's members do not add up to it");
}

void decoder_free(struct decoder *decoder) {
    history_free(&decoder->history);
    free(decoder->plain.bytes);
}

bool level_decoder_take(struct level_decoder *level, const struct block_front *front,
                        const unsigned char *stored, const struct world_settings *settings,
                        struct error *error) {
    const struct recorded_level_piece *piece = &front->piece;
    if (piece->offset == 0) {
        level_decoder_free(level);
        level->hash = piece->hash;
        level->blob_bytes = piece->blob_bytes;
    }
    if (piece->hash != level->hash || piece->blob_bytes != level->blob_bytes ||
        piece->offset != level->filled_bytes)
        return error_set(error, "a piece of the level is lost");
    if (!buffer_reserve(&level->blob, piece->offset + front->header.plain_bytes))
        return error_set(error, "out of memory");
    if (!block_unpack(&front->header, stored, level->blob.bytes + piece->offset, error)) return false;
    level->filled_bytes += front->header.plain_bytes;
    if (level->filled_bytes < level->blob_bytes) return true;
    level->is_whole =
        !level_unpack(level->blob.bytes, level->blob_bytes, &level->geometry, error) &&
        check_level_geometry(&level->geometry, settings->units_per_metre, settings->up_axis, error);
    return level->is_whole;
}

void level_decoder_free(struct level_decoder *level) {
    level_unpack_release(&level->geometry);
    free(level->blob.bytes);
    memset(level, 0, sizeof *level);
}
