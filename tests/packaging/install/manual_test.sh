#!/bin/bash
# Checks the man pages and the bash completion against the programs that they describe.
source tests/support/test.sh
source client/ctl/completion.sh

readonly programs=$JOSTLE_BUILD/bin

# expect_in_page PAGE requires the page to contain every line of standard input.
expect_in_page() {
    local word count=0 page
    page=$(sed 's/\\-/-/g' "$JOSTLE_BUILD/man/$1")
    while read -r word; do
        [[ $page == *"$word"* ]] || fail "$1 lacks $word"
        count=$((count + 1))
    done
    ((count > 5)) || fail "only $count words were extracted to look for in $1"
}

# The options are read from the source code, because the pages are generated from --help and would always match it.
the_pages_have_every_option_key_and_function() {
    grep -rhoP '\{"\K--[a-z-]+(?=", )' client/ctl --include='*.[ch]' | expect_in_page jostlectl.1
    grep -oP '\{"\K[a-z-]+(?=", \w+_argument)' daemon/server/startup.c | sed 's/^/--/' | expect_in_page jostled.8
    "$programs/jostled" --check | grep -oP '^ *\K\w+?(?=(_per_client)?:)' | expect_in_page jostle.yaml.5
    grep -oP 'jostle_\w+(?=;)' client/lib/libjostle.map | expect_in_page jostle.3
}

# complete_line PROGRAM WORD... fills COMPREPLY. The last word is the one being typed.
complete_line() {
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    # The completion is written for an interactive shell, which sets neither option.
    set +eu
    _jostle "$programs/$1"
    set -eu
}

# expect_options MAN_TEXT PROGRAM COMMAND... requires each option in the command's --help to have an entry in the text,
# and to be offered by the completion.
expect_options() {
    local option options
    options=$("$programs/$2" "${@:3}" --help | grep -oP '^  (-., )?\K--[a-z-]+')
    complete_line "${@:2}" --
    [[ ${COMPREPLY[*]} == "${options//$'\n'/ }" ]] || fail "${*:2} offered \"${COMPREPLY[*]}\""
    for option in $options; do
        grep -qxP "\\\\fB(-., )?$option( [A-Z]+)?\\\\fR" <<<"${1//\\-/-}" || fail "${*:2} $option has no entry"
    done
}

# man_section TITLE prints one section of jostlectl.1. A title may be on the line after its .SH or .SS macro.
man_section() {
    sed 's/\\-/-/g' "$JOSTLE_BUILD/man/jostlectl.1" |
        awk -v title="$1" '/^[.]S[SH]/ { if (NF == 1) getline; sub(/^[.]S[SH] /, ""); gsub(/"/, ""); inside = $0 == title } inside'
}

# walk_commands COMMAND... checks and prints every subcommand that the completion offers, recursively.
walk_commands() {
    local command part
    complete_line jostlectl "$@" ''
    for command in "${COMPREPLY[@]}"; do
        echo "$command"
        part=$(man_section "${*:+$* }$command")
        [[ $part ]] || fail "jostlectl.1 lacks $* $command"
        if [[ $part == *Commands:* ]]; then walk_commands "$@" "$command"; else expect_options "$part" jostlectl "$@" "$command"; fi
    done
}

every_command_and_option_has_an_entry_and_is_completed() {
    expect_options "$(cat "$JOSTLE_BUILD/man/jostled.8")" jostled
    expect_options "$(man_section SYNOPSIS)" jostlectl
    (walk_commands) >"$scratch/walked" || fail "$(tail -n 1 "$scratch/walked")"
    grep -rhoP 'const struct command \K\w+(?=_command = )' client/ctl | sed 's/^store_//; s/_/-/g' | sort | diff - <(sort "$scratch/walked")
}

# expect_completions 'WORD...' PROGRAM WORD...
expect_completions() {
    complete_line "${@:2}"
    [[ ${COMPREPLY[*]} == "$1" ]] || fail "${*:2} offered \"${COMPREPLY[*]}\""
}

completion_offers_commands_options_and_choices() {
    expect_completions "status store" jostlectl st
    expect_completions "import" jostlectl --socket run store im
    expect_completions "--record" jostlectl run a.yaml --re
    expect_completions "pbd avbd" jostlectl run --solver ''
    expect_completions "avbd" jostlectl run --solver = a
    expect_completions "swarm siege sizes" jostlectl bench s
    expect_completions "town-camp" jostlectl bench t
    expect_completions "y-up" jostlectl bench --scene y
    expect_completions "z y" jostlectl store import --up-axis ''
    expect_completions "--config --cores --check" jostled --c
    expect_completions "scalar sse2" jostled --isa s
    expect_completions "auto avx2 avx512" jostled --isa a
    expect_completions "neon" jostled --isa n
    expect_completions "scalar sse2" jostlectl replay a.jrec --isa s
}

completion_leaves_only_paths_to_readline() {
    # shellcheck disable=SC2317 # the completion calls it
    compopt() { COMPREPLY=("<$2>"); }
    expect_completions "<default>" jostlectl run ''
    expect_completions "<default>" jostlectl store import name ''
    expect_completions "<dirnames>" jostled --state-dir ''
    expect_completions "" jostlectl run --frames ''
}

run_tests \
    the_pages_have_every_option_key_and_function \
    every_command_and_option_has_an_entry_and_is_completed \
    completion_offers_commands_options_and_choices \
    completion_leaves_only_paths_to_readline
