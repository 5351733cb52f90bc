#include "envd/connect.h"

#include <endian.h>
#include <strings.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/text.h"
#include "core/field_json.h"
#include "envd/media.h"
#include "http/path.h"

#define STREAM_TYPE "application/connect+json"
#define FLAG_END 0x02
#define MAX_TIMEOUT_MS INT64_C(9999999999) /* the protocol's ten digits */
#define DEFAULT_KEEPALIVE_S 90
#define MAX_KEEPALIVE_S 300 /* well within the server's idle timeout */

/* ---- Requests ---- */

bool connect_is_call(const struct request *req)
{
    return path_is("/process.Process/*", req->path) ||
           path_is("/filesystem.Filesystem/*", req->path);
}

static bool is_stream(const struct request *req)
{
    return media_is(request_header(req, "Content-Type"), STREAM_TYPE);
}

int connect_check_codec(const struct request *req, struct error *err)
{
    const char *type = request_header(req, "Content-Type");
    if (type && (strcasestr(type, "proto") || strcasestr(type, "grpc")))
        return error_set(err, ERR_UNSUPPORTED, "Content-Type %.64s is not supported: send JSON",
                         type);
    const char *encoding = request_header(req, "Content-Encoding");
    if (encoding && strcasecmp(encoding, "identity") != 0)
        return error_set(err, ERR_UNSUPPORTED, "Content-Encoding %.64s is not supported", encoding);
    return 0;
}

int connect_timeout_ms(const struct request *req, int64_t *out, struct error *err)
{
    const char *text = request_header(req, "Connect-Timeout-Ms");
    *out = 0;
    if (text && (!text_to_int(text, out) || *out < 0 || *out > MAX_TIMEOUT_MS))
        return error_set(err, ERR_INVALID, "Connect-Timeout-Ms must be up to ten digits");
    return 0;
}

int envelope_find(struct bytes input, size_t max_len, struct bytes *message, struct error *err)
{
    const uint8_t *bytes = input.data;
    if (input.len < ENVELOPE_HEADER_LEN)
        return 0;
    if (bytes[0] == 1)
        return error_set(err, ERR_UNSUPPORTED, "compressed messages are not supported");
    if (bytes[0] != 0)
        return error_set(err, ERR_INVALID,
                         "a stream's message must follow a zero byte and its length in four bytes");

    uint32_t len;
    memcpy(&len, bytes + 1, sizeof len);
    len = be32toh(len);
    if (len > max_len)
        return error_set(err, ERR_TOO_LARGE, "a message is larger than %zu bytes", max_len);
    if (input.len - ENVELOPE_HEADER_LEN < len)
        return 0;
    *message = (struct bytes){ bytes + ENVELOPE_HEADER_LEN, len };
    return 1;
}

const json_t *connect_decode(struct bytes message, const struct field *fields, struct arena *arena,
                             void *args, struct error *err)
{
    json_t *object = json_parse(arena, message, err);
    if (json_is_object(object))
        return fields_decode(fields, object, FOR_REST, arena, args, err) < 0 ? NULL : object;
    if (object)
        error_format(err, ERR_INVALID, "a message must be a JSON object");
    return NULL;
}

const json_t *connect_decode_opening(struct request *req, struct error *err)
{
    struct bytes body = { req->body.data, req->body.len }, message;
    int found = envelope_find(body, SIZE_MAX, &message, err);
    if (found > 0 && ENVELOPE_HEADER_LEN + message.len == body.len)
        return connect_decode(message, req->route->action->fields, &req->arena, req->args, err);
    if (found >= 0)
        error_format(err, ERR_INVALID, "the body must be exactly one framed message");
    return NULL;
}

/* ---- Replies ---- */

size_t envelope_begin(struct buffer *out)
{
    buffer_append(out, (char[ENVELOPE_HEADER_LEN]){ 0 }, ENVELOPE_HEADER_LEN);
    return out->len - ENVELOPE_HEADER_LEN;
}

