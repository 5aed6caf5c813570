#!/bin/bash
# Runs test programs side by side, shows each one's output in one piece, and ends with the total.
# Usage: tests/run.sh JOBS TIMEOUT_SECONDS PROGRAM...
#
# A program that prints cmocka's "[ RUN      ]" lines counts once for each. Any other counts once, by
# its exit status: 0 is a pass and 77 a skip.
set -euo pipefail

readonly jobs=$1 timeout_s=$2 skipped_status=77
shift 2
logs=$(mktemp -d)
declare -A program_of=() start_of=()
passed=0 failed=0 skipped=0 failures=()

# A test that runs make must not inherit our job server, and the counts need cmocka's usual format.
unset MAKEFLAGS MFLAGS MAKELEVEL CMOCKA_MESSAGE_OUTPUT

# timeout passes the signal on to everything that its program started.
stop_all() {
    for pid in "${!program_of[@]}"; do kill "$pid" 2>/dev/null || true; done
    wait
    rm -rf "$logs"
}
trap stop_all EXIT
trap 'exit 130' INT TERM

start() {
    (exec timeout --kill-after=5 "$timeout_s" "$1" </dev/null >"$logs/$BASHPID" 2>&1) &
    program_of[$!]=$1 start_of[$!]=$SECONDS
}

# Prints "passed failed skipped". A test that began and has no verdict crashed, so it counts as failed.
count() {
    awk -v status="$2" -v skipped_status="$skipped_status" '
        /\[ RUN      \]/ { begun++; running = 1 }
        running && /\[       OK \]/ { passed++; running = 0 }
        running && /\[  SKIPPED \]/ { skipped++; running = 0 }
        /\[  FAILED  \]/ { running = 0 }
        END {
            failed = begun - passed - skipped
            if (!begun && status == 0) passed = 1
            else if (!begun && status == skipped_status) skipped = 1
            else if (status != 0 && !failed) failed = 1
            print passed + 0, failed + 0, skipped + 0
        }' "$1"
}

report() {
    local program=$1 log=$2 status=$3 seconds=$4 its_passed its_failed its_skipped
    read -r its_passed its_failed its_skipped < <(count "$log" "$status")
    passed=$((passed + its_passed)) failed=$((failed + its_failed)) skipped=$((skipped + its_skipped))
    echo "--- $program ($seconds s)"
    if ((its_failed == 0)); then
        grep -avE '^\[( RUN      |==========|  PASSED  )\]' "$log" || true
        return
    fi
    cat "$log"
    if ((status == 124)); then
        failures+=("$program (stopped after $timeout_s s)")
    else
        failures+=("$program (exit status $status)")
    fi
}

# Polls, because `wait -n` misses a job that a signal ended before the call.
finish_one() {
    local pid status
    while true; do
        for pid in "${!program_of[@]}"; do
            kill -0 "$pid" 2>/dev/null && continue
            wait "$pid" && status=0 || status=$?
            report "${program_of[$pid]}" "$logs/$pid" "$status" $((SECONDS - start_of[$pid]))
            unset "program_of[$pid]"
            return
        done
        sleep 0.05
    done
}

if (($# == 0)); then
    echo "There are no tests to run. Does TEST_ONLY match part of a test program's path?" >&2
    exit 2
fi
for program; do
    ((${#program_of[@]} < jobs)) || finish_one
    start "$program"
done
while ((${#program_of[@]} > 0)); do finish_one; done

echo
for failure in "${failures[@]}"; do echo "FAILED: $failure"; done
echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0))
