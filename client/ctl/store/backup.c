/* jostlectl store backup */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/store/draft.h"
#include "client/ctl/store/meter.h"
#include "client/ctl/store/store.h"

static enum exit_code copy(jostle_store *store, int fd, struct store_totals *totals,
                           struct problem *problem) {
    struct meter meter = meter_begin("copying");
    const struct store_progress hook = meter_hook(&meter);
    const jostle_status status = store_backup(store, fd, &hook, totals);
    meter_end(&meter);
    return outcome_of(status, problem);
}

static enum exit_code copy_to_output(jostle_store *store, struct store_totals *totals,
                                     struct problem *problem) {
    if (isatty(STDOUT_FILENO)) {
        refuse(problem, "a backup is not text; name a file, or redirect the output");
        return CODE_USAGE;
    }
    const enum exit_code code = copy(store, STDOUT_FILENO, totals, problem);
    /* A pipe or a socket has nothing to sync. */
    if (code != CODE_DONE || fsync(STDOUT_FILENO) == 0 || errno == EINVAL || errno == EROFS) return code;
    refuse(problem, "cannot write the output: %s", strerror(errno));
    return CODE_FAILED;
}

static enum exit_code copy_to_file(jostle_store *store, const char *path, bool replaces,
                                   struct store_totals *totals, struct problem *problem) {
    struct draft draft;
    if (!draft_begin(&draft, path, replaces, problem)) return CODE_FAILED;
    const enum exit_code code = copy(store, draft.fd, totals, problem);
    if (code == CODE_DONE) return draft_publish(&draft, problem) ? CODE_DONE : CODE_FAILED;
    draft_discard(&draft);
    return code;
}

static enum exit_code back_up(jostle_store *store, const struct arguments *arguments,
                              struct problem *problem) {
    const char *path = arguments_text(arguments, "--file");
    const bool to_output = strcmp(path, "-") == 0, replaces = arguments_text(arguments, "--force");
    struct store_totals totals;
    const enum exit_code code = to_output ? copy_to_output(store, &totals, problem)
                                          : copy_to_file(store, path, replaces, &totals, problem);
    if (code != CODE_DONE) return code;
    (void)fprintf(to_output ? stderr : stdout, "Backed up store '%s': %s, at commit %s.\n",
                  shown_name(arguments_text(arguments, "--name")).text,
                  words_entities(totals.entity_count).text, words_grouped(totals.commit).text);
    return CODE_DONE;
}

static enum exit_code run_backup(const struct arguments *arguments, struct problem *problem) {
    survive_failed_writes();
    return with_store(arguments, back_up, problem);
}

const struct command store_backup_command = {
    .name = "backup",
    .summary = "Copy a store, as of one commit, to a file",
    .details = "Games go on meanwhile. The file appears only when it is whole and on disk.\n",
    .flags = {STORE_NAME_FLAG,
              {"--file", "FILE", "where to write; - is standard output", true},
              {"--force", NULL, "replace the file if it exists", false},
              SOCKET_FLAG},
    .required_operands = 2,
    .run = run_backup,
};
