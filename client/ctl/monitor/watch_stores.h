/* How status, top and metrics describe the condition of stores. */
#pragma once
#include <stdbool.h>

#include "client/ctl/cli/words.h"
#include "shm/protocol/status.h"

/* One of the flags of a store. Its name is also a JSON key and a part of two metrics' names. */
struct store_condition {
    uint32_t flag;
    const char *name;
    const char *meaning; /* a sentence about one store */
    const char *advice;
};

/* The most serious comes first. */
enum { STORE_CONDITION_COUNT = 4 };
extern const struct store_condition store_conditions[STORE_CONDITION_COUNT];

/* How many stores of all users are in that condition. */
uint32_t watch_stores_in(const struct store_sums *sums, const struct store_condition *condition);

/* "2 stores are damaged" */
struct words watch_stores_warning(const struct store_sums *sums, const struct store_condition *condition);

bool watch_store_is_open(const struct store_row *row);

/* "unreadable", else the name of its most serious condition, else "open" or "closed". */
const char *watch_store_state(const struct store_row *row);

/* A figure that is read from the store's file, or "-" if that is unreadable. */
struct words watch_store_figure(const struct store_row *row, uint64_t figure);

/* The age of its oldest unsaved commit in milliseconds, rounded up, or "-" if it has none. */
struct words watch_store_unsaved_ms(const struct store_row *row);

struct store_text {
    char text[4 * sizeof((struct store_row *)0)->error + 64];
};

/* Its whole problem, escaped as by escape_text. */
struct store_text watch_store_problem(const struct store_row *row, bool unicode);

/* The line under its row: all of its conditions, and its problem. Empty if the state says everything. */
struct store_text watch_store_note(const struct store_row *row);
