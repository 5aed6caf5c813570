/* Reads and writes CSV for the store commands, without a daemon. */
#include <iconv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/ctl/store/cell_value.h"
#include "client/ctl/store/csv_reader.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#define HEADER "id,x,y,z,radius,height,mass"
#define SEMICOLON_HEADER "id;x;y;z;radius;height;mass"
#define FIRST_ROW "1,1234.5,-2,0,0.4,1.8,1200"
#define SECOND_ROW "2,0.125,7,0,,,"

enum { KEPT_ROWS = 2, KEPT_BYTES = 8 };

struct result {
    bool is_read;
    struct error error;
    uint64_t row_count, last_line;
    jostle_agent agents[KEPT_ROWS];
    uint8_t first_component[KEPT_BYTES]; /* of the first row */
};

struct collector {
    const struct csv_header *header;
    struct result *result;
};

static bool collect(const struct csv_entity *entity, void *context) {
    const struct csv_header *header = ((struct collector *)context)->header;
    struct result *result = ((struct collector *)context)->result;
    if (result->row_count == 0 && header->component_count > 0 && entity->components[0])
        memcpy(result->first_component, entity->components[0], header->components[0].size_bytes);
    if (result->row_count < KEPT_ROWS) result->agents[result->row_count] = entity->agent;
    result->row_count++;
    result->last_line = entity->line;
    return true;
}

static struct result read_bytes(const char *bytes, size_t size_bytes, struct csv_options options) {
    const int fd = memfd_create("csv", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, bytes, size_bytes, 0), size_bytes);
    FILE *file = fdopen(fd, "r");
    assert_non_null(file);
    struct result result = {0};
    struct csv_reader *reader = csv_reader_open(file, options, &result.error);
    result.is_read =
        reader && csv_reader_read(reader, collect, &(struct collector){csv_reader_header(reader), &result},
                                  &result.error);
    csv_reader_close(reader);
    (void)fclose(file);
    return result;
}

static struct result read_text(const char *text) {
    return read_bytes(text, strlen(text), (struct csv_options){0});
}

static void assert_is_sample(struct result result) {
    static const jostle_agent sample[KEPT_ROWS] = {
        {.id = 1, .position = {1234.5, -2, 0}, .radius = 0.4f, .height = 1.8f, .mass = 1200},
        {.id = 2, .position = {0.125, 7, 0}}};
    assert_string_equal(result.is_read ? "" : result.error.text, "");
    assert_true(result.is_read);
    assert_int_equal(result.row_count, KEPT_ROWS);
    assert_memory_equal(result.agents, sample, sizeof sample);
}

static void assert_refused(struct result result, const char *message) {
    if (result.is_read) fail_msg("read, though it should say: %s", message);
    assert_contains(result.error.text, message);
}

