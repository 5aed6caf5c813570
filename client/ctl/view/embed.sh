#!/bin/bash
# Prints a C file that defines the string page_template. The string is FOLDER/page.html, with each line of the
# form "/* include NAME */" replaced by the file FOLDER/NAME.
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
