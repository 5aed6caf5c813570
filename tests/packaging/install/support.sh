# shellcheck shell=bash
# Runs shell functions as tests, each in a subshell with an empty $scratch, and reports as cmocka does.

fail() {
    echo "$*"
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# expect_text FILE TEXT
expect_text() { grep -qF -- "$2" "$1" || fail "expected \"$2\" in: $(cat "$1")"; }

# start_daemon_from PREFIX runs the real daemon at $JOSTLE_SOCKET until the test ends.
start_daemon_from() {
    export JOSTLE_SOCKET=$scratch_root/$BASHPID.sock
    "$1/bin/jostled" --socket "$JOSTLE_SOCKET" 2>"$scratch/daemon.log" &
    daemon=$!
    trap 'kill "$daemon"; wait "$daemon"' EXIT
    until "$1/bin/jostlectl" status >/dev/null 2>&1; do
        kill -0 "$daemon" || fail "the daemon ended: $(cat "$scratch/daemon.log")"
        sleep 0.02
    done
}

start_daemon() { start_daemon_from "$JOSTLE_BUILD"; }

run_tests() {
    local name status any_failed=0
    scratch_root=$(mktemp -d)
    trap 'rm -rf "$scratch_root"' EXIT
    for name; do
        echo "[ RUN      ] $name"
        scratch=$scratch_root/$name
        mkdir "$scratch"
        # On a line of its own, since bash ignores -e in anything that is a condition.
        (
            set -euo pipefail
            "$name"
        )
        status=$?
        case $status in
        0) echo "[       OK ] $name" ;;
        77) echo "[  SKIPPED ] $name" ;;
        *) echo "[  FAILED  ] $name" && any_failed=1 ;;
        esac
    done
    return "$any_failed"
}
