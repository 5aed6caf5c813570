/* Decodes PNG and raw heightmaps, and detects a raw one whose layout has been stated wrongly. */
#include "client/ctl/run/heightmap.h"

#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "shm/base/integer_hash.h"
#include "shm/validate/ranges.h"

/* Without Git LFS, a checkout has a short text in place of each large file. */
#define LFS_POINTER_START "version https://git-lfs"
#define LFS_POINTER_ERROR "the file is only a Git LFS pointer; run git lfs pull"

/* ---- PNG */

enum { SIGNATURE_BYTES = 8, MAX_DEFLATE_RATIO = 1032 };

struct png_reader {
    png_structp png;
    png_infop info;
    png_bytep pixels;
    png_colorp palette; /* NULL unless the pixels are indices */
    int palette_count;
    struct heightmap *map;
};

static void on_error(png_structp png, png_const_charp message) {
    error_set(png_get_error_ptr(png), "the file is damaged or truncated (%s)", message);
    png_longjmp(png, 1);
}

/* read_image makes the warnings about pixel data into errors. The rest concern chunks without heights. */
static void on_warning(png_structp png, png_const_charp message) { (void)png, (void)message; }

static bool check_size(const struct heightmap *map, FILE *file, struct error *error) {
    const uint64_t pixel_count = (uint64_t)map->columns * map->rows;
    if (map->columns < 2 || map->rows < 2 || map->columns > MAX_FIELD_SIDE || map->rows > MAX_FIELD_SIDE ||
        pixel_count > MAX_LEVEL_SAMPLES)
        return error_set(error,
                         "the image has %u x %u pixels; the limits are 2 to %d on a side, and %d in all",
                         map->columns, map->rows, MAX_FIELD_SIDE, MAX_LEVEL_SAMPLES);

    /* A small damaged file must not cause a huge allocation. */
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) &&
        pixel_count * map->bits / 8 / MAX_DEFLATE_RATIO > (uint64_t)status.st_size)
        return error_set(error, "the file is truncated: it is too short for %u x %u pixels", map->columns,
                         map->rows);
    return true;
}

static uint32_t value_at(png_const_bytep row, size_t index, bool is_16_bit) {
    return is_16_bit ? (uint32_t)row[2 * index] << 8 | row[2 * index + 1] : row[index];
}

static void convert_row(png_const_bytep row, size_t channels, struct heightmap *map, float *samples) {
    const bool is_16_bit = map->bits == 16;
    const size_t step = channels == 3 ? 1 : 0;
    for (size_t x = 0; x < map->columns; x++) {
        const uint32_t red = value_at(row, x * channels, is_16_bit);
        const uint32_t green = value_at(row, x * channels + step, is_16_bit);
        const uint32_t blue = value_at(row, x * channels + 2 * step, is_16_bit);
        map->has_colour |= red != green || green != blue;
        samples[x] = (float)((red + green + blue) / (3.0 * (is_16_bit ? UINT16_MAX : UINT8_MAX)));
    }
}

/* Expands a row of palette indices to RGB in place, from right to left. libpng's own expansion would silently
 * turn an index past the palette's end into black. */
static bool look_up_colours(const struct png_reader *reader, png_bytep row, size_t y, struct error *error) {
    for (size_t x = reader->map->columns; x-- > 0;) {
        if (row[x] >= reader->palette_count)
            return error_set(
                error, "the file is damaged: pixel %zu of row %zu has colour %d, and the palette has only %d",
                x, y, row[x], reader->palette_count);
        const png_color colour = reader->palette[row[x]];
        row[3 * x] = colour.red, row[3 * x + 1] = colour.green, row[3 * x + 2] = colour.blue;
    }
    return true;
}

/* Asks libpng for one or three channels of 8 or 16 bits. */
static void choose_transforms(struct png_reader *reader) {
    if (png_get_color_type(reader->png, reader->info) == PNG_COLOR_TYPE_PALETTE) {
        png_get_PLTE(reader->png, reader->info, &reader->palette, &reader->palette_count);
        png_set_packing(reader->png);
    } else {
        png_set_expand(reader->png);
        png_set_strip_alpha(reader->png);
    }
}

