# shellcheck shell=bash
# Completion for bash. The program itself knows the answers: see cli/complete.h.

_paddock() {
    local line=${COMP_LINE:0:COMP_POINT} words
    # Not COMP_WORDS, which is also split at = and :.
    read -ra words <<<"$line"
    [[ $line != *[[:space:]] ]] || words+=("")

    COMPREPLY=()
    local candidate
    while IFS=$'\t' read -r candidate _; do
        case $candidate in
        :files) compopt -o default ;;
        :folders) compopt -o dirnames ;;
        *) COMPREPLY+=("$candidate") ;;
        esac
    done < <("$1" --complete "${words[@]:1}" 2>/dev/null)
}

complete -F _paddock paddock
