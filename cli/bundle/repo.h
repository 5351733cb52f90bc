/* Making one folder of a bundle, with a git folder that is of our own writing. All of it blocks. */
#pragma once

#include "bundle/manifest.h"
#include "bundle/program.h"
#include "bundle/site.h"

struct repo {
    struct arena *arena;
    struct site *site;
    const char *site_path; /* absolute */
    const struct folder *folder;
    /* In the site, each ending in a slash. They are apart, so that no file can land in `git`. */
    const char *git, *files;
};

/* `pack` is at the `len` bytes of the folder's objects. */
int repo_make(const struct repo *repo, FILE *pack, int64_t len, struct error *err);

/* For repo_make: its settings, refs and logs; and its files, links and state. */
int repo_write_history(const struct repo *repo, struct error *err);
int repo_write_contents(const struct repo *repo, struct error *err);
/* `words` follow "git", and are ended by NULL. */
struct program repo_git(const struct repo *repo, const char *const *words);
