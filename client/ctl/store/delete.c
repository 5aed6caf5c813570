/* jostlectl store delete */
#include <stdio.h>

#include "client/ctl/store/store.h"

static enum exit_code delete_store(jostle_store *store, const struct arguments *arguments,
                                   struct error *error) {
    const struct store_row *row = store_offline_row(store);
    if (!row) {
        error_set(error, "there is no store \"%s\"", arguments_text(arguments, "--name"));
        return CODE_FAILED;
    }
    const struct store_words deleted = words_store(row);
    if (!confirm(arguments, error, "This deletes %s.%s", deleted.text,
                 words_disconnection(row->handle_count).text))
        return CODE_FAILED;
    const enum exit_code code = outcome_of(store_delete(store), error);
    if (code == CODE_DONE) printf("Deleted %s.\n", deleted.text);
    return code;
}

static enum exit_code run_delete(const struct arguments *arguments, struct error *error) {
    return with_offline_store(arguments, delete_store, error);
}

const struct command store_delete_command = {
    .name = "delete",
    .summary = "Delete a store and all of its files",
    .flags = {STORE_NAME_FLAG, FORCE_FLAG, SOCKET_FLAG},
    .required_operands = 1,
    .run = run_delete,
};
