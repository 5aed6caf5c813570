# shellcheck shell=bash
source tests/packaging/install/support.sh

readonly public_headers=(client/include/jostle.h client/include/jostle/*.h shm/include/jostle/*.h)

declared_functions() { grep -ohE '\bjostle_[a-z_]+\(' "${public_headers[@]}" | tr -d '(' | sort -u; }

# public_names HEADER...: every function, type and constant, but no guard, variable or family such as JOSTLE_UP_*.
public_names() { grep -ohE '\b(jostle|JOSTLE)_\w+' "$@" | grep -vE '_$|_H$|^JOSTLE_(EXTENSION|SOCKET|THREADS|RECORD)$' | sort -u; }

# expect_all_named LIST FILE
expect_all_named() {
    local missing
    [[ -s $1 ]] || fail "there are no names to look for"
    missing=$(grep -oE '\w+' "$2" | sort -u | comm -13 - <(sort -u "$1"))
    [[ -z $missing ]] || fail "$2 lacks: $missing"
}

# expect_same_recordings FOLDER FOLDER: both have the same files, which replay and have the same frames.
expect_same_recordings() {
    local file
    diff <(ls "$1") <(ls "$2")
    for file in "$2"/*; do
        { "$JOSTLE_BUILD/bin/jostlectl" diff "$1/${file##*/}" "$file" &&
            "$JOSTLE_BUILD/bin/jostlectl" replay "$file"; } >"$scratch/said" 2>&1 || fail "$(cat "$scratch/said")"
    done
}
