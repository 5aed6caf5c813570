#!/bin/bash
# Plays the example RTS with both libraries, and checks docs/guide/rts.md against its source and its output.
source tests/support/test.sh
unset JOSTLE_THREADS JOSTLE_RECORD

readonly page=$PWD/docs/guide/rts.md source=$PWD/client/examples/rts.c
readonly rts=$JOSTLE_BUILD/examples/rts ctl=$JOSTLE_BUILD/bin/jostlectl

# block INFO NUMBER prints one of the page's blocks whose fence has that info string. The page's C blocks are marked
# "c rts.c", which keeps guide_test.sh from compiling them.
block() {
    awk -v fence='```'"$1" -v number="$2" '/^```/ { is_wanted = $0 == fence && ++count == number; next } is_wanted' "$page"
}

# expect_block FILE INFO NUMBER requires the file to contain all of the block, in one piece.
expect_block() {
    local text
    text=$(block "$2" "$3")
    [[ -n $text && $(<"$1") == *"$text"* ]] || fail "$1 lacks this block of $page:"$'\n'"$text"
}

expect_line() { grep -qE -- "$2" "$1" || fail "expected /$2/ in: $(cat "$1")"; }

the_page_quotes_the_source_exactly() {
    local number count
    count=$(grep -cxF '```c rts.c' "$page")
    for ((number = 1; number <= count; number++)); do expect_block "$source" 'c rts.c' "$number"; done
}

the_battle_has_kills_a_breach_craters_and_rollbacks() {
    local some='[1-9][0-9]*'
    "$rts-embedded" >"$scratch/account"
    expect_line "$scratch/account" "^killed: $some by swords, $some by arrows, $some by shells"
    expect_line "$scratch/account" "^alive: .* 6 sheep"
    expect_text "$scratch/account" "a shell leaves a crater"
    expect_equal "$(grep -oE 'breaches|enter the keep' "$scratch/account" | sed -n 1p)" breaches
    expect_line "$scratch/account" "^reached the keep: $some "
    expect_line "$scratch/account" "^peer 0: .* rollbacks $some, craters undone $some"
    expect_line "$scratch/account" "^peer 1: .* rollbacks $some"
    block text 1 | diff - "$scratch/account"
}

nobody_reaches_the_keep_if_the_wall_holds() {
    sed 's/WALL_HEALTH = [0-9]*/WALL_HEALTH = 1000000/' "$source" >"$scratch/rts.c"
    # shellcheck disable=SC2086 # CC and CFLAGS are lists of words
    $CC $CFLAGS -std=c17 -Iclient/include -Ishm/include "$scratch/rts.c" "$JOSTLE_BUILD/lib/libjostle-embedded.a" \
        -pthread -lm -o "$scratch/rts"
    "$scratch/rts" >"$scratch/account"
    expect_text "$scratch/account" "reached the keep: 0 attackers"
}

the_daemon_plays_the_same_battle_and_its_recordings_replay() {
    start_daemon
    cd "$scratch"
    JOSTLE_RECORD=$scratch/match.jrec "$rts" >account
    block text 1 | diff - account
    local recordings=(match*.jrec)
    "$ctl" replay "${recordings[0]}" >replayed 2>&1 || fail "$(cat replayed)"
    expect_text replayed "every hash matches"
    "$ctl" diff "${recordings[@]}" >difference 2>&1 || fail "$(cat difference)"
    expect_text difference "No difference in the 1,350 game ticks"
}

# expect_traced_desync PROGRAM
expect_traced_desync() {
    local status=0
    cd "$scratch"
    "$1" --desync >account || status=$?
    expect_equal "$status" 1
    expect_block account text 2
    if "$ctl" diff attacker.jrec defender.jrec >difference 2>&1; then fail "the recordings do not differ"; fi
    expect_block difference text 3
    "$ctl" replay defender.jrec >replayed 2>&1 || fail "$(cat replayed)"
    expect_text replayed "every hash matches"
    "$1" --desync >account || true
    expect_text account "jostlectl diff attacker.2.jrec defender.2.jrec"
}

diff_names_the_injected_desync_embedded() { expect_traced_desync "$rts-embedded"; }

diff_names_the_injected_desync_through_the_daemon() {
    start_daemon
    expect_traced_desync "$rts"
}

run_tests the_page_quotes_the_source_exactly the_battle_has_kills_a_breach_craters_and_rollbacks \
    nobody_reaches_the_keep_if_the_wall_holds the_daemon_plays_the_same_battle_and_its_recordings_replay \
    diff_names_the_injected_desync_embedded diff_names_the_injected_desync_through_the_daemon
