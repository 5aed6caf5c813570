#!/bin/bash
# Tests tests/run.sh, which must never report a failure as anything else.
source tests/support/test.sh
unset JOSTLE_CHECK_SKIPS

# add_program NAME LAST_COMMAND LINE... writes a fake test program that prints the lines and then runs the command.
add_program() {
    {
        echo '#!/bin/sh'
        for line in "${@:3}"; do echo "echo '$line'"; done
        echo "$2"
    } >"$scratch/$1.test"
    chmod +x "$scratch/$1.test"
}

# expect_run STATUS LAST_LINE runs every program that the test has added.
expect_run() {
    local status=0
    tests/run.sh 2 "${timeout_s:-100}" "$scratch"/*.test >"$scratch/output" 2>&1 || status=$?
    [[ $status == "$1" && $(tail -n 1 "$scratch/output") == "$2" ]] ||
        fail "exit status $status after: $(sed 's/^/# /' "$scratch/output")"
}

each_test_counts_once() {
    add_program shell "exit 0" 1..3 "ok 1 - a" "ok 2 - b # SKIP" "unfinished lineok 3 - c"
    add_program without_tap "exit 0"
    add_program skipped_without_tap "exit 77"
    expect_run 0 "3 passed, 0 failed, 2 skipped"
}

crashes_and_bad_exit_statuses_are_failures() {
    add_program failure "exit 1" 1..1 "not ok 1 - a"
    add_program failure_with_status_0 "exit 0" 1..1 "not ok 1 - a"
    add_program crash "kill -TERM \$\$" 1..2 "ok 1 - a"
    add_program leak "exit 23" 1..1 "ok 1 - a"
    add_program early_exit "exit 0" 1..1
    add_program without_tap "exit 1"
    expect_run 1 "2 passed, 6 failed, 0 skipped"
    expect_text "$scratch/output" "exit status 143 in test 2 of 2, which follows a"
}

a_program_that_hangs_is_stopped() {
    add_program hang "sleep 1000"
    timeout_s=0.1 expect_run 1 "0 passed, 1 failed, 0 skipped"
    expect_text "$scratch/output" "timed out after 0.1 s"
}

# This uses the installed cmocka, since its TAP differs from one release to the next.
every_outcome_of_cmocka_is_counted_across_groups() {
    cc -I. -x c - -lcmocka -o "$scratch/cmocka.test" <<'END'
#include "tests/support/test.h"
static void passes(void **state) {}
static void skips(void **state) { skip_unless(0, "ptrace"); }
static void fails(void **state) { fail_msg("the %s", "explanation"); }
static void differs(void **state) { assert_string_equal("left", "right"); }
static int broken(void **state) { return -1; }
int main(void) {
    const struct CMUnitTest good[] = {cmocka_unit_test(passes), cmocka_unit_test(skips)};
    const struct CMUnitTest bad[] = {cmocka_unit_test(fails), cmocka_unit_test(differs),
                                     cmocka_unit_test_setup(passes, broken)};
    cmocka_run_group_tests(good, NULL, NULL);
    cmocka_run_group_tests(bad, NULL, NULL);
    cmocka_run_group_tests(good, broken, NULL);
    cmocka_run_group_tests(good, NULL, broken);
    return 0;
}
END
    expect_run 1 "2 passed, 5 failed, 2 skipped"
    expect_text "$scratch/output" "the explanation"
    expect_text "$scratch/output" '"left" != "right"'
    expect_text "$scratch/output" "skips (requires ptrace)"
}

ci_accepts_a_skip_only_for_a_feature_that_is_missing() {
    export JOSTLE_CHECK_SKIPS=1
    add_program stated "exit 0" 1..1 "# requires no-sanitizer" "ok 1 - a # SKIP"
    add_program empty "exit 0" 1..0
    CFLAGS=-fsanitize=thread expect_run 0 "0 passed, 0 failed, 2 skipped"
    CFLAGS=-O2 expect_run 1 "0 passed, 2 failed, 0 skipped"
}

ci_rejects_a_skip_with_no_reason_or_an_unlisted_one() {
    export JOSTLE_CHECK_SKIPS=1 CFLAGS=-fsanitize=thread
    add_program second_unstated "exit 0" 1..2 "# requires no-sanitizer" "ok 1 - a # SKIP" "ok 2 - b # SKIP"
    add_program unlisted "exit 0" 1..1 "# requires promtool" "ok 1 - a # SKIP"
    add_program without_tap "exit 77"
    expect_run 1 "0 passed, 3 failed, 1 skipped"
}

run_tests \
    each_test_counts_once \
    crashes_and_bad_exit_statuses_are_failures \
    a_program_that_hangs_is_stopped \
    every_outcome_of_cmocka_is_counted_across_groups \
    ci_accepts_a_skip_only_for_a_feature_that_is_missing \
    ci_rejects_a_skip_with_no_reason_or_an_unlisted_one
