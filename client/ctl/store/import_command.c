/* jostlectl store import: adds all rows of a CSV file to a store as one commit, or adds none of them. */
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "client/ctl/store/csv_reader.h"
#include "client/ctl/store/store_commands.h"
#include "config/text/number.h"

/* Spreadsheets keep 15 significant digits, so they may have rounded an id that is at least this large. */
#define FIRST_LONG_ID UINT64_C(1000000000000000)

/* For a longer path, errors show only the file's name, to leave space for the reason. */
enum { MAX_LABEL_BYTES = 160 };

struct import {
    jostle_store_options store_options;
    struct csv_options csv_options;
    const char *label;   /* the name of the file in errors */
    uint64_t size_bytes; /* 0 if unknown */
    struct csv_reader *reader;
    jostle_region *batch;
    struct line_map lines;
    struct meter meter;
    uint64_t long_id_count, rounded_id_count;
    enum exit_code code; /* the result of the latest row */
    struct error *error;
};

/* These two leave the value unchanged if the option was not given. */
static bool read_positive(const struct arguments *arguments, const char *name, float *value,
                          struct error *error) {
    const char *text = arguments_text(arguments, name);
    struct error reason;
    return !text || parse_real(text, FLT_MIN, FLT_MAX, value, &reason) ||
           error_set(error, "%s: %s", name, reason.text);
}

static bool read_either(const struct arguments *arguments, const char *name, const char *first,
                        const char *second, size_t *choice, struct error *error) {
    const char *text = arguments_text(arguments, name);
    return !text || argument_choice(name, text, (const char *[]){first, second}, 2, choice, error);
}

static bool read_options(const struct arguments *arguments, struct import *import, struct error *error) {
    static const char marks[] = {'.', ',', '\0'};
    size_t mark = 2, up_axis = JOSTLE_UP_Z;
    import->store_options = options_for_store(arguments);
    if (!read_positive(arguments, "--chunk-size", &import->store_options.chunk_size, error) ||
        !read_positive(arguments, "--units-per-metre", &import->store_options.units_per_metre, error) ||
        !read_either(arguments, "--up-axis", "z", "y", &up_axis, error) ||
        !read_either(arguments, "--decimal", "point", "comma", &mark, error))
        return false;
    import->store_options.up_axis = (uint32_t)up_axis;
    /* JOSTLE_UP_Z is 0, which JOSTLE_STORE_ANY_AXES would treat as "not given" instead of checking it. */
    if (arguments_text(arguments, "--up-axis")) import->store_options.flags = 0;
    import->csv_options =
        (struct csv_options){marks[mark], arguments_text(arguments, "--skip-unknown") != NULL,
                             arguments_text(arguments, "--update") != NULL};
    return true;
}

static void count_rounded_id(struct import *import, uint64_t id) {
    if (id < FIRST_LONG_ID) return;
    while (id >= FIRST_LONG_ID && id % 10 == 0) id /= 10;
    import->long_id_count++;
    import->rounded_id_count += id < FIRST_LONG_ID;
}

/* Like check_status, and adds the line of the row that the store has refused, if there is one. */
static enum exit_code check_row_status(const struct import *import, jostle_status status, uint64_t bad_row) {
    if (status == JOSTLE_OK || bad_row >= import->lines.row_count) return check_status(status, import->error);
    error_set(import->error, "%s: line %" PRIu64 ": %s", import->label,
              line_map_find(&import->lines, bad_row), jostle_last_error());
    return CODE_FAILED;
}

static enum exit_code add_to_batch(struct import *import, const struct csv_entity *entity) {
    if (!line_map_add(&import->lines, entity->line)) {
        error_set(import->error, "out of memory");
        return CODE_FAILED;
    }
    count_rounded_id(import, entity->agent.id);
    uint32_t row;
    const jostle_status status = jostle_region_spawn(import->batch, &entity->agent, &row);
    if (status != JOSTLE_OK) return check_row_status(import, status, import->lines.row_count - 1);
    /* jostle_region_spawn disables an agent without a radius, but in an update the entity may keep the radius
     * that it has in the store. */
    import->batch->agents[row].flags = entity->agent.flags;
    for (uint32_t i = 0; i < import->batch->column_count; i++) {
        const jostle_column *column = &import->batch->columns[i];
        column->present[row] = entity->components[i] != NULL;
        if (entity->components[i])
            memcpy((char *)column->values + (size_t)row * column->size_bytes, entity->components[i],
                   column->size_bytes);
    }
    return CODE_DONE;
}

static bool on_entity(const struct csv_entity *entity, void *context) {
    struct import *import = context;
    import->code = add_to_batch(import, entity);
    if (import->code == CODE_DONE && import->batch->count == import->batch->max_entities) {
        meter_show(&import->meter, import->lines.row_count, csv_reader_bytes_read(import->reader),
                   import->size_bytes);
        uint64_t bad_row = NO_BAD_ROW;
        const jostle_status status = store_import_send(import->batch, &bad_row);
        import->code = check_row_status(import, status, bad_row);
    }
    return import->code == CODE_DONE;
}

