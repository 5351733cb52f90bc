/* What a request and its reply gain and lose on their way through. No I/O. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/pairs.h"

#define PREVIEW_COOKIE "__Host-paddock"
#define PREVIEW_TOKEN_HEADER "E2b-Traffic-Access-Token"

struct outgoing {
    const char *method;
    const char *target;
    struct pairs headers;
    const char *host;   /* that the server is to see */
    const char *client; /* its address */
    bool is_secure;     /* came over TLS */
    bool is_upgrade;
};

/* Appends the request's head, less hop-by-hop headers and all of Paddock's own credentials. */
int rewrite_request(const struct outgoing *request, struct arena *arena, struct buffer *out,
                    struct error *err);
/* Whether one of a reply's headers goes on to the client. */
bool rewrite_keeps_reply_header(const struct pairs *headers, struct pair header);

/* `target` without the token in its query. */
const char *target_without_token(struct arena *arena, const char *target);
/* The value of our cookie among the headers, or NULL. */
const char *cookie_find_ours(struct arena *arena, const struct pairs *headers);
/* Whether the Connection headers list `option`. */
bool connection_lists(const struct pairs *headers, const char *option);
