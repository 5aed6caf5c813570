# shellcheck shell=bash
# The framework of the shell tests. A script sources this file, defines each test as a function, and passes their
# names to run_tests. Each test runs in a subshell with `set -euo pipefail` and an empty folder, $scratch.

readonly skipped_status=77

fail() {
    echo "$*"
    exit 1
}

# skip_for_lack_of FEATURE skips the current test. machine_has.sh lists the features whose absence CI accepts.
skip_for_lack_of() {
    echo "# requires $1"
    exit "$skipped_status"
}

# require FEATURE... skips the current test unless machine_has.sh finds every feature.
require() {
    local feature
    for feature; do tests/support/machine_has.sh "$feature" || skip_for_lack_of "$feature"; done
}

# require_programs PROGRAM... skips the current test unless every program is installed.
require_programs() {
    local program
    for program; do command -v "$program" >/dev/null || skip_for_lack_of "${program##*/}"; done
}

# expect_text FILE TEXT
expect_text() { grep -qF -- "$2" "$1" || fail "expected \"$2\" in: $(cat "$1")"; }

# expect_equal ACTUAL EXPECTED
expect_equal() { [[ $1 == "$2" ]] || fail "expected \"$2\", but got \"$1\""; }

# start_daemon_from PREFIX runs PREFIX/bin/jostled until the test ends, and exports its private socket as JOSTLE_SOCKET.
start_daemon_from() {
    local bin=$1/bin
    # A path under $scratch could be too long for a socket.
    export JOSTLE_SOCKET=$scratch_root/$BASHPID.sock
    "$bin/jostled" --socket "$JOSTLE_SOCKET" 2>"$scratch/daemon.log" &
    daemon=$!
    trap 'kill "$daemon"; wait "$daemon"' EXIT
    until "$bin/jostlectl" status >/dev/null 2>&1; do
        kill -0 "$daemon" || fail "the daemon exited: $(cat "$scratch/daemon.log")"
        sleep 0.02
    done
}

start_daemon() { start_daemon_from "$JOSTLE_BUILD"; }

# run_tests FUNCTION... reports in TAP, and returns 1 if any test failed.
run_tests() {
    local name number=0 any_failed=0
    scratch_root=$(mktemp -d)
    trap 'rm -rf "$scratch_root"' EXIT
    echo "1..$#"
    for name; do
        number=$((number + 1))
        scratch=$scratch_root/$name
        mkdir "$scratch"
        # The subshell must not be part of a condition, because bash ignores -e there.
        (
            set -euo pipefail
            "$name"
        )
        case $? in
        0) echo "ok $number - $name" ;;
        "$skipped_status") echo "ok $number - $name # SKIP" ;;
        *) echo "not ok $number - $name" && any_failed=1 ;;
        esac
    done
    return "$any_failed"
}
