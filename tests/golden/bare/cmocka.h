/* A stand-in for the few parts of cmocka that tests/support/physics uses, so that the golden program needs
 * only libc. A failed assertion aborts the program. */
#pragma once
#include <stdio.h>
#include <stdlib.h>

#define print_error(...) (void)fprintf(stderr, __VA_ARGS__)
#define _fail(file, line) (print_error("%s:%d: failed\n", file, line), abort())
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))
#define assert_true(condition) ((condition) ? (void)0 : fail_msg("assertion failed: %s", #condition))
#define assert_null(pointer) assert_true((pointer) == NULL)
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_int_equal(a, b) assert_true((a) == (b))

/* The golden program runs no cmocka tests. These only let sim.c compile. */
struct CMUnitTest;
#define cmocka_set_test_filter(pattern) (void)(pattern)
#define _cmocka_run_group_tests(name, tests, count, setup, teardown) ((void)(tests), (void)(count), 1)
