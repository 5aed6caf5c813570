/* The entry point of jostlectl. It finds the command that the arguments name, and runs it with the remaining
 * arguments. */
#include <stdio.h>
#include <string.h>

#include "client/ctl/commands.h"
#include "config/text/keyword.h"

static const struct command *const commands[] = {&status_command,
                                                 &top_command,
                                                 &watch_command,
                                                 &metrics_command,
                                                 &demo_command,
                                                 &run_command,
                                                 &bench_command,
                                                 &record_command,
                                                 &replay_command,
                                                 &diff_command,
                                                 &view_command,
                                                 &store_command,
                                                 NULL};

static void print_commands(FILE *out, const struct command *const *choices) {
    for (; *choices; choices++) (void)fprintf(out, "  %-18s%s\n", (*choices)->name, (*choices)->summary);
}

static void print_group(FILE *out, const struct command *group) {
    (void)fprintf(out, "Usage: jostlectl %s COMMAND [OPTION]...\n%s.\n\nCommands:\n", group->name,
                  group->summary);
    print_commands(out, group->members);
    (void)fputs("\n--help after a command shows its options.\n", out);
}

static void print_overview(FILE *out) {
    (void)fputs("Usage: jostlectl [--socket PATH] COMMAND [OPTION]...\n"
                "Inspects and exercises jostled, the crowd physics daemon.\n\nCommands:\n",
                out);
    print_commands(out, commands);
    (void)fputs("\nOptions:\n"
                "  --socket PATH   " SOCKET_HELP "\n"
                "  --help          show this text or, after a command, that command's options\n"
                "  --version       show the version\n"
                "\nExit status: 0 done, 1 failed, 2 bad command line, 3 no daemon answers.\n",
                out);
}

static const struct command *find_command(const struct command *const *choices, const char *name) {
    for (const struct command *const *command = choices; *command; command++)
        if (strcmp((*command)->name, name) == 0) return *command;
    return NULL;
}

static void unknown_command_error(const struct command *const *choices, const char *word,
                                  struct error *error) {
    struct suggestion suggestion = {.typed = word};
    for (const struct command *const *command = choices; *command; command++)
        suggestion_offer(&suggestion, (*command)->name);
    suggestion_offer(&suggestion, "--help");
    suggestion_offer(&suggestion, "--version");
    suggestion_offer(&suggestion, "--socket");

    const char *kind = *word == '-' ? "option" : "command";
    if (suggestion.best)
        error_set(error, "unknown %s '%s'; did you mean '%s'?", kind, word, suggestion.best);
    else
        error_set(error, "unknown %s '%s'", kind, word);
}

/* Removes and returns the first word that is not part of a --socket option, or returns NULL. The option stays
 * in the list for the command to parse, which is how it works on either side of the command's name. */
static const char *take_first_word(char **words) {
    while (*words && (strcmp(*words, "--socket") == 0 || strncmp(*words, "--socket=", 9) == 0))
        words += !strchr(*words, '=') && words[1] ? 2 : 1;
    const char *first = *words;
    for (; *words; words++) words[0] = words[1];
    return first;
}

static void print_usage(FILE *out, const struct command *group) {
    if (group)
        print_group(out, group);
    else
        print_overview(out);
}

/* Handles --help, --version or a mistake in the place of a command. */
static enum exit_code handle_non_command(const struct command *group, const char *invocation,
                                         const char *word) {
    struct error error = {0};
    if (command_is_help(word))
        print_usage(stdout, group);
    else if (command_is_version(word))
        command_print_version();
    else
        unknown_command_error(group ? group->members : commands, word, &error);
    return command_finish(*error.text ? CODE_USAGE : CODE_DONE, invocation, &error);
}

/* Runs one of the group's commands, or a top-level command if `group` is NULL. */
static enum exit_code dispatch(const struct command *group, const char *invocation, char **words,
                               bool wants_help) {
    char help[] = "--help", *only_help[] = {help, NULL};
    const char *word = take_first_word(words);
    if (!word && wants_help) word = help;
    if (!word) {
        print_usage(stderr, group);
        return CODE_USAGE;
    }
    if (strcmp(word, "help") == 0) return dispatch(group, invocation, words, true);
    const struct command *command = find_command(group ? group->members : commands, word);
    if (!command) return handle_non_command(group, invocation, word);

    char full_name[64];
    (void)snprintf(full_name, sizeof full_name, "%s %s", invocation, command->name);
    if (command->members) return dispatch(command, full_name, words, wants_help);
    return command_execute(command, full_name, wants_help ? only_help : words);
}

int main(int argc, char **argv) {
    return (int)dispatch(NULL, "jostlectl", argc > 0 ? argv + 1 : argv, false);
}
