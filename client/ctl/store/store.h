/* The commands under `jostlectl store`, in files of their names, and what they share. */
#pragma once
#include "client/ctl/cli/words.h"
#include "client/ctl/commands.h"
#include "client/lib/store/store_admin.h"

extern const struct command store_list_command, store_info_command, store_check_command, store_backup_command,
    store_restore_command, store_accept_loss_command, store_delete_command, store_get_command,
    store_evict_command, store_import_command, store_export_command, store_drop_component_command,
    store_rename_component_command, store_resize_component_command;

#define STORE_NAME_FLAG \
    { "--name", "NAME", "the store", true }

#define FORCE_FLAG \
    { "--force", NULL, "do not ask first", false }

/* Few enough that a batch of the largest entities is small beside a server's memory. */
enum { BATCH_ROWS = 4096 };

/* For the store that the arguments name. */
jostle_store_options options_for_store(const struct arguments *arguments);

typedef enum exit_code store_work(jostle_store *store, const struct arguments *arguments,
                                  struct error *error);

/* Does the work while that store, which must exist, is open. */
enum exit_code with_store(const struct arguments *arguments, store_work *work, struct error *error);

/* The same with a handle for offline work, whether or not the store exists or can be read. */
enum exit_code with_offline_store(const struct arguments *arguments, store_work *work, struct error *error);

/* For what destroys data, as the words say: asks at the terminal, unless the arguments have --force. */
bool confirm(const struct arguments *arguments, struct error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

struct store_words {
    char text[256];
};

/* "store 'land', with 2 entities at commit 7" */
struct store_words words_store(const struct store_row *row);

/* " It disconnects 2 handles, which lose their open regions.", or nothing. */
struct store_words words_disconnection(uint32_t handle_count);

/* On standard error, for a command that shows data which may be incomplete. */
void warn_if_unwritable(const jostle_store_info *info);

/* If standard output is a file, keeps other users from reading it, as they cannot read the store's. */
bool make_output_private(struct error *error);

/* The exit code for a call of the library. If that failed, its words become the problem. */
enum exit_code outcome_of(jostle_status status, struct error *error);

/* The same where the problem has been filled in already. */
enum exit_code code_of(jostle_status status);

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
