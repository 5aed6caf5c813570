/* A command is a table of flags and a function. Help, errors and exit codes are the same for all. */
#pragma once
#include "client/ctl/cli/arguments.h"

enum exit_code { CODE_DONE = 0, CODE_FAILED = 1, CODE_USAGE = 2, CODE_NO_DAEMON = 3 };

struct command {
    const char *name;
    const char *summary; /* one line */
    const char *details; /* whole lines; may be NULL */
    struct flag flags[MAX_FLAGS];
    int required_operands; /* so many of the first flags must be given */
    /* Of a group such as "store", which has no flags and no function of its own. Ends with NULL. */
    const struct command *const *members;
    /* Fills in the problem unless it returns CODE_DONE. */
    enum exit_code (*run)(const struct arguments *arguments, struct error *error);
};

/* Answers --help and --version, or runs the command and prints its problem. The invocation is what a user
 * types to get here, such as "jostlectl demo". The words follow it, and end with NULL. */
enum exit_code command_execute(const struct command *command, const char *invocation, char *const *words);

/* Prints the problem, if the code tells of one, and gives the code to exit with. */
enum exit_code command_finish(enum exit_code code, const char *invocation, const struct error *error);

bool command_is_help(const char *word);
bool command_is_version(const char *word);
void command_print_version(void);
