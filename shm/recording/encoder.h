/* Turns frames into the blocks of one session of a recording. It needs only libc: a caller that has zstd
 * passes in a function that compresses.
 *
 * Ownership: holds about three frames' worth of memory. Borrows a frame only during the call.
 * Threads:   one at a time. */
#pragma once
#include "shm/recording/codec.h"

struct recording_sink {
    /* Writes one whole block. Returns false, with errno, if it could not write all of it. */
    bool (*write)(void *context, const void *bytes, size_t size_bytes);
    /* May be NULL. Makes one zstd frame, and returns its size, or 0 if it does not fit. */
    size_t (*compress)(void *context, void *to, size_t capacity_bytes, const void *from, size_t size_bytes);
    void *context;
};

enum { REMEMBERED_BASES = 256 };

struct encoder {
    struct recording_sink sink;
    struct recorded_world world;
    uint64_t session, frame_count;
    uint32_t frames_to_key; /* 0 if the next frame will be a keyframe, which a caller may ask for */
    struct frame_history history;
    struct array plain, packed;                         /* of bytes: a block before and after compression */
    uint64_t base_count, base_hashes[REMEMBERED_BASES]; /* of the bases that were written last */
    uint64_t set_hash;
    struct array levels; /* of recorded_level: that set's, with references to their edits and no blobs */
};

/* Describes a world that this release solves. The name may be NULL. */
struct recorded_world describe_recorded_world(const struct world_settings *settings, const char *name);

/* These return false, with errno, if the sink fails or memory runs out. After that, call only encoder_free,
 * or encoder_write_end if the sink wrote none of the block. The session is any number that the file's other
 * sessions do not have, such as the time. */
bool encoder_begin(struct encoder *encoder, const struct recording_sink *sink,
                   const struct recorded_world *world, uint64_t session);

/* Call it before each frame that has FRAME_HAS_LEVEL. It writes only what the last frame's set lacked. The
 * levels must differ from each other, and the hash of a single level's set is that level's. */
bool encoder_write_levels(struct encoder *encoder, uint64_t set_hash, const struct recorded_level *levels,
                          uint32_t count);

/* Ticks must rise, and the members' counts must add up to the frame's. It sets the head's serial and
 * FRAME_KEY. */
bool encoder_write_frame(struct encoder *encoder, const struct recording_frame *frame);

/* Writes a frame or a gap that another encoder has made, in place of encoder_write_frame or
 * encoder_write_gap. The first frame must be a keyframe, and none may be left out after it. */
bool encoder_copy_block(struct encoder *encoder, const void *block, size_t size_bytes);

bool encoder_write_gap(struct encoder *encoder, struct recorded_gap gap);

/* Marks the session as complete. */
bool encoder_write_end(struct encoder *encoder);

/* Accepts a zeroed struct. */
void encoder_free(struct encoder *encoder);
