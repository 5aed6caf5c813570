# shellcheck shell=bash
# Sets up and runs a copy of a Godot project, with the addon in it and a home folder of its own.

# shellcheck disable=SC2034
readonly native_town=$JOSTLE_BUILD/tests/bindings/godot/native-town

# copy_project SOURCE FOLDER. Naming the extension in .godot/ saves starting the editor once.
copy_project() {
    project=$2/project
    export HOME=$2 XDG_DATA_HOME=$2/data XDG_CONFIG_HOME=$2/config XDG_CACHE_HOME=$2/cache
    export JOSTLE_SOCKET=$2/absent.sock
    unset JOSTLE_RECORD
    cp -R "$1" "$project"
    cp -R "$JOSTLE_BUILD/godot/addons" "$project"
    mkdir -p "$project/.godot"
    echo res://addons/jostle/jostle.gdextension >"$project/.godot/extension_list.cfg"
}

# run_godot ARGUMENT... A frame is one tick, and the loop never sleeps.
run_godot() { timeout "${GODOT_TIMEOUT_S:-300}" "$GODOT" --headless --no-header --fixed-fps 60 --path "$project" "$@"; }
