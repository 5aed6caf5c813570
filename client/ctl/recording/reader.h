/* Reads a recording from a file. Opening reads only the blocks' heads, so every frame's tick, counts, hash
 * and times are known at once. A file that is cut short, or still being written, opens up to its last whole
 * frame.
 *
 * Trust: none in the file. Counts, dt, units, up axis and levels are checked. A frame's records are as the
 *        game gave them, so an agent whose result is rejected or which is disabled may hold any bits, and in
 *        a forged file any may. */
#pragma once
#include "jostle/geometry.h"
#include "shm/base/error.h"
#include "shm/recording/format.h"

struct recording;

enum gap_cause {
    GAP_BEHIND,  /* the writer could not keep up */
    GAP_RESTART, /* the daemon was replaced */
    GAP_DAMAGE,  /* the file lacks them, and does not say why */
};

/* Frames that a rate left out are no gap. */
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
    uint64_t skipped_bytes;           /* in no sound block, and followed by some */
    bool is_finished;                 /* otherwise it was cut short, or is still being written */
};

/* NULL if it is no recording, or of a later format. Problems name the file. A pipe, or "-" for standard
 * input, is first read to its end. */
struct recording *recording_open(const char *path, struct error *error);

/* Takes NULL. */
void recording_close(struct recording *recording);

const struct recording_info *recording_info(const struct recording *recording);

/* Frames are counted from 0, by rising tick. */
const struct recorded_frame *recording_head(const struct recording *recording, size_t index);

/* The first frame with that tick or a later one; frame_count if there is none. */
size_t recording_find(const struct recording *recording, uint64_t tick);

/* Any order will do; a frame other than the next costs up to 32. Valid until the next such call. NULL if the
 * frame is damaged, in which case later ones may still be read. */
const struct recording_frame *recording_read(struct recording *recording, size_t index, struct error *error);

/* For the level_hash of a frame with FRAME_HAS_LEVEL. Valid until the next such call. NULL if it is damaged.
 */
const jostle_geometry *recording_level(struct recording *recording, uint64_t hash, struct error *error);

/* Such as "the writer could not keep up". */
const char *gap_cause_words(enum gap_cause cause);
