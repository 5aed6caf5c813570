/* The heightmap readers: raw files in each layout, every kind of PNG, and damage that libpng would only warn
 * of. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "client/ctl/run/heightmap.h"
#include "shm/base/integer_hash.h"
#include "tests/support/test.h"
#include "tests/system/scenes/images.h"

/* ---- Raw files */

/* How a test writes its terrain to a file. */
struct export {
    unsigned columns, rows, bits;
    bool is_big_endian, starts_south;
};

/* A smooth terrain with heights from 0 to 1. Rows count from the south. */
static double terrain_at(unsigned column, unsigned row) {
    return 0.45 + 0.2 * sin(column * 0.21) + 0.2 * cos(row * 0.13 + column * 0.05);
}

static unsigned height_at(const struct export *export, unsigned column, unsigned row) {
    return (unsigned)(terrain_at(column, row) * ((1u << export->bits) - 1));
}

/* A pixel of 32 bits is a float. */
static uint32_t pixel_at(const struct export *export, unsigned column, unsigned row) {
    if (export->bits < 32) return height_at(export, column, row);
    const float height = (float)terrain_at(column, row);
    uint32_t bits;
    memcpy(&bits, &height, sizeof bits);
    return bits;
}

static bool read_and_close(FILE *file, const char *name, struct raw_layout layout, struct heightmap *map,
                           struct error *error) {
    rewind(file);
    const bool ok = heightmap_read_raw(file, name, &layout, map, error);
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
    return read_and_close(file, name, layout, map, error);
}

static void assert_reads_back(const char *name, struct export export, struct raw_layout layout) {
    struct heightmap map = {0};
    struct error error;
    if (!try_export(name, export, layout, &map, &error)) fail_msg("%s", error.text);
    assert_int_equal(map.columns, export.columns);
    assert_int_equal(map.rows, export.rows);
    assert_int_equal(map.bits, export.bits);
    assert_string_equal(map.warning.text, "");
    for (unsigned i = 0; i < map.columns * map.rows; i++)
        assert_int_equal(lround(map.samples[i] * (double)((1u << export.bits) - 1)),
                         height_at(&export, i % map.columns, i / map.columns));
    free(map.samples);
}

