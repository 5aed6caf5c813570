#include "client/ctl/view/parcel.h"

#include <zlib.h>

/* Base64 has no character that could end the element, whatever the parcel holds. */
#define OPENING "<script class=\"parcel\" type=\"text/plain\">"
#define CLOSING "</script>\n"

enum { LONGEST_VALUE_BYTES = 8, COLUMN_HEAD_BYTES = 9, MOST_PLAIN_BYTES = 1 << 30 };

void parcel_clear(struct parcel *parcel) {
    *parcel = (struct parcel){.plain = parcel->plain, .sealed = parcel->sealed};
}

void parcel_free(const struct parcel *parcel) {
    free(parcel->plain.bytes);
    free(parcel->sealed.bytes);
}

static void append(struct parcel *parcel, const void *bytes, size_t size_bytes) {
    memcpy(parcel->plain.bytes + parcel->plain_bytes, bytes, size_bytes);
    parcel->plain_bytes += size_bytes;
}

static void close_column(struct parcel *parcel) {
    if (parcel->column_start == 0) return;
    const uint32_t size_bytes = (uint32_t)(parcel->plain_bytes - parcel->column_start);
    memcpy(parcel->plain.bytes + parcel->column_start - sizeof size_bytes, &size_bytes, sizeof size_bytes);
    parcel->column_start = 0;
}

bool parcel_open_column(struct parcel *parcel, const char *name, enum column_kind kind, size_t count) {
    close_column(parcel);
    const size_t name_bytes = strlen(name) + 1;
    const uint64_t most_bytes =
        parcel->plain_bytes + name_bytes + COLUMN_HEAD_BYTES + count * LONGEST_VALUE_BYTES;
    if (most_bytes > MOST_PLAIN_BYTES || !buffer_reserve(&parcel->plain, most_bytes))
        parcel->has_failed = true;
    if (parcel->has_failed) return false;

    const unsigned char letter = (unsigned char)kind;
    const uint32_t counts[2] = {(uint32_t)count, 0};
    append(parcel, name, name_bytes);
    append(parcel, &letter, sizeof letter);
    append(parcel, counts, sizeof counts);
    parcel->column_start = parcel->plain_bytes;
    parcel->previous = 0;
    return true;
}

void parcel_put_double(struct parcel *parcel, double value) { append(parcel, &value, sizeof value); }

void parcel_add_number(struct parcel *parcel, const char *name, double number) {
    if (parcel_open_column(parcel, name, COLUMN_NUMBER, 1)) parcel_put_double(parcel, number);
}

void parcel_add_text(struct parcel *parcel, const char *name, const char *utf8) {
    if (parcel_open_column(parcel, name, COLUMN_TEXT, strlen(utf8))) append(parcel, utf8, strlen(utf8));
}

/* Steps are mostly noise or runs, so a search for longer matches would cost much time and find little. */
bool parcel_seal(struct parcel *parcel) {
    close_column(parcel);
    z_stream stream = {.next_in = parcel->plain.bytes, .avail_in = (uInt)parcel->plain_bytes};
    if (parcel->has_failed || deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS, 8, Z_RLE) != Z_OK) return false;
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
    stream.next_out = buffer_reserve(&parcel->sealed, stream.avail_out) ? parcel->sealed.bytes : NULL;
    const bool is_sealed = stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END;
    parcel->sealed_bytes = stream.total_out;
    deflateEnd(&stream);
    return is_sealed;
}

bool parcel_equals(const struct parcel *a, const struct parcel *b) {
    return a->sealed_bytes == b->sealed_bytes &&
           memcmp(a->sealed.bytes, b->sealed.bytes, a->sealed_bytes) == 0;
}

uint64_t parcel_page_bytes(const struct parcel *parcel) {
    return strlen(OPENING CLOSING) + (parcel->sealed_bytes + 2) / 3 * 4;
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

void parcel_write(const struct parcel *parcel, FILE *out) {
    (void)fputs(OPENING, out);
    write_base64(parcel->sealed.bytes, parcel->sealed_bytes, out);
    (void)fputs(CLOSING, out);
}
