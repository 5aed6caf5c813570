# Converts a program's --help text to Markdown, for use in a man page.

function escape(text) {
    gsub(/[][\\*_<>`#|~&]/, "\\\\&", text)
    return text
}

# Ends the current block and starts one of the given kind. Consecutive lines of one kind share a block, except terms.
function start_block(kind) {
    if (kind == block && kind != "term") return
    if (block == "table") print "~~~"
    print ""
    if (kind == "table") print "~~~"
    block = kind
}

/^Usage: / { start_block("usage"); print "**" escape(substr($0, 8)) "**"; next }
/^(Commands|Options):$/ { lists = 1; start_block("title"); print; next }
/^$/ { lists = 0; start_block("gap"); next }

# An option or a command, with its description, which may start or continue on the next line.
/^  -/ || (lists && /^  [^ ]/) {
    start_block("term")
    term = substr($0, 3)
    # A long option has only one space before its description, so match the option and its argument by their shape.
    match(term, /^(-., )?[^ ]+( [A-Z]+( |$))?/)
    description = substr(term, RLENGTH + 1)
    term = substr(term, 1, RLENGTH)
    sub(/^ +/, "", description)
    sub(/ +$/, "", term)
    printf "**%s**\n: %s", escape(term), description == "" ? "" : escape(description) "\n"
    next
}
/^   / && block == "term" { sub(/^ +/, ""); print escape($0); next }

/^ / { start_block("table"); print; next }
{ start_block("text"); print escape($0) }
END { start_block("end") }
