#include "client/tunnel.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/text.h"
#include "client/http.h"

#define BLOCK_LEN (64 * KIB)
#define MAX_HEAD (64 * KIB)
#define OPEN_TIMEOUT_MS 120000 /* the sandbox may have to be woken */
#define SWITCHING_PROTOCOLS 101
#define GNUTLS_SHUT_WR 1
#define GNUTLS_E_AGAIN (-28)

/* What the functions that move bytes return, besides a count; 0 is the end of the stream. */
enum {
    BROKEN = -1,
    WOULD_BLOCK = -2,
};

/* One side of the tunnel. */
struct end {
    int fd;
    CURL *curl;           /* if it does the reading and writing, perhaps under TLS */
    struct buffer unsent; /* came from the other side */
    bool is_drained, is_shut;
    short events; /* what it is waiting for */
};

static ssize_t socket_result(ssize_t len)
{
    return len >= 0 ? len : errno == EAGAIN || errno == EINTR ? WOULD_BLOCK : BROKEN;
}

static ssize_t curl_result(CURLcode code, size_t len)
{
    return code == CURLE_OK ? (ssize_t)len : code == CURLE_AGAIN ? WOULD_BLOCK : BROKEN;
}

static ssize_t by_curl_receive(CURL *curl, char *data, size_t capacity)
{
    size_t len = 0;
    CURLcode code = curl_easy_recv(curl, data, capacity, &len);
    return curl_result(code, len);
}

static ssize_t by_curl_send(CURL *curl, const char *data, size_t len)
{
    size_t sent = 0;
    CURLcode code = curl_easy_send(curl, data, len, &sent);
    return curl_result(code, sent);
}

static ssize_t end_receive(struct end *end, struct buffer *into)
{
    char *room = buffer_reserve(into, BLOCK_LEN);
    ssize_t len = end->curl ? by_curl_receive(end->curl, room, BLOCK_LEN)
                            : socket_result(recv(end->fd, room, BLOCK_LEN, 0));
    buffer_commit(into, (size_t)MAX(len, 0));
    end->is_drained = len == 0;
    end->events |= len == WOULD_BLOCK ? POLLIN : 0;
    return len;
}

static ssize_t end_send(struct end *end)
{
    struct buffer *bytes = &end->unsent;
    ssize_t len = end->curl ? by_curl_send(end->curl, bytes->data, bytes->len)
                            : socket_result(send(end->fd, bytes->data, bytes->len, 0));
    buffer_consume(bytes, (size_t)MAX(len, 0));
    end->events |= len == WOULD_BLOCK ? POLLOUT : 0;
    return len;
}

/*
 * libcurl has no half-close, and under TLS a bare FIN counts as an attack and ends both ways. So we
 * ask the TLS library that libcurl has loaded, without linking one. Returns false if it would
 * block.
 */
static bool say_goodbye(const struct end *end)
{
    const struct curl_tlssessioninfo *tls = NULL;
    if (end->curl)
        curl_easy_getinfo(end->curl, CURLINFO_TLS_SSL_PTR, &tls);
    curl_sslbackend backend = tls && tls->internals ? tls->backend : CURLSSLBACKEND_NONE;
    int (*gnutls_bye)(void *session, int how) = dlsym(RTLD_DEFAULT, "gnutls_bye");
    int (*ssl_shutdown)(void *ssl) = dlsym(RTLD_DEFAULT, "SSL_shutdown");

    if (backend == CURLSSLBACKEND_GNUTLS && gnutls_bye)
        return gnutls_bye(tls->internals, GNUTLS_SHUT_WR) != GNUTLS_E_AGAIN;
    if (backend == CURLSSLBACKEND_OPENSSL && ssl_shutdown)
        return ssl_shutdown(tls->internals) >= 0 || errno != EAGAIN;
    shutdown(end->fd, SHUT_WR);
    return true;
}

static ssize_t end_shut(struct end *end)
{
    end->is_shut = say_goodbye(end);
    end->events |= end->is_shut ? 0 : POLLOUT;
    return end->is_shut ? 0 : WOULD_BLOCK;
}

/* One step in one direction. WOULD_BLOCK also once that direction has ended. */
static ssize_t pass(struct end *from, struct end *to)
{
    if (to->is_shut)
        return WOULD_BLOCK;
    if (to->unsent.len > 0) {
        /* A side that takes no more may still have something to say. */
        ssize_t len = end_send(to);
        to->is_shut = len == BROKEN;
        return to->is_shut ? 0 : len;
    }
    if (!from->is_drained)
        return end_receive(from, &to->unsent);
    return end_shut(to);
}

