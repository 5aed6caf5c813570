#include "client/ctl/store/cells.h"

#include <csv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"

struct splitter {
    struct csv_parser parser;
    struct cells cells;
    bool is_complete, is_blank, is_too_wide;
    size_t bytes_fed, bytes_kept;
    char kept[MAX_LINE_BYTES]; /* a cell's terminator takes the place of its separator */
};

struct splitter *splitter_create(void) {
    struct splitter *splitter = calloc(1, sizeof *splitter);
    if (!splitter) return NULL;
    (void)csv_init(&splitter->parser, CSV_STRICT | CSV_REPALL_NL);
    csv_set_blk_size(&splitter->parser, MAX_LINE_BYTES); /* or a long cell is copied anew every 128 bytes */
    return splitter;
}

void splitter_destroy(struct splitter *splitter) {
    if (splitter) csv_free(&splitter->parser);
    free(splitter);
}

/* The length of the space that the text starts with, or 0. */
static size_t space_bytes(const char *text, size_t length) {
    if (length >= 1 && (*text == ' ' || *text == '\t')) return 1;
    return length >= 2 && memcmp(text, NO_BREAK_SPACE, 2) == 0 ? 2 : 0;
}

/* libcsv leaves spaces that are inside quotes, and knows no no-break space. */
static size_t copy_trimmed(char *to, const char *text, size_t length) {
    size_t start = 0, end = 0;
    for (size_t at = 0; at < length;) {
        const size_t space = space_bytes(text + at, length - at);
        if (space == 0 && end == 0) start = at;
        at += space ? space : 1;
        if (space == 0) end = at;
    }
    if (end > start) memcpy(to, text + start, end - start);
    to[end - start] = '\0';
    return end - start;
}

static void take_cell(void *text, size_t length, void *context) {
    struct splitter *splitter = context;
    if (splitter->cells.count == MAX_CELLS) {
        splitter->is_too_wide = true;
        return;
    }
    char *kept = splitter->kept + splitter->bytes_kept;
    splitter->bytes_kept += copy_trimmed(kept, text, length) + 1;
    splitter->cells.text[splitter->cells.count++] = kept;
    if (*kept) splitter->is_blank = false;
}

static void end_row(int terminator, void *context) {
    (void)terminator;
    ((struct splitter *)context)->is_complete = true;
}

static void begin_row(struct splitter *splitter, const struct line *line, char separator) {
    (void)csv_fini(&splitter->parser, NULL, NULL, NULL);
    csv_set_delim(&splitter->parser, (unsigned char)separator);
    splitter->cells.line = line->number;
    splitter->cells.count = 0;
    splitter->is_complete = splitter->is_too_wide = false;
    splitter->is_blank = true;
    splitter->bytes_fed = splitter->bytes_kept = 0;
}

static bool parse(struct splitter *splitter, const char *text, size_t length) {
    return csv_parse(&splitter->parser, text, length, take_cell, end_row, splitter) == length;
}

static bool refuse_cell(const struct splitter *splitter, const char *reason, struct error *error) {
    return error_set(error, "line %" PRIu64 ", column %u: %s", splitter->cells.line,
                     splitter->cells.count + 1, reason);
}

static bool feed(struct splitter *splitter, const struct line *line, struct error *error) {
    splitter->bytes_fed += line->length + 1;
    if (splitter->bytes_fed > MAX_LINE_BYTES)
        return refuse_cell(splitter, "the row is too long, or a quote is never closed", error);
    if (parse(splitter, line->text, line->length) && parse(splitter, "\n", 1))
        return !splitter->is_too_wide || refuse_cell(splitter, "there are too many columns", error);
    if (csv_error(&splitter->parser) != CSV_EPARSE) return refuse_cell(splitter, "out of memory", error);
    return refuse_cell(splitter, "a quote is out of place, or is never closed", error);
}

const struct cells *splitter_try(struct splitter *splitter, const struct line *line, char separator) {
    struct error unused;
    begin_row(splitter, line, separator);
    if (!feed(splitter, line, &unused) || !splitter->is_complete) splitter->cells.count = 0;
    return &splitter->cells;
}

static enum reading read_row(struct splitter *splitter, struct lines *lines, char separator,
                             struct error *error) {
    struct line line;
    enum reading reading = lines_next(lines, &line, error);
    if (reading != READ_ONE) return reading;
    begin_row(splitter, &line, separator);
    for (; reading == READ_ONE; reading = lines_next(lines, &line, error)) {
        if (!feed(splitter, &line, error)) return READ_FAILED;
        if (splitter->is_complete) return READ_ONE;
    }
    if (reading == READ_END) refuse_cell(splitter, "a quote is never closed", error);
    return READ_FAILED;
}

enum reading splitter_next(struct splitter *splitter, struct lines *lines, char separator,
                           const struct cells **cells, struct error *error) {
    enum reading reading;
    do reading = read_row(splitter, lines, separator, error);
    while (reading == READ_ONE && splitter->is_blank);
    *cells = &splitter->cells;
    return reading;
}