static bool read_pixels(struct png_reader *reader, struct error *error) {
    struct heightmap *map = reader->map;
    choose_transforms(reader);
    const int passes = png_set_interlace_handling(reader->png);
    png_read_update_info(reader->png, reader->info);

    /* Only an interlaced image needs all of its rows at once. */
    const size_t channels = reader->palette ? 3 : png_get_channels(reader->png, reader->info);
    const size_t row_bytes = png_get_rowbytes(reader->png, reader->info) * (reader->palette ? 3 : 1);
    const size_t buffered_rows = passes > 1 ? map->rows : 1;
    reader->pixels = calloc(buffered_rows, row_bytes);
    map->samples = calloc((size_t)map->columns * map->rows, sizeof *map->samples);
    if (!reader->pixels || !map->samples) return error_set(error, "out of memory");
    for (int pass = 1; pass <= passes; pass++) {
        for (size_t y = 0; y < map->rows; y++) {
            png_bytep row = reader->pixels + y % buffered_rows * row_bytes;
            png_read_row(reader->png, row, NULL);
            if (pass < passes) continue;
            if (reader->palette && !look_up_colours(reader, row, y, error)) return false;
            convert_row(row, channels, map, map->samples + (map->rows - 1 - y) * map->columns);
        }
    }
    return true;
}

static bool read_image(struct png_reader *reader, FILE *file, struct error *error) {
    if (setjmp(png_jmpbuf(reader->png))) return false;
    png_init_io(reader->png, file);
    png_set_sig_bytes(reader->png, SIGNATURE_BYTES);
    png_set_keep_unknown_chunks(reader->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(reader->png, reader->info);
    /* By default libpng only warns of a wrong Adler-32 checksum, and of more pixels than the header says. */
    png_set_benign_errors(reader->png, 0);
    reader->map->columns = png_get_image_width(reader->png, reader->info);
    reader->map->rows = png_get_image_height(reader->png, reader->info);
    reader->map->bits = png_get_bit_depth(reader->png, reader->info);
    return check_size(reader->map, file, error) && read_pixels(reader, error);
}

bool heightmap_read_png(FILE *file, struct heightmap *map, struct error *error) {
    png_byte signature[SIGNATURE_BYTES] = {0};
    const size_t size_bytes = fread(signature, 1, sizeof signature, file);
    if (size_bytes == 0) return error_set(error, "the file is empty");
    if (memcmp(signature, LFS_POINTER_START, sizeof signature) == 0)
        return error_set(error, LFS_POINTER_ERROR);
    if (png_sig_cmp(signature, 0, sizeof signature) != 0)
        return error_set(
            error, "the file is not a PNG; export the heightmap as a 16-bit grey PNG, an .r16 or a .raw");
    struct heightmap result = {0};
    struct png_reader reader = {
        .map = &result, .png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, on_error, on_warning)};
    reader.info = png_create_info_struct(reader.png);
    const bool ok = reader.info ? read_image(&reader, file, error) : error_set(error, "out of memory");
    png_destroy_read_struct(&reader.png, &reader.info, NULL);
    free(reader.pixels);
    if (ok)
        *map = result;
    else
        free(result.samples);
    return ok;
}

/* ---- Detecting the layout of a raw file. Any bytes can be read as heights, but terrain is far smoother in
 * its true layout than with the wrong byte order, pixel size or row length. */

/* One interpretation of a file's bytes as pixels. */
struct pixel_view {
    const unsigned char *bytes; /* borrowed */
    size_t columns, rows, pixel_bytes;
    bool is_big_endian;
};

enum {
    MIN_DETECTION_PIXELS = 1024, /* The roughness of a smaller map is not reliable. */
    SAMPLE_COUNT = 16384,        /* random pixels from which a statistic is estimated */
    MIN_EVIDENCE_COUNT = 256,    /* samples that must show relief before a layout can be rejected */
    MIN_SUGGESTED_SIDE = 8,
    MAX_PIXEL_BYTES = 8,
};

/* A layout is rejected if it is this many times as rough as another. The margin for row lengths is lower,
 * because reading two rows as one only doubles the distance between vertical neighbours. */
#define PIXEL_MARGIN 1.5
#define ROW_MARGIN 1.15

/* For a pixel of over 16 bits, returns the most significant 16. */
static uint32_t pixel_at(const struct pixel_view *view, size_t index) {
    const unsigned char *pixel = view->bytes + index * view->pixel_bytes;
    if (view->pixel_bytes == 1) return *pixel;
    return view->is_big_endian ? (uint32_t)pixel[0] << 8 | pixel[1]
                               : (uint32_t)pixel[view->pixel_bytes - 1] << 8 | pixel[view->pixel_bytes - 2];
}

static size_t pixel_count_of(const struct pixel_view *view) { return view->columns * view->rows; }

struct roughness {
    double ratio;        /* 0 for a plane, and about 1.3 for noise */
    size_t curved_count; /* samples whose second difference is more than rounding could cause */
};

