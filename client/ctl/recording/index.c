#include "client/ctl/recording/index.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/recording/checksum.h"

enum { SEARCH_BYTES = 1 << 14 };

struct scan {
    int fd;
    uint64_t file_bytes;
    int err; /* the first errno */
    struct block_list blocks;
};

/* Gives less only at the file's end, and -1 with errno. */
static ssize_t read_at(int fd, void *to, size_t size_bytes, uint64_t offset) {
    size_t done = 0;
    while (done < size_bytes) {
        const ssize_t count = pread(fd, (char *)to + done, size_bytes - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR) return -1;
        if (count == 0) break;
        if (count > 0) done += (size_t)count;
    }
    return (ssize_t)done;
}

bool index_fetch(int fd, const struct indexed_block *block, struct buffer *stored, struct error *error) {
    const struct block_header *header = &block->front.header;
    if (!buffer_reserve(stored, header->stored_bytes)) return error_set(error, "out of memory");
    const ssize_t count =
        read_at(fd, stored->bytes, (size_t)header->stored_bytes, block->offset + block_front_bytes(header));
    return (uint64_t)count == header->stored_bytes ||
           error_set(error, "%s", count < 0 ? strerror(errno) : "the file has shrunk");
}

static bool append(struct block_list *list, const struct indexed_block *block) {
    if (!buffer_reserve(&list->buffer, (list->count + 1) * sizeof *block)) return false;
    *block_at(list, list->count++) = *block;
    return true;
}

/* ---- Finding the blocks */

static size_t peek(struct scan *scan, uint64_t offset, unsigned char *to, size_t size_bytes) {
    const uint64_t left = scan->file_bytes - offset;
    const ssize_t count = read_at(scan->fd, to, left < size_bytes ? (size_t)left : size_bytes, offset);
    if (count < 0) scan->err = errno;
    return count < 0 ? 0 : (size_t)count;
}

static enum front_verdict look_at(struct scan *scan, uint64_t offset, struct indexed_block *block) {
    unsigned char bytes[MAX_BLOCK_FRONT_BYTES];
    block->offset = offset;
    return block_read_front(bytes, peek(scan, offset, bytes, sizeof bytes), &block->front);
}

/* Finds the first sound front from that offset on. */
static bool search(struct scan *scan, uint64_t offset, struct indexed_block *block) {
    unsigned char bytes[SEARCH_BYTES];
    for (; offset < scan->file_bytes && !scan->err; offset += SEARCH_BYTES - BLOCK_MAGIC_BYTES) {
        const unsigned char *end = bytes + peek(scan, offset, bytes, sizeof bytes);
        for (const unsigned char *at = bytes;
             (at = memmem(at, (size_t)(end - at), BLOCK_MAGIC, BLOCK_MAGIC_BYTES)); at++)
            if (look_at(scan, offset + (uint64_t)(at - bytes), block) == FRONT_SOUND) return true;
    }
    return false;
}

static uint64_t end_of(const struct indexed_block *block) {
    return block->offset + block_bytes(&block->front.header);
}

/* A daemon that died in a write leaves a torn block, and the next daemon's first block begins inside it. */
static void find_blocks(struct scan *scan) {
    struct indexed_block block, next;
    for (bool found = search(scan, 0, &block); found && !scan->err;) {
        const uint64_t end = end_of(&block);
        found = end < scan->file_bytes && look_at(scan, end, &next) == FRONT_SOUND;
        if (!found) found = search(scan, block.offset + 1, &next);
        if (end <= (found ? next.offset : scan->file_bytes) && !append(&scan->blocks, &block))
            scan->err = ENOMEM;
        if (found) block = next;
    }
}

/* After a power cut a file can be longer than what reached the disk. */
static void drop_unwritten_blocks(struct scan *scan) {
    struct buffer stored = {0};
    struct error unused;
    for (; scan->blocks.count > 0; scan->blocks.count--) {
        const struct indexed_block *last = block_at(&scan->blocks, scan->blocks.count - 1);
        const struct block_header *header = &last->front.header;
        if (index_fetch(scan->fd, last, &stored, &unused) &&
            checksum_of(stored.bytes, (size_t)header->stored_bytes) == header->body_checksum)
            break;
    }
    free(stored.bytes);
}

/* ---- Sorting them */

struct sorting {
    struct recording_index *index;
    bool has_world, is_foreign; /* the present session is of another world */
    bool has_tick;
    uint64_t tick, session; /* of the last frame or gap */
    uint64_t end;           /* of the last block that was kept */
};

