# shellcheck shell=sh
# Finds the work in a sandbox, and changes nothing. It runs there as root, with one argument:
#
#   repos    the top of each git repository, work tree and submodule, each ended by NUL. For a
#            submodule that is no longer checked out, that is its folder within a .git
#   loose    likewise the files in /workspace and in home folders that no repository covers
#   survey   a digest of all that work; then, unless all of it is pushed, a line that says why not
#
# sh has no pipefail, so anything on stderr means that the answer is incomplete. A new process is
# dear in gVisor, so the shell does what it can by itself.

set -uf
git=$(command -v git) || git=/usr/bin/git # a path, so that it cannot mean the function below
export LC_ALL=C GIT_OPTIONAL_LOCKS=0
newline='
' tab=$(printf '\t') escape=$(printf '\001')

find_markers() {
    find / \( -path /proc -o -path /sys -o -path /dev -o -path /.paddock -o -path /var/cache \
        -o -path /var/lib/dpkg -o -path /usr/bin -o -path /usr/sbin -o -path /usr/include \
        -o -path /usr/lib -o -path /usr/libexec -o -path /usr/share -o -path /usr/local/lib \
        -o -path /root/.cache -o -path '/home/*/.cache' -o -name node_modules \
        -o -name 'paddock-bundle.??????' \) -prune \
        -o -name .git -print0 \
        -o -path '*/.git/*' ! -path '*/.git/modules*' ! -path '*/.git/worktrees*' -prune \
        -o -name HEAD -type f -print0
}

# Newlines in paths travel as \001.
unescape_marker() {
    case $marker in *"$escape"*) marker=$(printf %s "$marker" | tr '\001' '\n') ;; esac
}

# Whether the .git file of a work tree leads to the git folder $repo, which is then seen from there.
is_checked_out() {
    IFS=$newline
    for marker in $markers; do
        unset IFS
        case $marker in */.git) unescape_marker ;; *) continue ;; esac
        [ -f "$marker" ] || continue
        read -r _ target <"$marker"
        case $target in /*) ;; *) target=${marker%.git}$target ;; esac
        # shellcheck disable=SC3013 # dash and BusyBox have it
        [ "$target" -ef "$repo" ] && return
    done
    false
}

# Calls the function $1 with $repo set to each repository.
each_repo() {
    IFS=$newline
    for marker in $markers; do
        unset IFS
        unescape_marker
        repo=${marker%/*}
        case $marker in
        */.git) [ -f "$marker" ] || [ -f "$marker/HEAD" ] || continue ;;
        *) if [ ! -d "$repo/objects" ] || [ ! -d "$repo/refs" ]; then continue; fi ;;
        esac
        case $repo in */.git/*) ! is_checked_out || continue ;; esac
        repo=${repo:-/}
        "$1"
    done
    unset IFS
}

print_repo() {
    printf '%s\0' "$repo"
}

# shellcheck disable=SC2016 # the inner shell expands it
list_loose() {
    { printf '%s\0' /proc && each_repo print_repo; } | xargs -0 sh -c '
        for repo; do shift; set -- "$@" -samefile "$repo" -o; done
        for top in /workspace /home /root; do
            [ ! -d $top ] || find -H $top \( "$@" -regex "/home/[^/]*/\..*" -o -path "/root/.*" \
                -o -name node_modules -o -name __pycache__ \) -prune \
                -o \( -type f -o -type l \) -print0
        done' sh | sort -z
}

# Of the paths on stdin, those that are files or links.
# shellcheck disable=SC2016
existing() {
    xargs -0 -r sh -c 'for f; do [ -L "$f" ] || [ -f "$f" ] && printf "./%s\0" "$f"; done; :' sh
}

# Large files go by their size and time alone, so that a survey stays quick.
# shellcheck disable=SC2016
fingerprint() {
    xargs -0 -r sh -c 'stat -c "%N %f %s %y" "$@" &&
        find "$@" -type f -size -8192k -exec sha256sum {} +' sh
}

# A repository's settings can run programs, so git gets no more rights than its owner has.
git() {
    $as_owner "$git" -c 'safe.directory=*' -c core.fsmonitor=false \
        -c core.safecrlf=false "$@"
    [ $? -le 1 ] || echo "git $1 failed in $repo" >&2
}

unpushed() {
    printf '%s %s\n' "${repo%%"$newline"*}" "$1" >&3
}

