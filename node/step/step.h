/* The parts of paddock-step. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct owner {
    uid_t uid;
    gid_t gid;
    const char *home; /* never freed, as the program is short-lived */
};

/* users.c */

/* `who` is a name or a uid, with an optional :group. */
int owner_find(const char *who, struct owner *out, struct error *err);
/* Adds the user, with a group and a home, unless it exists or is a number. */
int user_ensure(const char *who, struct error *err);

/* files.c */

/* Makes the folder and its parents, and gives those that it made to `owner`. */
int folder_make_for(const char *path, const struct owner *owner, struct error *err);
/* Adds a line, making the file if need be. */
int file_add_line(const char *path, const char *line, mode_t mode, struct error *err);
/* Makes `path` the root and the working folder. */
int root_enter(const char *path, struct error *err);

/* image.c */

/* Gives the unpacked image at `root` what sandboxes and their clients expect. */
int image_prepare(const char *root, struct error *err);

/* copy.c */

struct copy {
    const char *source;      /* the path or pattern that the archive's entries were chosen by */
    const char *destination; /* absolute */
    struct owner owner;
    int mode; /* -1: each entry's own */
};

/* Unpacks a tar stream, gzipped or not, as a Dockerfile's COPY would place its files. */
int copy_unpack(const struct copy *copy, int stream, struct error *err);
