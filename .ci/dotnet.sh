#!/bin/bash
# Runs a command with the .NET 8 SDK first on PATH. It takes $DOTNET, or else the dotnet on PATH, or else installs
# conda-forge's into FOLDER/dotnet with micromamba.
# Usage: .ci/dotnet.sh FOLDER COMMAND...
set -euo pipefail

mkdir -p "$1"
tools=$(realpath "$1")
shift

# The SDK must send nothing, leave no server running, and keep out of the user's home and NuGet cache.
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=true DOTNET_NOLOGO=1
export MSBUILDDISABLENODEREUSE=1 DOTNET_CLI_USE_MSBUILD_SERVER=0 UseSharedCompilation=false
export DOTNET_CLI_HOME=$tools/dotnet-home DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_ADD_GLOBAL_TOOLS_TO_PATH=false
export XDG_DATA_HOME=$DOTNET_CLI_HOME NUGET_PACKAGES=$DOTNET_CLI_HOME/packages NUGET_SCRATCH=$DOTNET_CLI_HOME/scratch
# Otherwise .NET aborts on a machine without ICU. The second setting keeps `dotnet new` from warning of each culture.
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_SYSTEM_GLOBALIZATION_PREDEFINED_CULTURES_ONLY=0

# root_of PROGRAM prints where that dotnet is installed, and fails unless it has an SDK of version 8.
root_of() { "$1" --list-sdks 2>/dev/null | sed -n 's|^8\..* \[\(.*\)/sdk\]$|\1|p' | tail -n 1 | grep .; }

give_up() {
    echo "$1 Install the .NET 8 SDK, and put its dotnet on PATH or in DOTNET."
    exit 1
} >&2

readonly own=$tools/dotnet/lib/dotnet/dotnet
if [[ -n ${DOTNET:-} ]]; then
    DOTNET_ROOT=$(root_of "$DOTNET") || give_up "DOTNET is $DOTNET, which is not a dotnet with SDK 8."
elif ! DOTNET_ROOT=$(root_of dotnet || root_of "$own"); then
    command -v micromamba >/dev/null || give_up "There is no dotnet with SDK 8, and no micromamba to install one."
    echo "Installing the .NET 8 SDK into $tools/dotnet ..."
    micromamba create --yes --quiet --prefix "$tools/dotnet" --override-channels --channel conda-forge dotnet-sdk=8 ||
        give_up "micromamba failed."
    DOTNET_ROOT=$(root_of "$own") || give_up "The dotnet that micromamba installed does not run."
fi

mkdir -p "$DOTNET_CLI_HOME"
export DOTNET_ROOT PATH=$DOTNET_ROOT:$PATH
exec "$@"
