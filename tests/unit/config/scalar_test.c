#include <string.h>

#include "config/yaml/scalar.h"
#include "shm/base/mix.h"
#include "tests/unit/config/support.h"

struct refusal {
    const char *text, *words;
};

static void assert_reason(bool accepted, const struct error *error, struct refusal expected) {
    if (accepted) fail_msg("\"%s\" was accepted", expected.text);
    if (!strstr(error->text, expected.words)) fail_msg("got %s, expected %s", error->text, expected.words);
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

static void a_doubtful_count_is_refused_with_the_fix(void **state) {
    (void)state;
    static const struct refusal cases[] = {
        {"1,000", "write 1000 or 1"},
        {"65.536", "write 65536 or 65.536"},
        {"1,500", "write 1500 or 1.5"},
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
        {"00000000000000000000000000000000000000000000000000000000000000001", "too long"},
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
    } cases[] = {{"9.81", 9.81f},        {"9.810", 9.81f}, {"09.81", 9.81f},
                 {".5", 0.5f},           {"5.", 5.0f},     {"1e-3", 1e-3f},
                 {"1/60", 1.0f / 60.0f}, {"1 / 4", 0.25f}, {"1_000.5", 1000.5f},
                 {"-2.5", -2.5f},        {"-0", 0.0f}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        float real = 77.0f;
        struct error error;
        if (!parse_real(cases[i].text, -10, 2000, &real, &error)) fail_msg("%s", error.text);
        assert_int_equal(float_bits(real), float_bits(cases[i].real));
    }
}

static void a_doubtful_real_is_refused_with_the_fix(void **state) {
    (void)state;
    static const struct refusal cases[] = {
        {"0,5", "write 0.5"},       {"0,500", "write 0.500"},  {"9,807", "write 9807 or 9.807"},
        {"9.81m", "not a number"},  {"9.8.1", "not a number"}, {".nan", "not a number"},
        {"inf", "not a number"},    {".", "not a number"},     {"1/", "not a number"},
        {"1/0", "divides by zero"}, {"1e39", "too large"},     {"1e999", "out of range"},
        {"1e-60", "close to zero"}, {"-9.81", "negative"},     {"1000.1", "too large"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        float real;
        struct error error = {0};
        assert_reason(parse_real(cases[i].text, 0, 1000, &real, &error), &error, cases[i]);
    }
}

static void switches_take_only_their_own_words(void **state) {
    (void)state;
    static const char *const pairs[][2] = {{"no", "yes"}, {"OFF", "On"}, {"False", "TRUE"},
                                           {"n", "Y"},    {"0", "1"},    {"disabled", "enabled"}};
    static const char *const others[] = {"flase", "null", "", "2", "yes please", "o"};
    struct error error;
    bool on = true;
    for (size_t i = 0; i < 2 * COUNT_OF(pairs); i++) {
        assert_true(parse_switch(pairs[i / 2][i % 2], &on, &error));
        assert_int_equal(on, i % 2);
    }
    for (size_t i = 0; i < COUNT_OF(others); i++) assert_false(parse_switch(others[i], &on, &error));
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

    static const struct refusal cases[] = {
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
        cmocka_unit_test(a_doubtful_count_is_refused_with_the_fix),
        cmocka_unit_test(reals_mean_what_was_typed),
        cmocka_unit_test(a_doubtful_real_is_refused_with_the_fix),
        cmocka_unit_test(switches_take_only_their_own_words),
        cmocka_unit_test(a_command_line_lists_cpus_as_taskset_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