# A remote in this sandbox would end with it.
is_elsewhere() {
    case $1 in
    file:* | localhost:* | 127.* | *[/@]localhost[:/]* | *[/@]127.[0-9]* | *'[::1]'*) false ;;
    *://*) true ;;
    *) case ${1%%/*} in *:*) true ;; *) false ;; esac ;;
    esac
}

# Prints the option of rev-list for each remote all of whose URLs lead elsewhere.
list_remotes() {
    git remote -v | {
        all='' near=' '
        while IFS=$tab read -r remote url; do
            all="$all $remote"
            is_elsewhere "${url% (*}" || near="$near$remote "
        done
        for remote in $all; do
            case $near in *" $remote "*) ;; *) echo "--remotes=$remote" ;; esac
        done
    }
}

survey_commits() {
    git show-ref --head | while read -r id name; do
        case $name in refs/remotes/*) continue ;; esac
        printf '%s\n' "$id $name"
        [ "$name" = refs/stash ] || continue
        git rev-list --walk-reflogs refs/stash --
        unpushed 'has a stash'
    done
    git symbolic-ref -q HEAD
    # shellcheck disable=SC2046 # the name of a remote has no spaces
    [ -z "$(git rev-list -n 1 --all --not $(list_remotes))" ] ||
        unpushed 'has commits that are on no remote outside the sandbox'
}

# The files that are marked assume-unchanged or skip-worktree.
survey_hidden() {
    case $newline$index in *"$newline"[a-zS]' '*) ;; *) return ;; esac
    hidden=$(git ls-files -v -z | sed -zn 's/^[a-zS] //p' | existing | fingerprint)
    [ -z "$hidden" ] || unpushed 'has files whose changes git was told to overlook'
    printf '%s\n' "$hidden"
}

# git status does not look into the folder of a submodule that is not checked out.
# shellcheck disable=SC2016
survey_absent_submodules() {
    case $index in *' 160000 '*) ;; *) return ;; esac
    unseen=$(git ls-files --stage -z | sed -zn "s|^160000 [^$tab]*$tab|./|p" | xargs -0 -r sh -c '
        for folder; do
            [ ! -d "$folder" ] || [ -e "$folder/.git" ] ||
                find "$folder" -name .git -prune -o \( -type f -o -type l \) -print0
        done' sh | sort -z | fingerprint)
    [ -n "$unseen" ] || return
    unpushed 'has files in the folder of a submodule that is not checked out'
    printf '%s\n' "$unseen"
}

survey_files() {
    changes=$(git status --porcelain --untracked-files=all --ignore-submodules=none)
    [ -z "$changes" ] || unpushed 'has uncommitted or untracked files'
    index=$(git ls-files --stage -v)
    printf '%s\n' "$changes" "$index"
    survey_hidden
    survey_absent_submodules
    git_dir=.git
    [ -d .git ] || git_dir=$(git rev-parse --git-dir)
    for state in MERGE_HEAD rebase-merge rebase-apply; do
        [ -e "$git_dir/$state" ] || continue
        echo $state
        unpushed 'is in the middle of a merge or rebase'
    done
    [ -z "$changes" ] ||
        git ls-files -z --modified --others --exclude-standard | existing | fingerprint
}

survey_repo() (
    cd "$repo" || exit
    printf '%s\n' "$repo"
    owner=$(stat -c %u:%g .) as_owner=
    [ "${owner%:*}" = 0 ] || [ -z "$can_drop" ] ||
        as_owner="setpriv --reuid=${owner%:*} --regid=${owner#*:} --clear-groups"
    export HOME=/
    while IFS=: read -r _ _ uid _ _ home _; do
        [ "$uid" != "${owner%:*}" ] || HOME=$home
    done </etc/passwd
    # Its settings may name a work tree that is gone, which git would fail to enter.
    case $repo in */.git/*) export GIT_DIR=. GIT_WORK_TREE=. ;; esac
    [ ! -e .git ] || survey_files
    survey_commits
)

survey_all() {
    case $(setpriv --version 2>&1) in *util-linux*) can_drop=yes ;; *) can_drop= ;; esac
    repos=$(each_repo survey_repo | sha256sum)
    loose=$(list_loose | fingerprint)
    repo=${loose%%"$newline"*}
    repo=${repo% * * * * *}
    [ -z "$loose" ] || unpushed 'is in no repository'
    [ -n "$(each_repo pwd)" ] || echo 'it has no git repository' >&3
    printf '%s\n' "$repos" "$loose" | sha256sum | cut -c 1-64
}

markers=$(find_markers | sort -z | tr '\n\0' '\001\n')
case ${1-} in
repos) each_repo print_repo ;;
loose) list_loose ;;
survey) survey_all 3>&1 | sed -n '$p; 1h; ${1!{g; p}}' ;;
*) echo 'usage: repos | loose | survey' >&2 && exit 2 ;;
esac
