#!/bin/bash
# Checks the exported symbols and the dependencies of libjostle, and that its header works in C99 and C++.
source tests/support/library.sh

readonly shared=$JOSTLE_BUILD/lib/libjostle.so static=$JOSTLE_BUILD/lib/libjostle.a
read -ra flags <<<"${CFLAGS:-}"
read -ra compiler <<<"${CC:-cc}"

the_shared_library_exports_the_header_under_versions() {
    nm -D --defined-only "$shared" | awk '$2 != "A" { print $3 }' | sort >"$scratch/exports"
    if grep -v '@@JOSTLE_' "$scratch/exports"; then fail "the symbols above have no version"; fi
    diff <(declared_functions) <(cut -d@ -f1 "$scratch/exports" | sort)
}

the_static_library_has_no_other_global_names() {
    diff <(declared_functions) <(nm -g --defined-only "$static" | awk 'NF == 3 { print $3 }' | sort)
}

the_library_has_a_soname_and_needs_only_libc() {
    readelf -d "$shared" >"$scratch/dynamic"
    grep -q 'SONAME.*\[libjostle\.so\.1\]' "$scratch/dynamic"
    if grep NEEDED "$scratch/dynamic" | grep -vE '\[(libc\.|ld-|lib[a-z]+san\.)'; then
        fail "the library needs the libraries above"
    fi
}

the_library_cannot_print_exit_or_signal() {
    nm -D --undefined-only "$shared" >"$scratch/imports"
    if grep -E ' _*(v?[fd]?printf(_chk)?|f?puts|f?write|perror|std(out|err)|exit|abort|assert_fail|raise|kill|signal|sigaction)(@|$)' \
        "$scratch/imports"; then fail "the library imports the symbols above"; fi
}

# CC compiles the C++ too, so that the game and the library use the same sanitizer runtime.
a_cxx_game_links_with_either_library() {
    cat >"$scratch/game.cpp" <<'END'
#include <jostle.h>
int main(int, char **arguments) {
    jostle_options options{};
    options.size = sizeof options;
    options.socket = arguments[1];
    jostle_world *world = nullptr;
    const bool absent = jostle_open(&options, &world) == JOSTLE_E_UNAVAILABLE && *jostle_last_error();
    return absent && jostle_default_profile(2.0f).max_speed == 200.0f ? 0 : 1;
}
END
    for library in "$shared" "$static"; do
        "${compiler[@]}" "${flags[@]}" -std=c++11 -Wall -Wextra -pedantic -Werror \
            -Iclient/include -Ishm/include "$scratch/game.cpp" "$library" -Wl,-rpath,"$JOSTLE_BUILD/lib" \
            -lstdc++ -o "$scratch/game"
        "$scratch/game" "$scratch/absent.sock"
    done
}

the_header_is_plain_c99() {
    "${compiler[@]}" -std=c99 -Wall -Wextra -pedantic -Werror -fsyntax-only -Iclient/include -Ishm/include \
        -x c - <<<'#include <jostle.h>'
}

run_tests \
    the_shared_library_exports_the_header_under_versions \
    the_static_library_has_no_other_global_names \
    the_library_has_a_soname_and_needs_only_libc \
    the_library_cannot_print_exit_or_signal \
    a_cxx_game_links_with_either_library \
    the_header_is_plain_c99
