/* A connection to a port in a sandbox, tied to the permission that it rests on. */
#pragma once

#include "core/call.h"
#include "preview/channel.h"
#include "preview/response.h"
#include "service/link.h"

struct upstream {
    struct channel channel;
    struct tether to_permission, to_sandbox;
};

/* Takes the link. It is shut down when `subject` or the sandbox is revoked, or the API stops. */
struct upstream *upstream_new(struct app *app, const struct link *link, const char *subject);
bool upstream_is_cut(const struct upstream *upstream);
void upstream_free(struct upstream *upstream);
/* Blocks for the handshake. Servers in sandboxes sign their own certificates: none is checked. */
int upstream_start_tls(struct upstream *upstream, const struct call *call, struct error *err);

/* Block for the head of an HTTP reply, and for a piece of its body; 0 is the body's end. */
int upstream_read_head(struct upstream *upstream, struct response *response,
                       const struct call *call, struct error *err);
ssize_t upstream_read_body(struct upstream *upstream, struct response *response,
                           const struct call *call, char *data, size_t capacity, struct error *err);
