#!/bin/bash
# Prints the path of a Godot 4: the one that $GODOT names, one on PATH, or one that it unpacks into a folder.
# Only Debian's testing suite has Godot 4, so that is unpacked with its own C library, and nothing is installed.
# Usage: .ci/godot.sh FOLDER
set -euo pipefail
folder=$(realpath -m "$1")
readonly folder suite=testing keyring=/usr/share/keyrings/debian-archive-keyring.gpg

give_up() {
    echo "$1 Set GODOT to the program of Godot 4.5 or later." >&2
    exit 1
}

is_new_enough() { [[ $("$1" --headless --version 2>/dev/null | tail -n 1) =~ ^4\.([5-9]|[1-9][0-9]) ]]; }

private_apt() {
    apt-get -qq -o Dir::State="$download" -o Dir::State::status=/dev/null -o Dir::Cache="$download" \
        -o Dir::Etc::SourceList="$download/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

# write_launcher NAME PROGRAM
write_launcher() {
    local libraries loader
    loader=$(cd "$folder" && echo root/usr/lib/*-linux-gnu/ld-linux*)
    libraries=\$here/${loader%/*}
    cat >"$folder/$1" <<END
#!/bin/sh
here=\${0%/*}
exec "\$here/$loader" --library-path "$libraries:$libraries/pulseaudio" "\$here/root/$2" "\$@"
END
    chmod +x "$folder/$1"
}

unpack() {
    local mirror package
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p) || true
    [[ -n $mirror && -f $keyring ]] || give_up "There is no Godot 4 on PATH, and no Debian mirror to fetch one from."
    echo "Fetching Godot into $folder/, about 200 MB ..."
    download=$folder/download
    rm -rf "$download" "$folder/root"
    mkdir -p "$download"/{lists,archives}/partial
    echo "deb [signed-by=$keyring] $mirror $suite main" >"$download/sources.list"
    private_apt update -o Acquire::Languages=none
    private_apt install --yes --download-only --no-install-recommends godot
    for package in "$download"/archives/*.deb; do dpkg-deb --extract "$package" "$folder/root"; done
    rm -rf "$download"
    write_launcher godot usr/bin/godot
}

if [[ -n ${GODOT:-} ]]; then
    is_new_enough "$GODOT" || give_up "GODOT is \"$GODOT\", which is too old or does not run."
    realpath --no-symlinks "$(command -v "$GODOT")"
    exit
fi
for name in godot godot4; do
    if command -v "$name" >/dev/null && is_new_enough "$name"; then
        command -v "$name"
        exit
    fi
done
# Two makes may ask at once.
mkdir -p "$folder"
exec 9>"$folder/lock"
flock 9
[[ -x $folder/godot ]] || unpack >&2
echo "$folder/godot"
