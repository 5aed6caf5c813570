/* jostlectl store backup */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/cli/atomic_file.h"
#include "client/ctl/store/backup_file.h"
#include "client/ctl/store/meter.h"
#include "client/ctl/store/store.h"

/* A store that cannot be saved is in most need of a backup, so one that is whole is kept even then. */
static enum exit_code back_up(jostle_store *store, const struct arguments *arguments, struct error *error) {
    const char *path = arguments_text(arguments, "--file");
    const bool to_output = strcmp(path, "-") == 0;
    const unsigned flags = arguments_text(arguments, "--force") ? ATOMIC_FILE_REPLACE : 0;
    struct atomic_file file;
    if ((to_output && !make_output_private(error)) || !atomic_file_open(&file, path, flags, error))
        return CODE_FAILED;
    struct meter meter = meter_begin("copying");
    const struct store_progress hook = meter_hook(&meter);
    struct store_totals totals;
    bool is_whole = false;
    const jostle_status status =
        backup_file_write(store, file.temporary_path, &hook, &totals, &is_whole, error);
    meter_end(&meter);
    if (!is_whole) {
        atomic_file_discard(&file);
        return code_of(status);
    }
    if (!atomic_file_finish(&file, error)) return CODE_FAILED;
    (void)fprintf(to_output ? stderr : stdout, "Backed up store '%s': %s, at commit %s.\n",
                  shown_name(arguments_text(arguments, "--name")).text,
                  words_entities(totals.entity_count).text, words_grouped(totals.commit).text);
    if (status == JOSTLE_OK) return CODE_DONE;
    const struct error cause = *error;
    error_set(error, "the backup has all that the store has, but %.460s", cause.text);
    return CODE_FAILED;
}

static enum exit_code run_backup(const struct arguments *arguments, struct error *error) {
    if (strcmp(arguments_text(arguments, "--file"), "-") == 0 && isatty(STDOUT_FILENO)) {
        error_set(error, "a backup is not text; name a file, or redirect the output");
        return CODE_USAGE;
    }
    survive_failed_writes();
    return with_store(arguments, back_up, error);
}

const struct command store_backup_command = {
    .name = "backup",
    .summary = "Copy a store, as of one commit, to a file",
    .details = "Games go on meanwhile. The file appears only when it is whole and on disk.\n"
               "For standard output it is made in $TMPDIR first.\n",
    .flags = {STORE_NAME_FLAG,
              {"--file", "FILE", "where to write; - is standard output", true},
              {"--force", NULL, "replace the file if it exists", false},
              SOCKET_FLAG},
    .required_operands = 2,
    .run = run_backup,
};
