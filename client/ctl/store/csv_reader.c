/* Reads entities from CSV. libcsv splits the bytes into rows and cells. This file finds the header row and
 * the separator, infers the decimal mark, and converts each row into an entity. */
#include "client/ctl/store/csv_reader.h"

#include <csv.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "client/ctl/store/cell_value.h"
#include "config/text/number.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

enum { BLOCK_BYTES = 64 << 10, MAX_TITLE_LINES = 1000 };

/* The first number that could have either decimal mark, such as 1.234 or 1,234. */
struct guess {
    char mark; /* 0 if there has been no such number */
    uint64_t line;
    uint32_t column;
    char text[16];
};

struct csv_reader {
    FILE *file;
    struct csv_parser parser;
    struct csv_header header;
    char separator;
    uint64_t bytes_read;

    char decimal_mark;          /* '.' or ','; 0 until it is known */
    uint64_t decimal_mark_line; /* the line that showed the mark; 0 if the user gave it */
    struct guess guess;

    /* The state of the libcsv callbacks. They cannot stop the parser, so they do nothing after a failure. */
    csv_entity_callback *callback;
    void *context;
    struct error *error;
    bool has_failed;
    uint64_t line;    /* the line that the parser has reached */
    bool follows_cr;  /* the previous row ended in CR, so an LF now is part of the same line ending */
    size_t row_bytes; /* an upper bound on the bytes of the current row that the parser has been given */

    struct csv_row row;
    bool is_blank;
    size_t text_bytes;
    char text[MAX_ROW_BYTES + BLOCK_BYTES + 1]; /* the row's cells; each terminator replaces a separator */
    uint8_t components[JOSTLE_MAX_COMPONENTS][JOSTLE_MAX_COMPONENT_BYTES];
    char input[MAX_ROW_BYTES + 1];
};

/* ---- The decimal mark
 *
 * A number such as 0.4 or 1.234,5 shows the file's decimal mark, but 1.234 and 1,234 are valid with either.
 * Until the mark is known, such a number is guessed to have decimals. The file is refused if a later number
 * contradicts the guess, or if no number confirms it and it is not the usual mark for the separator. */

static char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

static const char *mark_name(char mark) { return mark == '.' ? "point" : "comma"; }

static bool is_number(const char *text, char mark) {
    struct decimal unused;
    return decimal_parse(text, mark, &unused);
}

static bool ambiguity_error(const struct csv_reader *reader, uint64_t line, uint32_t column,
                            const char *text) {
    return cell_error(
        reader->error, &reader->header, line, column,
        "'%s' may have decimals or thousands; give the file's decimal mark with --decimal point or "
        "--decimal comma",
        text);
}

static bool check_guess(const struct csv_reader *reader, char mark) {
    const struct guess *guess = &reader->guess;
    return !guess->mark || guess->mark == mark ||
           ambiguity_error(reader, guess->line, guess->column, guess->text);
}

static bool infer_decimal_mark(struct csv_reader *reader) {
    for (uint32_t i = 0; !reader->decimal_mark && i < reader->header.named_count; i++) {
        const enum column_role role = reader->header.columns[i].role;
        if (role != COLUMN_FIELD && role != COLUMN_COMPONENT) continue;
        const bool fits_point = is_number(reader->row.cells[i], '.');
        if (fits_point == is_number(reader->row.cells[i], ',')) continue;
        reader->decimal_mark = fits_point ? '.' : ',';
        reader->decimal_mark_line = reader->row.line;
        return check_guess(reader, reader->decimal_mark);
    }
    return true;
}

static bool check_last_guess(const struct csv_reader *reader) {
    if (reader->decimal_mark) return true;
    if (reader->separator == ',') return check_guess(reader, '.');
    return check_guess(reader, reader->separator == ';' ? ',' : '\0');
}

