#!/bin/bash
# Checks the links between the pages of the manual.
source tests/support/test.sh

mapfile -t pages < <(find README.md CHANGELOG.md docs tests/bench -name '*.md' | sort)

without_code_blocks() { awk '/^```/ { in_code = !in_code; next } !in_code' "$1"; }

# relative_links PAGE prints the target of each link or image that is not a URL.
relative_links() { without_code_blocks "$1" | sed 's/\x60[^\x60]*\x60//g' | grep -oP '\]\(\K(?![a-z]+:)[^)]+' || true; }

# anchors PAGE prints the anchor that GitHub gives each heading.
anchors() { without_code_blocks "$1" | sed -nE '/^#+ /{s/^#+ //; s/.*/\L&/; s/[^a-z0-9_ -]//g; s/ /-/g; p}'; }

# broken_links PAGE prints each link whose file or heading does not exist.
broken_links() {
    local link file
    while read -r link; do
        file=$(dirname "$1")/${link%%#*}
        if [[ $link == \#* ]]; then file=$1; fi
        if [[ ! -e $file ]] || { [[ $link == *\#* ]] && ! grep -qxF -- "${link#*#}" <<<"$(anchors "$file")"; }; then
            echo "$1: $link"
        fi
    done < <(relative_links "$1")
}

a_missing_file_or_heading_is_reported() {
    printf '# A "good" one\n[a](#a-good-one) [b](#bad) [c](page.md#a-good-one)\n[d](page.md#a) ![e](none.png)\n' >"$scratch/page.md"
    broken_links "$scratch/page.md" | sed 's/.*: //' | diff - <(printf '%s\n' '#bad' page.md#a none.png)
}

every_relative_link_and_anchor_resolves() {
    local page
    for page in "${pages[@]}"; do broken_links "$page"; done >"$scratch/broken"
    [[ ! -s $scratch/broken ]] || fail "broken links: $(cat "$scratch/broken")"
}

the_readme_links_to_every_page() {
    local page
    relative_links README.md >"$scratch/links"
    for page in "${pages[@]}"; do
        [[ $page != docs/* ]] || expect_text "$scratch/links" "$page"
    done
}

run_tests a_missing_file_or_heading_is_reported every_relative_link_and_anchor_resolves the_readme_links_to_every_page
