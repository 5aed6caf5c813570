# Adapts a Markdown page of the manual for use in a man page. It drops the title, replaces each link with its text,
# and turns tables into definition lists, because they are too wide for a terminal.

function strip_links(text, words) {
    while (match(text, /!?\[[^][]*\]\([^)]*\)/)) {
        words = substr(text, RSTART, RLENGTH)
        sub(/^!?\[/, "", words)
        sub(/\].*/, "", words)
        text = substr(text, 1, RSTART - 1) words substr(text, RSTART + RLENGTH)
    }
    return text
}

function split_row(row, cells, count, i) {
    gsub(/\\\|/, "\001", row)
    count = split(substr(row, 2), cells, "|") - 1
    for (i = 1; i <= count; i++) {
        gsub(/^ +| +$/, "", cells[i])
        gsub(/\001/, "|", cells[i])
    }
    return count
}

# Prints a row as a term and its definition. In a table of three or more columns, each cell is labelled with its
# column's title.
function print_row(cells, count, i, words) {
    count = split_row($0, cells)
    for (i = 2; i <= count; i++) {
        if (cells[i] == "") continue
        if (words != "") words = words (words ~ /\.$/ ? " " : ". ")
        if (titles[i] == "Default" && sub(/^required/, "Required", cells[i])) words = words cells[i]
        else words = words (count > 2 && titles[i] != "" && titles[i] !~ /^(Meaning|Notes)$/ ? "*" titles[i] ":* " : "") cells[i]
    }
    printf "%s\n: %s\n\n", cells[1], words
}

/^```/ { in_code = !in_code }
in_code || /^```/ { print; next }
{ $0 = strip_links($0) }

/^# / { next }
/^## / { print "# " toupper(substr($0, 4)); next }
/^### / { print substr($0, 2); next }

!/^\|/ { row = 0; print; next }
++row == 1 && split_row($0, titles) == 2 && titles[1] != "" && titles[2] != "" { printf "*%s / %s*\n\n", titles[1], titles[2] }
row > 2 { print_row() }
