# shellcheck shell=bash
# Builds the project in game/ outside the checkout, and compares what it prints with the native build.
source tests/support/library.sh
unset JOSTLE_THREADS JOSTLE_RECORD LD_LIBRARY_PATH CFLAGS CXXFLAGS LDFLAGS CMAKE_BUILD_TYPE CMAKE_GENERATOR CMAKE_PREFIX_PATH
readonly frames=8

# manual_example TEXT prints the CMake example of the manual that contains the text.
manual_example() {
    awk -v text="$1" -v RS='```' 'sub(/^cmake\n/, "") && index($0, text) { print; found = 1 } END { exit !found }' \
        docs/reference/cmake.md
}

# copy_game FOLDER sets $game, which the other functions use.
copy_game() {
    game=$1
    export JOSTLE_SOCKET=${scratch:?}/absent.sock
    cp -R tests/packaging/cmake/game "$game"
    xargs cp -t "$game" <<<"${TRANSCRIPT_OBJECTS:?}"
}

quietly() { "$@" >"$scratch/log" 2>&1 || fail "$(tail -n 40 "$scratch/log")"; }

configure() { quietly cmake -S "$game" -B "$game/build" "$@"; }

build() { quietly cmake --build "$game/build" --target "$@"; }

# expect_refusal TEXT CMAKE_ARGUMENT...
expect_refusal() {
    if cmake "${@:2}" >"$scratch/log" 2>&1; then fail "cmake ${*:2} succeeded"; fi
    tr -s ' \n' ' ' <"$scratch/log" >"$scratch/message"
    expect_text "$scratch/message" "$1"
}

# expect_native PROGRAM LIBRARY also requires the program to load that shared library of jostle's, or none if it is "".
expect_native() {
    [[ -s $scratch/native ]] || "$JOSTLE_BUILD/tests/system/embedded/transcript-static" "$frames" >"$scratch/native"
    expect_text "$scratch/native" lively
    "$game/build/$1" "$frames" | diff "$scratch/native" -
    expect_equal "$(readelf --dynamic "$game/build/$1" | grep -oP 'NEEDED.*\[\Klibjostle[^]]*')" "$2"
}