static bool parse_by_guess(struct csv_reader *reader, uint32_t column, void *value) {
    const char *text = reader->row.cells[column];
    const char mark = *strpbrk(text, ".,");
    if (!reader->guess.mark) {
        reader->guess = (struct guess){.mark = mark, .line = reader->row.line, .column = column};
        (void)snprintf(reader->guess.text, sizeof reader->guess.text, "%s", text);
    }
    return check_guess(reader, mark) &&
           (cell_parse(text, reader->header.columns[column].type, mark, value, reader->error) ||
            ambiguity_error(reader, reader->row.line, column, text));
}

static bool parse_value(struct csv_reader *reader, uint32_t column, void *value) {
    const char *text = reader->row.cells[column];
    const struct value_type type = reader->header.columns[column].type;
    const bool is_numeric = type.kind != VALUE_BYTES;
    if (!reader->decimal_mark && is_numeric && strpbrk(text, ".,") && is_number(text, '.'))
        return parse_by_guess(reader, column, value);

    const char mark = reader->decimal_mark == ',' ? ',' : '.';
    struct error reason;
    if (cell_parse(text, type, mark, value, &reason)) return true;
    if (is_numeric && !is_number(text, mark) && is_number(text, other_mark(mark))) {
        const char *expected = mark_name(mark), *found = mark_name(other_mark(mark));
        if (reader->decimal_mark_line == 0)
            error_set(&reason, "is written for decimal %ss, but --decimal says %s", found, expected);
        else
            error_set(&reason,
                      "is written for decimal %ss, but a number on line %" PRIu64 " is for decimal %ss",
                      found, reader->decimal_mark_line, expected);
    }
    return cell_error(reader->error, &reader->header, reader->row.line, column, "'%.40s' %s", text,
                      reason.text);
}

/* ---- Converting a row into an entity */

#define CELL_ERROR(reader, column, ...) \
    cell_error((reader)->error, &(reader)->header, (reader)->row.line, column, __VA_ARGS__)

static bool has_need(const struct column *column, enum need need) {
    return column->role == COLUMN_FIELD && agent_fields[column->index].need == need;
}

static bool check_width(const struct csv_reader *reader) {
    const struct csv_header *header = &reader->header;
    const struct csv_row *row = &reader->row;
    if (row->count < header->named_count)
        return CELL_ERROR(reader, row->count, "is missing: the row ends after %u of the header's %u columns",
                          row->count, header->named_count);
    /* In a comma-separated file, an unquoted 1,5 shifts the cells after it to the right. If the last column
     * is optional, the only sign of that may be one extra empty cell, so even that is an error. */
    const struct column *last = &header->columns[header->named_count - 1];
    const bool allows_extra_cells =
        reader->separator != ',' || has_need(last, NEED_ALWAYS) || has_need(last, NEED_FOR_CAPSULE);
    for (uint32_t i = header->column_count; i < row->count; i++)
        if (*row->cells[i] || !allows_extra_cells)
            return CELL_ERROR(reader, i, "the row has %u cells, but the header has %u%s", row->count,
                              header->column_count,
                              reader->separator == ',' ? "; a number with a comma in it needs quotes" : "");
    return true;
}

static bool check_empty_cell(const struct csv_reader *reader, uint32_t at) {
    const struct column *columns = reader->header.columns;
    if (has_need(&columns[at], NEED_ALWAYS)) return CELL_ERROR(reader, at, "is empty");
    if (!has_need(&columns[at], NEED_FOR_CAPSULE)) return true;
    for (uint32_t i = 0; i < reader->header.named_count; i++)
        if (has_need(&columns[i], NEED_FOR_CAPSULE) && *reader->row.cells[i])
            return CELL_ERROR(reader, at,
                              "is empty; give radius, height and mass, or none of them for no capsule");
    return true;
}

