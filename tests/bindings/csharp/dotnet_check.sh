#!/bin/bash
# Tests the NuGet package as a game uses it, from projects outside the checkout. `make check-dotnet` runs this script.
# Usage: dotnet_check.sh PACKAGE_FOLDER VERSION
source tests/bindings/csharp/support.sh
readonly packages=$1 version=$2 binding=$PWD/client/bindings/csharp tests=$PWD/tests/bindings/csharp
unset LD_LIBRARY_PATH

# The tests share these projects. Their NuGet cache is new, since an old one would have an earlier build of this version.
projects=$(realpath "$(mktemp -d)")
trap 'rm -rf "$projects"' EXIT
export NUGET_PACKAGES=$projects/cache JOSTLE_SOCKET=$projects/nobody.sock
cp "$binding/global.json" "$projects"
cat >"$projects/nuget.config" <<EOF
<configuration>
  <packageSources><clear /><add key="jostle" value="$packages" /></packageSources>
</configuration>
EOF

# in_project NAME ARGUMENT... runs dotnet in that project's folder, and shows its output only if it fails.
in_project() { (cd "$projects/$1" && dotnet "${@:2}") >"$scratch/log" 2>&1 || fail "$(cat "$scratch/log")"; }

# run_tests_program ARGUMENT... runs Package.cs in $scratch.
run_tests_program() { (cd "$scratch" && "$projects/tests/out/tests" "$@"); }

first_example() { awk '/^```/ { if (inside) exit; inside = /csharp/; next } inside' "$1"; }

a_new_project_installs_the_package_and_runs_its_readme() {
    in_project . new console --no-update-check --no-restore --output game
    in_project game add package Jostle
    expect_text "$projects/game/game.csproj" "Version=\"$version\""
    first_example "$NUGET_PACKAGES/jostle/$version/README.md" >"$projects/game/Program.cs"
    first_example docs/reference/csharp.md | diff "$projects/game/Program.cs" -
    in_project game run --no-restore --property:TreatWarningsAsErrors=true
    expect_text "$scratch/log" "the first soldier walked 1.8 m"
}

# With a runtime named, the libraries are put beside the program instead of under runtimes/.
a_published_program_runs_without_its_project_or_the_cache() {
    cp -R "$projects/game" "$projects/published"
    cp "$binding/Game.cs" "$projects/published/Program.cs"
    NUGET_PACKAGES=$scratch/cache in_project published publish --use-current-runtime --no-self-contained -o "$scratch/out"
    rm -r "$projects/published" "$scratch/cache"
    start_daemon
    "$JOSTLE_BUILD/examples/game" >"$scratch/c"
    JOSTLE_SOCKET=$projects/nobody.sock "$scratch/out/game" | diff "$scratch/c" -
}

the_tests_build_against_the_package() {
    mkdir "$projects/tests"
    cp "$projects/game/game.csproj" "$projects/tests/tests.csproj"
    cp "$binding/Game.cs" "$tests"/*.cs "$projects/tests"
    in_project tests build -c Release -o out -warnaserror -p:StartupObject=Package -p:AllowUnsafeBlocks=true -p:Nullable=disable
}

structs_and_constants_match_the_headers() { run_tests_program embedded Layout.Main | expect_layout; }

the_example_matches_the_c_examples_hash_with_either_library() {
    if run_tests_program daemon Game.Main 2>"$scratch/error"; then fail "it ran without a daemon"; fi
    expect_text "$scratch/error" nobody.sock
    run_tests_program embedded Game.Main >"$scratch/embedded"
    start_daemon
    "$JOSTLE_BUILD/examples/game" | tee "$scratch/c"
    expect_text "$scratch/c" "hash after"
    diff "$scratch/c" "$scratch/embedded"
    run_tests_program daemon Game.Main | diff "$scratch/c" -
}

calls_and_errors_work_through_the_daemon() {
    start_daemon
    run_tests_program daemon Calls.Main
    expect_flight_recordings
}

calls_and_errors_work_embedded() {
    run_tests_program embedded Calls.Main
    expect_flight_recordings
}

a_wrong_choice_of_library_is_explained() {
    {
        run_tests_program embedded Package.AskForTheDaemonLate
        run_tests_program embedded Package.AskForAMissingLibrary
        run_tests_program embedded Package.OpenWithTheDaemonsArguments
    } >"$scratch/errors"
    expect_text "$scratch/errors" "InvalidOperationException: libjostle-embedded is already in use"
    expect_text "$scratch/errors" "DllNotFoundException: Unable to load shared library './absent.so'"
    expect_text "$scratch/errors" 'name is "arena", which needs the daemon; call World.UseDaemon'
    expect_text "$scratch/errors" 'nobody.sock", which needs the daemon; call World.UseDaemon'
    start_daemon
    run_tests_program daemon Package.AskForTheDaemonLate | diff /dev/null -
    run_tests_program daemon Package.OpenWithTheDaemonsArguments | diff /dev/null -
}

the_systems_libjostle_is_used_only_when_it_is_named() {
    start_daemon
    export LD_LIBRARY_PATH=$JOSTLE_BUILD/lib
    expect_equal "$(run_tests_program libjostle.so.1 Package.PrintLoadedLibraries)" "$(realpath "$JOSTLE_BUILD/lib/libjostle.so.1")"
    expect_equal "$(run_tests_program daemon Package.PrintLoadedLibraries)" "$(echo "$projects"/tests/out/runtimes/*/native/libjostle.so.1)"
}

# The game has a resolver of its own, which a second one in Jostle.cs would make throw.
a_copy_of_the_single_file_works_on_dotnet() {
    in_project . new console --no-update-check --no-restore --output copy
    cp "$binding/Jostle.cs" "$projects/copy"
    cat >"$projects/copy/Program.cs" <<'EOF'
System.Runtime.InteropServices.NativeLibrary.SetDllImportResolver(typeof(Program).Assembly, (_, _, _) => 0);
try { Jostle.World.Open().Dispose(); }
catch (Jostle.JostleException error) { Console.WriteLine(error.Message); }
EOF
    in_project copy build -o out -warnaserror -p:AllowUnsafeBlocks=true
    export LD_LIBRARY_PATH=$JOSTLE_BUILD/lib
    "$projects/copy/out/copy" >"$scratch/error"
    expect_text "$scratch/error" nobody.sock
    start_daemon
    "$projects/copy/out/copy" | diff /dev/null -
}

# The subshell keeps run_tests from replacing the trap above.
(run_tests a_new_project_installs_the_package_and_runs_its_readme \
    a_published_program_runs_without_its_project_or_the_cache the_tests_build_against_the_package \
    structs_and_constants_match_the_headers the_example_matches_the_c_examples_hash_with_either_library \
    calls_and_errors_work_through_the_daemon calls_and_errors_work_embedded a_wrong_choice_of_library_is_explained \
    the_systems_libjostle_is_used_only_when_it_is_named a_copy_of_the_single_file_works_on_dotnet)
