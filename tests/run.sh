#!/bin/bash
# Runs test programs in parallel under prove, lists the skipped and failed tests, and ends with the totals.
# Usage: tests/run.sh JOBS TIMEOUT_SECONDS PROGRAM...
#
# With JOSTLE_CHECK_SKIPS=1, as in CI, a skipped test fails unless this machine really lacks what the test requires.
set -euo pipefail

if (($# < 3)); then
    echo "There are no tests to run. Does TEST_ONLY match part of a test program's path?" >&2
    exit 2
fi

# A test that runs make must not inherit the job server of the make that started this script.
unset MAKEFLAGS MFLAGS MAKELEVEL
results=$(mktemp)
trap 'rm -f "$results"' EXIT

# Job control gives prove its own process group, so that an interrupt can stop every test at once.
# The File formatter prints each program's output in one piece. The terminal formatter would drop failure messages.
set -m
JOSTLE_TEST_RESULTS=$results JOSTLE_TEST_TIMEOUT_S=$2 \
    prove --norc --jobs "$1" --timer --failures --comments --formatter TAP::Formatter::File \
    --exec tests/support/run_one.sh "${@:3}" </dev/null &
prove=$!
set +m
trap 'kill -- "-$prove"; exit 130' INT TERM HUP
wait "$prove" && status=0 || status=$?

count() { grep -ac "^$1: " "$results" || true; }

echo
grep -a '^SKIPPED: ' "$results" || true
grep -a '^FAILED: ' "$results" || true
echo "$(count PASSED) passed, $(count FAILED) failed, $(count SKIPPED) skipped"
exit "$status"
