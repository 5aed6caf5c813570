/* Takes over the terminal on standard output for a live picture, and gives it back as it was.
 *
 * Ownership: one at a time. Call interrupt_catch first, or a signal leaves the terminal taken. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <termios.h>

/* Whether text that is too long for a line is cut off, or goes on in the next. */
#define SCREEN_CLIP "\033[?7l"
#define SCREEN_WRAP "\033[?7h"

enum colour_depth { COLOURS_NONE, COLOURS_256, COLOURS_TRUE };

struct screen_style {
    enum colour_depth colours;
    bool unicode;
};

struct screen_size {
    int columns, rows; /* at least 1 */
};

/* Starts all zero. */
struct screen {
    uint32_t opening; /* counts them: after Ctrl-Z it is opened again, and is blank */
    struct screen_style style;
    bool has_keyboard;
    struct termios saved_modes;
};

/* Whether this is a terminal that can move its cursor. */
bool screen_available(int fd);

/* Whether the user's locale is one of UTF-8. */
bool screen_has_unicode(void);

void screen_open(struct screen *screen);
void screen_close(const struct screen *screen);

/* Ask before every picture: the window may have been resized. */
struct screen_size screen_measure(void);

/* Call between pictures. Obeys Ctrl-Z, and gives a key that was pressed, or 0. */
char screen_poll(struct screen *screen);
