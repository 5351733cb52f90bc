#include "code/bridge.h"

#include <poll.h>
#include <string.h>

#include "http/router.h"
#include "preview/upstream.h"
#include "service/interpreter.h"

struct relay {
    struct call *call;
    struct sandbox *sandbox;
    struct upstream *upstream;
    struct response response;
    bool is_cell;
    bool is_mid_line;
    struct bytes epitaph; /* what is left to send of it, once the interpreter has died */
};

static int send_all(struct relay *relay, const char *data, size_t len, struct error *err)
{
    struct channel *channel = &relay->upstream->channel;
    for (size_t done = 0; done < len;) {
        ssize_t sent = channel_write(channel, data + done, len - done);
        if (sent == CHANNEL_BROKEN)
            return error_set(err, ERR_BAD_REPLY, "the connection to the interpreter broke");
        if (sent < 0 && call_wait(relay->call, channel->fd, POLLOUT, NO_DEADLINE, err) < 0)
            return -1;
        done += MAX(sent, 0);
    }
    return 0;
}

/* The SDKs make no sense of a broken stream, unless the sandbox itself is gone. */
static bool write_epitaph(struct relay *relay)
{
    const char *cause = interpreter_cause_of_death(relay->call, relay->sandbox);
    if (!cause)
        return false;
    struct arena *arena = relay->call->arena;
    const char *value = arena_printf(arena, "%s All contexts are lost.", cause);
    struct bytes event =
        json_render(arena, json_pack("{ss ss so ss}", "type", "error", "name", "InterpreterDied",
                                     "value", json_of_text(value), "traceback", ""));
    relay->epitaph =
        (struct bytes){ arena_printf(arena, "%s\n", (const char *)event.data), event.len + 1 };
    return true;
}

static ssize_t read_reply(void *context, char *data, size_t capacity, struct error *err)
{
    struct relay *relay = context;
    if (!relay->epitaph.data) {
        ssize_t len =
            upstream_read_body(relay->upstream, &relay->response, relay->call, data, capacity, err);
        if (len > 0)
            relay->is_mid_line = data[len - 1] != '\n';
        if (len >= 0 || err->code != ERR_BAD_REPLY || !relay->is_cell || relay->is_mid_line ||
            !write_epitaph(relay))
            return len;
    }
    size_t len = MIN(capacity, relay->epitaph.len);
    memcpy(data, relay->epitaph.data, len);
    relay->epitaph = bytes_after(relay->epitaph, len);
    return (ssize_t)len;
}

/* Hanging up is what interrupts a cell. */
static void hang_up(void *upstream)
{
    upstream_free(upstream);
}

static int reply_with_answer(struct request *req, struct relay *relay, struct error *err)
{
    unsigned status = relay->response.status;
    if (status < 200 || status / 100 == 3 || status > 599)
        return error_set(err, ERR_BAD_REPLY, "the interpreter answered with status %u", status);
    if (status >= 400)
        error_format(&req->failure, status == 404 ? ERR_NOT_FOUND : ERR_INVALID, "refused");

    relay->is_cell &= status == 200;
    const char *type = status >= 400    ? "text/plain; charset=utf-8"
                       : relay->is_cell ? "application/x-ndjson"
                                        : "application/json";
    return reply_stream(req, status, type, REPLY_SIZE_UNKNOWN,
                        (struct download){ read_reply, relay });
}

int bridge_relay(struct request *req, struct sandbox *sandbox, struct bridge_request request,
                 struct error *err)
{
    struct call *call = &req->call;
    struct bytes body = request.body ? json_render(call->arena, request.body) : (struct bytes){ 0 };
    struct link link;
    if (interpreter_connect(call, sandbox, request.subject, &link, err) < 0)
        return -1;

    struct relay *relay = ARENA_NEW(call->arena, struct relay, 1);
    *relay = (struct relay){ call, sandbox, upstream_new(call->app, &link, sandbox->id),
                             .response = { call->arena }, .is_cell = request.is_cell };
    arena_defer(call->arena, hang_up, relay->upstream);
    call->had_effect = true;

    const char *head = arena_printf(call->arena,
                                    "%s %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
                                    "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n",
                                    req->route->method, request.path, body.len);
    if (send_all(relay, head, strlen(head), err) < 0 ||
        send_all(relay, body.data, body.len, err) < 0 ||
        upstream_read_head(relay->upstream, &relay->response, call, err) < 0)
        return -1;
    return reply_with_answer(req, relay, err);
}
