#include "preview/tunnel.h"

#include <poll.h>

#include "http/reply.h"

#define FLOW_SIZE (64 * KIB)
/* A peer that has stopped sending may be gone altogether; only silence can tell. */
#define HALF_CLOSED_TIMEOUT_MS (10 * 60 * 1000)
/* While the client does not read, nothing watches the upstream, so its tether is looked at. */
#define STALLED_RECHECK_MS 500

/* One direction. */
struct flow {
    struct channel *from, *to;
    char *data;
    size_t start, end;
    bool has_ended;
};

static bool holds_bytes(const struct flow *flow)
{
    return flow->start < flow->end;
}

static bool wants_bytes(const struct flow *flow)
{
    return !flow->has_ended && !holds_bytes(flow);
}

/* Returns whether anything happened. */
static bool advance(struct flow *flow)
{
    if (wants_bytes(flow)) {
        ssize_t got = channel_read(flow->from, flow->data, FLOW_SIZE);
        if (got == CHANNEL_WOULD_BLOCK)
            return false;
        flow->start = 0;
        flow->end = MAX(got, 0);
        flow->has_ended = got <= 0;
        if (flow->has_ended)
            channel_close_write(flow->to);
        return true;
    }
    if (!holds_bytes(flow))
        return false;

    ssize_t sent = channel_write(flow->to, flow->data + flow->start, flow->end - flow->start);
    if (sent == CHANNEL_WOULD_BLOCK)
        return false;
    /* A peer that reads no more may still have something to say, so the other flow goes on. */
    flow->has_ended = sent < 0;
    flow->start = sent < 0 ? flow->end : flow->start + sent;
    return true;
}

/* What to poll a channel for. Once all that it had is read, only its hang-up is of interest. */
static struct pollfd interest(const struct flow *out_of, const struct flow *into)
{
    short events = (wants_bytes(out_of) ? POLLIN : 0) | (holds_bytes(into) ? POLLOUT : 0);
    return (struct pollfd){ events || out_of->has_ended ? out_of->from->fd : -1, events };
}

/* Returns false when the tunnel is over. */
static bool await_either(const struct flow *inward, const struct flow *outward)
{
    struct pollfd fds[] = { interest(inward, outward), interest(outward, inward) };
    int timeout_ms = holds_bytes(outward)                      ? STALLED_RECHECK_MS
                     : inward->has_ended || outward->has_ended ? HALF_CLOSED_TIMEOUT_MS
                                                               : -1;
    if (poll(fds, ARRAY_LEN(fds), timeout_ms) == 0)
        return timeout_ms == STALLED_RECHECK_MS;
    return !(inward->has_ended && fds[0].revents & (POLLHUP | POLLERR)) &&
           !(outward->has_ended && fds[1].revents & (POLLHUP | POLLERR));
}

static void pump(struct channel *client, struct upstream *upstream)
{
    auto_free char *space = xmalloc(2 * FLOW_SIZE);
    struct flow inward = { client, &upstream->channel, space };
    struct flow outward = { &upstream->channel, client, space + FLOW_SIZE };

    while (!upstream_is_cut(upstream) && !(inward.has_ended && outward.has_ended)) {
        bool moved_in = advance(&inward), moved_out = advance(&outward);
        if (!moved_in && !moved_out && !await_either(&inward, &outward))
            return;
    }
}

struct tunnel {
    struct request *req;
    struct upstream *upstream;
};

static void tunnel_release(void *context)
{
    struct tunnel *tunnel = context;
    upstream_free(TAKE(tunnel->upstream));
}

/*
 * Runs on the connection's own thread for as long as the tunnel lasts. Under TLS the library offers
 * a socket with the plain bytes, but its pump for that stalls on large messages and drops
 * half-closes. It starts only once this returns, so the session is ours to drive until then.
 */
static void on_upgraded(void *context, struct MHD_Connection *connection, UNUSED void *state,
                        const char *early, size_t early_len, UNUSED MHD_socket offered,
                        struct MHD_UpgradeResponseHandle *handle)
{
    struct tunnel *tunnel = context;
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    struct channel client = { tunnel->req->call.client_fd, info ? info->tls_session : NULL };
    buffer_append(&client.early, early, early_len);

    pump(&client, tunnel->upstream);
    buffer_release(&client.early);
    tunnel_release(tunnel);
    call_finish(&tunnel->req->call, NULL);
    MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
}

int tunnel_reply(struct request *req, struct upstream *upstream)
{
    struct tunnel *tunnel =
        arena_memdup(&req->arena, &(struct tunnel){ req, upstream }, sizeof *tunnel);
    arena_defer(&req->arena, tunnel_release, tunnel);
    return reply_with(req, 101, MHD_create_response_for_upgrade(on_upgraded, tunnel));
}
