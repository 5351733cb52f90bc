/* Whole files and folders. `dir` is a folder's descriptor or AT_FDCWD. All of it blocks. */
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* Appends the file to `out`. ERR_NOT_FOUND if it is missing, ERR_TOO_LARGE above `max_len`. */
int file_read(int dir, const char *path, size_t max_len, struct buffer *out, struct error *err);
/* One write to a file that exists, as /proc and /sys want it. */
int file_poke(int dir, const char *path, const char *text, struct error *err);
/* Atomic and on disk on return: after a crash the file is the old one or the new. */
int file_replace(int dir, const char *path, const void *data, size_t len, mode_t mode,
                 struct error *err);
/* Atomic for readers, but not flushed: for what means nothing after a reboot. */
int file_publish(const char *path, const char *text, mode_t mode, struct error *err);
/* Makes the folder and its parents. Succeeds if it exists. */
int folder_make(const char *path, mode_t mode, struct error *err);
/* fsync of a file or folder. */
int file_sync(int dir, const char *path, struct error *err);
/* Removes a file or tree, and succeeds if it is gone. Follows no link in it, and fails at a mount
 * point without entering it. A failure sets errno too. */
int file_remove_tree(const char *path, struct error *err);
