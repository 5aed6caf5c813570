/* jostlectl store list */
#include <stdio.h>

#include "client/ctl/store/store.h"

/* The name comes last, where its width on the screen cannot upset the columns. */
#define ROW_FORMAT "%13s %13s %10s %6s %7s  %s"

static void print_entry(const struct store_entry *entry) {
    const struct words size = words_bytes(entry->file_bytes);
    const struct shown_name name = shown_name(entry->name);
    if (*entry->problem) {
        printf(ROW_FORMAT " (unreadable: %s)\n", "-", "-", size.text, "-", "-", name.text, entry->problem);
        return;
    }
    char owner[12];
    (void)snprintf(owner, sizeof owner, "%u", entry->owner);
    printf(ROW_FORMAT "\n", words_grouped(entry->entity_count).text, words_grouped(entry->commit).text,
           size.text, owner, words_grouped(entry->handle_count).text, name.text);
}

static enum exit_code run_list(const struct arguments *arguments, struct problem *problem) {
    struct store_list list;
    const jostle_status status = store_list_fetch(arguments_text(arguments, "--socket"), &list);
    if (status != JOSTLE_OK) return outcome_of(status, problem);
    if (list.count == 0)
        puts("There are no stores that this user may open.");
    else
        printf(ROW_FORMAT "\n", "ENTITIES", "COMMIT", "FILE", "UID", "HANDLES", "NAME");
    for (uint32_t i = 0; i < list.count; i++) print_entry(&list.entries[i]);
    store_list_free(&list);
    return CODE_DONE;
}

const struct command store_list_command = {
    .name = "list",
    .summary = "List the stores that this user may open",
    .flags = {SOCKET_FLAG},
    .run = run_list,
};
