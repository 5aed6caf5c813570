/* Parses a command's options with getopt_long, prints its help, runs it and reports its result. */
#include "client/ctl/cli/command.h"

#include <assert.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/cli/process.h"
#include "config/text/keyword.h"
#include "config/text/number.h"
#include "config/yaml/setting.h"
#include "shm/base/text.h"
#include "shm/base/version.h"

enum { NO_FLAG = -1 };

/* With the option string "-:", getopt_long returns these for a positional argument and for a missing value.
 */
enum { GETOPT_OPERAND = 1, GETOPT_NO_VALUE = ':' };

/* ---- Parsing */

static int find_flag(const struct flag *flags, const char *name) {
    for (int i = 0; i < MAX_FLAGS && flags[i].name; i++)
        if (strcmp(flags[i].name, name) == 0) return i;
    return NO_FLAG;
}

static bool unknown_option_error(const struct flag *flags, const char *name, struct error *error) {
    struct suggestion suggestion = {.typed = name};
    for (int i = 0; i < MAX_FLAGS && flags[i].name; i++) suggestion_offer(&suggestion, flags[i].name);
    suggestion_offer(&suggestion, "--help");
    if (!suggestion.best) return error_set(error, "unknown option '%s'", name);
    return error_set(error, "unknown option '%s'; did you mean '%s'?", name, suggestion.best);
}

/* Assigns a positional argument to the first operand that has no value yet. */
static bool store_operand(struct arguments *arguments, const char *word, struct error *error) {
    for (int i = 0; i < MAX_FLAGS && arguments->flags[i].name; i++) {
        if (!arguments->flags[i].is_operand || arguments->values[i]) continue;
        arguments->values[i] = word;
        return true;
    }
    return error_set(error, "unexpected argument '%s'", word);
}

/* Stores the option that getopt_long has just read from `word`. The name is looked up again because
 * getopt_long also accepts abbreviations, and a new option could make one in a script ambiguous. */
static bool store_option(struct arguments *arguments, const char *word, int result, struct error *error) {
    const bool has_equals = strchr(word, '=');
    char name[64];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    const int index = find_flag(arguments->flags, name);
    if (index == NO_FLAG) return unknown_option_error(arguments->flags, name, error);

    const char *value_name = arguments->flags[index].value_name;
    if (!value_name && has_equals) return error_set(error, "%s takes no value", name);
    /* In "--agents --frames 3", getopt_long takes the second option for the value of the first. */
    if (value_name &&
        (result == GETOPT_NO_VALUE || !*optarg || (!has_equals && strncmp(optarg, "--", 2) == 0)))
        return error_set(error, "%s needs a value: %s %s", name, name, value_name);
    arguments->values[index] = value_name ? optarg : word;
    return true;
}

static bool parse_argv(int argc, char **argv, struct arguments *arguments, struct error *error) {
    const struct flag *flags = arguments->flags;
    struct option options[MAX_FLAGS + 1] = {{0}};
    for (int i = 0; i < MAX_FLAGS && flags[i].name; i++)
        options[i] = (struct option){.name = flags[i].name + strlen("--"),
                                     .has_arg = flags[i].value_name ? required_argument : no_argument};
    optind = 0; /* resets getopt_long */
    for (int at = 1, result; (result = getopt_long(argc, argv, "-:", options, NULL)) != -1; at = optind)
        if (!(result == GETOPT_OPERAND ? store_operand(arguments, optarg, error)
                                       : store_option(arguments, argv[at], result, error)))
            return false;
    /* Everything after "--" is positional. */
    for (int at = optind; at < argc; at++)
        if (!store_operand(arguments, argv[at], error)) return false;
    return true;
}

static bool parse_words(char *const *words, struct arguments *arguments, struct error *error) {
    static char program_name[] = ""; /* getopt_long skips argv[0] */
    size_t count = 0;
    while (words[count]) count++;
    char **argv = calloc(count + 2, sizeof *argv);
    if (!argv) return error_set(error, "out of memory");
    argv[0] = program_name;
    memcpy(argv + 1, words, count * sizeof *argv);
    const bool ok = parse_argv((int)count + 1, argv, arguments, error);
    free(argv);
    return ok;
}

const char *arguments_text(const struct arguments *arguments, const char *name) {
    const int index = find_flag(arguments->flags, name);
    assert(index != NO_FLAG);
    return arguments->values[index];
}

bool arguments_count(const struct arguments *arguments, const char *name, uint32_t min, uint32_t max,
                     uint32_t *count, struct error *error) {
    const char *text = arguments_text(arguments, name);
    return !text || argument_count(name, text, min, max, count, error);
}

