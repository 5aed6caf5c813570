/* Reads a recording, either from a file or as it arrives through a pipe.
 *
 * Trust: none in the bytes. Counts, dt, units, the up axis and levels are checked. A frame's records are as
 * the game submitted them, so a rejected or disabled agent may hold any bits, and in a forged file any record
 * may. */
#pragma once
#include "shm/recording/decoder.h"

/* ---- Files. Opening reads only the prefixes of the blocks, so every frame's tick, counts, hash and times
 * are known at once. A file that is cut short, or is still being written, opens up to its last complete
 * frame. */

struct recording;

enum gap_cause {
    GAP_BEHIND,  /* the writer could not keep up */
    GAP_RESTART, /* the daemon was replaced */
    GAP_DAMAGE,  /* the file lacks them, and does not say why */
};

/* Frames that were skipped to keep to a rate are not a gap. */
struct recording_gap {
    uint64_t first_tick, last_tick;
    enum gap_cause cause;
};

struct recording_info {
    struct recorded_world world; /* its release is printable; its name may hold any bytes */
    uint64_t file_bytes;
    size_t frame_count; /* may be 0 */
    size_t gap_count;
    const struct recording_gap *gaps; /* by rising tick */
    uint64_t skipped_bytes;           /* that belong to no valid block, although one follows */
    bool is_finished;                 /* otherwise it was cut short, or is still being written */
};

/* Returns NULL if the file is not a recording, or is in a later format. Errors name the file. A pipe, or "-"
 * for standard input, is first read to its end. */
struct recording *recording_open(const char *path, struct error *error);

/* Accepts NULL. */
void recording_close(struct recording *recording);

const struct recording_info *recording_info(const struct recording *recording);

/* Frames are counted from 0, by rising tick. */
const struct recorded_frame *recording_head(const struct recording *recording, size_t index);

/* Returns the first frame with that tick or a later one, or frame_count if there is none. */
size_t recording_find(const struct recording *recording, uint64_t tick);

/* Frames may be read in any order, but a seek decodes up to 32. The result is valid until the next call. It
 * is NULL if the frame is damaged, and later frames may still be readable. */
const struct recording_frame *recording_read(struct recording *recording, size_t index, struct error *error);

/* Returns the level of a frame with FRAME_HAS_LEVEL, or NULL if it is damaged. It is valid until the next
 * call. */
const jostle_geometry *recording_level(struct recording *recording, uint64_t hash, struct error *error);

/* Returns a phrase such as "the writer could not keep up". */
const char *gap_cause_text(enum gap_cause cause);

/* ---- Streams. Any damage ends a stream. */

/* It starts zeroed. */
struct recording_stream {
    struct recorded_world world; /* known from the first frame on */
    struct decoder decoder;      /* has the last frame that arrived */
    struct level_decoder level;  /* has the last level that arrived */
    struct array block;          /* the bytes of the block that is arriving */
};

enum stream_outcome { STREAM_FRAME, STREAM_WAITS, STREAM_ENDED, STREAM_FAILED };

/* Reads up to the end of the next frame. Returns STREAM_WAITS after a signal, or when a non-blocking
 * descriptor has no more data. The last frame then stays valid. */
enum stream_outcome recording_stream_next(struct recording_stream *stream, int fd, struct error *error);

/* Returns the last frame's level, or NULL if it has none. */
const jostle_geometry *recording_stream_level(const struct recording_stream *stream);

void recording_stream_free(struct recording_stream *stream);
