#!/bin/bash
# Compiles the C code of docs/guide/ straight from the pages, and checks that it does what they say.
source tests/support/test.sh
unset JOSTLE_THREADS JOSTLE_RECORD

readonly first_page=docs/guide/first-crowd.md

# blocks LANGUAGE PAGE... prints the fenced blocks of one language. C blocks get a #line, so that the compiler
# reports errors at their place in the page.
blocks() {
    awk -v language="$1" '
        /^```/ {
            is_wanted = $0 == "```" language
            if (is_wanted && language == "c") printf "#line %d \"%s\"\n", FNR + 1, FILENAME
            next
        }
        is_wanted' "${@:2}"
}

# compile ARGUMENT... sees only the public headers, as a game does. An unused static function is an error, so a
# function cannot be added to the guide without a check.
compile() {
    # shellcheck disable=SC2086 # CC and CFLAGS are lists of words
    $CC $CFLAGS -std=c17 -ffp-contract=off -fno-tree-vectorize -Wall -Wextra -Wconversion -Wshadow -Werror \
        -Iclient/include -Ishm/include "$@" -pthread -lm
}

the_first_crowd_prints_what_its_page_shows() {
    blocks c "$first_page" >"$scratch/crowd.c"
    compile "$scratch/crowd.c" "$JOSTLE_BUILD/lib/libjostle.a" -o "$scratch/crowd"
    start_daemon
    "$scratch/crowd" >"$scratch/printed"
    blocks text "$first_page" | diff - "$scratch/printed"
}

the_code_of_every_page_does_what_the_page_says() {
    local page
    blocks c "$first_page" >"$scratch/guide.c"
    for page in docs/guide/*.md; do
        [[ $page == "$first_page" ]] || blocks c "$page" >>"$scratch/guide.c"
    done
    compile -I"$scratch" -x c tests/system/guide/checks.inc -x none "$JOSTLE_BUILD/lib/libjostle-embedded.a" \
        -Wl,--wrap=jostle_wait -lcmocka -o "$scratch/checks"
    "$scratch/checks" >"$scratch/log" 2>&1 || fail "$(cat "$scratch/log")"
}

run_tests the_first_crowd_prints_what_its_page_shows the_code_of_every_page_does_what_the_page_says
