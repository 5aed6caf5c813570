#include "client/ctl/cli/command.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "client/ctl/cli/interrupt.h"
#include "shm/base/text.h"
#include "shm/base/version.h"

bool command_is_help(const char *word) { return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0; }

bool command_is_version(const char *word) {
    return strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0;
}

void command_print_version(void) { puts("jostlectl " RELEASE_VERSION); }

static void print_flag(const struct flag *flag) {
    char form[48];
    (void)snprintf(form, sizeof form, "%s %s", flag->name, flag->value_name ? flag->value_name : "");
    const char *gap = strlen(form) < 16 ? "" : "\n                  ";
    printf("  %-16s%s%s\n", form, gap, flag->help);
}

static void print_help(const struct command *command, const char *invocation) {
    printf("Usage: %s", invocation);
    for (int i = 0; i < MAX_FLAGS; i++)
        if (command->flags[i].is_operand)
            printf(i < command->required_operands ? " %s" : " [%s]", command->flags[i].value_name);
    printf(" [OPTION]...\n%s.\n%s\nOptions:\n", command->summary, command->details ? command->details : "");
    for (int i = 0; i < MAX_FLAGS && command->flags[i].name; i++) print_flag(&command->flags[i]);
    print_flag(&(struct flag){.name = "--help", .help = "show this text"});
}

static enum exit_code run(const struct command *command, const char *invocation, char *const *words,
                          struct error *error) {
    for (char *const *word = words; *word; word++) {
        if (command_is_help(*word))
            print_help(command, invocation);
        else if (command_is_version(*word))
            command_print_version();
        else
            continue;
        return CODE_DONE;
    }
    struct arguments arguments;
    if (!arguments_read(command->flags, words, &arguments, error)) return CODE_USAGE;
    for (int i = 0; i < command->required_operands; i++) {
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

    struct error shown = *error; /* it may quote a file or a name */
    make_printable(shown.text, sizeof shown.text);
    if (code != CODE_DONE) (void)fprintf(stderr, "%s: %s\n", invocation, shown.text);
    if (code == CODE_USAGE) (void)fprintf(stderr, "Try '%s --help'.\n", invocation);
    if (code != CODE_DONE || !write_error) return code;
    (void)fprintf(stderr, "%s: cannot write the output: %s\n", invocation, write_error);
    return CODE_FAILED;
}
