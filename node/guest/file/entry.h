/* Describing files, and their extended attributes. Thread-safe; results live in `arena`. */
#pragma once

#include <sys/stat.h>

#include "account.h"
#include "session/session.h"

Guest__Entry *entry_describe(const char *path, const struct accounts *accounts, struct arena *arena,
                             struct error *err);
/* Makes the entry the session's last reply. */
int entry_reply(struct session *session, const char *path, const struct accounts *accounts,
                struct error *err);

/* Those whose names begin with `prefix`. None if the file system has none. Returns the count. */
size_t attributes_read(const char *path, const char *prefix, Guest__Attribute ***out,
                       struct arena *arena);
/* Gives `copy` the owner, mode and attributes of `original`, which is no link. */
int entry_copy_rights(const char *original, const struct stat *status, const char *copy,
                      struct error *err);
/* Overwrites the file `to`, which exists, in place. */
int content_copy(const char *from, const char *to, struct error *err);
/* Whether the kernel makes the file up, as in /proc and /sys. */
bool file_is_generated(const char *path);
