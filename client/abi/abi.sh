#!/bin/bash
# Compares libraries with the released interface, or records one as that. Run it from the top of the checkout.
# Usage: client/abi/abi.sh check LIBRARY...     fails if a game that was built with the baseline would break
#        client/abi/abi.sh covers LIBRARY       fails if the library has more than the baseline
#        client/abi/abi.sh record LIBRARY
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
    include_headers | "${cc[@]}" "${includes[@]}" -E -dD -x c - | grep -oE '\bJOSTLE_[A-Z0-9_]+' |
        grep -v '_H$' | LC_ALL=C sort -u
}

record() {
    describe "$1" >"$scratch/baseline"
    {
        include_headers
        echo 'int main(void) {'
        list_constants | sed 's/.*/printf("& == %lld\\n", (long long)(&));/'
        echo '}'
    } | "${cc[@]}" "${includes[@]}" -x c - -o "$scratch/list"
    "$scratch/list" >"$scratch/constants"
    cp "$scratch/baseline" "$baseline"
    cp "$scratch/constants" "$constants"
}

give_up() {
    echo "$1 Games that were built with the released library would break." >&2
    exit 1
}

check_library() {
    describe "$1" | awk -F "'" -f client/abi/omit_appended_fields.awk "$baseline" - >"$scratch/now"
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

# What the baseline lacks could be changed later without anyone noticing.
covers() {
    describe "$1" >"$scratch/now"
    abidiff --no-default-suppression --ignore-soname --leaf-changes-only "$baseline" "$scratch/now" >&2 &&
        diff <(cut -d ' ' -f 1 "$constants") <(list_constants) >&2 && return
    echo "These additions break no game. Run make abi-baseline, and commit client/abi/." >&2
    exit 1
}

case ${1:-} in
check | covers | record) "$@" ;;
*) echo "Usage: $0 check LIBRARY... | covers LIBRARY | record LIBRARY" >&2 && exit 2 ;;
esac
