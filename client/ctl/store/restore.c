/* jostlectl store restore and accept-loss: the two ways on for a store that has lost something */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/cli/atomic_file.h"
#include "client/ctl/store/backup_file.h"
#include "client/ctl/store/meter.h"
#include "client/ctl/store/store.h"

static enum exit_code send_file(jostle_store *store, const char *path, struct store_totals *totals,
                                struct error *error) {
    struct meter meter = meter_begin("checking");
    const struct store_progress hook = meter_hook(&meter);
    const jostle_status status = backup_file_send(store, path, &hook, totals, error);
    meter_end(&meter);
    return code_of(status);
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
    const struct store_row *row = store_offline_row(store);
    const struct store_words replaced = row ? words_store(row) : (struct store_words){""};
    if (row && !confirm(arguments, error, "This replaces %s with a backup of %s at commit %s.%s",
                        replaced.text, words_entities(totals.entity_count).text,
                        words_grouped(totals.commit).text, words_disconnection(row->handle_count).text))
        return CODE_FAILED;
    code = outcome_of(store_restore_commit(store), error);
    if (code != CODE_DONE) return code;
    printf("Restored store '%s': %s, at commit %s.\n", shown_name(arguments_text(arguments, "--name")).text,
           words_entities(totals.entity_count).text, words_grouped(totals.commit).text);
    if (row) printf("It has replaced %s.\n", replaced.text);
    return CODE_DONE;
}

static enum exit_code run_restore(const struct arguments *arguments, struct error *error) {
    survive_failed_writes();
    return with_offline_store(arguments, restore, error);
}

const struct command store_restore_command = {
    .name = "restore",
    .summary = "Replace a store with a backup, or create one from it",
    .details = "All of the backup is checked first, and a crash leaves the one store or the other.\n"
               "Games that have the store open lose their regions, and are told which commits are gone.\n",
    .flags = {STORE_NAME_FLAG,
              {"--file", "FILE", "the backup; - is standard input", true},
              FORCE_FLAG,
              SOCKET_FLAG},
    .required_operands = 2,
    .run = run_restore,
};

static enum exit_code accept_loss(jostle_store *store, const struct arguments *arguments,
                                  struct error *error) {
    const jostle_store_info *info = jostle_store_get_info(store);
    const struct shown_name name = shown_name(info->options->name);
    if (!(info->flags & JOSTLE_STORE_INCOMPLETE)) {
        printf("Store '%s' lacks no synced commit, so there is no loss to accept.\n", name.text);
        return CODE_DONE;
    }
    if (!confirm(arguments, error,
                 "Store '%s' goes on from commit %s, and what is left of its log is deleted: %.*s.",
                 name.text, words_grouped(info->commit).text, (int)strcspn(info->problem, ","),
                 info->problem))
        return CODE_FAILED;
    struct meter meter = meter_begin("checking");
    const struct store_progress hook = meter_hook(&meter);
    struct store_totals totals;
    const jostle_status status = store_accept_loss(store, &hook, &totals);
    meter_end(&meter);
    if (status != JOSTLE_OK) return outcome_of(status, error);
    printf("Store '%s' takes commits again: %s, at commit %s.\n", name.text,
           words_entities(totals.entity_count).text, words_grouped(totals.commit).text);
    return CODE_DONE;
}

static enum exit_code run_accept_loss(const struct arguments *arguments, struct error *error) {
    return with_store(arguments, accept_loss, error);
}

const struct command store_accept_loss_command = {
    .name = "accept-loss",
    .summary = "Let a store that has lost synced commits go on without them",
    .details = "What it has left is checked first.\n",
    .flags = {STORE_NAME_FLAG, FORCE_FLAG, SOCKET_FLAG},
    .required_operands = 1,
    .run = run_accept_loss,
};
