# shellcheck shell=bash
# A real systemd as the first process of private namespaces, for a test of tests/packaging/install/support.sh.
# Its root is an unused uid outside, and it sees nothing of the host's files but /usr, so it can change nothing.

readonly first_uid=1900000000 uid_count=65536 patience_s=30

# await COMMAND...
await() {
    local end=$((SECONDS + patience_s))
    until "$@"; do
        ((SECONDS < end)) || fail "waited in vain for: $*"
        sleep 0.02
    done
}

# ---- In the new namespaces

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

# Of the distribution's units only the journal's, so that booting takes no time.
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

# Standard input is a tar of further files.
become_systemd() {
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
    # A test may make /opt/units.
    exec env -i container=jostle-test SYSTEMD_UNIT_PATH=/etc/systemd/system:/opt/units /usr/lib/systemd/systemd </dev/null
}

# ---- Outside

check_host() {
    local program
    ((EUID == 0)) || skip "booting systemd needs root"
    for program in /usr/lib/systemd/systemd systemctl unshare nsenter setpriv findmnt; do
        command -v "$program" >/dev/null || skip "$program is not installed"
    done
    [[ -L /bin ]] || skip "/usr is not merged"
    unshare --map-root-user --mount --pid --net --cgroup --fork sh -c \
        'mount -t proc proc /proc && mount -t sysfs -o ro sysfs /sys && mount -t cgroup2 cgroup2 /tmp' 2>/dev/null ||
        skip "user namespaces are not available, or may not mount /proc, /sys and cgroups"
}

make_cgroup() {
    local top own
    top=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET) || skip "cgroup v2 is not mounted"
    own=$(sed -n 's/^0:://p' /proc/self/cgroup)
    cgroup=$(mktemp -d "$top$own/jostle-test.XXXXXX" 2>/dev/null) || skip "no cgroup can be made under $top"
    chmod 755 "$cgroup"
    chown -R "$first_uid:$first_uid" "$cgroup" 2>/dev/null || skip "uid $first_uid is not available"
}

has_own_users() { [[ ! /proc/$1/ns/user -ef /proc/self/ns/user ]]; }

# Only a process outside a user namespace may give it a range of ids.
make_user_namespace() {
    local map
    unshare --user sleep 600 &
    keeper=$!
    await has_own_users "$keeper"
    for map in uid_map gid_map; do echo "0 $first_uid $uid_count" >"/proc/$keeper/$map"; done
}

systemd_listens() {
    local child
    kill -0 "$launcher" 2>/dev/null || fail "systemd did not boot: $(cat "$1")"
    read -r child _ <"/proc/$launcher/task/$launcher/children" || true
    # Before it has become systemd, that socket would be the host's.
    [[ $child && $(cat "/proc/$child/comm" 2>/dev/null) == systemd && -S /proc/$child/root/run/systemd/private ]] &&
        init=$child
}

remove_cgroup() { find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null; }

halt_machine() {
    local status=$?
    if ((status != 0)) && [[ $init ]]; then inside journalctl --no-pager --lines=40 || true; fi
    {
        kill -KILL "${init:-$launcher}" || true
        kill -KILL "$keeper" || true
        wait
    } 2>/dev/null
    [[ -z $cgroup ]] || await remove_cgroup
}

# boot_machine FOLDER. The folder's files are copied to the machine's root. It halts when the test ends.
boot_machine() {
    check_host
    cgroup='' keeper='' launcher='' init=''
    trap halt_machine EXIT
    make_cgroup
    make_user_namespace
    tar --create --directory "$1" --file "$1.tar" .
    (
        echo "$BASHPID" >"$cgroup/cgroup.procs"
        exec nsenter --user --target "$keeper" unshare --mount --pid --net --uts --ipc --cgroup --kill-child \
            bash -c "$(declare -f mount_devices configure_systemd become_systemd); become_systemd"
    ) <"$1.tar" >"$1.log" 2>&1 &
    launcher=$!
    await systemd_listens "$1.log"
    inside systemctl is-system-running --wait --quiet
}

inside() { nsenter --all --target "$init" env -i PATH=/opt/jostle/bin:/usr/bin:/usr/sbin "$@"; }
