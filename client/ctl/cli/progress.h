/* Shows how far a run has come: on a terminal as one line that rewrites itself, elsewhere as a line at
 * each step, which suits a log. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct progress {
    FILE *out;
    char label[96];
    uint32_t frame_count;
    uint32_t logged_steps; /* how many lines a log gets */
    bool rewrites;
    uint32_t shown_step;
};

struct progress progress_begin(FILE *out, const char *label, uint32_t frame_count, uint32_t logged_steps);
void progress_show(struct progress *progress, uint32_t frames_done);

/* Shows these words after the label, for work that is not frames. */
void progress_say(const struct progress *progress, const char *text);

/* Erases the line from a terminal. */
void progress_end(const struct progress *progress);
