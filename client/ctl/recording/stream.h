/* Reads a recording as it arrives through a pipe or a stream socket. It starts all zero.
 *
 * Trust: as for reader.h, but any damage ends it. */
#pragma once
#include "client/ctl/recording/decoder.h"

struct recording_stream {
    struct recorded_world world; /* known from the first frame on */
    struct decoder decoder;      /* its frame is the last that arrived */
    struct level_decoder level;  /* the last that arrived */
    struct buffer block;
    size_t filled_bytes;
};

enum stream_outcome { STREAM_FRAME, STREAM_WAITS, STREAM_ENDED, STREAM_FAILED };

/* Reads up to the end of the next frame. STREAM_WAITS after a signal, or when a descriptor that does not
 * block has no more; the last frame stays valid then. */
enum stream_outcome recording_stream_next(struct recording_stream *stream, int fd, struct error *error);

/* The level of the last frame, or NULL if it has none. A recording with a rate sends a level again whenever
 * the world returns to it. */
const jostle_geometry *recording_stream_level(const struct recording_stream *stream);

void recording_stream_free(struct recording_stream *stream);
