#include "preview/tunnel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "http/reply.h"

#define FLOW_SIZE (64 * KIB)
#define THREAD_STACK_SIZE (256 * KIB)
/* A client that has stopped sending may be gone altogether; only silence can tell. */
#define HALF_CLOSED_TIMEOUT_MS (10 * 60 * 1000)
/* Under TLS the library does not pass a hang-up on, and needs a moment for the bytes before it. */
#define DECRYPTION_GRACE_MS 500

struct flow {
    char data[FLOW_SIZE];
    size_t start, end;
    bool has_ended;
};

struct tunnel {
    struct app *app;
    struct upstream *upstream;
    struct MHD_UpgradeResponseHandle *handle;
    int client; /* the library's; under TLS, one end of a pair that carries the plain bytes */
    int wire;   /* the client's own socket, under TLS and until it hangs up; else -1 */
    bool hung_up;
    struct buffer early; /* from the client, read with its request */
    struct flow inward, outward;
};

static bool is_empty(const struct flow *flow)
{
    return flow->start == flow->end;
}

static void end_inward(struct tunnel *tunnel)
{
    tunnel->inward.has_ended = true;
    upstream_close_write(tunnel->upstream);
}

static ssize_t read_client(struct tunnel *tunnel, char *data)
{
    size_t len = MIN(tunnel->early.len, FLOW_SIZE);
    if (len == 0)
        return recv(tunnel->client, data, FLOW_SIZE, MSG_DONTWAIT);
    memcpy(data, tunnel->early.data, len);
    buffer_consume(&tunnel->early, len);
    return (ssize_t)len;
}

/* These two return 1 after progress, 0 if they must wait, and -1 when the tunnel is over. */

static int move_inward(struct tunnel *tunnel)
{
    struct flow *flow = &tunnel->inward;
    if (flow->has_ended)
        return 0;
    if (is_empty(flow)) {
        ssize_t got = read_client(tunnel, flow->data);
        if (got < 0)
            return errno == EAGAIN ? 0 : -1;
        if (got == 0) {
            end_inward(tunnel);
            return 1;
        }
        flow->start = 0;
        flow->end = got;
    }

    ssize_t sent = upstream_write(tunnel->upstream, flow->data + flow->start,
                                  flow->end - flow->start, &(struct error){ 0 });
    if (sent == UPSTREAM_WOULD_BLOCK)
        return 0;
    /* A server that reads no more may still have something to say. */
    flow->has_ended = sent < 0;
    flow->start = sent < 0 ? flow->end : flow->start + sent;
    return 1;
}

static int move_outward(struct tunnel *tunnel)
{
    struct flow *flow = &tunnel->outward;
    if (is_empty(flow)) {
        ssize_t got = upstream_read(tunnel->upstream, flow->data, FLOW_SIZE, &(struct error){ 0 });
        if (got <= 0)
            return got == UPSTREAM_WOULD_BLOCK ? 0 : -1;
        flow->start = 0;
        flow->end = got;
    }

    ssize_t sent = send(tunnel->client, flow->data + flow->start, flow->end - flow->start,
                        MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN ? 0 : -1;
    flow->start += sent;
    return 1;
}

/* Returns false when the tunnel is over. */
static bool await_either(struct tunnel *tunnel)
{
    bool reads_client = !tunnel->inward.has_ended && is_empty(&tunnel->inward);
    bool writes_client = !is_empty(&tunnel->outward);
    short of_upstream = (writes_client ? 0 : POLLIN) | (is_empty(&tunnel->inward) ? 0 : POLLOUT);
    struct pollfd fds[] = {
        { tunnel->client, (reads_client ? POLLIN : 0) | (writes_client ? POLLOUT : 0) },
        { of_upstream ? tunnel->upstream->fd : -1, of_upstream },
        { tunnel->wire, POLLRDHUP },
    };
    /* While the client does not read, nothing watches the upstream, so look at its tether often. */
    bool in_grace = tunnel->hung_up && reads_client;
    int timeout_ms = in_grace || writes_client  ? DECRYPTION_GRACE_MS
                     : tunnel->inward.has_ended ? HALF_CLOSED_TIMEOUT_MS
                                                : -1;
    int ready = poll(fds, ARRAY_LEN(fds), timeout_ms);

    if (fds[2].revents) {
        tunnel->hung_up = true;
        tunnel->wire = -1;
    }
    if (ready == 0 && in_grace)
        end_inward(tunnel);
    bool client_is_gone = fds[0].revents & (POLLERR | POLLHUP) && !reads_client;
    return !client_is_gone && (ready != 0 || timeout_ms != HALF_CLOSED_TIMEOUT_MS);
}

static void tunnel_free(struct tunnel *tunnel)
{
    upstream_free(tunnel->upstream);
    buffer_release(&tunnel->early);
    free(tunnel);
}

static void finish(struct tunnel *tunnel)
{
    struct app *app = tunnel->app;
    MHD_upgrade_action(tunnel->handle, MHD_UPGRADE_ACTION_CLOSE);
    tunnel_free(tunnel);
    app->open_tunnels--;
}

static void *pump(void *context)
{
    struct tunnel *tunnel = context;
    while (!tunnel->upstream->tether.is_cut) {
        int inward = move_inward(tunnel), outward = move_outward(tunnel);
        if (inward < 0 || outward < 0 || (!inward && !outward && !await_either(tunnel)))
            break;
    }
    finish(tunnel);
    return NULL;
}

/* Must not block: under TLS, this same thread goes on to do the decrypting. */
static void on_upgraded(void *context, UNUSED struct MHD_Connection *connection, UNUSED void *state,
                        const char *early, size_t early_len, MHD_socket client,
                        struct MHD_UpgradeResponseHandle *handle)
{
    struct tunnel *tunnel = TAKE(*(struct tunnel **)context);
    tunnel->handle = handle;
    tunnel->client = client;
    tunnel->wire = tunnel->wire == client ? -1 : tunnel->wire;
    buffer_append(&tunnel->early, early, early_len);
    tunnel->app->open_tunnels++;

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (tunnel->app->stopping || pthread_create(&(pthread_t){ 0 }, &attributes, pump, tunnel) != 0)
        finish(tunnel);
    pthread_attr_destroy(&attributes);
}

static void free_unless_upgraded(void *holder)
{
    struct tunnel *tunnel = *(struct tunnel **)holder;
    if (tunnel)
        tunnel_free(tunnel);
}

int tunnel_reply(struct request *req, struct upstream *upstream)
{
    struct tunnel **holder = ARENA_NEW(&req->arena, struct tunnel *, 1);
    *holder = xcalloc(1, sizeof **holder);
    (*holder)->app = req->call.app;
    (*holder)->upstream = upstream;
    (*holder)->wire = req->call.client_fd;
    arena_defer(&req->arena, free_unless_upgraded, holder);
    return reply_with(req, 101, MHD_create_response_for_upgrade(on_upgraded, holder));
}
