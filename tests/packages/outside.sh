# shellcheck shell=bash
# Uses an installed jostle as a studio would, with nothing of the checkout in reach.

# await_daemon PID
await_daemon() {
    until jostlectl status >/dev/null 2>&1; do
        kill -0 "$1" || fail "the daemon ended: $(cat daemon.log)"
        sleep 0.02
    done
}

# use_installed PREFIX LIBRARY_FOLDER EXAMPLE, in the working folder.
use_installed() {
    local library flags
    export PATH=$1/bin:/usr/bin:/bin PKG_CONFIG_LIBDIR=$2/pkgconfig LD_LIBRARY_PATH=$2 JOSTLE_SOCKET=${scratch_root:?}/$BASHPID.sock
    jostled --state-dir "$PWD/state" 2>daemon.log &
    daemon=$!
    trap 'kill "$daemon"; wait "$daemon"' EXIT
    await_daemon "$daemon"

    "$JOSTLE_BUILD/examples/game" >expected
    expect_text expected hash
    for library in jostle jostle-embedded; do
        read -ra flags < <(pkg-config --define-variable=prefix="$1" --cflags --libs "$library")
        cc "$3" "${flags[@]}" -o game
        ldd game >needs
        expect_text needs "$2/lib$library.so.1"
        ./game | diff expected -
    done
    jostlectl run "$1/share/jostle/scenes/town.yaml" --frames 10 >town 2>&1 || fail "$(cat town)"
    expect_text town "Mesh town"
}
