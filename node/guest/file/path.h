/* Paths as users give them. Thread-safe. */
#pragma once

#include "account.h"

enum {
    LINKS_MAX = 40 /* to follow in one path, as in Linux */
};

/* What a file call is about. */
struct place {
    struct accounts accounts;
    struct account user;
    const char *path;
    bool is_confined;
};

/* The names in a folder, sorted, without . and .. */
struct names {
    char **items;
    size_t count;
};

int place_find(struct place *place, const char *path, const char *user, struct arena *arena,
               struct error *err);

/* Absolute, and free of . and .. parts. Relative paths and ~ start from the user's home. */
char *path_resolve(const char *path, const struct account *user, struct arena *arena);
char *path_join(const char *folder, const char *name, struct arena *arena);
/* Of an absolute path. */
char *path_parent(const char *path, struct arena *arena);
/* A link's target as it is written; empty, with errno set, if `path` is no link. */
char *path_read_link(const char *path, struct arena *arena);

/* Gives what was just created to `owner`, keeping a group that its folder hands down. */
int path_give(const char *path, const struct account *owner, struct error *err);
/* Makes the missing folders above an absolute path, for `owner`. */
int path_make_parents(const char *path, const struct account *owner, struct error *err);
int path_list(const char *folder, struct names *out, struct arena *arena, struct error *err);

/* Fails from errno, with "cannot VERB PATH" and the code that the protocol promises. */
#define path_fail(err, verb, path) (path_format_error(err, verb, path), error_failure())
void path_format_error(struct error *err, const char *verb, const char *path);
