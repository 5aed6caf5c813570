#!/bin/bash
# Tests `make install` and `make uninstall` in temporary folders.
source tests/support/test.sh
unset PREFIX DESTDIR SYSCONFDIR UNITDIR SYSUSERSDIR LDCONFIG
read -ra cflags <<<"${CFLAGS:-}"
read -ra cc <<<"${CC:-cc}"

# --old-file prevents a rebuild, because other tests are running these programs.
run_make() { make --silent --old-file=all BUILD="$JOSTLE_BUILD" "$@" >"$scratch/make.log"; }

files_under() { (cd "$1" && find . ! -type d ! -path '*/share/doc/*' ! -name 'jostle_*.3' | LC_ALL=C sort); }

a_staged_install_has_every_file_and_no_staging_path() {
    local stage="$scratch/a stage"
    umask 077
    run_make install PREFIX=/usr DESTDIR="$stage"
    diff - <(files_under "$stage") <<'END'
./etc/jostle/jostle.yaml
./usr/bin/jostlectl
./usr/bin/jostled
./usr/include/jostle.h
./usr/include/jostle/gameplay.h
./usr/include/jostle/geometry.h
./usr/include/jostle/navigation.h
./usr/include/jostle/records.h
./usr/include/jostle/status.h
./usr/include/jostle/store.h
./usr/include/jostle/store_records.h
./usr/lib/cmake/jostle/jostle-config-version.cmake
./usr/lib/cmake/jostle/jostle-config.cmake
./usr/lib/libjostle-embedded.a
./usr/lib/libjostle-embedded.so
./usr/lib/libjostle-embedded.so.1
./usr/lib/libjostle.a
./usr/lib/libjostle.so
./usr/lib/libjostle.so.1
./usr/lib/pkgconfig/jostle-embedded.pc
./usr/lib/pkgconfig/jostle.pc
./usr/lib/systemd/system/jostle.service
./usr/lib/systemd/system/jostle.socket
./usr/lib/sysusers.d/jostle.conf
./usr/libexec/jostle/import-mesh
./usr/share/bash-completion/completions/jostlectl
./usr/share/bash-completion/completions/jostled
./usr/share/jostle/prometheus/alerts.yml
./usr/share/jostle/scenes/blast.yaml
./usr/share/jostle/scenes/clash.yaml
./usr/share/jostle/scenes/gate.yaml
./usr/share/jostle/scenes/giants.yaml
./usr/share/jostle/scenes/river.yaml
./usr/share/jostle/scenes/town-hills.png
./usr/share/jostle/scenes/town.obj
./usr/share/jostle/scenes/town.yaml
./usr/share/man/man1/jostlectl.1
./usr/share/man/man3/jostle.3
./usr/share/man/man5/jostle-scene.5
./usr/share/man/man5/jostle.yaml.5
./usr/share/man/man8/jostled.8
END
    expect_text "$stage/usr/lib/systemd/system/jostle.service" \
        "ExecStart=/usr/bin/jostled --config /etc/jostle/jostle.yaml"
    if grep -rIE "$scratch|@[A-Z_]+@" "$stage/usr/lib"; then fail "a template was filled in wrongly"; fi
    [[ -z $(find "$stage" -mindepth 1 ! -perm -o=r) ]] || fail "the installer's umask hid some files"
}

the_units_command_accepts_the_installed_configuration() {
    local command
    run_make install PREFIX="$scratch"
    read -ra command < <(sed -n 's/^ExecStart=//p' "$scratch/lib/systemd/system/jostle.service")
    "${command[@]}" --check >"$scratch/settings"
    expect_text "$scratch/settings" "substeps:"
}

an_edited_configuration_survives_install_and_uninstall() {
    run_make install PREFIX="$scratch/prefix"
    echo "cores: [1]" >"$scratch/prefix/etc/jostle/jostle.yaml"
    run_make install PREFIX="$scratch/prefix"
    run_make uninstall PREFIX="$scratch/prefix"
    expect_equal "$(cat "$scratch/prefix/etc/jostle/jostle.yaml")" "cores: [1]"
}

uninstall_leaves_no_file() {
    run_make install PREFIX="$scratch/prefix"
    run_make uninstall PREFIX="$scratch/prefix"
    expect_equal "$(find "$scratch/prefix" ! -type d)" ""
}

