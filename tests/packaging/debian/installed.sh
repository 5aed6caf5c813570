# shellcheck shell=bash
# Builds and runs the example game against an installed jostle, and compares the results with this build's.
source tests/support/test.sh

# town_hash PREFIX SCENE_FOLDER
town_hash() { "$1/bin/jostlectl" run "$2/town.yaml" --frames 10 --private 2>"$scratch/progress" | grep -E '^Mesh town|hash'; }

# Saves this build's results. Call it from the source tree, before check_installed.
save_expected_results() {
    (start_daemon && "$JOSTLE_BUILD/examples/game") >"${scratch:?}/game.expected"
    town_hash "$JOSTLE_BUILD" config/scenes >"$scratch/town.expected"
    expect_text "$scratch/game.expected" hash
    expect_text "$scratch/town.expected" hash
}

# check_installed PREFIX LIBRARY_FOLDER EXAMPLE_SOURCE must be called from $scratch.
check_installed() {
    local library flags
    export PKG_CONFIG_LIBDIR=$2/pkgconfig LD_LIBRARY_PATH=$2
    start_daemon_from "$1"
    for library in jostle jostle-embedded; do
        read -ra flags < <(pkg-config --define-variable=prefix="$1" --cflags --libs "$library")
        cc "$3" "${flags[@]}" -o game
        ldd game >needs
        expect_text needs "$2/lib$library.so.1"
        ./game | diff game.expected -
    done
    town_hash "$1" "$1/share/jostle/scenes" | diff town.expected -
}
