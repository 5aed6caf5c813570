#!/bin/bash
# libjostle-embedded beside libjostle and the real daemon, as a game and a linker see it.
source tests/system/embedded/support.sh
unset JOSTLE_THREADS JOSTLE_RECORD
readonly lib=$JOSTLE_BUILD/lib programs=$JOSTLE_BUILD/tests/system/embedded

outputs_and_errors_are_the_daemons_on_any_number_of_threads() {
    start_daemon
    "$programs/transcript-daemon" 4 >"$scratch/daemon"
    (($(grep -c lively "$scratch/daemon") >= 40)) || fail "too little happened: $(cat "$scratch/daemon")"
    export JOSTLE_SOCKET=$scratch/nobody.sock
    JOSTLE_THREADS=1 "$programs/transcript-static" 4 | diff "$scratch/daemon" -
    JOSTLE_THREADS=5 "$programs/transcript-shared" 4 | diff "$scratch/daemon" -
}

its_recordings_are_the_daemons() {
    start_daemon
    mkdir "$scratch/daemon" "$scratch/embedded"
    JOSTLE_RECORD=$scratch/daemon/run.jrec "$programs/transcript-daemon" 2 >"$scratch/printed"
    JOSTLE_RECORD=$scratch/embedded/run.jrec "$programs/transcript-shared" 2 | diff "$scratch/printed" -
    [[ -s $scratch/embedded/run.7.jrec ]] || fail "not every world has a file of its own"
    expect_same_recordings "$scratch/daemon" "$scratch/embedded"
}

exports() { nm -D --defined-only "$1" | awk '{ print $3 }' | sort; }

it_exports_the_same_names_and_versions() {
    diff <(exports "$lib/libjostle.so") <(exports "$lib/libjostle-embedded.so")
}

the_static_library_has_no_other_global_names() {
    diff <(declared_functions) <(nm -g --defined-only "$lib/libjostle-embedded.a" | awk 'NF == 3 { print $3 }' | sort)
}

it_has_a_soname_and_needs_only_libc() {
    readelf -d "$lib/libjostle-embedded.so" >"$scratch/dynamic"
    expect_text "$scratch/dynamic" "[libjostle-embedded.so.1]"
    if grep NEEDED "$scratch/dynamic" | grep -vE '\[(lib[cm]\.|ld-|lib[a-z]+san\.)'; then fail "it needs those"; fi
}

it_cannot_print_exit_or_connect() {
    nm -D --undefined-only "$lib/libjostle-embedded.so" >"$scratch/imports"
    if grep -E ' _*(v?[fd]?printf(_chk)?|f?puts|fwrite|perror|std(out|err)|exit|abort|raise|kill|sigaction|socket)(@|$)' \
        "$scratch/imports"; then fail "it calls those"; fi
}

run_tests outputs_and_errors_are_the_daemons_on_any_number_of_threads its_recordings_are_the_daemons \
    it_exports_the_same_names_and_versions the_static_library_has_no_other_global_names \
    it_has_a_soname_and_needs_only_libc it_cannot_print_exit_or_connect
