/* jostlectl: picks a command, and hands it the rest of the line. */
#include <stdio.h>
#include <string.h>

#include "client/ctl/commands.h"
#include "config/spelling.h"

static const struct command *const commands[] = {&status_command, &top_command,   &metrics_command,
                                                 &demo_command,   &bench_command, NULL};

static void print_overview(FILE *out) {
    (void)fputs("Usage: jostlectl [--socket PATH] COMMAND [OPTION]...\n"
                "Inspects and exercises jostled, the crowd physics daemon.\n\nCommands:\n",
                out);
    for (const struct command *const *command = commands; *command; command++)
        (void)fprintf(out, "  %-16s%s\n", (*command)->name, (*command)->summary);
    (void)fputs("\nOptions:\n"
                "  --socket PATH   the daemon's socket (default: $JOSTLE_SOCKET, else as a game)\n"
                "  --help          show this text or, after a command, that command's options\n"
                "  --version       show the version\n"
                "\nExit status: 0 done, 1 failed, 2 bad command line, 3 no daemon answers.\n",
                out);
}

static const struct command *find_command(const char *name) {
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp((*command)->name, name) == 0) return *command;
    return NULL;
}

static void refuse_command(const char *word, struct problem *problem) {
    struct suggestion suggestion = {.typed = word};
    for (const struct command *const *command = commands; *command; command++)
        suggestion_offer(&suggestion, (*command)->name);
    suggestion_offer(&suggestion, "--help");
    suggestion_offer(&suggestion, "--version");
    suggestion_offer(&suggestion, "--socket");

    const char *kind = *word == '-' ? "option" : "command";
    if (suggestion.best)
        refuse(problem, "unknown %s '%s'; did you mean '%s'?", kind, word, suggestion.best);
    else
        refuse(problem, "unknown %s '%s'", kind, word);
}

/* Removes the first word that is not part of --socket, and gives it. NULL if there is none. */
static const char *take_first_word(char **words) {
    while (*words && (strcmp(*words, "--socket") == 0 || strncmp(*words, "--socket=", 9) == 0))
        words += !strchr(*words, '=') && words[1] ? 2 : 1;
    const char *first = *words;
    for (; *words; words++) words[0] = words[1];
    return first;
}

static enum exit_code execute(const struct command *command, char *const *words) {
    char invocation[64];
    (void)snprintf(invocation, sizeof invocation, "jostlectl %s", command->name);
    return command_execute(command, invocation, words);
}

/* For a line that names no command. */
static enum exit_code answer(const char *word) {
    struct problem problem = {{0}};
    if (command_is_help(word))
        print_overview(stdout);
    else if (command_is_version(word))
        command_print_version();
    else
        refuse_command(word, &problem);
    return command_finish(*problem.text ? CODE_USAGE : CODE_DONE, "jostlectl", &problem);
}

int main(int argc, char **argv) {
    char **words = argc > 0 ? argv + 1 : argv;
    char help[] = "--help", *only_help[] = {help, NULL};

    const char *word = take_first_word(words);
    if (!word) {
        print_overview(stderr);
        return CODE_USAGE;
    }
    if (strcmp(word, "help") == 0) {
        const char *topic = take_first_word(words);
        word = topic ? topic : help;
        words = only_help;
    }
    const struct command *command = find_command(word);
    return (int)(command ? execute(command, words) : answer(word));
}
