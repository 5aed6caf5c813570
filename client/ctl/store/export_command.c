/* jostlectl store export: writes a store's entities as CSV that an import reads back to the same bits. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/store/cell_value.h"
#include "client/ctl/store/column_names.h"
#include "client/ctl/store/store_commands.h"

static void write_header(FILE *out, const jostle_component *components, uint32_t component_count) {
    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++)
        (void)fprintf(out, "%s%s", i > 0 ? "," : "", agent_fields[i].name);
    for (uint32_t i = 0; i < component_count; i++)
        (void)fprintf(out, ",%s", column_name_of(&components[i]).text);
    (void)putc('\n', out);
}

static void write_row(FILE *out, const jostle_component *components, const jostle_region *rows,
                      uint32_t row) {
    jostle_agent agent = rows->agents[row];
    const bool has_capsule = agent.radius != 0;
    /* The store sets this flag on every entity without a capsule. If it were exported, an entity that the
     * user then gives a capsule in a spreadsheet would stay disabled. */
    if (!has_capsule) agent.flags &= (uint16_t)~JOSTLE_AGENT_DISABLED;

    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++) {
        if (i > 0) (void)putc(',', out);
        if (has_capsule || agent_fields[i].need != NEED_FOR_CAPSULE)
            cell_write(out, (const char *)&agent + agent_fields[i].offset_bytes, agent_fields[i].type);
    }
    for (uint32_t i = 0; i < rows->column_count; i++) {
        (void)putc(',', out);
        const jostle_column *column = &rows->columns[i];
        if (column->present[row])
            cell_write(out, (const char *)column->values + (size_t)row * column->size_bytes,
                       component_value_type(&components[i]));
    }
    (void)putc('\n', out);
}

static bool write_batch(const jostle_component *components, const jostle_region *batch, struct error *error) {
    for (uint32_t row = 0; row < batch->count && !ferror(stdout); row++)
        write_row(stdout, components, batch, row);
    if (!ferror(stdout) && fflush(stdout) == 0) return true;
    return error_set(error, "cannot write the output: %s", strerror(errno));
}

static enum exit_code write_rows(const jostle_component *components, jostle_region *batch, uint64_t total,
                                 struct meter *meter, struct error *error) {
    /* On a terminal, the rows themselves show the progress. */
    const bool is_metered = total > BATCH_ROWS && !isatty(STDOUT_FILENO);
    uint64_t done = 0;
    do {
        const jostle_status status = store_export_next(batch);
        if (status != JOSTLE_OK) return check_status(status, error);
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
    if (status != JOSTLE_OK) return check_status(status, error);
    warn_of_store_problem(info);
    /* A game may assign a type to a component during the export. The copy keeps the cells consistent with the
     * header row. */
    memcpy(components, info->components, batch->column_count * sizeof *components);
    write_header(stdout, components, batch->column_count);

    struct meter meter = meter_begin("exporting");
    const enum exit_code code = write_rows(components, batch, totals.entity_count, &meter, error);
    meter_end(&meter);
    return code;
}

static enum exit_code run_export(const struct arguments *arguments, struct error *error) {
    ignore_write_signals();
    return make_output_private(error) ? with_store(arguments, write_csv, error) : CODE_FAILED;
}

const struct command store_export_command = {
    .name = "export",
    .summary = "Write a store's entities to standard output, as CSV",
    .details =
        "The export is a snapshot of one commit, and games keep running. An import restores the same bits.\n",
    .flags = {STORE_NAME_FLAG, SOCKET_FLAG},
    .required_flag_count = 1,
    .run = run_export,
};
