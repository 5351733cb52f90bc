#include "egress/gate.h"

#include <strings.h>

#include "base/text.h"
#include "egress/hello.h"
#include "egress/request.h"

#define CRLF "\r\n"
#define UNANSWERED_MAX 64

void gate_init(struct gate *gate, enum gate_state first)
{
    *gate = (struct gate){ .state = first };
    http_parser_init(&gate->replies, HTTP_RESPONSE);
}

/* ---- From the client ---- */

/* The start of `text` up to and with `end`; empty if that has not come. */
static struct bytes through(struct bytes text, const char *end)
{
    const char *found = memmem(text.data, text.len, end, strlen(end));
    return (struct bytes){ text.data, found ? found - (const char *)text.data + strlen(end) : 0 };
}

static bool is_empty_line(struct bytes line)
{
    return line.len == strlen(CRLF);
}

static ssize_t clear_hello(struct gate *gate, struct bytes pending)
{
    enum hello_result result = hello_find_name(pending, &gate->name);
    if (result != HELLO_NAMED)
        return result == HELLO_INCOMPLETE ? 0 : GATE_REFUSED;
    gate->state = GATE_OPAQUE;
    return (ssize_t)pending.len;
}

static void expect_reply(struct gate *gate, const struct request_head *request)
{
    gate->lost_track |= gate->unanswered == UNANSWERED_MAX;
    if (!gate->lost_track)
        gate->head_requests |= (uint64_t)request->wants_head_only << gate->unanswered++;
}

static ssize_t clear_head(struct gate *gate, struct bytes pending)
{
    struct bytes line = through(pending, CRLF);
    if (*gate->name.text && is_empty_line(line))
        return (ssize_t)line.len; /* some clients send one after a body */

    struct bytes head = through(pending, CRLF CRLF);
    struct request_head request;
    if (head.len == 0)
        return through(pending, "\n\n").len > 0 ? GATE_REFUSED : 0;
    if (!request_parse_head(head, &request))
        return GATE_REFUSED;

    gate->name = request.host;
    gate->left = request.body_len;
    if (request.is_chunked)
        gate->state = GATE_HTTP_CHUNK_SIZE;
    else if (request.body_len > 0)
        gate->state = GATE_HTTP_BODY;
    expect_reply(gate, &request);
    return (ssize_t)head.len;
}

static ssize_t clear_data(struct gate *gate, struct bytes pending, enum gate_state next)
{
    size_t len = MIN(pending.len, gate->left);
    gate->left -= len;
    if (gate->left == 0)
        gate->state = next;
    return (ssize_t)len;
}

static bool follow_chunk_line(struct gate *gate, struct bytes line)
{
    if (gate->state == GATE_HTTP_CHUNK_END) {
        gate->state = GATE_HTTP_CHUNK_SIZE;
        return is_empty_line(line);
    }
    if (gate->state == GATE_HTTP_CHUNK_SIZE) {
        bool is_valid = request_parse_chunk_size(line, &gate->left);
        gate->state = gate->left > 0 ? GATE_HTTP_CHUNK : GATE_HTTP_TRAILER;
        return is_valid;
    }
    if (!is_empty_line(line))
        return request_is_trailer(line);
    gate->state = GATE_HTTP_HEAD;
    return true;
}

static ssize_t clear_chunk_line(struct gate *gate, struct bytes pending)
{
    struct bytes line = through(pending, CRLF);
    return line.len == 0 || follow_chunk_line(gate, line) ? (ssize_t)line.len : GATE_REFUSED;
}

ssize_t gate_clear(struct gate *gate, struct bytes pending)
{
    if (pending.len == 0)
        return 0;
    switch (gate->state) {
    case GATE_TLS_HELLO:
        return clear_hello(gate, pending);
    case GATE_HTTP_HEAD:
        return clear_head(gate, pending);
    case GATE_HTTP_BODY:
        return clear_data(gate, pending, GATE_HTTP_HEAD);
    case GATE_HTTP_CHUNK:
        return clear_data(gate, pending, GATE_HTTP_CHUNK_END);
    case GATE_OPAQUE:
        return (ssize_t)pending.len;
    default:
        return clear_chunk_line(gate, pending);
    }
}

/* ---- From the server ---- */

static struct gate *gate_of(http_parser *parser)
{
    return CONTAINER_OF(parser, struct gate, replies);
}

static void extend_header(struct gate *gate, const char *text, size_t len)
{
    size_t used = strlen(gate->header);
    len = MIN(len, sizeof gate->header - 1 - used);
    memcpy(gate->header + used, text, len);
    gate->header[used + len] = '\0';
}

static void finish_header(struct gate *gate)
{
    gate->offers_websocket |= strcasecmp(text_trim(gate->header), "upgrade:websocket") == 0;
    gate->header[0] = '\0';
    gate->in_value = false;
}

static int on_header_name(http_parser *parser, const char *text, size_t len)
{
    struct gate *gate = gate_of(parser);
    if (gate->in_value)
        finish_header(gate);
    extend_header(gate, text, len);
    return 0;
}

static int on_header_value(http_parser *parser, const char *text, size_t len)
{
    struct gate *gate = gate_of(parser);
    if (!gate->in_value)
        extend_header(gate, ":", 1);
    gate->in_value = true;
    extend_header(gate, text, len);
    return 0;
}

/* Returns 1 if the reply has no body. After a switch to h2c, requests could name any host. */
static int on_reply_head(http_parser *parser)
{
    struct gate *gate = gate_of(parser);
    unsigned status = parser->status_code;
    finish_header(gate);
    if (status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        gate->state = gate->offers_websocket ? GATE_OPAQUE : gate->state;
        gate->lost_track = true;
    }
    gate->offers_websocket = false;
    if (status < HTTP_STATUS_OK)
        return 1;

    bool was_head = gate->head_requests & 1;
    gate->head_requests >>= 1;
    gate->unanswered -= gate->unanswered > 0;
    return was_head || status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED;
}

void gate_observe(struct gate *gate, struct bytes from_server)
{
    static const http_parser_settings callbacks = {
        .on_header_field = on_header_name,
        .on_header_value = on_header_value,
        .on_headers_complete = on_reply_head,
    };
    if (gate->state == GATE_OPAQUE || gate->lost_track || from_server.len == 0)
        return;
    size_t used =
        http_parser_execute(&gate->replies, &callbacks, from_server.data, from_server.len);
    gate->lost_track |= used < from_server.len;
}
