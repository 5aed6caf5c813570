#include "client/ctl/store/lines.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Two bytes of UTF-16 become at most three of UTF-8. */
enum { BLOCK_BYTES = 64 << 10, DECODED_BLOCK_BYTES = BLOCK_BYTES * 3 / 2, LONGEST_MARK_BYTES = 4 };

struct lines {
    int fd;
    bool is_drained; /* the descriptor has no more */
    bool is_utf16, follows_cr;
    iconv_t decoder; /* only for UTF-16 */
    uint64_t bytes_read, count;
    size_t raw_length, text_start, text_end;
    size_t searched; /* so many bytes from text_start on hold no line end */
    char raw[BLOCK_BYTES];
    char text[MAX_LINE_BYTES + DECODED_BLOCK_BYTES];
};

static bool read_block(struct lines *lines, struct error *error) {
    const ssize_t count = read(lines->fd, lines->raw + lines->raw_length, BLOCK_BYTES - lines->raw_length);
    if (count < 0) return error_set(error, "cannot be read: %s", strerror(errno));
    lines->is_drained = count == 0;
    lines->raw_length += (size_t)count;
    lines->bytes_read += (uint64_t)count;
    return true;
}

static void keep_raw(struct lines *lines, size_t last_bytes) {
    memmove(lines->raw, lines->raw + lines->raw_length - last_bytes, last_bytes);
    lines->raw_length = last_bytes;
}

static bool starts_with(const struct lines *lines, const char *mark) {
    return lines->raw_length >= strlen(mark) && memcmp(lines->raw, mark, strlen(mark)) == 0;
}

static bool read_mark(struct lines *lines, struct error *error) {
    while (lines->raw_length < LONGEST_MARK_BYTES && !lines->is_drained)
        if (!read_block(lines, error)) return false;

    if (starts_with(lines, "PK\3\4") || starts_with(lines, "\xd0\xcf\x11\xe0"))
        return error_set(error, "is a workbook or an archive; save the sheet as CSV");
    if (starts_with(lines, "\xef\xbb\xbf")) keep_raw(lines, lines->raw_length - 3);
    if (!starts_with(lines, "\xff\xfe") && !starts_with(lines, "\xfe\xff")) return true;

    lines->decoder = iconv_open("UTF-8", "UTF-16");
    lines->is_utf16 = (intptr_t)lines->decoder != -1;
    return lines->is_utf16 ||
           error_set(error, "is in UTF-16, which this system cannot read; save it as UTF-8");
}

struct lines *lines_open(int fd, struct error *error) {
    struct lines *lines = calloc(1, sizeof *lines);
    if (!lines) {
        error_set(error, "cannot be read: out of memory");
        return NULL;
    }
    lines->fd = fd;
    if (read_mark(lines, error)) return lines;
    free(lines);
    return NULL;
}

void lines_close(struct lines *lines) {
    if (lines && lines->is_utf16) iconv_close(lines->decoder);
    free(lines);
}

/* Moves raw bytes to the text, but for a character that is incomplete or wrong. False if none moved. */
static bool decode(struct lines *lines) {
    char *from = lines->raw, *to = lines->text + lines->text_end;
    size_t left = lines->raw_length, room = DECODED_BLOCK_BYTES;
    if (lines->is_utf16) {
        (void)iconv(lines->decoder, &from, &left, &to, &room);
    } else {
        to = mempcpy(to, from, left);
        left = 0;
    }
    const bool moved = left < lines->raw_length;
    lines->text_end = (size_t)(to - lines->text);
    keep_raw(lines, left);
    return moved;
}

static bool refill(struct lines *lines, struct error *error) {
    lines->text_end -= lines->text_start;
    memmove(lines->text, lines->text + lines->text_start, lines->text_end);
    lines->text_start = 0;
    if (lines->text_end > MAX_LINE_BYTES)
        return error_set(error, "line %" PRIu64 " is longer than %d MiB", lines->count + 1,
                         MAX_LINE_BYTES >> 20);

    if (decode(lines)) return true;
    if (lines->is_drained || lines->raw_length == BLOCK_BYTES)
        return error_set(error, "line %" PRIu64 " is not valid UTF-16", lines->count + 1);
    return read_block(lines, error);
}

/* Where the next line stops, or the end of the text so far. */
static size_t find_line_end(struct lines *lines) {
    if (lines->follows_cr && lines->text_start < lines->text_end) {
        lines->text_start += lines->text[lines->text_start] == '\n';
        lines->follows_cr = false;
    }
    size_t at = lines->text_start + lines->searched;
    while (at < lines->text_end && lines->text[at] != '\n' && lines->text[at] != '\r') at++;
    lines->searched = at - lines->text_start;
    return at;
}

enum reading lines_next(struct lines *lines, struct line *line, struct error *error) {
    size_t end;
    while ((end = find_line_end(lines)) == lines->text_end && !(lines->is_drained && lines->raw_length == 0))
        if (!refill(lines, error)) return READ_FAILED;
    if (lines->text_start == lines->text_end) return READ_END;

    *line = (struct line){lines->text + lines->text_start, end - lines->text_start, ++lines->count};
    const bool has_line_end = end < lines->text_end;
    lines->follows_cr = has_line_end && lines->text[end] == '\r';
    lines->text_start = end + has_line_end;
    lines->searched = 0;
    if (!memchr(line->text, '\0', line->length)) return READ_ONE;
    error_set(error, "line %" PRIu64 " is not text; save the sheet as CSV in UTF-8", line->number);
    return READ_FAILED;
}

uint64_t lines_bytes_read(const struct lines *lines) { return lines->bytes_read; }
