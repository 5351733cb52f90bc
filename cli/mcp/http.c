/* One request a connection: on loopback a new one costs next to nothing. */
#include <strings.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/written.h"
#include "client/listener.h"
#include "mcp/http_request.h"
#include "mcp/transport.h"
#include "output.h"

#define PATIENCE_MS 30000
#define LINGER_MS 2000
#define HEARTBEAT_MS 15000

struct visit {
    struct bridge *bridge;
    struct http_request request;
    bool takes_stream, is_streaming, is_gone;
    int64_t next_heartbeat;
};

static void send_text(struct visit *visit, const struct buffer *text)
{
    visit->is_gone |= fd_write_all(visit->request.fd, text->data, text->len,
                                   deadline_in(PATIENCE_MS), &(struct error){ 0 }) < 0;
}

static void put_head(struct buffer *out, long status)
{
    buffer_printf(out, "HTTP/1.1 %ld \r\nConnection: close\r\nCache-Control: no-store\r\n", status);
    if (status == 401)
        buffer_puts(out, "WWW-Authenticate: Bearer\r\n");
    if (status == 405)
        buffer_puts(out, "Allow: POST\r\n");
}

/* Without a message, a comment that shows the stream to be alive. */
static void send_event(struct visit *visit, const json_t *message)
{
    auto_buffer struct buffer out = { 0 };
    if (!visit->is_streaming) {
        put_head(&out, 200);
        buffer_puts(&out, "Content-Type: text/event-stream\r\n\r\n");
        visit->is_streaming = true;
    }
    auto_free char *text = message ? json_dumps(message, JSON_COMPACT) : NULL;
    buffer_printf(&out, "%s:%s\n\n", text ? "data" : "", text ?: "");
    send_text(visit, &out);
    visit->next_heartbeat = deadline_in(HEARTBEAT_MS);
}

/* Takes `body`, which may be NULL. */
static void reply(struct visit *visit, long status, json_t *body)
{
    auto_json json_t *taken = body;
    if (visit->is_streaming) {
        send_event(visit, taken);
        return;
    }
    auto_buffer struct buffer out = { 0 };
    auto_free char *text = taken ? json_dumps(taken, JSON_COMPACT) : NULL;
    put_head(&out, status);
    buffer_printf(&out, "%sContent-Length: %zu\r\n\r\n%s",
                  text ? "Content-Type: application/json\r\n" : "", strlen(text ?: ""), text ?: "");
    send_text(visit, &out);
}

static void notify(void *context, const json_t *notification)
{
    struct visit *visit = context;
    if (visit->takes_stream)
        send_event(visit, notification);
}

/* Closing our request in turn leaves it to the API whether a hang-up cancels. */
static bool is_abandoned(void *context)
{
    struct visit *visit = context;
    char byte;
    if (visit->takes_stream && deadline_left_ms(visit->next_heartbeat) == 0)
        send_event(visit, NULL);
    return visit->is_gone || recv(visit->request.fd, &byte, 1, MSG_PEEK) == 0;
}

static bool is_loopback(const char *authority)
{
    static const char *const hosts[] = { LISTENER_HOST, "localhost", "[::1]" };
    for (size_t i = 0; authority && i < ARRAY_LEN(hosts); i++) {
        size_t len = strlen(hosts[i]);
        if (strncasecmp(authority, hosts[i], len) != 0)
            continue;
        const char *port = authority + len + (authority[len] == ':');
        return (!*port || port[-1] == ':') && !port[strspn(port, "0123456789")];
    }
    return false;
}

/* A page that some other local program serves is no more ours than one on the internet. */
static int check_origin(const struct visit *visit, struct error *err)
{
    const char *host = http_request_header(&visit->request, "Host");
    const char *origin = http_request_header(&visit->request, "Origin");
    const char *authority = origin ? text_after(origin, "http://") : NULL;
    if (!is_loopback(host))
        return error_set(err, ERR_FORBIDDEN, "the Host must be " LISTENER_HOST " or localhost");
    if (origin && !text_equal(authority, host))
        return error_set(err, ERR_FORBIDDEN, "pages from that Origin may not use this server");
    return 0;
}

