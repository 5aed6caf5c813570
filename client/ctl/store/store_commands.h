/* Declares the commands under `jostlectl store`, and the helpers that they share. To add a command, define a
 * struct command in the file of its topic, declare it here, and add it to the list in store_commands.c. */
#pragma once
#include "client/ctl/cli/format.h"
#include "client/ctl/commands.h"
#include "client/ctl/term/progress.h"
#include "client/lib/store/store_admin.h"

/* In inspect_commands.c. */
extern const struct command store_list_command, store_info_command, store_get_command, store_check_command;

/* In backup_commands.c. */
extern const struct command store_backup_command, store_restore_command, store_accept_loss_command;

/* In import_command.c and export_command.c. */
extern const struct command store_import_command, store_export_command;

/* In alter_commands.c. */
extern const struct command store_evict_command, store_delete_command, store_drop_component_command,
    store_rename_component_command, store_resize_component_command;

#define STORE_NAME_FLAG \
    { "--name", "NAME", "the store", true }
#define FORCE_FLAG \
    { "--force", NULL, "do not ask for confirmation", false }

/* The number of entities that an import or an export transfers at a time. Even with the largest entities, a
 * batch is small compared with a server's memory. */
enum { BATCH_ROWS = 4096 };

/* Returns the options for opening the store that --name and --socket select. */
jostle_store_options options_for_store(const struct arguments *arguments);

typedef enum exit_code store_work(jostle_store *store, const struct arguments *arguments,
                                  struct error *error);

/* Opens the store that the arguments select, calls `work`, and closes the store. The store must exist. */
enum exit_code with_store(const struct arguments *arguments, store_work *work, struct error *error);

/* Like with_store, but opens an offline handle. Such a handle can replace, alter or delete a store, even one
 * that is missing or unreadable, and cannot access its entities. */
enum exit_code with_offline_store(const struct arguments *arguments, store_work *work, struct error *error);

/* Asks at the terminal before an action that destroys data, unless the arguments have --force. The formatted
 * text describes the consequences. */
bool confirm(const struct arguments *arguments, struct error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Returns a callback through which libjostle updates the meter. */
struct store_progress meter_callback(struct meter *meter);

/* Warns on standard error if the store is damaged, has lost commits or cannot be saved, since the data that a
 * command shows may then be incomplete. */
void warn_of_store_problem(const jostle_store_info *info);

/* If standard output is a regular file, restricts it to its owner, like the files of the store itself. */
bool make_output_private(struct error *error);

/* Ignores SIGPIPE and SIGXFSZ, so that a closed pipe or a file size limit gives an error that can be
 * reported. */
void ignore_write_signals(void);

struct store_text {
    char text[256];
};

/* Returns the name of a store or a component, with its control characters replaced. */
struct store_text printable_name(const char *name);

/* "store 'land' (2 entities at commit 7)" */
struct store_text summarise_store(const struct store_status *row);

/* " It disconnects 2 handles of games, and their open regions are lost.", or "" if there are no handles. */
struct store_text describe_disconnection(uint32_t handle_count);

/* "1 entity", "2,048 entities" */
struct formatted format_entities(uint64_t count);
