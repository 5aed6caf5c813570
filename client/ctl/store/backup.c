/* jostlectl store backup */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/cli/atomic_file.h"
#include "client/ctl/store/backup_file.h"
#include "client/ctl/store/meter.h"
#include "client/ctl/store/store.h"

static bool send_to_output(const struct draft *draft, struct error *error) {
    /* A pipe or a socket has nothing to sync. */
    const bool is_sent = (copy_stream(draft->fd, STDOUT_FILENO) &&
                          (fsync(STDOUT_FILENO) == 0 || errno == EINVAL || errno == EROFS)) ||
                         error_set(error, "cannot write the output: %s", strerror(errno));
    draft_discard(draft);
    return is_sent;
}

/* A store that cannot be saved is in most need of a backup, so one that is whole is kept even then. */
static enum exit_code back_up(jostle_store *store, const struct arguments *arguments, struct error *error) {
    const char *path = arguments_text(arguments, "--file");
    const bool to_output = strcmp(path, "-") == 0;
    struct draft draft;
    if (!(to_output ? make_output_private(error) && draft_begin_temporary(&draft, error)
                    : draft_begin(&draft, path, arguments_text(arguments, "--force"), error)))
        return CODE_FAILED;
    struct meter meter = meter_begin("copying");
    const struct store_progress hook = meter_hook(&meter);
    struct store_totals totals;
    bool is_whole = false;
    const jostle_status status = backup_file_write(store, draft.draft_path, &hook, &totals, &is_whole, error);
    meter_end(&meter);
    if (!is_whole) {
        draft_discard(&draft);
        return code_of(status);
    }
    if (!(to_output ? send_to_output(&draft, error) : draft_publish(&draft, error))) return CODE_FAILED;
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
