/* Checks a recording's blocks, and turns them back into frames and levels. It needs only libc: the caller
 * passes in a function that decompresses. The decoders start zeroed.
 *
 * Trust: none in the bytes. Checksums find accidents, but anyone can forge them. A frame's records are as the
 * game submitted them, and may hold any bits. */
#pragma once
#include "shm/protocol/level_format.h"
#include "shm/recording/codec.h"

/* A block's header and head. */
struct block_prefix {
    struct block_header header;
    union {
        struct recorded_world world;
        struct recorded_level_piece piece;
        struct recorded_frame frame;
        struct recorded_gap gap;
        struct recorded_edits edits;
        struct recorded_set set;
    };
};

enum prefix_status {
    PREFIX_VALID,      /* its checksum is right, and its counts and sizes are within bounds */
    PREFIX_INCOMPLETE, /* it is valid so far, and needs more bytes */
    PREFIX_INVALID,
    PREFIX_NEWER, /* it is in a later format, whose number is in the header */
};

enum prefix_status block_read_prefix(const unsigned char *bytes, size_t size_bytes,
                                     struct block_prefix *prefix);

static inline uint64_t block_prefix_bytes(const struct block_header *header) {
    return sizeof *header + (uint64_t)header->head_bytes;
}

static inline uint64_t block_bytes(const struct block_header *header) {
    return block_prefix_bytes(header) + header->stored_bytes;
}

/* Sets the error for PREFIX_NEWER. The subject is, for example, a file's name. */
bool fail_newer_format(const char *subject, const struct block_header *header, struct error *error);

/* A block with a valid prefix. `decompress` has the signature of ZSTD_decompress. */
struct stored_block {
    const struct block_prefix *prefix;
    const unsigned char *body;
    size_t (*decompress)(void *to, size_t capacity_bytes, const void *from, size_t size_bytes);
};

struct decoder {
    struct frame_history history;
    struct array plain;
    bool has_frame;
    uint64_t session;
    struct recording_frame frame;
};

/* Fails unless the block is a keyframe, or follows the frame that was decoded last. */
bool decoder_add_frame(struct decoder *decoder, struct stored_block block, struct error *error);
void decoder_free(struct decoder *decoder);

struct level_decoder {
    uint64_t hash, blob_bytes;
    struct array blob;
    bool is_complete;
    jostle_geometry geometry; /* once it is complete; the values in it are not checked */
};

/* A level's first piece replaces the level that the decoder had. */
bool level_decoder_add_piece(struct level_decoder *level, struct stored_block block, struct error *error);
void level_decoder_free(struct level_decoder *level);

/* Replaces the array's items with the set's recorded_set_member records. */
bool decode_level_set(struct stored_block block, struct array *members, struct error *error);

/* Checks the block's tiles against the base, and gives a reference to the parent's edits with those applied.
 */
bool decode_level_edits(struct stored_block block, const jostle_geometry *base, float units_per_metre,
                        struct level_edits *parent, struct level_edits **edits, struct error *error);
