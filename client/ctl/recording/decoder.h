/* Turns a recording's blocks back into frames and levels. Both structs start all zero.
 *
 * Trust: none in a body. A frame's records are as the game gave them, and may hold any bits. */
#pragma once
#include "client/ctl/recording/block.h"
#include "jostle/geometry.h"
#include "shm/recording/history.h"

struct decoder {
    struct history history;
    struct buffer plain;
    bool has_frame;
    uint64_t session;
    struct recording_frame frame;
};

/* The front is a sound frame's: a keyframe's, or else the next after the one decoded last. */
bool decoder_take(struct decoder *decoder, const struct block_front *front, const unsigned char *stored,
                  struct error *error);
void decoder_free(struct decoder *decoder);

struct level_decoder {
    uint64_t hash, blob_bytes, filled_bytes;
    struct buffer blob;
    bool is_whole;
    jostle_geometry geometry; /* once it is whole: checked as a daemon would */
};

/* The front is a sound piece's. A first piece replaces the level that it had. */
bool level_decoder_take(struct level_decoder *level, const struct block_front *front,
                        const unsigned char *stored, const struct world_settings *settings,
                        struct error *error);
void level_decoder_free(struct level_decoder *level);
