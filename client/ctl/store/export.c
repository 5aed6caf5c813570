/* jostlectl store export */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/store/meter.h"
#include "client/ctl/store/sheet_write.h"
#include "client/ctl/store/store.h"

static bool write_batch(const jostle_region *batch, struct problem *problem) {
    for (uint32_t row = 0; row < batch->count && !ferror(stdout); row++) sheet_write_row(stdout, batch, row);
    if (!ferror(stdout) && fflush(stdout) == 0) return true;
    return refuse(problem, "cannot write the output: %s", strerror(errno));
}

static enum exit_code write_rows(jostle_region *batch, uint64_t total, struct meter *meter,
                                 struct problem *problem) {
    /* Rows on a terminal show their own progress. */
    const bool is_metered = total > BATCH_ROWS && !isatty(STDOUT_FILENO);
    uint64_t done = 0;
    do {
        const jostle_status status = store_export_next(batch);
        if (status != JOSTLE_OK) return outcome_of(status, problem);
        if (!write_batch(batch, problem)) return CODE_FAILED;
        done += batch->count;
        if (is_metered) meter_show(meter, done, done, total);
    } while (batch->count > 0);
    return CODE_DONE;
}

static enum exit_code export(jostle_store *store, const struct arguments *arguments,
                             struct problem *problem) {
    (void)arguments; jostle_region * batch; struct store_totals totals;
    const jostle_status status = store_export_begin(store, &batch, &totals);
    if (status != JOSTLE_OK) return outcome_of(status, problem);
    sheet_write_header(stdout, jostle_store_get_info(store)->components, batch->column_count);

    struct meter meter = meter_begin("exporting");
    const enum exit_code code = write_rows(batch, totals.entity_count, &meter, problem);
    meter_end(&meter);
    return code;
}

static enum exit_code run_export(const struct arguments *arguments, struct problem *problem) {
    survive_failed_writes();
    return with_store(arguments, export, problem);
}

const struct command store_export_command = {
    .name = "export",
    .summary = "Write a store's entities to standard output, as CSV",
    .details =
        "They are those of one commit, and games go on meanwhile. An import gives back the same bits.\n",
    .flags = {STORE_NAME_FLAG, SOCKET_FLAG},
    .required_operands = 1,
    .run = run_export,
};
