#include "client/ctl/importer/fbx_record.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n\f"
#define CUT_SHORT "it is cut short"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "FBX's numbers are copied as they are");

enum { MAX_DEPTH = 64, BYTE_ORDER_OFFSET = 22, VERSION_OFFSET = 23, FIRST_WIDE_VERSION = 7500 };

struct reader {
    char *start, *at, *end;
    size_t line;
    size_t offset_bytes; /* the width of the offsets and counts in a binary record's header */
    fbx_visitor *visit;
    void *context;
    struct error *error;
};

/* ---- Values */

struct fbx_value fbx_value_at(const struct fbx_record *record, size_t index) {
    return index < record->value_count ? record->values[index]
                                       : (struct fbx_value){FBX_WORD, record->name.at, 0};
}

bool fbx_equals(struct fbx_value value, const char *text) {
    return value.size_bytes == strlen(text) && memcmp(value.at, text, value.size_bytes) == 0;
}

bool fbx_is_among(struct fbx_value value, const char *const *texts) {
    while (*texts && !fbx_equals(value, *texts)) texts++;
    return *texts != NULL;
}

bool fbx_is_named(const struct fbx_record *record, const char *name) {
    return record && fbx_equals(record->name, name);
}

bool fbx_number(struct fbx_value value, double *number) {
    if (value.type == FBX_WORD) {
        char *end;
        *number = strtod(value.at, &end);
        return value.size_bytes > 0 && strspn(value.at, "0123456789+-.eE") == value.size_bytes &&
               end == value.at + value.size_bytes && isfinite(*number);
    }
    union {
        int32_t i32;
        float f32;
        double f64;
    } stored = {.f64 = 0};
    if (value.type != 'I' && value.type != 'F' && value.type != 'D') return false;
    memcpy(&stored, value.at, value.size_bytes);
    *number = value.type == 'D' ? stored.f64 : value.type == 'F' ? (double)stored.f32 : (double)stored.i32;
    return isfinite(*number);
}

bool refuse_record(struct error *error, const struct fbx_record *record, const char *format, ...) {
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);
    return record->line ? error_set(error, "on line %zu, %s", record->line, reason.text)
                        : error_set(error, "%s", reason.text);
}

/* The capacity doubles whenever the count reaches a power of two. */
static bool add_value(const struct reader *reader, struct fbx_record *record, struct fbx_value value) {
    const size_t count = record->value_count;
    if ((count & (count - 1)) == 0) {
        struct fbx_value *grown = reallocarray(record->values, count ? 2 * count : 1, sizeof *grown);
        if (!grown) return error_set(reader->error, "out of memory");
        record->values = grown;
    }
    record->values[record->value_count++] = value;
    return true;
}

/* ---- ASCII */

static void advance(struct reader *reader, size_t size_bytes) {
    for (; size_bytes > 0; size_bytes--, reader->at++)
        reader->line += *reader->at == '\n' || (*reader->at == '\r' && reader->at[1] != '\n');
}

/* Passes spaces, commas and comments, and gives the character after them. */
static char next_token(struct reader *reader) {
    for (;;) {
        advance(reader, strspn(reader->at, SPACES ","));
        if (*reader->at != ';') return *reader->at;
        reader->at += strcspn(reader->at, "\r\n");
    }
}

static struct fbx_value word_at(const struct reader *reader) {
    return (struct fbx_value){FBX_WORD, reader->at, strcspn(reader->at, SPACES ",;:{}\"")};
}

/* The length of the record's name here, with its colon, or 0 if there is none. */
static size_t name_bytes(const struct reader *reader) {
    const size_t word_bytes = word_at(reader).size_bytes;
    const size_t colon = word_bytes + strspn(reader->at + word_bytes, SPACES);
    return reader->at[colon] == ':' ? colon + 1 : 0;
}

static bool read_text_values(struct reader *reader, struct fbx_record *record) {
    for (char first; (first = next_token(reader)) && first != '{' && first != '}' && !name_bytes(reader);) {
        const bool is_string = first == '"';
        const struct fbx_value value =
            is_string ? (struct fbx_value){FBX_STRING, reader->at + 1, strcspn(reader->at + 1, "\"")}
                      : word_at(reader);
        if (is_string && !value.at[value.size_bytes]) return error_set(reader->error, CUT_SHORT);
        advance(reader, value.size_bytes + (is_string ? 2 : 0));
        if (!add_value(reader, record, value)) return false;
    }
    return true;
}