/* ratio = sum of sqrt|h[i - step] - 2 h[i] + h[i + step]| / sum of sqrt|h[i] - h[j]|, over random i and j.
 * The square roots keep a few cliffs or spikes from dominating. */
static struct roughness roughness_of(const struct pixel_view *view, size_t step) {
    double curvature_sum = 0, spread_sum = 1;
    size_t curved_count = 0;
    for (uint64_t i = 0; i < SAMPLE_COUNT; i++) {
        const size_t index = step + mix64(2 * i) % (pixel_count_of(view) - 2 * step);
        const double height = pixel_at(view, index);
        const double curvature = pixel_at(view, index - step) - 2 * height + pixel_at(view, index + step);
        curvature_sum += sqrt(fabs(curvature));
        curved_count += fabs(curvature) > 1;
        spread_sum += sqrt(fabs(height - pixel_at(view, mix64(2 * i + 1) % pixel_count_of(view))));
    }
    return (struct roughness){curvature_sum / spread_sum, curved_count};
}

/* A map with few curved samples is nearly a plane, and is never counted as the rougher one. */
static bool is_rougher(struct roughness rough, struct roughness smooth, double margin) {
    return rough.curved_count >= MIN_EVIDENCE_COUNT && rough.ratio > margin * smooth.ratio;
}

/* Reinterprets the same bytes as one long row, in another pixel format. */
static struct pixel_view as_one_row(const struct pixel_view *view, size_t pixel_bytes, bool is_big_endian) {
    return (struct pixel_view){view->bytes, pixel_count_of(view) * view->pixel_bytes / pixel_bytes, 1,
                               pixel_bytes, is_big_endian};
}

/* An 8-bit map is also smooth when it is read as 16-bit pixels, so the test is whether single bytes are just
 * as smooth. A true 16-bit map that was widened from 8 bits passes that test too, but the two bytes of each
 * of its pixels are equal. */
static bool looks_like_8_bit(const struct pixel_view *view) {
    const struct pixel_view bytes = as_one_row(view, 1, false);
    double within_pairs = 0, between_pairs = 0;
    for (uint64_t i = 0; i < SAMPLE_COUNT; i++) {
        const unsigned char *pair = view->bytes + 2 * (mix64(i) % (pixel_count_of(view) - 1));
        within_pairs += pair[0] != pair[1];
        between_pairs += pair[1] != pair[2];
    }
    const struct roughness single = roughness_of(&bytes, 1);
    return within_pairs >= MIN_EVIDENCE_COUNT && 2 * within_pairs > between_pairs && single.ratio < 1 &&
           !is_rougher(single, roughness_of(view, 1), ROW_MARGIN);
}

static struct pixel_view with_smoothest_pixels(const struct pixel_view *view) {
    const size_t size_bytes = pixel_count_of(view) * view->pixel_bytes;
    struct pixel_view best = *view;
    for (size_t pixel_bytes = 2; pixel_bytes <= MAX_PIXEL_BYTES && size_bytes % pixel_bytes == 0;
         pixel_bytes *= 2) {
        for (int is_big_endian = 0; is_big_endian < 2; is_big_endian++) {
            const struct pixel_view other = as_one_row(view, pixel_bytes, is_big_endian);
            if (is_rougher(roughness_of(&best, 1), roughness_of(&other, 1), PIXEL_MARGIN)) best = other;
        }
    }
    return best.pixel_bytes == 2 && view->pixel_bytes == 2 && looks_like_8_bit(&best)
               ? as_one_row(view, 1, false)
               : best;
}

/* A step of one row leads to the vertical neighbour, so it is smoother than a step of three quarters of a
 * row. Smoothness alone would not do, because any short step is smooth. */
static bool may_be_row_length(const struct pixel_view *view, size_t columns) {
    const size_t rows = pixel_count_of(view) / columns;
    return rows * columns == pixel_count_of(view) && rows <= MAX_FIELD_SIDE &&
           is_rougher(roughness_of(view, columns - columns / 4), roughness_of(view, columns), ROW_MARGIN);
}

/* Returns 0 if no row length stands out. */
static size_t smoothest_row_length(const struct pixel_view *view) {
    size_t best = 0;
    for (size_t columns = MIN_SUGGESTED_SIDE;
         columns <= MAX_FIELD_SIDE && columns * MIN_SUGGESTED_SIDE <= pixel_count_of(view); columns++)
        if (may_be_row_length(view, columns) &&
            (!best || roughness_of(view, columns).ratio < roughness_of(view, best).ratio))
            best = columns;
    return best;
}

