/* The commands under `jostlectl store`, each in a file of its name, and what they share. */
#pragma once
#include "client/ctl/commands.h"
#include "client/ctl/words.h"
#include "client/store_admin.h"

extern const struct command store_list_command, store_info_command, store_check_command, store_backup_command,
    store_import_command, store_export_command;

#define STORE_NAME_FLAG \
    { "--name", "NAME", "the store", true }

/* Few enough that a batch of the largest entities is small beside a server's memory. */
enum { BATCH_ROWS = 4096 };

/* For the store that the arguments name. */
jostle_store_options options_for_store(const struct arguments *arguments);

/* Does the work while that store, which must exist, is open. */
enum exit_code with_store(const struct arguments *arguments,
                          enum exit_code (*work)(jostle_store *store, const struct arguments *arguments,
                                                 struct problem *problem),
                          struct problem *problem);

/* The exit code for a call of the library. If that failed, its words become the problem. */
enum exit_code outcome_of(jostle_status status, struct problem *problem);

/* Makes a closed pipe or a limit on file size fail the write, which can be explained, not kill the process.
 */
void survive_failed_writes(void);

struct shown_name {
    char text[JOSTLE_STORE_NAME_BYTES];
};

/* A store's or a component's name, without control characters. */
struct shown_name shown_name(const char *name);

/* "1 entity", "2,048 entities" */
struct words words_entities(uint64_t count);
