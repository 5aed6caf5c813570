/* Shows on standard error how far a store's command has come: at once, then often on a terminal and every
 * few seconds in a log. */
#pragma once
#include "client/ctl/cli/progress.h"
#include "client/lib/store/store_admin.h"

struct meter {
    struct progress line;
    uint64_t next_ns;
};

struct meter meter_begin(const char *label);

/* Says so many rows, unless that is 0, and the share that is done, unless the total is 0. */
void meter_show(struct meter *meter, uint64_t rows, uint64_t done, uint64_t total);

/* For a call of the library to report to. Borrows the meter. */
struct store_progress meter_hook(struct meter *meter);

void meter_end(const struct meter *meter);
