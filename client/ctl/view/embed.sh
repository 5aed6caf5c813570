#!/bin/bash
# Prints C that defines page_template: FOLDER/page.html, with each line "/* include NAME */" replaced by that
# file of the folder.
# Usage: embed.sh FOLDER
set -euo pipefail
readonly folder=$1

assemble() {
    while IFS= read -r line; do
        if [[ $line =~ ^/\*\ include\ (.+)\ \*/$ ]]; then
            cat "$folder/${BASH_REMATCH[1]}"
        else
            printf '%s\n' "$line"
        fi
    done <"$folder/page.html"
}

echo 'const char page_template[] = ""'
assemble | od -An -v -to1 | sed 's/ /\\/g; s/.*/"&"/'
echo ';'
