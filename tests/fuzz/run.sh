#!/bin/bash
# Runs one fuzzer, and sums it up in a line or shows what it found.
# Usage: tests/fuzz/run.sh PROGRAM FOLDER SECONDS [SEED]
#
# What it learns is kept in the folder for the next run. With a seed it starts from the seeds alone instead.
set -euo pipefail

readonly program=$1 folder=$2 seconds=$3 seed=${4:-0} name=${1##*/}
readonly log=$folder/log corpus=$folder/corpus${4:+-of-last-seeded-run}
export UBSAN_OPTIONS=print_stacktrace=1

# Older sanitizer runtimes cannot lay themselves out in the randomised addresses of recent kernels.
launch=()
if setarch -R true 2>/dev/null; then launch=(setarch -R); fi

give_up() {
    grep -avE '^(#[0-9]+|INFO:|jostled:)' "$log" | sed '/^Shadow bytes around/,/ABORTING/d' | tail -n 60
    echo "Fuzzing $name FAILED. All of its output is in $log. To try one input: $program FILE"
    exit 1
}

rm -rf "$folder/seeds" "$folder/corpus-of-last-seeded-run"
mkdir -p "$folder/seeds" "$corpus"
"${launch[@]}" "$program" --seeds="$folder/seeds" >"$log" 2>&1 || give_up
# The programs time their inputs themselves.
"${launch[@]}" "$program" -seed="$seed" -max_total_time="$seconds" -max_len=12000 -timeout=0 -print_funcs=0 \
    -artifact_prefix="$folder/" "$corpus" "$folder/seeds" >"$log" 2>&1 || give_up
awk -v name="$name" '$2 == "DONE" { print "Fuzzing " name " found nothing in " substr($1, 2) " inputs, over " $4 " edges." }' "$log"
