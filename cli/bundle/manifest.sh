#!/bin/sh
# Describes and packs work, and changes none of it. docs/recover.md defines the manifest.
#
#   machine "" SURVEY   the manifest of all that the script SURVEY finds
#   project ROOT        that of the repository at ROOT, and of those in it which it does not ignore
#   again ROOT          that of the folders which the manifest on stdin names, under ROOT
#   pack ROOT           a git pack for the one folder whose manifest is on stdin
#
# It needs git and POSIX tools, and runs on macOS too. It may run as root, so it lets no
# repository's configuration start a program.

set -eu
mode=$1 root=$2 survey=${3-}
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR GIT_CONFIG_COUNT CDPATH
export LC_ALL=C GIT_OPTIONAL_LOCKS=0 GIT_NO_REPLACE_OBJECTS=1 GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL=none
tab=$(printf '\t')

die() {
    printf '%s\n' "$*" >&2
    exit 1
}

# POSIX has no pipefail. What could fail in a pipeline or a substitution leaves a mark instead.
must() { "$@" || : >"$tmp/failed"; }
check() { [ ! -e "$tmp/failed" ] || die "cannot read all of $dir"; }

# One name a line. A line feed within a name becomes the byte 1.
lines() { tr '\n\0' '\001\n'; }

plain_git() {
    git -c core.fsmonitor=false -c core.hooksPath=/dev/null -c core.quotePath=true \
        -c core.untrackedCache=false -c core.protectNTFS=false "$@"
}

# Naming the git folder also skips the check of who owns it.
repo_git() { plain_git --git-dir="$git_dir" --work-tree=. "$@"; }

# A repository of our own over the same files, which takes their bytes as they are.
raw_git() { plain_git --git-dir="$tmp/raw" --work-tree=. -c core.autocrlf=false -c core.splitIndex=false "$@"; }

# Finding the folders

is_repo() {
    plain_git --git-dir="$1" rev-parse --git-dir >/dev/null 2>&1 && return
    [ ! -d "$1/objects" ] || die "git cannot open the repository $1"
    return 1
}

# No name in a manifest leads into a .git. So a submodule that is left only in /app/.git/modules/lib/
# goes by /submodules/app.git/modules/lib.git/, an ending that keeps those within it apart from it.
name_submodule() { printf '/submodules%s\n' "$1" | sed 's|/\.git/|.git/|; s|/$|.git/|'; }
find_submodule() { printf '%s\n' "${1#/submodules}" | sed -E 's|\.git/$|/|; s#\.git/(modules|worktrees)/#/&#'; }

# Sets $dir to the folder that a manifest calls $1.
locate() {
    dir=$(printf '%s/' "$root$1" | tr '\001' '\n')
    dir=${dir%/}
    case $root$1 in /submodules/*.git/*.git/) [ -d "$dir" ] || locate "$(find_submodule "$1")" ;; esac
}

is_ignored() {
    plain_git -c 'safe.directory=*' -C "${dir%/*}/" check-ignore -q --no-index "./${dir##*/}" 2>/dev/null
}

ask_survey() {
    sh -c "$survey" survey "$1" 2>"$tmp/said"
    [ ! -s "$tmp/said" ] || die "$(cat "$tmp/said")"
}

list_machine() {
    ask_survey loose >"$tmp/found"
    ask_survey repos >"$tmp/paths"
    lines <"$tmp/paths" | sed 's|/*$|/|' | sort -u >"$tmp/repos"
    while IFS= read -r path; do
        locate "${path%/}"
        if [ "${path#*/.git/}" != "$path" ]; then
            printf 'bare %s\n' "$(name_submodule "$path")"
        elif [ ! -e "$dir/.git" ]; then
            # A repository around it holds it as mere files, unless it ignores them.
            is_ignored || [ $? != 1 ] || continue
            ! is_repo "$dir" || printf 'bare %s\n' "$path"
        elif is_repo "$dir/.git"; then
            printf 'repo %s\n' "$path"
        else # a worktree whose repository is gone
            find "$dir" -name .git -prune -o \( -type f -o -type l \) -print0 >>"$tmp/found"
        fi
    done <"$tmp/repos"
    sed -z 's|^/||' "$tmp/found" >"$tmp/loose"
    [ ! -s "$tmp/loose" ] || echo 'loose /'
}

list_project() {
    # A folder that is closed to us makes find fail, having listed all the rest.
    (cd "$root" && find . -name .git -prune -print0 2>/dev/null) | lines |
        sed 's|^\.||; s|\.git$||' | sort >"$tmp/paths"
    while IFS= read -r path; do
        case $path in "${skipped-//}"*) continue ;; esac
        locate "${path%/}"
        if [ "$path" != / ] && is_ignored; then
            skipped=$path
        elif is_repo "$dir/.git"; then
            printf 'repo %s\n' "$path"
        fi
    done <"$tmp/paths"
}