/* Returns the given view unless another is clearly smoother. A result with over 2 bytes in a pixel means
 * floats or several channels, and its columns and rows are meaningless. */
static struct pixel_view smoothest_view(const struct pixel_view *view) {
    if (pixel_count_of(view) < MIN_DETECTION_PIXELS || view->rows < 3) return *view;
    struct pixel_view best = with_smoothest_pixels(view);
    if (best.pixel_bytes > 2) return best;
    const size_t count = pixel_count_of(&best), columns = smoothest_row_length(&best);
    const bool has_same_count = count == pixel_count_of(view);
    const bool has_other_row_length =
        columns && (!has_same_count ||
                    is_rougher(roughness_of(&best, view->columns), roughness_of(&best, columns), ROW_MARGIN));
    best.columns = has_other_row_length ? columns : has_same_count ? view->columns : count / view->rows;
    best.rows = count / best.columns;
    return best;
}

/* ---- Raw files */

struct raw_file {
    unsigned char *bytes;
    size_t size_bytes;
    bool is_r16;
    struct pixel_view view;
};

static bool read_bytes(FILE *file, struct raw_file *raw, struct error *error) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0) return error_set(error, "%s", strerror(errno));
    if (status.st_size == 0) return error_set(error, "the file is empty");
    if (status.st_size > 2 * (off_t)MAX_LEVEL_SAMPLES)
        return error_set(error, "the file has over %d pixels", MAX_LEVEL_SAMPLES);
    raw->size_bytes = (size_t)status.st_size;
    raw->bytes = malloc(raw->size_bytes);
    return (raw->bytes && fread(raw->bytes, raw->size_bytes, 1, file) == 1) ||
           error_set(error, "%s", strerror(errno));
}

static bool starts_with(const struct raw_file *raw, const char *text) {
    return raw->size_bytes >= strlen(text) && memcmp(raw->bytes, text, strlen(text)) == 0;
}

/* These two kinds of file are easily mistaken for a raw one, and would be read as heights. */
static bool check_has_no_header(const struct raw_file *raw, struct error *error) {
    if (starts_with(raw, LFS_POINTER_START)) return error_set(error, LFS_POINTER_ERROR);
    return !starts_with(raw, "\x89PNG\r\n") ||
           error_set(error, "the file is a PNG; rename it to end in .png");
}

static bool use_stated_size(struct raw_file *raw, const struct scene_vector *pixels, struct error *error) {
    struct pixel_view *view = &raw->view;
    view->columns = (size_t)pixels->at[0];
    view->rows = (size_t)pixels->at[1];
    const size_t count = view->columns * view->rows;
    view->pixel_bytes = raw->size_bytes == count && !raw->is_r16 ? 1 : 2;
    return raw->size_bytes == count * view->pixel_bytes ||
           error_set(error,
                     "the file has %zu bytes, but %zu x %zu pixels of 16 bits need %zu; correct the key "
                     "pixels, or export with 16 bits",
                     raw->size_bytes, view->columns, view->rows, 2 * count);
}

/* No length is both n * n and 2 * m * m, so the length distinguishes 8-bit squares from 16-bit ones. But with
 * an even n, n * n bytes are also a square of 32-bit pixels, which only the roughness check can rule out. */
static bool infer_square_size(struct raw_file *raw, struct error *error) {
    struct pixel_view *view = &raw->view;
    for (view->pixel_bytes = raw->is_r16 ? 2 : 1; view->pixel_bytes <= 2; view->pixel_bytes++) {
        const size_t side = (size_t)sqrt((double)raw->size_bytes / (double)view->pixel_bytes);
        view->columns = view->rows = side;
        if (side < 2 || side * side * view->pixel_bytes != raw->size_bytes) continue;
        return view->pixel_bytes == 2 || side % 2 == 1 || side * side >= MIN_DETECTION_PIXELS ||
               error_set(
                   error,
                   "the file's %zu bytes could be a square of 8-bit or of 32-bit pixels; add pixels: %zu, "
                   "or export it with 16 bits",
                   raw->size_bytes, side);
    }
    return error_set(
        error,
        "the file's %zu bytes are not a square of %s16-bit pixels; unless it is truncated or has 32 bits, "
        "add pixels: [columns, rows]",
        raw->size_bytes, raw->is_r16 ? "" : "8-bit or ");
}

