#!/bin/bash
# Checks that libjostle-embedded can replace libjostle and the daemon: the same results, errors and symbols.
source tests/support/library.sh
unset JOSTLE_THREADS JOSTLE_RECORD
readonly lib=$JOSTLE_BUILD/lib programs=$JOSTLE_BUILD/tests/system/embedded

outputs_and_errors_match_the_daemon_on_any_number_of_threads() {
    start_daemon
    "$programs/transcript-daemon" 4 >"$scratch/daemon"
    (($(grep -c lively "$scratch/daemon") >= 40)) || fail "too few frames had hits, contacts and events: $(cat "$scratch/daemon")"
    (($(grep -c detour "$scratch/daemon") == 20)) || fail "not every path query went around the fence: $(cat "$scratch/daemon")"
    export JOSTLE_SOCKET=$scratch/absent.sock
    JOSTLE_THREADS=1 "$programs/transcript-static" 4 | diff "$scratch/daemon" -
    JOSTLE_THREADS=5 "$programs/transcript-shared" 4 | diff "$scratch/daemon" -
}

a_job_system_changes_no_output_of_either_library() {
    start_daemon
    "$programs/transcript-daemon" 2 3 >"$scratch/daemon"
    "$programs/transcript-static" 2 0 | diff "$scratch/daemon" -
    JOSTLE_RECORD=$scratch/run.jrec "$programs/transcript-shared" 2 3 | diff "$scratch/daemon" -
}

recordings_match_the_daemon() {
    start_daemon
    mkdir "$scratch/daemon" "$scratch/embedded"
    JOSTLE_RECORD=$scratch/daemon/run.jrec "$programs/transcript-daemon" 2 >"$scratch/printed"
    JOSTLE_RECORD=$scratch/embedded/run.jrec "$programs/transcript-shared" 2 | diff "$scratch/printed" -
    [[ -s $scratch/embedded/run.10.jrec ]] || fail "not every world has a file of its own"
    expect_same_recordings "$scratch/daemon" "$scratch/embedded"
}

exports() { nm -D --defined-only "$1" | awk '{ print $3 }' | sort; }

both_libraries_export_the_same_names_and_versions() {
    diff <(exports "$lib/libjostle.so") <(exports "$lib/libjostle-embedded.so")
}

the_static_library_has_no_other_global_names() {
    diff <(declared_functions) <(nm -g --defined-only "$lib/libjostle-embedded.a" | awk 'NF == 3 { print $3 }' | sort)
}

the_library_has_a_soname_and_needs_only_libc() {
    readelf -d "$lib/libjostle-embedded.so" >"$scratch/dynamic"
    expect_text "$scratch/dynamic" "[libjostle-embedded.so.1]"
    if grep NEEDED "$scratch/dynamic" | grep -vE '\[(lib[cm]\.|ld-|lib[a-z]+san\.)'; then fail "the library needs the libraries above"; fi
}

the_library_cannot_print_exit_or_connect() {
    nm -D --undefined-only "$lib/libjostle-embedded.so" >"$scratch/imports"
    if grep -E ' _*(v?[fd]?printf(_chk)?|f?puts|fwrite|perror|std(out|err)|exit|abort|raise|kill|sigaction|socket)(@|$)' \
        "$scratch/imports"; then fail "the library imports the symbols above"; fi
}

run_tests \
    outputs_and_errors_match_the_daemon_on_any_number_of_threads \
    a_job_system_changes_no_output_of_either_library \
    recordings_match_the_daemon \
    both_libraries_export_the_same_names_and_versions \
    the_static_library_has_no_other_global_names \
    the_library_has_a_soname_and_needs_only_libc \
    the_library_cannot_print_exit_or_connect
