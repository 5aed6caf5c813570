#!/bin/bash
# Checks the glibc versions that docs/reference/embedded.md states against the built libraries.
source tests/support/test.sh
readonly page=docs/reference/embedded.md

newest() { sort --version-sort | tail -n 1; }

the_libraries_need_no_newer_glibc_than_is_stated() {
    local here named library limit needed
    here=$(getconf GNU_LIBC_VERSION) || skip_for_lack_of glibc
    here=${here#glibc }
    named=$(grep -oP 'which has glibc \K[0-9.]+[0-9]' "$page")
    for library in libjostle.so.1 libjostle-embedded.so.1; do
        limit=$(grep -oP "^\| .$library. \| \K[0-9.]+" "$page")
        # Of a build with a later glibc, the page says only that the requirement follows the machine.
        [[ $(printf '%s\n' "$here" "$named" | newest) == "$named" ]] || limit=$here
        needed=$(objdump -T "$JOSTLE_BUILD/lib/$library" | grep -oP 'GLIBC_\K[0-9.]+' | newest)
        [[ $(printf '%s\n' "$needed" "$limit" | newest) == "$limit" ]] || fail "$library needs glibc $needed, not $limit"
    done
}

run_tests the_libraries_need_no_newer_glibc_than_is_stated