static void assert_fails_with(const char *name, struct export export, struct raw_layout layout,
                              const char *message) {
    struct heightmap map;
    struct error error;
    assert_false(try_export(name, export, layout, &map, &error));
    assert_contains(error.text, message);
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

static void an_ambiguous_raw_file_is_refused_with_the_key_to_add(void **state) {
    (void)state;
    const struct raw_layout south = {.first_row = ROW_SOUTH};
    assert_fails_with("a.raw", (struct export){33, 33, 16, false, true}, unstated, "add first_row: south");
    assert_fails_with("a.raw", (struct export){33, 33, 16, false, true}, south, "add byte_order: little");
    assert_fails_with("a.raw", (struct export){16, 16, 8, false, true}, south,
                      "a square of 8-bit or of 32-bit pixels; add pixels: 16");
    assert_fails_with("a.r16", (struct export){127, 64, 16, false, false}, unstated,
                      "add pixels: [columns, rows]");
    assert_fails_with("a.r16", (struct export){9, 8, 16, false, false},
                      (struct raw_layout){.pixels = {2, {9, 9}}},
                      "the file has 144 bytes, but 9 x 9 pixels of 16 bits need 162");
}

static const struct raw_layout little_from_south = {.byte_order = ORDER_LITTLE, .first_row = ROW_SOUTH};

static void an_8_bit_square_is_distinguished_from_floats(void **state) {
    (void)state;
    assert_reads_back("a.raw", (struct export){64, 64, 8, false, true},
                      (struct raw_layout){.first_row = ROW_SOUTH});
    static const struct export floats[] = {
        {65, 65, 32, false, true}, {65, 65, 32, true, true}, {128, 64, 32, false, true}};
    for (size_t i = 0; i < COUNT_OF(floats); i++)
        assert_fails_with("a.raw", floats[i], little_from_south, "the file seems to have 32 bits per pixel");
}

static void a_file_that_is_smoother_in_another_layout_is_refused_with_that_layout(void **state) {
    (void)state;
    static const struct {
        struct export export;
        const char *message;
    } cases[] = {
        {{65, 65, 16, true, true}, "16 bits per pixel; give it pixels: [65, 65] and byte_order: big"},
        {{32, 128, 16, false, true}, "16 bits per pixel; give it pixels: [32, 128] and byte_order: little"},
        {{128, 32, 16, true, true}, "16 bits per pixel; give it pixels: [128, 32] and byte_order: big"},
        {{800, 32, 16, false, true}, "16 bits per pixel; give it pixels: [800, 32]"},
        {{32, 800, 16, false, true}, "16 bits per pixel; give it pixels: [32, 800]"},
        {{128, 64, 8, false, true}, "8 bits per pixel; give it pixels: [128, 64]"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_fails_with("a.raw", cases[i].export, little_from_south, cases[i].message);
        assert_fails_with("a.r16", cases[i].export, unstated, cases[i].message);
    }
    assert_fails_with("a.raw", (struct export){128, 64, 16, false, true}, little_from_south,
                      "16 bits per pixel; give it pixels: [128, 64]");
    assert_fails_with("a.r16", (struct export){129, 65, 16, false, false},
                      (struct raw_layout){.pixels = {2, {65, 129}}}, "give it pixels: [129, 65]");
}

static void a_fully_stated_layout_is_used_with_a_warning(void **state) {
    (void)state;
    const struct raw_layout layout = {.pixels = {2, {65, 129}}, .byte_order = ORDER_LITTLE};
    struct heightmap map = {0};
    struct error error;
    assert_true(try_export("a.r16", (struct export){129, 65, 16, false, false}, layout, &map, &error));
    assert_int_equal(map.columns, 65);
    assert_contains(map.warning.text, "give it pixels: [129, 65]");
    free(map.samples);
}

enum shape { NOISE, FLAT, RAMP, STAIRS, SPIKES, BLOCKS, WIDENED_BYTES, SHIFTED_BYTES, SHAPE_COUNT };

static uint16_t shape_at(enum shape shape, unsigned column, unsigned row) {
    const uint64_t random = mix64(1000 * row + column);
    const unsigned byte = (unsigned)(255 * terrain_at(column, row));
    const uint64_t heights[SHAPE_COUNT] = {
        [NOISE] = random,
        [FLAT] = 32768,
        [RAMP] = 65535 * row / 65,
        [STAIRS] = row / 9 * 5000,
        [SPIKES] = random % 100 == 0 ? random >> 16 : 0,
        [BLOCKS] = column % 13 < 3 || row % 13 < 3 ? 0 : mix64(column / 13 * 100 + row / 13),
        [WIDENED_BYTES] = 257 * byte,
        [SHIFTED_BYTES] = 256 * byte};
    return (uint16_t)heights[shape];
}

static void rough_or_artificial_terrain_needs_no_keys(void **state) {
    (void)state;
    enum { SIDE = 65 };
    for (enum shape shape = 0; shape < SHAPE_COUNT; shape++) {
        FILE *file = tmpfile();
        assert_non_null(file);
        for (unsigned i = 0; i < SIDE * SIDE; i++)
            assert_int_equal(
                fwrite(&(uint16_t){shape_at(shape, i % SIDE, i / SIDE)}, sizeof(uint16_t), 1, file), 1);
        struct heightmap map = {0};
        struct error error;
        if (!read_and_close(file, "a.r16", unstated, &map, &error))
            fail_msg("shape %d: %s", (int)shape, error.text);
        assert_int_equal(map.columns, SIDE);
        free(map.samples);
    }
}

/* ---- PNGs */

static void assert_png_reads_back_unless_truncated(struct image_kind kind) {
    FILE *file = tmpfile();
    assert_non_null(file);
    image_write(kind, file);
    const long size = ftell(file);
    rewind(file);
    struct heightmap map;
    struct error error;
    if (!heightmap_read_png(file, &map, &error)) fail_msg("%s", error.text);
    assert_int_equal(map.columns, IMAGE_COLUMNS);
    assert_int_equal(map.rows, IMAGE_ROWS);
    assert_false(map.has_colour);
    for (unsigned i = 0; i < IMAGE_COLUMNS * IMAGE_ROWS; i++) {
        const double expected = image_height(kind, i % IMAGE_COLUMNS, IMAGE_ROWS - 1 - i / IMAGE_COLUMNS);
        assert_real_in_range(map.samples[i], expected - 1e-7, expected + 1e-7);
    }
    free(map.samples);

    /* A second stream is needed, because the first has the whole file in its buffer. */
    FILE *truncated = fdopen(dup(fileno(file)), "r");
    assert_non_null(truncated);
    assert_int_equal(ftruncate(fileno(file), size - 24), 0);
    rewind(truncated);
    assert_false(heightmap_read_png(truncated, &map, &error));
    assert_contains(error.text, "truncated");
    (void)fclose(truncated);
    (void)fclose(file);
}

static void every_kind_of_png_gives_its_stored_values(void **state) {
    (void)state;
    static const struct {
        int colour_type, min_bits, max_bits;
    } kinds[] = {{PNG_COLOR_TYPE_GRAY, 1, 16},
                 {PNG_COLOR_TYPE_PALETTE, 1, 8},
                 {PNG_COLOR_TYPE_GRAY_ALPHA, 8, 16},
                 {PNG_COLOR_TYPE_RGB, 8, 16},
                 {PNG_COLOR_TYPE_RGB_ALPHA, 8, 16}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (int bits = kinds[i].min_bits; bits <= kinds[i].max_bits; bits *= 2)
            for (int interlaced = 0; interlaced < 2; interlaced++)
                assert_png_reads_back_unless_truncated(
                    (struct image_kind){kinds[i].colour_type, bits, interlaced});
}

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
    bool has_separate_checksum; /* zlib's Adler-32 checksum is in an IDAT chunk of its own. */
};

/* Writes a PNG of 2 x 2 pixels with a palette of two colours, applies the damage, and tries to read it. */
static bool try_png(struct damage damage, struct error *error) {
    const unsigned char header[] = {0, 0, 0, 2, 0, 0, 0, 2, 8, 3, 0, 0, 0},
                        palette[] = {9, 9, 9, 200, 200, 200};
    const unsigned char rows[] = {0, 0, 1, 0, 1, damage.last_index, 0, 1, 1};
    unsigned char packed[64];
    uLongf size_bytes = sizeof packed;
    assert_int_equal(compress(packed, &size_bytes, rows, 6 + 3u * damage.extra_rows), Z_OK);
    packed[size_bytes - 1] ^= damage.adler_error;
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_int_not_equal(fputs("\x89PNG\r\n\x1a\n", file), EOF);
    put_chunk(file, "IHDR", header, sizeof header, 0);
    put_chunk(file, "PLTE", palette, sizeof palette, 0);
    const size_t first_bytes = damage.has_separate_checksum ? size_bytes - 4 : 0;
    put_chunk(file, "IDAT", packed, first_bytes, 0);
    put_chunk(file, "IDAT", packed + first_bytes, size_bytes - first_bytes, damage.crc_error);
    put_chunk(file, "IEND", header, 0, 0);
    rewind(file);
    struct heightmap map = {0};
    const bool ok = heightmap_read_png(file, &map, error);
    free(map.samples);
    (void)fclose(file);
    return ok;
}

static void a_png_with_a_bad_checksum_index_or_length_is_refused(void **state) {
    (void)state;
    static const struct {
        struct damage damage;
        const char *message;
    } cases[] = {{{.last_index = 2}, "pixel 1 of row 1 has colour 2, and the palette has only 2"},
                 {{.adler_error = 1}, "incorrect data check"},
                 {{.crc_error = 1}, "CRC error"},
                 {{.extra_rows = 1}, "Too much image data"}};
    for (int is_separate = 0; is_separate < 2; is_separate++) {
        struct error error;
        assert_true(try_png((struct damage){.has_separate_checksum = is_separate}, &error));
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            struct damage damage = cases[i].damage;
            damage.has_separate_checksum = is_separate;
            assert_false(try_png(damage, &error));
            assert_contains(error.text, cases[i].message);
        }
    }
}

static void a_file_that_is_not_a_png_is_refused_with_its_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"", "the file is empty"},
                                           {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
                                           {"\x89PNG", "the file is not a PNG"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        FILE *file = tmpfile();
        assert_non_null(file);
        assert_int_not_equal(fputs(cases[i][0], file), EOF);
        rewind(file);
        struct heightmap map;
        struct error error;
        assert_false(heightmap_read_png(file, &map, &error));
        assert_contains(error.text, cases[i][1]);
        (void)fclose(file);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unreals_r16_needs_no_keys_unless_it_is_a_rectangle),
        cmocka_unit_test(each_choice_in_unitys_dialog_gives_the_same_terrain),
        cmocka_unit_test(an_ambiguous_raw_file_is_refused_with_the_key_to_add),
        cmocka_unit_test(an_8_bit_square_is_distinguished_from_floats),
        cmocka_unit_test(a_file_that_is_smoother_in_another_layout_is_refused_with_that_layout),
        cmocka_unit_test(a_fully_stated_layout_is_used_with_a_warning),
        cmocka_unit_test(rough_or_artificial_terrain_needs_no_keys),
        cmocka_unit_test(every_kind_of_png_gives_its_stored_values),
        cmocka_unit_test(a_file_that_is_not_a_png_is_refused_with_its_cause),
        cmocka_unit_test(a_png_with_a_bad_checksum_index_or_length_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
