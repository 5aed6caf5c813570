/* Raw heightmaps, and PNGs that are damaged where libpng would only warn. */
#include <math.h>
#include <stdlib.h>
#include <zlib.h>

#include "client/ctl/run/raw_heightmap.h"
#include "shm/base/mix.h"
#include "tests/support/test.h"

/* ---- Raw files */

struct export {
    unsigned columns, rows, bits;
    bool is_big_endian, starts_south;
};

/* Rows count from the south. */
static double level_at(unsigned column, unsigned row) {
    return 0.45 + 0.2 * sin(column * 0.21) + 0.2 * cos(row * 0.13 + column * 0.05);
}

static unsigned height_at(const struct export *export, unsigned column, unsigned row) {
    return (unsigned)(level_at(column, row) * ((1u << export->bits) - 1));
}

/* 32 bits are a float. */
static uint32_t pixel_at(const struct export *export, unsigned column, unsigned row) {
    if (export->bits < 32) return height_at(export, column, row);
    const float level = (float)level_at(column, row);
    uint32_t bits;
    memcpy(&bits, &level, sizeof bits);
    return bits;
}

/* Closes the file. */
static bool try_file(FILE *file, const char *name, struct raw_layout layout, struct heightmap *map,
                     struct error *error) {
    rewind(file);
    const bool ok = raw_heightmap_read(file, name, &layout, map, error);
    (void)fclose(file);
    return ok;
}

static bool try_export(const char *name, struct export export, struct raw_layout layout,
                       struct heightmap *map, struct error *error) {
    FILE *file = tmpfile();
    assert_non_null(file);
    for (unsigned i = 0; i < export.columns * export.rows; i++) {
        const unsigned row = i / export.columns;
        const uint32_t pixel =
            pixel_at(&export, i % export.columns, export.starts_south ? row : export.rows - 1 - row);
        for (unsigned shift = 0; shift < export.bits; shift += 8)
            (void)fputc((int)(pixel >> (export.is_big_endian ? export.bits - 8 - shift : shift) & 0xff),
                        file);
    }
    return try_file(file, name, layout, map, error);
}

static void assert_reads_back(const char *name, struct export export, struct raw_layout layout) {
    struct heightmap map = {0};
    struct error error;
    if (!try_export(name, export, layout, &map, &error)) fail_msg("%s", error.text);
    assert_int_equal(map.columns, export.columns);
    assert_int_equal(map.rows, export.rows);
    assert_int_equal(map.bits, export.bits);
    assert_string_equal(map.doubt.text, "");
    for (unsigned i = 0; i < map.columns * map.rows; i++)
        assert_int_equal(lround(map.levels[i] * (double)((1u << export.bits) - 1)),
                         height_at(&export, i % map.columns, i / map.columns));
    free(map.levels);
}

static void assert_asks(const char *name, struct export export, struct raw_layout layout, const char *words) {
    struct heightmap map;
    struct error error;
    assert_false(try_export(name, export, layout, &map, &error));
    assert_contains(error.text, words);
}

static const struct raw_layout unstated = {0};

static void unreals_r16_needs_no_keys_unless_it_is_a_rectangle(void **state) {
    (void)state;
    static const unsigned sides[] = {2, 3, 64, 127, 505};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        assert_reads_back("a.R16", (struct export){sides[i], sides[i], 16, false, false}, unstated);
    assert_reads_back("a.r16", (struct export){127, 64, 16, false, false},
                      (struct raw_layout){.pixels = {2, {127, 64}}});
}

static void each_choice_in_unitys_dialog_gives_the_same_terrain(void **state) {
    (void)state;
    for (unsigned i = 0; i < 8; i++) {
        const struct export export = {65, 65, i & 1 ? 16 : 8, i & 2, i & 4};
        assert_reads_back("a.raw", export,
                          (struct raw_layout){.byte_order = export.is_big_endian ? ORDER_BIG : ORDER_LITTLE,
                                              .first_row = export.starts_south ? ROW_SOUTH : ROW_NORTH});
    }
}

