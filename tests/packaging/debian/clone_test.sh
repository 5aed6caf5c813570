#!/bin/bash
# Tests that a fresh clone builds and installs a working jostle.
source tests/packaging/debian/installed.sh
unset BUILD PREFIX DESTDIR

# Saves time by copying this build's objects into the clone, if the sources are identical. The dependency files are
# copied too, so a header that was never committed still fails the build.
reuse_objects() {
    git diff --quiet HEAD || return 0
    mkdir -p "$1/build"
    cp -R "$JOSTLE_BUILD/obj" "$1/build"
    find "$1/build" -name '*.d' -exec sed -i -E '1s|^[^ :]*obj/|build/obj/|' {} +
}

the_example_runs_from_an_installed_clone() {
    require git-checkout
    git -c advice.detachedHead=false clone --quiet . "$scratch/clone"
    reuse_objects "$scratch/clone"
    save_expected_results
    cd "$scratch"
    make --silent -C clone -j"$(nproc)"
    make --silent -C clone install PREFIX="$scratch/prefix" >/dev/null
    [[ -z $(git -C clone status --porcelain) ]] || fail "building left files that git does not ignore"
    rm -rf clone
    check_installed "$scratch/prefix" "$scratch/prefix/lib" prefix/share/doc/jostle/examples/game.c
}

run_tests the_example_runs_from_an_installed_clone