bool argument_count(const char *name, const char *text, uint32_t min, uint32_t max, uint32_t *count,
                    struct error *error) {
    struct error reason;
    if (parse_count(text, min, max, count, &reason)) return true;
    return error_set(error, "%s: %s (allowed: a whole number from %s to %s)", name, reason.text,
                     format_number(min).text, format_number(max).text);
}

bool argument_choice(const char *name, const char *text, const char *const *choices, size_t choice_count,
                     size_t *choice, struct error *error) {
    struct suggestion suggestion = {.typed = text};
    struct phrase allowed = {{0}};
    for (size_t i = 0; i < choice_count; i++) {
        if (matches_keyword(text, choices[i])) {
            *choice = i;
            return true;
        }
        suggestion_offer(&suggestion, choices[i]);
        APPEND(&allowed, "%s%s", i > 0 ? ", " : "", choices[i]);
    }
    if (!suggestion.best) return error_set(error, "%s: '%s' is not one of %s", name, text, allowed.text);
    return error_set(error, "%s: '%s' is not one of %s; did you mean '%s'?", name, text, allowed.text,
                     suggestion.best);
}

/* ---- Help, and running */

bool command_is_help(const char *word) { return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0; }

bool command_is_version(const char *word) {
    return strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0;
}

void command_print_version(void) { puts("jostlectl " RELEASE_VERSION); }

static void print_flag(const struct flag *flag) {
    char form[48];
    (void)snprintf(form, sizeof form, "%s %s", flag->name, flag->value_name ? flag->value_name : "");
    static const char new_line[] = "\n                  ";
    printf("  %-16s%s", form, strlen(form) < 16 ? "" : new_line);
    for (const char *at = flag->help; *at; at++) {
        if (*at == '\n')
            (void)fputs(new_line, stdout);
        else
            putchar(*at);
    }
    putchar('\n');
}

static void print_help(const struct command *command, const char *invocation) {
    printf("Usage: %s", invocation);
    for (int i = 0; i < MAX_FLAGS; i++)
        if (command->flags[i].is_operand)
            printf(i < command->required_flag_count ? " %s" : " [%s]", command->flags[i].value_name);
    printf(" [OPTION]...\n%s.\n%s\nOptions:\n", command->summary, command->details ? command->details : "");
    for (int i = 0; i < MAX_FLAGS && command->flags[i].name; i++) print_flag(&command->flags[i]);
    print_flag(&(struct flag){.name = "--help", .help = "show this text"});
}

static enum exit_code run(const struct command *command, const char *invocation, char *const *words,
                          struct error *error) {
    /* --help wins over any mistake in the rest of the line. */
    for (char *const *word = words; *word && strcmp(*word, "--") != 0; word++) {
        if (command_is_help(*word))
            print_help(command, invocation);
        else if (command_is_version(*word))
            command_print_version();
        else
            continue;
        return CODE_DONE;
    }
    struct arguments arguments = {.flags = command->flags};
    if (!parse_words(words, &arguments, error)) return CODE_USAGE;
    for (int i = 0; i < command->required_flag_count; i++) {
        if (arguments.values[i] && *arguments.values[i]) continue;
        error_set(error, "%s is missing", command->flags[i].value_name);
        return CODE_USAGE;
    }
    return command->run(&arguments, error);
}

enum exit_code command_execute(const struct command *command, const char *invocation, char *const *words) {
    struct error error = {0};
    return command_finish(run(command, invocation, words, &error), invocation, &error);
}

enum exit_code command_finish(enum exit_code code, const char *invocation, const struct error *error) {
    const char *write_error = fflush(stdout) != 0 ? strerror(errno) : NULL;
    if (!write_error && ferror(stdout)) write_error = "some of it was lost";
    interrupt_deliver();

    struct error shown = *error; /* may quote bytes from a file or from another process */
    make_printable(shown.text, sizeof shown.text);
    if (code != CODE_DONE) (void)fprintf(stderr, "%s: %s\n", invocation, shown.text);
    if (code == CODE_USAGE) (void)fprintf(stderr, "Try '%s --help'.\n", invocation);
    if (code != CODE_DONE || !write_error) return code;
    (void)fprintf(stderr, "%s: cannot write the output: %s\n", invocation, write_error);
    return CODE_FAILED;
}

/* ---- Failures of libjostle */

bool error_from_library(struct error *error) { return error_set(error, "%s", jostle_last_error()); }

enum exit_code exit_code_of(jostle_status status) {
    return status == JOSTLE_OK ? CODE_DONE : status == JOSTLE_E_UNAVAILABLE ? CODE_NO_DAEMON : CODE_FAILED;
}

enum exit_code check_status(jostle_status status, struct error *error) {
    if (status != JOSTLE_OK) error_from_library(error);
    return exit_code_of(status);
}
