# shellcheck shell=bash
# Sourced by every script in ops/.

set -euo pipefail
shopt -s inherit_errexit

# Prints a variable's value without the white space and quotes that an env file may leave on it.
unquoted() { sed -E "s/^\s+|\s+$//g; s/^([\"'])(.*)\1$/\2/" <<<"$1"; }

# Prints a path as the programs read it: a ~/ that no shell has expanded is the home folder.
from_home() { printf '%s\n' "${1/#\~\//"${HOME:-"~"}"/}"; }

PADDOCK_CACHE_DIR=$(from_home "$(unquoted "${PADDOCK_CACHE_DIR:-}")")
PADDOCK_DEBIAN_MIRROR=$(unquoted "${PADDOCK_DEBIAN_MIRROR:-}")
REPO=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${PADDOCK_CACHE_DIR:-/var/cache/paddock}
export REPO CACHE

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

require_root() {
    [[ $EUID == 0 ]] || die "needs root: run it with sudo"
}

# Prints the entries of list files, in which '#' starts a comment.
read_list() { sed 's/^\xef\xbb\xbf//; s/#.*//; s/\r$//' "$@" | xargs -r -n 1000 | tr ' ' '\n'; }

# Prints a short hash of standard input.
digest() { sha256sum | cut -c 1-20; }

# lock NAME: holds a machine-wide lock until the calling shell or subshell ends.
lock() {
    local fd
    install -d -m 755 "$CACHE" "$CACHE/locks"
    exec {fd}>"$CACHE/locks/$1"
    flock -n "$fd" && return
    say "Waiting for another run to finish with $1"
    flock "$fd"
}

# scratch NAME: makes the empty folder $SCRATCH, on the cache's file system so that what is built
# there can be renamed into place. Call it under `lock NAME`; it replaces what a killed run left.
scratch() {
    SCRATCH=$CACHE/scratch/$1
    rm -rf --one-file-system "$SCRATCH"
    install -d -m 755 "$CACHE/scratch" "$SCRATCH"
    trap 'rm -rf --one-file-system "$SCRATCH"' EXIT
}

# link_atomically TARGET LINK
link_atomically() {
    [[ $(readlink "$2") != "$1" ]] || return 0
    ln -sfn "$1" "$CACHE/.link.$$"
    mv -T "$CACHE/.link.$$" "$2"
}

# bootstrap_debian FOLDER [MMDEBSTRAP OPTIONS]: installs Debian 13, or $DEBIAN_SUITE, there. Nothing
# of the host's environment but its proxy is passed on, and the mounts end with the namespace.
bootstrap_debian() {
    local folder=$1
    shift
    env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin TERM="${TERM:-dumb}" LC_ALL=C.UTF-8 \
        ${http_proxy:+"http_proxy=$http_proxy"} ${https_proxy:+"https_proxy=$https_proxy"} \
        unshare --mount mmdebstrap --mode=root --format=directory \
        --keyring=/usr/share/keyrings/debian-archive-keyring.gpg "$@" \
        "${DEBIAN_SUITE:-trixie}" "$folder" ${PADDOCK_DEBIAN_MIRROR:+"$PADDOCK_DEBIAN_MIRROR"} </dev/null
}