a_relative_prefix_or_one_with_spaces_is_refused() {
    for prefix in relative "/with space"; do
        if run_make install PREFIX="$prefix" DESTDIR="$scratch/stage/" 2>"$scratch/errors"; then
            fail "installed to $prefix"
        fi
        expect_text "$scratch/errors" "give a full path"
    done
    [[ ! -e $scratch/stage ]]
}

systemd_accepts_the_units() {
    require_programs systemd-analyze
    run_make install PREFIX="$scratch"
    systemd-analyze verify --recursive-errors=no --man=no "$scratch"/lib/systemd/system/jostle.{socket,service}
}

expect_confined() {
    require systemd-offline-analysis
    # The threshold is in tenths, so this allows an exposure score of at most 2.0.
    systemd-analyze security --offline=true --threshold=20 "$scratch/lib/systemd/system/jostle.service" \
        >"$scratch/score" 2>&1 || fail "$(cat "$scratch/score")"
}

the_service_is_confined() {
    require_programs systemd-analyze
    run_make install PREFIX="$scratch"
    expect_confined
}

the_manuals_drop_in_is_valid_and_leaves_it_confined() {
    local unit=$scratch/lib/systemd/system/jostle.service
    require_programs systemd-analyze
    run_make install PREFIX="$scratch"
    sed -n '/^.Service.$/,/^\x60/{/^\x60/!p}' docs/guide/install.md >>"$unit"
    expect_text "$unit" RestrictRealtime=no
    systemd-analyze verify --recursive-errors=no --man=no "$unit"
    expect_confined
}

sysusers_makes_the_user_and_group() {
    require_programs systemd-sysusers
    run_make install PREFIX=/usr DESTDIR="$scratch"
    systemd-sysusers --dry-run --root="$scratch" >"$scratch/plan" 2>&1
    expect_text "$scratch/plan" "Creating group 'jostle'"
    expect_text "$scratch/plan" "Creating user 'jostle'"
}

# build_example LINKER_OPTION [PKG_CONFIG_OPTION] builds a copy of the example, so that only installed headers are found.
build_example() {
    local includes libs
    export PKG_CONFIG_PATH=$scratch/lib/pkgconfig
    read -ra includes < <(pkg-config --cflags "${module:-jostle}")
    read -ra libs < <(pkg-config --libs "${@:2}" "${module:-jostle}")
    cp client/examples/game.c "$scratch"
    "${cc[@]}" "${cflags[@]}" "${includes[@]}" "$scratch/game.c" "-Wl,$1" "${libs[@]}" -Wl,-Bdynamic -lm \
        -o "$scratch/game"
    readelf --dynamic "$scratch/game" >"$scratch/needs"
}

play_on_installed_daemon() {
    start_daemon_from "$scratch"
    "$scratch/game" >"$scratch/game.log"
}

the_example_runs_with_the_installed_shared_library() {
    run_make install PREFIX="$scratch"
    build_example -Bdynamic
    expect_text "$scratch/needs" libjostle.so.1
    LD_LIBRARY_PATH=$scratch/lib play_on_installed_daemon
}

the_example_runs_with_the_installed_static_library() {
    run_make install PREFIX="$scratch"
    build_example -Bstatic --static
    if grep libjostle "$scratch/needs"; then fail "the game needs the shared library"; fi
    play_on_installed_daemon
}

the_example_links_with_either_installed_embedded_library() {
    local module=jostle-embedded
    export JOSTLE_SOCKET=$scratch/absent.sock
    run_make install PREFIX="$scratch"
    build_example -Bstatic --static
    if grep libjostle "$scratch/needs"; then fail "the game needs a shared library"; fi
    build_example -Bdynamic
    expect_text "$scratch/needs" libjostle-embedded.so.1
    LD_LIBRARY_PATH=$scratch/lib "$scratch/game" >"$scratch/game.log"
    expect_text "$scratch/game.log" "hash after 5 s"
}

run_tests \
    the_example_links_with_either_installed_embedded_library \
    a_staged_install_has_every_file_and_no_staging_path \
    the_units_command_accepts_the_installed_configuration \
    an_edited_configuration_survives_install_and_uninstall \
    uninstall_leaves_no_file \
    a_relative_prefix_or_one_with_spaces_is_refused \
    systemd_accepts_the_units \
    the_service_is_confined \
    the_manuals_drop_in_is_valid_and_leaves_it_confined \
    sysusers_makes_the_user_and_group \
    the_example_runs_with_the_installed_shared_library \
    the_example_runs_with_the_installed_static_library
