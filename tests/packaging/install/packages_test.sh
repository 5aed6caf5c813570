#!/bin/bash
# .ci/packages.sh, on a pretend machine whose whole PATH is one folder of the test's own.
source tests/packaging/install/support.sh

# add_program NAME BODY
add_program() {
    printf '#!/bin/sh\n%s\n' "$2" >"$scratch/bin/$1"
    chmod +x "$scratch/bin/$1"
}

# A machine with three of the five lint tools, on which we are that user.
new_machine() {
    mkdir "$scratch/bin"
    ln -s "$(command -v env)" "$(command -v ln)" "$scratch/bin"
    add_program id "echo $1"
    add_program clang-format true
    add_program clang-tidy true
    add_program eslint true
    : >"$scratch/calls"
}

# It installs nothing until it has package lists.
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

packages() { PATH=$scratch/bin .ci/packages.sh "$@" >"$scratch/said" 2>&1; }

expect_calls() { [[ $(cat "$scratch/calls") == "$1" ]] || fail "the calls were: $(cat "$scratch/calls")"; }

only_what_is_missing_is_installed_and_only_once() {
    new_machine 0
    add_apt
    packages install lint
    expect_text "$scratch/said" "Installing missing packages: cppcheck shellcheck"
    packages install lint
    [[ ! -s $scratch/said ]]
    expect_calls $'update\ninstall cppcheck shellcheck'
}

a_user_installs_through_sudo_with_the_lists_at_hand() {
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
    if packages install lint; then fail "it claimed success"; fi
    expect_text "$scratch/said" "apt-get install cppcheck shellcheck"
    expect_calls ""
}

another_system_gets_a_list() {
    new_machine 0
    if packages install lint; then fail "it claimed success"; fi
    expect_text "$scratch/said" "Missing: cppcheck shellcheck"
}

a_check_names_a_missing_library_and_installs_nothing() {
    new_machine 0
    add_apt
    add_program make true
    add_program xml2-config true
    add_program lowdown true
    add_program cc "read -r line; [ \"\$line\" != '#include <liburing.h>' ]"
    if CC=cc packages check build; then fail "it claimed success"; fi
    expect_text "$scratch/said" "Missing: liburing-dev"
    expect_calls ""
}

run_tests \
    only_what_is_missing_is_installed_and_only_once \
    a_user_installs_through_sudo_with_the_lists_at_hand \
    a_user_without_sudo_is_given_the_command \
    another_system_gets_a_list \
    a_check_names_a_missing_library_and_installs_nothing
