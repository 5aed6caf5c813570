# Turns the text of --help into Markdown.

function plain(text) {
    gsub(/[][\\*_<>`#|~&]/, "\\\\&", text)
    return text
}

function enter(kind) {
    if (kind == block && kind != "term") return
    if (block == "table") print "~~~"
    print ""
    if (kind == "table") print "~~~"
    block = kind
}

/^Usage: / { enter("usage"); print "**" plain(substr($0, 8)) "**"; next }
/^(Commands|Options):$/ { lists = 1; enter("title"); print; next }
/^$/ { lists = 0; enter("gap"); next }

# An option or a command. Its words may be on the next line, or go on there.
/^  -/ || (lists && /^  [^ ]/) {
    enter("term")
    term = substr($0, 3)
    # A long one has only one space before its words.
    match(term, /^(-., )?[^ ]+( [A-Z]+( |$))?/)
    words = substr(term, RLENGTH + 1)
    term = substr(term, 1, RLENGTH)
    sub(/^ +/, "", words)
    sub(/ +$/, "", term)
    printf "**%s**\n: %s", plain(term), words == "" ? "" : plain(words) "\n"
    next
}
/^   / && block == "term" { sub(/^ +/, ""); print plain($0); next }

/^ / { enter("table"); print; next }
{ enter("text"); print plain($0) }
END { enter("end") }
