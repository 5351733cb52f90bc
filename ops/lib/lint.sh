# shellcheck shell=bash
# The linters of ops/test. Each is run from the top of the checkout.

# sources PATHSPEC...: prints the files that git tracks or would track, NUL-separated.
sources() {
    as_owner git ls-files -z --cached --others --exclude-standard --deduplicate -- "$@"
}

lint_format() {
    sources '*.c' '*.h' | xargs -0 clang-format --dry-run --Werror
}

lint_shell() {
    sources | xargs -0 grep -lZIEz '^(#!/bin/(ba)?sh|#!/usr/bin/env bash|# shellcheck shell=)' |
        xargs -0 shellcheck --external-sources
}

lint_python() {
    ruff check --no-cache --quiet
    ruff format --no-cache --quiet --check
    sources '*.py' ':!tests' | xargs -0 mypy --strict --cache-dir="$CACHE/test/mypy" tests/e2e/harness
}

lint_javascript() {
    sources '*.js' '*.mjs' | xargs -0 eslint --config tests/eslint.config.js --max-warnings 0
    sources '*.js' '*.mjs' ':!tests' | xargs -0 -r tsc --allowJs --checkJs --strict --noEmit --target es2022
}

lint_tidy() {
    build release build # for the generated headers
    # clang-tidy counts on stderr the warnings that it hides in system headers.
    sources '*.c' | xargs -0 -n 4 -P "$(nproc)" clang-tidy -p build --quiet --warnings-as-errors='*' 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
}
