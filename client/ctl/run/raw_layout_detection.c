#include "client/ctl/run/raw_layout_detection.h"

#include <math.h>

#include "shm/base/mix.h"
#include "shm/validate/level_ranges.h"

enum { SAMPLE_COUNT = 16384, MIN_BEND_COUNT = 256, MIN_SUGGESTED_SIDE = 8, MAX_PIXEL_BYTES = 8 };

/* Another reading is clearly smoother if the roughness is so many times its own. The margin for rows is
 * lower, because reading two rows as one only doubles the distance between neighbours. */
#define PIXEL_MARGIN 1.5
#define ROW_MARGIN 1.15

uint32_t raw_pixel_at(const struct raw_reading *reading, size_t index) {
    const unsigned char *pixel = reading->bytes + index * reading->pixel_bytes;
    if (reading->pixel_bytes == 1) return *pixel;
    return reading->is_big_endian
               ? (uint32_t)pixel[0] << 8 | pixel[1]
               : (uint32_t)pixel[reading->pixel_bytes - 1] << 8 | pixel[reading->pixel_bytes - 2];
}

static size_t count_of(const struct raw_reading *reading) { return reading->columns * reading->rows; }

/* ---- Roughness */

struct roughness {
    double ratio;      /* 0 for a plane, and about 1.3 for noise */
    size_t bend_count; /* of the samples whose second difference is more than rounding gives a plane */
};

/* Compares the second difference of pixels that are `step` apart with the difference of any two pixels.
 * Square roots are summed, so that a few cliffs or spikes do not decide. */
static struct roughness roughness_of(const struct raw_reading *reading, size_t step) {
    double bends = 0, spread = 1;
    size_t bend_count = 0;
    for (uint64_t i = 0; i < SAMPLE_COUNT; i++) {
        const size_t at = step + mix64(2 * i) % (count_of(reading) - 2 * step);
        const double height = raw_pixel_at(reading, at);
        const double bend = raw_pixel_at(reading, at - step) - 2 * height + raw_pixel_at(reading, at + step);
        bends += sqrt(fabs(bend));
        bend_count += fabs(bend) > 1;
        spread += sqrt(fabs(height - raw_pixel_at(reading, mix64(2 * i + 1) % count_of(reading))));
    }
    return (struct roughness){bends / spread, bend_count};
}

/* A reading with few bends is nearly a plane, and loses to no other. */
static bool is_rougher(struct roughness rough, struct roughness smooth, double margin) {
    return rough.bend_count >= MIN_BEND_COUNT && rough.ratio > margin * smooth.ratio;
}

/* ---- Pixels */

/* The same bytes as one long row. */
static struct raw_reading with_pixels(const struct raw_reading *reading, size_t pixel_bytes,
                                      bool is_big_endian) {
    return (struct raw_reading){reading->bytes, count_of(reading) * reading->pixel_bytes / pixel_bytes, 1,
                                pixel_bytes, is_big_endian};
}

/* Pairs of 8-bit pixels are smooth as 16 bits too, so the sign is that single bytes are just as smooth. That
 * also holds of 8-bit heights that were widened to 16, but there the bytes of a pair are alike. */
static bool has_single_bytes(const struct raw_reading *reading) {
    const struct raw_reading bytes = with_pixels(reading, 1, false);
    double within_pairs = 0, between_pairs = 0;
    for (uint64_t i = 0; i < SAMPLE_COUNT; i++) {
        const unsigned char *pair = reading->bytes + 2 * (mix64(i) % (count_of(reading) - 1));
        within_pairs += pair[0] != pair[1];
        between_pairs += pair[1] != pair[2];
    }
    const struct roughness single = roughness_of(&bytes, 1);
    return within_pairs >= MIN_BEND_COUNT && 2 * within_pairs > between_pairs && single.ratio < 1 &&
           !is_rougher(single, roughness_of(reading, 1), ROW_MARGIN);
}

static struct raw_reading with_smoothest_pixels(const struct raw_reading *reading) {
    const size_t size_bytes = count_of(reading) * reading->pixel_bytes;
    struct raw_reading best = *reading;
    for (size_t pixel_bytes = 2; pixel_bytes <= MAX_PIXEL_BYTES && size_bytes % pixel_bytes == 0;
         pixel_bytes *= 2) {
        for (int is_big_endian = 0; is_big_endian < 2; is_big_endian++) {
            const struct raw_reading other = with_pixels(reading, pixel_bytes, is_big_endian);
            if (is_rougher(roughness_of(&best, 1), roughness_of(&other, 1), PIXEL_MARGIN)) best = other;
        }
    }
    return best.pixel_bytes == 2 && reading->pixel_bytes == 2 && has_single_bytes(&best)
               ? with_pixels(reading, 1, false)
               : best;
}

/* ---- Rows */

/* Any short step is smooth, since it stays within a row. A row's length is a step that is smoother than a
 * somewhat shorter one. */
static bool may_be_row_length(const struct raw_reading *reading, size_t columns) {
    const size_t rows = count_of(reading) / columns;
    return rows * columns == count_of(reading) && rows <= MAX_FIELD_SIDE &&
           is_rougher(roughness_of(reading, columns - columns / 4), roughness_of(reading, columns),
                      ROW_MARGIN);
}

/* 0 if no length of a row stands out. */
static size_t smoothest_row_length(const struct raw_reading *reading) {
    size_t best = 0;
    for (size_t columns = MIN_SUGGESTED_SIDE;
         columns <= MAX_FIELD_SIDE && columns * MIN_SUGGESTED_SIDE <= count_of(reading); columns++)
        if (may_be_row_length(reading, columns) &&
            (!best || roughness_of(reading, columns).ratio < roughness_of(reading, best).ratio))
            best = columns;
    return best;
}

struct raw_reading smoothest_reading(const struct raw_reading *reading) {
    if (count_of(reading) < MIN_JUDGED_PIXELS || reading->rows < 3) return *reading;
    struct raw_reading best = with_smoothest_pixels(reading);
    if (best.pixel_bytes > 2) return best;
    const size_t count = count_of(&best), columns = smoothest_row_length(&best);
    const bool has_same_count = count == count_of(reading);
    const bool is_cut_elsewhere =
        columns && (!has_same_count || is_rougher(roughness_of(&best, reading->columns),
                                                  roughness_of(&best, columns), ROW_MARGIN));
    best.columns = is_cut_elsewhere ? columns : has_same_count ? reading->columns : count / reading->rows;
    best.rows = count / best.columns;
    return best;
}
