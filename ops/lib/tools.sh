# shellcheck shell=bash
# The programs and packages that tests and linters use. They go into the cache, where all clones
# share them: a locked set under the hash of what defines it.

install_python_packages() {
    /usr/bin/python3 -m venv "$1"
    "$1/bin/pip" install --quiet --no-deps --requirement "$REPO/tests/requirements.txt"
}

install_node_packages() {
    cp "$REPO"/tests/{package.json,package-lock.json} "$1"
    npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund --loglevel=error
}

# provide KIND FOLDER: runs install_KIND_packages unless an earlier run finished it.
provide() (
    [[ ! -e $2/.complete ]] || return 0
    umask 022
    lock "$1-packages"
    [[ ! -e $2/.complete ]] || return 0
    say "Installing the $1 packages for tests"
    rm -rf "$2"
    mkdir -p "$2"
    "install_$1_packages" "$2"
    touch "$2/.complete"
)

# fetch_conda NAME PACKAGE...: puts their programs into $CACHE/test/NAME/bin.
fetch_conda() (
    name=$1 folder=$CACHE/test/$1
    shift
    stamp=$folder/.$(digest <<<"$*")
    [[ ! -e $stamp ]] || return 0
    umask 022
    lock "$name"
    [[ ! -e $stamp ]] || return 0
    command -v micromamba >/dev/null || die "the tests need micromamba on PATH, to fetch $*"

    say "Fetching $*"
    scratch "$name"
    rm -rf "$folder"
    micromamba create --quiet --yes --root-prefix "$SCRATCH" --prefix "$folder" --always-copy \
        --override-channels --channel conda-forge "$@"
    touch "$stamp"
)

# fetch_debian NAME PACKAGE,... PROGRAM...: puts those programs of Debian 13 into $CACHE/test/NAME.
# The packages are only unpacked: installed, they would start services or replace the host's own.
fetch_debian() (
    name=$1 folder=$CACHE/test/$1 packages=$2
    shift 2
    [[ ! -d $folder ]] || return 0
    umask 022
    lock "$name"
    [[ ! -d $folder ]] || return 0

    say "Fetching $*"
    scratch "$name"
    bootstrap_debian "$SCRATCH/root" --quiet --variant=extract --include="$packages"
    install -D -t "$SCRATCH/programs" "${@/#/$SCRATCH/root/usr/bin/}"
    "$SCRATCH/programs/$1" --version >/dev/null
    install -d "$CACHE/test"
    sync "$SCRATCH"/programs/*
    mv -T "$SCRATCH/programs" "$folder"
)

# Puts pytest, ruff, mypy, Node 22, eslint, tsc and the e2b CLI on PATH.
use_test_tools() {
    local python node
    python=$CACHE/test/python-$({ /usr/bin/python3 --version && cat "$REPO/tests/requirements.txt"; } | digest)
    node=$CACHE/test/node-$(digest <"$REPO/tests/package-lock.json")
    provide python "$python"
    provide node "$node"
    as_owner ln -sfnT "$node/node_modules" "$REPO/tests/node_modules"
    export PATH=$python/bin:$node/node_modules/.bin:$PATH
    export PYTHONPYCACHEPREFIX=$CACHE/test/bytecode
}
