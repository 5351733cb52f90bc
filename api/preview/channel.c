#include "preview/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#define READ_AHEAD_LEN (16 * KIB)

static ssize_t outcome(const struct channel *channel, ssize_t result)
{
    if (result >= 0)
        return result;
    bool may_pass =
        channel->tls ? !gnutls_error_is_fatal((int)result) : errno == EAGAIN || errno == EINTR;
    return may_pass ? CHANNEL_WOULD_BLOCK : CHANNEL_BROKEN;
}

static ssize_t receive(struct channel *channel, void *data, size_t capacity)
{
    if (!channel->tls)
        return outcome(channel, recv(channel->fd, data, capacity, MSG_DONTWAIT));
    ssize_t result = gnutls_record_recv(channel->tls, data, capacity);
    /* Few peers say goodbye in TLS, and what runs over it has framing of its own. */
    return outcome(channel, result == GNUTLS_E_PREMATURE_TERMINATION ? 0 : result);
}

ssize_t channel_read(struct channel *channel, void *data, size_t capacity)
{
    size_t len = MIN(capacity, channel->early.len);
    if (len == 0)
        return receive(channel, data, capacity);
    memcpy(data, channel->early.data, len);
    buffer_consume(&channel->early, len);
    return (ssize_t)len;
}

ssize_t channel_read_ahead(struct channel *channel)
{
    ssize_t len = receive(channel, buffer_reserve(&channel->early, READ_AHEAD_LEN), READ_AHEAD_LEN);
    buffer_commit(&channel->early, MAX(len, 0));
    return len;
}

ssize_t channel_write(struct channel *channel, const void *data, size_t len)
{
    return outcome(channel, channel->tls
                                ? gnutls_record_send(channel->tls, data, len)
                                : send(channel->fd, data, len, MSG_DONTWAIT | MSG_NOSIGNAL));
}

void channel_close_write(struct channel *channel)
{
    if (channel->tls)
        gnutls_bye(channel->tls, GNUTLS_SHUT_WR);
    shutdown(channel->fd, SHUT_WR);
}
