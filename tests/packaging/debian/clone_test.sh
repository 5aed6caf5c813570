#!/bin/bash
# git clone, make, make install.
source tests/packaging/debian/outside.sh
unset BUILD PREFIX DESTDIR

# Objects of the very same sources are lent, with the lists of their headers, so one that is not committed still fails.
lend_objects() {
    git diff --quiet HEAD || return 0
    mkdir -p "$1/build"
    cp -R "$JOSTLE_BUILD/obj" "$1/build"
    find "$1/build" -name '*.d' -exec sed -i -E '1s|^[^ :]*obj/|build/obj/|' {} +
}

the_example_runs_from_an_installed_clone() {
    git rev-parse HEAD >/dev/null 2>&1 || skip "this is not a git checkout"
    git -c advice.detachedHead=false clone --quiet . "$scratch/clone"
    lend_objects "$scratch/clone"
    note_checkouts_results
    cd "$scratch"
    make --silent -C clone -j"$(nproc)"
    make --silent -C clone install PREFIX="$scratch/prefix" >/dev/null
    [[ -z $(git -C clone status --porcelain) ]] || fail "building left files that git does not ignore"
    rm -rf clone
    use_installed "$scratch/prefix" "$scratch/prefix/lib" prefix/share/doc/jostle/examples/game.c
}

run_tests the_example_runs_from_an_installed_clone