static bool read_text_records(struct reader *reader, const struct fbx_record *parent, int depth) {
    while (next_token(reader)) {
        if (parent && *reader->at == '}') {
            reader->at++;
            return true;
        }
        if (!name_bytes(reader) || depth > MAX_DEPTH)
            return error_set(reader->error, "it is damaged at line %zu, or is not an FBX of 2011 or later",
                             reader->line);
        struct fbx_record record = {.parent = parent, .name = word_at(reader), .line = reader->line};
        advance(reader, name_bytes(reader));
        bool ok = read_text_values(reader, &record) &&
                  (*reader->at || !parent || error_set(reader->error, CUT_SHORT)) &&
                  reader->visit(&record, reader->context);
        if (ok && *reader->at == '{') {
            reader->at++;
            ok = read_text_records(reader, &record, depth + 1);
        }
        free(record.values);
        if (!ok) return false;
    }
    return !parent || error_set(reader->error, CUT_SHORT);
}

/* ---- Binary */

static bool refuse_bytes(const struct reader *reader) {
    return error_set(reader->error, "it is cut short, or damaged at byte %td", reader->at - reader->start);
}

static bool pass_bytes(struct reader *reader, uint64_t size_bytes) {
    if (size_bytes > (uint64_t)(reader->end - reader->at)) return refuse_bytes(reader);
    reader->at += size_bytes;
    return true;
}

static bool read_unsigned(struct reader *reader, size_t size_bytes, uint64_t *number) {
    *number = 0;
    if (!pass_bytes(reader, size_bytes)) return false;
    memcpy(number, reader->at - size_bytes, size_bytes);
    return true;
}

/* Reads a length of that width, and passes as many bytes. */
static bool read_counted(struct reader *reader, size_t length_bytes, struct fbx_value *value) {
    uint64_t size_bytes;
    if (!read_unsigned(reader, length_bytes, &size_bytes)) return false;
    value->at = reader->at;
    value->size_bytes = size_bytes;
    return pass_bytes(reader, size_bytes);
}

static bool read_binary_value(struct reader *reader, struct fbx_value *value) {
    static const char scalars[] = "CYIFDL", arrays[] = "bcifdl";
    static const size_t scalar_bytes[] = {1, 2, 4, 4, 8, 8};
    if (!pass_bytes(reader, 1)) return false;
    *value = (struct fbx_value){.type = reader->at[-1], .at = reader->at};
    if (value->type == FBX_STRING || value->type == 'R') return read_counted(reader, sizeof(uint32_t), value);
    const char *scalar = memchr(scalars, value->type, sizeof scalars - 1);
    if (scalar) {
        value->size_bytes = scalar_bytes[scalar - scalars];
        return pass_bytes(reader, value->size_bytes);
    }
    if (!memchr(arrays, value->type, sizeof arrays - 1)) return refuse_bytes(reader);
    struct fbx_value elements;
    const bool ok = pass_bytes(reader, offsetof(struct fbx_array_header, size_bytes)) &&
                    read_counted(reader, sizeof(uint32_t), &elements);
    value->size_bytes = (size_t)(reader->at - value->at);
    return ok;
}

/* Starts after the offset of the record's end. */
static bool read_binary_values(struct reader *reader, struct fbx_record *record) {
    uint64_t count;
    bool ok = read_unsigned(reader, reader->offset_bytes, &count) &&
              pass_bytes(reader, reader->offset_bytes) && read_counted(reader, 1, &record->name);
    for (struct fbx_value value; ok && count > 0; count--)
        ok = read_binary_value(reader, &value) && add_value(reader, record, value);
    return ok;
}

/* A list of records stops at its parent's end, or at a record of zeros. */
static bool read_binary_records(struct reader *reader, const struct fbx_record *parent, char *end,
                                int depth) {
    while (reader->at < end) {
        uint64_t end_offset;
        if (!read_unsigned(reader, reader->offset_bytes, &end_offset)) return false;
        if (end_offset == 0) break;
        if (end_offset > (uint64_t)(end - reader->start) || depth > MAX_DEPTH) return refuse_bytes(reader);
        struct fbx_record record = {.parent = parent};
        const bool ok = read_binary_values(reader, &record) && reader->visit(&record, reader->context) &&
                        read_binary_records(reader, &record, reader->start + end_offset, depth + 1);
        free(record.values);
        if (!ok) return false;
    }
    if (reader->at > end) return refuse_bytes(reader);
    reader->at = end;
    return true;
}

bool walk_fbx(const struct bytes *bytes, bool is_binary, fbx_visitor *visit, void *context,
              struct error *error) {
    struct reader reader = {.start = bytes->at,
                            .at = bytes->at,
                            .end = bytes->at + bytes->size,
                            .line = 1,
                            .visit = visit,
                            .context = context,
                            .error = error};
    if (!is_binary) return read_text_records(&reader, NULL, 0);
    uint64_t version;
    if (!pass_bytes(&reader, VERSION_OFFSET) || !read_unsigned(&reader, sizeof(uint32_t), &version))
        return false;
    if (bytes->at[BYTE_ORDER_OFFSET] == 1) return error_set(error, "it is big-endian; export it again");
    reader.offset_bytes = version < FIRST_WIDE_VERSION ? sizeof(uint32_t) : sizeof(uint64_t);
    return read_binary_records(&reader, NULL, reader.end, 0);
}
