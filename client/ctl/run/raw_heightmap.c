#include "client/ctl/run/raw_heightmap.h"

#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "shm/level_ranges.h"
#include "shm/mix.h"

/* Roughness is estimated from so many samples, and says too little of a map with a shorter side. */
enum { ROUGHNESS_SAMPLES = 16384, MIN_JUDGED_SIDE = 32 };

struct raw_file {
    unsigned char *bytes;
    size_t size_bytes;
    size_t columns, rows, sample_bytes;
    bool is_big_endian;
};

static uint32_t sample_at(const struct raw_file *raw, size_t index) {
    if (raw->sample_bytes == 1) return raw->bytes[index];
    const unsigned char *pair = raw->bytes + 2 * index;
    return (uint32_t)pair[!raw->is_big_endian] << 8 | pair[raw->is_big_endian];
}

static bool read_bytes(FILE *file, struct raw_file *raw, struct problem *problem) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0) return refuse(problem, "%s", strerror(errno));
    if (status.st_size == 0) return refuse(problem, "it is empty");
    if (status.st_size > 2 * (off_t)MAX_LEVEL_SAMPLES)
        return refuse(problem, "it has over %d pixels", MAX_LEVEL_SAMPLES);
    raw->size_bytes = (size_t)status.st_size;
    raw->bytes = malloc(raw->size_bytes);
    return (raw->bytes && fread(raw->bytes, raw->size_bytes, 1, file) == 1) ||
           refuse(problem, "%s", strerror(errno));
}

static bool starts_with(const struct raw_file *raw, const char *text) {
    return raw->size_bytes >= strlen(text) && memcmp(raw->bytes, text, strlen(text)) == 0;
}

/* Any bytes would pass for heights. */
static bool check_has_no_header(const struct raw_file *raw, struct problem *problem) {
    if (starts_with(raw, "version https://git-lfs"))
        return refuse(problem, "it is only a Git LFS pointer; run git lfs pull");
    return !starts_with(raw, "\x89PNG\r\n") || refuse(problem, "it is a PNG; end its name in .png");
}

/* ---- The size */

static bool take_stated_size(struct raw_file *raw, const struct numbers *pixels, bool is_r16,
                             struct problem *problem) {
    raw->columns = (size_t)pixels->at[0];
    raw->rows = (size_t)pixels->at[1];
    const size_t count = raw->columns * raw->rows;
    raw->sample_bytes = raw->size_bytes == count && !is_r16 ? 1 : 2;
    return raw->size_bytes == count * raw->sample_bytes ||
           refuse(problem,
                  "it has %zu bytes, and %zu x %zu pixels of 16 bits take %zu; correct pixels, or export it "
                  "with 16 bits",
                  raw->size_bytes, raw->columns, raw->rows, 2 * count);
}

/* No length is both n * n and 2 * m * m. But n * n bytes with an even n are also a square of 32-bit samples.
 */
static bool take_square_size(struct raw_file *raw, bool is_r16, struct problem *problem) {
    for (raw->sample_bytes = is_r16 ? 2 : 1; raw->sample_bytes <= 2; raw->sample_bytes++) {
        const size_t side = (size_t)sqrt((double)raw->size_bytes / (double)raw->sample_bytes);
        raw->columns = raw->rows = side;
        const bool may_be_floats = raw->sample_bytes == 1 && side % 2 == 0;
        if (side >= 2 && side * side * raw->sample_bytes == raw->size_bytes && !may_be_floats) return true;
    }
    return refuse(problem,
                  "its %zu bytes are not a square of 16-bit pixels; unless it is cut short or has 32 bits, "
                  "add pixels: [columns, rows]",
                  raw->size_bytes);
}

/* ---- Checks of what was assumed */

/* The mean square of the second difference between samples that are `step` apart, over the variance. Terrain
 * that is read rightly has far less of it than terrain with its bytes exchanged or its rows cut elsewhere. */
static double roughness(const struct raw_file *raw, size_t step) {
    const size_t middle_count = raw->columns * raw->rows - 2 * step;
    double bends = 0, sum = 0, squares = 0;
    for (uint64_t i = 0; i < ROUGHNESS_SAMPLES; i++) {
        const size_t at = step + mix64(i) % middle_count;
        const double height = sample_at(raw, at);
        const double bend = sample_at(raw, at - step) - 2 * height + sample_at(raw, at + step);
        bends += bend * bend, sum += height, squares += height * height;
    }
    return bends / (squares - sum * sum / ROUGHNESS_SAMPLES + 1);
}

