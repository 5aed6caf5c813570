/* Reports the progress of a long command. On a terminal it is one line that is rewritten in place. On any
 * other output each report is a new line, which suits a log. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Progress through a known number of frames. */
struct progress {
    FILE *out;
    char label[96];
    uint32_t frame_count;
    uint32_t logged_steps; /* the number of lines to print if the output is not a terminal */
    bool rewrites;         /* the output is a terminal */
    uint32_t shown_step;
};

struct progress progress_begin(FILE *out, const char *label, uint32_t frame_count, uint32_t logged_steps);
void progress_show(struct progress *progress, uint32_t frames_done);

/* Shows the text after the label, for work that is not counted in frames. */
void progress_say(const struct progress *progress, const char *text);

/* Erases the line from a terminal. */
void progress_end(const struct progress *progress);

/* A progress meter on standard error, for work of any kind. It is updated ten times a second on a terminal,
 * and every three seconds in a log. */
struct meter {
    struct progress line;
    uint64_t next_update_ns;
};

struct meter meter_begin(const char *label);

/* Shows the number of rows, unless it is 0, and done / total as a percentage, unless the total is 0. */
void meter_show(struct meter *meter, uint64_t rows, uint64_t done, uint64_t total);

void meter_end(const struct meter *meter);
