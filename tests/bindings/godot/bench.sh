#!/bin/bash
# Times the town in headless Godot, with the extension and with Godot's own agents, and through the C API.
# `make bench-godot` runs this script. Usage: bench.sh [AGENTS_OF_GODOTS_OWN] [ROUNDS]
set -euo pipefail
source tests/bindings/godot/project.sh
readonly agents=10000 peer_agents=${1:-1000} rounds=${2:-31}
readonly engines=("Jolt Physics" GodotPhysics3D)
readonly GODOT_TIMEOUT_S=3600
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
copy_project tests/bindings/godot/project "$scratch"

# measure NAME COMMAND... appends the command's output to the file of that name.
measure() { "${@:2}" >>"$scratch/$1" 2>&1 || { tail -n 30 "$scratch/$1" >&2 && exit 1; }; }

values() { sed -n "s/^$2 //p" "$scratch/$1"; }
median() { sort -g | awk '{ sorted[NR] = $1 } END { print (sorted[int((NR + 1) / 2)] + sorted[int(NR / 2) + 1]) / 2 }'; }
row() { printf '%-46s %7s %10s %8s\n' "$@"; }

for ((round = 0; round < rounds; round++)); do measure extension run_godot -- bench/extension "$agents" "$native_town"; done
for engine in "${engines[@]}"; do
    printf '[physics]\n3d/physics_engine="%s"\njolt_physics_3d/limits/max_bodies=%d\n' "$engine" $((peer_agents + 10000)) >"$project/override.cfg"
    measure "$engine" run_godot -- bench/character_bodies "$peer_agents"
done

extension_ms=$(values extension ms | median)
echo "Godot $("$GODOT" --headless --version), on $(nproc) CPUs"
row "" agents "ms a tick" metres
row "C API" "$agents" "$(values extension native | median)" "$(values extension metres | median)"
row "JostleCrowd, drawn" "$agents" "$extension_ms" "$(values extension metres | median)"
for engine in "${engines[@]}"; do
    row "CharacterBody3D with avoidance, $engine" "$peer_agents" "$(values "$engine" ms)" "$(values "$engine" metres)"
done
paste <(values extension ms) <(values extension native) | awk '{ print $1 / $2 }' | median |
    awk '{ printf "The extension takes %.2f times as long as the C API. The bar is at most 1.3.\n", $1 }'
for engine in "${engines[@]}"; do values "$engine" ms; done | sort -g | sed -n 1p |
    awk -v ms="$extension_ms" -v scale="$agents/$peer_agents" '{ split(scale, count, "/")
        printf "For each agent, it is %.0f times as fast as the faster of Godot'"'"'s own. The bar is at least 20.\n", $1 * count[1] / count[2] / ms }'
