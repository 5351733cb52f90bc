/*
 * The tar format on a stream, because a client-only build has no libarchive. It writes GNU's
 * dialect, which takes names as bytes of any length, and also reads ustar and pax. All of it
 * blocks.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define auto_tar_reader __attribute__((cleanup(tar_reader_release)))

enum tar_type {
    TAR_FILE,
    TAR_FOLDER,
    TAR_SYMLINK,
    TAR_HARD_LINK,
    TAR_OTHER, /* only read: a device, a pipe or an unknown extension */
};

struct tar_entry {
    enum tar_type type;
    const char *path;
    const char *target; /* of a link */
    mode_t mode;        /* the permission bits */
    int64_t size;       /* of a file */
    int64_t modified_s;
};

/* A file's `size` bytes are read from `content`. Every entry belongs to root. */
int tar_write(int stream, const struct tar_entry *entry, int content, struct error *err);
int tar_write_end(int stream, struct error *err);

/* Set `stream` and zero the rest. Names are passed on unchecked. */
struct tar_reader {
    int stream;
    int64_t unread, padding; /* of the present entry */
    struct buffer path, target;
};

void tar_reader_release(struct tar_reader *reader);
/* Returns 1 with an entry that is valid until the next call, 0 at the archive's end, or -1. */
int tar_next(struct tar_reader *reader, struct tar_entry *entry, struct error *err);
/* Writes the present entry's content to `fd`. Content that nobody asks for is skipped. */
int tar_read_content(struct tar_reader *reader, int fd, struct error *err);
