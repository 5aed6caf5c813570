# shellcheck shell=bash
source tests/install/support.sh

# Runs the real daemon at $JOSTLE_SOCKET until the test ends.
start_daemon() {
    export JOSTLE_SOCKET=$scratch_root/$BASHPID.sock
    "$JOSTLE_BUILD/bin/jostled" --socket "$JOSTLE_SOCKET" 2>"$scratch/daemon.log" &
    daemon=$!
    trap 'kill "$daemon"; wait "$daemon"' EXIT
    until "$JOSTLE_BUILD/bin/jostlectl" status >/dev/null 2>&1; do
        kill -0 "$daemon" || fail "the daemon ended: $(cat "$scratch/daemon.log")"
        sleep 0.02
    done
}

public_headers() { cat client/include/jostle.h client/include/jostle/*.h shm/include/jostle/*.h; }

declared_functions() { public_headers | grep -oE '\bjostle_[a-z_]+\(' | tr -d '(' | sort -u; }
