/* Takes all of a sheet's rows into a store as one commit, or none of them. */
#pragma once
#include "client/ctl/store/sheet.h"
#include "client/ctl/store/store.h"

struct load_source {
    struct sheet *sheet;
    const char *label;   /* what problems call it */
    uint64_t size_bytes; /* 0 if unknown */
    bool updates;
};

struct load_result {
    uint64_t row_count;
    struct import_outcome outcome;
    bool has_rounded_ids; /* all of its long ids look cut to the 15 digits that a spreadsheet keeps */
};

/* Shows progress. The store's handle must have no region open, and has none afterwards. */
enum exit_code load_sheet(const struct load_source *source, jostle_store *store, struct load_result *result,
                          struct error *error);
