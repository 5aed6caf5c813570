#!/bin/bash
# Prints one man page. The page is assembled as Markdown, and lowdown converts that to roff.
# Usage: docs/man/page.sh NAME.SECTION PROGRAM_FOLDER VERSION
set -euo pipefail
shopt -s inherit_errexit

readonly page=$1 programs=$2 version=$3 here=${0%/*}

section() { printf '\n# %s\n\n' "$1"; }

from_manual() { awk -f "$here/manual.awk" "docs/reference/$1"; }

# describe_command WORD... prints the help of a command, and of its subcommands.
describe_command() {
    local help subcommand
    help=$("$programs/jostlectl" "$@" --help)
    printf '\n## %s\n\n' "$*"
    awk -f "$here/help.awk" <<<"$help"
    for subcommand in $(subcommands_in "$help"); do describe_command "$@" "$subcommand"; done
}

subcommands_in() { sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\).*/\1/p' <<<"$1"; }

jostlectl_page() {
    local help command
    help=$("$programs/jostlectl" --help)
    echo 'jostlectl - inspect and exercise the jostle crowd physics daemon'
    section SYNOPSIS
    awk -f "$here/help.awk" <<<"$help"
    section COMMANDS
    for command in $(subcommands_in "$help"); do describe_command "$command"; done
    from_manual jostlectl.md | sed -n '/^# WHICH DAEMON/,/^# /{/^# WHICH/p; /^# /!p}'
}

jostled_page() {
    echo 'jostled - solve crowd physics for the games on this machine'
    section SYNOPSIS
    "$programs/jostled" --help | awk -f "$here/help.awk"
    section DESCRIPTION
    from_manual daemon.md
}

library_page() {
    local header
    manual_page 'jostle - crowd physics for game processes' api.md
    section DECLARATIONS
    for header in client/include/*.h shm/include/jostle/*.h client/include/jostle/*.h; do
        printf '\n## %s\n\n~~~\n' "${header#*/include/}"
        grep -vE '^(#[ei]|#define \w+_H$|extern "C"|\}$)' "$header" | cat -s
        echo '~~~'
    done
}

manual_page() {
    echo "$1"
    section DESCRIPTION
    from_manual "$2"
}

see_also() {
    local other list=()
    for other in jostlectl.1 jostle.3 jostle.yaml.5 jostle-scene.5 jostled.8; do
        [[ $other == "$page" ]] || list+=("**${other%.*}**(${other##*.})")
    done
    section 'SEE ALSO'
    printf '%s, and the manual in *share/doc/jostle/* under the prefix.\n' "$(printf '%s, ' "${list[@]}" | sed 's/, $//')"
}

markdown() {
    section NAME
    case $page in
    jostlectl.1) jostlectl_page ;;
    jostled.8) jostled_page ;;
    jostle.3) library_page ;;
    jostle.yaml.5) manual_page 'jostle.yaml - settings of the jostle crowd physics daemon' configuration.md ;;
    jostle-scene.5) manual_page 'jostle-scene - the scene files that jostlectl run plays' scenes.md ;;
    *) echo "$0: there is no page $page" >&2 && exit 2 ;;
    esac
    see_also
}

# lowdown 1.0 lays out a definition by moving back up one line, which leaves a gap at groff's page breaks. Use
# ordinary tagged paragraphs instead.
tag_paragraphs() { sed -zE 's/\.LP\n([^\n]*)\n\.if n \\\n([^\n]*\n){3}\.IP "" 5n\n/.TP 3n\n\1\n/g'; }

name=${page%.*}
printf '.nr HY 0\n.TH %s %s %s "jostle %s" "jostle manual"\n.nh\n.ad l\n' "${name^^}" "${page##*.}" \
    "$(date --utc --date="@${SOURCE_DATE_EPOCH:-$(date +%s)}" +%F)" "$version"
# Every hyphen becomes a roff minus: man requires one in the NAME line, and options cannot be pasted without them.
markdown | lowdown -Tman --out-no-smarty --parse-no-metadata --parse-no-autolink --parse-no-super --parse-no-tables |
    sed -E '/^[.]/! s/\\?-/\\-/g' | tag_paragraphs
