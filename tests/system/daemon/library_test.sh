#!/bin/bash
# libjostle as a linker sees it: its names, its needs, and its use from C++.
set -euo pipefail

readonly shared=$JOSTLE_BUILD/lib/libjostle.so static=$JOSTLE_BUILD/lib/libjostle.a
read -ra flags <<<"${CFLAGS:-}"
read -ra compiler <<<"${CC:-cc}"
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

declared() {
    grep -hoE '\bjostle_[a-z_]+\(' client/include/jostle.h client/include/jostle/*.h shm/include/jostle/*.h | tr -d '(' | sort -u
}

the_shared_library_exports_the_header_under_versions() {
    nm -D --defined-only "$shared" | awk '$2 != "A" { print $3 }' | sort >"$folder/exports"
    if grep -v '@@JOSTLE_' "$folder/exports"; then return 1; fi
    diff <(declared) <(cut -d@ -f1 "$folder/exports" | sort)
}

the_static_library_has_no_other_global_names() {
    diff <(declared) <(nm -g --defined-only "$static" | awk 'NF == 3 { print $3 }' | sort)
}

it_has_a_soname_and_needs_only_libc() {
    readelf -d "$shared" >"$folder/dynamic"
    grep -q 'SONAME.*\[libjostle\.so\.1\]' "$folder/dynamic"
    ! grep NEEDED "$folder/dynamic" | grep -vE '\[(libc\.|ld-|lib[a-z]+san\.)'
}

it_cannot_print_exit_or_signal() {
    ! nm -D --undefined-only "$shared" |
        grep -E ' _*(v?[fd]?printf(_chk)?|f?puts|f?write|perror|std(out|err)|exit|abort|assert_fail|raise|kill|signal|sigaction)(@|$)'
}

# CC compiles the C++ too, so that one sanitizer runtime serves both.
a_cxx_game_links_with_either_library() {
    cat >"$folder/game.cpp" <<'END'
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
            -Iclient/include -Ishm/include "$folder/game.cpp" "$library" -Wl,-rpath,"$JOSTLE_BUILD/lib" \
            -lstdc++ -o "$folder/game"
        "$folder/game" "$folder/nobody.sock"
    done
}

the_header_is_plain_c99() {
    "${compiler[@]}" -std=c99 -Wall -Wextra -pedantic -Werror -fsyntax-only -Iclient/include -Ishm/include \
        -x c - <<<'#include <jostle.h>'
}

for name in the_shared_library_exports_the_header_under_versions the_static_library_has_no_other_global_names \
    it_has_a_soname_and_needs_only_libc it_cannot_print_exit_or_signal a_cxx_game_links_with_either_library \
    the_header_is_plain_c99; do
    echo "[ RUN      ] $name"
    "$name"
    echo "[       OK ] $name"
done
