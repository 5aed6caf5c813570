# shellcheck shell=bash
# What the checks on Mono and on .NET share.
source tests/support/library.sh

# expect_layout reads what Layout.cs prints, and compiles it against the headers.
expect_layout() {
    local cc
    read -ra cc <<<"${CC:-cc}"
    tee "$scratch/layout.c" | "${cc[@]}" -fsyntax-only -Iclient/include -Ishm/include -x c -
    expect_text "$scratch/layout.c" "sizeof(jostle_agent)"
}

# Calls.cs saves two flight recordings, whose frames differ in a team from game tick 42 on.
expect_flight_recordings() {
    local ctl=$JOSTLE_BUILD/bin/jostlectl
    "$ctl" replay "$scratch/flüg-1.jrec" >"$scratch/replay" 2>&1 || fail "$(cat "$scratch/replay")"
    if "$ctl" diff "$scratch"/flüg-{1,2}.jrec >"$scratch/diff" 2>&1; then fail "the recordings do not differ"; fi
    expect_text "$scratch/diff" "Game tick 42"
    expect_text "$scratch/diff" "team"
}