static bool convert_cell(struct csv_reader *reader, uint32_t at, struct csv_entity *entity) {
    const struct column *column = &reader->header.columns[at];
    const char *text = reader->row.cells[at];
    if (!*text) return check_empty_cell(reader, at);
    if (column->role == COLUMN_SKIPPED) return true;
    if (column->role == COLUMN_UNNAMED)
        return CELL_ERROR(reader, at, "'%.40s' is in a column with no name; --skip-unknown leaves it out",
                          text);
    if (column->role == COLUMN_FIELD)
        return parse_value(reader, at, (char *)&entity->agent + agent_fields[column->index].offset_bytes);
    entity->components[column->index] = reader->components[column->index];
    return parse_value(reader, at, reader->components[column->index]);
}

static bool convert_row(struct csv_reader *reader) {
    const struct csv_header *header = &reader->header;
    if (!check_width(reader) || !infer_decimal_mark(reader)) return false;
    struct csv_entity entity; /* not zeroed as a whole, since most files use few of its 255 components */
    entity.line = reader->row.line;
    entity.agent = (jostle_agent){0};
    for (uint32_t i = 0; i < header->component_count; i++) entity.components[i] = NULL;
    for (uint32_t i = 0; i < header->column_count && i < reader->row.count; i++)
        if (!convert_cell(reader, i, &entity)) return false;
    if (entity.agent.id == 0)
        return CELL_ERROR(reader, header_find(header, COLUMN_FIELD, AGENT_ID), "is 0; ids start at 1");
    return reader->callback(&entity, reader->context);
}

/* ---- Parsing with libcsv */

/* A workbook, an archive and UTF-16 text all have NUL bytes near their start, and CSV in UTF-8 has none. */
static bool not_text_error(const struct csv_reader *reader) {
    return error_set(reader->error, "line %" PRIu64 " " NOT_UTF8_TEXT, reader->line);
}

static bool syntax_error(const struct csv_reader *reader, const char *reason) {
    return cell_error(reader->error, NULL, reader->row.line, reader->row.count, "%s", reason);
}

/* Returns the length of the white space character that the text starts with, or 0. */
static size_t space_bytes(const char *text, size_t length) {
    if (length >= 1 && (*text == ' ' || *text == '\t')) return 1;
    return length >= 2 && memcmp(text, NO_BREAK_SPACE, 2) == 0 ? 2 : 0;
}

/* libcsv trims neither spaces inside quotes nor no-break spaces. Returns the length of the copy. */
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

static void begin_row(struct csv_reader *reader) {
    reader->row.line = reader->line;
    reader->row.count = 0;
    reader->row_bytes = reader->text_bytes = 0;
    reader->is_blank = true;
}

static void on_cell(void *bytes, size_t length, void *context) {
    struct csv_reader *reader = context;
    const char *text = bytes;
    /* A quoted cell may contain line endings. */
    for (size_t i = 0; i < length && !reader->has_failed; i++) {
        if (text[i] == '\0') reader->has_failed = !not_text_error(reader);
        reader->line += text[i] == '\r' || (text[i] == '\n' && (i == 0 || text[i - 1] != '\r'));
    }
    if (!reader->has_failed && reader->row.count == MAX_COLUMNS)
        reader->has_failed = !syntax_error(reader, "there are too many columns");
    if (reader->has_failed) return;
    char *cell = reader->text + reader->text_bytes;
    reader->text_bytes += copy_trimmed(cell, text, length) + 1;
    reader->row.cells[reader->row.count++] = cell;
    if (*cell) reader->is_blank = false;
}

/* With CSV_REPALL_NL, libcsv calls this for every CR and every LF outside quotes. */
static void on_row_end(int terminator, void *context) {
    struct csv_reader *reader = context;
    if (reader->has_failed) return;
    if (!reader->is_blank) reader->has_failed = !convert_row(reader);
    reader->line += !(terminator == '\n' && reader->follows_cr && reader->row.count == 0);
    reader->follows_cr = terminator == '\r';
    begin_row(reader);
}

