#!/bin/bash
# Tests the Godot extension in a headless Godot. `make check-godot` runs this script.
source tests/support/test.sh
source tests/bindings/godot/project.sh
read -ra cc <<<"${CC:-cc}"
readonly built=$JOSTLE_BUILD/tests/bindings/godot agents=2000 ticks=300

set_up() { copy_project tests/bindings/godot/project "$scratch"; }

# run_clean ARGUMENT... requires success, and that Godot finds no leaked object, resource or name as it exits.
run_clean() {
    run_godot --verbose "$@" >"$scratch/output" 2>&1 || fail "$(grep -v '^passed' "$scratch/output" | tail -n 80)"
    if grep -E 'instances leaked|Leaked instance|were leaked|still in use|Orphan|unclaimed' "$scratch/output"; then fail "Godot found leaks"; fi
}

# run_sanitized SUITE. Only Godot itself gets the preloaded libraries.
run_sanitized() {
    set_up
    cp "$built/sanitized.so" "$project/addons/jostle/bin/libjostle-godot.$(uname -m).so"
    printf '#!/bin/sh\nLD_PRELOAD="%s" exec "%s" "$@"\n' \
        "$built/plain-dlopen.so $("${cc[@]}" -print-file-name=libasan.so)" "$GODOT" >"$scratch/godot"
    chmod +x "$scratch/godot"
    ASAN_OPTIONS=verify_asan_link_order=0:malloc_context_size=12 LSAN_OPTIONS=exitcode=0 GODOT=$scratch/godot run_clean -- "suites/$1"
    if grep -E -B6 -A6 '^ +#[0-9]+ .*(jostle-godot|client/|daemon/|shm/)' "$scratch/output"; then fail "the extension leaked"; fi
    sed -n 's/^feet/# &/p' "$scratch/output"
}

expect_native_hash() { expect_equal "$(grep ^hash "$scratch/output")" "$(echo "$ticks" | "$native_town" "$agents" | grep ^hash)"; }

the_town_has_the_native_hash_in_process() {
    set_up
    printf '[jostle]\nsolver/threads=3\n' >>"$project/project.godot"
    run_clean -- suites/hash "$agents" "$ticks"
    expect_native_hash
}

# The first daemon is killed halfway, and a second takes its place.
the_town_has_the_native_hash_through_a_daemon_that_is_killed() {
    local socket=$scratch_root/daemon.sock first
    set_up
    printf '[jostle]\nsolver/use_daemon=true\nsolver/socket="%s"\n' "$socket" >>"$project/project.godot"
    (
        "$JOSTLE_BUILD/bin/jostled" --socket "$socket" &
        echo $! >"$scratch/first"
        wait $! || exec "$JOSTLE_BUILD/bin/jostled" --socket "$socket"
    ) 2>"$scratch/daemon.log" &
    second=$!
    trap 'kill "$second" "$(cat "$scratch/first")" 2>/dev/null || true; wait' EXIT
    until JOSTLE_SOCKET=$socket "$JOSTLE_BUILD/bin/jostlectl" status >/dev/null 2>&1; do
        kill -0 "$second" || fail "the daemon exited: $(cat "$scratch/daemon.log")"
        sleep 0.02
    done
    first=$(cat "$scratch/first")
    run_clean -- suites/hash "$agents" "$ticks" "$first"
    expect_native_hash
    expect_text "$scratch/daemon.log" resumed
}

an_edit_rebuilds_one_level_and_frees_the_old_one() {
    set_up
    start_daemon
    run_clean -- suites/rebuilds "$JOSTLE_BUILD/bin/jostlectl"
    expect_equal "$(grep -c 'has level' "$scratch/daemon.log")" 9
}

the_ground_matches_godots_ray_casts() { run_sanitized ground; }
bodies_come_go_and_move() { run_sanitized bodies; }
agents_take_orders_blasts_and_queries() { run_sanitized agents; }
bad_input_is_named_and_changes_nothing() { run_sanitized errors; }
agents_are_drawn_into_a_multimesh() { run_sanitized drawing; }
reloading_a_scene_leaks_nothing() { run_sanitized leaks; }
reloading_the_extension_leaks_nothing() { run_sanitized reload; }

# Godot merges the classes as they are registered into the files of help, so any difference is a stale signature.
the_help_describes_every_class_as_it_is() {
    set_up
    cp -R client/bindings/godot/help "$project/doc_classes"
    (cd "$project" && run_godot --doctool . --gdextension-docs >"$scratch/output" 2>&1) || fail "$(cat "$scratch/output")"
    diff -r -I '^<class ' client/bindings/godot/help "$project/doc_classes"
    if grep -Pzo '<(description|brief_description|member [^>]*|constant [^>]*)>\s*</' client/bindings/godot/help/*; then
        fail "a description is empty"
    fi
}

the_guides_script_works() {
    set_up
    sed -n '/^\x60\x60\x60gdscript/,/^\x60\x60\x60$/{/^\x60/!p}' docs/guide/godot.md >"$project/guide.gd"
    run_clean -- suites/guide
}

the_demo_holds_its_wall_and_obeys_clicks() {
    copy_project client/bindings/godot/demo "$scratch"
    cp tests/bindings/godot/play_demo.gd "$project"
    run_clean --script res://play_demo.gd
    if grep -E '^(SCRIPT )?ERROR|^WARNING' "$scratch/output"; then fail "the demo printed errors"; fi
    expect_text "$scratch/output" "The demo works."
}

newest_glibc() { objdump -T "$@" | grep -oP 'GLIBC_\K[0-9.]+' | sort --version-sort | tail -n 1; }

the_library_exports_one_name_and_needs_only_libc() {
    local library
    library=$JOSTLE_BUILD/godot/addons/jostle/bin/libjostle-godot.$(uname -m).so
    expect_equal "$(nm --dynamic --defined-only --just-symbols "$library")" jostle_godot_init
    expect_equal "$(objdump -p "$library" | awk '$1 == "NEEDED" && $2 !~ /^(lib[cm]\.so|ld-linux)/')" ""
    # Its requirement is that of the libraries inside it, which glibc_test.sh compares with the manual.
    expect_equal "$(newest_glibc "$library")" "$(newest_glibc "$JOSTLE_BUILD"/lib/libjostle{,-embedded}.so.1)"
}

run_tests the_town_has_the_native_hash_in_process the_town_has_the_native_hash_through_a_daemon_that_is_killed \
    an_edit_rebuilds_one_level_and_frees_the_old_one the_ground_matches_godots_ray_casts bodies_come_go_and_move agents_take_orders_blasts_and_queries \
    bad_input_is_named_and_changes_nothing agents_are_drawn_into_a_multimesh reloading_a_scene_leaks_nothing \
    reloading_the_extension_leaks_nothing the_help_describes_every_class_as_it_is \
    the_guides_script_works the_demo_holds_its_wall_and_obeys_clicks the_library_exports_one_name_and_needs_only_libc
