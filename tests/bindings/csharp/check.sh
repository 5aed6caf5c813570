#!/bin/bash
# Tests the C# binding on Mono. `make check-csharp` runs this script.
source tests/bindings/csharp/support.sh
export LD_LIBRARY_PATH=$JOSTLE_BUILD/lib

# run_csharp SOURCE [COMPILER_OPTION] compiles the source together with the binding, and runs it in $scratch.
run_csharp() {
    mcs -unsafe -warnaserror "${@:2}" client/bindings/csharp/Jostle.cs "$1" -out:"$scratch/program.exe" >&2
    (cd "$scratch" && mono program.exe)
}

structs_and_constants_match_the_headers() {
    run_csharp tests/bindings/csharp/Layout.cs | expect_layout
}

the_whole_frame_api_is_bound() {
    local store_only='JOSTLE_E_(CONFLICT|NOT_FOUND|RESTARTED|IN_DOUBT)' unbound='jostle_(set_job_system|job_system|task)'
    run_csharp tests/bindings/csharp/Layout.cs >"$scratch/bound"
    grep -w extern client/bindings/csharp/Jostle.cs >>"$scratch/bound"
    public_names client/include/jostle.h shm/include/jostle/{records,gameplay,geometry,navigation,status}.h |
        grep -vxE "$store_only|$unbound|jostle_(status|world|level)" >"$scratch/names"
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
