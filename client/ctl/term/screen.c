#include "client/ctl/term/screen.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The alternate screen keeps the user's scrollback. */
#define TAKE_OVER "\033[?1049h\033[?25l" SCREEN_CLIP
#define GIVE_BACK "\033[0m" SCREEN_WRAP "\033[?25h\033[?1049l"

enum { LARGEST_SIDE = 1000 };

static volatile sig_atomic_t suspend_wanted;

static void want_suspend(int number) {
    (void)number;
    suspend_wanted = 1;
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

bool screen_available(int fd) {
    return isatty(fd) && *variable("TERM") && strcmp(variable("TERM"), "dumb") != 0;
}

static enum colour_depth colour_depth(void) {
    if (*variable("NO_COLOR")) return COLOURS_NONE;
    const char *claim = variable("COLORTERM");
    return strcmp(claim, "truecolor") == 0 || strcmp(claim, "24bit") == 0 ? COLOURS_TRUE : COLOURS_256;
}

/* By name, since over ssh or in a container the terminal's locale is often not installed. */
bool screen_has_unicode(void) {
    const char *locale = variable("LC_ALL");
    if (!*locale) locale = variable("LC_CTYPE");
    if (!*locale) locale = variable("LANG");
    return strcasestr(locale, "UTF-8") || strcasestr(locale, "UTF8");
}

/* Keys arrive at once and unechoed, and reading never blocks. Ctrl-C and Ctrl-Z still signal. */
static bool take_keyboard(struct termios *saved) {
    if (tcgetpgrp(STDIN_FILENO) != getpgrp()) return false; /* a background job would be stopped */
    if (tcgetattr(STDIN_FILENO, saved) < 0) return false;
    struct termios modes = *saved;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 0;
    modes.c_cc[VTIME] = 0;
    return tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0;
}

void screen_open(struct screen *screen) {
    const struct sigaction action = {.sa_handler = want_suspend, .sa_flags = SA_RESTART};
    sigaction(SIGTSTP, &action, NULL);
    screen->opening++;
    screen->style = (struct screen_style){.colours = colour_depth(), .unicode = screen_has_unicode()};
    screen->has_keyboard = take_keyboard(&screen->saved_modes);
    (void)fputs(TAKE_OVER, stdout);
    (void)fflush(stdout);
}

void screen_close(const struct screen *screen) {
    (void)fputs(GIVE_BACK, stdout);
    (void)fflush(stdout);
    if (screen->has_keyboard) tcsetattr(STDIN_FILENO, TCSANOW, &screen->saved_modes);
    (void)signal(SIGTSTP, SIG_DFL);
}

static int side_or(unsigned short side, int unknown) {
    if (side == 0) return unknown;
    return side < LARGEST_SIDE ? side : LARGEST_SIDE;
}

struct screen_size screen_measure(void) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct screen_size){.columns = side_or(size.ws_col, 80), .rows = side_or(size.ws_row, 24)};
}

char screen_poll(struct screen *screen) {
    if (suspend_wanted) {
        suspend_wanted = 0;
        screen_close(screen);
        (void)raise(SIGTSTP);
        screen_open(screen);
    }
    char key = 0;
    if (screen->has_keyboard && read(STDIN_FILENO, &key, 1) != 1) key = 0;
    return key;
}
