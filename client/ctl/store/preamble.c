#include "client/ctl/store/preamble.h"

#include <inttypes.h>
#include <string.h>

#include "client/ctl/store/columns.h"
#include "client/ctl/store/numeral.h"

enum { MAX_PREAMBLE_LINES = 1000, MIN_HEADER_LIKENESS = 3, MIN_ROW_NUMBERS = 4 };

#define WANTED_HEADER "a header such as id,x,y,z,radius,height,mass"

/* Excel's way to name a separator: a line of "sep=|". 0 if this is not one. */
static char declared_separator(const struct line *line) {
    static const char key[] = "sep=";
    const size_t quotes = line->length > 0 && line->text[0] == '"', at = quotes + strlen(key);
    if (line->length <= at || strncasecmp(line->text + quotes, key, strlen(key)) != 0) return '\0';
    return line->text[at];
}

/* Such a line must not pass for a title, or its entity would be lost. */
static bool looks_like_row(const struct cells *cells) {
    uint32_t count = 0;
    struct numeral numeral;
    for (uint32_t i = 0; i < cells->count; i++)
        count += numeral_scan(cells->text[i], '.', &numeral) || numeral_scan(cells->text[i], ',', &numeral);
    return count >= MIN_ROW_NUMBERS;
}

/* Of the lines that are no header, the nearest to one. */
struct near_miss {
    uint64_t line;
    uint32_t likeness;
};

static const struct cells *refuse_headless(struct near_miss miss, uint64_t row_line,
                                           struct problem *problem) {
    if (miss.line)
        refuse(problem, "line %" PRIu64 ": expected " WANTED_HEADER, miss.line);
    else if (row_line)
        refuse(problem, "line %" PRIu64 ": expected " WANTED_HEADER " before these numbers", row_line);
    else
        refuse(problem, "expected " WANTED_HEADER ", and found none");
    return NULL;
}

const struct cells *preamble_skip(struct splitter *splitter, struct lines *lines, char *separator,
                                  struct problem *problem) {
    char separators[] = ",;\t|?"; /* the last place is for one that the file declares */
    char *const declared = separators + strlen(separators) - 1;
    *declared = '\0';
    struct near_miss miss = {0};
    struct line line = {0};
    enum reading reading = READ_ONE;
    while (line.number < MAX_PREAMBLE_LINES && (reading = lines_next(lines, &line, problem)) == READ_ONE) {
        if (!*declared) *declared = declared_separator(&line);
        for (const char *candidate = separators; *candidate; candidate++) {
            const struct cells *cells = splitter_try(splitter, &line, *candidate);
            const uint32_t likeness = header_likeness(cells);
            *separator = *candidate;
            if (likeness >= MIN_HEADER_LIKENESS) return cells;
            if (likeness > miss.likeness) miss = (struct near_miss){line.number, likeness};
            if (looks_like_row(cells)) return refuse_headless(miss, line.number, problem);
        }
    }
    if (reading == READ_FAILED) return NULL;
    if (line.number > 0) return refuse_headless(miss, 0, problem);
    refuse(problem, "is empty");
    return NULL;
}
