/* Checks and unpacks one block of a recording.
 *
 * Trust: none in the bytes. Checksums find accidents, and anyone can forge them. */
#pragma once
#include "shm/base/error.h"
#include "shm/recording/buffer.h"
#include "shm/recording/format.h"

struct block_front {
    struct block_header header;
    union {
        struct recorded_world world;
        struct recorded_level_piece piece;
        struct recorded_frame frame;
        struct recorded_gap gap;
    };
};

enum front_verdict {
    FRONT_SOUND, /* its counts and sizes are within bounds */
    FRONT_SHORT, /* sound so far, and needs more bytes */
    FRONT_BAD,
    FRONT_NEWER, /* of a later format, which is in the header */
};

enum front_verdict block_read_front(const unsigned char *bytes, size_t size_bytes, struct block_front *front);

static inline uint64_t block_front_bytes(const struct block_header *header) {
    return sizeof *header + (uint64_t)header->head_bytes;
}

static inline uint64_t block_bytes(const struct block_header *header) {
    return block_front_bytes(header) + header->stored_bytes;
}

/* Checks the stored body, and writes its plain_bytes. */
bool block_unpack(const struct block_header *header, const unsigned char *stored, unsigned char *plain,
                  struct error *error);

/* For FRONT_NEWER. The subject is such as a file's name. */
bool refuse_newer_format(const char *subject, const struct block_header *header, struct error *error);
