/* jostlectl store import */
#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/store/load.h"
#include "config/yaml/scalar.h"

struct request {
    jostle_store_options store;
    struct sheet_options sheet;
};

/* These two leave the value alone if the flag was not given. */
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

static bool read_request(const struct arguments *arguments, struct request *request, struct error *error) {
    static const char marks[] = {'.', ',', '\0'};
    size_t mark = 2, up_axis = JOSTLE_UP_Z;
    request->store = options_for_store(arguments);
    if (!read_positive(arguments, "--chunk-size", &request->store.chunk_size, error) ||
        !read_positive(arguments, "--units-per-metre", &request->store.units_per_metre, error) ||
        !read_either(arguments, "--up-axis", "z", "y", &up_axis, error) ||
        !read_either(arguments, "--decimal", "point", "comma", &mark, error))
        return false;
    request->store.up_axis = (uint32_t)up_axis;
    if (arguments_text(arguments, "--up-axis"))
        request->store.flags = 0; /* z is zero, and must be checked too */
    request->sheet = (struct sheet_options){marks[mark], arguments_text(arguments, "--skip-unknown") != NULL,
                                            arguments_text(arguments, "--update") != NULL};
    return true;
}

static void report(const char *name, bool updates, const struct load_result *result) {
    if (result->has_rounded_ids)
        (void)fputs(
            "Warning: every id of over 15 digits has only zeros after the 15th, as if a spreadsheet had "
            "rounded it.\n",
            stderr);
    const struct import_outcome *outcome = &result->outcome;
    printf("Imported %s into store '%s', which now has %s.\n", words_entities(result->row_count).text,
           shown_name(name).text, words_grouped(outcome->totals.entity_count).text);
    if (updates)
        printf("Updated %s, and added %s.\n", words_grouped(outcome->updated_count).text,
               words_grouped(result->row_count - outcome->updated_count).text);
}

static enum exit_code import_sheet(const struct load_source *source, const jostle_store_options *options,
                                   struct error *error) {
    jostle_store *store;
    const jostle_status status = store_open_as(options, STORE_HELLO_TENTATIVE | STORE_HELLO_OPERATOR, &store);
    if (status != JOSTLE_OK) return outcome_of(status, error);
    struct load_result result;
    const enum exit_code code = load_sheet(source, store, &result, error);
    jostle_store_close(store);
    if (code == CODE_DONE) report(options->name, source->updates, &result);
    return code;
}

static enum exit_code import_from(int fd, const char *label, const struct request *request,
                                  struct error *error) {
    struct error fault;
    struct load_source source = {
        .sheet = sheet_open(fd, request->sheet, &fault), .label = label, .updates = request->sheet.updates};
    if (!source.sheet) {
        error_set(error, "%s: %s", label, fault.text);
        return CODE_FAILED;
    }
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) source.size_bytes = (uint64_t)status.st_size;
    const enum exit_code code = import_sheet(&source, &request->store, error);
    sheet_close(source.sheet);
    return code;
}

static enum exit_code run_import(const struct arguments *arguments, struct error *error) {
    struct request request;
    if (!read_request(arguments, &request, error)) return CODE_USAGE;
    const char *path = arguments_text(arguments, "--file");
    if (strcmp(path, "-") == 0) return import_from(STDIN_FILENO, "standard input", &request, error);

    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_set(error, "cannot open %s: %s", path, strerror(errno));
        return CODE_FAILED;
    }
    /* A very long path would leave no room for the reason. */
    enum { MAX_LABEL_BYTES = 160 };
    const char *label = strlen(path) > MAX_LABEL_BYTES ? basename(path) : path;
    const enum exit_code code = import_from(fd, label, &request, error);
    close(fd);
    return code;
}

const struct command store_import_command = {
    .name = "import",
    .summary = "Add the entities of a CSV file to a store: all of them, or none",
    .details = "The store is created if need be. Columns go by their titles, in any order and case:\n"
               "  id,x,y,z                           always\n"
               "  radius,height,mass                 empty or absent for no capsule\n"
               "  vx,vy,vz,profile,team,flags,carry  0 if empty or absent\n"
               "  NAME:TYPE                          a component, which an empty cell leaves off\n"
               "A TYPE is u8 to u64, i8 to i64, f32, f64, or bytesN for N bytes written as 0x01ab...\n"
               "With --update, an entity that the store has takes the file's columns and keeps the rest.\n"
               "Then only id is needed.\n",
    .flags = {STORE_NAME_FLAG,
              {"--file", "FILE", "what to read; - is standard input", true},
              {"--update", NULL, "overwrite the entities whose ids the store has", false},
              {"--decimal", "MARK", "point or comma (default: as the numbers show)", false},
              {"--skip-unknown", NULL, "leave out columns with other titles", false},
              {"--chunk-size", "N", "of a new store (default: the daemon's setting)", false},
              {"--units-per-metre", "N", "of a new store (default: 1)", false},
              {"--up-axis", "AXIS", "of a new store: z or y (default: z)", false},
              SOCKET_FLAG},
    .required_operands = 2,
    .run = run_import,
};
