#!/bin/bash
# Tests the Debian packages that `make check-packages` has built, without changing the host's packages or services.
source tests/packaging/debian/installed.sh
source tests/packaging/systemd/container.sh

readonly folder=$JOSTLE_BUILD/deb-check
readonly packages=("$folder"/{jostle,libjostle1,libjostle-embedded1,libjostle-dev}_*.deb)

unpack_into() {
    local each
    for each in "${packages[@]}"; do dpkg-deb --extract "$each" "$1"; done
}

lintian_finds_nothing() {
    lintian --allow-root --fail-on error,warning --tag-display-limit 0 "$folder"/*.changes
}

only_meshes_need_assimp() {
    [[ $(dpkg-deb --field "${packages[0]}" Depends) != *assimp* ]]
    [[ $(dpkg-deb --field "${packages[0]}" Recommends) == *assimp* ]]
    [[ $(dpkg-deb --field "${packages[1]}" Depends) =~ ^libc6[^,]*$ ]]
}

the_example_runs_from_the_unpacked_packages() {
    save_expected_results
    cd "$scratch"
    unpack_into root
    ls root/usr/lib/*/cmake/jostle/jostle-config{,-version}.cmake >/dev/null
    check_installed "$scratch/root/usr" "$(dirname "$scratch"/root/usr/lib/*/libjostle.so)" \
        root/usr/share/doc/libjostle-dev/examples/game.c
}

# Boots a container whose /usr is writable through an overlay in memory. The container's root does not own the host's
# folders, so every folder that dpkg will write to is created in the upper layer beforehand.
boot_for_dpkg() {
    local stage=$scratch/stage
    require overlay-mounts
    mkdir -p "$stage"/{opt/{layer,work},var/lib/dpkg/{info,updates}}
    cp "${packages[@]}" "$stage/opt"
    # If the host is itself a container, its policy-rc.d forbids starting services.
    install -D /bin/true "$stage/opt/layer/sbin/policy-rc.d"
    unpack_into "$scratch/files"
    (cd "$scratch/files" && find . -type d -print0 | sed -z 's|^\./usr/|./|' | (cd "$stage/opt/layer" && xargs -0 mkdir -p))
    boot_container "$stage"
    inside mount -t overlay -o lowerdir=/usr,upperdir=/opt/layer,workdir=/opt/work overlay /usr
    # The container's systemd must see the package's units and none of the host's.
    inside mount -t tmpfs -o mode=755 tmpfs /usr/lib/systemd/system
    inside ln -s /usr/lib/systemd/system /opt/units
}

# The dependencies are present in /usr, but the container's dpkg database is empty.
run_dpkg() { inside dpkg --force-depends "$@" >"$scratch/dpkg.log" 2>&1 || fail "$(cat "$scratch/dpkg.log")"; }

daemon_pid() { inside systemctl show --value --property MainPID jostle.service; }

install_upgrade_and_purge_manage_the_service_and_keep_stores() {
    local package=/opt/${packages[0]##*/} first
    boot_for_dpkg
    run_dpkg --install "$package"
    inside systemctl --quiet is-active jostle.socket
    inside test -L /etc/systemd/system/sockets.target.wants/jostle.socket
    [[ $(daemon_pid) == 0 ]] || fail "the daemon started before any game connected"
    printf 'id,x,y,z\n7,1,2,3\n' | inside jostlectl store import saga - >/dev/null
    first=$(daemon_pid)
    expect_equal "$(inside stat --format=%U "/proc/$first")" jostle

    run_dpkg --install "$package"
    [[ $(daemon_pid) != 0 && $(daemon_pid) != "$first" ]] || fail "the upgrade did not restart the daemon"
    # The container's root does not own the files that this shell creates, so jostlectl cannot chmod them to 0600.
    install --mode=644 /dev/null "$scratch/open.csv"
    if inside jostlectl store export saga >"$scratch/open.csv" 2>"$scratch/refusal"; then fail "the store was exported to a world-readable file"; fi
    expect_text "$scratch/refusal" 'umask 077'
    (umask 077 && inside jostlectl store export saga >"$scratch/store.csv")
    expect_text "$scratch/store.csv" 7,1,2,3

    run_dpkg --remove jostle
    [[ $(daemon_pid) == 0 ]] || fail "the daemon outlived its package"
    inside test -e /etc/jostle/jostle.yaml
    inside find /var/lib/jostle -type f -exec sha256sum {} + >"$scratch/stores"
    expect_text "$scratch/stores" saga
    run_dpkg --purge jostle
    inside test ! -e /etc/jostle -a ! -e /run/jostle/jostle.sock -a ! -L /etc/systemd/system/sockets.target.wants/jostle.socket
    inside grep -q '^jostle:' /etc/passwd
    inside sha256sum --check --quiet <"$scratch/stores"
}

run_tests \
    lintian_finds_nothing \
    only_meshes_need_assimp \
    the_example_runs_from_the_unpacked_packages \
    install_upgrade_and_purge_manage_the_service_and_keep_stores
