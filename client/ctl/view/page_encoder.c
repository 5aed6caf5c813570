/* Builds a section's columns, compresses them, and writes the result as an HTML element. */
#include "client/ctl/view/page_encoder.h"

#include <zlib.h>

/* Base64 has no character that could end the element, so the content cannot become markup. */
#define START_TAG "<script class=\"section\" type=\"text/plain\">"
#define END_TAG "</script>\n"

enum { MAX_VALUE_BYTES = 8, COLUMN_HEADER_BYTES = 9, MAX_RAW_BYTES = 1 << 30 };

void section_clear(struct section *section) {
    *section = (struct section){.raw = section->raw, .compressed = section->compressed};
    section->raw.count = section->compressed.count = 0;
}

void section_free(struct section *section) {
    array_free(&section->raw);
    array_free(&section->compressed);
}

/* section_begin_column has already reserved the memory. */
static void append(struct section *section, const void *bytes, size_t size_bytes) {
    memcpy((unsigned char *)section->raw.items + section->raw.count, bytes, size_bytes);
    section->raw.count += size_bytes;
}

/* Fills in the data size, which is the last field of the column's header. */
static void end_column(struct section *section) {
    if (section->column_start == 0) return;
    const uint32_t size_bytes = (uint32_t)(section->raw.count - section->column_start);
    unsigned char *data = (unsigned char *)section->raw.items + section->column_start;
    memcpy(data - sizeof size_bytes, &size_bytes, sizeof size_bytes);
    section->column_start = 0;
}

bool section_begin_column(struct section *section, const char *name, enum column_type type, size_t count) {
    end_column(section);
    const size_t name_bytes = strlen(name) + 1;
    const uint64_t max_bytes =
        section->raw.count + name_bytes + COLUMN_HEADER_BYTES + count * MAX_VALUE_BYTES;
    if (max_bytes > MAX_RAW_BYTES || !array_reserve(&section->raw, max_bytes, 1)) section->has_failed = true;
    if (section->has_failed) return false;

    const unsigned char type_byte = (unsigned char)type;
    const uint32_t count_and_size[2] = {(uint32_t)count, 0};
    append(section, name, name_bytes);
    append(section, &type_byte, sizeof type_byte);
    append(section, count_and_size, sizeof count_and_size);
    section->column_start = section->raw.count;
    section->previous_value = 0;
    return true;
}

void section_put_double(struct section *section, double value) { append(section, &value, sizeof value); }

void section_add_number(struct section *section, const char *name, double number) {
    if (section_begin_column(section, name, COLUMN_NUMBER, 1)) section_put_double(section, number);
}

void section_add_text(struct section *section, const char *name, const char *utf8) {
    if (section_begin_column(section, name, COLUMN_TEXT, strlen(utf8))) append(section, utf8, strlen(utf8));
}

/* The deltas are mostly noise or runs of one value, so Z_RLE is used. A search for other matches would cost
 * much time and save little. */
bool section_compress(struct section *section) {
    end_column(section);
    z_stream stream = {.next_in = section->raw.items, .avail_in = (uInt)section->raw.count};
    if (section->has_failed || deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS, 8, Z_RLE) != Z_OK)
        return false;
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
    stream.next_out =
        array_reserve(&section->compressed, stream.avail_out, 1) ? section->compressed.items : NULL;
    const bool compressed = stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END;
    section->compressed.count = stream.total_out;
    deflateEnd(&stream);
    return compressed;
}

bool section_equals(const struct section *a, const struct section *b) {
    return a->compressed.count == b->compressed.count &&
           memcmp(a->compressed.items, b->compressed.items, a->compressed.count) == 0;
}

uint64_t section_html_bytes(const struct section *section) {
    return strlen(START_TAG END_TAG) + (section->compressed.count + 2) / 3 * 4;
}

static void write_base64(const unsigned char *bytes, size_t size_bytes, FILE *out) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size_bytes; at += 3) {
        const size_t left = size_bytes - at;
        const int group =
            bytes[at] << 16 | (left > 1 ? bytes[at + 1] << 8 : 0) | (left > 2 ? bytes[at + 2] : 0);
        for (size_t digit = 0; digit < 4; digit++)
            putc_unlocked(digit <= left ? digits[group >> (18 - 6 * digit) & 63] : '=', out);
    }
}

void section_write_html(const struct section *section, FILE *out) {
    (void)fputs(START_TAG, out);
    write_base64(section->compressed.items, section->compressed.count, out);
    (void)fputs(END_TAG, out);
}
