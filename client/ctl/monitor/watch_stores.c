#include "client/ctl/monitor/watch_stores.h"

#include <stdio.h>
#include <string.h>

#include "client/ctl/cli/escape.h"
#include "client/ctl/term/screen.h"
#include "jostle/store_records.h"
#include "shm/base/clock.h"

const struct store_condition store_conditions[STORE_CONDITION_COUNT] = {
    {JOSTLE_STORE_DAMAGED, "damaged", "A part of the store's file cannot be read.",
     "Run `jostlectl store check NAME`, and if that fails, `jostlectl store restore NAME FILE`."},
    {JOSTLE_STORE_INCOMPLETE, "incomplete", "The store lacks commits that were synced.",
     "Run `jostlectl store restore NAME FILE`, or `jostlectl store accept-loss NAME`."},
    {JOSTLE_STORE_UNWRITABLE, "unwritable", "The store refuses commits.",
     "The store's row gives the reason. After a full disk, saving resumes once there is room."},
    {JOSTLE_STORE_RECOVERED, "recovered",
     "The store was not closed cleanly, and may have lost commits that were not synced.",
     "A game's next commit clears this."},
};

uint32_t watch_stores_in(const struct store_sums *sums, const struct store_condition *condition) {
    switch (condition->flag) {
    case JOSTLE_STORE_DAMAGED:
        return sums->damaged_count;
    case JOSTLE_STORE_INCOMPLETE:
        return sums->incomplete_count;
    case JOSTLE_STORE_UNWRITABLE:
        return sums->unwritable_count;
    default:
        return sums->recovered_count;
    }
}

struct words watch_stores_warning(const struct store_sums *sums, const struct store_condition *condition) {
    const uint32_t count = watch_stores_in(sums, condition);
    struct words words = words_counted(count, "store");
    const size_t length = strlen(words.text);
    (void)snprintf(words.text + length, sizeof words.text - length, " %s %s", count == 1 ? "is" : "are",
                   condition->name);
    return words;
}

/* A store stays open without handles while it has commits that cannot be saved. */
bool watch_store_is_open(const struct store_row *row) {
    return row->handle_count > 0 || row->unsaved_age_ns > 0;
}

const char *watch_store_state(const struct store_row *row) {
    if (row->is_unreadable) return "unreadable";
    for (int i = 0; i < STORE_CONDITION_COUNT; i++)
        if (row->flags & store_conditions[i].flag) return store_conditions[i].name;
    return watch_store_is_open(row) ? "open" : "closed";
}

struct words watch_store_figure(const struct store_row *row, uint64_t figure) {
    if (row->is_unreadable) return (struct words){"-"};
    return words_grouped(figure);
}

struct words watch_store_unsaved_ms(const struct store_row *row) {
    if (row->unsaved_age_ns == 0) return (struct words){"-"};
    return words_grouped((row->unsaved_age_ns - 1) / NS_PER_MS + 1);
}

/* How much of the text to escape at once. A cut inside a character or beside a space would be safe, but would
 * show those bytes as escapes. */
static size_t piece_bytes(const char *text) {
    const size_t length = strlen(text);
    if (length <= ESCAPE_MAX_BYTES) return length;
    for (size_t cut = ESCAPE_MAX_BYTES; cut > 0; cut--)
        if (text[cut - 1] != ' ' && text[cut] != ' ' && ((unsigned char)text[cut] & 0xc0) != 0x80) return cut;
    return ESCAPE_MAX_BYTES;
}

static void append(struct store_text *whole, const char *part) {
    const size_t length = strlen(whole->text);
    (void)snprintf(whole->text + length, sizeof whole->text - length, "%s", part);
}

struct store_text watch_store_problem(const struct store_row *row, bool unicode) {
    struct store_text error = {""};
    for (const char *rest = row->error; *rest;) {
        char piece[ESCAPE_MAX_BYTES + 1] = "";
        const size_t length = piece_bytes(rest);
        memcpy(piece, rest, length);
        append(&error, escape_text(piece, unicode).text);
        rest += length;
    }
    return error;
}

struct store_text watch_store_note(const struct store_row *row) {
    struct store_text note = {""};
    if (!row->error[0] && __builtin_popcount(row->flags) <= 1) return note;
    for (int i = 0; i < STORE_CONDITION_COUNT; i++) {
        if (!(row->flags & store_conditions[i].flag)) continue;
        if (note.text[0]) append(&note, ", ");
        append(&note, store_conditions[i].name);
    }
    if (note.text[0] && row->error[0]) append(&note, ": ");
    append(&note, watch_store_problem(row, screen_has_unicode()).text);
    return note;
}
