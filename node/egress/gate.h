/*
 * Follows one connection and says, piece by piece, which name the client is addressing. It changes
 * no byte and does no I/O. A gate belongs to one thread, and must not be moved.
 */
#pragma once

#include <http_parser.h>
#include <sys/types.h>

#include "base/memory.h"
#include "policy/domain.h"

#define GATE_REFUSED (-1)

enum gate_state {
    GATE_TLS_HELLO,
    GATE_HTTP_HEAD,
    GATE_HTTP_BODY,
    GATE_HTTP_CHUNK_SIZE,
    GATE_HTTP_CHUNK,
    GATE_HTTP_CHUNK_END,
    GATE_HTTP_TRAILER,
    GATE_OPAQUE, /* TLS after its hello, or a WebSocket */
};

struct gate {
    struct domain name; /* of the piece last cleared; empty before the first request */

    enum gate_state state;
    uint64_t left; /* of a body or chunk */

    /* Replies are followed only to learn whether the server itself has switched protocols. */
    http_parser replies;
    bool lost_track;
    unsigned unanswered;
    uint64_t head_requests; /* a bit for each unanswered request, the oldest lowest */
    char header[32];        /* the start of the reply header being read, as name:value */
    bool in_value, offers_websocket;
};

/* `first` is GATE_TLS_HELLO or GATE_HTTP_HEAD. */
void gate_init(struct gate *gate, enum gate_state first);

/*
 * `pending` is what the client has sent and no call has cleared. Returns the length of its first
 * piece, which may go to the server if `name` is permitted; 0 if more is needed; or GATE_REFUSED.
 */
ssize_t gate_clear(struct gate *gate, struct bytes pending);

/* Shows it each byte from the server, before the client gets that. */
void gate_observe(struct gate *gate, struct bytes from_server);
