#include "preview/upstream.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"

#define HANDSHAKE_TIMEOUT_MS 30000
#define READ_AHEAD_LEN (16 * KIB)

struct upstream *upstream_new(struct app *app, int fd, const char *subject)
{
    struct upstream *upstream = xcalloc(1, sizeof *upstream);
    upstream->fd = fd;
    tether_tie(&upstream->tether, &app->tethers, subject, fd);
    return upstream;
}

void upstream_free(struct upstream *upstream)
{
    if (!upstream)
        return;
    tether_untie(&upstream->tether);
    if (upstream->tls)
        gnutls_deinit(upstream->tls);
    fd_release(&upstream->fd);
    buffer_release(&upstream->early);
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
    if (gnutls_init(&upstream->tls, GNUTLS_CLIENT | GNUTLS_NONBLOCK) < 0)
        return error_set(err, ERR_INTERNAL, "cannot start a TLS session");
    gnutls_set_default_priority(upstream->tls);
    gnutls_credentials_set(upstream->tls, GNUTLS_CRD_CERTIFICATE, no_credentials);
    gnutls_transport_set_int(upstream->tls, upstream->fd);

    int64_t deadline = deadline_in(HANDSHAKE_TIMEOUT_MS);
    for (int status; (status = gnutls_handshake(upstream->tls)) < 0;) {
        if (gnutls_error_is_fatal(status))
            return error_set(err, ERR_BAD_REPLY,
                             "The port is listed in httpsPorts, but TLS failed: %s",
                             gnutls_strerror(status));
        short events = gnutls_record_get_direction(upstream->tls) ? POLLOUT : POLLIN;
        if (status == GNUTLS_E_AGAIN && call_wait(call, upstream->fd, events, deadline, err) < 0)
            return -1;
    }
    return 0;
}

/* A cut socket reads like one that ended well, so the tether is asked after each call. */
static ssize_t outcome(const struct upstream *upstream, ssize_t result, struct error *err)
{
    if (upstream->tether.is_cut)
        return error_set(err, ERR_FORBIDDEN, "This connection was revoked");
    if (result >= 0)
        return result;
    if (upstream->tls ? !gnutls_error_is_fatal((int)result) : errno == EAGAIN || errno == EINTR)
        return UPSTREAM_WOULD_BLOCK;
    return error_set(err, ERR_BAD_REPLY, "The connection to the sandbox's server broke");
}

static ssize_t receive(struct upstream *upstream, void *data, size_t capacity, struct error *err)
{
    if (!upstream->tls)
        return outcome(upstream, recv(upstream->fd, data, capacity, 0), err);
    ssize_t result = gnutls_record_recv(upstream->tls, data, capacity);
    /* Few servers say goodbye in TLS, and HTTP's own framing shows a reply that was cut short. */
    return outcome(upstream, result == GNUTLS_E_PREMATURE_TERMINATION ? 0 : result, err);
}

ssize_t upstream_read(struct upstream *upstream, void *data, size_t capacity, struct error *err)
{
    size_t len = MIN(capacity, upstream->early.len);
    if (len == 0)
        return receive(upstream, data, capacity, err);
    memcpy(data, upstream->early.data, len);
    buffer_consume(&upstream->early, len);
    return outcome(upstream, (ssize_t)len, err);
}

ssize_t upstream_read_ahead(struct upstream *upstream, struct error *err)
{
    ssize_t len =
        receive(upstream, buffer_reserve(&upstream->early, READ_AHEAD_LEN), READ_AHEAD_LEN, err);
    buffer_commit(&upstream->early, MAX(len, 0));
    return len;
}

ssize_t upstream_write(struct upstream *upstream, const void *data, size_t len, struct error *err)
{
    return outcome(upstream,
                   upstream->tls ? gnutls_record_send(upstream->tls, data, len)
                                 : send(upstream->fd, data, len, MSG_NOSIGNAL),
                   err);
}

void upstream_close_write(struct upstream *upstream)
{
    if (upstream->tls)
        gnutls_bye(upstream->tls, GNUTLS_SHUT_WR);
    shutdown(upstream->fd, SHUT_WR);
}