static void what_a_raw_file_leaves_open_is_asked_for_by_key(void **state) {
    (void)state;
    const struct raw_layout south = {.first_row = ROW_SOUTH};
    assert_asks("a.raw", (struct export){33, 33, 16, false, true}, unstated, "add first_row: south");
    assert_asks("a.raw", (struct export){33, 33, 16, false, true}, south, "add byte_order: little");
    assert_asks("a.raw", (struct export){16, 16, 8, false, true}, south,
                "a square of 8-bit or of 32-bit pixels; add pixels: 16");
    assert_asks("a.r16", (struct export){127, 64, 16, false, false}, unstated, "add pixels: [columns, rows]");
    assert_asks("a.r16", (struct export){9, 8, 16, false, false}, (struct raw_layout){.pixels = {2, {9, 9}}},
                "it has 144 bytes, and 9 x 9 pixels of 16 bits take 162");
}

static const struct raw_layout little_from_south = {.byte_order = ORDER_LITTLE, .first_row = ROW_SOUTH};

static void a_square_of_8_bits_is_told_from_floats(void **state) {
    (void)state;
    assert_reads_back("a.raw", (struct export){64, 64, 8, false, true},
                      (struct raw_layout){.first_row = ROW_SOUTH});
    static const struct export floats[] = {
        {65, 65, 32, false, true}, {65, 65, 32, true, true}, {128, 64, 32, false, true}};
    for (size_t i = 0; i < COUNT_OF(floats); i++)
        assert_asks("a.raw", floats[i], little_from_south, "it seems to have 32 bits a pixel");
}

