#!/bin/bash
# Checks the shape of the source tree: which folders may include which, that no modules include each other in a
# cycle, and that no folder has too many files. Run it from the top of a tree.
set -euo pipefail

readonly max_files=30

# Each row is a folder, then the folders that it may include besides itself. A file follows the first row that
# matches it.
readonly layers='
shm
config          shm
daemon/engine   shm
daemon/os       shm config daemon/engine
daemon/level    shm config daemon/engine daemon/os
daemon/store    shm config daemon/engine daemon/os
daemon/world    shm config daemon/engine daemon/os daemon/level
daemon          shm config
client/include  shm/include
client/examples shm/include client/include
client/lib      shm client/include
client/embedded shm client/include client/lib daemon/engine
client/bindings shm client/include
client/ctl      shm client/include client/lib daemon/engine config
'

# Prints "includer included" for each include of a project header.
includes() {
    grep -rHoE --include='*.[ch]' '^#include ("[^"]+"|<jostle[^>]*>)' shm config daemon client |
        sed -E 's/:#include .(.*).$/ \1/' | while read -r file header; do
        for path in "$header" "shm/include/$header" "client/include/$header"; do
            if [[ -f $path ]]; then echo "$file $path"; fi
        done
    done
}

wrong_directions() {
    awk -v layers="$layers" '
        BEGIN { row_count = split(layers, rows, "\n") }
        function is_under(path, folder) { return index(path, folder "/") == 1 }
        {
            for (row = 1; row <= row_count; row++)
                if ((count = split(rows[row], folders, " ")) > 0 && is_under($1, folders[1])) break
            for (i = 1; i <= count; i++) if (is_under($2, folders[i])) next
            print $1 " may not include " $2
        }'
}

# A module is a source file together with its header.
cycles() { sed -E 's/\.[ch]( |$)/\1/g' | { tsort >/dev/null || true; } 2>&1; }

crowded_folders() {
    find shm config daemon client tests -type f -printf '%h\n' | sort | uniq -c |
        awk -v max="$max_files" '$1 > max { print $2 " has " $1 " files, and the limit is " max }'
}

graph=$(includes)
faults=$(
    wrong_directions <<<"$graph"
    cycles <<<"$graph"
    crowded_folders
)
[[ -z $faults ]] || {
    echo "$faults" >&2
    exit 1
}
