/* Reads a command line against a table of flags. Problems name the flag and say what it allows. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/base/error.h"

enum { MAX_FLAGS = 12 };

struct flag {
    const char *name;       /* with its dashes; NULL ends a table */
    const char *value_name; /* NULL for a switch */
    const char *help;
    bool is_operand; /* its value may also be given bare */
};

struct arguments {
    const struct flag *flags;
    const char *values[MAX_FLAGS]; /* as in the table; NULL where absent */
};

/* Takes `--flag value` and `--flag=value`; of a repeated flag, the last. Borrows the words, which end with
 * NULL. */
bool arguments_read(const struct flag flags[MAX_FLAGS], char *const *words, struct arguments *arguments,
                    struct error *error);

/* NULL if the flag was not given. */
const char *arguments_text(const struct arguments *arguments, const char *name);

/* Leaves the count alone if the flag was not given. */
bool arguments_count(const struct arguments *arguments, const char *name, uint32_t least, uint32_t most,
                     uint32_t *count, struct error *error);

/* These two read one value of the named flag. */
bool argument_count(const char *name, const char *text, uint32_t least, uint32_t most, uint32_t *count,
                    struct error *error);
bool argument_choice(const char *name, const char *text, const char *const *choices, size_t choice_count,
                     size_t *choice, struct error *error);
