# shellcheck shell=bash
# Installs what is committed, as users would, for tests/e2e/package.

# shellcheck source=ops/lib/chroot.sh
source "$REPO/ops/lib/chroot.sh"

INSTALLED=$CACHE/test/installed

# Leaves paddock.deb, and in prefix/ what `cmake --install` does. The clone does not outlive this.
install_from_clone() {
    local clone=$INSTALLED/clone
    mkdir "$clone"
    chown --reference="$REPO" "$clone"
    as_owner git -c advice.detachedHead=false clone --quiet --depth 1 "file://$REPO" "$clone"
    "$clone/ops/package"
    cmake --install "$clone/build/package" --prefix "$INSTALLED/prefix" >/dev/null
    mv "$clone"/build/package/paddock_*.deb "$INSTALLED/paddock.deb"
    rm -rf "$clone"
}

apt_install() {
    local root=$1
    shift
    in_image "$root" apt-get -qq -y install --no-install-recommends "$@" >/dev/null
}

# Fills cache/ from nothing, with every script of the package. A slim `base` saves minutes.
prepare_with_dependencies_alone() {
    local root=$1 copy=$IMAGE_WORK/paddock
    cp -a "$root/usr/lib/paddock" "$root$copy"
    echo debconf passwd sudo >"$INSTALLED/slim-base.txt"
    cp "$INSTALLED/slim-base.txt" "$root$copy/ops/templates/base/packages.txt"
    in_image "$root" env ${PADDOCK_DEBIAN_MIRROR:+"PADDOCK_DEBIAN_MIRROR=$PADDOCK_DEBIAN_MIRROR"} \
        "$copy/bin/paddock" prepare --cache-dir "$IMAGE_WORK/cache" gpu
    mv "$root$IMAGE_WORK/cache" "$INSTALLED/cache"
}

# image/ is Debian with the package and its Depends. machine/ adds its Recommends, and systemd.
install_package() {
    local image=$INSTALLED/image machine=$INSTALLED/machine
    install -D -t "$image$IMAGE_WORK" "$INSTALLED/paddock.deb"
    apt_install "$image" "$IMAGE_WORK/paddock.deb"
    cp -a "$image" "$machine"
    # shellcheck disable=SC2046
    apt_install "$machine" systemd sudo $(dpkg-deb --field "$INSTALLED/paddock.deb" Recommends | tr -d ,) &
    prepare_with_dependencies_alone "$image"
    wait $!
    rm -rf --one-file-system "$image$IMAGE_WORK" "$machine$IMAGE_WORK"
}

# Fills $INSTALLED, and keeps other runs from it until the calling shell ends.
install_every_way() {
    lock installed
    umask 022
    rm -rf --one-file-system "$INSTALLED"
    mkdir "$INSTALLED"

    # The programs link the libraries of this release.
    DEBIAN_SUITE=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release) \
        bootstrap_debian "$INSTALLED/image" --quiet --variant=apt --skip=cleanup/apt/lists &
    local bootstrap=$!
    install_from_clone
    wait "$bootstrap"
    install_package
}