static void a_file_that_is_smoother_in_another_layout_is_refused_with_that_layout(void **state) {
    (void)state;
    static const struct {
        struct export export;
        const char *words;
    } cases[] = {
        {{65, 65, 16, true, true}, "16 bits a pixel; give it pixels: [65, 65] and byte_order: big"},
        {{32, 128, 16, false, true}, "16 bits a pixel; give it pixels: [32, 128] and byte_order: little"},
        {{128, 32, 16, true, true}, "16 bits a pixel; give it pixels: [128, 32] and byte_order: big"},
        {{800, 32, 16, false, true}, "16 bits a pixel; give it pixels: [800, 32]"},
        {{32, 800, 16, false, true}, "16 bits a pixel; give it pixels: [32, 800]"},
        {{128, 64, 8, false, true}, "8 bits a pixel; give it pixels: [128, 64]"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_asks("a.raw", cases[i].export, little_from_south, cases[i].words);
        assert_asks("a.r16", cases[i].export, unstated, cases[i].words);
    }
    assert_asks("a.raw", (struct export){128, 64, 16, false, true}, little_from_south,
                "16 bits a pixel; give it pixels: [128, 64]");
    assert_asks("a.r16", (struct export){129, 65, 16, false, false},
                (struct raw_layout){.pixels = {2, {65, 129}}}, "give it pixels: [129, 65]");
}

static void a_layout_that_is_stated_whole_is_followed_and_doubted(void **state) {
    (void)state;
    const struct raw_layout layout = {.pixels = {2, {65, 129}}, .byte_order = ORDER_LITTLE};
    struct heightmap map = {0};
    struct error error;
    assert_true(try_export("a.r16", (struct export){129, 65, 16, false, false}, layout, &map, &error));
    assert_int_equal(map.columns, 65);
    assert_contains(map.doubt.text, "give it pixels: [129, 65]");
    free(map.levels);
}

enum ground { NOISE, FLAT, RAMP, STAIRS, SPIKES, BLOCKS, WIDENED_BYTES, SHIFTED_BYTES, GROUND_COUNT };

static uint16_t ground_at(enum ground ground, unsigned column, unsigned row) {
    const uint64_t random = mix64(1000 * row + column);
    const unsigned byte = (unsigned)(255 * level_at(column, row));
    const uint64_t heights[GROUND_COUNT] = {
        [NOISE] = random,
        [FLAT] = 32768,
        [RAMP] = 65535 * row / 65,
        [STAIRS] = row / 9 * 5000,
        [SPIKES] = random % 100 == 0 ? random >> 16 : 0,
        [BLOCKS] = column % 13 < 3 || row % 13 < 3 ? 0 : mix64(column / 13 * 100 + row / 13),
        [WIDENED_BYTES] = 257 * byte,
        [SHIFTED_BYTES] = 256 * byte};
    return (uint16_t)heights[ground];
}

static void rough_or_artificial_ground_needs_no_keys(void **state) {
    (void)state;
    enum { SIDE = 65 };
    for (enum ground ground = 0; ground < GROUND_COUNT; ground++) {
        FILE *file = tmpfile();
        assert_non_null(file);
        for (unsigned i = 0; i < SIDE * SIDE; i++)
            assert_int_equal(
                fwrite(&(uint16_t){ground_at(ground, i % SIDE, i / SIDE)}, sizeof(uint16_t), 1, file), 1);
        struct heightmap map = {0};
        struct error error;
        if (!try_file(file, "a.r16", unstated, &map, &error))
            fail_msg("ground %d: %s", (int)ground, error.text);
        assert_int_equal(map.columns, SIDE);
        free(map.levels);
    }
}

/* ---- PNGs */

static void put_word(unsigned char *at, uLong word) {
    for (int i = 0; i < 4; i++) at[i] = (unsigned char)(word >> (24 - 8 * i));
}

static void put_chunk(FILE *file, const char *type, const unsigned char *bytes, size_t size_bytes,
                      uLong crc_error) {
    unsigned char chunk[128];
    put_word(chunk, size_bytes);
    memcpy(chunk + 4, type, 4);
    memcpy(chunk + 8, bytes, size_bytes);
    put_word(chunk + 8 + size_bytes, crc32(0, chunk + 4, (uInt)size_bytes + 4) ^ crc_error);
    assert_int_equal(fwrite(chunk, size_bytes + 12, 1, file), 1);
}

struct damage {
    unsigned char last_index, adler_error, crc_error, extra_rows;
    bool has_checksum_apart; /* in a chunk of its own */
};

/* 2 x 2 pixels, with a palette of two colours. */
static bool try_png(struct damage damage, struct error *error) {
    const unsigned char header[] = {0, 0, 0, 2, 0, 0, 0, 2, 8, 3, 0, 0, 0},
                        palette[] = {9, 9, 9, 200, 200, 200};
    const unsigned char rows[] = {0, 0, 1, 0, 1, damage.last_index, 0, 1, 1};
    unsigned char packed[64];
    uLongf size_bytes = sizeof packed;
    assert_int_equal(compress(packed, &size_bytes, rows, 6 + 3u * damage.extra_rows), Z_OK);
    packed[size_bytes - 1] ^= damage.adler_error;
    FILE *file = tmpfile();
    assert_true(file && fputs("\x89PNG\r\n\x1a\n", file) >= 0);
    put_chunk(file, "IHDR", header, sizeof header, 0);
    put_chunk(file, "PLTE", palette, sizeof palette, 0);
    const size_t first_bytes = damage.has_checksum_apart ? size_bytes - 4 : 0;
    put_chunk(file, "IDAT", packed, first_bytes, 0);
    put_chunk(file, "IDAT", packed + first_bytes, size_bytes - first_bytes, damage.crc_error);
    put_chunk(file, "IEND", header, 0, 0);
    rewind(file);
    struct heightmap map = {0};
    const bool ok = heightmap_read(file, &map, error);
    free(map.levels);
    (void)fclose(file);
    return ok;
}

static void a_png_with_a_bad_checksum_index_or_length_is_refused(void **state) {
    (void)state;
    static const struct {
        struct damage damage;
        const char *words;
    } cases[] = {{{.last_index = 2}, "pixel 1 of row 1 has colour 2, and the palette has only 2"},
                 {{.adler_error = 1}, "incorrect data check"},
                 {{.crc_error = 1}, "CRC error"},
                 {{.extra_rows = 1}, "Too much image data"}};
    for (int is_apart = 0; is_apart < 2; is_apart++) {
        struct error error;
        assert_true(try_png((struct damage){.has_checksum_apart = is_apart}, &error));
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            struct damage damage = cases[i].damage;
            damage.has_checksum_apart = is_apart;
            assert_false(try_png(damage, &error));
            assert_contains(error.text, cases[i].words);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unreals_r16_needs_no_keys_unless_it_is_a_rectangle),
        cmocka_unit_test(each_choice_in_unitys_dialog_gives_the_same_terrain),
        cmocka_unit_test(what_a_raw_file_leaves_open_is_asked_for_by_key),
        cmocka_unit_test(a_square_of_8_bits_is_told_from_floats),
        cmocka_unit_test(a_file_that_is_smoother_in_another_layout_is_refused_with_that_layout),
        cmocka_unit_test(a_layout_that_is_stated_whole_is_followed_and_doubted),
        cmocka_unit_test(rough_or_artificial_ground_needs_no_keys),
        cmocka_unit_test(a_png_with_a_bad_checksum_index_or_length_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
