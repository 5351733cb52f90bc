/*
 * The connection to one node, made and remade in the background. Its socket is never closed: see
 * tls/gateway.h.
 */
#pragma once

#include <nng/nng.h>

#include "tls/gateway.h"

/* Zeroed, it leads nowhere, and every call on its socket fails. */
struct line {
    nng_socket socket;
    nng_dialer dialer;
    char *address;
    struct tls_gateway *gateway; /* once it has had an address */
};

/* `address` has a pin (see tls/bridge.h), or is an NNG URL on this machine. NULL hangs up. */
int line_aim(struct line *line, const char *address, struct error *err);
/* Gives up on the connection, which may have died unseen, and makes another. */
void line_redial(struct line *line);
/* Replaces `why` if it knows what keeps it from connecting. */
void line_explain(const struct line *line, struct error *why);
void line_release(struct line *line);
