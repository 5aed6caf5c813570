/* Finds, indexes and decodes the blocks of a recording, and skips those that are damaged. A session is the
 * run of blocks that one daemon wrote: a file has several if the daemon was restarted. */
#include "client/ctl/recording/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "client/ctl/cli/atomic_file.h"
#include "client/ctl/recording/level_reader.h"

static struct stored_block stored_block(const struct block_prefix *prefix, const void *body) {
    return (struct stored_block){prefix, body, ZSTD_decompress};
}

enum { SEARCH_BYTES = 1 << 14 };

/* The arrays `frames` and `levels` hold struct indexed_block. */
struct recording_index {
    struct recording_info info;
    struct array frames, levels, gaps;
};

static const struct indexed_block *block_at(const struct array *blocks, size_t index) {
    return (const struct indexed_block *)blocks->items + index;
}

struct scan {
    int fd;
    uint64_t file_bytes;
    int err; /* the first errno */
    struct array blocks;
};

/* Returns fewer bytes only at the end of the file, and -1 with errno on failure. */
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

static bool read_body(int fd, const struct indexed_block *block, struct array *stored, struct error *error) {
    const struct block_header *header = &block->prefix.header;
    if (!array_reserve(stored, (size_t)header->stored_bytes, 1)) return error_set(error, "out of memory");
    const ssize_t count =
        read_at(fd, stored->items, (size_t)header->stored_bytes, block->offset + block_prefix_bytes(header));
    return (uint64_t)count == header->stored_bytes ||
           error_set(error, "%s", count < 0 ? strerror(errno) : "the file has shrunk");
}

static bool append(struct array *list, const struct indexed_block *block) {
    struct indexed_block *added = array_add(list, sizeof *added);
    if (added) *added = *block;
    return added != NULL;
}

/* ---- Finding the blocks, by following their sizes, and by searching for the magic bytes after damage */

static size_t peek(struct scan *scan, uint64_t offset, unsigned char *to, size_t size_bytes) {
    const uint64_t left = scan->file_bytes - offset;
    const ssize_t count = read_at(scan->fd, to, left < size_bytes ? (size_t)left : size_bytes, offset);
    if (count < 0) scan->err = errno;
    return count < 0 ? 0 : (size_t)count;
}

static enum prefix_status read_prefix_at(struct scan *scan, uint64_t offset, struct indexed_block *block) {
    unsigned char bytes[MAX_BLOCK_PREFIX_BYTES];
    block->offset = offset;
    return block_read_prefix(bytes, peek(scan, offset, bytes, sizeof bytes), &block->prefix);
}

/* Finds the first valid prefix at or after the offset. */
static bool search(struct scan *scan, uint64_t offset, struct indexed_block *block) {
    unsigned char bytes[SEARCH_BYTES];
    for (; offset < scan->file_bytes && !scan->err; offset += SEARCH_BYTES - BLOCK_MAGIC_BYTES) {
        const unsigned char *end = bytes + peek(scan, offset, bytes, sizeof bytes);
        for (const unsigned char *at = bytes;
             (at = memmem(at, (size_t)(end - at), BLOCK_MAGIC, BLOCK_MAGIC_BYTES)); at++)
            if (read_prefix_at(scan, offset + (uint64_t)(at - bytes), block) == PREFIX_VALID) return true;
    }
    return false;
}

static uint64_t end_of(const struct indexed_block *block) {
    return block->offset + block_bytes(&block->prefix.header);
}

/* A daemon that died during a write leaves an incomplete block, and the next daemon's first block begins
 * inside it. */
static void find_blocks(struct scan *scan) {
    struct indexed_block block, next;
    for (bool found = search(scan, 0, &block); found && !scan->err;) {
        const uint64_t end = end_of(&block);
        found = end < scan->file_bytes && read_prefix_at(scan, end, &next) == PREFIX_VALID;
        if (!found) found = search(scan, block.offset + 1, &next);
        if (end <= (found ? next.offset : scan->file_bytes) && !append(&scan->blocks, &block))
            scan->err = ENOMEM;
        if (found) block = next;
    }
}

