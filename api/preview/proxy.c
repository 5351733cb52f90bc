#include "preview/proxy.h"

#include <poll.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "http/peer.h"
#include "http/reply.h"
#include "preview/response.h"
#include "preview/rewrite.h"
#include "preview/tunnel.h"
#include "service/port.h"

/* No reply can be sent while the client is still sending, so an early one is held here. */
#define MAX_EARLY_REPLY (16 * MIB)
/* For a server that has answered, and neither reads on nor hangs up. */
#define ANSWERED_STALL_MS 5000
#define MAX_INTERIM_REPLIES 16

struct exchange {
    struct request *req;
    struct destination destination;
    struct visit *visit;
    struct buffer head;
    bool is_upgrade, is_chunked, has_body;
    bool was_cut_off; /* the server did not take the whole request */
    struct response response;
};

/* Returns 1 to go on sending, 0 if the server will take no more, or -1. */
static int await_room(struct exchange *exchange, struct channel *server, struct error *err)
{
    ssize_t got = channel_read_ahead(server);
    if (server->early.len > MAX_EARLY_REPLY)
        return error_set(err, ERR_BAD_REPLY,
                         "The sandbox's server sent over 16 MiB before it had read the request");
    if (got != CHANNEL_WOULD_BLOCK)
        return got > 0;

    int64_t deadline = server->early.len ? deadline_in(ANSWERED_STALL_MS) : NO_DEADLINE;
    if (call_wait(&exchange->req->call, server->fd, POLLIN | POLLOUT, deadline, err) < 0)
        return err->code == ERR_TIMEOUT ? 0 : -1;
    return 1;
}

/* A server that stops reading is no failure: it may have refused the body, and said why. */
static int send_bytes(struct exchange *exchange, const char *data, size_t len, struct error *err)
{
    struct channel *server = &exchange->visit->upstream->channel;
    for (size_t done = 0; done < len && !exchange->was_cut_off;) {
        ssize_t sent = channel_write(server, data + done, len - done);
        int may_go_on = sent == CHANNEL_WOULD_BLOCK ? await_room(exchange, server, err) : sent > 0;
        if (may_go_on < 0)
            return -1;
        exchange->was_cut_off = !may_go_on;
        done += MAX(sent, 0);
    }
    return 0;
}

static int send_body(void *context, const char *data, size_t len, struct error *err)
{
    struct exchange *exchange = context;
    exchange->has_body = true;
    if (!exchange->is_chunked)
        return send_bytes(exchange, data, len, err);

    auto_buffer struct buffer chunk = { 0 };
    buffer_printf(&chunk, "%zx\r\n", len);
    buffer_append(&chunk, data, len);
    buffer_puts(&chunk, "\r\n");
    return send_bytes(exchange, chunk.data, chunk.len, err);
}

static int read_final_head(struct exchange *exchange, struct error *err)
{
    for (int interim = 0; interim < MAX_INTERIM_REPLIES; interim++) {
        if (upstream_read_head(exchange->visit->upstream, &exchange->response, &exchange->req->call,
                               err) < 0)
            return -1;
        unsigned status = exchange->response.status;
        if (status >= 200 || (status == 101 && exchange->is_upgrade))
            return 0;
    }
    return error_set(err, ERR_BAD_REPLY, "The sandbox's server sent only interim replies");
}

static ssize_t read_body(void *context, char *data, size_t capacity, struct error *err)
{
    struct exchange *exchange = context;
    return upstream_read_body(exchange->visit->upstream, &exchange->response, &exchange->req->call,
                              data, capacity, err);
}

static void copy_reply_headers(struct exchange *exchange)
{
    const struct pairs *headers = &exchange->response.headers;
    for (size_t i = 0; i < headers->count; i++) {
        struct pair header = headers->items[i];
        bool names_protocol =
            exchange->response.status == 101 && strcasecmp(header.key, "Upgrade") == 0;
        /* The library would drop a header that is quite empty. */
        if (names_protocol || rewrite_keeps_reply_header(headers, header))
            reply_header(exchange->req, header.key, *header.value ? header.value : " ");
    }
    if (exchange->destination.is_on_api_origin) {
        reply_header(exchange->req, "Content-Disposition", "attachment");
        reply_header(exchange->req, "X-Content-Type-Options", "nosniff");
        reply_header(exchange->req, "Content-Security-Policy", "sandbox");
    }
}

static int send_head(struct exchange *exchange, struct error *err)
{
    return send_bytes(exchange, exchange->head.data, exchange->head.len, err);
}