static bool add_gap(struct recording_index *index, struct recording_gap gap) {
    if (!buffer_reserve(&index->gaps, (index->info.gap_count + 1) * sizeof gap)) return false;
    memcpy(index->gaps.bytes + index->info.gap_count++ * sizeof gap, &gap, sizeof gap);
    return true;
}

/* Accounts for the ticks up to a frame's or a gap's last. */
static bool advance(struct sorting *sorting, uint64_t session, uint64_t first_tick, uint64_t last_tick) {
    const bool jumps = sorting->has_tick && first_tick - sorting->tick > 1;
    const struct recording_gap gap = {sorting->tick + 1, first_tick - 1,
                                      session == sorting->session ? GAP_DAMAGE : GAP_RESTART};
    sorting->has_tick = true;
    sorting->tick = last_tick;
    sorting->session = session;
    return !jumps || sorting->index->info.world.max_rate || add_gap(sorting->index, gap);
}

static bool belongs(struct sorting *sorting, const struct block_front *front) {
    struct recorded_world *world = &sorting->index->info.world;
    if (front->header.kind == BLOCK_WORLD) {
        if (!sorting->has_world) *world = front->world;
        sorting->has_world = true;
        sorting->is_foreign = front->world.settings_hash != world->settings_hash;
    }
    if (sorting->is_foreign) return false;
    if (front->header.kind == BLOCK_FRAME) return !sorting->has_tick || front->frame.tick > sorting->tick;
    return front->header.kind != BLOCK_GAP || !sorting->has_tick || front->gap.first_tick > sorting->tick;
}

/* False if there is no memory. */
static bool sort_block(struct sorting *sorting, const struct indexed_block *block) {
    struct recording_index *index = sorting->index;
    const struct block_front *front = &block->front;
    if (!belongs(sorting, front)) {
        index->info.skipped_bytes += end_of(block) - sorting->end;
        sorting->end = end_of(block);
        return true;
    }
    /* A block that is torn just before a new session is what a crash leaves, and no damage. */
    const bool resumes = front->header.kind == BLOCK_WORLD && sorting->end > 0 &&
                         (!sorting->has_tick || front->header.session != sorting->session);
    if (!resumes) index->info.skipped_bytes += block->offset - sorting->end;
    sorting->end = end_of(block);
    if (front->header.kind <= BLOCK_END) index->info.is_finished = front->header.kind == BLOCK_END;
    switch (front->header.kind) {
    case BLOCK_LEVEL:
        return append(&index->pieces, block);
    case BLOCK_FRAME:
        return advance(sorting, front->header.session, front->frame.tick, front->frame.tick) &&
               append(&index->frames, block);
    case BLOCK_GAP:
        return advance(sorting, front->header.session, front->gap.first_tick, front->gap.last_tick) &&
               add_gap(index,
                       (struct recording_gap){front->gap.first_tick, front->gap.last_tick, GAP_BEHIND});
    default:
        return true;
    }
}

/* ---- Both */

static bool check_start(struct scan *scan, const char *path, struct error *error) {
    struct indexed_block first;
    const enum front_verdict verdict = look_at(scan, 0, &first);
    if (scan->file_bytes == 0) return error_set(error, "%s is empty; nothing was recorded", path);
    if (verdict == FRONT_SHORT && !scan->err)
        return error_set(error, "%s is cut short at its start; nothing was recorded", path);
    if (verdict == FRONT_NEWER) return refuse_newer_format(path, &first.front.header, error);
    return true;
}

bool index_build(struct recording_index *index, int fd, const char *path, struct error *error) {
    struct stat file;
    if (fstat(fd, &file) < 0) return error_set(error, "cannot read %s: %s", path, strerror(errno));
    struct scan scan = {.fd = fd, .file_bytes = (uint64_t)file.st_size};
    if (!check_start(&scan, path, error)) return false;
    find_blocks(&scan);
    drop_unwritten_blocks(&scan);
    struct sorting sorting = {.index = index};
    for (size_t i = 0; i < scan.blocks.count && !scan.err; i++)
        if (!sort_block(&sorting, block_at(&scan.blocks, i))) scan.err = ENOMEM;
    free(scan.blocks.buffer.bytes);
    index->info.file_bytes = scan.file_bytes;
    index->info.frame_count = index->frames.count;
    index->info.gaps = (const void *)index->gaps.bytes;
    if (scan.err) return error_set(error, "cannot read %s: %s", path, strerror(scan.err));
    return sorting.has_world ||
           error_set(error, "%s is not a jostle recording, or was compressed or copied as text", path);
}

void index_free(struct recording_index *index) {
    free(index->frames.buffer.bytes);
    free(index->pieces.buffer.bytes);
    free(index->gaps.bytes);
}