static void a_file_reads_the_same_however_it_was_saved(void **state) {
    (void)state;
    static const char *const texts[] = {
        HEADER "\n" FIRST_ROW "\n" SECOND_ROW "\n",
        "\xef\xbb\xbf" HEADER "\r\n" FIRST_ROW "\r\n" SECOND_ROW,
        HEADER "\r" FIRST_ROW "\r" SECOND_ROW "\r",
        "Herds; the \"big\" ones, 2031\n\n" HEADER "\n,,,,,,\n" FIRST_ROW "\n \t\n" SECOND_ROW "\n,,\n\n",
        "\"An unclosed quote, caf\xe9\n" HEADER "\n" FIRST_ROW "\n" SECOND_ROW,
        "Mass , Z,Y,X, ID,HEIGHT,Radius\xc2\xa0\n1200, 0,-2 ,1234.5,1,1.8,0.4\n,0,7,.125,2, ,\n",
        HEADER ",,\n" FIRST_ROW ",,\n" SECOND_ROW "\n",
        HEADER "\n" FIRST_ROW ",\n" SECOND_ROW ",\n",
        "," HEADER "\n," FIRST_ROW "\n," SECOND_ROW "\n",
        HEADER ",vx,team\n" FIRST_ROW ",,\n" SECOND_ROW ",0,0\n",
        HEADER "\n\"1\", \" 1,234.5 \",-2,0,0.4,1.8,\"1,200\"\n0x2,1.25E-01,+7,0,\"\",,\n",
        HEADER "\n1.0,1'234.5,\xe2\x88\x92"
               "2,0,4e-1,1.8,1.2e+3\n2.000e+00,0.125,7.,0,,,\n",
        HEADER "\n1,\"1234,5\",-2,0,\"0,4\",\"1,8\",1200\n2,\"0,125\",7,0,,,\n",
        SEMICOLON_HEADER "\n1;1234.5;-2;0;0.4;1.8;1200\n2;0.125;7;0;;;\n",
        SEMICOLON_HEADER "\n1;1.234,5;-2;0;0,4;1,8;1.200\n2;0,125;7;0;;;\n",
        SEMICOLON_HEADER "\n1;1\xc2\xa0"
                         "234,5;-2,000;0;0,4;1,8;1\xa0"
                         "200\n2;0,125;7;0;;;\n",
        "id\tx\ty\tz\tradius\theight\tmass\n1\t1234,5\t-2\t0\t0,4\t1,8\t1 200\n2\t0,125\t7\t0\t\t\t\n",
        "sep=~\nid~x~y~z~radius~height~mass\n1~1234.5~-2~0~0.4~1.8~1200\n2~0.125~7~0~~~\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) assert_is_sample(read_text(texts[i]));
}

static void what_could_be_misread_is_refused_by_line_and_column(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "is empty"},
        {"hello\n", "expected a header such as id,x,y,z"},
        {"title\nkey,x,north,up\n", "line 2: expected a header"},
        {FIRST_ROW "\n" HEADER "\n" SECOND_ROW, "line 1: expected a header"},
        {"id,x,y\n", "line 1: the header has no column 'z'"},
        {"id,x,y,z,radius,height\n", "no column 'mass'"},
        {HEADER ",X\n", "line 1, column 8: the name 'X' repeats column 2"},
        {HEADER ",hp:u8,hp:f32\n", "column 9: the name 'hp:f32' repeats column 8"},
        {HEADER ",taem\n", "'taem' is unknown; did you mean 'team'?"},
        {HEADER ",notes\n", "column 8: the name 'notes' is unknown"},
        {HEADER ",hp:int\n", "'hp:int' has an unknown type"},
        {HEADER ",hp:bytes4097\n", "at most 4096 bytes"},
        {HEADER ",:u8\n", "has no name"},
        {HEADER ",0123456789012345678901234567890123456789012345678901234567890123:u8\n", "over 63 bytes"},
        {HEADER ",\n" FIRST_ROW ",5\n", "line 2, column 8: '5' is in a column with no name"},
        {HEADER "\r\n\r\n1,abc,0,0,,,\r\n", "line 3, column 2 (x): 'abc' is not a number"},
        {HEADER "\n1,12_3,0,0,,,\n", "'12_3' is not a number"},
        {HEADER "\n1,NaN,0,0,,,\n", "'NaN' is not a number"},
        {HEADER "\n1,12 34,0,0,,,\n", "'12 34' is not a number"},
        {HEADER "\n1,1e999,0,0,,,\n", "'1e999' is too large"},
        {HEADER "\n1,0,0,0,1,1,1e39\n", "(mass): '1e39' is too large"},
        {HEADER "\n1,0,,0,,,\n", "column 3 (y): is empty"},
        {HEADER "\n1,0,0,0,1,,1\n", "column 6 (height): is empty"},
        {HEADER "\n" FIRST_ROW "\n2,0,0,0", "line 3, column 5 (radius): is missing"},
        {HEADER "\n1,2,5,0,0,1,1,1\n", "column 8: the row has 8 cells, but the header has 7"},
        {HEADER ",team\n1,2,5,0,0,1,1,1,\n", "a number with a comma in it needs quotes"},
        {HEADER "\n1,\"5,0,0,,,\n" SECOND_ROW, "line 2, column 2: a quote is never closed"},
        {HEADER "\n1,0,5\"0,0,,,\n", "line 2, column 3: a quote is out of place"},
        {HEADER "\n0,0,0,0,,,\n", "(id): is 0"},
        {HEADER "\n-1,0,0,0,,,\n", "'-1' is not from 0 to 18446744073709551615"},
        {HEADER "\n1.5,0,0,0,,,\n", "'1.5' is not a whole number"},
        {HEADER "\n18446744073709551616,0,0,0,,,\n", "is too large"},
        {HEADER "\n0x10000000000000000,0,0,0,,,\n", "is too large"},
        {HEADER "\n1.23E+17,0,0,0,,,\n", "column 1 (id): '1.23E+17' may have been rounded"},
        {HEADER "\n1.234567890123456768e+18,0,0,0,,,\n", "may have been rounded"},
        {"id,x,y,z,team\n1,0,0,0,65536\n", "(team): '65536' is not from 0 to 65535"},
        {"id,x,y,z,mood:i8\n1,0,0,0,-129\n", "(mood): '-129' is not from -128 to 127"},
        {"id,x,y,z,tag:bytes2\n1,0,0,0,0012\n", "'0012' is not 0x and 4 hexadecimal digits"},
        {"id,x,y,z,tag:bytes2\n1,0,0,0,0x12\n", "'0x12' is not 0x and 4"},
        {"id;x;y;z\n1;0,5;0;0\n2;0.5;0;0\n", "line 3, column 2 (x): '0.5' is written for decimal points"},
        {"id;x;y;z\n1;1.234;0;0\n", "line 2, column 2 (x): '1.234' may have decimals or thousands"},
        {"id;x;y;z\n1;1.234;0;0\n2;0,5;0;0\n", "line 2, column 2 (x): '1.234' may have"},
        {"id,x,y,z\n1,\"1,234\",0,0\n", "'1,234' may have"},
        {"id,x,y,z\n1,1.234,\"1,234\",0\n", "'1.234' may have"},
        {"id,x,y,z\n\"1,234\",0,0,0\n", "(id): '1,234' may have"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) assert_refused(read_text(cases[i][0]), cases[i][1]);
}

