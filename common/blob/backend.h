/* What a kind of store implements. Keys are checked already, and blob.c does the retrying. */
#pragma once

#include "blob/blob.h"

#define BLOB_PAGE_SIZE 1000

struct blob_request {
    const char *key;
    struct blob_cancel cancel;
    struct bytes data;        /* put */
    size_t max_len;           /* get */
    struct buffer *content;   /* get; empty */
    const char *from;         /* list */
    struct arena *arena;      /* list */
    struct blob_names *names; /* list; empty */
};

/* Fails with ERR_UNAVAILABLE if another attempt might succeed. */
typedef int blob_method(struct blob_store *store, const struct blob_request *request,
                        struct error *err);

/* Each backend puts this first in a struct of its own, which lives in `arena`. */
struct blob_store {
    struct arena arena;
    blob_method *put, *get, *delete, *list;
};

struct blob_store *blob_folder_new(struct arena *arena, const char *path);
struct blob_store *blob_s3_new(struct arena *arena, const struct blob_config *config,
                               struct error *err);

bool blob_is_key(const char *text);
