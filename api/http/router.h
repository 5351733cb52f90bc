/* Routes are rows, grouped into fronts that share a way to authenticate and to report errors. */
#pragma once

#include "http/reply.h"

enum body_handling {
    BODY_FIELDS,   /* a JSON object, or nothing; it and the query are decoded into `args` */
    BODY_WHOLE,    /* left in req->body; the query is decoded */
    BODY_STREAMED, /* the handler gets the query first, and sets req->upload or replies */
};

struct route {
    const char *method; /* "*" is any; NULL ends the table */
    const char *path;   /* a pattern of http/path.h, each of whose names is that of a field */
    const struct action *action;
    int (*handle)(struct request *req, void *args, struct error *err);
    unsigned status; /* of success, for OpenAPI */
    enum body_handling body;
    size_t max_body; /* 0: DEFAULT_MAX_BODY */
    bool is_strict;  /* refuses unknown fields, which newer E2B SDKs may send to other routes */
};

#define DEFAULT_MAX_BODY (1 * MIB)

struct front {
    const struct route *const *tables; /* ends with NULL */
    /* Whether the request is this front's alone, whatever its path. NULL: its routes decide. */
    bool (*claims)(struct request *req);
    /* Sets req->call.caller. NULL: by API key, unless the action is public. */
    int (*authenticate)(struct request *req, struct error *err);
    bool takes_access_token; /* a sandbox's own, besides API keys; for OpenAPI */
    bool relays_query;       /* so it may hold what ours cannot */
    /* NULL: reply_error. */
    void (*reply_error)(struct request *req, const struct error *err);
};

/* All of them, in the order that they are asked; ends with NULL. Defined in fronts.c. */
extern const struct front *const fronts[];

/* Sets the request's path, query, front, route and captures from its method and target. */
int router_find(struct request *req, struct error *err);
/* Does that, authenticates, admits the call and decodes the query. */
int router_begin(struct request *req, struct error *err);
/* Decodes the body, if that is the route's way, and the path; then runs the handler. */
int router_handle(struct request *req, struct error *err);
/* Replies with the error in the form of the request's front. */
void router_fail(struct request *req, const struct error *err);
