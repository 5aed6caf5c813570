/* Finds the blocks of a recording's file by hopping from header to header, and by searching where a hop
 * lands on none. */
#pragma once
#include "client/ctl/recording/block.h"
#include "client/ctl/recording/reader.h"

struct indexed_block {
    uint64_t offset;
    struct block_front front;
};

struct block_list {
    struct buffer buffer;
    size_t count;
};

static inline struct indexed_block *block_at(const struct block_list *list, size_t index) {
    return (struct indexed_block *)(void *)list->buffer.bytes + index;
}

struct recording_index {
    struct recording_info info;
    struct block_list frames, pieces;
    struct buffer gaps;
};

/* The index starts all zero, and must be freed after a failure too. The path is for problems. */
bool index_build(struct recording_index *index, int fd, const char *path, struct error *error);
void index_free(struct recording_index *index);

/* Reads a block's stored body. */
bool index_fetch(int fd, const struct indexed_block *block, struct buffer *stored, struct error *error);