static bool check_little_endian(const struct raw_file *raw, struct problem *problem) {
    if (raw->columns < MIN_JUDGED_SIDE || raw->rows < MIN_JUDGED_SIDE) return true;
    struct raw_file exchanged = *raw;
    exchanged.is_big_endian = true;
    return 4 * roughness(&exchanged, 1) >= roughness(raw, 1) ||
           refuse(problem, "an .r16 is little-endian, but this one is far smoother as big-endian; add "
                           "byte_order: big, or byte_order: little");
}

/* 256 x 1,024 pixels take as many bytes as 512 x 512. */
static bool check_square(const struct raw_file *raw, struct problem *problem) {
    if (raw->columns < MIN_JUDGED_SIDE) return true;
    const size_t count = raw->columns * raw->rows;
    size_t best_columns = raw->columns;
    double best = roughness(raw, raw->columns) / 2;
    for (size_t columns = raw->columns / 4; columns <= raw->columns * 4; columns++) {
        const double other = count % columns == 0 ? roughness(raw, columns) : best;
        if (other < best) best = other, best_columns = columns;
    }
    return best_columns == raw->columns || refuse(problem,
                                                  "it has the length of a square, but is smoother as a "
                                                  "rectangle; add pixels: [%zu, %zu], or pixels: %zu",
                                                  best_columns, count / best_columns, raw->columns);
}

/* A .raw is whatever its exporter's dialog was set to. */
static bool check_is_described(const struct raw_file *raw, const struct raw_layout *layout,
                               struct problem *problem) {
    const bool needs_order = raw->sample_bytes == 2 && layout->byte_order == ORDER_UNSTATED;
    if (layout->first_row == ROW_UNSTATED)
        return refuse(problem,
                      "a .raw does not say which row is first; add first_row: south (Unity) or north "
                      "(Unreal, or Unity's Flip Vertically)%s",
                      needs_order ? ", and byte_order: little (or big, for Unity's Mac)" : "");
    return !needs_order || refuse(problem, "a .raw does not say its byte order; add byte_order: little "
                                           "(Unreal, or Unity's Windows) or big (Unity's Mac)");
}

static bool settle_layout(struct raw_file *raw, bool is_r16, const struct raw_layout *layout,
                          struct problem *problem) {
    const bool is_sized = layout->pixels.count > 0;
    raw->is_big_endian = layout->byte_order == ORDER_BIG;
    if (!(is_sized ? take_stated_size(raw, &layout->pixels, is_r16, problem)
                   : take_square_size(raw, is_r16, problem)))
        return false;
    if (raw->columns * raw->rows > MAX_LEVEL_SAMPLES)
        return refuse(problem, "it has over %d pixels", MAX_LEVEL_SAMPLES);
    if (!is_r16 && !check_is_described(raw, layout, problem)) return false;
    if (is_r16 && layout->byte_order == ORDER_UNSTATED && !check_little_endian(raw, problem)) return false;
    return is_sized || check_square(raw, problem);
}

/* ---- Heights */

static bool convert(const struct raw_file *raw, bool starts_south, struct heightmap *map,
                    struct problem *problem) {
    float *levels = calloc(raw->rows, raw->columns * sizeof *levels);
    if (!levels) return refuse(problem, "out of memory");
    const double white = raw->sample_bytes == 2 ? UINT16_MAX : UINT8_MAX;
    for (size_t y = 0; y < raw->rows; y++) {
        float *row = levels + (starts_south ? y : raw->rows - 1 - y) * raw->columns;
        for (size_t x = 0; x < raw->columns; x++)
            row[x] = (float)(sample_at(raw, y * raw->columns + x) / white);
    }
    *map = (struct heightmap){.columns = (uint32_t)raw->columns,
                              .rows = (uint32_t)raw->rows,
                              .bits = 8 * (uint32_t)raw->sample_bytes,
                              .levels = levels};
    return true;
}

bool raw_heightmap_read(FILE *file, const char *name, const struct raw_layout *layout, struct heightmap *map,
                        struct problem *problem) {
    const bool is_r16 = fnmatch("*.r16", name, FNM_CASEFOLD) == 0;
    struct raw_file raw = {0};
    const bool ok = read_bytes(file, &raw, problem) && raw.bytes && check_has_no_header(&raw, problem) &&
                    settle_layout(&raw, is_r16, layout, problem) &&
                    convert(&raw, layout->first_row == ROW_SOUTH, map, problem);
    free(raw.bytes);
    return ok;
}