/* After a power failure, the end of a file may hold bytes that never reached the disk. Drops blocks from the
 * end until one has a valid checksum. */
static void drop_unwritten_blocks(struct scan *scan) {
    struct array stored = {0};
    struct error unused;
    for (; scan->blocks.count > 0; scan->blocks.count--) {
        const struct indexed_block *last = block_at(&scan->blocks, scan->blocks.count - 1);
        const struct block_header *header = &last->prefix.header;
        if (read_body(scan->fd, last, &stored, &unused) &&
            checksum_of(stored.items, (size_t)header->stored_bytes) == header->body_checksum)
            break;
    }
    array_free(&stored);
}

/* ---- Indexing the blocks by kind */

struct indexer {
    struct recording_index *index;
    bool has_world;
    bool is_foreign; /* the current session has other world settings than the first */
    bool has_tick;
    uint64_t tick, session; /* of the last frame or gap */
    uint64_t end;           /* the file offset after the previous block */
};

static bool add_gap(struct recording_index *index, struct recording_gap gap) {
    struct recording_gap *added = array_add(&index->gaps, sizeof gap);
    if (added) *added = gap;
    return added != NULL;
}

/* Moves on to a frame or a gap, and adds a gap for any ticks that are missing before it. */
static bool advance(struct indexer *indexer, uint64_t session, uint64_t first_tick, uint64_t last_tick) {
    const bool jumps = indexer->has_tick && first_tick - indexer->tick > 1;
    const struct recording_gap gap = {indexer->tick + 1, first_tick - 1,
                                      session == indexer->session ? GAP_DAMAGE : GAP_RESTART};
    indexer->has_tick = true;
    indexer->tick = last_tick;
    indexer->session = session;
    return !jumps || indexer->index->info.world.max_rate || add_gap(indexer->index, gap);
}

/* A block is skipped if its session is foreign, or if its tick does not come after the previous one. */
static bool should_index(struct indexer *indexer, const struct block_prefix *prefix) {
    struct recorded_world *world = &indexer->index->info.world;
    if (prefix->header.kind == BLOCK_WORLD) {
        if (!indexer->has_world) *world = prefix->world;
        indexer->has_world = true;
        indexer->is_foreign = prefix->world.settings_hash != world->settings_hash;
    }
    if (indexer->is_foreign) return false;
    if (prefix->header.kind == BLOCK_FRAME) return !indexer->has_tick || prefix->frame.tick > indexer->tick;
    return prefix->header.kind != BLOCK_GAP || !indexer->has_tick || prefix->gap.first_tick > indexer->tick;
}

/* Returns false if memory runs out. */
static bool index_block(struct indexer *indexer, const struct indexed_block *block) {
    struct recording_index *index = indexer->index;
    const struct block_prefix *prefix = &block->prefix;
    if (!should_index(indexer, prefix)) {
        index->info.skipped_bytes += end_of(block) - indexer->end;
        indexer->end = end_of(block);
        return true;
    }
    /* A crash leaves an incomplete block just before a new session, which does not count as damage. */
    const bool resumes = prefix->header.kind == BLOCK_WORLD && indexer->end > 0 &&
                         (!indexer->has_tick || prefix->header.session != indexer->session);
    if (!resumes) index->info.skipped_bytes += block->offset - indexer->end;
    indexer->end = end_of(block);
    if (prefix->header.kind <= BLOCK_LEVEL_SET) index->info.is_finished = prefix->header.kind == BLOCK_END;
    switch (prefix->header.kind) {
    case BLOCK_LEVEL:
    case BLOCK_EDITS:
    case BLOCK_LEVEL_SET:
        return append(&index->levels, block);
    case BLOCK_FRAME:
        return advance(indexer, prefix->header.session, prefix->frame.tick, prefix->frame.tick) &&
               append(&index->frames, block);
    case BLOCK_GAP:
        return advance(indexer, prefix->header.session, prefix->gap.first_tick, prefix->gap.last_tick) &&
               add_gap(index,
                       (struct recording_gap){prefix->gap.first_tick, prefix->gap.last_tick, GAP_BEHIND});
    default:
        return true;
    }
}

