/*
 * A new folder that is filled with names from a stranger. No link in it is ever followed, nothing
 * is replaced, and nothing is made that the file system would take for `.git`.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct site {
    int top;
    int64_t room; /* the bytes that may yet be written */
};

#define SITE_EXISTS (-2)

/* Takes the bytes out of its room. */
int site_spend(struct site *site, int64_t len, struct error *err);

/* Paths are relative and never climb. Each of these makes the folders on the way. */

/* Returns a descriptor, or -1. */
int site_open_folder(struct site *site, const char *path, struct error *err);
/* The same for the folder that holds `path`, with the last name of that in `*name`. */
int site_open_parent(struct site *site, const char *path, const char **name, struct error *err);
/* Returns a descriptor to write to, SITE_EXISTS or -1. */
int site_create(struct site *site, const char *path, mode_t mode, struct error *err);
/* Both leave what exists as it is. */
int site_write(struct site *site, const char *path, const char *text, struct error *err);
int site_link(struct site *site, const char *path, const char *target, struct error *err);
