# shellcheck shell=bash
# The linters of ops/test. Each is run from the top of the checkout.

KERNEL=ops/templates/code-interpreter-v1/files/opt/interpreter/javascript
TSC_FLAGS=(--allowJs --checkJs --strict --noEmit --target es2022)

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
    sources '*.py' ':!tests' | xargs -0 mypy --strict --cache-dir="$CACHE/test/mypy" tests/e2e/harness tests/faults tests/bench
}

install_kernel_packages() {
    cp "$KERNEL"/{package.json,package-lock.json} "$1"
    npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund --loglevel=error
}

# The interpreter's kernel has packages of its own, which tsc looks for beside it.
check_kernel_types() (
    packages=$CACHE/test/kernel-$(digest <"$KERNEL/package-lock.json")
    provide kernel "$packages"
    copy=$(mktemp -d -p "$packages")
    trap 'rm -r "$copy"' EXIT
    cp "$KERNEL"/*.js "$copy"
    tsc "${TSC_FLAGS[@]}" --module nodenext --types node --typeRoots "$packages/node_modules/@types" \
        --skipLibCheck "$copy"/*.js
)

lint_javascript() {
    sources '*.js' '*.mjs' | xargs -0 eslint --config tests/eslint.config.js --max-warnings 0
    sources '*.js' '*.mjs' ':!tests' ":!$KERNEL" | xargs -0 -r tsc "${TSC_FLAGS[@]}"
    check_kernel_types
}

lint_tidy() {
    build release build # for the generated headers
    # clang-tidy counts on stderr the warnings that it hides in system headers.
    sources '*.c' | xargs -0 -n 4 -P "$(nproc)" clang-tidy -p build --quiet --warnings-as-errors='*' 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
}
