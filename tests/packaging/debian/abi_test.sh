#!/bin/bash
# Tests the ABI check of `make lint` by running it on modified copies of the client library.
source tests/support/test.sh

# change FILE SED_SCRIPT edits the copy of a source file.
change() {
    [[ -d $scratch/client ]] || cp -R client shm "$scratch"
    cp "$scratch/$1" "$scratch/before"
    sed -i "$2" "$scratch/$1"
    if cmp -s "$scratch/$1" "$scratch/before"; then fail "$2 changed nothing in $1"; fi
}

# Builds the modified library and checks its ABI. Leaves the shell in $scratch, with the output in ./report.
check_copy() {
    local sources
    mapfile -t sources < <(make --dry-run --always-make BUILD=none none/lib/libjostle.so.1 | grep -oP -- '-c \K\S+\.c')
    cd "$scratch"
    cc -g -shared -fPIC -D_GNU_SOURCE -I. -Ishm/include -Iclient/include -Wl,--version-script=client/lib/libjostle.map \
        "${sources[@]}" -o library.so || fail "the copy does not build"
    client/abi/abi.sh check library.so >report 2>&1
}

expect_break() {
    if check_copy; then fail "the check passed"; fi
    expect_text report "$1"
}

a_new_function_flag_and_last_field_pass_once_they_are_recorded() {
    change client/include/jostle.h 's/^} jostle_options;/uint64_t added;\n&\nenum { JOSTLE_ADDED = 1 };\nint jostle_added(void);/'
    change client/lib/error.c "\$a int jostle_added(void) { return 1; }"
    change client/lib/libjostle.map "\$a JOSTLE_99 { global: jostle_added; };"
    check_copy || fail "$(cat report)"
    if client/abi/abi.sh covers library.so 2>report; then fail "the old baseline was said to cover the additions"; fi
    expect_text report jostle_added
    client/abi/abi.sh record library.so
    client/abi/abi.sh covers library.so
    expect_text client/abi/constants.txt "JOSTLE_ADDED == 1"
}

a_field_in_the_middle_fails() {
    change client/include/jostle.h 's/^    uint64_t solve_ns;/uint64_t added;\n&/'
    expect_break "struct jostle_output"
}

a_changed_type_fails_even_in_a_struct_that_has_grown() {
    change client/include/jostle.h 's/^} jostle_level_info;/uint64_t added;\n&/; s/uint64_t size_bytes; /double size_bytes; /'
    expect_break size_bytes
}

a_removed_function_fails() {
    change client/lib/libjostle.map /jostle_fd/d
    expect_break jostle_fd
}

a_changed_flag_fails() {
    change shm/include/jostle/records.h 's/JOSTLE_AGENT_GHOST = 1 << 4/JOSTLE_AGENT_GHOST = 1 << 5/'
    expect_break JOSTLE_AGENT_GHOST
}

run_tests \
    a_new_function_flag_and_last_field_pass_once_they_are_recorded \
    a_field_in_the_middle_fails \
    a_changed_type_fails_even_in_a_struct_that_has_grown \
    a_removed_function_fails \
    a_changed_flag_fails
