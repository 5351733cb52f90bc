# shellcheck shell=bash
# Installing and building, for ops/up and ops/test. Each step is quick and offline once done.

# Prints the name of every installed package, and the names that those provide.
installed_packages() {
    dpkg-query -W -f '${db:Status-Status} ${Package},${Provides}\n' |
        sed -n 's/([^)]*)//g; s/^installed //p' | tr -s ', ' '\n'
}

# install_packages LIST...: installs what is missing of ops/packages/LIST.txt.
install_packages() (
    local lists=("${@/#/$REPO/ops/packages/}") missing
    command -v dpkg-query >/dev/null || die "needs Debian 12 or later"
    mapfile -t missing < <(read_list "${lists[@]/%/.txt}" | sort -u | grep -vxFf <(installed_packages))
    ((${#missing[@]} > 0)) || return 0

    lock apt
    say "Installing ${missing[*]}"
    # Paddock starts a Postgres of its own, so the package must not set up a system-wide one.
    no_cluster=/etc/postgresql-common/createcluster.d/paddock.conf
    trap 'rm -f "$no_cluster"' EXIT
    install -D -m 644 <(echo 'create_main_cluster = false') "$no_cluster"

    # An unrelated source that is down must not stop us: the install says if a package is missing.
    apt-get -q update || say "Some package lists could not be updated"
    DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300 \
        install --no-install-recommends "${missing[@]}" </dev/null
)

# Runs a command as the checkout's owner, so that sudo leaves no file of root's in the checkout.
as_owner() {
    local uid gid account
    read -r uid gid < <(stat -c '%u %g' "$REPO")
    if [[ $uid == "$EUID" ]]; then
        "$@"
        return
    fi
    if account=$(getent passwd "$uid"); then
        setpriv --reuid "$uid" --regid "$gid" --init-groups env HOME="$(cut -d : -f 6 <<<"$account")" "$@"
    else
        setpriv --reuid "$uid" --regid "$gid" --clear-groups env HOME=/ CCACHE_DISABLE=1 "$@"
    fi
}

# configure PRESET FOLDER. CMake does it again by itself when it must.
configure() {
    [[ -f $REPO/$2/compile_commands.json ]] || as_owner cmake -S "$REPO" --preset "$1" --log-level=WARNING
}

# build PRESET FOLDER [TARGET...]
build() {
    local preset=$1 folder=$2
    shift 2
    configure "$preset" "$folder"
    as_owner cmake --build "$REPO/$folder" --parallel "$(nproc)" ${1:+--target "$@"}
}
