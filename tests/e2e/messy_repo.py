"""A repository in every state that work can be in, and a view of one that does not use our code."""

import subprocess

# Runs in an empty folder.
MAKE = r"""
set -e
git init -q -b main .; git config user.name Ada; git config user.email ada@git.test
git remote add origin https://git.test/app.git
printf 'ignored*\n' >.gitignore; printf '*.txt text=auto\n' >.gitattributes
mkdir src
for f in staged both dirty deleted removed stashed src/main.c; do echo one >$f; done
head -c 300000 /dev/urandom >binary; ln -s src/main.c link
git add .; git commit -qm one; git update-ref refs/remotes/origin/main @; git tag -am tag v1
git checkout -qb side; echo side >side; git add side; git commit -qm side; git checkout -q main
echo two >src/main.c; git commit -qam 'not pushed'
echo first >stashed; git stash -q; echo second >stashed; touch also; git stash -qu

echo two | tee staged both >/dev/null; git add staged both; echo three | tee both dirty >/dev/null
rm deleted; git rm -q removed; head -c 9 /dev/urandom >>binary
echo later >intended; git add -N intended
echo forced >ignored-but-added; git add -f ignored-but-added; echo secret >ignored
printf 'a\r\nb\r\n' >crlf.txt; printf '#!/bin/sh\n' >run; chmod 775 run
echo key >private; chmod 600 private; : >nothing; mkdir empty 'a folder'
ln -s /etc/passwd absolute; ln -s ../nowhere dangling; ln -s src to-folder
for f in - -rf 'a folder/ b ' '"quoted"' 'back\slash' '*' ':(top)x' '$(id)' 'ключ 🐎' \
    "$(printf 'line\nfeed')" "$(printf 'tab\there\033[2J')" "$(printf 'not\377utf8')"; do
    echo odd >"./$f"
done
git add -- "./$(printf 'line\nfeed')" './ключ 🐎'
"""

# Runs at its top.
VIEW = r"""
export LC_ALL=C GIT_OPTIONAL_LOCKS=0; set -e
git fsck --no-dangling 2>&1; git symbolic-ref -q HEAD || git rev-parse HEAD; git for-each-ref
git stash list --format='%H %gs'; git remote -v
git status --porcelain=v2 --untracked-files=all; git ls-files --stage -v
list() { find . \( -name .git -o -name ignored \) -prune -o "$@"; }
list ! -type d -printf '%y %m %p %l\n' -o -printf '%p\n' | sort | cat -v
list -type f -print0 | sort -z | xargs -0 -r sha256sum | cat -v
"""


def shell(script, folder, env):
    done = subprocess.run(["bash", "-c", script], cwd=folder, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()
