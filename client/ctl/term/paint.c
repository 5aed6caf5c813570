#include "client/ctl/term/paint.h"

#include <math.h>

#define UPPER_HALF_BLOCK "\xE2\x96\x80"

enum { WALL_LETTER = '=' };
enum layer { FOREGROUND = 38, BACKGROUND = 48 }; /* as the escape codes number them */

struct colour {
    float red, green, blue; /* from 0 to 255 */
};

/* Remembers the colours in force, since most cells repeat their neighbour's. */
struct pen {
    FILE *out;
    enum colour_depth depth;
    int foreground, background; /* -1: unknown */
};

static const struct colour ground = {18, 18, 18}, wall = {175, 175, 135};

static const struct {
    struct colour calm, pressed;
    char letters[5]; /* from sparse to hard pressed */
} teams[PICTURE_TEAMS] = {
    {{120, 130, 140}, {255, 255, 255}, ".:+#"},
    {{225, 40, 25}, {255, 245, 55}, ".xX#"},
    {{15, 95, 240}, {70, 255, 255}, ".oO@"},
    {{30, 160, 70}, {225, 255, 170}, ".vV%"},
};

static struct colour blend(struct colour from, struct colour to, float share) {
    return (struct colour){from.red + share * (to.red - from.red),
                           from.green + share * (to.green - from.green),
                           from.blue + share * (to.blue - from.blue)};
}

static struct colour team_colour(struct shade shade) {
    return blend(teams[shade.team].calm, teams[shade.team].pressed, shade.heat);
}

/* The root lets a lone agent, which covers little of a pixel, still be seen. */
static struct colour pixel_colour(struct shade shade) {
    if (shade.has_wall) return wall;
    return blend(ground, team_colour(shade), fminf(1.2f * sqrtf(shade.cover), 1.0f));
}

/* The levels of the palette's colour cube are 0, 95, 135, 175, 215 and 255. */
static int cube_level(float value) {
    if (value < 115.0f) return value < 48.0f ? 0 : 1;
    return (int)((value - 35.0f) / 40.0f);
}

static int palette_index(struct colour colour) {
    const int cube = 36 * cube_level(colour.red) + 6 * cube_level(colour.green) + cube_level(colour.blue);
    if (cube > 0) return 16 + cube;

    /* Too dark for the cube: the greys begin at 8, and rise by 10. */
    return 232 + (int)((colour.red + colour.green + colour.blue) / 30.0f);
}

static int colour_code(enum colour_depth depth, struct colour colour) {
    if (depth == COLOURS_256) return palette_index(colour);
    return (int)colour.red << 16 | (int)colour.green << 8 | (int)colour.blue;
}

static void set_colour(struct pen *pen, enum layer layer, struct colour colour) {
    const int code = colour_code(pen->depth, colour);
    int *in_force = layer == FOREGROUND ? &pen->foreground : &pen->background;
    if (pen->depth == COLOURS_NONE || code == *in_force) return;
    *in_force = code;
    if (pen->depth == COLOURS_256)
        (void)fprintf(pen->out, "\033[%d;5;%dm", (int)layer, code);
    else
        (void)fprintf(pen->out, "\033[%d;2;%d;%d;%dm", (int)layer, code >> 16, code >> 8 & 255, code & 255);
}

static void paint_block(struct pen *pen, struct shade upper, struct shade lower) {
    set_colour(pen, BACKGROUND, pixel_colour(lower));
    const bool uniform = colour_code(pen->depth, pixel_colour(upper)) == pen->background;
    if (!uniform) set_colour(pen, FOREGROUND, pixel_colour(upper));
    (void)fputs(uniform ? " " : UPPER_HALF_BLOCK, pen->out);
}

static char letter_of(struct shade shade) {
    const char *letters = teams[shade.team].letters;
    if (shade.cover < 0.03f) return ' ';
    if (shade.cover < 0.2f) return letters[0];
    if (shade.heat < 0.2f) return letters[1];
    return letters[shade.heat < 0.5f ? 2 : 3];
}

static void paint_letter(struct pen *pen, struct shade upper, struct shade lower) {
    const struct shade shade = upper.cover > lower.cover ? upper : lower;
    const bool has_wall = upper.has_wall || lower.has_wall;
    const char letter = has_wall ? (char)WALL_LETTER : letter_of(shade);
    set_colour(pen, BACKGROUND, ground);
    if (letter != ' ') set_colour(pen, FOREGROUND, has_wall ? wall : team_colour(shade));
    (void)fputc(letter, pen->out);
}

void paint_picture(FILE *out, const struct picture *picture, struct screen_style style, int first_row) {
    struct pen pen = {.out = out, .depth = style.colours, .foreground = -1, .background = -1};
    const bool blocks = style.unicode && style.colours != COLOURS_NONE;
    for (int y = 0; y + 1 < picture->height; y += 2) {
        (void)fprintf(out, "\033[%d;1H", first_row + y / 2);
        for (int x = 0; x < picture->width; x++)
            (blocks ? paint_block : paint_letter)(&pen, picture_shade(picture, x, y),
                                                  picture_shade(picture, x, y + 1));
    }
    (void)fputs("\033[0m", out);
}

void paint_plainly(FILE *out, const struct picture *picture) {
    struct pen pen = {.out = out, .depth = COLOURS_NONE};
    for (int y = 0; y + 1 < picture->height; y += 2) {
        for (int x = 0; x < picture->width; x++)
            paint_letter(&pen, picture_shade(picture, x, y), picture_shade(picture, x, y + 1));
        (void)fputc('\n', out);
    }
}
