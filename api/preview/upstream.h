/* A connection to a port in a sandbox, plain or TLS. For one thread at a time. */
#pragma once

#include <gnutls/gnutls.h>

#include "base/buffer.h"
#include "core/call.h"

struct upstream {
    int fd;
    gnutls_session_t tls; /* NULL if plain */
    struct tether tether;
    struct buffer early; /* read ahead, and served first by upstream_read */
};

#define UPSTREAM_WOULD_BLOCK (-2)

/* Takes the descriptor. It is shut down when `subject` is revoked, or the API stops. */
struct upstream *upstream_new(struct app *app, int fd, const char *subject);
void upstream_free(struct upstream *upstream);
/* Blocks for the handshake. Servers in sandboxes sign their own certificates: none is checked. */
int upstream_start_tls(struct upstream *upstream, const struct call *call, struct error *err);

/* These never block. They return a length (0 from a read is the end), UPSTREAM_WOULD_BLOCK or -1.
 */
ssize_t upstream_read(struct upstream *upstream, void *data, size_t capacity, struct error *err);
ssize_t upstream_write(struct upstream *upstream, const void *data, size_t len, struct error *err);
/* Reads onto the end of `early`. */
ssize_t upstream_read_ahead(struct upstream *upstream, struct error *err);

void upstream_close_write(struct upstream *upstream);