static bool check_stream(const struct csv_reader *reader) {
    return !ferror(reader->file) || error_set(reader->error, "cannot be read: %s", strerror(errno));
}

static bool parse_block(struct csv_reader *reader, size_t size_bytes) {
    const size_t parsed = csv_parse(&reader->parser, reader->input, size_bytes, on_cell, on_row_end, reader);
    if (reader->has_failed) return false;
    if (parsed < size_bytes)
        return syntax_error(reader, csv_error(&reader->parser) == CSV_EPARSE
                                        ? "a quote is out of place, or is never closed"
                                        : "out of memory");
    reader->row_bytes += size_bytes;
    return reader->row_bytes <= MAX_ROW_BYTES ||
           syntax_error(reader, "the row is too long, or a quote is never closed");
}

bool csv_reader_read(struct csv_reader *reader, csv_entity_callback *callback, void *context,
                     struct error *error) {
    reader->callback = callback;
    reader->context = context;
    reader->error = error;
    begin_row(reader);
    while (!feof(reader->file)) {
        const size_t size_bytes = fread(reader->input, 1, BLOCK_BYTES, reader->file);
        reader->bytes_read += size_bytes;
        if (!check_stream(reader) || !parse_block(reader, size_bytes)) return false;
    }
    if (csv_fini(&reader->parser, on_cell, on_row_end, reader) != 0)
        return syntax_error(reader, "a quote is never closed");
    return !reader->has_failed && check_last_guess(reader);
}

/* ---- Finding the header row
 *
 * Title lines above the header need not be valid CSV, and the separator is unknown until the header has been
 * found. So each of the first lines is parsed by itself, with each possible separator. */

/* How a header row and a data row are told from a title line. */
struct header_rule {
    uint32_t min_column_names, min_numbers;
    const char *example;
};

static const struct header_rule import_rule = {3, 4, "id,x,y,z,radius,height,mass"};
static const struct header_rule update_rule = {2, 2, "id,health:f32"};

/* Reads one line into `input`, without its line ending. */
static bool read_title_line(struct csv_reader *reader) {
    size_t length = 0;
    int c;
    while ((c = getc(reader->file)) != EOF && c != '\n' && c != '\r') {
        if (c == '\0') return not_text_error(reader);
        if (length == MAX_ROW_BYTES)
            return error_set(reader->error, "line %" PRIu64 " is longer than %d MiB", reader->line,
                             MAX_ROW_BYTES >> 20);
        reader->input[length++] = (char)c;
    }
    if (c == '\r' && (c = getc(reader->file)) != '\n') (void)ungetc(c, reader->file);
    reader->input[length] = '\0';
    reader->bytes_read += length + 1;
    return check_stream(reader);
}

/* Splits one line into the reader's row. A line that is not valid CSV gives no cells. */
static void split_line(struct csv_reader *reader, const char *line, char separator) {
    const size_t length = strlen(line);
    reader->separator = separator;
    csv_set_delim(&reader->parser, (unsigned char)separator);
    begin_row(reader);
    const bool is_valid = csv_parse(&reader->parser, line, length, on_cell, NULL, reader) == length &&
                          csv_fini(&reader->parser, on_cell, NULL, reader) == 0;
    if (!is_valid || reader->has_failed) reader->row.count = 0;
    reader->has_failed = false;

    /* csv_fini resets the parser only if it succeeds, which it always does without CSV_STRICT_FINI. */
    (void)csv_set_opts(&reader->parser, 0);
    (void)csv_fini(&reader->parser, NULL, NULL, NULL);
    (void)csv_set_opts(&reader->parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
}

/* Excel declares a separator with a line such as "sep=|". Returns 0 for any other line. */
static char declared_separator(const char *line) {
    line += *line == '"';
    return (char)(strncasecmp(line, "sep=", 4) == 0 ? line[4] : '\0');
}

static uint32_t count_numbers(const struct csv_row *row) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < row->count; i++)
        count += is_number(row->cells[i], '.') || is_number(row->cells[i], ',');
    return count;
}

