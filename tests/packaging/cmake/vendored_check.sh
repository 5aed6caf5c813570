#!/bin/bash
# Tests FetchContent and add_subdirectory under a game's hostile flags. `make check-cmake` runs this script.
# The engine is slow to compile, so the first test builds it and the later ones share that build.
source tests/packaging/cmake/game.sh

copy_jostle() { mkdir -p "$1" && cp -R CMakeLists.txt Makefile client cmake daemon shm "$1"; }

use_shared_build() {
    game="$scratch_root/a game"
    built=$game/build/third_party/jostle
    export JOSTLE_SOCKET=$scratch/absent.sock
}

fetch_content_gives_the_native_bits() {
    local repository=$scratch/jostle
    copy_jostle "$repository"
    export GIT_CONFIG_GLOBAL=/dev/null
    git -C "$repository" init --quiet --initial-branch=main
    git -C "$repository" add .
    git -C "$repository" -c user.name=test -c user.email=test@example.com commit --quiet --message=jostle
    use_shared_build
    copy_game "$game"
    # These are the folders that add_subdirectory will use, so that it finds the objects up to date.
    echo 'include(hostile.cmake)' >"$game/jostle.cmake"
    manual_example FetchContent |
        sed "s|https://[^ ]*|file://$repository SOURCE_DIR \"$game/third_party/jostle\" BINARY_DIR \"$built\"|" \
            >>"$game/jostle.cmake"
    configure -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_C_COMPILER_LAUNCHER="$PWD/tests/packaging/cmake/borrow_kernels.sh"
    build all
    expect_native game ""
    expect_equal "$(find "$built" -name 'libjostle.*' -o -name '*.so' -o -name connect.c.o)" ""
}

add_subdirectory_gives_the_native_bits_from_a_shared_library() {
    use_shared_build
    { echo 'include(hostile.cmake)' && manual_example add_subdirectory; } >"$game/jostle.cmake"
    configure -DBUILD_SHARED_LIBS=ON
    build all
    expect_native game libjostle-embedded.so.1
}

the_client_library_plays_on_a_daemon() {
    use_shared_build
    build client client_static
    start_daemon
    expect_native client libjostle.so.1
    expect_native client_static ""
}

exports() { nm --defined-only --extern-only "$@" | awk 'NF == 3 { print $3 }' | sort; }

the_libraries_export_what_the_makefiles_do() {
    local library
    use_shared_build
    for library in libjostle libjostle-embedded; do
        diff <(declared_functions) <(exports "$built/$library.a")
        diff <(exports --dynamic "$JOSTLE_BUILD/lib/$library.so") <(exports --dynamic "$built/$library.so")
    done
}

# The transcript runs only this machine's widest kernels, so read the machine code of the others.
no_arithmetic_is_fused_and_loading_sets_no_float_mode() {
    use_shared_build
    objdump --disassemble "$built/libjostle-embedded.so" >"$scratch/code"
    if grep -E -m 5 '\svfn?m(add|sub)|\sfn?m(add|sub|la|ls)\s|set_fast_math' "$scratch/code"; then fail "the library has the code above"; fi
}

the_game_gets_only_the_public_headers() {
    use_shared_build
    jq -r '.[].command | select(contains("/game.dir/"))' "$game/build/compile_commands.json" |
        grep -oP 'third_party/jostle\K[^"]*' | sort | diff <(printf '%s\n' /client/include /shm/include) -
}

# Turns compiler commands into lines of a source, its instruction set if it is a kernel, and one of its flags.
flags_by_source() {
    awk '/ -c / {
        source = isa = ""
        for (i = 1; i <= NF; i++) {
            if ($i == "-c") source = $(i + 1)
            if ($i ~ /^-DLANES_/) isa = $i
        }
        sub(/^\/.*\/vendored\//, "", source)
        for (i = 1; i <= NF; i++) if ($i ~ /^-([DUOfm]|std|pthread)/) print source, isa, $i
    }' | sort -u
}

cmake_compiles_the_makefiles_sources_with_their_flags() {
    make --dry-run BUILD="$scratch/make" CFLAGS=-O2 CPPFLAGS= "$scratch"/make/lib/libjostle{,-embedded}.a |
        flags_by_source >"$scratch/by_make"
    copy_jostle "$scratch/vendored"
    quietly cmake -S "$scratch/vendored" -B "$scratch/cmake" -DCMAKE_BUILD_TYPE=Debug -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    jq -r '.[].command' "$scratch/cmake/compile_commands.json" | flags_by_source >"$scratch/by_cmake"
    expect_text "$scratch/by_make" "kernels_simd.c -DLANES_SCALAR -ffp-contract=off"
    diff <(cut -d ' ' -f 1,2 "$scratch/by_make" | sort -u) <(cut -d ' ' -f 1,2 "$scratch/by_cmake" | sort -u)
    expect_equal "$(comm -23 "$scratch/by_make" "$scratch/by_cmake")" ""
}

msvc_is_told_what_to_do_instead() {
    # MSVC is not here, so this sets the variables that it would.
    echo 'set(WIN32 1)' >"$scratch/windows.cmake"
    expect_refusal "Build jostle-embedded.dll with MinGW" -S . -B "$scratch/build" -DCMAKE_PROJECT_INCLUDE="$scratch/windows.cmake"
}

a_build_in_the_source_folder_leaves_the_makefile_alone() {
    copy_jostle "$scratch/jostle"
    expect_refusal "Name a build folder" -S "$scratch/jostle" -B "$scratch/jostle"
    cmp Makefile "$scratch/jostle/Makefile"
}

run_tests \
    fetch_content_gives_the_native_bits \
    add_subdirectory_gives_the_native_bits_from_a_shared_library \
    the_client_library_plays_on_a_daemon \
    the_libraries_export_what_the_makefiles_do \
    no_arithmetic_is_fused_and_loading_sets_no_float_mode \
    the_game_gets_only_the_public_headers \
    cmake_compiles_the_makefiles_sources_with_their_flags \
    msvc_is_told_what_to_do_instead \
    a_build_in_the_source_folder_leaves_the_makefile_alone
