/*
 * Files in a sandbox that the front has found and authorised; guest.proto has the rules. Each call
 * is audited before it acts, blocks, and may fail as link_open does. Results live in the call's
 * arena and are NULL on failure; their text is a guest's and may not be UTF-8.
 */
#pragma once

#include "guest.pb-c.h"
#include "service/sandbox.h"

struct file_ref {
    const char *path; /* a relative one and ~ start from the user's home */
    const char *user; /* owns what is made; NULL or empty: the sandbox's default */
    /* For listing, reading and writing: a folder that `path` starts from and cannot leave. */
    const char *root;
};

const Guest__Entry *files_stat(struct call *call, struct sandbox *sandbox, struct file_ref file,
                               struct error *err);
/* Makes the parents too. ERR_EXISTS if the folder is there already. */
const Guest__Entry *files_make_dir(struct call *call, struct sandbox *sandbox, struct file_ref file,
                                   struct error *err);
const Guest__Entry *files_move(struct call *call, struct sandbox *sandbox, struct file_ref file,
                               const char *destination, struct error *err);
/* Recursive. Succeeds if nothing is there. */
int files_remove(struct call *call, struct sandbox *sandbox, struct file_ref file,
                 struct error *err);

#define MAX_LISTED_ENTRIES 100000

struct entry_list {
    const Guest__Entry **items;
    size_t count;
    bool is_cut; /* there are more than `limit` */
};

/* Depth first, sorted by name. `limit` is from 1 to MAX_LISTED_ENTRIES. */
int files_list(struct call *call, struct sandbox *sandbox, struct file_ref folder, uint32_t depth,
               uint32_t limit, struct entry_list *out, struct error *err);

struct file_range {
    int64_t offset;  /* negative: that many bytes before the end */
    uint64_t length; /* 0: to the end */
};

struct file_reader {
    const Guest__Entry *entry; /* its size is the whole file's */
    uint64_t start, length;    /* the part of the range that lies within the file */
};

struct file_reader *files_read(struct call *call, struct sandbox *sandbox, struct file_ref file,
                               struct file_range range, struct error *err);
/* At least one byte, or 0 after exactly `length`. Outlasts a broken link unless the file changed.
 */
ssize_t file_reader_read(struct file_reader *reader, void *data, size_t capacity,
                         struct error *err);

/* Until file_writer_finish has succeeded, the old file is as it was. */
struct file_writer;

struct write_options {
    struct maybe_int mode;       /* absent: as before, or 0644 */
    struct pairs attributes;     /* by their full names, such as user.e2b.author */
    const char *drop_attributes; /* old ones with this prefix go; may be NULL */
};

/* Borrows the texts of both structs. */
struct file_writer *files_write(struct call *call, struct sandbox *sandbox, struct file_ref file,
                                struct write_options options, struct error *err);
int file_writer_write(struct file_writer *writer, struct bytes data, struct error *err);
const Guest__Entry *file_writer_finish(struct file_writer *writer, struct error *err);
