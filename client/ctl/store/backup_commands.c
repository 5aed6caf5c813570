/* The store commands for backup and recovery: backup, restore and accept-loss. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/cli/atomic_file.h"
#include "client/ctl/store/backup_file.h"
#include "client/ctl/store/store_commands.h"

/* ---- store backup */

/* A store that the daemon cannot save needs a backup most of all, so a complete backup is kept even if the
 * daemon reports that failure. */
static enum exit_code back_up(jostle_store *store, const struct arguments *arguments, struct error *error) {
    const char *path = arguments_text(arguments, "--file");
    const bool to_output = strcmp(path, "-") == 0;
    const unsigned flags = arguments_text(arguments, "--force") ? ATOMIC_FILE_REPLACE : 0;
    struct atomic_file file;
    if ((to_output && !make_output_private(error)) || !atomic_file_open(&file, path, flags, error))
        return CODE_FAILED;
    struct meter meter = meter_begin("copying");
    const struct store_progress progress = meter_callback(&meter);
    struct store_totals totals;
    bool is_complete = false;
    const jostle_status status =
        backup_file_write(store, file.temporary_path, &progress, &totals, &is_complete, error);
    meter_end(&meter);
    if (!is_complete) {
        atomic_file_discard(&file);
        return exit_code_of(status);
    }
    if (!atomic_file_close(&file, error)) return CODE_FAILED;
    (void)fprintf(to_output ? stderr : stdout, "Backed up store '%s': %s, at commit %s.\n",
                  printable_name(arguments_text(arguments, "--name")).text,
                  format_entities(totals.entity_count).text, format_number(totals.commit).text);
    if (status == JOSTLE_OK) return CODE_DONE;
    const struct error cause = *error;
    error_set(error, "the backup is complete, but %.460s", cause.text);
    return CODE_FAILED;
}

static enum exit_code run_backup(const struct arguments *arguments, struct error *error) {
    if (strcmp(arguments_text(arguments, "--file"), "-") == 0 && isatty(STDOUT_FILENO)) {
        error_set(error, "a backup is not text; name a file, or redirect the output");
        return CODE_USAGE;
    }
    ignore_write_signals();
    return with_store(arguments, back_up, error);
}

const struct command store_backup_command = {
    .name = "backup",
    .summary = "Copy a store, as of one commit, to a file",
    .details = "Games keep running. The file appears only when it is complete and on disk.\n"
               "For standard output it is written to $TMPDIR first.\n",
    .flags = {STORE_NAME_FLAG,
              {"--file", "FILE", "where to write; - is standard output", true},
              {"--force", NULL, "replace the file if it exists", false},
              SOCKET_FLAG},
    .required_flag_count = 2,
    .run = run_backup,
};

/* ---- store restore */

static enum exit_code send_file(jostle_store *store, const char *path, struct store_totals *totals,
                                struct error *error) {
    struct meter meter = meter_begin("checking");
    const struct store_progress progress = meter_callback(&meter);
    const jostle_status status = backup_file_send(store, path, &progress, totals, error);
    meter_end(&meter);
    return exit_code_of(status);
}

static enum exit_code send_input(jostle_store *store, struct store_totals *totals, struct error *error) {
    struct atomic_file file;
    if (!atomic_file_open_temporary(&file, error)) return CODE_FAILED;
    const bool is_copied = copy_stream(STDIN_FILENO, file.fd) ||
                           error_set(error, "cannot copy the input to a temporary file: %s", strerror(errno));
    const enum exit_code code =
        is_copied ? send_file(store, file.temporary_path, totals, error) : CODE_FAILED;
    atomic_file_discard(&file);
    return code;
}

static enum exit_code restore(jostle_store *store, const struct arguments *arguments, struct error *error) {
    const char *path = arguments_text(arguments, "--file");
    struct store_totals totals;
    enum exit_code code =
        strcmp(path, "-") == 0 ? send_input(store, &totals, error) : send_file(store, path, &totals, error);
    if (code != CODE_DONE) return code;
    const struct store_status *row = store_offline_status(store);
    const struct store_text replaced = row ? summarise_store(row) : (struct store_text){""};
    if (row && !confirm(arguments, error, "This replaces %s with a backup of %s at commit %s.%s",
                        replaced.text, format_entities(totals.entity_count).text,
                        format_number(totals.commit).text, describe_disconnection(row->handle_count).text))
        return CODE_FAILED;
    code = check_status(store_restore_commit(store), error);
    if (code != CODE_DONE) return code;
    printf("Restored store '%s': %s, at commit %s.\n",
           printable_name(arguments_text(arguments, "--name")).text,
           format_entities(totals.entity_count).text, format_number(totals.commit).text);
    if (row) printf("It has replaced %s.\n", replaced.text);
    return CODE_DONE;
}

static enum exit_code run_restore(const struct arguments *arguments, struct error *error) {
    ignore_write_signals();
    return with_offline_store(arguments, restore, error);
}

const struct command store_restore_command = {
    .name = "restore",
    .summary = "Replace a store with a backup, or create one from it",
    .details = "The whole backup is checked first, and a crash leaves either the old store or the new.\n"
               "Games that have the store open lose their regions, and are told which commits are gone.\n",
    .flags = {STORE_NAME_FLAG,
              {"--file", "FILE", "the backup; - is standard input", true},
              FORCE_FLAG,
              SOCKET_FLAG},
    .required_flag_count = 2,
    .run = run_restore,
};

/* ---- store accept-loss */

static enum exit_code accept_loss(jostle_store *store, const struct arguments *arguments,
                                  struct error *error) {
    const jostle_store_info *info = jostle_store_get_info(store);
    const struct store_text name = printable_name(info->options->name);
    if (!(info->flags & JOSTLE_STORE_INCOMPLETE)) {
        printf("Store '%s' has all of its synced commits, so there is no loss to accept.\n", name.text);
        return CODE_DONE;
    }
    if (!confirm(arguments, error,
                 "Store '%s' continues from commit %s, and the rest of its log is deleted: %.*s.", name.text,
                 format_number(info->commit).text, (int)strcspn(info->problem, ","), info->problem))
        return CODE_FAILED;
    struct meter meter = meter_begin("checking");
    const struct store_progress progress = meter_callback(&meter);
    struct store_totals totals;
    const jostle_status status = store_accept_loss(store, &progress, &totals);
    meter_end(&meter);
    if (status != JOSTLE_OK) return check_status(status, error);
    printf("Store '%s' accepts commits again: %s, at commit %s.\n", name.text,
           format_entities(totals.entity_count).text, format_number(totals.commit).text);
    return CODE_DONE;
}

static enum exit_code run_accept_loss(const struct arguments *arguments, struct error *error) {
    return with_store(arguments, accept_loss, error);
}

const struct command store_accept_loss_command = {
    .name = "accept-loss",
    .summary = "Let a store that has lost synced commits continue without them",
    .details = "The remaining data is checked first.\n",
    .flags = {STORE_NAME_FLAG, FORCE_FLAG, SOCKET_FLAG},
    .required_flag_count = 1,
    .run = run_accept_loss,
};
