#!/bin/bash
# Finds the missing packages that a job needs. "check" only lists them. "install" also installs them, on Debian
# and Ubuntu.
# Usage: .ci/packages.sh check|install JOB...    where a JOB is one of the cases of need_for
set -euo pipefail

readonly mode=$1
shift
read -ra cc <<<"${CC:-cc}"
read -ra cxx <<<"${CXX:-g++}"
read -ra cppflags <<<"${CPPFLAGS:-}"
missing=()

# The probes look for the program or header itself, so a copy installed without a package counts too.
has_program() { command -v "$1"; }
has_header() { echo "#include <$1>" | "${cc[@]}" "${cppflags[@]}" -E -x c -; }
has_cxx_header() { echo "#include <$1>" | "${cxx[@]}" "${cppflags[@]}" -E -x c++ -; }
has_package() { [[ $(dpkg-query --show --showformat="\${db:Status-Status}" "$1") == installed ]]; }
has_module() { pkg-config --exists "$1"; }
has_aarch64_libc() { echo '#include <stdio.h>' | "${AARCH64_CC:-aarch64-linux-gnu-gcc}" -E -x c -; }
has_clang_sanitizers() { echo 'int main(void) { return 0; }' | clang -fsanitize=address -x c - -o /dev/null; }

# need PACKAGE PROBE... adds the package to the missing ones if the probe command fails.
need() {
    "${@:2}" >/dev/null 2>&1 || [[ " ${missing[*]} " == *" $1 "* ]] || missing+=("$1")
}

need_for() {
    case $1 in
    build)
        need make has_program "${MAKE:-make}"
        need gcc has_program "${cc[0]}"
        need libc6-dev has_header stdio.h
        need libyaml-dev has_header yaml.h
        need libcsv-dev has_header csv.h
        need libpng-dev has_header png.h
        need libassimp-dev has_header assimp/cimport.h
        need libjansson-dev has_header jansson.h
        need libxml2-dev has_program xml2-config
        need lowdown has_program lowdown
        need libsqlite3-dev has_header sqlite3.h
        need libzstd-dev has_header zstd.h
        need zlib1g-dev has_header zlib.h
        need liburing-dev has_header liburing.h
        need libsystemd-dev has_header systemd/sd-daemon.h
        ;;
    test)
        need libcmocka-dev has_header cmocka.h
        need perl has_program prove
        need jq has_program jq
        need g++ has_program "${cxx[0]}"
        need pkg-config has_program pkg-config
        ;;
    bench)
        need g++ has_program "${cxx[0]}"
        need pkg-config has_program pkg-config
        need libbox2d-dev has_cxx_header box2d/box2d.h
        need libbullet-dev has_module bullet
        need librecast-dev has_cxx_header recastnavigation/Recast.h
        ;;
    lint)
        for tool in clang-format clang-tidy cppcheck shellcheck eslint; do need "$tool" has_program "$tool"; done
        ;;
    abi)
        need abigail-tools has_program abidiff
        ;;
    deb)
        need build-essential has_package build-essential
        need debhelper has_program dh
        ;;
    debcheck)
        need lintian has_program lintian
        need git has_program git
        ;;
    fuzz)
        need clang has_program clang
        need libclang-rt-dev has_clang_sanitizers
        ;;
    simde)
        need libsimde-dev has_header simde/x86/avx512.h
        ;;
    windows)
        need gcc-mingw-w64-x86-64-posix has_program "${MINGW_CC:-x86_64-w64-mingw32-gcc-posix}"
        ;;
    aarch64)
        need gcc-aarch64-linux-gnu has_program "${AARCH64_CC:-aarch64-linux-gnu-gcc}"
        need libc6-dev-arm64-cross has_aarch64_libc
        ;;
    qemu)
        need qemu-user has_program qemu-aarch64
        ;;
    wine)
        need wine has_program wine
        need wine64 has_program wineserver
        ;;
    csharp)
        need mono-mcs has_program mcs
        need mono-runtime has_program mono
        ;;
    cmake)
        need cmake has_program cmake
        need git has_program git
        ;;
    browser)
        need chromium has_program "${CHROMIUM:-chromium}"
        need firefox-esr has_program "${FIREFOX:-firefox-esr}"
        need nodejs has_program node
        need node-ws env NODE_PATH="${NODE_PATH:-}:/usr/share/nodejs" node --require ws --eval ''
        ;;
    ci)
        need systemd has_program systemd-analyze
        ;;
    *)
        echo "$0: there is no job \"$1\"" >&2
        exit 2
        ;;
    esac
}

find_missing() {
    missing=()
    for job; do need_for "$job"; done
}

give_up() {
    echo "Missing: ${missing[*]}"
    if command -v apt-get >/dev/null; then
        echo "$1 As root, run: apt-get update && apt-get install ${missing[*]}"
    else
        echo "Those are Debian's names. Install your system's equivalent packages, then try again."
    fi
    exit 1
} >&2

apt_get() {
    local as_root=()
    (($(id -u) == 0)) || as_root=(sudo)
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120 "$@"
}

install_missing() { apt_get install -y --no-install-recommends "${missing[@]}"; }

find_missing "$@"
((${#missing[@]} > 0)) || exit 0
[[ $mode == install ]] || give_up "This target installs nothing."
command -v apt-get >/dev/null || give_up ""
(($(id -u) == 0)) || command -v sudo >/dev/null || give_up "There is no sudo here."

echo "Installing missing packages: ${missing[*]}"
# Update the package lists only after a failure: a new machine has none, and stale ones name deleted files.
if ! { apt-get install --simulate "${missing[@]}" >/dev/null 2>&1 && install_missing; }; then
    apt_get update || echo "Some package lists could not be updated; trying with the rest." >&2
    install_missing || give_up "They could not be installed."
fi
find_missing "$@"
((${#missing[@]} == 0)) || give_up "They are still not found: check CC, CXX and CPPFLAGS."
