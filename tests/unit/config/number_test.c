/* Parsing numbers, booleans and lists of CPUs as users type them. */
#include <stdlib.h>
#include <string.h>

#include "config/text/number.h"
#include "config/yaml/setting.h"
#include "shm/base/integer_hash.h"
#include "tests/unit/config/support.h"

struct bad_input {
    const char *text, *message;
};

static void assert_reason(bool accepted, const struct error *error, struct bad_input expected) {
    if (accepted) fail_msg("\"%s\" was accepted", expected.text);
    if (!strstr(error->text, expected.message))
        fail_msg("got %s, expected %s", error->text, expected.message);
}

static void counts_mean_what_was_typed(void **state) {
    (void)state;
    static const struct {
        const char *text;
        uint32_t count;
    } cases[] = {
        {"100000", 100000},
        {"100_000", 100000},
        {"1e5", 100000},
        {"1E+5", 100000},
        {"100k", 100000},
        {"100 K", 100000},
        {"1.1k", 1100},
        {"1.5M", 1500000},
        {"64Ki", 65536},
        {"2Mi", 2097152},
        {"08", 8},
        {"010", 10},
        {"0x100", 256},
        {"6.0", 6},
        {"+6", 6},
        {" 6 ", 6},
        {"600e-2", 6},
        {"2,000,000", 2000000},
        {"2.000.000", 2000000},
        {"100 000", 100000},
        {"100'000", 100000},
        {"0", 0},
        {"4294967295", UINT32_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t count = 77;
        struct error error;
        if (!parse_count(cases[i].text, 0, UINT32_MAX, &count, &error)) fail_msg("%s", error.text);
        assert_int_equal(count, cases[i].count);
    }
}

static void a_bad_count_is_refused_with_the_reason(void **state) {
    (void)state;
    static const struct bad_input cases[] = {
        {"1,000", "write 1000 or 1"},
        {"1.000", "write 1000 or 1"},
        {"65.536", "is ambiguous: write 65536"},
        {"1,5k", "has a decimal comma: write 1500"},
        {"6,5", "not a whole number"},
        {"1,500", "is ambiguous: write 1500"},
        {"1,00,000", "not a number"},
        {"1/60", "not a number"},
        {"6 substeps", "not a number"},
        {"4 8", "not a number"},
        {"1_", "not a number"},
        {"1e", "not a number"},
        {"0x", "not a number"},
        {"", "not a number"},
        {"yes", "not a number"},
        {"6.5", "not a whole number"},
        {"1e-9999999999", "not a whole number"},
        {"4.000000000000000000001", "not a whole number"},
        {"-1", "negative"},
        {"0", "too small"},
        {"4294967297", "too large"},
        {"18446744073709551617", "too large"},
        {"0x10000000000000001", "too large"},
        {"1e9999999999", "too large"},
        {"00000000000000000000000000000000000000000000000000000000000000000"
         "00000000000000000000000000000001",
         "too long"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t count = 77;
        struct error error = {0};
        assert_reason(parse_count(cases[i].text, 1, UINT32_MAX, &count, &error), &error, cases[i]);
        assert_int_equal(count, 77);
    }
}

static void reals_mean_what_was_typed(void **state) {
    (void)state;
    static const struct {
        const char *text;
        float real;
    } cases[] = {{"9.81", 9.81f},      {"9.810", 9.81f}, {"09.81", 9.81f},       {".5", 0.5f},
                 {"5.", 5.0f},         {"1e-3", 1e-3f},  {"1/60", 1.0f / 60.0f}, {"1 / 4", 0.25f},
                 {"1_000.5", 1000.5f}, {"-2.5", -2.5f},  {"-0", 0.0f},           {"1,234.5", 1234.5f},
                 {"\u22122", -2.0f}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        float real = 77.0f;
        struct error error;
        if (!parse_real(cases[i].text, -10, 2000, &real, &error)) fail_msg("%s", error.text);
        assert_int_equal(float_bits(real), float_bits(cases[i].real));
    }
}

static void a_bad_real_is_refused_with_the_reason(void **state) {
    (void)state;
    static const struct bad_input cases[] = {
        {"0,5", "write 0.5"},
        {"0,500", "write 0.5"},
        {"-1,000", "is ambiguous: write -1000 or -1"},
        {"+1,250", "write 1250 or 1.25"},
        {"-1.234,5", "has a decimal comma: write -1234.5"},
        {"9,807", "write 9807 or 9.807"},
        {"9.81m", "not a number"},
        {"9.8.1", "not a number"},
        {".nan", "not a number"},
        {"inf", "not a number"},
        {".", "not a number"},
        {"1/", "not a number"},
        {"1/0", "divides by zero"},
        {"1e39", "too large"},
        {"1e999", "out of range"},
        {"1e-60", "close to zero"},
        {"-9.81", "negative"},
        {"1000.1", "too large"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        float real;
        struct error error = {0};
        assert_reason(parse_real(cases[i].text, 0, 1000, &real, &error), &error, cases[i]);
    }
}

static bool parse_either(bool is_count, const char *text, double *value, struct error *error) {
    uint32_t count = 0;
    float real = 0;
    const bool ok = is_count ? parse_count(text, 0, UINT32_MAX, &count, error)
                             : parse_real(text, -1e9, 1e9, &real, error);
    *value = is_count ? (double)count : (double)real;
    return ok;
}

/* Each number that an error advises must have the sign of the original, and must parse to its face value. */
static void assert_advice_is_valid(bool is_count, const char *text) {
    struct error error, second_error;
    double value;
    if (parse_either(is_count, text, &value, &error)) fail_msg("%s was accepted", text);
    char *advice = strstr(error.text, "write "), *rest;
    if (!advice) fail_msg("no advice: %s", error.text);
    for (const char *number = strtok_r(advice + strlen("write "), " or", &rest); number;
         number = strtok_r(NULL, " or", &rest)) {
        if (!parse_either(is_count, number, &value, &second_error))
            fail_msg("%s: %s", text, second_error.text);
        assert_int_equal(float_bits((float)value), float_bits(strtof(number, NULL)));
        assert_int_equal(value < 0, *text == '-');
    }
}

static void the_advice_for_a_comma_is_never_ambiguous_itself(void **state) {
    (void)state;
    for (const char *const *text =
             LIST("-1,000", "+1,000", "-12,500", "-0,5", "1,000/4", "-2,5e3", "1.000,25");
         *text; text++)
        assert_advice_is_valid(false, *text);
    for (const char *const *text = LIST("1,000", "+1,000", "+1.000", "65.536", "1,500", "1,500k", "2,0");
         *text; text++)
        assert_advice_is_valid(true, *text);
}

static void booleans_accept_only_their_own_keywords(void **state) {
    (void)state;
    static const char *const pairs[][2] = {{"no", "yes"}, {"OFF", "On"}, {"False", "TRUE"},
                                           {"n", "Y"},    {"0", "1"},    {"disabled", "enabled"}};
    static const char *const others[] = {"flase", "null", "", "2", "yes please", "o"};
    struct error error;
    bool on = true;
    for (size_t i = 0; i < 2 * COUNT_OF(pairs); i++) {
        assert_true(boolean_type.parse(NULL, pairs[i / 2][i % 2], &on, &error));
        assert_int_equal(on, i % 2);
    }
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(boolean_type.parse(NULL, others[i], &on, &error));
}

static void a_command_line_lists_cpus_as_taskset_does(void **state) {
    (void)state;
    struct core_list cores;
    struct error error;
    assert_true(config_parse_cores("2,3,8-10", &cores, &error));
    assert_int_equal(cores.count, 5);
    assert_memory_equal(cores.cpus, ((uint16_t[]){2, 3, 8, 9, 10}), 5 * sizeof(uint16_t));
    assert_true(config_parse_cores("4", &cores, &error));
    assert_int_equal(cores.count, 1);
    assert_int_equal(cores.cpus[0], 4);
    assert_true(config_parse_cores("Auto", &cores, &error));
    assert_int_equal(cores.count, 0);

    static const struct bad_input cases[] = {
        {"", "not a list"},     {"2,", "not a list"},         {"-1", "not a list"},
        {"1.5", "not a list"},  {"7-2", "write 2-7"},         {"1-3,2", "CPU 2 is named twice"},
        {"1024", "above 1023"}, {"4294967296", "above 1023"}, {"0-256", "more than 256"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_reason(config_parse_cores(cases[i].text, &cores, &error), &error, cases[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_mean_what_was_typed),
        cmocka_unit_test(a_bad_count_is_refused_with_the_reason),
        cmocka_unit_test(reals_mean_what_was_typed),
        cmocka_unit_test(a_bad_real_is_refused_with_the_reason),
        cmocka_unit_test(the_advice_for_a_comma_is_never_ambiguous_itself),
        cmocka_unit_test(booleans_accept_only_their_own_keywords),
        cmocka_unit_test(a_command_line_lists_cpus_as_taskset_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
