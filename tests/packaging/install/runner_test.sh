#!/bin/bash
# tests/run.sh, which must never report a failure as anything else.
source tests/packaging/install/support.sh

# add_test NAME EXIT_COMMAND LINE...
add_test() {
    {
        echo '#!/bin/sh'
        for line in "${@:3}"; do echo "echo '$line'"; done
        echo "$2"
    } >"$scratch/$1.test"
    chmod +x "$scratch/$1.test"
}

# expect_total TIMEOUT_SECONDS STATUS LAST_LINE
expect_total() {
    local status=0
    tests/run.sh 2 "$1" "$scratch"/*.test >"$scratch/said" 2>&1 || status=$?
    [[ $status == "$2" && $(tail -n 1 "$scratch/said") == "$3" ]] ||
        fail "status $status after: $(tr '[]' '()' <"$scratch/said")"
}

readonly begin='[ RUN      ] a' ok='[       OK ] a' skipped='[  SKIPPED ] a' failed='[  FAILED  ] a'

each_test_counts_once() {
    add_test cmocka "exit 0" "$begin" "$ok" "$begin" "$skipped" "$begin" "$ok" "$skipped"
    add_test plain "exit 0"
    add_test unfit "exit 77"
    expect_total 100 0 "3 passed, 0 failed, 2 skipped"
}

failures_crashes_and_bad_exits_all_count() {
    add_test failure "exit 1" "$begin" "$failed" "$failed"
    add_test crash "kill -TERM \$\$" "$begin" "$ok" "$begin"
    add_test leak "exit 23" "$begin" "$ok"
    add_test early_exit "exit 0" "$begin"
    expect_total 100 1 "2 passed, 4 failed, 0 skipped"
}

a_program_that_hangs_is_stopped() {
    add_test hang "sleep 1000"
    expect_total 0.1 1 "0 passed, 1 failed, 0 skipped"
    expect_text "$scratch/said" "stopped after 0.1 s"
}

run_tests each_test_counts_once failures_crashes_and_bad_exits_all_count a_program_that_hangs_is_stopped
