#!/bin/bash
# Compares libraries with the released interface, or records one as that. Run it from the top of the checkout.
# Usage: client/abi/abi.sh check LIBRARY...  |  client/abi/abi.sh record LIBRARY
set -euo pipefail

readonly baseline=client/abi/libjostle.abi constants=client/abi/constants.txt
readonly includes=(-Iclient/include -Ishm/include)
read -ra cc <<<"${CC:-cc}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# What the headers only name, such as jostle_world, is left opaque.
describe() {
    mkdir -p "$scratch/include"
    cp -R client/include/. shm/include/. "$scratch/include"
    abidw --headers-dir "$scratch/include" --drop-private-types --exported-interfaces-only --drop-undefined-syms \
        --no-architecture --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed --short-locs \
        --suppressions client/abi/private.abignore --type-id-style hash "$1"
}

include_headers() { printf '#include <%s>\n' stdio.h jostle.h jostle/store.h; }

# A game compiles these into itself, so abidiff never sees most of them.
list_constants() {
    include_headers | "${cc[@]}" "${includes[@]}" -E -dD -x c - | grep -oE '\bJOSTLE_[A-Z0-9_]+' | grep -v '_H$' | sort -u
}

record() {
    describe "$1" >"$scratch/baseline"
    cp "$scratch/baseline" "$baseline"
    {
        include_headers
        echo 'int main(void) {'
        list_constants | sed 's/.*/printf("& == %lld\\n", (long long)(&));/'
        echo '}'
    } | "${cc[@]}" "${includes[@]}" -x c - -o "$scratch/list"
    "$scratch/list" >"$constants"
}

give_up() {
    echo "$1 Games that were built with the released library would break." >&2
    exit 1
}

check_library() {
    describe "$1" | awk -F "'" -f client/abi/ungrow.awk "$baseline" - >"$scratch/now"
    grep -q '<function-decl' "$scratch/now" || { echo "$1 has no debug information: build it with -g." >&2 && exit 1; }
    abidiff --no-default-suppression --no-added-syms --ignore-soname "$baseline" "$scratch/now" \
        >"$scratch/report" || give_up "$(cat "$scratch/report")"$'\n'"$1 differs from $baseline."
}

check() {
    local library
    if grep -n "path='/" "$baseline"; then echo "$baseline holds a path of some machine." >&2 && exit 1; fi
    for library; do check_library "$library"; done
    { include_headers && sed 's/.*/_Static_assert(&, "&");/' "$constants"; } |
        "${cc[@]}" "${includes[@]}" -fsyntax-only -x c - || give_up "The headers differ from $constants."
}

case ${1:-} in
check | record) "$@" ;;
*) echo "Usage: $0 check LIBRARY... | record LIBRARY" >&2 && exit 2 ;;
esac
