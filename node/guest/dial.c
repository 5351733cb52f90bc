#include "dial.h"

#include <errno.h>
#include <netinet/in.h>

#include "base/socket.h"
#include "guest.h"
#include "wire/frame.h"

enum {
    CONNECT_TIMEOUT_MS = 10000,
    RELAY_CHUNK = 128 * 1024
};

enum target {
    TARGET_LOOPBACK,
    TARGET_LOOPBACK6,
    TARGET_OWN_ADDRESS,
    TARGET_COUNT
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* A socket, and the bytes on their way from it to the other one. */
struct end {
    struct source socket;
    struct buffer pending;
    bool finished; /* it has no more to give, or the other takes no more */
};

struct tunnel {
    LIST_ENTRY(tunnel) link;
    struct end node, server;
    struct timer timeout;
    uint16_t port;
    enum target next_target;
    bool connected;
};

static void tunnel_free(struct tunnel *tunnel)
{
    LIST_REMOVE(tunnel, link);
    timer_stop(&tunnel->timeout);
    source_close(&tunnel->node.socket);
    source_close(&tunnel->server.socket);
    buffer_release(&tunnel->node.pending);
    buffer_release(&tunnel->server.pending);
    free(tunnel);
}

void tunnels_close(struct tunnel_list *tunnels)
{
    for (struct tunnel *tunnel = LIST_FIRST(tunnels), *next; tunnel; tunnel = next) {
        next = LIST_NEXT(tunnel, link);
        tunnel_free(tunnel);
    }
}

/* Returns how many bytes were disposed of. */
static size_t deliver(struct end *from, const struct end *to, const char *data, size_t len)
{
    ssize_t sent = send(to->socket.fd, data, len, MSG_NOSIGNAL);

    if (sent >= 0)
        return (size_t)sent;
    if (errno == EAGAIN)
        return 0;
    from->finished = true;
    return len;
}

/* Only what the receiver cannot take at once is kept, so an idle tunnel holds no buffer. */
static void relay(struct end *from, const struct end *to)
{
    char chunk[RELAY_CHUNK];

    if (from->pending.len > 0) {
        buffer_consume(&from->pending, deliver(from, to, from->pending.data, from->pending.len));
        if (from->pending.len == 0)
            buffer_release(&from->pending);
        return;
    }
    if (from->finished)
        return;

    ssize_t got = recv(from->socket.fd, chunk, sizeof(chunk), 0);
    if (got > 0) {
        size_t sent = deliver(from, to, chunk, (size_t)got);
        if (sent < (size_t)got)
            buffer_append(&from->pending, chunk + sent, (size_t)got - sent);
    } else if (got == 0 || errno != EAGAIN) {
        from->finished = true;
        shutdown(to->socket.fd, SHUT_WR);
    }
}

static uint32_t events_of(const struct end *end, const struct end *other)
{
    return (!end->finished && end->pending.len == 0 ? EPOLLIN : 0) |
           (other->pending.len > 0 ? EPOLLOUT : 0);
}

static void wait_or_close(struct tunnel *tunnel)
{
    uint32_t node_events = events_of(&tunnel->node, &tunnel->server);
    uint32_t server_events = events_of(&tunnel->server, &tunnel->node);

    if (!node_events && !server_events) {
        tunnel_free(tunnel);
        return;
    }
    /* A server that ignores a half-close must not keep the tunnel once the node is gone. */
    source_want(&tunnel->node.socket, node_events | (tunnel->node.finished ? EPOLLERR : 0));
    source_want(&tunnel->server.socket, server_events);
}

static void on_ready(struct tunnel *tunnel, struct end *end, struct end *other, uint32_t events)
{
    if (events & ~(uint32_t)EPOLLOUT)
        relay(end, other);
    if (other->pending.len > 0)
        relay(other, end);
    wait_or_close(tunnel);
}

static void on_node(struct source *source, uint32_t events)
{
    struct tunnel *tunnel = CONTAINER_OF(source, struct tunnel, node.socket);

    if (tunnel->node.finished && (events & (EPOLLERR | EPOLLHUP)))
        tunnel_free(tunnel);
    else
        on_ready(tunnel, &tunnel->node, &tunnel->server, events);
}

/* The reply travels as the first bytes from the server. */
static void answer(struct tunnel *tunnel, const struct error *failure)
{
    Guest__Reply reply = GUEST__REPLY__INIT;
    Wire__Fault fault;
    struct error ignored;

    timer_stop(&tunnel->timeout);
    tunnel->connected = !failure;
    if (failure) {
        fault = fault_of_error(failure);
        reply.fault = &fault;
        source_close(&tunnel->server.socket);
        buffer_release(&tunnel->node.pending);
        tunnel->node.finished = tunnel->server.finished = true;
    }
    (void)frame_append(&tunnel->server.pending, &reply.base, &ignored); /* it is small */
    relay(&tunnel->server, &tunnel->node);
    wait_or_close(tunnel);
}

static union address address_of(const struct tunnel *tunnel, enum target target)
{
    union address address = { 0 };

