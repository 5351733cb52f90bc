/* A TCP connection to a port in a sandbox, carried by an upgraded request to the API. */
#pragma once

#include "base/buffer.h"
#include "client/client.h"

/*
 * Joins the non-blocking socket `local` to the tunnel at `path`, and blocks until both directions
 * have ended. The client's connection is used up. Either side's hanging up is no failure.
 */
int tunnel_run(struct client *client, const char *path, int local, struct error *err);

/* Takes the head off the reply to that request. False while it is not whole. */
bool tunnel_take_head(struct buffer *reply, long *status, size_t *body_len);