static void an_ambiguous_decimal_mark_follows_other_numbers_the_separator_or_the_option(void **state) {
    (void)state;
    static const struct {
        const char *text;
        char mark;
        double x;
    } cases[] = {
        {"id,x,y,z\n1,1.234,0,0\n", 0, 1.234},
        {"id;x;y;z\n1;1,234;0;0\n", 0, 1.234},
        {"id;x;y;z\n1;1.234;0;0\n2;0.5;0;0\n", 0, 1.234},
        {"id;x;y;z\n1;1.234;0,5;0\n", 0, 1234},
        {"id;x;y;z\n1;1.234;0;0\n", ',', 1234},
        {"id;x;y;z\n1;1.234;0;0\n", '.', 1.234},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct result result = read_bytes(cases[i].text, strlen(cases[i].text),
                                                (struct csv_options){.decimal_mark = cases[i].mark});
        assert_true(result.is_read);
        assert_real_in_range(result.agents[0].position[0], cases[i].x, cases[i].x);
    }
}

static void skipped_columns_may_contain_anything_and_their_lines_count(void **state) {
    (void)state;
    static const char text[] =
        "notes," HEADER ",\n\"two,\r\n\"\"lines\"\"\"," FIRST_ROW ",x\n\"1,5\"," SECOND_ROW ",\n";
    const struct result result = read_bytes(text, strlen(text), (struct csv_options){.skip_unknown = true});
    assert_is_sample(result);
    assert_int_equal(result.last_line, 4);
}

static void a_components_type_says_how_its_cells_become_bytes(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"u8", "255", "\xff"},
        {"I16", "-2", "\xfe\xff"},
        {"u32", "0x01020304", "\4\3\2\1"},
        {"i64", "-9223372036854775807", "\1\0\0\0\0\0\0\x80"},
        {"f32", "0.1", "\xcd\xcc\xcc\x3d"},
        {"f64", "0.1", "\x9a\x99\x99\x99\x99\x99\xb9\x3f"},
        {"bytes3", "0x0102aB", "\1\2\xab"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[128];
        jostle_component type;
        (void)snprintf(text, sizeof text, "c:%s", cases[i][0]);
        assert_true(parse_component_type(text, &type));
        (void)snprintf(text, sizeof text, "id,x,y,z,c:%s\n1,0,0,0,%s\n", cases[i][0], cases[i][1]);
        const struct result result = read_text(text);
        assert_true(result.is_read);
        assert_memory_equal(result.first_component, cases[i][2], type.size_bytes);
    }
}

