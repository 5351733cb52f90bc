# shellcheck shell=bash
# Running a recipe's steps inside the image that is being made.

# Holds, inside the image, all that the steps need and that must not stay: their home and caches too.
IMAGE_WORK=/.build

# What says how this host reaches its package registries.
NETWORK_VARIABLES=(http_proxy https_proxy no_proxy PIP_INDEX_URL PIP_DEFAULT_TIMEOUT npm_config_registry)

# Runs as the first process of new namespaces, so that no mount or daemon outlives the command.
enter_image() {
    local root=$1 device
    shift
    mount --bind "$root" "$root" # so that the command can make mount namespaces of its own
    mount -t proc proc "$root/proc"
    mount -t tmpfs -o mode=755 dev "$root/dev"
    mkdir -m 1777 "$root/dev/shm" "$root/dev/pts"
    mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
    ln -s pts/ptmx "$root/dev/ptmx"
    ln -s /proc/self/fd "$root/dev/fd"
    ln -s fd/0 "$root/dev/stdin"
    ln -s fd/1 "$root/dev/stdout"
    ln -s fd/2 "$root/dev/stderr"
    for device in null zero full random urandom; do
        touch "$root/dev/$device"
        mount --bind "/dev/$device" "$root/dev/$device"
    done
    mount --bind -o ro /etc/resolv.conf "$root/etc/resolv.conf"
    [[ ! -f $root/etc/hosts ]] || mount --bind -o ro /etc/hosts "$root/etc/hosts"
    chroot "$root" "$@"
}

# in_image ROOT COMMAND...: runs it as root, with the host's resolver, proxies, mirrors and trusted
# certificates, and nothing else of its environment.
in_image() {
    local root=$1 variable passed=() trusted=$IMAGE_WORK/trusted.crt
    shift
    install -d "$root$IMAGE_WORK/home"
    install -m 644 "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$root$trusted"
    cat >"$root$IMAGE_WORK/apt.conf" <<END
Acquire::https::CaInfo "$trusted";
Acquire::Retries "3";
DPkg::Options { "--force-unsafe-io"; };
DPkg::Use-Pty "false";
END
    for variable in "${NETWORK_VARIABLES[@]}"; do
        [[ -z ${!variable-} ]] || passed+=("$variable=${!variable}")
    done
    env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 \
        HOME="$IMAGE_WORK/home" APT_CONFIG="$IMAGE_WORK/apt.conf" DEBIAN_FRONTEND=noninteractive \
        SSL_CERT_FILE="$trusted" PIP_CERT="$trusted" NODE_EXTRA_CA_CERTS="$trusted" "${passed[@]}" \
        unshare --mount --pid --fork --kill-child \
        bash -ec "$(declare -f enter_image); enter_image \"\$@\"" - "$root" "$@" </dev/null
}
