/* The users that `up` acts for. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define SERVICE_USER "paddock"

struct account {
    uid_t uid;
    gid_t gid;
};

/* The system user of Postgres, API and scheduler, made if it is missing. */
int account_for_services(struct account *out, struct error *err);
/* Whoever called sudo, else root. */
struct account account_of_caller(void);

/* A file that only `owner` can read, and that is never seen half written or under another owner. */
int account_write_file(struct account owner, const char *path, const char *text, struct error *err);
/* A folder that only `owner` can enter. */
int account_make_folder(struct account owner, const char *path, struct error *err);