static size_t encode(const char *encoding, char *text, char *out, size_t out_bytes) {
    iconv_t encoder = iconv_open(encoding, "UTF-8");
    size_t left = strlen(text), capacity = out_bytes;
    assert_int_equal(iconv(encoder, &text, &left, &out, &capacity), 0);
    iconv_close(encoder);
    return out_bytes - capacity;
}

/* The rows have an odd length, so the boundaries of the reader's blocks fall at every offset in a row,
 * including inside a CRLF and inside a multi-byte character. */
static void a_long_file_is_read_across_block_boundaries(void **state) {
    (void)state;
    enum { ROWS = 66000, FILE_BYTES = 2 << 20 };
    static char text[FILE_BYTES];
    char *end = stpcpy(text, "\xef\xbb\xbfid,x,y,z,note\r\n");
    for (int i = 0; i < ROWS; i++) end = stpcpy(end, "7,10,2,3,\xf0\x9f\x90\x91\r\n");
    const struct result result = read_bytes(text, strlen(text), (struct csv_options){.skip_unknown = true});
    assert_true(result.is_read);
    assert_real_in_range(result.agents[1].position[0], 10, 10);
    assert_int_equal(result.row_count, ROWS);
    assert_int_equal(result.last_line, ROWS + 1);
}

static void a_file_that_is_not_utf8_text_gets_one_error(void **state) {
    (void)state;
    static const char zip[] = "PK\3\4\x14\0\6\0", ole[] = "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0",
                      damaged[] = HEADER "\n" FIRST_ROW "\n2,0\0\0,7,0,,,\n";
    const struct csv_options options = {0};
    char encoded[256];
    for (const char *const *encoding = LIST("UTF-16", "UTF-16LE", "UTF-16BE", "UTF-32"); *encoding;
         encoding++) {
        char text[] = HEADER "\r\n" FIRST_ROW;
        assert_refused(read_bytes(encoded, encode(*encoding, text, encoded, sizeof encoded), options),
                       "line 1 " NOT_UTF8_TEXT);
    }
    assert_refused(read_bytes(zip, sizeof zip - 1, options), "line 1 " NOT_UTF8_TEXT);
    assert_refused(read_bytes(ole, sizeof ole - 1, options), "line 1 " NOT_UTF8_TEXT);
    assert_refused(read_bytes(damaged, sizeof damaged - 1, options), "line 3 " NOT_UTF8_TEXT);
    assert_refused(read_text("id,x,y,z,caf\xe9:u8\n"), NOT_UTF8_TEXT);
}

static void lines_are_counted_with_every_line_ending(void **state) {
    (void)state;
    for (const char *const *end = LIST("\n", "\r", "\r\n"); *end; end++) {
        char text[256];
        (void)snprintf(text, sizeof text, "Title%s%sid,x,y,z,note%s%s1,0,0,0,\"a%s%sb\"%s%s2,0,0,0,", *end,
                       *end, *end, *end, *end, *end, *end, *end);
        const struct result result =
            read_bytes(text, strlen(text), (struct csv_options){.skip_unknown = true});
        assert_true(result.is_read);
        assert_int_equal(result.last_line, 9);
    }
}

static void an_endless_line_or_row_is_refused(void **state) {
    (void)state;
    static char text[MAX_ROW_BYTES + (1 << 18)];
    const size_t start = (size_t)(stpcpy(text, "id,x,y,z\n\"") - text);
    memset(text + start, '1', sizeof text - start - 1);
    for (size_t i = 1000; i < sizeof text; i += 1000) text[i] = '\n';
    assert_refused(read_text(text), "line 2, column 1: the row is too long");
    memset(text + start - 1, ',', MAX_COLUMNS + 1);
    text[start + MAX_COLUMNS] = '\n';
    assert_refused(read_text(text), "too many columns");
    memset(text, '1', sizeof text - 1);
    assert_refused(read_text(text), "line 1 is longer than 4 MiB");
}

static void assert_reads_back(const char *text, const void *value, uint32_t size_bytes) {
    uint8_t back[sizeof(double)];
    struct error error;
    assert_true(cell_parse(text, (struct value_type){VALUE_REAL, size_bytes}, '.', back, &error));
    if (memcmp(back, value, size_bytes) != 0) fail_msg("%s does not read back", text);
}

