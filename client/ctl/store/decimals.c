#include "client/ctl/store/decimals.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/ctl/store/numeral.h"

static char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

static const char *mark_name(char mark) { return mark == '.' ? "point" : "comma"; }

static bool is_number(const char *text, char mark) {
    struct numeral numeral;
    return numeral_scan(text, mark, &numeral);
}

struct decimals decimals_begin(char separator, char mark) {
    struct decimals decimals = {.mark = mark};
    if (separator == ',') decimals.usual_mark = '.';
    if (separator == ';') decimals.usual_mark = ',';
    return decimals;
}

static bool refuse_doubt(const struct header *header, uint64_t line, uint32_t column, const char *text,
                         struct error *error) {
    return refuse_cell(error, header, line, column,
                       "'%s' may have decimals or thousands; say which mark sets off decimals, with "
                       "--decimal point or --decimal comma",
                       text);
}

static bool check_guess(const struct decimals *decimals, char mark, const struct header *header,
                        struct error *error) {
    return !decimals->guess.mark || decimals->guess.mark == mark ||
           refuse_doubt(header, decimals->guess.line, decimals->guess.column, decimals->guess.text, error);
}

bool decimals_study(struct decimals *decimals, const struct header *header, const struct cells *cells,
                    struct error *error) {
    for (uint32_t i = 0; !decimals->mark && i < header->titled_count; i++) {
        if (header->columns[i].role != ROLE_FIELD && header->columns[i].role != ROLE_COMPONENT) continue;
        const bool takes_point = is_number(cells->text[i], '.');
        if (takes_point == is_number(cells->text[i], ',')) continue;
        decimals->mark = takes_point ? '.' : ',';
        decimals->settled_line = cells->line;
        return check_guess(decimals, decimals->mark, header, error);
    }
    return true;
}

static void explain_clash(const struct decimals *decimals, struct error *reason) {
    const char *wanted = mark_name(decimals->mark), *found = mark_name(other_mark(decimals->mark));
    if (decimals->settled_line == 0)
        error_set(reason, "is written for decimal %ss, but --decimal says %s", found, wanted);
    else
        error_set(reason, "is written for decimal %ss, but a number on line %" PRIu64 " is for decimal %ss",
                  found, decimals->settled_line, wanted);
}

static bool read_by_guess(struct decimals *decimals, const struct header *header, const struct cells *cells,
                          uint32_t column, void *value, struct error *error) {
    const char *text = cells->text[column];
    const char mark = *strpbrk(text, ".,");
    if (!decimals->guess.mark) {
        decimals->guess.mark = mark;
        decimals->guess.line = cells->line;
        decimals->guess.column = column;
        (void)snprintf(decimals->guess.text, sizeof decimals->guess.text, "%s", text);
    }
    if (!check_guess(decimals, mark, header, error)) return false;
    return value_read(text, header->columns[column].type, mark, value, error) ||
           refuse_doubt(header, cells->line, column, text, error);
}

bool decimals_read(struct decimals *decimals, const struct header *header, const struct cells *cells,
                   uint32_t column, void *value, struct error *error) {
    const char *text = cells->text[column];
    const struct value_type type = header->columns[column].type;
    const bool is_numeric = type.kind != VALUE_BYTES;
    if (!decimals->mark && is_numeric && strpbrk(text, ".,") && is_number(text, '.'))
        return read_by_guess(decimals, header, cells, column, value, error);

    char mark = decimals->mark;
    if (!mark) mark = '.';
    struct error reason;
    if (value_read(text, type, mark, value, &reason)) return true;
    if (is_numeric && !is_number(text, mark) && is_number(text, other_mark(mark)))
        explain_clash(decimals, &reason);
    return refuse_cell(error, header, cells->line, column, "'%.40s' %s", text, reason.text);
}

bool decimals_end(const struct decimals *decimals, const struct header *header, struct error *error) {
    return decimals->mark || check_guess(decimals, decimals->usual_mark, header, error);
}
