/* This is a second decoder, independent of the page's own. */
#include "tests/system/view/page_reader.h"

#include <zlib.h>

#include "tests/system/recording/support.h"

#define SECTION_START "<script class=\"section\" type=\"text/plain\">"

/* The result is valid until the next call. */
static struct array inflate_section(int number) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    static unsigned char packed[1 << 18], bytes[1 << 22];
    const char *page = load_text("a.html"), *end = page + strlen(page), *at = page;
    for (int i = 0; i <= number; i++) {
        assert_non_null(at = strstr(at, SECTION_START));
        at += strlen(SECTION_START);
    }
    for (; number < 0; number += strncmp(end, SECTION_START, strlen(SECTION_START)) == 0) {
        assert_non_null(end = memrchr(page, '<', (size_t)(end - page)));
        at = end + strlen(SECTION_START);
    }
    size_t count = 0;
    for (unsigned bits = 0, bit_count = 0; strchr(digits, *at) && count < sizeof packed; at++) {
        bits = bits << 6 | (unsigned)(strchr(digits, *at) - digits);
        if ((bit_count += 6) >= 8) packed[count++] = (unsigned char)(bits >> (bit_count -= 8));
    }
    uLongf size_bytes = sizeof bytes;
    assert_int_equal(uncompress(bytes, &size_bytes, packed, count), Z_OK);
    return (struct array){.items = bytes, .count = size_bytes};
}

static const unsigned char *find_column(struct array raw, const char *name, uint32_t *count) {
    const unsigned char *at = raw.items, *end = at + raw.count;
    uint32_t count_and_size[2] = {0};
    for (bool is_found = false; !is_found;) {
        at += count_and_size[1];
        if (at >= end) fail_msg("the section has no column %s", name);
        is_found = strcmp((const char *)at, name) == 0;
        at += strlen((const char *)at) + 2;
        memcpy(count_and_size, at, sizeof count_and_size);
        at += sizeof count_and_size;
    }
    *count = count_and_size[0];
    return at;
}

static uint32_t read_deltas(struct array raw, const char *name, int32_t *values, size_t capacity) {
    uint32_t count;
    const unsigned char *at = find_column(raw, name, &count);
    assert_in_range(count, 1, capacity);
    for (uint32_t i = 0, value = 0; i < count; i++) {
        uint32_t zigzag = 0;
        for (int shift = 0; zigzag |= (*at & 127u) << shift, *at++ > 127;) shift += 7;
        values[i] = (int32_t)(value += zigzag >> 1 ^ (0 - (zigzag & 1)));
    }
    return count;
}

uint32_t read_column(int section, const char *name, int32_t *values, size_t capacity) {
    return read_deltas(inflate_section(section), name, values, capacity);
}

uint32_t read_packed_column(const struct section *section, const char *name, int32_t *values,
                            size_t capacity) {
    return read_deltas(section->raw, name, values, capacity);
}

double read_number(int section, const char *name) {
    uint32_t count;
    double number;
    memcpy(&number, find_column(inflate_section(section), name, &count), sizeof number);
    return number;
}
