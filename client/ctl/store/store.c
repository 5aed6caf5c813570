#include "client/ctl/store/store.h"

#include <signal.h>
#include <stdio.h>

#include "shm/text.h"

jostle_store_options options_for_store(const struct arguments *arguments) {
    return (jostle_store_options){.size = sizeof(jostle_store_options),
                                  .flags = JOSTLE_STORE_ANY_AXES,
                                  .socket = arguments_text(arguments, "--socket"),
                                  .name = arguments_text(arguments, "--name"),
                                  .max_entities = BATCH_ROWS};
}

enum exit_code with_store(const struct arguments *arguments,
                          enum exit_code (*work)(jostle_store *store, const struct arguments *arguments,
                                                 struct problem *problem),
                          struct problem *problem) {
    jostle_store_options options = options_for_store(arguments);
    options.flags |= JOSTLE_STORE_MUST_EXIST;
    jostle_store *store;
    const jostle_status status = jostle_store_open(&options, &store);
    if (status != JOSTLE_OK) return outcome_of(status, problem);
    const enum exit_code code = work(store, arguments, problem);
    jostle_store_close(store);
    return code;
}

enum exit_code outcome_of(jostle_status status, struct problem *problem) {
    if (status == JOSTLE_OK) return CODE_DONE;
    refuse(problem, "%s", jostle_last_error());
    return status == JOSTLE_E_UNAVAILABLE ? CODE_NO_DAEMON : CODE_FAILED;
}

void survive_failed_writes(void) {
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
}

struct shown_name shown_name(const char *name) {
    struct shown_name shown;
    (void)snprintf(shown.text, sizeof shown.text, "%s", name);
    make_printable(shown.text, sizeof shown.text);
    return shown;
}

struct words words_entities(uint64_t count) {
    struct words words;
    (void)snprintf(words.text, sizeof words.text, "%.32s %s", words_grouped(count).text,
                   count == 1 ? "entity" : "entities");
    return words;
}

static const struct command *const members[] = {&store_list_command,
                                                &store_info_command,
                                                &store_check_command,
                                                &store_backup_command,
                                                &store_import_command,
                                                &store_export_command,
                                                NULL};

const struct command store_command = {
    .name = "store",
    .summary = "List, check, back up, import and export world stores",
    .members = members,
};
