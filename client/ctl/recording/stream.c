#include "client/ctl/recording/stream.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* How many bytes the block is known to have, which is all of them once its front is sound. 0 for a bad one.
 */
static uint64_t measure_block(const struct recording_stream *stream, struct block_front *front,
                              struct error *error) {
    if (stream->filled_bytes < sizeof front->header) return sizeof front->header;
    const enum front_verdict verdict = block_read_front(stream->block.bytes, stream->filled_bytes, front);
    if (verdict == FRONT_SHORT) return block_front_bytes(&front->header);
    if (verdict == FRONT_SOUND) return block_bytes(&front->header);
    if (verdict == FRONT_NEWER) return refuse_newer_format("the stream", &front->header, error);
    return error_set(error, "the stream is damaged");
}

static bool take_block(struct recording_stream *stream, const struct block_front *front,
                       struct error *error) {
    const unsigned char *stored = stream->block.bytes + block_front_bytes(&front->header);
    stream->filled_bytes = 0;
    if (front->header.kind == BLOCK_WORLD) stream->world = front->world;
    if (stream->world.settings.units_per_metre == 0) return error_set(error, "the stream lacks its start");
    if (front->header.kind == BLOCK_LEVEL)
        return level_decoder_take(&stream->level, front, stored, &stream->world.settings, error);
    return front->header.kind != BLOCK_FRAME || decoder_take(&stream->decoder, front, stored, error);
}

/* As read, for a part of what the block lacks. Memory grows only with what has come. */
static ssize_t read_more(struct recording_stream *stream, int fd, uint64_t lacking_bytes) {
    const size_t size_bytes = lacking_bytes < LEVEL_PIECE_BYTES ? (size_t)lacking_bytes : LEVEL_PIECE_BYTES;
    errno = ENOMEM;
    if (!buffer_reserve(&stream->block, stream->filled_bytes + size_bytes)) return -1;
    const ssize_t count = read(fd, stream->block.bytes + stream->filled_bytes, size_bytes);
    if (count > 0) stream->filled_bytes += (size_t)count;
    return count;
}

enum stream_outcome recording_stream_next(struct recording_stream *stream, int fd, struct error *error) {
    for (;;) {
        struct block_front front = {0};
        const uint64_t known_bytes = measure_block(stream, &front, error);
        if (known_bytes == 0) return STREAM_FAILED;
        if (known_bytes == stream->filled_bytes) {
            if (!take_block(stream, &front, error)) return STREAM_FAILED;
            if (front.header.kind == BLOCK_FRAME) return STREAM_FRAME;
            continue;
        }
        const ssize_t count = read_more(stream, fd, known_bytes - stream->filled_bytes);
        if (count > 0) continue;
        if (count == 0) return STREAM_ENDED;
        if (errno == EAGAIN || errno == EINTR) return STREAM_WAITS;
        error_set(error, "cannot read the stream: %s", strerror(errno));
        return STREAM_FAILED;
    }
}

const jostle_geometry *recording_stream_level(const struct recording_stream *stream) {
    const struct recorded_frame *head = &stream->decoder.frame.head;
    const bool has_it = stream->level.is_whole && stream->level.hash == head->level_hash;
    return head->flags & FRAME_HAS_LEVEL && has_it ? &stream->level.geometry : NULL;
}

void recording_stream_free(struct recording_stream *stream) {
    decoder_free(&stream->decoder);
    level_decoder_free(&stream->level);
    free(stream->block.bytes);
}
