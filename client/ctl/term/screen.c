/* Terminal control for the full-screen commands: the alternate screen, keyboard input and Ctrl-Z. */
#include "client/ctl/term/screen.h"

#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Full-screen mode hides the cursor and uses the alternate screen, which preserves the user's scrollback. */
#define ENTER_FULL_SCREEN "\033[?1049h\033[?25l" SCREEN_CLIP
#define LEAVE_FULL_SCREEN "\033[0m" SCREEN_WRAP "\033[?25h\033[?1049l"

enum { MAX_SIDE = 1000 };

static volatile sig_atomic_t suspend_requested;

static void request_suspend(int number) {
    (void)number;
    suspend_requested = 1;
}

static const char *getenv_or_empty(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

bool screen_available(int fd) {
    return isatty(fd) && *getenv_or_empty("TERM") && strcmp(getenv_or_empty("TERM"), "dumb") != 0;
}

static enum colour_depth colour_depth(void) {
    if (*getenv_or_empty("NO_COLOR")) return COLOURS_NONE;
    const char *colorterm = getenv_or_empty("COLORTERM");
    return strcmp(colorterm, "truecolor") == 0 || strcmp(colorterm, "24bit") == 0 ? COLOURS_TRUE
                                                                                  : COLOURS_256;
}

/* This inspects a locale object rather than calling setlocale, so the process keeps the "C" locale and reads
 * and prints numbers the same way for every user. */
bool screen_has_unicode(void) {
    static bool is_known, is_utf8;
    if (is_known) return is_utf8;
    is_known = true;
    locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
    if (!locale) return false;
    is_utf8 = strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
    freelocale(locale);
    return is_utf8;
}

/* Turns off line buffering and echo, and makes reads non-blocking. Ctrl-C and Ctrl-Z still send signals. */
static bool configure_keyboard(struct termios *saved) {
    if (tcgetpgrp(STDIN_FILENO) != getpgrp()) return false; /* a background job would get SIGTTOU */
    if (tcgetattr(STDIN_FILENO, saved) < 0) return false;
    struct termios modes = *saved;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 0;
    modes.c_cc[VTIME] = 0;
    return tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0;
}

void screen_open(struct screen *screen) {
    const struct sigaction action = {.sa_handler = request_suspend, .sa_flags = SA_RESTART};
    sigaction(SIGTSTP, &action, NULL);
    screen->open_count++;
    screen->style = (struct screen_style){.colours = colour_depth(), .unicode = screen_has_unicode()};
    screen->has_keyboard = configure_keyboard(&screen->saved_modes);
    (void)fputs(ENTER_FULL_SCREEN, stdout);
    (void)fflush(stdout);
}

void screen_close(const struct screen *screen) {
    (void)fputs(LEAVE_FULL_SCREEN, stdout);
    (void)fflush(stdout);
    if (screen->has_keyboard) tcsetattr(STDIN_FILENO, TCSANOW, &screen->saved_modes);
    (void)signal(SIGTSTP, SIG_DFL);
}

/* A terminal that does not know its size reports 0. */
static int side_or_default(unsigned short side, int fallback) {
    if (side == 0) return fallback;
    return side < MAX_SIDE ? side : MAX_SIDE;
}

struct screen_size screen_measure(void) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct screen_size){.columns = side_or_default(size.ws_col, 80),
                                .rows = side_or_default(size.ws_row, 24)};
}

char screen_poll(struct screen *screen) {
    if (suspend_requested) {
        suspend_requested = 0;
        screen_close(screen);
        (void)raise(SIGTSTP);
        screen_open(screen);
    }
    char key = 0;
    if (screen->has_keyboard && read(STDIN_FILENO, &key, 1) != 1) key = 0;
    return key;
}
