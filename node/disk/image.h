/* Disk images as sparse files. Nothing here looks inside one, so a guest may have written it.
 * Blocks; safe from any thread. */
#pragma once

#include <sys/types.h>

#include "process/patience.h"

/* Creates `to`, sharing blocks where the file system can and keeping holes. Does not flush. */
int image_copy(const char *from, const char *to, mode_t mode, struct patience patience,
               struct error *err);

/* Creates `path` as an empty ext4 file system. Each size is formatted once, in `node_dir`/blanks,
 * and copied from then on. */
int image_create_ext4(const char *node_dir, const char *path, uint64_t size_mib,
                      struct patience patience, struct error *err);

/* What a file takes on the host's disk; 0 if it is missing. */
uint64_t image_used_bytes(const char *path);
