#!/bin/bash
# Tests find_package(jostle) on what `make install` writes. `make check-cmake` runs this script.
source tests/packaging/cmake/game.sh
unset PREFIX DESTDIR SYSCONFDIR UNITDIR SYSUSERSDIR LDCONFIG

# install_and_move LIB leaves the tree in $prefix, which is not where it was installed for.
install_and_move() {
    quietly make --old-file=all BUILD="$JOSTLE_BUILD" install PREFIX=/opt/jostle LIB="$1" DESTDIR="$scratch/stage"
    prefix="$scratch/moved here"
    mv "$scratch/stage/opt/jostle" "$prefix"
    copy_game "$scratch/game"
    manual_example find_package >"$game/jostle.cmake"
}

every_target_gives_the_native_bits() {
    install_and_move lib
    configure -DCMAKE_PREFIX_PATH="$prefix"
    build game {client,embedded}_{static,shared} embedded
    expect_native embedded libjostle-embedded.so.1
    expect_native embedded_shared libjostle-embedded.so.1
    expect_native embedded_static ""
    start_daemon_from "$prefix"
    expect_native game libjostle.so.1
    expect_native client_shared libjostle.so.1
    expect_native client_static ""
}

lib64_is_usable() {
    install_and_move lib64
    configure -Djostle_DIR="$prefix/lib64/cmake/jostle"
    build game
}

a_multiarch_folder_is_usable_through_a_link_as_with_merged_usr() {
    local lib
    lib=lib/$("${CC:-cc}" -print-multiarch)
    install_and_move "$lib"
    mkdir "$scratch/root"
    ln -s "$prefix/lib" "$scratch/root/lib"
    configure -DCMAKE_PREFIX_PATH="$scratch/root"
    expect_text "$game/build/CMakeCache.txt" "$scratch/root/${lib%/}/cmake/jostle"
    build game
}

# ask_for ARGUMENTS writes a project that calls find_package twice, as a game's folders might.
ask_for() {
    rm -rf "$game/build"
    printf '%s\n' 'cmake_minimum_required(VERSION 3.20)' 'project(game NONE)' \
        "find_package(jostle $1 REQUIRED NO_DEFAULT_PATH PATHS \"$prefix\")"{,} >"$game/CMakeLists.txt"
}

only_suitable_requests_are_met() {
    local request version
    install_and_move lib
    version=$(grep -oP 'RELEASE_VERSION "\K[0-9.]+' shm/base/version.h)
    for request in "" 0.1 "$version EXACT" "0.1...$version" "COMPONENTS client embedded"; do
        ask_for "$request"
        configure
    done
    for request in 99 "0.1 EXACT" "0.1...<$version" 0.0.1...0.1; do
        ask_for "$request"
        expect_refusal "version: $version" -S "$game" -B "$game/build"
    done
    ask_for "COMPONENTS daemon"
    expect_refusal "but no daemon" -S "$game" -B "$game/build"
    ask_for ""
    expect_refusal "byte pointers" -S "$game" -B "$game/build" -DCMAKE_SIZEOF_VOID_P=2
}

run_tests every_target_gives_the_native_bits lib64_is_usable \
    a_multiarch_folder_is_usable_through_a_link_as_with_merged_usr only_suitable_requests_are_met
