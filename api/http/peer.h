/* What outlives a request on its connection: a seat in the crowd, timeouts and one kept thing. */
#pragma once

#include "http/request.h"

struct peer;

/* Enters the connection in app->crowd. The others find it as the connection's socket context. */
struct peer *peer_new(struct app *app, int fd);
void peer_free(struct app *app, struct peer *peer);

/*
 * Counts the request for a tenant or a sandbox until it ends. Till then it is a stranger's, which
 * may have to give way at any time. ERR_LIMIT if the API is full and the party has the most of it.
 */
int peer_take_seat(struct request *req, const char *party, struct error *err);
/* How long from now it may go on without a seat, however steadily the client sends. */
void peer_allow_time(struct request *req, int64_t duration_s);

/* Restarts the connection's timeout, so that time in which we blocked is not held against it. */
void peer_await_client(struct request *req);
/* The same once the reply is sent, and gives the seat up. Keeping something leaves less time. */
void peer_await_next(struct request *req);

/* For the next request on the connection. Releases what was kept before. */
void peer_keep(struct request *req, void *thing, void (*release)(void *thing));
/* What was kept with that same `release`, or NULL. */
void *peer_kept(struct request *req, void (*release)(void *thing));
