#include "client/ctl/store/preamble.h"

#include <inttypes.h>
#include <string.h>

#include "client/ctl/store/columns.h"
#include "client/ctl/store/numeral.h"

enum { MAX_PREAMBLE_LINES = 1000 };

/* What tells a header and a row from the title lines above them. */
struct shape {
    uint32_t min_known_titles, min_row_numbers;
    const char *example;
};

static const struct shape adding = {3, 4, "id,x,y,z,radius,height,mass"}, updating = {2, 2, "id,health:f32"};

/* Excel's way to name a separator: a line of "sep=|". 0 if this is not one. */
static char declared_separator(const struct line *line) {
    static const char key[] = "sep=";
    const size_t quotes = line->length > 0 && line->text[0] == '"', at = quotes + strlen(key);
    if (line->length <= at || strncasecmp(line->text + quotes, key, strlen(key)) != 0) return '\0';
    return line->text[at];
}

/* Such a line must not pass for a title, or its entity would be lost. */
static bool looks_like_row(const struct cells *cells, const struct shape *shape) {
    uint32_t count = 0;
    struct numeral numeral;
    for (uint32_t i = 0; i < cells->count; i++)
        count += numeral_scan(cells->text[i], '.', &numeral) || numeral_scan(cells->text[i], ',', &numeral);
    return count >= shape->min_row_numbers;
}

/* Of the lines that are no header, the nearest to one. */
struct near_miss {
    uint64_t line;
    uint32_t likeness;
};

static const struct cells *refuse_headless(const struct shape *shape, struct near_miss miss,
                                           uint64_t row_line, struct error *error) {
    if (miss.line)
        error_set(error, "line %" PRIu64 ": expected a header such as %s", miss.line, shape->example);
    else if (row_line)
        error_set(error, "line %" PRIu64 ": expected a header such as %s before these numbers", row_line,
                  shape->example);
    else
        error_set(error, "expected a header such as %s, and found none", shape->example);
    return NULL;
}

const struct cells *preamble_skip(struct splitter *splitter, struct lines *lines, bool updates,
                                  char *separator, struct error *error) {
    char separators[] = ",;\t|?"; /* the last place is for one that the file declares */
    char *const declared = separators + strlen(separators) - 1;
    *declared = '\0';
    const struct shape *shape = updates ? &updating : &adding;
    struct near_miss miss = {0};
    struct line line = {0};
    enum reading reading = READ_ONE;
    while (line.number < MAX_PREAMBLE_LINES && (reading = lines_next(lines, &line, error)) == READ_ONE) {
        if (!*declared) *declared = declared_separator(&line);
        for (const char *candidate = separators; *candidate; candidate++) {
            const struct cells *cells = splitter_try(splitter, &line, *candidate);
            const uint32_t likeness = header_likeness(cells, updates);
            *separator = *candidate;
            if (likeness >= shape->min_known_titles) return cells;
            if (likeness > miss.likeness) miss = (struct near_miss){line.number, likeness};
            if (looks_like_row(cells, shape)) return refuse_headless(shape, miss, line.number, error);
        }
    }
    if (reading == READ_FAILED) return NULL;
    if (line.number > 0) return refuse_headless(shape, miss, 0, error);
    error_set(error, "is empty");
    return NULL;
}
