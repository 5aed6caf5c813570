#!/bin/bash
# Checks that docs/reference/api.md documents exactly what the public headers declare.
source tests/support/library.sh

every_public_name_is_in_the_reference() {
    public_names "${public_headers[@]}" >"$scratch/names"
    expect_all_named "$scratch/names" docs/reference/api.md
}

every_function_is_shown_with_its_number_of_arguments() {
    local name declared described
    for name in $(declared_functions); do
        declared=$(cat "${public_headers[@]}" | tr '\n' ' ' | grep -oE "\b$name\([^)]*\);" | tr -cd ,)
        described=$(grep -oE "\b$name\([^)]*\)" docs/reference/api.md) || fail "no call of $name is shown"
        [[ $declared == "${described//[^,]/}" ]] || fail "the header differs from $described"
    done
}

the_reference_has_no_other_names() {
    public_names docs/reference/api.md >"$scratch/names"
    cat "${public_headers[@]}" >"$scratch/headers"
    expect_all_named "$scratch/names" "$scratch/headers"
}

run_tests every_public_name_is_in_the_reference every_function_is_shown_with_its_number_of_arguments \
    the_reference_has_no_other_names
