/* jostlectl store list */
#include <stdio.h>

#include "client/ctl/store/store.h"

/* The name comes last, where its width on the screen cannot upset the columns. */
#define ROW_FORMAT "%13s %13s %10s %6s %7s  %s"

/* The gravest, or NULL. */
static const char *condition_of(const struct store_row *entry) {
    if (entry->is_unreadable) return "unreadable";
    if (entry->flags & JOSTLE_STORE_INCOMPLETE) return "incomplete";
    if (entry->flags & JOSTLE_STORE_DAMAGED) return "damaged";
    if (entry->flags & JOSTLE_STORE_UNWRITABLE) return "unwritable";
    return entry->flags & JOSTLE_STORE_RECOVERED ? "recovered" : NULL;
}

static void print_entry(const struct store_row *entry) {
    const char *condition = condition_of(entry);
    const struct words size = words_bytes(entry->file_bytes);
    const struct shown_name name = shown_name(entry->name);
    char owner[12] = "-";
    if (entry->owner != UINT32_MAX) (void)snprintf(owner, sizeof owner, "%u", entry->owner);
    if (entry->is_unreadable)
        printf(ROW_FORMAT, "-", "-", size.text, owner, "-", name.text);
    else
        printf(ROW_FORMAT, words_grouped(entry->entity_count).text, words_grouped(entry->commit).text,
               size.text, owner, words_grouped(entry->handle_count).text, name.text);
    if (condition) printf(" (%s%s%s)", condition, entry->error[0] ? ": " : "", entry->error);
    (void)putchar('\n');
}

static enum exit_code run_list(const struct arguments *arguments, struct error *error) {
    struct store_list list;
    const jostle_status status = store_list_fetch(arguments_text(arguments, "--socket"), &list);
    if (status != JOSTLE_OK) return outcome_of(status, error);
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
    .summary = "List this user's stores, or all of them for root and the daemon's user",
    .flags = {SOCKET_FLAG},
    .run = run_list,
};
