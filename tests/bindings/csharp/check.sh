#!/bin/bash
# Tests the C# binding on Mono. `make check-csharp` runs this script.
source tests/support/library.sh
read -ra cc <<<"${CC:-cc}"
export LD_LIBRARY_PATH=$JOSTLE_BUILD/lib

# run_csharp SOURCE [COMPILER_OPTION] compiles the source together with the binding, and runs it in $scratch.
run_csharp() {
    mcs -unsafe -warnaserror "${@:2}" client/bindings/csharp/Jostle.cs "$1" -out:"$scratch/program.exe" >&2
    (cd "$scratch" && mono program.exe)
}

# Calls.cs saves two flight recordings, whose frames differ in a team from game tick 42 on.
expect_flight_recordings() {
    local ctl=$JOSTLE_BUILD/bin/jostlectl
    "$ctl" replay "$scratch/flüg-1.jrec" >"$scratch/replay" 2>&1 || fail "$(cat "$scratch/replay")"
    if "$ctl" diff "$scratch"/flüg-{1,2}.jrec >"$scratch/diff" 2>&1; then fail "the recordings do not differ"; fi
    expect_text "$scratch/diff" "Game tick 42"
    expect_text "$scratch/diff" "team"
}

structs_and_constants_match_the_headers() {
    run_csharp tests/bindings/csharp/Layout.cs >"$scratch/layout.c"
    "${cc[@]}" -fsyntax-only -Iclient/include -Ishm/include "$scratch/layout.c"
}

the_whole_frame_api_is_bound() {
    local store_only='JOSTLE_E_(CONFLICT|NOT_FOUND|RESTARTED|IN_DOUBT)'
    run_csharp tests/bindings/csharp/Layout.cs >"$scratch/bound"
    grep -w extern client/bindings/csharp/Jostle.cs >>"$scratch/bound"
    public_names client/include/jostle.h shm/include/jostle/{records,gameplay,geometry,navigation,status}.h |
        grep -vxE "$store_only|jostle_(status|world|level)" >"$scratch/names"
    expect_all_named "$scratch/names" "$scratch/bound"
}

the_example_matches_the_c_examples_hash_with_either_library() {
    start_daemon
    "$JOSTLE_BUILD/examples/game" | tee "$scratch/c"
    expect_text "$scratch/c" "hash after"
    run_csharp client/bindings/csharp/Game.cs | diff "$scratch/c" -
    JOSTLE_SOCKET=$scratch/nobody.sock run_csharp client/bindings/csharp/Game.cs -define:JOSTLE_EMBEDDED | diff "$scratch/c" -
}

calls_and_errors_work_through_the_daemon() {
    start_daemon
    run_csharp tests/bindings/csharp/Calls.cs
    expect_flight_recordings
}

calls_and_errors_work_embedded() {
    JOSTLE_SOCKET=$scratch/nobody.sock run_csharp tests/bindings/csharp/Calls.cs -define:JOSTLE_EMBEDDED
    expect_flight_recordings
}

run_tests structs_and_constants_match_the_headers the_whole_frame_api_is_bound \
    the_example_matches_the_c_examples_hash_with_either_library calls_and_errors_work_through_the_daemon \
    calls_and_errors_work_embedded
