#include "client/ctl/run/raw_heightmap.h"

#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/ctl/run/raw_layout_detection.h"
#include "shm/validate/level_ranges.h"

struct raw_file {
    unsigned char *bytes;
    size_t size_bytes;
    bool is_r16;
    struct raw_reading reading;
};

static bool read_bytes(FILE *file, struct raw_file *raw, struct error *error) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0) return error_set(error, "%s", strerror(errno));
    if (status.st_size == 0) return error_set(error, "it is empty");
    if (status.st_size > 2 * (off_t)MAX_LEVEL_SAMPLES)
        return error_set(error, "it has over %d pixels", MAX_LEVEL_SAMPLES);
    raw->size_bytes = (size_t)status.st_size;
    raw->bytes = malloc(raw->size_bytes);
    return (raw->bytes && fread(raw->bytes, raw->size_bytes, 1, file) == 1) ||
           error_set(error, "%s", strerror(errno));
}

static bool starts_with(const struct raw_file *raw, const char *text) {
    return raw->size_bytes >= strlen(text) && memcmp(raw->bytes, text, strlen(text)) == 0;
}

/* Any bytes would pass for heights. */
static bool check_has_no_header(const struct raw_file *raw, struct error *error) {
    if (starts_with(raw, "version https://git-lfs"))
        return error_set(error, "it is only a Git LFS pointer; run git lfs pull");
    return !starts_with(raw, "\x89PNG\r\n") || error_set(error, "it is a PNG; end its name in .png");
}

/* ---- The size */

static bool take_stated_size(struct raw_file *raw, const struct numbers *pixels, struct error *error) {
    struct raw_reading *reading = &raw->reading;
    reading->columns = (size_t)pixels->at[0];
    reading->rows = (size_t)pixels->at[1];
    const size_t count = reading->columns * reading->rows;
    reading->pixel_bytes = raw->size_bytes == count && !raw->is_r16 ? 1 : 2;
    return raw->size_bytes == count * reading->pixel_bytes ||
           error_set(
               error,
               "it has %zu bytes, and %zu x %zu pixels of 16 bits take %zu; correct pixels, or export it "
               "with 16 bits",
               raw->size_bytes, reading->columns, reading->rows, 2 * count);
}

/* No length is both n * n and 2 * m * m. But n * n bytes with an even n are also a square of 32-bit pixels,
 * which only roughness can tell apart. */
static bool take_square_size(struct raw_file *raw, struct error *error) {
    struct raw_reading *reading = &raw->reading;
    for (reading->pixel_bytes = raw->is_r16 ? 2 : 1; reading->pixel_bytes <= 2; reading->pixel_bytes++) {
        const size_t side = (size_t)sqrt((double)raw->size_bytes / (double)reading->pixel_bytes);
        reading->columns = reading->rows = side;
        if (side < 2 || side * side * reading->pixel_bytes != raw->size_bytes) continue;
        return reading->pixel_bytes == 2 || side % 2 == 1 || side * side >= MIN_JUDGED_PIXELS ||
               error_set(error,
                         "its %zu bytes could be a square of 8-bit or of 32-bit pixels; add pixels: %zu, "
                         "or export it with 16 bits",
                         raw->size_bytes, side);
    }
    return error_set(
        error,
        "its %zu bytes are not a square of %s16-bit pixels; unless it is cut short or has 32 bits, "
        "add pixels: [columns, rows]",
        raw->size_bytes, raw->is_r16 ? "" : "8-bit or ");
}

/* ---- Checks of the layout */

/* False if the file is clearly smoother in another layout, which the doubt then gives as scene keys. */
static bool check_is_smoothest(const struct raw_file *raw, struct error *doubt) {
    const struct raw_reading *taken = &raw->reading, best = smoothest_reading(taken);
    if (best.pixel_bytes > 2)
        return error_set(doubt,
                         "it seems to have %zu bits a pixel, as floats or several channels do; export it "
                         "as one channel of 16 bits",
                         8 * best.pixel_bytes);
    if (best.pixel_bytes == taken->pixel_bytes && best.columns == taken->columns &&
        best.is_big_endian == taken->is_big_endian)
        return true;
    const char *rest = best.pixel_bytes == 2
                           ? (best.is_big_endian ? " and byte_order: big" : " and byte_order: little")
                       : raw->is_r16 ? ", and end its name in .raw"
                                     : "";
    return error_set(doubt,
                     "it is smoother in another layout, with %zu bits a pixel; give it pixels: [%zu, %zu]%s",
                     8 * best.pixel_bytes, best.columns, best.rows, rest);
}