/* Fails if the file is clearly smoother in another layout. The warning then gives the scene keys for it. */
static bool check_is_smoothest(const struct raw_file *raw, struct error *warning) {
    const struct pixel_view *chosen = &raw->view, best = smoothest_view(chosen);
    if (best.pixel_bytes > 2)
        return error_set(
            warning,
            "the file seems to have %zu bits per pixel, as floats or several channels do; export it "
            "as one channel of 16 bits",
            8 * best.pixel_bytes);
    if (best.pixel_bytes == chosen->pixel_bytes && best.columns == chosen->columns &&
        best.is_big_endian == chosen->is_big_endian)
        return true;
    const char *order_hint = best.pixel_bytes == 2
                                 ? (best.is_big_endian ? " and byte_order: big" : " and byte_order: little")
                             : raw->is_r16 ? ", and end its name in .raw"
                                           : "";
    return error_set(
        warning,
        "the file is smoother in another layout, with %zu bits per pixel; give it pixels: [%zu, %zu]%s",
        8 * best.pixel_bytes, best.columns, best.rows, order_hint);
}

/* Roughness is only a heuristic, so a scene that states the whole layout gets just a warning. */
static bool check_roughness(const struct raw_file *raw, const struct raw_layout *stated,
                            struct error *warning, struct error *error) {
    if (check_is_smoothest(raw, warning) ||
        (stated->pixels.count > 0 && stated->byte_order != ORDER_UNSTATED))
        return true;
    const struct pixel_view *chosen = &raw->view;
    return error_set(
        error, "%s. If it really is this rough at %zu bits, give it pixels: [%zu, %zu] and byte_order: %s",
        warning->text, 8 * chosen->pixel_bytes, chosen->columns, chosen->rows,
        chosen->is_big_endian ? "big" : "little");
}

/* A .raw has no conventional row order or byte order: both are options in the exporter. */
static bool check_order_is_stated(const struct raw_file *raw, const struct raw_layout *stated,
                                  struct error *error) {
    const bool needs_order = raw->view.pixel_bytes == 2 && stated->byte_order == ORDER_UNSTATED;
    if (stated->first_row == ROW_UNSTATED)
        return error_set(error,
                         "a .raw does not say which row is first; add first_row: south (Unity) or north "
                         "(Unreal, or Unity's Flip Vertically)%s",
                         needs_order ? ", and byte_order: little (or big, for Unity's Mac)" : "");
    return !needs_order || error_set(error, "a .raw does not say its byte order; add byte_order: little "
                                            "(Unreal, or Unity's Windows) or big (Unity's Mac)");
}

static bool choose_layout(struct raw_file *raw, const struct raw_layout *stated, struct error *error) {
    raw->view = (struct pixel_view){.bytes = raw->bytes, .is_big_endian = stated->byte_order == ORDER_BIG};
    if (!(stated->pixels.count > 0 ? use_stated_size(raw, &stated->pixels, error)
                                   : infer_square_size(raw, error)))
        return false;
    if (raw->view.columns * raw->view.rows > MAX_LEVEL_SAMPLES)
        return error_set(error, "the file has over %d pixels", MAX_LEVEL_SAMPLES);
    return raw->is_r16 || check_order_is_stated(raw, stated, error);
}

static bool convert_raw(const struct pixel_view *view, bool starts_south, struct heightmap *map,
                        struct error *error) {
    float *samples = calloc(view->rows, view->columns * sizeof *samples);
    if (!samples) return error_set(error, "out of memory");
    const double white = view->pixel_bytes == 2 ? UINT16_MAX : UINT8_MAX;
    for (size_t y = 0; y < view->rows; y++) {
        float *row = samples + (starts_south ? y : view->rows - 1 - y) * view->columns;
        for (size_t x = 0; x < view->columns; x++)
            row[x] = (float)(pixel_at(view, y * view->columns + x) / white);
    }
    *map = (struct heightmap){.columns = (uint32_t)view->columns,
                              .rows = (uint32_t)view->rows,
                              .bits = 8 * (uint32_t)view->pixel_bytes,
                              .samples = samples};
    return true;
}

bool heightmap_read_raw(FILE *file, const char *name, const struct raw_layout *stated, struct heightmap *map,
                        struct error *error) {
    struct raw_file raw = {.is_r16 = fnmatch("*.r16", name, FNM_CASEFOLD) == 0};
    struct error warning = {0};
    const bool ok = read_bytes(file, &raw, error) && raw.bytes && check_has_no_header(&raw, error) &&
                    choose_layout(&raw, stated, error) && check_roughness(&raw, stated, &warning, error) &&
                    convert_raw(&raw.view, stated->first_row == ROW_SOUTH, map, error);
    if (ok) map->warning = warning;
    free(raw.bytes);
    return ok;
}
