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
