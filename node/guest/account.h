/* Users and groups, straight from /etc/passwd and /etc/group. Thread-safe. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

/* One reading of both files. A missing file counts as empty. */
struct accounts {
    struct arena *arena;
    struct account_row *users, *groups;
};

/* It lives in the arena of its `accounts`. */
struct account {
    uid_t uid;
    gid_t gid;
    const char *name, *home, *shell;
    gid_t *groups; /* `gid` among them */
    size_t group_count;
};

struct accounts accounts_load(struct arena *arena);
/* From the texts of the two files. */
struct accounts accounts_parse(const char *passwd, const char *group, struct arena *arena);

/* `who` is a name or a uid, with an optional :group; empty is root. Else ERR_UNAUTHENTICATED. */
int account_find(const struct accounts *accounts, const char *who, struct account *out,
                 struct error *err);
/* Never mistakes the number for a name. */
struct account account_of_uid(const struct accounts *accounts, uid_t uid);
/* `group` is a name or a gid. */
bool account_in_group(const struct accounts *accounts, const struct account *account,
                      const char *group);

/* The name, else the number. */
char *accounts_user_name(const struct accounts *accounts, uid_t uid, struct arena *arena);
char *accounts_group_name(const struct accounts *accounts, gid_t gid, struct arena *arena);
