#include "client/ctl/store/load.h"

#include <inttypes.h>
#include <string.h>

#include "client/ctl/store/meter.h"
#include "client/ctl/store/origins.h"

#define FIRST_LONG_ID UINT64_C(1000000000000000) /* of 16 digits */

struct load {
    const struct load_source *source;
    jostle_region *batch;
    struct origins origins;
    uint64_t long_id_count, rounded_id_count;
};

static void note_id(struct load *load, uint64_t id) {
    if (id < FIRST_LONG_ID) return;
    while (id >= FIRST_LONG_ID && id % 10 == 0) id /= 10;
    load->long_id_count++;
    load->rounded_id_count += id < FIRST_LONG_ID;
}

static enum exit_code outcome_at(const struct load *load, jostle_status status, uint64_t bad_row,
                                 struct error *error) {
    if (status == JOSTLE_OK || bad_row >= load->origins.row_count) return outcome_of(status, error);
    error_set(error, "%s: line %" PRIu64 ": %s", load->source->label, origins_line(&load->origins, bad_row),
              jostle_last_error());
    return CODE_FAILED;
}

static enum exit_code add_row(struct load *load, const struct sheet_row *row, struct error *error) {
    if (!origins_add(&load->origins, row->line)) {
        error_set(error, "out of memory");
        return CODE_FAILED;
    }
    note_id(load, row->agent.id);
    uint32_t at;
    const jostle_status status = jostle_region_spawn(load->batch, &row->agent, &at);
    if (status != JOSTLE_OK) return outcome_at(load, status, load->origins.row_count - 1, error);
    /* A spawn disables a row with no radius, which an entity that keeps its own must not become. */
    load->batch->agents[at].flags = row->agent.flags;
    for (uint32_t i = 0; i < load->batch->column_count; i++) {
        const jostle_column *column = &load->batch->columns[i];
        column->present[at] = row->components[i] != NULL;
        if (row->components[i])
            memcpy((char *)column->values + (size_t)at * column->size_bytes, row->components[i],
                   column->size_bytes);
    }
    return CODE_DONE;
}

static enum exit_code send_batch(const struct load *load, struct meter *meter, struct error *error) {
    meter_show(meter, load->origins.row_count, sheet_bytes_read(load->source->sheet),
               load->source->size_bytes);
    uint64_t bad_row = NO_BAD_ROW;
    const jostle_status status = store_import_send(load->batch, &bad_row);
    return outcome_at(load, status, bad_row, error);
}

static enum exit_code send_rows(struct load *load, struct error *error) {
    struct meter meter = meter_begin("reading");
    enum exit_code code = CODE_DONE;
    enum reading reading = READ_ONE;
    struct sheet_row row;
    struct error fault;
    while (code == CODE_DONE && (reading = sheet_next(load->source->sheet, &row, &fault)) == READ_ONE) {
        code = add_row(load, &row, error);
        if (code == CODE_DONE && load->batch->count == load->batch->max_entities)
            code = send_batch(load, &meter, error);
    }
    meter_end(&meter);
    if (reading != READ_FAILED) return code;
    error_set(error, "%s: %s", load->source->label, fault.text);
    return CODE_FAILED;
}

static enum exit_code commit(const struct load *load, struct import_outcome *outcome, struct error *error) {
    struct meter meter = meter_begin("saving");
    const struct store_progress hook = meter_hook(&meter);
    const jostle_status status = store_import_commit(load->batch, &hook, outcome);
    meter_end(&meter);
    return outcome_at(load, status, outcome->bad_row, error);
}

enum exit_code load_sheet(const struct load_source *source, jostle_store *store, struct load_result *result,
                          struct error *error) {
    const jostle_store_info *info = jostle_store_get_info(store);
    struct header *header = sheet_header(source->sheet);
    header_adopt_names(header, info->components, info->component_count);

    struct load load = {.source = source};
    enum exit_code code =
        outcome_of(store_import_begin(store, header->components, header->component_count,
                                      source->updates ? header_fields(header) : 0, &load.batch),
                   error);
    if (code == CODE_DONE) code = send_rows(&load, error);
    if (code == CODE_DONE) code = commit(&load, &result->outcome, error);
    result->row_count = load.origins.row_count;
    result->has_rounded_ids = load.long_id_count > 0 && load.rounded_id_count == load.long_id_count;
    jostle_region_abandon(load.batch);
    origins_free(&load.origins);
    return code;
}