list_again() {
    cat >"$tmp/given"
    grep -a -e '^repo ' -e '^bare ' -e '^loose ' "$tmp/given" || :
    awk -F "$tab" '/^(repo|bare|loose) / { is_loose = /^loose/ }
        is_loose && /^(file|link) / { print $2 }' "$tmp/given" >"$tmp/loose"
}

# Describing one

# enter LINE: goes to the folder that the line names, and prepares repo_git and raw_git.
enter() {
    kind=${1%% *} path=${1#* } format=sha1 git_dir=
    locate "$path"
    cd "$dir"
    case $kind in
    repo) git_dir=.git ;;
    bare) git_dir=. ;;
    esac
    export GIT_CONFIG_COUNT=0
    if [ "$git_dir" ]; then
        format=$(repo_git rev-parse --show-object-format)
        repo_git config --name-only --get-regexp '^filter\.' >"$tmp/filters" || :
        while IFS= read -r key; do
            export "GIT_CONFIG_KEY_$GIT_CONFIG_COUNT=$key" "GIT_CONFIG_VALUE_$GIT_CONFIG_COUNT="
            GIT_CONFIG_COUNT=$((GIT_CONFIG_COUNT + 1))
        done <"$tmp/filters"
    fi

    rm -rf "$tmp/raw"
    mkdir -p "$tmp/raw/objects" "$tmp/raw/refs" "$tmp/raw/info"
    echo 'ref: refs/heads/raw' >"$tmp/raw/HEAD"
    printf '[core]\nrepositoryFormatVersion=1\n[extensions]\nobjectFormat=%s\n' "$format" >"$tmp/raw/config"
    echo '* -text -crlf -filter -ident -working-tree-encoding' >"$tmp/raw/info/attributes"
}

describe_history() {
    if head=$(repo_git symbolic-ref -q HEAD); then
        printf 'symref HEAD %s\n' "$head"
    else
        printf 'ref HEAD %s\n' "$(must repo_git rev-parse --verify HEAD)"
    fi
    repo_git for-each-ref \
        --format='%(if)%(symref)%(then)symref %(refname) %(symref)%(else)ref %(refname) %(objectname)%(end)'
    # Newest first within each ref. The stashes are the log of refs/stash.
    must repo_git log --walk-reflogs --all --single-worktree --no-show-signature --no-mailmap --date=raw \
        --format='%gD %H %gn <%ge>%x09%gs' |
        awk '/^(HEAD@|refs\/)/ { print "log " $0 }' | sort -s -t @ -k 1,1
    { repo_git config --local -z --get-regexp '^(core|user|remote|branch|submodule)\.' || :; } |
        tr '\n\0' '\t\n' | sed -e 's/^/config /' -e "s|\\(${tab}https\\{0,1\\}://\\)[^/]*@|\\1|"
}

