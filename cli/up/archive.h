/*
 * A backup is a tar file under zstd, so that it can be read without Paddock. It holds a cluster's
 * folders `secrets`, `tls` and `node`, and the two files below. All of this blocks,
 * and paths are absolute, since the tools run in `/`.
 */
#pragma once

#include "up/supervisor.h"

#define ARCHIVE_MANIFEST "backup.json"
#define ARCHIVE_DATABASE "database.dump" /* from pg_dump, unless the database is not ours */

/* Adds the manifest to `folder`, and packs it, following links. Replaces `file` once it is whole.
 */
int archive_pack(struct supervisor *supervisor, const char *folder, const char *file,
                 struct error *err);
/* Refuses a file that is damaged, no backup, or of a newer format. `folder` must exist. */
int archive_unpack(struct supervisor *supervisor, const char *file, const char *folder,
                   struct error *err);
/* Its check of the manifest's text. `file` is for messages. */
int archive_check_manifest(const char *file, struct bytes text, struct error *err);
