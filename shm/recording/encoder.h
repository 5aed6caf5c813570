/* Turns frames into the blocks of one session of a recording. It is portable C that needs only libc; whoever
 * has zstd lends it.
 *
 * Ownership: holds about three frames' worth of memory. Borrows a frame only during the call.
 * Threads:   one at a time. */
#pragma once
#include "shm/recording/history.h"

struct recording_sink {
    /* Gets one whole block. False, with errno, if it could not write all of it. */
    bool (*write)(void *context, const void *bytes, size_t size_bytes);
    /* NULL, or makes one zstd frame and gives its size: 0 if that does not fit. */
    size_t (*compress)(void *context, void *to, size_t room_bytes, const void *from, size_t size_bytes);
    void *context;
};

enum { REMEMBERED_LEVELS = 256 };

struct encoder {
    struct recording_sink sink;
    struct recorded_world world;
    uint64_t session, frame_count;
    struct history history;
    struct buffer plain, packed;
    uint64_t level_count, level_hashes[REMEMBERED_LEVELS]; /* the last that were written */
};

/* The description of a world that this release solves. The name may be NULL. */
struct recorded_world describe_recorded_world(const struct world_settings *settings, const char *name);

/* These give false, with errno, if the sink fails or memory runs out. Only encoder_free may follow that, or
 * encoder_write_end if the sink wrote none of the block. The session is any number that the file's other
 * sessions do not have, such as the time. */
bool encoder_begin(struct encoder *encoder, const struct recording_sink *sink,
                   const struct recorded_world *world, uint64_t session);

/* Call it before each frame with FRAME_HAS_LEVEL. It does nothing if it has written that level already. */
bool encoder_write_level(struct encoder *encoder, uint64_t hash, const void *blob, uint64_t blob_bytes);

/* Ticks must rise. It sets the head's serial and FRAME_KEY itself, and with FRAME_RESULTS_ONLY leaves out
 * what such a frame lacks. The members' counts must add up to the frame's; a private world has one member. */
bool encoder_write_frame(struct encoder *encoder, const struct recording_frame *frame);

bool encoder_write_gap(struct encoder *encoder, struct recorded_gap gap);

/* Says that the session was not cut short. */
bool encoder_write_end(struct encoder *encoder);

/* Follows encoder_begin, whatever that gave. */
void encoder_free(struct encoder *encoder);
