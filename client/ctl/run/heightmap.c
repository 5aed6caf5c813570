#include "client/ctl/run/heightmap.h"

#include <png.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "shm/validate/level_ranges.h"

enum { SIGNATURE_BYTES = 8, MOST_DEFLATE_RATIO = 1032 };

struct reading {
    png_structp png;
    png_infop info;
    png_bytep pixels;
    png_colorp palette; /* NULL unless the pixels are indices */
    int palette_count;
    struct heightmap *map;
};

static void on_error(png_structp png, png_const_charp message) {
    error_set(png_get_error_ptr(png), "it is damaged or cut short (%s)", message);
    png_longjmp(png, 1);
}

/* What is left as a warning is about chunks that hold no heights. */
static void on_warning(png_structp png, png_const_charp message) { (void)png, (void)message; }

static bool check_size(const struct heightmap *map, FILE *file, struct error *error) {
    const uint64_t pixel_count = (uint64_t)map->columns * map->rows;
    if (map->columns < 2 || map->rows < 2 || map->columns > MAX_FIELD_SIDE || map->rows > MAX_FIELD_SIDE ||
        pixel_count > MAX_LEVEL_SAMPLES)
        return error_set(error, "it has %u x %u pixels; a side may have from 2 to %d, with %d in all",
                         map->columns, map->rows, MAX_FIELD_SIDE, MAX_LEVEL_SAMPLES);
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) &&
        pixel_count * map->bits / 8 / MOST_DEFLATE_RATIO > (uint64_t)status.st_size)
        return error_set(error, "it is cut short of its %u x %u pixels", map->columns, map->rows);
    return true;
}

static uint32_t value_at(png_const_bytep row, size_t index, bool is_wide) {
    return is_wide ? (uint32_t)row[2 * index] << 8 | row[2 * index + 1] : row[index];
}

static void convert_row(png_const_bytep row, size_t channels, struct heightmap *map, float *levels) {
    const bool is_wide = map->bits == 16;
    const size_t step = channels == 3 ? 1 : 0;
    for (size_t x = 0; x < map->columns; x++) {
        const uint32_t red = value_at(row, x * channels, is_wide);
        const uint32_t green = value_at(row, x * channels + step, is_wide);
        const uint32_t blue = value_at(row, x * channels + 2 * step, is_wide);
        map->is_tinted |= red != green || green != blue;
        levels[x] = (float)((red + green + blue) / (3.0 * (is_wide ? UINT16_MAX : UINT8_MAX)));
    }
}

/* libpng would take an index that is past the palette's end for black. Works in place, from the right. */
static bool look_up_colours(const struct reading *reading, png_bytep row, size_t y, struct error *error) {
    for (size_t x = reading->map->columns; x-- > 0;) {
        if (row[x] >= reading->palette_count)
            return error_set(error,
                             "it is damaged: pixel %zu of row %zu has colour %d, and the palette has only %d",
                             x, y, row[x], reading->palette_count);
        const png_color colour = reading->palette[row[x]];
        row[3 * x] = colour.red, row[3 * x + 1] = colour.green, row[3 * x + 2] = colour.blue;
    }
    return true;
}

/* Asks for one or three channels of whole bytes. */
static void choose_transforms(struct reading *reading) {
    if (png_get_color_type(reading->png, reading->info) == PNG_COLOR_TYPE_PALETTE) {
        png_get_PLTE(reading->png, reading->info, &reading->palette, &reading->palette_count);
        png_set_packing(reading->png);
    } else {
        png_set_expand(reading->png);
        png_set_strip_alpha(reading->png);
    }
}

static bool read_pixels(struct reading *reading, struct error *error) {
    struct heightmap *map = reading->map;
    choose_transforms(reading);
    const int passes = png_set_interlace_handling(reading->png);
    png_read_update_info(reading->png, reading->info);

    /* Only an interlaced image needs all of its rows at once. */
    const size_t channels = reading->palette ? 3 : png_get_channels(reading->png, reading->info);
    const size_t row_bytes = png_get_rowbytes(reading->png, reading->info) * (reading->palette ? 3 : 1);
    const size_t kept_rows = passes > 1 ? map->rows : 1;
    reading->pixels = calloc(kept_rows, row_bytes);
    map->levels = calloc((size_t)map->columns * map->rows, sizeof *map->levels);
    if (!reading->pixels || !map->levels) return error_set(error, "out of memory");
    for (int pass = 1; pass <= passes; pass++) {
        for (size_t y = 0; y < map->rows; y++) {
            png_bytep row = reading->pixels + y % kept_rows * row_bytes;
            png_read_row(reading->png, row, NULL);
            if (pass < passes) continue;
            if (reading->palette && !look_up_colours(reading, row, y, error)) return false;
            convert_row(row, channels, map, map->levels + (map->rows - 1 - y) * map->columns);
        }
    }
    return true;
}

static bool read_image(struct reading *reading, FILE *file, struct error *error) {
    if (setjmp(png_jmpbuf(reading->png))) return false;
    png_init_io(reading->png, file);
    png_set_sig_bytes(reading->png, SIGNATURE_BYTES);
    png_set_keep_unknown_chunks(reading->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(reading->png, reading->info);
    /* By default libpng only warns of a wrong Adler-32 checksum, and of more pixels than the header says. */
    png_set_benign_errors(reading->png, 0);
    reading->map->columns = png_get_image_width(reading->png, reading->info);
    reading->map->rows = png_get_image_height(reading->png, reading->info);
    reading->map->bits = png_get_bit_depth(reading->png, reading->info);
    return check_size(reading->map, file, error) && read_pixels(reading, error);
}

bool heightmap_read(FILE *file, struct heightmap *map, struct error *error) {
    png_byte signature[SIGNATURE_BYTES];
    if (fread(signature, sizeof signature, 1, file) != 1 || png_sig_cmp(signature, 0, sizeof signature) != 0)
        return error_set(error,
                         "it is not a PNG; export the heightmap as a 16-bit grey PNG, an .r16 or a .raw");
    struct heightmap fresh = {0};
    struct reading reading = {
        .map = &fresh, .png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, on_error, on_warning)};
    reading.info = png_create_info_struct(reading.png);
    const bool ok = reading.info ? read_image(&reading, file, error) : error_set(error, "out of memory");
    png_destroy_read_struct(&reading.png, &reading.info, NULL);
    free(reading.pixels);
    if (ok)
        *map = fresh;
    else
        free(fresh.levels);
    return ok;
}