static enum exit_code send_rows(struct import *import) {
    struct error reason;
    import->meter = meter_begin("reading");
    const bool ok = csv_reader_read(import->reader, on_entity, import, &reason);
    meter_end(&import->meter);
    if (ok || import->code != CODE_DONE) return import->code;
    error_set(import->error, "%s: %s", import->label, reason.text);
    return CODE_FAILED;
}

static void print_result(const struct import *import, const struct import_outcome *outcome) {
    const uint64_t row_count = import->lines.row_count;
    if (import->long_id_count > 0 && import->rounded_id_count == import->long_id_count)
        (void)fputs(
            "Warning: every id of over 15 digits has only zeros after the 15th, as if a spreadsheet had "
            "rounded it.\n",
            stderr);
    printf("Imported %s into store '%s', which now has %s.\n", format_entities(row_count).text,
           printable_name(import->store_options.name).text, format_number(outcome->totals.entity_count).text);
    if (import->csv_options.is_update)
        printf("Updated %s, and added %s.\n", format_number(outcome->updated_count).text,
               format_number(row_count - outcome->updated_count).text);
}

static enum exit_code commit(struct import *import) {
    struct import_outcome outcome;
    import->meter = meter_begin("saving");
    const struct store_progress progress = meter_callback(&import->meter);
    const jostle_status status = store_import_commit(import->batch, &progress, &outcome);
    meter_end(&import->meter);
    if (status == JOSTLE_OK) print_result(import, &outcome);
    return check_row_status(import, status, outcome.bad_row);
}

/* STORE_HELLO_TENTATIVE makes the daemon keep a new store only if the import commits. */
static enum exit_code import_rows(struct import *import) {
    jostle_store *store;
    const jostle_status status =
        store_open_as(&import->store_options, STORE_HELLO_TENTATIVE | STORE_HELLO_OPERATOR, &store);
    if (status != JOSTLE_OK) return check_status(status, import->error);
    const jostle_store_info *info = jostle_store_get_info(store);
    struct csv_header *header = csv_reader_header(import->reader);
    header_match_case(header, info->components, info->component_count);

    const uint32_t updated_fields = import->csv_options.is_update ? header_field_mask(header) : 0;
    enum exit_code code = check_status(store_import_begin(store, header->components, header->component_count,
                                                          updated_fields, &import->batch),
                                       import->error);
    if (code == CODE_DONE) code = send_rows(import);
    if (code == CODE_DONE) code = commit(import);
    jostle_region_abandon(import->batch);
    jostle_store_close(store);
    return code;
}

static enum exit_code import_file(struct import *import, FILE *file) {
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode))
        import->size_bytes = (uint64_t)status.st_size;
    struct error reason;
    import->reader = csv_reader_open(file, import->csv_options, &reason);
    if (!import->reader) {
        error_set(import->error, "%s: %s", import->label, reason.text);
        return CODE_FAILED;
    }
    const enum exit_code code = import_rows(import);
    csv_reader_close(import->reader);
    array_free(&import->lines.runs);
    return code;
}

static enum exit_code run_import(const struct arguments *arguments, struct error *error) {
    struct import import = {.label = "standard input", .error = error};
    if (!read_options(arguments, &import, error)) return CODE_USAGE;
    const char *path = arguments_text(arguments, "--file");
    if (strcmp(path, "-") == 0) return import_file(&import, stdin);

    FILE *file = fopen(path, "re");
    if (!file) {
        error_set(error, "cannot open %s: %s", path, strerror(errno));
        return CODE_FAILED;
    }
    import.label = strlen(path) > MAX_LABEL_BYTES ? basename(path) : path;
    const enum exit_code code = import_file(&import, file);
    (void)fclose(file);
    return code;
}

const struct command store_import_command = {
    .name = "import",
    .summary = "Add the entities of a CSV file to a store: all of them, or none",
    .details = "The store is created if needed. Columns are matched by name, in any order and case:\n"
               "  id,x,y,z                           always\n"
               "  radius,height,mass                 empty or absent for no capsule\n"
               "  vx,vy,vz,profile,team,flags,carry  0 if empty or absent\n"
               "  NAME:TYPE                          a component, absent where the cell is empty\n"
               "A TYPE is u8 to u64, i8 to i64, f32, f64, or bytesN for N bytes written as 0x01ab...\n"
               "With --update, an existing entity gets the file's columns and keeps its other values.\n"
               "Then only id is needed.\n",
    .flags = {STORE_NAME_FLAG,
              {"--file", "FILE", "what to read; - is standard input", true},
              {"--update", NULL, "overwrite the entities whose ids are already in the store", false},
              {"--decimal", "MARK", "point or comma (default: inferred from the numbers)", false},
              {"--skip-unknown", NULL, "leave out columns with unknown names", false},
              {"--chunk-size", "N", "of a new store (default: the daemon's setting)", false},
              {"--units-per-metre", "N", "of a new store (default: 1)", false},
              {"--up-axis", "AXIS", "of a new store: z or y (default: z)", false},
              SOCKET_FLAG},
    .required_flag_count = 2,
    .run = run_import,
};
