/* Switches the terminal on standard output to full-screen mode, and restores it afterwards.
 *
 * Ownership: only one screen may be open. Call interrupt_catch before opening it, or a signal would end the
 *            process without restoring the terminal.
 * Threads:   the main thread only. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <termios.h>

#include "shm/base/text.h"

/* These escape sequences turn line wrapping off and on. */
#define SCREEN_CLIP "\033[?7l"
#define SCREEN_WRAP "\033[?7h"

/* How often a full-screen command checks for a key press or a resized window. */
#define SCREEN_POLL_NS UINT64_C(50000000)

enum colour_depth { COLOURS_NONE, COLOURS_256, COLOURS_TRUE };

struct screen_style {
    enum colour_depth colours;
    bool unicode;
};

struct screen_size {
    int columns, rows; /* each at least 1 */
};

/* Zero this before the first screen_open. */
struct screen {
    uint32_t open_count; /* rises after Ctrl-Z, when the screen is reopened blank and must be redrawn */
    struct screen_style style;
    bool has_keyboard;
    struct termios saved_modes;
};

/* Returns whether the descriptor is a terminal that supports cursor movement. */
bool screen_available(int fd);

/* Returns whether the user's locale is installed and encodes text as UTF-8. */
bool screen_has_unicode(void);

/* Escapes untrusted text for display in the user's locale. */
static inline struct escaped escape_for_terminal(const char *text) {
    return escape_text(text, screen_has_unicode());
}

void screen_open(struct screen *screen);
void screen_close(const struct screen *screen);

/* Call this before each redraw, since the window may have been resized. */
struct screen_size screen_measure(void);

/* Call this between redraws. It suspends the process if Ctrl-Z was pressed, and returns the next key, or 0 if
 * there is none. */
char screen_poll(struct screen *screen);
