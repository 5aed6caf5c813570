/* jostlectl store export */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/store/meter.h"
#include "client/ctl/store/sheet_write.h"
#include "client/ctl/store/store.h"

static bool write_batch(const jostle_component *components, const jostle_region *batch, struct error *error) {
    for (uint32_t row = 0; row < batch->count && !ferror(stdout); row++)
        sheet_write_row(stdout, components, batch, row);
    if (!ferror(stdout) && fflush(stdout) == 0) return true;
    return error_set(error, "cannot write the output: %s", strerror(errno));
}

static enum exit_code write_rows(const jostle_component *components, jostle_region *batch, uint64_t total,
                                 struct meter *meter, struct error *error) {
    /* Rows on a terminal show their own progress. */
    const bool is_metered = total > BATCH_ROWS && !isatty(STDOUT_FILENO);
    uint64_t done = 0;
    do {
        const jostle_status status = store_export_next(batch);
        if (status != JOSTLE_OK) return outcome_of(status, error);
        if (!write_batch(components, batch, error)) return CODE_FAILED;
        done += batch->count;
        if (is_metered) meter_show(meter, done, done, total);
    } while (batch->count > 0);
    return CODE_DONE;
}

static enum exit_code write_csv(jostle_store *store, const struct arguments *arguments, struct error *error) {
    const jostle_store_info *info = jostle_store_get_info(store);
    jostle_component components[JOSTLE_MAX_COMPONENTS];
    jostle_region *batch;
    struct store_totals totals;
    (void)arguments;
    const jostle_status status = store_export_begin(store, &batch, &totals);
    if (status != JOSTLE_OK) return outcome_of(status, error);
    warn_if_unwritable(info);
    /* A game may give a component its type meanwhile, and the cells must still fit their titles. */
    memcpy(components, info->components, batch->column_count * sizeof *components);
    sheet_write_header(stdout, components, batch->column_count);

    struct meter meter = meter_begin("exporting");
    const enum exit_code code = write_rows(components, batch, totals.entity_count, &meter, error);
    meter_end(&meter);
    return code;
}

static enum exit_code run_export(const struct arguments *arguments, struct error *error) {
    survive_failed_writes();
    return make_output_private(error) ? with_store(arguments, write_csv, error) : CODE_FAILED;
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
