/* The list of the commands under `jostlectl store`, and the helpers that they share. */
#include "client/ctl/store/store_commands.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/lib/file_mode.h"
#include "shm/base/text.h"

static const struct command *const members[] = {&store_list_command,
                                                &store_info_command,
                                                &store_get_command,
                                                &store_check_command,
                                                &store_backup_command,
                                                &store_restore_command,
                                                &store_accept_loss_command,
                                                &store_import_command,
                                                &store_export_command,
                                                &store_evict_command,
                                                &store_drop_component_command,
                                                &store_rename_component_command,
                                                &store_resize_component_command,
                                                &store_delete_command,
                                                NULL};

const struct command store_command = {
    .name = "store",
    .summary = "Inspect, back up, restore, import and alter world stores",
    .members = members,
};

jostle_store_options options_for_store(const struct arguments *arguments) {
    return (jostle_store_options){.size = sizeof(jostle_store_options),
                                  .flags = JOSTLE_STORE_ANY_AXES,
                                  .socket = arguments_text(arguments, "--socket"),
                                  .name = arguments_text(arguments, "--name"),
                                  .max_entities = BATCH_ROWS};
}

static enum exit_code with_handle(const struct arguments *arguments, uint32_t hello_flags, store_work *work,
                                  struct error *error) {
    const jostle_store_options options = options_for_store(arguments);
    jostle_store *store;
    const jostle_status status = store_open_as(&options, hello_flags, &store);
    if (status != JOSTLE_OK) return check_status(status, error);
    const enum exit_code code = work(store, arguments, error);
    jostle_store_close(store);
    return code;
}

enum exit_code with_store(const struct arguments *arguments, store_work *work, struct error *error) {
    return with_handle(arguments, JOSTLE_STORE_MUST_EXIST | STORE_HELLO_OPERATOR, work, error);
}

enum exit_code with_offline_store(const struct arguments *arguments, store_work *work, struct error *error) {
    return with_handle(arguments, STORE_HELLO_OFFLINE, work, error);
}

bool confirm(const struct arguments *arguments, struct error *error, const char *format, ...) {
    char consequence[sizeof error->text - 64], answer[16];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(consequence, sizeof consequence, format, values);
    va_end(values);
    make_printable(consequence, sizeof consequence);
    if (arguments_text(arguments, "--force")) return true;
    if (!isatty(STDIN_FILENO))
        return error_set(error, "%s Nothing was changed; give --force to continue.", consequence);
    (void)fprintf(stderr, "%s\nContinue? [y/N] ", consequence);
    return (fgets(answer, sizeof answer, stdin) && rpmatch(answer) == 1) ||
           error_set(error, "nothing was changed");
}

struct store_text summarise_store(const struct store_status *row) {
    struct store_text out;
    if (row->is_unreadable)
        (void)snprintf(out.text, sizeof out.text, "store '%.64s' (%s, unreadable)",
                       printable_name(row->name).text, format_bytes(row->file_bytes).text);
    else
        (void)snprintf(out.text, sizeof out.text, "store '%.64s' (%s at commit %s)",
                       printable_name(row->name).text, format_entities(row->entity_count).text,
                       format_number(row->commit).text);
    return out;
}

struct store_text describe_disconnection(uint32_t handle_count) {
    struct store_text out = {""};
    if (handle_count > 0)
        (void)snprintf(out.text, sizeof out.text,
                       " It disconnects %s of games, and their open regions are lost.",
                       format_count(handle_count, "handle").text);
    return out;
}

static void report_progress(void *meter, uint64_t done, uint64_t total) { meter_show(meter, 0, done, total); }

struct store_progress meter_callback(struct meter *meter) {
    return (struct store_progress){report_progress, meter};
}

void warn_of_store_problem(const jostle_store_info *info) {
    if (info->flags & JOSTLE_STORE_UNWRITABLE) (void)fprintf(stderr, "Warning: %s.\n", info->problem);
}

bool make_output_private(struct error *error) {
    return restrict_file_mode(STDOUT_FILENO, PRIVATE_MODE) ||
           error_set(error, "the output is another user's file, which others can read; run `umask 077` and "
                            "write to a new file");
}

void ignore_write_signals(void) {
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
}

struct store_text printable_name(const char *name) {
    struct store_text out;
    (void)snprintf(out.text, sizeof out.text, "%.*s", JOSTLE_STORE_NAME_BYTES - 1, name);
    make_printable(out.text, sizeof out.text);
    return out;
}

struct formatted format_entities(uint64_t count) {
    struct formatted out;
    (void)snprintf(out.text, sizeof out.text, "%.32s %s", format_number(count).text,
                   count == 1 ? "entity" : "entities");
    return out;
}
