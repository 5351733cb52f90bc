/* Upgraded connections, such as WebSockets: bytes both ways, with half-closes passed on. */
#pragma once

#include "http/request.h"
#include "preview/upstream.h"

/* Replies 101, then joins the client to `upstream`, which it takes. Add the Upgrade header. */
int tunnel_reply(struct request *req, struct upstream *upstream);