void envelope_end(struct buffer *out, size_t start)
{
    uint32_t len = htobe32(out->len - start - ENVELOPE_HEADER_LEN);
    memcpy(out->data + start + 1, &len, sizeof len);
}

void envelope_append(struct buffer *out, const char *json)
{
    size_t start = envelope_begin(out);
    buffer_puts(out, json);
    envelope_end(out, start);
}

static void append_error(struct buffer *out, const struct error *err)
{
    buffer_printf(out, "{\"code\":\"%s\",\"message\":", error_form(err->code)->connect_name);
    json_quote(out, err->message, strlen(err->message));
    buffer_puts(out, "}");
}

/* `failure` is NULL for success. */
static void append_end(struct buffer *out, const struct error *failure)
{
    size_t start = envelope_begin(out);
    buffer_puts(out, failure ? "{\"error\":" : "{");
    if (failure)
        append_error(out, failure);
    buffer_puts(out, "}");
    envelope_end(out, start);
    out->data[start] = FLAG_END;
}

int connect_reply_empty(struct request *req)
{
    if (!is_stream(req))
        return reply_bytes(req, 200, "application/json", (struct bytes){ "{}", 2 });
    auto_buffer struct buffer body = { 0 };
    envelope_append(&body, "{}");
    append_end(&body, NULL);
    return reply_buffer(req, 200, STREAM_TYPE, &body);
}

/* A stream reports in its last frame, but a caller who was never let in gets a plain status. */
void connect_reply_error(struct request *req, const struct error *err)
{
    auto_buffer struct buffer body = { 0 };
    if (req->args && is_stream(req)) {
        append_end(&body, err);
        reply_buffer(req, 200, STREAM_TYPE, &body);
    } else {
        append_error(&body, err);
        reply_buffer(req, error_form(err->code)->http_status, "application/json", &body);
    }
}

struct event_stream {
    struct request *req;
    struct event_source source;
    int64_t keepalive_ms, deadline;
};

/* The SDKs take only an aborted connection as the sign to ask whether the sandbox still runs. */
static bool is_fatal(enum error_code code)
{
    return code == ERR_GONE || code == ERR_PAUSED || code == ERR_CLOSED || code == ERR_CANCELLED;
}

static int await_events(struct event_stream *stream, struct buffer *out, struct error *err)
{
    if (deadline_left_ms(stream->deadline) == 0)
        return error_set(err, ERR_TIMEOUT, "the stream has reached its timeout");
    int64_t deadline = MIN(deadline_in(stream->keepalive_ms), stream->deadline);
    int result = stream->source.next(stream->source.context, deadline, out, err);
    if (result == 0 && out->len == 0)
        envelope_append(out, stream->source.keepalive);
    return result;
}

static int feed_events(void *context, struct buffer *out, struct error *err)
{
    struct event_stream *stream = context;
    if (stream->source.first) {
        envelope_append(out, TAKE(stream->source.first));
        return 0;
    }
    int result = await_events(stream, out, err);
    if (result == 0 || (result < 0 && is_fatal(err->code)))
        return result;
    if (result < 0)
        stream->req->failure = *err;
    append_end(out, result < 0 ? err : NULL);
    return 1;
}

static int64_t keepalive_ms_of(const struct request *req)
{
    const char *text = request_header(req, "Keepalive-Ping-Interval");
    int64_t seconds;
    if (!text || !text_to_int(text, &seconds) || seconds < 1)
        seconds = DEFAULT_KEEPALIVE_S;
    return MIN(seconds, MAX_KEEPALIVE_S) * 1000;
}

int connect_reply_stream(struct request *req, struct event_source source)
{
    struct event_stream *stream = ARENA_NEW(&req->arena, struct event_stream, 1);
    *stream = (struct event_stream){
        req,
        source,
        keepalive_ms_of(req),
        source.timeout_ms ? deadline_in(source.timeout_ms) : NO_DEADLINE,
    };
    return reply_feed(req, STREAM_TYPE, (struct feed){ feed_events, stream });
}