static void relay(struct end *local, struct end *remote)
{
    while (!local->is_shut || !remote->is_shut) {
        local->events = remote->events = 0;
        ssize_t outward = pass(local, remote), inward = pass(remote, local);
        if (outward == BROKEN || inward == BROKEN)
            return;
        struct pollfd watched[] = {
            { local->events ? local->fd : -1, local->events },
            { remote->events ? remote->fd : -1, remote->events },
        };
        if (outward == WOULD_BLOCK && inward == WOULD_BLOCK)
            poll(watched, ARRAY_LEN(watched), -1);
    }
}

/* Sends what is unsent, and then receives at least one more byte. */
static int converse(struct end *remote, struct buffer *reply, int64_t deadline, struct error *err)
{
    for (size_t had = reply->len; reply->len == had;) {
        remote->events = 0;
        ssize_t len = remote->unsent.len > 0 ? end_send(remote) : end_receive(remote, reply);
        if (len == BROKEN || remote->is_drained)
            return error_set(err, ERR_UNAVAILABLE, "the API hung up");
        if (len == WOULD_BLOCK && fd_wait(remote->fd, remote->events, deadline, err) < 0)
            return error_wrap(err, "wait for the API");
    }
    return 0;
}

bool tunnel_take_head(struct buffer *reply, long *status, size_t *body_len)
{
    const char *blank_line = strstr(buffer_text(reply), "\r\n\r\n");
    if (!blank_line)
        return false;
    size_t head_len = (size_t)(blank_line - reply->data) + strlen("\r\n\r\n");
    auto_free char *head = xmemdup(reply->data, head_len);
    buffer_consume(reply, head_len);

    const char *length = strcasestr(head, "\nContent-Length:");
    *status = strtol(head + strcspn(head, " "), NULL, 10);
    *body_len = length ? strtoul(strchr(length, ':') + 1, NULL, 10) : 0;
    return true;
}

/* Leaves in `reply` whatever came after the reply's head. */
static int await_upgrade(struct end *remote, struct buffer *reply, struct error *err)
{
    int64_t deadline = deadline_in(OPEN_TIMEOUT_MS);
    long status;
    size_t body_len;
    while (!tunnel_take_head(reply, &status, &body_len)) {
        if (reply->len > MAX_HEAD)
            return error_set(err, ERR_INTERNAL, "the reply is not HTTP: check PADDOCK_URL");
        if (converse(remote, reply, deadline, err) < 0)
            return -1;
    }
    if (status == SWITCHING_PROTOCOLS)
        return 0;
    while (reply->len < MIN(body_len, MAX_HEAD) && converse(remote, reply, deadline, err) == 0)
        continue;
    return http_refusal(status, reply, err);
}

/* libcurl makes the connection, but cannot hand it over after a request of its own. */
static int dial(struct client *client, const char *path, struct end *remote, struct error *err)
{
    auto_exchange struct exchange exchange = { client, "GET", path, .may_idle = true };
    exchange_begin(&exchange);
    curl_easy_setopt(client->curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(client->curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
    if (exchange_finish(&exchange, curl_easy_perform(client->curl), err) < 0)
        return -1;
    remote->curl = client->curl;
    curl_easy_getinfo(client->curl, CURLINFO_ACTIVESOCKET, &remote->fd);

    const char *host = strstr(client->url, "://") + strlen("://");
    int host_len = (int)strcspn(host, "/");
    buffer_printf(&remote->unsent,
                  "GET %s%s HTTP/1.1\r\n"
                  "Host: %.*s\r\n"
                  "X-API-Key: %s\r\n"
                  "Connection: Upgrade\r\n"
                  "Upgrade: tcp\r\n\r\n",
                  host + host_len, path, host_len, host, client->api_key);
    return 0;
}

int tunnel_run(struct client *client, const char *path, int local, struct error *err)
{
    struct end near = { .fd = local }, far = { .fd = -1 };
    int result = dial(client, path, &far, err) < 0 ? -1 : await_upgrade(&far, &near.unsent, err);
    if (result == 0)
        relay(&near, &far);
    buffer_release(&near.unsent);
    buffer_release(&far.unsent);
    return result;
}
