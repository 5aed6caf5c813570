#!/bin/bash
# Checks whether this machine and build have a feature that some test requires.
# Usage: tests/support/machine_has.sh FEATURE
# Exit status: 0 if the feature is present, 1 if it is missing, and 2 if it is not listed here.
#
# CI accepts a skipped test only on status 1. Programs that CI installs are not listed, so their absence fails CI.
set -uo pipefail

# with_syscalls PERL_CONDITION makes system calls for which there is no shell command.
with_syscalls() { perl -e "require 'syscall.ph'; exit !($1)"; }

# Yama may let only an ancestor attach, so the tracer forks a child of its own. 0x4206 is PTRACE_SEIZE.
# shellcheck disable=SC2016 # the dollar signs are Perl's
can_trace_child() {
    with_syscalls 'do { $pid = fork // die; if (!$pid) { sleep 10; exit }
        $result = syscall(&SYS_ptrace, 0x4206, $pid, 0, 0); kill 9, $pid; $result == 0 }'
}

# The same steps as make_cgroup in tests/packaging/systemd/container.sh.
can_delegate_cgroup() {
    local top cgroup status
    top=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET) || return
    cgroup=$(mktemp -d "$top$(sed -n 's/^0:://p' /proc/self/cgroup)/jostle-test.XXXXXX") || return
    chown -R 1900000000:1900000000 "$cgroup"
    status=$?
    rmdir "$cgroup"
    return "$status"
}

has() {
    # shellcheck disable=SC2016 # the dollar signs are Perl's
    case $1 in
    no-sanitizer) [[ ${CFLAGS:-} != *-fsanitize=* ]] ;;
    git-checkout) git rev-parse HEAD ;;

    sse2 | avx2) grep -qw "$1" /proc/cpuinfo ;;
    avx512) grep -w avx512f /proc/cpuinfo | grep -w avx512bw | grep -w avx512dq | grep -w avx512vl ;;
    neon) [[ $(uname -m) == aarch64 ]] ;;

    io_uring) with_syscalls 'syscall(&SYS_io_uring_setup, 1, $parameters = "\0" x 120) >= 0' ;;
    hugetlb) with_syscalls 'syscall(&SYS_memfd_create, $name = "huge", 6) >= 0' ;; # MFD_HUGETLB | MFD_ALLOW_SEALING
    loopback)
        perl -MIO::Socket::INET -e '$listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1) or exit 1;
            exit !IO::Socket::INET->new(PeerAddr => "127.0.0.1", PeerPort => $listener->sockport)'
        ;;

    root) ((UID == 0)) && perl -e 'for $user (61001, 65534) { $> = $user; exit 1 if $> != $user; $> = 0 }' ;;
    all-uids-mapped) grep -q ' 4294967295$' /proc/self/uid_map ;;
    ptrace) can_trace_child ;;
    lower-priority) (($(nice) < 19)) ;;
    realtime-priority) chrt --fifo 99 true ;;
    # Locking needs either no limit or CAP_IPC_LOCK, which is what lets mlockall succeed under a limit of 0.
    memory-locking) [[ $(ulimit -l) == unlimited ]] || (ulimit -l 0 && with_syscalls 'syscall(&SYS_mlockall, 2) == 0') ;;

    user-namespaces) unshare --map-root-user --mount true ;;
    container-mounts)
        unshare --map-root-user --mount --pid --net --cgroup --fork sh -c \
            'mount -t proc proc /proc && mount -t sysfs -o ro sysfs /sys && mount -t cgroup2 cgroup2 /tmp'
        ;;
    overlay-mounts)
        unshare --map-root-user --mount sh -c 'mount -t tmpfs tmpfs /tmp && mkdir /tmp/upper /tmp/work &&
            mount -t overlay -o lowerdir=/usr,upperdir=/tmp/upper,workdir=/tmp/work overlay /usr'
        ;;
    cgroup-delegation) can_delegate_cgroup ;;
    merged-usr) [[ -L /bin ]] ;;
    systemd-offline-analysis) [[ $(systemd-analyze --help) == *--offline* ]] ;;
    *) exit 2 ;;
    esac
}

has "${1:-}" >/dev/null 2>&1 || exit 1
