/* Writes the test heightmaps with libpng. */
#include "tests/system/scenes/images.h"

static unsigned white_of(struct image_kind kind) { return (1u << kind.bits) - 1; }

static unsigned value_at(struct image_kind kind, unsigned column, unsigned row) {
    return white_of(kind) * (column + IMAGE_COLUMNS * row) / (IMAGE_COLUMNS * IMAGE_ROWS - 1);
}

double image_height(struct image_kind kind, unsigned column, unsigned row) {
    return (double)value_at(kind, column, row) / white_of(kind);
}

/* The palette runs from white to black, so that a reader that used the indices as heights would fail. */
static void set_palette(png_structp png, png_infop info, unsigned white) {
    png_color palette[256];
    for (unsigned i = 0; i <= white; i++) {
        const png_byte grey = (png_byte)(255 * (white - i) / white);
        palette[i] = (png_color){grey, grey, grey};
    }
    png_set_PLTE(png, info, palette, (int)white + 1);
    png_set_tRNS(png, info, (png_byte[]){0}, 1, NULL);
}

static void fill_row(struct image_kind kind, unsigned channels, unsigned row, png_bytep out) {
    for (unsigned i = 0; i < IMAGE_COLUMNS * channels; i++) {
        unsigned value = value_at(kind, i / channels, row);
        if (kind.colour_type == PNG_COLOR_TYPE_PALETTE) value = white_of(kind) - value;
        if (kind.colour_type & PNG_COLOR_MASK_ALPHA && i % channels == channels - 1) value = row;
        if (kind.bits == 16) *out++ = (png_byte)(value >> 8);
        *out++ = (png_byte)value;
    }
}

void image_write(struct image_kind kind, FILE *file) {
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, IMAGE_COLUMNS, IMAGE_ROWS, kind.bits, kind.colour_type, kind.is_interlaced,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_gAMA(png, info, kind.bits == 16 ? 0.45455 : 1.0);
    if (kind.colour_type == PNG_COLOR_TYPE_PALETTE) set_palette(png, info, white_of(kind));
    png_write_info(png, info);
    png_set_packing(png);
    png_byte pixels[IMAGE_ROWS][IMAGE_COLUMNS * 8];
    png_bytep rows[IMAGE_ROWS];
    for (unsigned row = 0; row < IMAGE_ROWS; row++)
        fill_row(kind, png_get_channels(png, info), row, rows[row] = pixels[row]);
    png_write_image(png, rows);
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
}