static bool check_start(struct scan *scan, const char *path, struct error *error) {
    struct indexed_block first;
    const enum prefix_status status = read_prefix_at(scan, 0, &first);
    if (scan->file_bytes == 0) return error_set(error, "%s is empty; nothing was recorded", path);
    if (status == PREFIX_INCOMPLETE && !scan->err)
        return error_set(error, "%s is cut short at its start; nothing was recorded", path);
    if (status == PREFIX_NEWER) return fail_newer_format(path, &first.prefix.header, error);
    return true;
}

static bool build_index(struct recording_index *index, int fd, const char *path, struct error *error) {
    struct stat file;
    if (fstat(fd, &file) < 0) return error_set(error, "cannot read %s: %s", path, strerror(errno));
    struct scan scan = {.fd = fd, .file_bytes = (uint64_t)file.st_size};
    if (!check_start(&scan, path, error)) return false;
    find_blocks(&scan);
    drop_unwritten_blocks(&scan);
    struct indexer indexer = {.index = index};
    for (size_t i = 0; i < scan.blocks.count && !scan.err; i++)
        if (!index_block(&indexer, block_at(&scan.blocks, i))) scan.err = ENOMEM;
    array_free(&scan.blocks);
    index->info.file_bytes = scan.file_bytes;
    index->info.frame_count = index->frames.count;
    index->info.gap_count = index->gaps.count;
    index->info.gaps = index->gaps.items;
    if (scan.err) return error_set(error, "cannot read %s: %s", path, strerror(scan.err));
    return indexer.has_world ||
           error_set(error, "%s is not a jostle recording, or was compressed or copied as text", path);
}

/* ---- Reading a file */

struct recording {
    int fd;
    char *path;
    struct recording_index index;
    struct array stored;
    struct decoder decoder;
    size_t next_index;          /* 1 + the index of the frame that was decoded last */
    struct error failure;       /* set if decoding that frame failed */
    struct level_reader levels; /* it takes over the index's blocks of levels at its first use */
};

/* Copies a pipe into a temporary file, so that it can be read at any offset. Returns the file's descriptor,
 * or -1 with errno. */
static int spool(int fd) {
    FILE *copy = tmpfile();
    if (!copy) return -1;
    const int kept = copy_stream(fd, fileno(copy)) ? fcntl(fileno(copy), F_DUPFD_CLOEXEC, 0) : -1;
    const int err = errno;
    (void)fclose(copy);
    errno = err;
    return kept;
}

static int open_seekable(const char *path) {
    const int fd =
        strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0 || S_ISREG(file.st_mode)) return fd;
    errno = S_ISDIR(file.st_mode) ? EISDIR : ESPIPE;
    const int copy = S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) ? spool(fd) : -1, err = errno;
    close(fd);
    errno = err;
    return copy;
}

struct recording *recording_open(const char *path, struct error *error) {
    struct recording *recording = calloc(1, sizeof *recording);
    if (recording) {
        recording->path = strdup(path);
        recording->fd = recording->path ? open_seekable(path) : -1;
    }
    if (!recording || recording->fd < 0)
        error_set(error, "cannot read %s: %s", path, errno == ESPIPE ? "it is a device" : strerror(errno));
    else if (build_index(&recording->index, recording->fd, path, error))
        return recording;
    recording_close(recording);
    return NULL;
}

void recording_close(struct recording *recording) {
    if (!recording) return;
    if (recording->fd >= 0) close(recording->fd);
    array_free(&recording->index.frames);
    array_free(&recording->index.levels);
    array_free(&recording->index.gaps);
    decoder_free(&recording->decoder);
    level_reader_free(&recording->levels);
    array_free(&recording->stored);
    free(recording->path);
    free(recording);
}

