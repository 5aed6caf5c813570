#!/bin/bash
# Tests the systemd units that `make install` writes, under a real systemd in a container.
source tests/support/test.sh
source tests/packaging/systemd/container.sh

# Performs the steps of docs/guide/install.md.
install_and_boot() {
    local stage=$scratch/stage
    make --silent --old-file=all BUILD="$JOSTLE_BUILD" install DESTDIR="$stage" PREFIX=/opt/jostle SYSCONFDIR=/etc \
        UNITDIR=/etc/systemd/system SYSUSERSDIR=/etc/sysusers.d LDCONFIG= >/dev/null
    install "$JOSTLE_BUILD/tests/packaging/systemd/player" "$stage/opt/jostle/bin"
    boot_container "$stage"
    inside systemd-sysusers /etc/sysusers.d/jostle.conf 2>/dev/null
    inside systemctl --quiet enable --now jostle.socket
}

# write_inside FILE copies standard input to a file in the container.
write_inside() { inside mkdir -p "${1%/*}" && inside tee "$1" >/dev/null; }

add_drop_in() {
    write_inside /etc/systemd/system/jostle.service.d/test.conf
    inside systemctl daemon-reload
}

property() { inside systemctl show --value --property "$1" jostle.service; }
property_is() { [[ $(property "$1") == "$2" ]]; }
property_differs() { ! property_is "$@"; }
expect_property() { property_is "$@" || fail "$1 is \"$(property "$1")\", not \"$2\""; }
has_logged() { [[ $(inside journalctl --output=cat "${@:2}") == *"$1"* ]]; }
signal_daemon() { inside systemctl kill --kill-who=main --signal="$1" jostle.service; }

play_one_frame() { inside "$@" player </dev/null >"$scratch/once" 2>&1; }

# has_played LINE_COUNT
has_played() {
    kill -0 "$player" 2>/dev/null || fail "the game ended: $(tail -n 3 "$scratch/played")"
    (($(wc -l <"$scratch/played") >= $1))
}
await_more_frames() { await has_played $(($(wc -l <"$scratch/played") + 5)); }

start_game() {
    : >"$scratch/played"
    mkfifo "$scratch/game-input"
    inside player <"$scratch/game-input" >>"$scratch/played" 2>&1 &
    player=$!
    exec {game_input}>"$scratch/game-input"
    await_more_frames
}

finish_game() {
    await_more_frames
    exec {game_input}>&-
    wait "$player" || fail "the game failed: $(tail -n 3 "$scratch/played")"
}

the_first_game_starts_the_daemon() {
    install_and_boot
    expect_property ActiveState inactive
    play_one_frame || fail "$(cat "$scratch/once")"
    expect_property SubState running
    expect_equal "$(inside stat --format=%U "/proc/$(property MainPID)")" jostle
    await has_logged "ready at /run/jostle/jostle.sock (from systemd)" --priority=info..info
    inside systemctl stop jostle.socket jostle.service
    expect_property Result success
}

a_start_succeeds_only_once_the_daemon_is_ready() {
    install_and_boot
    write_inside /etc/jostle/jostle.yaml <<<"colour: red"
    if inside systemctl start jostle.service 2>/dev/null; then fail "it started on a bad file"; fi
    expect_property NRestarts 0
    await has_logged "jostle.yaml:1: colour: unknown key" --priority=err
    write_inside /etc/jostle/jostle.yaml </dev/null
    inside systemctl start jostle.service
    expect_property SubState running
}

a_reload_applies_a_good_file_and_fails_on_a_bad_one() {
    local pid
    install_and_boot
    start_game
    pid=$(property MainPID)
    write_inside /etc/jostle/jostle.yaml <<<"physics: {substeps: 7}"
    inside systemctl reload jostle.service
    await property_is StatusText "reloaded the settings"
    write_inside /etc/jostle/jostle.yaml <<<"physics: {substeps: 700}"
    if inside systemctl reload jostle.service 2>/dev/null; then fail "a bad file was reloaded"; fi
    await has_logged '"700" is too large'
    expect_property SubState running
    expect_property MainPID "$pid"
    play_one_frame || true
    expect_text "$scratch/once" "substeps 7"
    finish_game
}

a_game_continues_through_restarts_and_crashes() {
    local pid
    install_and_boot
    start_game
    pid=$(property MainPID)
    inside systemctl restart jostle.service
    property_differs MainPID "$pid"
    for crashes in 1 2 3; do
        await_more_frames
        signal_daemon KILL
        await property_is NRestarts "$crashes"
    done
    finish_game
}

the_watchdog_replaces_a_daemon_that_hangs() {
    install_and_boot
    inside grep -q '^WatchdogSec=[1-9]' /etc/systemd/system/jostle.service
    add_drop_in <<<$'[Service]\nWatchdogSec=1500ms'
    start_game
    for _ in 1 2; do await property_differs WatchdogTimestampMonotonic "$(property WatchdogTimestampMonotonic)"; done
    expect_property NRestarts 0
    signal_daemon STOP
    await property_is NRestarts 1
    await has_logged "Watchdog timeout"
    finish_game
}

a_store_outlives_a_crash_of_the_service() {
    install_and_boot
    inside jostlectl store import land - <<<$'id,x,y,z\n1,2,3,4' >/dev/null
    signal_daemon KILL
    [[ $(inside jostlectl store export land) == *$'\n1,2,3,4,'* ]]
    inside jostlectl store backup land /tmp/land.store >/dev/null
    expect_equal "$(inside stat --format=%U:%a /var/lib/jostle/land.store)" jostle:600
}

only_the_jostle_group_may_connect() {
    local as_user=(setpriv --reuid=2000 --regid=2000)
    install_and_boot
    if play_one_frame "${as_user[@]}" --clear-groups; then fail "a user outside the group connected"; fi
    expect_text "$scratch/once" "group"
    expect_property ActiveState inactive
    play_one_frame "${as_user[@]}" --groups=jostle || fail "$(cat "$scratch/once")"
    await has_logged "(uid 2000) opened"
}

# The unit's sandbox must make these system calls fail with an error, rather than kill the daemon.
real_time_and_locking_are_refused_with_advice() {
    install_and_boot
    add_drop_in <<<$'[Service]\nLimitMEMLOCK=1M'
    write_inside /etc/jostle/jostle.yaml <<<$'realtime_priority: 5\nlock_memory: yes'
    play_one_frame || fail "$(cat "$scratch/once")"
    await has_logged "LimitRTPRIO=5" --priority=warning
    await has_logged "LimitMEMLOCK=infinity" --priority=warning
}

run_tests \
    the_first_game_starts_the_daemon \
    a_start_succeeds_only_once_the_daemon_is_ready \
    a_reload_applies_a_good_file_and_fails_on_a_bad_one \
    a_game_continues_through_restarts_and_crashes \
    the_watchdog_replaces_a_daemon_that_hangs \
    a_store_outlives_a_crash_of_the_service \
    only_the_jostle_group_may_connect \
    real_time_and_locking_are_refused_with_advice