/* Leaves the header's cells in the reader's row. */
static bool find_header(struct csv_reader *reader, bool is_update) {
    const struct header_rule *rule = is_update ? &update_rule : &import_rule;
    char separators[6] = ",;\t|"; /* a declared separator is appended */
    uint64_t closest_line = 0, data_line = 0;
    uint32_t closest_name_count = 0;
    bool is_empty = true;
    for (reader->line = 1; reader->line <= MAX_TITLE_LINES && !data_line && !feof(reader->file);
         reader->line++) {
        if (!read_title_line(reader)) return false;
        const char *line = reader->input;
        if (reader->line == 1 && strncmp(line, BYTE_ORDER_MARK, 3) == 0) line += 3;
        if (*line) is_empty = false;
        if (!separators[4]) separators[4] = declared_separator(line);
        for (const char *separator = separators; *separator && !data_line; separator++) {
            split_line(reader, line, *separator);
            const uint32_t name_count = count_column_names(&reader->row, is_update);
            if (name_count >= rule->min_column_names) return true;
            if (name_count > closest_name_count) {
                closest_name_count = name_count;
                closest_line = reader->line;
            }
            /* A data row must not be skipped as a title, or its entity would be lost silently. */
            if (count_numbers(&reader->row) >= rule->min_numbers) data_line = reader->line;
        }
    }
    if (closest_line || data_line)
        return error_set(reader->error, "line %" PRIu64 ": expected a header such as %s%s",
                         closest_line ? closest_line : data_line, rule->example,
                         closest_line ? "" : " before these numbers");
    if (is_empty && feof(reader->file)) return error_set(reader->error, "is empty");
    return error_set(reader->error, "expected a header such as %s, and found none", rule->example);
}

struct csv_reader *csv_reader_open(FILE *file, struct csv_options options, struct error *error) {
    struct csv_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        error_set(error, "out of memory");
        return NULL;
    }
    reader->file = file;
    reader->error = error;
    reader->decimal_mark = options.decimal_mark;
    (void)csv_init(&reader->parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    /* By default libcsv grows its buffer 128 bytes at a time, which takes quadratic time for a long cell. */
    csv_set_blk_size(&reader->parser, MAX_ROW_BYTES);
    if (find_header(reader, options.is_update) &&
        header_parse(&reader->row, options.skip_unknown, options.is_update, &reader->header, error)) {
        reader->line++;
        return reader;
    }
    csv_reader_close(reader);
    return NULL;
}

void csv_reader_close(struct csv_reader *reader) {
    if (reader) csv_free(&reader->parser);
    free(reader);
}

struct csv_header *csv_reader_header(struct csv_reader *reader) {
    return &reader->header;
}

uint64_t csv_reader_bytes_read(const struct csv_reader *reader) { return reader->bytes_read; }

/* ---- The map from rows to lines */

/* A run of evenly spaced rows. */
struct run {
    uint64_t first_row, first_line, lines_per_row;
};

static uint64_t line_in_run(const struct run *run, uint64_t row) {
    return run->first_line + (row - run->first_row) * run->lines_per_row;
}

bool line_map_add(struct line_map *map, uint64_t line) {
    const uint64_t row = map->row_count;
    struct run *run = row > 0 ? (struct run *)map->runs.items + map->runs.count - 1 : NULL;
    if (run && row == run->first_row + 1) run->lines_per_row = line - run->first_line;
    if (!run || line_in_run(run, row) != line) {
        run = array_add(&map->runs, sizeof *run);
        if (!run) return false;
        *run = (struct run){.first_row = row, .first_line = line};
    }
    map->row_count++;
    return true;
}

uint64_t line_map_find(const struct line_map *map, uint64_t row) {
    const struct run *run = (const struct run *)map->runs.items + map->runs.count - 1;
    while (run->first_row > row) run--;
    return line_in_run(run, row);
}
