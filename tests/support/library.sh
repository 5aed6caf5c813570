# shellcheck shell=bash
# Helpers for the shell tests of libjostle and libjostle-embedded: their public names and their recordings.
source tests/support/test.sh

readonly public_headers=(client/include/jostle.h client/include/jostle/*.h shm/include/jostle/*.h)

declared_functions() { grep -ohE '\bjostle_[a-z_]+\(' "${public_headers[@]}" | tr -d '(' | sort -u; }

# public_names FILE... prints the functions, types and constants that the files mention. It leaves out include guards,
# environment variables and wildcards such as JOSTLE_UP_*.
public_names() { grep -ohE '\b(jostle|JOSTLE)_\w+' "$@" | grep -vE '_$|_H$|^JOSTLE_(EXTENSION|SOCKET|THREADS|RECORD)$' | sort -u; }

# expect_all_named LIST FILE requires every line of LIST to appear in FILE as a whole word.
expect_all_named() {
    local missing
    [[ -s $1 ]] || fail "there are no names to look for"
    missing=$(grep -oE '\w+' "$2" | sort -u | comm -13 - <(sort -u "$1"))
    [[ -z $missing ]] || fail "$2 lacks: $missing"
}

# expect_same_recordings FOLDER FOLDER requires recordings with the same names and frames, which replay correctly.
expect_same_recordings() {
    local file
    diff <(ls "$1") <(ls "$2")
    for file in "$2"/*; do
        { "$JOSTLE_BUILD/bin/jostlectl" diff "$1/${file##*/}" "$file" &&
            "$JOSTLE_BUILD/bin/jostlectl" replay "$file"; } >"$scratch/output" 2>&1 || fail "$(cat "$scratch/output")"
    done
}
