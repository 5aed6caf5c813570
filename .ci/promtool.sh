#!/bin/bash
# Puts Debian's promtool into a folder, unless there is one on PATH. Debian 12 has it only in the package of the
# server, which would start a service if it were installed, so the one file is unpacked.
# Usage: .ci/promtool.sh FOLDER
set -euo pipefail

if command -v promtool >/dev/null || [[ -x $1/promtool ]]; then exit 0; fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

download() { (cd "$scratch" && { apt-get -qq download promtool 2>/dev/null || apt-get -qq download prometheus; }); }

if ! download; then
    as_root=()
    (($(id -u) == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get -q update
    download
fi
dpkg-deb --fsys-tarfile "$scratch"/*.deb | tar -x -C "$scratch" ./usr/bin/promtool
install -D "$scratch/usr/bin/promtool" "$1/promtool"
