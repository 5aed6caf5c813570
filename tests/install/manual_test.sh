#!/bin/bash
# The man pages and bash completion, against the programs that they describe.
source tests/install/support.sh
source client/ctl/completion.sh

readonly programs=$JOSTLE_BUILD/bin

# expect_in_page PAGE takes words from standard input.
expect_in_page() {
    local word count=0 page
    page=$(sed 's/\\-/-/g' "$JOSTLE_BUILD/man/$1")
    while read -r word; do
        [[ $page == *"$word"* ]] || fail "$1 lacks $word"
        count=$((count + 1))
    done
    ((count > 5)) || fail "only $count words were sought in $1"
}

# The commands' tables are the source here, since the page is made from --help.
the_pages_have_every_option_key_and_function() {
    grep -rhoP '\{"\K--[a-z-]+(?=", )' client/ctl --include='*.[ch]' | expect_in_page jostlectl.1
    grep -oP '\{"\K[a-z-]+(?=", \w+_argument)' daemon/arguments.c | sed 's/^/--/' | expect_in_page jostled.8
    "$programs/jostled" --check | grep -oP '^ *\K\w+?(?=(_per_client)?:)' | expect_in_page jostle.yaml.5
    grep -oP 'jostle_\w+(?=;)' client/libjostle.map | expect_in_page jostle.3
}

# expect_offer 'WORD...' PROGRAM WORD... The last word is the one being typed.
expect_offer() {
    COMP_WORDS=("${@:2}") COMP_CWORD=$(($# - 2))
    # An interactive shell has neither option.
    set +eu
    _jostle "$programs/$2"
    set -eu
    [[ ${COMPREPLY[*]} == "$1" ]] || fail "${*:2} offered \"${COMPREPLY[*]}\""
}

completion_offers_commands_options_and_choices() {
    expect_offer "status store" jostlectl st
    expect_offer "import" jostlectl --socket run store im
    expect_offer "--record" jostlectl run a.yaml --re
    expect_offer "pbd avbd" jostlectl run --solver ''
    expect_offer "avbd" jostlectl run --solver = a
    expect_offer "swarm siege" jostlectl bench s
    expect_offer "z y" jostlectl store import --up-axis ''
    expect_offer "--config --cores --check" jostled --c
    expect_offer "scalar sse2" jostled --isa s
}

completion_leaves_only_paths_to_readline() {
    # shellcheck disable=SC2317 # the completion calls it
    compopt() { COMPREPLY=("<$2>"); }
    expect_offer "<default>" jostlectl run ''
    expect_offer "<default>" jostlectl store import name ''
    expect_offer "<dirnames>" jostled --state-dir ''
    expect_offer "" jostlectl run --frames ''
}

run_tests \
    the_pages_have_every_option_key_and_function \
    completion_offers_commands_options_and_choices \
    completion_leaves_only_paths_to_readline
