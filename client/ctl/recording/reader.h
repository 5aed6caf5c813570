/* Reads a recording, either from a file or as it arrives through a pipe.
 *
 * Trust: the input is untrusted. Counts, dt, units, the up axis and levels are validated, but a frame's
 * records are not. They are as the game submitted them, so a rejected or disabled agent may hold any bits,
 * and so may any record of a forged file. */
#pragma once
#include "shm/recording/decoder.h"

/* ---- Files. Opening a file indexes its blocks (see shm/recording/format.h), which gives every frame's tick,
 * counts, hash and times without decoding it. A file that is truncated, or is still being written, can be
 * read up to its last complete frame. */

struct recording;

enum gap_cause {
    GAP_BEHIND,  /* the writer could not keep up */
    GAP_RESTART, /* the daemon was restarted */
    GAP_DAMAGE,  /* the frames are missing, and the file does not say why */
};

/* A range of missing frames. Frames that `record --rate` skipped on purpose are not a gap. */
struct recording_gap {
    uint64_t first_tick, last_tick;
    enum gap_cause cause;
};

struct recording_info {
    struct recorded_world world; /* `release` is printable, but `name` may hold any bytes */
    uint64_t file_bytes;
    size_t frame_count; /* may be 0 */
    size_t gap_count;
    const struct recording_gap *gaps; /* sorted by tick */
    uint64_t skipped_bytes;           /* damaged bytes before the last valid block */
    bool is_finished;                 /* false if truncated or still being written */
};

/* Returns NULL if the file is not a recording, or is in a newer format. Errors name the file. A pipe, or "-"
 * for standard input, is first read to its end. */
struct recording *recording_open(const char *path, struct error *error);

/* Accepts NULL. */
void recording_close(struct recording *recording);

const struct recording_info *recording_info(const struct recording *recording);

/* Returns a frame's tick, counts, hash and times. Frames are indexed from 0, in order of tick. */
const struct recorded_frame *recording_head(const struct recording *recording, size_t index);

/* Returns the index of the first frame with that tick or a later one, or frame_count if there is none. */
size_t recording_find(const struct recording *recording, uint64_t tick);

/* Frames may be read in any order, but a seek decodes up to 32 frames, starting at a keyframe. The result is
 * valid until the next call. Returns NULL if the frame is damaged; later frames may still be readable. */
const struct recording_frame *recording_read(struct recording *recording, size_t index, struct error *error);

/* Returns the levels of a frame with FRAME_HAS_LEVEL, or NULL if one is damaged. The result is valid until
 * the next call. */
const struct recorded_level *recording_levels(struct recording *recording, uint64_t hash, size_t *count,
                                              struct error *error);

/* Returns a phrase such as "the writer could not keep up". */
const char *gap_cause_text(enum gap_cause cause);

/* ---- Streams. Any damage ends a stream. */

/* Zero this before the first read. */
struct recording_stream {
    struct recorded_world world; /* set once a frame has arrived */
    struct decoder decoder;      /* holds the last frame that arrived */
    struct level_decoder arriving;
    struct array bases; /* of level_decoder: those of the last frame that had levels, and any since */
    struct array set;   /* the members of the last set that arrived */
    uint64_t kept_hash; /* that frame's level_hash */
    bool has_new_set;
    struct array block; /* the bytes of the block that is arriving */
};

enum stream_outcome { STREAM_FRAME, STREAM_WOULD_BLOCK, STREAM_ENDED, STREAM_FAILED };

/* Reads up to the end of the next frame. Returns STREAM_WOULD_BLOCK after a signal, or when a non-blocking
 * descriptor has no more data. The last frame then stays valid. */
enum stream_outcome recording_stream_next(struct recording_stream *stream, int fd, struct error *error);

/* Returns one of the last frame's levels, without its patches, or NULL after the last. */
const jostle_geometry *recording_stream_level(const struct recording_stream *stream, size_t index);

void recording_stream_free(struct recording_stream *stream);