/* In odd rounds the result has few digits, like a typed number. In even rounds it has random bits. */
static double random_double(uint64_t *seed, int round) {
    const uint64_t bits = random_next(seed);
    if (round % 2) return (double)((int64_t)bits >> random_below(seed, 64)) / pow(10, random_below(seed, 14));
    double value;
    memcpy(&value, &bits, sizeof value);
    return isfinite(value) ? value : -0.0;
}

static void any_number_reads_back_to_the_same_bits(void **state) {
    (void)state;
    uint64_t seed = 5;
    for (int round = 0; round < 20000; round++) {
        const double wide = random_double(&seed, round);
        const struct shortest text = shortest_double(wide);
        assert_real_in_range(strtod(text.text, NULL), wide, wide);
        assert_reads_back(text.text, &wide, sizeof wide);

        int power;
        const float narrow = (float)(round % 2 ? wide : ldexp(frexp(wide, &power), round % 270 - 145));
        assert_reads_back(shortest_float(narrow).text, &narrow, sizeof narrow);
    }
}

static void numbers_are_written_with_the_fewest_digits(void **state) {
    (void)state;
    for (const char *const *text =
             LIST("0", "-0", "80", "0.4", "-1234.567", "0.000001", "1e+30", "1.0000001");
         *text; text++) {
        assert_string_equal(shortest_float(strtof(*text, NULL)).text, *text);
        assert_string_equal(shortest_double(strtod(*text, NULL)).text, *text);
    }
    assert_string_equal(shortest_double(0.1 + 0.2).text, "0.30000000000000004");
}

static void any_name_makes_a_safe_column_name_that_reads_back(void **state) {
    (void)state;
    uint64_t seed = 11;
    for (int round = 0; round < 2000; round++) {
        jostle_component component = {.size_bytes = 1 + random_below(&seed, JOSTLE_MAX_COMPONENT_BYTES)},
                         back;
        const uint32_t length = 1 + random_below(&seed, JOSTLE_STORE_NAME_BYTES - 1);
        for (uint32_t i = 0; i < length; i++) component.name[i] = (char)(1 + random_below(&seed, 255));

        const struct column_name name = column_name_of(&component);
        assert_null(strchr("=+-@'", name.text[0]));
        for (const char *at = name.text; *at; at++) {
            assert_in_range((unsigned char)*at, '!', '~');
            assert_null(strchr(",;|\"", *at));
        }
        struct error error;
        assert_true(parse_component_type(name.text, &back));
        assert_true(parse_component_name(name.text, &back, &error));
        assert_memory_equal(&back, &component, sizeof back);
    }
}

static void each_rows_line_is_remembered_and_even_spacing_needs_one_record(void **state) {
    (void)state;
    enum { ROWS = 3000, EVEN_ROWS = 1000 };
    static uint64_t lines[ROWS];
    struct line_map map = {0};
    uint64_t seed = 3, line = 4;
    for (int row = 0; row < ROWS; row++) {
        if (row == EVEN_ROWS) assert_int_equal(map.runs.count, 1);
        lines[row] = line += row < EVEN_ROWS ? 2 : 1 + random_below(&seed, 3);
        assert_true(line_map_add(&map, line));
    }
    for (uint64_t row = 0; row < ROWS; row++) assert_int_equal(line_map_find(&map, row), lines[row]);
    array_free(&map.runs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(what_could_be_misread_is_refused_by_line_and_column),
        cmocka_unit_test(an_ambiguous_decimal_mark_follows_other_numbers_the_separator_or_the_option),
        cmocka_unit_test(skipped_columns_may_contain_anything_and_their_lines_count),
        cmocka_unit_test(a_components_type_says_how_its_cells_become_bytes),
        cmocka_unit_test(a_long_file_is_read_across_block_boundaries),
        cmocka_unit_test(a_file_that_is_not_utf8_text_gets_one_error),
        cmocka_unit_test(lines_are_counted_with_every_line_ending),
        cmocka_unit_test(an_endless_line_or_row_is_refused),
        cmocka_unit_test(any_number_reads_back_to_the_same_bits),
        cmocka_unit_test(numbers_are_written_with_the_fewest_digits),
        cmocka_unit_test(any_name_makes_a_safe_column_name_that_reads_back),
        cmocka_unit_test(each_rows_line_is_remembered_and_even_spacing_needs_one_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
