#!/bin/bash
# Tests .ci/packages.sh on a fake machine, whose PATH is a single folder of mock programs.
source tests/support/test.sh

# add_program NAME BODY
add_program() {
    printf '#!/bin/sh\n%s\n' "$2" >"$scratch/bin/$1"
    chmod +x "$scratch/bin/$1"
}

# new_machine UID sets up a machine that has three of the five lint tools, and on which `id` prints that uid.
new_machine() {
    mkdir "$scratch/bin"
    ln -s "$(command -v env)" "$(command -v ln)" "$scratch/bin"
    add_program id "echo $1"
    add_program clang-format true
    add_program clang-tidy true
    add_program eslint true
    : >"$scratch/calls"
}

# The mock apt-get logs its calls, and fails to install until `apt-get update` has been run.
add_apt() {
    add_program apt-get "$(
        cat <<'END'
bin=${0%/*}
case "$*" in
*update*) echo update >>"$bin/../calls"; : >"$bin/../lists" ;;
*--simulate*) [ -e "$bin/../lists" ] ;;
*)
    [ -e "$bin/../lists" ] || exit 100
    all=$*
    echo "install ${all##*recommends }" >>"$bin/../calls"
    for package in ${all##*recommends }; do ln "$bin/clang-tidy" "$bin/$package"; done ;;
esac
END
    )"
}

packages() { PATH=$scratch/bin .ci/packages.sh "$@" >"$scratch/output" 2>&1; }

expect_calls() { [[ $(cat "$scratch/calls") == "$1" ]] || fail "the calls were: $(cat "$scratch/calls")"; }

only_what_is_missing_is_installed_and_only_once() {
    new_machine 0
    add_apt
    packages install lint
    expect_text "$scratch/output" "Installing missing packages: cppcheck shellcheck"
    packages install lint
    [[ ! -s $scratch/output ]]
    expect_calls $'update\ninstall cppcheck shellcheck'
}

a_user_installs_through_sudo_without_updating_existing_lists() {
    new_machine 1000
    add_apt
    add_program sudo "echo sudo >>'$scratch/calls'; exec \"\$@\""
    : >"$scratch/lists"
    packages install lint
    expect_calls $'sudo\ninstall cppcheck shellcheck'
}

a_user_without_sudo_is_given_the_command() {
    new_machine 1000
    add_apt
    if packages install lint; then fail "the script succeeded"; fi
    expect_text "$scratch/output" "apt-get install cppcheck shellcheck"
    expect_calls ""
}

another_system_gets_a_list() {
    new_machine 0
    if packages install lint; then fail "the script succeeded"; fi
    expect_text "$scratch/output" "Missing: cppcheck shellcheck"
}

a_check_names_a_missing_library_and_installs_nothing() {
    new_machine 0
    add_apt
    add_program make true
    add_program xml2-config true
    add_program lowdown true
    add_program cc "read -r line; [ \"\$line\" != '#include <liburing.h>' ]"
    if CC=cc packages check build; then fail "the script succeeded"; fi
    expect_text "$scratch/output" "Missing: liburing-dev"
    expect_calls ""
}

run_tests \
    only_what_is_missing_is_installed_and_only_once \
    a_user_installs_through_sudo_without_updating_existing_lists \
    a_user_without_sudo_is_given_the_command \
    another_system_gets_a_list \
    a_check_names_a_missing_library_and_installs_nothing
