/*
 * Named bytes in a folder or an S3 bucket, behind one interface.
 *
 * A key is a path of [a-z0-9_-] words. Every function blocks and may be called from any thread. A
 * store that does not answer properly is asked a few more times, and then is ERR_UNAVAILABLE.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

struct blob_config {
    const char *url; /* an absolute path, or s3://BUCKET[/PREFIX] */
    /* The rest is for S3 alone. */
    const char *endpoint; /* NULL: Amazon's, for the region */
    const char *region;   /* NULL: us-east-1 */
    const char *access_key, *secret_key;
    const char *ca_file; /* NULL: the system's authorities */
};

/* Asked between and during requests. Once it says yes, the call fails with ERR_CANCELLED. */
struct blob_cancel {
    bool (*is_due)(void *context); /* NULL: never */
    void *context;
};

struct blob_names {
    const char **items; /* sorted */
    size_t count;
    const char *next; /* NULL on the last page, else the `from` of the next */
};

struct blob_store;

/* Checks the settings only: the store may well be down. Call it before threads start. */
struct blob_store *blob_store_new(const struct blob_config *config, struct error *err);
void blob_store_free(struct blob_store *store);

/* Replaces the blob in one step. Durable on return. */
int blob_put(struct blob_store *store, const char *key, struct bytes data,
             struct blob_cancel cancel, struct error *err);
/* Replaces what `out` holds. ERR_NOT_FOUND if there is none, ERR_TOO_LARGE above `max_len`. */
int blob_get(struct blob_store *store, const char *key, size_t max_len, struct buffer *out,
             struct blob_cancel cancel, struct error *err);
/* Succeeds if it is gone. */
int blob_delete(struct blob_store *store, const char *key, struct blob_cancel cancel,
                struct error *err);
/* One page of the words that follow `folder`/ in keys. `from` is NULL for the first. */
int blob_list(struct blob_store *store, const char *folder, const char *from, struct arena *arena,
              struct blob_names *out, struct blob_cancel cancel, struct error *err);

int blob_check_cancel(struct blob_cancel cancel, struct error *err);
