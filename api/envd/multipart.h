/*
 * Splits a multipart/form-data body as it arrives, holding back no more than a part's headers.
 * libmicrohttpd's own parser does not say where a part ends, which is when a file is committed.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct part_handler {
    /* `filename` is NULL for a plain field. Neither text outlives the call. */
    int (*begin)(void *context, const char *name, const char *filename, struct error *err);
    int (*write)(void *context, const char *data, size_t len, struct error *err);
    int (*end)(void *context, struct error *err);
    void *context;
};

struct multipart;

/* Lives in `arena`. NULL if `content_type` has no usable boundary. */
struct multipart *multipart_new(struct arena *arena, const char *content_type,
                                struct part_handler handler, struct error *err);
int multipart_write(struct multipart *parser, const char *data, size_t len, struct error *err);
/* Fails unless the closing boundary has come. */
int multipart_finish(const struct multipart *parser, struct error *err);