/* A server may close a kept connection just as we use it. What is safe to repeat is then sent anew.
 */
static int try_new_connection(struct exchange *exchange, struct error *err)
{
    const char *method = exchange->req->method;
    if (err->code != ERR_BAD_REPLY || !exchange->visit->is_reused || exchange->has_body ||
        exchange->is_chunked || exchange->visit->upstream->channel.early.len > 0 ||
        (!text_equal(method, "GET") && !text_equal(method, "HEAD")))
        return -1;

    visit_drop_upstream(exchange->visit);
    exchange->was_cut_off = false;
    exchange->visit = visit_begin(exchange->req, &exchange->destination, err);
    if (!exchange->visit || send_head(exchange, err) < 0)
        return -1;
    return read_final_head(exchange, err);
}

/* For a body that came with its head, so that both leave in one packet. */
static int reply_at_once(struct exchange *exchange, struct error *err)
{
    size_t held = exchange->visit->upstream->channel.early.len;
    char *body = arena_alloc(&exchange->req->arena, held);
    ssize_t len = read_body(exchange, body, held, err);
    if (len < 0)
        return -1;
    return reply_bytes(exchange->req, exchange->response.status, NULL, (struct bytes){ body, len });
}

static int relay_reply(void *context, struct request *req, struct error *err)
{
    struct exchange *exchange = context;
    const struct response *response = &exchange->response;
    if ((exchange->is_chunked && send_bytes(exchange, "0\r\n\r\n", 5, err) < 0) ||
        (read_final_head(exchange, err) < 0 && try_new_connection(exchange, err) < 0))
        return -1;

    copy_reply_headers(exchange);
    if (response->status == 101)
        return tunnel_reply(req, TAKE(exchange->visit->upstream));
    if (response->status == 204 || response->length == 0)
        return reply_empty(req, response->status);
    if (response->length <= exchange->visit->upstream->channel.early.len && !response->is_complete)
        return reply_at_once(exchange, err);
    return reply_stream(req, response->status, NULL, response->length,
                        (struct download){ read_body, exchange });
}

static void exchange_end(void *context)
{
    struct exchange *exchange = context;
    const struct response *response = &exchange->response;
    bool is_clean = response->status >= 200 && response->is_complete && response->allows_another &&
                    !exchange->was_cut_off;
    if (exchange->visit && !is_clean)
        visit_drop_upstream(exchange->visit);
    buffer_release(&exchange->head);
}

/* The token has become a cookie: take it out of the address bar, and so out of history and links.
 */
static bool should_redirect(struct request *req, const struct visit *visit)
{
    return visit->tokens[0] && text_equal(req->method, "GET") && request_wants_page(req) &&
           target_without_token(&req->arena, req->target) != req->target;
}

static int redirect_without_token(struct request *req)
{
    /* With one slash only, lest the path be read as another host. */
    const char *target = target_without_token(&req->arena, req->target);
    reply_header(req, "Location", arena_printf(&req->arena, "/%s", target + strspn(target, "/\\")));
    reply_header(req, "Cache-Control", "no-store");
    return reply_empty(req, 302);
}

int proxy_begin(struct request *req, const struct destination *destination, struct error *err)
{
    struct visit *visit = visit_begin(req, destination, err);
    if (!visit || peer_take_seat(req, destination->sandbox_id ?: destination->slug, err) < 0)
        return -1;
    if (should_redirect(req, visit))
        return redirect_without_token(req);

    struct exchange *exchange = ARENA_NEW(&req->arena, struct exchange, 1);
    *exchange = (struct exchange){ req, *destination, visit,
                                   .is_chunked = request_header(req, "Transfer-Encoding"),
                                   .response = { &req->arena, text_equal(req->method, "HEAD") } };
    arena_defer(&req->arena, exchange_end, exchange);

    const char *host = visit->masked_host ? visit->masked_host : request_header(req, "Host");
    struct outgoing outgoing = {
        .method = req->method,
        .target = req->target,
        .headers = request_headers(req),
        .host = host ? host : "localhost",
        .client = request_client(req),
        .is_secure = request_is_secure(req),
    };
    exchange->is_upgrade = outgoing.is_upgrade =
        request_header(req, "Upgrade") && connection_lists(&outgoing.headers, "upgrade");
    req->upload = (struct upload){ send_body, relay_reply, exchange };
    return rewrite_request(&outgoing, &req->arena, &exchange->head, err) < 0
               ? -1
               : send_head(exchange, err);
}