const struct recording_info *recording_info(const struct recording *recording) {
    return &recording->index.info;
}

const struct recorded_frame *recording_head(const struct recording *recording, size_t index) {
    return &block_at(&recording->index.frames, index)->prefix.frame;
}

size_t recording_find(const struct recording *recording, uint64_t tick) {
    size_t low = 0, high = recording->index.frames.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (recording_head(recording, middle)->tick < tick)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void decode_frame(struct recording *recording, size_t index) {
    const struct indexed_block *block = block_at(&recording->index.frames, index);
    if (read_body(recording->fd, block, &recording->stored, &recording->failure))
        (void)decoder_add_frame(&recording->decoder, stored_block(&block->prefix, recording->stored.items),
                                &recording->failure);
    else
        recording->decoder.has_frame = false;
    recording->next_index = index + 1;
}

const struct recording_frame *recording_read(struct recording *recording, size_t index, struct error *error) {
    if (recording->next_index != index + 1) {
        size_t first = index;
        while (first > 0 && first != recording->next_index &&
               !(recording_head(recording, first)->flags & FRAME_KEY))
            first--;
        for (; first <= index; first++) decode_frame(recording, first);
    }
    if (recording->decoder.has_frame) return &recording->decoder.frame;
    error_set(error, "cannot read frame %" PRIu64 " of %s: %s", recording_head(recording, index)->tick,
              recording->path, recording->failure.text);
    return NULL;
}

static bool read_level_block(void *context, const struct indexed_block *block, struct stored_block *stored,
                             struct error *error) {
    struct recording *recording = context;
    if (!read_body(recording->fd, block, &recording->stored, error)) return false;
    *stored = stored_block(&block->prefix, recording->stored.items);
    return true;
}

const struct recorded_level *recording_levels(struct recording *recording, uint64_t hash, size_t *count,
                                              struct error *error) {
    struct recording_index *index = &recording->index;
    if (!recording->levels.read) {
        recording->levels = (struct level_reader){read_level_block, recording, &index->info.world.settings,
                                                  .blocks = index->levels};
        index->levels = (struct array){0};
    }
    struct error failure;
    const struct array *levels = level_reader_find(&recording->levels, hash, &failure);
    if (!levels) {
        error_set(error, "cannot read level %016" PRIx64 " of %s: %s", hash, recording->path, failure.text);
        return NULL;
    }
    *count = levels->count;
    return levels->items;
}

const char *gap_cause_text(enum gap_cause cause) {
    static const char *const texts[] = {[GAP_BEHIND] = "the writer could not keep up",
                                        [GAP_RESTART] = "the daemon was restarted",
                                        [GAP_DAMAGE] = "they are not in the file"};
    return texts[cause];
}

/* ---- Reading a stream */

/* Returns how much of the block must be in the buffer: its header, then its prefix, then all of it, since
 * each gives the size of the next. Returns 0 if the block is invalid. */
static uint64_t measure_block(const struct recording_stream *stream, struct block_prefix *prefix,
                              struct error *error) {
    if (stream->block.count < sizeof prefix->header) return sizeof prefix->header;
    const enum prefix_status status = block_read_prefix(stream->block.items, stream->block.count, prefix);
    if (status == PREFIX_INCOMPLETE) return block_prefix_bytes(&prefix->header);
    if (status == PREFIX_VALID) return block_bytes(&prefix->header);
    if (status == PREFIX_NEWER) return fail_newer_format("the stream", &prefix->header, error);
    return error_set(error, "the stream is damaged");
}

static bool add_stream_piece(struct recording_stream *stream, struct stored_block block,
                             struct error *error) {
    if (!add_level_piece(&stream->arriving, block, &stream->world.settings, error)) return false;
    if (!stream->arriving.is_complete || find_decoded_base(&stream->bases, stream->arriving.hash))
        return true;
    struct level_decoder *base = array_add(&stream->bases, sizeof *base);
    if (!base) return error_set(error, "out of memory");
    *base = stream->arriving;
    stream->arriving = (struct level_decoder){0};
    return true;
}

/* A frame without levels leaves the bases alone, since the writer may name them again without sending them.
 */
static void keep_current_bases(struct recording_stream *stream) {
    const struct recorded_frame *head = &stream->decoder.frame.head;
    if (!(head->flags & FRAME_HAS_LEVEL) || head->level_hash == stream->kept_hash) return;
    stream->kept_hash = head->level_hash;
    if (stream->has_new_set)
        keep_bases_of(&stream->bases, stream->set.items, stream->set.count);
    else
        keep_bases_of(&stream->bases, &(struct recorded_set_member){head->level_hash, head->level_hash}, 1);
    stream->has_new_set = false;
}

static bool decode_block(struct recording_stream *stream, const struct block_prefix *prefix,
                         struct error *error) {
    const struct stored_block block =
        stored_block(prefix, (unsigned char *)stream->block.items + block_prefix_bytes(&prefix->header));
    stream->block.count = 0;
    if (prefix->header.kind == BLOCK_WORLD) stream->world = prefix->world;
    if (stream->world.settings.units_per_metre == 0)
        return error_set(error, "the start of the stream is missing");
    if (prefix->header.kind == BLOCK_LEVEL) return add_stream_piece(stream, block, error);
    stream->has_new_set |= prefix->header.kind == BLOCK_LEVEL_SET;
    if (prefix->header.kind == BLOCK_LEVEL_SET) return decode_level_set(block, &stream->set, error);
    if (prefix->header.kind != BLOCK_FRAME) return true;
    if (!decoder_add_frame(&stream->decoder, block, error)) return false;
    keep_current_bases(stream);
    return true;
}

/* Reads more of the block, and returns the result of read(). The buffer grows only as data arrives, so a
 * forged size cannot cause a huge allocation. */
static ssize_t read_more(struct recording_stream *stream, int fd, uint64_t missing_bytes) {
    const size_t size_bytes = missing_bytes < LEVEL_PIECE_BYTES ? (size_t)missing_bytes : LEVEL_PIECE_BYTES;
    errno = ENOMEM;
    if (!array_reserve(&stream->block, stream->block.count + size_bytes, 1)) return -1;
    const ssize_t count = read(fd, (char *)stream->block.items + stream->block.count, size_bytes);
    if (count > 0) stream->block.count += (size_t)count;
    return count;
}

enum stream_outcome recording_stream_next(struct recording_stream *stream, int fd, struct error *error) {
    for (;;) {
        struct block_prefix prefix = {0};
        const uint64_t known_bytes = measure_block(stream, &prefix, error);
        if (known_bytes == 0) return STREAM_FAILED;
        if (known_bytes == stream->block.count) {
            if (!decode_block(stream, &prefix, error)) return STREAM_FAILED;
            if (prefix.header.kind == BLOCK_FRAME) return STREAM_FRAME;
            continue;
        }
        const ssize_t count = read_more(stream, fd, known_bytes - stream->block.count);
        if (count > 0) continue;
        if (count == 0) return STREAM_ENDED;
        if (errno == EAGAIN || errno == EINTR) return STREAM_WOULD_BLOCK;
        error_set(error, "cannot read the stream: %s", strerror(errno));
        return STREAM_FAILED;
    }
}

const jostle_geometry *recording_stream_level(const struct recording_stream *stream, size_t index) {
    const bool has_level = stream->decoder.frame.head.flags & FRAME_HAS_LEVEL && index < stream->bases.count;
    return has_level ? &((const struct level_decoder *)stream->bases.items)[index].geometry : NULL;
}

void recording_stream_free(struct recording_stream *stream) {
    decoder_free(&stream->decoder);
    level_decoder_free(&stream->arriving);
    keep_bases_of(&stream->bases, NULL, 0);
    array_free(&stream->bases);
    array_free(&stream->set);
    array_free(&stream->block);
}
