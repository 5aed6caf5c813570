/* The little of cmocka that tests/support/physics needs to build its scenes, for a program that has only
 * libc. A failed assertion ends it. */
#pragma once
#include <stdio.h>
#include <stdlib.h>

#define print_error(...) (void)fprintf(stderr, __VA_ARGS__)
#define _fail(file, line) (print_error("%s:%d: failed\n", file, line), abort())
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))
#define assert_true(claim) ((claim) ? (void)0 : fail_msg("not so: %s", #claim))
#define assert_null(pointer) assert_true((pointer) == NULL)
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_int_equal(a, b) assert_true((a) == (b))

/* There is no runner. */
struct CMUnitTest;
#define cmocka_set_test_filter(pattern) (void)(pattern)
#define _cmocka_run_group_tests(name, tests, count, setup, teardown) ((void)(tests), (void)(count), 1)
