# Given the baseline and then a newer description, prints the newer without the fields that were added at the end
# of the structs that may grow. abidiff's own way to allow those would forgive any other change to such a struct.
# Run it with -F "'".

# Those that are the library's own, or carry their size.
function may_grow(name) {
    return name ~ /^jostle_(options|info|job_system|level_info|geometry|frame|output|store_options|store_info|region_options|region)$/
}

/<class-decl name=.[a-z_]+. size-in-bits/ { owner = may_grow($2) ? $2 : "" }
/<\/class-decl>/ { owner = "" }

NR == FNR {
    if (owner && /<class-decl/) { size[owner] = $4; fields[owner] = 0 }
    if (owner && /<data-member/) fields[owner]++
    next
}

(owner in size) && /<class-decl/ {
    seen = 0
    if ($4 + 0 > size[owner] + 0) sub(/size-in-bits=.[0-9]+./, "size-in-bits='" size[owner] "'")
}
(owner in size) && /<data-member/ { seen++ }
!(owner in size) || seen <= fields[owner] { print }