    if (target == TARGET_LOOPBACK6) {
        address.v6 = (struct sockaddr_in6){ AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
        address.v6.sin6_port = htons(tunnel->port);
        return address;
    }
    address.v4 = (struct sockaddr_in){ AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    if (target == TARGET_OWN_ADDRESS)
        getsockname(tunnel->node.socket.fd, &address.any, &(socklen_t){ sizeof(address) });
    address.v4.sin_port = htons(tunnel->port);
    return address;
}

static void try_next_target(struct tunnel *tunnel)
{
    struct source *server = &tunnel->server.socket;
    struct error err;

    while (tunnel->next_target < TARGET_COUNT) {
        union address address = address_of(tunnel, tunnel->next_target++);
        socklen_t len = address.any.sa_family == AF_INET ? sizeof(address.v4) : sizeof(address.v6);

        source_close(server);
        server->fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (server->fd >= 0 &&
            (connect(server->fd, &address.any, len) == 0 || errno == EINPROGRESS)) {
            source_want(server, EPOLLOUT);
            return;
        }
    }
    error_format(&err, ERR_PORT_CLOSED, "nothing listens on port %u", tunnel->port);
    answer(tunnel, &err);
}

/* TCP lets a socket connect to itself, if the port it is given happens to be the one it dials. */
static bool reached_server(const struct tunnel *tunnel)
{
    int fd = tunnel->server.socket.fd;
    union address own = { 0 };
    int failure = 0;

    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof(failure) }) == 0 &&
           !failure && getsockname(fd, &own.any, &(socklen_t){ sizeof(own) }) == 0 &&
           ntohs(own.any.sa_family == AF_INET ? own.v4.sin_port : own.v6.sin6_port) != tunnel->port;
}

static void on_server(struct source *source, uint32_t events)
{
    struct tunnel *tunnel = CONTAINER_OF(source, struct tunnel, server.socket);

    if (tunnel->connected) {
        on_ready(tunnel, &tunnel->server, &tunnel->node, events);
    } else if (reached_server(tunnel)) {
        socket_tune(source->fd);
        answer(tunnel, NULL);
    } else {
        try_next_target(tunnel);
    }
}

static void on_timeout(struct timer *timer)
{
    struct tunnel *tunnel = CONTAINER_OF(timer, struct tunnel, timeout);
    struct error err;

    error_format(&err, ERR_TIMEOUT, "the server on port %u accepts no connection", tunnel->port);
    answer(tunnel, &err);
}

int handle_dial(struct session *session, const Guest__Request *request, struct error *err)
{
    struct guest *guest = session->guest;
    uint32_t port = request->dial->port;

    session->last_request = true; /* raw bytes may be on their way */
    if (port == 0 || port > UINT16_MAX)
        return error_set(err, ERR_INVALID, "%u is not a port", port);
    if (port == guest->settings.port)
        return error_set(err, ERR_PORT_CLOSED, "port %u is reserved", port);

    struct tunnel *tunnel = xcalloc(1, sizeof(*tunnel));
    int fd = session_take_socket(session, &tunnel->node.pending);
    tunnel->port = (uint16_t)port;
    LIST_INSERT_HEAD(&guest->tunnels, tunnel, link);
    source_init(&tunnel->node.socket, &guest->loop, fd, on_node);
    source_init(&tunnel->server.socket, &guest->loop, -1, on_server);
    timer_init(&tunnel->timeout, &guest->loop, on_timeout);
    timer_start(&tunnel->timeout, CONNECT_TIMEOUT_MS);
    try_next_target(tunnel);
    return 0;
}
