/* Reads numbers and switches as people type them, or says why not. The whole text must make sense.
 * Nothing here depends on the locale. Outputs change only on success.
 *
 * A problem holds only the reason, with the fix where there is one: the caller adds the place. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "shm/base/error.h"

/* 100000, 100_000, 1e5, 100k, 1.5M, 64Ki, 2,000,000, 0x100, 6.0, 08 (which is eight). */
bool parse_count(const char *text, uint32_t least, uint32_t most, uint32_t *count, struct error *error);

/* 9.81, .5, 1e-3, 1_000.5, 1/60. */
bool parse_real(const char *text, double least, double most, float *real, struct error *error);

/* yes, y, on, true, enabled and their opposites, in any case. False if the text is none of them. */
bool read_switch_word(const char *text, bool *on);

/* A switch word, 1 or 0. */
bool parse_switch(const char *text, bool *on, struct error *error);

/* Whether the text is that word, in any case and with - or a space for _. */
bool is_word(const char *text, const char *word);

struct real_text {
    char text[32];
};

/* The shortest text that parse_real reads back to the same bits. */
struct real_text format_real(float real);
