/* One HTTP exchange with the API. */
#pragma once

#include "base/buffer.h"
#include "client/client.h"

#define auto_exchange __attribute__((cleanup(exchange_release)))

/* Takes the next part of a successful reply's body. */
typedef int http_sink(void *context, const char *data, size_t len, struct error *err);

#define HTTP_NOT_YET (-2)
/* Gives the next part of a request's body, or 0 at its end. HTTP_NOT_YET pauses the handle. */
typedef ssize_t http_source(void *context, char *data, size_t capacity, struct error *err);

/* Set the first fields and zero the rest. It must not move once it has begun. */
struct exchange {
    struct client *client;
    const char *method;
    const char *path;    /* encoded, with its query */
    struct bytes body;   /* borrowed until the end */
    http_source *source; /* in place of `body` */
    http_sink *sink;     /* if NULL, the body is gathered in `reply` */
    void *context;       /* for both */
    bool may_idle;       /* silence is no sign of trouble */

    struct buffer reply;
    struct curl_slist *headers;
    struct error failure; /* of a callback */
    char curl_error[CURL_ERROR_SIZE];
};

void exchange_release(struct exchange *exchange);
void exchange_add_header(struct exchange *exchange, const char *fmt, ...)
    __attribute__((format(printf, 2, 3)));

/* Blocks. A status other than 2xx is an error with the server's message. */
int exchange_perform(struct exchange *exchange, struct error *err);
/* The two halves of that, for callers that drive the client's handle themselves. */
void exchange_begin(struct exchange *exchange);
int exchange_finish(struct exchange *exchange, CURLcode result, struct error *err);

/* The reply's status, or 0 if there is none yet. */
long exchange_status(const struct exchange *exchange);
/* A header of the reply, or NULL. Valid until the client's next exchange. */
const char *exchange_reply_header(const struct exchange *exchange, const char *name);
/* The error that a failed reply stands for. Always returns -1. */
int http_refusal(long status, const struct buffer *body, struct error *err);
