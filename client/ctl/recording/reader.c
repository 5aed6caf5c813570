#include "client/ctl/recording/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/recording/decoder.h"
#include "client/ctl/recording/index.h"

struct recording {
    int fd;
    char *path;
    struct recording_index index;
    struct buffer stored;
    struct decoder decoder;
    size_t taken_count; /* the decoder was last given the frame before this one */
    struct error fault; /* why that failed, if it did */
    struct level_decoder level;
};

/* Gives an unnamed file with all that the descriptor had, or -1 with errno. */
static int spool(int fd) {
    FILE *copy = tmpfile();
    if (!copy) return -1;
    char bytes[1 << 16];
    ssize_t count = 0;
    while ((count = read(fd, bytes, sizeof bytes)) > 0 && fwrite(bytes, (size_t)count, 1, copy) == 1) {
    }
    const int kept = count == 0 && fflush(copy) == 0 ? fcntl(fileno(copy), F_DUPFD_CLOEXEC, 0) : -1;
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
    else if (index_build(&recording->index, recording->fd, path, error))
        return recording;
    recording_close(recording);
    return NULL;
}

void recording_close(struct recording *recording) {
    if (!recording) return;
    if (recording->fd >= 0) close(recording->fd);
    index_free(&recording->index);
    decoder_free(&recording->decoder);
    level_decoder_free(&recording->level);
    free(recording->stored.bytes);
    free(recording->path);
    free(recording);
}

const struct recording_info *recording_info(const struct recording *recording) {
    return &recording->index.info;
}

const struct recorded_frame *recording_head(const struct recording *recording, size_t index) {
    return &block_at(&recording->index.frames, index)->front.frame;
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

static void take_frame(struct recording *recording, size_t index) {
    const struct indexed_block *block = block_at(&recording->index.frames, index);
    if (index_fetch(recording->fd, block, &recording->stored, &recording->fault))
        (void)decoder_take(&recording->decoder, &block->front, recording->stored.bytes, &recording->fault);
    else
        recording->decoder.has_frame = false;
    recording->taken_count = index + 1;
}

const struct recording_frame *recording_read(struct recording *recording, size_t index, struct error *error) {
    if (recording->taken_count != index + 1) {
        size_t first = index;
        while (first > 0 && first != recording->taken_count &&
               !(recording_head(recording, first)->flags & FRAME_KEY))
            first--;
        for (; first <= index; first++) take_frame(recording, first);
    }
    if (recording->decoder.has_frame) return &recording->decoder.frame;
    error_set(error, "cannot read frame %" PRIu64 " of %s: %s", recording_head(recording, index)->tick,
              recording->path, recording->fault.text);
    return NULL;
}

/* Each session has a copy, so a damaged one may be followed by a sound one. */
const jostle_geometry *recording_level(struct recording *recording, uint64_t hash, struct error *error) {
    struct level_decoder *level = &recording->level;
    const struct block_list *pieces = &recording->index.pieces;
    struct error fault = {.text = "it is not whole in the file"};
    if (level->hash != hash) level_decoder_free(level);
    for (size_t i = 0; i < pieces->count && !level->is_whole; i++) {
        const struct indexed_block *block = block_at(pieces, i);
        if (block->front.piece.hash == hash && index_fetch(recording->fd, block, &recording->stored, &fault))
            (void)level_decoder_take(level, &block->front, recording->stored.bytes,
                                     &recording->index.info.world.settings, &fault);
    }
    if (level->is_whole) return &level->geometry;
    error_set(error, "cannot read level %016" PRIx64 " of %s: %s", hash, recording->path, fault.text);
    return NULL;
}

const char *gap_cause_words(enum gap_cause cause) {
    static const char *const words[] = {[GAP_BEHIND] = "the writer could not keep up",
                                        [GAP_RESTART] = "the daemon was restarted",
                                        [GAP_DAMAGE] = "the file lacks them"};
    return words[cause];
}
