/* A non-blocking socket, plain or under TLS. It owns only `early`. For one thread at a time. */
#pragma once

#include <gnutls/gnutls.h>
#include <sys/types.h>

#include "base/buffer.h"

struct channel {
    int fd;
    gnutls_session_t tls; /* NULL if plain */
    struct buffer early;  /* read ahead, and served first by channel_read */
};

enum {
    CHANNEL_BROKEN = -1,
    CHANNEL_WOULD_BLOCK = -2,
};

/* These return a length (0 from a read is the end) or one of the above. Try one before polling. */
ssize_t channel_read(struct channel *channel, void *data, size_t capacity);
ssize_t channel_write(struct channel *channel, const void *data, size_t len);
/* Reads onto the end of `early`. */
ssize_t channel_read_ahead(struct channel *channel);

void channel_close_write(struct channel *channel);