/* Roughness is only a sign, so a scene that states the whole layout is followed, and gets a note. */
static bool check_roughness(const struct raw_file *raw, const struct raw_layout *layout, struct error *doubt,
                            struct error *error) {
    if (check_is_smoothest(raw, doubt) || (layout->pixels.count > 0 && layout->byte_order != ORDER_UNSTATED))
        return true;
    const struct raw_reading *taken = &raw->reading;
    return error_set(
        error, "%s. If it really is this rough at %zu bits, give it pixels: [%zu, %zu] and byte_order: %s",
        doubt->text, 8 * taken->pixel_bytes, taken->columns, taken->rows,
        taken->is_big_endian ? "big" : "little");
}

/* A .raw is whatever its exporter's dialog was set to. */
static bool check_is_described(const struct raw_file *raw, const struct raw_layout *layout,
                               struct error *error) {
    const bool needs_order = raw->reading.pixel_bytes == 2 && layout->byte_order == ORDER_UNSTATED;
    if (layout->first_row == ROW_UNSTATED)
        return error_set(error,
                         "a .raw does not say which row is first; add first_row: south (Unity) or north "
                         "(Unreal, or Unity's Flip Vertically)%s",
                         needs_order ? ", and byte_order: little (or big, for Unity's Mac)" : "");
    return !needs_order || error_set(error, "a .raw does not say its byte order; add byte_order: little "
                                            "(Unreal, or Unity's Windows) or big (Unity's Mac)");
}

static bool settle_layout(struct raw_file *raw, const struct raw_layout *layout, struct error *error) {
    raw->reading =
        (struct raw_reading){.bytes = raw->bytes, .is_big_endian = layout->byte_order == ORDER_BIG};
    if (!(layout->pixels.count > 0 ? take_stated_size(raw, &layout->pixels, error)
                                   : take_square_size(raw, error)))
        return false;
    if (raw->reading.columns * raw->reading.rows > MAX_LEVEL_SAMPLES)
        return error_set(error, "it has over %d pixels", MAX_LEVEL_SAMPLES);
    return raw->is_r16 || check_is_described(raw, layout, error);
}

/* ---- Heights */

static bool convert(const struct raw_reading *reading, bool starts_south, struct heightmap *map,
                    struct error *error) {
    float *levels = calloc(reading->rows, reading->columns * sizeof *levels);
    if (!levels) return error_set(error, "out of memory");
    const double white = reading->pixel_bytes == 2 ? UINT16_MAX : UINT8_MAX;
    for (size_t y = 0; y < reading->rows; y++) {
        float *row = levels + (starts_south ? y : reading->rows - 1 - y) * reading->columns;
        for (size_t x = 0; x < reading->columns; x++)
            row[x] = (float)(raw_pixel_at(reading, y * reading->columns + x) / white);
    }
    *map = (struct heightmap){.columns = (uint32_t)reading->columns,
                              .rows = (uint32_t)reading->rows,
                              .bits = 8 * (uint32_t)reading->pixel_bytes,
                              .levels = levels};
    return true;
}

bool raw_heightmap_read(FILE *file, const char *name, const struct raw_layout *layout, struct heightmap *map,
                        struct error *error) {
    struct raw_file raw = {.is_r16 = fnmatch("*.r16", name, FNM_CASEFOLD) == 0};
    struct error doubt = {0};
    const bool ok = read_bytes(file, &raw, error) && raw.bytes && check_has_no_header(&raw, error) &&
                    settle_layout(&raw, layout, error) && check_roughness(&raw, layout, &doubt, error) &&
                    convert(&raw.reading, layout->first_row == ROW_SOUTH, map, error);
    if (ok) map->doubt = doubt;
    free(raw.bytes);
    return ok;
}
