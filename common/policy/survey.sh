# shellcheck shell=sh
# Finds the work in a sandbox, and changes nothing. It runs there as root, with one argument:
#
#   repos    the top of each git repository, work tree and submodule, each ended by NUL
#   loose    likewise the files in /workspace and in home folders that no repository covers
#   survey   a digest of all that work; then, unless all of it is pushed, a line that says why not
#
# sh has no pipefail, so anything on stderr means that the answer is incomplete.

set -uf
export LC_ALL=C GIT_OPTIONAL_LOCKS=0
newline='
'

find_markers() {
    find / \( -path /proc -o -path /sys -o -path /dev -o -path /.paddock -o -path /var/cache \
        -o -path /var/lib/dpkg -o -path /usr/bin -o -path /usr/sbin -o -path /usr/include \
        -o -path /usr/lib -o -path /usr/libexec -o -path /usr/share -o -path /usr/local/lib \
        -o -path /root/.cache -o -path '/home/*/.cache' -o -name node_modules \) -prune \
        -o -name .git -prune -print0 -o -name HEAD -type f -print0
}

# Calls the function $1 with $repo set to each repository. Newlines in paths travel as \001.
each_repo() {
    IFS=$newline
    for line in $markers; do
        unset IFS
        marker=$(printf %s "$line" | tr '\001' '\n')
        repo=${marker%/*}
        case $marker in
        */.git) [ -f "$marker" ] || [ -f "$marker/HEAD" ] || continue ;;
        *) if [ ! -d "$repo/objects" ] || [ ! -d "$repo/refs" ]; then continue; fi ;;
        esac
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
    $as_owner env HOME="${home:-/}" git -c 'safe.directory=*' -c core.fsmonitor=false \
        -c core.safecrlf=false "$@"
    [ $? -le 1 ] || echo "git $1 failed in $repo" >&2
}

unpushed() {
    printf '%s %s\n' "$(printf %s "$repo" | tr '\n' '?')" "$1" >&3
}

# A remote in this sandbox would end with it.
is_elsewhere() {
    case $1 in
    file:* | localhost:* | 127.* | *[/@]localhost[:/]* | *[/@]127.[0-9]* | *'[::1]'*) false ;;
    *://*) true ;;
    *) case ${1%%/*} in *:*) true ;; *) false ;; esac ;;
    esac
}

survey_commits() {
    git for-each-ref --format='%(refname) %(objectname)' | grep -v '^refs/remotes/'
    git rev-parse -q --verify HEAD
    git symbolic-ref -q HEAD
    if [ -n "$(git rev-parse -q --verify refs/stash)" ]; then
        git rev-list --walk-reflogs refs/stash
        unpushed 'has a stash'
    fi
    set --
    for remote in $(git remote); do
        if is_elsewhere "$(git remote get-url "$remote")" &&
            is_elsewhere "$(git remote get-url --push "$remote")"; then
            set -- "$@" "--remotes=$remote"
        fi
    done
    [ -z "$(git rev-list -n 1 --all --not "$@")" ] ||
        unpushed 'has commits that are on no remote outside the sandbox'
}

# Marked assume-unchanged or skip-worktree.
list_hidden() {
    git ls-files -v -z | sed -zn 's/^[a-zS] //p' | existing
}

survey_files() {
    changes=$(git status --porcelain --untracked-files=all --ignore-submodules=none)
    [ -z "$changes" ] || unpushed 'has uncommitted or untracked files'
    hidden=$(list_hidden | fingerprint)
    [ -z "$hidden" ] || unpushed 'has files whose changes git was told to overlook'
    printf '%s\n' "$changes" "$hidden"
    git_dir=$(git rev-parse --git-dir)
    for state in MERGE_HEAD rebase-merge rebase-apply; do
        [ -e "$git_dir/$state" ] || continue
        echo $state
        unpushed 'is in the middle of a merge or rebase'
    done
    git ls-files --stage
    git ls-files -z --modified --others --exclude-standard | existing | fingerprint
}

survey_repo() (
    cd "$repo" || exit
    printf '%s\n' "$repo"
    uid=$(stat -c %u .) as_owner=
    home=$(awk -F: -v uid="$uid" '$3 == uid { print $6; exit }' /etc/passwd)
    if [ "$uid" != 0 ] && setpriv --version 2>/dev/null | grep -q util-linux; then
        as_owner="setpriv --reuid=$uid --regid=$(stat -c %g .) --clear-groups"
    fi
    [ ! -e .git ] || survey_files
    survey_commits
)

survey_all() {
    repos=$(each_repo survey_repo | sha256sum)
    loose=$(list_loose | fingerprint)
    repo=${loose%%"$newline"*}
    repo=${repo% * * * * *}
    [ -z "$loose" ] || unpushed 'is in no repository'
    [ "$(each_repo print_repo | wc -c)" -gt 0 ] || echo 'it has no git repository' >&3
    printf '%s\n' "$repos" "$loose" | sha256sum | cut -c 1-64
}

markers=$(find_markers | sort -z | tr '\n\0' '\001\n')
case ${1-} in
repos) each_repo print_repo ;;
loose) list_loose ;;
survey) survey_all 3>&1 | sed -n '$p; 1h; ${1!{g; p}}' ;;
*) echo 'usage: repos | loose | survey' >&2 && exit 2 ;;
esac
