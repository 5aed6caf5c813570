# shellcheck shell=bash
# Boots a real systemd as PID 1 of a container, for tests that use tests/support/test.sh.
# The container cannot change the host: its root maps to an unused host uid, and it sees only the host's /usr.

readonly first_uid=1900000000 uid_count=65536 await_timeout_s=30

# await COMMAND... repeats the command until it succeeds.
await() {
    local end=$((SECONDS + await_timeout_s))
    until "$@"; do
        ((SECONDS < end)) || fail "timed out waiting for: $*"
        sleep 0.02
    done
}

# ---- Functions that run in the container

mount_devices() {
    local device
    mount -t tmpfs -o mode=755 tmpfs dev
    for device in null zero full random urandom tty; do
        touch "dev/$device"
        mount --bind "/dev/$device" "dev/$device"
    done
    mkdir dev/{pts,shm}
    mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
    ln -s pts/ptmx dev/ptmx
}

# The journal is the only one of the distribution's services that starts, which keeps the boot fast.
configure_systemd() {
    local target units=etc/systemd/system
    for target in sysinit basic sockets shutdown; do
        printf '[Unit]\nDefaultDependencies=no\n' >"$units/$target.target"
    done
    cp /usr/lib/systemd/system/systemd-journald.{service,socket} "$units"
    printf '[Unit]\nWants=%s\nAfter=%s\n' systemd-journald.service{,} >"$units/default.target"
    printf '[Journal]\nReadKMsg=no\nAudit=no\n' >etc/systemd/journald.conf
    # LeakSanitizer needs ptrace, which the service may not use.
    printf '[Manager]\nDefaultLimitCORE=0\nDefaultEnvironment=ASAN_OPTIONS=detect_leaks=0\n' >etc/systemd/system.conf
    echo 'root:x:0:0::/root:/bin/sh' >etc/passwd
    echo 'root:x:0:' >etc/group
    cp /usr/lib/os-release etc
}

# Builds the root file system and executes systemd. Standard input is a tar archive of files to add.
exec_systemd() {
    local folder
    set -e
    umask 022
    mount -t tmpfs -o mode=755 tmpfs /tmp
    cd /tmp
    mkdir -p dev etc/systemd/system home host proc root run sys tmp usr var/{lib,log,tmp}
    tar --extract --no-same-owner --no-overwrite-dir
    for folder in bin sbin lib lib64; do ln -s "usr/$folder" "$folder"; done
    mount --rbind -o ro /usr usr
    mount -t proc proc proc
    mount -t sysfs -o ro sysfs sys
    mount -t cgroup2 cgroup2 sys/fs/cgroup
    mount_devices
    configure_systemd
    pivot_root . host
    umount --lazy /host
    # A test can add a folder of units by creating /opt/units.
    exec env -i container=jostle-test SYSTEMD_UNIT_PATH=/etc/systemd/system:/opt/units /usr/lib/systemd/systemd </dev/null
}

# ---- Functions that run on the host

make_cgroup() {
    local top own
    top=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)
    own=$(sed -n 's/^0:://p' /proc/self/cgroup)
    cgroup=$(mktemp -d "$top$own/jostle-test.XXXXXX")
    chmod 755 "$cgroup"
    chown -R "$first_uid:$first_uid" "$cgroup"
}

has_own_user_namespace() { [[ ! /proc/$1/ns/user -ef /proc/self/ns/user ]]; }

# Only a process outside a user namespace may give it a range of ids.
make_user_namespace() {
    local map
    unshare --user sleep 600 &
    namespace_holder=$!
    await has_own_user_namespace "$namespace_holder"
    for map in uid_map gid_map; do echo "0 $first_uid $uid_count" >"/proc/$namespace_holder/$map"; done
}

systemd_listens() {
    local child
    kill -0 "$launcher" 2>/dev/null || fail "systemd did not boot: $(cat "$1")"
    read -r child _ <"/proc/$launcher/task/$launcher/children" || true
    # Until the child has executed systemd, this path leads to the socket of the host's systemd.
    [[ $child && $(cat "/proc/$child/comm" 2>/dev/null) == systemd && -S /proc/$child/root/run/systemd/private ]] &&
        init=$child
}

remove_cgroup() { find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null; }

halt_container() {
    local status=$?
    if ((status != 0)) && [[ $init ]]; then inside journalctl --no-pager --lines=40 || true; fi
    {
        kill -KILL "${init:-$launcher}" || true
        kill -KILL "$namespace_holder" || true
        wait
    } 2>/dev/null
    [[ -z $cgroup ]] || await remove_cgroup
}

# boot_container FOLDER boots with a copy of the folder's files in /. The container halts when the test ends.
boot_container() {
    require_programs /usr/lib/systemd/systemd systemctl unshare nsenter setpriv findmnt
    require root merged-usr container-mounts cgroup-delegation
    cgroup='' namespace_holder='' launcher='' init=''
    trap halt_container EXIT
    make_cgroup
    make_user_namespace
    tar --create --directory "$1" --file "$1.tar" .
    (
        echo "$BASHPID" >"$cgroup/cgroup.procs"
        exec nsenter --user --target "$namespace_holder" unshare --mount --pid --net --uts --ipc --cgroup --kill-child \
            bash -c "$(declare -f mount_devices configure_systemd exec_systemd); exec_systemd"
    ) <"$1.tar" >"$1.log" 2>&1 &
    launcher=$!
    await systemd_listens "$1.log"
    inside systemctl is-system-running --wait --quiet
}

# inside COMMAND... runs the command as root in the container.
inside() { nsenter --all --target "$init" env -i PATH=/opt/jostle/bin:/usr/bin:/usr/sbin "$@"; }
