#include "preview/upstream.h"

#include <poll.h>

#include "base/fd.h"

#define HANDSHAKE_TIMEOUT_MS 30000

struct upstream *upstream_new(struct app *app, const struct link *link, const char *subject)
{
    struct upstream *upstream = xcalloc(1, sizeof *upstream);
    upstream->channel.fd = link->fd;
    tether_tie(&upstream->to_permission, &app->tethers, subject, link->fd);
    tether_tie(&upstream->to_sandbox, &app->tethers, link->sandbox_id, link->fd);
    return upstream;
}

bool upstream_is_cut(const struct upstream *upstream)
{
    return upstream->to_permission.is_cut || upstream->to_sandbox.is_cut;
}

void upstream_free(struct upstream *upstream)
{
    if (!upstream)
        return;
    tether_untie(&upstream->to_permission);
    tether_untie(&upstream->to_sandbox);
    if (upstream->channel.tls)
        gnutls_deinit(upstream->channel.tls);
    fd_release(&upstream->channel.fd);
    buffer_release(&upstream->channel.early);
    free(upstream);
}

static gnutls_certificate_credentials_t no_credentials;

static void make_credentials(void)
{
    gnutls_certificate_allocate_credentials(&no_credentials);
}

int upstream_start_tls(struct upstream *upstream, const struct call *call, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_credentials);
    if (gnutls_init(&upstream->channel.tls, GNUTLS_CLIENT | GNUTLS_NONBLOCK) < 0)
        return error_set(err, ERR_INTERNAL, "cannot start a TLS session");
    gnutls_set_default_priority(upstream->channel.tls);
    gnutls_credentials_set(upstream->channel.tls, GNUTLS_CRD_CERTIFICATE, no_credentials);
    gnutls_transport_set_int(upstream->channel.tls, upstream->channel.fd);

    int64_t deadline = deadline_in(HANDSHAKE_TIMEOUT_MS);
    for (int status; (status = gnutls_handshake(upstream->channel.tls)) < 0;) {
        if (gnutls_error_is_fatal(status))
            return error_set(err, ERR_BAD_REPLY,
                             "The port is listed in httpsPorts, but TLS failed: %s",
                             gnutls_strerror(status));
        short events = gnutls_record_get_direction(upstream->channel.tls) ? POLLOUT : POLLIN;
        if (status == GNUTLS_E_AGAIN &&
            call_wait(call, upstream->channel.fd, events, deadline, err) < 0)
            return -1;
    }
    return 0;
}

/*
 * Takes what a read from the channel returned, and waits if that would have blocked. Returns 0 if
 * it is worth reading again or the result stands, and -1 if the connection broke or was revoked.
 */
static int settle(struct upstream *upstream, ssize_t result, const struct call *call,
                  struct error *err)
{
    /* A socket that was cut reads like one that ended well. */
    if (upstream_is_cut(upstream))
        return error_set(err, ERR_FORBIDDEN, "This connection was revoked");
    if (result == CHANNEL_BROKEN)
        return error_set(err, ERR_BAD_REPLY, "The connection to the sandbox's server broke");
    if (result == CHANNEL_WOULD_BLOCK)
        return call_wait(call, upstream->channel.fd, POLLIN, NO_DEADLINE, err);
    return 0;
}

int upstream_read_head(struct upstream *upstream, struct response *response,
                       const struct call *call, struct error *err)
{
    struct buffer *early = &upstream->channel.early;
    /* The request has only just left. TLS may hold bytes that poll cannot see. */
    if (!early->len && !upstream->channel.tls &&
        settle(upstream, CHANNEL_WOULD_BLOCK, call, err) < 0)
        return -1;
    for (;;) {
        ssize_t len = response_parse_head(response, (struct bytes){ early->data, early->len }, err);
        if (len != 0) {
            buffer_consume(early, MAX(len, 0));
            return len < 0 ? -1 : 0;
        }
        ssize_t got = channel_read_ahead(&upstream->channel);
        if (settle(upstream, got, call, err) < 0)
            return -1;
        if (got == 0)
            return error_set(err, ERR_BAD_REPLY, "The sandbox's server hung up without an answer");
    }
}

ssize_t upstream_read_body(struct upstream *upstream, struct response *response,
                           const struct call *call, char *data, size_t capacity, struct error *err)
{
    ssize_t len = 0;
    while (len == 0 && !response->is_complete) {
        ssize_t got = channel_read(&upstream->channel, data, capacity);
        if (settle(upstream, got, call, err) < 0)
            return -1;
        if (got >= 0)
            len = response_parse_body(response, data, got, err);
    }
    return len;
}