/* No other key will do: this server acts with its own, and reads its user's files. */
static int check_key(const struct visit *visit, struct error *err)
{
    const char *authorization = http_request_header(&visit->request, "Authorization");
    const char *key = http_request_header(&visit->request, "X-API-Key") ?: "";
    const char *ours = visit->bridge->client->api_key;
    if (authorization && strncasecmp(authorization, "Bearer ", strlen("Bearer ")) == 0)
        key = authorization + strlen("Bearer ");
    if (!secret_equal(key, strlen(key), ours, strlen(ours)))
        return error_set(err, ERR_UNAUTHENTICATED,
                         "send the key that 'paddock mcp' runs with, as Authorization: Bearer KEY");
    return 0;
}

static int admit(struct visit *visit, struct error *err)
{
    struct http_request *request = &visit->request;
    if (http_request_read_head(request, err) < 0 || check_origin(visit, err) < 0 ||
        check_key(visit, err) < 0)
        return -1;
    if (!text_equal(request->path, "/mcp"))
        return error_set(err, ERR_NOT_FOUND, "the only path here is /mcp");
    if (!text_equal(request->method, "POST"))
        return error_set(err, ERR_METHOD, "this MCP server keeps no sessions or streams: use POST");
    const char *sandbox = http_request_header(request, "X-Sandbox-Name");
    if (sandbox && !text_equal(sandbox, visit->bridge->sandbox))
        return error_set(err, ERR_INVALID,
                         "X-Sandbox-Name is set by 'paddock mcp --sandbox NAME', not by a request");
    return http_request_read_body(request, MCP_MAX_MESSAGE, err);
}

static void answer(struct visit *visit)
{
    const struct http_request *request = &visit->request;
    json_error_t problem;
    struct bytes body =
        written_unmarked((struct bytes){ buffer_text(&request->body), request->body.len });
    auto_json json_t *message = json_loadb(body.data, body.len, JSON_ALLOW_NUL, &problem);
    if (!message) {
        reply(visit, 400, mcp_error(NULL, RPC_PARSE_ERROR, problem.text));
        return;
    }
    visit->takes_stream = strstr(http_request_header(request, "Accept") ?: "", "text/event-stream");
    visit->next_heartbeat = deadline_in(HEARTBEAT_MS);
    const struct letter letter = {
        .message = message,
        .protocol_version = http_request_header(request, "MCP-Protocol-Version"),
        .method_header = http_request_header(request, "Mcp-Method"),
        .name_header = http_request_header(request, "Mcp-Name"),
        .notify = notify,
        .is_abandoned = is_abandoned,
        .context = visit,
    };
    struct answer given = bridge_deliver(visit->bridge, &letter);
    reply(visit, given.http_status, given.body);
}

/* Closing with a refused body unread would reset the connection, and lose the refusal. */
static void linger(int fd)
{
    char rest[16 * KIB];
    int64_t deadline = deadline_in(LINGER_MS);
    shutdown(fd, SHUT_WR);
    while (deadline_left_ms(deadline) > 0 &&
           fd_read_some(fd, rest, sizeof rest, deadline, &(struct error){ 0 }) > 0)
        continue;
}

static void serve_connection(int fd, const void *context)
{
    auto_arena struct arena arena = { 0 };
    struct visit visit = { *(struct bridge *const *)context,
                           { &arena, fd, deadline_in(PATIENCE_MS) } };
    struct error err;
    if (admit(&visit, &err) == 0)
        answer(&visit);
    else
        reply(&visit, error_form(err.code)->http_status, mcp_error(NULL, RPC_REFUSED, err.message));
    buffer_release(&visit.request.unread);
    buffer_release(&visit.request.body);
    linger(fd);
}

int transport_serve_http(struct bridge *bridge, int port, struct error *err)
{
    struct listener *listener;
    struct bytes context = { &bridge, sizeof(struct bridge *) };
    if (listener_open(&port, serve_connection, context, &listener, err) < 0)
        return -1;
    output_line("http://" LISTENER_HOST ":%d/mcp", port);
    fflush(stdout);
    listeners_serve();
}
