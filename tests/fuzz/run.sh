#!/bin/bash
# Runs one fuzzer, and prints a one-line summary or the failure.
# Usage: tests/fuzz/run.sh PROGRAM FOLDER SECONDS [SEED]
#
# The corpus is kept in the folder for the next run. A run with a random SEED starts from the seed inputs alone.
set -euo pipefail

readonly program=$1 folder=$2 seconds=$3 seed=${4:-0} name=${1##*/}
readonly log=$folder/log corpus=$folder/corpus${4:+-of-last-seeded-run}
export UBSAN_OPTIONS=print_stacktrace=1

# Older sanitizer runtimes fail to start under the address randomisation of recent kernels.
launch=()
if setarch -R true 2>/dev/null; then launch=(setarch -R); fi

report_failure() {
    grep -avE '^(#[0-9]+|INFO:|jostled:)' "$log" | sed '/^Shadow bytes around/,/ABORTING/d' | tail -n 60
    echo "Fuzzing $name FAILED. All of its output is in $log. To try one input: $program FILE"
    exit 1
}

rm -rf "$folder/seeds" "$folder/corpus-of-last-seeded-run"
mkdir -p "$folder/seeds" "$corpus"
"${launch[@]}" "$program" --seeds="$folder/seeds" >"$log" 2>&1 || report_failure
# The timeout is off because target.c has its own.
"${launch[@]}" "$program" -seed="$seed" -max_total_time="$seconds" -max_len=12000 -timeout=0 -print_funcs=0 \
    -artifact_prefix="$folder/" "$corpus" "$folder/seeds" >"$log" 2>&1 || report_failure
awk -v name="$name" '$2 == "DONE" { print "Fuzzing " name " found nothing in " substr($1, 2) " inputs, over " $4 " edges." }' "$log"
