#!/bin/bash
# Runs the Windows build under Wine and compares it with the native build. `make check-windows` runs this script.
source tests/support/library.sh
readonly built=$JOSTLE_BUILD/windows frames=60
export WINEPREFIX=$built/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=' WINEPATH=$built/lib
unset JOSTLE_RECORD DISPLAY WAYLAND_DISPLAY

# same_as_native PROGRAM THREADS [WORKERS]
same_as_native() {
    "$JOSTLE_BUILD/tests/system/embedded/transcript-static" "$frames" >"$scratch/native"
    (($(grep -c lively "$scratch/native") >= 10 * frames)) || fail "too few frames had hits, contacts and events: $(cat "$scratch/native")"
    JOSTLE_THREADS=$2 wine "$built/tests/system/embedded/$1" "$frames" "${@:3}" | tr -d '\r' | diff "$scratch/native" -
    echo "$(grep -c ^frame "$scratch/native") frames and $(grep -c ^error "$scratch/native") errors are the same"
}

the_dll_gives_the_native_bits_and_errors() { same_as_native transcript-shared.exe 3; }

the_static_library_gives_the_native_bits_and_errors() { same_as_native transcript-static.exe 0; }

the_dll_gives_them_in_a_job_system_of_threads_and_fibers() { same_as_native transcript-shared.exe 0 3; }

the_dll_writes_the_native_recordings() {
    mkdir "$scratch/native" "$scratch/windows"
    (cd "$scratch/native" && JOSTLE_RECORD=run.jrec "$JOSTLE_BUILD/tests/system/embedded/transcript-static" 9) >/dev/null 2>&1
    (cd "$scratch/windows" && JOSTLE_RECORD=run.jrec wine "$built/tests/system/embedded/transcript-shared.exe" 9) >/dev/null 2>&1
    expect_same_recordings "$scratch/native" "$scratch/windows"
}

the_dll_exports_the_header_and_needs_only_windows() {
    "$MINGW-objdump" -p "$built/lib/jostle-embedded.dll" >"$scratch/headers"
    diff <(declared_functions) <(sed -n '/Name Pointer\] Table/,/^$/s/^\s*\[ *[0-9]*\].* //p' "$scratch/headers" | sort)
    diff <(printf '%s\n' KERNEL32.dll msvcrt.dll) <(sed -n 's/.*DLL Name: //p' "$scratch/headers")
}

# Win64 aligns the stack to only 16 bytes, so an aligned AVX move of a spilled register can fault. Whether it does
# depends on the stack depth and the processor, so this test reads the machine code rather than running it.
no_wide_move_needs_an_aligned_address() {
    "$MINGW-objdump" -d "$built/lib/jostle-embedded.dll" | grep -E '%[yz]mm' >"$scratch/wide"
    if grep -E 'vmov(aps|apd|dqa(32|64)?) .*\(' "$scratch/wide"; then fail "the instructions above can fault on Win64's stack"; fi
}

if ! output=$(wine cmd /c exit 2>&1); then
    echo "$output"
    fail "The Windows check COULD NOT RUN: the library is built, but Wine does not start here."
fi
run_tests the_dll_exports_the_header_and_needs_only_windows no_wide_move_needs_an_aligned_address \
    the_dll_gives_the_native_bits_and_errors the_static_library_gives_the_native_bits_and_errors \
    the_dll_gives_them_in_a_job_system_of_threads_and_fibers the_dll_writes_the_native_recordings
status=$?
wineserver --kill
((status == 0)) || fail "The Windows check FAILED."
echo "The Windows check passed."
