#!/bin/bash
# Runs one test program with a timeout, and prints its results as valid TAP. tests/run.sh has prove call this script.
# Usage: tests/support/run_one.sh PROGRAM
#
# prove cannot read cmocka 1.1.5's TAP directly: each group of tests has its own plan and restarts the numbering, a
# skip is "not ok", and a failed group setup or teardown is test 0. Here all groups become one stream, and any other
# output becomes comments. A crash, a timeout or a bad exit status becomes one more failed test.
#
# A program that prints no plan is a single test: exit status 0 is a pass, and 77 a skip. A test gives the reason for a
# skip by first printing "# requires FEATURE", where FEATURE is an argument of machine_has.sh.
set -euo pipefail

output=$(mktemp)
trap 'rm -f "$output"' EXIT

# The output goes to a file, because an orphaned child of the test could hold a pipe open for ever.
# timeout passes a signal on to everything that the program started.
CMOCKA_MESSAGE_OUTPUT=TAP timeout --kill-after=5 "$JOSTLE_TEST_TIMEOUT_S" "$1" </dev/null >"$output" 2>&1 &
timeout=$!
trap 'kill "$timeout"; exit 130' INT TERM
wait "$timeout" 2>/dev/null && status=0 || status=$?

awk -v program="$1" -v status="$status" '
    # Prints one TAP result, and appends a line to the file from which tests/run.sh takes the totals.
    function report(verdict, name) {
        print (verdict == "FAILED" ? "not ok " : "ok ") ++total " - " name (verdict == "SKIPPED" ? " # SKIP" : "")
        print verdict ": " program ": " name >>ENVIRON["JOSTLE_TEST_RESULTS"]
        fflush(ENVIRON["JOSTLE_TEST_RESULTS"])
        any_failed = any_failed || verdict == "FAILED"
        feature = ""
    }

    # machine_has.sh exits with 1 only for a feature that it knows and finds missing.
    function report_skip(name) {
        name = name (feature ? " (requires " feature ")" : " (no reason given)")
        if (!ENVIRON["JOSTLE_CHECK_SKIPS"] || system("tests/support/machine_has.sh " feature " >/dev/null 2>&1") == 1)
            report("SKIPPED", name)
        else
            report("FAILED", "unexpected skip of " name)
    }

    /^1\.\.[0-9]+$/ && done == planned { planned = substr($0, 4) + 0; done = 0; has_plan = 1; next }
    /^TAP version |^# ok - / { next }
    /^# requires [a-z0-9_-]+$/ { feature = $3; next }

    # The result of the next test. It may follow output that did not end its line.
    done < planned && !/^# / && match($0, "(not )?ok " (done + 1) " (- |# SKIP )") {
        if (RSTART > 1) print "# " substr($0, 1, RSTART - 1)
        result = substr($0, RSTART)
        last_name = substr(result, RLENGTH + 1)
        sub(/ # SKIP.*/, "", last_name)
        done++
        if (result ~ /# SKIP/) report_skip(last_name)
        else report(result ~ /^ok/ ? "PASSED" : "FAILED", last_name)
        next
    }

    # A failure outside the plan. After a failed group setup, none of the planned tests runs.
    sub(/^not ok [0-9]+ (- )?/, "") { if (/GROUP SETUP/) done = planned; report("FAILED", $0); next }

    { print (/^# / ? "" : "# ") $0 }

    END {
        ending = status == 124 ? "timed out after " ENVIRON["JOSTLE_TEST_TIMEOUT_S"] " s" : "exit status " status
        if (done < planned)
            report("FAILED", ending " in test " (done + 1) " of " planned (done ? ", which follows " last_name : ""))
        else if (status == 77 && !has_plan)
            report_skip("the whole program")
        else if (status != 0 && (!any_failed || status == 124))
            report("FAILED", ending)
        else if (!has_plan && !any_failed)
            report("PASSED", "the whole program")
        else if (total == 0) {
            # Only a sanitizer build may filter out every test of a program.
            feature = "no-sanitizer"
            report_skip("a program with no tests")
        }
        print "1.." total
    }' "$output"