# Prints the files of the git folder that hold an unfinished operation or other state, each as
# NAME, a tab and its path.
list_state() {
    own=$(repo_git rev-parse --git-dir) common=$(repo_git rev-parse --git-common-dir)
    for file in "$own"/MERGE_* "$own"/*_HEAD "$own"/SQUASH_MSG "$own"/rebase-*/* "$own"/sequencer/* \
        "$own"/info/sparse-checkout; do
        [ ! -f "$file" ] || printf '%s\t%s\n' "${file#"$own"/}" "$file"
    done | sort -u
    for file in "$common"/shallow "$common"/info/exclude "$common"/lfs/objects/*/*/*; do
        [ ! -f "$file" ] || printf '%s\t%s\n' "${file#"$common"/}" "$file"
    done
}

describe_state() {
    list_state | grep -v '^FETCH_HEAD' >"$tmp/state" || return 0
    cut -f 1 "$tmp/state" >"$tmp/state-names"
    cut -f 2- "$tmp/state" | must raw_git hash-object --no-filters --stdin-paths |
        paste - "$tmp/state-names" | sed 's/^/state /'
}

describe_index() {
    repo_git ls-files --stage -v >"$tmp/index"
    sed 's/^/index /' "$tmp/index"
    must repo_git diff-files --ignore-submodules --diff-filter=A --name-only | sed 's/^/intent /'

    # A tracked file counts even where it is ignored.
    awk '$2 != 160000 { print $2 " " $3 substr($0, index($0, "\t")) }' "$tmp/index" |
        raw_git update-index --index-info
    must raw_git diff-files --diff-filter=D --name-only -z | raw_git update-index --force-remove -z --stdin
    exclude=$(repo_git rev-parse --git-path info/exclude)
    [ ! -f "$exclude" ] || cat "$exclude" >"$tmp/raw/info/exclude"
    if exclude=$(repo_git config --path core.excludesFile); then
        raw_git config core.excludesFile "$exclude"
    fi
}

describe_files() {
    separator=-z
    if [ "$kind" = repo ]; then
        raw_git ls-files -z --cached --others --exclude-standard >"$tmp/names" 2>"$tmp/said"
    else
        mv "$tmp/loose" "$tmp/names"
        : >"$tmp/said"
        [ "$mode" = machine ] || separator=
    fi
    raw_git update-index --add --remove --replace --info-only $separator --stdin <"$tmp/names" \
        2>>"$tmp/said" || die "$dir: $(cat "$tmp/said")"
    # Git only warns of what it skips. A name that ends in a slash is another repository.
    if skipped=$(grep -a -e '^warning: could not open' -e '^Ignoring path .*[^/]$' "$tmp/said"); then
        die "$dir: $skipped"
    fi

    if stat -c %a . >/dev/null 2>&1; then set -- -c %a; else set -- -f %Lp; fi
    # To GNU's stat, a file named "-" is stdin.
    # shellcheck disable=SC2016
    must raw_git ls-files -z | must xargs -0 sh -c '[ ! -f ./- ] || exec <./-; [ $# = 3 ] || stat "$@"' sh "$@" -- \
        >"$tmp/modes"
    must raw_git ls-files --stage | paste -d ' ' "$tmp/modes" - | awk '{
        mode = $1 % 1000
        if (mode < 400) mode += 400
        print ($2 == 120000 ? "link" : "file " mode) " " $3 substr($0, index($0, "\t")) }'
}

describe_empty_folders() {
    find . -name .git -prune -o -type d -empty ! -name . -print0 2>/dev/null |
        { raw_git check-ignore --no-index --stdin -z --verbose --non-matching || :; } | lines |
        outer=$path folders=$tmp/folders awk '
            BEGIN {
                outer = ENVIRON["outer"]
                while ((getline <ENVIRON["folders"]) > 0) {
                    path = substr($0, length($1) + 2)
                    if (path != outer && index(path, outer) == 1) inner[path]
                }
            }
            NR % 4 == 3 { is_ignored = $0 != "" && $0 !~ /^!/ }
            NR % 4 == 0 && !is_ignored {
                for (path in inner) if (index(outer substr($0, 3) "/", path) == 1) next
                print "empty " substr($0, 3)
            }' | sort
}

describe_folder() {
    enter "$1"
    printf '%s\nformat %s\n' "$1" "$format"
    case $kind in
    bare)
        describe_history
        describe_state
        ;;
    repo)
        describe_history
        describe_state
        describe_index
        describe_files
        describe_empty_folders
        ;;
    loose) describe_files ;;
    esac
    check
}

# Packing

# Stores what the repository lacks in ours. A file that changed meanwhile makes the pack fail.
pack() {
    cat >"$tmp/folder"
    enter "$(head -n 1 "$tmp/folder")"
    packer=raw_git
    [ ! "$git_dir" ] || packer=repo_git
    awk -F "$tab" '/^(file|link) / { n = split($1, words, " "); print words[n] " " $2 }' "$tmp/folder" >"$tmp/files"
    if [ "$git_dir" ]; then
        # Asking for an object by name would make a partial clone fetch it.
        must repo_git cat-file --batch-all-objects --unordered --batch-check='%(objectname)' |
            files=$tmp/files awk '
                BEGIN { while ((getline <ENVIRON["files"]) > 0) lacking[$1] = $0 }
                { delete lacking[$1] }
                END { for (id in lacking) print lacking[id] }' >"$tmp/lacking"
    else
        cp "$tmp/files" "$tmp/lacking"
    fi
    cut -d ' ' -f 2- "$tmp/lacking" | raw_git update-index --add --stdin

    if [ "$git_dir" ]; then
        list_state | cut -f 2- | raw_git hash-object -w --no-filters --stdin-paths >/dev/null
        list_state | grep -v -e ^lfs/ -e ^shallow -e ^FETCH_HEAD | cut -f 2- |
            while IFS= read -r file; do grep -aEx '[0-9a-f]{40}|[0-9a-f]{64}' "$file" || :; done |
            must repo_git rev-list --objects --missing=allow-promisor --ignore-missing --all --reflog \
                --indexed-objects --stdin
    fi >"$tmp/objects"
    awk '/^state / { print $2 }' "$tmp/folder" | cat - "$tmp/files" >>"$tmp/objects"
    check
    export GIT_ALTERNATE_OBJECT_DIRECTORIES="$tmp/raw/objects"
    "$packer" pack-objects --quiet --delta-base-offset --window-memory=64m --stdout <"$tmp/objects"
}

# A full disk is a likely reason to be here.
make_scratch() {
    free_kib=$(df -Pk "${TMPDIR:-/tmp}" | awk 'NR == 2 { print $4 }')
    [ "${free_kib:-0}" -ge 65536 ] || [ ! -w /dev/shm ] || TMPDIR=/dev/shm
    tmp=$(mktemp -d "${TMPDIR:-/tmp}/paddock-bundle.XXXXXX")
    trap 'rm -rf "$tmp"' EXIT
    trap 'exit 1' HUP INT TERM PIPE
}

command -v git >/dev/null || die "git is not installed"
make_scratch
case $mode in
machine | project | again)
    "list_$mode" >"$tmp/folders"
    while IFS= read -r line <&3; do
        describe_folder "$line"
    done 3<"$tmp/folders"
    ;;
pack) pack ;;
*) die "no mode '$mode'" ;;
esac
