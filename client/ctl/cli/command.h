/* The commands of jostlectl. A command is a table of options and a function. Parsing, --help, the printing of
 * errors and the exit statuses are the same for all commands, and are implemented here. The man page and the
 * shell completion are generated from the --help text. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "jostle.h"
#include "shm/base/error.h"

enum exit_code { CODE_DONE = 0, CODE_FAILED = 1, CODE_USAGE = 2, CODE_NO_DAEMON = 3 };

enum { MAX_FLAGS = 12 };

/* A long option. */
struct flag {
    const char *name;       /* with its two dashes; NULL ends a table */
    const char *value_name; /* such as FILE; NULL if the option takes no value */
    const char *help;
    bool is_operand; /* the value may also be given as a positional argument */
};

/* A parsed command line. It borrows the program's argument strings. */
struct arguments {
    const struct flag *flags;
    const char *values[MAX_FLAGS]; /* in the order of `flags`; NULL for an option that was not given */
};

struct command {
    const char *name;
    const char *summary; /* one line, without a final full stop */
    const char *details; /* further lines for --help; may be NULL */
    struct flag flags[MAX_FLAGS];
    int required_flag_count; /* how many of the first flags are mandatory */
    /* The subcommands of a group such as "store", ending with NULL. A group has no flags and no function. */
    const struct command *const *members;
    /* Must set the error unless it returns CODE_DONE. */
    enum exit_code (*run)(const struct arguments *arguments, struct error *error);
};

/* Handles --help and --version, or else parses the options, runs the command and prints its error.
 * `invocation` is the command's full name, such as "jostlectl demo". `words` are the arguments after that
 * name, ending with NULL. If an option is repeated, its last value is used. */
enum exit_code command_execute(const struct command *command, const char *invocation, char *const *words);

/* Flushes the output, prints the error if `code` is a failure, and returns the exit status. */
enum exit_code command_finish(enum exit_code code, const char *invocation, const struct error *error);

/* Sets the error to the text of jostle_last_error. Returns false. */
bool error_from_library(struct error *error);

/* Maps a status of libjostle to an exit status. check_status also sets the error after a failure. */
enum exit_code exit_code_of(jostle_status status);
enum exit_code check_status(jostle_status status, struct error *error);

bool command_is_help(const char *word);
bool command_is_version(const char *word);
void command_print_version(void);

/* Returns the value of an option in the command's table, or NULL if the option was not given. */
const char *arguments_text(const struct arguments *arguments, const char *name);

/* Parses an option's value as a whole number. Leaves `count` unchanged if the option was not given. */
bool arguments_count(const struct arguments *arguments, const char *name, uint32_t min, uint32_t max,
                     uint32_t *count, struct error *error);

/* These two parse `text`, and use the option's name only in errors. */
bool argument_count(const char *name, const char *text, uint32_t min, uint32_t max, uint32_t *count,
                    struct error *error);
bool argument_choice(const char *name, const char *text, const char *const *choices, size_t choice_count,
                     size_t *choice, struct error *error);
