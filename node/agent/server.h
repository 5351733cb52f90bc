/* The NNG end of control.proto: takes requests from callers that know the node's credential. */
#pragma once

#include "control.pb-c.h"
#include "tls/identity.h"
#include "wire/message.h"

/* One request, until it is answered. */
struct call {
    struct arena arena;
    const Control__Request *request;
    Control__Reply reply;
};

/* Runs on the server's one thread. The call may be answered later, from any other. */
typedef void server_handler(void *context, struct call *call);

struct server;

/*
 * With `pem` it speaks TLS, and `url` is HOST:PORT. `credential` must outlive the server. Requests
 * wait for its start.
 */
struct server *server_new(const char *url, const char *credential, const struct tls_pem *pem,
                          struct error *err);
void server_start(struct server *server, server_handler *handle, void *context);
/* Hangs up. Calls that are under way stay valid, and their answers go nowhere. Accepts NULL. */
void server_stop(struct server *server);
/* Stop it first. Also frees the calls that were never answered. Accepts NULL. */
void server_free(struct server *server);

/* Sends the reply, with `failure` as its fault unless that is NULL. Does not block. */
void call_answer(struct call *call, const struct error *failure);
