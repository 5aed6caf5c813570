#include "client/ctl/term/display.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/ctl/cli/escape.h"
#include "client/ctl/term/outlines.h"
#include "client/ctl/term/paint.h"

enum { TEXT_ROWS = 2 };

static bool draw(struct picture *picture, struct screen_size size, const struct moment *moment) {
    if (!picture_create(picture, size.columns, 2 * (size.rows - TEXT_ROWS))) return false;
    picture_draw(picture, &moment->view, moment->agents, moment->results, moment->count);
    outline_obstacles(picture, &moment->view, moment->obstacles, moment->obstacle_count);
    if (moment->level) outline_level(picture, &moment->view, moment->level);
    return true;
}

static bool compose_picture(FILE *out, struct screen_style style, struct screen_size size,
                            const struct moment *moment) {
    if (size.rows <= TEXT_ROWS) return true;
    struct picture picture;
    if (!draw(&picture, size, moment)) return false;
    paint_picture(out, &picture, style, 2);
    picture_free(&picture);
    return true;
}

/* Padded rather than erased first, which would flicker. */
static void compose_line(FILE *out, int row, int columns, const char *attributes, const char *text) {
    const struct text_extent extent = escaped_fit(text, columns);
    (void)fprintf(out, "\033[%d;1H\033[%sm%.*s%*s\033[0m", row, attributes, extent.bytes, text,
                  columns - extent.columns, "");
}

static bool compose(FILE *out, struct screen_style style, const struct moment *moment) {
    const struct screen_size size = screen_measure();
    compose_line(out, 1, size.columns, "1", moment->title);
    compose_line(out, size.rows, size.columns, "0", moment->status);
    return compose_picture(out, style, size, moment);
}

bool display_show(const struct screen *screen, const struct moment *moment) {
    /* Composed in memory and written at once, so that the terminal seldom shows half a picture. */
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out) return false;
    const bool composed = compose(out, screen->style, moment);
    const bool shown =
        fclose(out) == 0 && composed && fwrite(text, 1, length, stdout) == length && fflush(stdout) == 0;
    free(text);
    return shown;
}

bool display_print(FILE *out, struct screen_size size, const struct moment *moment) {
    struct picture picture;
    if (!draw(&picture, size, moment)) return false;
    (void)fprintf(out, "%s\n", moment->title);
    paint_plainly(out, &picture);
    (void)fprintf(out, "%s\n", moment->status);
    picture_free(&picture);
    return true;
}
