/* Finds a frame's levels among the blocks of a recording's file, and decodes them.
 *
 * Trust: none in the file. A base's geometry is validated, and so are the edits against it. */
#pragma once
#include "shm/recording/decoder.h"

struct indexed_block {
    uint64_t offset;
    struct block_prefix prefix;
};

/* Reads a block's stored body, which is valid until the next call. */
typedef bool body_reader(void *context, const struct indexed_block *block, struct stored_block *stored,
                         struct error *error);

/* Starts zeroed, but for its first three fields. */
struct level_reader {
    body_reader *read;
    void *context;
    const struct world_settings *settings;

    struct array blocks;        /* of indexed_block: all those of the three kinds for levels */
    struct array bases;         /* of level_decoder, for the levels that were asked for last */
    struct level_edits **edits; /* for each block, or NULL if it has not been decoded */
    struct array levels;        /* of recorded_level */
};

/* Returns the levels of the set with this hash, which are valid until the next call, or NULL. */
const struct array *level_reader_find(struct level_reader *reader, uint64_t hash, struct error *error);

void level_reader_free(struct level_reader *reader);

/* Once its last piece has arrived, the level is validated as the daemon would validate it. */
bool add_level_piece(struct level_decoder *level, struct stored_block block,
                     const struct world_settings *settings, struct error *error);

/* Returns the complete base with this hash in an array of level_decoder, or NULL. */
struct level_decoder *find_decoded_base(const struct array *bases, uint64_t hash);

/* Frees the bases that no member of the set needs. */
void keep_bases_of(struct array *bases, const struct recorded_set_member *members, size_t count);
