#include "client/ctl/store/sheet.h"

#include <stdlib.h>

#include "client/ctl/store/decimals.h"
#include "client/ctl/store/preamble.h"

struct sheet {
    struct lines *lines;
    struct splitter *splitter;
    char separator;
    struct decimals decimals;
    struct header header;
    uint8_t values[JOSTLE_MAX_COMPONENTS][JOSTLE_MAX_COMPONENT_BYTES];
};

static bool read_top(struct sheet *sheet, int fd, struct sheet_options options, struct error *error) {
    sheet->lines = lines_open(fd, error);
    if (!sheet->lines) return false;
    const struct cells *titles =
        preamble_skip(sheet->splitter, sheet->lines, options.updates, &sheet->separator, error);
    if (!titles) return false;
    sheet->decimals = decimals_begin(sheet->separator, options.decimal_mark);
    return header_read(titles, options.skip_unknown, options.updates, &sheet->header, error);
}

struct sheet *sheet_open(int fd, struct sheet_options options, struct error *error) {
    struct sheet *sheet = calloc(1, sizeof *sheet);
    if (sheet) sheet->splitter = splitter_create();
    if (sheet && sheet->splitter ? read_top(sheet, fd, options, error) : error_set(error, "out of memory"))
        return sheet;
    sheet_close(sheet);
    return NULL;
}

void sheet_close(struct sheet *sheet) {
    if (!sheet) return;
    splitter_destroy(sheet->splitter);
    lines_close(sheet->lines);
    free(sheet);
}

struct header *sheet_header(struct sheet *sheet) {
    return &sheet->header;
}

uint64_t sheet_bytes_read(const struct sheet *sheet) { return lines_bytes_read(sheet->lines); }

/* An unquoted 1,5 among commas moves the cells after it along. Where the last of them may be empty, the
 * only sign of that is one empty cell too many. */
static bool allows_spare_cells(const struct sheet *sheet) {
    const struct column *last = &sheet->header.columns[sheet->header.titled_count - 1];
    return sheet->separator != ',' ||
           (last->role == ROLE_FIELD && agent_fields[last->index].need != NEED_NEVER);
}

static bool check_width(const struct sheet *sheet, const struct cells *cells, struct error *error) {
    const struct header *header = &sheet->header;
    if (cells->count < header->titled_count)
        return refuse_cell(error, header, cells->line, cells->count,
                           "is missing: the row ends after %u of the header's %u columns", cells->count,
                           header->titled_count);
    for (uint32_t i = header->column_count; i < cells->count; i++)
        if (*cells->text[i] || !allows_spare_cells(sheet))
            return refuse_cell(error, header, cells->line, i, "the row has %u cells, but the header has %u%s",
                               cells->count, header->column_count,
                               sheet->separator == ',' ? "; a number with a comma in it needs quotes" : "");
    return true;
}

static bool is_capsule_column(const struct column *column) {
    return column->role == ROLE_FIELD && agent_fields[column->index].need == NEED_FOR_CAPSULE;
}

static bool has_capsule(const struct header *header, const struct cells *cells) {
    for (uint32_t i = 0; i < header->titled_count; i++)
        if (is_capsule_column(&header->columns[i]) && *cells->text[i]) return true;
    return false;
}

static bool check_empty_cell(const struct header *header, const struct cells *cells, uint32_t at,
                             struct error *error) {
    const struct column *column = &header->columns[at];
    if (column->role == ROLE_FIELD && agent_fields[column->index].need == NEED_ALWAYS)
        return refuse_cell(error, header, cells->line, at, "is empty");
    if (is_capsule_column(column) && has_capsule(header, cells))
        return refuse_cell(error, header, cells->line, at,
                           "is empty; give radius, height and mass, or none of them for no capsule");
    return true;
}

static bool read_cell(struct sheet *sheet, const struct cells *cells, uint32_t at, struct sheet_row *row,
                      struct error *error) {
    const struct header *header = &sheet->header;
    const struct column *column = &header->columns[at];
    if (!*cells->text[at]) return check_empty_cell(header, cells, at, error);
    if (column->role == ROLE_SKIPPED) return true;
    if (column->role == ROLE_UNTITLED)
        return refuse_cell(error, header, cells->line, at,
                           "'%.40s' is in a column with no title; --skip-unknown leaves it out",
                           cells->text[at]);

    void *value;
    if (column->role == ROLE_FIELD)
        value = (char *)&row->agent + agent_fields[column->index].offset_bytes;
    else
        row->components[column->index] = value = sheet->values[column->index];
    return decimals_read(&sheet->decimals, header, cells, at, value, error);
}

static bool read_row(struct sheet *sheet, const struct cells *cells, struct sheet_row *row,
                     struct error *error) {
    const struct header *header = &sheet->header;
    if (!check_width(sheet, cells, error) || !decimals_study(&sheet->decimals, header, cells, error))
        return false;
    row->line = cells->line;
    row->agent = (jostle_agent){0};
    for (uint32_t i = 0; i < header->component_count; i++) row->components[i] = NULL;
    for (uint32_t i = 0; i < header->column_count && i < cells->count; i++)
        if (!read_cell(sheet, cells, i, row, error)) return false;
    return row->agent.id != 0 ||
           refuse_cell(error, header, cells->line, header_find(header, ROLE_FIELD, AGENT_ID),
                       "is 0; ids start at 1");
}

enum reading sheet_next(struct sheet *sheet, struct sheet_row *row, struct error *error) {
    const struct cells *cells;
    const enum reading reading =
        splitter_next(sheet->splitter, sheet->lines, sheet->separator, &cells, error);
    if (reading == READ_ONE && !read_row(sheet, cells, row, error)) return READ_FAILED;
    if (reading == READ_END && !decimals_end(&sheet->decimals, &sheet->header, error)) return READ_FAILED;
    return reading;
}
